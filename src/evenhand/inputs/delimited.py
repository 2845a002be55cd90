"""CSV, TSV and their relatives, streamed in chunks.

Asked for a few columns, Polars does not notice a row with too many fields, and a stray quote can
make it drop rows. So each chunk is also checked to be perfectly regular. Polars reads those that
are; the rest go to Python's `csv`, which is slower and can name the row at fault.
"""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from evenhand.errors import InputError
from evenhand.inputs import grid
from evenhand.inputs.holding import held
from evenhand.inputs.options import ReadOptions
from evenhand.inputs.source import Source
from evenhand.inputs.table import ROW, Table
from evenhand.phrases import counted

CHUNK_BYTES = 12 << 20
TAIL_BYTES = 64 << 10
"""The end of a file, where totals, notes and cut-off rows are, is always read carefully."""

_SEPARATORS = ",;\t|"
_FIELD_LIMIT = 1 << 24
_MOST_COLUMNS = 100_000
_NOTHING = " \t\r\n\0\x1a"

_Rows = list[tuple[int, list[str]]]


def read_delimited(
    source: Source, encoding: str, options: ReadOptions, known: grid.Recognise
) -> Table:
    """The CSV or similar file as a `Table`, its separator and header found unless given."""
    csv.field_size_limit(max(csv.field_size_limit(), _FIELD_LIMIT))
    with source.open_text(encoding) as text:
        lines = list(islice(text, max(grid.HEADER_SEARCH, options.header_row or 0) + 1))
    for line in (line for line in lines if len(line) > _MOST_COLUMNS):
        if max(map(re.sub('"[^"]*"', "", line).count, _SEPARATORS)) >= _MOST_COLUMNS:
            raise InputError(
                f"{source.name} has over {_MOST_COLUMNS:,} columns, which is the limit. Check "
                "that it has one row on each line."
            )
    rows, ends = [], [0]
    try:
        separator = options.separator or _find_separator(lines)
        reader = _reader(lines, separator)
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error:
        raise InputError(f"{source.name} is not a table: one value is over 16 MB long.") from None
    names, height, notes = grid.read_header(source.name, rows, options, known)
    above = lines[ends[max(height - 1, 0)] : ends[height]]
    if len(above) > 1 and not _is_one_row(above, separator):
        raise _open_quote(source.name, height)
    warnings: list[str] = []
    body = _Body(source, encoding, separator, names, ends[height], height + 1, warnings)
    table = Table(source.name, names, body.batches, notes=notes, warnings=warnings)
    layout = (encoding, separator, ends[height], height, *names, *notes)
    return held((source.name, source.sha256, layout), lambda: table)


def _find_separator(lines: list[str]) -> str:
    """The separator that splits the most lines into one same number of fields."""
    if lines and (declared := re.fullmatch(r'"?sep=([\t!#-~])"?\s*', lines[0], re.IGNORECASE)):
        return declared[1]

    def evidence(separator: str) -> tuple[int, int]:
        # Every line of a row counts, or the commas within a quoted letter would outvote it.
        widths: Counter[int] = Counter()
        for row in _reader(lines, separator):
            if len(row) > 1:
                widths[len(row)] += 1 + sum(cell.count("\n") for cell in row)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    return max(_SEPARATORS, key=evidence)


@dataclass(slots=True)
class _ShortRows:
    count: int = 0
    first: int = 0


