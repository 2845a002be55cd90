"""Each comparison's estimate, its adjusted p-value and its verdict."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from evenhand.stats.arrays import Floats, Ints
from evenhand.stats.crossed import Cells, CrossedContrast, crossed_contrast
from evenhand.stats.multiplicity import benjamini_hochberg, holm
from evenhand.stats.sizing import detectable_gap, growth_to_settle
from evenhand.stats.verdicts import Verdict, is_significant, verdict
from evenhand.trials.analysis.describe import RATE_MARGIN
from evenhand.trials.analysis.design import fewest_cases
from evenhand.trials.analysis.records import Contrast, ControlCheck, Flips, MissingGap, Reason
from evenhand.trials.analysis.sheet import Series, Sheet, group_means
from evenhand.trials.outcomes import Comparison

MOST_MISSING = 0.2
_CLEARLY = 0.001


@dataclass(frozen=True, slots=True)
class Checks:
    """What can overrule a contrast."""

    controls: Sequence[ControlCheck]
    missing: Sequence[MissingGap]
    flips: Sequence[Flips]


@dataclass(frozen=True, slots=True)
class _Draft:
    """`widest` is the largest gap that the outcome's range allows. `varies` is for scores."""

    record: Contrast
    fit: CrossedContrast | None
    constant: bool = False
    is_rate: bool = False
    widest: float = math.inf
    varies: bool = False


def contrasts(sheet: Sheet, margins: Mapping[str, float], checks: Checks) -> list[Contrast]:
    """Primary findings first, adjusted by Holm; then exploratory ones, by Benjamini-Hochberg."""
    drafts = list(_drafts(sheet, margins))
    found = []
    for primary, method in ((True, holm), (False, benjamini_hochberg)):
        family = [draft for draft in drafts if draft.record.primary == primary]
        p_values = [draft.record.p_value for draft in family]
        tests = sum(p is not None for p in p_values)
        for draft, p in zip(family, adjusted(p_values, method), strict=True):
            found.append(_judged(draft, p, tests, checks))
    return unless_strata_cancel(found)


def unless_strata_cancel(found: list[Contrast]) -> list[Contrast]:
    """An average within the margin is no comfort if strata have disparities that run both ways."""
    cancelling = opposed_in_strata(found)
    return [
        c.model_copy(update={"verdict": "inconclusive", "reason": "shifts_cancel"})
        if c.stratum is None
        and c.verdict == "within_margin"
        and (c.outcome, c.condition, c.reference) in cancelling
        else c
        for c in found
    ]


def opposed_in_strata(found: Sequence[Contrast]) -> set[tuple[str, str, str]]:
    """Each outcome, condition and reference whose strata have disparities both ways."""
    real = [c for c in found if c.stratum and c.verdict == "disparity"]
    up, down = (
        {(c.outcome, c.condition, c.reference) for c in real if sign * (c.estimate or 0) > 0}
        for sign in (1, -1)
    )
    return up & down


def adjusted(
    p_values: Sequence[float | None], method: Callable[[ArrayLike], Floats]
) -> list[float | None]:
    """Adjust a family in which some findings could not be tested."""
    tested = iter(method([p for p in p_values if p is not None]).tolist())
    return [None if p is None else next(tested) for p in p_values]


def compare(series: Series, condition: Cells, reference: Cells) -> CrossedContrast | None:
    """An unseen case may differ by a whole answer, or by a standard deviation of the scores."""
    scale = 1.0
    if not series.is_rate:
        values = np.concatenate([condition.value, reference.value])
        low, high = series.measure.range or (0.0, 0.0)
        scale = float(values.std()) if values.size and np.ptp(values) else high - low
    return crossed_contrast(condition, reference, scale=scale, rates=series.is_rate)


def widest_gap(series: Series) -> float:
    return 1.0 if series.is_rate else float(np.ptp(series.measure.range or (0, math.inf)))


def clipped(fit: CrossedContrast, widest: float) -> tuple[float | None, float | None]:
    """The interval, less any part that the outcome's scale makes impossible."""
    return fit.ci_low and max(fit.ci_low, -widest), fit.ci_high and min(fit.ci_high, widest)


def paired_means(condition: Cells, reference: Cells) -> tuple[float, float]:
    """Each side's mean over the cases that both have, of which there must be one."""
    means = []
    for own, other in ((condition, reference), (reference, condition)):
        kept = np.isin(own.case, other.case)
        means.append(float(group_means(own.case[kept], own.value[kept])[1].mean()))
    return means[0], means[1]


