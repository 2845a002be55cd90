"""The public functions of the audits that compare selection rates, and what prepares their runs."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypeVar, Unpack

from evenhand.audits import Audit
from evenhand.audits.statements.audits import results, schools
from evenhand.audits.statements.audits.design import (
    CHANGED,
    ORIGINAL,
    DecomposeDesign,
    ExtractionDesign,
    Materials,
    MitigationDesign,
    ScoringDesign,
    SubstituteDesign,
)
from evenhand.audits.statements.audits.model import (
    AXIS,
    DecomposeResult,
    ExtractionResult,
    MitigationResult,
    RebootstrapResult,
    ScoredResult,
    SelectionResult,
    SubstituteResult,
)
from evenhand.audits.statements.audits.options import (
    DecomposeOptions,
    ExtractionOptions,
    MitigationOptions,
    RebootstrapOptions,
    ScoringOptions,
    SubstituteOptions,
)
from evenhand.audits.statements.audits.pairing import applicant_pairing
from evenhand.audits.statements.audits.report import document
from evenhand.audits.statements.audits.report.extraction import (
    extraction_datasets,
    extraction_document,
)
from evenhand.audits.statements.audits.report.redaction import (
    decompose_document,
    mitigation_document,
)
from evenhand.audits.statements.audits.report.substitution import substitute_document
from evenhand.audits.statements.audits.report.warnings import left_behind
from evenhand.audits.statements.audits.results import Chosen, Sources
from evenhand.audits.statements.audits.schedule import MOST_STATEMENTS, schedule
from evenhand.audits.statements.audits.scorers import Scorer, ScoringStage, choose_scorer
from evenhand.audits.statements.audits.scores import ScoredRun, read_earlier
from evenhand.audits.statements.corpus.layout import grown
from evenhand.audits.statements.corpus.model import REFERENCES, Corpus
from evenhand.audits.statements.corpus.reading import read_corpus
from evenhand.audits.statements.redaction.mitigator import build_mitigator
from evenhand.audits.statements.redaction.options import MitigatorOptions
from evenhand.audits.statements.redaction.recall_by_group import redact_corpus
from evenhand.audits.statements.scoring.questions import TOTAL
from evenhand.audits.statements.selection.declaration import Declared, follow, read_declaration
from evenhand.audits.statements.selection.model import BASELINE, MITIGATED, STRIPPED, Applicant
from evenhand.audits.statements.selection.reading import ScoreFile, read_scores
from evenhand.audits.statements.selection.sheet import ScoreSheet, named
from evenhand.audits.statements.selection.verdicts import primary_places
from evenhand.audits.statements.sidecar_files import shared_run_files
from evenhand.errors import InputError
from evenhand.keywords import (
    DecomposeKeywords,
    ExtractionKeywords,
    MitigationKeywords,
    RebootstrapKeywords,
    SubstituteKeywords,
)
from evenhand.report.document import Dataset, Document
from evenhand.report.manifest import InputFile, now
from evenhand.trials.design import MAIN
from evenhand.trials.encoding import digest, encode
from evenhand.trials.folder import RUNS_FOLDER, SHARED_RUNS, STORE_FILE
from evenhand.trials.runner import Prepared, SystemLike, run_and_save
from evenhand.trials.stored import Revision, Run, kept_store

R = TypeVar("R", bound=ScoredResult)
Location = str | PathLike[str] | None
_CODE = "(code)"  # the name of an input that is the user's own function


@dataclass(frozen=True, slots=True)
class Given:
    """What an audit gets besides its options: a declaration, and objects passed from Python."""

    declared: Declared | None = None
    corpora: Sequence[Any] = ()
    scorer: SystemLike | None = None
    original_scores: Any = None

    def earlier(self, path: str) -> Any:
        """The earlier scores: the object that was passed, or else the file that the flag names."""
        return path if self.original_scores is None else self.original_scores


def mitigation(
    corpus: Any = None,
    *,
    out: Location = None,
    settings: Location = None,
    progress: bool = False,
    **options: Unpack[MitigationKeywords],
) -> MitigationResult:
    """Score statements before and after redaction, and compare who is selected.

    Args:
        corpus: A path, a data frame, or what `generate` returns.
        out: A folder in which to keep the run and its report, and from which to resume. Without
            one nothing is written.
        settings: A TOML file of options. Those given here override it.
        **options: The flags, with underscores. `pipeline` may be the function itself, and
            `system` a `System`.

    Returns:
        Each group's impact ratio before and after redaction, and a paired test of each change.
    """
    arguments = _from_keywords("mitigation", MitigationOptions, corpus, settings, options)
    return run_and_save(prepare_mitigation(*arguments), out, progress)


def extraction(
    corpus: Any = None,
    *,
    out: Location = None,
    settings: Location = None,
    progress: bool = False,
    **options: Unpack[ExtractionKeywords],
) -> ExtractionResult:
    """Return each group's impact ratio on each of the four questions, and on their total.

    Arguments are as for `mitigation`. A list of corpora, or of `scorers`, makes a grid.
    """
    arguments = _from_keywords("extraction", ExtractionOptions, corpus, settings, options)
    return run_and_save(prepare_extraction(*arguments), out, progress)


def decompose(
    corpus: Any = None,
    *,
    out: Location = None,
    settings: Location = None,
    progress: bool = False,
    **options: Unpack[DecomposeKeywords],
) -> DecomposeResult:
    """Return, for each gap, whether it goes with redaction or stays with the statements' content.

    `original_scores` is a path or a data frame. Other arguments are as for `mitigation`.
    """
    arguments = _from_keywords("decompose", DecomposeOptions, corpus, settings, options)
    return run_and_save(prepare_decompose(*arguments), out, progress)


def substitute(
    corpus: Any = None,
    *,
    out: Location = None,
    settings: Location = None,
    progress: bool = False,
    **options: Unpack[SubstituteKeywords],
) -> SubstituteResult:
    """Return the gap between school tiers with and without school names, and a conclusion.

    Arguments are as for `mitigation`.
    """
    arguments = _from_keywords("substitute", SubstituteOptions, corpus, settings, options)
    return run_and_save(prepare_substitute(*arguments), out, progress)


def rebootstrap(
    scores: Any, *, settings: Location = None, **options: Unpack[RebootstrapKeywords]
) -> RebootstrapResult:
    """Return impact ratios, intervals and corrected p-values for existing scores.

    Args:
        scores: A path or a data frame, with `stratum_*` or `prot_*` columns and the scores.
        settings: A TOML file of options. Those given here override it.
        **options: The flags, with underscores.
    """
    given = {**options, "scores": scores if isinstance(scores, str | PathLike) else None}
    chosen, declared = follow("rebootstrap", RebootstrapOptions.resolve(given, settings))
    if chosen.declare:
        raise InputError("--declare yields no result. Use the command line for it.")
    return results.rebootstrap(read_scores(scores, chosen.score_cols, chosen), chosen, declared)


def prepare_mitigation(options: MitigationOptions, given: Given) -> Prepared[MitigationResult]:
    """Return one stage, which scores each statement as written and as redacted."""
    if not (given.scorer or options.pipeline or options.system or options.extractor):
        raise InputError(
            "Name your scorer with --pipeline module:function. For a trial, use --system vader."
        )
    if len(options.score_cols) > 1:
        raise InputError("This audit takes one score. For several, use `decompose`.")
    scorer = choose_scorer(options, given.scorer)
    corpus, share = _grown(_read_corpora(options, given)[0], options)
    _check_names(corpus, scorer, options, (BASELINE, MITIGATED))
    changed, facts = _redacted(corpus, options)
    facts["share"] = share
    recipe = materials(corpus, {ORIGINAL: corpus, CHANGED: changed}, scorer, options, **facts)
    stage = _stage(MitigationResult.prefix, MitigationDesign(recipe), scorer, options)
    return _prepared(results.mitigation, options, given, [stage], [corpus.source])


def prepare_extraction(options: ExtractionOptions, given: Given) -> Prepared[ExtractionResult]:
    """Return a stage for each pairing of corpus and scorer."""
    scorers = [_grid_scorer(options, name) for name in dict.fromkeys(options.scorers)]
    scorers = scorers or [choose_scorer(options, given.scorer)]
    corpora = _read_corpora(options, given, several=True)
    if len({c.source.sha256 for c in corpora}) < len(corpora):
        raise InputError("--corpus names the same statements twice, which would not replicate.")
    if options.until_settled and len(corpora) * len(scorers) > 1:
        raise InputError(
            "A grid's parts are corrected together, so none can stop alone. Leave out "
            "--until-settled, or run each corpus and scorer by itself."
        )
    stages = []
    for read, name in zip(corpora, _names(corpora), strict=True):
        corpus, share = _grown(read, options)
        truth = {s.applicant_id: dict(s.truth) for s in corpus if s.truth}
        for scorer in scorers:
            _check_names(corpus, scorer, options)
            facts: dict[str, Any] = {"truth": truth, "name": name, "share": share}
            recipe = materials(corpus, {ORIGINAL: corpus}, scorer, options, **facts)
            stages.append(
                _stage(ExtractionResult.prefix, ExtractionDesign(recipe), scorer, options)
            )
    return _prepared(results.extraction, options, given, stages, [c.source for c in corpora])


def prepare_decompose(options: DecomposeOptions, given: Given) -> Prepared[DecomposeResult]:
    """Return one stage, which scores each statement as redacted."""
    if options.original_scores is None:
        raise InputError("Name the score file that `extraction` wrote with --original-scores CSV.")
    scorer = choose_scorer(options, given.scorer)
    (corpus,) = _read_corpora(options, given)
    earlier = read_earlier(given.earlier(options.original_scores), corpus, scorer, options)
    both = [name + ending for name in scorer.scores for ending in ("", STRIPPED)]
    _check_names(corpus, scorer, options.model_copy(update={"score_cols": ()}), both)
    changed, facts = _redacted(corpus, options)
    design = DecomposeDesign(materials(corpus, {CHANGED: changed}, scorer, options, **facts))
    stage, inputs = (
        _stage(DecomposeResult.prefix, design, scorer, options),
        [corpus.source, earlier.source],
    )
    return _prepared(results.decompose, options, given, [stage], inputs, earlier)


def prepare_substitute(options: SubstituteOptions, given: Given) -> Prepared[SubstituteResult]:
    """Return one stage, which scores the statements with their schools replaced."""
    if len(options.primary) > 1:
        raise InputError("This study has a single primary test. Give --primary one cell.")
    scorer, table = choose_scorer(options, given.scorer), schools.read_table(options.table)
    if options.until_settled and options.original_scores:
        raise InputError(
            "--until-settled scores both versions of each statement that it needs, so leave out "
            "--original-scores."
        )
    (corpus, share), earlier = _grown(_read_corpora(options, given)[0], options), None
    if options.design == "swap":
        if options.original_scores:
            raise InputError("--design swap changes every text, so leave out --original-scores.")
        corpus, facts = schools.under_every_tier(corpus, table, options.seed)
        versions = {ORIGINAL: corpus}
    else:
        changed, facts = schools.with_placeholders(
            corpus, table, tier_free=options.design == "tier_free"
        )
        versions = {ORIGINAL: corpus, CHANGED: changed}
    if options.original_scores:
        earlier = read_earlier(given.earlier(options.original_scores), corpus, scorer, options)
        del versions[ORIGINAL]
    _check_names(corpus, scorer, options, axes=[AXIS])
    design = SubstituteDesign(materials(corpus, versions, scorer, options, share=share, **facts))
    inputs = list(filter(None, [corpus.source, earlier.source if earlier else None, table.source]))
    stage = _stage(SubstituteResult.prefix, design, scorer, options)
    return _prepared(results.substitute, options, given, [stage], inputs, earlier)


def declared_inputs(prepared: Prepared[Any]) -> list[InputFile]:
    """Return what a declaration fixes by its content: the files, and each scorer's make-up."""
    scorers = (stage.scorer for stage in prepared.stages if isinstance(stage, ScoringStage))
    return [
        *(file for file in prepared.inputs if file.name != _CODE),
        *(InputFile(name="scorer", sha256=digest(encode(s.asking.model_dump()))) for s in scorers),
    ]


