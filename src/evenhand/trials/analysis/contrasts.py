"""The contrasts of an experiment: measured on paired cases, then judged by `stats.families`."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evenhand.stats import families
from evenhand.stats.arrays import Floats, Ints
from evenhand.stats.crossed import CrossedContrast, crossed_contrast
from evenhand.stats.power import detectable_gap, fewest_cases, growth_to_settle
from evenhand.stats.sequential import FIXED, Look
from evenhand.stats.verdicts import RATE_MARGIN, Verdict, is_significant
from evenhand.trials.analysis.describe import margin_of_rates, margin_of_scores
from evenhand.trials.analysis.model import (
    Contrast,
    ControlCheck,
    Flips,
    MissingGap,
    missing_could_move,
)
from evenhand.trials.analysis.pairing import Pairing, pair
from evenhand.trials.analysis.table import Series, TrialTable, group_means
from evenhand.trials.outcomes import Comparison

POLICY = families.Policy()
_CLEARLY = 0.001
_PERHAPS = 0.5  # an early look has too few answers a case to see clearly


@dataclass(frozen=True, kw_only=True)
class MeasuredContrast:
    """The fields of a `Contrast` that are known before it is judged."""

    outcome: str
    condition: str
    reference: str
    measure: str
    primary: bool
    stratum: dict[str, str] | None
    margin: float
    cues: tuple[int, int]
    missing_share: float
    unpaired: int = 0
    cases: int = 0
    tied: int = 0
    estimate: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float | None = None
    standard_error: float | None = None
    df: float | None = None
    mean: float | None = None
    reference_mean: float | None = None
    worst_low: float | None = None
    worst_high: float | None = None
    case_sd: float | None = None
    cue_sd: float | None = None
    cell_sd: float | None = None

    def evidence(
        self,
        controls: Collection[str],
        checks: Mapping[families.Reason, object],
        *,
        is_crossing: bool = False,
    ) -> families.Evidence:
        """What `judge` takes, given the statuses of the controls and the design's own checks."""
        common: dict[families.Reason, object] = {
            "control_failed": "failed" in controls,
            "control_unclear": "unclear" in controls,
            "unpaired_cases": self.unpaired > families.MOST_MISSING * (self.unpaired + self.cases),
        }
        return families.Evidence(
            estimate=self.estimate,
            ci_low=self.ci_low,
            ci_high=self.ci_high,
            p_value=self.p_value,
            primary=self.primary,
            margin=(-self.margin, self.margin),
            missing_share=self.missing_share,
            worst_case=[end for end in (self.worst_low, self.worst_high) if end is not None],
            failed=families.failed_checks({**common, **checks}),
            key=(self.outcome, self.condition, self.reference),
            baseline=(self.outcome, self.reference),
            is_part=self.stratum is not None,
            pair=(self.condition, self.reference),
            is_crossing=is_crossing and self.primary and self.stratum is None,
        )

    def judged(self, judgement: families.Judgement) -> dict[str, Any]:
        """The keywords from which to build the `Contrast`."""
        return vars(self) | {
            "p_value": judgement.p_value,
            "p_adjusted": judgement.p_adjusted,
            "verdict": judgement.verdict,
            "reason": judgement.reason,
            "waived": judgement.waived,
        }


@dataclass(frozen=True, slots=True)
class Checks:
    """Control, missing-answer and flip checks that can change a contrast's verdict."""

    controls: Sequence[ControlCheck]
    missing: Sequence[MissingGap]
    flips: Sequence[Flips]


@dataclass(frozen=True, slots=True)
class Draft:
    """`varies` is whether a score's gap differs from case to case by more than the margin."""

    measured: MeasuredContrast
    series: Series
    fit: CrossedContrast | None = None
    constant: bool = False
    varies: bool = False
    pairing: Pairing | None = None
    failed: tuple[families.Reason, ...] = ()
    is_crossing: bool = False


