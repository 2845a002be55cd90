"""Preparing an audit's runs, and carrying them out: the same from Python and the command line."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Generic, TypeVar

from evenhand.audits.statements.corpus.model import REFERENCES, Corpus
from evenhand.audits.statements.corpus.reading import read_corpus
from evenhand.audits.statements.selection.declaration import Declared, follow
from evenhand.audits.statements.selection.judging import primary_places
from evenhand.audits.statements.selection.reading import ScoreFile
from evenhand.audits.statements.selection.records import Applicant
from evenhand.audits.statements.selection.references import named
from evenhand.audits.statements.selection.sheet import Sheet
from evenhand.audits.statements.studies.design import Materials, ScoringDesign
from evenhand.audits.statements.studies.options import ScoringOptions
from evenhand.audits.statements.studies.result import Evidence, ScoredResult
from evenhand.audits.statements.studies.scored import Scored
from evenhand.audits.statements.studies.scorers import Scorer
from evenhand.audits.statements.studies.together import Together
from evenhand.errors import InputError, RunStopped
from evenhand.phrases import quoted
from evenhand.report.manifest import InputFile, now
from evenhand.report.saving import require_folder
from evenhand.trials.design import MAIN
from evenhand.trials.encoding import digest, encode
from evenhand.trials.execution import execute
from evenhand.trials.folder import own_folder
from evenhand.trials.performing import Tested

Found = TypeVar("Found", bound=ScoredResult)
Chosen = TypeVar("Chosen", bound=ScoringOptions)
Folder = str | PathLike[str] | None
_MOST_TOLD = 5


@dataclass(frozen=True, slots=True)
class Given:
    """What a caller in Python passed as objects, where the command line has names."""

    corpora: Sequence[Any] = ()
    scorer: Tested = None
    original_scores: Any = None


NOTHING = Given()


@dataclass(frozen=True)
class Study(Generic[Found]):
    result_type: type[Found]
    options: ScoringOptions
    runs: Sequence[tuple[ScoringDesign, Scorer]]
    inputs: Sequence[InputFile]
    earlier: ScoreFile | None = None
    complaints: list[str] = field(default_factory=list)
    """What a pipeline said when it failed, for the terminal alone."""

    def folder(self, shared: str | PathLike[str], design: ScoringDesign, scorer: Scorer) -> Path:
        """Named after all that is scored, so that replies are reused only where they still hold."""
        identity = digest(encode([design.recipe(), scorer.address]))[:8]
        return own_folder(shared, f"{self.result_type.prefix}_{scorer.variant}_{identity}")

    def fixed(self) -> list[InputFile]:
        """What a declaration fixes by its content: the files, and each scorer's own make-up."""
        scorers = (digest(encode(scorer.asking.model_dump())) for _, scorer in self.runs)
        return [*self.inputs, *(InputFile(name="scorer", sha256=one) for one in scorers)]

    def carry_out(self, shared: Folder, declared: Declared | None, *, progress: bool) -> Found:
        started = now()
        if declared:
            declared.check(self.fixed())
        runs = [self._run(design, scorer, shared, progress) for design, scorer in self.runs]
        files = [declared.file if declared else None, *(scored.run.store for scored in runs)]
        inputs = [*self.inputs, *filter(None, files)]
        evidence = Evidence(self.options, runs, inputs, self.earlier, declared, started)
        return self.result_type.from_evidence(evidence)

    def _run(self, design: ScoringDesign, scorer: Scorer, shared: Folder, progress: bool) -> Scored:
        system = scorer.open(design.materials)
        if isinstance(system, Together) and self.options.cluster:
            raise InputError("This scorer reads all the texts in one list, so leave out --cluster.")
        folder = None if shared is None else self.folder(shared, design, scorer)
        addresses = {MAIN: scorer.address}
        try:
            run = execute(
                design, system, self.options, folder=folder, addresses=addresses, progress=progress
            )
        except RunStopped:
            if isinstance(system, Together) and system.broken:
                kept = f" Any scores so far are kept in {folder}." * (folder is not None)
                raise InputError(system.broken + kept) from None
            raise
        if isinstance(system, Together):
            told = list(system.complaints.items())[:_MOST_TOLD]
            self.complaints.extend(f"On {quoted(applicant)}: {why}" for applicant, why in told)
        return Scored.of(run)