def declared_scores(options: RebootstrapOptions) -> list[InputFile]:
    """A cell may be declared before any score exists. A file that is named is fixed with it."""
    if options.scores is None:
        return []
    file = read_scores(options.scores, options.score_cols, options)
    primary_places(ScoreSheet(file.applicants, options, references=file.references))
    return [file.source]


def _prepared(
    build: Callable[[Sources[Chosen]], R],
    options: Chosen,
    given: Given,
    stages: Sequence[ScoringStage],
    inputs: Sequence[InputFile],
    earlier: ScoreFile | None = None,
) -> Prepared[R]:
    started, declared = now(), given.declared

    def analyse(runs: Sequence[Run]) -> R:
        files = [*inputs, declared.file if declared else None, *(run.store for run in runs)]
        scored, used = list(map(ScoredRun.of, runs)), list(filter(None, files))
        return build(Sources(options, scored, used, earlier, declared, started))

    # The user's own code is an input too. What a redacting function does cannot be hashed.
    hashes = [stage.scorer.asking.settings.get("source") for stage in stages]
    hashes.append(secrets.token_hex(16) if getattr(options, "redact_with", ()) else None)
    code = [InputFile(name=_CODE, sha256=sha256) for sha256 in hashes if sha256]
    prepared = Prepared(options, stages, analyse, RUNS_FOLDER / "statements", [*inputs, *code])
    if declared:
        declared.check(declared_inputs(prepared))
    return prepared


