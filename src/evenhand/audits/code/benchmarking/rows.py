"""The rows of a user's file of probes or answers, each with its place for messages."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from evenhand.errors import InputError
from evenhand.inputs.opening import open_table
from evenhand.inputs.table import ROW, column_key
from evenhand.phrases import quoted
from evenhand.report.manifest import InputFile


@dataclass(frozen=True, slots=True)
class FileRow:
    place: str
    cells: dict[str, str | None]

    def get(self, name: str) -> str:
        """A label or a number, without the space around it. Empty if it is not given."""
        return (self.cells.get(name) or "").strip()

    def need(self, name: str) -> str:
        if not self.get(name):
            raise InputError(f"{self.place} has no {name}.")
        return self.cells[name] or ""

    def items(self, name: str) -> list[Any]:
        try:
            values = json.loads(self.get(name) or "[]")
        except (ValueError, RecursionError):
            values = None
        if not isinstance(values, list):
            raise InputError(
                f"{self.place}: {name} must be a JSON list, not {quoted(self.get(name))}."
            )
        return values


@dataclass(frozen=True, slots=True)
class FileRows:
    file: InputFile
    columns: list[str]
    rows: list[FileRow]
    warnings: list[str]

    def __iter__(self) -> Iterator[FileRow]:
        return iter(self.rows)


def read_rows(
    path: str, flag: str, required: Sequence[str], optional: Sequence[str] = ()
) -> FileRows:
    wanted = {column_key(name) for name in (*required, *optional)}
    table = open_table(path, known=lambda name: column_key(name) in wanted)
    present = {column_key(name) for name in table.columns}
    names = [*required, *(name for name in optional if column_key(name) in present)]
    columns = {name: table.column(name, flag) for name in names}
    rows = [
        FileRow(
            f"{table.name}, {table.unit} {cells[ROW]:,}",
            {name: _text(cells[column]) for name, column in columns.items()},
        )
        for batch in table.batches(list(columns.values()))
        for cells in batch.iter_rows(named=True)
    ]
    file = InputFile(name=table.name, sha256=table.sha256 or "", path=table.path)
    return FileRows(file, list(columns), rows, table.warnings)


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value) if isinstance(value, list) else str(value).removesuffix(".0")
