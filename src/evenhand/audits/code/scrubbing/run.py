"""`code scrub`: repairing the functions of files, and writing them back when asked to."""

import json
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from evenhand.audits.code.checking.cluster import checks_on
from evenhand.audits.code.checking.files import CodeFile, Paths, read_code
from evenhand.audits.code.checking.findings import Finding, verdict_of
from evenhand.audits.code.checking.options import ScrubOptions
from evenhand.audits.code.checking.run import manifest_of
from evenhand.audits.code.checking.running import check_pieces
from evenhand.audits.code.scrubbing.repairs import Repair
from evenhand.audits.code.scrubbing.result import ScrubResult, scrub_headline
from evenhand.audits.code.scrubbing.rewrite import fault_of, scrub_pieces
from evenhand.audits.code.scrubbing.writing import destinations, write
from evenhand.report.manifest import now


def scrub(
    paths: Paths, *, settings: str | PathLike[str] | None = None, **options: Any
) -> ScrubResult:
    """Rewrite biased functions, and check each rewrite by running it.

    `paths` are Python files, folders or JSONL files, and nothing is written unless `to` or
    `in_place` is given. The keywords are the flags of `evenhand code scrub`, with underscores.

    Raises:
        InputError: A file or an option cannot be used, or the `sandbox` extra is missing.
    """
    return scrub_files(paths, ScrubOptions.resolve(options, settings))


def scrub_files(paths: Paths, options: ScrubOptions, names: Sequence[str] = ()) -> ScrubResult:
    """With `names`, a stored result is being computed again, so nothing is written."""
    started = now()
    warnings: list[str] = []
    files = read_code(paths, options, warnings, names)
    targets = [None] * len(files) if names else destinations(files, options)
    repairs: list[Repair] = []
    rewritten: list[tuple[CodeFile, Path, str]] = []
    pieces = [piece for file in files for piece in file.pieces]
    with checks_on(options.cluster):
        found = iter(check_pieces(pieces, seed=options.seed, limits=options.limits))
        for file, target in zip(files, targets, strict=True):
            findings = [next(found) for _ in file.pieces]
            scrubber = _scrub_module if file.records is None else _scrub_records
            own, text = scrubber(file, findings, options)
            if target and any(repair.status == "repaired" for repair in own):
                rewritten.append((file, target, text))
            repairs += own
    for file, target, text in rewritten:
        write(file, target, text)
    return ScrubResult(
        verdict=verdict_of(repair.after for repair in repairs),
        headline="\n".join(scrub_headline(repairs, options)),
        warnings=warnings,
        manifest=manifest_of(started, options, files),
        functions=[_without_idle_code(repair) for repair in repairs],
    )


def _scrub_records(
    file: CodeFile, findings: Sequence[Finding], options: ScrubOptions
) -> tuple[list[Repair], str]:
    repairs = scrub_pieces(file.pieces, seed=options.seed, limits=options.limits, findings=findings)
    records = [
        record | {"code": repair.code} if repair.status == "repaired" else record
        for record, repair in zip(file.records or (), repairs, strict=True)
    ]
    if file.text.lstrip().startswith("["):
        return repairs, json.dumps(records, indent=2) + "\n"
    return repairs, "".join(json.dumps(record) + "\n" for record in records)


def _scrub_module(
    file: CodeFile, findings: Sequence[Finding], options: ScrubOptions
) -> tuple[list[Repair], str]:
    """Functions share helpers, so each repair starts from the last and must harm no other."""
    seed, limits = options.seed, options.limits
    text, current = file.text, list(findings)
    repairs = []
    for at, piece in enumerate(file.pieces):
        piece = replace(piece, code=text)
        (repair,) = scrub_pieces([piece], seed=seed, limits=limits, findings=[current[at]])
        if repair.status == "repaired":
            pieces = [replace(one, code=repair.code) for one in file.pieces]
            after = check_pieces(pieces, seed=seed, limits=limits)
            if harm := next(filter(None, map(_harm, current, after)), None):
                undone = {"status": "failed", "reason": harm, "code": text, "diff": "", "fixed": {}}
                repair = repair.model_copy(update=undone)
            else:
                text, current = repair.code, after
        repairs.append(repair)
    return [_settled(file, *each) for each in zip(repairs, findings, current, strict=True)], text


def _harm(before: Finding, after: Finding) -> str | None:
    if after.status == before.status and {*before.other_inputs} <= {*after.other_inputs}:
        return None
    fault = fault_of(before, after)
    return fault and f"The rewrite would harm {before.entry}, which shares its code. {fault}"


def _settled(file: CodeFile, repair: Repair, before: Finding, after: Finding) -> Repair:
    """A function's repair in the light of the whole file, as it was and as it ends up."""
    update: dict[str, Any] = {"before": before, "after": after, "original": file.text}
    if before.status == "biased" and repair.status != "repaired" and after.status == "clean":
        update |= {"status": "repaired", "reason": "The change to code that it uses repaired it."}
    return repair.model_copy(update=update)


def _without_idle_code(repair: Repair) -> Repair:
    """A result need not repeat a file for each function that was left alone."""
    idle = repair.status == "unchanged"
    return repair.model_copy(update={"code": "", "original": ""}) if idle else repair
