"""Comparisons within strata: combined by the Mantel-Haenszel method, and each on its own.

With `--by` the combined comparisons are the whole, and each stratum's own tables are its parts.
They share the 5% as `stats.families` says.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property, partial
from statistics import NormalDist

import numpy as np

from evenhand.audits.impact.analysis import comparisons
from evenhand.audits.impact.analysis.counts import Cells, Dependence, TableCounts
from evenhand.audits.impact.log import Notes
from evenhand.audits.impact.model import (
    Basis,
    FailedCheck,
    ImpactTable,
    PoolingEffect,
    Ratio,
    SignificantGap,
    StratifiedRow,
)
from evenhand.stats.arrays import Bools, Floats, Ints, critical_z, normal_p
from evenhand.stats.families import DOUBT, PARTS_SHARE, Reason, adjust
from evenhand.stats.familywise import (
    ByTable,
    all_pairs_within_strata,
    likelihood_ratio,
    pair_weights,
    sum_cells,
)
from evenhand.stats.hypergeometric import exact_tails
from evenhand.stats.multiplicity import weighted_holm
from evenhand.stats.rates import pooled_z, rests_on_luck
from evenhand.stats.strata import (
    StratifiedComparison,
    combine_strata,
    common_ratio,
    mantel_haenszel_terms,
    weighted_rates,
)
from evenhand.stats.verdicts import ALPHA, Verdict

_Z_INTERVAL = NormalDist().inv_cdf(0.975)

_MOST_WITH_CROSSINGS = 100
_MOST_WITH_DETAILS = 20
_ENOUGH_CLUSTERS = 30
_MATERIAL = math.log(1.05)


@dataclass(frozen=True, slots=True)
class StratifiedTest:
    """`verdicts` and `critical_by_table` have one for each table."""

    rows: list[StratifiedRow]
    verdicts: list[Verdict | None]
    n_resamples: int
    exact_draws: bool
    critical_z: float
    critical_by_table: list[float]
    open_pairs: list[comparisons.OpenPair]


@dataclass(frozen=True, slots=True)
class Parts:
    """Each stratum's own tables, and the gaps in them that keep the whole from passing."""

    tables: list[ImpactTable]
    failed_checks: list[FailedCheck]
    informative: int


def stratified_test(
    cell_sets: Sequence[Cells],
    family: Sequence[comparisons.TableComparisons],
    n_resamples: int,
    rng: np.random.Generator,
    *,
    detailed: bool,
    approximate: bool,
) -> StratifiedTest:
    """The judged Mantel-Haenszel comparisons, against the references of the pooled `family`."""
    pools = [cells.pool(stratified=True) for cells in cell_sets]
    test, exact_draws = all_pairs_within_strata(
        pools,
        n_resamples=n_resamples,
        rng=rng,
        deciding=_strongest,
        share=1 - PARTS_SHARE,
        approximate=approximate,
    )
    pooled = iter(zip(family, test.critical_by_table, strict=True))
    tables = []
    for cells, pool, matrices in zip(cell_sets, pools, test.p_adjusted, strict=True):
        for members, p, dependence in zip(
            pool.tables, matrices, cells.dependence[True], strict=True
        ):
            whole, critical = next(pooled)
            counts = sum_cells(pool.observed(), members), sum_cells(pool.sizes, members)
            if len(whole.counts.n) > 1:
                table = _StratifiedTable(whole.counts, *counts, p, critical, dependence, detailed)
                tables.append(table.screened(~cells.pass_through))
    verdicts = {id(table.pooled): table.verdict() for table in tables}
    return StratifiedTest(
        rows=[row for table in tables for row in table.rows()],
        verdicts=[verdicts.get(id(pooled.counts)) for pooled in family],
        n_resamples=test.n_resamples,
        exact_draws=exact_draws,
        critical_z=test.critical_z,
        critical_by_table=test.critical_by_table,
        open_pairs=[pair for table in tables for pair in table.open_pairs()],
    )


