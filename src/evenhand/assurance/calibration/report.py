"""The scorecard as a report."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from evenhand.assurance.calibration.model import CalibrateResult, Rate, ScorecardRow, Skipped
from evenhand.assurance.calibration.options import CalibrateOptions
from evenhand.assurance.calibration.scenario import Measure
from evenhand.phrases import NO_VALUE, counted, fixed, percent, span
from evenhand.report import document as doc
from evenhand.report.result import make_document
from evenhand.stats.verdicts import ALPHA

TITLES = {
    "audit": "Decision logs",
    "snapshot": "Groups inferred from names",
    "experiments": "Experiments",
    "resumes": "Résumé experiments",
    "rankings": "Rankings",
    "statements": "Personal statements",
    "agents": "Agents",
    "code": "Code check",
    "compare": "Changes in a gap",
    "stopping": "Runs until settled",
}
MEASURES: Mapping[Measure, tuple[str, str]] = {
    "false_alarm": ("False alarms", "A real gap of any size is reported where there is none."),
    "false_reassurance": (
        "False reassurance",
        "The verdict is within the margin, and the true gap is beyond it. For a naive method: it "
        "flags nothing.",
    ),
    "false_invalid": ("False invalid", "A sound experiment is called invalid by chance."),
    "power": ("Power", "The planted gap is called a disparity, or the named test is significant."),
    "clearance": ("Cleared", "With no gap, the verdict is within the margin."),
    "caught": ("Caught", "A broken experiment is called invalid."),
    "coverage": ("Coverage", "The 95% interval holds the true value."),
    "bias": ("Bias", "The mean estimate less the true value, in percentage points."),
}
_ERRORS: tuple[Measure, ...] = ("false_alarm", "false_reassurance")
_SIDES = ("Evenhand", "Naive method")
_METHOD = (
    "Each run draws a data set from a known model and judges it with the code that the command "
    "itself uses. The naive method reads the same data set.",
    "Brackets hold 95% intervals for the Monte Carlo error: Wilson's for shares, Student's for "
    "bias.",
    "A level is missed when an exact one-sided binomial test, or for bias a t-test, rejects it at "
    "5% after Holm's correction for all the rows. So met means not shown to be missed, and the "
    "interval says how closely.",
    "Resampling tests make fewer draws than the commands do by default, and exploratory findings "
    "are mostly left out.",
)
_LIMITS = (
    "These are error rates in these simulated worlds. Real data can break a method's assumptions "
    "in ways that no scenario here does.",
    "A naive method's power means little where its false alarms are frequent.",
    "Reading files, calling systems and parsing replies are not what is measured here.",
)


def headline(rows: Sequence[ScorecardRow]) -> str:
    tested = [row for row in rows if row.p_adjusted is not None]
    missed = [row for row in tested if row.status == "missed"]
    scenarios = counted(len({row.scenario for row in rows}), "scenario")
    levels = counted(len(tested), "nominal level")
    lines = [f"None of the figures in {scenarios} could be tested against a nominal level."]
    if missed:
        lines = [f"Evenhand missed {len(missed)} of {levels} in {scenarios}."]
        lines += [
            f"{row.scenario}: {_name(row).lower()} {_shown(row, row)}, against {_nominal(row)}."
            for row in missed
        ]
    elif tested:
        lines = [f"Within Monte Carlo error, every level was met: {levels} in {scenarios}."]
    for measure in _ERRORS:
        if averages := _averages(rows, measure):
            own, naive = map(percent, averages)
            lines.append(
                f"{MEASURES[measure][0]}, on average over the scenarios that have a naive method: "
                f"{own} for Evenhand, and {naive} for that method."
            )
    return "\n".join(lines)


def warnings(options: CalibrateOptions, skipped: Sequence[Skipped]) -> Iterator[str]:
    if options.quick or (options.runs is not None and options.runs < 100):
        yield "With so few runs only a gross fault would show. Do not quote these figures."
    yield from (f"Skipped {skip.method}. {skip.reason}" for skip in skipped)


def document(result: CalibrateResult) -> doc.Document:
    methods = {name: [row for row in result.rows if row.method == name] for name in TITLES}
    methods = {name: rows for name, rows in methods.items() if rows}
    used = {row.measure for row in result.rows}
    meanings = doc.Facts([words for measure, words in MEASURES.items() if measure in used])
    return make_document(
        result,
        title="Calibration scorecard",
        subtitle=f"Evenhand {result.manifest.versions['evenhand']}, in simulation",
        sections=[
            *_overview(methods),
            *(
                doc.Section(TITLES[name], [*_false_alarms(name, rows), *_tables(rows)])
                for name, rows in methods.items()
            ),
            doc.Section("Method", detail=[meanings, doc.Bullets(_METHOD)]),
            doc.Section("Limits", detail=[doc.Bullets(_LIMITS)]),
            result.manifest.section(),
        ],
    )


def datasets(result: CalibrateResult) -> dict[str, doc.Dataset]:
    rows = [
        row.model_dump(exclude={"naive"})
        | {f"naive_{name}": getattr(row.naive, name, None) for name in Rate.model_fields}
        for row in result.rows
    ]
    return {"scorecard": rows}


def _averages(rows: Sequence[ScorecardRow], measure: Measure) -> tuple[float, float] | None:
    pairs = [(r.estimate, r.naive.estimate) for r in rows if r.measure == measure and r.naive]
    return (fmean(own for own, _ in pairs), fmean(naive for _, naive in pairs)) if pairs else None


def _overview(methods: Mapping[str, Sequence[ScorecardRow]]) -> Iterator[doc.Section]:
    panels = []
    for measure in _ERRORS:
        clusters = [
            doc.Cluster(TITLES[name], list(map(_point, _SIDES, averages)))
            for name, rows in methods.items()
            if (averages := _averages(rows, measure))
        ]
        if clusters:
            panels.append((MEASURES[measure][0], clusters))
    if panels and len(methods) > 1:
        caption = "How often each method is wrong, on average over its scenarios."
        figure = doc.ComparisonFigure("errors", caption, "% of runs", panels, limits=(0, 100))
        yield doc.Section("Errors beside the naive methods", detail=[figure])


def _false_alarms(method: str, rows: Sequence[ScorecardRow]) -> Iterator[doc.ComparisonFigure]:
    clusters = [
        doc.Cluster(
            ", ".join(filter(None, [_short_name(row), row.finding])),
            [
                _point(side, rate.estimate, rate.ci_low, rate.ci_high)
                for side, rate in zip(_SIDES, (row, row.naive), strict=True)
                if rate is not None
            ],
        )
        for row in rows
        if row.measure == "false_alarm" and row.nominal == ALPHA
    ]
    if clusters:
        yield doc.ComparisonFigure(
            name=f"false_alarms_{method}",
            caption="False alarms in each scenario, with 95% intervals for Monte Carlo error.",
            axis="False alarms, % of runs",
            panels=[("", clusters)],
            style="dots",
            rules=[(100 * ALPHA, f"Nominal {ALPHA:.0%}")],
            limits=(0, 100),
        )


def _point(side: str, share: float, *ends: float) -> doc.Estimate:
    low, high = (100 * end for end in ends) if ends else (None, None)
    return doc.Estimate(side, 100 * share, low, high, text=percent(share))


def _tables(rows: Sequence[ScorecardRow]) -> Iterator[doc.Block]:
    marks = _marks(rows)
    columns = [
        doc.Column("Scenario", numeric=False),
        doc.Column("Figure", numeric=False),
        doc.Column("Runs", optional=2),
        doc.Column("Evenhand"),
        doc.Column("Nominal", optional=1),
        doc.Column("Naive"),
        doc.Column("Status", numeric=False),
    ]
    cells: list[list[str | doc.Cell]] = [
        [
            _short_name(row),
            _name(row),
            f"{row.runs:,}",
            _shown(row, row),
            _nominal(row),
            _naive(row, marks),
            doc.Cell("MISSED", "disparity") if row.status == "missed" else row.status.capitalize(),
        ]
        for row in rows
    ]
    named = "; ".join(f"{mark} {name}".strip() for name, mark in marks.items())
    note = f"Naive: {named}." if named else ""
    yield doc.Table("Shares of runs, with 95% intervals", columns, cells, note)
    described = {_short_name(row): f"{row.description}. {row.note or ''}".strip() for row in rows}
    yield doc.Facts(list(described.items()))


def _marks(rows: Sequence[ScorecardRow]) -> dict[str, str]:
    """A letter for each naive method of a table, if there are several."""
    naive = dict.fromkeys(row.naive_method for row in rows if row.naive_method)
    return {
        name: f"({chr(ord('a') + index)})" if len(naive) > 1 else ""
        for index, name in enumerate(naive)
    }


def _short_name(row: ScorecardRow) -> str:
    return row.scenario.partition("/")[2]


def _name(row: ScorecardRow) -> str:
    return ", ".join(filter(None, [MEASURES[row.measure][0], row.finding]))


def _shown(row: ScorecardRow, rate: Rate) -> str:
    digits = 2 if row.measure == "bias" else 1
    limits = span(rate.ci_low, rate.ci_high, lambda end: fixed(100 * end, digits))
    return f"{_value(row, rate)} ({limits})"


def _value(row: ScorecardRow, rate: Rate) -> str:
    return fixed(100 * rate.estimate) if row.measure == "bias" else percent(rate.estimate)


def _naive(row: ScorecardRow, marks: Mapping[str, str]) -> str:
    if row.naive is None:
        return NO_VALUE
    return f"{_value(row, row.naive)} {marks.get(row.naive_method or '', '')}".strip()


def _nominal(row: ScorecardRow) -> str:
    if row.nominal is None:
        return NO_VALUE
    if row.measure == "bias":
        return "0"
    side = "" if row.nominal in (0, 1) else "≤ " if row.measure.startswith("false_") else "≥ "
    return f"{side}{100 * row.nominal:g}%"
