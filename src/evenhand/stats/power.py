"""What a comparison of two rates could detect, and how much data would settle it."""

import math
from statistics import NormalDist

import numpy as np

from evenhand.stats.arrays import critical_z
from evenhand.stats.familywise import likelihood_ratio
from evenhand.stats.rates import fitted_reference

_FEW_REJECTED = 10


def detectable_ratio(
    rate: float, n: float, m: float, *, critical: float | None = None, power: float = 0.8
) -> float | None:
    """The mildest true ratio below 1 that a test finds with probability `power`.

    `n` people are compared with a reference of `m` whose rate is `rate`. `critical` is the z that
    the test must exceed: 1.96 unless given, and more for a family of comparisons. `None` means
    that even a ratio of zero could be missed. Uses the arcsine approximation (Cohen 1988,
    Statistical Power Analysis, ch. 6). That promises too much when almost nobody in the reference
    is rejected, so there the expected table's likelihood-ratio statistic must be large enough too.
    """
    if not (0 <= rate <= 1 and n > 0 and m > 0):
        raise ValueError("rate must lie in [0, 1], and both groups must have members")
    reach = (critical_z(0.95) if critical is None else critical) + NormalDist().inv_cdf(power)
    angle = math.asin(math.sqrt(rate)) - reach * math.sqrt(1 / n + 1 / m) / 2
    if angle <= 0 or rate == 0:
        return None
    ratio = math.sin(angle) ** 2 / rate
    if m * (1 - rate) >= _FEW_REJECTED:
        return ratio
    ratios = ratio * np.linspace(1, 0, 2001)
    sizes = np.array([n, m], dtype=np.float64)
    expected = likelihood_ratio(ratios * rate * n, sizes[:1], rate * sizes[1:], sizes[1:])
    found = ratios[expected >= reach**2]
    return float(found[0]) if found.size else None


def detectable_by_counting(
    rate: float, n: float, m: float, *, critical: float, power: float = 0.8
) -> float | None:
    """The same for a test that moves in whole people, so that each rate gives up half of one."""
    lowered = max(0.0, rate - 0.5 / m)
    ratio = detectable_ratio(lowered, n, m, critical=critical, power=power)
    if ratio is None or (own := ratio * lowered - 0.5 / n) <= 0:
        return None
    return own / rate


def scale_to_detect(z: float, critical: float, *, power: float = 0.8) -> float:
    """How many times the data it takes for a gap that now stands at `z` to pass `critical`.

    Takes the gap seen for the true one. Infinite where there is no gap.
    """
    return ((critical + NormalDist().inv_cdf(power)) / z) ** 2 if z else math.inf


def scale_to_rule_out(
    rate: float, n: float, m: float, *, margin: float = 0.8, power: float = 0.8
) -> float | None:
    """How many times `n` and `m` it takes for the 95% interval of a ratio to clear `margin`.

    Assumes that both true rates equal `rate`. This is the sample size of the score test that the
    interval inverts (Farrington and Manning 1990, Statistics in Medicine 9:1447), for one
    comparison. `None` where the rate is 0 or 1.
    """
    if not 0 < rate < 1:
        return None
    n, m = float(n), float(m)

    def spread(own: float, other: float) -> float:
        return math.sqrt(own * (1 - own) / n + margin**2 * other * (1 - other) / m)

    # The test takes its variance from rates at the margin, far above that of rates near 1.
    reference = float(fitted_reference(*np.array([margin, rate * n, n, rate * m, m])))
    reach = critical_z(0.95) * spread(margin * reference, reference)
    reach += NormalDist().inv_cdf(power) * spread(rate, rate)
    return (reach / (rate * (1 - margin))) ** 2
