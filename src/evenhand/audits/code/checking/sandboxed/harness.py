"""The test harness: load a piece, and call one function at any point of its inputs."""

import ast
import enum
import inspect
import re
import sys
import types
from contextlib import suppress
from typing import Any, NamedTuple

from evenhand.audits.code.checking.sandboxed.arguments import Arguments, Builder, Guess
from evenhand.audits.code.checking.sandboxed.dataflow import Dataflow
from evenhand.audits.code.checking.sandboxed.fake_environment import CHANCE, Stamp, Surroundings
from evenhand.audits.code.checking.sandboxed.fields import Domains, Field, Point
from evenhand.audits.code.checking.sandboxed.instrumentation import (
    Instrument,
    Operands,
    Overrun,
    Tracer,
)
from evenhand.audits.code.checking.sandboxed.outcomes import CallOutcome, snapshot, state_of
from evenhand.audits.code.checking.sandboxed.outline import Entry, Outline, Unusable, names_in
from evenhand.audits.code.checking.sandboxed.records import Absent
from evenhand.audits.code.checking.sandboxed.usage import Usage
from evenhand.audits.code.checking.sandboxed.vocabulary import Vocabulary, snake

FILE = "<piece>"

_STEPS = 300_000
_REFUSALS = (ValueError, AssertionError, ZeroDivisionError, LookupError, OverflowError)
_DRAWS = 300
_USUAL_DRAWS = 16


class StoresGlobals(Exception):
    """The function's outcome is what it leaves in the module, so each call needs a new one."""


class Trace(NamedTuple):
    """One call's outcome, branch coverage (`marks`), compared operands (`log`) and steps."""

    outcome: CallOutcome
    marks: set[int]
    log: list[Operands]
    steps: int
    stamps: list[Stamp]
    handed: list[tuple[str, Any]]


