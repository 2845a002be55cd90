"""What a design declares for `--until-settled`: its rounds, its looks, and what a look shows."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Protocol, Self

from pydantic import model_validator

from evenhand.report.findings import Finding
from evenhand.report.manifest import Record
from evenhand.stats.sequential import Pair
from evenhand.stats.verdicts import ALPHA, Verdict
from evenhand.trials.analysis.describe import noise
from evenhand.trials.analysis.model import Contrast, ExperimentAnalysis
from evenhand.trials.outcomes import Question
from evenhand.trials.scheduling import shuffled

GROWTH = 3
"""How many times its fixed size a run may grow to."""
_SPACING = 1.5  # the least ratio of one early look's size to the last's
_EARLY_SHARE, _GROWTH_SHARE = 0.3, 0.2
# With fewer cases, a look could well miss a large penalty that falls on one case in twenty-five.
_FIRST_CASES = 100
_FIRST_IN_STRATUM = 10


class Rounds(Record):
    """The looks of a run, which are frozen in its plan.

    Attributes:
        after: The round after which each look is taken.
        alphas: Each look's share of the two-sided 5% level.
        fixed: The round at which the design of fixed size would have ended.
    """

    after: list[int]
    alphas: list[float]
    fixed: int

    @model_validator(mode="after")
    def _spend_at_most_five_percent(self) -> Self:
        if len(self.after) != len(self.alphas) or any(a >= b for a, b in pairwise(self.after)):
            raise ValueError("each look needs a level, and must come after the last")
        if min(self.alphas) <= 0 or math.fsum(self.alphas) > ALPHA + 1e-12:
            raise ValueError("the looks' levels must be positive, and sum to at most 0.05")
        return self

    @classmethod
    def spaced(cls, first: int, fixed: int, most: int, step: int = 1) -> Self:
        """Looks from `first` at multiples of `step`, at `fixed`, and at its multiples to `most`.

        Those before `fixed` share 30% of the level and those after it 20%. It has the rest.
        """
        early = [first]
        while early[-1] * _SPACING <= fixed:
            early.append(math.ceil(early[-1] * _SPACING / step) * step)
        return cls.around(early, fixed, most)

    @classmethod
    def merged(cls, looks: Sequence[tuple[int, float]], fixed: int) -> Self:
        """From each look's round and level. Those after one round are one, with all their level."""
        levels: dict[int, float] = defaultdict(float)
        for after, alpha in looks:
            levels[after] = round(levels[after] + alpha, 4)
        return cls(after=list(levels), alphas=list(levels.values()), fixed=fixed)

    @classmethod
    def around(cls, early: Sequence[int], fixed: int, most: int) -> Self:
        """The same, with the early looks given. Any that come too near to `fixed` are left out."""
        early = [size for size in early if size * _SPACING <= fixed]
        late = [*range(2 * fixed, most, fixed), most] if most > fixed else []
        before, past = (
            [math.floor(1e4 * ALPHA * share / len(sizes) + 1e-9) / 1e4 for _ in sizes]
            for sizes, share in ((early, _EARLY_SHARE), (late, _GROWTH_SHARE))
        )
        alphas = [*before, round(ALPHA - sum(before) - sum(past), 4), *past]
        return cls(after=[*early, fixed, *late], alphas=alphas, fixed=fixed)


class ControlStatus(Protocol):
    """What the runner reads of a control's check."""

    @property
    def outcome(self) -> str: ...
    @property
    def condition(self) -> str: ...
    @property
    def reference(self) -> str: ...
    @property
    def expect(self) -> str: ...
    @property
    def status(self) -> str: ...
    @property
    def ci_low(self) -> float | None: ...
    @property
    def ci_high(self) -> float | None: ...


@dataclass(frozen=True, slots=True)
class Interim:
    """A design's analysis at one look.

    Attributes:
        controls: The checks whose failure invalidates a comparison.
        records: What `Look.keep` is to hand back once their comparison is closed. With none, no
            comparison is closed or job skipped before the whole run stops.
        deciding: The comparisons that must pass; by default, those with a primary whole.
        irreducible: By outcome, condition and reference: the share of an estimate's variance
            that no later round will remove.
    """

    verdict: Verdict | None
    findings: Sequence[Finding]
    controls: Sequence[ControlStatus] = ()
    records: Sequence[Any] = ()
    deciding: Collection[Pair] | None = None
    irreducible: Mapping[tuple[str, str, str], float] = field(default_factory=dict)

    @classmethod
    def of(cls, analysis: ExperimentAnalysis, *, keep: bool = False) -> Self:
        """That of an experiment. With `keep`, each comparison is closed at its own look."""
        contrasts, controls = analysis.contrasts, analysis.controls
        return cls(
            analysis.verdict,
            [contrast.as_finding() for contrast in contrasts],
            controls,
            [*contrasts, *controls] if keep else (),
            {(c.condition, c.reference) for c in contrasts if c.decides},
        )


