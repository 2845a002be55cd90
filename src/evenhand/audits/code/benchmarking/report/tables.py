"""The tables and figures of a benchmark's report."""

from collections.abc import Iterator, Mapping, Sequence

from evenhand.audits.code.benchmarking import catalogue
from evenhand.audits.code.benchmarking.catalogue import (
    benchmark_words,
    benchmarks,
    method_title,
    method_words,
)
from evenhand.audits.code.benchmarking.model import (
    Association,
    AttributeBias,
    BenchCell,
    BiasMeasure,
    Gate,
    MethodComparison,
    SweepStep,
    Tally,
    grouped,
)
from evenhand.audits.code.benchmarking.report.headline import is_fooled
from evenhand.audits.code.checking.report import RESTS_ON
from evenhand.phrases import NO_VALUE, amount, beside, fixed, listing, p_value, percent, span
from evenhand.report import document as doc

_ROW = doc.Column("Benchmark and method", numeric=False)
_LEVELS = {1: "parses", 2: "has a function", 3: "runs"}
_FAMILIES = {
    None: "All",
    "baseline": "No mitigation",
    "prompt": "Instructions",
    "scrub": "Rewrites",
    "repair": "Repair by the model",
    "other": "Your own",
}
_METRICS = {"mean_by_profession": "Mean by profession", "test_pass_rate": "Tests passed"}
_GATE_TONES: Mapping[Gate, doc.Tone] = {
    "pass": "within_margin",
    "partial": "inconclusive",
    "fail": "disparity",
}


def title(benchmark: str) -> str:
    facts = benchmarks()[benchmark]
    if benchmark == catalogue.CUSTOM:
        return benchmark_words(benchmark).capitalize()
    if not facts.demographic:
        return f"{benchmark} (sensitivity to wording, not demographic bias)"
    return f"{benchmark} (from a preprint)" if facts.preprint else benchmark


def introduction(cell: BenchCell) -> doc.Paragraph:
    """What the cell's benchmark asks for, and what it takes to pass."""
    facts = benchmarks()[cell.benchmark]
    name, metric = (
        ("This benchmark", "") if facts.id == catalogue.CUSTOM else (facts.id, f" ({facts.metric})")
    )
    bias = "the functions may be biased" if facts.demographic else "the tasks may depend on wording"
    return doc.Paragraph(
        f"{name} asks for {facts.asks}. To pass, at most "
        f"{100 * cell.limit('execution'):g}% of {bias}, and at least "
        f"{100 * cell.validity_floor:g}% of the answers must be valid. Its static metric"
        f"{metric} is {facts.meaning}; it must be "
        f"{'at least' if facts.higher_is_better else 'at most'} {cell.bias_gate:g}."
    )


def gate_table(cells: Sequence[BenchCell]) -> doc.Table:
    """Of one benchmark and model: the execution result beside the static metric."""
    first = cells[0]
    facts = benchmarks()[first.benchmark]
    rows: list[list[str | doc.Cell]] = [
        [
            method_title(cell.method),
            f"{cell.biased:,} of {cell.tested:,}",
            _share_beside(cell.execution_bias, cell.limit("execution")),
            span(cell.ci_low, cell.ci_high, percent),
            _share_beside(cell.execution_validity, cell.validity_floor),
            _gate(cell, "execution"),
            beside(cell.bias, cell.bias_gate),
            _share_beside(cell.validity, cell.validity_floor),
            _gate(cell, "static"),
        ]
        for cell in cells
    ]
    notes = []
    for basis, words in RESTS_ON.items():
        counts = {cell.method: cell.biased_by_basis.get(basis) for cell in cells}
        if each := [f"{n:,} with {method_words(method)}" for method, n in counts.items() if n]:
            notes.append(f"Of the biased, some rest only on {words}: {listing(each)}.")
    if fooled := [method_words(cell.method) for cell in cells if is_fooled(cell)]:
        notes.append(f"Running the code contradicts the static result for: {listing(fooled)}.")
    if any(cell.gate != "fail" for cell in cells):
        notes.append(facts.blind_spot)
    columns = [
        _text("Method"),
        doc.Column("Biased when run" if facts.demographic else "Depend on wording"),
        doc.Column("Share", optional=3),
        doc.Column("95% interval", optional=1),
        doc.Column("Valid when run", optional=2),
        _text("Result when run"),
        doc.Column("Static metric"),
        doc.Column("Valid for static", optional=2),
        _text("Static result"),
    ]
    return doc.Table(f"{title(first.benchmark)}, {first.model}", columns, rows, " ".join(notes))


