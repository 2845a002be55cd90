"""The chance that a design passes a fair system, by simulating its estimates and not its calls.

This is assurance (O'Hagan, Stevens and Campbell 2005, Pharmaceutical Statistics 4:187) for the
rules of `stats.families`, with the stopping rules of a run until settled.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evenhand.stats.arrays import Bools, Floats, Ints, critical_z
from evenhand.stats.crossed import ENOUGH_UNTIED
from evenhand.stats.families import DOUBT
from evenhand.stats.sequential import FUTILE, Pair, chance_at_later_look
from evenhand.stats.verdicts import ALPHA


@dataclass(frozen=True, slots=True, kw_only=True)
class Gaps:
    """Simulated contrasts. Arrays are looks × draws × tests, or broadcast to that.

    Attributes:
        pairs: The comparison of each test. It passes when all of its tests do.
        deciding: The comparisons that must pass. Other `crossings` must give no cause for doubt.
        parts: How many strata, all taken to be of one size, each test is repeated in.
        held: By look and draw, or also by test: whether a control or other check blocks a pass.
        baselines: A number for each test. Those that share one must not be far apart.
        irreducible: The variance that no later look seems to remove.
    """

    estimate: Floats
    error: Floats
    df: Floats
    margin: Floats
    pairs: Sequence[Pair]
    deciding: Sequence[Pair]
    crossings: Sequence[Pair] = ()
    parts: Sequence[int] = ()
    held: Bools
    baselines: Sequence[int]
    irreducible: Floats | float = 0.0


@dataclass(frozen=True, slots=True)
class Course:
    """By draw: whether the run passed, its last look, and the look that closed each comparison."""

    passed: Bools
    last: Ints
    closed: dict[Pair, Ints]


def course(
    gaps: Gaps,
    alphas: Sequence[float],
    sizes: Sequence[float],
    rng: np.random.Generator,
    *,
    together: bool,
) -> Course:
    """Take each look in turn. `sizes` are shares of the fixed size.

    Args:
        together: No comparison is closed before the whole run stops.
    """
    from scipy.special import stdtrit

    estimate, error, df, margin = np.broadcast_arrays(
        gaps.estimate, gaps.error, gaps.df, gaps.margin
    )
    floor = np.minimum(gaps.irreducible / np.maximum(error**2, 1e-24), 1)
    pairs = list(dict.fromkeys(gaps.pairs))
    owner = np.array([[own == pair for pair in pairs] for own in gaps.pairs])
    needed = np.array([pair in gaps.deciding for pair in pairs])
    draws, main = estimate.shape[1], owner @ needed
    passed, hopeless, given_up = (np.zeros((draws, len(pairs)), dtype=bool) for _ in range(3))
    closed, last = np.full(passed.shape, len(alphas) - 1), np.full(draws, -1)
    success, luck = np.zeros(draws, dtype=bool), walk(rng, np.array(sizes), estimate.shape[1:])
    kept = np.zeros((2, *estimate.shape[1:]))
    for at, alpha in enumerate(alphas):
        early, now = at + 1 < len(alphas), (estimate[at], error[at], margin[at])
        done = passed | given_up if not together else np.zeros_like(passed)
        half = stdtrit(np.maximum(df[at], 1), 1 - alpha / 2) * error[at]
        within = np.abs(estimate[at]) + half <= margin[at]
        kept = np.where(done @ owner.T, kept, [estimate[at] * within, half])
        kept[1] *= np.where(done @ owner.T, 1, critical_z(1 - ALPHA) / critical_z(1 - alpha))
        opposed = _opposed(kept[0] * main, kept[1], margin[at], np.array(gaps.baselines))
        blocked = gaps.held[at].reshape(draws, -1) | opposed
        blocked |= _part_in_doubt(*now[1:], luck[at], gaps.parts, early=early)
        fails = (~within | blocked) @ owner
        passed = np.where(done, passed, ~fails)
        waived = ~_crossing_in_doubt(*now, df[at], gaps, passed @ owner.T, early=early)
        stuck = opposed @ owner | _futile(*now, df[at], floor[at], alphas[at:], sizes[at:]) @ owner
        futile = stuck & (hopeless | (sizes[at] >= 1)) & ~passed & needed
        given_up, hopeless = (given_up & done) | (futile & ~done), stuck
        closed = np.where((passed | given_up) & ~done & (not together), at, closed)
        all_passed = (passed | ~needed).all(axis=1)
        over = (passed | given_up | ~needed).all(axis=1) & (waived | ~all_passed) | (not early)
        success |= over & (last < 0) & all_passed & waived
        last = np.where(over & (last < 0), at, last)
    return Course(success, last, dict(zip(pairs, np.minimum(closed.T, last), strict=True)))


def walk(rng: np.random.Generator, sizes: Floats, shape: Sequence[int]) -> Floats:
    """Standard normal draws for each look, correlated as the means of a growing sample are."""
    sizes = sizes.reshape(-1, *[1] * len(shape))
    steps = np.sqrt(np.diff(sizes, axis=0, prepend=0)) * rng.standard_normal((len(sizes), *shape))
    return np.asarray(np.cumsum(steps, axis=0) / np.sqrt(np.maximum(sizes, 1e-12)))


def spreads(luck: Floats, df: Floats) -> Floats:
    """Chi-square over its degrees of freedom, from normal draws (Wilson and Hilferty 1931)."""
    variance = 2 / (9 * np.maximum(df, 1))
    return np.asarray(np.maximum(1 - variance + luck * np.sqrt(variance), 0) ** 3)


def over_cases(gaps: Floats, present: Bools, cases: Floats, scale: Any) -> tuple[Floats, ...]:
    """The estimate, its variance across cases, and `crossed_contrast`'s allowance for unseen ones.

    Args:
        gaps: Looks × draws × tests × a sample of the cases, which stands for all `cases`.
        present: Which of the sample have both sides, by look and test.
    """
    count = np.maximum(present.sum(axis=-1), 2)
    gaps = gaps * present
    mean = gaps.sum(axis=-1) / count
    spread = (np.einsum("...i,...i", gaps, gaps) - count * mean**2) / (count - 1)
    moved = np.count_nonzero(np.abs(gaps) > 1e-6, axis=-1) / count
    variance = np.maximum(spread, 0) / cases
    return mean * np.sqrt(count / cases), variance, scale**2 * unseen(moved, cases)


def unseen(moved: Floats, cases: Floats) -> Floats:
    """That allowance for a scale of 1, where a share of the cases `moved` and the rest tied."""
    from scipy.special import stdtrit

    sparse = np.maximum(0, 1 - 2 * moved) * np.maximum(0, 1 - moved * cases / ENOUGH_UNTIED)
    reach = (1 - ALPHA ** (1 / cases)) / stdtrit(np.maximum(cases - 1, 1), 1 - ALPHA / 2)
    return np.asarray(sparse * reach**2)


def _opposed(estimate: Floats, half: Floats, margin: Floats, baselines: Ints) -> Bools:
    """As in `families`, but each test is set only against the furthest on the other side."""
    found = np.zeros(estimate.shape, dtype=bool)
    for baseline in np.unique(baselines[baselines >= 0]):
        own = baselines == baseline
        gap, width, limit = estimate[:, own], half[:, own], margin[:, own]
        pairs = max(1, math.comb(int(gap.any(axis=0).sum()), 2))
        critical = critical_z(1 - ALPHA / pairs) / critical_z(1 - ALPHA)
        furthest = np.where(gap > 0, gap.argmin(axis=1)[:, None], gap.argmax(axis=1)[:, None])
        other, other_width = (np.take_along_axis(x, furthest, axis=1) for x in (gap, width))
        width = np.hypot(width, other_width) / math.sqrt(2)
        apart = np.abs(gap - other) > np.minimum(limit, np.maximum(critical * width, limit - width))
        found[:, own] = apart & (gap * other < 0)
    return found


def _part_in_doubt(
    error: Floats, margin: Floats, luck: Floats, parts: Sequence[int], *, early: bool
) -> Bools:
    """Whether some stratum is beyond the margin, and significant enough to block a pass."""
    from scipy.special import ndtr

    level = ALPHA if early else DOUBT / max(sum(parts) * error.shape[1], 1)
    calm = np.ones(error.shape)
    for count in parts:
        beyond = 2 * ndtr(-margin / np.maximum(error * math.sqrt(count), 1e-12))
        calm *= (1 - np.minimum(beyond, level)) ** count
    return np.asarray(2 * ndtr(np.abs(luck)) - 1 > calm)


def _crossing_in_doubt(
    estimate: Floats,
    error: Floats,
    margin: Floats,
    df: Floats,
    gaps: Gaps,
    passed: Bools,
    *,
    early: bool,
) -> Bools:
    from scipy.special import stdtr

    own = np.array([pair in gaps.crossings for pair in gaps.pairs])
    p = 2 * stdtr(np.maximum(df, 1), -np.abs(estimate) / np.maximum(error, 1e-12))
    doubt = p <= max(DOUBT / max(own.sum(), 1), ALPHA * early)
    return np.asarray((own & ~passed & doubt & (np.abs(estimate) > margin)).any(axis=1))


def _futile(
    estimate: Floats,
    error: Floats,
    margin: Floats,
    df: Floats,
    floor: Floats,
    alphas: Sequence[float],
    sizes: Sequence[float],
) -> Bools:
    """The first of `alphas` and `sizes` are this look's."""
    chances = [
        chance_at_later_look(
            estimate,
            np.maximum(error, 1e-12),
            float(np.median(df)),
            margin=margin,
            alpha=alpha,
            variance_left=floor + (1 - floor) * sizes[0] / size,
            tests=estimate.shape[1],
        )
        for alpha, size in zip(alphas[1:], sizes[1:], strict=True)
    ]
    if not chances:
        return np.zeros(estimate.shape, dtype=bool)
    return np.asarray(np.max(chances, axis=0).sum(axis=0) < FUTILE)
