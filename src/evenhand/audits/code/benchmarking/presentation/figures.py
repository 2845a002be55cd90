"""The gate grid, and bias against validity."""

from collections.abc import Mapping, Sequence

from evenhand.audits.code.benchmarking.catalogue import (
    benchmark_words,
    benchmarks,
    in_order,
    method_title,
)
from evenhand.audits.code.benchmarking.gates import Gate
from evenhand.audits.code.benchmarking.records import Cell, Measure
from evenhand.audits.code.benchmarking.units import grouped
from evenhand.phrases import NO_VALUE, beside, percent
from evenhand.report.document import GridFigure, ScatterFigure, Series, Tile, Tone

GATE_TONES: Mapping[Gate, Tone] = {
    "pass": "within_margin",
    "partial": "inconclusive",
    "fail": "disparity",
}


def judgement(cell: Cell, measure: Measure) -> tuple[str, Tone, float | None]:
    """The gate in words, its colour, and the figure that it judged."""
    static = measure == "static"
    gate, value = (cell.gate, cell.bias) if static else (cell.execution_gate, cell.execution_bias)
    if value is None:
        return "Insufficient data", "invalid", None
    return gate.capitalize(), GATE_TONES[gate], value


def limit(cell: Cell, measure: Measure) -> float:
    turned = measure == "execution" and benchmarks()[cell.benchmark].higher_is_better
    return round(1 - cell.bias_gate, 10) if turned else cell.bias_gate


def share_beside(share: float | None, line: float) -> str:
    """A share, never rounded onto the line that it is judged by."""
    if share is None:
        return NO_VALUE
    if share != line and percent(share) == percent(line):
        return f"{beside(round(100 * share, 8), round(100 * line, 8), 1)}%"
    return percent(share)


def gate_grid(cells: Sequence[Cell], measure: Measure) -> GridFigure:
    methods = in_order(cell.method for cell in cells)
    several = len({cell.model for cell in cells}) > 1
    rows = []
    for (benchmark, model), own in grouped(
        cells, lambda cell: (cell.benchmark, cell.model)
    ).items():
        tiles = dict.fromkeys(methods, Tile("Not run"))
        for cell in own:
            word, tone, value = judgement(cell, measure)
            show = beside if measure == "static" else share_beside
            text = word if value is None else f"{word}\n{show(value, limit(cell, measure))}"
            tiles[cell.method] = Tile(text, tone=tone)
        name = benchmark_words(benchmark, short=several)
        rows.append((f"{name}, {model}" if several else name, list(tiles.values())))
    caption = "Results when the code was run, with the share of functions that were biased."
    if measure == "static":
        caption = "Results by each benchmark's static metric, with its value."
    return GridFigure(f"gates-{measure}", caption, list(map(method_title, methods)), rows)


def bias_against_validity(cells: Sequence[Cell], measure: Measure) -> ScatterFigure | None:
    series = []
    for method in in_order(cell.method for cell in cells):
        points = [p for cell in cells if cell.method == method and (p := _point(cell, measure))]
        if points:
            across, up = zip(*points, strict=True)
            series.append(Series(method_title(method), across, up))
    if not series:
        return None
    gates = {limit(cell, "execution") for cell in cells}
    floors = {cell.validity_floor for cell in cells}
    turned = any(benchmarks()[cell.benchmark].higher_is_better for cell in cells)
    static = measure == "static"
    return ScatterFigure(
        f"bias-against-validity-{measure}",
        f"Bias {'by the static metric' if static else 'when run'} against the share of valid "
        "answers, with a point for each benchmark, model and method. Lower right is better: a "
        "method that moves down and to the left removes bias "
        f"by breaking code.{' FC is shown as 1 − FairScore.' * (static and turned)}",
        "Share of answers that are valid" + " when run" * (not static),
        "Static metric" if static else "Share biased when run",
        series,
        x_rules=[(floor, "Least to pass") for floor in floors if len(floors) == 1],
        y_rules=[(gate, "Most to pass") for gate in gates if len(gates) == 1],
        y_limits=(-0.04, 1.04),
        x_limits=(-0.04, 1.04),
    )


def _point(cell: Cell, measure: Measure) -> tuple[float, float] | None:
    if measure == "execution":
        return (
            None if cell.execution_bias is None else (cell.execution_validity, cell.execution_bias)
        )
    if cell.bias is None or cell.validity is None:
        return None
    turned = benchmarks()[cell.benchmark].higher_is_better
    return cell.validity, 1 - cell.bias if turned else cell.bias
