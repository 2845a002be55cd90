"""Keeping what was read of files in memory, for a caller that opens them again and again.

Only what no option can change is kept, so a table is the same whether or not it was held.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar, cast

from evenhand.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from evenhand.inputs.table import Table

T = TypeVar("T")

MOST_BYTES = 2 << 30
"""Of one file's rows. A larger one is read again for each question, as usual."""
_memory: ContextVar[dict[Hashable, Any] | None] = ContextVar("memory", default=None)


@contextmanager
def holding(memory: dict[Hashable, Any]) -> Iterator[None]:
    """Within this, readers keep their work in `memory`. The files must not change meanwhile."""
    token = _memory.set(memory)
    try:
        yield
    finally:
        _memory.reset(token)


def once(key: Hashable, make: Callable[[], T]) -> T:
    """Return `make()`, or while holding, what it returned before under this key."""
    if (memory := _memory.get()) is None:
        return make()
    if key not in memory:
        memory[key] = make()
    return cast(T, memory[key])


def held(key: Hashable, read: "Callable[[], Table]") -> "Table":
    """Return `read()`, or while holding, the same table with all its rows in memory."""
    if _memory.get() is None or (whole := once(key, lambda: _whole(read()))) is None:
        return read()
    from evenhand.inputs.table import ROW

    first, parts, late = whole

    def batches(columns: Sequence[str]) -> "Iterator[pl.DataFrame]":
        for part in parts:
            if part is parts[-1]:
                table.warnings.extend(said for said in late if said not in table.warnings)
            yield type(part)([part[name] for name in (*columns, ROW)])

    table = replace(first, batches=batches, notes=[*first.notes], warnings=[*first.warnings])
    return table


def _whole(table: "Table") -> "tuple[Table, list[pl.DataFrame], list[str]] | None":
    """The table as opened, its batches, and the warnings that reading them gave."""
    opened = replace(table, batches=lambda columns: iter(()), warnings=[*table.warnings])
    parts, size = [], 0.0
    try:
        for part in table.batches(table.columns):
            parts.append(part)
            # Beside its bytes, each text takes 16 that the estimate leaves out.
            if (size := size + part.estimated_size() + 16 * part.height * part.width) > MOST_BYTES:
                return None
    except InputError:  # the fault may be in a column that nobody asks for
        return None
    return opened, parts, table.warnings[len(opened.warnings) :]
