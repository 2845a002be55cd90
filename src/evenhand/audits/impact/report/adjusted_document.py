"""The report of an adjusted audit: raw and adjusted gaps side by side, the controls, the method."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from evenhand.audits.impact.model import AdjustedRow, Adjustment, AuditResult
from evenhand.audits.impact.report import wording
from evenhand.audits.impact.report.adjusted import REASONS, Scale, pair_name
from evenhand.audits.impact.report.comparisons import deviations, omissions, with_room_for_parts
from evenhand.audits.impact.report.tables import ratio_plot
from evenhand.audits.impact.report.wording import GROUP, VERDICT, row_label, table_name, tone_cell
from evenhand.phrases import (
    amount,
    capitalised,
    fixed,
    listing,
    p_value,
    percent,
    quoted,
    span,
)
from evenhand.report import document as doc

_MOST_PANELS = 4
_MOST_LISTED = 25
_MEMO_LINES = 16


def adjusted_sections(result: AuditResult, adjustment: Adjustment) -> list[doc.Section]:
    """The figure, a section for each table, the strata, and the controls."""
    scale = Scale(result, adjustment)
    title = "The gap as each control is added" if adjustment.controls else "Gaps at a glance"
    sections = [doc.Section(title, detail=_figure(result, scale))]
    for attributes, alike in groupby(result.adjusted, lambda row: row.attributes):
        rows = list(alike)
        by = f"{table_name(attributes)}, against {row_label(attributes, rows[0].reference)}"
        caption = f"Raw and adjusted gaps by {by}" if scale.basis else f"Gaps by {by}"
        tables = [_gaps(scale, caption, rows), _behind(scale, by, rows)]
        brief = tables[: len(attributes) == 1 or any(r.verdict == "disparity" for r in rows)]
        heading = f"By {table_name(attributes)}{' together' if len(attributes) > 1 else ''}"
        sections.append(doc.Section(heading, brief, tables[len(brief) :]))
    listed = [row for row in adjustment.strata if len(row.group) == 1 or row.verdict == "disparity"]
    if listed:
        shown = sorted(listed, key=lambda row: (row.verdict != "disparity", row.p_value or 1))
        caption = f"Each {wording.stratum_noun(result)}, clearest gap first"
        if len(shown) > _MOST_LISTED:
            caption += f": {_MOST_LISTED} of {len(shown):,} comparisons"
        tables = [_gaps(scale, caption, shown[:_MOST_LISTED])]
        places = (tables, []) if shown[0].verdict == "disparity" else ([], tables)
        sections.append(doc.Section(f"Each {wording.stratum_noun(result)} on its own", *places))
    return [*sections, doc.Section("Controls", detail=_controls(result, adjustment))]


def memo_blocks(result: AuditResult, adjustment: Adjustment) -> list[doc.Block]:
    """One figure and one table of the chief comparisons, which fit a page together."""
    scale = Scale(result, adjustment)
    every = [*result.adjusted, *(row for row in adjustment.strata if row.verdict == "disparity")]
    listed = sorted(every, key=lambda r: (r.verdict != "disparity", len(r.group), r.p_value or 0))
    if not (shown := with_room_for_parts(listed)):
        return []
    drawn = [row for row in shown if row.steps]
    if scale.basis and drawn:
        drawn = drawn[: max(1, _MEMO_LINES // (len(drawn[0].steps) + 2))]
        if len(drawn[0].steps) > _MEMO_LINES:
            first, *_, last = drawn[0].steps
            ends = [first, last.model_copy(update={"control": "every control"})]
            drawn = [drawn[0].model_copy(update={"steps": ends})]

    def further(row: AdjustedRow) -> list[str]:
        effect = row.difference if scale.amount else row.odds_ratio and math.log(row.odds_ratio)
        z = effect / row.standard_error if effect is not None and row.standard_error else None
        short = None if row.difference is None else -row.difference * row.n
        return [deviations(z), "none" if short is not None and short <= 0 else fixed(short, 0)]

    table = _gaps(scale, "Each group against its reference", shown)
    note = (
        f"{table.note} {omissions(every, shown)} Standard deviations are the regression's estimate "
        "over its standard error, for one comparison alone. The shortfall is the "
        f"{'gap' if scale.amount else 'adjusted difference in rates'} times the group's people, "
        "and is no estimate of damages."
    )
    *columns, p, verdict = table.columns
    table = doc.Table(
        table.caption,
        [*columns, doc.Column("Standard deviations"), doc.Column("Shortfall"), p, verdict],
        [
            [name, *cells[1:-2], *further(row), *cells[-2:]]
            for row, cells in zip(shown, table.rows, strict=True)
            for name in [pair_name(row) + str(cells[0]).removeprefix(_label(row, shown))]
        ],
        note.strip(),
    )
    figure = _figure(result.model_copy(update={"adjusted": drawn}), scale)
    if len(drawn) < len(shown):
        said = " Not every comparison of the table is drawn."
        figure = [replace(one, caption=one.caption + said) for one in figure]
    return [*figure, table, doc.Paragraph(dict(_terms(scale))["Verdict"])]


def subtitle(result: AuditResult, adjustment: Adjustment) -> str:
    different = None if adjustment.amount else wording.individuals(result)
    total = wording.headcount(adjustment.n + adjustment.missing, different)
    outcome = f"a value of {quoted(adjustment.amount)}" if adjustment.amount else "a decision"
    complete = f", {adjustment.n:,} of them with every control" if adjustment.missing else ""
    return f"{wording.log_name(result.manifest)}: {total} with {outcome}{complete}"


def method_sections(result: AuditResult, adjustment: Adjustment) -> list[doc.Section]:
    limits = [
        "This is statistical evidence, not a legal finding or legal advice.",
        "A control that accounts for a gap does not justify it. Whether it is job-related, or was "
        "itself shaped by unequal treatment, as a rating or a grade may be, is another question.",
        "A gap that remains may be due to something that the log does not record, or to controls "
        "that are measured roughly or that matter only in combination.",
        "The adjusted gap is an average. Gaps that run opposite ways among people with different "
        "controls can cancel.",
        "People of unknown group, and people who were left out, may differ from those counted.",
    ]
    return [
        doc.Section("Method", detail=[doc.Facts(list(_terms(Scale(result, adjustment))))]),
        doc.Section("Limits", detail=[doc.Bullets(limits)]),
    ]


def _figure(result: AuditResult, scale: Scale) -> list[doc.IntervalFigure]:
    rows = [row for row in result.adjusted if row.steps]

    def estimate(
        label: str, row: AdjustedRow, values: Sequence[float | None], *, final: bool
    ) -> doc.Estimate:
        value, low, high = (scale.share(one, row) for one in values)
        text = wording.ratio_text((value, low, high), result)
        if scale.amount:
            text = scale.sized(values[0], row)
        return doc.Estimate(label, value, low, high, row.verdict if final else "plain", text)

    def steps(row: AdjustedRow) -> Iterator[doc.Estimate]:
        first = f"Within each {wording.stratum_noun(result)}" if result.strata else "Raw"
        if scale.adjustment.missing and not result.strata:
            first = "People with every control"
        if first != "Raw":
            yield estimate("Raw", row, (row.raw_estimate, None, None), final=False)
        for step in row.steps:
            label = first if step.control is None else f"+ {step.control}"
            values = step.estimate, step.ci_low, step.ci_high
            yield estimate(label, row, values, final=step is row.steps[-1])

    caption = "Each line keeps the controls above it. Bars are 95% intervals. The last is judged."
    if not scale.basis:
        caption = "Each group against its reference, with a 95% interval."
        panels = [("", [estimate(pair_name(row), row, row.judged, final=True) for row in rows])]
    else:
        ranked = sorted(rows, key=lambda row: (row.verdict != "disparity", -row.n))
        panels = [(pair_name(row), list(steps(row))) for row in ranked[:_MOST_PANELS]]
        if len(rows) > _MOST_PANELS:
            caption += " The largest groups, and first those with a disparity, are drawn."
    if scale.adjustment.sampled_steps:
        caption += " The regressions before the last are fitted to a sample of the log."
    if not rows:
        return []
    if scale.amount:
        axis, reach = "Gap, in percent of the reference's mean", 100 * (1 - result.method.margin)
        margin, label = (-reach, reach), f"margin of {scale.margin}"
        return [doc.IntervalFigure("adjusted-gaps", caption, axis, panels, 0.0, margin, label)]
    axis = "Impact ratio: the group's selection rate over the reference's"
    if result.outcome.adverse:
        axis = "Ratio on the rarer outcome (lower is worse for the group)"
    return [ratio_plot("adjusted-gaps", caption, axis, panels, result)]


def _gaps(scale: Scale, caption: str, rows: Sequence[AdjustedRow]) -> doc.Table:
    name = "gap" if scale.amount else "ratio"
    columns = [
        GROUP,
        doc.Column("People", optional=3),
        *([doc.Column(f"Raw {name}")] if scale.basis else []),
        doc.Column(f"Adjusted {name}" if scale.basis else "Gap"),
        doc.Column("95% interval", optional=1),
        doc.Column("Adjusted p", optional=2),
        VERDICT,
    ]
    reasons = [*dict.fromkeys(row.reason for row in rows if row.reason)]
    cells: list[list[str | doc.Cell]] = [
        [
            _label(row, rows) + (f" ({reasons.index(row.reason) + 1})" if row.reason else ""),
            amount(row.n),
            *([scale.sized(row.raw_estimate, row)] if scale.basis else []),
            scale.sized(row.judged[0], row),
            scale.interval(*row.judged[1:]),
            p_value(row.p_adjusted),
            tone_cell(row.verdict),
        ]
        for row in rows
    ]
    notes = [f"({at}) {capitalised(REASONS[why])}." for at, why in enumerate(reasons, start=1)]
    if any(row.basis == "adverse" for row in rows):
        notes.append("Where flags are rarer, a ratio is the reference's rate over the group's.")
    return doc.Table(caption, columns, cells, " ".join(notes))


def _behind(scale: Scale, by: str, rows: Sequence[AdjustedRow]) -> doc.Table:
    def cells(row: AdjustedRow) -> dict[str, str]:
        noun = "means" if scale.amount else "rates"
        found = {
            f"Raw {noun}": f"{scale.mean(row.raw_mean)} / {scale.mean(row.raw_reference_mean)}",
            f"Adjusted {noun}": f"{scale.mean(row.mean)} / {scale.mean(row.reference_mean)}",
        }
        if not scale.basis:
            del found[f"Adjusted {noun}"]
        if not scale.amount:
            points = row.difference, row.difference_ci_low, row.difference_ci_high
            value, low, high = (None if one is None else 100 * one for one in points)
            found["Difference, points"] = f"{wording.signed(value)}{_limits(low, high, 1)}"
            odds = _limits(row.odds_ci_low, row.odds_ci_high, 2)
            found["Odds ratio"] = f"{fixed(row.odds_ratio)}{odds}"
        return found | {
            "Overlap": percent(row.overlap, 0),
            "Left out": percent(row.missing_share, 0),
        }

    note = (
        "Each pair of figures is the group's and then the reference's. Overlap is the share who "
        "have counterparts with like controls. Left out is the larger of the two groups' shares "
        "who lack a value."
    )
    if not scale.amount and scale.result.outcome.adverse:
        note += " The difference and the odds ratio are of not being flagged."
    columns = [GROUP, *map(doc.Column, cells(rows[0]))]
    lines = [[_label(row, rows), *cells(row).values()] for row in rows]
    return doc.Table(f"Behind the gaps by {by}", columns, lines, note)


def _label(row: AdjustedRow, rows: Sequence[AdjustedRow]) -> str:
    """The group alone, where the caption names its reference."""
    if row.stratum or row.reference != rows[0].reference:
        return pair_name(row)
    return row_label(row.attributes, row.group)


def _limits(low: float | None, high: float | None, digits: int) -> str:
    return "" if low is None else f" ({span(low, high, lambda value: fixed(value, digits))})"


def _controls(result: AuditResult, adjustment: Adjustment) -> list[doc.Block]:
    if not adjustment.controls:
        return []
    attributes = list(adjustment.controls[0].proxy_strength)
    columns = [
        doc.Column("Control", numeric=False),
        doc.Column("Enters as", numeric=False),
        doc.Column("People who lack it"),
        *(doc.Column(f"Reveals {attribute}") for attribute in attributes),
    ]
    rows = []
    for control in adjustment.controls:
        forms = {
            "categories": f"{control.levels} categories",
            "spline": f"A curve with knots at {listing(f'{k:.6g}' for k in control.knots)}",
            "line": "A straight line",
        }
        form = "Nothing: it is redundant" if control.redundant else forms[control.form]
        strengths = map(fixed, control.proxy_strength.values())
        rows.append([control.name, form, amount(control.missing), *strengths])
    note = "How much a control reveals runs from 0 to 1. From 0.3 it is named as a possible proxy."
    return [doc.Table("What was adjusted for", columns, rows, note)]


def _terms(scale: Scale) -> Iterator[tuple[str, str]]:
    result = scale.result
    strata = f", with an intercept for each {wording.stratum_noun(result)}" if result.strata else ""
    if scale.amount:
        yield (
            "Adjusted gap",
            f"The group's coefficient in a least-squares regression of {quoted(scale.amount)} on "
            f"the groups and any controls{strata}. Percentages are of the reference's raw mean.",
        )
    else:
        yield (
            "Adjusted ratio",
            f"The decisions are fitted by logistic regression on the groups and controls{strata}. "
            "A group's adjusted rate is the mean prediction for everyone, as if they were in that "
            "group. The ratio and the difference are of those rates.",
        )
    if scale.adjustment.controls:
        yield (
            "Controls",
            "A number enters as a restricted cubic spline, so that its effect may bend, or as "
            "categories if it has few values. People who lack a control are left out.",
        )
    clusters = listing(map(quoted, result.method.clusters), last="or")
    yield (
        "Intervals",
        "95%, for one comparison at a time. The variance is the larger of the model's and the "
        "robust (sandwich) estimate"
        + (
            f", which is also summed by {clusters} and corrected for few clusters."
            if clusters
            else "."
        ),
    )
    yield (
        "Adjusted p",
        "Corrected by Holm's method over every pair of groups in every table and stratum."
        + ("" if scale.amount else " The test is Wald's, or with few events the score test."),
    )
    beyond = f"over {scale.margin} either way" if scale.amount else f"below {scale.margin}"
    yield (
        "Verdict",
        f"A disparity has an adjusted p of 0.05 or less and an estimate {beyond}. Within margin "
        "needs the whole interval inside that, groups that overlap, and no stratum or missing "
        "value that could hide a gap. Inconclusive does not mean that there is no gap.",
    )
