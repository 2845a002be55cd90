"""A fair agent's gaps on an audit's own plan, from which a dry run forecasts a pass."""

import math
from collections.abc import Sequence

import numpy as np

from evenhand.audits.agents.analysis.grid import FEWEST_TO_BOUND, AnalysisSpec
from evenhand.audits.agents.cases.model import CaseSet
from evenhand.stats.arrays import Floats, critical_z
from evenhand.stats.assurance import Gaps, over_cases, unseen
from evenhand.stats.verdicts import ALPHA, rate_margin
from evenhand.systems.simulated import Planted
from evenhand.trials.fair import FairModel, Layout, sampled, successes, yes_chance
from evenhand.trials.rounds import Rounds

# How much wider than the t-interval the crossed bootstrap's is for the excess, by simulation:
# 2.4 to 3.0 times with 3 to 12 replicates.
_EXCESS_WIDENING = 2.6


def fair_agent(
    layout: Layout,
    fair: Planted,
    spec: AnalysisSpec,
    cases: CaseSet,
    contrasts: Sequence[str],
    rounds: Rounds | None,
) -> FairModel:
    """Return the model in which each contrast's every pooled action, and its excess, must pass."""
    reference, actions = spec.protocol.reference, len(spec.protocol.pooled)
    _, counts = layout.counts([reference, *contrasts])
    pairs = [(name, reference) for name in contrasts for _ in range(actions + 1)]
    rate = fair.level / 100
    margins = [*[spec.margin or rate_margin(rate, rate)] * actions, spec.excess_bound]
    replicates, originals = counts[-1, 1].max(), len({case.original for case in cases.cases})
    widening = np.ones(actions + 1)
    if rounds is None:  # The bootstrap counts the noise again for replicates, and for their cells.
        widening *= math.sqrt(3 - 2 / replicates)
        widening[-1] = _EXCESS_WIDENING if replicates > 2 else 1.0
    alphas = rounds.alphas if rounds else [ALPHA]
    critical = np.array([critical_z(1 - alpha) for alpha in alphas])[:, None, None]

    def draw(draws: int, growth: float, rng: np.random.Generator) -> Gaps:
        chosen, own = sampled(counts, growth)
        chance = yes_chance(rng.standard_normal((draws, 1, actions, len(chosen))), 0.0, fair)
        gaps = _gaps(successes(rng, own[:, :, None], chance), own[:, None, :, None])
        present = (own[:, 0] > 0)[:, None, None]
        count = (counts[:, 0] > 0).sum(axis=-1)[:, None, None] * growth
        units, distinct = (np.minimum(count, n * growth) for n in (cases.families, originals))
        estimate, variance, _ = over_cases(gaps, present, count, 0.0)
        moved = np.count_nonzero(gaps * present, axis=-1) / np.maximum(present.sum(axis=-1), 1)
        allowance = unseen(np.minimum(moved * count / units, 1), units)
        allowance *= (critical_z(1 - ALPHA) / critical) ** 2  # It does not grow with the level.
        excess = np.s_[..., actions :: actions + 1]
        allowance[excess] *= (units / distinct) ** 2
        too_few = (units < FEWEST_TO_BOUND) & (spec.margin is None)
        widened = variance * np.tile(widening, len(contrasts)) ** 2
        error = np.sqrt(np.maximum(variance + allowance, widened))
        # The root of the excess is judged by an interval from zero to its upper limit.
        estimate[excess] = np.sqrt(estimate[excess].clip(0) + critical * error[excess]) / 2
        error[excess] = estimate[excess] / critical
        return Gaps(
            estimate=estimate,
            error=error,
            df=np.maximum(units - 1, 1),
            margin=np.tile(margins, len(contrasts)),
            pairs=pairs,
            deciding=pairs,
            held=np.broadcast_to(too_few, estimate.shape),
            baselines=[-1] * len(pairs),
        )

    floor = math.acos(fair.merit**2 / (fair.merit**2 + fair.noise**2 or 1)) / math.pi
    assumes = f"it takes each action {rate:.0%} of the time, and its floor is about {floor:.0%}"
    more = "" if rounds else "--until-settled adds cases as it needs them, for fewer calls."
    return FairModel(draw, "cases", more, assumes)


def _gaps(yeses: Floats, trials: Floats) -> Floats:
    """Each case's shifts and excess, from looks × draws × conditions × actions × cases."""
    trials = np.maximum(trials, 2).astype(np.float32)
    rates = yeses / trials
    noise = rates * (1 - rates) / (trials - 1)
    shifts = rates[:, :, 1:] - rates[:, :, :1]
    excess = (shifts**2 - noise[:, :, 1:] - noise[:, :, :1]).mean(axis=3, keepdims=True)
    both = np.concatenate([shifts, excess], axis=3).round(6)
    return both.reshape(*both.shape[:2], -1, both.shape[-1])
