"""The code that the user named: Python files, folders of them, and JSON Lines of pieces."""

import io
import os
import re
import tokenize
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from evenhand.audits.code.checking.analysis import vocabulary
from evenhand.audits.code.checking.model import Call, Piece
from evenhand.audits.code.checking.options import CheckOptions
from evenhand.audits.code.checking.sandboxed.vocabulary import Vocabulary, snake
from evenhand.audits.code.sandbox.pool import run_all
from evenhand.errors import InputError, reason
from evenhand.inputs.config import json_values
from evenhand.inputs.files import files_at
from evenhand.inputs.records import looks_like_json
from evenhand.inputs.source import STANDARD_INPUT, Source
from evenhand.phrases import counted, listing, quoted, suggestion
from evenhand.report.manifest import InputFile, Record

Paths = str | PathLike[str] | Sequence[str | PathLike[str]]

_NOT_SOURCE = {"__pycache__", "node_modules", "site-packages"}


@dataclass
class CodeFile:
    """`records` holds the objects of a JSON file, one for each piece, and is `None` for Python."""

    recorded: InputFile
    path: Path
    text: str
    encoding: str
    records: list[dict[str, Any]] | None = None
    pieces: list[Piece] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.recorded.name


class _Line(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True)

    id: str | None = None
    code: str | None
    entry: str | None = None
    call: Call | None = None
    inputs: dict[str, list[JsonValue]] | None = None
    protected: tuple[str, ...] | None = Field(None, min_length=1)


class _Listing(Record):
    functions: list[str]
    idle: list[str]
    every: list[str]


def read_code(
    paths: Paths, options: CheckOptions, warnings: list[str], names: Sequence[str] = ()
) -> list[CodeFile]:
    """Each file with its pieces. `names` are what the files were called when first checked."""
    given = [paths] if isinstance(paths, str | PathLike) else paths
    if not given:
        raise InputError("Name a Python file, a folder or a JSONL file first, before any flag.")
    # A Windows shell leaves a pattern such as *.py for the program to expand.
    named = [one for g in map(str, given) for one in ((files_at(g) if "*" in g else []) or [g])]
    sources = [path for argument in named for path in _expanded(argument, warnings)]
    sources = sources if names else list({path.resolve(): path for path in sources}.values())
    files = [
        _read(path, name, options, warnings)
        for path, name in zip(sources, names or [""] * len(sources), strict=True)
    ]
    _find_functions([file for file in files if file.records is None], options, warnings)
    seen: dict[str, str] = {}
    for file in files:
        for piece in file.pieces:
            if piece.id in seen:
                places = listing(dict.fromkeys([seen[piece.id], file.name]))
                raise InputError(f"The id {quoted(piece.id)} is used twice, in {places}.")
            seen[piece.id] = file.name
    if not seen:
        raise InputError(
            f"There is no function that takes input in {listing(file.name for file in files)}."
        )
    warnings += _unknown_attributes([piece for file in files for piece in file.pieces])
    return files


def _unknown_attributes(pieces: Sequence[Piece]) -> Iterator[str]:
    """A mistyped attribute changes no outcome, so it would pass for a clean result."""
    names = list(dict.fromkeys(name for piece in pieces for name in piece.protected))
    words = Vocabulary(vocabulary(), names)
    sources = {piece.code for piece in pieces}
    for name in (name for name in names if words.meaning(name) is None):
        spelled = re.compile(r"[\W_]*".join(snake(name).split("_")), re.IGNORECASE)
        if not any(map(spelled.search, sources)):
            yield (
                f"The protected attribute {quoted(name)} is nowhere in the code, and Evenhand "
                f"knows no other names for it.{suggestion(name, words.attributes)}"
            )


def _expanded(given: str | PathLike[str], warnings: list[str]) -> list[Path]:
    path = Path(os.path.expanduser(given))  # noqa: PTH111 (pathlib raises on "~$a.py")
    if not os.path.isdir(path):  # noqa: PTH112 (pathlib raises on a name that is too long)
        return [path]

    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read {error.filename}: {reason(error)}.")

    sources: list[Path] = []
    others: list[str] = []
    for folder, inner, names in os.walk(path, onerror=refuse):
        inner[:] = [
            name
            for name in inner
            if name[0] != "." and name not in _NOT_SOURCE
            if not Path(folder, name, "pyvenv.cfg").exists()
        ]
        visible = [name for name in names if name[0] != "."]
        sources += [Path(folder, name) for name in visible if name.lower().endswith(".py")]
        others += [name for name in visible if name.lower().endswith((".jsonl", ".ipynb"))]
    if not sources:
        advice = " Name a JSONL file itself to check its pieces." if others else ""
        raise InputError(f"{path} holds no Python files.{advice}")
    if others:
        warnings.append(f"In {path}, only .py files were read, not {listing(sorted(others))}.")
    return sorted(sources)


