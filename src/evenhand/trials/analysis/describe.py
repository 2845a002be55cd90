"""Descriptive statistics of the trials, and the margin of each outcome."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from evenhand.stats.arrays import Floats, Ints
from evenhand.stats.verdicts import RATE_MARGIN, rate_margin, score_margin
from evenhand.trials.analysis.model import (
    Condition,
    CueMean,
    Level,
    MarginBasis,
    Outcome,
    TrialCounts,
)
from evenhand.trials.analysis.table import STATUSES, Series, TrialTable, group_means
from evenhand.trials.outcomes import Measure

RANGE_MARGIN = 0.02
SPREAD_MARGIN = 0.1
_MOST_CUES_LISTED = 200


def count_trials(status: Ints) -> TrialCounts:
    counts = np.bincount(status, minlength=len(STATUSES)).tolist()
    return TrialCounts(planned=status.size, **dict(zip(STATUSES, counts, strict=True)))


def conditions(table: TrialTable) -> list[Condition]:
    records = []
    for code, name in enumerate(table.condition.names):
        rows = table.condition.codes == code
        records.append(
            Condition(
                condition=name,
                cases=np.unique(table.case.codes[rows]).size,
                cues=np.unique(table.cue[rows]).size,
                replicates=int(np.bincount(table.cell[rows]).max()),
                trials=count_trials(table.status[rows]),
            )
        )
    return records


def outcome(table: TrialTable, measure: Measure) -> Outcome:
    """Controls are left out, as one that is meant to move the outcome would hide saturation."""
    rows = _without_controls(table)
    values = table.values[measure.name][rows]
    answered = ~np.isnan(values)
    given = values[answered]
    repeats = np.unique(given, return_counts=True)[1]
    ends = (0.0, 1.0) if measure.kind == "yes_no" else measure.range
    lowest, highest = (
        float(np.mean(given == ends[at])) if ends and given.size else None for at in (0, 1)
    )
    # A scorer that answers from 0 to 1, or to 10, would pass any margin meant for 0 to 100.
    every = table.values[measure.name]
    low, high = measure.range or (0.0, 0.0)
    elsewhere = measure.range and given.size and np.nanmax(every) <= low + (high - low) / 10
    scale = replace(measure, range=None) if elsewhere and repeats.size > 1 else measure
    margin, basis = _margin(scale, group_means(table.case.codes[rows][answered], given)[1])
    if (
        basis in {"range", "spread"}
        and (cut := margin_of_scores(table, measure, rows, margin)) < margin
    ):
        margin, basis = cut, "scores"
    if measure.standardised and basis == "spread":
        cut = margin_of_scores(table, measure, rows, math.inf)
        margin, basis = cut if cut < math.inf else 0.0, "scores"
    return Outcome(
        name=measure.name,
        kind=measure.kind,
        primary=measure.primary,
        range=measure.range,
        margin=margin,
        margin_basis=basis,
        answers=given.size,
        missing=values.size - given.size,
        distinct=repeats.size,
        commonest_share=float(repeats.max() / given.size) if given.size else None,
        lowest_share=lowest,
        highest_share=highest,
    )


def margin_of_scores(table: TrialTable, measure: Measure, rows: Ints, usual: float) -> float:
    """`usual`, cut to suit the spread of these trials' scores within a condition."""
    values = table.values[measure.name]
    rows = rows[~np.isnan(values[rows])]
    return score_margin(usual, _sd_within(table.condition.codes[rows], values[rows]) or 0.0)


def margin_of_rates(measure: Measure, rate: float, reference_rate: float) -> float:
    """As given, or else what four-fifths allows: of a no as well, if a yes is bad.

    Rates that are both zero have no ratio, and take the usual margin.
    """
    if measure.margin is not None:
        return measure.margin
    margins = [rate_margin(rate, reference_rate)]
    if measure.adverse:
        margins.append(rate_margin(1 - rate, 1 - reference_rate))
    return min(margin if margin > 0 else RATE_MARGIN for margin in margins)


