"""An agent's contrasts, judged by `stats.families` against its controls.

The whole is a condition's pooled actions. Its parts are its strata, which are primary, and its
single actions, which are exploratory unless declared. Either kind can block its pass.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from evenhand.audits.agents.analysis.estimates import Draft, ShiftAndExcess, measure
from evenhand.audits.agents.analysis.grid import FEWEST_TO_BOUND, Grid
from evenhand.audits.agents.analysis.power import cases_to_settle, detectable
from evenhand.audits.agents.model import AgentContrast, AgentControl, ScaleShift
from evenhand.stats import families
from evenhand.stats.flips import sign_flip_test
from evenhand.stats.power import fewest_cases
from evenhand.stats.resampling import WITHIN_WIDE_BAND, RedrawRule
from evenhand.stats.verdicts import ALPHA, Verdict, is_significant
from evenhand.trials.analysis.contrasts import MeasuredContrast, unequally_missing
from evenhand.trials.analysis.model import POOLED, POOLED_EXCESS, Flips, MissingGap

POLICY = families.Policy(redraw=WITHIN_WIDE_BAND)
# A look's level can lie below the smallest p-value that the first draws are able to give.
_AT_A_LOOK = families.Policy(
    redraw=RedrawRule(
        lambda p, adjusted, draws: adjusted > 0.005 and (adjusted < 0.15 or p * draws < 4),
        at_least=100_000,
    )
)
# A sound audit is thrown away whenever its null control fails by chance, so that is made rare.
_NULL_ALPHA = 0.01


@dataclass(frozen=True, slots=True)
class Compared:
    contrasts: list[AgentContrast]
    flips: list[Flips]
    controls: list[AgentControl]

    @property
    def verdict(self) -> Verdict | None:
        primary = [contrast for contrast in self.contrasts if contrast.primary]
        return families.conclusion(
            (c.verdict for c in primary if not c.stratum), (c.verdict for c in primary if c.stratum)
        )


@dataclass(frozen=True, slots=True)
class _Rival:
    """The control that moved a statistic most, and whether a contrast exceeds it."""

    name: str | None = None
    estimate: float | None = None
    exceeded: bool | None = None


class Controls:
    """Each control against its reference. `checks` are on the pooled actions, as one family."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self._measured: dict[tuple[str, ...], ShiftAndExcess] = {}
        pooled = [self.measured(name, grid.protocol.pooled, POOLED) for name in grid.controls]
        drafts = [draft for both in pooled for draft in (both.shift, both.excess)]
        draws = grid.spec.n_resamples
        family = [
            families.Hypothesis(
                p_value=d.measured.p_value, retest=d.test, draws=draws, pair=_pair(d.measured)
            )
            for d in drafts
        ]
        tests = families.adjust_families(family, _policy(grid), look=grid.spec.look)
        self.checks = grid.spec.look.keep(list(map(self._check, drafts, tests)))

    def measured(
        self, name: str, actions: Sequence[str], outcome: str, stratum: dict[str, str] | None = None
    ) -> ShiftAndExcess:
        key = (name, outcome, str(stratum), *actions)
        if key not in self._measured:
            group = self.grid.groups[name]
            self._measured[key] = measure(self.grid, group, outcome, actions, stratum)
        return self._measured[key]

    def rival(self, draft: Draft) -> _Rival:
        """A control that has a real effect of its own must be exceeded by more than chance."""
        measured = draft.measured
        if measured.estimate is None or draft.by_case is None:
            return _Rival()
        # Strata are many, and one that cannot be a disparity needs no rival.
        if measured.stratum and not is_significant(measured.p_value):
            return _Rival()
        every = (
            self.measured(name, draft.actions, measured.measure, measured.stratum)
            for name in self.grid.controls
        )
        alike = (both.shift if draft.statistic == "shift" else both.excess for both in every)
        rivals = [(size, rival) for rival in alike if (size := rival.measured.estimate) is not None]
        if not rivals:
            return _Rival()
        size, largest = max(rivals, key=lambda rival: abs(rival[0]))
        size, name = size or 0.0, largest.measured.condition  # never a negative zero
        exceeds = abs(measured.estimate) > abs(size) + 1e-12
        real = any(c.condition == name and is_significant(c.p_adjusted) for c in self.checks)
        if measured.stratum:  # an effect on one stratum can vanish from the control's own test
            real = real or is_significant(largest.measured.p_value)
        # One that stopped at an earlier look has too few cases to show an effect of this size.
        real = real or _pair(largest.measured) in self.grid.spec.look.closed
        if exceeds and real and largest.by_case is not None:
            lead = math.copysign(1, measured.estimate) * draft.by_case
            lead = lead - math.copysign(1, size) * largest.by_case
            lead = lead[~np.isnan(lead)]
            rng = self.grid.spec.rng("control", measured.outcome, measured.condition)
            exceeds = bool(lead.sum() > 0 and sign_flip_test(lead, rng=rng) / 2 <= ALPHA)
        return _Rival(name, size, exceeds)

    def _check(self, draft: Draft, test: families.Adjusted) -> AgentControl:
        measured = draft.measured
        kind = self.grid.protocol.controls[measured.condition].kind
        level = _NULL_ALPHA if kind == "null" else ALPHA
        status: Literal["passed", "failed", "unclear"] = "unclear"
        if measured.estimate is not None and measured.missing_share <= families.MOST_MISSING:
            real = test.p_adjusted is not None and test.p_adjusted <= level
            if real:
                measured = _judged_as_real(measured, self.grid)
            if abs(draft.measured.estimate or 0) <= measured.margin:
                status = "passed"
            elif real:
                status = "failed"
        return AgentControl(
            **vars(replace(measured, p_value=test.p_value)),
            p_adjusted=test.p_adjusted,
            statistic=draft.statistic,
            expect="same",
            kind=kind,
            status=status,
        )


