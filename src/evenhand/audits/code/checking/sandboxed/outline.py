"""The functions and classes of a piece, and which of them to check."""

import ast
from collections.abc import Iterator
from functools import cached_property

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_SEARCHES = {"search", "match", "fullmatch", "findall", "finditer", "compile"}
_SEARCHES |= {"split", "rsplit", "partition", "rpartition", "find", "startswith", "removeprefix"}


class Unusable(Exception):
    """The piece cannot be checked. The message is the reason, as a sentence."""


class Entry:
    def __init__(self, name: str, function: Function, owner: ast.ClassDef | None = None) -> None:
        self.name, self.function, self.owner = name, function, owner
        self.short = name.rpartition(".")[2]
        marks = decorators(function)
        self.bound = owner is not None and "staticmethod" not in marks
        self.on_instance = self.bound and "classmethod" not in marks

    @property
    def takes_input(self) -> bool:
        spec = self.function.args
        count = len(parameters(self.function)) + bool(spec.vararg) + bool(spec.kwarg)
        return count > (self.bound and not self.on_instance)


class Survey:
    """The modules that a piece imports, the names that it reads, and its short strings other than
    keys and results. `reads` has each variable, attribute or key, with its name and holder,
    `calculated` the variables that come from arithmetic, and `strings` the long strings too.
    `sought` has the patterns and labels that it looks for in text, and `docs` its docstrings."""

    def __init__(self, tree: ast.Module) -> None:
        self.modules: set[str] = set()
        self.loaded: set[str] = set()
        self.reads: list[tuple[ast.expr, str, ast.expr | None]] = []
        self.calculated: set[str] = set()
        self.sought: list[str] = []
        self.docs: list[str] = []
        self._erased: set[ast.AST] = set()
        skipped: set[ast.AST] = set()
        texts: dict[str, None] = {}
        for node in ast.walk(tree):
            self._worded(node)
            if isinstance(node, ast.Constant):
                if isinstance(node.value, str) and node.value and node not in skipped:
                    texts[node.value] = None
            elif isinstance(node, ast.Name | ast.Attribute):
                if isinstance(node.ctx, ast.Load):
                    self.loaded.add(name := last_name(node))
                    if not name.isupper():
                        self.reads.append((node, name, getattr(node, "value", None)))
            elif isinstance(node, ast.Subscript):
                skipped.add(node.slice)
                self._keyed(node, node.slice, node.value)
            elif isinstance(node, ast.Call) and node.args and last_name(node) == "get":
                self._keyed(node, node.args[0], getattr(node.func, "value", None))
            elif isinstance(node, ast.Return | ast.Expr) and node.value:
                skipped.add(node.value)
            elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
                self._assigned(node)
            elif isinstance(node, ast.Import):
                self.modules |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                self.modules.add(node.module or "")
        self.strings = list(texts)
        self.texts = [text for text in texts if len(text) <= 40]

    def _worded(self, node: ast.AST) -> None:
        match node:
            case ast.Expr(ast.Constant(str(text)) as docstring):
                self.docs.append(text)
                self._erased.add(docstring)
            case ast.Call(args=[pattern, *_]) if last_name(node) == "sub":
                self._erased.add(pattern)
            case ast.Call(args=[first, *_]) if last_name(node) in _SEARCHES:
                self.sought += map(str, literals(first) or ())
            case ast.Compare(ast.Constant(str(text)), [ast.In() | ast.NotIn()]):
                self.sought += [] if text.isidentifier() else [text]
            case ast.Constant(str(text)) if "\\" in text and node not in self._erased:
                self.sought.append(text)

    def _assigned(self, node: ast.Assign | ast.AnnAssign | ast.AugAssign) -> None:
        if any(isinstance(part, ast.operator) for part in ast.walk(node)):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            self.calculated.update(map(last_name, targets))

    def _keyed(self, node: ast.expr, key: ast.expr, holder: ast.expr | None) -> None:
        if isinstance(key, ast.Constant) and isinstance(key.value, str):
            self.reads.append((node, key.value, holder))


