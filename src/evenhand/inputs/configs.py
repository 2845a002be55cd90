"""A JSON file that a user wrote to configure something."""

from os import PathLike
from typing import Any

from evenhand.errors import InputError
from evenhand.inputs.json_values import json_values
from evenhand.inputs.source import Source


def read_config(path: str | PathLike[str], *, warnings: list[str] | None = None) -> tuple[Any, str]:
    """The content and the file's SHA-256."""
    source = Source(path)
    values = list(json_values(source.name, source.text(warnings)))
    if not values:
        raise InputError(f"{source.name} is not valid JSON: it is empty.")
    if len(values) > 1:
        line, _ = values[1]
        raise InputError(f"{source.name}, line {line:,} is not valid JSON: a second value begins.")
    return values[0][1], source.sha256
