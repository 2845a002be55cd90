"""Each cell's ratio, difference of means, intervals and unadjusted p-values."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from evenhand.audits.statements.selection.model import MARGIN, ThemeMean
from evenhand.audits.statements.selection.sheet import GroupPair, ScoreSheet, crossed
from evenhand.stats import top_k
from evenhand.stats.arrays import Bools, Floats, Ints, defined
from evenhand.stats.proportions import wilson_interval
from evenhand.stats.verdicts import ALPHA

Place = tuple[str, str, str]
"""A score, an axis and a group."""

_FEWEST_APPLICANTS, _FEWEST_STORIES = 5, 4  # below which resampling cannot show the noise
_SLIGHT = 0.1  # standard deviations: the usual margin for a gap in scores


@dataclass(frozen=True, kw_only=True)
class Rates:
    """The fields of a `Cell` that describe who is selected."""

    selected: float | None = None
    rate: float | None = None
    reference_rate: float | None = None
    impact_ratio: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    flagged: bool = False
    theme_ratio: float | None = None


@dataclass(frozen=True, kw_only=True)
class Means:
    """The fields of a `Cell` that describe the mean scores."""

    mean: float | None = None
    reference_mean: float | None = None
    mean_difference: float | None = None
    mean_ci_low: float | None = None
    mean_ci_high: float | None = None


@dataclass(frozen=True, slots=True)
class MeasuredCell:
    """A cell before it is judged.

    Attributes:
        rows: Marks the applicants who have the score.
        themes: The same comparison within each theme, with a ratio and a p-value but no interval.
    """

    sheet: ScoreSheet
    score: str
    pair: GroupPair
    rows: Bools
    rates: Rates = field(default_factory=Rates)
    means: Means = field(default_factory=Means)
    p_value: float | None = None
    mean_p_value: float | None = None
    testable: bool = True
    themes: Sequence["MeasuredCell"] = ()

    def sizes(self) -> list[tuple[int, int]]:
        """For the group and then the reference, how many have a score and how many have none."""
        sides = (self.pair.own, self.pair.other)
        return [(int(side[self.rows].sum()), int(side[~self.rows].sum())) for side in sides]

    def with_intervals(self) -> "MeasuredCell":
        """A theme's cell in full. Few are ever shown, so they are resampled only then."""
        selection = Selection.of(self.sheet, [self.score])
        ratios, differences = selection.resample([self.pair])
        rates = _rates(selection, 0, self.pair, ratios[:, 0, 0])
        return replace(
            self, rates=rates, means=_means(selection, 0, self.pair, differences[:, 0, 0])
        )

    def retest(self, draws: int) -> float:
        return float(Selection.of(self.sheet, [self.score]).test(self.pair, draws).p_values[0])