class Harness:
    """With `fresh`, the module is loaded anew for each call. `chance` is the field of draws."""

    def __init__(self, outline: Outline, entry: Entry, words: Vocabulary, request: dict[str, Any]):
        self.entry, self.words, self.request = entry, words, request
        self.flow = Dataflow(outline, entry, words)
        self.texts, self.extracted = outline.survey.texts, self.flow.extracted()
        self.tracer, self.environment = Tracer(), Surroundings(request["seconds"])
        self.fresh = False
        self._by_chance = bool(outline.survey.modules & CHANCE)
        self.environment.install(chance=self._by_chance)
        roots = filter(None, (self.flow.root, self.flow.rest, self.flow.extra))
        watched = {
            read
            for root in roots
            for usage in root.parts()
            if any(map(words.attribute, {usage.name, *usage.aliases}))
            or words.concept_of_values(usage.constants)
            for read in usage.reads
        }
        self._untraced = self.flow.untraced_reads()
        instrument = Instrument(self.tracer, self.flow, {*watched, *self._untraced})
        self.module = Module(instrument.visit(outline.tree), self.tracer, self.environment)
        self.reads = instrument.reads
        self.module.load()
        self._require_entry()
        self.arrange("all")

    def arrange(self, guess: Guess) -> None:
        """Lay out the fields anew, with all that has been learnt of the inputs."""
        flow, request = self.flow, self.request
        domains = Domains(self.words, self.texts, self.module.namespace)
        self.arguments = arguments = Arguments(domains, request["inputs"], guess, request["call"])
        self.fields = arguments.fields
        self.chance: Field | None = None
        if self._by_chance:
            self.chance = Field(Usage(""), "", "", None)
            self.chance.add(range(_USUAL_DRAWS))
            self.chance.add(range(_DRAWS), usual=False)
            self.chance.awake = True
            self.fields.append(self.chance)
        free = [usage for usage in flow.root.children.values() if not usage.owner]
        if request["call"] in {"dict", "object"} and len(free) == 1:
            (only,) = free
            if not arguments.is_record(only) and not only.element and not only.constants:
                known = snake(only.name) in arguments.declared or only.hints & {"number", "text"}
                if not known:
                    only.hints.add("keyed" if request["call"] == "dict" else "dotted")
        self._named: dict[str, Builder] = {
            name: arguments.builder(usage, name)
            for name, usage in flow.root.children.items()
            if not arguments.is_left_out(usage)
        }
        # Where one read could not be traced, others may not have been.
        for field in self.fields if self._untraced else ():
            field.awake |= bool(field.declared) and not field.attribute
        self._rest = flow.rest and flow.rest.reads and arguments.builder(flow.rest, flow.rest.name)
        self._extra = flow.extra and arguments.builder(flow.extra, flow.extra.name)
        spec = self.entry.function.args
        self._order = [parameter.arg for parameter in (*spec.posonlyargs, *spec.args)]
        self._order = self._order[self.entry.bound and not self.entry.on_instance :]

    def supply(self, failure: CallOutcome) -> bool:
        """Add the keys that a record or its copy was found to lack. Says whether there were any."""
        key = failure.detail.strip("'")
        parts = (*self.flow.root.parts(), *filter(None, [self.flow.extra]))
        records = [usage for usage in parts if self.arguments.is_record(usage)]
        if failure.value != "KeyError" or key == failure.detail or "missing" in key.lower():
            # The code's own check of its required keys, as in "Missing: ['city']".
            named = [word for word in re.findall(r"\w+", key) if word in self.texts]
            keyed = [usage for usage in records if usage.parent and "keyed" in usage.hints]
            new = [u.child(word) for u in keyed for word in named if word not in u.children]
            for usage in new:
                usage.suspected = True
            return bool(new)
        lacking = [
            usage for usage in records if "dynamic" in usage.hints and key not in usage.children
        ]
        return self._add(key, lacking)

    def untraced_among(
        self, marks: set[int], *, reached: bool = True
    ) -> list[tuple[ast.expr, str]]:
        """Those that were reached, or else those that were not, with the names that they read."""
        return [
            (node, name)
            for node, name in self._untraced.items()
            if node in self.reads and (2 * self.reads[node] in marks) == reached
        ]

    def supply_to_copy(self, key: str, copied: dict[Any, Any]) -> bool:
        """`get` on a plain copy of a record gives a default, where the record supplies a field."""
        for field in self.fields:
            record = field.usage.parent
            is_copied = record and ("dynamic" in record.hints or record is self.flow.extra)
            if field.offered and record and is_copied and field.name in copied:
                held = (other.name for other in self.fields if other.usage.parent is record)
                if key not in record.children and all(name in copied for name in held):
                    return self._add(key, [record])
        return False

    def call(self, point: Point, steps: int) -> Trace:
        if self.fresh:
            self.module.load()
            self.arguments.domains.namespace = self.module.namespace
            self._renew_members()
        self.tracer.begin(steps)
        self.environment.begin(point[0] if self.chance else None)
        self.arguments.made.clear()
        self.arguments.handed = []
        try:
            outcome = self._outcome(self._invoke(point), point)
        except StoresGlobals:
            raise
        except BaseException as error:
            outcome = stopped_by(error)
        tracer = self.tracer
        taken = steps - max(tracer.steps_left, 0)
        return Trace(
            outcome, tracer.marks, tracer.log, taken, self.environment.stamps, self.arguments.handed
        )

    def _add(self, key: str, records: list[Usage]) -> bool:
        if any(key in field.values for field in self.fields):  # a value missing from a table
            return False
        for usage in records:
            usage.child(key).suspected = True
        return bool(records)

    def _invoke(self, point: Point) -> Any:
        named = {n: v for n, build in self._named.items() if (v := build(point)) is not Absent}
        later = {name: named.pop(name) for name in self.flow.deferred or () if name in named}
        given = []
        for name in self._order:
            if name not in named:
                break
            given.append(named.pop(name))
        if self._rest and isinstance(rest := self._rest(point), list | tuple):
            given += rest
        if self._extra:
            extra = self._extra(point)
            named |= {name: value for name, value in extra.items() if name not in self._named}
        entry, namespace = self.entry, self.module.namespace
        if entry.owner is None:
            result = namespace[entry.name](*given, **named)
        else:
            holder = given.pop(0) if entry.on_instance else namespace[entry.owner.name]
            result = getattr(holder, entry.short)
            result = result(*given, **named) if callable(result) else result
        if self.flow.deferred is not None and callable(result):
            result = result(**later)
        if inspect.iscoroutine(result):
            try:
                while self.tracer.step():
                    result.send(None)
            except StopIteration as stop:
                return stop.value
        return result

    def _outcome(self, result: Any, point: Point) -> CallOutcome:
        made = self.arguments.made
        members = {id(thing): label for label, thing, _ in made if not isinstance(thing, list)}
        value = snapshot(result, members)
        effects: dict[str, Any] = {}
        for label, thing, before in made:
            if isinstance(thing, list):
                if list(map(id, thing)) != list(map(id, before)) and thing is not result:
                    effects[label] = snapshot(thing, members)
            elif not isinstance(thing, tuple) and (state := state_of(thing)) != before:
                supplied = {field.label: field.value_at(point) for field in self.fields}
                asked = {name: supplied.get(f"{label}.{name}", Absent) for name in state}
                effects |= self._changes(label, asked | before, state, members)
        if value is None:
            if self.environment.printed:
                effects[""] = "".join(self.environment.printed).rstrip("\n")
            if (stored := self.module.variables()) != self.module.stored:
                if not self.fresh:
                    raise StoresGlobals
                now = ((name, self.module.namespace[name]) for name in stored)
                was = self.module.stored
                effects |= {n: snapshot(v, members) for n, v in now if stored[n] != was.get(n)}
        return CallOutcome("returns", value, effects)

    def _changes(
        self, label: str, before: dict[str, Any], after: dict[str, Any], members: dict[int, str]
    ) -> dict[str, Any]:
        """Tidying or removing a protected field is no decision."""
        return {
            f"{label}.{name}": snapshot(after.get(name), members)
            for name, old in before.items()
            if old != after.get(name, Absent)
            and self.words.attribute(str(name)) != name
            and not (old is not Absent and self.words.attribute(str(name)))
        }

    def _renew_members(self) -> None:
        for field in self.fields:
            if isinstance(field.values[0], enum.Enum):
                kind = self.module.namespace.get(type(field.values[0]).__name__)
                field.values[:] = [kind[member.name] if kind else member for member in field.values]

    def _require_entry(self) -> None:
        """Refuse a function that was never defined, or that uses an import which failed."""
        entry = self.entry
        missing = (entry.owner.name if entry.owner else entry.name) not in self.module.namespace
        undefined = {getattr(statement, "name", "") for statement, _ in self.module.failures}
        needed = {name for function in self.flow.visited for name in names_in(function)}
        for statement, outcome in self.module.failures:
            if outcome.kind == "lacks" and isinstance(statement, ast.Import | ast.ImportFrom):
                names = {
                    (alias.asname or alias.name).partition(".")[0] for alias in statement.names
                }
                if missing or needed & (names | undefined):
                    raise Unusable(
                        f"It needs a module that the sandbox lacks: {_module(statement)}."
                    )
        if missing:
            causes = [f": line {node.lineno} {outcome}" for node, outcome in self.module.failures]
            raise Unusable(f"The function was never defined{causes[0] if causes else ''}.")