def judge_parts(
    cell_sets: Sequence[Cells], strata: Sequence[Mapping[str, str]], notes: Notes, *, detailed: bool
) -> Parts:
    """Each stratum's own tables at every stage, as one family corrected by Holm's method.

    Without `detailed`, only the tables that bear on the verdict are returned.
    """
    if len(strata) > _MOST_WITH_CROSSINGS and len(cell_sets[0].attributes) > 1:
        cell_sets = [
            replace(cells, shapes=[shape for shape in cells.shapes if len(shape.positions) == 1])
            for cells in cell_sets
        ]
        notes.choices.append(
            f"With over {_MOST_WITH_CROSSINGS} strata, combinations of groups are compared within "
            "strata and combined, but are not tabulated for each stratum."
        )
    counts = [table for cells in cell_sets for table in cells.tables(strata)]
    # One row for each pair of groups in each table: a, n, c, m.
    pairs = [_pairs(len(table.n)) for table in counts]
    groups = np.array([len(table.n) for table in counts])
    flat = np.array(
        [pair for t in counts for pair in zip(t.favoured, t.n, strict=True)], dtype=np.float64
    ).reshape(-1, 2)
    owner = np.repeat(np.arange(len(counts)), [pair.shape[1] for pair in pairs])
    local = np.hstack(pairs)
    first, second = local + (np.cumsum(groups) - groups)[owner]
    a, n, c, m = quads = np.hstack([flat[first], flat[second]]).T
    # Every pair counts, as any group could have come out highest.
    tested = (a + c > 0) & (a + c < n + m)
    examined = np.bincount(owner, tested, len(counts)) > 0
    of_tables = pair_weights(groups * examined, np.array([len(t.attributes) > 1 for t in counts]))
    of_tables /= of_tables[owner[tested]].sum() or 1
    weights = of_tables[owner]
    raw = _pair_p_values(quads, weights * tested, whole=cell_sets[0].rules.whole)
    doubting = raw.copy()
    for at in np.flatnonzero(raw < 1).tolist() if cell_sets[0].observations else ():
        if dependence := counts[owner[at]].dependence:
            effect = dependence.effect(*local[:, at].tolist()).at(1.0)
            z = -NormalDist().inv_cdf(max(raw[at], 1e-300) / 2)
            raw[at] = normal_p(z / math.sqrt(effect))
            # A handful of clusters can show nothing, which is no reason to pass a glaring gap.
            if min(dependence.data.units()) >= _ENOUGH_CLUSTERS:
                doubting[at] = raw[at]
    for p in (raw, doubting):
        p[tested] = weighted_holm(p[tested], weights[tested])
    adjusted = np.minimum(1.0, raw / PARTS_SHARE)

    checks = [
        check
        for at in sorted(np.flatnonzero(doubting <= DOUBT).tolist(), key=lambda at: raw[at])
        for pair in (local[:, at].tolist(), local[::-1, at].tolist())
        if (check := _part_check(counts[owner[at]], pair, adjusted[at]))
    ]
    families: dict[str | None, list[comparisons.TableComparisons]] = {}
    by_table = np.split(adjusted, np.cumsum([pair.shape[1] for pair in pairs])[:-1])
    for table, (i, j), p, weight in zip(counts, pairs, by_table, of_tables.tolist(), strict=True):
        if detailed or (p <= ALPHA).any():
            matrix = np.ones((len(table.n), len(table.n)))
            matrix[i, j] = matrix[j, i] = p
            test = comparisons.PairwiseTest(
                matrix, critical_z(1 - ALPHA * PARTS_SHARE * (weight or 1))
            )
            families.setdefault(table.stage, []).append(comparisons.TableComparisons(table, test))
    in_full = detailed and len(strata) <= _MOST_WITH_DETAILS
    informative = {
        id(table.stratum)
        for table in counts
        if table.stage is None and comparisons.why_no_comparison(table) is None
    }
    return Parts(
        [t for of in families.values() for t in comparisons.compare_tables(of, detailed=in_full)],
        checks,
        len(informative),
    )


def _part_check(counts: TableCounts, pair: Sequence[int], p_adjusted: float) -> FailedCheck | None:
    group, other = pair
    if (ratio := counts.ratio(group, other)) is None or ratio >= counts.rules.margin:
        return None
    return FailedCheck(
        check="stratum_disparity" if p_adjusted <= ALPHA else "stratum_in_doubt",
        stage=counts.stage,
        stratum=dict(counts.stratum or {}),
        attributes=list(counts.attributes),
        group=list(counts.groups[group]),
        against=list(counts.groups[other]),
        rate=float(counts.selected[group] / counts.n[group]),
        against_rate=float(counts.selected[other] / counts.n[other]),
    )


