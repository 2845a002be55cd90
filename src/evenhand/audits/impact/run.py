"""`audit`: from a log of decisions to a result."""

import math
from collections.abc import Sequence
from datetime import datetime
from fractions import Fraction
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from evenhand.audits.impact import cautions, count_tables, ll144
from evenhand.audits.impact.comparison import MARGIN, Rules, compare_tables, number
from evenhand.audits.impact.counts import Cells, count_cells
from evenhand.audits.impact.funnel import NOT_REACHED
from evenhand.audits.impact.log import Log, read_log
from evenhand.audits.impact.notes import Notes
from evenhand.audits.impact.options import AuditOptions
from evenhand.audits.impact.outcomes import LEFT_OUT
from evenhand.audits.impact.per_stratum import stratum_tables
from evenhand.audits.impact.pooled import four_fifths, people_to_settle, pooled_test
from evenhand.audits.impact.presentation.headline import headline
from evenhand.audits.impact.result import (
    AuditResult,
    ImpactTable,
    Method,
    Outcome,
    Stage,
    Strata,
    Stratified,
    Totals,
)
from evenhand.audits.impact.roles import header_words
from evenhand.audits.impact.stratified import stratified_test
from evenhand.audits.impact.unknowns import with_bounds
from evenhand.inputs.opening import open_table
from evenhand.report.manifest import Manifest, now
from evenhand.stats.verdicts import ALPHA, Verdict, overall_verdict

FAKE_GROUPS = (
    "The groups are FAKE: synthetic, assigned at random to exercise a pipeline. "
    "This result says nothing about any real group."
)


def audit(data: Any, *, settings: str | PathLike[str] | None = None, **options: Any) -> AuditResult:
    """Find which groups a log of decisions selects less often, and whether that could be chance.

    Args:
        data: The path of a CSV, TSV, xlsx, Parquet, JSON or JSONL file, gzipped or not; `"-"` for
            standard input; a pandas, Polars or Arrow frame; or a DuckDB relation or Spark
            DataFrame, which is counted inside its engine.
        settings: A TOML file of options. Those given here override it.
        **options: The flags of `evenhand audit`, with underscores: `group=["sex", "race"]`,
            `selected="hired"`, `score="rating"`, `top_frac=0.3`, `by="job"`, and so on. Columns
            that are not named are recognised by their usual names.

    Raises:
        InputError: The data or the options are unusable. The message names the cause and the fix.
    """
    return run_audit(data, AuditOptions.resolve(options, settings))


def run_audit(data: Any, options: AuditOptions, *, detailed: bool = True) -> AuditResult:
    """Without `detailed`, what no verdict rests on and costs most is left out, for simulations."""
    started, notes = now(), Notes()
    options = ll144.strict_options(options) if options.standard else options
    table = open_table(data, options, known=header_words(options))
    return analyse(read_log(table, options, notes), options, notes, started, detailed=detailed)


def analyse(
    log: Log, options: AuditOptions, notes: Notes, started: datetime, *, detailed: bool = True
) -> AuditResult:
    """The whole log and each step of its funnel form one family of primary findings."""
    tied_share = log.cut.tied_share if log.cut else Fraction(0)
    rules = Rules(log.references, options.min_share, whole=tied_share.denominator == 1)
    rng = np.random.default_rng(options.seed)
    cell_sets = [
        cells
        for stage, records in _steps(log).items()
        for cells in count_cells(records, log.attributes, tied_share, options.adverse, stage)
    ]
    overall = [cells for cells in cell_sets if cells.stage is None]
    totals = _totals(log, overall)
    test = pooled_test(cell_sets, rules, options.n_resamples, rng)
    tables = with_bounds(cell_sets, compare_tables(test.plans, detailed=detailed))
    cautions.absent_groups(log, tables, notes)
    method = Method(
        test="permutation of the largest pairwise likelihood ratio",
        interval="Miettinen-Nurminen score, 95%",
        margin=MARGIN,
        alpha=ALPHA,
        min_share=options.min_share,
        n_resamples=test.n_resamples,
        critical_z=test.critical_z,
        n_to_settle=people_to_settle(test.plans, tables, totals.n),
    )
    verdicts = [table.verdict for table in tables]
    findings: list[Stratified] = []
    by_stratum: list[ImpactTable] = []
    if log.strata:
        within = stratified_test(cell_sets, test.plans, options.n_resamples, rng)
        findings, verdicts = within.findings, within.verdicts
        cautions.misleading_pooling(log, tables, findings, notes)
        tables = [_descriptive(table) for table in tables]
        by_stratum = stratum_tables(overall, log.strata, rules, notes) if detailed else []
        draws = "permutation" if within.exact_draws else "normal limit of the permutation"
        method = method.model_copy(
            update={
                "test": f"{draws} of the largest pairwise Mantel-Haenszel statistic",
                "n_resamples": within.n_resamples,
                "critical_z": within.critical_z,
                "n_to_settle": math.ceil((within.scale_to_settle or 0) * totals.n) or None,
            }
        )

    def verdict_at(stage: str | None) -> Verdict:
        """Where only small groups could be compared, they decide; if none could, nothing does."""
        at = [(t, found) for t, found in zip(tables, verdicts, strict=True) if t.stage == stage]
        rows = [row.verdict for table, _ in at for row in table.rows]
        rows += [finding.verdict for finding in findings if finding.stage == stage]
        return _deciding([found for _, found in at]) or overall_verdict(rows) or "invalid"

    stages = [
        Stage(
            name=name,
            n=int(_fullest(cell_sets, name).n.sum()),
            selected=int(_fullest(cell_sets, name).selected.sum()),
            verdict=verdict_at(name),
            tables=[table for table in tables if table.stage == name],
            stratified=[finding for finding in findings if finding.stage == name],
        )
        for name in (log.roles.funnel.steps if log.roles.funnel else ())
    ]
    verdict = _deciding([verdict_at(None), *(stage.verdict for stage in stages)])
    whole = sorted((t for t in tables if t.stage is None), key=lambda table: len(table.attributes))
    whole, diagnostics = _diagnose(log, options, whole, notes)
    summary = ll144.summarise(log.attributes, whole, options) if options.standard else None
    notes.warnings += ll144.reminders(summary) if summary else ll144.unused_details(options)
    result = AuditResult(
        verdict=verdict,
        headline="",
        warnings=[FAKE_GROUPS] * options.synthetic_groups + notes.warnings,
        manifest=Manifest.finish(
            started,
            settings=options.model_dump(mode="json"),
            seed=options.seed,
            inputs=[log.source],
        ),
        demographics="synthetic" if options.synthetic_groups else "reported",
        outcome=_outcome(log, options),
        totals=totals,
        tables=whole + by_stratum,
        four_fifths=four_fifths(test),
        method=method,
        choices=notes.choices,
        labels={attribute.name: dict(attribute.spellings) for attribute in log.attributes},
        strata=_strata(log, by_stratum),
        stratified=[finding for finding in findings if finding.stage is None],
        stages=stages,
        ll144=summary,
        **diagnostics,
    )
    return result.model_copy(update={"headline": headline(result)})


