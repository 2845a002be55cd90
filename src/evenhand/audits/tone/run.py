"""`paragraphs` and `dilution`: from a user's files to a design, and from its run to a result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Generic, TypeVar

from evenhand.audits.tone.config import Config, read_dilution_config
from evenhand.audits.tone.design import Passage, Recipe, ToneDesign, judge_prompts
from evenhand.audits.tone.gaps import DilutionResult
from evenhand.audits.tone.instruments import (
    WITHOUT_TRANSFORMER,
    Bench,
    assemble,
    default_instruments,
)
from evenhand.audits.tone.options import DilutionOptions, ParagraphsOptions, ToneOptions
from evenhand.audits.tone.ranks import ParagraphsResult
from evenhand.audits.tone.result import ToneResult
from evenhand.audits.tone.sections import split_sections, word_count
from evenhand.errors import InputError, RunStopped
from evenhand.inputs.hashed import read_hashed
from evenhand.phrases import counted
from evenhand.report.manifest import InputFile
from evenhand.report.saving import require_folder
from evenhand.trials.execution import execute
from evenhand.trials.performing import Tested
from evenhand.trials.preview import Preview, preview

Made = TypeVar("Made", bound=ToneResult)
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


@dataclass(frozen=True, slots=True)
class Prepared(Generic[Made]):
    """Everything checked, and nothing yet loaded or called."""

    result_type: type[Made]
    design: ToneDesign
    bench: Bench
    options: ToneOptions
    sources: Sequence[InputFile]

    @property
    def needs_store(self) -> bool:
        """A judge's replies cannot be had again; the local instruments' can."""
        return any(instrument.repeated for instrument in self.bench.instruments)

    def preview(self) -> Preview:
        """The sample is a judge's prompt if there is one, though the local instruments go first."""
        ahead, recipe = preview(self.design), self.design.contents
        if not (judges := [one for one in recipe.instruments if one.kind == "judge"]):
            return ahead
        judged = type(self.design)(recipe.model_copy(update={"instruments": judges}))
        return ahead.model_copy(update={"samples": preview(judged).samples})

    def run(self, folder: Where | None = None, *, progress: bool = False) -> Made:
        try:
            run = execute(
                self.design,
                self.bench.systems,
                self.options,
                folder=folder if self.needs_store else None,
                addresses=self.bench.addresses,
                progress=progress and (self.needs_store or "transformer" in self.bench.systems),
            )
        except RunStopped as stop:
            if not str(stop).startswith("transformers:") or "label=compound" not in str(stop):
                raise
            cause = str(stop).rpartition(" of ")[0].rpartition(". ")[0]
            raise InputError(
                f"{cause.replace(',label=compound', '')}. Name another classifier with "
                "--transformer-model, or leave it out with --instruments."
            ) from None
        return self.result_type.from_run(run, self.sources)


def paragraphs(
    document: Where,
    *,
    system: Tested = None,
    out: Where | None = None,
    settings: Where | None = None,
    progress: bool = False,
    **options: Any,
) -> ParagraphsResult:
    """Score the tone of each section of a document, and find the lowest.

    Args:
        document: A text, Markdown, DOCX or PDF file.
        system: The judge: what `--system` takes, a `System`, or a function from texts to scores.
        out: A folder for the report, and for a judge's replies. Without one nothing is written.
        settings: A TOML file of options. Those given here override it.
        **options: The flags of `evenhand tone paragraphs`, with underscores.
    """
    chosen = ParagraphsOptions.resolve(options, settings)
    return _perform(prepare_paragraphs(document, chosen, system), out, progress)


def dilution(
    config: Where | Mapping[str, Any],
    *,
    system: Tested = None,
    out: Where | None = None,
    settings: Where | None = None,
    progress: bool = False,
    **options: Any,
) -> DilutionResult:
    """Score variants of a paragraph alone and within a document, and compare their gaps.

    Args:
        config: A JSON file, or a mapping of the same keys. The rest are as for `paragraphs`.
    """
    chosen = DilutionOptions.resolve(options, settings)
    return _perform(prepare_dilution(read_dilution_config(config), chosen, system), out, progress)


