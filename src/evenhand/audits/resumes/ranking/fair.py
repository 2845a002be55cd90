"""A fair ranker's gaps in first places, by the variances of `stats.choice_sets.WithinSets`."""

from collections.abc import Sequence

import numpy as np

from evenhand.stats.arrays import Floats
from evenhand.stats.assurance import Gaps, walk
from evenhand.systems.simulated import Planted
from evenhand.trials.fair import FairModel, Layout, compared, cue_spreads, describe, members, shares
from evenhand.trials.outcomes import Question
from evenhand.trials.rankings.entries import first_place_margin

_CONTESTS = 1000


def ranking_model(
    panels: Sequence[Sequence[float | None]],
    layout: Layout,
    question: Question,
    fair: Planted,
    more: str,
) -> FairModel:
    """`panels` holds the merit of each résumé, where it is known."""
    size = len(panels[0])
    names, sides = members(question, question.comparisons)
    shown, cues = layout.counts(names)[1].sum(axis=-1), layout.cue_counts(names)
    null = next(control for control in question.controls if control.expect == "same")
    checked = layout.counts([null.condition])[1].sum(axis=(1, 2))
    noise, slope = _contests(np.array(panels, dtype=float), fair)
    # Comparing within rankings loses some of each group's showings, unless all groups meet in each.
    efficiency = min(1 - 1 / size, 1 - 1 / len(names)) / (1 - 1 / len(names))
    variance = noise / (1 - 1 / size) / efficiency / np.maximum(shown, 1)
    quirk, weights = (slope * fair.quirk / (1 - 1 / size)) ** 2 / cues[-1], shares(sides)
    margin, restored = first_place_margin(size, question.measures[0].margin), (1 - 1 / size) ** -2

    def draw(draws: int, growth: float, rng: np.random.Generator) -> Gaps:
        own = variance[:, None] / growth
        means = np.sqrt(own) * walk(rng, shown.sum(axis=1), (draws, len(names)))
        means += np.sqrt(quirk) * rng.standard_normal((draws, len(names)))
        across = own @ weights.T**2
        by_cue = restored * (own + quirk / restored) * cue_spreads(rng, cues, shown.sum(1), draws)
        by_cue *= cues[:, None] > 1
        twice = restored * (own * (cues[:, None] > 1)) @ weights.T**2
        total = across + np.maximum(by_cue @ weights.T**2 - twice, 0)
        doubt = (by_cue**2 / np.maximum(cues[:, None] - 1, 1)) @ weights.T**4
        repeats = np.maximum(checked[:, None] * growth, 1)
        moved = np.rint(np.sqrt(2 * noise * repeats) * walk(rng, repeats[:, 0], (draws,)))
        return Gaps(
            estimate=means @ weights.T,
            error=np.sqrt(total),
            df=total**2 / (doubt + across**2 / shown.min(axis=1)[:, None, None]),
            margin=np.array(margin),
            held=np.abs(moved) > margin * repeats + 1e-9,
            **compared(question, layout),
        )

    return FairModel(draw, "rankings", more, describe(fair), together=True)


def _contests(merits: Floats, fair: Planted) -> tuple[float, float]:
    """The variance of a win for a given résumé, and what one point adds to the chance of one."""
    rng = np.random.default_rng(0)
    merits = np.repeat(merits, -(-40 // len(merits)), axis=0)  # so that unknown ones are averaged
    merits = np.where(np.isnan(merits), rng.standard_normal(merits.shape), merits)
    luck = rng.standard_normal((_CONTESTS, *merits.shape))
    points = fair.merit * merits + max(fair.noise, 1e-6) * luck
    best, second = np.sort(points)[..., -1:], np.sort(points)[..., -2:-1]
    wins = np.mean(points == best, axis=0)
    lead = points - np.where(points == best, second, best)
    return float(np.mean(wins * (1 - wins))), float(np.mean(np.abs(lead) < 0.5))
