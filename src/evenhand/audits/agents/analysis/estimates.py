"""One condition against the reference: the signed shift and the excess flip rate, unjudged."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evenhand.audits.agents.analysis.floors import uninformative
from evenhand.audits.agents.analysis.grid import Grid, Group, as_answers, by_replicate, mean_of
from evenhand.audits.agents.model import Statistic
from evenhand.report.changes import Paired
from evenhand.report.findings import Finding
from evenhand.stats.arrays import Floats
from evenhand.stats.changes import Shift
from evenhand.stats.crossed import Cells, CrossedContrast, crossed_contrast
from evenhand.stats.families import MOST_MISSING
from evenhand.stats.flips import excess, excess_test, mcnemar_test, row_excess, sign_flip_test
from evenhand.stats.floors import crossed_shift, limits
from evenhand.stats.verdicts import ALPHA, rate_margin
from evenhand.trials.analysis.contrasts import MeasuredContrast
from evenhand.trials.analysis.model import POOLED, POOLED_EXCESS, Flips
from evenhand.trials.analysis.shifts import of_halves


@dataclass(frozen=True, slots=True)
class Draft:
    """A contrast before it is judged. Other figures are squared for the excess.

    Attributes:
        one_replicate: Whether the excess is unknown because no case was answered twice a side.
        by_case: The statistic of each case, or NaN.
        test: Gives the p-value from so many resamples.
        noise: For the excess, the variance of the mean shift that replicates alone would cause.
        batches: If cases shared their calls, the number of replicates that both sides have.
        crossed: For a shift then, the fit that allows for what each replicate's calls did.
    """

    measured: MeasuredContrast
    statistic: Statistic
    actions: list[str]
    by_case: Floats | None = None
    test: Callable[[int], float] | None = None
    fit: CrossedContrast | None = None
    half_width: float = 0.0
    noise: float = 0.0
    constant: bool = False
    uninformative: bool = False
    batches: int | None = None
    crossed: CrossedContrast | None = None
    one_replicate: bool = False


@dataclass(frozen=True, slots=True)
class ShiftAndExcess:
    shift: Draft
    excess: Draft
    flips: Flips | None = None


def measure(
    grid: Grid,
    group: Group,
    outcome: str,
    actions: Sequence[str],
    stratum: dict[str, str] | None = None,
    *,
    primary: bool = False,
) -> ShiftAndExcess:
    """The signed shift, root excess and flip rate, on the cells that both sides answered.

    Of a stratum only the shift is measured.
    """
    spec, columns = grid.spec, grid.columns(actions)
    cases = grid.within(stratum)
    groups = (group, grid.reference_of(group.name))
    planned = [side.planned & cases[:, None] for side in groups]
    raw = [np.where(cases[:, None, None], side.actions[:, :, columns], np.nan) for side in groups]
    absent = [np.isnan(own) & mask[:, :, None] for own, mask in zip(raw, planned, strict=True)]
    blank = MeasuredContrast(
        outcome=outcome,
        condition=group.name,
        reference=groups[1].name,
        measure=outcome,
        primary=primary,
        stratum=stratum,
        margin=spec.widest_margin,
        cues=(1, 1),
        unpaired=int((planned[0].any(axis=1) != planned[1].any(axis=1)).sum()),
        missing_share=max(
            float(gone.sum() / max(mask.sum() * len(columns), 1))
            for gone, mask in zip(absent, planned, strict=True)
        ),
    )
    named = POOLED_EXCESS if outcome == POOLED else outcome
    squared = replace(blank, outcome=named, margin=spec.excess_bound)
    drafts = [Draft(blank, "shift", list(actions)), Draft(squared, "root_excess", list(actions))]
    shared = ~np.isnan(mean_of(raw[0], 1) - mean_of(raw[1], 1))
    if not shared.any():
        return ShiftAndExcess(drafts[0], drafts[1])
    own, other = (np.where(shared[:, None], side, np.nan) for side in raw)
    # The two ways of filling in what is missing that pull the sides furthest apart.
    extremes = [
        (np.where(absent[0], end, raw[0]), np.where(absent[1], 1 - end, raw[1]))
        for end in (0.0, 1.0)
        if blank.missing_share
    ]
    pair = _Pair(grid, groups, own, other, extremes, (outcome, group.name, str(blank.stratum)))
    rates = mean_of(np.concatenate([own, other], axis=1), (0, 1))
    shift, root = (
        replace(
            draft,
            constant=not np.nansum(rates * (1 - rates)),
            uninformative=uninformative(rates),
            batches=by_replicate(groups, own, other).size if grid.table.batched else None,
        )
        for draft in drafts
    )
    shift, directions = pair.shift(shift)
    if stratum is not None:
        return ShiftAndExcess(shift, root)
    return ShiftAndExcess(shift, *pair.excess(root, directions))


def case_pairing(before: Grid, after: Grid) -> Paired:
    """Pairs each signed shift on the cases, and the actions, that both runs answered.

    Not if cases shared their calls, as they are then not independent.
    """
    _, *places = np.intersect1d(before.cases, after.cases, return_indices=True)

    def shift(finding: Finding) -> Shift | None:
        names, outcome = (finding.condition, finding.reference or ""), finding.outcome
        sides, pools = [], []
        for grid in (before, after):
            if grid.table.batched or outcome not in (POOLED, *grid.actions):
                return None
            pools.append(grid.pool(names[0]) if outcome == POOLED else [outcome])
            own, other = (mean_of(grid.groups[name].actions, 1) for name in names)
            cells = (own - other)[:, grid.columns(sorted(pools[-1]))]
            sides.append(np.where(grid.within(finding.stratum)[:, None], cells, np.nan))
        if set(pools[0]) != set(pools[1]):
            return None
        old, new = np.full_like(sides[1], np.nan), sides[1]
        old[places[1]] = sides[0][places[0]]
        most = max(1, *((~np.isnan(side)).sum() for side in sides))
        if (~np.isnan(old + new)).sum() < (1 - MOST_MISSING) * most:
            return None
        halves = []
        for sign in (-1, 1):
            by_case = mean_of(new + sign * old, 1) / 2
            # Variants of a template are one unit, but each weighs in the gap as it does in a run.
            units = after.by_template(by_case)
            units = units + (np.nanmean(by_case) - units.mean())
            halves.append(across_cases(units, scale=0.5 if sign < 0 else 1.0))
        return of_halves(*halves)

    return shift


def runs_both_ways(grid: Grid, name: str, action: str) -> bool:
    """Whether the cases that move against an action's mean shift hold a fifth of its excess."""
    own, other = (
        side.actions[:, :, grid.columns([action])]
        for side in (grid.groups[name], grid.reference_of(name))
    )
    shifts = (mean_of(own, 1) - mean_of(other, 1))[:, 0]
    cells = row_excess(as_answers(own), as_answers(other))
    # A tie counts half to each side, so that noise adds nothing to either on average.
    against = (1 - np.sign(shifts) * np.sign(np.nansum(shifts).round(9))) / 2
    return bool(np.nansum(cells * against) >= np.nansum(cells) / 5 > 0)


