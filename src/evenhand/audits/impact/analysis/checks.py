"""What could hide a disparity behind intervals that lie within the margin, and so blocks a pass.

Arrays of counts have strata on their last axis. Figures have one place more, the first, for all
strata combined by the Mantel-Haenszel method.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from evenhand.audits.impact import model
from evenhand.audits.impact.analysis.counts import Cells
from evenhand.audits.impact.log.attributes import UNKNOWN
from evenhand.audits.impact.log.records import Log
from evenhand.stats.arrays import Floats, critical_z, defined, normal_p
from evenhand.stats.families import MOST_MISSING, Evidence, Reason, verdict_of
from evenhand.stats.familywise import likelihood_ratio, sum_cells
from evenhand.stats.hypergeometric import summed_tails
from evenhand.stats.strata import mantel_haenszel_terms, weighted_rates
from evenhand.stats.verdicts import ALPHA, Verdict

_REASONS: Mapping[model.Check, Reason] = {
    "undecided": "part_unexamined",
    "cut_misses_stratum": "part_unexamined",
    "stratum_disparity": "part_disparity",
    "stratum_in_doubt": "part_in_doubt",
    "small_group": "part_in_doubt",
    "unknown_group": "part_unexamined",
    "unknown_stratum": "part_unexamined",
    "not_supplied": "part_unexamined",
}
_LEVEL = 0.01  # of each check's tests together, as every false alarm costs an even log its pass
_MOST_REFERENCES = 8
_MATERIAL = 0.95
_ENOUGH_EVENTS = 100

Revise = Callable[[Verdict | None, model.Contrast | None], Verdict | None]
"""Takes a verdict and what it is of, which is `None` for the result's own."""


def failed_checks(log: Log, cell_sets: Sequence[Cells]) -> Iterator[model.FailedCheck]:
    """Those that the counts show. The strata's own tests give the rest."""
    for cells in cell_sets:
        for shape in cells.shapes:
            single = len(shape.positions) == 1
            if not (single or cells.waiting.any()):
                continue
            table = _Table.of(cells, shape.positions, log.strata)
            if table.waiting.any():
                yield from _undecided(table, sum(len(other.shapes) for other in cell_sets))
            if single and table.n.any():
                yield from _small_groups(table)
                yield from _unknown_groups(table, len(cell_sets) * len(cells.attributes))
                yield from _unknown_strata(table)
    if log.cut and not log.cut.within and len(log.strata) > 1:
        yield from _missed_by_cut(cell_sets[0], log.strata)


def overrule(
    analysis: model.AuditAnalysis, checks: Sequence[model.FailedCheck]
) -> model.AuditAnalysis:
    """The analysis with no pass for the rows, tables and stages that a check bears on."""
    if not checks:
        return analysis
    checks = sorted(checks, key=lambda check: get_args(model.Check).index(check.check))

    def revise(verdict: Verdict | None, place: model.Contrast | None) -> Verdict | None:
        if verdict != "within_margin" or (place and place.stratum):
            return verdict
        failed = {_REASONS[c.check] for c in checks if place is None or _bears_on(c, place)}
        return verdict_of(Evidence(estimate=1, ci_low=1, ci_high=1, margin=(1, 1), failed=failed))

    withheld = "check" if analysis.verdict == "within_margin" else None
    update = {"failed_checks": checks, "withheld": withheld}
    return revised(analysis, revise).model_copy(update=update)