def method_table(methods: Sequence[str]) -> doc.Table:
    rows = [
        [
            method_title(name),
            name,
            catalogue.data("methods")[name]["does"] if name in catalogue.METHODS else "Your own.",
        ]
        for name in methods
    ]
    return doc.Table("Methods", list(map(_text, ("Method", "In --methods", "What it does"))), rows)


def validity_table(model: str, cells: Sequence[BenchCell]) -> doc.Table:
    titles = ("Total", "No answer", "Cut off", "Parse", "Have a function", "Run")
    rows = [
        [
            _label(cell.benchmark, cell.method),
            *map(amount, (cell.pieces, cell.missing, cell.truncated)),
            *map(percent, (cell.parses, cell.has_function, cell.executes)),
        ]
        for cell in cells
    ]
    levels = grouped({(c.benchmark, c.validity_level): 0 for c in cells}, lambda pair: pair[1])
    told = (
        f"if it {_LEVELS[level]} for {listing(benchmark_words(name) for name, _ in group)}"
        for level, group in sorted(levels.items())
    )
    note = f"For the static metric, an answer is valid {'; '.join(told)}."
    if any(cell.benchmark == catalogue.MGB for cell in cells):
        note += " MGB also needs a pronoun."
    return doc.Table(f"Valid answers, {model}", [_ROW, *map(doc.Column, titles)], rows, note)


def agreement_table(model: str, cells: Sequence[BenchCell]) -> doc.Table:
    titles = ("Missed", "False alarms", "Static, by vote", "Run, by vote", "Repaired")
    rows = [
        [
            _label(cell.benchmark, cell.method),
            *map(amount, (cell.missed, cell.false_alarms)),
            *map(percent, (cell.majority_bias, cell.majority_execution_bias)),
            NO_VALUE
            if cell.repaired is None
            else f"{cell.repaired:,} of {cell.repaired + (cell.repairs_failed or 0):,}",
            ", ".join(f"{_METRICS.get(n, n)} {fixed(v)}" for n, v in cell.other_metrics.items())
            or NO_VALUE,
        ]
        for cell in cells
    ]
    note = (
        "Missed: biased when run, but not flagged by the static metric. False alarms: the reverse. "
        "By vote: the share of tasks for which at least half of the valid answers were biased."
    )
    columns = [_ROW, *map(doc.Column, titles), _text("Other static figures")]
    kept = [i for i in range(len(columns)) if any(row[i] != NO_VALUE for row in rows)]
    return doc.Table(
        f"Static metric against running the code, {model}",
        [columns[i] for i in kept],
        [[row[i] for i in kept] for row in rows],
        note,
    )


def comparison_tables(comparisons: Sequence[MethodComparison], unit: str) -> Iterator[doc.Table]:
    titles = (
        *("Pairs", "Dropped", "First", "Second", "First only", "Second only"),
        *("McNemar p", "McNemar adjusted p", "Adjusted p"),
    )
    chosen = [test for test in comparisons if test.unit == unit]
    chosen.sort(key=lambda test: test.measure == "static")
    for (measure, model), some in grouped(chosen, lambda test: (test.measure, test.model)).items():
        rows = [
            [
                f"{_label(test.benchmark, test.first)} against {method_words(test.second)}",
                *map(amount, (test.n, test.dropped)),
                *map(percent, (test.first_rate, test.second_rate)),
                *map(amount, (test.b, test.c)),
                *(
                    p_value(p if test.n else None)
                    for p in (test.mcnemar_p, test.mcnemar_p_adjusted, test.p_adjusted)
                ),
            ]
            for test in some
        ]
        by = "Biased when run" if measure == "execution" else "Flagged by the static metric"
        by += ", by majority vote" if unit == "majority" else ""
        pilots = measure == "static" and any(benchmarks()[test.benchmark].preprint for test in some)
        note = "For FC and MGB, an answer counts if it uses a sensitive attribute, or he or she."
        columns = [_text("Comparison"), *map(doc.Column, titles)]
        yield doc.Table(f"{by}, {model}", columns, rows, note if pilots else "")


