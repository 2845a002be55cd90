"""A difference between two conditions when both the cases and the cues are samples."""

import math
from dataclasses import dataclass, replace

import numpy as np

from evenhand.stats.arrays import Floats, Ints, codes
from evenhand.stats.verdicts import ALPHA

ENOUGH_UNTIED = 20


@dataclass(frozen=True, slots=True)
class Cells:
    """One condition's values: one for each pair of a case and a cue that was observed.

    `family` sorts the cues into fixed sets, such as the members of a union of conditions.
    Differences between families are part of the design, not sampling error.
    """

    case: Ints
    cue: Ints
    value: Floats
    family: Ints | None = None


@dataclass(frozen=True, slots=True)
class Adjustment:
    """Of cells adjusted by `stats.covariates`: both sides as they were, and what that cost."""

    before: tuple[Cells, Cells]
    inflation: float
    spent: float


@dataclass(frozen=True, slots=True)
class Variance:
    """The parts of an estimate's variance. `cases` and `cues` both contain `shared`.

    `unseen` allows for cases unlike any that were drawn, where most cases gave one difference.
    """

    cases: float
    cues: float = 0.0
    shared: float = 0.0
    unseen: float = 0.0


@dataclass(frozen=True, slots=True)
class CrossedContrast:
    """With one case, or no variation and no `scale`, there is an estimate and nothing else.

    The standard deviations are those of the gap from case to case, of the cues within a
    condition, and of what is left in one cell. The last two are `None` with one cue a side.
    """

    estimate: float
    cases: int
    tied: int
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float | None = None
    error: float | None = None
    df: float | None = None
    variance: Variance | None = None
    case_sd: float | None = None
    cue_sd: float | None = None
    cell_sd: float | None = None


@dataclass(frozen=True, slots=True)
class _CuePart:
    between: float = 0.0
    shared: float = 0.0
    instability: float = 0.0  # the denominator of Satterthwaite's formula
    df: float = math.inf
    cue_weight: float = 0.0
    cell_weight: float = 0.0


def crossed_contrast(
    condition: Cells,
    reference: Cells,
    *,
    scale: float = 0.0,
    rates: bool = False,
    adjustment: Adjustment | None = None,
    alpha: float = ALPHA,
) -> CrossedContrast | None:
    """The mean over cases of condition minus reference; `None` if they share no case.

    Its variance is that across cases, plus that across each side's cues, less the residual that
    both contain, and never less than either: the quasi-F of Clark 1973 (Journal of Verbal Learning
    and Verbal Behavior 12:335), with the degrees of freedom of Satterthwaite 1946 (Biometrics
    Bulletin 2:110). Missing and rotated cells enter by their weights in the estimate. With one cue
    a side this is the paired t-test.

    When most cases give the very same difference, their variance says little. Then up to
    1 − 0.05^(1/cases) of unseen cases are allowed to differ by `scale`, an allowance that fades as
    untied cases accumulate. There, and for `rates`, p is at least that of a unanimous sign test.

    An `adjustment` inflates the variance across cues, or else that across cases, and takes degrees
    of freedom from the cues. Cases that were tied before it still count as tied.

    The interval is at 1 − `alpha`. The allowance for unseen cases does not grow with it: a run that
    has met none of them at one look had met none at any before, so looks add no risk there.
    """
    from scipy.special import stdtr, stdtrit

    shared_cases = np.intersect1d(condition.case, reference.case)
    count = shared_cases.size
    if not count:
        return None
    sides = [_within(cells, shared_cases) for cells in (condition, reference)]
    means = list(map(_case_means, sides))
    gaps = means[0] - means[1]
    grain = 1e-11 * (max(float(np.abs(side.value).max()) for side in sides) or 1.0)
    steps = np.rint(gaps / grain)
    gaps[steps == 0] = 0.0
    if adjustment is not None:
        own, other = (_case_means(_within(cells, shared_cases)) for cells in adjustment.before)
        steps = min(steps, np.rint((own - other) / grain), key=np.count_nonzero)
    moved = int(np.count_nonzero(steps))
    estimate = float(gaps.mean()) if abs(gaps.mean()) > grain else 0.0
    bare = CrossedContrast(estimate, count, count - moved)
    if count < 2:
        return bare

    parts = [
        _cue_part(side, mean, sign * (gaps - estimate))
        for side, mean, sign in zip(sides, means, (1, -1), strict=True)
    ]
    levels, repeats = np.unique(steps, return_counts=True)
    alike, commonest = int(repeats.max()), abs(float(levels[repeats.argmax()])) * grain
    sparseness = max(0.0, 2 * alike / count - 1) * max(0.0, 1 - (count - alike) / ENOUGH_UNTIED)
    reach = (1 - ALPHA ** (1 / count)) * (min(scale, commonest) if commonest else scale)
    cue_df = sum(part.df for part in parts if part.cue_weight)
    inflation, spent = (adjustment.inflation, adjustment.spent) if adjustment else (1.0, 0.0)
    left = max(cue_df - spent, 1.0) / cue_df if cue_df else 1.0
    between = sum(part.between for part in parts) / left
    variance = Variance(
        cases=float(gaps.var(ddof=1)) / count * (1.0 if cue_df else inflation),
        cues=between * inflation,
        shared=sum(part.shared for part in parts),
        unseen=inflation * sparseness * (reach / float(stdtrit(count - 1, 1 - alpha / 2))) ** 2,
    )
    total, df = map(
        float,
        combine(
            np.asarray(variance.cases + variance.unseen),
            np.asarray(variance.cues),
            np.asarray(variance.shared),
            case_df=count - 1,
            cue_instability=np.asarray(_cue_instability(parts) * inflation**2 / left**3),
            cue_df=min(part.df for part in parts) * left,
        ),
    )
    error = math.sqrt(total)
    if error <= grain:
        return bare
    half = float(stdtrit(df, 1 - alpha / 2)) * error
    low, high = estimate - half, estimate + half
    p = 2 * float(stdtr(df, -abs(estimate) / error))
    if rates or 2 * alike > count:
        p = max(p, min(1.0, 2.0 ** (1 - moved)))
    if p > alpha:
        low, high = min(low, 0.0), max(high, 0.0)
    cue_weight = sum(part.cue_weight for part in parts)
    cell_weight = sum(part.cell_weight for part in parts)
    return replace(
        bare,
        ci_low=max(low, -1.0) if rates else low,
        ci_high=min(high, 1.0) if rates else high,
        p_value=p,
        error=error,
        df=df,
        variance=variance,
        case_sd=math.sqrt(max(variance.cases - variance.shared, 0) * count),
        cue_sd=_root(between - variance.shared, cue_weight),
        cell_sd=_root(variance.shared, cell_weight),
    )


