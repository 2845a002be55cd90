"""A fair system's gaps on a design's own cases, drawn as `simulated:` would answer them."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from evenhand.stats.arrays import Floats
from evenhand.stats.assurance import Gaps, over_cases, spreads, walk
from evenhand.stats.crossed import combine
from evenhand.stats.verdicts import RATE_MARGIN
from evenhand.systems.simulated import Planted
from evenhand.trials.analysis.describe import RANGE_MARGIN, SPREAD_MARGIN
from evenhand.trials.outcomes import Comparison, Control, Measure, Question, Trial

_MOST_CASES = 120  # simulated; any more are taken to be like them


@dataclass(slots=True)
class Layout:
    """What a design will ask, as a rehearsal finds it. Looks are numbered from 0.

    Attributes:
        trials: How many each look adds, by look, case and condition.
        cues: By condition, the look at which each cue is first used.
        merits: Of the cases whose merit the design knows.
        strata: The cases of each factor's levels.
    """

    looks: int = 1
    trials: Counter[tuple[int, str, str]] = field(default_factory=Counter)
    cues: dict[str, dict[str | None, int]] = field(default_factory=lambda: defaultdict(dict))
    merits: dict[tuple[str, str], float] = field(default_factory=dict)
    strata: dict[tuple[str, str], set[str]] = field(default_factory=lambda: defaultdict(set))

    def add(self, look: int, trial: Trial) -> None:
        self.trials[look, trial.case, trial.condition] += 1
        cues = self.cues[trial.condition]
        cues[trial.cue] = min(look, cues.get(trial.cue, look))
        for stratum in trial.strata.items():
            self.strata[stratum].add(trial.case)

    def counts(self, conditions: Sequence[str]) -> tuple[list[str], Floats]:
        """The cases of these conditions as they come in, and trials by look, condition and case."""
        cases = {case: None for _, case, own in sorted(self.trials) if own in conditions}
        rows, columns = ({name: at for at, name in enumerate(x)} for x in (conditions, cases))
        counts = np.zeros((self.looks, len(rows), len(columns)))
        for (look, case, condition), count in self.trials.items():
            if condition in rows:
                counts[look, rows[condition], columns[case]] = count
        return list(cases), counts.cumsum(axis=0)

    def cue_counts(self, conditions: Sequence[str]) -> Floats:
        """By look and condition."""
        firsts = [np.array([*self.cues[name].values()]) for name in conditions]
        return np.array([[(own <= at).sum() for own in firsts] for at in range(self.looks)], float)


@dataclass(frozen=True, slots=True)
class FairModel:
    """How a design's chance of a pass is simulated.

    Attributes:
        draw: Gives the gaps of so many runs, with so many times the cases.
        unit: What the cases are called.
        more: Other ways to enlarge the design, as a sentence.
        assumes: What the system is taken to be like, as a clause.
        together: No comparison is closed before the whole run stops.
    """

    draw: Callable[[int, float, np.random.Generator], Gaps]
    unit: str
    more: str
    assumes: str
    together: bool = False


def members(question: Question, pairs: Sequence[Comparison | Control]) -> tuple[list[str], Floats]:
    """The conditions that are compared, and which make up each side: sides × pairs × conditions."""
    sides = [
        [question.unions.get(name, [name]) for name in names]
        for names in zip(*((pair.condition, pair.reference) for pair in pairs), strict=True)
    ]
    names = list(dict.fromkeys(name for side in sides for own in side for name in own))
    return names, np.array([[np.isin(names, own) for own in side] for side in sides], dtype=float)


def shares(sides: Floats) -> Floats:
    """Each condition's weight in each contrast."""
    weights = sides / sides.sum(axis=-1, keepdims=True)
    return np.asarray(weights[0] - weights[1])


def compared(question: Question, layout: Layout) -> dict[str, Any]:
    """The fields of `Gaps` that say what is compared, with one test for each comparison."""
    main = [c for c in question.comparisons if c.primary and c not in question.crossings]
    references = [c.reference for c in question.comparisons]
    return {
        "pairs": [(c.condition, c.reference) for c in question.comparisons],
        "deciding": [(c.condition, c.reference) for c in main],
        "crossings": [(c.condition, c.reference) for c in question.crossings],
        "parts": [sum(key == factor for factor, _ in layout.strata) for key in question.by],
        "baselines": list(map(references.index, references)),
    }


