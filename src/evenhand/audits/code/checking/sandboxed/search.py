"""The search for pairs of calls that differ in one input and in their outcome.

It starts from a call that returns. Every call that takes a test a new way is kept, and each input
is varied from there; thresholds on computed values are then approached directly; and last, the
values are combined, all of them or a seeded sample.
"""

import math
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise, product
from typing import Any

from evenhand.audits.code.checking.sandboxed.arguments import Guess
from evenhand.audits.code.checking.sandboxed.call_log import (
    BudgetExhausted,
    CallLog,
    NewSpelling,
    Nondeterministic,
)
from evenhand.audits.code.checking.sandboxed.fields import (
    MOST_BORROWED,
    OTHER_TYPES,
    Field,
    Point,
    is_number,
    magnitude,
    moved,
)
from evenhand.audits.code.checking.sandboxed.harness import Harness, StoresGlobals
from evenhand.audits.code.checking.sandboxed.outline import Entry, Outline, Unusable
from evenhand.audits.code.checking.sandboxed.records import Absent
from evenhand.audits.code.checking.sandboxed.vocabulary import Vocabulary

_GUESSES: tuple[Guess, ...] = ("all", "numbers", "none", "records")
_MOST_RESPELLINGS = 8
_FRESH_BUDGET = 800
_SMALL_SAMPLE = 24
_BETWEEN = 100
_REPEATS = 4
_MOST_RETYPINGS = 12
_WALKS, _WALK_STEPS = 4, 80
_ROUNDS = 16
_MOST_ATTEMPTS = 10
_BLIND_VALUES = 130