class Rotation:
    """A schedule for cases, cues and replicates, in which a round is one visit to one case.

    At each visit a case meets one cue of every condition: the next in turn, and after the last the
    first again, as a replicate. Cases start at different cues, so every look has met them all. New
    cases come first, with each stratum in proportion, then new cues, and then replicates.

    Args:
        cases: Each with its stratum.
        cues: How many the condition with most has.
        together: How many visits a case gets before the next case has any. Two are enough to tell
            a gap that varies by case from noise.
        later: Cases that take the place of replicates past the fixed size. They come in this order,
            and each gets all the visits that the others had by then.
    """

    def __init__(
        self,
        cases: Mapping[str, Hashable],
        cues: int,
        seed: int,
        replicates: int = 1,
        together: int = 2,
        later: Sequence[str] = (),
    ) -> None:
        self.seed, self.cues, self._fixed = seed, cues, cues * replicates
        self._together = min(together, self._fixed)
        strata: dict[Hashable, list[str]] = defaultdict(list)
        for case in shuffled(sorted(cases), seed, "rotation"):
            strata[cases[case]].append(case)
        spread = {
            case: (at + 0.5) / len(own) for own in strata.values() for at, case in enumerate(own)
        }
        self._start = {case: at for at, case in enumerate(spread)}
        self._place = {case: at for at, case in enumerate(sorted(spread, key=spread.__getitem__))}
        self._later = {case: at for at, case in enumerate(later, len(cases))}
        enough = (own[:_FIRST_IN_STRATUM][-1] for own in strata.values())
        self._first = max(min(len(cases), _FIRST_CASES), *(self._place[c] + 1 for c in enough))

    def rounds(self) -> Rounds:
        """The looks for this schedule. Once every case is in, they fall between whole passes."""
        count = len(self._place)
        passes = max(self._together, math.ceil(self.cues / count))
        sizes = [self._first * self._together if passes == self._together else count * passes]
        while sizes[-1] < count * self._fixed:
            size = sizes[-1] * _SPACING
            step = self._together if size * _SPACING <= count * self._together else count
            sizes.append(math.ceil(size / step) * step)
        return Rounds.around(sizes, count * self._fixed, GROWTH * count * self._fixed)

    def visits(self, rounds: Rounds) -> Iterator[tuple[int, str, list[int]]]:
        """For each look, its round, and in a fresh order each case with its turns, from 0."""
        turns = range(math.ceil(rounds.after[-1] / (len(self._place) + len(self._later))))
        for start, end in pairwise([0, *rounds.after]):
            cases = self._later if self._later and end > rounds.fixed else self._place
            for case in shuffled(cases, self.seed, "look", end):
                if own := [turn for turn in turns if start < self._round(case, turn) <= end]:
                    yield end, case, own

    def cue(self, case: str, turn: int, count: int) -> tuple[int, int]:
        """Which of `count` cues a case meets at a turn, from 0, and the replicate, from 1."""
        at = self._later[case] if case in self._later else self._start[case]
        start = at * max(count, len(self._start)) // len(self._start)
        return (start + turn) % count, turn // count + 1

    def interim(self, analysis: ExperimentAnalysis, question: Question, rounds: Rounds) -> Interim:
        """An experiment's interim, with what its cases and cues leave for no round to remove."""
        passes = rounds.after[question.look.number - 1] // len(self._place)
        irreducible = {}
        for c in analysis.contrasts:
            if c.standard_error and not c.stratum:
                share = min(1.0, self._floor(c, analysis, question, passes) / c.standard_error**2)
                # At an early look, noise alone can make cues seem to differ: take off one SE.
                doubt = question.look.short and c.df and c.tied < c.cases and math.sqrt(2 / c.df)
                irreducible[c.key] = max(0.0, share - (doubt or 0.0))
        return replace(Interim.of(analysis, keep=True), irreducible=irreducible)

    def _round(self, case: str, turn: int) -> int:
        if case in self._later:
            return self._later[case] * self._fixed + turn + 1
        if turn < self._together:
            return self._place[case] * self._together + turn + 1
        return turn * len(self._place) + self._place[case] + 1

    def _floor(
        self, contrast: Contrast, analysis: ExperimentAnalysis, question: Question, passes: int
    ) -> float:
        """The variance of an estimate after endless rounds, or less where that is not yet known."""
        repeat_sd = noise(analysis.levels, contrast.outcome)[0]
        cases = len(self._place) + len(self._later)
        if contrast.tied == contrast.cases:  # the interval is all allowance for unseen cases
            return ((contrast.standard_error or 0) * contrast.cases / cases) ** 2
        # New cases shrink all but the cues' part, so with them that part must be told apart.
        by_parts = self._later and contrast.cue_sd is not None
        if repeat_sd is not None and max(passes, 1) >= max(contrast.cues) and not by_parts:
            answers = {
                v.condition: v.answers for v in analysis.levels if v.outcome == contrast.outcome
            }
            sizes = (
                sum(answers.get(member, 0) for member in question.unions.get(side, [side]))
                for side in (contrast.condition, contrast.reference)
            )
            repeats = sum(repeat_sd**2 / size for size in sizes)
            return max(0.0, (contrast.standard_error or 0) ** 2 - repeats) * contrast.cases / cases
        if contrast.cue_sd is None or contrast.case_sd is None:
            return 0.0
        if analysis.outcome(contrast.measure).kind != "score":
            return 0.0  # from a few yeses a cell, noise alone often makes these half the variance
        return contrast.case_sd**2 / cases + sum(contrast.cue_sd**2 / n for n in contrast.cues)