def combine(
    cases: Floats,
    cues: Floats,
    shared: Floats,
    *,
    case_df: Floats | float,
    cue_instability: Floats,
    cue_df: Floats | float,
) -> tuple[Floats, Floats]:
    """The total variance and its degrees of freedom, which are never below those of every part."""
    total = np.maximum(cases + cues - shared, np.maximum(cases, cues))
    instability = cases**2 / case_df + cue_instability
    df = total**2 / np.where(instability > 0, instability, np.inf)
    return total, np.maximum(df, np.maximum(1.0, np.minimum(case_df, cue_df)))


def _cue_instability(parts: list[_CuePart]) -> float:
    """Never less than if both sides' cues varied alike.

    When a side's few cues happen to agree, Satterthwaite's formula takes its degrees of freedom
    from the other side, just when the variance is too small. With equal sides this changes nothing.
    """
    own, weight = (sum(getattr(p, name) for p in parts) for name in ("instability", "cue_weight"))
    between = sum(part.between for part in parts)
    alike = sum((between * p.cue_weight / weight) ** 2 / p.df for p in parts) if weight else 0.0
    return float(max(own, alike))


def _case_means(side: Cells) -> Floats:
    return np.bincount(side.case, side.value) / np.bincount(side.case)


def _root(variance: float, weight: float) -> float | None:
    return math.sqrt(max(variance, 0.0) / weight) if weight else None


def _within(cells: Cells, cases: Ints) -> Cells:
    """The cells of these cases, with cases, cues and families numbered from zero."""
    kept = np.isin(cells.case, cases)
    family = np.zeros_like(cells.cue) if cells.family is None else cells.family
    return Cells(
        np.searchsorted(cases, cells.case[kept]),
        codes(cells.cue[kept]),
        np.asarray(cells.value[kept], dtype=np.float64),
        codes(family[kept]),
    )


def _cue_part(side: Cells, case_means: Floats, gap_residuals: Floats) -> _CuePart:
    """On a full grid, `between` is MS(cues)/cells and `shared` is MS(residual)/cells."""
    case, cue = side.case, side.cue
    uses = np.bincount(cue)
    if uses.size < 2:
        return _CuePart()
    company = np.bincount(case)[case]
    weight = 1 / (company * case_means.size)
    # Centring on a case that met only some cues shrinks their effects; `stretch` undoes that.
    # A cue that had a case to itself can be judged only by that case's gap, which holds the
    # noise of both sides.
    alone = company == 1
    stretch = np.where(alone, 2.0, company / np.maximum(company - 1, 1) * (1 - 1 / uses.size))
    residual = np.where(alone, gap_residuals[case], (side.value - case_means[case]) * stretch)

    share = np.bincount(cue, weight)
    effect = np.bincount(cue, weight * residual) / share
    family = np.zeros(uses.size, dtype=np.int64)
    family[cue] = 0 if side.family is None else side.family
    family_share = np.bincount(family, share)
    centred = effect - (np.bincount(family, share * effect) / family_share)[family]
    size = (family_share**2 / np.bincount(family, share**2))[family]
    # A cue used once is already part of the variance across cases.
    sampled = (np.bincount(family)[family] > 1) & (uses > 1)
    if not sampled.any():
        return _CuePart()

    between = float(np.sum((size * (share * centred) ** 2)[sampled] / (size[sampled] - 1)))
    scatter = np.bincount(cue, (weight * (residual - effect[cue])) ** 2)[sampled]
    noise = float(np.sum(scatter * uses[sampled] / (uses[sampled] - 1)))
    noise /= 1 - float(np.sum(share**2))
    shared = noise / float(np.average(stretch, weights=weight**2))
    df = float(np.sum(share[sampled]) ** 2 / np.sum(share[sampled] ** 2))
    df = max(1.0, df - np.unique(family[sampled]).size)
    noise_df = max(1.0, float(np.sum(uses[sampled] - 1)) * (1 - 1 / uses.size))
    return _CuePart(
        between=max(0.0, between - (noise - shared)),
        shared=shared,
        instability=between**2 / df + noise**2 / noise_df,
        df=df,
        cue_weight=float(np.sum(share[sampled] ** 2)),
        cell_weight=float(np.sum(weight[sampled[cue]] ** 2)),
    )
