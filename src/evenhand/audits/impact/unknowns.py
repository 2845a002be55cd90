"""How far people of unknown group could move each ratio."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from evenhand.audits.impact.attributes import UNKNOWN
from evenhand.audits.impact.comparison import MARGIN, basis_of, judged_ratio
from evenhand.audits.impact.counts import Cells, Shape, TableCounts
from evenhand.audits.impact.result import Basis, Bounds, ImpactTable, Row
from evenhand.stats.bounds import Count, OpenRate, ratio_bounds, tipping_point
from evenhand.stats.rates import FOUR_FIFTHS

_HARDEST = 8
_LIKELIEST = 50  # every large group, at the default --min-share


def with_bounds(cell_sets: Sequence[Cells], tables: Sequence[ImpactTable]) -> list[ImpactTable]:
    """The tables of these cells, in order, with bounds wherever somebody is unknown."""
    sources = [
        (cells, shape, counts)
        for cells in cell_sets
        for shape, counts in zip(cells.shapes, cells.tables(), strict=True)
    ]
    return [
        _bounded(table, *source) if table.unknown and table.reason is None else table
        for table, source in zip(tables, sources, strict=True)
    ]


def _bounded(table: ImpactTable, cells: Cells, shape: Shape, counts: TableCounts) -> ImpactTable:
    codes = cells.codes[:, shape.positions]
    totals = np.stack([cells.n, cells.selected, cells.tied]).sum(axis=2)
    unplaced = (codes == UNKNOWN).any(axis=1)
    index = {group: number for number, group in enumerate(shape.groups)}

    def open_rate(labels: Sequence[str], basis: Basis) -> OpenRate:
        """A woman of unknown race could join any of the women's groups, but none of the men's."""
        group = index[tuple(labels)]
        key = codes[np.argmax(shape.members == group)]
        fits = unplaced & ((codes == key) | (codes == UNKNOWN)).all(axis=1)
        people, whole, tied = totals[:, fits].sum(axis=1).tolist()
        chosen: Count = whole + tied * cells.tied_share
        if counts.adverse and basis == "favourable":
            return OpenRate(counts.favoured[group], counts.n[group], people - chosen, chosen)
        return OpenRate(counts.selected[group], counts.n[group], chosen, people - chosen)

    def bounds(group: Sequence[str], other: Sequence[str], basis: Basis) -> Bounds | None:
        top, bottom = (other, group) if basis == "adverse" else (group, other)
        pair = open_rate(top, basis), open_rate(bottom, basis)
        if not pair[1].count:
            return None
        low, high = ratio_bounds(*pair)
        return Bounds(low=low, high=high, tipping_point=tipping_point(*pair))

    def bounded(row: Row) -> Row:
        update: dict[str, object] = {}
        if table.reference is not None and row.group != table.reference:
            update["bounds"] = bounds(row.group, table.reference, row.basis)
        if gap := row.gap:
            update["gap"] = gap.model_copy(
                update={"bounds": bounds(row.group, gap.against, gap.basis)}
            )
        return row.model_copy(update=update)

    update: dict[str, object] = {"rows": [bounded(row) for row in table.rows]}
    if table.verdict == "within_margin":
        bases: list[Basis] = ["favourable", "adverse"] if counts.adverse else ["favourable"]
        large = [row.group for row in table.rows if not row.small]
        points = [_to_fail([open_rate(group, basis) for group in large]) for basis in bases]
        update["tipping_point"] = min(filter(None, points), default=None)
    elif table.verdict == "disparity":
        update["tipping_point"] = _to_clear(table, counts, bounds)
    return table.model_copy(update=update)


def _to_clear(
    table: ImpactTable,
    counts: TableCounts,
    bounds: Callable[[Sequence[str], Sequence[str], Basis], Bounds | None],
) -> int | None:
    """A lower bound on how many could lift every group with a disparity; `None` if all fail.

    Closing the gap to the group that was named is not enough while the gap to another large group
    stays open. Each pair is taken alone, and the hardest pairs are those with the largest groups.
    """
    rows, needed = table.rows, 0
    large = sorted((at for at, row in enumerate(rows) if not row.small), key=lambda at: -rows[at].n)
    for group, row in enumerate(rows):
        if row.gap is None or row.verdict != "disparity":
            continue
        ratios = ((other, judged_ratio(counts, group, other)) for other in large)
        ahead = [other for other, ratio in ratios if ratio is not None and ratio < MARGIN]
        pairs = [(rows[other].group, basis_of(counts, group, other)) for other in ahead]
        for other, basis in [(row.gap.against, row.gap.basis), *pairs[:_HARDEST]]:
            found = bounds(row.group, other, basis)
            if found is None or found.tipping_point is None:
                return None
            needed = max(needed, found.tipping_point)
    return needed or None


def _to_fail(rates: Sequence[OpenRate]) -> int | None:
    """Any group could fall behind any other, the reference too. The likeliest pairs are tried."""
    lowest = sorted(rates, key=lambda rate: rate.lowered(rate.could_dilute))[:_LIKELIEST]
    highest = sorted(rates, key=lambda rate: -rate.raised(rate.could_add))[:_LIKELIEST]
    fewest = None
    for low, high in product(lowest, highest):
        if low is not high and high.count and low.raised(0) >= FOUR_FIFTHS * high.raised(0):
            fewest = tipping_point(low, high, under=fewest) or fewest
    return fewest