def revised(
    analysis: model.AuditAnalysis,
    revise: Revise,
    *,
    keeps_gap: Callable[[model.Contrast], bool] = lambda _: True,
) -> model.AuditAnalysis:
    """The analysis with each verdict revised. A disparity that is withdrawn takes its gap along."""

    def changes(verdict: Verdict | None, place: model.Contrast) -> dict[str, object]:
        new = revise(verdict, place)
        lost = verdict == "disparity" != new or not keeps_gap(place)
        return {"verdict": new} | ({"gap": None} if lost else {})

    def row(old: model.ImpactRow, table: model.ImpactTable, place: model.Contrast) -> object:
        pair = place.model_copy(update={"group": old.group, "against": table.reference})
        update = changes(old.verdict, pair)
        if old.group == table.reference and update["verdict"] != "disparity":
            update["verdict"] = None
        return old.model_copy(update=update)

    def table(old: model.ImpactTable) -> model.ImpactTable:
        place = model.Contrast(stage=old.stage, stratum=old.stratum, attributes=old.attributes)
        rows = [row(one, old, place) for one in old.rows]
        return old.model_copy(update={"verdict": revise(old.verdict, place), "rows": rows})

    def combined(old: model.StratifiedRow) -> model.StratifiedRow:
        place = model.Contrast(
            stage=old.stage, attributes=old.attributes, group=old.group, against=old.reference
        )
        return old.model_copy(update=changes(old.verdict, place))

    def contents(old: model.Stage | model.AuditAnalysis) -> dict[str, object]:
        return {"tables": [*map(table, old.tables)], "stratified": [*map(combined, old.stratified)]}

    stages = [
        stage.model_copy(
            update=contents(stage)
            | {"stratum_tables": [*map(table, stage.stratum_tables)]}
            | {"verdict": revise(stage.verdict, model.Contrast(stage=stage.name))}
        )
        for stage in analysis.stages
    ]
    verdict = revise(analysis.verdict, None)
    return analysis.model_copy(update=contents(analysis) | {"stages": stages, "verdict": verdict})


def _bears_on(check: model.FailedCheck, place: model.Contrast) -> bool:
    if check.stage != place.stage:
        return False
    if place.attributes is None or check.attributes is None:
        return True
    return check.attributes == place.attributes and (
        place.group is None
        or check.group in (None, place.group)
        or (check.group, check.against) == (place.against, place.group)
    )


@dataclass(frozen=True, slots=True)
class _Table:
    """Groups × strata, even a group in which nobody has a decision, and last the unknown."""

    cells: Cells
    attributes: list[str]
    groups: list[list[str]]
    strata: Sequence[Mapping[str, str]]
    good: Floats
    n: Floats
    waiting: Floats

    @classmethod
    def of(
        cls, cells: Cells, positions: Sequence[int], strata: Sequence[Mapping[str, str]]
    ) -> "_Table":
        keys = [tuple(key) for key in cells.codes[:, positions].tolist()]
        index = {key: at for at, key in enumerate(sorted({k for k in keys if UNKNOWN not in k}))}
        members = np.array([*(index.get(key, len(index)) for key in keys), len(index)])
        attributes = [cells.attributes[position] for position in positions]
        groups = [
            [a.groups[code] for a, code in zip(attributes, key, strict=True)] for key in index
        ]
        good, n, waiting = (
            sum_cells(np.vstack([counts, counts[:1] * 0], dtype=np.float64), members)
            for counts in (cells.favoured, cells.n, cells.waiting)
        )
        return cls(cells, [a.name for a in attributes], groups, strata, good, n, waiting)

    def large(self) -> list[int]:
        """The largest groups that reach `--min-share`, largest first."""
        sizes = self.n[:-1].sum(axis=1)
        order = np.argsort(-sizes, kind="stable")[:_MOST_REFERENCES].tolist()
        return [g for g in order if sizes[g] >= max(1, self.cells.rules.min_share * sizes.sum())]

    def ratio(self, a: Floats, n: Floats, c: Floats, m: Floats) -> Floats:
        """From counts of the good outcome, the ratio that is judged. NaN where there is none."""
        own, other, weight = (_with_total(x / np.maximum(n + m, 1)) for x in (a * m, c * n, n * m))
        flags = self.cells.rules.adverse & (own + other > weight)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(flags, (weight - other) / (weight - own), own / other)

    def rates(self, counts: Sequence[Floats], at: int, *, outcome: bool) -> tuple[float, float]:
        """At one place of the figures. Those of the `outcome` are of it as it was given."""
        own, other = weighted_rates(*(x[at - 1 : at] if at else x for x in counts))
        return (1 - own, 1 - other) if outcome and self.cells.rules.adverse else (own, other)

    def check(
        self,
        check: model.Check,
        pair: tuple[int, int],
        at: int,
        rates: tuple[float, float],
        bounds: Sequence[float] = (),
    ) -> model.FailedCheck:
        ends = [end for end in bounds if not math.isnan(end)]
        return model.FailedCheck(
            check=check,
            stage=self.cells.stage,
            stratum=dict(self.strata[at - 1]) if at else None,
            attributes=self.attributes,
            group=self.groups[pair[0]],
            against=self.groups[pair[1]],
            rate=rates[0],
            against_rate=rates[1],
            low=min(ends, default=None),
            high=defined(max(ends, default=math.inf)),
        )

    def hidden(self, seen: Floats, lowest: Floats, differs: Floats, tests: int) -> int | None:
        """The first place where a significant difference could take a ratio below the margin."""
        margin = self.cells.rules.margin
        moved = (lowest < margin) & ~((seen < margin) & (lowest >= _MATERIAL * seen))
        # Half of the level goes to the combined test, and half to those of the strata.
        critical = np.full(len(differs), critical_z(1 - _LEVEL / 2 / tests / (len(differs) - 1)))
        critical[0] = critical_z(1 - _LEVEL / 2 / tests)
        places = np.flatnonzero(moved & (differs > critical**2))
        if not places.size:
            return None
        return 0 if places[0] == 0 else int(places[np.argmax(differs[places])])