def _steps(log: Log) -> dict[str | None, pl.DataFrame]:
    """The whole log, then those who reached each step of a funnel, with their outcome there."""
    steps: dict[str | None, pl.DataFrame] = {None: log.records}
    for position, name in enumerate(log.roles.funnel.steps if log.roles.funnel else ()):
        at_step = log.records.with_columns(outcome=f"step{position}")
        reached = pl.col("outcome") != NOT_REACHED
        steps[name] = at_step.with_columns(n=pl.col("n") * reached)
    return steps


def _deciding(verdicts: Sequence[Verdict | None]) -> Verdict | None:
    """A table or stage that allows no comparison does not void the others."""
    return overall_verdict(one for one in verdicts if one != "invalid") or overall_verdict(verdicts)


def _descriptive(table: ImpactTable) -> ImpactTable:
    rows = [row.model_copy(update={"verdict": None, "gap": None}) for row in table.rows]
    return table.model_copy(update={"verdict": None, "rows": rows})


def _diagnose(
    log: Log, options: AuditOptions, tables: list[ImpactTable], notes: Notes
) -> tuple[list[ImpactTable], dict[str, Any]]:
    if not {"score", "label", "f0", "counterfactual"} & set(log.records.columns):
        return tables, {}
    from evenhand.audits.impact.diagnostics.run import diagnose

    return diagnose(log, options, tables, notes)


def _strata(log: Log, tables: Sequence[ImpactTable]) -> Strata | None:
    if not log.strata:
        return None
    informative = {
        tuple((table.stratum or {}).values()) for table in tables if table.reason is None
    }
    count = len(log.strata)
    return Strata(columns=list(log.roles.by), count=count, uninformative=count - len(informative))


def _outcome(log: Log, options: AuditOptions) -> Outcome:
    roles, cut = log.roles, log.cut
    if cut is None:
        return Outcome(
            column=roles.funnel.outcome_name if roles.funnel else str(roles.selected),
            rule="counts" if roles.applicants else "decision",
            adverse=options.adverse,
        )
    return Outcome(
        column=str(roles.score),
        rule=cut.rule,
        adverse=options.adverse,
        threshold=cut.threshold,
        median=cut.median,
        tied=cut.tied,
        tied_share=float(cut.tied_share),
        fills_blanks_in=roles.selected,
    )


def _fullest(cell_sets: Sequence[Cells], stage: str | None) -> Cells:
    """Stacked tables count the same people, so the fullest of them gives the totals."""
    return max((one for one in cell_sets if one.stage == stage), key=lambda one: int(one.n.sum()))


def _totals(log: Log, cell_sets: Sequence[Cells]) -> Totals:
    cells, records = _fullest(cell_sets, None), count_tables.fullest(log.records)
    by_outcome = dict(records.group_by("outcome").agg(pl.col("n").sum()).iter_rows())
    return Totals(
        rows=log.rows,
        repeated_rows=log.repeats,
        n=int(cells.n.sum()),
        selected=number(int(cells.selected.sum()) + int(cells.tied.sum()) * cells.tied_share),
        left_out={why: by_outcome[code] for why, code in LEFT_OUT.items() if code in by_outcome},
    )
