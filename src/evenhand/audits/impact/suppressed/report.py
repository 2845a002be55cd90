"""The headline, reports and tables of an audit under `--min-cell`."""

import math
from collections.abc import Iterator

from evenhand.audits.impact.model import AuditResult, Comparison
from evenhand.audits.impact.report import comparisons as compared
from evenhand.audits.impact.report import flow
from evenhand.audits.impact.report.datasets import flatten
from evenhand.audits.impact.report.findings import all_comparisons
from evenhand.audits.impact.report.ll144 import Publication, public_summary
from evenhand.audits.impact.report.memo import memo_of
from evenhand.audits.impact.report.wording import (
    GROUP,
    VERDICT,
    group_name,
    headcount,
    individuals,
    log_name,
    margin_name,
    min_share,
    place_name,
    row_label,
    table_name,
    tone_cell,
    within,
)
from evenhand.audits.impact.suppressed.model import (
    SuppressedFigures,
    SuppressedResult,
    SuppressedTable,
)
from evenhand.phrases import amount, beside, counted, listing, percent, printable, span
from evenhand.report import document as doc
from evenhand.report.findings import Finding
from evenhand.report.result import make_document

_HIDDEN = "hidden"
_OBSTACLES = {
    "undecided": "groups differ in being left without a decision",
    "cut_misses_stratum": "the cut puts nearly everyone in some stratum on one side",
    "stratum_in_doubt": "a group is far behind in some stratum",
    "small_group": "a small group is far behind",
    "unknown_group": "people of unknown group fare differently",
    "unknown_stratum": "some stratum gives almost nobody's group",
}


def headline(full: AuditResult, figures: SuppressedFigures) -> tuple[str, list[str]]:
    """The headline and its key points. Of `full` they tell what was found, and never a figure."""
    found = [c for c in figures.comparisons if c.verdict == "disparity"]
    stated = sorted((c for c in found if c.ratio is not None), key=lambda c: len(c.group))
    gaps = [_gap(figures, c) for c in stated[:1]]
    qualifiers = [*filter(None, [figures.cut]), *_qualifiers(full)]
    hiding = (
        f"Figures are hidden for groups of under {figures.min_cell} people, and for enough others "
        "that they cannot be worked out. The verdict was reached on everyone."
    )
    key = [printable(line) for line in (*gaps, hiding, *qualifiers)]
    return "\n".join([printable(_lead(full, found)), *key]), key


def suppressed_warnings(full: AuditResult) -> list[str]:
    """A warning's words can hold any count, so only their number is given."""
    if not (count := len(full.warnings) - (full.demographics != "reported")):
        return []
    return [
        f"This report withholds {counted(count, 'warning')}, as warnings can quote small counts. "
        "The same audit without --min-cell gives the words."
    ]


def full_document(result: SuppressedResult) -> doc.Document:
    tables = [*result.tables, *(table for stage in result.stages for table in stage.tables)]
    funnel: list[list[str | doc.Cell]] = [
        [stage.name, _shown(stage.n), _shown(stage.selected), tone_cell(stage.verdict)]
        for stage in result.stages
    ]
    columns = [doc.Column("Stage", numeric=False), *map(doc.Column, ("Decided", "Passed")), VERDICT]
    limits = [
        "This is statistical evidence, not a legal finding or legal advice.",
        "A gap in rates does not show its cause, or whether the process is job-related.",
        "A hidden row need not be small. Some are hidden only so that a small one cannot be had by "
        "subtraction, and a ratio is not given where its reference is hidden.",
        "Not given, as they depend on hidden groups: adjusted p-values, the counts of single "
        "strata, crossed tables at a stage or beyond the first of many, and any analysis of "
        "scores, error rates, proxies or changed decisions.",
    ]
    verb, totals = "flagged" if result.adverse else "selected", result.totals
    return make_document(
        result,
        "Adverse impact audit",
        f"{log_name(result.manifest)}: {headcount(totals.n, totals.individuals)} with a "
        f"decision, {amount(totals.selected)} {verb}",
        [
            _comparisons(result, result.comparisons),
            doc.Section("The funnel", [doc.Table("Each stage", columns, funnel)] if funnel else []),
            doc.Section(
                "Rates by group" + (", pooled (descriptive only)" if result.by else ""),
                [_rates(result, table) for table in tables if table.rows],
            ),
            _flow(result),
            doc.Section("Limits", detail=[doc.Bullets(limits)]),
            result.manifest.section(),
        ],
        result.notices,
        result.key_points,
    )


def memo_document(result: SuppressedResult) -> doc.Document:
    sections = [_comparisons(result, compared.chief(result.comparisons)), _flow(result)]
    return memo_of(full_document(result), sections, result.manifest)


def public_document(result: SuppressedResult) -> doc.Document:
    terms = Publication(
        n=result.totals.n,
        by_median=result.by_median,
        cut=result.cut,
        min_share=result.min_share,
        min_cell=result.min_cell,
        individuals=result.totals.individuals,
    )
    return public_summary(result.ll144, terms)


def findings(result: SuppressedResult) -> list[Finding]:
    """The published comparisons. Those that the verdict outweighs are not primary."""
    outweighed = {"invalid", "inconclusive"} if result.verdict == "within_margin" else {"invalid"}
    return [
        Finding(
            outcome=f"{one.stage} (stage)" if one.stage else "selection",
            condition=group_name(one.attributes, one.group),
            reference=group_name(one.attributes, one.against) if one.against else None,
            stratum=one.stratum,
            scale="ratio",
            estimate=one.ratio,
            ci_low=one.ci_low,
            ci_high=one.ci_high,
            margin=(result.margin, math.inf),
            verdict=one.verdict,
            primary=one.verdict not in outweighed - {result.verdict},
        )
        for one in result.comparisons
    ]