def _with_total(terms: Floats) -> Floats:
    return np.append(terms.sum(), terms)


def _chi_square(a: Floats, n: Floats, c: Floats, m: Floats) -> Floats:
    """The lesser of two statistics, as each overstates the evidence of some sparse tables."""
    excess, variance = map(_with_total, mantel_haenszel_terms(a, n, c, m))
    score = np.maximum(np.abs(excess) - 0.5, 0) ** 2 / np.maximum(variance, 1e-12)
    lesser: Floats = np.minimum(score, _with_total(likelihood_ratio(a, n, c, m)))
    return lesser


def _undecided(table: _Table, tables: int) -> Iterator[model.FailedCheck]:
    """Groups differ in waiting, and one would fall behind if all who wait had the same outcome."""
    good, n, waiting, everyone = table.good, table.n, table.waiting, table.n + table.waiting
    pairs = [(g, other) for other in table.large() for g in range(len(table.groups)) if g != other]
    named = set()
    for i, j in (pair for one in pairs for pair in (one, one[::-1])):
        if i in named:
            continue
        shares = waiting[i], everyone[i], waiting[j], everyone[j]
        ends = [
            table.ratio(final[0], everyone[i], final[1], everyone[j])
            for final in (good[[i, j]], good[[i, j]] + waiting[[i, j]])
        ]
        seen = table.ratio(good[i], n[i], good[j], n[j])
        at = table.hidden(seen, np.fmin(*ends), _chi_square(*shares), tables * len(pairs))
        if at is not None:
            named.add(i)
            rates = table.rates(shares, at, outcome=False)
            yield table.check("undecided", (i, j), at, rates, [float(end[at]) for end in ends])


def _small_groups(table: _Table) -> Iterator[model.FailedCheck]:
    """Below the margin of the best-treated large group, at an unadjusted one-sided p ≤ 0.05."""
    rules, kept, large = table.cells.rules, ~table.cells.pass_through, table.large()
    good, n, sizes = table.good[:, kept], table.n[:, kept], table.n[:-1].sum(axis=1)

    def counts(group: int, other: int) -> Floats:
        return np.stack([good[group], n[group], good[other], n[other]])

    small = np.flatnonzero((sizes > 0) & (sizes < rules.min_share * sizes.sum())).tolist()
    if not (small and large):
        return
    top = max(large, key=lambda g: np.nan_to_num(table.ratio(*counts(g, large[0]))[0]))
    for group in small:
        pair = counts(group, top)
        excess, variance = (terms.sum() for terms in mantel_haenszel_terms(*pair))
        if not (variance and table.ratio(*pair)[0] < rules.margin):
            continue
        tails = summed_tails(*np.rint(pair).astype(np.int64)) if rules.whole else None
        p = tails.below[0] + tails.at[0] if tails else normal_p(excess / math.sqrt(variance)) / 2
        if p <= ALPHA:
            yield table.check("small_group", (group, top), 0, table.rates([*pair], 0, outcome=True))


