"""Comparing each group of a table with its reference, and judging the comparison."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial

import numpy as np

from evenhand.audits.impact.analysis.counts import TableCounts, UnknownPeople, number
from evenhand.audits.impact.model import Basis, Bounds, ImpactRow, ImpactTable, SignificantGap
from evenhand.stats.arrays import Floats, all_defined, critical_z
from evenhand.stats.clustered import DesignEffect
from evenhand.stats.families import Evidence, Reason, adjust, verdict_of
from evenhand.stats.fragility import Fragility, flip_fragility
from evenhand.stats.power import detectable_by_counting
from evenhand.stats.rates import (
    RateComparison,
    compare_many,
    pooled_z,
    ratio_interval,
    rests_on_luck,
)
from evenhand.stats.strata import StratifiedComparison
from evenhand.stats.verdicts import ALPHA, Verdict, overall_verdict

_UNDERPOWERED_BELOW = 30
TOO_FEW_CLUSTERS = "There are too few clusters to test this comparison."
_FRACTIONAL = "Exact tests need whole counts, and people tied at the cut share their places."
# The ratio itself is divided from exact numbers instead.
_SHOWN = [field.name for field in fields(RateComparison) if field.name != "impact_ratio"]

Pair = tuple[int, int]
OpenPair = tuple[TableCounts, float | None, Callable[[float, float], float | None]]
"""An unsettled pair: its table, its ratio, and the scale it needs at a true ratio and a power."""
_Limits = tuple[float | None, float | None]


@dataclass(frozen=True, slots=True)
class PairwiseTest:
    """A table's adjusted p-values, groups × groups, and the z at which they reach 0.05."""

    p_adjusted: Floats
    critical_z: float


@dataclass(frozen=True, slots=True)
class JudgedRatio:
    """The ratio on which a verdict rests, oriented so that low is bad for the group.

    `failed` lists the checks that keep its interval from settling a pass.
    """

    basis: Basis
    ratio: float | None
    low: float | None
    high: float | None
    margin: float
    failed: Collection[Reason] = ()

    def verdict(self, p_adjusted: float | None = None) -> Verdict:
        evidence = Evidence(
            estimate=self.ratio,
            ci_low=self.low,
            ci_high=math.inf if self.high is None else self.high,
            p_value=p_adjusted,
            margin=(self.margin, math.inf),
            failed=self.failed,
        )
        return verdict_of(evidence)

    def gap(
        self,
        against: Sequence[str],
        p_value: float | None,
        p_adjusted: float,
        comparison: RateComparison | StratifiedComparison,
        rates: tuple[float, float],
        bounds: Bounds | None = None,
    ) -> SignificantGap:
        return SignificantGap(
            against=list(against),
            basis=self.basis,
            ratio=self.ratio or 0.0,
            ci_low=self.low,
            ci_high=self.high,
            p_value=p_value,
            p_adjusted=p_adjusted,
            shortfall=comparison.shortfall or 0.0,
            shortfall_to_reference=comparison.shortfall_to_reference or 0.0,
            bounds=bounds,
            rate=rates[0],
            against_rate=rates[1],
        )


@dataclass(frozen=True)
class TableComparisons:
    """One table's counts and test, and which of its groups are compared with which."""

    counts: TableCounts
    test: PairwiseTest | None
    unknown: UnknownPeople | None = None

    @cached_property
    def rivals(self) -> dict[int, int]:
        if self.test is None:
            return {}
        good, n = np.array([self.counts.favoured, self.counts.n], dtype=np.float64)

        def z(group: int, other: int) -> float:
            return float(pooled_z(good[group], n[group], good[other], n[other]))

        return rivals_of(self.test.p_adjusted, self.counts, self.counts.ratio, z)

    def pairs(self) -> list[Pair]:
        counts, groups = self.counts, range(len(self.counts.n))
        if len(groups) < 2:
            return []
        pairs = {(group, other) for other in {counts.reference, counts.top} for group in groups}
        return sorted(pair for pair in pairs | self.rivals.items() if pair[0] != pair[1])


