"""A table of any size or format, and the few questions that audits ask of it."""

import math
import re
import tempfile
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, fields, replace
from itertools import chain, islice, pairwise
from typing import IO, Any, Literal, NamedTuple, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenhand.errors import InputError
from evenhand.phrases import listing, quoted, suggestion

ROW = "\x00row"
"""In a batch: the row's number, as the user would find it."""
ROWS = "\x00rows"
"""In a tally: how many rows hold this combination of values."""
FATE = "\x00fate"
"""Ask a joined or filtered table for this column to get every row received. `flow` explains it."""
FILE_SPAN = 1 << 40
"""In a stack, `ROW` is the row's number plus this many times the position of its file."""

Batches = Callable[[Sequence[str]], Iterator[pl.DataFrame]]
Role = Literal["status", "reply", "model", "setting", "sample", "request", "uuid"]
"""What a column of an evaluation tool's log holds. A `setting` describes the system under test."""

_MERGE_AT = 200_000  # partial tallies are merged once they hold this many rows
_SAMPLE = 4096
_LARGEST = 1e100  # beyond which squares could overflow
_HELD_BYTES = 96 << 20
_EDGES = np.arange(1, 256, dtype=np.uint64) << np.uint64(56)  # where a hash's first byte changes


@dataclass(frozen=True, slots=True)
class Tally:
    """The distinct combinations of some columns, as text, with a `ROWS` column.

    `repeats` counts rows whose value in the watched column appeared in an earlier row.
    Of a joined or filtered table, `fates` counts every row received, for `flow.flow_of`.
    """

    frame: pl.DataFrame
    repeats: int = 0
    fates: pl.DataFrame | None = None


class Origin(NamedTuple):
    """A file that a table was read from, or a data frame, which has no hash and no path."""

    name: str
    sha256: str | None = None
    path: str | None = None


class Screen(Protocol):
    """What a tally asks of a table's joins and filters, which `flow.Screening` answers."""

    def kept(self, fates: pl.Series) -> pl.Series: ...

    def report(self, table: "Table", fates: pl.DataFrame) -> None: ...


@dataclass(frozen=True, slots=True)
class Grid:
    """Numbers are rounded down to a multiple of `step`, but for those in the `exact` ranges.

    With a power of two for a step, every engine rounds alike and without error.
    """

    step: float
    exact: Sequence[tuple[float, float]] = ()


