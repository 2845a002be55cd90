"""How a log's ratios change: from period to period, and from its decisions to a second model's."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from statistics import fmean

import numpy as np
import polars as pl

from evenhand.audits.impact import model
from evenhand.audits.impact.analysis.audit import steps
from evenhand.audits.impact.analysis.comparisons import TableComparisons, compare_tables
from evenhand.audits.impact.analysis.counts import Rules, TableCounts, count_cells
from evenhand.audits.impact.log.outcomes import SELECTED, TIED
from evenhand.audits.impact.log.records import Log
from evenhand.audits.impact.report.wording import group_name
from evenhand.report.changes import MeasuredChange
from evenhand.stats.arrays import Bools, Floats, Ints, defined
from evenhand.stats.changes import Shift
from evenhand.stats.clustered import Observations
from evenhand.stats.ratio_changes import ratio_shift, sample_gap

_MOST_REFERENCES = 8
_SHORT = 0.1  # of the log's people
_HIDING = ("undecided", "cut_misses_stratum", "unknown_group", "unknown_stratum", "not_supplied")


@dataclass(frozen=True, slots=True)
class _Pair:
    """The people of two groups, coded so that the judged ratio is group 0's over group 1's.

    `second` is the outcome of their second decision, if they have one.
    """

    outcome: str
    condition: str
    reference: str
    is_part: bool
    data: Observations
    period: Ints
    second: Floats

    def during(self, periods: Bools) -> Observations:
        return replace(self.data, count=self.data.count * periods[self.period])


def pairs_to_follow(
    n: Sequence[int],
    rates: Sequence[float],
    large: Sequence[bool],
    named: Sequence[bool],
    crossed: bool = False,
) -> list[tuple[int, int, bool]]:
    """The pairs of a table in which to look for a change, and whether each is only a part.

    Any large group may turn out the highest, so each meets the eight largest. Small and crossed
    groups meet the largest alone. The second of a pair is the one `named`, or else the better off.
    """
    order = sorted(range(len(n)), key=lambda at: (not named[at], not large[at], -n[at]))
    references = [at for at in order if large[at]][: 0 if crossed else _MOST_REFERENCES]
    pairs = []
    for group, other in permutations(range(len(n)), 2):
        whole = large[group] and large[other] and not {group, other}.isdisjoint(references)
        ranks = [
            (named[at], whole or at == order[0], rates[at], n[at], at) for at in (group, other)
        ]
        if ranks[0] < ranks[1] and (whole or other == order[0]):
            pairs.append((group, other, not whole))
    return pairs


def could_hide_a_gap(result: model.AuditFigures) -> bool:
    """Whether people who were left out, or counted another way, could change its ratios."""
    by_unit = {reading.verdict for reading in result.readings if reading.unit}
    return len(by_unit) > 1 or any(check.check in _HIDING for check in result.failed_checks)


def over_time(
    log: Log, names: Sequence[str], analysis: model.AuditAnalysis
) -> tuple[list[model.Period], list[MeasuredChange]]:
    """Each period's tables and ratios, and the changes to test. Records have a `period` index.

    At each boundary, the periods from then on meet those before. An inner period also meets them
    alone, so that a gap which came and went is not averaged away. Every period keeps the whole
    log's references.
    """
    single = (table for table in analysis.whole_log_tables() if len(table.attributes) == 1)
    references = {table.attributes[0]: table.reference[0] for table in single if table.reference}
    rules, indices = replace(_rules(log, analysis), references=references), np.arange(len(names))
    sizes = np.bincount(log.records["period"], log.records["n"], len(names))
    splits = [
        (at, len(names), min(share, 1 - share) < _SHORT)
        for at, share in enumerate(np.cumsum(sizes)[:-1] / sizes.sum(), start=1)
    ]
    splits += [(at, at + 1, True) for at in range(1, len(names) - 1)]
    ratios: list[list[model.PeriodRatio]] = [[] for _ in names]
    changes = []
    for stage, records in steps(log).items():
        for pair in _pairs(log, records, analysis, stage):
            for start, end, short in splits:
                later = (start <= indices) & (indices < end)
                shift = ratio_shift(pair.during(indices < start), pair.during(later))
                if shift or not (short or pair.is_part):
                    change = _measured(pair, shift, analysis, short)
                    baseline, period = _span(names[:start]), _span(names[start:end])
                    changes.append(replace(change, baseline=baseline, period=period))
    for pair in _pairs(log, log.records, analysis, None, to_reference=True):
        for at, own in enumerate(ratios):
            gap = sample_gap(pair.during(indices == at))
            ends = (gap.estimate, *gap.limits) if gap else (math.nan,) * 3
            ratio, low, high = (defined(math.exp(end)) for end in ends)
            names_of = {"condition": pair.condition, "reference": pair.reference}
            own.append(model.PeriodRatio(**names_of, ratio=ratio, ci_low=low, ci_high=high))
    periods = [
        model.Period(
            period=name,
            tables=_described(log, log.records.filter(pl.col("period") == at), rules),
            ratios=ratios[at],
        )
        for at, name in enumerate(names)
    ]
    return periods, changes


def to_second_model(
    log: Log, analysis: model.AuditAnalysis
) -> tuple[list[model.ImpactTable], list[MeasuredChange]]:
    """The second decisions' own tables, and the change in each ratio among people who have both."""
    records = log.records.with_columns(pl.col("counterfactual").fill_null(-1))
    tables = _described(log, records.with_columns(outcome="counterfactual"), _rules(log, analysis))
    changes = []
    for pair in _pairs(log, records, analysis, None, second=tables):
        decided = ~np.isnan(pair.second)
        first = pair.data.where(decided)
        shift = ratio_shift(first, replace(first, outcome=pair.second[decided]))
        change = _measured(pair, shift, analysis, False)
        # Those who lack a second decision could hide a change, by their own part in either rate.
        lost = np.bincount(pair.data.group, pair.data.count * ~decided, 2)
        events = np.bincount(first.group, first.count * pair.second[decided], 2)
        if (lost > events * math.expm1(change.margin)).any():
            change = replace(change, failed="could_hide_a_gap")
        changes.append(replace(change, outcome=str(log.roles.counterfactual)))
    return tables, changes