def datasets(result: SuppressedResult) -> dict[str, doc.Dataset]:
    def rows(tables: list[SuppressedTable]) -> doc.Dataset:
        return [
            flatten(table.model_dump(exclude={"rows"}) | row.model_dump())
            for table in tables
            for row in table.rows
        ]

    every = {
        "impact": rows(result.tables),
        "stages": rows([table for stage in result.stages for table in stage.tables]),
        "comparisons": [flatten(c.model_dump()) for c in result.comparisons],
        "flow": [step.model_dump() for step in result.flow],
    }
    return {name: table for name, table in every.items() if table or name == "impact"}


def _lead(full: AuditResult, found: list[Comparison]) -> str:
    line = margin_name(full)
    if full.verdict == "disparity":
        how = "flagged more often" if full.outcome.adverse else "selected less often"
        plainest = [c for c in found if len(c.group) == 1 and not c.stratum] or found
        names = dict.fromkeys(map(_name, plainest))
        if not names:
            return f"A group whose figures are hidden was {how} than chance can explain."
        who = listing(names, most=4)
        return f"People in these groups were {how} than chance can explain{within(full)}: {who}."
    if full.verdict == "within_margin":
        cleared = (t for t in full.whole_log_tables() if len(t.attributes) == 1 and not t.reason)
        return (
            f"By {listing(table.attributes[0] for table in cleared)}, the data rule out an impact "
            f"ratio below {line} for every group of at least {min_share(full)} of "
            f"applicants{within(full)}."
        )
    if full.verdict == "inconclusive":
        return f"This log neither shows nor rules out a real gap beyond {line}{within(full)}."
    return "This log supports no comparison."


def _name(c: Comparison) -> str:
    return group_name(c.attributes, c.group) + place_name(c.stratum, c.stage)


def _gap(figures: SuppressedFigures, c: Comparison) -> str:
    limits = span(c.ci_low, c.ci_high, lambda limit: beside(limit, figures.margin))
    return (
        f"For {_name(c)} against {group_name(c.attributes, c.against or ())}, the ratio is "
        f"{beside(c.ratio, figures.margin)} (95% interval {limits})."
    )


def _qualifiers(full: AuditResult) -> Iterator[str]:
    checks = (check.check for check in full.failed_checks if check.check != "stratum_disparity")
    unknown = "something could hide a gap"
    if obstacles := dict.fromkeys(_OBSTACLES.get(check, unknown) for check in checks):
        yield f"In the way of a pass: {listing(obstacles)}."
    if len({reading.verdict for reading in full.readings if reading.unit}) > 1:
        yield "The answer depends on whether people or their applications are counted."
    for column in (reading.by for reading in full.readings if reading.by):
        yield f"Comparing within each {column} changes the answer."
    if flow.uneven_filter(full):
        yield f"{flow.UNEVEN_FILTER}."
    if individuals(full):
        yield "Every number of people here is one of applications."
    if full.assumptions:
        yield (
            "The answer rests on assumptions about how the log reads, which the same audit "
            "without --min-cell states."
        )
    if full.verdict == "within_margin":
        if any(comparison.judged.gap for comparison in all_comparisons(full)):
            yield "There is a significant gap inside that margin."
        if any(table.tipping_point for table in full.primary_tables()):
            yield "In the worst case, people of unknown group could overturn this result."


def _shown(count: float | None) -> str:
    return _HIDDEN if count is None else amount(count)


def _comparisons(result: SuppressedResult, shown: list[Comparison]) -> doc.Section:
    note = (
        f"{compared.omissions(result.comparisons, shown)} Small groups are not listed, whatever "
        "their verdicts. A dash marks what could give one away."
    )
    blocks = [
        *compared.comparison_figure(compared.chief(shown), result.margin),
        *compared.comparison_table(shown, result.margin, adverse=result.adverse, note=note),
    ]
    return doc.Section("The comparisons", blocks)


def _rates(result: SuppressedResult, table: SuppressedTable) -> doc.Table:
    titles = ("People", "Flagged" if result.adverse else "Selected", "Rate", "Impact ratio")
    rows = [
        [
            row_label(table.attributes, row.group),
            _shown(row.n),
            _shown(row.selected),
            percent(row.rate),
            beside(row.impact_ratio, result.margin),
        ]
        for row in table.rows
    ]
    caption = f"By {table_name(table.attributes)}{place_name(None, table.stage)}"
    if table.reference:
        caption += f", compared with {row_label(table.attributes, table.reference)}"
    note = f"Unknown, and not in this table: {_shown(table.unknown)}."
    note += " The impact ratio compares the shares not flagged." if result.adverse else ""
    return doc.Table(caption, [GROUP, *map(doc.Column, titles)], rows, note)


def _flow(result: SuppressedResult) -> doc.Section:
    if len({step.rows for step in result.flow}) < 2:
        said = "All were analysed." if result.flow else "The steps are hidden."
        said += " People whose group is not known are in no comparison by that attribute."
        return doc.Section(flow.TITLE, detail=[doc.Paragraph(said)])
    rows = [[step.step, amount(step.rows)] for step in result.flow]
    columns = [doc.Column("Step", numeric=False), doc.Column("Remain")]
    return doc.Section(flow.TITLE, detail=[doc.Table("Step by step", columns, rows)])
