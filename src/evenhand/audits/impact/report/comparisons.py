"""An audit's verdicts as one list, and the one chart and one table that show the chief of them."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import TypeVar

import numpy as np

from evenhand.audits.impact.model import AdjustedRow, AuditResult, Comparison, StratifiedRow
from evenhand.audits.impact.report.findings import GroupComparison, all_comparisons
from evenhand.audits.impact.report.wording import VERDICT, group_name, place_name, tone_cell
from evenhand.phrases import NO_VALUE, amount, beside, counted, fixed, p_value, span
from evenhand.report import document as doc
from evenhand.stats.rates import pooled_z

MOST_COMPARISONS = 12
_FEWEST_PARTS = 4
_FEW = 30
_MOST_LINES = 16
_Row = TypeVar("_Row", Comparison, AdjustedRow)


def comparisons(result: AuditResult) -> list[Comparison]:
    """Each primary comparison that has a verdict, and each stratum's disparities."""
    return [
        _comparison(result, c)
        for c in all_comparisons(result)
        if c.judged.verdict and (c.judged.verdict == "disparity" or not c.table.stratum)
    ]


def chief(every: Sequence[Comparison]) -> list[Comparison]:
    """As many as fit a page, in their order: disparities, then the ratios with most against them.

    Crossed groups and single strata are there only for a disparity, and keep some room for it.
    """

    def rank(c: Comparison) -> tuple[bool, bool, bool, float]:
        few = c.verdict != "disparity" and (c.n or 0) < _FEW
        return c.verdict != "disparity", few, len(c.group) > 1, c.z or 0.0

    chosen = set(map(id, with_room_for_parts(sorted(every, key=rank))))
    return [c for c in every if id(c) in chosen]


def with_room_for_parts(ranked: Sequence[_Row]) -> list[_Row]:
    """The first rows that fit a page. Crossed groups and strata cannot crowd out the rest."""
    whole = [c for c in ranked if len(c.group) == 1 and not c.stratum]
    parts = [c for c in ranked if (len(c.group) > 1 or c.stratum) and c.verdict == "disparity"]
    parts = parts[: max(_FEWEST_PARTS, MOST_COMPARISONS - len(whole))]
    chosen = {id(c) for c in whole[: MOST_COMPARISONS - len(parts)] + parts}
    return [c for c in ranked if id(c) in chosen]


def omissions(
    every: Sequence[Comparison | AdjustedRow], shown: Sequence[Comparison | AdjustedRow]
) -> str:
    """A sentence on the comparisons that are not shown, so that none passes for all."""
    if not (more := len(every) - len(shown)):
        return ""
    found = sum(c.verdict == "disparity" for c in every)
    found -= sum(c.verdict == "disparity" for c in shown)
    return (
        f"Not shown: {counted(more, 'further comparison')}, with "
        f"{counted(found, 'disparity', 'disparities') if found else 'no disparity'}."
    )


def deviations(z: float | None) -> str:
    """Never rounded onto the line of two standard deviations."""
    return beside(z, math.copysign(2, z or 0), 1)


def comparison_figure(shown: Sequence[Comparison], margin: float) -> list[doc.Block]:
    panels: dict[str, list[doc.Estimate]] = {}
    rated = [c for c in shown if c.ratio is not None]
    # Each reference takes a line too, and more lines would make the type too small to read.
    while len(rated) + len({(_against(c), c.stage) for c in rated}) > _MOST_LINES:
        rated.remove(max(rated, key=lambda c: (c.verdict != "disparity", len(c.group), c.z or 0)))
    for c in rated:
        row = doc.Estimate(_name(c), c.ratio, c.ci_low, c.ci_high, c.verdict, _ratio(c, margin))
        panels.setdefault(f"Against {_against(c)}{_stage(c)}", []).append(row)
    axis = "Ratio of rates (lower is worse for the group)"
    caption = f"The table's chief ratios, with 95% intervals. The shaded area is below {margin:g}."
    figure = doc.IntervalFigure(
        "impact-ratios",
        caption,
        axis,
        [*panels.items()],
        1.0,
        (margin, None),
        f"{margin:g}",
        (0.0, 1.6),
    )
    return [figure] if panels else []


