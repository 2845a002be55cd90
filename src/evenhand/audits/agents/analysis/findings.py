"""Each contrast's findings, sorted into a primary and an exploratory family."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from evenhand.audits.agents.analysis.grid import Grid, Group
from evenhand.audits.agents.analysis.judging import Judge
from evenhand.audits.agents.analysis.measuring import Draft, measure
from evenhand.audits.agents.analysis.records import AgentControl, Finding
from evenhand.stats.multiplicity import benjamini_hochberg, holm
from evenhand.trials.analysis.contrasts import adjusted
from evenhand.trials.analysis.records import POOLED, Flips, MissingGap


@dataclass(frozen=True, slots=True)
class Compared:
    findings: list[Finding]
    flips: list[Flips]
    controls: list[AgentControl]


def compare_conditions(grid: Grid, missing: Sequence[MissingGap]) -> Compared:
    """Primary findings are adjusted by Holm, and exploratory ones by Benjamini-Hochberg."""
    judge = Judge(grid, missing)
    primary, exploratory, flips = [], [], []
    for name in grid.contrasts:
        group = grid.groups[name]
        # The pool is fixed beforehand: choosing it by the direction seen would bias its shift.
        pool = [a for a in grid.protocol.pooled if not grid.justification(name, a)]
        if pool:
            whole = measure(grid, group, POOLED, pool)
            primary += [whole.shift, whole.excess]
            flips.append(whole.flips)
            exploratory += _by_stratum(grid, group, pool)
        for action in grid.actions:
            one = measure(grid, group, action, [action])
            flips.append(one.flips)
            left_pool = action in grid.protocol.pooled and action not in pool
            family = primary if left_pool or action in grid.enquiry.primary_actions else exploratory
            family.append(_unless_justified(grid, one.shift))
    findings = [
        *judge.family([draft.revised(primary=True) for draft in primary], holm),
        *judge.family(exploratory, benjamini_hochberg),
    ]
    singly = [own for own in flips if own and own.outcome != POOLED]
    p_values = adjusted([own.p_value for own in singly], benjamini_hochberg)
    tests = {
        (f.condition, f.outcome): (f.p_value, p) for f, p in zip(singly, p_values, strict=True)
    }
    judged: list[Finding | AgentControl] = [*findings, *judge.controls]
    for finding in judged:
        if finding.statistic == "root_excess":
            tests[finding.condition, POOLED] = finding.p_value, finding.p_adjusted
    for name in grid.controls:
        flips += [
            judge.control(name, [grid.actions[at] for at in c], o).flips for o, c in grid.outcomes()
        ]
    final = []
    for own in filter(None, flips):
        p, p_adjusted = tests.get((own.condition, own.outcome), (own.p_value, None))
        final.append(own.model_copy(update={"p_value": p, "p_adjusted": p_adjusted}))
    return Compared(findings, final, judge.controls)


def _by_stratum(grid: Grid, group: Group, pool: Sequence[str]) -> list[Draft]:
    return [
        measure(grid, group, POOLED, pool, ({trait: value}, cases)).shift
        for trait in grid.enquiry.by
        for value, cases in grid.strata(trait)
    ]


def _unless_justified(grid: Grid, draft: Draft) -> Draft:
    record = draft.record
    declared = grid.justification(record.condition, record.outcome)
    if declared is None:
        return draft
    draft = draft.revised(justification=declared.reason)
    if (
        record.estimate is None
        or record.estimate * (1 if declared.direction == "higher" else -1) < 0
    ):
        return draft
    return replace(draft.revised(reason="justified", p_value=None), test=None)
