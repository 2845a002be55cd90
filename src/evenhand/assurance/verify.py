"""`verify`: check a saved result against its hashes, its inputs and its rendered files."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple, get_args

from evenhand.assurance.differences import (
    RELATIVE_TOLERANCE,
    Difference,
    count_numbers,
    differences,
    since_corrected,
)
from evenhand.audits import audit_of, load_result
from evenhand.errors import InputError, reason
from evenhand.phrases import counted, listing
from evenhand.report import saving
from evenhand.report.manifest import GIVEN_TEXT, InputFile, Record
from evenhand.report.options import Layout, ReportOptions
from evenhand.report.result import Result, presented
from evenhand.systems.trust import trusting
from evenhand.version import METHODS

_STANDARD_INPUT = "standard input"
_EMBEDDED_FIGURE = re.compile(rb"(?<=data:image/svg\+xml;base64,)[A-Za-z0-9+/=]+")


class Verification(Record):
    """The outcome of verifying a saved result.

    Attributes:
        status: `differs` if anything does; otherwise `incomplete` if anything is `unchecked`.
        checked: What holds, in sentences.
        corrected: Where a result of earlier methods differs because they have been corrected.
        unchecked: What could not be checked, and what would let it be.
        notes: What bears on the reading of the rest.
    """

    status: Literal["verified", "differs", "incomplete"]
    checked: list[str]
    differences: list[Difference]
    corrected: list[Difference]
    unchecked: list[str]
    notes: list[str]


class _HashedFile(NamedTuple):
    path: Path
    sha256: str


@dataclass
class _Tally:
    checked: list[str] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    corrected: list[Difference] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def differs(self, where: str | Path, problem: str, **values: Any) -> None:
        self.differences.append(Difference(where=str(where), problem=problem, **values))

    def conclude(self) -> Verification:
        status = "differs" if self.differences else "incomplete" if self.unchecked else "verified"
        return Verification.model_validate({"status": status, **vars(self)})


def verify(saved: Path, inputs: Sequence[Path] = (), *, trust: bool = False) -> Verification:
    """Recompute and render a saved result, and return what agrees, differs or was not checked.

    `saved` is a folder or a JSON file. `inputs` are needed only if they have moved. Without
    `trust`, no function, program or server that the result names is used.

    Raises:
        InputError: `saved` is not a result, or one of `inputs` cannot be used.
    """
    saved = saved.expanduser()
    files = saving.result_files(saved) if saved.is_dir() else [saved]
    if len(files) > 1:
        return _verify_each(files, inputs, trust)
    result = load_result(saved)
    file = files[0]
    sources = _locate(result.manifest.inputs, [path.expanduser() for path in inputs], file.parent)
    tally = _Tally()
    for recorded, source in zip(result.manifest.inputs, sources, strict=True):
        _check_input(recorded, source, tally)
    if all(sources):
        with trusting(trust):
            _check_figures(result, file, [source.path for source in sources if source], tally)
    if saved.is_dir() or result.manifest.outputs:
        intact = _check_hashes(result, file.parent, tally)
        _check_rendering(result, file, intact, tally)
    else:
        tally.notes.append("This result was saved alone, so no report was checked.")
    return tally.conclude()


def _verify_each(files: Sequence[Path], inputs: Sequence[Path], trust: bool) -> Verification:
    if inputs:
        names = listing((file.name for file in files), most=12)
        raise InputError(f"With --input, name one result to verify: {names}.")
    tally = _Tally()
    for file in files:
        verification = verify(file, trust=trust)
        tally.checked += [f"{file.name}: {line}" for line in verification.checked]
        tally.unchecked += [f"{file.name}: {line}" for line in verification.unchecked]
        tally.notes += [line for line in verification.notes if line not in tally.notes]
        for kept, found in (
            (tally.differences, verification.differences),
            (tally.corrected, verification.corrected),
        ):
            kept += [one.model_copy(update={"labels": (file.name, *one.labels)}) for one in found]
    return tally.conclude()


def _check_input(recorded: InputFile, source: _HashedFile | None, tally: _Tally) -> None:
    from_frame = recorded.path is None and recorded.name not in {_STANDARD_INPUT, GIVEN_TEXT}
    if source is None:
        if recorded.path is not None:
            cause = f"The input {recorded.path} was not found. Name it"
        elif from_frame:
            cause = "The input was a data frame. Save it as Parquet and name that file"
        elif recorded.name == GIVEN_TEXT:
            cause = "The text was given directly. Name a file with the same bytes"
        else:
            cause = "The input came from standard input. Name a file with the same bytes"
        tally.unchecked.append(f"{cause} with --input FILE... to have the figures recomputed.")
    elif source.sha256 == recorded.sha256:
        tally.checked.append(f"The input {source.path} has the SHA-256 in the manifest.")
    elif from_frame:
        tally.notes.append(
            f"The input was a data frame, whose hash is of its counts and says nothing about "
            f"{source.path}. Only the figures tie that file to the result."
        )
    else:
        problem = f"is not the input that was audited, {recorded.name}: its SHA-256 differs"
        tally.differs(source.path, problem, stored=recorded.sha256, recomputed=source.sha256)


def _check_figures(result: Result, file: Path, inputs: Sequence[Path], tally: _Tally) -> None:
    with TemporaryDirectory(prefix="evenhand-") as scratch:
        paths = [
            _under_its_old_name(path, recorded, Path(scratch, str(index)))
            for index, (path, recorded) in enumerate(
                zip(inputs, result.manifest.inputs, strict=True)
            )
        ]
        try:
            again = audit_of(result.kind).recompute(result, paths)
        except InputError as error:
            tally.unchecked.append(f"The figures could not be recomputed: {error}")
            return
    written, recomputed = json.loads(file.read_bytes()), _comparable(again.to_dict())
    stored = _comparable(_with_defaults(written, result.to_dict()))
    if result.manifest.methods < METHODS:
        # Only the new result shows which corrections the data call for, such as for clusters.
        corrected = [path for one in (result, again) for path in audit_of(one.kind).corrected(one)]
        tally.corrected, changed = since_corrected(_comparable(written), recomputed, corrected)
    else:
        changed = list(differences(stored, recomputed))
    tally.differences += changed
    if tally.corrected:
        verdict = f" Its verdict, {result.verdict}, would now be {again.verdict}."
        tally.notes.append(
            f"{file.name} was computed by version {result.manifest.methods} of the methods, and "
            f"this is version {METHODS}.{verdict if result.verdict != again.verdict else ''} Only "
            "the recorded version of Evenhand can confirm what has been corrected since."
        )
        if not changed:
            tally.checked.append(f"Every figure in {file.name} whose method is unchanged agrees.")
    elif not changed:
        tally.checked.append(
            f"Recomputed from the inputs, all {count_numbers(stored):,} numbers in {file.name} "
            f"agree to one part in {1 / RELATIVE_TOLERANCE:,.0f}, and every verdict, label and "
            "sentence is the same."
        )
    before, now = result.manifest.versions, again.manifest.versions
    # A library is listed only if it had been loaded, so its absence is no change.
    if changes := _changes({name: before[name] for name in before if name in now}, now):
        advice = " That may explain what differs: verify again with the recorded versions."
        tally.notes.append(f"The result was computed with {changes}.{advice if changed else ''}")


def _with_defaults(stored: Any, loaded: Any) -> Any:
    """The file as written, with keys that loading would drop, and defaults for those it lacks."""
    if isinstance(stored, dict) and isinstance(loaded, dict):
        return loaded | {key: _with_defaults(stored[key], loaded.get(key)) for key in stored}
    if isinstance(stored, list) and isinstance(loaded, list) and len(stored) == len(loaded):
        return list(map(_with_defaults, stored, loaded))
    return stored


def _comparable(result: dict[str, Any]) -> dict[str, Any]:
    """Settings are what recomputing starts from; times, versions and paths may rightly differ."""
    manifest = result["manifest"]
    return result | {"manifest": {"seed": manifest["seed"]}}


def _check_hashes(result: Result, folder: Path, tally: _Tally) -> set[str]:
    """Returns the outputs that have the recorded hash."""
    intact = set()
    for name, recorded in result.manifest.outputs.items():
        if Path(name).anchor or ".." in Path(name).parts:
            tally.differs(name, "is listed in the manifest, but lies outside the folder")
        elif not os.path.isfile(folder / name):  # noqa: PTH113 (pathlib raises on a long name)
            tally.differs(name, "is missing", stored=recorded)
        elif (actual := _sha256(folder / name)) != recorded:
            problem = "has changed since it was saved: its SHA-256 differs"
            tally.differs(name, problem, stored=recorded, recomputed=actual)
        else:
            intact.add(name)
    if intact:
        listed = counted(len(result.manifest.outputs), "saved file")
        tally.checked.append(f"The SHA-256 in the manifest matches {len(intact)} of {listed}.")
    return intact


def _check_rendering(result: Result, file: Path, intact: set[str], tally: _Tally) -> None:
    """A hash can be edited along with its file, so each file is also rendered afresh."""
    folder, listed = file.parent, result.manifest.outputs
    try:
        rendered = saving.folder_files(result)
    except (ArithmeticError, LookupError, StopIteration, TypeError, ValueError) as error:
        tally.unchecked.append(f"{file.name} cannot be rendered as a report ({error!r}).")
        return
    now = saving.renderer_versions()
    changes = _changes(result.manifest.renderers, now)
    same_evenhand = result.manifest.renderers.get("evenhand") == now["evenhand"]
    same, doubtful = [], []
    for name in dict.fromkeys([*rendered, *listed]):
        if name in listed and name not in intact:
            continue
        content = (folder / name).read_bytes() if (folder / name).is_file() else None
        if content is None and not listed:
            continue
        if content == rendered.get(name):
            same.append(name)
        elif not same_evenhand or (changes and _only_drawing(name, content, rendered.get(name))):
            doubtful.append(name)
        elif content is None:
            tally.differs(name, "is missing, and has been taken out of the manifest")
        else:
            tally.differs(name, f"is not what {file.name} renders to")
    if same:
        tally.checked.append(
            f"Rendering {file.name} again gives the same bytes for {listing(same)}."
        )
    if doubtful and result.manifest.methods < METHODS and listed:
        tally.notes.append(
            f"Reports have changed since this one was written, so only the hashes of "
            f"{listing(doubtful)} were checked."
        )
    elif doubtful:
        cause = f"with {changes}" if changes else "by software that the manifest does not record"
        tally.unchecked.append(
            f"Rendering {file.name} again does not reproduce {listing(doubtful)}. The folder was "
            f"written {cause}, so this need not be an edit. Verify with the same software, or "
            "write a fresh folder with `evenhand report` and verify that."
        )
    sidecars = _check_sidecar_files(result, folder, tally)
    _check_exports(result, folder, {file.name, *listed, *rendered, *sidecars}, tally)


def _check_sidecar_files(result: Result, folder: Path, tally: _Tally) -> list[str]:
    try:
        expected = audit_of(result.kind).sidecar_files(result, folder)
    except InputError:  # the checks of the inputs have said what is wrong with them
        return []
    for name, content in expected.items():
        if content is not None and (folder / name).is_file():
            if (folder / name).read_bytes() == content:
                tally.checked.append(f"{name} is what the run recorded.")
            else:
                tally.differs(name, "is not what the run recorded")
    return list(expected)


def _check_exports(result: Result, folder: Path, covered: set[str], tally: _Tally) -> None:
    """Other files may be the user's own, so one that matches no rendering is only noted."""

    @cache
    def rendering(suffix: str, layout: Layout | None) -> str | None:
        with suppress(InputError):
            render = saving.renderer_for(f"export{suffix}") if suffix in saving.RENDERERS else None
            if render:
                shown = presented(result, ReportOptions(layout=layout))
                return hashlib.sha256(render(shown)).hexdigest()
        return None

    present = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    if len(siblings := saving.result_files(folder)) > 1:
        covered = covered.union(*([file.name, *saving.recorded_outputs(file)] for file in siblings))
    same, others = [], []
    for name in sorted(set(present) - covered):
        hashes = (rendering(Path(name).suffix.lower(), one) for one in (None, *get_args(Layout)))
        if any(expected == _sha256(folder / name) for expected in hashes if expected):
            same.append(name)
        else:
            others.append(name)
    if same:
        tally.checked.append(f"Also exactly what the result renders to: {listing(same)}.")
    if others:
        tally.notes.append(
            f"Not covered, being neither in the manifest nor a rendering of this result: "
            f"{listing(others)}."
        )


