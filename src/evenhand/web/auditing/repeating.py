"""The command and the settings file that repeat an audit, and taking such a file back."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError

from evenhand.audits.impact.options import AuditOptions
from evenhand.errors import InputError
from evenhand.inputs.source import Source
from evenhand.options import SHARED_KEYS, flag, read_settings
from evenhand.phrases import quoted
from evenhand.report.options import ReportOptions
from evenhand.shell import command_line
from evenhand.web.auditing.form import FIELDS, Form, Given, Remembered

_HEADING = (
    "# Give this file to `evenhand serve` with a new export, or to `evenhand audit --settings`."
)
_FOR_THE_PAGE = "# What the page has asked about: "


def command(form: Form) -> str:
    return command_line(["evenhand", "audit", *form.files, *_flags(form), "--out", "report"])


def settings_file(form: Form) -> bytes:
    remembered = Remembered(labels=form.labels, left_out=form.left_out).model_dump_json()
    comment = _FOR_THE_PAGE + remembered.replace("\x7f", r"\u007f")  # TOML allows it nowhere
    return f"{_HEADING}\n{tomli_w.dumps(form.options)}\n{comment}\n".encode()


def with_settings(given: Given, file: Path) -> Given:
    """Start again from a settings file, less every setting that names a file or an output."""
    try:
        stored = read_settings(file)
        if not stored:
            raise InputError("it holds no settings.")
        files = [*AuditOptions.file_fields(), *ReportOptions.file_fields()]
        ignored = [k for k in stored if k in files or (k in SHARED_KEYS and k not in FIELDS)]
        kept = {key: value for key, value in stored.items() if key not in ignored}
        look = {key: kept.pop(key) for key in SHARED_KEYS if key in kept}
        models = (AuditOptions.resolve(kept), ReportOptions.resolve(look))
    except InputError as error:
        said = str(error).replace(str(file), file.name)
        raise InputError(said if file.name in said else f"{file.name}: {said}") from None
    settings: dict[str, Any] = {}
    for model, keys in zip(models, (kept, look), strict=True):
        settings |= model.model_dump(mode="json", include=set(keys))
    found = re.search(f"^{_FOR_THE_PAGE}(.*)", Source(file).text([]), re.MULTILINE)
    try:
        remembered = Remembered.model_validate_json(found[1] if found else "{}")
    except ValidationError:
        raise InputError(
            f"In {file.name}, the line that starts {quoted(_FOR_THE_PAGE)} is damaged. Delete it, "
            "and check every label yourself."
        ) from None
    return replace(
        given,
        settings_file=file.name,
        settings=settings,
        remembered=remembered,
        ignored=tuple(ignored),
        answers={},
    )


def _flags(form: Form) -> Iterator[str]:
    for name, value in form.options.items():
        values = [str(one) for one in (value if isinstance(value, list) else [value])]
        if value is True:
            yield flag(name)
        elif any(one.startswith("-") for one in values):
            yield from (f"{flag(name)}={one}" for one in values)
        else:
            yield from (flag(name), *("tab" if one == "\t" else one for one in values))