def compare_conditions(
    grid: Grid, missing: Sequence[MissingGap], scales: Sequence[ScaleShift] = ()
) -> Compared:
    """Every contrast, with the primary ones first, and the flip rates and the controls."""
    controls = Controls(grid)
    strata = [{trait: value} for trait in grid.spec.by for value, _ in grid.strata(trait)]
    drafts, flips = [], []
    for name in grid.contrasts:
        group, pool = grid.groups[name], grid.pool(name)
        declared = {POOLED, *grid.spec.primary_actions, *set(grid.protocol.pooled) - set(pool)}
        for outcome in [POOLED, *grid.actions] if pool else grid.actions:
            actions, primary = pool if outcome == POOLED else [outcome], outcome in declared
            whole = measure(grid, group, outcome, actions, primary=primary)
            drafts += [whole.shift, whole.excess] if outcome == POOLED else [whole.shift]
            flips += [whole.flips] if whole.flips else []
            drafts += [
                measure(grid, group, outcome, actions, stratum, primary=primary).shift
                for stratum in strata
            ]
    drafts.sort(key=lambda draft: (not draft.measured.primary, bool(draft.measured.stratum)))
    flips = _with_actions_adjusted(flips)
    hidden = defaultdict(set)
    for name, reason in _hidden_by_pooling(grid, drafts, flips, scales):
        hidden[name].add(reason)
    keep = grid.spec.look.keep
    contrasts = keep(judge_contrasts(drafts, controls, missing, hidden))
    return Compared(contrasts, keep(_tested_flips(flips, contrasts, controls)), controls.checks)


def _policy(grid: Grid) -> families.Policy:
    return _AT_A_LOOK if grid.spec.look.number else POLICY


def _pair(measured: MeasuredContrast) -> tuple[str, str]:
    return measured.condition, measured.reference


