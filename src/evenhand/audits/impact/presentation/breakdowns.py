"""The report's sections on strata, stages and unknowns."""

from collections.abc import Sequence
from itertools import groupby

from evenhand.audits.impact.presentation.tables import (
    SHORTFALLS,
    rates_table,
    ratio_figure,
    ratio_plot,
)
from evenhand.audits.impact.presentation.wording import (
    GROUP,
    VERDICT,
    gap_evidence,
    group_name,
    marked,
    ratio,
    ratio_span,
    ratio_text,
    row_label,
    stratum_name,
    table_name,
    tone_cell,
    verb,
    within,
)
from evenhand.audits.impact.result import AuditResult, ImpactTable, Row, Stratified
from evenhand.phrases import NO_VALUE, amount, counted, fixed, p_value, percent
from evenhand.report.document import Block, Cell, Column, Estimate, Paragraph, Section, Table

_MOST_IN_FULL = 8
_MOST_LISTED = 25


def combined_figure(name: str, result: AuditResult, findings: Sequence[Stratified]) -> list[Block]:
    panels = [
        (
            f"By {table_name(attributes)}, against {row_label(attributes, reference)}",
            [
                Estimate(one.group[0], *one.judged, one.verdict or "plain", ratio_text(*one.judged))
                for one in alike
            ],
        )
        for (attributes, reference), alike in groupby(
            findings, lambda f: (f.attributes, f.reference)
        )
        if len(attributes) == 1
    ]
    caption = (
        f"Each group against its reference{within(result)}, with a 95% interval. The shaded area "
        "is below four-fifths."
    )
    axis = "Combined ratio (lower is worse for the group)"
    return [ratio_plot(name, caption, axis, panels, result.method.margin)] if panels else []


def combined_tables(
    result: AuditResult, findings: Sequence[Stratified]
) -> tuple[list[Block], list[Block]]:
    """The main table of each attribute, and its further tests."""
    main: list[Block] = []
    further: list[Block] = []
    for attributes, alike in groupby(findings, lambda finding: finding.attributes):
        found = list(alike)
        reference = found[0].reference
        labels = [
            marked(row_label(attributes, one.group), "*" * one.small)
            + f" (against {row_label(attributes, one.reference)})" * (one.reference != reference)
            for one in found
        ]
        measure = "Ratio" if result.outcome.adverse else "Impact ratio"
        columns = [GROUP, Column(measure), Column("95% interval"), Column("p", optional=2)]
        columns += [Column("Adjusted p"), VERDICT]
        rows: list[list[str | Cell]] = [
            [
                label,
                ratio(one.judged[0]),
                ratio_span(*one.judged[1:]),
                p_value(one.p_value),
                p_value(one.p_adjusted),
                tone_cell(one.verdict or "plain"),
            ]
            for label, one in zip(labels, found, strict=True)
        ]
        name = table_name(attributes)
        caption = f"Combined ratios by {name}, compared with {row_label(attributes, reference)}"
        main.append(Table(caption, columns, rows, _combined_note(result, found)))
        titles = ("Odds ratio", "Exact p", "Breslow-Day p", *SHORTFALLS, "Informative strata")
        tests = [
            [
                label,
                fixed(one.odds_ratio),
                *map(p_value, (one.exact_p, one.homogeneity_p)),
                fixed(one.shortfall, 1),
                fixed(one.shortfall_to_reference, 1),
                f"{one.informative:,} of {one.informative + one.uninformative:,}",
            ]
            for label, one in zip(labels, found, strict=True)
        ]
        sparse = any(one.homogeneity_p is None for one in found)
        note = "Breslow-Day is not given where strata are too few or too sparse for it." * sparse
        further.append(
            Table(f"Further tests by {name}", [GROUP, *map(Column, titles)], tests, note)
        )
    return main, further


def strata_sections(result: AuditResult) -> list[Section]:
    if (strata := result.strata) is None:
        return []
    by = table_name(strata.columns)
    tables = [table for table in result.tables if table.stratum]
    intro = Paragraph(
        f"Each {by} is a stratum. Of {counted(strata.count, 'stratum', 'strata')}, "
        f"{strata.count - strata.uninformative:,} had two groups and both outcomes to compare. "
        "These results are exploratory, and do not change the verdict. Their p-values are "
        "adjusted by Holm's method over every pair of groups in every stratum."
    )
    detail: list[Block] = []
    if strata.count <= _MOST_IN_FULL:
        shown = [t for t in tables if len(t.attributes) == 1 or any(row.gap for row in t.rows)]
        detail += [rates_table(result, table) for table in shown if table.rows]
    scope = ", from end to end" * bool(result.stages)
    return [
        Section(f"Within each {by}, combined{scope}", *combined_tables(result, result.stratified)),
        Section(
            f"Each {by} on its own{scope}", [intro, *_clearest_gaps(result, tables, by)], detail
        ),
    ]


