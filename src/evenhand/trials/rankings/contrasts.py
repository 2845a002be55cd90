"""Each group against a reference, given position and case, with its verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from evenhand.stats.arrays import Floats
from evenhand.stats.multiplicity import benjamini_hochberg, holm
from evenhand.stats.within_sets import WithinSets
from evenhand.trials.analysis.contrasts import (
    adjusted,
    overruled,
    plain_verdict,
    unless_strata_cancel,
)
from evenhand.trials.analysis.records import Contrast, ControlCheck
from evenhand.trials.outcomes import Comparison, Measure, Question
from evenhand.trials.rankings.entries import Rows
from evenhand.trials.rankings.records import RankingTable

SATURATED = 0.95


@dataclass(frozen=True, slots=True)
class Series:
    """One measure in the rankings of one table. A missing value is NaN."""

    measure: Measure
    values: Floats
    rows: Rows
    table: RankingTable


def contrasts(
    every: Sequence[Series],
    groups: Sequence[str],
    question: Question,
    controls: Sequence[ControlCheck],
) -> list[Contrast]:
    """Primary findings first, adjusted by Holm; then exploratory ones, by Benjamini-Hochberg.

    With no comparisons in the question, the reference is the group that comes first most often.
    The data chose it, so every pair of groups is then in the family, though not in the result.
    """
    shown = question.comparisons or _against_highest(every[0].table)
    unshown = []
    if shown and not question.comparisons:
        others = [comparison.condition for comparison in shown]
        unshown = [Comparison(*pair) for pair in combinations(others, 2)]
    family = [*shown, *unshown]
    drafts = [d for series in every for d in _drafts(series, groups, family, question)]
    hidden = {(comparison.condition, comparison.reference) for comparison in unshown}
    found, statuses = [], {control.status for control in controls}
    for primary, method in ((True, holm), (False, benjamini_hochberg)):
        own = [draft for draft in drafts if draft.primary == primary]
        for draft, p in zip(own, adjusted([d.p_value for d in own], method), strict=True):
            if (draft.condition, draft.reference) not in hidden:
                plain = plain_verdict(draft, p)
                ruling, reason = overruled(draft, plain, statuses, flaw=draft.reason)
                update = {"p_adjusted": p, "verdict": ruling, "reason": reason}
                found.append(draft.model_copy(update=update))
    return unless_strata_cancel(found)


def is_saturated(table: RankingTable) -> bool:
    return max(table.decided_by_position or 0, table.decided_by_case or 0) >= SATURATED


def _against_highest(table: RankingTable) -> list[Comparison]:
    highest = max(table.rows, key=lambda row: row.first_rate or 0.0).condition
    return [Comparison(row.condition, highest) for row in table.rows if row.condition != highest]


def _drafts(
    series: Series, groups: Sequence[str], family: Sequence[Comparison], question: Question
) -> Iterator[Contrast]:
    """`cases` counts rankings, and `reason` is any fault of the design, until they are judged."""
    measure, rows, stratum = series.measure, series.rows, series.table.stratum
    known = ~np.isnan(series.values)
    used, values = rows.where(known), series.values[known]
    model = None
    if known.any():
        model = WithinSets(values, used.trial, used.group, given=used.given(), units=used.cue)
    count = len(groups) + 1
    shown, answered = (np.bincount(one.group, minlength=count) for one in (rows, used))
    means = np.bincount(used.group, values, count) / np.maximum(answered, 1)
    missing = 1 - answered / np.maximum(shown, 1)
    cues = np.array([np.unique(rows.cue[rows.group == at]).size for at in range(count)])
    low, high = measure.range or (0.0, 1.0)
    leading = measure.primary and stratum is None
    for comparison in family:
        own, other = (
            _weights(name, groups, question)
            for name in (comparison.condition, comparison.reference)
        )
        if not (shown[own > 0].all() and shown[other > 0].all()):
            continue
        primary = leading and comparison.primary
        record = Contrast(
            outcome=measure.name,
            measure=measure.name,
            condition=comparison.condition,
            reference=comparison.reference,
            primary=primary,
            stratum=stratum,
            margin=measure.margin or 0.0,
            cases=series.table.rankings,
            cues=(int(cues[own > 0].sum()), int(cues[other > 0].sum())),
            missing_share=float(missing[own + other > 0].max()),
        )
        tests = sum(one.primary for one in family) if primary else len(family)
        gap = model.gap(own - other, family=tests) if model else None
        if gap is None:
            yield record.model_copy(update={"reason": "confounded"})
            continue
        down, up = missing * (low - means), missing * (high - means)
        saturated = is_saturated(series.table)
        yield record.model_copy(
            update={
                "estimate": gap.estimate,
                "ci_low": max(gap.ci_low, min(gap.estimate, low - high)),
                "ci_high": min(gap.ci_high, max(gap.estimate, high - low)),
                "p_value": gap.p_value,
                "detectable": None if saturated or gap.detectable > high - low else gap.detectable,
                "standard_error": gap.standard_error,
                "df": gap.df,
                "mean": float(own @ means),
                "reference_mean": float(other @ means),
                "worst_low": gap.estimate + float(own @ down - other @ up),
                "worst_high": gap.estimate + float(own @ up - other @ down),
                "reason": "saturated" if saturated else None,
            }
        )


def _weights(name: str, groups: Sequence[str], question: Question) -> Floats:
    """A union weighs its groups equally. The last place is for those of unknown group."""
    members = question.unions.get(name, [name])
    return np.array([*((group in members) / len(members) for group in groups), 0.0])
