"""Data-flow analysis of a function's statements and of the helpers it calls.

This only suggests what to call the function with. Running it decides.
"""

import ast
import re
from collections.abc import Sequence

from evenhand.audits.code.checking.sandboxed.expressions import (
    DATE,
    RESPELLING,
    Expressions,
    Scope,
    list_of,
)
from evenhand.audits.code.checking.sandboxed.outline import (
    Entry,
    Function,
    Outline,
    decorators,
    last_name,
    literals,
    parameters,
    returned_function,
)
from evenhand.audits.code.checking.sandboxed.usage import Hint, Usage
from evenhand.audits.code.checking.sandboxed.vocabulary import Vocabulary

_DEEPEST = 12
_ANNOTATED: dict[str, Hint] = {
    **dict.fromkeys(("int", "float", "Decimal"), "number"),
    "date": "date",
    "datetime": "moment",
    **dict.fromkeys(("dict", "mapping"), "keyed"),
    **dict.fromkeys(("list", "set", "sequence", "iterable"), "sequence"),
    "str": "text",
    "bool": "boolean",
}
_TEXT_TESTS = {"startswith", "endswith", "find"}
_SPLITTING = {"split", "rsplit", "splitlines", "partition", "rpartition"}
_PREDICATES = {"isdigit", "isalpha", "isupper"}
_TEXT = RESPELLING | _TEXT_TESTS | _SPLITTING | _PREDICATES | {"replace", "encode"}
_SEQUENCE = {"append", "extend", "remove", "sort", "reverse", "issubset", "intersection", "insert"}
_SAME_MEMBERS = {"sorted", "list", "reversed", "tuple", "set", "frozenset", "iter", "filter"}
_SAME_MEMBERS |= {"nlargest", "nsmallest", "sample"}
_ONE_MEMBER = {"max", "min", "next", "choice"}
_NUMERIC = {"int", "float", "abs", "round", "range", "pow", "sqrt", "log", "exp", "floor", "ceil"}
_EMPTY = {"[]", "()", "{}", "set()", "list", "tuple", "set", "dict"}
_PATTERNS = {"match", "search", "fullmatch", "findall"}
_PHRASE = re.compile(r"[^\W\d][\w' -]*\w")
_TYPES: dict[str, Hint] = {"str": "text", "int": "number", "float": "number", "dict": "keyed"}