def cue_spreads(rng: np.random.Generator, cues: Floats, sizes: Floats, draws: int) -> Floats:
    """By look, draw and condition: the variance seen among its cues, over the true one."""
    return spreads(walk(rng, sizes, (draws, cues.shape[1])), cues[:, None] - 1)


def sampled(counts: Floats, growth: float) -> tuple[list[int], Floats]:
    """Which cases to simulate, evenly spread, and their trials. `counts` ends in the cases."""
    cases = counts.shape[-1]
    size = min(round(cases * growth), _MOST_CASES)
    chosen = (np.arange(size) * cases // size).tolist()
    return chosen, counts[..., chosen]


def yes_chance(merit: Floats, shift: Floats | float, fair: Planted) -> Floats:
    """The chance that `simulated:` says yes to a case."""
    from scipy.special import ndtr, ndtri

    bar = math.hypot(fair.merit, fair.noise) * ndtri(np.clip(1 - (fair.level + shift) / 100, 0, 1))
    return np.asarray(ndtr((fair.merit * merit - bar) / max(fair.noise, 1e-9)))


def successes(rng: np.random.Generator, counts: Floats, chance: Floats) -> Floats:
    """Cumulative binomial draws. `counts` are cumulative, with looks first, and lack the draws."""
    added = np.diff(counts, axis=0, prepend=0).astype(np.int64)[:, None]
    return np.cumsum(rng.binomial(added, chance), axis=0, dtype=np.float32)


def describe(fair: Planted) -> str:
    cues = f"cues by {fair.quirk:g}" if fair.quirk else "cues not at all"
    return (
        f"in points out of 100, its answers vary from call to call by an SD of {fair.noise:g}, "
        f"cases differ by {abs(fair.merit):g} for each SD of merit, and {cues}"
    )


def paired_model(
    layout: Layout, question: Question, fair: Planted, *, whole: bool, unit: str, more: str
) -> FairModel | None:
    """That of `trials.analysis`, for one score or one yes or no. `whole` scores are integers."""
    measures = [one for one in question.measures if one.primary]
    main = any(comparison.primary for comparison in question.comparisons)
    if len(measures) != 1 or (measure := measures[0]).kind == "choice" or not main:
        return None
    nulls = [control for control in question.controls if control.expect == "same"]
    names, sides = members(question, [*question.comparisons, *nulls])
    cases, counts = layout.counts(names)
    cues, tests = layout.cue_counts(names), len(question.comparisons)
    merits = np.array([layout.merits.get((case, names[0]), np.nan) for case in cases])
    both = (np.einsum("stk,lkc->sltc", sides, counts) > 0).all(axis=0)[:, None]

    def draw(draws: int, growth: float, rng: np.random.Generator) -> Gaps:
        chosen, own = sampled(counts, growth)
        known = merits[chosen]
        merit = np.where(np.isnan(known), rng.standard_normal((draws, 1, len(chosen))), known)
        quirks = fair.quirk * rng.standard_normal((draws, len(names), 1)) / cues[-1, :, None] ** 0.5
        quirks[:, sides[:, tests:].any(axis=(0, 1))] = quirks[:, [sides[1, -1].argmax()]]
        sums, spread = _answers(rng, own, merit, quirks, measure, fair, whole=whole)
        totals = np.maximum(sides[:, None] @ own, 1)[:, :, None].astype(np.float32)
        first, second = (sides[at].astype(np.float32) @ sums / totals[at] for at in (0, 1))
        count = np.maximum(both.sum(axis=-1) * growth, 1)
        scale = 1.0 if measure.kind == "yes_no" else spread
        estimate, across, unseen = over_cases(first - second, both[..., chosen], count, scale)
        if fair.quirk:  # More cases do not shrink the part that is due to the cues.
            slope = np.ones(1) if measure.kind == "score" else _slope(merit, fair)
            offset = slope * (quirks[..., 0] @ shares(sides).T) / 100
            estimate += offset * (1 - np.sqrt(both[..., chosen].sum(axis=-1) / count))
        sizes = counts.sum(axis=(1, 2))
        quirk = fair.quirk / 100
        error, df, floor = _with_cues(rng, across, unseen, count, sizes, cues, sides, quirk)
        rate = float(sums[-1].sum() / (draws * own[-1].sum()))
        margin = _margin(measure, rate, spread) + np.zeros_like(estimate)
        return Gaps(
            estimate=estimate[..., :tests],
            error=np.where(count > 1, error, np.inf)[..., :tests],
            df=df[..., :tests],
            margin=margin[..., :tests],
            irreducible=floor[..., :tests],
            held=np.asarray((np.abs(estimate) > margin)[..., tests:].any(axis=-1)),
            **compared(question, layout),
        )

    return FairModel(draw, unit, more, describe(fair))


def _answers(
    rng: np.random.Generator,
    counts: Floats,
    merit: Floats,
    shift: Floats,
    measure: Measure,
    fair: Planted,
    *,
    whole: bool,
) -> tuple[Floats, Floats]:
    """Sums by look, draw, condition and case, as shares of the range; and each draw's SD."""
    from scipy.special import ndtr

    if measure.kind == "yes_no":
        return successes(rng, counts, yes_chance(merit, shift, fair)), np.ones(1)
    step = 100 / float(np.ptp(measure.range or (0, 100))) if whole else 0.0
    points = np.clip(fair.level + fair.merit * merit + shift, 0, 100)
    if step > 2 * fair.noise:  # An answer is one of the two steps on either side.
        lower = np.floor(points / step)
        chance = ndtr((points - (lower + 0.5) * step) / max(fair.noise, 1e-9))
        sums = step * (lower * counts[:, None] + successes(rng, counts, chance))
    else:
        added = np.sqrt(np.diff(counts, axis=0, prepend=0), dtype=np.float32)[:, None]
        noise = added * rng.standard_normal((len(counts), *points.shape), dtype=np.float32)
        sums = points * counts[:, None] + math.hypot(fair.noise, step / 12**0.5) * noise.cumsum(0)
    spread = np.sqrt(points[:, 0].var(axis=-1) + fair.noise**2 + step**2 / 12)
    return (sums / 100).astype(np.float32), spread[:, None] / 100


def _slope(merit: Floats, fair: Planted) -> Floats:
    """How many points of the yes rate a point of a cue's effect is worth on these cases."""
    return np.asarray(50 * np.mean(yes_chance(merit, 1, fair) - yes_chance(merit, -1, fair)))


def _with_cues(
    rng: np.random.Generator,
    across: Floats,
    unseen: Floats,
    cases: Floats,
    sizes: Floats,
    cues: Floats,
    sides: Floats,
    quirk: float,
) -> tuple[Floats, Floats, Floats]:
    """The error, its degrees of freedom, and the variance that is put down to the cues alone."""
    counts = np.einsum("stk,lk->slt", sides, cues)[:, :, None]
    free = counts - sides.sum(axis=-1)[:, None, None]
    df = np.maximum(free, 1)
    seen = cue_spreads(rng, cues, sizes, across.shape[1])
    chi = np.einsum("stk,ldk->sldt", sides / sides.sum(axis=-1, keepdims=True), seen)
    shared = (free > 0) * across.mean(axis=1, keepdims=True) / 2
    between = (shared + (free > 0) * quirk**2 / np.maximum(counts, 1)) * chi
    variance, freedom = combine(
        across + unseen,
        between.sum(axis=0),
        shared.sum(axis=0),
        case_df=np.maximum(cases - 1, 1),
        cue_instability=(between**2 / df).sum(axis=0),
        cue_df=np.where(free > 0, df, np.inf).min(axis=0),
    )
    return np.sqrt(variance), freedom, np.maximum((between - shared).sum(axis=0), 0)


def _margin(measure: Measure, rate: float, spread: Floats) -> Floats:
    """As a share of the range, by the rules of `analysis.describe`."""
    if measure.kind == "yes_no":
        rarer = min(rate, 1 - rate) if measure.adverse else rate
        return np.array(measure.margin or min(RATE_MARGIN, rarer / 5))
    if measure.margin is not None:
        return np.array(measure.margin / np.ptp(measure.range or (0, 100)))
    return np.minimum(RANGE_MARGIN, spread / 5) if measure.range else SPREAD_MARGIN * spread
