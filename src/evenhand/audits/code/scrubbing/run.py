"""`code scrub`: repairing the functions of files, and writing them back when asked to."""

import hashlib
import os
import shutil
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Unpack

from evenhand.audits import Audit
from evenhand.audits.code.checking.analysis import check_pieces, checks_on
from evenhand.audits.code.checking.files import CodeFile, Paths, read_code
from evenhand.audits.code.checking.model import verdict_of
from evenhand.audits.code.checking.options import ScrubOptions
from evenhand.audits.code.checking.run import manifest_of
from evenhand.audits.code.scrubbing import report
from evenhand.audits.code.scrubbing.analysis import scrub_module, scrub_records
from evenhand.audits.code.scrubbing.model import Repair, ScrubResult
from evenhand.errors import InputError, reason
from evenhand.keywords import ScrubKeywords
from evenhand.report.manifest import now


def scrub(
    paths: Paths, *, settings: str | PathLike[str] | None = None, **options: Unpack[ScrubKeywords]
) -> ScrubResult:
    """Rewrite biased functions, and check each rewrite by running it.

    `paths` are Python files, folders or JSONL files, and nothing is written unless `to` or
    `in_place` is given. The keywords are the flags of `evenhand code scrub`, with underscores.

    Returns:
        Each function's repair, with its diff and its checks before and after.

    Raises:
        InputError: A file or an option cannot be used, or the `sandbox` extra is missing.
    """
    return scrub_files(paths, ScrubOptions.resolve(options, settings))


def scrub_files(paths: Paths, options: ScrubOptions, names: Sequence[str] = ()) -> ScrubResult:
    """Return the result of `scrub`. With `names` it is being recomputed, and nothing is written."""
    started = now()
    warnings: list[str] = []
    files = read_code(paths, options, warnings, names)
    targets = [None] * len(files) if names else _destinations(files, options)
    repairs: list[Repair] = []
    rewritten: list[tuple[CodeFile, Path, str]] = []
    pieces = [piece for file in files for piece in file.pieces]
    with checks_on(options.cluster):
        remaining = iter(check_pieces(pieces, seed=options.seed, limits=options.limits))
        for file, target in zip(files, targets, strict=True):
            checks = [next(remaining) for _ in file.pieces]
            scrubber = scrub_module if file.records is None else scrub_records
            of_file, text = scrubber(file, checks, options)
            if target and any(repair.status == "repaired" for repair in of_file):
                rewritten.append((file, target, text))
            repairs += of_file
    for file, target, text in rewritten:
        _write(file, target, text)
    return ScrubResult(
        verdict=verdict_of(repair.after for repair in repairs),
        headline=report.headline(repairs, options),
        warnings=warnings,
        manifest=manifest_of(started, options, files),
        functions=[_without_idle_code(repair) for repair in repairs],
    )


def _without_idle_code(repair: Repair) -> Repair:
    """A result need not repeat a file for each function that was left alone."""
    idle = repair.status == "unchanged"
    return repair.model_copy(update={"code": "", "original": ""}) if idle else repair


def _destinations(files: Sequence[CodeFile], options: ScrubOptions) -> Sequence[Path | None]:
    """Where each file would be written if repaired. A bad choice is refused before any work."""
    paths = [file.path.absolute() for file in files]
    if options.in_place:
        for file in files:
            if not file.path.is_file() or file.name.endswith(".gz"):
                raise InputError(f"--in-place cannot rewrite {file.name}. Use --to FOLDER.")
        return [path.resolve() for path in paths]
    if options.to is None:
        return [None] * len(files)
    folder = Path(options.to).expanduser()
    if folder.exists() and not folder.is_dir():
        raise InputError(f"--to {folder} is a file. Name a folder.")
    paths = [Path(os.path.normpath(path)) for path in paths]
    shared = os.path.commonpath([path.parent for path in paths])
    targets = [
        folder / str(path.relative_to(shared)).removesuffix(".gz")
        if file.recorded.path
        else folder / ("input.py" if file.records is None else "input.jsonl")
        for file, path in zip(files, paths, strict=True)
    ]
    for target in targets:
        if os.path.lexists(target):
            raise InputError(
                f"--to would overwrite {target}. Name a new folder, or use --in-place to "
                "change the files themselves."
            )
    return targets


def _write(file: CodeFile, target: Path, text: str) -> None:
    """In the file's own encoding and with its permissions, and never half-written."""
    try:
        content = text.encode(file.encoding)
        if (
            target.exists()
            and hashlib.sha256(target.read_bytes()).hexdigest() != file.recorded.sha256
        ):
            raise InputError(f"{target} changed during the scrub, so it was left alone.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=target.parent, prefix=".") as scratch:
            draft = Path(scratch, "draft")
            with draft.open("xb") as stream:
                stream.write(content)
                stream.flush()
                os.fsync(stream.fileno())
            if file.path.is_file():
                shutil.copymode(file.path, draft)
            draft.replace(target)
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot write {target}: {reason(error)}.") from None


def _recompute(result: ScrubResult, inputs: Sequence[Path]) -> ScrubResult:
    names = [file.name for file in result.manifest.inputs]
    return scrub_files(inputs, ScrubOptions.resolve(result.manifest.settings), names)


SCRUB = Audit(
    result=ScrubResult,
    report=report.document,
    datasets=report.datasets,
    findings=report.findings,
    recompute=_recompute,
    corrected=lambda result: [r"functions\.(?!id\b)\w+"],
)
