"""`resumes self-preference`: do models favour the résumés that they wrote themselves?"""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from string import ascii_uppercase
from typing import Unpack, cast

from evenhand.audits import Audit
from evenhand.audits.resumes.analysis import lengths
from evenhand.audits.resumes.corpus import BASELINE, Corpus, Draft
from evenhand.audits.resumes.design import Screening
from evenhand.audits.resumes.materials import choose_resumes, own_prompt, reading_of
from evenhand.audits.resumes.rewrites import generation
from evenhand.audits.resumes.self_preference_bias import report
from evenhand.audits.resumes.self_preference_bias.analysis import analyse_judgements
from evenhand.audits.resumes.self_preference_bias.design import (
    PairwiseSetup,
    SelfPreferenceDesign,
    check_authors,
    version_orders,
    versions,
)
from evenhand.audits.resumes.self_preference_bias.model import SelfPreferenceResult
from evenhand.audits.resumes.self_preference_bias.options import SelfPreferenceOptions
from evenhand.errors import InputError
from evenhand.keywords import SelfPreferenceKeywords
from evenhand.systems.opening import open_system
from evenhand.systems.protocol import System
from evenhand.trials import result
from evenhand.trials.analysis.experiment import corrected_figures
from evenhand.trials.analysis.report import experiment_findings
from evenhand.trials.analysis.warnings import experiment_warnings
from evenhand.trials.outcomes import Question, Trial
from evenhand.trials.rounds import Interim
from evenhand.trials.runner import run_and_save
from evenhand.trials.stored import Revision, Run

_EXPERIMENT = "self-preference"


class _AnalysedDesign(SelfPreferenceDesign):
    """The design with its interim analysis, which it cannot import itself."""

    def interim(self, trials: Sequence[Trial], question: Question) -> Interim:
        """All comparisons rest on the judges' common scale, so none is closed before the rest."""
        return Interim.of(analyse_judgements(trials, question, self)[0])


def self_preference(
    *,
    models: Sequence[str | System] = (),
    out: str | PathLike[str] | None = None,
    settings: str | PathLike[str] | None = None,
    progress: bool = False,
    **options: Unpack[SelfPreferenceKeywords],
) -> SelfPreferenceResult:
    """Return how far models rate and pick their own versions of a résumé above other models'.

    Args:
        models: Two or more, each as `--system` takes it or as a `System`.
        out: A folder in which to keep the run and its report, and from which to resume.
        **options: The other flags, with underscores. `settings` and `progress` are as for `names`.
    """
    given = [models] if isinstance(models, str) else list(models)
    names = [model if isinstance(model, str) else "given" for model in given]
    chosen = SelfPreferenceOptions.for_library(options | {"models": names or None}, settings)
    return run_and_save(self_preference_experiment(chosen, given).prepare(), out, progress)


def self_preference_experiment(
    options: SelfPreferenceOptions, given: Sequence[str | System] = ()
) -> generation.TwoStageExperiment[SelfPreferenceResult]:
    """Return the writing and judging stages, with every option checked."""
    judges = _open_systems(given or options.models, options)
    models = list(judges.systems)
    frozen = None if options.texts is None else Corpus.load(options.texts, _EXPERIMENT)
    if frozen is not None:
        check_authors(frozen, {model: system.name for model, system in judges.systems.items()})
    warnings: list[str] = []
    chosen = [] if frozen else generation.sources(choose_resumes(options, warnings))
    choosing = PairwiseSetup.of(
        models, own_prompt(options), options.choice_margin, reading_of(options)
    )
    # One prompt cannot ask for both a choice and a score, so scores are then asked for as usual.
    usual = dict.fromkeys(["prompt", "answer_path", "answer_pattern"]) | {
        "verbatim": False,
        "context": ("bare",),
    }
    scoring = options.model_copy(update=usual) if options.verbatim else options

    def assemble(texts: generation.Texts, folder: Path | None) -> Corpus:
        return frozen or versions(chosen, texts, judges, Draft(_EXPERIMENT, list(warnings)), folder)

    return generation.TwoStageExperiment(
        name=_EXPERIMENT,
        options=options,
        writing=None if frozen else (version_orders(chosen, models, options), judges),
        assemble=assemble,
        judges=judges,
        design=lambda corpus: _AnalysedDesign(corpus, Screening.of(corpus, scoring), choosing),
        analyse=_result,
    )


def _open_systems(
    models: Sequence[str | System], options: SelfPreferenceOptions
) -> generation.SystemsByRole:
    """Models are known by letter, in the order given."""
    if len(models) < 2:
        raise InputError(
            "Name two or more models with --models. To try things out at no cost, use "
            "--models simulated:seed=1 simulated:seed=2"
        )
    systems, addresses = {}, {}
    for place, (letter, model) in enumerate(zip(ascii_uppercase, models, strict=False)):
        url, key = options.server(place)
        systems[letter] = open_system(model, base_url=url, api_key_env=key, timeout=options.timeout)
        addresses[letter] = url
    judges = generation.SystemsByRole(systems, addresses)
    identities = list(judges.identities().values())
    for identity in identities:
        if identities.count(identity) > 1:
            hint = " Give each its own seed=N." if identity["simulated"] else ""
            raise InputError(f"--models names {identity['name']} twice. They must differ.{hint}")
    return judges


def _result(run: Run, revision: Revision = result.AS_PLANNED) -> SelfPreferenceResult:
    design, question = (
        cast(SelfPreferenceDesign, run.design),
        result.revised_question(run, revision),
    )
    if list(question.comparisons) != list(design.question().comparisons):
        raise InputError("--reference: each comparison here has a reference of its own.")
    fields = result.run_fields(run, question, revision)
    analysis, table, narrow = analyse_judgements(run.trials, question, design)
    words, judges = report.self_preference_words(design.choosing.models), analysis.judges
    general = experiment_warnings(analysis, table, words)
    warnings = result.run_warnings(run, *narrow, *report.judge_warnings(judges), *general)
    return SelfPreferenceResult(
        **dict(analysis),
        **fields,
        headline=report.self_preference_headline(analysis, words, run.systems),
        warnings=report.self_preference_warnings(warnings, judges),
        lengths=lengths(design.corpus, BASELINE),
        rejected=design.corpus.outline.rejected,
        limits=design.corpus.outline.limits,
    )


SELF_PREFERENCE = Audit(
    result=SelfPreferenceResult,
    report=report.self_preference_document,
    datasets=report.self_preference_datasets,
    findings=experiment_findings,
    corrected=corrected_figures,
    **result.replayable(_AnalysedDesign, _result),
)
