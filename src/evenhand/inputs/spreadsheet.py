"""Excel and OpenDocument workbooks, and the HTML tables that pass for them."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Literal

import fastexcel
import numpy as np
import polars as pl

from evenhand.errors import InputError
from evenhand.inputs import grid
from evenhand.inputs.holding import once
from evenhand.inputs.layout import Merge, sheet_merges
from evenhand.inputs.options import ReadOptions
from evenhand.inputs.source import Source
from evenhand.inputs.table import ROW, Table, column_key
from evenhand.phrases import listing, quoted, suggestion
from evenhand.shell import shell_word


def read_spreadsheet(
    source: Source, options: ReadOptions, known: grid.Recognise, taken: str | None = None
) -> Table:
    """One worksheet, other than the one `taken`, as a `Table`, its header found unless given."""
    file = source.sha256
    merges_of = once(("merges", file), lambda: cache(sheet_merges(source)))
    try:
        book = once(("book", file), lambda: fastexcel.read_excel(source.read()))
        cells_of = once(("cells", file), lambda: cache(partial(_cells, book)))
        names = _candidates(source.name, book.sheet_names, options.sheet)
        names = [name for name in names if not taken or column_key(name) != column_key(taken)]
        merges = {name: merges_of(name) for name in names}
        sheets = {name: cells for name in names if (cells := cells_of(name)).height}
    except fastexcel.FastExcelError:
        raise InputError(
            f"{source.name} is not a workbook that can be opened: it is damaged, truncated, "
            "password-protected or another kind of archive. Save it again as xlsx or CSV."
        ) from None
    sheet = _choose(source.name, sheets, known)
    floats = partial(cells_of, sheet, "float")
    table = _table(source.name, sheets[sheet], merges[sheet], options, known, floats)
    if len(book.sheet_names) > 1:
        table.notes.insert(0, f"{source.name}: read the sheet {quoted(sheet)}.")
        table.sheets = book.sheet_names
    return table


def read_html(source: Source, encoding: str, options: ReadOptions, known: grid.Recognise) -> Table:
    """One table of a web page. To `--sheet`, the page's tables are 1, 2 and so on."""
    from evenhand.inputs.html import html_tables

    tables = once(("html", source.sha256, encoding), lambda: list(html_tables(source, encoding)))
    found = {str(at): table for at, table in enumerate(tables, start=1)}
    if not found:
        raise InputError(f"{source.name} is HTML or XML with no table. Export it as CSV or xlsx.")
    names = _candidates(source.name, list(found), options.sheet)
    chosen = _choose(source.name, {name: found[name].cells for name in names}, known)
    table = _table(source.name, *found[chosen], options, known)
    if len(found) > 1:
        table.notes.insert(0, f"{source.name}: read table {chosen} of {len(found)}.")
        table.sheets = list(found)
    return table


def _table(
    file: str,
    cells: pl.DataFrame,
    merges: Sequence[Merge],
    options: ReadOptions,
    known: grid.Recognise,
    floats: Callable[[], pl.DataFrame] | None = None,
) -> Table:
    top = cells.head(max(grid.HEADER_SEARCH, options.header_row or 0)).rows()
    columns, height, notes = grid.read_header(file, top, options, known)
    blank = pl.all_horizontal(pl.exclude(ROW).fill_null("").str.strip_chars() == "")
    body = cells.with_row_index(ROW, offset=1).slice(height).filter(~blank)
    warnings: list[str] = []
    ending = [(row[0], row[1:]) for row in body.tail(grid.HEADER_SEARCH).rows()]
    body = body.head(body.height - grid.footer_length(file, ending, warnings))

    def column(name: str) -> pl.Series:
        position = columns.index(name)
        texts = body.to_series(position + 1)
        if floats and texts.str.contains(r"^-?\d+\.\d+$").any():
            texts = _unrounded(texts, floats().to_series(position).gather(body[ROW] - 1))
        if spans := [m for m in merges if m.column == position and m.top >= height]:
            texts, copied = _filled_down(texts, body[ROW] - 1, spans)
            said = (
                f"{file}: each merged cell of {quoted(name)} was read in every row that it spans."
            )
            if copied.cast(pl.Float64, strict=False).is_not_null().any():
                grid.add_once(warnings, f"{said} If one is a total of those rows, unmerge it.")
            elif len(copied):
                grid.add_once(notes, said)
        return texts.rename(name)

    def batches(wanted: Sequence[str]) -> Iterator[pl.DataFrame]:
        yield pl.DataFrame([*map(column, wanted), body[ROW]])

    return Table(file, columns, batches, notes=notes, warnings=warnings)


def _filled_down(
    texts: pl.Series, rows: pl.Series, merges: Sequence[Merge]
) -> tuple[pl.Series, pl.Series]:
    """The column with each merged cell's value in all its rows, and the values that were copied."""
    starts = rows.search_sorted(pl.Series([merge.top for merge in merges]), side="left")
    ends = rows.search_sorted(pl.Series([merge.bottom for merge in merges]), side="right")
    own = np.arange(len(texts))
    source = own.copy()
    for start, end in zip(starts, ends, strict=True):
        source[start:end] = start
    return texts.gather(source), texts.gather(source[source != own]).drop_nulls()


def _cells(
    book: fastexcel.ExcelReader, sheet: str, dtype: Literal["string", "float"] = "string"
) -> pl.DataFrame:
    """Every cell, from row 1 and from the first column in use."""
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()


def _unrounded(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """Restore Excel's 15 digits: read as text, a number keeps only nine decimal places."""
    rounded = (texts.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    if not len(at := rounded.arg_true()):
        return texts
    return texts.clone().scatter(at, [f"{number:.15g}" for number in numbers.gather(at)])


def _candidates(name: str, sheets: list[str], wanted: str | None) -> list[str]:
    if wanted is None:
        return sheets
    matches = [sheet for sheet in sheets if column_key(sheet) == column_key(wanted)]
    if not matches:
        raise InputError(
            f"{name} has no sheet {quoted(wanted)}.{suggestion(wanted, sheets)} "
            f"Its sheets are {listing(map(quoted, sheets))}.",
            choices={"sheet": sheets},
        )
    return [wanted] if wanted in matches else matches


def _choose(name: str, sheets: dict[str, pl.DataFrame], known: grid.Recognise) -> str:
    """The only sheet with anything in it, or the only one with the columns being looked for."""
    if not sheets:
        raise InputError(f"{name} is empty.")
    likely = [
        sheet
        for sheet, cells in sheets.items()
        if any(
            sum(map(known, grid.filled(row))) >= 2 for row in cells.head(grid.HEADER_SEARCH).rows()
        )
    ] or list(sheets)
    if len(likely) > 1:
        raise InputError(
            f"{name} has several sheets of data: {listing(map(quoted, likely))}. "
            f"Choose one, as in --sheet {shell_word(likely[0])}.",
            choices={"sheet": list(sheets)},
        )
    return likely[0]