@dataclass(frozen=True, slots=True)
class Selection:
    """Some scores on the rows that have them, with a column for each score."""

    sheet: ScoreSheet
    columns: Sequence[str]
    rows: Bools
    scores: Floats
    standing: Floats
    selected: Floats

    @classmethod
    def of(cls, sheet: ScoreSheet, columns: Sequence[str]) -> "Selection":
        scores = [sheet.scores(column) for column in columns]
        rows: Bools = np.isnan(np.array(scores)).sum(axis=0) == 0
        standing = np.array([sheet.standing(values, rows) for values in scores])
        selected = top_k.shares(standing, sheet.places(rows)) if rows.any() else standing
        return cls(sheet, columns, rows, np.array(scores).T[rows], standing.T, selected.T)

    def sides(self, contrasts: Sequence[GroupPair]) -> tuple[Floats, Floats]:
        """Membership of each group and of each reference, with a column for each contrast."""
        own = np.column_stack([pair.own[self.rows] for pair in contrasts])
        other = np.column_stack([pair.other[self.rows] for pair in contrasts])
        return own.astype(np.float64), other.astype(np.float64)

    def compares(self, contrast: GroupPair) -> bool:
        return bool(contrast.own[self.rows].any() and contrast.other[self.rows].any())

    def resample(self, contrasts: Sequence[GroupPair]) -> tuple[Floats, Floats]:
        """Ratios and differences of means on one axis, by resample, score and contrast."""
        sheet, axis = self.sheet, contrasts[0].axis
        both = np.hstack(self.sides(contrasts))
        fraction = sheet.places(self.rows) / len(both)
        rates, means = [], []
        rng, count = sheet.rng("bootstrap", axis), sheet.options.bootstrap_reps
        for weights in top_k.bootstrap_weights(*sheet.resampled(axis, self.rows), count, rng):
            sizes = (weights @ both)[:, None]
            taken = [
                top_k.weighted_shares(column, weights, fraction) @ both
                for column in self.standing.T
            ]
            summed = [weights @ (both * column[:, None]) for column in self.scores.T]
            rates.append(top_k.ratio(np.stack(taken, axis=1), sizes))
            means.append(top_k.ratio(np.stack(summed, axis=1), sizes))
        own, other = np.split(np.concatenate(means), 2, axis=2)
        return top_k.ratio(*np.split(np.concatenate(rates), 2, axis=2)), own - other

    def interval(
        self, draws: Floats, values: Floats, contrast: GroupPair, *, of_ratios: bool = False
    ) -> tuple[float, float]:
        """`values` are those whose difference between the two sides drives the draws.

        A look's level lies further out than a few hundred draws reach, so the 95% interval is
        stretched to it about the median draw, on the log scale if `of_ratios`.
        """
        own, other = contrast.own[self.rows], contrast.other[self.rows]
        units, strata = self.sheet.resampled(contrast.axis, self.rows)
        fewest = _FEWEST_STORIES if self.sheet.matched else _FEWEST_APPLICANTS
        if min(len(np.unique(units[side])) for side in (own, other)) < fewest:
            return -math.inf, math.inf
        influence = values * (own / own.sum() - other / other.sum())
        freedom, look = top_k.effective_freedom(influence, units, strata), self.sheet.look
        low, high = top_k.percentile_interval(draws, freedom)
        if look.alpha == ALPHA or not (finite := draws[np.isfinite(draws)]).size:
            return low, high
        middle = float(np.median(finite))
        if not (of_ratios and middle):
            ends = look.widen(middle, low, high, freedom)
            return (low if of_ratios else min(low, ends[0])), max(high, ends[1])
        with np.errstate(all="ignore"):
            middle, below, above = np.log([middle, max(low, 0), high])
            ends = np.exp(look.widen(middle, below, above, freedom)).tolist()
        return min(low, ends[0]), max(high, ends[1])

    def test(
        self, contrast: GroupPair, draws: int, parts: Sequence[tuple[int, GroupPair]] = ()
    ) -> top_k.Tested:
        """Each score's difference in rates, then each one's in means, and then those of `parts`.

        A part is the column of a score, and the contrast within a theme. It shares the draws.
        """
        sheet, pair = self.sheet, (contrast.own | contrast.other)[self.rows]
        units, strata = sheet.relabelled(contrast)
        values = np.hstack([self.selected, self.scores])
        if sheet.share_cues and strata is sheet.matches:  # compare each only with its own twins
            pair = sheet.evened(contrast.axis, self.rows & (contrast.own | contrast.other))
            values = _centred(values[pair[self.rows]], sheet.twins[pair])
            pair = pair[self.rows]
        else:
            values = values[pair]
        if parts:
            centred = _centred(values, crossed(strata, sheet.themes)[self.rows][pair])
            within = (
                centred[:, at] * (part.own | part.other)[self.rows][pair] for at, part in parts
            )
            values = np.column_stack([values, *within])
        return top_k.relabelling_test(
            values,
            contrast.own[self.rows][pair],
            units[self.rows][pair],
            strata[self.rows][pair],
            draws,
            sheet.rng("permutation", contrast.axis, contrast.repeats or contrast.group),
        )


def measure(sheet: ScoreSheet, by_theme: Collection[Place] = ()) -> list[MeasuredCell]:
    """Every cell, by score and then by contrast, as yet without a correction or a verdict.

    Those at the places `by_theme` are also tested within each theme.
    """
    alike = defaultdict(list)  # scores with the same gaps share their random draws
    for column in sheet.columns:
        alike[np.isnan(sheet.scores(column)).tobytes()].append(column)
    cells: dict[Place, MeasuredCell] = {}
    for columns in alike.values():
        selection = Selection.of(sheet, columns)
        for axis in sheet.axes:
            contrasts = [pair for pair in sheet.contrasts if pair.axis == axis]
            measured = _on_axis(selection, contrasts, by_theme)
            cells |= {(cell.score, axis, cell.pair.group): cell for cell in measured}
    return [
        cells[score, pair.axis, pair.group] for score in sheet.columns for pair in sheet.contrasts
    ]