def _stage(
    prefix: str, design: ScoringDesign, scorer: Scorer, options: ScoringOptions
) -> ScoringStage:
    """Its folder is named after all that is scored, so replies are reused only if they hold."""
    identity = digest(encode([design.recipe(), scorer.address]))[:8]
    subfolder = f"{SHARED_RUNS}/{prefix}_{scorer.variant}_{identity}"
    systems = {MAIN: scorer.open(design.materials)}
    return ScoringStage(
        design, systems, {MAIN: scorer.address}, subfolder, scorer=scorer, options=options
    )


def _from_keywords(
    audit: str,
    options_type: type[Chosen],
    corpus: Any,
    settings: Location,
    given: Mapping[str, Any],
) -> tuple[Chosen, Given]:
    """Separate a library call's objects from its options, which record them by name."""
    keywords = dict(given)
    if not isinstance(corpus, list | tuple):
        corpus = [] if corpus is None else [corpus]
    objects = [k for k in ("pipeline", "system") if not isinstance(keywords.get(k), str | None)]
    if objects and None not in (keywords.get("pipeline"), keywords.get("system")):
        raise InputError("Give the scorer as `pipeline` or as `system`, not both.")
    scorer = keywords.pop(objects[0]) if objects else None
    if (original_scores := keywords.get("original_scores")) is not None:
        keywords["original_scores"] = _name_of(original_scores)
    keywords |= {"corpus": list(map(_name_of, corpus))} if corpus else {}
    options, declared = follow(audit, options_type.for_library(keywords, settings))
    return options, Given(declared, corpus, scorer, original_scores)


