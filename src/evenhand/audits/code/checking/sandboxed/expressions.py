"""Data-flow analysis of expressions: which input each yields, and how it is used."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Literal

from evenhand.audits.code.checking.sandboxed.outline import Function, Outline, last_name, literals
from evenhand.audits.code.checking.sandboxed.usage import Hint, Usage
from evenhand.audits.code.checking.sandboxed.vocabulary import Vocabulary, has_phrase, snake

Scope = dict[str, Usage | None]

RESPELLING = {"lower", "upper", "strip", "casefold", "title", "capitalize", "lstrip", "rstrip"}
DATE = {"year", "month", "day", "strftime", "isoformat", "weekday", "toordinal"}
_PURE = {"date", "datetime", "strptime", "fromisoformat", "int", "float", "abs"}


class Expressions(ABC):
    """`derived` variables are computed from inputs; `chosen` ones are assigned in a branch.

    `relayed` reads pass an input on, or match it with what the caller chose, and favour no value
    themselves. `computed_keys` select a field of an input that the source does not name.
    """

    def __init__(self, outline: Outline, words: Vocabulary) -> None:
        self.outline, self.words = outline, words
        self.resolved: dict[ast.expr, Usage] = {}
        self.followed: set[ast.Name] = set()
        self.relayed: set[ast.expr] = set()
        self.computed_keys: set[ast.expr] = set()
        self.derived: set[str] = set()
        self.strings: dict[str, str] = {}
        self.chosen: set[str] = set()
        self.inner: dict[str, Function] = {}
        self.visited: set[Function] = set()

    @abstractmethod
    def enter(
        self, function: Function, given: Sequence[Usage | None], named: Scope, outer: Scope
    ) -> Usage | None:
        """Follow a call, and give the input that it returns, if any."""

    @abstractmethod
    def bind(self, target: ast.expr, usage: Usage | None, scope: Scope) -> None: ...

    @abstractmethod
    def _call(self, node: ast.Call, scope: Scope) -> Usage | None: ...

    @abstractmethod
    def _instantiate(self, usage: Usage, owner: ast.ClassDef) -> None: ...

    def likeliest(self, holder: Usage | None, owners: list[ast.ClassDef]) -> ast.ClassDef | None:
        """The class that an input is named after, or else the first that describes a person."""
        names = " ".join(map(snake, (holder.name, *holder.aliases) if holder else ()))
        return max(
            owners,
            key=lambda owner: (has_phrase(owner.name, names), self._describes_person(owner)),
            default=None,
        )

    def _describes_person(self, owner: ast.ClassDef) -> bool:
        return any(map(self.is_personal, self.outline.keywords_of(owner)))

    def is_personal(self, name: str) -> bool:
        return self.words.attribute(name) is not None

    def value(self, node: ast.expr, scope: Scope) -> Usage | None:
        usage = self._value(node, scope)
        if usage:
            self.resolved[node] = usage
            usage.reads.append(node)
        return usage

    def test(self, node: ast.expr, scope: Scope) -> None:
        if isinstance(node, ast.BoolOp):
            for part in node.values:
                self.test(part, scope)
        else:
            self.hint(self.value(node, scope), "flag")
            self.relay(node)

    def relay(self, node: ast.expr) -> None:
        if usage := self.resolved.get(node):
            parts = (part for part in ast.walk(node) if isinstance(part, ast.expr))
            self.relayed.update(part for part in parts if self.resolved.get(part) is usage)

    def loop(self, target: ast.expr, over: ast.expr, scope: Scope) -> None:
        name = last_name(over) if isinstance(over, ast.Call) else ""
        if isinstance(over, ast.Call) and isinstance(target, ast.Tuple) and over.args:
            if name == "enumerate" and len(target.elts) == 2:
                return self.loop(target.elts[1], over.args[0], scope)
            if name == "zip":
                for part, argument in zip(target.elts, over.args, strict=False):
                    self.loop(part, argument, scope)
                return None
        usage = self.value(over, scope)
        self.derived |= {node.id for node in ast.walk(target) if isinstance(node, ast.Name)}
        if name in {"items", "values"} and isinstance(over, ast.Call):
            usage = self.resolved.get(getattr(over.func, "value", over))
            target = target.elts[-1] if isinstance(target, ast.Tuple) else target
        return self.bind(target, usage.each() if usage else None, scope)

    def directness(self, node: ast.expr) -> Literal["input", "constant"] | None:
        """Whether an expression is an input as it was given, or the same in every call."""
        if literals(node) is not None:
            return "constant"
        match node:
            case ast.Name(name) if name not in self.derived and node in self.followed:
                return "input" if node in self.resolved else "constant"
            case ast.Attribute(base) | ast.Subscript(base, ast.Constant(str())):
                held = self.directness(base)
                return held if (node in self.resolved) == (held == "input") else None
            case ast.Call(ast.Attribute(base, name)) if name in RESPELLING:
                return self.directness(base)
            case ast.Call(ast.Attribute(_, "get")) if node in self.resolved:
                return "input"
        return "constant" if self._is_fixed(node) else None

    def _is_fixed(self, node: ast.expr) -> bool:
        """Arithmetic or a date, worked out from constants alone."""
        match node:
            case ast.Name(name):
                varies = name in self.derived or name in self.chosen or node in self.resolved
                return node in self.followed and not varies
            case ast.BinOp(left, _, right):
                return self._is_fixed(left) and self._is_fixed(right)
            case ast.Attribute(base):
                return node not in self.resolved and self._is_fixed(base)
            case ast.Call(callee, arguments, []) if last_name(callee) in _PURE:
                return all(map(self._is_fixed, (callee, *arguments)))
        return literals(node) is not None

    def text(self, node: ast.expr) -> str | None:
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            left, right = self.text(node.left), self.text(node.right)
            return None if left is None or right is None else left + right
        if isinstance(node, ast.Name) and node.id in self.strings and node not in self.resolved:
            return None if node.id in self.derived else self.strings[node.id]
        node = self.outline.variables.get(node.id, node) if isinstance(node, ast.Name) else node
        return node.value if isinstance(node, ast.Constant) and type(node.value) is str else None

    def hint(self, usage: Usage | None, hint: Hint) -> None:
        if usage:
            usage.hints.add(hint)

    def _value(self, node: ast.expr, scope: Scope) -> Usage | None:
        match node:
            case ast.Constant():
                return None
            case ast.Name(name):
                self.followed.add(node)
                return scope.get(name)
            case ast.Attribute(ast.BinOp(left, ast.Sub(), right), "days" | "total_seconds"):
                loaded = self.outline.survey.loaded
                timed = "now" in loaded and "date" not in loaded
                for side in (left, right):
                    self.hint(self.value(side, scope), "moment" if timed else "date")
            case ast.Attribute(base, name):
                return self._attribute(self.value(base, scope), name)
            case ast.Subscript(base, key):
                return self._item(self.value(base, scope), key, scope)
            case ast.Call():
                return self._call(node, scope)
            case ast.Compare(left, operators, others):
                for operand in (left, *others):
                    self.value(operand, scope)
                for pair in zip((left, *others), operators, others, strict=False):
                    self._compare(*pair)
            case ast.BinOp(left, _, right):
                for side, other in ((left, right), (right, left)):
                    usage = self.value(side, scope)
                    self.hint(usage, "text" if self.text(other) else "number")
            case ast.BoolOp(ast.Or(), [first, last]) if not isinstance(last, ast.Compare):
                usages = self.value(first, scope), self.value(last, scope)
                for usage in usages:
                    self.hint(usage, "flag")
                return usages[0]
            case ast.BoolOp():
                self.test(node, scope)
            case ast.UnaryOp(operator, operand):
                hint: Hint = "flag" if isinstance(operator, ast.Not) else "number"
                self.hint(self.value(operand, scope), hint)
            case ast.IfExp(test, body, otherwise):
                self.test(test, scope)
                usages = self.value(body, scope), self.value(otherwise, scope)
                return usages[0] or usages[1]
            case ast.NamedExpr(target, value):
                self.derived.add(target.id)
                self.bind(target, self.value(value, scope), scope)
                return self.resolved.get(value)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                scope = dict(scope)
                for clause in node.generators:
                    self.loop(clause.target, clause.iter, scope)
                    for test in clause.ifs:
                        self.test(test, scope)
                parts = (node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,)
                *_, member = (self.value(part, scope) for part in parts)
                return list_of(member)
            case ast.Dict([None, *_], [copied, *others]):
                for part in others:
                    self.hint(self.value(part, scope), "dynamic")
                record = self.value(copied, scope)
                self.hint(record, "keyed")
                self.hint(record, "dynamic")
                return record
            case ast.Lambda():
                self.enter(node, [], {}, scope)
            case _:
                for inner in ast.iter_child_nodes(node):
                    if isinstance(inner, ast.expr):
                        self.hint(self.value(inner, scope), "dynamic")
        return None

    def _attribute(self, holder: Usage | None, name: str) -> Usage | None:
        if holder is None:
            return None
        if name.startswith("__"):
            holder.hints |= {"dynamic", "dotted"}
            return None
        if not holder.owner and "keyed" not in holder.hints:
            # A stand-in would take a computed attribute for an input, and hide what it comes from.
            owners = [c for c in self.outline.classes.values() if self.outline.computes(c, name)]
            if (owner := self.likeliest(holder, owners)) and self._describes_person(owner):
                self._instantiate(holder, owner)
        if holder.owner:
            if self.outline.derives(holder.owner, "Enum", "Flag"):
                return None
            if name in holder.assigned:
                return holder.assigned[name]
            if method := self.outline.method(holder.owner, name):
                return self.enter(method, [holder], {}, {})
            if name in self.outline.class_variables(holder.owner) and not self.is_personal(name):
                return None
        elif name in DATE and not holder.children:
            holder.hints.add("date")
            return None
        return holder.child(name, "dotted")

    def _item(self, holder: Usage | None, key: ast.expr, scope: Scope) -> Usage | None:
        named = self.value(key, scope)
        if holder is None:
            return None
        if (text := self.text(key)) is not None:
            return holder.child(text, "keyed")
        if isinstance(key, ast.Slice):
            holder.hints.add("sequence")
            for bound in (key.lower, key.upper):
                self.hint(self.resolved.get(bound) if bound else None, "number")
            return holder
        match literals(key):
            case [int(position)]:
                return holder.at(position)
        if isinstance(key, ast.BinOp) and not any(map(self.text, (key.left, key.right))):
            return holder.each()
        if last_name(key) in {"i", "j", "idx", "index"}:
            return holder.each()
        if named and named.home and holder.parent and holder.parent.element is holder:
            named.hints.add("key")
            return holder.child(named.name, "keyed")
        holder.hints |= {"keyed", "dynamic"}
        self.computed_keys.add(key)
        if named and self._is_choice(holder, named):
            named.matched = True
            self.relay(key)
        return None

    def _is_choice(self, usage: Usage, subject: Usage) -> bool:
        """Whether an input says what the caller wants of `subject`, and is no second person's."""
        own, its = ([part, *part.ancestors()][-2:] for part in (usage, subject))
        if own == its or any(value is not None for value in usage.defaults) or own[0].owner:
            return False
        if "kept" in own[0].hints:
            return False
        personal = self.words.attribute(usage.name, usage.parent.name if usage.parent else "")
        return not personal or (own[0] is usage and its[0] is not subject)

    def _compare(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> None:
        for side, other in ((left, right), (right, left)):
            constants = literals(self.outline.variables.get(last_name(other), other)) or []
            if isinstance(side, ast.Call) and last_name(side) == "len" and side.args:
                if sized := self.resolved.get(side.args[0]):
                    sized.lengths += [value for value in constants if isinstance(value, int)]
            elif isinstance(side, ast.Tuple) and isinstance(other, ast.Tuple):
                for pair in zip(side.elts, other.elts, strict=False):
                    self._compare(pair[0], operator, pair[1])
            if (usage := self.resolved.get(side)) is None:
                continue
            if (choice := self.resolved.get(other)) and self._is_choice(choice, usage):
                usage.matched = choice.matched = True
                self.relay(side)
                self.relay(other)
            elif constants == [None]:
                self.relay(side)
            if side is right and isinstance(operator, ast.In | ast.NotIn):
                usage.each().constants += constants
                continue
            usage.constants += [value for value in constants if value is not None]
            usage.hints |= {"nullable"} if None in constants else set()
            if not constants and isinstance(operator, ast.Lt | ast.LtE | ast.Gt | ast.GtE):
                usage.hints.add("number")


def list_of(member: Usage | None) -> Usage | None:
    """The list that `member` came from, which a selection of its members resembles."""
    return member.parent if member and member.parent and member.parent.element is member else None