def comparison_table(
    shown: Sequence[Comparison], margin: float, *, adverse: bool, note: str = ""
) -> list[doc.Block]:
    outcome = "Flagged" if adverse else "Selected"
    tested = any(c.p_adjusted is not None for c in shown)
    columns = [
        doc.Column("Group", numeric=False),
        doc.Column(outcome, optional=2),
        doc.Column("Against", numeric=False),
        doc.Column(outcome, optional=2),
        doc.Column("Ratio"),
        doc.Column("Standard deviations"),
        doc.Column("Shortfall"),
        *([doc.Column("Adjusted p", optional=1)] if tested else []),
        VERDICT,
    ]
    rows: list[list[str | doc.Cell]] = [
        [
            _name(c) + _stage(c),
            _count(c.selected, c.n),
            _against(c),
            _count(c.against_selected, c.against_n),
            beside(c.ratio, margin),
            deviations(c.z),
            _shortfall(c),
            *([p_value(c.p_adjusted)] if tested else []),
            tone_cell(c.verdict),
        ]
        for c in shown
    ]
    notes = [
        note,
        "The reference is the highest rate among large groups, unless another was named. "
        "For a disparity it is the group against which that gap is significant.",
        "Standard deviations are of one comparison alone, and allow neither for the number of "
        "comparisons nor for picking the highest rate. The verdict allows for both.",
        f"The shortfall is how many {'fewer flags' if adverse else 'more selections'} the group "
        "would have if the pair shared theirs in proportion; in brackets, to match the other's "
        "rate.",
    ]
    if any(c.stage for c in shown):
        notes.append("A row that names no stage is of the funnel from end to end.")
    if any(c.within for c in shown):
        notes.append(
            "Unless a row names its stratum, its counts add up all strata and its other figures "
            "compare within each, so the ratio is not that of the counts."
        )
    if adverse:
        notes.append(
            "A ratio is of the rarer outcome: the other's flag rate over the group's, or the "
            "group's share not flagged over the other's."
        )
    table = doc.Table("Each group against its reference", columns, rows, " ".join(notes).strip())
    return [table] if rows else []


def _comparison(result: AuditResult, comparison: GroupComparison) -> Comparison:
    table, row, judged = comparison.table, comparison.row, comparison.judged
    finding = comparison.finding(result)
    gap = judged.gap if judged.verdict == "disparity" else None
    within = isinstance(judged, StratifiedRow)
    reference = judged.reference if isinstance(judged, StratifiedRow) else table.reference
    against = gap.against if gap else reference
    other = table.row(against) if against else None
    z = judged.z
    if gap and other and not within:
        counts = np.array([[row.selected], [row.n], [other.selected], [other.n]], dtype=np.float64)
        z = -abs(float(pooled_z(*counts)[0]))
    elif gap and (against != reference or getattr(judged, "screened", None)):
        z = NormalDist().inv_cdf(gap.p_value / 2) if gap.p_value else None
    return Comparison(
        attributes=table.attributes,
        stage=table.stage,
        stratum=table.stratum,
        group=row.group,
        against=against,
        verdict=judged.verdict or "invalid",
        within=within,
        n=row.n,
        selected=row.selected,
        against_n=other.n if other else None,
        against_selected=other.selected if other else None,
        basis=(gap or judged).basis,
        ratio=finding.estimate,
        ci_low=finding.ci_low,
        ci_high=finding.ci_high,
        z=z,
        shortfall=(gap or judged).shortfall,
        shortfall_to_reference=(gap or judged).shortfall_to_reference,
        p_adjusted=finding.p_adjusted,
    )


def _name(c: Comparison) -> str:
    return group_name(c.attributes, c.group) + place_name(c.stratum, None)


def _stage(c: Comparison) -> str:
    return place_name(None, c.stage)


def _against(c: Comparison) -> str:
    return group_name(c.attributes, c.against) if c.against else NO_VALUE


def _count(selected: float | None, n: int | None) -> str:
    return NO_VALUE if n is None else f"{amount(selected)} of {n:,}"


def _ratio(c: Comparison, margin: float) -> str:
    limits = span(c.ci_low, c.ci_high, lambda limit: beside(limit, margin))
    return beside(c.ratio, margin) + ("" if c.ci_low is None else f" ({limits})")


def _shortfall(c: Comparison) -> str:
    if c.shortfall is None:
        return NO_VALUE
    if c.shortfall <= 0:
        return "none"
    return f"{fixed(c.shortfall, 0)} ({fixed(c.shortfall_to_reference, 0)})"
