"""The tables and figure that show one family of impact ratios."""

import math
from collections.abc import Sequence

from evenhand.audits.impact.presentation.wording import (
    GROUP,
    VERDICT,
    gap_evidence,
    marked,
    ratio,
    ratio_span,
    ratio_text,
    row_label,
    row_tone,
    stratum_name,
    table_name,
    tone_cell,
    verb,
    yes_no,
)
from evenhand.audits.impact.result import AuditResult, ImpactTable, Row
from evenhand.phrases import NO_VALUE, amount, beside, fixed, p_value, people, percent
from evenhand.report.document import Cell, Column, Estimate, IntervalFigure, Table

SHORTFALLS = ("Shortfall, total fixed", "Shortfall to reference rate")
_MOST_IN_FIGURE = 40


def rates_table(result: AuditResult, table: ImpactTable) -> Table:
    adverse = result.outcome.adverse
    judged = any(row.verdict for row in table.rows)
    columns = [
        GROUP,
        Column("People"),
        Column(verb(result).capitalize(), optional=3),
        Column("Rate"),
        Column("Impact ratio"),
        Column("95% interval", optional=2 * adverse),
        Column("Below 4/5", optional=2 * judged),
        *([Column("Flag ratio"), Column("Its 95% interval", optional=2)] * adverse),
        Column("p", optional=4),
        *([Column("Adjusted p", optional=1), VERDICT] * judged),
    ]

    def cells(row: Row) -> list[str | Cell]:
        flags = [ratio(row.adverse_ratio), ratio_span(row.adverse_ci_low, row.adverse_ci_high)]
        verdict: list[str | Cell] = [p_value(row.p_adjusted), tone_cell(row_tone(table, row))]
        return [
            marked(row_label(table.attributes, row.group), _marks(table, row)),
            amount(row.n),
            amount(row.selected),
            percent(row.rate),
            ratio(row.impact_ratio),
            ratio_span(row.ci_low, row.ci_high),
            yes_no(row.below_four_fifths),
            *flags * adverse,
            p_value(row.z_p if row.fisher_p is None else row.fisher_p),
            *verdict * judged,
        ]

    caption = f"{'Flag' if adverse else 'Selection'} rates by {table_name(table.attributes)}"
    caption += f" in {stratum_name(table.stratum)}" if table.stratum else ""
    if table.reference and len(table.rows) > 1:
        caption += f", compared with {row_label(table.attributes, table.reference)}"
    return Table(caption, columns, [cells(row) for row in table.rows], _note(result, table))


def tests_table(table: ImpactTable) -> Table:
    titles = (
        "Standard deviations",
        "Mid-p",
        "Holm p",
        *SHORTFALLS,
        "Swaps to cross 4/5",
        "Flips across p = 0.05",
        "Detectable ratio",
    )
    rows = [
        [
            row_label(table.attributes, row.group),
            beside(row.z, math.copysign(2, row.z or 0)),
            *map(p_value, (row.mid_p, row.p_holm)),
            fixed(row.shortfall, 1),
            fixed(row.shortfall_to_reference, 1),
            *_fragility(row),
            ratio(row.detectable),
        ]
        for row in table.rows
        if row.group != table.reference
    ]
    reversible = [
        row_label(table.attributes, row.group)
        for row in table.rows
        if row.below_four_fifths and row.fragility and row.fragility.one_swap_reverses
    ]
    note = "Selecting one different person would put the group ahead of the reference: "
    return Table(
        f"Further tests by {table_name(table.attributes)}",
        [GROUP, *map(Column, titles)],
        rows,
        note + "; ".join(reversible) + "." if reversible else "",
    )


def ratio_figure(
    name: str, result: AuditResult, tables: Sequence[ImpactTable]
) -> list[IntervalFigure]:
    """One figure for the tables, or none if they hold no ratio."""
    tables = [table for table in tables if table.reason is None]
    rows = [row for table in tables for row in table.rows]
    on_flags = any(row.basis == "adverse" for row in rows)
    largest = sorted(rows, key=lambda row: (row.verdict != "disparity", -row.n))[:_MOST_IN_FIGURE]

    def estimate(table: ImpactTable, row: Row) -> Estimate:
        text = "reference" if row.group == table.reference else ratio_text(*row.judged)
        label = row_label(table.attributes, row.group)
        return Estimate(label, *row.judged, row_tone(table, row), text)

    panels = [
        (
            f"By {table_name(table.attributes)}",
            [
                estimate(table, row)
                for row in table.rows
                if row in largest or row.group == table.reference
            ],
        )
        for table in tables
    ]
    caption = (
        "Each group against its reference, with a 95% interval. The shaded area is below "
        "four-fifths. An interval that crosses the dashed line leaves open on which side the true "
        "ratio lies."
    )
    if len(rows) > _MOST_IN_FIGURE:
        caption += f" Of {len(rows):,} groups, the largest and those with a disparity are drawn."
    axis = "Impact ratio: the group's selection rate over the reference's"
    if result.outcome.adverse:
        axis = "Impact ratio: the group's share not flagged over the reference's"
    if on_flags:
        axis = "Ratio on the rarer outcome (lower is worse for the group)"
    return [ratio_plot(name, caption, axis, panels, result.method.margin)] if rows else []


def ratio_plot(
    name: str,
    caption: str,
    axis: str,
    panels: Sequence[tuple[str, Sequence[Estimate]]],
    margin: float,
) -> IntervalFigure:
    return IntervalFigure(
        name, caption, axis, panels, 1.0, (margin, None), "four-fifths", limits=(0.0, 1.6)
    )


def _fragility(row: Row) -> list[str]:
    if (found := row.fragility) is None:
        return [NO_VALUE] * 2
    swaps = found.swaps_to_four_fifths if row.below_four_fifths else found.swaps_to_fail
    return [amount(swaps), amount(found.flips_across_significance)]


def _marks(table: ImpactTable, row: Row) -> str:
    return "*" * row.small + "†" * row.underpowered + "‡" * _against_another(table, row)


def _against_another(table: ImpactTable, row: Row) -> bool:
    return row.gap is not None and row.gap.against != table.reference


def _note(result: AuditResult, table: ImpactTable) -> str:
    notes = list(dict.fromkeys(filter(None, [table.reason, *(row.reason for row in table.rows)])))
    if table.unknown:
        rate = percent(table.unknown_selected / table.unknown)
        notes.append(
            f"Unknown, and not in this table: {people(table.unknown)}, {rate} {verb(result)}."
        )
    if result.outcome.adverse:
        notes.append(
            "The impact ratio compares the shares not flagged, as the rule defines it. The flag "
            "ratio is the reference's flag rate over the group's."
        )
    if any(row.small for row in table.rows):
        notes.append(f"* Under {result.method.min_share * 100:g}% of the table.")
    if any(row.underpowered for row in table.rows):
        notes.append("† Underpowered: fewer than 30 people.")
    for row in table.rows:
        if row.gap is not None and _against_another(table, row):
            notes.append(
                f"‡ {row_label(table.attributes, row.group)} has a significant gap against "
                f"{row_label(table.attributes, row.gap.against)}: a ratio of "
                f"{ratio(row.gap.ratio)} {gap_evidence(row.gap)}."
                + " Its verdict rests on that gap."
                * (row.verdict == "disparity")
            )
    return " ".join(notes)
