"""`run`: carrying out the experiment that a study file describes."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Unpack, cast

from evenhand.audits import Audit
from evenhand.audits.studies.design import StudyDesign
from evenhand.audits.studies.model import RunResult, TextMeasure
from evenhand.audits.studies.report import run_words, study_document
from evenhand.audits.studies.text.judges import open_judge, role_of
from evenhand.audits.studies.text.outcome import TextOutcome
from evenhand.errors import InputError
from evenhand.keywords import ExampleKeywords
from evenhand.report.manifest import InputFile
from evenhand.systems.protocol import only_scores
from evenhand.trials import dry_run, result, runner
from evenhand.trials.analysis.examples import most_different
from evenhand.trials.analysis.experiment import analyse, corrected_figures
from evenhand.trials.analysis.headline import experiment_headline
from evenhand.trials.analysis.report import experiment_datasets, experiment_findings
from evenhand.trials.analysis.table import TrialTable
from evenhand.trials.analysis.warnings import experiment_warnings, scale_warnings
from evenhand.trials.design import MAIN
from evenhand.trials.encoding import digest, encode
from evenhand.trials.options import ExampleOptions, RunOptions
from evenhand.trials.runner import Prepared, Stage, SystemLike, named_folder, run_and_save
from evenhand.trials.stored import Revision, Run


def run(
    study: str | PathLike[str],
    *,
    system: SystemLike | None = None,
    out: str | PathLike[str] | None = None,
    progress: bool = False,
    settings: str | PathLike[str] | None = None,
    **options: Unpack[ExampleKeywords],
) -> RunResult:
    """Run a study file, and return its contrasts, noise floors and verdict.

    Args:
        system: What `--system` takes, a `System`, or a function from texts to values.
        out: A folder in which to keep the run and its report, and from which to resume. Without
            one nothing is written, and the replies end with the process.
        progress: Whether to show progress on standard error.
        **options: The other flags of `evenhand run`, with underscores.

    Raises:
        InputError: The study has a mistake, or the folder holds another plan.
        RunStopped: The run ended early. With no `out`, its `partial` is the `Run` so far.
    """
    prepared = prepare(study, ExampleOptions.for_library(options, settings), system)
    return run_and_save(prepared, out, progress)


def preview(study: str | PathLike[str], **options: Unpack[ExampleKeywords]) -> dry_run.Preview:
    """Return a study's calls, cost, sample prompt and warnings. Nothing is called or written."""
    return runner.preview(prepare(study, ExampleOptions.resolve(options | {"dry_run": True})))


def prepare(
    study: str | PathLike[str], options: RunOptions, system: SystemLike | None = None
) -> Prepared[RunResult]:
    """Return a study file's experiment, ready for the runner."""
    file, design = Path(study).expanduser(), StudyDesign.read(study, options)
    stage = Stage.of(design, options, system)
    written = design.study.model_dump(mode="json", exclude_unset=True, exclude={"cases"})
    given = InputFile(
        name=file.name, sha256=digest(encode([written, design.cases])), path=str(file)
    )
    folder = named_folder(file.stem, stage)
    if design.text:
        stage = _with_judges(stage, design.text, file.parent, options)
    if design.tools and MAIN in stage.systems and not stage.systems[MAIN].calls_tools:
        raise InputError(
            f"This study has tools, which {stage.systems[MAIN].name} cannot be given. Use a model "
            "on OpenAI's or Anthropic's API, as with openai:MODEL and --base-url, or simulated:. "
            "To test an agent that runs its own tools, use evenhand agents audit --whole."
        )
    notes = design.leftovers(design.question().comparisons).notes
    return Prepared(options, [stage], lambda runs: _result(runs[0]), folder, [given], notes)


def _with_judges(stage: Stage, text: TextOutcome, folder: Path, options: RunOptions) -> Stage:
    if MAIN in stage.systems and only_scores(name := stage.systems[MAIN].name):
        raise InputError(f'{name} writes no text, which outcome.kind = "text" needs.')
    systems, addresses = dict(stage.systems), dict(stage.addresses)
    for name, spec in text.judges.items():
        systems[role_of(name)] = open_judge(name, spec, folder, options.timeout)
        addresses[role_of(name)] = spec.base_url
    return replace(stage, systems=systems, addresses=addresses)


def _result(run: Run, revision: Revision = result.AS_PLANNED) -> RunResult:
    question = result.revised_question(run, revision)
    measures: list[TextMeasure] = []
    fields, warnings = result.run_fields(run, question, revision), list[str]()
    if text := cast(StudyDesign, run.design).text:
        systems = {system.role: system.name for system in run.systems}
        question, measures, warnings = text.measured.compared(run.trials, question)
        measures += text.described_judges(systems)
        fields["subject"] = systems[MAIN]
    labels: dict[str, str] = {}
    if tools := cast(StudyDesign, run.design).tools:
        question, labels = tools.compared(run.trials, question), tools.labels()
        warnings += tools.warnings(run.trials)
    table, words = TrialTable(run.trials, question), run_words(measures, labels)
    analysis = analyse(table)
    warnings += experiment_warnings(analysis, table, words)
    return RunResult(
        **dict(analysis),
        **fields,
        examples=most_different(analysis, run.trials, question, run.texts),
        text_measures=measures,
        tool_measures=labels,
        headline=experiment_headline(analysis, words),
        warnings=result.run_warnings(run, *scale_warnings(run.trials, question), *warnings),
    )


RUN = Audit(
    result=RunResult,
    report=study_document,
    datasets=experiment_datasets,
    findings=experiment_findings,
    corrected=corrected_figures,
    trials=result.stored_trials(StudyDesign),
    **result.replayable(StudyDesign, _result),
)
