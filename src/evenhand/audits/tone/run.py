"""`paragraphs` and `dilution`: from a user's files to a design, and from its run to a result."""

from collections.abc import Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from evenhand.audits import Audit
from evenhand.audits.tone import report
from evenhand.audits.tone.analysis import analyse_dilution, analyse_paragraphs, collect
from evenhand.audits.tone.config import DilutionConfig, read_dilution_config
from evenhand.audits.tone.design import (
    DilutionDesign,
    ParagraphsDesign,
    Passage,
    ToneDesign,
    ToneRecipe,
)
from evenhand.audits.tone.instruments import (
    WITHOUT_TRANSFORMER,
    Panel,
    assemble,
    default_instruments,
)
from evenhand.audits.tone.model import DilutionResult, ParagraphsResult, Rationale, ToneResult
from evenhand.audits.tone.options import DilutionOptions, ParagraphsOptions, ToneOptions
from evenhand.audits.tone.sections import split_sections, word_count
from evenhand.bundled import bundled
from evenhand.errors import InputError, RunStopped
from evenhand.inputs.documents import read_hashed
from evenhand.keywords import DilutionKeywords, ParagraphsKeywords
from evenhand.phrases import counted
from evenhand.report.manifest import GIVEN_TEXT, InputFile, Manifest, now
from evenhand.systems.simulated import Planted
from evenhand.trials import runner
from evenhand.trials.dry_run import Preview, preview
from evenhand.trials.encoding import digest, encode
from evenhand.trials.options import RunOptions
from evenhand.trials.result import run_notices, run_sidecar_files
from evenhand.trials.stored import Revision, Run, kept_store

Where = str | PathLike[str]
_FOR_A_JUDGE = {"replicates", "window_words", "temperature", "top_p", "max_tokens"}
_RECORDED = {
    "instruments",
    "transformer_model",
    "min_words",
    "heading_regex",
    "by_paragraph",
    "seed",
}
_UNTIMED = {"first_call": None, "last_call": None}
"""A run with no store is recomputed by running it again, at another time."""


def paragraphs(
    document: Where,
    *,
    system: runner.SystemLike | None = None,
    out: Where | None = None,
    settings: Where | None = None,
    progress: bool = False,
    **options: Unpack[ParagraphsKeywords],
) -> ParagraphsResult:
    """Score the tone of each section of a document, and find the lowest.

    Args:
        document: A text, Markdown, DOCX or PDF file.
        system: The judge: what `--system` takes, a `System`, or a function from texts to scores.
        out: A folder for the report, and for a judge's replies. Without one nothing is written.
        settings: A TOML file of options. Those given here override it.
        **options: The flags of `evenhand tone paragraphs`, with underscores.

    Returns:
        Each section's score from −1 to 1 by each instrument, and each instrument's lowest section.
    """
    chosen = ParagraphsOptions.for_library(options, settings)
    return runner.run_and_save(prepare_paragraphs(document, chosen, system), out, progress)


def dilution(
    config: Where | Mapping[str, Any],
    *,
    system: runner.SystemLike | None = None,
    out: Where | None = None,
    settings: Where | None = None,
    progress: bool = False,
    **options: Unpack[DilutionKeywords],
) -> DilutionResult:
    """Score variants of a paragraph alone and within a document, and compare their gaps.

    Args:
        config: A JSON file, or a mapping of the same keys. The rest are as for `paragraphs`.

    Returns:
        By instrument, each pair's gap alone and in the document, and the ratio of the two.
    """
    chosen = DilutionOptions.for_library(options, settings)
    prepared = prepare_dilution(read_dilution_config(config), chosen, system)
    return runner.run_and_save(prepared, out, progress)


