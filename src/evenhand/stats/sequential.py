"""Group sequential inference: the level of each planned look, and the chance of settling later.

The looks share the 5% by Bonferroni's inequality, which needs no model of how they are correlated,
so it holds for t tests on crossed samples and for permutation tests alike. Intervals at each look's
level are repeated confidence intervals (Jennison and Turnbull 1989, JRSS B 51:305): all of them
cover at once 95% of the time, whatever rule stops the run.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, overload

import numpy as np

from evenhand.stats.arrays import Floats, critical_z
from evenhand.stats.verdicts import ALPHA

Pair = tuple[str, str]
"""A condition and its reference. With all its outcomes and strata, it is one comparison."""
R = TypeVar("R")
F = TypeVar("F", float, Floats)
FUTILE = 0.1
"""A comparison is given up when no later look has this chance of settling it."""


@dataclass(frozen=True, slots=True)
class Pass:
    """A gap that an earlier look found within its margin, with that look's interval and level."""

    outcome: str
    reference: str | None
    figures: tuple[float | None, float | None, float | None]
    margin: tuple[float, float]
    alpha: float


@dataclass(frozen=True, slots=True)
class Look:
    """One analysis of a run.

    Attributes:
        alpha: Its share of the two-sided 5% level.
        number: From 1; 0 for the only analysis of a fixed design.
        early: Whether later looks are planned.
        closed: The records of each comparison or control, from the earlier look that closed it.
        short: Whether it has less data than the design of fixed size.
    """

    alpha: float = ALPHA
    number: int = 0
    early: bool = False
    closed: Mapping[Pair, Sequence[Any]] = field(default_factory=dict)
    passes: Sequence[Pass] = ()
    short: bool = False

    @overload
    def scaled(self, p: float) -> float: ...
    @overload
    def scaled(self, p: float | None) -> float | None: ...
    def scaled(self, p: float | None) -> float | None:
        """A p-value adjusted for the looks, so that it is still to be compared with 0.05."""
        return None if p is None else min(1.0, p * (ALPHA / self.alpha))

    def widen(
        self, estimate: float, low: float, high: float, df: float | None = None
    ) -> tuple[float, float]:
        """A 95% interval, stretched to this look's level as a normal or t interval would be."""
        if self.alpha == ALPHA:
            return low, high
        stretch = critical(self.alpha, df) / critical(ALPHA, df)
        return estimate + (low - estimate) * stretch, estimate + (high - estimate) * stretch

    def keep(self, records: Sequence[R]) -> list[R]:
        """These records, with those of closed comparisons as they stood when they were closed.

        A control that has since failed, or refusals since found unequal, still invalidate them.
        """
        earlier = {_identity(record): record for own in self.closed.values() for record in own}
        kept: list[Any] = []
        for record in records:
            if _identity(record)[0] not in self.closed:
                kept.append(record)
            elif (old := earlier.get(_identity(record))) is not None:
                reason = getattr(record, "reason", None)
                if reason == "control_failed" or (
                    reason == "unequal_missing" and old.verdict != "disparity"
                ):
                    old = old.model_copy(update={"verdict": "invalid", "reason": reason})
                kept.append(old)
        return kept


FIXED = Look()
"""The one look of a design of fixed size, which has the whole 5%."""


def critical(alpha: float, df: float | None = None) -> float:
    """The two-sided critical value of t, or of z with no `df`."""
    from scipy.special import stdtrit

    return critical_z(1 - alpha) if df is None else float(stdtrit(df, 1 - alpha / 2))


def chance_at_later_look(
    estimate: F,
    error: F,
    df: float | None,
    *,
    margin: F,
    alpha: float,
    variance_left: F,
    tests: int = 1,
) -> tuple[F, F]:
    """The chances that a later look at level `alpha` gives a pass, and a disparity.

    This is predictive power under a flat prior (Spiegelhalter, Freedman and Blackburn 1986,
    Controlled Clinical Trials 7:8). `variance_left` is the share of today's variance that the
    later estimate will have, and the rest is how far it may yet move.
    """
    from scipy.special import ndtr

    later = error * np.sqrt(variance_left)
    movement = error * np.sqrt(np.maximum(1 - variance_left, 1e-12))

    def within(limit: Any) -> Any:
        return ndtr((limit - estimate) / movement) - ndtr((-limit - estimate) / movement)

    passes = within(np.maximum(margin - critical(alpha, df) * later, 0.0))
    return passes, 1 - within(np.maximum(margin, critical(alpha / tests, df) * later))


def _identity(record: Any) -> tuple[Pair, type, str, str]:
    stratum = getattr(record, "stratum", None)
    return (record.condition, record.reference), type(record), record.outcome, repr(stratum)