def heterogeneous(rows: Sequence[StratifiedRow]) -> list[tuple[StratifiedRow, float]]:
    """The rows whose gap differs among strata, with Holm-adjusted Breslow-Day p-values."""
    adjusted = zip(rows, adjust([row.homogeneity_p for row in rows]), strict=True)
    return [(row, p) for row, p in adjusted if p is not None and p <= ALPHA]


def pooling_effects(
    tables: Sequence[ImpactTable], rows: Sequence[StratifiedRow]
) -> Iterator[PoolingEffect]:
    """Simpson's paradoxes: where pooled and stratified conclusions differ, and their ratios too."""
    by_key = {(table.stage, *table.attributes): table for table in tables}
    for row in sorted(rows, key=lambda row: len(row.attributes)):
        table = by_key[row.stage, *row.attributes]
        pooled, reference = table.row(row.group), table.row(row.reference)
        top, bottom = pooled.favourable_rate, reference.favourable_rate
        if row.basis == "adverse":
            top, bottom = reference.rate, pooled.rate
        within = row.judged[0]
        if within is None or top is None or not bottom:
            continue
        if math.isclose(within, ratio := top / bottom, rel_tol=_MATERIAL):
            continue
        if (within - 1) * (ratio - 1) < 0 and (pooled.gap or row.gap):
            yield PoolingEffect(row=row, effect="reverses", pooled_ratio=ratio)
        elif row.verdict == "disparity" and pooled.verdict != "disparity" and within < ratio:
            yield PoolingEffect(row=row, effect="hides", pooled_ratio=ratio)
        elif pooled.verdict == "disparity" and row.verdict != "disparity" and within > ratio:
            yield PoolingEffect(row=row, effect="exaggerates", pooled_ratio=ratio)