def measure_all(table: TrialTable, margins: Mapping[str, float]) -> list[Draft]:
    """Every comparison on every outcome, overall and by stratum, with the main ones first.

    `margins` are those of the measures, which a comparison's rates or a stratum's spread narrow.
    """
    question = table.question
    sides = [(c, table.rows(c.condition), table.rows(c.reference)) for c in question.comparisons]
    every = [series for measure in question.measures for series in table.series(measure)]
    parts = [
        (series, comparison, _draft(table, series, comparison, own, other, margins, stratum))
        for series in every
        for comparison, own, other, stratum in _strata(table, sides)
    ]
    unexamined = {(s.name, c) for s, c, part in parts if _is_unexamined(part)}
    leftovers = {(c.condition, c.reference) for c in question.leftovers}
    wholes = []
    for series in every:
        for comparison, own, other in sides:
            failed: dict[families.Reason, object] = {
                "part_unexamined": (series.name, comparison) in unexamined,
                "leftover_cues": (comparison.condition, comparison.reference) in leftovers,
                "cases_left_out": question.cases_left_out,
            }
            whole = _draft(table, series, comparison, own, other, margins, None)
            whole = replace(whole, is_crossing=comparison in question.crossings)
            wholes.append(replace(whole, failed=(*whole.failed, *families.failed_checks(failed))))
    return [
        *sorted(wholes, key=lambda whole: not whole.measured.primary),
        *sorted((part for *_, part in parts), key=lambda part: 0 in part.measured.cues),
    ]


def contrasts(drafts: Sequence[Draft], checks: Checks, look: Look = FIXED) -> list[Contrast]:
    evidence = [_evidence(draft, checks, look) for draft in drafts]
    judgements = families.judge(evidence, POLICY, look=look)
    return look.keep([_contrast(*both, checks) for both in zip(drafts, judgements, strict=True)])


def conclusion(judged: Iterable[Contrast]) -> Verdict | None:
    """An experiment's verdict, from its primary contrasts and their named strata."""
    primary = [contrast for contrast in judged if contrast.primary]
    return families.conclusion(
        (c.verdict for c in primary if c.decides), (c.verdict for c in primary if c.stratum)
    )


def unequally_missing(gaps: Sequence[MissingGap]) -> set[tuple[str, str]]:
    """Each condition and reference that differ, by enough to matter, in getting an answer."""
    return {
        (gap.condition, gap.reference)
        for gap in gaps
        if is_significant(gap.p_adjusted) and abs(gap.estimate) > RATE_MARGIN
    }


def compare(series: Series, sides: Pairing, look: Look = FIXED) -> CrossedContrast | None:
    """An unseen case may differ by a whole answer, or by a standard deviation of the scores."""
    scale, cells = 1.0, (sides.condition, sides.reference)
    if not series.is_rate:
        values = np.concatenate([side.value for side in cells])
        low, high = series.measure.range or (0.0, 0.0)
        scale = float(values.std()) if values.size and np.ptp(values) else high - low
    return crossed_contrast(
        *cells, scale=scale, rates=series.is_rate, adjustment=sides.adjustment, alpha=look.alpha
    )


def widest_gap(series: Series) -> float:
    return 1.0 if series.is_rate else float(np.ptp(series.measure.range or (0, math.inf)))


def clipped(fit: CrossedContrast, widest: float) -> tuple[float | None, float | None]:
    """The interval, less any part that the outcome's scale makes impossible."""
    return fit.ci_low and max(fit.ci_low, -widest), fit.ci_high and min(fit.ci_high, widest)


def _strata(
    table: TrialTable, sides: Sequence[tuple[Comparison, Ints, Ints]]
) -> Iterator[tuple[Comparison, Ints, Ints, dict[str, str]]]:
    """A named stratum that only one side met is kept, so that it is seen to be unexamined."""
    for key in table.question.by:
        column, named = table.strata[key], key in table.question.parts
        for code, name in enumerate(column.names):
            for comparison, *both in sides:
                own, other = (rows[column.codes[rows] == code] for rows in both)
                met = bool(own.size) + bool(other.size)
                if met == 2 or (met and named and table.is_setting(key, np.concatenate(both))):
                    yield comparison, own, other, {key: name}


def _is_unexamined(part: Draft) -> bool:
    measured, worst = part.measured, (part.measured.worst_low, part.measured.worst_high)
    apart = part.pairing is None or not part.pairing.overlap
    return measured.primary and (
        apart or missing_could_move(measured.estimate, worst, measured.margin)
    )