def compare_tables(
    family: Sequence[TableComparisons], *, detailed: bool = True
) -> list[ImpactTable]:
    """The judged tables of one family. Without `detailed`, fragility and power are left out."""
    pairs = [table.pairs() for table in family]
    compared = [
        (table.counts, *pair)
        for table, wanted in zip(family, pairs, strict=True)
        for pair in wanted
    ]
    quads = np.array(
        [(t.favoured[i], t.n[i], t.favoured[j], t.n[j]) for t, i, j in compared], dtype=np.float64
    ).reshape(-1, 4)
    # All the arithmetic of all tables is done in one pass over arrays.
    comparisons = compare_many(quads, exact=all(table.counts.rules.whole for table in family))
    a, n, c, m = quads.T

    def effect(basis: Basis) -> DesignEffect | None:
        if not any(counts.dependence for counts, *_ in compared):
            return None
        return DesignEffect.of_each([counts.effect(i, j, basis) for counts, i, j in compared])

    if clustered := effect("favourable"):
        limits = zip(*map(all_defined, ratio_interval(a, n, c, m, effect=clustered)), strict=True)
        comparisons = [
            rates if rates.ci_low is None else replace(rates, ci_low=low, ci_high=high)
            for rates, (low, high) in zip(comparisons, limits, strict=True)
        ]
    adverse: list[_Limits] = [(None, None)] * len(quads)
    if any(table.counts.rules.adverse for table in family):
        flags = ratio_interval(m - c, m, n - a, n, effect=effect("adverse"))
        adverse = list(zip(*map(all_defined, flags), strict=True))
    raw = [
        rates.fisher_p if other == counts.reference else None
        for rates, (counts, _, other) in zip(comparisons, compared, strict=True)
    ]
    figures = map(_PairFigures, comparisons, adverse, adjust(raw, "holm"), adjust(raw, "bh"))
    return [
        _TableBuilder(table, {pair: next(figures) for pair in wanted}, detailed).table()
        for table, wanted in zip(family, pairs, strict=True)
    ]


def rivals_of(
    p_adjusted: Floats,
    counts: TableCounts,
    ratio_of: Callable[[int, int], float | None],
    z_of: Callable[[int, int], float],
) -> dict[int, int]:
    """For each group with a significant gap, the better-treated group to name.

    One beyond the margin comes first, then a reference that the user named, then the strongest
    evidence. The highest rate is often a small group's luck, and would overstate the shortfall.
    """
    named = any(attribute in counts.rules.references for attribute in counts.attributes)
    ranks = defaultdict(list)
    for group, other in np.argwhere(p_adjusted <= ALPHA).tolist():
        if (ratio := ratio_of(group, other)) is not None and ratio < 1:
            rank = ratio >= counts.rules.margin, not (named and other == counts.reference)
            ranks[group].append((rank, p_adjusted[group, other], z_of(group, other), other))
    return {group: min(ranked)[-1] for group, ranked in ranks.items()}


def judge_groups(
    p_adjusted: Floats,
    rivals: Mapping[int, int],
    references: set[int],
    judged: Callable[[int, int], JudgedRatio],
) -> list[Verdict | None]:
    """Each group's verdict: a disparity against its rival, or else its worst against a reference.

    The references are the table's own and the best-treated large group, since a lower one of
    the user's choosing must not make a group look safe. A sole reference may have no verdict.
    """
    return [
        "disparity"
        if (rival := rivals.get(group)) is not None
        and judged(group, rival).verdict(p_adjusted[group, rival]) == "disparity"
        else overall_verdict(judged(group, other).verdict() for other in references - {group})
        for group in range(len(p_adjusted))
    ]


def deciding_verdict(verdicts: Sequence[Verdict | None], large: Sequence[bool]) -> Verdict | None:
    """A table's verdict. Small groups can raise `disparity`, but cannot block `within_margin`."""
    groups = zip(verdicts, large, strict=True)
    return overall_verdict(v for v, is_large in groups if is_large or v != "inconclusive")


def detectable_ratio(
    rate: float, n: float, m: float, critical: float, basis: Basis
) -> float | None:
    """The mildest judged ratio found four times in five. `rate` is the reference's good outcome."""
    ratio = detectable_by_counting(rate, n, m, critical=planning_z(critical))
    if ratio is None or basis != "adverse":
        return ratio
    return (1 - rate) / (1 - ratio * rate) or None


def power_to_settle(counts: TableCounts) -> float:
    """The power that each pair needs. Any large group may turn out the highest, so all count."""
    large = max(2, sum(counts.large))
    return 1 - 0.2 / (large * (large - 1))