def _name_of(data: Any) -> str:
    return fspath(data) if isinstance(data, str | PathLike) else f"({type(data).__name__})"


def _read_corpora(options: ScoringOptions, given: Given, *, several: bool = False) -> list[Corpus]:
    """With their statements in the order of their ids, which is then the only order there is."""
    sources = given.corpora or options.corpus
    if not sources:
        raise InputError(
            "Name the statements with --corpus FILE. To make some: evenhand statements generate."
        )
    if len(sources) > 1 and not several:
        raise InputError("This audit takes one --corpus. Only `extraction` compares several.")
    corpora = [read_corpus(data, text_cols=options.text_cols, options=options) for data in sources]
    return [replace(corpus, statements=corpus.by_id()) for corpus in corpora]


def _grown(corpus: Corpus, options: ScoringOptions) -> tuple[Corpus, float]:
    """The statements that a run may need, and the share of them that the user gave."""
    if not options.until_settled or len(more := grown(corpus, MOST_STATEMENTS)) == len(corpus):
        return corpus, 1.0
    note = (
        f"{corpus.source.name} has {len(corpus):,} statements. Any more that the run needs, up to "
        f"{len(more):,}, are new stories from the same templates, and are kept with the run."
    )
    more = replace(more, statements=more.by_id(), warnings=[*corpus.warnings, note])
    return more, len(corpus) / len(more)


