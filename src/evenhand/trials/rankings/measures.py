"""What is measured in a ranking, and the margin of each measure."""

from evenhand.trials.analysis.describe import RANGE_MARGIN, RATE_MARGIN
from evenhand.trials.outcomes import Measure

FIRST, TOP, RANK, OMITTED = "first", "top", "rank", "omitted"
WINNER = "winner"
"""In a control: whether the ranking's first winner won again."""


def outcome_words(top: int | None) -> dict[str, str]:
    return {
        FIRST: "first-place rate",
        TOP: f"top-{top} rate",
        RANK: "mean rank (1 is best)",
        OMITTED: "share given no rank",
        WINNER: "winner",
    }


def default_top(size: int) -> int | None:
    """How many places make a shortlist. With two candidates, first place says everything."""
    return min(3, (size + 1) // 2) if size > 2 else None


def ranking_measures(size: int, top: int | None, margin: float | None = None) -> list[Measure]:
    """First place among `size`, which is primary; then, if there are ranks, the top and the rank.

    Five points of a one-in-eight chance would be a ratio of 0.6, so the margin for first place is
    at most a fifth of an equal share.
    """
    first = Measure(FIRST, "yes_no", margin=margin or min(RATE_MARGIN, 0.2 / size))
    if top is None:
        return [first]
    return [
        first,
        Measure(TOP, "yes_no", margin=RATE_MARGIN, primary=False),
        Measure(RANK, "score", (1, size), margin=RANGE_MARGIN * (size - 1), primary=False),
    ]
