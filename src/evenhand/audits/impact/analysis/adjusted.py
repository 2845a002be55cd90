"""Gaps adjusted for controls: a regression for each table and stratum, and their verdicts."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from evenhand.audits.impact import model
from evenhand.audits.impact.analysis.grouping import group_records
from evenhand.audits.impact.analysis.population import Population
from evenhand.audits.impact.options import AuditOptions
from evenhand.errors import InputError
from evenhand.phrases import listing
from evenhand.stats.arrays import Bools, Floats, Ints, codes, critical_z, defined, sums
from evenhand.stats.clustered import ALONE
from evenhand.stats.families import (
    JOINTLY_ADJUSTED,
    MOST_MISSING,
    PARTS_SHARE,
    Evidence,
    Reason,
    conclusion,
    failed_checks,
    judge,
)
from evenhand.stats.multiplicity import weighted_holm
from evenhand.stats.proportions import difference_interval
from evenhand.stats.rates import rests_on_luck
from evenhand.stats.regression import Control, Design, Sample
from evenhand.stats.standardised import Pairs, compare_amounts, compare_odds
from evenhand.stats.verdicts import ALPHA, Verdict, is_significant, overall_verdict

OVERLAP_TO_PASS = 0.5
OVERLAP_TO_COMPARE = 0.1
STEP_ROWS = 50_000
"""Beyond this many distinct rows, the steps before the last are fitted to a sample."""
_OVERLAP_TO_TRUST = 0.9
_MOST_BANDS = 40
_CROSSED_SHARE = 0.2
_MOST_GROUPS = 100
_MOST_CELLS = 4e8
_MOST_COLUMNS = 1000
_FEWEST_IN_STRATUM = 5
_ENOUGH_TO_MISS = 20
_PEOPLE_FOR_AN_INTERCEPT = 20  # with fewer, an odds ratio is too far from 1 by over 5%


@dataclass(frozen=True, slots=True)
class Judged:
    verdict: Verdict
    rows: list[model.AdjustedRow]
    parts: list[model.AdjustedRow]
    redundant: list[int]


def adjusted_gaps(
    people: Population,
    tables: Sequence[model.ImpactTable],
    options: AuditOptions,
    checks: Sequence[model.FailedCheck],
    *,
    detailed: bool,
) -> Judged:
    """Judge each of the whole log's `tables`, and each stratum of them, as one family."""
    wholes = [_whole(people, table, options) for table in tables if len(table.rows) > 1]
    parts = [part for whole in wholes for part in whole.parts()]
    _adjust_p_values(wholes, parts)
    tested = [(fitted, pair) for fitted in (*wholes, *parts) for pair in fitted.candidates()]
    doubts = {tuple(w.table.attributes): w.doubts(parts, checks) for w in wholes}
    evidence = [fitted.evidence(*pair, doubts[fitted.key]) for fitted, pair in tested]
    rows: dict[bool, list[model.AdjustedRow]] = {False: [], True: []}
    settled = set()
    verdicts = list(zip(tested, judge(evidence, JOINTLY_ADJUSTED), strict=True))
    # The highest rate is often a small group's luck, so a disparity is also given where it is
    # clearest, unless the user named the reference.
    clearest: dict[tuple[_Fitted, int], int] = {}
    gaps = [test for test, judged in verdicts if judged.verdict == "disparity"]
    for fitted, (group, other) in sorted(gaps, key=lambda test: test[0].p_value[test[1]]):
        if not fitted.stratum and people.log.references.keys().isdisjoint(fitted.key):
            clearest.setdefault((fitted, group), other)
    for (fitted, (group, other)), judged in verdicts:
        # A row against any group but the reference is shown only if it adds to the verdict.
        adds = judged.verdict == "disparity" or (
            other == fitted.top and judged.verdict != "within_margin" and not fitted.stratum
        )
        seen = (id(fitted), group, judged.verdict)
        shown = fitted.reference, clearest.get((fitted, group))
        if other in shown or (adds and seen not in settled):
            row = fitted.row(group, other, judged.verdict, judged.reason, detailed)
            rows[bool(fitted.stratum)].append(row)
            settled |= {seen, *([(*seen[:2], "inconclusive")] * (judged.verdict == "disparity"))}
    deciding = [row.verdict for row in rows[False] if not row.small or row.verdict == "disparity"]
    whole = overall_verdict(deciding or (row.verdict for row in rows[False])) or "invalid"
    verdict = conclusion([whole], (row.verdict for row in rows[True])) or whole
    return Judged(verdict, rows[False], rows[True], wholes[0].redundant if wholes else [])