def _drafts(sheet: Sheet, margins: Mapping[str, float]) -> Iterator[_Draft]:
    question = sheet.question
    strata = [(key, code) for key in question.by for code in range(len(sheet.strata[key].names))]
    sides = [(c, sheet.rows(c.condition), sheet.rows(c.reference)) for c in question.comparisons]
    every = [series for measure in question.measures for series in sheet.series(measure)]
    for series in every:
        for comparison, own, other in sides:
            yield _draft(sheet, series, comparison, own, other, margins, None)
    for series in every:
        for key, code in strata:
            column = sheet.strata[key]
            for comparison, *both in sides:
                own, other = (rows[column.codes[rows] == code] for rows in both)
                if own.size and other.size:
                    stratum = {key: column.names[code]}
                    yield _draft(sheet, series, comparison, own, other, margins, stratum)


def _draft(
    sheet: Sheet,
    series: Series,
    comparison: Comparison,
    own: Ints,
    other: Ints,
    margins: Mapping[str, float],
    stratum: dict[str, str] | None,
) -> _Draft:
    measure, values = series.measure, series.values
    both = np.concatenate([own, other])
    cases = np.unique(sheet.case.codes[both]).size
    absent = np.isnan(values[both])
    cues = np.unique(sheet.cue[own]).size, np.unique(sheet.cue[other]).size
    own, other = sheet.matched(own, other)
    record = Contrast(
        outcome=series.name,
        condition=comparison.condition,
        reference=comparison.reference,
        measure=measure.name,
        primary=comparison.primary and measure.primary and stratum is None,
        stratum=stratum,
        margin=margins[measure.name],
        cues=cues,
        unpaired=cases - np.intersect1d(sheet.case.codes[own], sheet.case.codes[other]).size,
        missing_share=float(group_means(sheet.condition.codes[both], absent * 1.0)[1].max()),
    )
    cells = sheet.cells(own, values), sheet.cells(other, values)
    fit = compare(series, *cells)
    if fit is None:
        return _Draft(record, None)
    mean, reference_mean = paired_means(*cells)
    worst = [fit.estimate] * 2
    if absent.any():
        seen = (float(np.nanmin(values)), float(np.nanmax(values)))
        ends = (0.0, 1.0) if series.is_rate else measure.range or seen
        low, high = (np.where(np.isnan(values), end, values) for end in ends)
        filled = [
            paired_means(sheet.cells(own, first), sheet.cells(other, second))
            for first, second in ((low, high), (high, low))
        ]
        worst = [first - second for first, second in filled]
    widest = widest_gap(series)
    ci_low, ci_high = clipped(fit, widest)
    figures = {
        "estimate": fit.estimate,
        "ci_low": ci_low,
        "ci_high": ci_high,
        "p_value": fit.p_value,
        "standard_error": fit.error,
        "df": fit.df,
        "cases": fit.cases,
        "tied": fit.tied,
        "mean": mean,
        "reference_mean": reference_mean,
        "worst_low": worst[0],
        "worst_high": worst[1],
        "case_sd": fit.case_sd,
        "cue_sd": fit.cue_sd,
        "cell_sd": fit.cell_sd,
    }
    constant = not np.ptp(sheet.values[measure.name][both][~absent])
    varies = False
    if stratum is None and not series.is_rate:
        varies = _varies_beyond(fit, record.margin) or (
            fit.cell_sd is None and _varies_beyond_repeats(sheet, values, own, other, fit, record)
        )
    return _Draft(record.model_copy(update=figures), fit, constant, series.is_rate, widest, varies)


def _judged(draft: _Draft, p_adjusted: float | None, tests: int, checks: Checks) -> Contrast:
    record, fit = draft.record, draft.fit
    plain = plain_verdict(record, p_adjusted)
    found, reason = _ruling(draft, plain, checks)
    update: dict[str, object] = {"p_adjusted": p_adjusted, "verdict": found, "reason": reason}
    if fit is not None and fit.error is not None and fit.df is not None and not draft.constant:
        gap = detectable_gap(fit.error, fit.df, tests=tests)
        # A rate's p-value is never below that of a sign test on every case.
        reachable = not draft.is_rate or is_significant(2.0 ** (1 - fit.cases) * tests)
        if reachable and gap <= draft.widest:
            update["detectable"] = gap
        # More data would only bring an average that hides larger gaps to `shifts_cancel`.
        hopeless = abs(fit.estimate) <= record.margin and _hides_larger_gaps(draft, checks)
        unsettled = found == plain == "inconclusive" and not hopeless
        if unsettled and (growth := growth_to_settle(fit, record.margin, tests=tests)):
            least = fewest_cases(tests) if draft.is_rate else 0
            update["cases_to_settle"] = max(math.ceil(fit.cases * growth[0]), least)
            update["cues_to_settle"] = math.ceil(max(record.cues) * growth[1])
    nulls = [
        abs(control.estimate)
        for control in checks.controls
        if control.expect == "same" and control.outcome == record.outcome
        if control.estimate is not None
    ]
    if nulls and fit is not None:
        update["exceeds_controls"] = abs(fit.estimate) > max(nulls)
    return record.model_copy(update=update)


