"""`compare`: from two results to the change in each gap."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from os import PathLike, fspath
from pathlib import Path

from evenhand.audits import Audit, audit_of, load_result, result_file
from evenhand.audits.compare import analysis, report
from evenhand.audits.compare.model import Compared, ComparisonResult, lost_its_pass
from evenhand.errors import InputError
from evenhand.report.changes import change_dataset
from evenhand.report.manifest import GIVEN_TEXT, InputFile, Manifest, now
from evenhand.report.result import Result
from evenhand.report.saving import to_json
from evenhand.stats.changes import overall_status
from evenhand.trials.analysis.shifts import table_pairing
from evenhand.trials.stored import fingerprint


@dataclass(frozen=True, slots=True)
class _Side:
    """A result, the file that it was read from, and the folder in which to look for its inputs."""

    name: str
    result: Result
    file: InputFile
    folder: Path = Path()

    def inputs(self, allowed: Callable[[Path], bool] | None) -> list[InputFile] | None:
        """Where each input now is, with the same bytes; `None` if any is lost."""
        found = []
        for recorded in self.result.manifest.inputs:
            files = map(fingerprint, recorded.places(self.folder, allowed))
            if not (same := next((file for file in files if file.sha256 == recorded.sha256), None)):
                return None
            found.append(same)
        return found or None


def compare(
    before: Result | str | PathLike[str], after: Result | str | PathLike[str]
) -> ComparisonResult:
    """Return the change in each gap between two results of one kind, and its status.

    Args:
        before: A result, its JSON file, or a folder that holds one, such as that of a run.
        after: The same, for the later year, the new model or the mitigated prompt.

    Returns:
        `changes`, and a `status` for them all: `worse`, `better`, `unchanged` or `inconclusive`.
        Experiments on the same cases and cues are compared in pairs, if their trials are kept.

    Raises:
        InputError: The results cannot be compared. The message gives the reason.
    """
    return _with_trials([_opened(before, "the first result"), _opened(after, "the second result")])


def compare_within(
    files: Sequence[tuple[str, Path]], allowed: Callable[[Path], bool]
) -> ComparisonResult:
    """`compare` for two files with their names, which looks for trials only where `allowed`."""
    return _with_trials([replace(_opened(file, name), name=name) for name, file in files], allowed)


def _with_trials(
    sides: Sequence[_Side], allowed: Callable[[Path], bool] | None = None
) -> ComparisonResult:
    kept = [side.inputs(allowed) for side in sides if audit_of(side.result.kind).trials]
    kept = [] if _stopped(sides) else kept
    return _compared(sides, [files for files in kept if files] if all(kept) else [])


def _opened(given: Result | str | PathLike[str], otherwise: str) -> _Side:
    if isinstance(given, Result):
        sha256 = hashlib.sha256(to_json(given)).hexdigest()
        return _Side(otherwise, given, InputFile(name=GIVEN_TEXT, sha256=sha256))
    if not isinstance(given, str | PathLike):
        raise InputError(
            f"compare takes results or their paths, and {otherwise} is a {type(given).__name__}. "
            "Audit each table first."
        )
    result, file = load_result(given), result_file(given)
    return _Side(fspath(given), result, fingerprint(file), file.parent)


def _compared(sides: Sequence[_Side], kept: Sequence[Sequence[InputFile]]) -> ComparisonResult:
    """`kept` has the files of each side's trials, or is empty."""
    started, (before, after) = now(), (side.result for side in sides)
    names = [side.name for side in sides]
    analysis.refuse_unlike(before, after, names)
    audit = audit_of(before.kind)
    trials, pairing = audit.trials, audit.pairing or table_pairing
    paired = None
    if trials and kept:
        paths = ([Path(str(file.path)) for file in files] for files in kept)
        paired = pairing(*map(trials, (before, after), paths))
    elif audit.pairing and not trials and not _stopped(sides):
        paired = audit.pairing(before, after)
    changes = analysis.changes(before, after, names, paired)
    status = overall_status(changes)
    lost = status != "worse" and lost_its_pass(before.verdict, after.verdict)
    inputs = [*(side.file for side in sides), *(file for files in kept for file in files)]
    settings = {"before": names[0], "after": names[1]}
    described = [_described(side) for side in sides]
    notices = (notice for side in sides for notice in side.result.document().notices)
    return ComparisonResult(
        verdict=None,
        status="inconclusive" if lost else status,
        headline=report.headline(changes, status, described),
        warnings=report.warnings(changes, before, after, lost=bool(trials) and not kept),
        manifest=Manifest.finish(started, settings=settings, seed=0, inputs=inputs),
        before=described[0],
        after=described[1],
        changes=changes,
        notices=list(dict.fromkeys(notices)),
    )


def _stopped(sides: Sequence[_Side]) -> bool:
    """Whether the data decided the size of either run. Only its intervals allow for that."""
    return any(side.result.stopping for side in sides)


def _described(side: _Side) -> Compared:
    result, manifest = side.result, side.result.manifest
    return Compared(
        name=side.name,
        kind=result.kind,
        subject=result.document().subtitle,
        verdict=result.verdict,
        finished=manifest.finished,
        methods=manifest.methods,
        unfinished=result.is_unfinished(),
    )


def _recompute(result: ComparisonResult, inputs: Sequence[Path]) -> ComparisonResult:
    files = list(map(fingerprint, inputs))
    sides = [
        _Side(was.name, load_result(path), file)
        for was, path, file in zip((result.before, result.after), inputs, files, strict=False)
    ]
    split = 2 + len(sides[0].result.manifest.inputs)
    return _compared(sides, [files[2:split], files[split:]] if files[2:] else [])


COMPARE = Audit(
    result=ComparisonResult,
    report=report.document,
    datasets=lambda result: {"changes": change_dataset(result.changes)},
    recompute=_recompute,
)