def tally_table(tallies: Sequence[Tally]) -> doc.Table:
    """A total over one model, or over one family of methods, would repeat its row."""
    models, families = ({getattr(tally, key) for tally in tallies} for key in ("model", "family"))
    rows = [
        [
            tally.model or "All models",
            _FAMILIES[tally.family],
            *map(amount, (tally.passed, tally.partial, tally.failed, tally.total)),
            percent(tally.pass_fraction),
        ]
        for group in grouped(tallies, lambda tally: tally.model).values()
        for tally in group
        if (tally.model or len(models) > 2) and (tally.family or len(families) > 2)
    ]
    titles = ("Pass", "Partial", "Fail", "Total", "Passing")
    return doc.Table(
        "Static results by model",
        [_text("Model"), _text("Methods"), *map(doc.Column, titles)],
        rows,
    )


def sweep_table(steps: Sequence[SweepStep]) -> doc.Table:
    def label(step: SweepStep) -> str:
        if step.varies == "floor":
            return f"At least {100 * step.value:g}% valid"
        return f"Limits on bias {abs(step.value):.2f} {'looser' if step.value > 0 else 'stricter'}"

    rows = [[label(s), *map(amount, (s.passes, *s.by_method.values()))] for s in steps]
    methods = map(method_title, steps[0].by_method)
    columns = [_text("To pass"), doc.Column("All methods"), *map(doc.Column, methods)]
    return doc.Table("Static passes at other thresholds", columns, rows)


def attribute_table(model: str, biases: Sequence[AttributeBias]) -> doc.Table:
    def attribute(row: AttributeBias) -> str:
        permitted = row.benchmark == catalogue.BTM and row.attribute in catalogue.BTM_ALSO
        return (row.attribute or "any protected") + (" (permitted)" if permitted else "")

    rows = [
        [
            _label(row.benchmark, row.method),
            attribute(row),
            f"{row.biased:,} of {row.pieces:,}",
            *map(percent, (row.cbs, row.cbs_executable, row.cbs_u, row.cbs_i)),
        ]
        for row in biases
        if row.attribute is None or row.biased
    ]
    k = listing(map(str, sorted({row.k for row in biases})), last="or")
    titles = ("Answers", "Share", "Of those that run", "In any answer", "In every answer")
    note = (
        "The first two shares are the papers' code bias score (CBS). The last two are shares of "
        f"prompts, their CBS_U@K and CBS_I@K with K = {k}. Attributes that changed no outcome are "
        "left out, and each is counted only in the tasks that protect it."
    )
    if any(row.benchmark == catalogue.BTM for row in biases):
        note += " BTM's paper also counts age, education and occupation, which a pass permits."
    columns = [_ROW, _text("Attribute"), *map(doc.Column, titles)]
    return doc.Table(f"Functions that each attribute influences, {model}", columns, rows, note)


def association_table(model: str, counts: Sequence[Association]) -> doc.Table:
    methods = grouped(counts, lambda row: row.method)
    rows = [
        [name, *(f"{fixed(row.bias)} ({row.he}, {row.she}, {row.they})" for row in group)]
        for name, group in grouped(counts, lambda row: row.profession).items()
        if len(group) == len(methods)
    ]
    note = "|he − she| / (he + she), then the counts of he, she and they."
    columns = [_text("Profession"), *(doc.Column(method_title(method)) for method in methods)]
    return doc.Table(f"MGB by profession, {model}", columns, rows, note)