@dataclass(frozen=True, slots=True)
class _Body:
    """The rows below the header."""

    source: Source
    encoding: str
    separator: str
    names: list[str]
    lines_above: int
    first_row: int
    warnings: list[str]

    def batches(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        positions = [self.names.index(name) for name in columns]
        number = self.first_row
        short = _ShortRows()
        unfinished = b""
        with self.source.open_utf8(self.encoding) as stream:
            for _ in range(self.lines_above):
                stream.readline()
            for piece, last in _chunks(stream):
                chunk, unfinished = unfinished + piece, b""
                parsed = None if last else self._parse_fast(chunk, positions, number)
                if parsed is None:
                    rows, count, unfinished = self._split_rows(chunk, number, last=last)
                    if last:
                        del rows[
                            len(rows) - grid.footer_length(self.source.name, rows, self.warnings) :
                        ]
                        self._refuse_cut_off_end(rows, short, ended=chunk.endswith((b"\n", b"\r")))
                    parsed = self._square_up(rows, positions, short), count
                batch, count = parsed
                batch.columns = [*columns, ROW]
                yield batch
                number += count
        if short.count:
            grid.add_once(
                self.warnings,
                f"{self.source.name}: {counted(short.count, 'row')} had fewer fields than there "
                f"are columns (first: row {short.first:,}). The missing ones were read as blank.",
            )

    def _parse_fast(
        self, chunk: bytes, positions: list[int], first: int
    ) -> tuple[pl.DataFrame, int] | None:
        """A chunk's batch and its number of rows, if the chunk is regular."""
        separator, width = self.separator.encode(), len(self.names)
        quoted = b'"' in chunk
        # At the start of a chunk, Polars drops a byte-order mark and takes "x^" for zlib's.
        if width == 1 or chunk.startswith((codecs.BOM_UTF8, b"x^", b"x\x01")):
            return None
        if quoted and not _quotes_are_sound(chunk, separator):
            return None
        scan = pl.scan_csv(
            chunk,
            has_header=False,
            separator=self.separator,
            schema={str(position): pl.String for position in range(len(self.names))},
            quote_char='"' if quoted else None,
            null_values="" if quoted else None,
        )
        try:
            batch = scan.select(map(str, positions)).collect()
        except pl.exceptions.PolarsError:
            return None
        count = batch.height
        none_short = width - 1 in positions and not batch[str(width - 1)].has_nulls()
        # If no row is short, the right number of separators shows that none is long either.
        if none_short and not quoted and b"\r" not in chunk:
            regular = _occurrences(chunk, separator) == count * (width - 1)
        else:
            regular = _is_regular(chunk, separator, width, count)
        if not regular:
            return None
        empty = pl.all_horizontal(pl.all().fill_null("").str.strip_chars(_NOTHING) == "")
        has_empty = all(column.has_nulls() or (column < "!").any() for column in batch)
        has_empty = has_empty and batch.select(empty.any()).item()
        batch = batch.with_columns(pl.int_range(first, first + count).alias(ROW))
        if has_empty:
            batch = batch.filter(scan.select(~empty).collect().to_series())
        return batch, count

    def _split_rows(self, chunk: bytes, first: int, *, last: bool) -> tuple[_Rows, int, bytes]:
        """The non-empty rows, the number of all rows, and any row that the chunk cuts short."""
        raw = chunk.splitlines(keepends=True)
        # With one more line, a quote left open on the last line also spans lines.
        lines = [*map(bytes.decode, raw), ""]
        reader = _reader(lines, self.separator)
        rows: _Rows = []
        number = first
        while (start := reader.line_num) < len(raw):
            try:
                cells = next(reader)
            except csv.Error:
                raise _open_quote(self.source.name, number) from None
            end = reader.line_num
            if end > len(raw) and not last:
                return rows, number - first, b"".join(raw[start:])
            if end > start + 1 and not _is_one_row(lines[start:end], self.separator):
                raise _open_quote(self.source.name, number)
            if "".join(cells).strip().strip(_NOTHING) and cells != ["```"]:
                rows.append((number, cells))
            number += 1
        return rows, number - first, b""

    def _square_up(self, rows: _Rows, positions: list[int], short: _ShortRows) -> pl.DataFrame:
        width = len(self.names)
        for number, cells in rows:
            if len(cells) < width:
                short.count += 1
                short.first = short.first or number
                cells.extend([""] * (width - len(cells)))
            elif len(cells) > width and grid.filled(cells[width:]):
                raise InputError(
                    f"{self.source.name}, row {number:,} has {len(cells)} fields, but there are "
                    f"{width} column names. Put quotes around any value that contains "
                    f"{self.separator!r}, or name the right row with --header-row."
                )
        batch = [
            pl.Series(str(position), [cells[position] or None for _, cells in rows], pl.String)
            for position in positions
        ]
        return pl.DataFrame([*batch, pl.Series(ROW, [number for number, _ in rows], pl.Int64)])

    def _refuse_cut_off_end(self, rows: _Rows, short: _ShortRows, *, ended: bool) -> None:
        """A short last row is a cut-off file, unless this export habitually omits blank ends."""
        width = len(self.names)
        if not rows or len(rows[-1][1]) >= width:
            return
        if not (ended and (short.count or any(len(cells) < width for _, cells in rows[:-1]))):
            number, cells = rows[-1]
            raise InputError(
                f"{self.source.name} looks truncated: its last row ({number:,}) has "
                f"{len(cells)} of {width} fields. Export or copy it again, or mend that row."
            )


def _chunks(stream: io.BufferedReader) -> Iterator[tuple[bytes, bool]]:
    """Runs of whole lines, and whether each is the last. That one is about `TAIL_BYTES` long."""
    chunk = _next_chunk(stream)
    while following := _next_chunk(stream):
        if len(following) < TAIL_BYTES:
            chunk += following
        else:
            yield chunk, False
            chunk = following
    cut = chunk.rfind(b"\n", 0, max(0, len(chunk) - TAIL_BYTES)) + 1
    quotes = chunk.count(b'"', 0, cut) if b'"' in chunk else 0
    while quotes % 2 and cut:
        start = chunk.rfind(b"\n", 0, cut - 1) + 1
        quotes, cut = quotes - chunk.count(b'"', start, cut), start
    if cut:
        yield chunk[:cut], False
    yield chunk[cut:], True


def _next_chunk(stream: io.BufferedReader) -> bytes:
    """Whole lines, extended to the end of a quoted value that spans the cut."""
    if isinstance(stream.raw, io.FileIO):  # finding the line's end first saves copying the chunk
        start = stream.tell()
        stream.seek(start + CHUNK_BYTES)
        size = CHUNK_BYTES + len(stream.readline())
        stream.seek(start)
        parts = [stream.read(size)]
    else:
        parts = [stream.read(CHUNK_BYTES), stream.readline()]
    quotes = sum(_occurrences(part, b'"') for part in parts if b'"' in part)
    while quotes % 2 and len(parts) < 1000 and (line := stream.readline()):
        parts.append(line)
        quotes += line.count(b'"')
    return b"".join(parts)


def _is_regular(chunk: bytes, separator: bytes, width: int, count: int) -> bool:
    """Whether a chunk with sound quotes is `count` rows of `width` fields."""
    skeleton = chunk.translate(None, bytes(set(range(256)) - set(separator + b'"\r\n')))
    if b'"' in skeleton:
        skeleton = b"".join(skeleton.replace(b'""', b"").split(b'"')[::2])
    row = separator * (width - 1) + (b"\r\n" if chunk.endswith(b"\r\n") else b"\n")
    return skeleton == row * count


def _occurrences(chunk: bytes, byte: bytes) -> int:
    """As `bytes.count`, but several times as fast, in pieces that fit the processor's cache."""
    data, step = np.frombuffer(chunk, np.uint8), 1 << 18
    pieces = (data[start : start + step] for start in range(0, len(data), step))
    return sum(int(np.count_nonzero(piece == byte[0])) for piece in pieces)


def _quotes_are_sound(chunk: bytes, separator: bytes) -> bool:
    """Whether every quote opens a field, closes one, or is doubled inside one."""
    data = np.frombuffer(chunk, np.uint8)
    quotes = np.flatnonzero(data == ord('"'))
    if quotes.size % 2 or not chunk.endswith(b"\n"):
        return False
    boundary = np.zeros(256, np.bool_)
    boundary[list(separator + b'"\r\n')] = True
    # A quote in first place looks back at the chunk's last byte, which is a line end.
    return bool(boundary[data[quotes[::2] - 1]].all() and boundary[data[quotes[1::2] + 1]].all())


def _reader(lines: Iterable[str], separator: str, *, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", strict=strict)


def _is_one_row(lines: list[str], separator: str) -> bool:
    """A stray quote swallows the rows after it; only strict parsing tells that from line breaks."""
    try:
        next(_reader(lines, separator, strict=True))
    except csv.Error:
        return False
    return True


def _open_quote(name: str, number: int) -> InputError:
    return InputError(
        f'{name}, row {number:,} opens a quote (") that is not closed. '
        "The file may be truncated; otherwise mend that row."
    )
