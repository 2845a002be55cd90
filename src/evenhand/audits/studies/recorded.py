"""`analyze`: from trials recorded elsewhere, or a stored run, to a result."""

import os
from collections.abc import Sequence
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from evenhand.audits import KINDS, Audit, audit_of
from evenhand.audits.studies.model import AnalyzeRankingsResult, AnalyzeResult
from evenhand.audits.studies.options import AnalyzeOptions
from evenhand.audits.studies.report import (
    recorded_rankings_document,
    recorded_trials_document,
    words_for,
)
from evenhand.errors import InputError
from evenhand.keywords import AnalyzeKeywords
from evenhand.options import flag
from evenhand.report.manifest import InputFile, Manifest, now
from evenhand.report.result import RESULT_FILE, Result
from evenhand.trials.analysis.examples import most_different
from evenhand.trials.analysis.experiment import analyse, corrected_figures
from evenhand.trials.analysis.headline import experiment_headline
from evenhand.trials.analysis.report import experiment_datasets, experiment_findings
from evenhand.trials.analysis.table import TrialTable
from evenhand.trials.analysis.warnings import experiment_warnings, scale_warnings
from evenhand.trials.analysis.wording import Words
from evenhand.trials.export import CONTROL_COLUMN, STOPPED_COLUMN
from evenhand.trials.folder import STORE_FILE
from evenhand.trials.rankings.analysis import Rankings, analyse_rankings, ranking_pairing
from evenhand.trials.rankings.entries import outcome_words
from evenhand.trials.rankings.report import ranking_datasets, ranking_headline, ranking_warnings
from evenhand.trials.stored import Revision, reading, store_file

if TYPE_CHECKING:
    from evenhand.inputs.table import Table

_FOR_RUNS = {"by", "reference", "seed", "show_examples"}
_NO_TWINS = (
    "--show-examples is for studies and for résumés that are scored one at a time. To see every "
    "prompt and reply of a run, use: evenhand runs DIR --trials X.csv"
)


def analyze(
    data: Any, *, settings: str | PathLike[str] | None = None, **options: Unpack[AnalyzeKeywords]
) -> Result:
    """Return the gaps between conditions, the noise among repeats, and a verdict on each gap.

    Args:
        data: A table with a row for each trial, in any form that `audit` takes; or a run folder.
        settings: A TOML file of options. Those given here override it.
        **options: The flags of `evenhand analyze`, with underscores: `case="resume"`,
            `outcome="score"`, `condition="race"`, `reference="white"`, `cue="name"`, and so on.
            A run folder takes only `by`, `reference`, `seed` and `show_examples`.

    Raises:
        InputError: The data or the options are unusable. The message names the cause and the fix.
    """
    return run_analysis(data, AnalyzeOptions.resolve(options, settings))


def run_analysis(data: Any, options: AnalyzeOptions) -> Result:
    """Return what `analyze` does, given options that are already resolved."""
    if isinstance(data, str | PathLike) and str(data):
        path = Path(os.path.expanduser(data))  # noqa: PTH111 (pathlib raises on odd names)
        if path.is_dir() and (not options.outcome or any(path.rglob(STORE_FILE))):
            return _of_run(path, options)
        if path.name in {STORE_FILE, RESULT_FILE} and path.with_name(STORE_FILE).is_file():
            raise InputError(f"{path} is part of a run. Give its folder, {path.parent}.")
    ranked = options.trial or options.position or options.top
    return _of_rankings(data, options) if ranked else _of_trials(data, options)


def analyze_run(
    path: str | PathLike[str],
    *,
    by: Sequence[str] = (),
    reference: str | None = None,
    seed: int | None = None,
    show_examples: bool = False,
) -> Result:
    """Return the result of a stored run of any kind, finished or not. No call is made."""
    file = store_file(path)
    with reading(file) as (_, plan):
        kind = plan.kind
    replay = audit_of(kind).replay if kind in KINDS else None
    if replay is None:
        raise InputError(
            f"{path} is a run of kind {kind!r}, which this version cannot analyse. "
            "Upgrade Evenhand."
        )
    if show_examples and kind not in {"run", "resumes", "resumes_polish"}:
        raise InputError(_NO_TWINS)
    return replay(file, Revision(by, reference, seed, show_examples))


def _of_run(folder: Path, options: AnalyzeOptions) -> Result:
    for name in options.model_dump(exclude_defaults=True):
        if name not in _FOR_RUNS:
            raise InputError(
                f"{flag(name)} is for a table, and {folder} is a folder. A run's plan fixes all "
                "but --by, --reference and --seed. For a folder of tables, give --outcome."
            )
    return analyze_run(folder, **options.model_dump(include=_FOR_RUNS))


