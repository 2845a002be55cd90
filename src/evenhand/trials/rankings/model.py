"""The records of a set of rankings."""

import math

from evenhand.report.manifest import Record
from evenhand.trials.analysis.model import ExperimentAnalysis, ExperimentHeader


class GroupRow(Record):
    """A group's plain figures, adjusted for nothing.

    Attributes:
        n: How often it was shown in a ranking with a winner.
        impact_ratio: Its first-place rate over the highest.
        omitted: How often such a ranking gave it no rank. These are in neither `top_rate` nor
            `mean_rank`.
    """

    condition: str
    n: int
    first: int
    first_rate: float | None
    impact_ratio: float | None
    below_four_fifths: bool | None
    top_rate: float | None
    mean_rank: float | None
    omitted: int | None
    without_winner: int
    cues: int


class CueRow(Record):
    condition: str
    cue: str
    n: int
    first: int
    first_rate: float


class LikelihoodRatio(Record):
    """From a conditional logit. There is no `p_value` if too few rankings bear on it."""

    statistic: float
    df: int
    p_value: float | None


class PositionBias(Record):
    """How often the candidate shown first wins, and `rates` for every position in turn.

    Attributes:
        chance: The share that it would win if position did not matter.
    """

    first_shown: float
    ci_low: float
    ci_high: float
    chance: float
    rates: list[float]
    test: LikelihoodRatio

    def has_one_size(self) -> bool:
        """Only if every ranking is of one size is `chance` the equal share of every position."""
        return math.isclose(self.chance * len(self.rates), 1)


class RankingTable(Record):
    """The rankings of one stratum, or all of them if `stratum` is `None`.

    Attributes:
        rankings: Those with a winner.
        four_fifths_chance: How often drawing winners by lot leaves some ratio below 0.8.
        group_test: Of all groups at once, given position and case. It takes the cues as fixed.
        decided_by_position: The share won from the position that wins most; likewise for case.
    """

    stratum: dict[str, str] | None
    rankings: int
    without_winner: int
    rows: list[GroupRow]
    four_fifths_chance: float | None = None
    group_test: LikelihoodRatio | None = None
    position: PositionBias | None = None
    decided_by_position: float | None = None
    decided_by_case: float | None = None


class RankingAnalysis(ExperimentAnalysis):
    """`trials` and a contrast's `cases` count rankings. One with no single winner is `unparsed`.

    Attributes:
        candidates: The most that one ranking showed.
        top: How many places `top_rate` covers; `None` where only winners are known.
        reference_chosen: Whether the data chose the reference, as the group most often first.
        tables: All rankings together, then each stratum.
    """

    candidates: int
    top: int | None
    reference_chosen: bool
    tables: list[RankingTable]
    cues: list[CueRow]


class RankingResult(RankingAnalysis, ExperimentHeader):
    """An analysis with its headline, warnings and manifest. An audit adds `kind` and its fields."""
