"""The one way in: files, standard input or a data frame become a `Table`."""

import copy
import os
import re
from collections.abc import Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Any

from evenhand.errors import InputError
from evenhand.inputs.delimited import read_delimited
from evenhand.inputs.evals import INSPECT_HEADERS
from evenhand.inputs.frames import read_columnar, read_frame
from evenhand.inputs.grid import Recognise
from evenhand.inputs.holding import held, once
from evenhand.inputs.options import ExportOptions, JoinedFrame, ReadOptions
from evenhand.inputs.records import looks_like_json, read_inspect_archive, read_records
from evenhand.inputs.source import OLD_OFFICE, SAS, STANDARD_INPUT, STATISTICAL, ZIP, Source
from evenhand.inputs.table import Origin, Table, column_key
from evenhand.phrases import counted, listing

_NOT_TABLES = {
    b"%PDF": "a PDF",
    b"{\\rtf": "an RTF document",
    b"SQLite format": "a database",
    b"FEA1": "in the first version of Feather",
    b"\xff\xff\xff\xff": "an Arrow stream",
    b"\xfd7zXZ": "an xz archive",
    b"7z\xbc\xaf": "a 7-Zip archive",
    b"\x28\xb5\x2f\xfd": "a Zstandard archive",
}
_HTML = re.compile(
    r"\s*<(!doctype|!--|\?xml|(html|head|meta|style|body|div|table|h\d|p)[\s>])", re.I
)
_DOCUMENTS = {".pdf", ".doc", ".docx", ".md", ".rtf", ".png", ".jpg", ".jpeg", ".xml"}


class _Files(list[tuple[Any, str | None]]):
    """A path for each file, with the name to call it by if that is not its own."""


def open_table(
    data: Any, options: ReadOptions | None = None, *, known: Recognise = lambda name: False
) -> Table:
    """Open a table. Its format is told from its content, never from its file name.

    With `ExportOptions`, `data` may be a folder, a pattern or a list of those, and is joined and
    filtered as they say. The caller must then record all of `Table.inputs`.

    `known` says whether a text is a column name that the caller is looking for, which helps to
    find the header below title rows, and the right sheet of a workbook.
    """
    options = options or ReadOptions()
    if not isinstance(options, ExportOptions):
        return _open(_Files([(data, None)]) if _is_path(data) else data, options, known)
    if reason := options.incomplete():
        raise InputError(reason)
    keys = {column_key(name) for entry in options.on for name in entry.split("=")}

    def sought(name: str) -> bool:
        return known(name) or column_key(name) in keys

    table = _open(_files(data), options, sought)
    if options.join or options.where is not None or options.start_date or options.end_date:
        from evenhand.inputs.screening import screened

        joined = [open_joined(file, table, options, sought) for file in options.join]
        return screened(table, joined, options, known)
    return table


def reopened(
    settings: Mapping[str, Any],
    recorded: Sequence[Any],
    paths: Sequence[Path],
    others: Sequence[str] = (),
) -> tuple[_Files, dict[str, Any]]:
    """The data and the options with which to compute a result again, wherever its inputs now are.

    Args:
        settings: Those of the result's manifest.
        recorded: The manifest's inputs: the log's files, the joined files, and then any others.
        paths: A file for each of them.
        others: The options that name those others, in their order. Unset ones are passed over.
    """
    named = [name for name in others if settings.get(name)]
    end = len(paths) - len(named)
    start = end - len(settings.get("join") or ())
    data = _Files((str(paths[at]), recorded[at].name) for at in range(start))
    moved = {"join": list(paths[start:end]), **dict(zip(named, paths[end:], strict=True))}
    return data, {**settings, **moved}


def _is_path(data: Any) -> bool:
    return isinstance(data, str | PathLike)


def _files(data: Any) -> Any:
    """The `_Files` that paths, folders and patterns stand for. A data frame stays as it is."""
    if isinstance(data, _Files) or not isinstance(data, str | PathLike | list | tuple):
        return data
    given = list(data) if isinstance(data, list | tuple) else [data]
    if not given or not all(map(_is_path, given)):
        raise InputError(
            "Cannot read a list, unless it is of paths. Pass one or more files, or one data frame."
        )
    if len(given) == 1 and os.path.isfile(given[0]):  # noqa: PTH113 (pathlib raises on long names)
        return _Files([(given[0], None)])
    from evenhand.inputs.files import find_files

    return _Files(find_files(given))