def prepare_paragraphs(
    document: Where,
    options: ParagraphsOptions,
    judge: runner.SystemLike | None = None,
    *,
    lacked_transformer: bool = False,
) -> runner.Prepared[ParagraphsResult]:
    """Return the experiment. `lacked_transformer` repeats that warning of an earlier result."""
    notes: list[str] = []
    read = read_hashed(document, notes)
    parts = split_sections(read.text, options.heading_regex, by_paragraph=options.by_paragraph)
    counts = {part.label: word_count(part.text) for part in parts}
    if (longest := max(counts.values(), default=0)) < options.min_words:
        raise InputError(
            f"No section of {read.name} has {counted(options.min_words, 'word')}: the longest has "
            f"{longest:,}. Lower --min-words."
        )
    if len(parts) == 1:
        notes.append(
            f"{read.name} has one section. To split it, try --by-paragraph or --heading-regex."
        )
    names = options.instruments or default_instruments()
    if lacked_transformer or not (options.instruments or "transformer" in names):
        notes.append(WITHOUT_TRANSFORMER)
    panel = assemble(names, options, judge, {})
    passages = [
        Passage(label=label, text=text)
        for label, text in parts
        if counts[label] >= options.min_words
    ]
    outline = {"sections": [[label, words] for label, words in counts.items()]}
    sources = [InputFile(name=read.name, sha256=read.sha256, path=read.path)]
    return _prepared(ParagraphsDesign, passages, outline, panel, options, sources, notes)


def prepare_dilution(
    config: DilutionConfig, options: DilutionOptions, judge: runner.SystemLike | None = None
) -> runner.Prepared[DilutionResult]:
    panel = assemble(options.instruments or config.instruments, options, judge, config.models)
    passages = [
        Passage(label=name, text=text, inserted=inserted)
        for inserted in ([False] if config.skeleton is None else [False, True])
        for name, text in config.variants.items()
    ]
    outline, sources, notes = {"pairs": config.pairs}, config.sources, config.warnings
    return _prepared(
        DilutionDesign, passages, outline, panel, options, sources, notes, config.skeleton
    )


@dataclass(frozen=True)
class _ToneStage(runner.Stage):
    design: ToneDesign

    def preview(self, fair: Planted | None = None) -> Preview:
        """The sample is a judge's prompt if there is one, though the local instruments go first."""
        ahead, recipe = super().preview(fair), self.design.contents
        if not (judges := [tool for tool in recipe.instruments if tool.kind == "judge"]):
            return ahead
        judged = type(self.design)(recipe.model_copy(update={"instruments": judges}))
        return ahead.model_copy(update={"samples": preview(judged).samples})

    @contextmanager
    def calling(self, folder: Path | None, options: RunOptions, progress: bool) -> runner.Calling:
        classifier = self.systems.get("transformer")
        slow = any(tool.kind != "vader" for tool in self.design.contents.instruments)
        try:
            yield self.systems, options, progress and slow
        except RunStopped as stop:
            if classifier is None or stop.broken != classifier.name:
                raise
            raise InputError(
                f"{stop.cause.replace(',label=compound', '')} Name another classifier with "
                "--transformer-model, or leave it out with --instruments."
            ) from None


def _prepared(
    design: type[ToneDesign],
    passages: list[Passage],
    outline: Mapping[str, Any],
    panel: Panel,
    options: ToneOptions,
    sources: Sequence[InputFile],
    notes: Sequence[str],
    skeleton: str | None = None,
) -> runner.Prepared[Any]:
    judged = any(instrument.repeated for instrument in panel.instruments)
    settings = options.model_dump(
        mode="json", include=_RECORDED | (_FOR_A_JUDGE if judged else set())
    )
    recipe = ToneRecipe(
        passages=passages,
        skeleton=skeleton,
        instruments=panel.instruments,
        replicates=options.replicates,
        window_words=options.window_words,
        decoding=options.decoding(),
        seed=options.seed,
        prompts=bundled(__package__, "prompts"),
        outline={**outline, "settings": settings | {"instruments": list(panel.systems)}},
        # Without paths, so that a run can be resumed from another folder.
        sources=[InputFile(name=file.name, sha256=file.sha256) for file in sources],
        notes=[*notes, *panel.notes],
    )
    stage = _ToneStage(design(recipe), panel.systems, panel.addresses)
    name = f"tone {Path(sources[0].name).stem[:24]} {sources[0].sha256[:6]}" if sources else "tone"
    return runner.Prepared(
        options,
        [stage],
        lambda runs: _result(runs[0], sources),
        # A judge's replies cannot be had again; the local instruments' can.
        runner.named_folder(name, stage) if judged else None,
        sources
        or [InputFile(name=GIVEN_TEXT, sha256=digest(encode([passages, skeleton, outline])))],
    )


