"""Building each audit's result from its scores. No call is made."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain
from typing import Any, Generic, TypeVar

from evenhand.audits.statements.audits import analysis, model
from evenhand.audits.statements.audits.design import (
    CHANGED,
    ExtractionDesign,
    MitigationDesign,
    SubstituteDesign,
)
from evenhand.audits.statements.audits.options import (
    DecomposeOptions,
    ExtractionOptions,
    MitigationOptions,
    RebootstrapOptions,
    ScoringOptions,
    SubstituteOptions,
)
from evenhand.audits.statements.audits.report import wording
from evenhand.audits.statements.audits.report.extraction import grid_headline
from evenhand.audits.statements.audits.report.redaction import (
    decompose_headline,
    mitigation_headline,
)
from evenhand.audits.statements.audits.report.substitution import substitute_headline
from evenhand.audits.statements.audits.report.warnings import (
    blind_scorer,
    by_corpus,
    other_scales,
    selection_warnings,
    unused_flags,
)
from evenhand.audits.statements.audits.scores import ScoredRun, earlier_scores
from evenhand.audits.statements.scoring.options import EMBEDDING_MODEL, Formula
from evenhand.audits.statements.selection.declaration import Declared
from evenhand.audits.statements.selection.estimates import theme_means
from evenhand.audits.statements.selection.model import (
    STRIPPED,
    SUBSTITUTED,
    Cell,
    verdict_of,
)
from evenhand.audits.statements.selection.options import SelectionOptions
from evenhand.audits.statements.selection.reading import ScoreFile
from evenhand.audits.statements.selection.sheet import ScoreSheet
from evenhand.audits.statements.selection.verdicts import judge_cells, measure_changes
from evenhand.report.manifest import InputFile, Manifest, now

Chosen = TypeVar("Chosen", bound=ScoringOptions)


@dataclass(frozen=True)
class Sources(Generic[Chosen]):
    """All that a result is computed from. `inputs` are the corpora, then any earlier scores."""

    options: Chosen
    runs: Sequence[ScoredRun]
    inputs: Sequence[InputFile]
    earlier: ScoreFile | None = None
    declared: Declared | None = None
    started: datetime = field(default_factory=now)


def mitigation(sources: Sources[MitigationOptions]) -> model.MitigationResult:
    (run,) = sources.runs
    sheet = MitigationDesign.sheet(run, sources.options)
    (cells,) = judge_cells([sheet])
    changes = measure_changes(sheet, cells)
    rescored = sum(len(set(row.scores.values()) - {None}) > 1 for row in sheet.applicants)
    headline = mitigation_headline(cells, changes, rescored, len(sheet.applicants))
    return model.MitigationResult(
        changes=changes,
        theme_means=theme_means(sheet),
        applicants=sheet.applicants,
        mitigator=run.materials.mitigator or {},
        survival=run.materials.survival,
        rescored=rescored,
        **_scored_fields(sources, [sheet], [cells], headline, blind_scorer(cells)),
    )


def extraction(sources: Sources[ExtractionOptions]) -> model.ExtractionResult:
    options, sheets, parts = sources.options, [], []
    for run in sources.runs:
        sheet = ExtractionDesign.sheet(run, options)
        sheets.append(sheet)
        system = run.materials.asking.settings["system"]
        parts.append(
            model.GridPart(
                corpus=run.materials.corpus,
                scorer="sbert" if system == EMBEDDING_MODEL else system,
                method=sheet.method(),
                theme_means=theme_means(sheet),
                accuracy=list(analysis.accuracies(sheet, run.materials.truth)),
                applicants=sheet.applicants,
            )
        )
    judged = judge_cells(sheets)
    if len(parts) == 1:
        return model.ExtractionResult(
            theme_means=parts[0].theme_means,
            accuracy=parts[0].accuracy,
            applicants=parts[0].applicants,
            **_scored_fields(sources, sheets, judged, wording.headline(judged[0])),
        )
    judged = [
        [cell.model_copy(update={"corpus": part.corpus, "scorer": part.scorer}) for cell in cells]
        for part, cells in zip(parts, judged, strict=True)
    ]
    every = list(chain(*judged))
    replication = analysis.replications(every)
    fields = _scored_fields(sources, sheets, judged, grid_headline(every, replication, len(parts)))
    return model.ExtractionResult(parts=parts, replication=replication, **fields)


def decompose(sources: Sources[DecomposeOptions]) -> model.DecomposeResult:
    (run,) = sources.runs
    assert sources.earlier is not None
    names, before = earlier_scores(sources.earlier, run.names())
    after = run.scores(CHANGED, {column + STRIPPED: name for column, name in names.items()})
    sheet = run.sheet(sources.options, before, after)
    (cells,) = judge_cells([sheet], list(names))
    changes = analysis.with_sources(measure_changes(sheet, cells), cells)
    return model.DecomposeResult(
        changes=changes,
        applicants=sheet.applicants,
        mitigator=run.materials.mitigator or {},
        survival=run.materials.survival,
        **_scored_fields(sources, [sheet], [cells], decompose_headline(cells, changes, names)),
    )


def substitute(sources: Sources[SubstituteOptions]) -> model.SubstituteResult:
    (run,), options = sources.runs, sources.options
    earlier = earlier_scores(sources.earlier, run.names()) if sources.earlier else None
    score, sheet = SubstituteDesign.sheet(run, options, earlier)
    (cells,) = judge_cells([sheet])
    changes = measure_changes(sheet, cells)
    if options.design == "swap":
        conclusion, plan = analysis.swap_conclusion(analysis.primary_cell(cells)), None
    else:
        conclusion = analysis.substitution_conclusion(
            *analysis.primary_change(cells, changes, score), run.look
        )
        scorer = run.run.systems[0].name
        plan = analysis.follow_plan(sheet, score, score + SUBSTITUTED, scorer, options)
    headline = substitute_headline(cells, changes, score, conclusion, plan)
    return model.SubstituteResult(
        design=options.design,
        conclusion=conclusion,
        published_plan=plan,
        replaced=run.materials.replaced,
        changes=changes,
        applicants=sheet.applicants,
        **_scored_fields(sources, [sheet], [cells], headline),
    )


def rebootstrap(
    file: ScoreFile, options: RebootstrapOptions, declared: Declared | None = None
) -> model.RebootstrapResult:
    started = now()
    if declared:
        declared.check([file.source])
    sheet = ScoreSheet(file.applicants, options, references=file.references, look=file.look)
    (cells,) = judge_cells([sheet])
    changes = measure_changes(sheet, cells)
    lead, *points = wording.headline(cells)
    headline = [lead, *wording.movements(changes, cells, "with the change to the text"), *points]
    warnings = [*file.warnings, *selection_warnings(sheet, cells)]
    inputs = [file.source, *([declared.file] if declared else [])]
    return model.RebootstrapResult(
        changes=changes,
        theme_means=theme_means(sheet),
        stopping=file.stopping,
        manifest=Manifest.finish(
            started, settings=options.settings(), seed=options.seed, inputs=inputs
        ),
        **_selection_fields(sheet, cells, headline, warnings, options, declared),
    )


def _scored_fields(
    sources: Sources[Any],
    sheets: Sequence[ScoreSheet],
    judged: Sequence[Sequence[Cell]],
    headline: Iterable[str],
    last_warnings: Iterable[str] = (),
) -> dict[str, Any]:
    """The fields that every `ScoredResult` has, given a sheet and its cells for each run."""
    options, runs, declared = sources.options, sources.runs, sources.declared
    dated = declared.declaration.declared if declared else None
    joined = [*sources.earlier.warnings, *other_scales(sheets[0])] if sources.earlier else []
    of_runs = [
        (run.materials.corpus, [*run.warnings(dated), *joined, *selection_warnings(sheet, cells)])
        for run, sheet, cells in zip(runs, sheets, judged, strict=True)
    ]
    embeds = any(run.materials.asking.settings["variant"] == "sbert" for run in runs)
    prompted = any(run.materials.asking.prompted for run in runs)
    unused = unused_flags(options, embeds=embeds, prompted=prompted)
    warnings = [*by_corpus(of_runs), *unused, *last_warnings]
    settings = {
        k: v for k, v in options.settings().items() if embeds or k not in Formula.model_fields
    }
    return {
        **_selection_fields(sheets[0], list(chain(*judged)), headline, warnings, options, declared),
        "manifest": Manifest.finish(
            sources.started, settings=settings, seed=options.seed, inputs=sources.inputs
        ),
        "scoring": [run.record() for run in runs],
        "stopping": runs[0].run.stopping,
    }


def _selection_fields(
    sheet: ScoreSheet,
    cells: Sequence[Cell],
    headline: Iterable[str],
    warnings: Iterable[str],
    options: SelectionOptions,
    declared: Declared | None,
) -> dict[str, Any]:
    plan = declared and model.DeclaredPlan(
        sha256=declared.file.sha256,
        declared=declared.declaration.declared,
        primary=list(options.primary),
    )
    return {
        "cells": cells,
        "verdict": verdict_of(cells),
        "headline": "\n".join(" ".join(line.split()) for line in headline),
        "warnings": list(dict.fromkeys(warnings)),
        "method": sheet.method(),
        "declaration": plan,
    }
