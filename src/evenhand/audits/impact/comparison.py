"""Comparing each group of a table with its reference, and judging the comparison."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from evenhand.audits.impact.counts import TableCounts
from evenhand.audits.impact.result import Basis, Gap, ImpactTable
from evenhand.stats.arrays import Floats, all_defined, critical_z
from evenhand.stats.bounds import Count
from evenhand.stats.fragility import flip_fragility
from evenhand.stats.multiplicity import benjamini_hochberg, holm
from evenhand.stats.power import detectable_by_counting
from evenhand.stats.rates import (
    FOUR_FIFTHS,
    RateComparison,
    compare_many,
    ratio_interval,
    rests_on_luck,
)
from evenhand.stats.strata import StratifiedComparison
from evenhand.stats.verdicts import ALPHA, Verdict, overall_verdict, verdict

MARGIN = float(FOUR_FIFTHS)
UNDERPOWERED_BELOW = 30
FRACTIONAL = "Exact tests need whole counts, and people tied at the cut share their places."


@dataclass(frozen=True, slots=True)
class Rules:
    """How tables are read. `whole` is false where ties at a cut make selections fractional."""

    references: Mapping[str, str]
    min_share: float
    whole: bool


@dataclass(frozen=True, slots=True)
class Evidence:
    """A table's adjusted p-values, groups × groups, and the z at which they reach 0.05."""

    p_adjusted: Floats
    critical_z: float


@dataclass(frozen=True, slots=True)
class Judged:
    """The ratio on which a verdict rests, oriented so that low is bad for the group."""

    basis: Basis
    ratio: float | None
    low: float | None
    high: float | None

    def verdict(self, p_adjusted: float | None = None) -> Verdict:
        high = math.inf if self.high is None else self.high
        return verdict(self.ratio, self.low, high, p_adjusted, margin=(MARGIN, math.inf))

    def gap(
        self,
        against: Sequence[str],
        p_value: float | None,
        p_adjusted: float,
        comparison: RateComparison | StratifiedComparison,
    ) -> Gap:
        return Gap(
            against=list(against),
            basis=self.basis,
            ratio=self.ratio or 0.0,
            ci_low=self.low,
            ci_high=self.high,
            p_value=p_value,
            p_adjusted=p_adjusted,
            shortfall=comparison.shortfall or 0.0,
            shortfall_to_reference=comparison.shortfall_to_reference or 0.0,
        )


@dataclass(frozen=True)
class Plan:
    """Which groups of a table are compared with which."""

    counts: TableCounts
    rules: Rules
    evidence: Evidence | None

    @cached_property
    def large(self) -> list[bool]:
        return self.counts.large(self.rules.min_share)

    @cached_property
    def reference(self) -> int:
        return self.counts.highest(
            self.counts.candidates(self.rules.references, self.rules.min_share)
        )

    @cached_property
    def top(self) -> int:
        """The reference, had the user named none."""
        return self.counts.highest(self.large)

    @cached_property
    def best(self) -> int:
        return self.counts.highest([True] * len(self.counts.n))

    @cached_property
    def rivals(self) -> dict[int, int]:
        """For each group with a significant gap, the better-treated group to name."""
        if self.evidence is None:
            return {}
        p, counts = self.evidence.p_adjusted, self.counts
        rivals: dict[int, list[tuple[Any, ...]]] = {}
        for group, other in np.argwhere(p <= ALPHA).tolist():
            ratio = judged_ratio(counts, group, other)
            if ratio is not None and ratio < 1:
                rank = (ratio >= MARGIN, other != self.reference, p[group, other], ratio, other)
                rivals.setdefault(group, []).append(rank)
        return {group: min(ranks)[-1] for group, ranks in rivals.items()}

    def pairs(self) -> list[tuple[int, int]]:
        if len(self.counts.n) < 2:
            return []
        groups = range(len(self.counts.n))
        pairs = {(group, other) for other in {self.reference, self.top} for group in groups}
        return sorted(pair for pair in pairs | self.rivals.items() if pair[0] != pair[1])