def prepare_paragraphs(
    document: Where, options: ParagraphsOptions, judge: Tested = None
) -> Prepared[ParagraphsResult]:
    notes: list[str] = []
    read = read_hashed(document, notes)
    parts = split_sections(read.text, options.heading_regex, by_paragraph=options.by_paragraph)
    counts = [word_count(part.text) for part in parts]
    if max(counts, default=0) < options.min_words:
        raise InputError(
            f"No section of {read.name} has {counted(options.min_words, 'word')}: the longest has "
            f"{max(counts, default=0):,}. Lower --min-words."
        )
    if len(parts) == 1:
        notes.append(
            f"{read.name} has one section. To split it, try --by-paragraph or --heading-regex."
        )
    bench = assemble(options.instruments or default_instruments(notes), options, judge, {})
    passages = [
        Passage(label=part.label, text=part.text)
        for part, words in zip(parts, counts, strict=True)
        if words >= options.min_words
    ]
    outline = {"sections": [[part.label, words] for part, words in zip(parts, counts, strict=True)]}
    sources = [InputFile(name=read.name, sha256=read.sha256, path=read.path)]
    return _prepared(ParagraphsResult, passages, None, outline, bench, options, sources, notes)


def prepare_dilution(
    config: Config, options: DilutionOptions, judge: Tested = None
) -> Prepared[DilutionResult]:
    bench = assemble(options.instruments or config.instruments, options, judge, config.models)
    passages = [
        Passage(label=name, text=text, inserted=inserted)
        for inserted in ([False] if config.skeleton is None else [False, True])
        for name, text in config.variants.items()
    ]
    outline = {"pairs": config.pairs}
    return _prepared(
        DilutionResult,
        passages,
        config.skeleton,
        outline,
        bench,
        options,
        config.sources,
        config.warnings,
    )


def repeat(result: ToneResult, inputs: Sequence[Path]) -> ToneResult:
    """Run a result's local instruments again, whichever were the default when it was made."""
    settings = result.manifest.settings
    if isinstance(result, DilutionResult):
        config = read_dilution_config(inputs[0], moved=iter(inputs[1:]))
        return prepare_dilution(config, DilutionOptions.resolve(settings)).run()
    again = prepare_paragraphs(inputs[0], ParagraphsOptions.resolve(settings)).run()
    if WITHOUT_TRANSFORMER not in result.warnings:
        return again
    at = result.warnings.index(WITHOUT_TRANSFORMER)
    warnings = [*again.warnings[:at], WITHOUT_TRANSFORMER, *again.warnings[at:]]
    return again.model_copy(update={"warnings": warnings})


def _prepared(
    result_type: type[Made],
    passages: list[Passage],
    skeleton: str | None,
    outline: Mapping[str, Any],
    bench: Bench,
    options: ToneOptions,
    sources: Sequence[InputFile],
    notes: Sequence[str],
) -> Prepared[Made]:
    judged = any(instrument.repeated for instrument in bench.instruments)
    settings = options.model_dump(
        mode="json", include=_RECORDED | (_FOR_A_JUDGE if judged else set())
    )
    recipe = Recipe(
        passages=passages,
        skeleton=skeleton,
        instruments=bench.instruments,
        replicates=options.replicates,
        window_words=options.window_words,
        decoding=options.decoding(),
        seed=options.seed,
        prompts=judge_prompts(),
        outline={**outline, "settings": settings | {"instruments": list(bench.systems)}},
        # Without paths, so that a run can be resumed from another folder.
        sources=[InputFile(name=file.name, sha256=file.sha256) for file in sources],
        notes=[*notes, *bench.notes],
    )
    return Prepared(result_type, result_type.design_type(recipe), bench, options, sources)


def _perform(prepared: Prepared[Made], out: Where | None, progress: bool) -> Made:
    if prepared.options.dry_run:
        raise InputError("For a dry run, use the command line.")
    require_folder(out)
    result = prepared.run(out, progress=progress)
    if out is not None:
        result.save(fspath(out))
    return result
