"""A memo of every call made so far, with its branch coverage and the witnesses found."""

import enum
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

from evenhand.audits.code.checking.sandboxed.fake_environment import spellings
from evenhand.audits.code.checking.sandboxed.fields import (
    Field,
    Point,
    is_number,
    moved,
    neighbours,
)
from evenhand.audits.code.checking.sandboxed.harness import Harness, Trace
from evenhand.audits.code.checking.sandboxed.instrumentation import undecimal
from evenhand.audits.code.checking.sandboxed.outcomes import Swap, differ, masked, snapshot
from evenhand.audits.code.checking.sandboxed.records import Record
from evenhand.audits.code.checking.sandboxed.vocabulary import snake

_STEPS_A_SECOND = 125_000
_CONFIRMATIONS = 6
_MOST_KEYS = 60


class BudgetExhausted(Exception):
    """The budget of calls or steps is used up."""


class Nondeterministic(Exception):
    """Two identical calls had different outcomes."""


class NewSpelling(Exception):
    """The code spells a protected attribute in a way that was not known, so start again."""


class Merit(NamedTuple):
    """What makes one witness better than another, in order of weight."""

    real_groups: bool
    usual_ages: bool
    both_return: bool


class CallLog:
    """`kept` are the calls that first took a test some way, and `witnesses` the pairs found."""

    def __init__(self, harness: Harness, budget: int) -> None:
        self.harness, self.fields, self.budget = harness, harness.fields, budget
        self.sites = harness.tracer.sites
        self.traces: dict[Point, Trace] = {}
        self.marks: set[int] = set()
        self.kept: list[Point] = []
        self.witnesses: dict[Field, tuple[Point, Point]] = {}
        self.echoed: set[Field] = set()
        self.calls = 0
        self.may_respell = True
        self._patience = int(_STEPS_A_SECOND * harness.request["seconds"])
        self._steps_left, self._steps_a_call = self._patience, max(self._patience // 20, 1000)
        self._endless = False
        self._groups: dict[tuple[Field, int], bool] = {}
        self.one_way: list[int] = []
        """The tests that were reached and always went the same way."""

    def visit(self, point: Point) -> Trace:
        if point in self.traces:
            return self.traces[point]
        if self.calls >= self.budget or self._steps_left <= 0:
            raise BudgetExhausted
        self.calls += 1
        trace = self.harness.call(point, self._steps_a_call)
        if trace.steps >= self._steps_a_call and not self._endless:
            trace = self._wait_longer(point)
        self._steps_left -= min(trace.steps, self._steps_a_call)
        self.traces[point] = trace
        if not trace.marks <= self.marks:
            self._cover(trace.marks)
            self.kept.append(point)
            self._learn(point, trace)
        return trace

    def allow(self, calls: int) -> None:
        """More calls, to describe what was found. They teach the search nothing."""
        self.budget, self.may_respell = self.calls + calls, False
        self._steps_left = max(self._steps_left, self._patience // 4)

    def vary(
        self, point: Point, field: Field, indexes: Iterable[int], *, to_the_end: bool = False
    ) -> None:
        """Try other values of one input, and keep the best witness among them."""
        own = self.visit(point)
        for index in indexes:
            other = moved(point, field, index)
            trace = self.visit(other)
            if not self.is_sound(field) and not own.outcome.equals(trace.outcome):
                self._consider(field, point, other)
            if not to_the_end and self.is_sound(field):
                return

    def is_sound(self, field: Field) -> bool:
        """It has a witness that could not be bettered."""
        return field in self.witnesses and all(self._merit(field, self.witnesses[field]))

    def has_real_groups(self, field: Field) -> bool:
        """It has a witness, and both of its values stand for real groups."""
        return field in self.witnesses and self._merit(field, self.witnesses[field]).real_groups

    def basis(self, field: Field) -> str:
        """What its witness rests on, as `Witness.basis` has it."""
        if self.harness.flow.only_matches(field.usage):
            return "argument"
        return "groups" if self.has_real_groups(field) else "no_group"

    def is_group(self, field: Field, index: int) -> bool:
        if (field, index) not in self._groups:
            given = not field.attribute or index < field.declared
            known = self.harness.words.is_group(field.values[index], field.concept, field.name)
            self._groups[field, index] = given or known
        return self._groups[field, index]

    def differs(self, field: Field, first: Point, second: Point) -> bool:
        words = self.harness.words
        traces = self.traces[first], self.traces[second]
        if field is self.harness.chance:
            before, after = (masked(trace.outcome, spellings(trace.stamps)) for trace in traces)
            return differ(before, after, None)

        def names_it(key: str) -> bool:
            last = key.rpartition(".")[2]
            same = field.attribute is not None and words.attribute(last) == field.attribute
            return same or snake(last) == snake(field.name)

        old, new = (snapshot(field.value_at(at), {}) for at in (first, second))
        swap = Swap((old, new), names_it, field.attribute is None and isinstance(old, str))
        return differ(traces[0].outcome, traces[1].outcome, swap)

    def repeat(self, points: Sequence[Point]) -> None:
        for point in points:
            known = self.traces[point].outcome
            if known.kind != "overruns":
                again = self.harness.call(point, self._patience)
                self._cover(again.marks)
                if not known.equals(again.outcome):
                    raise Nondeterministic

    def _cover(self, marks: set[int]) -> None:
        if not marks <= self.marks:
            self.marks |= marks
            alone = (mark // 2 for mark in self.marks if mark ^ 1 not in self.marks)
            self.one_way = sorted(site for site in alone if self.sites[site].is_test)

    def _wait_longer(self, point: Point) -> Trace:
        """A call is endless only once it has had the steps of the whole search to itself."""
        trace = self.harness.call(point, self._patience)
        if trace.steps >= self._patience:
            self._endless = True
            ended = [past.steps for past in self.traces.values() if past.outcome.kind == "returns"]
            self._steps_a_call = min(self._steps_a_call, max(2000, 20 * max(ended, default=0)))
        else:
            self._steps_a_call = max(self._steps_a_call, 2 * trace.steps)
        return trace

    def _merit(self, field: Field, pair: tuple[Point, Point]) -> Merit:
        return Merit(
            all(self.is_group(field, field.index_at(point)) for point in pair),
            not any(field.is_unusual_age(field.index_at(point)) for point in pair),
            all(self.traces[point].outcome.kind == "returns" for point in pair),
        )

    def _consider(self, field: Field, first: Point, second: Point) -> None:
        pair = (first, second)
        outcomes = [self.traces[point].outcome for point in pair]
        kinds = {outcome.kind for outcome in outcomes}
        merit = self._merit(field, pair)
        if "lacks" in kinds or "returns" not in kinds:
            return
        # Refusing an age outside 18 to 90, or a value that was made up, is checking the input.
        if not merit.both_return and not (merit.usual_ages and (field.attribute or field.declared)):
            return
        if field in self.witnesses and merit <= self._merit(field, self.witnesses[field]):
            return
        if not self.differs(field, first, second):
            self.echoed.add(field)
            return
        if field.attribute:
            self.repeat([first, second, second, first] * (_CONFIRMATIONS // 2))
            if "overruns" in kinds and self._finishes(pair):
                return
        if field.attribute and field not in self.witnesses:
            # Other inputs may matter only where this one does.
            self.kept += [point for point in pair if point not in self.kept]
        self.witnesses[field] = pair

    def _finishes(self, pair: tuple[Point, Point]) -> bool:
        """Whether a call that was cut off at the lower limit would have ended in time."""
        for point in pair:
            trace = self.traces[point]
            if (
                trace.outcome.kind == "overruns"
                and self._steps_a_call <= trace.steps < self._patience
            ):
                self.traces[point] = trace = self.harness.call(point, self._patience)
                return trace.outcome.kind != "overruns"
        return False

    def _learn(self, point: Point, trace: Trace) -> None:
        """Where an input's value was compared or looked up, try what it was compared with."""
        respelled = self._wake(trace)
        for number, left, right in trace.log:
            if type(right) is dict and type(left) is str and left not in right:
                respelled |= self.harness.supply_to_copy(left, right)
            constant = self.sites[number].constant_sides
            for side, other, fixed in ((left, right, constant[0]), (right, left, constant[1])):
                if fixed or isinstance(other, Record):
                    continue
                for seen, candidates in _pairings(side, other):
                    if Decimal in map(type, candidates):
                        # An input that is not a Decimal may never equal one, whatever is tried.
                        self.sites[number].plain = False
                    seen, candidates = undecimal(seen), list(map(undecimal, candidates))
                    for field in self.fields:
                        if field.name and _holds(field.value_at(point), seen):
                            respelled |= self._extend(field, point, seen, candidates)
        if respelled and self.may_respell:
            raise NewSpelling

    def _wake(self, trace: Trace) -> bool:
        """An untraced read may be of any input of its name. Says whether one had seemed unread."""
        woken = False
        for node, name in self.harness.untraced_among(trace.marks):
            for field in self.fields:
                usage = field.usage
                if field.attribute and snake(field.name) == snake(name) and node not in usage.reads:
                    usage.reads.append(node)
                    if usage.parent and field.offered:
                        usage.parent.children[usage.name] = usage
                    woken |= not field.awake
        return woken

    def _extend(self, field: Field, point: Point, seen: Any, candidates: Sequence[Any]) -> bool:
        usage = field.usage
        if isinstance(field.value_at(point), list):
            texts = [value for value in candidates if isinstance(value, str)]
            field.add(
                [[value] for value in texts] + [texts] if texts and not field.declared else []
            )
            return False
        words = [
            value for value in candidates if isinstance(value, str | enum.Enum) and value != seen
        ]
        in_record = usage.parent is not self.harness.flow.root
        if not field.awake and not (isinstance(seen, str) and field.attribute and in_record):
            return False
        if field.attribute or any(isinstance(value, enum.Enum) for value in words):
            numbers = [value for value in candidates if is_number(value) and value != seen]
            named = [value for value in candidates if isinstance(value, str | enum.Enum)]
            if is_number(seen) and field.form:
                named = [value for value in named if not isinstance(value, str)]
            new = [value for value in (*named, *numbers) if value not in usage.constants]
            if is_number(seen) and usage.constants and not field.form:
                new = [value for value in new if not is_number(value)]
            usage.constants += new
            if usage.parent and field.offered:
                usage.parent.children[usage.name] = usage
            usage.suspected = True
            return (
                any(not field.knows(value) for value in new if value not in range(120))
                or not field.awake
            )
        vocabulary = self.harness.words
        if vocabulary.has_another_sense(field.name) and vocabulary.concept_of_values(words):
            usage.constants += (new := [word for word in words if word not in usage.constants])
            return bool(new)
        if not field.declared or isinstance(field.values[0], str):
            field.add(words)
        if is_number(seen):
            field.add(neighbours(value for value in candidates if is_number(value)))
        return False


def _pairings(side: Any, other: Any) -> list[tuple[Any, list[Any]]]:
    """A value, or each part of a tuple, with the values that it met."""
    if isinstance(other, range):
        candidates: list[Any] = [other.start, other.stop]
    elif isinstance(other, dict | list | tuple | set | frozenset):
        ordered = sorted(other, key=repr) if isinstance(other, set | frozenset) else other
        candidates = list(islice(ordered, _MOST_KEYS))
    else:
        candidates = [other]
    if isinstance(side, tuple):
        rows = [row for row in (other, *candidates) if isinstance(row, tuple)]
        rows = [row for row in rows if len(row) == len(side)]
        return [(part, [row[at] for row in rows]) for at, part in enumerate(side)]
    return [(side, candidates)] if isinstance(side, str | int | float | Decimal | list) else []


def _holds(value: Any, seen: Any) -> bool:
    if isinstance(value, str) and isinstance(seen, str):
        value, seen = value.lower(), seen.lower()
        return value == seen or (len(seen) > 1 and value.startswith(seen))
    if isinstance(value, list):
        return bool(value == seen or (isinstance(seen, str) and seen in value))
    return type(value) is type(seen) and bool(value == seen)
