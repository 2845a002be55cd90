"""Each simulation's figure. All mark ratios of 0.80, 1 and 1.25."""

from collections.abc import Iterator, Sequence

from evenhand.audits.simulation.experiments import THRESHOLD
from evenhand.audits.simulation.result import (
    Cell,
    CounterfactualResult,
    DisclosureCell,
    DisclosureResult,
    ScreeningResult,
)
from evenhand.audits.simulation.wording import ratio, ratio_and_spread, rule_name, rule_title
from evenhand.phrases import percent, quoted
from evenhand.report.document import (
    Cluster,
    ComparisonFigure,
    Estimate,
    IntervalFigure,
    LineFigure,
    Series,
)

_AXIS = "Impact ratio (disadvantaged ÷ favoured selection rate)"
_RULES = ((THRESHOLD, "0.80"), (1.0, "1"), (1 / THRESHOLD, "1.25"))
_PLAUSIBLE = (5.0, 15.0, "Plausible disclosure")
_SPREAD = "the middle 95% of the simulated populations"


def forest(result: ScreeningResult) -> IntervalFigure:
    return IntervalFigure(
        name="screening",
        caption=f"The median impact ratio for each pair of tones. A line spans {_SPREAD}. Ratios "
        "below 0.80 and above 1.25 are shaded, and 1 is parity.",
        axis=_AXIS,
        panels=[
            (
                rule_title(rule),
                [
                    _estimate(cell.anchoring, cell, ratio_and_spread(cell))
                    for cell in result.cells
                    if cell.model == rule
                ],
            )
            for rule in _rules(result.cells)
        ],
        null=1,
        margin=(THRESHOLD, 1 / THRESHOLD),
        margin_label="Four-fifths",
        limits=(0, None),
    )


def paired_bars(result: CounterfactualResult) -> ComparisonFigure:
    def clusters(rule: str) -> Iterator[Cluster]:
        cells = [cell for cell in result.cells if cell.model == rule]
        for pair in zip(cells[::2], cells[1::2], strict=True):
            bars = [_estimate(one.stage.capitalize(), one, ratio(one.impact_ratio)) for one in pair]
            yield Cluster(pair[0].anchoring, bars)

    return ComparisonFigure(
        name="counterfactual",
        caption="The median impact ratio with the gap in tone (baseline) and without it "
        f"(counterfactual). A line spans {_SPREAD}.",
        axis=_AXIS,
        panels=[(rule_title(rule), list(clusters(rule))) for rule in _rules(result.cells)],
        rules=_RULES,
        limits=(0, None),
    )


def curves(result: DisclosureResult) -> Iterator[LineFigure]:
    """A figure for each anchoring, as many overlapping bands cannot be read."""
    several = len(result.anchorings) > 1
    for number, anchoring in enumerate(result.anchorings, start=1):
        cells = [cell for cell in result.cells if cell.anchoring == anchoring.label]
        reached = [one for one in result.four_fifths if one.anchoring == anchoring.label]
        yield LineFigure(
            name=f"disclosure-{number}" if several else "disclosure",
            caption=f"The median impact ratio for {quoted(anchoring.label)} as more disclose. "
            f"A band spans {_SPREAD}. "
            "Rates of 5% to 15% are shaded as plausible, which is an assumption.",
            x_axis="Share of the disadvantaged group who disclose (%)",
            y_axis="Impact ratio",
            series=[_curve([c for c in cells if c.model == rule]) for rule in _rules(cells)],
            x_rules=[
                (100 * one.disclosure_rate, percent(one.disclosure_rate) + suffix)
                for one in reached
                for suffix in [f": {rule_name(one.model)}" if len(reached) > 1 else ""]
                if one.disclosure_rate
            ],
            y_rules=_RULES,
            y_limits=(0, None),
            x_spans=[_PLAUSIBLE],
        )


def _curve(cells: Sequence[DisclosureCell]) -> Series:
    return Series(
        rule_title(cells[0].model),
        [100 * cell.disclosure_rate for cell in cells],
        [cell.impact_ratio for cell in cells],
        [cell.spread_low for cell in cells],
        [cell.spread_high for cell in cells],
    )


def _estimate(label: str, cell: Cell, text: str) -> Estimate:
    return Estimate(label, cell.impact_ratio, cell.spread_low, cell.spread_high, text=text)


def _rules(cells: Sequence[Cell]) -> list[str]:
    return list(dict.fromkeys(cell.model for cell in cells))