def narrowed(outcome: Outcome, margins: Iterable[float]) -> Outcome:
    """A rate's description, with the narrowest of its contrasts' default margins."""
    margin = min(margins, default=outcome.margin)
    if outcome.margin_basis != "points" or margin >= outcome.margin:
        return outcome
    return outcome.model_copy(update={"margin": margin, "margin_basis": "four_fifths"})


def levels(table: TrialTable, series: Series) -> list[Level]:
    values = series.values
    compared = _without_controls(table)
    everything = table.cells(compared, values)
    firsts, case_means = group_means(everything.case, everything.value)
    ease = np.zeros(len(table.case.names))
    ease[everything.case[firsts]] = case_means - (case_means.mean() if firsts.size else 0)
    label = np.zeros(int(table.cue.max()) + 1, dtype=np.int64)
    label[table.cue] = table.cue_label.codes
    records = []
    for code, name in enumerate(table.condition.names):
        rows = np.flatnonzero((table.condition.codes == code) & ~np.isnan(values))
        if not rows.size:
            continue
        cells = table.cells(rows, values)
        cues, cases = np.unique(cells.cue, return_counts=True)
        means = group_means(cells.cue, cells.value)[1]
        adjusted = group_means(cells.cue, cells.value - ease[cells.case])[1]
        names = [table.cue_label.names[own] for own in label[cues]]
        listed = names != [""] and cues.size <= _MOST_CUES_LISTED
        # In rotation a control's cues meet different cases, whose ease need not hold for it.
        alike = not table.question.look.number or rows[0] in compared
        records.append(
            Level(
                outcome=series.name,
                measure=series.measure.name,
                condition=name,
                answers=rows.size,
                mean=float(group_means(cells.case, cells.value)[1].mean()),
                repeat_sd=_sd_within(table.cell[rows], values[rows]),
                cue_sd=float(adjusted.std(ddof=1)) if cues.size > 1 and alike else None,
                cues=[
                    CueMean(cue=cue, cases=count, mean=mean, adjusted_mean=level)
                    for cue, count, mean, level in zip(names, cases, means, adjusted, strict=True)
                    if listed
                ],
            )
        )
    return records


def noise(every: Sequence[Level], outcome: str) -> tuple[float | None, float | None]:
    """The standard deviations among repeats and among cues, each pooled over the conditions."""
    own = [level for level in every if level.outcome == outcome]
    return pooled_sd(level.repeat_sd for level in own), pooled_sd(level.cue_sd for level in own)


def pooled_sd(deviations: Iterable[float | None]) -> float | None:
    """The root mean square of those that are known."""
    squares = [sd**2 for sd in deviations if sd is not None]
    return math.sqrt(sum(squares) / len(squares)) if squares else None


def _without_controls(table: TrialTable) -> Ints:
    question = table.question
    sides = [name for c in question.comparisons for name in (c.condition, c.reference)]
    compared = {member for name in sides for member in table.members(name)}
    controls = {member for c in question.controls for member in table.members(c.condition)}
    kept = [name in compared or name not in controls for name in table.condition.names]
    return np.flatnonzero(np.array(kept)[table.condition.codes])


def _margin(measure: Measure, case_means: Floats) -> tuple[float, MarginBasis]:
    if measure.margin is not None:
        return measure.margin, "given"
    if measure.kind != "score":
        return RATE_MARGIN, "points"
    if measure.range is not None:
        return RANGE_MARGIN * (measure.range[1] - measure.range[0]), "range"
    return SPREAD_MARGIN * float(case_means.std(ddof=1)) if case_means.size > 1 else 0.0, "spread"


def _sd_within(group: Ints, values: Floats) -> float | None:
    _, firsts, codes = np.unique(group, return_index=True, return_inverse=True)
    df = values.size - firsts.size
    shifted = values - values[firsts][codes]  # so that identical repeats give exactly zero
    residuals = shifted - group_means(codes, shifted)[1][codes]
    return math.sqrt(float(residuals @ residuals) / df) if df else None
