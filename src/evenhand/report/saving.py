"""Writing a result to a file or a folder. No file is ever left half-written."""

import codecs
import csv
import hashlib
import io
import json
import os
import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from os import PathLike
from pathlib import Path

from evenhand.errors import InputError, reason
from evenhand.extras import require
from evenhand.phrases import listing
from evenhand.report.document import Dataset, Value, column_order
from evenhand.report.result import REPORT_FILE, Gate, Result
from evenhand.report.result import RESULT_FILE as RESULT_FILE
from evenhand.version import __version__


def to_json(result: Result) -> bytes:
    return result.model_dump_json(indent=2).encode() + b"\n"


def to_csv(rows: Dataset) -> bytes:
    """UTF-8 with the byte-order mark that Excel needs to read accents."""
    text = io.StringIO()
    columns = column_order(rows)
    writer = csv.writer(text)
    writer.writerow(map(_inert, columns))
    writer.writerows([_inert(row.get(column)) for column in columns] for row in rows)
    return text.getvalue().encode("utf-8-sig", "backslashreplace")


def _inert(value: Value) -> Value:
    """A leading apostrophe keeps a spreadsheet from running a label such as `=1+1`."""
    if isinstance(value, str) and value.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"
    return value


def _html(result: Result) -> bytes:
    from evenhand.report.html import to_html

    return to_html(result.document()).encode()


def _markdown(result: Result) -> bytes:
    from evenhand.report.markdown import to_markdown

    return to_markdown(result.document()).encode()


def _pdf(result: Result) -> bytes:
    from evenhand.report.pdf import to_pdf

    return to_pdf(result.document(), result.manifest.finished)


def _xlsx(result: Result) -> bytes:
    from evenhand.report.xlsx import to_xlsx

    document = result.document()
    return to_xlsx(
        document, result.datasets() if document.with_data else {}, result.manifest.finished
    )


def _junit(result: Result, gate: Gate | None = None) -> bytes:
    from evenhand.report.junit import to_junit

    return to_junit(result, gate)


RENDERERS: dict[str, Callable[[Result], bytes]] = {
    ".json": to_json,
    ".html": _html,
    ".md": _markdown,
    ".pdf": _pdf,
    ".xlsx": _xlsx,
    ".xml": _junit,
}


def save(result: Result, path: str | PathLike[str], gate: Gate | None = None) -> Path:
    """Write the result to a file, in the format of its suffix, or to a folder. Returns the path.

    `gate` decides which tests of a JUnit file fail.
    """
    target = Path(path).expanduser()
    render = renderer_for(path)
    if render is _junit:
        render = partial(_junit, gate=gate)
    try:
        if render is None:
            return _save_folder(result, target)
        _replace(target, render(_with_outputs(result, {})))
    except OSError as error:
        raise InputError(f"Cannot write {target}: {reason(error)}.") from None
    return target


def renderer_for(path: str | PathLike[str]) -> Callable[[Result], bytes] | None:
    """The renderer that a path asks for, or `None` for a folder. Call it before any long work."""
    target = Path(path).expanduser()
    suffix = target.suffix.lower()
    if os.path.isdir(target) or os.fspath(path).endswith(("/", os.sep)):  # noqa: PTH112
        return None
    if suffix == ".pdf":
        require("typst", "pdf")
    if suffix in RENDERERS:
        return RENDERERS[suffix]
    if os.path.exists(target) or (suffix[1:].isalpha() and len(suffix) <= 5):  # noqa: PTH110
        raise InputError(
            f"Cannot write {path}: give a name that ends in {listing(RENDERERS, last='or')}, "
            "or a folder, which also gets the tables as CSV and the figures as PNG and PDF."
        )
    return None


def folder_files(result: Result) -> dict[str, bytes]:
    """Everything that a folder holds beside the result itself, by relative path."""
    from evenhand.report.figures import draw

    files = {REPORT_FILE: _html(result)}
    files |= {
        f"tables/{name}.csv": to_csv(rows) for name, rows in result.datasets().items() if rows
    }
    for figure in result.document().figures():
        files |= {f"figures/{figure.name}.{kind}": draw(figure, kind) for kind in ("png", "pdf")}
    return dict(_placed(result.saved_as(name), content) for name, content in files.items())


def _placed(name: str, content: bytes) -> tuple[str, bytes]:
    """A table outside `tables` is read by programs, so it has a byte-order mark only if need be."""
    bare = content.removeprefix(codecs.BOM_UTF8)
    return name, bare if "/" not in name and bare.isascii() else content


def require_folder(out: str | PathLike[str] | None) -> None:
    """A function's `out` is where its run is kept, so it cannot name a report."""
    if out is not None and renderer_for(out) is not None:
        raise InputError(f"`out` must be a folder. To write {out}, use the result's `save`.")


def result_files(folder: Path) -> list[Path]:
    """The results in a folder: the usual one, and those that are named after their audits."""
    named = sorted(folder.glob("*_results*.json"))
    usual = [folder / RESULT_FILE] if (folder / RESULT_FILE).exists() else []
    return [*usual, *(file for file in named if recorded_outputs(file))]


def recorded_outputs(file: Path) -> dict[str, str]:
    """The hashes of the files that were saved with a result; none if `file` is not a result."""
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        return dict(json.loads(file.read_bytes())["manifest"]["outputs"])
    return {}


def renderer_versions() -> dict[str, str]:
    """Everything but the result that decides the bytes of a folder's files."""
    from evenhand.report.figures import drawing_versions

    return {"evenhand": __version__, **drawing_versions()}


def _save_folder(result: Result, folder: Path) -> Path:
    files = folder_files(result)
    own = folder / result.saved_as(RESULT_FILE)
    outdated = _earlier_outputs(own)
    for name, content in files.items():
        _replace(folder / name, content)
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    _replace(own, to_json(_with_outputs(result, hashes)))
    for name in outdated - files.keys():
        (folder / name).unlink()
    return folder / result.saved_as(REPORT_FILE)


def _earlier_outputs(earlier: Path) -> set[str]:
    """Untouched files of an earlier result here, which would pass for part of the new one."""
    folder = earlier.parent
    with suppress(OSError, ValueError):
        return {
            name
            for name, digest in recorded_outputs(earlier).items()
            if (file := folder / name).resolve().is_relative_to(folder.resolve())
            and file.is_file()
            and hashlib.sha256(file.read_bytes()).hexdigest() == digest
        }
    return set()


def _with_outputs(result: Result, outputs: dict[str, str]) -> Result:
    renderers = renderer_versions() if outputs else {}
    manifest = result.manifest.model_copy(update={"outputs": outputs, "renderers": renderers})
    return result.model_copy(update={"manifest": manifest})


def _replace(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
