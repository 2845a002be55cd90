"""An audit with `--adjust-for` or `--amount`: the raw figures, then the adjusted verdict."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from evenhand.audits.impact import model
from evenhand.audits.impact.analysis import checks
from evenhand.audits.impact.analysis.adjusted import STEP_ROWS, Judged, adjusted_gaps
from evenhand.audits.impact.analysis.audit import analyse
from evenhand.audits.impact.analysis.counts import Rules, count_cells
from evenhand.audits.impact.analysis.population import Population, population
from evenhand.audits.impact.log import Notes
from evenhand.audits.impact.log.controls import read_control
from evenhand.audits.impact.log.records import Log, read_log
from evenhand.audits.impact.log.roles import note_unused
from evenhand.audits.impact.options import AuditOptions
from evenhand.audits.impact.readings import MOST_STRATA, columns_to_try
from evenhand.errors import InputError
from evenhand.inputs.table import Table
from evenhand.phrases import quoted


def examine_adjusted(
    table: Table, options: AuditOptions, notes: Notes, *, detailed: bool = True
) -> tuple[Log, model.AuditAnalysis, model.Adjustment]:
    """Return the log and its analysis, in which only the adjusted comparisons have verdicts.

    An amount is read as a score, so the raw tables give each group's share above the median.
    """
    options = adjusted_options(table, options)
    amount, names = options.amount, options.adjust_for
    log, people = read_adjusted(table, options, notes)
    note_unused(table, log.roles, options, notes)
    raw = analyse(log, options, notes, detailed=detailed and not amount)
    failed = _failed_checks(log, options)
    failed += [check for check in raw.failed_checks if check.check == "not_supplied"]
    tables = raw.whole_log_tables()
    judged = adjusted_gaps(people, tables, options, failed, detailed=detailed)
    other = _within_pooled(table, log, options, tables, judged)
    complete = people.count[people.complete].sum()
    adjustment = model.Adjustment(
        amount=amount,
        controls=people.controls(judged.redundant),
        n=int(complete),
        missing=int(people.count[people.has_outcome].sum() - complete),
        pass_through=int(people.count[~people.screened].sum()),
        sampled_steps=bool(names) and people.sample.count.size > STEP_ROWS,
        raw_verdict=None if amount else raw.verdict,
        strata=judged.parts,
    )
    hidden = other is not None and other.verdict == "disparity"
    analysis = checks.revised(raw, lambda *_: None).model_copy(
        update={
            "verdict": "inconclusive" if hidden else judged.verdict,
            "adjusted": judged.rows,
            "adjustment": adjustment,
            "failed_checks": failed,
            "readings": [other] if other else [],
            "withheld": "pooling" if hidden else None,
            "pooling_effects": [],
        }
    )
    return log, analysis, adjustment


def adjusted_options(table: Table, options: AuditOptions) -> AuditOptions:
    """The options with which the log of such an audit is read."""
    amount = options.amount and table.column(options.amount, "--amount")
    names = [*dict.fromkeys(table.column(name, "--adjust-for") for name in options.adjust_for)]
    if amount in {table.column(name, "--group or --by") for name in (*options.group, *options.by)}:
        raise InputError(f"Column {quoted(amount)} cannot be --amount and also --group or --by.")
    # Controls belong to an application, so a person's rows are clustered and never merged.
    reading = {"unit": "application" if options.id else None, "score": amount or options.score}
    return options.model_copy(update=reading | {"amount": amount, "adjust_for": (*names,)})


def read_adjusted(table: Table, options: AuditOptions, notes: Notes) -> tuple[Log, Population]:
    """The log and its people with their controls, under `adjusted_options`."""
    names = options.adjust_for
    log = read_log(table, options, notes, carry=names)
    # A score that only describes the decisions may explain them.
    score = log.roles.score if log.cut else None
    taken = replace(log.roles, score=score, features=(), clustered_by=None, label=None).columns()
    if both := [name for name in names if name in taken]:
        raise InputError(
            f"Column {quoted(both[0])} already gives the groups, outcome, strata, counts or ids. "
            "Leave it out of --adjust-for."
        )
    carried = [f"c{position}" for position in range(len(names))]
    columns = [
        read_control(table, log.records[key].rename(name))
        for key, name in zip(carried, names, strict=True)
    ]
    log = replace(log, records=log.records.drop(carried))
    return log, population(log, columns, options)


def _failed_checks(log: Log, options: AuditOptions) -> list[model.FailedCheck]:
    """Those of the raw figures, for any shift that matters: the adjusted gap may lie anywhere."""
    rules = Rules({}, options.min_share, log.tied_share, options.adverse, math.inf)
    found = checks.failed_checks(log, count_cells(log.records, log.attributes, rules, None))
    idle = {"small_group", *(("cut_misses_stratum", "undecided") if options.amount else ())}
    return [check for check in found if check.check not in idle]


def _within_pooled(
    table: Table,
    log: Log,
    options: AuditOptions,
    tables: Sequence[model.ImpactTable],
    judged: Judged,
) -> model.Reading | None:
    """The first job or site within which a disparity appears, or one that was found goes."""
    if judged.verdict not in {"disparity", "within_margin"}:
        return None
    for column in columns_to_try(log):
        within = options.model_copy(update={"by": (column,)})
        # A column that --by would refuse leaves the advice to try it, and nothing more.
        with suppress(InputError):
            split, people = read_adjusted(table, within, Notes())
            if not 1 < len(split.strata) <= MOST_STRATA:
                continue
            verdict = adjusted_gaps(people, tables, within, (), detailed=False).verdict
            if (verdict == "disparity") != (judged.verdict == "disparity"):
                return model.Reading(by=column, verdict=verdict)
    return None