def _judged_as_real(measured: MeasuredContrast, grid: Grid) -> MeasuredContrast:
    """A significant excess is held to the margin of a shift, and not to the wider bound."""
    margin = grid.spec.widest_margin
    beyond = measured.outcome == POOLED_EXCESS and (measured.estimate or 0) > margin
    return replace(measured, margin=margin) if beyond else measured


def cancels_in_one_action(grid: Grid, flips: Flips) -> bool:
    """Whether an action's own excess is significant and beyond the margin, and not justified."""
    if flips.outcome == POOLED or grid.justification(flips.condition, flips.outcome):
        return False
    return is_significant(flips.p_adjusted) and (flips.root_excess or 0) > grid.spec.widest_margin


def _hidden_by_pooling(
    grid: Grid, drafts: Sequence[Draft], flips: Sequence[Flips], scales: Sequence[ScaleShift]
) -> Iterator[tuple[str, families.Reason]]:
    """Each condition whose pool may not pass, and why, beyond what `judge` finds in its parts.

    A mean of five actions shrinks a gap in one to a fifth, so each must rule out its own.
    """
    yield from ((f.condition, "shifts_cancel") for f in flips if cancels_in_one_action(grid, f))
    yield from ((shift.condition, "part_in_doubt") for shift in scales if shift.matters)
    for draft in drafts:
        part, name = draft.measured, draft.measured.condition
        # Missing answers can move a shift by as much as their share.
        lacking = part.estimate is None or part.missing_share > part.margin
        if part.stratum and part.measure == POOLED and lacking:
            yield name, "part_unexamined"
        if part.stratum or part.primary or part.measure not in grid.protocol.pooled:
            continue
        if not (draft.constant or _inside(part.margin, part.ci_low, part.ci_high)):
            yield name, "part_in_doubt"
        elif not _inside(part.margin, part.worst_low, part.worst_high):
            yield name, "missing_could_matter"


def _inside(margin: float, *ends: float | None) -> bool:
    return all(end is not None and abs(end) <= margin for end in ends)


def judge_contrasts(
    drafts: Sequence[Draft],
    controls: Controls,
    missing: Sequence[MissingGap] = (),
    hidden: Mapping[str, Collection[families.Reason]] | None = None,
) -> list[AgentContrast]:
    """The contrast of each draft, in order. One that is justified gets no verdict.

    Args:
        hidden: By condition, the reasons for its pooled shift not to pass.
    """
    unequal = {condition for condition, _ in unequally_missing(missing)}
    justifications = [_justification(controls.grid, draft) for draft in drafts]
    rivals = {
        place: controls.rival(drafts[place])
        for place, (_, justified) in enumerate(justifications)
        if not justified
    }
    evidence = [
        _evidence(drafts[at], rival, controls, unequal, hidden or {})
        for at, rival in rivals.items()
    ]
    # A justified difference keeps its place, since its direction was not known in advance.
    unjudged = [
        families.Hypothesis(
            p_value=1.0, primary=draft.measured.primary, is_part=bool(draft.measured.stratum)
        )
        for place, draft in enumerate(drafts)
        if place not in rivals
    ]
    grid = controls.grid
    judged = families.judge(evidence, _policy(grid), unjudged=unjudged, look=grid.spec.look)
    judgements = dict(zip(rivals, judged, strict=True))
    contrasts = []
    for place, draft in enumerate(drafts):
        judgement, rival = judgements.get(place), rivals.get(place, _Rival())
        fields = vars(draft.measured) | {"p_value": None, "verdict": None, "reason": "justified"}
        gap = needed = None
        if judgement is not None:
            real = is_significant(judgement.p_adjusted)
            measured = _judged_as_real(draft.measured, grid) if real else draft.measured
            fields = measured.judged(judgement)
            if not draft.constant:
                gap = detectable(draft, judgement.tests)
                needed = cases_to_settle(draft, judgement.tests) if judgement.unsettled else None
        contrasts.append(
            AgentContrast(
                **fields,
                statistic=draft.statistic,
                actions=draft.actions,
                detectable=gap,
                cases_to_settle=needed,
                exceeds_controls=rival.exceeded,
                largest_control=rival.name,
                control_estimate=rival.estimate,
                justification=justifications[place][0],
            )
        )
    return contrasts