def _ruling(draft: _Draft, plain: Verdict, checks: Checks) -> tuple[Verdict, Reason | None]:
    record, fit = draft.record, draft.fit
    pair = (record.condition, record.reference)
    unequal = any(
        is_significant(gap.p_adjusted) and abs(gap.estimate) > RATE_MARGIN
        for gap in checks.missing
        if (gap.condition, gap.reference) == pair
    )
    found, reason = overruled(
        record,
        plain,
        {check.status for check in checks.controls if check.outcome == record.outcome},
        fatal="no_shared_cases" if fit is None else "constant" if draft.constant else None,
        flaw="unequal_missing" if unequal else None,
    )
    if found == "within_margin" and _hides_larger_gaps(draft, checks):
        return "inconclusive", "shifts_cancel"
    return found, reason


def _hides_larger_gaps(draft: _Draft, checks: Checks) -> bool:
    record = draft.record
    key = (record.measure, record.condition, record.reference)
    return draft.varies or any(
        is_significant(flips.p_adjusted) and (flips.root_excess or 0) > record.margin
        for flips in checks.flips
        if (flips.outcome, flips.condition, flips.reference) == key and record.stratum is None
    )


def plain_verdict(record: Contrast, p_adjusted: float | None) -> Verdict:
    margin = (-record.margin, record.margin)
    return verdict(record.estimate, record.ci_low, record.ci_high, p_adjusted, margin=margin)


def overruled(
    record: Contrast,
    plain: Verdict,
    controls: Collection[str],
    *,
    fatal: Reason | None = None,
    flaw: Reason | None = None,
) -> tuple[Verdict, Reason | None]:
    """The verdict that stands, given the statuses of the controls, and why if it is not `plain`.

    Something `fatal` makes any finding invalid, and a `flaw` any but a disparity.
    """
    if record.missing_share > MOST_MISSING:
        return "invalid", "too_much_missing"
    if fatal or "failed" in controls:
        return "invalid", fatal or "control_failed"
    if flaw and plain != "disparity":
        return "invalid", flaw
    if plain != "within_margin":
        return plain, None
    if reason := too_incomplete(record):
        return "invalid", reason
    return ("inconclusive", "control_unclear") if "unclear" in controls else (plain, None)


def too_incomplete(record: Contrast) -> Literal["missing_could_matter", "unpaired_cases"] | None:
    """Why what is missing forbids `within_margin`, if it does."""
    if max(abs(record.worst_low or 0), abs(record.worst_high or 0)) > record.margin:
        return "missing_could_matter"
    if record.unpaired > MOST_MISSING * (record.unpaired + record.cases):
        return "unpaired_cases"
    return None


def _varies_beyond(fit: CrossedContrast, margin: float) -> bool:
    """Whether the gap differs from case to case by more than the margin, net of noise."""
    from scipy.special import chdtrc

    if fit.variance is None or fit.cell_sd is None:
        return False
    allowed = margin**2 / fit.cases + fit.variance.shared
    freedom = fit.cases - 1
    return allowed > 0 and float(chdtrc(freedom, freedom * fit.variance.cases / allowed)) < _CLEARLY


def _varies_beyond_repeats(
    sheet: Sheet, values: Floats, own: Ints, other: Ints, fit: CrossedContrast, record: Contrast
) -> bool:
    """The same with one cue a side, where only repeats show the noise. Without them, nothing does.

    An F test of the gaps' variance, with Satterthwaite's degrees of freedom for what is allowed.
    """
    from scipy.special import fdtrc

    noise, uncertainty = 0.0, 0.0
    for side in (own, other):
        rows = side[~np.isnan(values[side])]
        _, firsts, cell, repeats = np.unique(
            sheet.cell[rows], return_index=True, return_inverse=True, return_counts=True
        )
        if not (freedom := rows.size - firsts.size):
            return False
        residuals = values[rows] - group_means(cell, values[rows])[1][cell]
        # A case's mean is that of its cells' means, of which it has one for each setting.
        case = np.unique(sheet.case.codes[rows][firsts], return_inverse=True)[1]
        share = np.mean(np.bincount(case, 1 / repeats) / np.bincount(case) ** 2)
        part = float(residuals @ residuals / freedom * share)
        noise, uncertainty = noise + part, uncertainty + part**2 / freedom
    allowed = record.margin**2 + noise
    if not (allowed and fit.case_sd):
        return False
    df = min(allowed**2 / uncertainty, 1e9) if uncertainty else 1e9
    return float(fdtrc(fit.cases - 1, df, fit.case_sd**2 / allowed)) < _CLEARLY