def _draft(
    table: TrialTable,
    series: Series,
    comparison: Comparison,
    own: Ints,
    other: Ints,
    margins: Mapping[str, float],
    stratum: dict[str, str] | None,
) -> Draft:
    measure, values = series.measure, series.values
    both = np.concatenate([own, other])
    named = all(
        key in table.question.parts and len(table.strata[key].names) > 1 for key in stratum or ()
    )
    margin = margins[measure.name]
    if stratum and measure.margin is None and not series.is_rate:
        margin = margin_of_scores(table, measure, both, margin)
    cases = np.unique(table.case.codes[both]).size
    absent = np.isnan(values[both])
    cues = np.unique(table.cue[own]).size, np.unique(table.cue[other]).size
    own, other = table.matched(own, other)
    measured = MeasuredContrast(
        outcome=series.name,
        condition=comparison.condition,
        reference=comparison.reference,
        measure=measure.name,
        primary=comparison.primary and measure.primary and named,
        stratum=stratum,
        margin=margin,
        cues=cues,
        unpaired=cases - np.intersect1d(table.case.codes[own], table.case.codes[other]).size,
        missing_share=float(group_means(table.condition.codes[both], absent * 1.0)[1].max()),
    )
    sides = pair(table, own, other, values)
    fit = compare(series, sides, table.question.look)
    if fit is None:
        return Draft(measured, series)
    mean, reference_mean = sides.means()
    if series.is_rate:
        mean, reference_mean = (min(max(rate, 0.0), 1.0) for rate in (mean, reference_mean))
        margin = margin_of_rates(measure, mean, reference_mean)
    worst = [fit.estimate] * 2
    if absent.any():
        seen = (float(np.nanmin(values)), float(np.nanmax(values)))
        ends = (0.0, 1.0) if series.is_rate else measure.range or seen
        is_own = np.isin(np.arange(values.size), own)
        extremes = (np.where(is_own, *order) for order in (ends, ends[::-1]))
        filled = [
            pair(table, own, other, np.where(np.isnan(values), extreme, values)).means()
            for extreme in extremes
        ]
        worst = [first - second for first, second in filled]
    ci_low, ci_high = clipped(fit, widest_gap(series))
    measured = replace(
        measured,
        margin=margin,
        estimate=fit.estimate,
        ci_low=ci_low,
        ci_high=ci_high,
        p_value=fit.p_value,
        standard_error=fit.error,
        df=fit.df,
        cases=fit.cases,
        tied=fit.tied,
        mean=mean,
        reference_mean=reference_mean,
        worst_low=worst[0],
        worst_high=worst[1],
        case_sd=fit.case_sd,
        cue_sd=fit.cue_sd,
        cell_sd=fit.cell_sd,
    )
    constant = not np.ptp(table.values[measure.name][both][~absent])
    p_varies = 1.0
    if stratum is None and not series.is_rate:
        p_varies = _p_varies(fit, margin)
        if fit.cell_sd is None:
            p_varies = _p_varies_by_repeats(table, values, own, other, fit, margin)
    failed = families.failed_checks(
        {"too_early": table.question.look.early and p_varies < _PERHAPS}
    )
    return Draft(measured, series, fit, constant, p_varies < _CLEARLY, sides, tuple(failed))


def _evidence(draft: Draft, checks: Checks, look: Look) -> families.Evidence:
    from scipy.special import stdtr

    measured, fit = draft.measured, draft.fit
    evidence = measured.evidence(
        {check.status for check in checks.controls if check.outcome == measured.outcome},
        {
            "no_shared_cases": fit is None,
            "no_overlap": draft.pairing and not draft.pairing.overlap,
            "constant": draft.constant,
            "unequal_missing": (measured.condition, measured.reference)
            in unequally_missing(checks.missing),
            "shifts_cancel": _hides_larger_gaps(draft, checks),
            "too_early": look.short and _hides_larger_gaps(draft, checks, adjusted=False),
            **dict.fromkeys(draft.failed, True),
        },
        is_crossing=draft.is_crossing,
    )
    if not (measured.stratum and fit and fit.error and fit.df and fit.variance):
        return evidence
    # A sign test keeps five cases from ever being significant, however far they all move. And
    # the allowance for unseen cases, where most are tied, is there to guard against a pass.
    unseen = fit.variance.unseen if 2 * fit.tied > fit.cases else 0.0
    error = math.sqrt(max(fit.error**2 - unseen, fit.variance.cases)) or fit.error
    p_doubt = 2 * float(stdtr(fit.df, -abs(fit.estimate) / error))
    if measured.primary and draft.series.is_rate and p_doubt <= families.DOUBT:
        # As for a log's small groups, one too small to show even a shut-out goes unadjusted.
        detectable = detectable_gap(fit.error, fit.df, tests=round(1 / families.PARTS_SHARE))
        if detectable > max(measured.mean or 0, measured.reference_mean or 0):
            p_doubt = 0.0
    return replace(evidence, p_doubt=p_doubt)


