"""What a ratio of rates could be, given people whose outcome is known but whose group is not."""

from bisect import bisect_left
from dataclasses import dataclass
from fractions import Fraction
from math import ceil

from evenhand.stats.rates import FOUR_FIFTHS

Count = int | Fraction


@dataclass(frozen=True, slots=True)
class OpenRate:
    """`count` of `n`, and the unassigned people who could join it, with the outcome and without."""

    count: Count
    n: int
    could_add: Count
    could_dilute: Count

    def raised(self, by: Count) -> Fraction:
        by = min(by, self.could_add)
        return Fraction(self.count + by) / (self.n + by)

    def lowered(self, by: Count) -> Fraction:
        return Fraction(self.count) / (self.n + min(by, self.could_dilute))


def ratio_bounds(group: OpenRate, reference: OpenRate) -> tuple[float, float]:
    """The worst cases (Manski 1989, Journal of Human Resources 24:343). The reference has events.

    With u₁ and u₀ unassigned people with and without the outcome, the ratio lies between
    [a/(n + u₀)] / [(c + u₁)/(m + u₁)] and [(a + u₁)/(n + u₁)] / [c/(m + u₀)].
    """
    return (
        float(group.lowered(group.could_dilute) / reference.raised(reference.could_add)),
        float(group.raised(group.could_add) / reference.lowered(reference.could_dilute)),
    )


def tipping_point(group: OpenRate, reference: OpenRate, *, under: int | None = None) -> int | None:
    """The fewest unassigned people who could take the ratio across four-fifths, if any could.

    With `under`, only fewer than that many are tried.
    """
    below = group.raised(0) < FOUR_FIFTHS * reference.raised(0)
    riser, faller = (group, reference) if below else (reference, group)

    def crosses(people: int) -> bool:
        def lead(to_riser: int) -> Fraction:
            return riser.raised(to_riser) / faller.lowered(people - to_riser)

        # The log of the lead is concave in the split, so the best split is where it stops rising.
        splits = range(
            max(0, people - ceil(faller.could_dilute)), min(people, ceil(riser.could_add))
        )
        best = splits.start + bisect_left(splits, True, key=lambda k: lead(k + 1) <= lead(k))
        return lead(best) >= FOUR_FIFTHS if below else lead(best) > 1 / FOUR_FIFTHS

    everyone = ceil(riser.could_add) + ceil(faller.could_dilute)
    if under is not None:
        everyone = min(everyone, under - 1)
    return bisect_left(range(everyone), True, key=crosses) if crosses(everyone) else None