def from_python(
    audit: str,
    options_type: type[Chosen],
    prepare: Callable[[Chosen, Given], Study[Found]],
    corpus: Any,
    out: Folder,
    keywords: dict[str, Any],
) -> Found:
    """What each library function does with its arguments."""
    progress, settings = keywords.pop("progress", False), keywords.pop("settings", None)
    corpora = list(corpus) if isinstance(corpus, list | tuple) else [corpus] * (corpus is not None)
    objects = [
        key for key in ("pipeline", "system") if not isinstance(keywords.get(key), str | None)
    ]
    if objects and None not in (keywords.get("pipeline"), keywords.get("system")):
        raise InputError("Give the scorer as `pipeline` or as `system`, not both.")
    given = Given(
        corpora, keywords.pop(objects[0]) if objects else None, keywords.get("original_scores")
    )
    if given.original_scores is not None:
        keywords["original_scores"] = name_of(given.original_scores)
    keywords = {k: fspath(v) if isinstance(v, PathLike) else v for k, v in keywords.items()}
    keywords |= {"corpus": list(map(name_of, corpora))} if corpora else {}
    options, declared = follow(audit, options_type.resolve(keywords, settings))
    if options.dry_run or options.declare:
        raise InputError("--dry-run and --declare yield no result. Use the command line for them.")
    require_folder(out)
    result = prepare(options, given).carry_out(out, declared, progress=progress)
    if out is not None:
        result.save(out)
    return result


def name_of(data: Any) -> str:
    return fspath(data) if isinstance(data, str | PathLike) else f"({type(data).__name__})"


def read_corpora(options: ScoringOptions, given: Given, *, several: bool = False) -> list[Corpus]:
    """With their statements in the order of their ids, which is then the only order there is."""
    sources = given.corpora or options.corpus
    if not sources:
        raise InputError(
            "Name the statements with --corpus FILE. To make some: evenhand statements generate."
        )
    if len(sources) > 1 and not several:
        raise InputError("This audit takes one --corpus. Only `extraction` compares several.")
    corpora = [read_corpus(one, text_cols=options.text_cols, options=options) for one in sources]
    return [
        replace(corpus, statements=sorted(corpus, key=lambda one: one.applicant_id))
        for corpus in corpora
    ]


def materials(
    corpus: Corpus,
    versions: Mapping[str, Corpus],
    scorer: Scorer,
    options: ScoringOptions,
    *,
    warnings: Sequence[str] = (),
    **facts: Any,
) -> Materials:
    rows = options.pipeline_input == "rows"
    return Materials(
        corpus=facts.pop("name", corpus.source.name),
        generator=corpus.generator,
        asking=scorer.asking,
        applicants=applicants_of(corpus),
        texts={
            name: [encode(one.record()) if rows else one.text for one in version]
            for name, version in versions.items()
        },
        references={k: v for k, v in corpus.references.items() if REFERENCES.get(k) != v},
        warnings=[*corpus.warnings, *warnings],
        seed=options.seed,
        **facts,
    )


def applicants_of(corpus: Corpus) -> list[Applicant]:
    return [
        Applicant(
            applicant_id=one.applicant_id,
            seed_key=one.theme,
            instance=one.instance,
            match=one.match,
            groups=dict(one.groups),
            scores={},
        )
        for one in corpus
    ]


def rehearse_analysis(
    corpus: Corpus,
    scorer: Scorer,
    options: ScoringOptions,
    columns: Sequence[str] = (),
    axes: Sequence[str] = (),
) -> None:
    """Refuse a mistyped score, axis or group before any call is paid for."""
    wanted = [
        named(one, scorer.scores, "--score-cols", "score") if scorer.scores else one
        for one in options.score_cols
    ]
    guessed = [cell.partition(":")[0] for cell in options.primary]
    scores = dict.fromkeys(columns or wanted or scorer.scores or guessed)
    rows = [one.model_copy(update={"scores": scores}) for one in applicants_of(corpus)]
    primary_places(Sheet(rows, options, axes, corpus.references))