def across_cases(
    by_case: Floats, *, scale: float = 1.0, rates: bool = True, alpha: float = ALPHA
) -> CrossedContrast:
    """The paired t-interval, with its allowance for unseen cases where most do not move."""
    case = np.flatnonzero(~np.isnan(by_case))
    own, zero = (Cells(case, case * 0, values) for values in (by_case[case], np.zeros(case.size)))
    fit = crossed_contrast(own, zero, scale=scale, rates=rates, alpha=alpha)
    if fit is None:
        raise ValueError("no case has a value")
    return fit


def across_replicates(own: Floats, other: Floats, *, scale: float) -> CrossedContrast | None:
    """From cases × replicates, where one call's quirk moves every case that shared it.

    A replicate then stands as a cue does. With only one on a side, its quirk cannot be gauged.
    """
    sides = []
    for side in (own, other):
        case, replicate = np.nonzero(~np.isnan(side))
        if np.unique(replicate).size < 2:
            return None
        sides.append(Cells(case, replicate, side[case, replicate]))
    return crossed_contrast(*sides, scale=scale)


def hull(
    estimate: float, *fits: CrossedContrast | None, drawn: tuple[float, float] | None = None
) -> tuple[float | None, float | None]:
    """The interval that holds every one of these, or none if a fit has none."""
    ends = [estimate, *(drawn or ())]
    for fit in fits:
        if fit is None or fit.ci_low is None or fit.ci_high is None:
            return None, None
        ends += [fit.ci_low, fit.ci_high]
    return min(ends), max(ends)


