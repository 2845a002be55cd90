"""Several tables as one, matched by column name, with columns for the file and its partitions."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from urllib.parse import unquote

import polars as pl

from evenhand.errors import InputError
from evenhand.inputs.grid import add_once
from evenhand.inputs.table import FILE_SPAN, ROW, Table, column_key, flat
from evenhand.phrases import counted, listing, quoted

_PARTITION = re.compile(r"(?:^|/)([^/=]+)=([^/]*)(?=/)")
_NO_VALUE = {"", "__HIVE_DEFAULT_PARTITION__"}
_MOST_CELLS = 2_000_000  # that are searched for rows which stand in two files


def stack(name: str, parts: Sequence[Table]) -> Table:
    """The rows of each part in turn. A column that a part lacks is blank there, with a warning."""
    _refuse_strangers(parts)
    own = [_by_key(part.columns) for part in parts]
    constants = [_partitions(part.name) for part in parts]
    keys: dict[str, str] = {}
    for spelled in (*own, *map(_by_key, map(list, constants))):
        keys |= {key: column for key, column in spelled.items() if key not in keys}
    file = "file"
    while column_key(file) in keys:
        file = f"source {file}"
    key_of = {column: key for key, column in keys.items()}
    fixed = [
        {keys[column_key(column)]: value for column, value in values.items()} | {file: part.name}
        for part, values in zip(parts, constants, strict=True)
    ]
    dtypes = {}
    for column, key in key_of.items():
        kinds = {
            part.dtypes.get(names.get(key, "")) for part, names in zip(parts, own, strict=True)
        }
        if len(kinds) == 1 and (kind := kinds.pop()) is not None:
            dtypes[column] = kind

    def batches(columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        lacking: dict[str, list[str]] = {}
        for position, (part, names, values) in enumerate(zip(parts, own, fixed, strict=True)):
            stored = {c: names[key_of[c]] for c in columns if key_of.get(c) in names}
            for column in columns:
                if column not in stored and column not in values:
                    lacking.setdefault(column, []).append(part.name)
            for batch in part.batches(list(stored.values()) or part.columns[:1]):
                series = []
                for column in columns:
                    if column not in stored:
                        cells = pl.repeat(
                            values.get(column), len(batch), dtype=pl.String, eager=True
                        )
                    elif column in dtypes:
                        cells = batch[stored[column]]
                    else:
                        cells = table.as_text(flat(batch[stored[column]]))
                    series.append(cells.rename(column))
                yield pl.DataFrame([*series, batch[ROW].cast(pl.Int64) + position * FILE_SPAN])
            for message in part.notes:
                add_once(table.notes, message)
            for message in part.warnings:
                add_once(table.warnings, message)
        for column, files in lacking.items():
            add_once(
                table.warnings,
                f"There is no column {quoted(column)} in {listing(files)}, so it is blank for "
                "those rows. If it has another name there, rename it.",
            )

    files = [part.name for part in parts]
    table = Table(
        name,
        [*keys.values(), file],
        batches,
        notes=[
            f"{counted(len(parts), 'file')} stacked by column name: {listing(files)}. The column "
            f"{quoted(file)} says where each row is from."
        ],
        unit=parts[0].unit,
        attributes=list(dict.fromkeys(keys[column_key(c)] for p in parts for c in p.attributes)),
        typed=bool(dtypes),
        dtypes=dtypes,
        stacked=files,
        roles={keys[column_key(c)]: role for part in parts for c, role in part.roles.items()},
    )
    if not (table.roles or any(constants)):
        with suppress(InputError):  # a column that cannot be read may be one that is not used
            table.warnings += _overlap(table, parts, own)
    return table


def _overlap(table: Table, parts: Sequence[Table], own: Sequence[dict[str, str]]) -> list[str]:
    """A warning if files share far more whole rows than the repeats within each would explain."""
    shared = [key for key in own[0] if all(key in names for names in own)]
    hashes: list[pl.Series] = []
    for part, names in zip(parts, own, strict=True):
        if not shared or sum(map(len, hashes)) * len(shared) > _MOST_CELLS:
            break
        for batch in islice(part.batches([names[key] for key in shared]), 1):
            cells = batch.head(_MOST_CELLS // len(shared))
            text = pl.DataFrame({key: table.as_text(flat(cells[names[key]])) for key in shared})
            hashes.append(text.hash_rows())
    if not (pairs := sum(len(rows) ** 2 for rows in hashes)):
        return []
    every, distinct = pl.concat(hashes), sum(rows.n_unique() for rows in hashes)
    by_chance = (len(every) - distinct + 1) * (len(every) ** 2 / pairs - 1)
    if (again := distinct - every.n_unique()) <= 5 * (by_chance + 1):
        return []
    return [
        f"At least {counted(again, 'row')} of {table.name} repeat a row of another file in every "
        "column, and were counted again. If the exports overlap, give ones that do not."
    ]


def stackable(first: Table, second: Table) -> bool:
    """Whether two tables share enough column names to be parts of one."""
    own, other = (set(map(column_key, table.columns)) for table in (first, second))
    sizes, shared = (len(own), len(other)), len(own & other)
    return 2 * shared > min(sizes) and not shared == 1 < max(sizes)


def is_partitioned(name: str) -> bool:
    """Whether a path has a folder such as `year=2025`."""
    return bool(_partitions(name))


def _partitions(name: str) -> dict[str, str | None]:
    found = _PARTITION.findall(name)
    return {unquote(key): None if value in _NO_VALUE else unquote(value) for key, value in found}


def _by_key(columns: Sequence[str]) -> dict[str, str]:
    """Columns by `column_key`. Two that share one stay apart."""
    found: dict[str, str] = {}
    for column in columns:
        found[f"\0{column}" if column_key(column) in found else column_key(column)] = column
    return found


def _refuse_strangers(parts: Sequence[Table]) -> None:
    """A copy would count people twice, and a file of other columns belongs in a join."""
    seen: dict[tuple[str | None, str], Table] = {}
    for part in parts:
        twin = seen.setdefault((part.sha256, repr(_partitions(part.name))), part)
        if twin is not part and any(len(batch) for batch in part.batches(part.columns[:1])):
            raise InputError(
                f"{twin.name} and {part.name} are the same, byte for byte, so everyone in them "
                "would be counted twice. Leave one out."
            )
        if not stackable(parts[0], part):
            raise InputError(
                f"{parts[0].name} and {part.name} have too few column names in common to be "
                f"stacked. The first has {listing(map(quoted, parts[0].columns))}, and the second "
                f"{listing(map(quoted, part.columns))}. Name only the files of the log, or a "
                "pattern for them. If one adds columns to the other, use --join FILE --on COL."
            )