def _unknown_groups(table: _Table, tables: int) -> Iterator[model.FailedCheck]:
    """The unknown fare so differently that, as up to half of one large group, they open a gap.

    They join at their own rate. Were their outcomes picked too, almost no log could pass.
    """
    good, n, large = table.good, table.n, table.large()
    if not n[-1].any():
        return
    against_known = good[-1], n[-1], good[:-1].sum(axis=0), n[:-1].sum(axis=0)
    differs = _chi_square(*against_known)
    for host in large:
        joining = np.minimum(1, n[host] / np.maximum(n[-1], 1))
        grown = {host: (good[host] + joining * good[-1], n[host] + joining * n[-1])}
        for i, j in (pair for g in large if g != host for pair in ((host, g), (g, host))):
            seen = table.ratio(good[i], n[i], good[j], n[j])
            moved = table.ratio(*grown.get(i, (good[i], n[i])), *grown.get(j, (good[j], n[j])))
            if (at := table.hidden(seen, moved, differs, tables)) is not None:
                rates = table.rates(against_known, at, outcome=True)
                bounds = [float(moved[at]), float(seen[at])]
                yield table.check("unknown_group", (i, j), at, rates, bounds)
                return


def _unknown_strata(table: _Table) -> Iterator[model.FailedCheck]:
    """A stratum of some size in which few people's group is known, though elsewhere most is."""
    unknown, sizes = table.n[-1], table.n.sum(axis=0)
    blind = (sizes - unknown < MOST_MISSING * sizes) & (sizes >= _ENOUGH_EVENTS)
    if unknown[~blind].sum() < sizes[~blind].sum() / 2:
        for at in np.flatnonzero(blind).tolist():
            yield model.FailedCheck(
                check="unknown_stratum",
                stage=table.cells.stage,
                stratum=dict(table.strata[at]),
                attributes=table.attributes,
                rate=unknown[at] / sizes[at],
            )


def _missed_by_cut(
    cells: Cells, strata: Sequence[Mapping[str, str]]
) -> Iterator[model.FailedCheck]:
    """Strata whose scores lie to one side of the cut: too many of their people to be chance."""
    sizes, good = cells.n.sum(axis=0).astype(np.float64), cells.favoured.sum(axis=0)
    rate = good.sum() / sizes.sum()
    lopsided = np.any(
        [
            (events < _ENOUGH_EVENTS) & (events < share * sizes / 5)
            for events, share in ((good, rate), (sizes - good, 1 - rate))
        ],
        axis=0,
    )
    deviance = likelihood_ratio(good, sizes, good.sum() - good, sizes.sum() - sizes)
    missed = lopsided & (deviance > 2 * math.log(len(strata) / _LEVEL))
    # Small strata prove nothing one by one, but there may be far too many with one outcome.
    uniform = (sizes > 0) & ((good == 0) | (good == sizes))
    chance = np.minimum(rate**sizes + (1 - rate) ** sizes, 1)
    excess, variance = sizes @ (uniform - chance), sizes**2 @ (chance * (1 - chance))
    if excess > max(sizes.sum() / 10, critical_z(1 - _LEVEL) * math.sqrt(variance)):
        missed |= uniform
    for at in sorted(np.flatnonzero(missed).tolist(), key=lambda at: -sizes[at]):
        share = good[at] / sizes[at]
        yield model.FailedCheck(
            check="cut_misses_stratum",
            stratum=dict(strata[at]),
            rate=1 - share if cells.rules.adverse else share,
        )