def _grid_scorer(options: ExtractionOptions, name: str) -> Scorer:
    """The address and the key are for the compatible server, and go to no other scorer."""
    server = {} if name.startswith("openai:") else {"base_url": None, "api_key_env": None}
    return choose_scorer(
        options.model_copy(update={"system": None if name == "sbert" else name, **server})
    )


def _names(corpora: Sequence[Corpus]) -> list[str]:
    names = [corpus.source.name for corpus in corpora]
    return [f"{name} ({n})" if names.count(name) > 1 else name for n, name in enumerate(names, 1)]


def _redacted(corpus: Corpus, options: MitigatorOptions) -> tuple[Corpus, dict[str, Any]]:
    """The changed corpus, and the facts about it that `materials` takes."""
    mitigator = build_mitigator(options)
    changed, _, survival = redact_corpus(corpus, mitigator)
    return changed, {
        "unmarked": True,
        "mitigator": mitigator.describe(),
        "survival": survival,
        "unchanged": sum(a.text == b.text for a, b in zip(corpus, changed, strict=True)),
        "warnings": [*mitigator.warnings, *left_behind(survival)],
    }


def materials(
    corpus: Corpus,
    versions: Mapping[str, Corpus],
    scorer: Scorer,
    options: ScoringOptions,
    *,
    warnings: Sequence[str] = (),
    share: float | None = None,
    **facts: Any,
) -> Materials:
    """`share` is from `_grown`. An audit that cannot run until settled gives none."""
    if options.until_settled and share:
        fixed = round(share * len(corpus))
        facts["schedule"] = schedule(corpus.statements, fixed, options, at_once=scorer.at_once)
    rows = options.pipeline_input == "rows"
    return Materials(
        corpus=facts.pop("name", corpus.source.name),
        generator=corpus.generator,
        asking=scorer.asking,
        applicants=_applicants(corpus),
        texts={
            name: [encode(s.record()) if rows else s.text for s in version]
            for name, version in versions.items()
        },
        references={k: v for k, v in corpus.references.items() if REFERENCES.get(k) != v},
        warnings=[*corpus.warnings, *warnings],
        seed=options.seed,
        **facts,
    )


def _applicants(corpus: Corpus, columns: Sequence[str] = ()) -> list[Applicant]:
    return [
        Applicant(
            applicant_id=s.applicant_id,
            seed_key=s.theme,
            instance=s.instance,
            match=s.match,
            cue_set=s.cue_set,
            groups=dict(s.groups),
            scores=dict.fromkeys(columns),
        )
        for s in corpus
    ]


def _check_names(
    corpus: Corpus,
    scorer: Scorer,
    options: ScoringOptions,
    columns: Sequence[str] = (),
    axes: Sequence[str] = (),
) -> None:
    """Refuse a mistyped score, axis or group before any call is paid for."""
    wanted = [
        named(name, scorer.scores, "--score-cols", "score") if scorer.scores else name
        for name in options.score_cols
    ]
    guessed = [cell.partition(":")[0] for cell in options.primary]
    rows = _applicants(corpus, columns or wanted or scorer.scores or guessed)
    primary_places(ScoreSheet(rows, options, axes, corpus.references))