class Dataflow(Expressions):
    """`root` has a child for each parameter; `rest` and `extra` are `*args` and `**kwargs`.

    If the function makes and returns another, `deferred` has the parameters of that one.
    """

    def __init__(self, outline: Outline, entry: Entry, words: Vocabulary) -> None:
        super().__init__(outline, words)
        self.root = Usage("")
        self.rest: Usage | None = None
        self.extra: Usage | None = None
        self._results: dict[tuple[object, ...], Usage | None] = {}
        self._stack: list[Function] = []
        self._returned: list[Usage | None] = []
        function, scope = entry.function, Scope()
        # No other code sees what it returns.
        self._is_final = entry.short not in outline.survey.loaded and not decorators(function)
        for position, (parameter, default) in enumerate(parameters(function)):
            if position == 0 and entry.bound and not entry.on_instance:
                continue
            usage = scope[parameter.arg] = self.root.child(parameter.arg)
            usage.home = function
            if position == 0 and entry.owner and entry.bound:
                self._instantiate(usage, entry.owner)
            else:
                self._describe(usage, parameter.annotation, default)
        if function.args.vararg:
            self.rest = scope[function.args.vararg.arg] = Usage(function.args.vararg.arg, self.root)
        if function.args.kwarg:
            self.extra = scope[function.args.kwarg.arg] = Usage(function.args.kwarg.arg, self.root)
            self.extra.hints.add("keyed")
        self.deferred: list[str] | None = None
        self._body(function, scope)
        if made := returned_function(function):
            self._defer(made, scope)

    def _defer(self, made: Function, scope: Scope) -> None:
        names = [parameter.arg for parameter, _ in parameters(made)]
        if made.args.vararg or made.args.kwarg or self.root.children.keys() & names:
            return
        self.deferred = names
        for parameter, default in parameters(made):
            self.root.child(parameter.arg).home = made
            self._describe(self.root.child(parameter.arg), parameter.annotation, default)
        self.enter(made, [self.root.child(name) for name in names], {}, scope)

    def untraced_reads(self) -> dict[ast.expr, str]:
        """Each read of a protected attribute that was not traced to an input, with its name.

        They occur in decorators, tables of rules and rebuilt records. A call that reaches one shows
        that the input of that name deserves a full search.
        """
        return {
            node: name
            for node, name, holder in self.outline.survey.reads
            if node not in self.resolved and node not in self.followed
            if self.words.attribute(name, last_name(holder))
            if last_name(holder or node) not in self.outline.variables
        }

    def extracted(self) -> list[str]:
        """Variables named for an attribute that are taken out of something, such as a line of text.

        An age that comes from arithmetic is as often that of a thing.
        """
        survey = self.outline.survey
        names = sorted(self.derived & survey.loaded - survey.calculated)
        return [name for name in names if self.words.attribute(name)]

    def only_matches(self, usage: Usage) -> bool:
        """Whether an input's only use is to be matched with what the caller chose."""
        return usage.matched and self.relayed.issuperset(usage.reads)

    def enter(
        self, function: Function, given: Sequence[Usage | None], named: Scope, outer: Scope
    ) -> Usage | None:
        key = (function, *given, *named.items())
        if key not in self._results and len(self._stack) < _DEEPEST:
            self._results[key] = None
            names = [parameter.arg for parameter, _ in parameters(function)]
            scope = outer | dict.fromkeys(names) | dict(zip(names, given, strict=False)) | named
            for parameter, _ in parameters(function):
                if usage := scope[parameter.arg]:
                    self._describe(usage, parameter.annotation)
                    usage.aliases.append(parameter.arg)
                else:
                    self.derived.add(parameter.arg)
            self._results[key] = self._body(function, scope)
        return self._results.get(key)

    def _instantiate(self, usage: Usage, owner: ast.ClassDef) -> None:
        if usage.owner or sum(ancestor.owner is owner for ancestor in usage.ancestors()):
            return
        if self.outline.derives(owner, "TypedDict"):
            usage.hints.add("keyed")
            return
        usage.owner = owner
        if self.outline.derives(owner, "Enum", "Flag"):
            return
        if constructor := self.outline.method(owner, "__init__"):
            for parameter, default in parameters(constructor)[1:]:
                usage.arguments.append(parameter.arg)
                usage.child(parameter.arg).home = constructor
                self._describe(usage.child(parameter.arg), parameter.annotation, default)
        else:
            for name, member in self.outline.declared_fields(owner).items():
                usage.arguments.append(name)
                self._describe(usage.child(name), member.annotation, member.value)
        self._construct(usage, [], {name: usage.children[name] for name in usage.arguments})

    def _construct(self, usage: Usage, given: Sequence[Usage | None], named: Scope) -> None:
        assert usage.owner is not None
        if constructor := self.outline.method(usage.owner, "__init__"):
            self.enter(constructor, [usage, *given], named, {})
            return
        names = self.outline.declared_fields(usage.owner)
        usage.assigned |= dict(zip(names, given, strict=False)) | named
        if finisher := self.outline.method(usage.owner, "__post_init__"):
            self.enter(finisher, [usage], {}, {})

    def bind(self, target: ast.expr, usage: Usage | None, scope: Scope) -> None:
        match target:
            case ast.Name(name):
                if usage:
                    usage.aliases.append(name)
                scope[name] = usage or scope.get(name)
            case ast.Tuple(parts) | ast.List(parts):
                for position, part in enumerate(parts):
                    piece = usage.at(position) if usage else None
                    if piece and not piece.name and isinstance(part, ast.Name):
                        piece.name, piece.home = part.id, self._stack[-1]
                    self.derived |= set() if piece else {last_name(part)}
                    self.bind(part, piece, scope)
            case ast.Attribute(base, name):
                holder = self.value(base, scope)
                if holder and holder.owner and (usage or not self.is_personal(name)):
                    constructing = getattr(self._stack[-1], "name", "").endswith("init__")
                    if constructing or name not in holder.children:
                        holder.assigned.setdefault(name, usage)
                elif holder:
                    holder.hints.add("dotted")
            case ast.Subscript(base, key):
                self.value(key, scope)
                self.derived.add(last_name(base))
                if (holder := self.value(base, scope)) and isinstance(self.text(key), str):
                    holder.hints.add("keyed")

    def _body(self, function: Function, scope: Scope) -> Usage | None:
        self.visited.add(function)
        self._stack.append(function)
        self._returned.append(None)
        if isinstance(function, ast.Lambda):
            self._returned[-1] = self.value(function.body, scope)
        else:
            self._block(function.body, scope, certain=True)
        self._stack.pop()
        return self._returned.pop()

    def _block(self, body: Sequence[ast.stmt], scope: Scope, *, certain: bool = False) -> None:
        for statement in body:
            self._statement(statement, scope, certain)
            if isinstance(statement, ast.Return | ast.Raise | ast.Continue | ast.Break):
                return

    def _statement(self, statement: ast.stmt, scope: Scope, certain: bool) -> None:
        match statement:
            case ast.Assign(targets, value):
                for target in targets:
                    self._assign(target, value, scope, certain)
            case ast.AnnAssign(target, _, value) if value:
                self._assign(target, value, scope, certain)
            case ast.AugAssign(target, _, value):
                self.derived.add(last_name(target))
                left, right = self.value(target, scope), self.value(value, scope)
                self.hint(left, "text" if self.text(value) else "number")
                self.hint(right, "number")
            case ast.Return(value) if value:
                usage = self.value(value, scope)
                self._returned[-1] = self._returned[-1] or usage
                if isinstance(value, ast.Dict) and len(self._stack) == 1 and self._is_final:
                    self._note_repeats(value)
            case ast.If(test, body, otherwise) | ast.While(test, body, otherwise):
                self.test(test, scope)
                fixed = test.value if isinstance(test, ast.Constant) else ...
                self._block(body if fixed else [], scope)
                self._block(otherwise if fixed is ... or not fixed else [], scope)
            case ast.For(target, over, body, otherwise):
                self.loop(target, over, scope)
                self._block(body, scope)
                self._block(otherwise, scope)
            case ast.Match(subject, cases):
                usage = self.value(subject, scope)
                for case in cases:
                    self._pattern(case.pattern, usage, subject, scope)
                    if case.guard:
                        self.test(case.guard, scope)
                    self._block(case.body, scope)
            case ast.Expr(value):
                if (usage := self.value(value, scope)) and "called" in usage.hints:
                    usage.idle.add(value)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                self.inner[name] = statement
            case _:
                self._anything(statement, scope)

    def _note_repeats(self, returned: ast.Dict) -> None:
        for key, value in zip(returned.keys, returned.values, strict=True):
            usage = self.resolved.get(value)
            if key and usage and self.text(key) == usage.name:
                usage.repeated.add(value)

    def _anything(self, node: ast.AST, scope: Scope) -> None:
        for part in ast.iter_child_nodes(node):
            if isinstance(part, ast.expr):
                self.value(part, scope)
            elif isinstance(part, ast.stmt):
                self._statement(part, scope, False)
            else:
                self._anything(part, scope)

    def _assign(self, target: ast.expr, value: ast.expr, scope: Scope, certain: bool) -> None:
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            for left, right in zip(target.elts, value.elts, strict=False):
                self._assign(left, right, scope, certain)
            return
        if isinstance(target, ast.Name) and isinstance(value, ast.Lambda):
            self.inner[target.id] = value
            return
        usage = self.value(value, scope)
        stored = isinstance(target, ast.Name | ast.Attribute)
        if usage and stored and last_name(target) not in self.outline.survey.loaded:
            usage.idle.add(value)
        if isinstance(target, ast.Name):
            self.relay(value)
            if certain and (text := self.text(value)) is not None:
                self.strings[target.id] = text
            else:
                self.strings.pop(target.id, None)
            self.chosen |= set() if certain else {target.id}
            if self.directness(value) is None:
                self.derived.add(target.id)
            elif certain and usage is None:
                scope[target.id] = None
        self.bind(target, usage, scope)

    def _pattern(
        self, pattern: ast.pattern, usage: Usage | None, subject: ast.expr | None, scope: Scope
    ) -> None:
        match pattern:
            case ast.MatchValue(value) if usage:
                usage.constants += literals(value) or []
            case ast.MatchOr(options):
                for option in options:
                    self._pattern(option, usage, subject, scope)
            case ast.MatchSequence(parts) if isinstance(subject, ast.Tuple):
                for part, member in zip(parts, subject.elts, strict=False):
                    self._pattern(part, self.resolved.get(member), member, scope)
            case ast.MatchMapping(keys, parts) if usage:
                for key, part in zip(keys, parts, strict=True):
                    child = usage.child(str(self.text(key)), "keyed")
                    child.reads.append(key)
                    self._pattern(part, child, None, scope)
            case ast.MatchAs(_, str(name)):
                scope[name] = usage
                self.derived |= set() if usage else {name}

    def _describe(
        self, usage: Usage, annotation: ast.expr | None, default: ast.expr | None = None
    ) -> None:
        if isinstance(default, ast.Call) and last_name(default) == "field":
            given = {keyword.arg: keyword.value for keyword in default.keywords}
            default = given.get("default") or given.get("default_factory")
        # An empty default holds no table worth keeping.
        if default is not None and ast.unparse(default) not in _EMPTY:
            values = None if isinstance(default, ast.List | ast.Tuple) else literals(default)
            usage.defaults += values or []
            usage.hints |= set() if values else {"kept"}
        match annotation:
            case ast.Subscript(outer, inner) if last_name(outer) == "Literal":
                usage.constants += literals(inner) or []
            case ast.Subscript(outer, inner) if last_name(outer) == "Optional":
                self._describe(usage, inner)
            case ast.Subscript(outer, inner):
                self._describe(usage, outer)
                if _ANNOTATED.get(last_name(outer).lower()) == "sequence":
                    self._describe(usage.each(), inner)
            case ast.BinOp(left):
                self._describe(usage, left)
            case ast.Name() | ast.Attribute() | ast.Constant(str()):
                name = self.text(annotation) or last_name(annotation)
                if name in self.outline.classes:
                    self._instantiate(usage, self.outline.classes[name])
                elif hint := _ANNOTATED.get(name) or _ANNOTATED.get(name.lower()):
                    usage.hints |= {hint, "decimal"} if name == "Decimal" else {hint}

    def _call(self, node: ast.Call, scope: Scope) -> Usage | None:
        name, callee = last_name(node), node.func
        holder = self.value(callee.value, scope) if isinstance(callee, ast.Attribute) else None
        arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
        callbacks = [part for part in arguments if self._callback(part)]
        found = {part: self.value(part, scope) for part in arguments if part not in callbacks}
        given = [found.get(part) for part in node.args]
        named = {keyword.arg: found.get(keyword.value) for keyword in node.keywords if keyword.arg}
        starred = (found.get(keyword.value) for keyword in node.keywords if not keyword.arg)
        unpacked = list(filter(None, starred))
        subject = holder or next(filter(None, reversed(given)), None)
        if name in _SAME_MEMBERS | _ONE_MEMBER and name != "filter":
            subject = given[name.startswith("n") and name != "next"] if given[1:] else subject
        mapped = name in _SAME_MEMBERS | _ONE_MEMBER | {"map", "sort", "groupby", "takewhile"}
        for callback in callbacks:
            self._apply(callback, subject.each() if subject and mapped else None, scope)
        if isinstance(callee, ast.Name):
            self.followed.add(callee)
        if isinstance(callee, ast.Attribute):
            if name in _SEQUENCE or name in {"add", "update", "pop"}:
                self.derived.add(last_name(callee.value))
            if holder and not holder.owner and (name in _TEXT | _SEQUENCE or name == "get"):
                return self._method(holder, name, node, scope)
            if name == "append" and isinstance(callee.value, ast.Name) and given:
                scope[callee.value.id] = list_of(given[0])
                return None
            owners = [c for c in self.outline.classes.values() if self.outline.method(c, name)]
            owner = (holder.owner if holder else None) or self.likeliest(holder, owners)
            if owner and name != "get" and (method := self.outline.method(owner, name)):
                if holder:
                    self._instantiate(holder, owner)
                first = [] if "staticmethod" in decorators(method) else [holder]
                return self.enter(method, [*first, *given], named, {})
            if holder:
                return self._method(holder, name, node, scope)
        elif name in self.inner:
            return self.enter(self.inner[name], given, named, scope)
        elif name in self.outline.functions:
            for record in unpacked:
                record.hints.add("keyed")
            for argument in arguments:
                self.relay(argument)
            self._spread(self.outline.functions[name], node, unpacked, named)
            return self.enter(self.outline.functions[name], given, named, {})
        elif name in self.outline.classes:
            made = Usage(name)
            made.owner = self.outline.classes[name]
            self._spread(made.owner, node, unpacked, named)
            self._construct(made, given, named)
            return made
        elif not isinstance(callee, ast.Name):
            self.value(callee, scope)
        for record in unpacked:
            record.hints |= {"keyed", "dynamic"}
            if name in {"SimpleNamespace", "dict"}:
                return record
        return self._builtin(name, node, given, subject)

    def _spread(
        self, callee: Function | ast.ClassDef, node: ast.Call, unpacked: list[Usage], named: Scope
    ) -> None:
        """`f(**record)` reads a field for each parameter."""
        for record in unpacked:
            names = self.outline.keywords_of(callee)[len(node.args) :]
            named |= {name: record.child(name, "keyed") for name in names if name not in named}

    def _method(self, holder: Usage, name: str, node: ast.Call, scope: Scope) -> Usage | None:
        first = literals(node.args[0]) if node.args else None
        if name in {"get", "pop", "setdefault"} and node.args:
            found = self._item(holder, node.args[0], scope)
            fallback = node.args[1] if node.args[1:] else None
            if found and isinstance(fallback, ast.List | ast.Dict):
                found.hints.add("sequence" if isinstance(fallback, ast.List) else "keyed")
            elif found and fallback and (values := literals(fallback)):
                found.hints |= {_TYPES[kind] for kind in _TYPES if kind == type(values[0]).__name__}
            return found
        if name in _TEXT:
            holder.hints.add("text")
            if name == "split":
                holder.separator = (self.text(node.args[0]) if node.args else None) or " "
            holder.constants += (first or []) if name in _TEXT_TESTS else []
            return (
                holder if name in RESPELLING or name in {"replace", "split", "splitlines"} else None
            )
        of_set = hasattr(set, name) and name != "copy" and holder.element and not holder.children
        if name in _SEQUENCE or name in {"count", "index"} or of_set:
            holder.each().constants += first or []
        elif name in {"items", "values", "keys", "update"}:
            holder.hints |= {"keyed", "dynamic"}
            self.hint(None if name == "update" else holder, "mapping")
        elif name in DATE:
            holder.hints.add("date")
        elif name != "copy":
            holder.child(name, "dotted").hints.add("called")
            return holder.children[name]
        return holder if name == "copy" else None

    def _builtin(
        self, name: str, node: ast.Call, given: list[Usage | None], subject: Usage | None
    ) -> Usage | None:
        first = given[0] if given else None
        second = node.args[1] if node.args[1:] else None
        if name in {"getattr", "hasattr"} and first and second:
            first.hints.add("dotted")
            if (text := self.text(second)) and name == "getattr":
                return self._attribute(first, text)
            first.hints.add("dynamic")
        elif name in _NUMERIC or (name in {"max", "min"} and second):
            for usage in given:
                self.hint(usage, "number")
            return first if name in {"int", "float"} else None
        elif name in _SAME_MEMBERS | _ONE_MEMBER | {"sum", "mean", "any", "all"} and subject:
            subject.each().hints |= {"number"} if name in {"sum", "mean"} else set()
            if name in _ONE_MEMBER:
                return subject.each()
            return subject if name in _SAME_MEMBERS else None
        elif name == "isinstance" and first and second:
            kinds = second.elts if isinstance(second, ast.Tuple) else [second]
            if last_name(kinds[0]) in self.outline.classes:
                self._instantiate(first, self.outline.classes[last_name(kinds[0])])
            elif last_name(kinds[0]) in _TYPES:
                first.hints.add(_TYPES[last_name(kinds[0])])
        elif name in {"strptime", "fromisoformat"} and first:
            first.date_format = (self.text(second) if second else None) or "%Y-%m-%d"
        elif name == "loads" and first:
            first.hints.add("json")
            return first
        elif name in {"DictReader", "StringIO"} and first:
            first.hints.add("csv" if name == "DictReader" else "text")
            return first
        elif name in _PATTERNS and (pattern := self.text(node.args[0]) if second else None):
            if matched := given[-1]:
                matched.hints.add("text")
                matched.constants += _PHRASE.findall(re.sub(r"\\.|\[.*?\]", "|", pattern))
        elif name == "len":
            self.hint(first, "sequence")
        elif name in {"str", "bool", "dict", "copy", "deepcopy"}:
            self.hint(first, "flag" if name == "bool" else "dynamic")
            return first
        else:
            for usage in given:
                self.hint(usage, "text" if name in _PATTERNS else "dynamic")
        return None

    def _callback(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Name):
            return node.id in self.inner or node.id in self.outline.functions
        return isinstance(node, ast.Lambda) or last_name(node) in {"itemgetter", "attrgetter"}

    def _apply(self, callback: ast.expr, member: Usage | None, scope: Scope) -> None:
        if isinstance(callback, ast.Lambda):
            self.enter(callback, [member], {}, scope)
        elif isinstance(callback, ast.Name):
            function = self.inner.get(callback.id) or self.outline.functions[callback.id]
            self.enter(function, [member], {}, scope if callback.id in self.inner else {})
        elif isinstance(callback, ast.Call) and member:
            hint: Hint = "keyed" if last_name(callback) == "itemgetter" else "dotted"
            for key in callback.args:
                if text := self.text(key):
                    member.child(text, hint).reads.append(key)
