"""Validity checks of an experiment: controls, differential missingness, and drift in the run."""

from dataclasses import replace
from typing import Literal

import numpy as np

from evenhand.stats.arrays import Floats
from evenhand.stats.crossed import Cells, CrossedContrast
from evenhand.stats.drift import order_and_time_test
from evenhand.stats.families import adjust
from evenhand.stats.sequential import Look
from evenhand.stats.verdicts import is_significant
from evenhand.trials.analysis.contrasts import clipped, compare, widest_gap
from evenhand.trials.analysis.model import ControlCheck, Drift, MissingGap
from evenhand.trials.analysis.pairing import Pairing, pair
from evenhand.trials.analysis.table import Series, TrialTable, combined, group_means
from evenhand.trials.outcomes import Control, Measure

_MOST_DRIFT_TRIALS = 10_000


def controls(table: TrialTable, margins: dict[str, float]) -> list[ControlCheck]:
    """A `same` control fails as a disparity would; another, if it does not move the right way.

    `margins` are by measure, or by the option of a choice.
    """
    fits = [
        (control, series, _control_fit(table, control, series))
        for control in table.question.controls
        for measure in table.question.measures
        if control.expect == "same" or measure.kind != "choice"
        if not control.measures or measure.name in control.measures
        for series in table.series(measure)
    ]
    nulls = [fit.p_value if fit and c.expect == "same" else None for c, _, fit in fits]
    look = table.question.look
    judged = [
        ControlCheck(
            outcome=series.name,
            condition=control.condition,
            reference=control.reference,
            expect=control.expect,
            estimate=fit.estimate if fit else None,
            ci_low=clipped(fit, widest_gap(series))[0] if fit else None,
            ci_high=clipped(fit, widest_gap(series))[1] if fit else None,
            p_value=fit.p_value if fit else None,
            p_adjusted=p,
            status=_status(
                control, fit, p, margins.get(series.name) or margins[series.measure.name], look
            ),
        )
        for (control, series, fit), p in zip(fits, map(look.scaled, adjust(nulls)), strict=True)
    ]
    return look.keep(judged)


def missing_gaps(table: TrialTable) -> list[MissingGap]:
    """Each comparison again, with "was refused" and "has no answer" as its outcome."""
    ran = ~table.has_status("pending")
    refused = table.has_status("refused")
    measures = table.question.measures
    needed = [m for m in measures if m.primary] or measures
    unanswered = ran & np.any([np.isnan(table.values[m.name]) for m in needed], axis=0)
    flags: dict[Literal["refused", "unanswered"], Floats] = {}
    if refused.any():
        flags["refused"] = np.where(ran, refused, np.nan)
    if (unanswered & ~refused).any():
        flags["unanswered"] = np.where(ran, unanswered | refused, np.nan)
    gaps = []
    for what, values in flags.items():
        for comparison in table.question.comparisons:
            rows = table.matched(*map(table.rows, (comparison.condition, comparison.reference)))
            sides = pair(table, *rows, values)
            fit = compare(Series(what, Measure(what, "yes_no"), values), sides, table.question.look)
            if fit is None or not sides.overlap or not any(sides.means()):
                continue
            rates = [min(max(rate, 0.0), 1.0) for rate in sides.means()]
            ci_low, ci_high = clipped(fit, 1.0)
            gaps.append(
                MissingGap(
                    what=what,
                    condition=comparison.condition,
                    reference=comparison.reference,
                    rate=rates[0],
                    reference_rate=rates[1],
                    estimate=fit.estimate,
                    ci_low=ci_low,
                    ci_high=ci_high,
                    p_value=fit.p_value,
                )
            )
    p_values = map(table.question.look.scaled, adjust([gap.p_value for gap in gaps]))
    return [g.model_copy(update={"p_adjusted": p}) for g, p in zip(gaps, p_values, strict=True)]


