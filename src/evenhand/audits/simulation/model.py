"""The results of `simulate`. Nothing is tested, so none has a verdict."""

from collections.abc import Sequence
from typing import Literal

from evenhand.report.manifest import Record
from evenhand.report.result import Result
from evenhand.stats.rates import FOUR_FIFTHS

THRESHOLD = float(FOUR_FIFTHS)
HALVINGS = 7
"""Steps of the bisection for the disclosure rate at which a ratio reaches `THRESHOLD`."""


class Anchoring(Record):
    """The mean sentiment of the disadvantaged group (low) and of the favoured group (high)."""

    label: str
    low_sentiment: float
    high_sentiment: float


class Spread(Record):
    """One measure across populations: the spread runs from its 2.5% to its 97.5% quantile."""

    median: float | None
    mean: float | None
    spread_low: float | None
    spread_high: float | None
    undefined: int


class RatioCell(Record):
    """One anchoring under one rule. Differences are disadvantaged minus favoured.

    Attributes:
        impact_ratio: The median across populations, with `spread_low` and `spread_high` its
            2.5% and 97.5% quantiles.
        monte_carlo_low: With `monte_carlo_high`, a 95% interval for the long-run median.
        undefined: Populations that have no ratio, as nobody of the favoured group was invited.
        unbounded: Those of them in which somebody of the other group was. They rank above every
            ratio: a quantile that falls among them is `None`, and so is the mean.
        tpr_difference, fpr_difference, accuracy: Of invitations against labels.
    """

    anchoring: str
    model: str
    impact_ratio: float | None
    spread_low: float | None
    spread_high: float | None
    mean_impact_ratio: float | None
    monte_carlo_low: float | None
    monte_carlo_high: float | None
    populations: int
    populations_below_four_fifths: int
    undefined: int
    unbounded: int
    disadvantaged_rate: Spread
    favoured_rate: Spread
    parity_difference: Spread
    tpr_difference: Spread
    fpr_difference: Spread
    accuracy: Spread


class StageCell(RatioCell):
    stage: Literal["baseline", "counterfactual"]


class DisclosureCell(RatioCell):
    disclosure_rate: float


class FourFifths(Record):
    """The disclosure rate at which half of the populations have reached a ratio of 0.8.

    A rate is `None` where even full disclosure is not enough, or too few populations have a ratio.

    Attributes:
        monte_carlo_low: With `monte_carlo_high`, a 95% interval for that rate in the long run.
        spread_low: With `spread_high`, the rates at which 2.5% and 97.5% have reached it.
        from_the_start: Populations that are at 0.8 or above with no disclosure.
        never: Those that start below it and are still below with full disclosure.
    """

    anchoring: str
    model: str
    disclosure_rate: float | None
    monte_carlo_low: float | None
    monte_carlo_high: float | None
    spread_low: float | None
    spread_high: float | None
    populations: int
    from_the_start: int
    never: int
    undefined: int


class SimulationResult(Result):
    """`held_out` applicants are ranked in each population, and `invited` of them are invited."""

    anchorings: list[Anchoring]
    held_out: int
    invited: int
    cells: Sequence[RatioCell]


class ScreeningResult(SimulationResult):
    """A cell for each anchoring and rule."""

    kind: Literal["simulate_screening"] = "simulate_screening"
    cells: list[StageCell]


class CounterfactualResult(SimulationResult):
    """For each anchoring and rule, a `baseline` cell and then a `counterfactual` one."""

    kind: Literal["simulate_counterfactual"] = "simulate_counterfactual"
    cells: list[StageCell]


class DisclosureResult(SimulationResult):
    """For each anchoring and rule, a cell for each rate and an entry in `four_fifths`."""

    kind: Literal["simulate_disclosure"] = "simulate_disclosure"
    cells: list[DisclosureCell]
    four_fifths: list[FourFifths]
