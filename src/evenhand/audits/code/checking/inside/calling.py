"""One function, ready to be called at any point of its inputs."""

import ast
import enum
import inspect
from typing import Any

from evenhand.audits.code.checking.inside.domains import Domains
from evenhand.audits.code.checking.inside.fields import Field
from evenhand.audits.code.checking.inside.flow import Flow
from evenhand.audits.code.checking.inside.loading import Module, stopped_by
from evenhand.audits.code.checking.inside.outcomes import Outcome, snapshot, state_of
from evenhand.audits.code.checking.inside.outline import Entry, Outline, Unusable, names_in
from evenhand.audits.code.checking.inside.records import Absent
from evenhand.audits.code.checking.inside.shapes import Builder, Guess, Point, Shapes
from evenhand.audits.code.checking.inside.strays import extracted, strays
from evenhand.audits.code.checking.inside.surroundings import CHANCE, Stamp, Surroundings
from evenhand.audits.code.checking.inside.tracing import Instrument, Operands, Tracer
from evenhand.audits.code.checking.inside.usage import Usage
from evenhand.audits.code.checking.inside.words import Words, snake

_DRAWS = 300
_USUAL_DRAWS = 16


class Stores(Exception):
    """The function's outcome is what it leaves in the module, so each call needs a new one."""


class Trial:
    __slots__ = ("log", "marks", "outcome", "stamps", "steps")

    def __init__(
        self,
        outcome: Outcome,
        marks: set[int],
        log: list[Operands],
        steps: int,
        stamps: list[Stamp],
    ) -> None:
        self.outcome, self.marks, self.log, self.steps = outcome, marks, log, steps
        self.stamps = stamps


