"""Error rates and calibration, as a report shows them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evenhand.audits.impact import model
from evenhand.audits.impact.report import wording
from evenhand.phrases import (
    NO_VALUE,
    amount,
    capitalised,
    counted,
    evidence,
    fixed,
    p_value,
    people,
    percent,
    quoted,
    span,
)
from evenhand.report import document as doc
from evenhand.stats.verdicts import is_borderline, is_significant

_MOST_ESTIMATES = 40
_TITLES = {
    "fnr": "False negative rate",
    "fpr": "False positive rate",
    "precision": "Precision",
    "negative_predictive_value": "Negative predictive value",
    "accuracy": "Accuracy",
    "base_rate": "Base rate",
}
_PARTS = (
    (
        "Errors",
        ("fnr", "fpr", "accuracy"),
        "The true positive rate is 100% less the false negative rate, and the true negative rate "
        "is 100% less the false positive rate.",
    ),
    ("Predictive values", ("precision", "negative_predictive_value", "base_rate"), ""),
)


@dataclass(frozen=True, slots=True)
class _ErrorGap:
    attributes: Sequence[str]
    row: model.ErrorRow
    against: model.ErrorRow
    name: str
    gap: model.RateGap
    p_adjusted: float


def error_points(result: model.AuditAnalysis) -> list[str]:
    """The clearest significant gap, in the error that harms a person if there is one."""
    if result.error_rates is None or not (gaps := _significant_gaps(result.error_rates.tables)):
        return []
    harmful = "fpr" if result.outcome.adverse else "fnr"
    first = min(
        gaps,
        key=lambda error: (
            error.gap.verdict != "disparity",
            error.name != harmful,
            len(error.attributes),
            error.gap.p_value,
            -abs(error.gap.estimate),
        ),
    )
    name, gap, p = first.name, first.gap, first.p_adjusted
    sign = 1 if gap.estimate > 0 else -1  # the higher rate is named first
    low, high = sorted(100 * sign * end for end in (gap.ci_low, gap.ci_high))
    higher, lower = (
        f"{_share(getattr(row, name))} for {wording.group_name(first.attributes, row.group)}"
        for row in (first.row, first.against)[::sign]
    )
    text = (
        f"Errors differ by group (exploratory). The {_TITLES[name].lower()}, "
        f"{_meanings(result, result.error_rates)[name]}, is {higher} and {lower}: a gap of "
        f"{fixed(100 * abs(gap.estimate), 1)} points "
        f"{evidence(span(low, high, _tenths), p, borderline=is_borderline(p))}."
    )
    if len(gaps) > 1:
        text += f" The full report lists {counted(len(gaps) - 1, 'more significant gap')}."
    return [text + wording.pooling(result)]


def error_sections(result: model.AuditResult) -> list[doc.Section]:
    errors = result.error_rates
    if errors is None:
        return []
    overall, meanings = errors.overall, _meanings(result, errors)
    text = f"Decisions are compared with {quoted(errors.column)} for {people(overall.n)}"
    text += f", and agree for {_share(overall.accuracy)}." if overall.accuracy else "."
    text += wording.left_out((overall.missing, "with no label")) + wording.pooling(result)
    if not overall.n:
        return [doc.Section("Error rates", [doc.Paragraph(text)])]
    tables = [table for table in errors.tables if table.rows]
    single = [table for table in tables if len(table.attributes) == 1]
    detail: list[doc.Block] = [
        doc.Facts([(title, f"{capitalised(meanings[name])}.") for name, title in _TITLES.items()]),
        *(block for name in ("fnr", "fpr") for block in _figure(errors, single, name)),
        *(_intervals(table, *part) for table in single for part in _PARTS),
        *(_rates(table) for table in tables if table not in single),
        *_significant(tables),
        doc.Paragraph(
            "A dash means that the rate is undefined. Each group is compared with its table's "
            "reference and, unless that was named, with the largest group. Gaps are tested with "
            "Fisher's exact test and "
            f"adjusted for the {counted(errors.comparisons, 'comparison')} that could have been "
            "shown. They are exploratory, and do not change the verdict. Where base rates differ, "
            "an imperfect system cannot equalise both error rates and precision. All of this takes "
            "the label as true: a label that itself reflects bias hides it."
        ),
        *_calibration(errors, single),
    ]
    return [doc.Section("Error rates", [doc.Paragraph(text), *map(_rates, single)], detail)]


def _significant_gaps(tables: Sequence[model.ErrorTable]) -> list[_ErrorGap]:
    """The significant gaps. A base rate is no error, and mirrored rates are named once."""
    return [
        _ErrorGap(
            table.attributes, row, next(r for r in table.rows if r.group == group), name, gap, p
        )
        for table in tables
        for row in table.rows
        for group, gaps in ((table.reference, row.gaps), (table.largest, row.gaps_to_largest))
        for name in _TITLES
        if name != "base_rate" and (gap := gaps.get(name))
        if (p := gap.p_adjusted) is not None and is_significant(p)
    ]


def _meanings(result: model.AuditFigures, errors: model.ErrorRates) -> Mapping[str, str]:
    done, label = wording.verb(result), quoted(errors.column)
    return {
        "fnr": f"the share not {done} among people whose {label} is yes",
        "fpr": f"the share {done} among people whose {label} is no",
        "precision": f"the share whose {label} is yes among people {done}",
        "negative_predictive_value": f"the share whose {label} is no among people not {done}",
        "accuracy": f"the share of decisions that agree with {label}",
        "base_rate": f"the share whose {label} is yes, whatever the decision",
    }


def _rates(table: model.ErrorTable) -> doc.Table:
    starred = {(tuple(error.row.group), error.name) for error in _significant_gaps([table])}
    unlabelled = any(row.missing for row in table.rows)
    rows = [
        [
            wording.row_label(table.attributes, row.group),
            amount(row.n),
            *([amount(row.missing)] if unlabelled else []),
            *(
                ("*\N{NO-BREAK SPACE}" if (tuple(row.group), name) in starred else "")
                + _share(getattr(row, name))
                for name in ("fnr", "fpr", "precision", "accuracy")
            ),
        ]
        for row in table.rows
    ]
    columns = [
        wording.GROUP,
        doc.Column("People with a label", optional=2),
        *([doc.Column("With no label", optional=3)] if unlabelled else []),
        doc.Column("False negative rate"),
        doc.Column("False positive rate"),
        doc.Column("Precision"),
        doc.Column("Accuracy", optional=1),
    ]
    note = wording.left_out((table.unknown, "whose group is unknown"))
    if starred:
        others = (
            wording.row_label(table.attributes, g) for g in (table.reference, table.largest) if g
        )
        note = f"* Differs significantly from {' or '.join(others)}, after adjustment.{note}"
    return doc.Table(
        f"Error rates by {wording.table_name(table.attributes)}", columns, rows, note.strip()
    )


def _intervals(table: model.ErrorTable, title: str, names: Sequence[str], note: str) -> doc.Table:
    def cell(rate: model.Proportion | None) -> str:
        return f"{_share(rate)} ({span(rate.ci_low, rate.ci_high, percent)})" if rate else NO_VALUE

    return doc.Table(
        f"{title} by {wording.table_name(table.attributes)}, with 95% intervals",
        [wording.GROUP, *(doc.Column(_TITLES[name]) for name in names)],
        [[row.group[0], *(cell(getattr(row, name)) for name in names)] for row in table.rows],
        note,
    )


def _figure(
    errors: model.ErrorRates, tables: Sequence[model.ErrorTable], name: str
) -> list[doc.Block]:
    panels = [
        (f"By {wording.table_name(table.attributes)}", _estimates(table, name)) for table in tables
    ]
    panels = [panel for panel in panels if 1 < len(panel[1]) <= _MOST_ESTIMATES]
    margin = 100 * errors.margin
    figure = doc.IntervalFigure(
        f"{name}-gaps",
        f"Gaps in the {_TITLES[name].lower()}, with 95% intervals. Right of the line, a group "
        f"meets this error more often. Gaps beyond {margin:g} points are shaded.",
        f"{_TITLES[name]} less that of the group at zero, in points",
        panels,
        null=0,
        margin=(-margin, margin),
    )
    return [figure] if panels else []


def _estimates(table: model.ErrorTable, name: str) -> list[doc.Estimate]:
    """Gaps to the largest group where they were tested, as they are the most precise."""
    reference = table.largest or table.reference
    estimates = []
    for row in table.rows:
        if row.group == reference:
            text = "largest group" if table.largest else "reference"
            estimates.append(doc.Estimate(row.group[0], 0, tone="reference", text=text))
            continue
        gaps, scale = row.gaps_to_largest if table.largest else row.gaps, 100
        if row.group == table.reference:
            # This pair is recorded once, on the largest group's row.
            gaps, scale = next(r.gaps for r in table.rows if r.group == reference), -100
        if gap := gaps.get(name):
            value = scale * gap.estimate
            low, high = sorted((scale * gap.ci_low, scale * gap.ci_high))
            text = f"{wording.signed(value)} ({span(low, high, _tenths)})"
            estimates.append(doc.Estimate(row.group[0], value, low, high, gap.verdict, text))
    return estimates


def _significant(tables: Sequence[model.ErrorTable]) -> list[doc.Block]:
    rows: list[list[str | doc.Cell]] = [
        [
            wording.group_name(error.attributes, error.row.group),
            wording.group_name(error.attributes, error.against.group),
            _TITLES[error.name],
            wording.signed(100 * error.gap.estimate),
            span(100 * error.gap.ci_low, 100 * error.gap.ci_high, _tenths),
            p_value(error.gap.p_adjusted),
            wording.tone_cell(error.gap.verdict),
        ]
        for error in _significant_gaps(tables)
    ]
    if not rows:
        text = "No gap in errors is significant after adjustment. That does not show there is none."
        return [doc.Paragraph(text)]
    columns = [
        wording.GROUP,
        doc.Column("Against", numeric=False),
        doc.Column("Measure", numeric=False),
        *map(doc.Column, ("Gap, points", "95% interval", "Adjusted p")),
        wording.VERDICT,
    ]
    return [doc.Table("Significant gaps (exploratory)", columns, rows)]


def _calibration(errors: model.ErrorRates, tables: Sequence[model.ErrorTable]) -> list[doc.Block]:
    def cell(value: model.IntervalEstimate | None) -> str:
        return (
            f"{fixed(value.estimate)} ({span(value.ci_low, value.ci_high)})" if value else NO_VALUE
        )

    if errors.calibration_reason:
        return [doc.Paragraph(errors.calibration_reason)]
    named = [("Everyone", errors.overall.calibration)]
    named += [
        (wording.group_name(t.attributes, r.group), r.calibration) for t in tables for r in t.rows
    ]
    rows = [
        [
            name,
            amount(fit.n),
            percent(fit.mean_score),
            percent(fit.base_rate),
            cell(fit.slope),
            cell(fit.intercept),
            fixed(fit.brier_score, 3),
        ]
        for name, fit in named
        if fit
    ]
    titles = ("People", "Predicted", "Observed", "Slope", "Intercept", "Brier score")
    note = (
        "The scores lie between 0 and 1, so they are read as probabilities; if they are not, "
        "ignore this table. Probabilities that are right have slope 1 and intercept 0, and a lower "
        "Brier score is better. No line is fitted to fewer than 10 people, or where the scores "
        "separate the labels completely."
    )
    caption = "Calibration, with 95% intervals"
    return (
        [doc.Table(caption, [wording.GROUP, *map(doc.Column, titles)], rows, note)] if rows else []
    )


def _share(rate: model.Proportion | None) -> str:
    return percent(rate.estimate if rate else None)


def _tenths(value: float) -> str:
    return fixed(value, 1)