def _measured(
    pair: _Pair, shift: Shift | None, analysis: model.AuditAnalysis, short: bool
) -> MeasuredChange:
    return MeasuredChange(
        outcome=pair.outcome,
        condition=pair.condition,
        reference=pair.reference,
        scale="ratio",
        shift=shift,
        margin=-math.log(analysis.method.margin),
        is_part=short or pair.is_part,
        failed="could_hide_a_gap" if could_hide_a_gap(analysis) else None,
    )


def _rules(log: Log, analysis: model.AuditAnalysis) -> Rules:
    options = analysis.options
    return Rules(log.references, options.min_share, log.tied_share, options.adverse, options.margin)


def _described(log: Log, records: pl.DataFrame, rules: Rules) -> list[model.ImpactTable]:
    """Tables of single attributes, with ratios and intervals and no verdicts."""
    cell_sets = count_cells(records, log.attributes, rules, None, crossed=False)
    counts: list[TableCounts] = [table for cells in cell_sets for table in cells.tables()]
    return compare_tables([TableComparisons(table, None) for table in counts], detailed=False)


def _pairs(
    log: Log,
    records: pl.DataFrame,
    analysis: model.AuditAnalysis,
    stage: str | None,
    *,
    to_reference: bool = False,
    second: Sequence[model.ImpactTable] = (),
) -> Iterator[_Pair]:
    """Of single attributes: the pairs to follow, or each large group with the reference.

    Which of a pair is the better off is judged over its own decisions and any in `second`.
    """
    rules = _rules(log, analysis)
    later = {(*t.attributes, *row.group): row.favourable_rate for t in second for row in t.rows}
    tables = {(table.stage, *table.attributes): table for table in analysis.primary_tables()}
    for position, attribute in enumerate(log.attributes):
        if (table := tables.get((stage, attribute.name))) is None:
            continue
        rows, columns = table.rows, _columns(log, records, position, rules, stage)
        rates = [
            fmean([rate, later.get((attribute.name, *row.group), rate) or 0.0])
            for row in rows
            for rate in [row.favourable_rate or 0.0]
        ]
        named = [row.group[0] == log.references.get(attribute.name) for row in rows]
        pairs = pairs_to_follow([r.n for r in rows], rates, [not r.small for r in rows], named)
        if to_reference and rows:
            top = rows.index(table.row(table.reference))
            pairs = [(at, top, False) for at, row in enumerate(rows) if at != top and not row.small]
        for group, other, is_part in pairs:
            adverse = rules.adverse and rates[group] + rates[other] > 1
            labels = [rows[at].group[0] for at in (group, other)]
            codes = [attribute.groups.index(label) for label in labels]
            own = columns.filter(pl.col("group").is_in(codes))
            first, again = (own[name].to_numpy() for name in ("outcome", "second"))
            if rules.adverse and not adverse:
                first, again = 1 - first, 1 - again
            ways = [own[name].to_numpy() for name in ("k0", "k1") if name in own.columns]
            yield _Pair(
                f"{stage} (stage)" if stage else analysis.outcome.column,
                group_name(table.attributes, labels[:1]),
                group_name(table.attributes, labels[1:]),
                is_part,
                Observations(
                    np.array(ways, dtype=np.int64).reshape(len(ways), own.height),
                    own["stratum"].to_numpy(),
                    ((own["group"] == codes[1]) != adverse).cast(pl.Int64).to_numpy(),
                    first,
                    own["n"].to_numpy().astype(np.float64),
                ),
                own["period"].to_numpy(),
                again,
            )


def _columns(
    log: Log, records: pl.DataFrame, position: int, rules: Rules, stage: str | None
) -> pl.DataFrame:
    """People with a decision, summed by one attribute. Each period of a stratum is a stratum.

    Strata that pass nearly everyone through are left out, as in the whole log's ratios.
    """
    if "layer" in records.columns:
        layers = (layer for layer in records["layer"].unique() if layer >> position & 1)
        records = records.filter(pl.col("layer") == min(layers, key=lambda n: (n.bit_count(), n)))
    if "stratum" in records.columns:
        plain = records.drop("k0", "k1", "layer", strict=False)
        (cells,) = count_cells(plain, log.attributes, rules, stage, crossed=False)
        records = records.filter(pl.Series(~cells.pass_through).gather(records["stratum"]))
    absent = {"stratum": 0, "period": 0, "counterfactual": -1}
    records = records.with_columns(**{k: v for k, v in absent.items() if k not in records.columns})
    shares = {SELECTED: 1.0, TIED: float(log.tied_share)}

    def selected(column: str) -> pl.Expr:
        share = pl.col(column).replace_strict(shares, default=0.0, return_dtype=pl.Float64)
        return pl.when(pl.col(column) >= 0).then(share).otherwise(math.nan)

    keys = records.filter(pl.col("outcome") >= 0, pl.col("n") > 0).select(
        "^k[01]$",
        "period",
        "n",
        stratum=pl.struct("stratum", "period").rank("dense").cast(pl.Int64) - 1,
        group=f"g{position}",
        outcome=selected("outcome"),
        second=selected("counterfactual"),
    )
    return keys.group_by(pl.exclude("n")).agg(pl.col("n").sum()).sort(pl.all())


def _span(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{names[0]} through {names[-1]}"