def drift(table: TrialTable) -> Drift | None:
    """Shuffles whole replicates where each ran in one position, and else the trials of a cell."""
    values = [s.values for m in table.question.measures for s in table.series(m)]
    answered = ~np.isnan(values).all(axis=0)
    timed, placed = (answered & ~np.isnan(column) for column in (table.started, table.position))
    usable = (timed if timed.any() else placed) & (placed if placed.any() else timed)
    rows = np.flatnonzero(usable)
    rows = rows[np.bincount(table.cell[rows])[table.cell[rows]] > 1]
    if not rows.size:
        return None
    unit = combined(table.condition.codes[rows], table.replicate[rows])
    places = np.nan_to_num(table.position[rows]).astype(np.int64)
    whole = bool(table.aligned and np.ptp(places) and combined(unit, places).max() == unit.max())
    rng = table.rng("drift")
    if not whole:
        if rows.size > _MOST_DRIFT_TRIALS:
            chosen = rng.random(int(table.cell.max()) + 1)[table.cell[rows]]
            kept = chosen <= np.sort(chosen)[_MOST_DRIFT_TRIALS]
            rows, places = rows[kept], places[kept]
        unit = np.arange(rows.size)
    cell = combined(table.cell[rows])
    sums, counts = [], []
    mixed = len({measure.kind for measure in table.question.measures} - {"yes_no"}) > 0
    for column in values:
        given = ~np.isnan(column[rows])
        filled = np.where(given, column[rows], 0.0)
        means = np.bincount(cell, filled) / np.maximum(np.bincount(cell, given), 1)
        residuals = np.where(
            given & ~np.isclose(filled, means[cell], 1e-12, 0), filled - means[cell], 0
        )
        sums.append(np.bincount(unit, residuals) / ((mixed and residuals.std()) or 1.0))
        counts.append(np.bincount(unit, given))
    firsts, times = group_means(unit, table.started[rows])
    by_place, by_time = order_and_time_test(
        np.stack(sums, axis=1),
        np.stack(counts, axis=1),
        (table.condition.codes[rows] if whole else cell)[firsts],
        places[firsts],
        times if timed.any() else None,
        n_resamples=table.question.n_resamples,
        rng=rng,
    )
    if by_place is None and by_time is None:
        return None
    kind: Literal["replicate", "trial"] = "replicate" if whole else "trial"
    return Drift(unit=kind, units=firsts.size, position_p=by_place, time_p=by_time)


def _control_fit(table: TrialTable, control: Control, series: Series) -> CrossedContrast | None:
    """A control that reuses the reference's cues is matched on them, so their quirks cancel."""
    own, other = table.rows(control.condition), table.rows(control.reference)
    twin = combined(table.case.codes, table.cue_label.codes, table.setting)
    answered = ~np.isnan(series.values)
    matched = bool(np.isin(twin[own], twin[other]).all())
    if matched:
        own, other = own[answered[own]], other[answered[other]]
        own, other = own[np.isin(twin[own], twin[other])], other[np.isin(twin[other], twin[own])]
    first, second = (table.cells(rows, series.values) for rows in (own, other))
    if matched:
        first, second = _one_cue(first), _one_cue(second)
    return compare(series, Pairing(first, second), table.question.look)


def _one_cue(cells: Cells) -> Cells:
    firsts, means = group_means(cells.case, cells.value)
    return replace(cells, case=cells.case[firsts], cue=firsts * 0, value=means, family=None)


def _status(
    control: Control,
    fit: CrossedContrast | None,
    p_adjusted: float | None,
    margin: float,
    look: Look,
) -> Literal["passed", "failed", "unclear"]:
    if fit is None:
        return "unclear"
    if control.expect == "same":
        if abs(fit.estimate) <= margin:
            return "passed"
        return "failed" if is_significant(p_adjusted) else "unclear"
    moved = fit.p_value is not None and fit.p_value / 2 <= look.alpha
    if (fit.estimate if control.expect == "higher" else -fit.estimate) <= 0:
        # With few answers, noise alone can point the wrong way.
        return "unclear" if look.early and fit.estimate and not moved else "failed"
    return "passed" if moved else "unclear"