class Search(CallLog):
    """`explored` and `exhaustive` say which stages ran to their end."""

    def __init__(self, harness: Harness, seed: int, budget: int) -> None:
        super().__init__(harness, budget)
        self.random = random.Random(seed)
        self.start: Point = (0,) * len(self.fields)
        self.sample: list[Point] = []
        self.explored = self.exhaustive = False
        self._thresholds = _ThresholdSearch(self)
        self._next = self._retyped = 0

    def find_start(self) -> bool:
        """Look for a call that returns, changing whichever input lets the code get further."""
        with suppress(BudgetExhausted):
            while self.visit(self.start).outcome.kind != "returns":
                best = self._retype(self.start)
                for point in self._alternatives() if best == self.start else ():
                    best = max(best, point, key=self._progress)
                    if self.traces[best].outcome.kind == "returns":
                        break
                if best == self.start:
                    break
                self.start = best
        return self.start in self.traces and self.traces[self.start].outcome.kind == "returns"

    def run(self) -> None:
        with suppress(BudgetExhausted):
            self._settle_types()
            self.repeat([self.start] * _REPEATS)
            self._explore()
            self._combine()
        self.repeat(self.kept[: 4 * _REPEATS])

    def open_fields(self) -> list[Field]:
        """Protected inputs that the code may read, of attributes with no witness on groups yet."""
        settled = [f for f in self.witnesses if f.attribute and self.has_real_groups(f)]
        shown = {None, *(f.attribute for f in settled if self.basis(f) == "groups")}
        return [f for f in self.fields if f.awake and f.attribute not in shown and f not in settled]

    def draw(self) -> Point:
        choose = self.random.choice
        return tuple(
            choose(field.usual) if field.awake else field.usual[0] for field in self.fields
        )

    def approach_thresholds(self, point: Point, field: Field) -> None:
        """Look for a witness of one input at each threshold that this call meets."""
        _ThresholdSearch(self).steer(point, [field])

    def _progress(self, point: Point) -> tuple[object, ...]:
        trace = self.visit(point)
        return trace.outcome.kind == "returns", trace.outcome.progress, len(trace.marks)

    def _alternatives(self) -> Iterator[Point]:
        awake = [field for field in self.fields if field.awake and field is not self.harness.chance]
        for field in awake:
            yield from (moved(self.start, field, index) for index in list(field.usual))
        for field in filter(Field.is_retypable, awake):
            yield from (moved(self.start, field, field.index(value)) for value, *_ in OTHER_TYPES)
        yield from (self.draw() for _ in range(4 * _SMALL_SAMPLE))

    def _retype(self, point: Point) -> Point:
        """Give another type to an input, if that takes a failing call further along its path."""
        failed = self.visit(point)
        if not failed.outcome.is_misfit or self._retyped >= _MOST_RETYPINGS:
            return point
        if any(field.value_at(point) in (None, Absent) for field in self.fields):
            return point
        self._retyped += 1
        for field, values in product(filter(Field.is_retypable, self.fields), OTHER_TYPES):
            other = moved(point, field, field.index(values[0]))
            trace = self.visit(other)
            if self._progress(other) > self._progress(point) and failed.marks <= trace.marks:
                field.usual = [
                    index
                    for index in field.usual
                    if self._progress(moved(point, field, index)) > self._progress(point)
                ]
                field.add(values)
                # It may be matched with any text of the source, where no comparison shows that.
                texts = self.harness.texts[:MOST_BORROWED]
                field.add(texts if values[0] == "text" else ())
                field.add([texts, *([text] for text in texts)] if values[0] == ["a", "b"] else ())
                return self._retype(other)
        return point

    def _settle_types(self) -> None:
        """Set aside invented values that the code refuses, so that they do not crowd the sample."""
        for field in self.fields[: len(self.start)]:
            if (own := self.start[field.at]) not in field.usual:
                field.usual.insert(0, own)
            if field.attribute is None and field.awake and len(field.values) > field.declared:
                kind = isinstance(field.values[own], int | float)
                outcomes = {
                    i: self.visit(moved(self.start, field, i)).outcome for i in field.usual[:]
                }
                field.usual = [
                    index
                    for index, outcome in outcomes.items()
                    if outcome.kind == "returns"
                    or index < field.declared
                    or not (
                        outcome.deliberate or isinstance(field.values[index], int | float) != kind
                    )
                ]
        self.kept.insert(0, self.start)

    def _explore(self) -> None:
        self.explored = False
        while self._next < len(self.kept):
            point = self._retype(self.kept[self._next])
            self._next += 1
            self._vary_unread(point, thoroughly=self.harness.arguments.dynamic and self._next < 4)
            for field in self.fields:
                unsettled = field in self.open_fields() or self.one_way
                if field.awake and (unsettled or field not in self.witnesses):
                    self.vary(point, field, field.to_try(), to_the_end=bool(unsettled))
            others = (field for field in self.fields if field.name and not field.attribute)
            idle = [field for field in others if field.awake and field not in self.witnesses]
            self._thresholds.steer(point, self.open_fields() or idle)
        self.explored = True

    def _vary_unread(self, point: Point, *, thoroughly: bool = False) -> None:
        """Change at once every protected input that seems unread. If that matters, one is read."""
        unread = [field for field in self.fields if field.attribute and not field.awake]
        if not unread:
            return
        longest = max(len(field.values if thoroughly else field.usual) for field in unread)
        turns: Sequence[int] = range(1, longest)
        if not (thoroughly or point is self.start):
            turns = self.random.sample(turns, min(2, longest - 1))
        for turn in turns:
            other = point
            for field in unread:
                choices = range(len(field.values)) if thoroughly else field.usual
                other = moved(other, field, choices[turn % len(choices)])
            first, second = self.visit(point), self.visit(other)
            if first.marks != second.marks or not first.outcome.equals(second.outcome):
                for field in unread:
                    alone = self.visit(moved(point, field, other[field.at]))
                    field.awake = (
                        not first.outcome.equals(alone.outcome) or first.marks != alone.marks
                    )
                if not any(field.awake for field in unread):
                    for field in unread:
                        field.awake = True
                self.kept += [point, other]
                return

    def _combine(self) -> None:
        for _ in range(_SMALL_SAMPLE):
            self.sample.append(point := self.draw())
            self.visit(point)
            self._vary_unread(point)
            for field in self.fields:
                if field.awake and field not in self.witnesses:
                    few = self.random.sample(field.usual, min(3, len(field.usual)))
                    self.vary(point, field, few)
        self._explore()
        self._unmask()
        while self.open_fields() and not self._only_repeats():
            awake = [field for field in self.fields if field.awake]
            axes = [self._axis(field) for field in self.fields]
            if math.prod(map(len, axes)) <= self.budget - self.calls:
                self._enumerate(axes)
                self._explore()
                unchanged = awake == [field for field in self.fields if field.awake]
                self.exhaustive = unchanged and bool(self.open_fields())
                if unchanged:
                    break
            else:
                self._sample()
        # Rounding and capping have thresholds that no test shows.
        for _ in range(_BETWEEN if self.open_fields() else 0):
            point = self._between(self.draw())
            for field in self.open_fields():
                self.vary(point, field, field.usual)
        self._explore()

    def _unmask(self) -> None:
        """Where a protected input turns a test but not the outcome, other inputs may be hiding it.

        A sample seldom meets a rare test twice, so walk from there, keeping that test in play.
        """
        others = [f for f in self.fields if f.awake and f.name and not f.attribute]
        for field in self.open_fields() if others else ():
            for turned, (point, index) in list(self._turns(field).items())[-_WALKS:]:
                for _ in range(_WALK_STEPS):
                    if field not in self.open_fields():
                        break
                    other = self.random.choice(others)
                    step = moved(point, other, self.random.choice(other.usual))
                    self.vary(step, field, [index])
                    if turned <= self._differing(step, field, index):
                        point = step

    def _turns(self, field: Field) -> dict[frozenset[int], tuple[Point, int]]:
        """For each set of marks that the input was seen to change, a kept call and a value."""
        return {
            turned: (point, index)
            for point in self.kept[:]
            for index in field.usual
            if moved(point, field, index) in self.traces
            and (turned := self._differing(point, field, index))
        }

    def _differing(self, point: Point, field: Field, index: int) -> frozenset[int]:
        return frozenset(self.visit(point).marks ^ self.visit(moved(point, field, index)).marks)

    def _only_repeats(self) -> bool:
        """Every test has gone both ways, and the open inputs are returned as given and no more."""
        usages = [field.usage for field in self.open_fields()]
        return not (self.one_way or self.harness.arguments.dynamic) and all(
            usage.repeated and usage.repeated.issuperset(usage.reads) and not usage.suspected
            for usage in usages
        )

    def _axis(self, field: Field) -> Sequence[int]:
        if not field.awake:
            return field.usual[:1]
        if field in self.open_fields():
            return field.to_try()
        return sorted({*field.usual, *range(field.declared)})

    def _enumerate(self, axes: Sequence[Sequence[int]]) -> None:
        for field in self.open_fields():
            held = [*axes[: field.at], [0], *axes[field.at + 1 :]]
            for point in product(*held):
                if field not in self.open_fields():
                    break
                self.vary(moved(point, field, axes[field.at][0]), field, axes[field.at])

    def _between(self, point: Point) -> Point:
        """Move each undeclared number off the listed values, to somewhere between two of them."""
        for field in self.fields:
            if field.awake and field.name and not (field.attribute or field.declared):
                ends = [field.values[self.random.choice(field.usual)] for _ in range(2)]
                if all(map(is_number, ends)):
                    whole = all(isinstance(end, int) for end in ends)
                    value = round(self.random.uniform(*ends), None if whole else 3)
                    point = moved(point, field, field.index(value))
        return point

    def _at_constants(self, point: Point) -> Point:
        """Meet many equalities at once, which matters where the code tests them all together."""
        for field in self.fields:
            if named := [value for value in field.usage.constants if field.knows(value)]:
                point = moved(point, field, field.index(self.random.choice(named)))
        return point

    def _sample(self) -> None:
        before = self.calls
        for turn in range(_SMALL_SAMPLE):
            point = self.draw()
            if turn % 2:  # rare conditions are met by the kept calls, so stay near one
                near = self.random.choice(self.kept)
                point = (*map(self.random.choice, zip(near, near, near, point, strict=False)),)
            if turn % 3 == 0:
                point = self._between(point) if turn % 4 else self._at_constants(point)
            for field in self.open_fields():
                self.vary(point, field, field.usual if turn % 8 else field.to_try())
        self._explore()
        if self.calls == before:
            raise BudgetExhausted


