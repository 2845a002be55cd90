"""A JSON file that a user wrote to configure something."""

import json
from collections import Counter
from os import PathLike
from typing import Any

from evenhand.errors import InputError
from evenhand.inputs.source import Source
from evenhand.phrases import quoted


def read_config(path: str | PathLike[str], *, warnings: list[str] | None = None) -> tuple[Any, str]:
    """The content and the file's SHA-256. A key given twice is refused, as one would be lost."""
    source = Source(path)

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1 and not key.startswith("_"):
                raise InputError(f"{source.name} gives {quoted(key)} twice. Remove or rename one.")
        return dict(pairs)

    text = source.text(warnings)
    try:
        return json.loads(text, object_pairs_hook=unique), source.sha256
    except json.JSONDecodeError as error:
        raise InputError(
            f"{source.name}, line {error.lineno:,}, column {error.colno:,} is not valid JSON: "
            f"{error.msg.removesuffix(' at').lower()}."
        ) from None
    except InputError:
        raise
    except (RecursionError, ValueError):
        raise InputError(f"{source.name} is nested too deeply or has too long a number.") from None