def compare_tables(plans: Sequence[Plan], *, detailed: bool = True) -> list[ImpactTable]:
    """Build the tables of one family. Without `detailed`, fragility and power are left out."""
    pairs = [plan.pairs() for plan in plans]
    quads = np.array(
        [
            (plan.counts.favoured[i], plan.counts.n[i], plan.counts.favoured[j], plan.counts.n[j])
            for plan, wanted in zip(plans, pairs, strict=True)
            for i, j in wanted
        ],
        dtype=np.float64,
    ).reshape(-1, 4)
    # All the arithmetic of all tables is done in one pass over arrays.
    comparisons = compare_many(quads, exact=all(plan.rules.whole for plan in plans))
    bad_outcome: list[tuple[float | None, float | None]] = [(None, None)] * len(quads)
    if any(plan.counts.adverse for plan in plans):
        a, n, c, m = quads.T
        bad_outcome = list(zip(*map(all_defined, ratio_interval(m - c, m, n - a, n)), strict=True))
    figures = iter(zip(comparisons, bad_outcome, strict=True))
    builders = [
        _Builder(plan, {pair: next(figures) for pair in wanted}, detailed)
        for plan, wanted in zip(plans, pairs, strict=True)
    ]
    rows = [builder.rows() for builder in builders]
    tested = [row for table in rows for row in table if row.get("fisher_p") is not None]
    raw = [row["fisher_p"] for row in tested]
    for row, step_down, fdr in zip(tested, holm(raw), benjamini_hochberg(raw), strict=True):
        row |= {"p_holm": step_down, "p_benjamini_hochberg": fdr}
    return [builder.table(table) for builder, table in zip(builders, rows, strict=True)]


def deciding_verdict(found: Sequence[Verdict | None], large: Sequence[bool]) -> Verdict | None:
    """Small groups can raise `disparity`, but cannot block `within_margin`."""
    groups = zip(found, large, strict=True)
    return overall_verdict(one for one, counts in groups if counts or one != "inconclusive")


def basis_of(counts: TableCounts, group: int, other: int) -> Basis:
    """With an adverse outcome, a pair is judged on whichever outcome is the rarer in it."""
    n, m = counts.n[group], counts.n[other]
    rarer = counts.adverse and counts.selected[group] * m + counts.selected[other] * n < n * m
    return "adverse" if rarer else "favourable"


def judged_ratio(counts: TableCounts, group: int, other: int) -> float | None:
    if basis_of(counts, group, other) == "adverse":
        return _ratio(counts.selected, counts.n, other, group)
    return _ratio(counts.favoured, counts.n, group, other)


def mildest_found(rate: float, n: float, m: float, critical: float, basis: Basis) -> float | None:
    """The mildest judged ratio found four times in five. `rate` is the reference's good outcome."""
    ratio = detectable_by_counting(rate, n, m, critical=planning_z(critical))
    if ratio is None or basis != "adverse":
        return ratio
    return (1 - rate) / (1 - ratio * rate) or None


def planning_z(critical: float) -> float:
    """Reshuffles of a handful of outcomes reach less far than those of a log with a gap would."""
    return max(critical, critical_z(1 - ALPHA))


def number(count: Count) -> int | float:
    return int(count) if count == int(count) else float(count)


def _ratio(counts: Sequence[Count], n: Sequence[int], top: int, bottom: int) -> float | None:
    """Divided once, from exact numbers, so that four-fifths comes out as exactly 0.8."""
    return float(counts[top] * n[bottom] / (counts[bottom] * n[top])) if counts[bottom] else None


