"""Which records fall in which row of a table, for the diagnostics."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from evenhand.audits.impact.log.outcomes import SELECTED, TIED
from evenhand.audits.impact.log.records import Log
from evenhand.audits.impact.model import ImpactTable
from evenhand.stats.arrays import Ints


@dataclass(frozen=True, slots=True)
class Grouping:
    """A table laid over records. `members` gives each record's row, or one past the last."""

    table: ImpactTable
    members: Ints
    named_reference: bool

    @property
    def groups(self) -> list[list[str]]:
        return [row.group for row in self.table.rows]

    @property
    def reference(self) -> int | None:
        return self.groups.index(self.table.reference) if self.table.reference else None

    @property
    def largest(self) -> int | None:
        """A second reference, as a small first one would hide a clear gap between large groups."""
        if self.reference is None or self.named_reference:
            return None
        sizes = [row.n for row in self.table.rows]
        return sizes.index(max(sizes)) if sizes[self.reference] < max(sizes) else None

    @property
    def pairs(self) -> int:
        """How many comparisons could have been shown.

        A reference picked for its high rate is partly picked for its luck, so the family is every
        pair that any choice of reference would have given.
        """
        groups = len(self.table.rows)
        if self.reference is None:
            return 0
        if self.named_reference:
            return groups - 1
        others = sum(row.small and row.group != self.table.reference for row in self.table.rows)
        return (groups * (groups - 1) - others * (others - 1)) // 2

    def sums(self, people: Ints) -> list[int]:
        """People in each row, and last those in none."""
        totals = np.bincount(self.members, people, minlength=len(self.table.rows) + 1)
        return [int(total) for total in totals]

    def split(self) -> Iterator[Ints]:
        """The positions of each row's records, in their order."""
        order = np.argsort(self.members.astype(np.int16), kind="stable")
        ends = np.cumsum(np.bincount(self.members, minlength=len(self.table.rows) + 1))
        return iter(np.split(order, ends[:-1])[:-1])


def group_records(log: Log, records: pl.DataFrame, table: ImpactTable) -> Grouping:
    names = [attribute.name for attribute in log.attributes]
    positions = [names.index(name) for name in table.attributes]
    labels = [log.attributes[position].groups for position in positions]
    # The spare last place on each axis is where the unknown, −1, land.
    lookup = np.full([len(groups) + 1 for groups in labels], len(table.rows), dtype=np.int64)
    for index, row in enumerate(table.rows):
        lookup[tuple(g.index(label) for g, label in zip(labels, row.group, strict=True))] = index
    members = lookup[tuple(records[f"g{position}"].to_numpy() for position in positions)]
    named = table.reference == [log.references.get(name) for name in table.attributes]
    return Grouping(table, members, named)


def people_where(records: pl.DataFrame, condition: pl.Expr) -> Ints:
    """Each record's people, or zero where the condition is false or null."""
    people = records.select(pl.col("n").cast(pl.Int64) * condition.fill_null(False))
    return people.to_series().to_numpy()


def by_outcome(records: pl.DataFrame, condition: pl.Expr) -> list[Ints]:
    """The people who meet a condition: all, those selected outright, and those tied at the cut."""
    outcome = pl.col("outcome")
    kinds = (outcome >= 0, outcome == SELECTED, outcome == TIED)
    return [people_where(records, condition & kind) for kind in kinds]