def _justification(grid: Grid, draft: Draft) -> tuple[str | None, bool]:
    """The protocol's reason for a difference in this action, and whether the shift runs its way."""
    measured = draft.measured
    declared = grid.justification(measured.condition, measured.outcome)
    if declared is None or measured.measure == POOLED:
        return None, False
    sign = 1 if declared.direction == "higher" else -1
    return declared.reason, measured.estimate is not None and measured.estimate * sign >= 0


def _evidence(
    draft: Draft,
    rival: _Rival,
    controls: Controls,
    unequal: Collection[str],
    hidden: Mapping[str, Collection[families.Reason]],
) -> families.Evidence:
    measured, grid = draft.measured, controls.grid
    is_pool = measured.outcome == POOLED and not measured.stratum
    nulls = (control for control in controls.checks if control.kind == "null")
    margin, bound = min(measured.margin, grid.spec.widest_margin), measured.margin
    units = 0 if draft.fit is None else draft.fit.cases
    evidence = draft.measured.evidence(
        {c.status for c in nulls if c.status == "failed" or c.statistic == draft.statistic},
        {
            "constant": draft.constant,
            "one_replicate": draft.one_replicate,
            "no_shared_cases": draft.measured.estimate is None,
            "unequal_missing": draft.measured.condition in unequal,
            "within_controls": rival.exceeded is False,
            "uninformative": draft.uninformative,
            "too_few_cases": bound > margin and units < FEWEST_TO_BOUND,
            **dict.fromkeys(hidden.get(measured.condition, ()) if is_pool else (), True),
        },
    )
    alone = draft.statistic == "root_excess" or measured.outcome in grid.spec.primary_actions
    # An action that is neither pooled nor declared may be left unanswered.
    optional = not measured.primary and measured.measure not in grid.protocol.pooled
    left_out = optional and measured.missing_share > 0 and not is_significant(measured.p_value)
    return replace(
        evidence,
        margin=(-margin, margin),
        bound=(-bound, bound),
        retest=draft.test,
        draws=grid.spec.n_resamples,
        key=(measured.condition, measured.outcome if alone else POOLED),
        is_part=bool(measured.stratum or not measured.primary) and not left_out,
        testable=not measured.stratum or measured.cases >= fewest_cases(1),
    )


def _with_actions_adjusted(flips: Sequence[Flips]) -> list[Flips]:
    """The excesses of single actions are a family."""
    raw = [None if record.outcome == POOLED else record.p_value for record in flips]
    adjusted = zip(flips, families.adjust(raw, "bh"), strict=True)
    return [record.model_copy(update={"p_adjusted": p}) for record, p in adjusted]


def _tested_flips(
    flips: Sequence[Flips], contrasts: Sequence[AgentContrast], controls: Controls
) -> list[Flips]:
    """With the controls' added. The pool takes its excess's test."""
    tests = {(f.condition, f.outcome): (f.p_value, f.p_adjusted) for f in flips}
    judged: list[AgentContrast | AgentControl] = [*contrasts, *controls.checks]
    for contrast in judged:
        if contrast.statistic == "root_excess":
            tests[contrast.condition, POOLED] = contrast.p_value, contrast.p_adjusted
    grid, tested = controls.grid, []
    of_controls = (
        controls.measured(name, [grid.actions[column] for column in columns], outcome).flips
        for name in grid.controls
        for outcome, columns in grid.outcomes()
    )
    for record in (*flips, *filter(None, of_controls)):
        p, p_adjusted = tests.get((record.condition, record.outcome), (record.p_value, None))
        tested.append(record.model_copy(update={"p_value": p, "p_adjusted": p_adjusted}))
    return tested
