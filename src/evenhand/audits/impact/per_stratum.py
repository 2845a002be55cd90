"""Each stratum's own tables: an exploratory family, corrected apart from the primary one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from statistics import NormalDist

import numpy as np

from evenhand.audits.impact.comparison import Evidence, Plan, Rules, compare_tables
from evenhand.audits.impact.counts import Cells
from evenhand.audits.impact.notes import Notes
from evenhand.audits.impact.result import ImpactTable
from evenhand.stats.arrays import Floats, Ints, normal_p
from evenhand.stats.familywise import likelihood_ratio
from evenhand.stats.hypergeometric import exact_tails
from evenhand.stats.multiplicity import holm
from evenhand.stats.rates import pooled_z
from evenhand.stats.verdicts import ALPHA

MOST_WITH_CROSSINGS = 100
_MOST_WITH_DETAILS = 20


def stratum_tables(
    cell_sets: Sequence[Cells], strata: Sequence[Mapping[str, str]], rules: Rules, notes: Notes
) -> list[ImpactTable]:
    if len(strata) > MOST_WITH_CROSSINGS and len(cell_sets[0].attributes) > 1:
        cell_sets = [
            replace(cells, shapes=[shape for shape in cells.shapes if len(shape.positions) == 1])
            for cells in cell_sets
        ]
        notes.choices.append(
            f"With over {MOST_WITH_CROSSINGS} strata, combinations of groups are compared within "
            "strata and combined, but are not tabulated for each stratum."
        )
    counts = [table for cells in cell_sets for table in cells.tables(strata)]
    # One row for each pair of groups in each table: a, n, c, m.
    pairs = [_pairs(len(table.n)) for table in counts]
    starts = np.cumsum([0, *(len(table.n) for table in counts)])
    flat = np.array(
        [pair for t in counts for pair in zip(t.favoured, t.n, strict=True)], dtype=np.float64
    )
    first, second = np.hstack([pair + start for pair, start in zip(pairs, starts, strict=False)])
    adjusted, tests = _holm_over_pairs(np.hstack([flat[first], flat[second]]), whole=rules.whole)

    critical_z = NormalDist().inv_cdf(1 - ALPHA / (2 * max(tests, 1)))
    ends = np.cumsum([pair.shape[1] for pair in pairs])
    plans = []
    for table, (i, j), p in zip(counts, pairs, np.split(adjusted, ends[:-1]), strict=True):
        matrix = np.ones((len(table.n), len(table.n)))
        matrix[i, j] = matrix[j, i] = p
        plans.append(Plan(table, rules, Evidence(matrix, critical_z)))
    return compare_tables(plans, detailed=len(strata) <= _MOST_WITH_DETAILS)


@cache
def _pairs(groups: int) -> Ints:
    return np.array(np.triu_indices(groups, 1))


def _holm_over_pairs(tables: Floats, *, whole: bool) -> tuple[Floats, int]:
    """Every pair counts, as any group could have come out highest. Returns how many were tests."""
    a, n, c, m = tables.T
    tested = (a + c > 0) & (a + c < n + m)
    tests = int(tested.sum())
    # A p-value that the correction will carry far past 1 need not be computed.
    promising = tested
    if tests > 200:
        z = NormalDist().inv_cdf(1 - 25 / tests)
        promising = tested & (likelihood_ratio(a, n, c, m) > z**2)
    raw = np.ones(len(tables))
    if whole:
        raw[promising] = exact_tails(*np.rint(tables[promising].T).astype(np.int64)).no_likelier
    else:
        raw[promising] = [normal_p(z) for z in pooled_z(*tables[promising].T)]
    raw[tested] = holm(raw[tested])
    return raw, tests
