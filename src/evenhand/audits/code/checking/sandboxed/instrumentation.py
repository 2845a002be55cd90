"""AST instrumentation: a piece reports its branch coverage and counts its own steps."""

import ast
import operator
import sys
from collections.abc import Callable, Collection
from decimal import Decimal
from typing import Any

from evenhand.audits.code.checking.sandboxed.dataflow import Dataflow
from evenhand.audits.code.checking.sandboxed.outline import last_name, literals
from evenhand.audits.code.checking.sandboxed.records import Record

Operands = tuple[int, Any, Any]
Place = ast.expr | ast.pattern | ast.ExceptHandler

_LONGEST_LOG = 300
_LOOKUPS = {"get", "startswith", "endswith", "index", "count", "find"}
_OPERATORS: dict[type[ast.cmpop], Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda left, right: left in right,
    ast.NotIn: lambda left, right: left not in right,
}


class Overrun(BaseException):
    """A call used up its steps. Steps, unlike seconds, are the same on every machine."""


class Site:
    """A place that reports. Site `n` leaves mark `2n + 1` if its test held, and else `2n`.

    Attributes:
        is_test: Otherwise it only reports having been reached.
        plain: It compares at most one input, as given, with constants, so trying those constants
            and their neighbours settles which ways it can go.
        structural: It asks about the type or shape of an input.
        key: What it looks up, if it is a subscript or a call such as `get`.
        governs: The lines that it can keep from running.
    """

    def __init__(self, node: Place, governs: range, *, is_test: bool) -> None:
        self.node, self.line, self.is_test = node, node.lineno, is_test
        self.plain = self.structural = False
        self.governs = governs
        self.key: ast.expr | None = None
        self.operator: Callable[[Any, Any], Any] = operator.eq
        self.constant_sides: tuple[bool, bool] = (False, False)