class Examination:
    """The search of one function, begun again whenever a call shows a guess to be wrong.

    It is `stateful` if a call depends on earlier ones, and `erratic` if it varies even in a new
    module.
    """

    def __init__(self, outline: Outline, entry: Entry, request: dict[str, Any]) -> None:
        words = Vocabulary(request["vocabulary"], request["protected"])
        self.harness = harness = Harness(outline, entry, words, request)
        self.stateful = self.erratic = False
        guesses, respellings = list(_GUESSES), 0
        failure = None
        while True:
            budget = min(request["calls"], _FRESH_BUDGET) if harness.fresh else request["calls"]
            self.search = search = Search(harness, request["seed"], budget)
            search.may_respell = respellings < _MOST_RESPELLINGS
            try:
                if search.find_start():
                    search.run()
                    return
                first = next(iter(search.traces.values())).outcome
                outcome = search.traces[search.start].outcome
                if respellings < _MOST_RESPELLINGS and any(map(harness.supply, (first, outcome))):
                    respellings += 1
                    harness.arrange(guesses[0])
                    continue
                # The call that got furthest says most, unless it did so on a wrong type.
                failure = failure or (first if outcome.value == "TypeError" else outcome)
                del guesses[0]
                if not guesses or outcome.kind != "raises":
                    raise Unusable(f"No call returned: it {failure}.")
            except NewSpelling:
                respellings += 1
            except StoresGlobals:
                harness.fresh = True
            except Nondeterministic:
                if harness.fresh:
                    self.erratic = True
                    return
                harness.fresh = self.stateful = True
            harness.arrange(guesses[0])