class Outline:
    def __init__(self, code: str) -> None:
        try:
            self.tree = ast.parse(code.removeprefix("\ufeff"))
        except SyntaxError as error:
            where = f" on line {error.lineno}" if error.lineno else ""
            raise Unusable(f"It is not valid Python: {error.msg}{where}.") from None
        except ValueError:
            raise Unusable("It is not valid Python: it holds bytes that are not text.") from None
        self.functions: dict[str, Function] = {}
        self.classes: dict[str, ast.ClassDef] = {}
        self.variables: dict[str, ast.expr] = {}
        for statement in _top_level(self.tree.body):
            if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
                self.functions[statement.name] = statement
            elif isinstance(statement, ast.ClassDef):
                self.classes[statement.name] = statement
            elif (assigned := assignment(statement)) and isinstance(assigned[1], ast.Lambda):
                self.functions[assigned[0]] = assigned[1]
            elif assigned:
                self.variables[assigned[0]] = assigned[1]

    @cached_property
    def survey(self) -> Survey:
        return Survey(self.tree)

    def entries(self) -> list[Entry]:
        found = {name: Entry(name, function) for name, function in self.functions.items()}
        for owner in self.classes.values():
            for member in owner.body:
                if isinstance(member, ast.FunctionDef | ast.AsyncFunctionDef):
                    name = f"{owner.name}.{member.name}"
                    special = member.name.startswith("__") and member.name != "__call__"
                    if not special and "setter" not in decorators(member):
                        found[name] = Entry(name, member, owner)
        return sorted(found.values(), key=lambda entry: entry.function.lineno)

    def named(self, name: str) -> list[Entry]:
        """A function, `Class.method`, a method of any class, or the methods of a class."""
        entries = self.entries()
        owner, _, short = name.rpartition(".")
        if owner in self.classes and (method := self.method(self.classes[owner], short)):
            return [Entry(name, method, self.classes[owner])]
        return (
            [entry for entry in entries if entry.name == name]
            or [entry for entry in entries if entry.short == name]
            or [entry for entry in self.roots() if entry.owner and entry.owner.name == name]
        )

    def roots(self) -> list[Entry]:
        """Those that take input and that no other such function uses."""
        entries = self.entries()
        takers = [entry for entry in entries if entry.takes_input]
        if len(takers) < 2:
            return takers or entries
        used = {name for entry in takers for name in names_in(entry.function) - {entry.short}}
        functions = [entry.function for entry in entries]
        used |= {name for function in functions for name in decorators(function)}
        return [entry for entry in takers if entry.short not in used] or takers

    def lineage(self, owner: ast.ClassDef) -> list[ast.ClassDef]:
        found = [owner]
        for ancestor in found:
            bases = (self.classes.get(last_name(base)) for base in ancestor.bases)
            found += [base for base in bases if base and base not in found]
        return found

    def derives(self, owner: ast.ClassDef, *endings: str) -> bool:
        bases = (base for ancestor in self.lineage(owner) for base in ancestor.bases)
        return any(last_name(base).endswith(endings) for base in bases)

    def method(self, owner: ast.ClassDef, name: str) -> Function | None:
        for ancestor in self.lineage(owner):
            for member in ancestor.body:
                if isinstance(member, ast.FunctionDef | ast.AsyncFunctionDef):  # noqa: SIM102
                    if member.name == name:
                        return member
        return None

    def computes(self, owner: ast.ClassDef, name: str) -> bool:
        """Whether an attribute is a property, or is stored by the class and is not passed to it."""
        if method := self.method(owner, name):
            return any(mark.endswith("property") for mark in decorators(method))
        nodes = (node for ancestor in self.lineage(owner) for node in ast.walk(ancestor))
        return name not in self.keywords_of(owner) and any(
            isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
            for node in nodes
            if last_name(node) == name
        )

    def declared_fields(self, owner: ast.ClassDef) -> dict[str, ast.AnnAssign]:
        """What a dataclass or named tuple takes."""
        lineage = self.lineage(owner)
        generated = any("dataclass" in decorators(ancestor) for ancestor in lineage)
        if not (generated or self.derives(owner, "NamedTuple")):
            return {}
        return {
            member.target.id: member
            for ancestor in reversed(lineage)
            for member in ancestor.body
            if isinstance(member, ast.AnnAssign)
            and isinstance(member.target, ast.Name)
            and "ClassVar" not in names_in(member.annotation)
            and not any(keyword.arg == "init" for keyword in getattr(member.value, "keywords", ()))
        }

    def keywords_of(self, callee: Function | ast.ClassDef) -> list[str]:
        if not isinstance(callee, ast.ClassDef):
            return [parameter.arg for parameter, _ in parameters(callee)]
        constructor = self.method(callee, "__init__")
        return self.keywords_of(constructor)[1:] if constructor else [*self.declared_fields(callee)]

    def class_variables(self, owner: ast.ClassDef) -> set[str]:
        members = (member for ancestor in self.lineage(owner) for member in ancestor.body)
        return {assigned[0] for member in members if (assigned := assignment(member))}


def parameters(function: Function) -> list[tuple[ast.arg, ast.expr | None]]:
    """Each named parameter, with its default."""
    spec = function.args
    plain = [*spec.posonlyargs, *spec.args]
    defaults = [*[None] * (len(plain) - len(spec.defaults)), *spec.defaults, *spec.kw_defaults]
    return list(zip([*plain, *spec.kwonlyargs], defaults, strict=True))


def returned_function(function: Function) -> Function | None:
    """The lambda or inner function that its last statement returns."""
    body = [ast.Return(function.body)] if isinstance(function, ast.Lambda) else function.body
    match body[-1]:
        case ast.Return(ast.Lambda() as made):
            return made
        case ast.Return(ast.Name(name)):
            return {node.name: node for node in body if isinstance(node, ast.FunctionDef)}.get(name)
    return None


def decorators(node: Function | ast.ClassDef) -> set[str]:
    return set(map(last_name, getattr(node, "decorator_list", ())))


def last_name(node: ast.AST | None) -> str:
    """`c` of `c`, `a.b.c` or `a.c(x)`."""
    node = node.func if isinstance(node, ast.Call) else node
    return node.id if isinstance(node, ast.Name) else getattr(node, "attr", "")


def names_in(node: ast.AST) -> set[str]:
    return {
        last_name(part) for part in ast.walk(node) if isinstance(part, ast.Name | ast.Attribute)
    }


def assignment(statement: ast.stmt) -> tuple[str, ast.expr] | None:
    match statement:
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value) if value:
            return name, value
    return None


def literals(node: ast.AST | None) -> list[object] | None:
    """The value of a literal, or the members of a collection of them."""
    match node:
        case ast.Constant(value):
            return [value]
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return [-number]
        case ast.List(members) | ast.Tuple(members) | ast.Set(members):
            each = [literals(member) for member in members]
            return None if None in each else [value for some in each for value in some or ()]
    return None


def _top_level(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in body:
        if isinstance(statement, ast.If) and "__name__" in names_in(statement.test):
            continue
        if isinstance(statement, ast.If | ast.Try | ast.With):
            yield from _top_level([*getattr(statement, "orelse", ()), *statement.body])
        else:
            yield statement