@dataclass(frozen=True)
class _StratifiedTable:
    """`favoured` and `sizes` are groups × strata.

    `narrowed` is the same table without its pass-through strata, where it has any.
    """

    pooled: TableCounts
    favoured: Floats
    sizes: Floats
    p_adjusted: Floats
    critical_z: float
    dependence: Dependence | None
    detailed: bool
    narrowed: "_StratifiedTable | None" = None
    _combined: dict[comparisons.Pair, StratifiedComparison] = field(
        default_factory=dict, init=False
    )
    _judged: dict[comparisons.Pair, comparisons.JudgedRatio] = field(
        default_factory=dict, init=False
    )

    def screened(self, kept: Bools) -> "_StratifiedTable":
        if kept.all():
            return self
        data = self.dependence.data if self.dependence else None
        favoured, sizes = self.favoured * kept, self.sizes * kept
        dependence = Dependence(data.where(kept[data.stratum])) if data else None
        narrowed = replace(self, favoured=favoured, sizes=sizes, dependence=dependence)
        return replace(self, narrowed=narrowed)

    def rows(self) -> list[StratifiedRow]:
        """One for each group but the reference, which gets one only if it has a gap."""
        reference = self.pooled.reference
        groups = [group for group in range(len(self.sizes)) if group != reference]
        if reference in self._rivals:
            groups.append(reference)
        return [self._row(group) for group in groups]

    def verdict(self) -> Verdict | None:
        pairs = ((i, j) for i in range(len(self.sizes)) for j in range(i))
        if not any(self._informative(*pair) for pair in pairs):
            return "invalid"
        return comparisons.deciding_verdict(self._verdicts, self.pooled.large)

    def open_pairs(self) -> Iterator[comparisons.OpenPair]:
        for group, verdict in enumerate(self._verdicts):
            if verdict == "inconclusive" and self.pooled.large[group]:
                other = self.pooled.reference if group == self._top else self._top
                judged = self._judge(group, other)
                yield self.pooled, judged.ratio, partial(_scale, judged)

    def _row(self, group: int) -> StratifiedRow:
        counts, reference = self.pooled, self.pooled.reference
        other = self._rivals[group] if group == reference else reference
        combined, judged = self._combine(group, other), self._judge(group, other)
        reason = None
        if not combined.informative:
            reason = "No stratum has both groups and both outcomes."
        elif judged.ratio is None:
            reason = "The ratio has nobody in its denominator."
        elif judged.high is None and self.dependence:
            reason = comparisons.TOO_FEW_CLUSTERS
        adverse, deciding = judged.basis == "adverse", self._deciding(group, other)
        screened = Ratio(ratio=judged.ratio, ci_low=judged.low, ci_high=judged.high)
        return StratifiedRow(
            attributes=list(counts.attributes),
            stage=counts.stage,
            group=list(counts.groups[group]),
            reference=list(counts.groups[other]),
            **asdict(combined),
            adverse_ratio=judged.ratio if adverse else None,
            adverse_ci_low=judged.low if adverse else None,
            adverse_ci_high=judged.high if adverse else None,
            basis=judged.basis,
            p_adjusted=self.p_adjusted[group, other] if combined.informative else None,
            verdict=self._verdicts[group],
            gap=self._gap(group),
            small=not self.pooled.large[group],
            detectable=deciding._detectable(group, other) if combined.informative else None,
            reason=reason,
            screened=None if deciding is self else screened,
            design_effect=self._effect(group, other) if self.dependence else None,
        )

    @cached_property
    def _top(self) -> int:
        """The large group that fares best within strata, which pooling may have hidden."""
        reference = self.pooled.reference
        large = [group for group, is_large in enumerate(self.pooled.large) if is_large]
        return max(large, key=lambda g: 1 if g == reference else self._ratio(g, reference) or 0)

    @cached_property
    def _verdicts(self) -> list[Verdict | None]:
        references = {self.pooled.reference, self._top}
        return comparisons.judge_groups(self.p_adjusted, self._rivals, references, self._judge)

    @cached_property
    def _rivals(self) -> dict[int, int]:
        return comparisons.rivals_of(self.p_adjusted, self.pooled, self._ratio, self._z)

    def _z(self, group: int, other: int) -> float:
        excess, variance = mantel_haenszel_terms(*self._tables(group, other))
        return float(excess.sum() / math.sqrt(variance.sum()))

    def _gap(self, group: int) -> SignificantGap | None:
        if (other := self._rivals.get(group)) is None:
            return None
        against, combined = self.pooled.groups[other], self._combine(group, other)
        p_adjusted = self.p_adjusted[group, other]
        own, theirs = weighted_rates(*self._deciding(group, other)._tables(group, other))
        rates = (1 - own, 1 - theirs) if self.pooled.rules.adverse else (own, theirs)
        return self._judge(group, other).gap(against, combined.p_value, p_adjusted, combined, rates)

    def _deciding(self, group: int, other: int) -> "_StratifiedTable":
        """The table without pass-through strata, unless a gap beyond the margin lies in those."""
        if self.narrowed is None or (screened := self.narrowed._ratio(group, other)) is None:
            return self
        ratio = self._own_ratio(group, other)
        lower = ratio is not None and ratio < min(screened, self.pooled.rules.margin)
        return self if lower else self.narrowed

    def _basis(self, group: int, other: int) -> Basis:
        """As `TableCounts.basis`, among the people in this table."""
        a, n, c, m = self._tables(group, other).sum(axis=1)
        return "adverse" if self.pooled.rules.adverse and a * m + c * n > n * m else "favourable"

    def _effect(self, group: int, other: int) -> float | None:
        if self.dependence is None:
            return 1.0
        effect = self.dependence.effect(group, other, self._basis(group, other))
        return effect.finite_at(self._own_ratio(group, other))

    def _oriented(self, group: int, other: int) -> Floats:
        """The rows a, n, c, m of the ratio that is judged, in strata that have both groups."""
        a, n, c, m = tables = self._tables(group, other)
        if self._basis(group, other) == "adverse":
            tables = np.stack([m - c, m, n - a, n])
        return tables[:, (n > 0) & (m > 0)]

    def _tables(self, group: int, other: int) -> Floats:
        return np.stack(
            [self.favoured[group], self.sizes[group], self.favoured[other], self.sizes[other]]
        )

    def _ratio(self, group: int, other: int) -> float | None:
        return self._deciding(group, other)._own_ratio(group, other)

    def _own_ratio(self, group: int, other: int) -> float | None:
        a, n, c, m = self._oriented(group, other)
        return float(np.sum(a * m / (n + m)) / np.sum(c * n / (n + m))) if c.any() else None

    def _informative(self, group: int, other: int) -> bool:
        a, n, c, m = self._oriented(group, other)
        return bool(((a + c > 0) & (a + c < n + m)).any())

    def _combine(self, group: int, other: int) -> StratifiedComparison:
        if (group, other) not in self._combined:
            self._combined[group, other] = combine_strata(
                self._tables(group, other),
                exact=self.pooled.rules.whole and self.detailed,
                effect=self.dependence.effect(group, other) if self.dependence else None,
            )
        return self._combined[group, other]

    def _judge(self, group: int, other: int) -> comparisons.JudgedRatio:
        if (deciding := self._deciding(group, other)) is not self:
            return deciding._judge(group, other)
        if (group, other) not in self._judged:
            basis = self._basis(group, other)
            effect = self.dependence.effect(group, other, basis) if self.dependence else None
            self._judged[group, other] = comparisons.JudgedRatio(
                basis,
                *common_ratio(self._oriented(group, other), effect=effect),
                self.pooled.rules.margin,
                self._failed_checks(group, other),
            )
        return self._judged[group, other]

    def _failed_checks(self, group: int, other: int) -> list[Reason]:
        """An interval has to rest on real comparisons, and on more than a lucky few."""
        if not self._informative(group, other):
            return ["uninformative"]
        a, n, c, m = self._oriented(group, other)
        at_margin = self.pooled.rules.margin * float(np.sum(n * c / m) / n.sum())
        return ["too_few_events"] if rests_on_luck(float(a.sum()), int(n.sum()), at_margin) else []

    def _detectable(self, group: int, other: int) -> float | None:
        """That of one table with the same Mantel-Haenszel weight as the strata that hold both."""
        if (effect := self._effect(group, other)) is None:
            return None
        tables = self._tables(group, other)
        _, n, c, m = tables[:, (tables[1] > 0) & (tables[3] > 0)]
        weights = n * m / (n + m)
        rate = min(1.0, float(np.average(c / m, weights=weights)))
        scale = weights.sum() * (1 / n.sum() + 1 / m.sum()) / effect
        basis = self._basis(group, other)
        return comparisons.detectable_ratio(
            rate, float(scale * n.sum()), float(scale * m.sum()), self.critical_z, basis
        )