@dataclass(slots=True)
class Table:
    """A table that is read again, in batches, for each question.

    Attributes:
        batches: Yields the named columns and `ROW`, leaving out wholly empty rows.
        notes: What was assumed or skipped in reading; complete once a pass has been made.
        warnings: The same, where it might be wrong.
        decimal: The decimal mark, where the user has named it.
        unit: What the user calls a row of this source.
        attributes: Columns that the source itself marks as group membership.
        typed: Whether numbers are stored as numbers, and not as text.
        remote: Whether the rows are held by a database engine, and so have no numbers.
        dtypes: The type of each column, where it is known without reading.
        origins: Every file or frame that was read: the log's first, and then the joined ones.
        stacked: The names of the files of a stack.
        sheets: The names of all the sheets, if the file has several.
        roles: The columns that `evals` gives a meaning.
        screening: The joins and filters that have been applied.
    """

    name: str
    columns: Sequence[str]
    batches: Batches
    sha256: str | None = None
    path: str | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    decimal: Literal["point", "comma"] | None = None
    unit: str = "row"
    attributes: Sequence[str] = ()
    typed: bool = False
    remote: bool = False
    dtypes: Mapping[str, pl.DataType] = field(default_factory=dict)
    origins: Sequence[Origin] = ()
    stacked: Sequence[str] = ()
    sheets: Sequence[str] = ()
    screening: Screen | None = None
    roles: Mapping[str, Role] = field(default_factory=dict)

    def column(self, wanted: str, flag: str) -> str:
        """The column that the user means, whatever its letter case, spaces and punctuation."""
        if wanted in self.columns and f"{wanted} (2)" not in self.columns:
            return wanted
        matches = [
            name
            for name in self.columns
            if column_key(wanted) in {column_key(name), column_key(name.removesuffix(" (2)"))}
        ]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise InputError(
                f"{self.name} has more than one column named like {quoted(wanted)} ({flag}). "
                "Rename all but one of them."
            )
        raise InputError(
            f"{self.name} has no column {quoted(wanted)} ({flag})."
            f"{suggestion(wanted, self.columns)} {self.describe_columns()}"
        )

    def describe_columns(self) -> str:
        return f"Its columns are {listing(map(quoted, self.columns), most=30)}."

    def inputs(self, counts_hash: Callable[[], str]) -> list[dict[str, Any]]:
        """The fields of a manifest's inputs. A data frame is known by the hash of its counts."""
        return [
            origin._replace(sha256=origin.sha256 or counts_hash())._asdict()
            for origin in self.origins
        ]

    def no_rows(self) -> InputError:
        return InputError(f"{self.name} has column names but no {self.unit}s of data.")

    def tally(
        self,
        columns: Sequence[str],
        *,
        watch: str | None = None,
        check: Callable[[pl.DataFrame], None] | None = None,
        flow_by: Sequence[str] = (),
    ) -> Tally:
        """Count the rows of each distinct combination of `columns`, in one streaming pass.

        `check` sees the first batch's tally, so that a wrong column is refused at once.
        `flow_by` names those of `columns` by which the rows that filters leave out are counted.
        """
        names = list(dict.fromkeys(columns))
        # Polars would read a name such as `*` or `^a.*$` as a pattern.
        keys = [str(position) for position in range(len(names))]
        parts: list[pl.DataFrame] = []
        merged = 0

        def named(counts: pl.DataFrame) -> pl.DataFrame:
            texts = [
                self.as_text(counts[key].rename(name))
                for key, name in zip(keys, names, strict=True)
            ]
            return pl.DataFrame([*texts, counts[ROWS]])

        wanted = list(dict.fromkeys([*names, *([watch] if watch else [])]))
        traced = [*dict.fromkeys(flow_by), FATE]
        fates: list[pl.DataFrame] = []
        with Repeats() as watched:
            for batch in self.batches([*wanted, FATE] if self.screening else wanted):
                if self.screening:
                    marks = {str(at): flat(batch[name]) for at, name in enumerate(traced)}
                    fates.append(_count(pl.DataFrame(marks)))
                    batch = batch.filter(self.screening.kept(batch[FATE]))
                values = {key: flat(batch[name]) for key, name in zip(keys, names, strict=True)}
                parts.append(_count(pl.DataFrame(values)))
                if check is not None and parts[-1].height:
                    check(named(parts[-1]))
                    check = None
                if watch is not None:
                    watched.add(batch[watch])
                if sum(part.height for part in parts) > _MERGE_AT + 3 * merged:
                    parts = [_merge(parts, keys)]
                    merged = parts[0].height
            repeats = watched.count()
        received = self.accounted(_merge(fates, list(marks)), traced[:-1]) if fates else None
        if not any(part.height for part in parts):
            raise self.no_rows()
        return Tally(named(_merge(parts, keys)), repeats, received)

    def accounted(self, counts: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
        """`Tally.fates`, from columns in the order `names`, `FATE`, `ROWS`. Adds to the notes."""
        *values, fate, rows = counts
        texts = (self.as_text(one.rename(name)) for one, name in zip(values, names, strict=True))
        fates = pl.DataFrame([*texts, fate.rename(FATE), rows.cast(pl.Int64).rename(ROWS)])
        if self.screening and fates.height:
            self.screening.report(self, fates)
        return fates

    def words(self, columns: Sequence[str], pattern: str) -> Iterator[pl.Series]:
        """In parts, the distinct texts in which a regular expression is found, by column."""
        for batch in self.batches(columns) if columns else ():
            for name in columns:
                if batch[name].dtype in (pl.String, pl.Categorical, pl.Enum):
                    texts = unnamed(batch[name]).cast(pl.String).unique()
                    yield texts.filter(texts.str.contains(pattern)).rename(name)

    def head(self, columns: Sequence[str]) -> list[pl.Series]:
        """The first few thousand values, as text, of each column that is not of collections."""
        texts = []
        for batch in islice(filter(len, self.batches(columns) if columns else ()), 1):
            for name in columns:
                with suppress(InputError):
                    texts.append(self.as_text(flat(batch[name].head(_SAMPLE))))
        return texts

    def spread(self, column: str, *, distinct: int) -> float | None:
        """The standard deviation of a column of numbers, if it has more than `distinct` values."""
        seen = pl.Series(dtype=pl.Float64)
        count, mean, squares = 0, 0.0, 0.0
        for batch in self.batches([column]) if self.typed else ():
            if not batch[column].dtype.is_numeric():
                return None
            values = unnamed(batch[column]).cast(pl.Float64)
            values = values.filter(values.is_finite())
            if not len(numbers := values.to_numpy()):
                continue
            if np.abs(numbers).max() > _LARGEST:
                return None
            if len(seen) <= distinct:
                seen = seen.append(values.unique()).unique()
            shift, share = float(numbers.mean()) - mean, len(numbers) / (count + len(numbers))
            squares += float(numbers.var()) * len(numbers) + shift**2 * count * share
            count, mean = count + len(numbers), mean + shift * share
        return math.sqrt(squares / count) if len(seen) > distinct else None

    def rounded(self, column: str, grid: Grid) -> "Table":
        """The same table with one column of numbers made coarser, so that its tally is small."""

        def batches(columns: Sequence[str]) -> Iterator[pl.DataFrame]:
            for batch in self.batches(columns):
                if column in columns:
                    coarse = _rounded(unnamed(batch[column]), grid).rename(column)
                    batch = pl.DataFrame([coarse if one.name == column else one for one in batch])
                yield batch

        return replace(self, batches=batches)

    def extended(self, column: str, batches: Batches) -> "Table":
        """A plain table with one more column: an engine cannot count by one that it lacks."""
        plain = Table(**{one.name: getattr(self, one.name) for one in fields(Table)})
        return replace(plain, columns=[*self.columns, column], batches=batches)

    def without_unique(self, column: str) -> "Table":
        """The same table, in which values of `column` that do not repeat may have been blanked."""
        return self

    def matches(
        self, values: Mapping[str, Sequence[str | None] | pl.Series]
    ) -> Iterator[pl.DataFrame]:
        """Non-empty batches, as text, of the rows with one of the given texts in each column."""
        wanted = {name: pl.Series("", texts, pl.String).implode() for name, texts in values.items()}
        for batch in self.batches(list(values)):
            columns = [*(self.as_text(flat(batch[name])) for name in values), batch[ROW]]
            for position, texts in enumerate(wanted.values()):
                found = columns[position].rename("").is_in(texts, nulls_equal=True)
                columns = [column.filter(found) for column in columns]
            if len(columns[-1]):
                yield pl.DataFrame(columns)

    def rows_with(self, values: Mapping[str, Sequence[str | None]], most: int = 1) -> list[int]:
        """The numbers of the first rows that hold one of the given texts in each given column."""
        numbers = chain.from_iterable(rows[ROW].head(most) for rows in self.matches(values))
        return list(islice(numbers, most))

    def place(self, values: Mapping[str, str | None]) -> str:
        """`file.csv, row 12`: where a combination of values first stands, for a message."""
        rows = self.rows_with({name: [text] for name, text in values.items()})
        return self.locate(rows[0]) if rows else self.name

    def locate(self, row: int) -> str:
        """`file.csv, row 12`, for a value of `ROW`."""
        name = self.stacked[row // FILE_SPAN] if self.stacked else self.name
        return f"{name}, {self.unit} {row % FILE_SPAN:,}"

    def row_label(self, row: int) -> str:
        """`12`, or in a stack `12 of file.csv`, for a value of `ROW`."""
        file = f" of {self.stacked[row // FILE_SPAN]}" if self.stacked else ""
        return f"{row % FILE_SPAN:,}{file}"

    def as_text(self, column: pl.Series) -> pl.Series:
        """Any column as text, so that all formats are cleaned by the same code."""
        values = column.rename("")
        if values.dtype.is_float():
            values = values.fill_nan(None)
        texts = values.cast(pl.String)
        if values.dtype.is_float() or values.dtype.is_decimal():
            texts = texts.str.replace(r"\.0+$", "")
            if self.decimal == "comma":  # or a stored 1.234 would be read as a thousand
                texts = texts.str.replace(".", ",", literal=True)
        return texts.rename(column.name)


def unnamed(column: pl.Series) -> pl.Series:
    """Safe to compute on: Polars would read a name such as `^a.*$` as a pattern."""
    return column.rename("")


def column_key(name: str) -> str:
    """A column name reduced to what identifies it: `Applicant ID ` and `applicant_id` agree."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\W_]+", "", folded) or folded


def numbered(batch: pl.DataFrame, columns: Sequence[str], first: int = 1) -> pl.DataFrame:
    """The batch with its columns given these names, and a `ROW` that counts from `first`."""
    batch = batch.with_columns(pl.int_range(first, first + batch.height).alias(ROW))
    batch.columns = [*columns, ROW]
    return batch


def flat(column: pl.Series) -> pl.Series:
    """The column, or an `InputError` if its cells hold collections."""
    if column.dtype == pl.Binary:  # how some databases write text to Parquet
        with suppress(pl.exceptions.PolarsError):
            return column.cast(pl.String)
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration, pl.Object):
        raise not_flat(column.name, f"{column.dtype.base_type()} values")
    return column


def not_flat(name: str, held: str = "lists or other collections") -> InputError:
    return InputError(
        f"Column {quoted(name)} holds {held}. It needs one text or number in each row."
    )


def _rounded(column: pl.Series, grid: Grid) -> pl.Series:
    values = column.cast(pl.Float64)
    coarse = (values / grid.step).floor() * grid.step
    for low, high in grid.exact:
        coarse = values.zip_with(values.is_between(low, high, closed="left"), coarse)
    return coarse.cast(pl.Float32) if column.dtype == pl.Float32 else coarse


def _count(values: pl.DataFrame) -> pl.DataFrame:
    if values.height > _SAMPLE and all(dtype == pl.String for dtype in values.dtypes):
        counts = _count_few(values)
        if counts is not None:
            return counts
    grouped = values.lazy().group_by(pl.all()).agg(pl.len().cast(pl.Int64).alias(ROWS))
    return grouped.collect(engine="streaming")


def _count_few(values: pl.DataFrame) -> pl.DataFrame | None:
    """Count by sorting 64-bit hashes, in a third of the time that grouping texts takes.

    Only for up to `_SAMPLE` combinations, where two share a hash once in 10^12 times at most.
    """
    sample = values.head(_SAMPLE).hash_rows()
    firsts = sample.arg_unique()
    if len(firsts) > _SAMPLE // 4:
        return None
    hashes = values.hash_rows().rechunk()
    ordered = np.sort(hashes.to_numpy())
    edges = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1], True])
    if len(edges) > _SAMPLE:
        return None
    if len(firsts) < len(edges) - 1:
        firsts = hashes.arg_unique()
    in_order = firsts.gather(hashes.gather(firsts).arg_sort())
    # A gathered text would keep the whole batch's memory alive, so the few rows are copied.
    examples = pl.DataFrame(values[in_order].to_dict(as_series=False), schema=values.schema)
    return examples.with_columns(pl.Series(ROWS, np.diff(edges), pl.Int64))


def _merge(parts: list[pl.DataFrame], keys: Sequence[str]) -> pl.DataFrame:
    if len(parts) == 1:
        return parts[0]
    whole = pl.concat([part.lazy() for part in parts])
    return whole.group_by(keys).agg(pl.col(ROWS).sum()).collect(engine="streaming")


def read_cells(table: Table) -> tuple[dict[str, list[str | None]], list[int]]:
    """Every column as text, and the number by which the user would find each row."""
    cells: dict[str, list[str | None]] = {name: [] for name in table.columns}
    numbers: list[int] = []
    for batch in table.batches(table.columns):
        numbers += batch[ROW].to_list()
        for name, texts in cells.items():
            texts += table.as_text(flat(batch[name])).to_list()
    if not numbers:
        raise table.no_rows()
    return cells, numbers


class Repeats(ExitStack):
    """Counts the values that repeat in a column of any length, in bounded memory.

    Keeps eight bytes a row, where a set of the values themselves would take ten times that.
    Beyond twelve million rows, sorted hashes go to an unnamed temporary file. No value does.
    """

    def __init__(self) -> None:
        super().__init__()
        self._held = bytearray()
        self._file: IO[bytes] | None = None
        self._runs: list[list[int]] = []

    def add(self, column: pl.Series) -> None:
        self._held += _hashes(column).to_numpy().data
        if len(self._held) > _HELD_BYTES:
            self._spill()

    def count(self) -> int:
        """How many values that are not blank had been seen before."""
        total = 0
        for hashes in self._parts():
            hashes.sort()
            total += int(np.count_nonzero(hashes[1:] == hashes[:-1]))
        return total

    def _spill(self) -> None:
        self._file = self._file or self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        hashes = np.frombuffer(self._held, np.uint64)
        hashes.sort()
        places = [0, *np.searchsorted(hashes, _EDGES).tolist(), len(hashes)]
        self._runs.append([self._file.tell() + 8 * place for place in places])
        self._file.write(self._held)
        self._held = bytearray()

    def _parts(self) -> Iterator[NDArray[np.uint64]]:
        """Equal hashes share their first byte, and so their part."""
        if self._file is None:
            yield np.frombuffer(self._held, np.uint64)
            return
        self._spill()
        for spans in zip(*map(pairwise, self._runs), strict=True):
            part = bytearray()
            for start, end in spans:
                self._file.seek(start)
                part += self._file.read(end - start)
            yield np.frombuffer(part, np.uint64)


def _hashes(column: pl.Series) -> pl.Series:
    ids = column.rename("")
    if ids.dtype == pl.Object:
        return pl.Series(dtype=pl.UInt64)
    if ids.dtype.is_float():
        ids = ids.drop_nans()
    if ids.dtype == pl.String and ids.str.len_bytes().min() == 0:
        ids = ids.filter(ids != "")
    return ids.drop_nulls().hash()