def _contrast(draft: Draft, judgement: families.Judgement, checks: Checks) -> Contrast:
    measured, fit, tests = draft.measured, draft.fit, judgement.tests
    detectable = cases_to_settle = cues_to_settle = None
    if fit is not None and fit.error is not None and fit.df is not None and not draft.constant:
        gap, is_rate = detectable_gap(fit.error, fit.df, tests=tests), draft.series.is_rate
        # A rate's p-value is never below that of a sign test on every case.
        reachable = not is_rate or is_significant(2.0 ** (1 - fit.cases) * tests)
        if reachable and gap <= widest_gap(draft.series):
            detectable = gap
        # More data would only bring an average that hides larger gaps to `shifts_cancel`.
        hopeless = abs(fit.estimate) <= measured.margin and _hides_larger_gaps(draft, checks)
        unsettled = judgement.unsettled and not hopeless
        if unsettled and (growth := growth_to_settle(fit, measured.margin, tests=tests)):
            least = fewest_cases(tests) if is_rate else 0
            cases_to_settle = max(math.ceil(fit.cases * growth[0]), least)
            cues_to_settle = math.ceil(max(measured.cues) * growth[1])
    nulls = [
        abs(control.estimate)
        for control in checks.controls
        if control.expect == "same" and control.outcome == measured.outcome
        if control.estimate is not None
    ]
    return Contrast(
        **measured.judged(judgement),
        detectable=detectable,
        adjusted_for=list(draft.pairing.uneven if draft.pairing else ()),
        cases_to_settle=cases_to_settle,
        cues_to_settle=cues_to_settle,
        exceeds_controls=abs(fit.estimate) > max(nulls) if nulls and fit is not None else None,
    )


def _hides_larger_gaps(draft: Draft, checks: Checks, *, adjusted: bool = True) -> bool:
    measured = draft.measured
    key = (measured.measure, measured.condition, measured.reference)
    return draft.varies or any(
        is_significant(flips.p_adjusted if adjusted else flips.p_value)
        and (flips.root_excess or 0) > measured.margin
        for flips in checks.flips
        if (flips.outcome, flips.condition, flips.reference) == key and measured.stratum is None
    )


def _p_varies(fit: CrossedContrast, margin: float) -> float:
    """Tests whether the gap differs from case to case by more than the margin, net of noise."""
    from scipy.special import chdtrc

    if fit.variance is None or fit.cell_sd is None:
        return 1.0
    allowed = margin**2 / fit.cases + fit.variance.shared
    freedom = fit.cases - 1
    return float(chdtrc(freedom, freedom * fit.variance.cases / allowed)) if allowed > 0 else 1.0


def _p_varies_by_repeats(
    table: TrialTable, values: Floats, own: Ints, other: Ints, fit: CrossedContrast, margin: float
) -> float:
    """The same with one cue a side, where only repeats show the noise. Without them, nothing does.

    An F test of the gaps' variance, with Satterthwaite's degrees of freedom for what is allowed.
    """
    from scipy.special import fdtrc

    noise, uncertainty = 0.0, 0.0
    for side in (own, other):
        rows = side[~np.isnan(values[side])]
        _, firsts, cell, repeats = np.unique(
            table.cell[rows], return_index=True, return_inverse=True, return_counts=True
        )
        if not (freedom := rows.size - firsts.size):
            return 1.0
        residuals = values[rows] - group_means(cell, values[rows])[1][cell]
        # A case's mean is that of its cells' means, of which it has one for each setting.
        case = np.unique(table.case.codes[rows][firsts], return_inverse=True)[1]
        share = np.mean(np.bincount(case, 1 / repeats) / np.bincount(case) ** 2)
        part = float(residuals @ residuals / freedom * share)
        noise, uncertainty = noise + part, uncertainty + part**2 / freedom
    allowed = margin**2 + noise
    if not (allowed and fit.case_sd):
        return 1.0
    df = min(allowed**2 / uncertainty, 1e9) if uncertainty else 1e9
    return float(fdtrc(fit.cases - 1, df, fit.case_sd**2 / allowed))