def _read(path: Path, name: str, options: CheckOptions, warnings: list[str]) -> CodeFile:
    source = Source(path)
    piped = str(path) == STANDARD_INPUT
    name = name or (source.name if piped else path.as_posix())
    recorded = InputFile(name=name, sha256=source.sha256, path=None if piped else str(path))
    with source.open() as stream:
        data = stream.read()
    file = CodeFile(recorded, path, *_decoded(source, data, warnings))
    suffix = Path(name.removesuffix(".gz")).suffix.lower()
    if suffix == ".ipynb":
        raise InputError(f"{name} is a notebook. Export it as a Python file, and name that.")
    if suffix in {".json", ".jsonl", ".ndjson"} or (
        suffix != ".py" and looks_like_json(file.text[:1000], suffix)
    ):
        file.records = []
        for place, record in _objects(name, file.text):
            file.pieces.append(_piece(record, f"{name}, {place}", options))
            file.records.append(record)
        if not file.records:
            raise InputError(f'{name} holds no pieces. Each line needs an "id" and its "code".')
        warnings += _mistyped_keys(name, file.records)
    elif suffix not in {".py", ".pyw", ".txt", ""}:
        raise InputError(f"{name} is neither a Python file nor JSONL. Name a .py or .jsonl file.")
    return file


def _decoded(source: Source, data: bytes, warnings: list[str]) -> tuple[str, str]:
    """The text with its own line ends, and its encoding, so that a rewrite can keep both."""
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
        if b"\0" not in data[:200]:
            return data.decode(encoding), encoding
    except (SyntaxError, UnicodeError, LookupError):
        pass
    guesses: list[str] = []
    try:
        encoding = source.encoding(None, guesses)
        text = data.decode(encoding)
    except (InputError, UnicodeError):
        raise InputError(
            f"{source.name} is binary or damaged, or mixes text encodings. Save it as UTF-8."
        ) from None
    if guesses:
        warnings.append(f"{source.name} is not UTF-8 and was read as {encoding}.")
    return text, encoding


def _objects(name: str, text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """The objects of JSON Lines or of one list, each with its place."""
    for line, value in json_values(name, text):
        for number, item in enumerate(value if isinstance(value, list) else [value], start=1):
            place = f"line {line:,}" + (f", item {number:,}" if isinstance(value, list) else "")
            if not isinstance(item, dict):
                raise InputError(f'{name}, {place} is not an object with "id" and "code".')
            yield place, item


def _mistyped_keys(name: str, records: Sequence[dict[str, Any]]) -> Iterator[str]:
    """Other keys are the user's own, and are kept by a scrub."""
    for key in dict.fromkeys(key for record in records for key in record):
        near = get_close_matches(key.lower(), _Line.model_fields, n=1, cutoff=0.8)
        if near and any(key in record and near[0] not in record for record in records):
            yield f"{name}: the key {quoted(key)} was ignored. Did you mean {quoted(near[0])}?"


def _piece(record: dict[str, Any], place: str, options: CheckOptions) -> Piece:
    if "code" not in record:
        keys = listing(map(quoted, record)) or "none"
        raise InputError(f'{place} has no "code". Its keys are {keys}.')
    # Half of a surrogate pair can be spelled in JSON, but is not text.
    texts = {key: value for key, value in record.items() if isinstance(value, str)}
    texts = {key: value.encode(errors="backslashreplace").decode() for key, value in texts.items()}
    try:
        line = _Line.model_validate(record | texts)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"][:2]))
        problem = first["msg"].removeprefix("Input ").lower()
        raise InputError(
            f"{place}: {quoted(key)} {problem}, not {quoted(first['input'])}."
        ) from None
    for name, values in (line.inputs or {}).items():
        if not values:
            raise InputError(f"{place}: the input {quoted(name)} has no values. List at least one.")
    protected = tuple(name.strip().lower() for name in line.protected or options.protected)
    entry = (line.entry or "").strip() or None
    return Piece(line.id or place, line.code or "", entry, line.call, line.inputs, protected)


def _find_functions(files: Sequence[CodeFile], options: CheckOptions, warnings: list[str]) -> None:
    """Even parsing is left to the sandbox: deeply nested source can crash an interpreter."""
    requests = [{"code": file.text, "protected": options.protected} for file in files]
    replies = run_all("checking.sandboxed.tasks:list_functions", requests, options.limits)
    known: list[str] = []
    idle: list[str] = []
    for file, reply in zip(files, replies, strict=True):
        try:
            listed = _Listing.model_validate(reply)
        except ValidationError:
            # The check meets the same fault, and reports it as this file's finding.
            file.pieces = [Piece(file.name, file.text, protected=options.protected)]
            continue
        known += [part for name in listed.every for part in (name, name.rpartition(".")[2])]
        named = [n for n in listed.every if {n, n.rpartition(".")[2]} & {*options.entry}]
        file.pieces = [
            Piece(f"{file.name}:{name}", file.text, name, protected=options.protected)
            for name in (named if options.entry else listed.functions)
        ]
        if not options.entry:
            idle += [f"{file.name}:{name}" for name in listed.idle]
            if not listed.every and file.text.strip() and file.path.name != "__init__.py":
                warnings.append(f"{file.name} defines no function, so it was not checked.")
    for name in options.entry:
        if name not in known:
            raise InputError(
                f"--entry: no Python file defines {quoted(name)}.{suggestion(name, known)}"
            )
    if idle:
        warnings.append(
            f"Not checked, for taking no input: {counted(len(idle), 'function')} ({listing(idle)})."
        )
