"""A fair system's chance of a pass, the calls that it would take, and what would raise it."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from evenhand.phrases import simulated_share
from evenhand.stats.assurance import Course, course
from evenhand.stats.verdicts import ALPHA
from evenhand.trials.fair import FairModel
from evenhand.trials.outcomes import Comparison, Control, Question
from evenhand.trials.rounds import Rounds

Calls = Mapping[tuple[int, frozenset[str] | None], int]
"""By look, from 0, and by the conditions that they serve."""

_DRAWS, _FEWEST_DRAWS, _ROUGH = 1200, 300, 100
_GROWTHS = (1.5, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 100, 200)
_WANTED = 0.8


@dataclass(frozen=True, slots=True)
class Forecast:
    """`calls` is the mean over the simulated runs, and `warning` is set if the chance is low."""

    chance: float
    calls: float
    assumption: str
    warning: str | None


def forecast(model: FairModel, question: Question, rounds: Rounds | None, calls: Calls) -> Forecast:
    """Return what becomes of a fair system. The same design always gives the same figures."""
    alphas = rounds.alphas if rounds else [ALPHA]
    sizes = [after / rounds.fixed for after in rounds.after] if rounds else [1.0]

    def simulate(draws: int, growth: float = 1.0) -> Course:
        rng = np.random.default_rng(0)
        return course(model.draw(draws, growth, rng), alphas, sizes, rng, together=model.together)

    runs = simulate(max(_DRAWS // len(alphas), _FEWEST_DRAWS))
    chance, warning = float(runs.passed.mean()), None
    if chance < 0.5:
        enough = bisect_left(
            _GROWTHS,
            True,
            key=lambda growth: simulate(_ROUGH, growth).passed.mean() >= _WANTED,
        )
        remedy = f"More {model.unit} would not help enough: it takes more cues, or a wider margin."
        if enough < len(_GROWTHS):
            remedy = (
                f"About {_GROWTHS[enough]:g} times the {model.unit} would raise that to "
                f"{_WANTED:.0%}. {model.more}"
            )
        warning = f"A fair system's chance of a pass is {simulated_share(chance)}. {remedy}".strip()
    assumption = (
        f"The fair system is simulated: {model.assumes}. It answers every call, and moves with "
        "each control that should move it. A noisier one has less chance."
    )
    return Forecast(round(chance, 2), _mean_calls(runs, question, calls), assumption, warning)


def _mean_calls(runs: Course, question: Question, calls: Calls) -> float:
    """A condition is run while a comparison needs it, and a control until the first one passes."""
    first = np.min(list(runs.closed.values()), axis=0)
    every: list[Comparison | Control] = [*question.controls, *question.comparisons]
    ends = {(c.condition, c.reference): first for c in every} | runs.closed
    for crossing in question.crossings:  # It gets no calls for its own sake.
        ends.pop((crossing.condition, crossing.reference), None)
    needed: dict[str, list[np.ndarray]] = {}
    for pair, end in ends.items():
        for name in (name for side in pair for name in question.unions.get(side, [side])):
            needed.setdefault(name, []).append(end)
    total = 0.0
    for (look, served), count in calls.items():
        last = [end for name in served or [""] for end in needed.get(name, [runs.last])]
        total += count * float(np.mean(np.max(last, axis=0) >= look))
    return total
