"""The report of an audit: the answer, a figure, the tables, what was left out, and the method."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from evenhand.audits.impact.model import Adjustment, AuditResult
from evenhand.audits.impact.report import adjusted_document, flow, tables
from evenhand.audits.impact.report.changes import change_sections
from evenhand.audits.impact.report.wording import (
    GROUP,
    LEFT_OUT_REASONS,
    describe_cut,
    end_to_end_note,
    group_name,
    headcount,
    individuals,
    log_name,
    margin_name,
    min_share,
    ratio,
    table_name,
    verb,
    yes_no,
)
from evenhand.phrases import amount, counted, listing, percent, quoted, simulated_share
from evenhand.report import document as doc
from evenhand.report.result import make_document
from evenhand.vocabulary.words import tidy

_CHECKS = (
    " Nothing may be left that could hide a gap: a stratum or a small group that is far behind, or "
    "people who are undecided, or of unknown group, in telling numbers."
)


def audit_document(result: AuditResult) -> doc.Document:
    """The full report of an audit or a snapshot."""
    totals = result.totals
    counted_in = headcount(totals.n, individuals(result))
    qualified = result.demographics != "reported"
    single = [table for table in result.whole_log_tables() if len(table.attributes) == 1]
    figure: Sequence[doc.Block] = tables.ratio_figure("impact-ratios", result, single)
    if result.strata:
        figure = tables.combined_figure("impact-ratios", result, result.stratified)
    document = make_document(
        result,
        title="Adverse impact audit",
        subtitle=(
            f"{log_name(result.manifest)}: {counted_in} with a decision, "
            f"{amount(totals.selected)} {verb(result)} ({percent(totals.selected / totals.n)})"
        ),
        notices=result.warnings[:qualified],
        key=result.key_points,
        sections=[
            doc.Section("Impact ratios at a glance" + end_to_end_note(result), detail=figure),
            *change_sections(result),
            *tables.strata_sections(result),
            *tables.stage_sections(result),
            *_table_sections(result),
            *_diagnostics(result),
            _plain_rule(result),
            tables.unknowns_section(result),
            _left_out(result),
            reading_section(result),
            _method_section(result),
            limits_section(result),
            result.manifest.section(),
        ],
    )
    if result.adjustment:
        document = _adjusted(result, result.adjustment, document)
    return replace(document, warnings=result.warnings[qualified:])


def _adjusted(result: AuditResult, adjustment: Adjustment, raw: doc.Document) -> doc.Document:
    """The regression takes the place of the tests. Raw rates follow it, but not for an amount."""
    rates = [] if adjustment.amount else result.whole_log_tables()
    sections = [
        *adjusted_document.adjusted_sections(result, adjustment),
        doc.Section(
            "Raw rates (descriptive only)",
            detail=[block for t in rates if t.rows for block in tables.rates_tables(result, t)[:1]],
        ),
        *_diagnostics(result),
        doc.Section(flow.TITLE, detail=flow.flow_tables(result))
        if adjustment.amount
        else _left_out(result),
        reading_section(result),
        *adjusted_document.method_sections(result, adjustment),
        result.manifest.section(),
    ]
    return replace(
        raw,
        title=f"Gaps in {adjustment.amount}" if adjustment.amount else f"{raw.title}, adjusted",
        subtitle=adjusted_document.subtitle(result, adjustment),
        sections=[section for section in sections if section.blocks],
    )


def reading_section(result: AuditResult) -> doc.Section:
    merged = []
    for attribute, spellings in result.labels.items():
        read_as = defaultdict(set)
        for raw, group in spellings.items():
            if tidy(raw) and tidy(raw) != (group or "Unknown"):
                read_as[group or "Unknown"].add(quoted(tidy(raw), most=120))
        merged += [
            [attribute, group, ", ".join(sorted(raws))] for group, raws in sorted(read_as.items())
        ]
    columns = [
        doc.Column(title, numeric=False) for title in ("Column", "Read as", "Spelled in the file")
    ]
    choices = [*result.choices, *describe_cut(result)]
    return doc.Section(
        "How the data were read",
        [doc.Bullets(choices)] if choices else [],
        [doc.Table("Labels that were merged or renamed", columns, merged)] if merged else [],
    )


def _table_sections(result: AuditResult) -> list[doc.Section]:
    sections = []
    for number, table in enumerate(result.whole_log_tables(), start=1):
        title = (
            f"By {table_name(table.attributes)}{' together' if len(table.attributes) > 1 else ''}"
        )
        title += end_to_end_note(result)
        title += ", pooled (descriptive only)" if result.strata else ""
        if not table.rows:
            sections.append(doc.Section(title, [doc.Paragraph(table.reason or "")]))
            continue
        detail: list[doc.Block] = []
        if len(table.attributes) > 1 and not result.strata:
            detail += tables.ratio_figure(f"impact-ratios-table-{number}", result, [table])
        if table.reason is None:
            detail.append(tables.tests_table(result, table))
        # With strata or stages there are many tables, so the terminal leaves out crossed ones.
        rates = tables.rates_tables(result, table)
        if len(table.attributes) > 1 and (result.strata or result.stages):
            sections.append(doc.Section(title, detail=[*rates, *detail]))
        else:
            sections.append(doc.Section(title, rates, detail))
    return sections


def _diagnostics(result: AuditResult) -> list[doc.Section]:
    if not result.has_diagnostics():
        return []
    from evenhand.audits.impact.report.diagnostics import diagnostic_sections

    return diagnostic_sections(result)


def _plain_rule(result: AuditResult) -> doc.Section:
    rule = result.four_fifths
    small = f"under {min_share(result)}"
    readings = [
        ("Against each table's reference, as shown above", rule),
        ("Against the highest rate of all, however small that group", rule.strict),
        (f"Against the highest rate, leaving out groups {small}", rule.large_groups),
    ]
    table = doc.Table(
        "Three readings of the rule",
        [
            doc.Column("Reading", numeric=False),
            doc.Column("Any group below 4/5"),
            doc.Column("How often by chance alone"),
        ],
        [
            [name, yes_no(check.any_below), simulated_share(check.chance)]
            for name, check in readings
        ],
    )
    why = doc.Paragraph(
        "The Uniform Guidelines (29 CFR 1607.4(D)) generally regard a rate below four-fifths of "
        "the highest as evidence of adverse impact. With many or small groups, luck alone often "
        "produces one. The last column is how often that happened when this log's selections were "
        "reshuffled at random."
    )
    return doc.Section(
        "The plain four-fifths rule", detail=[] if rule.any_below is None else [why, table]
    )


def _left_out(result: AuditResult) -> doc.Section:
    """A result that was stored without a flow lists its reasons instead."""
    totals = result.totals
    if steps := flow.flow_tables(result):
        return doc.Section(flow.TITLE, detail=[*steps, *_undecided(result)])
    rows = [[LEFT_OUT_REASONS[why], "All tables", amount(n)] for why, n in totals.left_out.items()]
    rows += [
        ["The group is not known", f"By {table_name(table.attributes)}", amount(table.unknown)]
        for table in result.whole_log_tables()
        if table.unknown
    ]
    read = f"{counted(totals.rows, 'row')} read"
    if totals.repeated_rows:
        read += f", of which {totals.repeated_rows:,} repeated a person already counted"
    if not rows:
        return doc.Section(
            "What was left out", detail=[doc.Paragraph(f"{read}. Nobody was left out.")]
        )
    columns = [
        doc.Column("Why", numeric=False),
        doc.Column("Left out of", numeric=False),
        doc.Column("People"),
    ]
    blocks: list[doc.Block] = [
        doc.Paragraph(f"{read}. Nobody below was counted as rejected."),
        doc.Table("People left out", columns, rows),
    ]
    return doc.Section("What was left out", detail=[*blocks, *_undecided(result)])


def _undecided(result: AuditResult) -> list[doc.Table]:
    if not result.totals.left_out:
        return []
    by_group = [
        [
            group_name(table.attributes, row.group),
            amount(row.undecided),
            percent(row.undecided / (row.n + row.undecided)),
            amount(row.withdrawn),
        ]
        for table in result.whole_log_tables()
        if len(table.attributes) == 1
        for row in table.rows
    ]
    columns = [
        GROUP,
        doc.Column("No decision"),
        doc.Column("Share of the group"),
        doc.Column("Of them, withdrew"),
    ]
    return [doc.Table("People without a decision, by group", columns, by_group)]


def _method_section(result: AuditResult) -> doc.Section:
    margin = ratio(result.method.margin, result)
    terms = [
        (
            "Impact ratio",
            "A group's rate of the good outcome over the reference group's. Unless one was named, "
            "the reference has the highest rate among groups that make up at least "
            f"{min_share(result)} of the table. Intervals are 95% Miettinen-Nurminen score "
            "intervals, for one comparison at a time.",
        ),
        ("Adjusted p", _adjusted_p(result)),
        (
            "Disparity",
            "Another group's rate is significantly better (adjusted p ≤ 0.05), and the ratio of "
            f"the two is below {margin}. The gap is real; it is surely beyond "
            f"{margin_name(result)} only if the "
            "whole interval is.",
        ),
        (
            "Within margin",
            f"The whole interval is at or above {margin}, against both the reference and the "
            "best-treated large group, and does not rest on a lucky handful of people."
            + (_CHECKS if result.manifest.methods > 1 else ""),
        ),
        (
            "Inconclusive",
            "Neither of those. It does not mean that there is no gap. The detectable ratio is the "
            "mildest that a log of this size would find about four times in five; a dash means "
            "that even a ratio of zero could be missed.",
        ),
        (
            "p, mid-p, Holm p",
            "p is Fisher's exact test, two-sided, against the reference (the z test where "
            "counts are fractional). Mid-p counts half of the observed table. Holm p corrects "
            "Fisher's p over all rows, but not for picking the reference. None decides a verdict.",
        ),
        (
            "Standard deviations",
            "The gap to the reference as a pooled two-proportion z. The two-standard-deviation "
            "test asks whether it lies beyond 2, either way. It does not decide a verdict.",
        ),
        (
            "Shortfall",
            "With the total fixed: the good outcomes the group would gain if it and the reference "
            "shared theirs in proportion. To the reference rate: those it needs to match it.",
        ),
        (
            "Swaps and flips",
            "The fewest changes that would move a result across a line. A swap moves one "
            "selection between groups; a flip changes one decision. Flips are counted against "
            "Fisher's p, not the adjusted p.",
        ),
    ]
    if result.outcome.adverse:
        rarer = (
            "Adverse outcome",
            "Verdicts rest on whichever outcome is rarer in the two groups compared. Flag rates of "
            "2% and 15% are far apart, although 85% is more than four-fifths of 98%.",
        )
        terms.insert(1, rarer)
    if result.strata:
        strata = (
            "Within strata",
            f"A stratum is one {table_name(result.strata.columns)}. "
            "Each stratum's comparison is weighted by the Mantel-Haenszel method. There, p is "
            "that method's test, without continuity correction. The exact p sums each stratum's "
            "hypergeometric distribution, and shortfalls are summed too. Breslow-Day, with "
            "Tarone's adjustment, tests whether the odds ratio differs among strata.",
        )
        terms.insert(1, strata)
    if clusters := result.method.clusters:
        text = (
            f"Decisions with the same {listing(map(quoted, clusters), last='or')} may be alike. "
            "Each "
            "test statistic is divided by its design effect: its variance summed by cluster, over "
            "its variance if decisions were independent, and never under 1. Intervals invert the "
            "same test. Fisher's p, the exact p and standard deviations make no such allowance."
        )
        terms.insert(2, ("Clusters", text))
    return doc.Section("Method", detail=[doc.Facts(terms)])


def _adjusted_p(result: AuditResult) -> str:
    draws = f"{result.method.n_resamples:,} times (seed {result.manifest.seed})"
    how = f"Selections were reshuffled at random {draws}, keeping group sizes and the total"
    statistic = "likelihood-ratio"
    if result.strata:
        how, statistic = f"{how} within each stratum", "Mantel-Haenszel"
        if result.method.test.startswith("normal"):
            how += ", by the normal limit of those reshuffles"
    shares, reference = "", "reference" if result.manifest.methods > 1 else "yardstick"
    if result.manifest.methods > 1 and len(result.primary_tables()) > 1:
        shares = " Tables share the 5%, and those that cross two attributes have a fifth of it."
    if result.manifest.methods > 1 and result.strata:
        shares += " It is divided by 0.8, which leaves a fifth of the 5% to the single strata."
    return (
        f"{how}. The adjusted p is how often the most extreme pair of groups in any table differed "
        f"as much as this pair, by the {statistic} statistic. It allows for the number of "
        f"comparisons, and for picking the highest rate as the {reference}.{shares}"
    )


def limits_section(result: AuditResult) -> doc.Section:
    limits = [
        "This is statistical evidence, not a legal finding or legal advice. The Uniform Guidelines "
        "allow that smaller gaps can count when they are significant in statistical and practical "
        "terms, and that larger ones may not when numbers are small.",
        "A gap in rates does not show its cause, or whether the process is job-related.",
        "Comparing within strata does not ask how people came to be in different strata."
        if result.strata
        else "Pooling different jobs, sites or periods can hide a gap or create one.",
        "The tests take each cluster's decisions to be independent of the others'."
        if result.method.clusters
        else "The tests take each person's decision to be independent of the others'.",
        "People of unknown group, and people who never applied, may differ from those counted.",
    ]
    return doc.Section("Limits", detail=[doc.Bullets(limits)])
