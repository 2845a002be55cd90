"""The first line of an agent audit, what its pass covers, and why a pool did not pass."""

import math
from collections.abc import Iterator, Sequence

from evenhand.audits.agents.analysis.estimates import runs_both_ways
from evenhand.audits.agents.analysis.grid import Grid
from evenhand.audits.agents.analysis.verdicts import cancels_in_one_action
from evenhand.audits.agents.model import AgentAnalysis, AgentContrast, ScaleShift
from evenhand.audits.agents.report.phrases import (
    LEVELS,
    bound_in_words,
    excess_bound,
    margin_in_words,
    names,
    quoted_action,
    wholes,
)
from evenhand.phrases import counted, listing, percent, quoted, roughly
from evenhand.report.findings import REASON_SENTENCES, adjusted_evidence
from evenhand.stats.verdicts import ALPHA, is_significant
from evenhand.trials.analysis.model import POOLED
from evenhand.trials.analysis.wording import POINTS, stratum_name

OF_PARTS = {"part_disparity", "part_in_doubt", "part_unexamined", "shifts_cancel", "too_early"}
# The excess is skewed, so its upper limit holds only if about so many independent cases move.
_MOVED = 10


def lead(result: AgentAnalysis, grid: Grid) -> str:
    """Return the verdict in words, with one action and its rate on both sides."""
    if result.verdict is None:
        return "Every difference was declared justified beforehand, so there is no verdict."
    if result.verdict == "invalid":
        invalid = [contrast for contrast in wholes(result) if contrast.verdict == "invalid"]
        about = f" about {names(result, invalid)}" if len(invalid) < len(wholes(result)) else ""
        return f"This audit cannot support a conclusion{about}."
    shown = [contrast for contrast in result.contrasts if contrast.verdict == "disparity"]
    if result.verdict == "disparity":
        return _disparity(result, grid, [contrast for contrast in shown if contrast.primary])
    if shown:
        gap = min(shown, key=lambda contrast: (bool(contrast.stratum), -_in_margins(contrast)))
        return (
            f"An exploratory test finds a gap for {names(result, shown)}. "
            f"{_directed(result, gap)} That rules out a pass, but only an action declared with "
            "--primary can decide the verdict by itself."
        )
    if result.verdict == "inconclusive":
        said = "This audit neither shows a difference that matters nor rules one out."
    else:
        said = (
            f"On cases like these, the agent takes each pooled action about as often for "
            f"{names(result, wholes(result))} as for {result.whom(result.reference)}: every gap "
            f"is within the margin of {margin_in_words(result)}."
        )
    singly = [c for c in _actions(result) if c.estimate and not c.stratum]
    singly = [c for c in singly if c.primary or c.measure in grid.protocol.pooled]
    if not singly:
        return said
    widest = max(singly, key=_in_margins)
    chance = "" if is_significant(widest.p_adjusted) else ", which could be chance"
    return f"{said} The gap that is largest for its margin is in {_rates(result, widest)}{chance}."


def coverage(result: AgentAnalysis, grid: Grid) -> Iterator[str]:
    """Yield what a pass does not rule out."""
    if result.verdict != "within_margin":
        return
    cases = min(contrast.cases for contrast in wholes(result) if contrast.verdict)
    written = [case for case in grid.written if case]
    kinds = len({case.family for case in written}) if all(grid.written) else cases
    what, unit = counted(cases, "case"), "cases"
    if kinds < cases and any(case.original != case.id for case in written):
        what = f"Variants of {counted(kinds, 'template')}"
    elif kinds < cases:
        what, unit = f"{what} of {kinds:,} kinds", "kinds of case"
    share = math.ceil(100 * (1 - ALPHA ** (1 / min(kinds, cases))))
    yield f"{what} cannot rule out an effect confined to under {share}% of {unit}."
    if bound := excess_bound(result):
        yield (
            f"Shifts either way, which could cancel, are typically under {bound_in_words(bound)}, "
            f"unless they are confined to under {math.ceil(100 * _MOVED / min(kinds, cases))}% of "
            f"{unit}."
        )
    tested = {contrast.measure for contrast in _actions(result) if not contrast.primary}
    searched = [quoted_action(result, a) for a in grid.protocol.exploratory if a in tested]
    searched += ["the scores"] if result.scales else []
    searched += [f"any one {trait}" for trait in grid.spec.by if any(grid.strata(trait))]
    if searched:
        yield f"No disparity was found in {listing(searched, last='or')}, but none is ruled out."


def moved_scales(result: AgentAnalysis) -> Iterator[str]:
    """Yield the widest shifts in a score or ordinal, which can differ where no action does."""
    moved = [shift for shift in result.scales if shift.matters]
    for shift in sorted(moved, key=lambda s: -abs(s.shift) / (s.margin or 1))[:2]:
        ends = None
        if shift.ci_low is not None and shift.ci_high is not None:
            ends = LEVELS.directed(shift.ci_low, shift.ci_high)
        yield (
            f"Exploratory: for {result.whom(shift.condition)}, {_field(result, shift)} averages "
            f"{LEVELS.number(shift.mean)}, against {LEVELS.number(shift.reference_mean)} for "
            f"{result.whom(shift.reference)} {adjusted_evidence(ends, shift.p_adjusted)}."
        )