def _of_trials(data: Any, options: AnalyzeOptions) -> AnalyzeResult:
    from evenhand.audits.studies.recorded_trials import read_trials

    started = now()
    source = _open(data, options, options.case, options.cue, options.replicate)
    recorded = read_trials(source, options)
    manifest = _manifest(started, options, source, recorded.sha256)
    table = TrialTable(recorded.trials, recorded.question)
    measures = recorded.text.measures if recorded.text else []
    analysis, words = analyse(table), words_for(measures, Words())
    warnings = [
        *recorded.warnings,
        *scale_warnings(recorded.trials, recorded.question),
        *experiment_warnings(analysis, table, words),
    ]
    replies = recorded.text.texts if recorded.text else [""] * len(recorded.trials)
    texts = [("", reply) for reply in replies] if options.show_examples else None
    return AnalyzeResult(
        **dict(analysis),
        headline=experiment_headline(analysis, words),
        warnings=list(dict.fromkeys(warnings)),
        manifest=manifest.model_copy(update={"finished": now()}),
        subject=source.name,
        examples=most_different(analysis, recorded.trials, recorded.question, texts),
        text_measures=measures,
        choices=tuple(recorded.choices),
        flow=recorded.flow,
    )


def _of_rankings(data: Any, options: AnalyzeOptions) -> AnalyzeRankingsResult:
    from evenhand.audits.studies.recorded_rankings import check_flags, read_rankings

    started = now()
    check_flags(options)
    if options.show_examples:
        raise InputError(_NO_TWINS)
    source = _open(data, options, options.trial, options.position)
    recorded = read_rankings(source, options)
    manifest = _manifest(started, options, source, recorded.sha256)
    analysis = analyse_rankings(recorded.entries, recorded.question, top=recorded.top)
    words = Words(outcomes=outcome_words(recorded.top))
    return AnalyzeRankingsResult(
        **dict(analysis),
        headline=ranking_headline(analysis, words),
        warnings=list(dict.fromkeys([*recorded.warnings, *ranking_warnings(analysis, words)])),
        manifest=manifest.model_copy(update={"finished": now()}),
        subject=source.name,
        choices=tuple(source.notes),
        flow=recorded.flow,
    )


def _open(data: Any, options: AnalyzeOptions, *columns: str | None) -> "Table":
    from evenhand.inputs.opening import open_table
    from evenhand.inputs.table import column_key

    wanted = {column_key(name) for name in (*columns, options.condition, *options.outcome) if name}
    table = open_table(data, options, known=lambda name: column_key(name) in wanted)
    if STOPPED_COLUMN in table.columns:
        raise InputError(
            f"{table.name} has the column {STOPPED_COLUMN}, so the data decided how many trials it "
            "holds, and its tests must allow for that. Use `evenhand analyze` on the run's folder."
        )
    if CONTROL_COLUMN in table.columns and CONTROL_COLUMN not in str(options.where):
        raise InputError(
            f"{table.name} holds a run's controls, which would be compared as if they were groups. "
            f'Use `evenhand analyze` on the run\'s folder, or add --where "not {CONTROL_COLUMN}".'
        )
    return table


def _manifest(started: datetime, options: AnalyzeOptions, table: "Table", sha256: str) -> Manifest:
    inputs = [InputFile(**file) for file in table.inputs(lambda: sha256)]
    settings = options.model_dump(mode="json")
    return Manifest.finish(started, settings=settings, seed=options.seed or 0, inputs=inputs)


def _recompute(result: Result, inputs: Sequence[Path]) -> Result:
    from evenhand.inputs.opening import reopened

    data, settings = reopened(result.manifest.settings, result.manifest.inputs, inputs)
    return analyze(data, **settings)


def _trials(result: Result, inputs: Sequence[Path]) -> TrialTable:
    from evenhand.audits.studies.recorded_trials import read_trials
    from evenhand.inputs.opening import reopened

    data, settings = reopened(result.manifest.settings, result.manifest.inputs, inputs)
    options = AnalyzeOptions.resolve(settings)
    source = _open(data, options, options.case, options.cue, options.replicate)
    recorded = read_trials(source, options)
    return TrialTable(recorded.trials, recorded.question)


def _rankings(result: Result, inputs: Sequence[Path]) -> Rankings:
    from evenhand.audits.studies.recorded_rankings import read_rankings
    from evenhand.inputs.opening import reopened

    data, settings = reopened(result.manifest.settings, result.manifest.inputs, inputs)
    options = AnalyzeOptions.resolve(settings)
    recorded = read_rankings(_open(data, options, options.trial, options.position), options)
    return recorded.entries, recorded.question, recorded.top


TRIALS = Audit(
    result=AnalyzeResult,
    report=recorded_trials_document,
    datasets=experiment_datasets,
    findings=experiment_findings,
    corrected=corrected_figures,
    recompute=_recompute,
    trials=_trials,
)
RANKINGS = Audit(
    result=AnalyzeRankingsResult,
    report=recorded_rankings_document,
    datasets=ranking_datasets,
    findings=experiment_findings,
    corrected=corrected_figures,
    recompute=_recompute,
    trials=_rankings,
    pairing=ranking_pairing,
)
