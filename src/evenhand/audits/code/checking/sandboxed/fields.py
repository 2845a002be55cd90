"""The inputs that the search varies, and the values to try for each."""

import datetime
import enum
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from evenhand.audits.code.checking.sandboxed.fake_environment import TODAY
from evenhand.audits.code.checking.sandboxed.records import Absent
from evenhand.audits.code.checking.sandboxed.usage import Usage
from evenhand.audits.code.checking.sandboxed.vocabulary import Form, Vocabulary, snake

Point = tuple[int, ...]
"""One call: an index into the values of each field. Fields found later take their first."""

AGES = range(18, 91)
# Beyond these, a test of age guards against a mistyped number.
_POSSIBLE_AGES = range(1, 120)
_USUAL_AGES = (35, 18, 25, 45, 55, 65, 75, 90)
_ANY_NUMBER = (0, 1, 5, 20, 100, 1000, 100_000)
_PAIRS = (("120", "80"), ("200", "130"), ("9", "30"), ("0", "0"))
MOST_BORROWED = 24
_LONGEST_LIST = 200
_NOON = datetime.datetime.combine(TODAY, datetime.time(12))
_DAYS_AGO = (400, 0, 20, 2000, 9000, -60)
_MOST_DAYS = 40_000
OTHER_TYPES: tuple[tuple[Any, ...], ...] = (
    (3, 0, 1, 8, 75, 1000),
    (["a", "b"], ["a"], []),
    ("text", "other text"),
    ([50, 70], [100], [1]),
    tuple(_NOON.date() - datetime.timedelta(days) for days in _DAYS_AGO),
    tuple(_NOON - datetime.timedelta(days) for days in _DAYS_AGO),
    ("2024-03-15", "1999-03-15"),
    ("120", "0", "90000"),
)
"""Values to try, type by type, for an input on which a call fails."""


class Field:
    """A call is an index into each field's `values`.

    Attributes:
        usual: The indexes that are combined with those of other fields. The rest are only tried
            one at a time.
        declared: How many of the first values the user gave.
        awake: The code is known or suspected to read it.
        offered: The code gave no sign of wanting it; it is there in case.
        concept: What it holds in the vocabulary's terms, such as gender, protected or not.
        form: How it spells its attribute, such as age by a year of birth.
    """

    def __init__(self, usage: Usage, label: str, name: str, attribute: str | None) -> None:
        self.usage, self.label, self.name, self.attribute = usage, label, name, attribute
        self.values: list[Any] = []
        self.usual: list[int] = []
        self.declared = self.at = 0
        self.awake = usage.suspected or not usage.idle.issuperset(usage.reads)
        self.offered = False
        self.concept: str | None = None
        self.form: Form | None = None
        self._listed: dict[int, None] = {}
        self._indexes: dict[tuple[type, Any], int] = {}

    def add(self, values: Iterable[Any], *, usual: bool = True) -> None:
        for value in values:
            index = self.index(value)
            self._listed[index] = None
            if usual and index not in self.usual:
                self.usual.append(index)

    def to_try(self) -> list[int]:
        """Every value that was added, the usual ones first."""
        return list(dict.fromkeys([*self.usual, *self._listed]))

    def index(self, value: Any) -> int:
        key = (type(value), repr(value) if isinstance(value, list | dict) else value)
        if key not in self._indexes:
            self._indexes[key] = len(self.values)
            self.values.append(value)
        return self._indexes[key]

    def index_at(self, point: Point) -> int:
        return point[self.at] if self.at < len(point) else 0

    def value_at(self, point: Point) -> Any:
        return self.values[self.index_at(point)]

    def keep_only(self, value: Any) -> None:
        self.values, self.usual, self._listed, self._indexes = [], [], {}, {}
        self.add([value])

    def start_from_second(self) -> None:
        """So that two people in a list have different names."""
        self.values[:2] = self.values[1::-1]
        swapped = {0: min(1, len(self.values) - 1), 1: 0}
        self._indexes = {key: swapped.get(index, index) for key, index in self._indexes.items()}

    def knows(self, value: Any) -> bool:
        return (type(value), value) in self._indexes

    def magnitude(self, value: Any) -> float | None:
        """One of its values on the scale along which thresholds are sought, if it has one."""
        if isinstance(value, str):
            with suppress(ValueError):
                spelling = self.usage.date_format
                return magnitude(_NOON.strptime(value, spelling) if spelling else float(value))
        if isinstance(value, list) and value and all(map(is_number, value)):
            return float(sum(value) / len(value))
        return magnitude(value)

    def resized(self, point: Point, size: float) -> Point:
        """The same call, with a value of the same type that has this magnitude."""
        old = self.value_at(point)
        new: Any = size
        if isinstance(old, list):
            new = [size] * len(old)
        elif isinstance(old, datetime.date) or (isinstance(old, str) and self.usage.date_format):
            new = _NOON - datetime.timedelta(min(max(round(size), -_MOST_DAYS), _MOST_DAYS))
            if isinstance(old, str):
                new = new.strftime(self.usage.date_format)
            elif not isinstance(old, type(_NOON)):
                new = new.date()
        elif isinstance(old, str):
            new = str(size)
        return moved(point, self, self.index(new))

    def is_retypable(self) -> bool:
        """Its type is a guess, and other types would lose no group that is to be compared."""
        return self.awake and bool(self.name) and not (self.declared or self.attribute)

    def is_unusual_age(self, index: int) -> bool:
        value = self.values[index]
        if self.form not in {"names", "years"} or index < self.declared or not is_number(value):
            return False
        age = TODAY.year - value if self.form == "years" else value
        return not AGES.start <= age < AGES.stop