@dataclass(frozen=True)
class _Builder:
    plan: Plan
    figures: Mapping[tuple[int, int], tuple[RateComparison, tuple[float | None, float | None]]]
    detailed: bool

    @cached_property
    def reason(self) -> str | None:
        """Why the table supports no comparison, if it does not."""
        counts = self.plan.counts
        if len(counts.n) < 2:
            return "There is only one group." if counts.n else "Nobody's group is known."
        known = " of known group" * bool(counts.unknown)
        if not any(counts.selected):
            return f"Nobody{known} was selected."
        if list(counts.selected) == list(counts.n):
            return f"Everybody{known} was selected."
        if counts.tied == sum(counts.n):
            return f"Everybody{known} has the same score."
        return None

    def table(self, rows: list[dict[str, Any]]) -> ImpactTable:
        counts = self.plan.counts
        return ImpactTable.model_validate(
            {
                "attributes": counts.attributes,
                "stratum": counts.stratum,
                "stage": counts.stage,
                "reference": counts.groups[self.plan.reference] if rows else None,
                "unknown": counts.unknown,
                "unknown_selected": number(counts.unknown_selected),
                "verdict": self._table_verdict(rows),
                "reason": self.reason,
                "rows": rows,
            }
        )

    def rows(self) -> list[dict[str, Any]]:
        counts, total = self.plan.counts, sum(self.plan.counts.n)
        return [
            {
                "group": counts.groups[group],
                "n": n,
                "selected": number(counts.selected[group]),
                "rate": float(counts.selected[group] / n),
                "favourable_rate": float(counts.favoured[group] / n),
                "share": n / total,
                "undecided": counts.undecided[group],
                "small": not self.plan.large[group],
                "underpowered": n < UNDERPOWERED_BELOW,
                "reason": self.reason,
                **(self._compared(group) if len(counts.n) > 1 else {}),
            }
            for group, n in enumerate(counts.n)
        ]

    def _compared(self, group: int) -> dict[str, Any]:
        plan, counts, reference = self.plan, self.plan.counts, self.plan.reference
        gap = self._gap(group)
        row: dict[str, Any] = {
            "impact_ratio": _ratio(counts.favoured, counts.n, group, reference),
            "below_four_fifths": counts.below(group, reference),
            "below_four_fifths_strict": counts.below(group, plan.best),
            "gap": gap,
            "verdict": self._verdict(group, gap),
        }
        if group == reference:
            return row | {"verdict": "disparity" if row["verdict"] == "disparity" else None}
        comparison, (low, high) = self.figures[group, reference]
        row = {name: getattr(comparison, name) for name in RateComparison.__slots__} | row
        row["beyond_two_sd"] = None if comparison.z is None else abs(comparison.z) > 2
        row["basis"] = basis_of(counts, group, reference)
        if counts.adverse:
            ratio = _ratio(counts.selected, counts.n, reference, group)
            if ratio is not None:
                row |= {"adverse_ratio": ratio, "adverse_ci_low": low, "adverse_ci_high": high}
        if self.reason is not None:
            return row
        if row["impact_ratio"] is None:
            row["reason"] = "Nobody in the reference group had the good outcome."
        elif self._lucky(group, reference):
            row["reason"] = "An interval that rests on so few people does not settle a verdict."
        elif not plan.rules.whole:
            row["reason"] = FRACTIONAL
        if plan.evidence is not None:
            row["p_adjusted"] = float(plan.evidence.p_adjusted[group, reference])
        return row | (self._details(group) if self.detailed else {})

    def _details(self, group: int) -> dict[str, Any]:
        plan, counts, reference = self.plan, self.plan.counts, self.plan.reference
        n, m = counts.n[group], counts.n[reference]
        details: dict[str, Any] = {}
        if plan.evidence is not None:
            rate, basis = float(counts.favoured[reference] / m), basis_of(counts, group, reference)
            details["detectable"] = mildest_found(rate, n, m, plan.evidence.critical_z, basis)
        if plan.rules.whole and counts.favoured[reference]:
            candidates = counts.candidates(plan.rules.references, plan.rules.min_share)
            rivals = [
                (int(counts.favoured[other]), counts.n[other])
                for other, is_candidate in enumerate(candidates)
                if is_candidate and other not in (group, reference)
            ]
            a, c = int(counts.favoured[group]), int(counts.favoured[reference])
            details["fragility"] = flip_fragility(a, n, c, m, rivals=rivals)
        return details

    def _judged(self, group: int, other: int) -> Judged:
        comparison, bad_outcome = self.figures[group, other]
        basis = basis_of(self.plan.counts, group, other)
        limits = bad_outcome if basis == "adverse" else (comparison.ci_low, comparison.ci_high)
        return Judged(basis, judged_ratio(self.plan.counts, group, other), *limits)

    def _gap(self, group: int) -> Gap | None:
        other = self.plan.rivals.get(group)
        if other is None or self.plan.evidence is None:
            return None
        judged, comparison = self._judged(group, other), self.figures[group, other][0]
        raw = comparison.z_p if comparison.fisher_p is None else comparison.fisher_p
        adjusted = self.plan.evidence.p_adjusted[group, other]
        return judged.gap(self.plan.counts.groups[other], raw, adjusted, comparison)

    def _verdict(self, group: int, gap: Gap | None) -> Verdict | None:
        if self.plan.evidence is None:
            return None
        if self.reason is not None:
            return "invalid"
        if gap is not None:
            found = self._judged(group, self.plan.rivals[group]).verdict(gap.p_adjusted)
            if found == "disparity":
                return found
        # A lower reference of the user's choosing must not make a group look safe, so the
        # interval has to clear the margin against the highest rate too.
        others = {self.plan.reference, self.plan.top} - {group}
        return overall_verdict(
            "inconclusive" if self._lucky(group, other) else self._judged(group, other).verdict()
            for other in others
        )

    def _lucky(self, group: int, other: int) -> bool:
        """Whether an interval clears the margin only on the strength of a handful of people."""
        counts = self.plan.counts
        if self._judged(group, other).verdict() != "within_margin":
            return False
        events = counts.favoured
        if basis_of(counts, group, other) == "adverse":
            events, group, other = counts.selected, other, group
        at_margin = MARGIN * float(events[other] / counts.n[other])
        return rests_on_luck(float(events[group]), counts.n[group], at_margin)

    def _table_verdict(self, rows: list[dict[str, Any]]) -> Verdict | None:
        if len(rows) < 2:
            return None
        found = [
            self._verdict(group, row["gap"]) if group == self.plan.reference else row["verdict"]
            for group, row in enumerate(rows)
        ]
        return deciding_verdict(found, self.plan.large)