def _scale(judged: comparisons.JudgedRatio, ratio: float, power: float) -> float | None:
    """From the standard error of the log ratio, read off its interval."""
    if not (judged.low and judged.high):
        return None
    error = math.log(judged.high / judged.low) / (2 * _Z_INTERVAL)
    reach = _Z_INTERVAL + NormalDist().inv_cdf(power)
    return (reach * error / math.log(ratio / judged.margin)) ** 2


def _strongest(statistics: ByTable) -> Floats:
    return np.concatenate([m.max(axis=1, initial=0) for tables in statistics for m in tables])


@cache
def _pairs(groups: int) -> Ints:
    return np.array(np.triu_indices(groups, 1))


def _pair_p_values(tables: Floats, weights: Floats, *, whole: bool) -> Floats:
    """Two-sided, for the columns a, n, c, m that have a weight; 1 for the rest."""
    promising = weights > 0
    if promising.sum() > 200:
        # A p-value that the correction will carry far past 1 need not be computed.
        distinct, place = np.unique(weights, return_inverse=True)
        least = [critical_z(1 - 50 * w) ** 2 if 0 < 50 * w < 1 else -1 for w in distinct.tolist()]
        promising &= likelihood_ratio(*tables) > np.array(least)[place]
    raw = np.ones(tables.shape[1])
    if whole:
        raw[promising] = exact_tails(*np.rint(tables[:, promising]).astype(np.int64)).no_likelier
    else:
        raw[promising] = [normal_p(z) for z in pooled_z(*tables[:, promising])]
    return raw
