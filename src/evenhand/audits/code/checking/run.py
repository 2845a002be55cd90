"""`code check`: check each function of the files that the user named."""

from collections.abc import Sequence
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Unpack

from evenhand.audits import Audit
from evenhand.audits.code.checking import report
from evenhand.audits.code.checking.analysis import check_pieces, checks_on
from evenhand.audits.code.checking.files import CodeFile, Paths, read_code
from evenhand.audits.code.checking.model import CheckResult, Excerpt, count_bases, verdict_of
from evenhand.audits.code.checking.options import CheckOptions
from evenhand.audits.code.sandbox.building import versions
from evenhand.keywords import CheckKeywords
from evenhand.report.manifest import Manifest, now


def check(
    paths: Paths, *, settings: str | PathLike[str] | None = None, **options: Unpack[CheckKeywords]
) -> CheckResult:
    """Run functions in a sandbox, to see whether a protected attribute changes their outcome.

    `paths` are Python files, folders or JSONL files. The keywords are the flags of
    `evenhand code check`, with underscores.

    Returns:
        Each function's status, and a witness (two calls with different outcomes) for each
        protected attribute that influences it.

    Raises:
        InputError: A file or an option cannot be used, or the `sandbox` extra is missing.
    """
    return check_files(paths, CheckOptions.resolve(options, settings))


def check_files(paths: Paths, options: CheckOptions, names: Sequence[str] = ()) -> CheckResult:
    """Return the result of `check`. `names` are what the files were called when first checked."""
    started = now()
    warnings: list[str] = []
    files = read_code(paths, options, warnings, names)
    pieces = [piece for file in files for piece in file.pieces]
    with checks_on(options.cluster):
        checks = check_pieces(pieces, seed=options.seed, limits=options.limits)
    quoted: dict[str, list[str]] = {}
    for piece, checked in zip(pieces, checks, strict=True):
        if report.is_notable(checked) and checked.span:
            quoted.setdefault(piece.code, []).append(piece.id)
    protected = list(dict.fromkeys(name for piece in pieces for name in piece.protected))
    # A line can have its own list, and the headline must not claim what was never varied.
    alike = all({*piece.protected} == {*protected} for piece in pieces)
    named = protected if alike else ["a protected attribute"]
    return CheckResult(
        verdict=verdict_of(checks),
        headline=report.headline(checks, named),
        warnings=warnings,
        manifest=manifest_of(started, options, files),
        protected=protected,
        functions=checks,
        sources=[Excerpt(code=code, functions=ids) for code, ids in quoted.items()],
        biased_by_basis=count_bases(checked.basis for checked in checks),
    )


def manifest_of(started: datetime, options: CheckOptions, files: Sequence[CodeFile]) -> Manifest:
    return Manifest.finish(
        started,
        settings=options.model_dump(mode="json", exclude={"cluster"}),
        seed=options.seed,
        inputs=[file.recorded for file in files],
        versions=versions(),
    )


def _recompute(result: CheckResult, inputs: Sequence[Path]) -> CheckResult:
    names = [file.name for file in result.manifest.inputs]
    return check_files(inputs, CheckOptions.resolve(result.manifest.settings), names)


CHECK = Audit(
    result=CheckResult,
    report=report.document,
    datasets=report.datasets,
    findings=report.findings,
    recompute=_recompute,
    # The search now chooses other values, and reaches code that it could not run.
    corrected=lambda result: [r"functions\.(?!id\b)\w+", "sources"],
)
