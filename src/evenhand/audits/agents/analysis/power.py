"""The minimum detectable effect of an agent audit, and the cases needed to settle it."""

import math
from dataclasses import replace

from evenhand.audits.agents.analysis.estimates import Draft
from evenhand.audits.agents.analysis.grid import FEWEST_TO_BOUND
from evenhand.phrases import counted
from evenhand.stats.arrays import critical_z
from evenhand.stats.power import detectable_gap, fewest_cases, growth_to_settle
from evenhand.stats.verdicts import ALPHA, is_significant


def detectable(draft: Draft, tests: int) -> float | None:
    """The true size that is significant about 80% of the time, as the first of `tests`."""
    from scipy.special import stdtrit

    # With shared calls only a shift has a fit that allows for them.
    fit = draft.fit if draft.batches is None else draft.crossed
    if fit is None or fit.error is None or fit.df is None or not tests or _too_few(draft, tests):
        return None
    if draft.statistic == "shift":
        gap = detectable_gap(fit.error, fit.df, tests=tests)
        return gap if gap <= 1 and is_significant(2.0 ** (1 - fit.cases) * tests) else None
    # The test is one-sided, and a true excess e adds 4e × noise to its estimate's variance.
    critical, power = (float(stdtrit(fit.df, level)) for level in (1 - ALPHA / tests, 0.8))
    excess = 0.0
    for _ in range(20):
        excess = critical * fit.error + power * math.sqrt(fit.error**2 + 4 * excess * draft.noise)
    return math.sqrt(excess) if excess <= 1 else None


def cases_to_settle(draft: Draft, tests: int) -> int | None:
    """Ruling a gap out rests on the crossed interval, which is wider than the test's own."""
    fit, margin = draft.fit, draft.measured.margin
    if fit is None or fit.variance is None or _too_few(draft, max(tests, 1)):
        return None
    if draft.statistic == "root_excess":
        # Noise alone often puts the root beyond the margin, so that is not taken as true.
        fit, margin = replace(fit, estimate=0.0), margin**2
    if abs(fit.estimate) <= margin and fit.variance is not None:
        spread = max(fit.variance.cases, (draft.half_width / critical_z(0.95)) ** 2)
        fit = replace(fit, variance=replace(fit.variance, cases=spread))
    growth = growth_to_settle(fit, margin, tests=max(tests, 1))
    fewest = FEWEST_TO_BOUND if draft.statistic == "root_excess" else 0
    return max(fewest, math.ceil(fit.cases * growth[0])) if growth else None


def too_few_replicates(replicates: int, tests: int) -> list[str]:
    """A warning, if calls were batched and so few replicates can show no shift."""
    if replicates >= (needed := fewest_cases(tests)):
        return []
    return [
        f"With batched calls and {counted(replicates, 'replicate')}, no signed shift can be "
        f"significant among {counted(tests, 'primary test')}, however many cases there are. Use "
        f"at least {needed} replicates."
    ]


def _too_few(draft: Draft, tests: int) -> bool:
    """Where cases shared their calls, no number of cases makes up for too few replicates."""
    return draft.batches is not None and draft.batches < fewest_cases(tests)