def _open(data: Any, options: ReadOptions, known: Recognise, taken: str | None = None) -> Table:
    if not isinstance(data, _Files):
        table = read_frame(data)
        table.origins, table.decimal = [Origin(table.name)], options.decimal
        return table
    sources = [_source(path, name) for path, name in data]
    warnings: list[str] = []
    members = [one for source in sources for one in _unzipped(source, len(sources), warnings)]
    catalogues = [one for one in members if one.head.startswith(SAS + b"\x63")]
    parts = []
    for member in members:
        if member not in catalogues:
            parts.append(_read_file(member, options, known, catalogues, taken))
            parts[-1].sha256, parts[-1].decimal = member.sha256, options.decimal
    if not parts:
        raise InputError(f"{sources[0].name} holds no table.")
    table = parts[0]
    if len(parts) > 1 or "=" in table.name:
        from evenhand.inputs.stacking import is_partitioned, stack

        if len(parts) > 1 or is_partitioned(table.name):
            more = f" (with {counted(len(sources) - 1, 'more file')})" if len(sources) > 1 else ""
            table = stack(sources[0].name + more, parts)
    table.origins = [
        Origin(source.name, source.sha256, None if str(path) == STANDARD_INPUT else str(path))
        for source, (path, _) in zip(sources, data, strict=True)
    ]
    _, table.sha256, table.path = table.origins[0]
    table.decimal = options.decimal
    table.warnings += warnings
    return table


def _source(path: str, name: str | None = None) -> Source:
    return once(("source", path, name), partial(Source, path, name))


def open_joined(file: str, log: Table, options: ExportOptions, known: Recognise) -> Table:
    """A file to join to the log. The flags that describe the log's layout do not describe it."""
    reading = ReadOptions(encoding=options.encoding, decimal=options.decimal)
    if isinstance(file, JoinedFrame):
        table = _open(file.data, reading, known)
        table.name = str(file)
        table.origins = [Origin(table.name)]
        return table
    try:
        # Two sheets of one workbook can be joined: --sheet names the log's.
        same = options.sheet and file != STANDARD_INPUT and _source(file).sha256 == log.sha256
        return _open(_Files([(file, None)]), reading, known, options.sheet if same else None)
    except InputError as error:
        if re.search("--(sheet|header-row)", str(error)):
            raise InputError(
                f"{error} That flag does not reach a joined file, so save the table to join as a "
                "file of its own, with its column names in the first row."
            ) from None
        raise


def _unzipped(source: Source, among: int, warnings: list[str]) -> list[Source]:
    """The tables in a zip archive; for any other file, itself."""
    if not _is_archive(source):
        return [source]
    from evenhand.inputs.files import is_litter

    with source.archive() as archive:
        names = sorted(one.filename for one in archive.infolist() if not one.is_dir())
    paths = {name: path for name in names if not is_litter(path := PurePosixPath(name))}
    documents = [
        name
        for name, path in paths.items()
        if path.suffix.lower() in _DOCUMENTS or path.stem.lower() == "readme"
    ]
    if documents:
        warnings.append(f"{source.name}: passed over {listing(documents)}, as not being tables.")
    members = [
        copy.copy(once((source.sha256, name), partial(source.member, name)))
        for name in paths
        if name not in documents
    ]
    for member in members:
        if _is_archive(member):
            raise InputError(
                f"{source.name} holds another archive, {member.name}. Unpack it first."
            )
        if among > 1:
            member.name = f"{source.name}/{member.name}"
    return members


def _is_archive(source: Source) -> bool:
    """Office and OpenDocument files and Inspect's logs are zip archives too."""
    names = _zipped_names(source)
    office = {"[Content_Types].xml", "xl/workbook.xml", "mimetype"}
    return source.head.startswith(ZIP) and office.isdisjoint(names) and not _is_inspect(names)


def _is_inspect(names: Sequence[str]) -> bool:
    header, start = INSPECT_HEADERS
    return start in names or (header in names and "summaries.json" in names)


def _zipped_names(source: Source) -> list[str]:
    if not source.head.startswith(ZIP):
        return []
    kind = "Inspect log" if source.name.endswith(".eval") else "workbook or zip"
    with source.archive(kind) as archive:
        return archive.namelist()


def _read_file(
    source: Source,
    options: ReadOptions,
    known: Recognise,
    catalogues: Sequence[Source],
    taken: str | None,
) -> Table:
    key = ("rows", source.name, source.sha256, options.encoding)
    if source.head.startswith((b"PAR1", b"ARROW1")):
        return held(key, partial(read_columnar, source))
    if _is_inspect(_zipped_names(source)):
        return read_inspect_archive(source)
    if source.head.startswith((*ZIP, OLD_OFFICE)):
        from evenhand.inputs.spreadsheet import read_spreadsheet

        return read_spreadsheet(source, options, known, taken)
    if source.head.startswith(tuple(STATISTICAL)):
        from evenhand.inputs.labelled import read_labelled

        labels = tuple(catalogue.sha256 for catalogue in catalogues)
        return held((key, labels), partial(read_labelled, source, options.encoding, catalogues))
    for mark, kind in _NOT_TABLES.items():
        if source.head.startswith(mark):
            raise InputError(
                f"{source.name} is {kind}, not a table that can be read. Export it as CSV or xlsx."
            )
    warnings: list[str] = []
    encoding = source.encoding(options.encoding, warnings)
    with source.open_text(encoding) as text:
        start = text.read(4096)
    if _HTML.match(start):
        from evenhand.inputs.spreadsheet import read_html

        table = read_html(source, encoding, options, known)
    elif looks_like_json(start, PurePosixPath(source.name).suffix):
        table = held(key, partial(read_records, source, encoding))
    else:
        table = read_delimited(source, encoding, options, known)
    table.warnings[:0] = warnings
    return table
