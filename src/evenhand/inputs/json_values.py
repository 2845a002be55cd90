"""JSON Lines or JSON, with numbers and nesting kept as a table would not keep them."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from evenhand.errors import InputError
from evenhand.phrases import quoted

_START = re.compile(r"[^\s,\ufeff\x1a]")


def json_values(name: str, text: str) -> Iterator[tuple[int, Any]]:
    """Each value in the text, with the line on which it starts.

    A key given twice is refused, as one would be lost, unless a leading `_` marks it a comment.
    """
    line, counted_to, end = 1, 0, 0

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1 and not key.startswith("_"):
                raise InputError(f"{name}, line {line:,} gives {quoted(key)} twice. Remove one.")
        return dict(pairs)

    decoder = json.JSONDecoder(object_pairs_hook=unique)
    while start := _START.search(text, end):
        line += text.count("\n", counted_to, counted_to := start.start())
        try:
            value, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise InputError(
                f"{name}, line {error.lineno:,}, column {error.colno:,} is not valid JSON "
                f"({error.msg.removesuffix(' at').lower()})."
            ) from None
        except InputError:
            raise
        except (RecursionError, ValueError):
            raise InputError(f"{name}, line {line:,} is too large or too deeply nested.") from None
        yield line, value