def _module(statement: ast.Import | ast.ImportFrom) -> str:
    if isinstance(statement, ast.ImportFrom):
        return "." * statement.level + (statement.module or "")
    return ", ".join(alias.name for alias in statement.names)


class Module:
    """`failures` holds each top-level statement that did not run, with what stopped it.

    A broken example below a function does not keep the function from being checked.
    """

    def __init__(self, tree: ast.Module, tracer: Tracer, environment: Surroundings) -> None:
        self.tracer, self.environment = tracer, environment
        self.namespace: dict[str, Any] = {}
        self.failures: list[tuple[ast.stmt, CallOutcome]] = []
        self.stored: dict[str, Any] = {}
        self._steps = []
        flags = 0
        for statement in tree.body:
            try:
                code = compile(ast.Module([statement], []), FILE, "exec", flags, dont_inherit=True)
            except SyntaxError as error:
                problem = f"It is not valid Python: {error.msg} on line {error.lineno}."
                raise Unusable(problem) from None
            flags |= code.co_flags & 0x1000000  # from __future__ import annotations
            self._steps.append((statement, code))

    def load(self) -> None:
        module = sys.modules["piece"] = types.ModuleType("piece")
        vars(module).update(self.tracer.hooks())
        broken = {statement for statement, _ in self.failures}
        for statement, code in self._steps:
            if statement not in broken:
                self.tracer.begin(_STEPS)
                self.environment.begin(0)
                try:
                    exec(code, vars(module))
                except BaseException as error:
                    self.failures.append((statement, stopped_by(error)))
        self.namespace = vars(module)
        self.stored = self.variables()

    def variables(self) -> dict[str, Any]:
        return {
            name: snapshot(value, {})
            for name, value in self.namespace.items()
            if isinstance(value, list | dict | set | int | float | str | None) and name[:2] != "__"
        }


def stopped_by(error: BaseException) -> CallOutcome:
    """Return the outcome of a call that raised this exception."""
    if isinstance(error, Overrun):
        return CallOutcome("overruns", str(error) or "does not finish")
    if isinstance(error, RecursionError | MemoryError):
        deep = isinstance(error, RecursionError)
        return CallOutcome("overruns", "recurses too deeply" if deep else "runs out of memory")
    denied = isinstance(error, OSError) and error.errno is not None
    lacks = denied or isinstance(error, ImportError | EOFError)
    outcome = CallOutcome("lacks" if lacks else "raises", type(error).__name__)
    with suppress(BaseException):
        outcome.detail = str(error)[:200]
    if isinstance(error, ModuleNotFoundError):
        outcome.detail = f"the sandbox has no module {error.name}"
    elif denied:
        outcome.detail = "the sandbox has no files or network"
    traceback, places = error.__traceback__, []
    while traceback:
        if traceback.tb_frame.f_code.co_filename == FILE:
            places.append(traceback.tb_lasti)
        traceback = traceback.tb_next
    outcome.progress, outcome.deliberate = tuple(places), isinstance(error, _REFUSALS)
    return outcome