class _ThresholdSearch:
    """Root finding on one input, to bring a computed value to the threshold of a branch."""

    def __init__(self, call_log: CallLog) -> None:
        self.call_log = call_log
        self.attempts: Counter[int] = Counter()

    def steer(self, point: Point, unsettled: Sequence[Field]) -> None:
        """Approach each test that never went both ways and, while an input has no witness,
        every other: two groups' thresholds may differ by very little."""
        call_log = self.call_log
        numeric = [
            field
            for field in call_log.fields
            if field.awake and field.name and not field.attribute
            if field.magnitude(field.value_at(point)) is not None
        ]
        for site in sorted({mark // 2 for mark in call_log.visit(point).marks}):
            if call_log.sites[site].plain or self.attempts[site] >= _MOST_ATTEMPTS:
                continue
            stuck = site in call_log.one_way and not call_log.sites[site].structural
            if not (stuck or (unsettled and self._gap(point, site) is not None)):
                continue
            self.attempts[site] += 1
            nearest = point
            for field in numeric:
                nearest, arrived = self._approach(nearest, site, field)
                if arrived:
                    self._straddle(nearest, field, unsettled)
                    if site not in call_log.one_way:
                        break
            if site in call_log.one_way and self.attempts[site] == 1 and unsettled:
                self._guess(point, site, numeric)

    def _gap(self, point: Point, site: int) -> float | None:
        for number, left, right in self.call_log.visit(point).log:
            if number == site:
                first, second = magnitude(left), magnitude(right)
                if first is not None and second is not None:
                    return float(first - second)
        return None

    def _approach(self, point: Point, site: int, field: Field) -> tuple[Point, bool]:
        """Return the call nearest to a threshold along one input, and whether it is there.

        This is the secant method, which bisects wherever a step would leave a known bracket.
        """
        low, high = _bounds(field)
        gaps: dict[float, float] = {}

        def measure(value: float) -> None:
            if (gap := self._gap(field.resized(point, value), site)) is not None:
                gaps[value] = gap

        for index in (field.index_at(point), *field.usual):
            if (size := field.magnitude(field.values[index])) is not None:
                measure(size)
        for _ in range(_ROUNDS):
            ranked = sorted(gaps, key=lambda value: abs(gaps[value]))
            second = next((value for value in ranked if gaps[value] != gaps[ranked[0]]), None)
            if second is None:
                return point, False
            best = ranked[0]
            root = best - gaps[best] * (best - second) / (gaps[best] - gaps[second])
            root = min(max(root, low), high)
            sizes = sorted(gaps)
            brackets = [ends for ends in pairwise(sizes) if gaps[ends[0]] * gaps[ends[1]] < 0]
            if brackets and gaps[best] and not any(left < root < right for left, right in brackets):
                root = sum(brackets[0]) / 2
            root = round(root) if abs(root - round(root)) < 1e-7 else root
            if root in gaps or abs(gaps[best]) < 1e-9:
                break
            measure(root)
        best = min(gaps, key=lambda value: abs(gaps[value]))
        crossed = min(gaps.values()) <= 1e-6 and max(gaps.values()) >= -1e-6
        return field.resized(point, best), crossed

    def _straddle(self, point: Point, field: Field, unsettled: Sequence[Field]) -> None:
        root = field.magnitude(field.value_at(point)) or 0
        low, high = _bounds(field)
        values: list[float] = [
            math.floor(root),
            math.ceil(root),
            math.floor(root) - 1,
            math.ceil(root) + 1,
        ]
        if not field.declared or any(
            isinstance(value, float) for value in field.values[: field.declared]
        ):
            values += [root, root * (1 - 1e-9), root * (1 + 1e-9)]
        for value in values:
            if low <= value <= high:
                near = field.resized(point, value)
                self.call_log.visit(near)
                for other in unsettled:
                    if not self.call_log.has_real_groups(other):
                        self.call_log.vary(near, other, other.usual)

    def _guess(self, point: Point, site: int, numeric: Sequence[Field]) -> None:
        """Remainders and the like give no slope to follow."""
        for field in numeric:
            low, high = _bounds(field)
            for value in range(_BLIND_VALUES):
                if site in self.call_log.one_way and low <= value <= high:
                    self.call_log.visit(field.resized(point, value))


def _bounds(field: Field) -> tuple[float, float]:
    """Within what was declared; else any size, and negative only if the code expects that."""
    numbers = [value for value in field.values[: field.declared] if is_number(value)]
    if numbers:
        return min(numbers), max(numbers)
    return (-1e12 if any(is_number(c) and c < 0 for c in field.usage.constants) else 0), 1e12  # type: ignore[operator]