class _Fitted:
    """One table's regression, in the whole log or in one stratum.

    Groups are given by their place among the table's rows. `estimates` holds the judged figure and
    its limits: a ratio that is low when bad for the group, or a difference of amounts.
    """

    def __init__(
        self,
        people: Population,
        table: model.ImpactTable,
        options: AuditOptions,
        members: Ints,
        stratum: Mapping[str, str] | None = None,
    ) -> None:
        self.people, self.table, self.options = people, table, options
        self.members, self.stratum, self.key = members, stratum, tuple(table.attributes)
        self.size = len(table.rows)
        self.used = people.complete & (members < self.size)
        self.n, self.raw = self._means(people.has_outcome)
        self.kept, self.raw_kept = self._means(people.complete)
        self.eligible = self._means(np.ones_like(self.used))[0]
        self.present = np.flatnonzero(self.kept)
        self.large = self.n >= min(options.min_share * self.n.sum(), self.n.max())
        self.p_adjusted = np.full((self.size, self.size), np.nan)
        self.level = ALPHA

    def sample(self) -> Sample:
        sample = self.people.sample.at(_all_or(self.used[self.people.complete]))
        place = np.cumsum(self.kept > 0) - 1
        return replace(sample, group=place[self.members[self.used]])

    def fit(self, sample: Sample) -> "_Fitted":
        """Keeps the figures, and of the fit only each row's `index`: what its controls predict."""
        design = Design(sample)
        self.redundant, self.unmatched = design.redundant, self._spread(design.unmatched())
        self.intercepts, self._sample = design.strata, sample
        self.pairs = pairs = self._compare(design, self.people.screened[self.used])
        self.index = design.matrix[:, : design.controls] @ pairs.slopes
        self.means = np.full(self.size, np.nan)
        self.means[self.present] = pairs.means
        self.p_value = self._spread(pairs.p_value)
        self.determined = self._spread(pairs.determined) == 1
        if self.stratum:
            few = self.kept < _FEWEST_IN_STRATUM
            self.p_value[few], self.p_value[:, few] = np.nan, np.nan
        with np.errstate(invalid="ignore"):
            rarer = np.add.outer(self.means, self.means) > 1
        self.on_flags = rarer & (self.options.adverse and not self.options.amount)
        # A small p-value of groups that lie apart stands only as far as the finer fit bears it out.
        self.lost: set[tuple[int, int]] = set()
        for group, other in np.argwhere(self.p_value <= ALPHA).tolist():
            if self._apart(group, other):
                finer = np.nan_to_num(self._finer[1][group, other], nan=1)
                self.p_value[group, other] = max(self.p_value[group, other], finer)
                self.lost |= {(group, other)} if finer > ALPHA else set()
        return self

    @cached_property
    def estimates(self) -> Floats:
        return np.where(self.determined, self._estimates(self.pairs), np.nan)

    @cached_property
    def top(self) -> int:
        """The best-treated large group, once adjusted."""
        merit = np.nan_to_num(self._merit(self.means), nan=-np.inf, neginf=-np.inf)
        return int(np.lexsort((self.n, merit, self.large & (self.kept > 0)))[-1])

    @cached_property
    def reference(self) -> int:
        """That of the raw figures, so that the two can be read side by side."""
        named = [self.people.log.references.get(name) for name in self.table.attributes]
        fits = [
            all(want in (None, label) for want, label in zip(named, row.group, strict=True))
            for row in self.table.rows
        ]
        merit = np.nan_to_num(self._merit(self.raw))
        return int(np.lexsort((self.n, merit, self.large, np.array(fits), self.kept > 0))[-1])

    def candidates(self) -> Iterator[tuple[int, int]]:
        """Each group against both references, then the other significant gaps, clearest first."""
        groups = self.kept >= _FEWEST_IN_STRATUM if self.stratum else self.eligible > 0
        merit = self._merit(self.means)
        gaps = np.argwhere((self.p_adjusted <= ALPHA) & (merit[:, None] < merit)).tolist()
        pairs = [(g, other) for other in (self.reference, self.top) for g in np.flatnonzero(groups)]
        seen = set()
        for group, other in [*pairs, *sorted(gaps, key=lambda pair: self.p_value[tuple(pair)])]:
            if group != other and (group, other) not in seen:
                # The margin of an amount has two sides, so one order of a pair is enough.
                seen |= {(group, other), *([(other, group)] if self.options.amount else [])}
                yield int(group), int(other)

    def parts(self) -> Iterator["_Fitted"]:
        """A stratum has slopes of its own if it can bear them, and else one, for the `index`."""
        people = self.people
        if len(people.log.strata) < 2 or self.present.size < 2:
            return
        index = np.zeros(self.used.size)
        index[self.used] = self.index
        for name, rows in people.strata():
            sizes = sums(self.members[rows], people.count[rows] * self.used[rows])
            if (sizes >= _FEWEST_IN_STRATUM).sum() < 2:
                continue
            part = _Fitted(people.at(rows), self.table, self.options, self.members[rows], name)
            sample = part.sample()
            controls = [
                Control(own := codes(c.values), int(own.max()) + 1) if c.levels else c
                for c in sample.controls
            ]
            width = sum(control.width for control in controls)
            if sample.count.sum() < 5 * width or people.events(sample) < 2 * width:
                controls = [Control(index[rows][part.used])]
            # What a whole stratum shares, such as its own site, cannot set its groups apart.
            ways = [way.min() < way.max() or way[0] == ALONE for way in sample.clusters]
            if np.ptp(sample.outcome):
                yield part.fit(
                    replace(
                        sample,
                        stratum=sample.stratum * 0,
                        clusters=sample.clusters[np.array(ways, bool)],
                        controls=controls,
                    )
                )

    def doubts(
        self, parts: Sequence["_Fitted"], checks: Sequence[model.FailedCheck]
    ) -> list[Reason]:
        """What keeps every group of this table from a pass."""
        small = [
            (self.estimates[0, group, self.top], self._margin(self.top))
            for group in np.flatnonzero(~self.large & (self.p_value[:, self.top] <= 2 * ALPHA))
            if len(self.key) == 1 and self._merit(self.means[group] - self.means[self.top]) < 0
        ]
        unexamined = [
            not part.overlap(group, other) >= OVERLAP_TO_COMPARE
            for part in parts
            if part.key == self.key and len(self.key) == 1
            for group, other in combinations(
                np.flatnonzero(part.kept >= _ENOUGH_TO_MISS).tolist(), 2
            )
        ]
        people = self.people
        cell = people.stratum * (self.size + 1) + self.members
        lacking, everyone = (sums(cell, people.count * x) for x in (~people.complete, 1))
        blind = (lacking >= _ENOUGH_TO_MISS) & (lacking > MOST_MISSING * everyone)
        blind[self.size :: self.size + 1] = False
        return failed_checks(
            {
                "part_in_doubt": any(not low <= value <= high for value, (low, high) in small),
                "part_unexamined": any(unexamined)
                or (len(people.log.strata) > 1 and len(self.key) == 1 and blind.any())
                or any(check.attributes in (None, self.table.attributes) for check in checks),
            }
        )

    def evidence(self, group: int, other: int, doubts: Sequence[Reason]) -> Evidence:
        pair = group, other
        estimate, low, high = self.estimates[:, group, other]
        margin, overlap = self._margin(other), self.overlap(group, other)
        least, most = self._with_everyone(group, other)
        failed = failed_checks(
            {
                "no_overlap": overlap < OVERLAP_TO_COMPARE,
                "constant": overlap >= OVERLAP_TO_COMPARE and not self.determined[pair],
                "model_dependent": self._unconfirmed(group, other),
                "little_overlap": overlap < OVERLAP_TO_PASS,
                "missing_could_explain": least[0] <= margin[1] and most[0] >= margin[0],
                "missing_could_hide": least[1] < margin[0] or most[2] > margin[1],
                "too_few_events": low >= margin[0] and self._rests_on_luck(group, other),
            }
        )
        missed = self.eligible[[*pair]] - self.kept[[*pair]]
        counts = self.stratum is None or missed.max() >= _ENOUGH_TO_MISS
        return Evidence(
            estimate=None if math.isnan(estimate) else estimate,
            ci_low=None if math.isnan(low) else low,
            ci_high=None if math.isnan(high) else high,
            p_value=defined(self.p_adjusted[pair]),
            p_doubt=defined(self.p_value[pair]),
            margin=margin,
            missing_share=self.missing_share(*pair) * counts,
            failed=[*failed, *(() if self.stratum else doubts)],
            key=self.key,
            is_part=self.stratum is not None,
        )

    def overlap(self, group: int, other: int) -> float:
        """The share who have counterparts. A far larger group need not all have them."""
        shares = [
            self.unmatched[one, two]
            for one, two in ((group, other), (other, group))
            if self.kept[one] <= 2 * self.kept[two]
        ]
        return 1 - float(np.max(shares))

    def missing_share(self, group: int, other: int) -> float:
        return float(1 - min(self.kept[g] / self.eligible[g] for g in (group, other)))

    def row(
        self, group: int, other: int, verdict: Verdict, reason: str | None, detailed: bool
    ) -> model.AdjustedRow:
        pair, amount = (group, other), bool(self.options.amount)
        known = bool(self.determined[pair])
        flip = self.options.adverse and not amount
        raw, means = ([1 - x[g] if flip else x[g] for g in pair] for x in (self.raw, self.means))
        estimate, low, high = map(defined, self.estimates[:, group, other])
        figures: dict[str, float | None] = {}
        if amount:
            figures = {"difference": estimate, "ci_low": low, "ci_high": high}
            figures |= {"difference_ci_low": low, "difference_ci_high": high}
            figures["margin"] = self._margin(other)[1]
            if estimate is not None and self.raw[other]:
                figures["relative_difference"] = estimate / abs(self.raw[other])
        elif known:
            figures = self._rate_figures(group, other)
        if known:
            figures["standard_error"] = defined(self._spread(self.pairs.error)[pair])
        if verdict == "inconclusive" and not reason:
            reason = "model_dependent" if pair in self.lost else None
            reason = "too_few_units" if math.isnan(self.p_value[pair]) else reason
        single = detailed and len(self.key) == 1 and not self.stratum
        return model.AdjustedRow(
            attributes=self.table.attributes,
            stratum=None if self.stratum is None else dict(self.stratum),
            group=self.table.rows[group].group,
            reference=self.table.rows[other].group,
            n=int(self.kept[group]),
            reference_n=int(self.kept[other]),
            raw_mean=defined(raw[0]),
            raw_reference_mean=defined(raw[1]),
            raw_estimate=defined(self._gaps(self.raw)[pair]),
            mean=defined(means[0]) if known else None,
            reference_mean=defined(means[1]) if known else None,
            basis="adverse" if self.on_flags[pair] else "favourable",
            **figures,
            p_value=defined(self.p_value[pair]),
            p_adjusted=defined(self.p_adjusted[pair]),
            verdict=verdict,
            reason=reason,
            small=not self.large[group],
            overlap=defined(self.overlap(group, other)),
            missing_share=self.missing_share(group, other),
            detectable=self._detectable(low, high),
            steps=[
                model.AdjustmentStep(control=name, estimate=value, ci_low=lower, ci_high=upper)
                for name, estimates in (self._steps if single else ())
                for value, lower, upper in [map(defined, estimates[:, group, other])]
            ],
        )

    @cached_property
    def _steps(self) -> list[tuple[str | None, Floats]]:
        """The estimates with no control, and then as each is added."""
        if self.present.size < 2:
            return []
        sample, screened = self._sample, self.people.screened[self.used]
        if sample.count.size > STEP_ROWS:
            taken = np.zeros(sample.count.size, bool)
            taken[:: math.ceil(taken.size / STEP_ROWS)] = True
            taken[np.unique(sample.group, return_index=True)[1]] = True
            sample, screened = sample.at(taken), screened[taken]
        names = [None, *(column.name for column in self.people.columns)]
        earlier = [
            self._compare(Design(replace(sample, controls=sample.controls[:count])), screened)
            for count in range(len(names) - 1)
        ]
        return list(zip(names, [*map(self._estimates, earlier), self.estimates], strict=True))

    def _apart(self, group: int, other: int) -> bool:
        """Whether the two lie so far apart that the shape of a spline could decide the answer."""
        curved = not all(control.levels for control in self._sample.controls)
        return curved and self.overlap(group, other) < _OVERLAP_TO_TRUST

    def _unconfirmed(self, group: int, other: int) -> bool:
        """Whether the finer fit puts a gap that is at stake on the other side of the margin."""
        low, high = self._margin(other)
        inside = low <= self.estimates[0, group, other] <= high
        at_stake = not self.stratum if inside else is_significant(self.p_adjusted[group, other])
        if not (at_stake and self._apart(group, other)):
            return False
        return bool(inside != (low <= self._finer[0][group, other] <= high))

    @cached_property
    def _finer(self) -> tuple[Floats, Floats]:
        """Estimates and p-values with narrow bands of the `index` as one more control.

        Where groups lie apart, a spline carries each one's outcomes over into the other's range, so
        that a sharp threshold between them looks like a gap. Bands compare only near neighbours.
        """
        sample = self._sample
        number = int(np.clip(self.people.events(sample) / 5, 5, _MOST_BANDS))
        shares, index = np.arange(1, number) / number, self.index.round(9)
        edges = np.quantile(index, shares, weights=sample.count, method="inverted_cdf")
        bands = codes(np.searchsorted(edges, index))
        finer = replace(sample, controls=[*sample.controls, Control(bands, int(bands.max()) + 1)])
        pairs = self._compare(Design(finer), self.people.screened[self.used])
        return self._estimates(pairs)[0], self._spread(pairs.p_value)

    def _compare(self, design: Design, screened: Bools) -> Pairs:
        if self.options.amount:
            return compare_amounts(design)
        return compare_odds(design, design.sample.count * (screened | ~screened.any()))

    def _estimates(self, pairs: Pairs) -> Floats:
        means = np.full(self.size, np.nan)
        means[self.present] = pairs.means
        if self.options.amount:
            limits = pairs.coefficient + np.multiply.outer([-1, 1], pairs.reach)
            return np.stack([self._gaps(means), *map(self._spread, limits)])
        limits = np.stack([*map(self._spread, pairs.ratio_limits)])
        if self.on_flags.any():
            flags = np.stack([self._spread(limit).T for limit in pairs.complement_limits])
            limits = np.where(self.on_flags, flags, limits)
        return np.stack([self._gaps(means), *limits])

    def _gaps(self, means: Floats) -> Floats:
        if self.options.amount:
            return means[:, None] - means
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(
                self.on_flags, (1 - means) / (1 - means[:, None]), means[:, None] / means
            )

    def _rate_figures(self, group: int, other: int) -> dict[str, float | None]:
        pairs, at = self.pairs, tuple(np.searchsorted(self.present, [group, other]))
        own, theirs = self.means[[group, other]]
        figures = {"difference": own - theirs, "rate_ratio": own / theirs if theirs else math.nan}
        figures["ci_low"], figures["ci_high"] = pairs.ratio_limits[:, *at]
        if self.options.adverse:
            figures["adverse_ratio"] = (1 - theirs) / (1 - own) if own < 1 else math.nan
            limits = pairs.complement_limits[:, *at[::-1]]
            figures["adverse_ci_low"], figures["adverse_ci_high"] = limits
        if np.isfinite(table := pairs.tables(2)[:, *at]).all():
            gap = difference_interval(*table)
            figures["difference_ci_low"], figures["difference_ci_high"] = gap.ci_low, gap.ci_high
        if self.intercepts == 1 or self.kept.sum() >= _PEOPLE_FOR_AN_INTERCEPT * self.intercepts:
            logs = pairs.coefficient[at] + np.array([0, -pairs.reach[at], pairs.reach[at]])
            names = "odds_ratio", "odds_ci_low", "odds_ci_high"
            figures |= zip(names, np.exp(np.minimum(logs, 700)), strict=True)
        return {name: defined(value) for name, value in figures.items()}

    def _with_everyone(self, group: int, other: int) -> Floats:
        """The lowest and the highest estimate and limits, had the people left out been counted.

        Those who lack a control have an outcome, so their effect on the raw gap is known. Blank
        amounts may lie two standard deviations away, as far as one group has more of them.
        """
        everyone, kept = (self._gaps(means)[group, other] for means in (self.raw, self.raw_kept))
        seen = self.estimates[:, group, other]
        if not self.options.amount:
            with np.errstate(divide="ignore", invalid="ignore"):
                moved = seen * everyone / kept if kept else np.full(3, everyone)
            return np.stack([np.fmin(seen, moved), np.fmax(seen, moved)])
        blank = 1 - self.n[[group, other]] / self.eligible[[group, other]]
        reach = 2 * abs(blank[0] - blank[1]) * self.people.deviation
        low, high = min(everyone - kept, 0) - reach, max(everyone - kept, 0) + reach
        return np.stack([seen + low, seen + high])

    def _rests_on_luck(self, group: int, other: int) -> bool:
        if self.options.amount:
            return False
        flags = bool(self.on_flags[group, other])
        at = np.searchsorted(self.present, [other, group] if flags else [group, other])
        a, n, c, m = self.pairs.tables(int(flags))[:, *at]
        return rests_on_luck(round(a), round(n), self.options.margin * c / m)

    def _detectable(self, low: float | None, high: float | None) -> float | None:
        """The gap that would be found four times in five, from the width of the interval."""
        if low is None or high is None or not (self.options.amount or low):
            return None
        widths = (critical_z(1 - self.level) + critical_z(0.6)) / (2 * critical_z(1 - ALPHA))
        return (high - low) * widths if self.options.amount else (low / high) ** widths

    def _margin(self, other: int) -> tuple[float, float]:
        if not self.options.amount:
            return self.options.margin, math.inf
        reach = (1 - self.options.margin) * abs(float(np.nan_to_num(self.raw[other])))
        return -reach, reach

    def _merit(self, means: Floats) -> Floats:
        return -means if self.options.amount and self.options.adverse else means

    def _means(self, among: Bools) -> tuple[Floats, Floats]:
        count = self.people.count * among
        n, total = (
            sums(self.members, x, self.size + 1)[:-1] for x in (count, count * self.people.outcome)
        )
        return n, np.divide(total, n, out=np.full(self.size, np.nan), where=n > 0)

    def _spread(self, matrix: Floats | Bools) -> Floats:
        """From the groups in the regression to all of the table's."""
        whole = np.full((self.size, self.size), np.nan)
        whole[np.ix_(self.present, self.present)] = matrix
        return whole


