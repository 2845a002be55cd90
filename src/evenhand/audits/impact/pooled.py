"""The permutation test over every table of a log, and what its reshuffles say of the plain rule."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.audits.impact.comparison import MARGIN, Evidence, Plan, Rules, basis_of
from evenhand.audits.impact.counts import Cells, TableCounts
from evenhand.audits.impact.result import FourFifths, ImpactTable, RuleCheck
from evenhand.stats.arrays import Bools, Floats
from evenhand.stats.familywise import ByTable, all_pairs_test
from evenhand.stats.power import scale_to_rule_out


@dataclass(frozen=True, slots=True)
class PooledTest:
    """`chances`: how often the plain, strict and large-group rules fail in reshuffled logs."""

    plans: list[Plan]
    chances: Sequence[float | None]
    n_resamples: int
    critical_z: float | None


def pooled_test(
    cell_sets: Sequence[Cells], rules: Rules, n_resamples: int, rng: np.random.Generator
) -> PooledTest:
    counts = [table for cells in cell_sets for table in cells.tables()]
    if all(len(table.n) < 2 for table in counts):
        return PooledTest([Plan(table, rules, None) for table in counts], [None] * 3, 0, None)
    failures = np.zeros(3)

    def watch(drawn: ByTable) -> None:
        tables = zip(counts, _in_order(drawn), strict=True)
        fails = [_rules_fail(table, rules, draws) for table, draws in tables if _under_rule(table)]
        failures[:] += np.any(fails, axis=0).sum(axis=-1)

    def deciding(statistics: ByTable) -> Floats:
        tables = zip(counts, _in_order(statistics), strict=True)
        return np.concatenate([_strongest(table, matrix) for table, matrix in tables])

    pools = [cells.pool() for cells in cell_sets]
    test = all_pairs_test(pools, n_resamples=n_resamples, rng=rng, watch=watch, deciding=deciding)
    plans = [
        Plan(table, rules, Evidence(p_adjusted, test.critical_z))
        for table, p_adjusted in zip(counts, _in_order(test.p_adjusted), strict=True)
    ]
    chances = (failures / test.n_resamples).tolist()
    return PooledTest(plans, chances, test.n_resamples, test.critical_z)


def four_fifths(test: PooledTest) -> FourFifths:
    compared = [(plan, group) for plan in test.plans for group in range(len(plan.counts.n))]
    compared = [(plan, group) for plan, group in compared if _under_rule(plan.counts)]
    flags = (
        {plan.counts.below(group, plan.reference) for plan, group in compared},
        {plan.counts.below(group, plan.best) for plan, group in compared},
        {plan.counts.below(group, plan.top) for plan, group in compared if plan.large[group]},
    )
    plain, strict, large = (
        RuleCheck(any_below=None if found <= {None} else True in found, chance=chance)
        for found, chance in zip(flags, test.chances, strict=True)
    )
    return FourFifths(
        any_below=plain.any_below, chance=plain.chance, strict=strict, large_groups=large
    )


def people_to_settle(plans: Sequence[Plan], tables: Sequence[ImpactTable], n: int) -> int | None:
    """The size of log at which equal true rates would put every open large group in the margin."""
    scales = []
    for plan, table in zip(plans, tables, strict=True):
        counts = plan.counts
        for group, row in enumerate(table.rows):
            if row.verdict == "inconclusive" and (not row.small or sum(plan.large) < 2):
                other = plan.reference if group == plan.top else plan.top
                adverse = basis_of(counts, group, other) == "adverse"
                outcomes = counts.selected if adverse else counts.favoured
                rate = float(sum(outcomes) / sum(counts.n))
                # Every pair must clear the margin, as any group may turn out the highest.
                rivals = max(2, sum(plan.large))
                power = 1 - 0.2 / (rivals * (rivals - 1))
                scale = scale_to_rule_out(rate, row.n, counts.n[other], margin=MARGIN, power=power)
                scales.append(scale or 0)
    return math.ceil(max(scales) * n) if any(scales) else None


def _under_rule(table: TableCounts) -> bool:
    """The plain rule is summed up for the whole process; a stage's rows have their own flags."""
    return len(table.n) > 1 and table.stage is None


def _in_order(by_table: ByTable) -> list[Floats]:
    return [array for tables in by_table for array in tables]


def _rules_fail(table: TableCounts, rules: Rules, draws: Floats) -> Bools:
    """Each reshuffle picks its own highest rate, as an auditor faced with it would."""
    rates = draws / np.array(table.n)[:, None]
    large = rates[table.large(rules.min_share)]
    candidates = rates[table.candidates(rules.references, rules.min_share)]
    lowest = np.stack([rates.min(axis=0), rates.min(axis=0), large.min(axis=0)])
    highest = np.stack([candidates.max(axis=0), rates.max(axis=0), large.max(axis=0)])
    fails: Bools = lowest < MARGIN * highest * (1 - 1e-12)
    return fails


def _strongest(table: TableCounts, statistics: Floats) -> Floats:
    """Each group's largest statistic against any better rate, and against one beyond the margin."""
    rates = np.array(table.favoured, dtype=np.float64) / np.array(table.n)
    own, other = rates[:, None], rates[None, :]
    beyond = (own < MARGIN * other) | (table.adverse & (1 - other < MARGIN * (1 - own)))
    return np.concatenate(
        [statistics.max(axis=1, where=mask, initial=0) for mask in (own < other, beyond)]
    )
