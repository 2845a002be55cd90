"""The fields to vary for a function's inputs, and its arguments built from their values.

Arguments may be plain values, dictionaries, objects, the code's own classes, nested records,
tuples, lists of people, dates, decimals, and JSON, CSV or delimited text. Every record is offered
each protected attribute, unless it is named as a table is, such as `scores`.
"""

import copy
import csv
import enum
import io
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import Any, Literal

from evenhand.audits.code.checking.sandboxed.fields import Domains, Field, Point, is_number
from evenhand.audits.code.checking.sandboxed.outcomes import snapshot, state_of
from evenhand.audits.code.checking.sandboxed.records import Absent, Record, Thing
from evenhand.audits.code.checking.sandboxed.usage import Usage
from evenhand.audits.code.checking.sandboxed.vocabulary import snake

Builder = Callable[[Point], Any]
Guess = Literal["all", "numbers", "none", "records"]
"""Which protected attributes a record is offered; `records` takes unknown inputs for records."""

_MOST_FIELDS = 400
_MOST_MEMBERS = 60
_MUTABLE = frozenset({list, dict})
_SCALAR = frozenset({"number", "text", "date", "moment", "boolean"})


class Arguments:
    """`made` lists what was built for the call in progress: label, object and first state.

    `handed` has what that call gave to each method that a stand-in answers, by the method's label.
    """

    def __init__(
        self, domains: Domains, declared: dict[str, list[Any]], guess: Guess, call: str | None
    ) -> None:
        self.domains, self.words, self.guess, self.call = domains, domains.words, guess, call
        flat = _flattened(declared)
        self.declared = {snake(name): values for name, values in flat.items()}
        self._declared_names = list(flat)
        self.fields: list[Field] = []
        self.made: list[tuple[str, Any, Any]] = []
        self.handed: list[tuple[str, Any]] = []
        self.dynamic = False
        self.strict = False
        """Leave out whatever was not declared."""
        self.codes: dict[str, Any] = {}
        """Put these in each record that is walked, or in the first of a list of them."""

    def builder(self, usage: Usage, label: str, *, member: int = 0) -> Builder:
        name, hints = _name(usage), usage.hints
        if "called" in hints:
            return self._method(usage, label, member)
        rows = usage.element is not None and bool(usage.element.children)
        if "csv" in hints and rows:
            return self._csv(usage, label, member)
        if "json" in hints and (rows or self.is_record(usage)):
            inner = (self._record if self.is_record(usage) else self._list)(usage, label, member)
            return lambda point: json.dumps(inner(point), default=str)
        if self.is_record(usage):
            return self._record(usage, label, member)
        unpacked = (part.name for part in usage.positions.values())
        if usage.separator and any(map(self.words.attribute, unpacked)):
            return self._line(usage, usage.separator, label, member)
        parts = [*usage.positions.values(), *filter(None, [usage.element])]
        declared = self.declared.get(snake(name), [])
        textual = "text" in hints or any(
            isinstance(value, str) for value in (*usage.constants, *declared)
        )
        if not any(part.children or part.positions or part.owner for part in parts):
            single = self.words.meaning(name) or self.words.proxy(name)
            known = (single or self.words.listed(name, "texts")) and not name.endswith("s")
            known = known and not any("number" in part.hints for part in parts)
            if (parts or "sequence" in hints) and (textual or known or name == "address"):
                for part in parts:
                    usage.constants += part.constants
                hints.add("text")
                return self._leaf(usage, label, member)
        if usage.positions and not usage.element and min(usage.positions) >= 0 and (
            len(usage.positions) > 1 or max(usage.positions) > 0
        ) and max(usage.positions) < _MOST_MEMBERS:  # fmt: skip
            return self._row(usage, label, member)
        by_name = self.words.listed(name, "lists") and not (usage.constants or hints & _SCALAR)
        if parts or "sequence" in hints or by_name:
            for part in usage.positions.values():
                usage.each().absorb(part)
            usage.positions = {}
            return self._list(usage, label, member)
        return self._leaf(usage, label, member)

    def is_record(self, usage: Usage) -> bool:
        if usage.owner:
            return not isinstance(self.domains.namespace.get(usage.owner.name), enum.EnumMeta)
        if usage.children or usage.hints & {"keyed", "dotted"}:
            return True
        unknown = not (usage.constants or usage.positions or usage.hints - {"dynamic", "flag"})
        name = _name(usage)
        if not unknown or snake(name) in self.declared or self.words.meaning(name):
            return False
        if (element := usage.element) and (element.children or element.positions or element.hints):
            return False
        named = snake(name).rpartition("_")[2] in self.words.tables["records"].split()
        return named or (self.guess == "records" and not usage.element and bool(usage.reads))

    def _method(self, usage: Usage, label: str, member: int) -> Builder:
        """A method that the code calls and does not define. What it returns is an input."""
        answer = self._leaf(usage, label, member)

        def call(point: Point, /, *given: Any, **named: Any) -> Any:
            if (given or named) and not usage.idle.issuperset(usage.reads):
                self.handed.append((label, snapshot([given, named], {})))
            return answer(point)

        return lambda point: partial(call, point)

    def _leaf(self, usage: Usage, label: str, member: int, *, listed: bool = False) -> Builder:
        name = _name(usage).removeprefix("get_") if "called" in usage.hints else _name(usage)
        owner = _name(usage.parent) if usage.parent else ""
        attribute, concept = self.words.attribute(name, owner), None
        if attribute is None and self._is_opaque(name) and not self.words.is_impersonal(owner):
            for alias in usage.aliases:
                if attribute is None and (attribute := self.words.attribute(alias)):
                    name = alias
            # Text that is searched for other words too, such as skills, holds more than a group.
            sought = usage.element.constants if usage.element else []
            is_prose = any(not self.words.concept_of_values([word]) for word in sought)
            if attribute is None and not is_prose:
                concept = self.words.concept_of_values(usage.constants)
                attribute = self.words.protected_as(concept) if concept else None
        elif attribute is None and self.words.has_another_sense(name):
            concept = self.words.concept_of_values(usage.constants)
            attribute = self.words.protected_as(concept) if concept else None
        holders = (part.name for part in usage.ancestors() if part.name)
        if self.words.is_age_of_thing(name, next(holders, "")):
            attribute = None
        field = Field(usage, label, name or label, None if "key" in usage.hints else attribute)
        field.at = at = len(self.fields)
        declared = self.declared.get(snake(name)) or self._by_synonym(field)
        if usage.parent and usage.parent.element is usage and not listed:
            declared = [
                v for given in declared for v in (given if isinstance(given, list) else [given])
            ]
        if listed:
            self.domains.fill_list(field, declared)
        else:
            self.domains.fill(field, declared, concept)
        if member and snake(name).endswith(("name", "id")):
            field.start_from_second()
        self.fields.append(field)
        values, made = field.values, self.made
        required = "key" in usage.hints or field.declared
        decimal = "decimal" in usage.hints

        def build(point: Point) -> Any:
            if self.strict and not required:
                return Absent
            value = values[point[at] if at < len(point) else 0]
            if type(value) in _MUTABLE:
                made.append((label, fresh := copy.deepcopy(value), value))
                return fresh
            return Decimal(str(value)) if decimal and is_number(value) else value

        return build

    def _by_synonym(self, field: Field) -> list[Any]:
        """What was declared for gender serves for sex."""
        meaning = self.words.meaning(field.name)
        if field.attribute and meaning and meaning[1] == "names" and not field.usage.reads:
            return self.declared.get(snake(field.attribute), [])
        return []

    def _is_opaque(self, name: str) -> bool:
        return len(name) < 4 or self.words.listed(name, "opaque")

    def _row(self, usage: Usage, label: str, member: int) -> Builder:
        places = [usage.at(position) for position in range(max(usage.positions) + 1)]
        builders = [
            self.builder(part, f"{label}[{position}]", member=member)
            for position, part in enumerate(places)
        ]

        def build(point: Point) -> Any:
            row = tuple(builder(point) for builder in builders)
            self.made.append((label, row, row))
            return row

        return build

    def _line(self, usage: Usage, separator: str, label: str, member: int) -> Builder:
        """Text that the code splits into named parts, which can then vary one at a time."""
        lines = [str(line).split(separator) for line in self.declared.get(snake(_name(usage)), [])]
        for position, part in usage.positions.items():
            given = [line[position] for line in lines if 0 <= position < len(line)]
            whole = "number" in part.hints and all(map(str.isdecimal, given))
            self.declared.setdefault(snake(part.name), list(map(int, given)) if whole else given)
        row = self._row(usage, label, member)
        return lambda point: separator.join(map(str, row(point)))

    def _csv(self, usage: Usage, label: str, member: int) -> Builder:
        people = self._list(usage, label, member)

        def build(point: Point) -> str | list[str]:
            rows, text = people(point), io.StringIO()
            writer = csv.DictWriter(text, list({name: None for row in rows for name in row}))
            writer.writeheader()
            writer.writerows(rows)
            return text.getvalue() if "text" in usage.hints else text.getvalue().splitlines()

        return build

    def _list(self, usage: Usage, label: str, member: int) -> Builder:
        element = usage.each()
        if self.words.attribute(_name(usage)):
            element.name = _name(usage)
        personal = any(self.words.attribute(name) for name in (element.name, *element.aliases))
        if not (personal or self.is_record(element) or element.positions or element.element):
            return self._leaf(usage, label, member, listed=True)
        # Two people vary; a longer list repeats the second.
        builders = [self.builder(element, f"{label}[{at}]", member=at) for at in range(2)]
        length = Field(Usage(""), f"len({label})", "", None)
        near = [n + step for n in usage.lengths for step in (-1, 0, 1)]
        length.add([2])
        length.add((n for n in (0, 1, 6, *near) if 0 <= n <= _MOST_MEMBERS), usual=False)
        length.at, length.awake = len(self.fields), True
        self.fields.append(length)

        def build(point: Point) -> Any:
            count = length.value_at(point)
            members = [builders[min(at, 1)](point) for at in range(count)]
            self.made.append((label, members, list(members)))
            return members

        return build

    def _record(self, usage: Usage, label: str, member: int) -> Builder:
        self.dynamic |= "dynamic" in usage.hints
        element = usage.element
        if element and "mapping" in usage.hints and (element.children or element.positions):
            keys = [self.builder(element, f"{label}[{at}]", member=at) for at in range(2)]
            return lambda point: {"first": keys[0](point), "second": keys[1](point)}
        for key in element.constants if element and "mapping" not in usage.hints else ():
            if isinstance(key, str):
                usage.child(key).hints.add("optional")
                usage.child(key).reads += [] if self.words.attribute(key) else usage.reads[:1]
        walked = "mapping" in usage.hints and not self.declared
        if walked and all(map(self.words.attribute, usage.children)):
            usage.child("score").suspected = True
        wanted = {snake(name) for name in usage.children}
        builders = {
            name: self.builder(child, f"{label}.{name}", member=member)
            for name, child in list(usage.children.items())
            if not self.is_left_out(child)
        }
        for name in self._offers(usage):
            if snake(name) not in wanted and name not in usage.assigned:
                builders[name] = self.builder(Usage(name, usage), f"{label}.{name}", member=member)
                self.fields[-1].offered = self.fields[-1].attribute is not None
                self.fields[-1].awake = not self.fields[-1].offered and "dynamic" in usage.hints
        # Code that walks a record sees its keys in the order in which they were declared.
        builders = {n: builders[n] for n in self._declared_names if n in builders} | builders

        codable = (
            "dynamic" in usage.hints and not member and self.words.may_describe_person(_name(usage))
        )

        found: dict[str, Builder] = {}

        def discover(point: Point, name: Any) -> Any:
            """A field that the source did not show is being read.

            Later records get it only when they are asked, so that all calls see the same keys.
            """
            if not isinstance(name, str) or name.startswith("_") or self.strict:
                return Absent
            if name not in found:
                if name in builders or len(self.fields) > _MOST_FIELDS:
                    return Absent
                usage.child(name).suspected = True
                found[name] = self.builder(usage.child(name), f"{label}.{name}", member=member)
            return found[name](point)

        def build(point: Point) -> Any:
            state = {
                n: value for n, make in builders.items() if (value := make(point)) is not Absent
            }
            if codable:
                state |= self.codes
            if usage.owner:
                thing = self._instance(usage, state)
            elif "keyed" in usage.hints or ("dotted" not in usage.hints and self.call != "object"):
                thing = Record.of(state, partial(discover, point))
            else:
                thing = Thing.of(state, partial(discover, point))
            self.made.append((label, thing, dict(state_of(thing))))
            return thing

        return build

    def is_left_out(self, usage: Usage) -> bool:
        """Tables and settings keep their defaults, unless they describe a person."""
        name = _name(usage)
        if snake(name) in self.declared or self.words.attribute(name):
            return False
        optional = "kept" in usage.hints or usage.defaults == [None]
        personal = any(self.words.attribute(part.name, name) for part in usage.parts())
        return optional and not personal and (self.is_record(usage) or "kept" in usage.hints)

    def _offers(self, usage: Usage) -> list[str]:
        if not self.words.may_describe_person(_name(usage)):
            return []
        names = [] if self.guess == "none" else self.words.offered()
        if self.guess == "numbers":
            names = [name for name in names if name == "age" or name in self.domains.texts]
        # Code that walks a record could not know to leave out a synonym that was never declared.
        given = set(map(self.words.attribute, self._declared_names))
        texts = self.domains.texts
        names = [name for name in names if self.words.attribute(name) not in given or name in texts]
        return list(dict.fromkeys([*self._declared_names, *names]))

    def _instance(self, usage: Usage, state: dict[str, Any]) -> Any:
        assert usage.owner is not None
        kind = self.domains.namespace[usage.owner.name]
        thing = kind(**{name: state[name] for name in usage.arguments if name in state})
        for name, value in state.items():
            if name not in usage.arguments and not hasattr(getattr(kind, name, None), "__get__"):
                try:  # noqa: SIM105 (this runs for every call, and `suppress` is slow)
                    object.__setattr__(thing, name, value)
                except AttributeError:
                    pass
        return thing


def _name(usage: Usage) -> str:
    """A member of a list goes by the name of the variable that holds it."""
    return usage.name or (usage.aliases[0] if usage.aliases else "")


def _flattened(declared: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """Declared records give values to their fields, which can then vary one at a time."""
    flat: dict[str, list[Any]] = {}

    def take(name: str, values: Sequence[Any]) -> None:
        for value in values:
            if isinstance(value, dict):
                for key, item in value.items():
                    take(key, [item])
            elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
                take(name, value)
            else:
                flat.setdefault(name, []).append(value)
                if isinstance(value, str) and value.startswith("{"):
                    with suppress(ValueError):
                        take(name, [json.loads(value)])

    for name, values in declared.items():
        take(name, values)
    return flat
