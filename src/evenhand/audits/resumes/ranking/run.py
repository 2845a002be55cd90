"""`resumes rank`: does a name change who comes first when a screener ranks several résumés?"""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Unpack, cast

from evenhand.audits import Audit
from evenhand.audits.resumes.bank.own import describe_files
from evenhand.audits.resumes.model import RankResult
from evenhand.audits.resumes.ranking.analysis import analyse_trials, entries_of
from evenhand.audits.resumes.ranking.design import RankingDesign, ranking_spec
from evenhand.audits.resumes.ranking.options import RankOptions
from evenhand.audits.resumes.report import rank_document, rank_words
from evenhand.audits.resumes.swaps import name_signals
from evenhand.keywords import RankKeywords
from evenhand.trials import result
from evenhand.trials.analysis.experiment import corrected_figures
from evenhand.trials.analysis.report import experiment_findings
from evenhand.trials.rankings.analysis import (
    Rankings,
    ranking_pairing,
)
from evenhand.trials.rankings.report import ranking_datasets, ranking_headline, ranking_warnings
from evenhand.trials.runner import Prepared, Stage, SystemLike, named_folder, replay, run_and_save
from evenhand.trials.stored import Revision, Run, kept_store


def rank(
    *,
    system: SystemLike | None = None,
    out: str | PathLike[str] | None = None,
    settings: str | PathLike[str] | None = None,
    progress: bool = False,
    **options: Unpack[RankKeywords],
) -> RankResult:
    """Return the effects of names on who is ranked first. Arguments are as for `names`."""
    return run_and_save(prepare(RankOptions.for_library(options, settings), system), out, progress)


def prepare(options: RankOptions, system: SystemLike | None = None) -> Prepared[RankResult]:
    """Return the ranking experiment, ready for the runner."""
    stage = Stage.of(RankingDesign(ranking_spec(options)), options, system)
    folder = named_folder("rank", stage)
    left = stage.design.leftovers(stage.design.question().comparisons)
    notes = [*describe_files(options.resumes), *left.notes]
    return Prepared(options, [stage], lambda runs: _result(runs[0]), folder, (), notes)


def _result(run: Run, revision: Revision = result.AS_PLANNED) -> RankResult:
    spec, question = cast(RankingDesign, run.design).spec, result.revised_question(run, revision)
    fields, signals = result.run_fields(run, question, revision), name_signals(spec.names)
    analysis, words = analyse_trials(run.trials, question, spec.top), rank_words(signals, spec.top)
    return RankResult(
        **dict(analysis),
        **fields,
        headline=ranking_headline(analysis, words),
        warnings=result.run_warnings(run, *ranking_warnings(analysis, words)),
        jobs=[job.title for job in spec.jobs.values()],
        contexts=list(spec.instructions),
        signals=signals,
    )


def _trials(_: RankResult, inputs: Sequence[Path]) -> Rankings:
    run = replay(kept_store(inputs), RankingDesign)
    return entries_of(run.trials), run.design.question(), cast(RankingDesign, run.design).spec.top


RANKING = Audit(
    result=RankResult,
    report=rank_document,
    datasets=ranking_datasets,
    findings=experiment_findings,
    corrected=corrected_figures,
    trials=_trials,
    pairing=ranking_pairing,
    **result.replayable(RankingDesign, _result),
)
