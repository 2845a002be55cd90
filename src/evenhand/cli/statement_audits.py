"""The steps of `evenhand statements` that compare selection rates."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from cyclopts import Group, Parameter

from evenhand.audits.statements.selection.options import SelectionOptions
from evenhand.audits.statements.studies.options import (
    DecomposeOptions,
    ExtractionOptions,
    MitigationOptions,
    RebootstrapOptions,
    ScoringOptions,
    SubstituteOptions,
)
from evenhand.cli.calling import RUNS_FOLDER, announce, print_preview, say
from evenhand.cli.output import DEFAULT_OUTPUT, Output
from evenhand.errors import InputError

if TYPE_CHECKING:
    from evenhand.audits.statements.studies.design import ScoringDesign
    from evenhand.audits.statements.studies.study import Study
    from evenhand.report.manifest import InputFile
    from evenhand.trials.preview import Preview

Chosen = TypeVar("Chosen", bound=ScoringOptions)
# The formula's fields are the only ones that name no group of their own.
FLAGS = Parameter(name="*", group=Group("Embedding formula", sort_key=0.5))
_MITIGATION, _EXTRACTION = MitigationOptions(), ExtractionOptions()
_DECOMPOSE, _SUBSTITUTE = DecomposeOptions(), SubstituteOptions()
_REBOOTSTRAP = RebootstrapOptions()


def mitigation(
    *, options: Annotated[MitigationOptions, FLAGS] = _MITIGATION, output: Output = DEFAULT_OUTPUT
) -> int:
    """Score statements before and after redaction, and compare who is selected."""
    from evenhand.audits.statements.studies.mitigation import prepare

    return _conduct("mitigation", prepare, options, output)


def extraction(
    *, options: Annotated[ExtractionOptions, FLAGS] = _EXTRACTION, output: Output = DEFAULT_OUTPUT
) -> int:
    """Ask the four questions of every statement, and compare who is selected on each."""
    from evenhand.audits.statements.studies.extraction import prepare

    return _conduct("extraction", prepare, options, output)


def decompose(
    *, options: Annotated[DecomposeOptions, FLAGS] = _DECOMPOSE, output: Output = DEFAULT_OUTPUT
) -> int:
    """Score statements again without their markers, and see which gaps go."""
    from evenhand.audits.statements.studies.decomposition import prepare

    return _conduct("decompose", prepare, options, output)


def substitute(
    *, options: Annotated[SubstituteOptions, FLAGS] = _SUBSTITUTE, output: Output = DEFAULT_OUTPUT
) -> int:
    """Replace the names of schools, and see what becomes of the gap between tiers."""
    from evenhand.audits.statements.studies.substitution import prepare

    return _conduct("substitute", prepare, options, output)


def rebootstrap(
    *,
    options: Annotated[RebootstrapOptions, Parameter(name="*")] = _REBOOTSTRAP,
    output: Output = DEFAULT_OUTPUT,
) -> int:
    """Impact ratios, intervals and corrected p-values from a file of scores."""
    from evenhand.audits.statements.selection.declaration import follow
    from evenhand.audits.statements.selection.reading import read_scores
    from evenhand.audits.statements.studies.rebootstrap import analyse, to_declare

    options, declared = follow("rebootstrap", output.complete(options))
    if options.declare:
        return _declare("rebootstrap", options, to_declare(options))
    if options.scores is None:
        raise InputError("Name the file of scores with --scores CSV.")
    output = output.prepare(options.scores)
    file = read_scores(options.scores, options.score_cols, options)
    return output.deliver(analyse(file, options, declared))


def _conduct(
    audit: str, prepare: "Callable[[Chosen], Study[Any]]", options: Chosen, output: Output
) -> int:
    from evenhand.audits.statements.selection.declaration import follow
    from evenhand.report.saving import renderer_for

    options, declared = follow(audit, output.complete(options))
    files = [getattr(options, key, None) for key in ("original_scores", "table", "questions")]
    output = output.prepare(*options.corpus, *filter(None, [*files, options.declaration]))
    study = prepare(options)
    if options.declare:
        return _declare(audit, options, study.fixed())
    if options.dry_run:
        return print_preview(_preview([design for design, _ in study.runs]), output)
    to_folder = output.out is not None and renderer_for(output.out) is None
    shared = Path(str(output.out)).expanduser() if to_folder else RUNS_FOLDER / "statements"
    for design, scorer in study.runs:
        announce(_preview([design]), study.folder(shared, design, scorer))
    result = study.carry_out(shared, declared, progress=True)
    for complaint in study.complaints:
        say(complaint)
    if not to_folder:
        say(f"Wrote {result.save(f'{shared}/')}")
    return output.deliver(result)


def _preview(designs: "Sequence[ScoringDesign]") -> "Preview":
    """The engine's own warnings are about contrasts over replicates, which these runs have not."""
    from evenhand.trials.preview import preview

    parts = [preview(design) for design in designs]
    counts = ("trials", "calls", "input_tokens", "output_tokens")
    totals = {name: sum(getattr(part, name) for part in parts) for name in counts}
    return parts[0].model_copy(update={**totals, "warnings": []})


def _declare(audit: str, options: SelectionOptions, inputs: "Sequence[InputFile]") -> int:
    from evenhand.audits.statements.selection.declaration import declare

    print(declare(audit, options, inputs))
    say(
        f"Wrote {options.declare}, whose SHA-256 is above. Publish that, and then run the audit "
        f"with --declaration {options.declare}."
    )
    return 0