def scale_to_settle(
    open_pairs: Sequence[OpenPair],
) -> tuple[float, bool]:
    """The multiple of the log that would settle every pair, and whether it allows for the ratios.

    If a ratio is beyond the margin, no size would put it within, so the answer is for equal rates.
    """
    scales = [scale(1.0, power_to_settle(counts)) for counts, _, scale in open_pairs]
    as_seen = all((ratio or 0) > counts.rules.margin for counts, ratio, _ in open_pairs)
    if as_seen:
        scales += [scale(min(ratio or 1, 1), 0.8) for _, ratio, scale in open_pairs]
    return max(filter(None, scales), default=0.0), as_seen


def planning_z(critical: float) -> float:
    """Reshuffles of a handful of outcomes reach less far than those of a log with a gap would."""
    return max(critical, critical_z(1 - ALPHA))


@dataclass(frozen=True, slots=True)
class _PairFigures:
    """The corrections of Fisher's p run over the pairs whose second group is the reference."""

    rates: RateComparison
    adverse_limits: _Limits
    p_holm: float | None
    p_benjamini_hochberg: float | None


class _TableBuilder:
    def __init__(
        self, comparisons: TableComparisons, figures: Mapping[Pair, _PairFigures], detailed: bool
    ) -> None:
        self._comparisons, self._counts = comparisons, comparisons.counts
        self._figures, self._detailed = figures, detailed
        self._reason = why_no_comparison(self._counts)
        self._unknown = comparisons.unknown if self._reason is None else None
        self._judged = {pair: self._judged_ratio(*pair) for pair in figures}

    def table(self) -> ImpactTable:
        counts, verdicts = self._counts, self._verdicts()
        verdict = deciding_verdict(verdicts, counts.large)
        return ImpactTable(
            attributes=list(counts.attributes),
            stratum=None if counts.stratum is None else dict(counts.stratum),
            stage=counts.stage,
            reference=list(counts.groups[counts.reference]) if counts.n else None,
            unknown=counts.unknown,
            unknown_selected=number(counts.unknown_selected),
            tipping_point=self._tipping_point(verdict, verdicts),
            verdict=verdict,
            reason=self._reason,
            rows=list(self._rows(verdicts)),
        )

    def _verdicts(self) -> Sequence[Verdict | None]:
        comparisons, groups = self._comparisons, len(self._counts.n)
        if comparisons.test is None or groups < 2:
            return [None] * groups
        if self._reason is not None:
            return ["invalid"] * groups
        return judge_groups(
            comparisons.test.p_adjusted,
            comparisons.rivals,
            {self._counts.reference, self._counts.top},
            lambda *pair: self._judged[pair],
        )

    def _tipping_point(
        self, verdict: Verdict | None, verdicts: Sequence[Verdict | None]
    ) -> int | None:
        if self._unknown is None or verdict not in {"within_margin", "disparity"}:
            return None
        large = np.flatnonzero(self._counts.large).tolist()
        if verdict == "within_margin":
            return self._unknown.fewest_to_fail(large)
        rivals = self._comparisons.rivals.items()
        disparities = {group: rival for group, rival in rivals if verdicts[group] == "disparity"}
        return self._unknown.fewest_to_clear(disparities, large)

    def _rows(self, verdicts: Sequence[Verdict | None]) -> Iterator[ImpactRow]:
        counts, total = self._counts, sum(self._counts.n)
        for group, (n, verdict) in enumerate(zip(counts.n, verdicts, strict=True)):
            row = partial(
                ImpactRow,
                group=list(counts.groups[group]),
                n=n,
                selected=number(counts.selected[group]),
                rate=float(counts.selected[group] / n),
                favourable_rate=float(counts.favoured[group] / n),
                share=n / total,
                undecided=counts.undecided[group],
                withdrawn=counts.withdrawn[group],
                small=not counts.large[group],
                underpowered=n < _UNDERPOWERED_BELOW,
            )
            yield (
                self._compared(row, group, verdict)
                if len(counts.n) > 1
                else row(reason=self._reason)
            )

    def _compared(self, row: partial[ImpactRow], group: int, verdict: Verdict | None) -> ImpactRow:
        """The row with its comparison. Of the reference's verdicts, only a disparity is shown."""
        counts, reference = self._counts, self._counts.reference
        row = partial(
            row,
            impact_ratio=counts.ratio(group, reference, "favourable"),
            below_four_fifths=counts.below(group, reference),
            below_four_fifths_strict=counts.below(group, counts.best),
            gap=self._gap(group),
        )
        if group == reference:
            return row(verdict=verdict if verdict == "disparity" else None, reason=self._reason)
        figures = self._figures[group, reference]
        rates = figures.rates
        adverse = counts.ratio(group, reference, "adverse") if counts.rules.adverse else None
        adverse_low, adverse_high = (None, None) if adverse is None else figures.adverse_limits
        test = self._comparisons.test if self._reason is None else None
        return row(
            **{name: getattr(rates, name) for name in _SHOWN},
            beyond_two_sd=None if rates.z is None else abs(rates.z) > 2,
            p_adjusted=float(test.p_adjusted[group, reference]) if test else None,
            p_holm=figures.p_holm,
            p_benjamini_hochberg=figures.p_benjamini_hochberg,
            verdict=verdict,
            adverse_ratio=adverse,
            adverse_ci_low=adverse_low,
            adverse_ci_high=adverse_high,
            basis=self._judged[group, reference].basis,
            fragility=self._fragility(group) if test and self._detailed else None,
            detectable=self._detectable(group, test) if test and self._detailed else None,
            reason=self._reason or self._row_reason(group),
            bounds=self._unknown.bounds(group, reference) if self._unknown else None,
            design_effect=counts.effect(group, reference).finite_at(rates.impact_ratio)
            if counts.dependence
            else None,
        )

    def _row_reason(self, group: int) -> str | None:
        reference = self._counts.reference
        if not self._counts.favoured[reference]:
            return "Nobody in the reference group had the good outcome."
        if self._counts.dependence and not self._counts.effective_sizes(group, reference):
            return TOO_FEW_CLUSTERS
        if self._judged[group, reference].failed:
            return "An interval that rests on so few people does not settle a verdict."
        return None if self._counts.rules.whole else _FRACTIONAL

    def _detectable(self, group: int, test: PairwiseTest) -> float | None:
        counts, reference = self._counts, self._counts.reference
        if not (sizes := counts.effective_sizes(group, reference)):
            return None
        rate = float(counts.favoured[reference] / counts.n[reference])
        return detectable_ratio(rate, *sizes, test.critical_z, counts.basis(group, reference))

    def _fragility(self, group: int) -> Fragility | None:
        counts, reference = self._counts, self._counts.reference
        if not (counts.rules.whole and counts.favoured[reference]):
            return None
        rivals = [
            (int(counts.favoured[other]), counts.n[other])
            for other, eligible in enumerate(counts.candidates)
            if eligible and other not in (group, reference)
        ]
        a, c = int(counts.favoured[group]), int(counts.favoured[reference])
        return flip_fragility(a, counts.n[group], c, counts.n[reference], rivals=rivals)

    def _judged_ratio(self, group: int, other: int) -> JudgedRatio:
        """An interval may clear the margin only on the strength of a handful of people."""
        counts, figures = self._counts, self._figures[group, other]
        basis = counts.basis(group, other)
        ratio = counts.ratio(group, other, basis)
        events, low, high = counts.favoured, figures.rates.ci_low, figures.rates.ci_high
        if basis == "adverse":
            events, group, other = counts.selected, other, group
            low, high = figures.adverse_limits
        margin = counts.rules.margin
        if low is not None and low >= margin:
            at_margin = margin * float(events[other] / counts.n[other])
            if rests_on_luck(float(events[group]), counts.n[group], at_margin):
                return JudgedRatio(basis, ratio, low, high, margin, ["too_few_events"])
        return JudgedRatio(basis, ratio, low, high, margin)

    def _gap(self, group: int) -> SignificantGap | None:
        other, test = self._comparisons.rivals.get(group), self._comparisons.test
        if other is None or test is None:
            return None
        counts, rates = self._counts, self._figures[group, other].rates
        return self._judged[group, other].gap(
            self._counts.groups[other],
            rates.z_p if rates.fisher_p is None else rates.fisher_p,
            test.p_adjusted[group, other],
            rates,
            (
                float(counts.selected[group] / counts.n[group]),
                float(counts.selected[other] / counts.n[other]),
            ),
            self._unknown.bounds(group, other) if self._unknown else None,
        )


def why_no_comparison(counts: TableCounts) -> str | None:
    if len(counts.n) < 2:
        return "There is only one group." if counts.n else "Nobody's group is known."
    known = " of known group" if counts.unknown else ""
    if not any(counts.selected):
        return f"Nobody{known} was selected."
    if list(counts.selected) == list(counts.n):
        return f"Everybody{known} was selected."
    if counts.tied == sum(counts.n):
        return f"Everybody{known} has the same score."
    return None