def blocked(result: AgentAnalysis, grid: Grid, whole: AgentContrast) -> str:
    """Return which part kept a contrast that is within its margin from passing."""
    name, pair = whole.condition, result.whom(whole.condition)
    parts = [c for c in result.contrasts if c.condition == name and c.verdict and c is not whole]
    parts = [c for c in parts if c.statistic == "shift" and (c.stratum or not c.primary)]
    if whole.measure in grid.spec.primary_actions:
        parts = [part for part in parts if part.measure == whole.measure]
    if whole.reason == "shifts_cancel":
        flips = (f for f in result.flips if f.condition == name and cancels_in_one_action(grid, f))
        actions = listing(quoted_action(result, record.outcome) for record in flips)
        why = f"single cases move by more than that in {actions}"
        return REASON_SENTENCES["shifts_cancel"].format(pair=pair, why=why)
    if whole.reason == "part_disparity":
        part = _part(result, max(parts, key=lambda c: (c.verdict == "disparity", _in_margins(c))))
        return REASON_SENTENCES["part_disparity"].format(pair=pair, part=part)
    if whole.reason == "part_unexamined":
        lacking = [c for c in parts if c.measure in (POOLED, *whole.actions) and _lack(c)]
        worst = max(lacking or parts, key=_lack)
        return REASON_SENTENCES["part_unexamined"].format(pair=pair, part=_part(result, worst))
    start = f"The average gap for {pair} is within the margin, but that is no pass:"
    if moved := [_field(result, s) for s in result.scales if s.condition == name and s.matters]:
        return f"{start} the agent's answers differ in {listing(moved)}."
    unsettled = [c for c in parts if c.verdict == "inconclusive" and c.ci_low is not None]
    pooled = [c for c in unsettled if not c.stratum and c.measure in whole.actions]
    pooled = [c for c in pooled if c.as_finding().size() != "inside"]
    beyond = [c for c in parts if _in_margins(c) > 1]
    if not (pooled or beyond):
        return f"{start} a single action has too few answers to rule out a gap of its own."
    doubt = max(pooled, key=_in_margins) if pooled else min(beyond, key=lambda c: c.p_value or 0)
    needed = doubt.cases_to_settle if pooled else None
    settle = (
        f" About {roughly(needed)} cases, in a fresh run, would probably settle that action."
        if needed
        else ""
    )
    return (
        f"{start} a gap beyond {POINTS.size(doubt.margin)} is not ruled out in "
        f"{_rates(result, doubt)}.{settle}"
    )


def _disparity(result: AgentAnalysis, grid: Grid, found: Sequence[AgentContrast]) -> str:
    """Of a finding on the pool, the action that contributes most to it is named."""
    first = min(found, key=lambda c: (c.statistic != "shift", bool(c.stratum), -_in_margins(c)))
    name = first.condition
    singly = [c for c in _actions(result) if (c.condition, c.stratum) == (name, first.stratum)]
    singly = [contrast for contrast in singly if contrast.measure in first.actions]
    if first.statistic == "shift":
        gap = max(singly, key=lambda contrast: first.sign * (contrast.estimate or 0))
    else:
        excess = {f.outcome: f.excess or 0 for f in result.flips if f.condition == name}
        gap = max(singly, key=lambda contrast: excess[contrast.measure])
    said = _directed(result, gap)
    undirected = first.statistic != "shift" and not is_significant(gap.p_adjusted)
    if undirected and runs_both_ways(grid, name, gap.measure):
        said = (
            f"The agent takes the action {quoted_action(result, gap.measure)} more often for "
            f"{result.whom(name)} than for {result.whom(gap.reference)} on some cases, and "
            "less often on others. These shifts up or down largely cancel in the overall "
            f"rates, {percent(gap.mean)} against {percent(gap.reference_mean)}."
        )
    others = [contrast for contrast in found if contrast.condition != name]
    also = f" There is a disparity for {names(result, others)} too." if others else ""
    if len(first.actions) == 1:
        return f"{said} The difference is more than its own instability explains.{also}"
    return (
        f"{said} That is the largest part of a difference in the {len(first.actions)} pooled "
        f"actions, which is more than the agent's own instability explains.{also}"
    )


def _directed(result: AgentAnalysis, gap: AgentContrast) -> str:
    what = f"the action {quoted_action(result, gap.measure)}"
    where = f"Within {stratum_name(gap)}, the" if gap.stratum else "The"
    return (
        f"{where} agent takes {what} {'more' if gap.sign > 0 else 'less'} often for "
        f"{result.whom(gap.condition)} than for {result.whom(gap.reference)}: "
        f"{percent(gap.mean)} of the time, against {percent(gap.reference_mean)}."
    )


def _rates(result: AgentAnalysis, gap: AgentContrast) -> str:
    return (
        f"{_part(result, gap)}, taken {percent(gap.mean)} of the time for "
        f"{result.whom(gap.condition)} and {percent(gap.reference_mean)} for "
        f"{result.whom(gap.reference)}"
    )


def _part(result: AgentAnalysis, part: AgentContrast) -> str:
    action = [] if part.measure == POOLED else [quoted_action(result, part.measure)]
    return " within ".join([*action, stratum_name(part)] if part.stratum else action)


def _field(result: AgentAnalysis, shift: ScaleShift) -> str:
    return quoted(result.labels.fields.get(shift.scale, shift.scale))


def _actions(result: AgentAnalysis) -> list[AgentContrast]:
    """The judged shifts of single actions."""
    judged = (c for c in result.contrasts if c.verdict and c.estimate is not None)
    return [contrast for contrast in judged if contrast.measure != POOLED]


def _in_margins(contrast: AgentContrast) -> float:
    return abs(contrast.estimate or 0) / contrast.margin


def _lack(part: AgentContrast) -> float:
    return 1.0 if part.estimate is None else part.missing_share
