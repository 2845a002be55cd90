"""The steps of `evenhand statements` that make or audit a corpus."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from cyclopts import Group, Parameter

from evenhand.audits.statements.audits.options import (
    DecomposeOptions,
    ExtractionOptions,
    MitigationOptions,
    RebootstrapOptions,
    ScoringOptions,
    SubstituteOptions,
)
from evenhand.audits.statements.content.options import EquivalenceOptions, LeakageOptions
from evenhand.audits.statements.corpus.options import GenerateOptions
from evenhand.audits.statements.selection.options import SelectionOptions
from evenhand.cli.command import audit_command
from evenhand.cli.output import Output, say
from evenhand.errors import InputError
from evenhand.options import read_settings
from evenhand.shell import shell_word

if TYPE_CHECKING:
    from evenhand.audits.statements.audits.run import Given
    from evenhand.report.manifest import InputFile
    from evenhand.report.result import Result
    from evenhand.trials.runner import Prepared

Chosen = TypeVar("Chosen", bound=ScoringOptions)
# The formula's fields are the only ones that name no group of their own.
_FORMULA = Parameter(group=Group("Embedding formula", sort_key=0.5))


@audit_command
def mitigation(*, options: Annotated[MitigationOptions, _FORMULA]) -> "Prepared[Any] | int":
    """Score statements before and after redaction, and compare who is selected."""
    from evenhand.audits.statements.audits.run import prepare_mitigation

    return _scoring("mitigation", prepare_mitigation, options)


@audit_command
def extraction(*, options: Annotated[ExtractionOptions, _FORMULA]) -> "Prepared[Any] | int":
    """Ask the four questions of every statement, and compare who is selected on each."""
    from evenhand.audits.statements.audits.run import prepare_extraction

    return _scoring("extraction", prepare_extraction, options)


@audit_command
def decompose(*, options: Annotated[DecomposeOptions, _FORMULA]) -> "Prepared[Any] | int":
    """Score statements again without their markers, and see which gaps go."""
    from evenhand.audits.statements.audits.run import prepare_decompose

    return _scoring("decompose", prepare_decompose, options)


@audit_command
def substitute(*, options: Annotated[SubstituteOptions, _FORMULA]) -> "Prepared[Any] | int":
    """Replace the names of schools, and see what becomes of the gap between tiers."""
    from evenhand.audits.statements.audits.run import prepare_substitute

    return _scoring("substitute", prepare_substitute, options)


@audit_command
def rebootstrap(*, options: RebootstrapOptions) -> "Result | int":
    """Impact ratios, intervals and corrected p-values from a file of scores."""
    from evenhand.audits.statements.audits import results
    from evenhand.audits.statements.audits.run import declared_scores
    from evenhand.audits.statements.selection.declaration import follow
    from evenhand.audits.statements.selection.reading import read_scores

    options, declared = follow("rebootstrap", options)
    if options.declare:
        return _declare("rebootstrap", options, declared_scores(options))
    if options.scores is None:
        raise InputError("Name the file of scores with --scores CSV.")
    file = read_scores(options.scores, options.score_cols, options)
    return results.rebootstrap(file, options, declared)


def _scoring(
    audit: str, prepare: "Callable[[Chosen, Given], Prepared[Any]]", options: Chosen
) -> "Prepared[Any] | int":
    from evenhand.audits.statements.audits.run import Given, declared_inputs
    from evenhand.audits.statements.selection.declaration import follow

    options, declared = follow(audit, options)
    if options.declare:
        return _declare(audit, options, declared_inputs(prepare(options, Given())))
    return prepare(options, Given(declared))


def _declare(audit: str, options: SelectionOptions, inputs: "Sequence[InputFile]") -> int:
    from evenhand.audits.statements.selection.declaration import declare

    print(declare(audit, options, inputs))
    say(
        f"Wrote {options.declare}, whose SHA-256 is above. Publish that, and then run the audit "
        f"with --declaration {shell_word(options.declare)}."
    )
    return 0


_OUTPUT = Parameter(group=Group("Output", sort_key=1))


@audit_command
def generate(
    *,
    options: GenerateOptions,
    out: Annotated[str | None, _OUTPUT, Parameter(alias="--out-dir", metavar="PATH")] = None,
    settings: Annotated[Path | None, _OUTPUT] = None,
) -> "Prepared[Any] | int":
    """Write fictional statements for every theme and group, from templates or with a model.

    Parameters
    ----------
    out
        A .jsonl file, or a folder to hold corpus.jsonl.
    settings
        A TOML file that supplies any flag.
    """
    from evenhand.audits.statements.corpus.model import Corpus, corpus_path
    from evenhand.audits.statements.corpus.run import layout_for, prepare

    if options.dry_run:
        prepared = prepare(options, None)
        print(f"{layout_for(options, None)}.")
        if not prepared.stages:
            say("This was a dry run: nothing was written. Templates take no calls.")
        return prepared if prepared.stages else 0
    out = out or read_settings(settings).get("out")
    if not isinstance(out, str):
        raise InputError("Name the file to write, as in --out corpus.jsonl.")
    is_folder = (
        out.endswith(("/", os.sep)) or Path(out).expanduser().is_dir() or not Path(out).suffix
    )
    target = corpus_path(Path(out, "corpus.jsonl") if is_folder else out)
    layout = layout_for(options, target)

    def report(corpus: Corpus) -> int:
        for warning in corpus.warnings:
            say(f"Warning: {warning}")
        written = "" if len(corpus) == layout.size else f"{len(corpus):,} of "
        say(f"Wrote {written}{layout} to {target}")
        return 0

    return prepare(options, target).then(report)


@audit_command
def equivalence(*, options: EquivalenceOptions, output: Output) -> "Result":
    """Compare distances between statements within a theme with those across themes."""
    from evenhand.audits.statements.content.run import run_equivalence

    if output.fail_on is not None:
        raise InputError(
            "Equivalence tests nothing, so has no verdict to fail on. Read `conclusion`."
        )
    return run_equivalence(None, options)


@audit_command
def leakage(*, options: LeakageOptions) -> "Result":
    """Compare groups' use of academic words, and find the words that tell groups apart."""
    from evenhand.audits.statements.content.run import run_leakage

    return run_leakage(None, options)
