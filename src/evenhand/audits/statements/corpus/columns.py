"""The columns that describe the design, which corpora and score files share."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from evenhand.audits.statements.corpus.labels import axis_of
from evenhand.audits.statements.corpus.model import LEVELS
from evenhand.errors import InputError
from evenhand.inputs.table import Table, column_key
from evenhand.phrases import listing, quoted
from evenhand.vocabulary.columns import attribute_kind
from evenhand.vocabulary.words import tidy

Cells = Sequence[str | None]
REFERENCE_COLUMN = "references.{}"
NOT_COMPARED = "Not compared:"
_OUTCOMES = {"0", "1", "y", "n", "yes", "no", "true", "false", "matched", "unmatched"}
_NOT_TWINS = (
    'The column "match" does not mark sets of twins, which hold each mix of groups equally often. '
    "Applicants are taken to be independent."
)


def axis_columns(table: Table) -> dict[str, str]:
    """The column of each axis, the known axes first."""
    found: dict[str, str] = {}
    for column in table.columns:
        axis = axis_of(column) or (column if column in table.attributes else None)
        if axis is not None and found.setdefault(axis, column) != column:
            raise InputError(
                f"{table.name} gives {axis} twice, as {quoted(found[axis])} and "
                f"{quoted(column)}. Rename or remove one."
            )
    return {axis: found[axis] for axis in (*LEVELS, *sorted(found)) if axis in found}


def uncompared(table: Table, axes: Mapping[str, str]) -> list[str]:
    """A warning about columns such as `Sex`, which hold groups but are not named as axes."""
    left = [one for one in table.columns if one not in axes.values() and attribute_kind(one)]
    if not left:
        return []
    return [
        f"{NOT_COMPARED} {listing(map(quoted, left))}. To compare the groups in a column, begin "
        f"its name with prot_, as in {quoted(f'prot_{left[0]}')}."
    ]


def declared_references(cells: Mapping[str, Cells], axes: Iterable[str]) -> dict[str, str]:
    """The reference of each axis for which the rows agree on one."""
    columns = {column_key(name): texts for name, texts in cells.items()}
    found = {}
    for axis in axes:
        texts = columns.get(column_key(REFERENCE_COLUMN.format(axis)), ())
        if len(labels := {tidy(text or "") for text in texts} - {""}) == 1:
            found[axis] = labels.pop()
    return found


def twin_sets(matches: Cells, groups: Mapping[str, Sequence[str]]) -> tuple[Cells, list[str]]:
    """The labels of a `match` column if they mark twins, and else blanks and a warning.

    In a table of residency applicants the word is more likely to say who got a place. Taken for
    twins, its two values would leave two units of inference, and hide any gap.
    """
    sets = defaultdict[str, Counter[tuple[str, ...]]](Counter)
    for at, match in enumerate(matches):
        if match is not None:
            sets[match][tuple(labels[at] for labels in groups.values())] += 1
    sizes = {match: mix.total() for match, mix in sets.items()}
    fewest = max(2, max(sizes.values(), default=0) / 2)
    alike = (m for m, mix in sets.items() if sizes[m] >= fewest and len(set(mix.values())) == 1)
    answers = len(sets) <= 2 and {column_key(match) for match in sets} <= _OUTCOMES
    # Most, not all: some statements may have been removed from a corpus.
    if sets and (answers or 2 * sum(map(sizes.__getitem__, alike)) < sum(sizes.values())):
        return [None] * len(matches), [_NOT_TWINS]
    return matches, []