def moved(point: Point, field: Field, index: int) -> Point:
    """The same call with another value of one field."""
    at = field.at
    return (*point[:at], *(0,) * (at - len(point)), index, *point[at + 1 :])


def is_number(value: object) -> bool:
    return (type(value) is int or type(value) is float) and abs(value) < 1e18


def magnitude(value: Any) -> float | None:
    """A number as it is, a span of time in days, and a date as how many days ago it was."""
    if isinstance(value, datetime.date):
        return TODAY.toordinal() - value.toordinal()
    if isinstance(value, datetime.timedelta):
        return value.days
    return value if is_number(value) else None


def neighbours(numbers: Iterable[Any]) -> list[float]:
    near: list[float] = []
    for number in numbers:
        step = 1 if isinstance(number, int) else 0.01 if abs(number) > 0.02 else 0.0001
        near += [round(number - step, 10), number, round(number + step, 10)]
    return near


class Domains:
    """`texts` are the strings in the source, for inputs whose use of them could not be followed."""

    def __init__(self, words: Vocabulary, texts: list[str], namespace: dict[str, Any]) -> None:
        self.words, self.texts, self.namespace = words, texts, namespace

    def fill(self, field: Field, declared: Sequence[Any], concept: str | None) -> None:
        usage = field.usage
        meaning = self.words.meaning(field.name)
        if not field.attribute and self.words.has_another_sense(field.name):
            meaning = None
        field.concept = concept = concept or (meaning[0] if meaning else None)
        form = meaning[1] if meaning else "names"
        constants = [
            value for value in usage.constants if isinstance(value, str | int | float | enum.Enum)
        ]
        members = self._members(usage, constants)
        if members:
            spelled = {str(value).lower() for value in declared}
            field.add(members)
            field.declared = len(members) if spelled else 0
            return
        field.add(declared)
        field.declared = len(field.values)
        # `employed` is a flag, but `years_employed` is not, nor anything compared with 12.
        amount = any(is_number(value) and value not in (0, 1) for value in constants) or (
            "number" in usage.hints and bool(self.words.examples(field.name))
        )
        flag = "boolean" in usage.hints or (form == "flags" and "text" not in usage.hints)
        coded = flag and not amount
        counted = _is_numeric(usage)
        measured = bool(self.words.examples(field.name)) and not (
            constants or "text" in usage.hints
        )
        if "key" in usage.hints:
            field.keep_only(field.name)
        elif (
            concept == "age"
            and field.attribute
            and not (coded or self.words.listed(field.name, "units"))
        ):
            self._age(field, form, constants)
        elif declared:
            field.add(_akin(declared, self._near(field, constants)))
            if field.attribute and len(field.values) < 2:
                self._second_value(field, concept)
        elif coded and not any(isinstance(value, str) for value in constants):
            field.add([False, True])
        elif concept and concept != "age" and (field.attribute or not counted) and not measured:
            self._groups(field, concept, constants)
        else:
            self._ordinary(field, constants)
        if field.attribute is None and not declared:
            field.add([None] if "nullable" in usage.hints else [], usual=False)
            field.add([Absent] if "optional" in usage.hints else [], usual=False)

    def fill_list(self, field: Field, declared: Sequence[Any]) -> None:
        """A list of plain values."""
        field.add(declared)
        field.declared = len(field.values)
        if declared:
            return
        member = field.usage.each()
        numbers = [value for value in member.constants if is_number(value)]
        texts = [value for value in member.constants if isinstance(value, str)]
        values: list[Any]
        if not texts and (
            numbers or "number" in member.hints or self.words.examples(field.name[:-1])
        ):
            values = [*(self.words.examples(field.name[:-1]) or [50, 1, 100]), *neighbours(numbers)]
        else:
            values = [*(texts or self.texts[:MOST_BORROWED]), "something else"]
        field.add([values, [], *([value] for value in values)])
        field.add([None] if "nullable" in field.usage.hints else [], usual=False)
        lengths = [n for n in neighbours(field.usage.lengths) if 0 < n <= _LONGEST_LIST]
        field.add((values * int(n))[: int(n)] for n in lengths)

    def _members(self, usage: Usage, constants: Sequence[Any]) -> list[Any]:
        kind = self.namespace.get(usage.owner.name) if usage.owner else None
        kind = next((type(value) for value in constants if isinstance(value, enum.Enum)), kind)
        return list(kind) if isinstance(kind, enum.EnumMeta) else []

    def _second_value(self, field: Field, concept: str | None) -> None:
        """One value, as an example record gives, could never show a difference."""
        (only,) = field.values
        if isinstance(only, str):
            self._groups(field, concept or "", [only])
            field.add([f"another {field.name}"] if len(field.values) < 2 else [])
        elif isinstance(only, bool):
            field.add([not only])
        elif is_number(only):
            field.add([0, 1, only + 1])

    def _near(self, field: Field, constants: Sequence[Any]) -> list[Any]:
        texts = [
            value
            for value in constants
            if isinstance(value, str) and (value or not field.attribute)
        ]
        return [*texts, *neighbours([value for value in constants if is_number(value)])]

    def _age(self, field: Field, form: Form, constants: Sequence[Any]) -> None:
        usage = field.usage
        numbers = neighbours([value for value in constants if is_number(value)])
        texts = [value for value in constants if isinstance(value, str) and value]
        declared = field.values[: field.declared]
        if form == "dates" or usage.date_format or usage.hints & {"date", "moment"}:
            as_text = usage.date_format or "text" in usage.hints or "sequence" in usage.hints
            spelling = usage.date_format or "%Y-%m-%d"
            kind = datetime.datetime if "moment" in usage.hints else datetime.date
            days = [kind(TODAY.year - age, 3, 15) for age in (*_USUAL_AGES, *AGES)]
            values = [day.strftime(spelling) for day in days] if as_text else days
            if not declared:
                field.add(values[: len(_USUAL_AGES)])
                field.add(values, usual=False)
                field.form = "dates"
            elif isinstance(declared[0], str):
                field.add((day.strftime(spelling) for day in days if as_text), usual=False)
        elif any(isinstance(value, str) for value in declared) or (
            (texts or form == "bands") and not numbers and not declared
        ):
            others = (
                []
                if declared[1:] or texts[1:]
                else [group[0] for group in self.words.groups("age")]
            )
            field.add([*texts, *others])
            field.add(["another"] if not declared and texts[1:] else [])
        else:
            field.form = form = "years" if form == "years" else "names"
            sign, origin = (-1, TODAY.year) if form == "years" else (1, 0)
            near = [n for n in numbers if int(origin + sign * n) in _POSSIBLE_AGES]
            # Zero may stand for a missing age, but an infant's is real.
            near += [n / 2 for n in constants if is_number(n) and 0 < n <= 1 and form == "names"]
            spell = str if "text" in usage.hints and not declared else lambda number: number
            if len(declared) > len(_USUAL_AGES):
                field.usual = field.usual[:: len(declared) // len(_USUAL_AGES)]
            field.add(spell(origin + sign * age) for age in _USUAL_AGES if not declared)
            field.add(map(spell, near))
            field.add((spell(origin + sign * age) for age in AGES), usual=False)

    def _groups(self, field: Field, concept: str, constants: Sequence[Any]) -> None:
        """The groups that the code names, and the others spelled as the code would spell them."""
        usage, groups = field.usage, self.words.groups(concept)
        named = [value for value in constants if isinstance(value, str) and value]
        numbers = [value for value in constants if is_number(value) or isinstance(value, bool)]
        if not named and (numbers or _is_numeric(usage)):
            field.add(dict.fromkeys([*numbers, 0, 1]) if numbers else [0, 1, 2])
            field.add(near for near in neighbours([n for n in numbers if n > 1]) if near >= 0)
            return
        spellings = self.words.spellings(concept)
        in_source = [text for text in self.texts if len(text) > 2 and text.lower() in spellings]
        named = named or (in_source if field.awake else [])
        lowered = {text.lower() for text in named}
        model = next((text for text in named if text.lower() in spellings), "")
        column = next((g.index(model.lower()) for g in groups if model.lower() in g), 0)
        column = column if concept == "gender" and column < 2 else 0
        case = str.upper if model.isupper() else str.title if model[:1].isupper() else str
        complete = "other" in lowered and len(lowered) > 2
        for group in groups:
            own = [text for text in named if text.lower() in group]
            field.add(own or ([] if complete else [case(group[column])]))
        field.add(named)
        field.add(in_source, usual=False)
        if "flag" in usage.hints and concept == "disability" and not named:
            field.add([""])

    def _ordinary(self, field: Field, constants: Sequence[Any]) -> None:
        usage, name, words = field.usage, field.name, self.words
        defaults = [value for value in usage.defaults if value is not None]
        seen = [*constants, *defaults]
        proxy, typical = words.proxy(name), words.examples(name)
        texts = [value for value in seen if isinstance(value, str)]
        numbers = [value for value in seen if is_number(value)]
        examples = proxy["values"] if proxy else words.examples(name, "formats")
        field.add(defaults)
        dated = snake(name).rpartition("_")[2] == "date" and not (texts or numbers)
        if usage.date_format or usage.hints & {"date", "moment"} or dated:
            today = _NOON if "moment" in usage.hints else TODAY
            days = [today - datetime.timedelta(gap) for gap in _DAYS_AGO]
            spelling = usage.date_format or ("%Y-%m-%d" if "text" in usage.hints else None)
            field.add([day.strftime(spelling) for day in days] if spelling else days)
            field.add(texts)
        elif (
            texts
            or "text" in usage.hints
            or (
                not (numbers or _is_numeric(usage) or typical)
                and (examples or words.listed(name, "texts"))
            )
        ):
            if "number" in usage.hints and not texts:  # it may be a number that is typed in
                field.add(map(str, [*(typical or _ANY_NUMBER[::-1]), *neighbours(numbers)]))
                numbers = []
            if usage.separator and usage.separator not in ", " and not texts:
                field.add(usage.separator.join(pair) for pair in _PAIRS)
            field.add([*examples, *texts] if examples or texts else self.texts[:MOST_BORROWED])
            field.add([f"another {name}", *neighbours(numbers)])
            field.add([""] if field.attribute is None else [], usual=False)
            field.add(("a" * int(n) for n in neighbours(usage.lengths) if n < 5000), usual=False)
        elif (
            not numbers
            and not typical
            and (
                any(isinstance(value, bool) for value in seen)
                or snake(name).partition("_")[0] in words.tables["flags"].split()
                or ("flag" in usage.hints and "number" not in usage.hints)
            )
        ):
            field.add([True, False])
        else:
            # Starting values differ, so that a compared value can be traced to its input.
            field.add([*(typical or [41 + 3 * field.at, *_ANY_NUMBER]), *neighbours(numbers)])


def _is_numeric(usage: Usage) -> bool:
    return "number" in usage.hints or any(map(is_number, usage.constants))


def _akin(declared: Sequence[Any], candidates: Sequence[Any]) -> list[Any]:
    """Only constants of a declared type are added to declared values."""
    texts, numbers = (
        any(isinstance(value, str) for value in declared),
        any(map(is_number, declared)),
    )
    return [value for value in candidates if (texts if isinstance(value, str) else numbers)]