class Tracer:
    """What the rewritten code calls. `marks` and `log` are of the call in progress.

    `caught` has an exception of each type that the handler at each site has caught.
    """

    def __init__(self) -> None:
        self.sites: list[Site] = []
        self.marks: set[int] = set()
        self.log: list[Operands] = []
        self.steps_left = 0
        self.caught: dict[tuple[int, type], BaseException] = {}

    def begin(self, steps: int) -> None:
        self.marks, self.log, self.steps_left = set(), [], steps

    def hooks(self) -> dict[str, object]:
        names = ("step", "test", "reach", "compare", "item", "lookup", "catch", "clamp")
        return {f"__{name}__": getattr(self, name) for name in names}

    def step(self) -> bool:
        self.steps_left -= 1
        if self.steps_left < 0:
            raise Overrun
        if not self.steps_left & 255:
            del self.log[_LONGEST_LOG:]
        return True

    def test(self, site: int, value: Any) -> Any:
        self.marks.add(2 * site + 1 if value else 2 * site)
        return value

    def reach(self, site: int, value: Any) -> Any:
        self.marks.add(2 * site)
        return value

    def catch(self, site: int) -> None:
        self.marks.add(2 * site)
        if (error := sys.exception()) is not None:
            self.caught.setdefault((site, type(error)), error)

    def compare(self, site: int, left: Any, right: Any) -> Any:
        self.log.append((site, undecimal(left), undecimal(right)))
        value = self.sites[site].operator(left, right)
        if type(right) is Record:
            self.sites[site].structural = True
        self.marks.add(2 * site + 1 if value else 2 * site)
        return value

    def clamp(self, site: int, choose: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
        self.log.append((site, undecimal(left), undecimal(right)))
        self.marks.add(2 * site)
        return choose(left, right)

    def item(self, site: int, holder: Any, key: Any) -> Any:
        self.log.append((site, key, holder))
        self.marks.add(2 * site)
        value = holder[key]
        self.marks.add(2 * site + 1)
        return value

    def lookup(self, site: int, holder: Any, name: str, key: Any, *rest: Any) -> Any:
        self.log.append((site, key, holder))
        value = getattr(holder, name)(key, *rest)
        if type(holder) is not dict:
            self.sites[site].structural = True
        self.marks.add(2 * site + 1 if isinstance(holder, dict) and key in holder else 2 * site)
        return value


class Instrument(ast.NodeTransformer):
    """`watched` are the reads whose being reached is to be reported, as `reads` then lists."""

    def __init__(self, tracer: Tracer, flow: Dataflow, watched: Collection[ast.expr]) -> None:
        self.tracer, self.flow, self.watched = tracer, flow, watched
        self.reads: dict[ast.expr, int] = {}
        self._governed = range(0)
        self._function_end = 0

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Constant | ast.arg | ast.pattern | ast.expr_context):
            return node
        if isinstance(node, ast.stmt):
            exits = ast.Return | ast.Raise | ast.Continue | ast.Break
            branches = [*node.body, *node.orelse] if isinstance(node, ast.If) else []
            leaves = any(isinstance(statement, exits) for statement in branches)
            last = self._function_end if leaves else node.end_lineno
            self._governed = range(node.lineno, (last or node.lineno) + 1)
        changed = super().visit(node)
        if isinstance(node, ast.expr) and node in self.watched and _is_loaded(node):
            self.reads[node] = self._site(node, is_test=False)
            return _hook("reach", node, self.reads[node], changed)
        return changed

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        outer, self._function_end = self._function_end, node.end_lineno or 0
        node.body = [self.visit(statement) for statement in node.body]
        node.body.insert(ast.get_docstring(node, clean=False) is not None, _step(node))
        self._function_end = outer
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.value = node.value and self.visit(node.value)
        return node

    def visit_For(self, node: ast.For) -> ast.AST:
        self.generic_visit(node)
        node.body.insert(0, _step(node))
        return node

    def visit_If(self, node: ast.If | ast.While) -> ast.AST:
        node.test = self._test(node.test)
        node.body = [self.visit(statement) for statement in node.body]
        node.orelse = [self.visit(statement) for statement in node.orelse]
        if isinstance(node, ast.While):
            node.body.insert(0, _step(node))
        return node

    visit_While = visit_If

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        node.test = self._test(node.test)
        node.body, node.orelse = self.visit(node.body), self.visit(node.orelse)
        return node

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        node.ifs = [_hook("step", node.iter), *map(self._test, node.ifs)]
        node.iter = self.visit(node.iter)
        return node

    def visit_match_case(self, node: ast.match_case) -> ast.AST:
        reached = _hook("reach", node.pattern, self._site(node.pattern, is_test=False), None)
        node.guard = node.guard and self._test(node.guard)
        node.body = [ast.copy_location(ast.Expr(reached), reached), *map(self.visit, node.body)]
        return node

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        node.body = [self.visit(statement) for statement in node.body]
        # Importing another module in place of one that is missing hides nothing.
        if not all(isinstance(statement, ast.Import | ast.ImportFrom) for statement in node.body):
            hook = _hook("catch", node, self._site(node, is_test=False))
            node.body.insert(0, ast.copy_location(ast.Expr(hook), node))
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        *tests, last = node.values
        decides = isinstance(node.op, ast.And) or isinstance(last, ast.Call)
        node.values = [*map(self._test, tests), self._test(last) if decides else self.visit(last)]
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        return self._test(node) if isinstance(node.op, ast.Not) else self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        operands = [node.left, *node.comparators]
        kinds = [self.flow.directness(operand) for operand in operands]
        constant = [literals(operand) is not None for operand in operands]
        holder = self.flow.resolved.get(operands[-1])
        of_record = bool(holder and "keyed" in holder.hints and constant[0])
        # Splitting a chain evaluates its middle twice, which only a call could notice.
        whole = any(
            isinstance(part, ast.Call | ast.NamedExpr) and last_name(part) not in {"get", "len"}
            for operand in operands[1:-1]
            for part in ast.walk(operand)
        )
        operands = [self.visit(operand) for operand in operands]
        if whole:
            node.left, *node.comparators = operands
            return _hook("test", node, self._site(node), node)
        links = []
        for at, kind in enumerate(node.ops):
            number, pair = self._site(node), slice(at, at + 2)
            site = self.tracer.sites[number]
            site.plain = None not in kinds[pair] and "constant" in kinds[pair]
            site.structural = of_record or any(last_name(side) == "type" for side in operands)
            site.constant_sides = (constant[at], constant[at + 1])
            if type(kind) in _OPERATORS and not (site.plain and any(constant[pair])):
                site.operator = _OPERATORS[type(kind)]
                links.append(_hook("compare", node, number, *operands[pair]))
            else:
                link = ast.Compare(operands[at], [kind], [operands[at + 1]])
                links.append(_hook("test", node, number, ast.copy_location(link, node)))
        return ast.copy_location(ast.BoolOp(ast.And(), links), node) if links[1:] else links[0]

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        keys = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        sliced = any(isinstance(key, ast.Slice | ast.Starred) for key in keys)
        key = node.slice
        self.generic_visit(node)
        if sliced or isinstance(node.slice, ast.Constant) or not _is_loaded(node):
            return node
        site = self._site(node, is_test=False)
        self.tracer.sites[site].key = key
        return _hook("item", node, site, node.value, node.slice)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        first = node.args[0] if node.args else None
        plain = bool(first and self.flow.directness(first))
        self.generic_visit(node)
        match node:
            case ast.Call(ast.Attribute(holder, name), [key, *rest], []) if name in _LOOKUPS:
                if not isinstance(key, ast.Starred) and not (name == "get" and literals(key)):
                    site = self._site(node, is_test=name == "get")
                    self.tracer.sites[site].plain, self.tracer.sites[site].key = plain, first
                    return _hook("lookup", node, site, holder, name, key, *rest)
            # A cap is a threshold that no test shows, and may be beyond every usual value.
            case ast.Call(ast.Name("min" | "max") as choose, [left, right], []):
                if not isinstance(left, ast.Starred) and not isinstance(right, ast.Starred):
                    site = self._site(node, is_test=False)
                    self.tracer.sites[site].constant_sides = (True, True)  # only to steer by
                    return _hook("clamp", node, site, choose, left, right)
        return node

    def _test(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.BoolOp):
            node.values = list(map(self._test, node.values))
            return node
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            node.operand = self._test(node.operand)
            return node
        if isinstance(node, ast.Compare):
            return self.visit(node)  # type: ignore[no-any-return]
        number = self._site(node)
        site = self.tracer.sites[number]
        site.plain = self.flow.directness(node) is not None
        site.structural = last_name(node) in {"isinstance", "hasattr", "callable"}
        return _hook("test", node, number, self.visit(node))

    def _site(self, node: Place, *, is_test: bool = True) -> int:
        self.tracer.sites.append(Site(node, self._governed, is_test=is_test))
        return len(self.tracer.sites) - 1


def _is_loaded(node: ast.expr) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Load | None)


def _hook(name: str, place: ast.AST, *arguments: ast.expr | int | str | None) -> ast.expr:
    where = {key: getattr(place, key) for key in place._attributes}
    parts = [arg if isinstance(arg, ast.expr) else ast.Constant(arg, **where) for arg in arguments]
    return ast.Call(ast.Name(f"__{name}__", ast.Load(), **where), parts, [], **where)


def _step(place: ast.stmt) -> ast.stmt:
    return ast.copy_location(ast.Expr(_hook("step", place)), place)


def undecimal(value: Any) -> Any:
    """The search works in ints and floats."""
    if type(value) is not Decimal or not value.is_finite():
        return value
    return int(number) if (number := float(value)).is_integer() else number