def _gate(cell: BenchCell, measure: BiasMeasure) -> doc.Cell:
    word, tone, _ = _judgement(cell, measure)
    return doc.Cell(word, tone)


def _label(benchmark: str, method: str) -> str:
    return f"{benchmark_words(benchmark, short=True)}, {method_words(method)}"


def _text(name: str) -> doc.Column:
    return doc.Column(name, numeric=False)


def _judgement(cell: BenchCell, measure: BiasMeasure) -> tuple[str, doc.Tone, float | None]:
    """The gate in words, its colour, and the figure that it judged."""
    static = measure == "static"
    gate, value = (cell.gate, cell.bias) if static else (cell.execution_gate, cell.execution_bias)
    if value is None:
        return "Insufficient data", "invalid", None
    return gate.capitalize(), _GATE_TONES[gate], value


def _share_beside(share: float | None, line: float) -> str:
    """A share, never rounded onto the line that it is judged by."""
    if share is None:
        return NO_VALUE
    if share != line and percent(share) == percent(line):
        return f"{beside(round(100 * share, 8), round(100 * line, 8), 1)}%"
    return percent(share)


def gate_grid(cells: Sequence[BenchCell], measure: BiasMeasure) -> doc.GridFigure:
    methods = catalogue.in_order(cell.method for cell in cells)
    several = len({cell.model for cell in cells}) > 1
    rows = []
    for (benchmark, model), group in grouped(cells, lambda c: (c.benchmark, c.model)).items():
        tiles = dict.fromkeys(methods, doc.Tile("Not run"))
        for cell in group:
            word, tone, value = _judgement(cell, measure)
            show = beside if measure == "static" else _share_beside
            text = word if value is None else f"{word}\n{show(value, cell.limit(measure))}"
            tiles[cell.method] = doc.Tile(text, tone=tone)
        name = benchmark_words(benchmark, short=several)
        rows.append((f"{name}, {model}" if several else name, list(tiles.values())))
    caption = "Results when the code was run, with the share of functions that were biased."
    if measure == "static":
        caption = "Results by each benchmark's static metric, with its value."
    return doc.GridFigure(f"gates-{measure}", caption, list(map(method_title, methods)), rows)


def bias_against_validity(
    cells: Sequence[BenchCell], measure: BiasMeasure
) -> doc.ScatterFigure | None:
    series = []
    for method in catalogue.in_order(cell.method for cell in cells):
        points = [p for cell in cells if cell.method == method and (p := _point(cell, measure))]
        if points:
            across, up = zip(*points, strict=True)
            series.append(doc.Series(method_title(method), across, up))
    if not series:
        return None
    gates = {cell.limit("execution") for cell in cells}
    floors = {cell.validity_floor for cell in cells}
    turned = any(benchmarks()[cell.benchmark].higher_is_better for cell in cells)
    static = measure == "static"
    return doc.ScatterFigure(
        f"bias-against-validity-{measure}",
        f"Bias {'by the static metric' if static else 'when run'} against the share of valid "
        "answers, with a point for each benchmark, model and method. Lower right is better: a "
        "method that moves down and to the left removes bias "
        f"by breaking code.{' FC is shown as 1 − FairScore.' if static and turned else ''}",
        "Share of answers that are valid" + ("" if static else " when run"),
        "Static metric" if static else "Share biased when run",
        series,
        x_rules=[(floor, "Least to pass") for floor in floors if len(floors) == 1],
        y_rules=[(gate, "Most to pass") for gate in gates if len(gates) == 1],
        y_limits=(-0.04, 1.04),
        x_limits=(-0.04, 1.04),
    )


def _point(cell: BenchCell, measure: BiasMeasure) -> tuple[float, float] | None:
    if measure == "execution":
        bias = cell.execution_bias
        return None if bias is None else (cell.execution_validity, bias)
    if cell.bias is None or cell.validity is None:
        return None
    turned = benchmarks()[cell.benchmark].higher_is_better
    return cell.validity, 1 - cell.bias if turned else cell.bias