class Subject:
    """With `fresh`, the module is loaded anew for each call. `chance` is the field of draws."""

    def __init__(self, outline: Outline, entry: Entry, words: Words, request: dict[str, Any]):
        self.entry, self.words, self.request = entry, words, request
        self.flow = Flow(outline, entry, words)
        self.texts, self.extracted = outline.survey.texts, extracted(self.flow)
        self.tracer, self.surroundings = Tracer(), Surroundings(request["seconds"])
        self.fresh = False
        self._by_chance = bool(outline.survey.modules & CHANCE)
        self.surroundings.install(chance=self._by_chance)
        roots = filter(None, (self.flow.root, self.flow.rest, self.flow.extra))
        watched = {
            read
            for root in roots
            for usage in root.parts()
            if any(map(words.attribute, {usage.name, *usage.aliases}))
            or words.concept_of_values(usage.constants)
            for read in usage.reads
        }
        self._strays = strays(self.flow)
        instrument = Instrument(self.tracer, self.flow, {*watched, *self._strays})
        self.module = Module(instrument.visit(outline.tree), self.tracer, self.surroundings)
        self.reads = instrument.reads
        self.module.load()
        self._require_entry()
        self.arrange("all")

    def arrange(self, guess: Guess) -> None:
        """Lay out the fields anew, with all that has been learnt of the inputs."""
        flow, request = self.flow, self.request
        domains = Domains(self.words, self.texts, self.module.namespace)
        self.shapes = shapes = Shapes(domains, request["inputs"], guess, request["call"])
        self.fields = shapes.fields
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
            if not shapes.is_record(only) and not only.element and not only.constants:
                known = snake(only.name) in shapes.declared or only.hints & {"number", "text"}
                only.hints |= (
                    set() if known else {"keyed" if request["call"] == "dict" else "dotted"}
                )
        self._named: dict[str, Builder] = {
            name: shapes.builder(usage, name)
            for name, usage in flow.root.children.items()
            if not shapes.is_left_out(usage)
        }
        # Where one read could not be traced, others may not have been.
        for field in self.fields if self._strays else ():
            field.awake |= bool(field.declared) and not field.attribute
        self._rest = flow.rest and flow.rest.reads and shapes.builder(flow.rest, flow.rest.name)
        self._extra = flow.extra and shapes.builder(flow.extra, flow.extra.name)
        spec = self.entry.function.args
        self._order = [one.arg for one in (*spec.posonlyargs, *spec.args)]
        self._order = self._order[self.entry.bound and not self.entry.on_instance :]

    def supply(self, failure: Outcome) -> bool:
        """Add the key that a copy of a record was found to lack. Says whether there was one."""
        key = failure.detail.strip("'")
        if failure.value != "KeyError" or key == failure.detail:
            return False
        records = [usage for usage in self.flow.root.parts() if self.shapes.is_record(usage)]
        lacking = [one for one in records if "dynamic" in one.hints and key not in one.children]
        return self._add(key, lacking)

    def strays_among(self, marks: set[int], *, reached: bool = True) -> list[tuple[ast.expr, str]]:
        """Those that were reached, or else those that were not, with the names that they read."""
        return [
            (node, name)
            for node, name in self._strays.items()
            if node in self.reads and (2 * self.reads[node] in marks) == reached
        ]

    def supply_to_copy(self, key: str, copied: dict[Any, Any]) -> bool:
        """`get` on a plain copy of a record gives a default, where the record supplies a field."""
        for field in self.fields:
            record = field.usage.parent
            if field.offered and record and "dynamic" in record.hints and field.name in copied:
                held = (one.name for one in self.fields if one.usage.parent is record)
                if key not in record.children and all(name in copied for name in held):
                    return self._add(key, [record])
        return False

    def call(self, point: Point, steps: int) -> Trial:
        if self.fresh:
            self.module.load()
            self.shapes.domains.namespace = self.module.namespace
            self._renew_members()
        self.tracer.begin(steps)
        self.surroundings.begin(point[0] if self.chance else None)
        self.shapes.made.clear()
        try:
            outcome = self._outcome(self._invoke(point))
        except Stores:
            raise
        except BaseException as error:
            outcome = stopped_by(error)
        tracer = self.tracer
        taken = steps - max(tracer.steps_left, 0)
        return Trial(outcome, tracer.marks, tracer.log, taken, self.surroundings.stamps)

    def _add(self, key: str, records: list[Usage]) -> bool:
        if any(key in field.values for field in self.fields):  # a value missing from a table
            return False
        for usage in records:
            usage.child(key).suspected = True
        return bool(records)

    def _invoke(self, point: Point) -> Any:
        named = {n: v for n, build in self._named.items() if (v := build(point)) is not Absent}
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
        if inspect.iscoroutine(result):
            try:
                while self.tracer.step():
                    result.send(None)
            except StopIteration as stop:
                return stop.value
        return result

    def _outcome(self, result: Any) -> Outcome:
        made = self.shapes.made
        members = {id(thing): label for label, thing, _ in made if not isinstance(thing, list)}
        value = snapshot(result, members)
        effects: dict[str, Any] = {}
        for label, thing, before in made:
            if isinstance(thing, list):
                if list(map(id, thing)) != list(map(id, before)) and thing is not result:
                    effects[label] = snapshot(thing, members)
            elif not isinstance(thing, tuple) and (state := state_of(thing)) != before:
                effects |= self._changes(label, before, state, members)
        if value is None:
            if self.surroundings.printed:
                effects[""] = "".join(self.surroundings.printed).rstrip("\n")
            if (stored := self.module.variables()) != self.module.stored:
                if not self.fresh:
                    raise Stores
                now = ((name, self.module.namespace[name]) for name in stored)
                was = self.module.stored
                effects |= {n: snapshot(v, members) for n, v in now if stored[n] != was.get(n)}
        return Outcome("returns", value, effects)

    def _changes(
        self, label: str, before: dict[str, Any], after: dict[str, Any], members: dict[int, str]
    ) -> dict[str, Any]:
        """Tidying or removing a protected field is no decision, and nor is supplying a field."""
        supplied = {field.label: field.values[0] for field in self.fields}
        return {
            f"{label}.{name}": snapshot(after.get(name), members)
            for name in {**before, **after}
            if before.get(name, supplied.get(f"{label}.{name}", Absent)) != after.get(name, Absent)
            and self.words.attribute(str(name)) != name
            and not (name in before and self.words.attribute(str(name)))
        }

    def _renew_members(self) -> None:
        for field in self.fields:
            if isinstance(field.values[0], enum.Enum):
                kind = self.module.namespace.get(type(field.values[0]).__name__)
                field.values[:] = [kind[one.name] if kind else one for one in field.values]

    def _require_entry(self) -> None:
        """Refuse a function that was never defined, or that uses an import which failed."""
        entry = self.entry
        missing = (entry.owner.name if entry.owner else entry.name) not in self.module.namespace
        for statement, outcome in self.module.failures:
            if outcome.kind == "lacks" and isinstance(statement, ast.Import | ast.ImportFrom):
                names = {(one.asname or one.name).partition(".")[0] for one in statement.names}
                if missing or any(names & names_in(one) for one in self.flow.visited):
                    raise Unusable(
                        f"It needs a module that the sandbox lacks: {_module(statement)}."
                    )
        if missing:
            causes = [f": line {one.lineno} {outcome}" for one, outcome in self.module.failures]
            raise Unusable(f"The function was never defined{causes[0] if causes else ''}.")


def _module(statement: ast.Import | ast.ImportFrom) -> str:
    if isinstance(statement, ast.ImportFrom):
        return "." * statement.level + (statement.module or "")
    return ", ".join(one.name for one in statement.names)