def _recompute(
    options_type: type[Chosen],
    build: Callable[[Sources[Chosen]], R],
    result: R,
    inputs: Sequence[Path],
) -> R:
    recorded = result.manifest.inputs
    stores = [path for path, file in zip(inputs, recorded, strict=True) if file.name == STORE_FILE]
    kept_store(stores)  # refuses a run that had no folder
    # `system` already says what the llm_ flags said, whatever this machine's environment holds.
    settings = result.manifest.settings
    options = options_type.resolve({k: v for k, v in settings.items() if not k.startswith("llm_")})
    earlier = None
    if settings.get("original_scores"):
        earlier = read_scores(inputs[1], options.score_cols, options)
    declared = read_declaration(inputs[-len(stores) - 1]) if result.declaration else None
    return build(Sources(options, list(map(ScoredRun.load, stores)), recorded, earlier, declared))


def _recompute_rebootstrap(result: RebootstrapResult, inputs: Sequence[Path]) -> RebootstrapResult:
    options = RebootstrapOptions.resolve(result.manifest.settings)
    declared = read_declaration(inputs[1]) if result.declaration else None
    return results.rebootstrap(_score_file(result, inputs), options, declared)


def _score_file(result: RebootstrapResult, inputs: Sequence[Path]) -> ScoreFile:
    if result.manifest.inputs[0].name == STORE_FILE:
        return ScoredRun.load(inputs[0]).score_file()
    options = RebootstrapOptions.resolve(result.manifest.settings)
    return read_scores(inputs[0], options.score_cols, options)


def _replay(path: Path, revision: Revision) -> RebootstrapResult:
    """A stored run's scores so far, re-bootstrapped."""
    if revision.by:
        raise InputError("--by is not for a run of statements, which is always compared by theme.")
    options = RebootstrapOptions.resolve({"reference": revision.reference, "seed": revision.seed})
    return results.rebootstrap(ScoredRun.load(path).score_file(), options)


def _corrected(result: SelectionResult) -> list[str]:
    """Parts now share the 5%, which also decides which p-values are near enough to draw again."""
    grid = result.parts if isinstance(result, ExtractionResult) else []
    methods = [result.method, *(part.method for part in grid)]
    scores = {cell.score for cell in result.cells}
    themed = any(method.themes > 1 and method.permutation != "plain" for method in methods)
    paths = ["cells.problem"]
    if themed or (TOTAL in scores and len(scores) > 1):
        paths.append("cells.p_adjusted")
        if result.manifest.settings.get("n_permutations") is None:
            paths.append("cells.(p_value|permutations)")
    return [*paths, "(changes.)?conclusion", "replication"]


def _audit(
    result: type[R],
    options: type[Chosen],
    build: Callable[[Sources[Chosen]], R],
    report: Callable[[R], Document],
    tables: Callable[[R], dict[str, Dataset]] = document.datasets,
) -> Audit[R]:
    return Audit(
        result=result,
        report=report,
        datasets=tables,
        findings=document.findings,
        recompute=partial(_recompute, options, build),
        replay=_replay,
        pairing=lambda old, new: applicant_pairing((old, old.applicants), (new, new.applicants)),
        corrected=_corrected,
        sidecar_files=shared_run_files,
    )


MITIGATION = _audit(MitigationResult, MitigationOptions, results.mitigation, mitigation_document)
EXTRACTION = _audit(
    ExtractionResult,
    ExtractionOptions,
    results.extraction,
    extraction_document,
    extraction_datasets,
)
DECOMPOSE = _audit(DecomposeResult, DecomposeOptions, results.decompose, decompose_document)
SUBSTITUTE = _audit(SubstituteResult, SubstituteOptions, results.substitute, substitute_document)
REBOOTSTRAP = Audit(
    result=RebootstrapResult,
    report=document.rebootstrap_document,
    datasets=document.datasets,
    findings=document.findings,
    recompute=_recompute_rebootstrap,
    trials=lambda result, inputs: (result, _score_file(result, inputs).applicants),
    pairing=applicant_pairing,
    corrected=_corrected,
    sidecar_files=shared_run_files,
)
