"""Fixing the primary cells and the settings before any score is seen."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import ValidationError

from evenhand.audits.statements.selection.options import SelectionOptions
from evenhand.errors import InputError, reason
from evenhand.options import flag
from evenhand.phrases import quoted
from evenhand.report.manifest import InputFile, Record, now

Chosen = TypeVar("Chosen", bound=SelectionOptions)

_FREE = {
    "declare",
    "declaration",
    "dry_run",
    "fresh",
    "batch",
    "batch_wait",
    "max_calls",
    "max_cost",
    "price",
    "retries",
    "timeout",
    "concurrency",
}
_PLACES = {"base_url", "api_key_env", "cluster", "corpus", "scores", "original_scores"}


class Declaration(Record):
    """`inputs` are hashes of content, so the files may move."""

    format: Literal[1] = 1
    audit: str
    declared: datetime
    settings: dict[str, Any]
    inputs: list[str]


@dataclass(frozen=True, slots=True)
class Declared:
    file: InputFile
    declaration: Declaration

    def check(self, inputs: Sequence[InputFile]) -> None:
        if set(self.declaration.inputs) - {file.sha256 for file in inputs}:
            raise InputError(
                f"{self.file.name} was declared for other files or another scorer: a SHA-256 "
                "differs. Use the same ones, or leave out --declaration."
            )


def declare(audit: str, options: SelectionOptions, inputs: Sequence[InputFile]) -> str:
    """Write the declaration that --declare names, and return its SHA-256."""
    if not options.primary:
        raise InputError("--declare needs the cell to declare: --primary SCORE:AXIS[:GROUP].")
    declaration = Declaration(
        audit=audit,
        declared=now(),
        settings=options.model_dump(mode="json", exclude=_FREE | _PLACES),
        inputs=[file.sha256 for file in inputs],
    )
    content = declaration.model_dump_json(indent=2).encode() + b"\n"
    try:
        with Path(str(options.declare)).expanduser().open("xb") as stream:
            stream.write(content)
    except FileExistsError:
        raise InputError(f"{options.declare} exists. A declaration is never replaced.") from None
    except OSError as error:
        raise InputError(f"Cannot write {options.declare}: {reason(error)}.") from None
    return hashlib.sha256(content).hexdigest()


def follow(audit: str, options: Chosen) -> tuple[Chosen, Declared | None]:
    """Return the options as declared, and the declaration. Flags given outright must agree."""
    if options.declaration is None:
        return options, None
    declared = read_declaration(options.declaration)
    name, declaration = declared.file.name, declared.declaration
    if declaration.audit != audit:
        raise InputError(f"{name} was declared for {quoted(declaration.audit)}, not {audit}.")
    given = options.model_dump(mode="json", exclude_unset=True)
    for key, value in ({"until_settled": False} | declaration.settings).items():
        if given.get(key, value) != value:
            raise InputError(
                f"{name} declares {flag(key)} as {quoted(value)}, not {quoted(given[key])}. "
                "Leave out that flag, or --declaration."
            )
    return options.resolve(declaration.settings | given), declared


def read_declaration(path: str | Path) -> Declared:
    file = Path(path).expanduser()
    try:
        content = file.read_bytes()
        declaration = Declaration.model_validate_json(content)
    except OSError as error:
        raise InputError(f"Cannot read the declaration {path}: {reason(error)}.") from None
    except ValidationError:
        raise InputError(f"{path} is not a declaration as --declare writes it.") from None
    source = InputFile(name=file.name, sha256=hashlib.sha256(content).hexdigest(), path=str(path))
    return Declared(source, declaration)