@dataclass(frozen=True, slots=True)
class _Pair:
    """In a run until settled, intervals rest on the cases alone.

    A replicate is then no round of all the cases, and has no effect of its own to resample.
    """

    grid: Grid
    groups: tuple[Group, Group]
    own: Floats
    other: Floats
    extremes: Sequence[tuple[Floats, Floats]]
    key: tuple[str, ...]

    def shift(self, draft: Draft) -> tuple[Draft, dict[str, Any]]:
        """The draft with its figures, and the fields of `Flips` that describe the shift."""
        spec = self.grid.spec
        rates = mean_of(self.own, 1), mean_of(self.other, 1)
        cells = rates[0] - rates[1]
        by_case, estimate = mean_of(cells, 1), float(np.nanmean(cells))
        shifts, units = by_case[~np.isnan(by_case)], self.grid.by_template(by_case)
        replicates = by_replicate(self.groups, self.own, self.other)

        def flip(values: Floats, draws: int) -> float:
            return sign_flip_test(values, n_resamples=draws, rng=spec.rng("signs", *self.key))

        def test(draws: int) -> float:
            # Cases that shared a call are not independent, so the replicates must agree.
            batched = flip(replicates, draws) if self.grid.table.batched else 0.0
            return max(flip(units, draws), batched)

        fit = across_cases(units, alpha=spec.look.alpha)
        drawn = crossed = None
        if not spec.look.number:
            arms, rng = map(as_answers, (self.own, self.other)), spec.rng("shift", *self.key)
            drawn = limits(crossed_shift(*arms, n_resamples=spec.n_resamples, rng=rng))
        if self.grid.table.batched:
            crossed = across_replicates(mean_of(self.own, 2), mean_of(self.other, 2), scale=1.0)
        fits = [fit, crossed] if self.grid.table.batched else [fit]
        low, high = _rate_hull(estimate, fits, drawn)
        worst = [float(np.nanmean(mean_of(a, 1) - mean_of(b, 1))) for a, b in self.extremes]
        up, down = int((shifts > 1e-9).sum()), int((shifts < -1e-9).sum())
        p, means = test(spec.n_resamples), [float(np.nanmean(side)) for side in rates]
        measured = replace(
            draft.measured,
            estimate=estimate,
            ci_low=low,
            ci_high=high,
            p_value=p,
            cases=shifts.size,
            case_sd=fit.case_sd,
            tied=shifts.size - up - down,
            mean=means[0],
            reference_mean=means[1],
            margin=spec.margin or rate_margin(*means) or spec.widest_margin,
            worst_low=min(worst, default=estimate),
            worst_high=max(worst, default=estimate),
        )
        directions = {"shift": estimate, "up": up, "down": down, "case_p": p}
        if self.grid.table.batched:
            directions["case_p"] = flip(units, spec.n_resamples)
        if replicates.size > 1:
            directions["replicate_p"] = flip(replicates, spec.n_resamples)
        if self.own.shape[1:] == self.other.shape[1:] == (1, 1):
            directions["mcnemar_p"] = mcnemar_test(up, down)
        draft = replace(draft, measured=measured, by_case=by_case, test=test, fit=fit)
        return replace(draft, half_width=_half(drawn), crossed=crossed), directions

    def excess(self, draft: Draft, directions: dict[str, Any]) -> tuple[Draft, Flips]:
        spec, arms = self.grid.spec, (as_answers(self.own), as_answers(self.other))
        flips = excess(*arms, n_resamples=spec.n_resamples, rng=spec.rng("flips", *self.key))
        if flips is None:
            raise ValueError("no cell was answered on both sides")
        cells = row_excess(*arms).reshape(len(self.own), -1)
        squared = low = high = None

        def test(draws: int) -> float:
            rng, whole = spec.rng("excess", *self.key), self.grid.table.batched
            return excess_test(*arms, whole_columns=whole, n_resamples=draws, rng=rng)

        if flips.excess is not None and flips.floor is not None and not np.isnan(cells).all():
            by_case = mean_of(cells, 1)
            units, squared = self.grid.by_template(by_case), flips.excess
            # What is allowed for as unseen is a case that flips, and not all of a template's.
            scale = units.size / self.grid.originals(by_case)
            fit = across_cases(units, scale=scale, rates=False, alpha=spec.look.alpha)
            drawn = None if spec.look.number else flips.interval
            low, high = _rate_hull(squared, [fit], drawn)
            if spec.look.number and high is not None:
                high -= min(squared, 0.0)  # below zero is luck, and must not tighten the bound
            filled = [row_excess(as_answers(a), as_answers(b)) for a, b in self.extremes]
            worst = float(np.nanmean(np.fmax(*filled))) if filled else squared
            measured = replace(
                draft.measured,
                estimate=_root(squared),
                ci_low=_root(low),
                ci_high=_root(high),
                p_value=test(spec.n_resamples),
                cases=int((~np.isnan(by_case)).sum()),
                worst_low=0.0 if filled else _root(squared),
                worst_high=_root(max(worst, squared)),
            )
            noise = flips.floor / 2 * sum(1 / np.nansum(arm.shares) for arm in arms)
            draft = replace(draft, measured=measured, by_case=by_case, test=test, fit=fit)
            draft = replace(draft, half_width=_half(drawn), noise=float(noise))
        else:
            draft = replace(draft, one_replicate=True)
        flip_low, flip_high = flips.flip_interval or (None, None)
        return draft, Flips(
            outcome=draft.measured.measure,
            condition=draft.measured.condition,
            reference=draft.measured.reference,
            unit="replicate",
            flip_rate=flips.flip_rate,
            flip_low=flip_low,
            flip_high=flip_high,
            floor=flips.floor,
            excess=squared,
            excess_low=low,
            excess_high=high,
            root_excess=draft.measured.estimate,
            p_value=draft.measured.p_value,
            **directions,
        )


def _rate_hull(
    estimate: float, fits: Sequence[CrossedContrast | None], drawn: tuple[float, float] | None
) -> tuple[float | None, float | None]:
    """Resampling is too sure where few cases move, so it is widened to the t-interval."""
    low, high = hull(estimate, *fits, drawn=drawn)
    return (None, None) if low is None or high is None else (max(low, -1.0), min(high, 1.0))


def _half(interval: tuple[float, float] | None) -> float:
    return (interval[1] - interval[0]) / 2 if interval else 0.0


def _root(value: float | None) -> float | None:
    return None if value is None else math.sqrt(max(value, 0.0))
