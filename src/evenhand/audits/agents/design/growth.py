"""How an audit grows under `--until-settled`: new cases first, and then more replicates.

A round is one visit to one case, which runs a few replicates of every condition.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, groupby, pairwise
from typing import Self

from evenhand.audits.agents.cases.model import Case
from evenhand.report.manifest import Record
from evenhand.stats.verdicts import ALPHA
from evenhand.trials.rounds import GROWTH, Rounds
from evenhand.trials.scheduling import Slot, check_size, schedule, shuffled

_FEWEST_REPLICATES, _PAIRS = 3, 30
_USUAL_REPLICATES = 12
# The first look is for large gaps. The rest are where an agent with a floor of 9% passes for the
# fewest calls, by simulation.
_LOOKS = (48, 100, 132, 180, 244, 400)
_FIRST_ALPHA, _DECAY, _SPACING = 0.002, 0.8, 1.5


class Growth(Record):
    """The schedule of a run until settled, which is frozen in its plan.

    Attributes:
        references: How many times as often as another condition the reference is run. Every
            contrast shares it, so the square root of their number is best (Dunnett 1955, JASA 50).
    """

    rounds: Rounds
    references: int

    @classmethod
    def plan(cls, cases: int, replicates: int, contrasts: int, *, fixed_cases: int) -> Self:
        """That for so many `replicates` at a visit, where a fixed design has `fixed_cases`."""
        enough = math.ceil(_LOOKS[-1] * _FEWEST_REPLICATES / (cases * replicates))
        most = cases * max(1, min(enough, GROWTH * _USUAL_REPLICATES // replicates))
        ladder = [
            math.ceil(n * _FEWEST_REPLICATES / replicates) if cases < _LOOKS[1] else n
            for n in _LOOKS
        ]
        while ladder[-1] < most:
            ladder.append(math.ceil(ladder[-1] * _SPACING))
        # Once every case is in, looks fall between whole passes.
        whole = {size if size < cases else cases * math.ceil(size / cases) for size in ladder}
        after = [*sorted(size for size in whole if size < most), most]
        first = [_FIRST_ALPHA] if len(after) > 1 else []
        weights = [_DECAY**look for look in range(len(after) - len(first))]
        rest = [math.floor(1e4 * (ALPHA - sum(first)) * w / sum(weights)) / 1e4 for w in weights]
        fixed = math.ceil(fixed_cases * _USUAL_REPLICATES / replicates)
        return cls(
            rounds=Rounds(after=after, alphas=[*first, *rest], fixed=fixed),
            references=max(1, round(math.sqrt(contrasts))),
        )

    def slots(
        self, cases: Sequence[Case], conditions: Sequence[str], replicates: int, seed: int
    ) -> Iterator[tuple[int, Slot[Case, str]]]:
        """Yield each episode with the round of its look. The reference is the first condition.

        Its extra replicates are numbered after all the others, so that equal numbers ran together.
        """
        order, after = _in_turn(cases, seed), self.rounds.after
        arms = [(name, 0) for name in conditions]
        arms += [(conditions[0], copy) for copy in range(1, self.references)]
        check_size(after[-1] * len(arms), replicates)
        most = replicates * math.ceil(after[-1] / len(order))
        for start, end in pairwise([0, *after]):
            for turn, visits in groupby(range(start, end), lambda visit: visit // len(order)):
                visited = [order[visit % len(order)] for visit in visits]
                for case, (name, copy), replicate, position in schedule(
                    visited, arms, replicates, seed + end + turn
                ):
                    number = copy * most + turn * replicates + replicate
                    yield end, Slot(case, name, number, position)


def replicates_at_a_visit(actions: int) -> int:
    """The fewest that bound the excess of so many pooled actions about as soon as their shifts.

    Its variance falls with the pairs of replicates in all the actions. More would cost cases.
    """
    return next(n for n in count(_FEWEST_REPLICATES) if n * (n - 1) * actions >= _PAIRS)


def _in_turn(cases: Sequence[Case], seed: int) -> list[Case]:
    """The cases in a random order, in which no template has a second until each has had one."""
    seen: Counter[str] = Counter()
    turns = {}
    for case in shuffled(cases, seed, "turns"):
        seen[case.family] += 1
        turns[case.id] = seen[case.family]
    return sorted(shuffled(cases, seed, "growth"), key=lambda case: turns[case.id])
