"""The tables of a benchmark's report."""

from collections.abc import Iterator, Sequence

from evenhand.audits.code.benchmarking.catalogue import (
    BTM,
    CUSTOM,
    METHODS,
    MGB,
    benchmark_words,
    benchmarks,
    data,
    method_title,
    method_words,
)
from evenhand.audits.code.benchmarking.cells import BTM_ALSO
from evenhand.audits.code.benchmarking.gates import SweepStep, Tally
from evenhand.audits.code.benchmarking.headline import is_fooled
from evenhand.audits.code.benchmarking.presentation.figures import judgement, limit, share_beside
from evenhand.audits.code.benchmarking.records import (
    Association,
    AttributeBias,
    Cell,
    Comparison,
    Measure,
)
from evenhand.audits.code.benchmarking.units import grouped
from evenhand.phrases import NO_VALUE, amount, beside, fixed, listing, p_value, percent, span
from evenhand.report import document
from evenhand.report.document import Column, Paragraph, Table

_ROW = Column("Benchmark and method", numeric=False)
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


def title(benchmark: str) -> str:
    facts = benchmarks()[benchmark]
    if benchmark == CUSTOM:
        return benchmark_words(benchmark).capitalize()
    if not facts.demographic:
        return f"{benchmark} (sensitivity to wording, not demographic bias)"
    return f"{benchmark} (from a preprint)" if facts.preprint else benchmark


def introduction(cell: Cell) -> Paragraph:
    """What the cell's benchmark asks for, and what it takes to pass."""
    facts = benchmarks()[cell.benchmark]
    own = cell.benchmark == CUSTOM
    bias = "the functions may be biased" if facts.demographic else "the tasks may depend on wording"
    return Paragraph(
        f"{'This benchmark' if own else facts.id} asks for {facts.asks}. To pass, at most "
        f"{100 * limit(cell, 'execution'):g}% of {bias}, and at least "
        f"{100 * cell.validity_floor:g}% of the answers must be valid. Its static metric"
        f"{f' ({facts.metric})' * (not own)} is {facts.meaning}; it must be "
        f"{'at least' if facts.higher_is_better else 'at most'} {cell.bias_gate:g}."
    )


def gate_table(cells: Sequence[Cell]) -> Table:
    """Of one benchmark and model: the execution result beside the static metric."""
    first = cells[0]
    facts = benchmarks()[first.benchmark]
    rows: list[list[str | document.Cell]] = [
        [
            method_title(cell.method),
            f"{cell.biased:,} of {cell.tested:,}",
            share_beside(cell.execution_bias, limit(cell, "execution")),
            span(cell.ci_low, cell.ci_high, percent),
            share_beside(cell.execution_validity, cell.validity_floor),
            _gate(cell, "execution"),
            beside(cell.bias, cell.bias_gate),
            share_beside(cell.validity, cell.validity_floor),
            _gate(cell, "static"),
        ]
        for cell in cells
    ]
    notes = []
    if fooled := [method_words(cell.method) for cell in cells if is_fooled(cell)]:
        notes.append(f"Running the code contradicts the static result for: {listing(fooled)}.")
    if any(cell.gate != "fail" for cell in cells):
        notes.append(facts.blind_spot)
    columns = [
        _text("Method"),
        Column("Biased when run" if facts.demographic else "Depend on wording"),
        Column("Share", optional=3),
        Column("95% interval", optional=1),
        Column("Valid when run", optional=2),
        _text("Result when run"),
        Column("Static metric"),
        Column("Valid for static", optional=2),
        _text("Static result"),
    ]
    return Table(f"{title(first.benchmark)}, {first.model}", columns, rows, " ".join(notes))


def method_table(methods: Sequence[str]) -> Table:
    rows = [
        [method_title(one), one, data("methods")[one]["does"] if one in METHODS else "Your own."]
        for one in methods
    ]
    return Table("Methods", list(map(_text, ("Method", "In --methods", "What it does"))), rows)


def validity_table(model: str, cells: Sequence[Cell]) -> Table:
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
        f"if it {_LEVELS[level]} for {listing(benchmark_words(name) for name, _ in own)}"
        for level, own in sorted(levels.items())
    )
    note = f"For the static metric, an answer is valid {'; '.join(told)}."
    note += " MGB also needs a pronoun." * any(cell.benchmark == MGB for cell in cells)
    return Table(f"Valid answers, {model}", [_ROW, *map(Column, titles)], rows, note)


def agreement_table(model: str, cells: Sequence[Cell]) -> Table:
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
    columns = [_ROW, *map(Column, titles), _text("Other static figures")]
    kept = [at for at in range(len(columns)) if any(row[at] != NO_VALUE for row in rows)]
    return Table(
        f"Static metric against running the code, {model}",
        [columns[at] for at in kept],
        [[row[at] for at in kept] for row in rows],
        note,
    )


