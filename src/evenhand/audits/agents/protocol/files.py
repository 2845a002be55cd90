"""Field types, file look-up and hashing, shared by the readers of protocols, cases and bands."""

import hashlib
import json
import re
from collections.abc import Collection, Iterable
from os import PathLike, fspath
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, StringConstraints

from evenhand.errors import InputError
from evenhand.inputs.config import json_values
from evenhand.inputs.source import Source
from evenhand.options import read_toml
from evenhand.phrases import listing, quoted, suggestion


def _checked_name(name: str) -> str:
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name):
        raise ValueError("a name is letters, digits and underscores, and starts with a letter")
    return name


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Name = Annotated[str, AfterValidator(_checked_name)]
Flag = Annotated[bool, Field(strict=True)]
BUNDLED = ("clinical", "hiring")
LARGER = {name: f"{name}-400" for name in BUNDLED}
"""For each bundled set of cases, the larger one that begins with it."""
BUNDLED_CASES = (*BUNDLED, *LARGER.values())


def locate(name_or_path: str | PathLike[str], folder: Path, kind: str) -> Path:
    """A bundled file in `folder` by its name, or else the user's by its path."""
    bundled = [name for name in BUNDLED_CASES if (folder / f"{name}.toml").is_file()]
    if name_or_path in bundled:
        return folder / f"{name_or_path}.toml"
    path = Path(name_or_path).expanduser()
    if not path.is_file():
        names = listing(map(quoted, bundled), last="or")
        hint = suggestion(fspath(name_or_path), bundled) or f" Give a file's path, or {names}."
        raise InputError(f"There is no {kind} file {quoted(name_or_path, most=200)}.{hint}")
    return path


def read_entries(path: Path, key: str) -> dict[str, Any]:
    """A TOML or JSON file that lists its entries under `key`, or JSON Lines with one on each."""
    if path.suffix.lower() not in (".json", ".jsonl", ".ndjson"):
        return read_toml(path, key)
    values = read_json(path)
    if len(values) == 1 and isinstance(values[0], dict) and key in values[0]:
        return values[0]
    return {key: values[0] if len(values) == 1 and isinstance(values[0], list) else values}


def read_json(path: Path) -> list[Any]:
    """Each value in the file, with its numbers and nesting kept, as a table would not."""
    return [value for _, value in json_values(str(path), Source(path).text(None))]


def not_among(name: str, known: Iterable[str], what: str) -> str:
    """`"x" is not an action. Did you mean "y"?`, where `what` is `an action`."""
    known = list(known)
    choices = listing(map(quoted, known), most=16, last="or")
    hint = suggestion(name, known) or (f" Use {choices}." if known else " There are none.")
    return f"{quoted(name)} is not {what}.{hint}"


def require_among(names: Iterable[str], known: Collection[str], what: str, *, where: str) -> None:
    """Refuse the first of `names` that is not known, in a message that begins with `where`."""
    for name in names:
        if name not in known:
            raise InputError(f"{where}: {not_among(name, known, what)}")


def content_hash(value: Any) -> str:
    """The SHA-256 of a file's parsed content, whatever its format, comments and line ends."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()