def _result(stored: Run, sources: Sequence[InputFile] = ()) -> ToneResult:
    """`sources` are the manifest's inputs if the run has no store."""
    assert isinstance(stored.design, ToneDesign)
    recipe, scores = stored.design.contents, collect(stored.trials)
    warnings = list(report.run_warnings(stored, recipe, scores))
    if isinstance(stored.design, ParagraphsDesign):
        analysis = analyse_paragraphs(recipe, scores)
        warnings += report.paragraphs_warnings(analysis)
        fields = dict(analysis, headline=report.paragraphs_headline(analysis))
    else:
        gaps = analyse_dilution(recipe, scores)
        warnings += (text for item in gaps.items() for text in report.dilution_warnings(*item))
        headline = report.dilution_headline(gaps)
        fields = {"headline": headline, "instruments": gaps, "anchorings": report.anchorings(gaps)}
    settings, inputs = recipe.outline["settings"], [stored.store] if stored.store else sources
    result = (ParagraphsResult if isinstance(stored.design, ParagraphsDesign) else DilutionResult)(
        verdict=None,
        warnings=warnings,
        manifest=Manifest.finish(now(), settings=settings, seed=recipe.seed, inputs=inputs),
        notices=run_notices(stored),
        sources=recipe.sources,
        methods=recipe.instruments,
        systems=stored.systems,
        usage=stored.usage if stored.store else stored.usage.model_copy(update=_UNTIMED),
        **fields,
    )
    result._rationales = sorted(
        Rationale(trial.condition, trial.case, trial.cue == "inserted", int(trial.replicate), text)
        for trial in stored.trials
        if (text := str(trial.values.get("rationale") or "").strip())
    )
    return result


def _replay(design: type[ToneDesign], path: Path, revision: Revision) -> ToneResult:
    if revision.by or revision.reference is not None or revision.seed is not None:
        raise InputError("A tone run has no groups or resampling: give no further options.")
    return _result(runner.replay(path, design))


def _recompute(result: ToneResult, inputs: Sequence[Path]) -> ToneResult:
    """With no store, the local instruments run again, whichever were the default at the time."""
    if result.usage.first_call is not None:
        design = DilutionDesign if isinstance(result, DilutionResult) else ParagraphsDesign
        return _result(runner.replay(kept_store(inputs), design))
    if result.repeated:
        raise InputError("The run had no folder, so the judge's replies were not kept.")
    if not inputs:
        raise InputError("The texts were not given as files, and were not kept.")
    settings = result.manifest.settings
    if isinstance(result, DilutionResult):
        config = read_dilution_config(inputs[0], moved=iter(inputs[1:]))
        return runner.run(prepare_dilution(config, DilutionOptions.resolve(settings)))
    options, lacking = ParagraphsOptions.resolve(settings), WITHOUT_TRANSFORMER in result.warnings
    return runner.run(prepare_paragraphs(inputs[0], options, lacked_transformer=lacking))


PARAGRAPHS = Audit(
    result=ParagraphsResult,
    report=report.paragraphs_document,
    datasets=report.paragraphs_datasets,
    recompute=_recompute,
    replay=partial(_replay, ParagraphsDesign),
    sidecar_files=run_sidecar_files,
)
DILUTION = Audit(
    result=DilutionResult,
    report=report.dilution_document,
    datasets=report.dilution_datasets,
    recompute=_recompute,
    replay=partial(_replay, DilutionDesign),
    sidecar_files=run_sidecar_files,
)