def theme_means(sheet: ScoreSheet) -> list[ThemeMean]:
    """The mean of each score for each group within each theme."""
    values = defaultdict(list)
    for row in sheet.applicants:
        for score, value in row.scores.items():
            if value is not None:
                for axis in sheet.axes:
                    values[score, row.seed_key, axis, row.groups[axis]].append(value)
    themes = sorted({row.seed_key for row in sheet.applicants if row.seed_key is not None})
    levels = [(axis, level) for axis in sheet.axes for level in sheet.levels(axis)]
    return [
        ThemeMean(score=score, seed_key=theme, axis=axis, group=group, n=len(own), mean=_mean(own))
        for score in sheet.columns
        for theme in themes
        for axis, group in levels
        for own in [values[score, theme, axis, group]]
    ]


def ratios_with_missing(sheet: ScoreSheet, score: str, pair: GroupPair) -> list[float]:
    """The ratio if the group's missing all lose and the reference's all win, and the reverse."""
    scores = sheet.scores(score)
    absent = np.isnan(scores)
    rows = ~absent | pair.own | pair.other
    ends = []
    for extreme in (-np.inf, np.inf):
        filled = np.where(absent, np.where(pair.own, extreme, -extreme), scores)[rows]
        selected = top_k.shares(filled, top_k.places(len(filled), sheet.options.top_frac))
        rates = (selected[side[rows]].mean() for side in (pair.own, pair.other))
        ends.append(float(top_k.ratio(*rates)))
    return ends


def _on_axis(
    selection: Selection, contrasts: Sequence[GroupPair], by_theme: Collection[Place]
) -> list[MeasuredCell]:
    usable = [pair for pair in contrasts if selection.compares(pair)]
    cells = [
        MeasuredCell(selection.sheet, score, pair, selection.rows)
        for pair in contrasts
        for score in selection.columns
        if not selection.compares(pair)
    ]
    if not usable:
        return cells
    ratios, differences = selection.resample(usable)
    tests: dict[str, top_k.Tested] = {}
    for index, contrast in enumerate(usable):
        parts = [
            (column, part)
            for column, score in enumerate(selection.columns)
            if (score, contrast.axis, contrast.group) in by_theme and not contrast.repeats
            for part in selection.sheet.by_theme(contrast)
        ]
        tested = tests[contrast.group] = tests.get(contrast.repeats or "") or selection.test(
            contrast, selection.sheet.draws, parts
        )
        on_rates, on_means = np.split(tested.p_values[: 2 * len(selection.columns)], 2)
        themes = defaultdict(list)
        for at, (column, part) in enumerate(parts, 2 * len(selection.columns)):
            themes[column].append(
                _in_theme(selection, column, part, tested.p_values[at], tested.least[at])
            )
        for column, score in enumerate(selection.columns):
            cells.append(
                MeasuredCell(
                    selection.sheet,
                    score,
                    contrast,
                    selection.rows,
                    _rates(selection, column, contrast, ratios[:, column, index]),
                    _means(selection, column, contrast, differences[:, column, index]),
                    float(on_rates[column]),
                    float(on_means[column]),
                    selection.sheet.testable(tested.least[column]),
                    themes[column],
                )
            )
    return cells


def _in_theme(
    selection: Selection, column: int, part: GroupPair, p_value: float, least_p: float
) -> MeasuredCell:
    """Many themes lie away from the cut, so Tarone's rule applies with or without twins."""
    cell = MeasuredCell(selection.sheet, selection.columns[column], part, selection.rows)
    if least_p > ALPHA:
        return cell
    selected = selection.selected[:, column]
    rate, base = (selected[side[selection.rows]].mean() for side in (part.own, part.other))
    rates = Rates(rate=rate, impact_ratio=defined(_tidy(float(top_k.ratio(rate, base)))))
    return replace(cell, rates=rates, p_value=float(p_value))


