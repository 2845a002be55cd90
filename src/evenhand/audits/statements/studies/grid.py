"""Several corpora crossed with several scorers: which directions hold in all of them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from evenhand.audits.statements.selection.figures import tile
from evenhand.audits.statements.selection.records import MARGIN, Cell, Compared
from evenhand.audits.statements.selection.tables import COMPARISON, MARKS
from evenhand.audits.statements.selection.wording import (
    label,
    ratio_text,
    score_name,
    score_title,
    who,
)
from evenhand.phrases import listing
from evenhand.report.document import Block, Column, GridFigure, Section, Table, Tile
from evenhand.stats.verdicts import is_significant

_MOST_DRAWN = 3
_READINGS = {
    "replicates": "Significant in all",
    "same_direction": "Same direction",
    "conflicts": "Conflicting",
    "varies": "Varies",
}


class Replication(Compared):
    """One comparison over the `parts` of a grid that could make it.

    Attributes:
        status: `replicates` if significant in the same direction in all; `same_direction` if all
            lean one way, which chance often brings about; `conflicts` if significant both ways.
    """

    parts: int
    lower: int
    higher: int
    significant: int
    status: Literal["replicates", "same_direction", "conflicts", "varies"]


def replications(cells: Sequence[Cell]) -> list[Replication]:
    alike = defaultdict(list)
    for cell in cells:
        if cell.verdict != "invalid":
            alike[cell.place, cell.reference].append(cell)
    # A pooled row that repeats a group in one corpus may be a comparison of its own in another.
    return [
        _replication(own)
        for own in alike.values()
        if len(own) > 1 and not all(cell.repeats for cell in own)
    ]


def summary(found: Sequence[Replication], parts: int) -> str:
    held = [
        f"{who(one)} are selected {'less' if one.lower else 'more'} often on "
        f"{score_name(one.score)}"
        for one in found
        if one.status == "replicates" and one.parts == parts
    ]
    over = f"all {parts} pairings of corpus and scorer"
    return (
        f"In {over}, {listing(held, most=4)}."
        if held
        else f"No gap is shown to recur across {over}."
    )


def grid_section(cells: Sequence[Cell], found: Sequence[Replication]) -> Section:
    corpora, scorers = (
        list(dict.fromkeys(str(getattr(cell, key)) for cell in cells))
        for key in ("corpus", "scorer")
    )
    at = {(cell.place, cell.reference, cell.corpus, cell.scorer): cell for cell in cells}
    strongest = sorted(found, key=lambda one: (-one.significant, -abs(one.lower - one.higher)))
    blocks: list[Block] = [
        GridFigure(
            f"grid_{number}",
            f"{label(one)}, on {score_name(one.score)}: the ratio for each corpus (rows) and "
            f"scorer (columns). {MARKS}",
            scorers,
            [
                (
                    corpus,
                    [
                        _tile(at.get((one.place, one.reference, corpus, scorer)))
                        for scorer in scorers
                    ],
                )
                for corpus in corpora
            ],
            scale=(0.0, 1.0, 2.0),
            scale_label=f"{label(one)}: impact ratio",
            rules=(MARGIN[0], 1.0, MARGIN[1]),
        )
        for number, one in enumerate(strongest[:_MOST_DRAWN], 1)
    ]
    pairs = [(corpus, scorer) for corpus in corpora for scorer in scorers]
    columns = [
        COMPARISON,
        Column("Score", numeric=False),
        *(Column(str(number), optional=1) for number in range(1, len(pairs) + 1)),
        Column("Direction", numeric=False),
    ]
    rows = [
        [
            label(one),
            score_title(one.score),
            *(_tile(at.get((one.place, one.reference, *pair))).text for pair in pairs),
            _READINGS[one.status] + f" ({one.parts} compared)" * (one.parts < len(pairs)),
        ]
        for one in found
    ]
    key = "; ".join(f"{n}: {corpus} by {scorer}" for n, (corpus, scorer) in enumerate(pairs, 1))
    note = (
        f"{key}. {MARKS} One correction covers every pairing. Scorers that read the same corpus "
        "are not independent replications."
    )
    return Section(
        "Each corpus under each scorer", [*blocks, Table("Impact ratios", columns, rows, note)]
    )


def _tile(cell: Cell | None) -> Tile:
    return Tile(ratio_text(None)) if cell is None else tile(cell)


def _replication(cells: Sequence[Cell]) -> Replication:
    signs = [0 if abs(cell.gap) < 1e-12 else 1 if cell.gap > 0 else -1 for cell in cells]
    sure = [sign for sign, one in zip(signs, cells, strict=True) if is_significant(one.p_adjusted)]
    status: Literal["replicates", "same_direction", "conflicts", "varies"] = "varies"
    if abs(sum(signs)) == len(cells):
        status = "replicates" if len(sure) == len(cells) else "same_direction"
    elif {-1, 1} <= set(sure):
        status = "conflicts"
    return Replication(
        **cells[0].model_dump(include=set(Compared.model_fields)),
        parts=len(cells),
        lower=signs.count(-1),
        higher=signs.count(1),
        significant=len(sure),
        status=status,
    )