def stage_sections(result: AuditResult) -> list[Section]:
    if not result.stages:
        return []
    columns = [Column("Stage", numeric=False), *map(Column, ("Decided", "Passed", "Rate")), VERDICT]
    rows: list[list[str | Cell]] = [
        [
            stage.name,
            amount(stage.n),
            amount(stage.selected),
            percent(stage.selected / stage.n if stage.n else None),
            tone_cell(stage.verdict),
        ]
        for stage in result.stages
    ]
    note = "Each adjusted p allows for the comparisons of every stage and of the whole funnel."
    sections = [
        Section(
            "The funnel", [Table("Each stage, among those who reached it", columns, rows, note)]
        )
    ]
    for number, stage in enumerate(result.stages, start=1):
        single = [table for table in stage.tables if len(table.attributes) == 1 and table.rows]
        crossed = [table for table in stage.tables if len(table.attributes) > 1 and table.rows]
        blocks: list[Block] = []
        if result.strata:
            blocks += combined_figure(f"stage-{number}", result, stage.stratified)
            blocks += combined_tables(result, stage.stratified)[0]
        else:
            blocks += ratio_figure(f"stage-{number}", result, single)
            blocks += [rates_table(result, table) for table in single]
        detail = [rates_table(result, table) for table in (single if result.strata else crossed)]
        sections.append(Section(f"Stage {number}: {stage.name}", blocks, detail))
    return sections


def unknowns_section(result: AuditResult) -> Section:
    rows = [
        [
            group_name(table.attributes, row.group),
            ratio(row.judged[0]),
            ratio(row.bounds.low),
            ratio(row.bounds.high),
            amount(table.unknown),
            percent(table.unknown_selected / table.unknown),
            "none" if row.bounds.tipping_point is None else amount(row.bounds.tipping_point),
        ]
        for table in result.whole_log_tables()
        for row in table.rows
        if row.bounds and len(row.group) == 1
    ]
    titles = (
        "Ratio",
        "Lowest possible",
        "Highest possible",
        "People unknown",
        f"Of them, {verb(result)}",
        "Tipping point",
    )
    blocks: list[Block] = [
        Paragraph(
            "People of unknown group still belong to one. The bounds show where each ratio would "
            "lie if all of them belonged to whichever groups move it most. The tipping point is "
            "the fewest of them who could take it across four-fifths. These are worst cases, not "
            "estimates. Each is against the reference alone: a gap to another group may remain."
        ),
        Table("Bounds on each ratio", [GROUP, *map(Column, titles)], rows),
    ]
    return Section("People of unknown group", detail=blocks if rows else [])


def _combined_note(result: AuditResult, findings: Sequence[Stratified]) -> str:
    notes = list(dict.fromkeys(one.reason for one in findings if one.reason))
    if any(one.basis == "adverse" for one in findings):
        notes.append("Ratios are of the rarer outcome, and lower is worse for the group.")
    if any(one.small for one in findings):
        notes.append(f"* Under {result.method.min_share * 100:g}% of the people compared.")
    notes += [
        f"{row_label(one.attributes, one.group)} has a significant gap against "
        f"{row_label(one.attributes, one.gap.against)}: a ratio of {ratio(one.gap.ratio)} "
        f"{gap_evidence(one.gap)}."
        for one in findings
        if one.gap and one.gap.against != one.reference
    ]
    return " ".join(notes)


def _clearest_gaps(result: AuditResult, tables: Sequence[ImpactTable], by: str) -> list[Block]:
    """One line for each stratum: its group with the strongest evidence of a gap."""

    def strength(found: tuple[ImpactTable, Row]) -> tuple[bool, float, float]:
        row = found[1]
        return row.verdict != "disparity", row.gap.p_adjusted if row.gap else 1, row.z or 0

    strongest: dict[str, tuple[ImpactTable, Row]] = {}
    for table in tables:
        if table.reason is None and table.stratum:
            name = stratum_name(table.stratum)
            rows = [(table, row) for row in table.rows if row.gap or row.group != table.reference]
            strongest[name] = min([*rows, *filter(None, [strongest.get(name)])], key=strength)
    shown = list(strongest.values())
    caption = f"The clearest gap in each {by}"
    if len(shown) > _MOST_LISTED:
        shown = sorted(shown, key=strength)[:_MOST_LISTED]
        caption = f"The {_MOST_LISTED} strata with the clearest gaps, of {len(strongest):,}"

    def line(table: ImpactTable, row: Row) -> list[str | Cell]:
        other = table.row(row.gap.against if row.gap else table.reference)
        return [
            ", ".join((table.stratum or {}).values()),
            group_name(table.attributes, row.group),
            f"{amount(row.selected)} of {row.n:,}",
            group_name(table.attributes, other.group),
            f"{amount(other.selected)} of {other.n:,}",
            ratio(row.gap.ratio if row.gap else row.judged[0]),
            p_value(row.gap.p_adjusted if row.gap else row.p_adjusted),
            tone_cell(row.verdict) if row.verdict else NO_VALUE,
        ]

    chosen = Column(verb(result).capitalize(), optional=2)
    against = Column("Against", numeric=False, optional=1)
    columns = [Column(by, numeric=False), GROUP, chosen, against, chosen]
    columns += [Column("Ratio"), Column("Adjusted p"), VERDICT]
    note = "Every stratum's counts and tests are in the JSON, CSV and spreadsheet output."
    return [Table(caption, columns, [line(*found) for found in shown], note)] if shown else []