def _whole(people: Population, table: model.ImpactTable, options: AuditOptions) -> _Fitted:
    members = group_records(people.log, people.groups, table).members
    fitted = _Fitted(people, table, options, members)
    by = listing(table.attributes)
    if not fitted.present.size:
        raise InputError(f"Nobody of known {by} has a value for every control.")
    if fitted.size > _MOST_GROUPS:
        raise InputError(
            f"There are {fitted.size:,} groups by {by}, and a regression can compare "
            f"{_MOST_GROUPS}. Audit the columns one at a time, or merge labels with --map."
        )
    sample = fitted.sample()
    widths = sorted(control.width for control in sample.controls)
    width = sum(widths if sample.stratum.any() else widths[:-1]) + 3 * fitted.size
    if width > _MOST_COLUMNS or width * sample.count.size > _MOST_CELLS:
        raise InputError(
            f"The regression by {by} would have {sample.count.size:,} rows and about {width:,} "
            "columns, which is too many. Merge categories, or give the columns that have most to "
            "--by."
        )
    return fitted.fit(sample)


def _adjust_p_values(wholes: Sequence[_Fitted], parts: Sequence[_Fitted]) -> None:
    """Weighted Holm over every pair, as any group might have turned out the best treated."""
    tests = {id(f): np.triu(~np.isnan(f.p_value), 1) for f in (*wholes, *parts)}
    members, weights = [], []
    for family, share in ((wholes, 1 - PARTS_SHARE), (parts, PARTS_SHARE)):
        pairs: dict[tuple[str, ...], int] = {}
        for fitted in family:
            pairs[fitted.key] = pairs.get(fitted.key, 0) + int(tests[id(fitted)].sum())
        kinds = [len(key) for key, count in pairs.items() if count]
        for fitted in (one for one in family if tests[id(one)].any()):
            of_kind = 1 - _CROSSED_SHARE if len(fitted.key) == 1 else _CROSSED_SHARE
            members.append(fitted)
            weights.append(share * of_kind / kinds.count(len(fitted.key)) / pairs[fitted.key])
    if not members:
        return
    sizes = [int(tests[id(fitted)].sum()) for fitted in members]
    p_values = np.concatenate([fitted.p_value[tests[id(fitted)]] for fitted in members])
    each = np.repeat(weights, sizes)
    adjusted = np.split(weighted_holm(p_values, each), np.cumsum(sizes)[:-1])
    for fitted, weight, own in zip(members, weights, adjusted, strict=True):
        fitted.p_adjusted[tests[id(fitted)]] = own
        fitted.p_adjusted = np.fmin(fitted.p_adjusted, fitted.p_adjusted.T)
        fitted.level = ALPHA * weight / each.sum()


def _all_or(rows: Bools) -> Bools | slice:
    return slice(None) if rows.all() else rows