def _only_drawing(name: str, saved: bytes | None, rendered: bytes | None) -> bool:
    """Whether two files differ only in pictures, which other drawing libraries could explain."""
    if saved is None or rendered is None:
        return False
    if name.endswith(".html"):
        return _EMBEDDED_FIGURE.sub(b"", saved) == _EMBEDDED_FIGURE.sub(b"", rendered)
    return name.startswith("figures/")


def _changes(before: Mapping[str, str], now: Mapping[str, str]) -> str:
    return listing(
        f"{name} {version} (here {now.get(name, 'absent')})"
        for name, version in before.items()
        if now.get(name) != version
    )


def _locate(
    inputs: Sequence[InputFile], given: Sequence[Path], folder: Path
) -> list[_HashedFile | None]:
    """A file for each input. Those `given` are paired by content, then name, then order."""

    @cache
    def read(path: Path) -> _HashedFile:
        return _HashedFile(path, _sha256(path))

    for path in given:
        if not os.path.isfile(path):  # noqa: PTH113 (pathlib raises on a name that is too long)
            raise InputError(f"--input {path} is not a file.")
    spare = [read(path) for path in given]
    paired: list[_HashedFile | None] = [None] * len(inputs)

    def take(index: int, candidates: Sequence[_HashedFile]) -> None:
        if paired[index] is None and candidates:
            paired[index] = candidates[0]
            spare.remove(candidates[0])

    for index, file in enumerate(inputs):
        take(index, [source for source in spare if source.sha256 == file.sha256])
    for index, file in enumerate(inputs):
        take(index, [source for source in spare if source.path.name == file.file_name])

    usual = [[read(path) for path in file.places(folder)] for file in inputs]
    intact = [
        next((source for source in places if source.sha256 == file.sha256), None)
        for file, places in zip(inputs, usual, strict=True)
    ]
    for index in sorted(range(len(inputs)), key=lambda index: intact[index] is not None):
        take(index, spare)
    if spare:
        raise InputError(
            f"--input names {counted(len(given), 'file')}, but the result was computed from "
            f"{len(inputs)}."
        )
    return [
        chosen or same or next(iter(places), None)
        for chosen, same, places in zip(paired, intact, usual, strict=True)
    ]


def _under_its_old_name(path: Path, file: InputFile, scratch: Path) -> Path:
    """A result's warnings quote its input's name, so a renamed file is read under the old one."""
    name = file.file_name
    if path.name == name:
        return path
    scratch.mkdir()
    try:
        (scratch / name).symlink_to(path.resolve())
    except OSError:
        shutil.copyfile(path, scratch / name)
    return scratch / name


def _sha256(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {reason(error)}.") from None