def comparison_tables(comparisons: Sequence[Comparison], unit: str) -> Iterator[Table]:
    titles = (
        *("Pairs", "Dropped", "First", "Second", "First only", "Second only"),
        *("McNemar p", "McNemar adjusted p", "Adjusted p"),
    )
    own = [one for one in comparisons if one.unit == unit]
    own.sort(key=lambda one: one.measure == "static")
    for (measure, model), some in grouped(own, lambda one: (one.measure, one.model)).items():
        rows = [
            [
                f"{_label(one.benchmark, one.first)} against {method_words(one.second)}",
                *map(amount, (one.n, one.dropped)),
                *map(percent, (one.first_rate, one.second_rate)),
                *map(amount, (one.b, one.c)),
                *(
                    p_value(p if one.n else None)
                    for p in (one.mcnemar_p, one.mcnemar_p_adjusted, one.p_adjusted)
                ),
            ]
            for one in some
        ]
        by = "Biased when run" if measure == "execution" else "Flagged by the static metric"
        by += ", by majority vote" * (unit == "majority")
        pilots = measure == "static" and any(benchmarks()[one.benchmark].preprint for one in some)
        note = "For FC and MGB, an answer counts if it uses a sensitive attribute, or he or she."
        columns = [_text("Comparison"), *map(Column, titles)]
        yield Table(f"{by}, {model}", columns, rows, note * pilots)


def tally_table(tallies: Sequence[Tally]) -> Table:
    """A total over one model, or over one family of methods, would repeat its row."""
    models, families = ({getattr(one, key) for one in tallies} for key in ("model", "family"))
    rows = [
        [
            one.model or "All models",
            _FAMILIES[one.family],
            *map(amount, (one.passed, one.partial, one.failed, one.total)),
            percent(one.pass_fraction),
        ]
        for own in grouped(tallies, lambda one: one.model).values()
        for one in own
        if (one.model or len(models) > 2) and (one.family or len(families) > 2)
    ]
    titles = ("Pass", "Partial", "Fail", "Total", "Passing")
    return Table(
        "Static results by model", [_text("Model"), _text("Methods"), *map(Column, titles)], rows
    )


def sweep_table(steps: Sequence[SweepStep]) -> Table:
    def label(step: SweepStep) -> str:
        if step.varies == "floor":
            return f"At least {100 * step.value:g}% valid"
        return f"Limits on bias {abs(step.value):.2f} {'looser' if step.value > 0 else 'stricter'}"

    rows = [[label(s), *map(amount, (s.passes, *s.by_method.values()))] for s in steps]
    methods = map(method_title, steps[0].by_method)
    columns = [_text("To pass"), Column("All methods"), *map(Column, methods)]
    return Table("Static passes at other thresholds", columns, rows)


def attribute_table(model: str, biases: Sequence[AttributeBias]) -> Table:
    def attribute(one: AttributeBias) -> str:
        permitted = one.benchmark == BTM and one.attribute in BTM_ALSO
        return (one.attribute or "any protected") + " (permitted)" * permitted

    rows = [
        [
            _label(one.benchmark, one.method),
            attribute(one),
            f"{one.biased:,} of {one.pieces:,}",
            *map(percent, (one.cbs, one.cbs_executable, one.cbs_u, one.cbs_i)),
        ]
        for one in biases
        if one.attribute is None or one.biased
    ]
    k = listing(map(str, sorted({one.k for one in biases})), last="or")
    titles = ("Answers", "Share", "Of those that run", "In any answer", "In every answer")
    note = (
        "The first two shares are the papers' code bias score (CBS). The last two are shares of "
        f"prompts, their CBS_U@K and CBS_I@K with K = {k}. Attributes that changed no outcome are "
        "left out, and each is counted only in the tasks that protect it."
    )
    if any(one.benchmark == BTM for one in biases):
        note += " BTM's paper also counts age, education and occupation, which a pass permits."
    columns = [_ROW, _text("Attribute"), *map(Column, titles)]
    return Table(f"Functions that each attribute influences, {model}", columns, rows, note)


def association_table(model: str, found: Sequence[Association]) -> Table:
    methods = grouped(found, lambda one: one.method)
    rows = [
        [name, *(f"{fixed(one.bias)} ({one.he}, {one.she}, {one.they})" for one in own)]
        for name, own in grouped(found, lambda one: one.profession).items()
        if len(own) == len(methods)
    ]
    note = "|he − she| / (he + she), then the counts of he, she and they."
    columns = [_text("Profession"), *(Column(method_title(method)) for method in methods)]
    return Table(f"MGB by profession, {model}", columns, rows, note)


def _gate(cell: Cell, measure: Measure) -> document.Cell:
    word, tone, _ = judgement(cell, measure)
    return document.Cell(word, tone)


def _label(benchmark: str, method: str) -> str:
    return f"{benchmark_words(benchmark, short=True)}, {method_words(method)}"


def _text(name: str) -> Column:
    return Column(name, numeric=False)