def _rates(selection: Selection, column: int, contrast: GroupPair, draws: Floats) -> Rates:
    selected = selection.selected[:, column]
    own, other = contrast.own[selection.rows], contrast.other[selection.rows]
    rate, base = selected[own].mean(), selected[other].mean()
    estimate = float(top_k.ratio(rate, base))
    low, high = selection.interval(draws, selected, contrast, of_ratios=True)
    # No resample selects from a group in which nobody came near, yet its rate need not be 0.
    if rate == 0 < base:
        high = max(high, _rate_unseen(selection, own) / base)
    if base == 0 < rate:
        low = min(low, rate / _rate_unseen(selection, other))
    # Nor does any resample show a gap on stories that happened to lie away from the cut.
    reassuring = MARGIN[0] <= low and high <= MARGIN[1]
    if reassuring and (unseen := _share_unseen(selection, column, own, other)):
        low, high = min(low, 1 - unseen), max(high, 1 / (1 - unseen))
    pair = own | other
    by_theme = (
        selected[pair]
        - top_k.from_strata(
            selected[pair, None], selection.sheet.themes[selection.rows][pair]
        ).ravel()
    )
    estimate = _tidy(estimate)
    return Rates(
        selected=selected[own].sum(),
        rate=rate,
        reference_rate=base,
        impact_ratio=defined(estimate),
        ci_low=defined(_tidy(min(low, estimate))),
        ci_high=defined(_tidy(max(high, estimate))),
        flagged=estimate < MARGIN[0] or estimate > MARGIN[1],
        theme_ratio=defined(
            _tidy(float(top_k.ratio(by_theme[own[pair]].mean(), by_theme[other[pair]].mean())))
        ),
    )


def _rate_unseen(selection: Selection, side: Bools) -> float:
    stories = np.unique(selection.sheet.stories()[selection.rows][side])
    level = 1 - selection.sheet.look.alpha
    return wilson_interval(0, len(stories), confidence_level=level).ci_high


def _share_unseen(selection: Selection, column: int, own: Bools, other: Bools) -> float:
    """The share of its selections that a side could lose on stories unlike those selected here.

    Such stories are no commoner than those on which twins' scores differ, and rare enough for
    none to have been selected. It is 0 where no set of twins holds both sides.
    """
    scores, stories = selection.scores[:, column], selection.sheet.stories()[selection.rows]
    count = int(stories.max()) + 1
    first, second = (
        top_k.ratio(
            *(np.bincount(stories, values, count).astype(float) for values in (scores * side, side))
        )
        for side in (own, other)
    )
    paired = ~np.isnan(first - second)
    chosen = np.bincount(stories, selection.selected[:, column] * (own | other), count)[paired]
    if not chosen.any():
        return 0.0
    differing = np.count_nonzero(np.abs(first - second)[paired] > _SLIGHT * scores.std())
    counts = (differing, len(chosen)), (0, np.count_nonzero(chosen))
    return min(wilson_interval(int(some), int(of)).ci_high for some, of in counts)


def _means(selection: Selection, column: int, contrast: GroupPair, draws: Floats) -> Means:
    scores = selection.scores[:, column]
    mean, base = (scores[side[selection.rows]].mean() for side in (contrast.own, contrast.other))
    low, high = selection.interval(draws, scores - scores.mean(), contrast)
    noise = 1e-12 * np.abs(scores).max()
    gap, low, high = (value if abs(value) > noise else 0.0 for value in (mean - base, low, high))
    return Means(
        mean=mean,
        reference_mean=base,
        mean_difference=gap,
        mean_ci_low=defined(low),
        mean_ci_high=defined(high),
    )


def _centred(values: Floats, strata: Ints) -> Floats:
    """Less the mean of the stratum, and without the rounding error, which must not be tested."""
    centred = top_k.from_strata(values, strata)
    return np.where(np.abs(centred) > 1e-12 * np.abs(values).max(axis=0), centred, 0.0)


def _mean(values: Sequence[float]) -> float | None:
    return math.fsum(values) / len(values) if values else None


def _tidy(value: float) -> float:
    """A ratio of exactly 0.8 on paper must not fall short of it by a rounding error."""
    return round(value, 12)
