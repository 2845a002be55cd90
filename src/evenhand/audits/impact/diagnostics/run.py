"""`diagnose`: every diagnostic that a log's columns allow."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import polars as pl

from evenhand.audits.impact.comparison import Rules
from evenhand.audits.impact.diagnostics.cutoffs import Cutoffs
from evenhand.audits.impact.diagnostics.errors import error_rates
from evenhand.audits.impact.diagnostics.flips import count_flips
from evenhand.audits.impact.diagnostics.grouping import Grouping, group_records, people_where
from evenhand.audits.impact.diagnostics.proxies import find_proxies
from evenhand.audits.impact.diagnostics.records import Alternatives, ErrorRates, ErrorTable, Scores
from evenhand.audits.impact.diagnostics.scores import describe_scores
from evenhand.audits.impact.log import Log
from evenhand.audits.impact.notes import Notes
from evenhand.audits.impact.options import LogOptions
from evenhand.audits.impact.outcomes import LEFT_OUT
from evenhand.audits.impact.result import ImpactTable
from evenhand.errors import InputError
from evenhand.phrases import quoted

_ROW_RATES = ("tpr", "fpr", "fnr", "precision")
_LARGEST = 1e100  # sums of squares stay finite


def diagnose(
    log: Log, options: LogOptions, tables: Sequence[ImpactTable], notes: Notes
) -> tuple[list[ImpactTable], dict[str, Any]]:
    """The whole-log tables with their error rates, and the result's fields for diagnostics."""
    found: dict[str, Any] = dict.fromkeys(("scores", "error_rates", "proxies", "flips"))
    if "layer" in log.records.columns:
        notes.warnings.append(
            "Scores, labels, features and second decisions were not analysed, because the file "
            "stacks several tables of the same people. Keep only the finest table."
        )
        return list(tables), found
    _refuse_overflow(log)
    roles, outcome = log.roles, pl.col("outcome")
    tied_share = log.cut.tied_share if log.cut else Fraction(0)
    records = log.records.filter((outcome >= 0) | (outcome == LEFT_OUT["no_score"]))
    if "score" in records.columns:
        records = records.sort("score", nulls_last=True)
    groupings = [group_records(log, records, table) for table in tables]

    if roles.label:
        found["error_rates"] = errors = error_rates(
            records, groupings, roles.label, tied_share, notes
        )
        tables = [_with_rates(*pair) for pair in zip(tables, errors.tables, strict=True)]
    if "score" in records.columns:
        found["scores"] = _scores(
            log, records, groupings, options, found["error_rates"], tied_share
        )
    if roles.features:
        found["proxies"] = find_proxies(records, groupings, roles.features)
    if roles.counterfactual:
        found["flips"] = count_flips(records, groupings, roles.counterfactual, tied_share)
    return list(tables), found


def _scores(
    log: Log,
    records: pl.DataFrame,
    groupings: Sequence[Grouping],
    options: LogOptions,
    errors: ErrorRates | None,
    tied_share: Fraction,
) -> Scores:
    overall, tables = describe_scores(records, groupings)
    sweep, alternatives = [], Alternatives(reason="Nobody with a decision has a score.")
    if overall.n:
        rules = Rules(log.references, options.min_share, whole=tied_share.denominator == 1)
        cutoffs = Cutoffs(records, groupings, rules, tied_share, adverse=options.adverse)
        if log.cut is None and cutoffs.runs_backwards():
            alternatives = Alternatives(
                reason="No other cutoffs were tried: a cutoff selects high scores, and the people "
                "selected here tend to have lower ones."
            )
        else:
            labelled = errors is not None and errors.overall.accuracy is not None
            sweep, alternatives = cutoffs.sweep(), cutoffs.alternatives(accuracy=labelled)
    undecided = people_where(log.records, (pl.col("outcome") < 0) & pl.col("score").is_not_null())
    return Scores(
        column=str(log.roles.score),
        overall=overall,
        undecided=int(undecided.sum()),
        tables=tables,
        sweep=sweep,
        alternatives=alternatives,
    )


def _with_rates(table: ImpactTable, errors: ErrorTable) -> ImpactTable:
    rows = []
    for row, found in zip(table.rows, errors.rows, strict=True):
        rates = {name: rate.estimate for name in _ROW_RATES if (rate := getattr(found, name))}
        rows.append(row.model_copy(update=rates))
    return table.model_copy(update={"rows": rows})


def _refuse_overflow(log: Log) -> None:
    names = {f"f{position}": name for position, name in enumerate(log.roles.features)}
    for column, name in (names | {"score": str(log.roles.score)}).items():
        values = log.records.get_column(column, default=None)
        if values is not None and values.dtype.is_float() and (values.abs() > _LARGEST).any():
            raise InputError(
                f"Column {quoted(name)} holds a number beyond {_LARGEST:g}, too large to average. "
                "If it stands for a missing value, leave it blank."
            )
