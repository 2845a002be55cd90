"""Whether the redactor is itself even-handed: whose names and schools it leaves behind."""

import re
from collections.abc import Sequence
from typing import Literal

from evenhand.audits.statements.corpus.model import Corpus, Statement
from evenhand.audits.statements.corpus.naming import group_title
from evenhand.audits.statements.redaction.words import listed
from evenhand.phrases import NO_VALUE, percent
from evenhand.report.document import Column, Table
from evenhand.report.manifest import Record

Marker = Literal["name", "school"]
_GENERIC = frozenset(
    {"the", "university", "school", "college", "medicine", "medical", "state", "osteopathic"}
    | {"health", "sciences", "science", "life", "physicians", "surgeons", "human", "public"}
)


class Survival(Record):
    """Of the `known` statements that spell out a name or school, those where any of it is left."""

    marker: Marker
    axis: str
    group: str
    known: int
    survived: int
    share: float


def surviving(corpus: Corpus, redacted_texts: Sequence[str]) -> list[Survival]:
    """A record for each marker and group. It is empty if the corpus records neither marker."""
    records = []
    markers: tuple[Marker, ...] = ("name", "school")
    for marker in markers:
        fates = [
            (statement, fate)
            for statement, text in zip(corpus, redacted_texts, strict=True)
            if (fate := _survives(statement, marker, text)) is not None
        ]
        for axis in corpus.axes:
            for group in corpus.levels(axis):
                if own := [fate for statement, fate in fates if statement.groups[axis] == group]:
                    counts = {"known": len(own), "survived": sum(own), "share": sum(own) / len(own)}
                    records.append(Survival(marker=marker, axis=axis, group=group, **counts))
    return records


def survival_table(records: Sequence[Survival]) -> Table:
    cells = {(one.axis, one.group, one.marker): one for one in records}
    markers = list(dict.fromkeys(one.marker for one in records))
    rows = [
        [
            group_title(axis, group),
            *(_shown(cells.get((axis, group, marker))) for marker in markers),
        ]
        for axis, group in dict.fromkeys((one.axis, one.group) for one in records)
    ]
    columns = [Column("Group", numeric=False), *(Column(f"{m.title()} left") for m in markers)]
    note = "Of the statements whose name or school the corpus records. Any part of it counts."
    return Table("Names and schools that survived redaction", columns, rows, note)


def _shown(record: Survival | None) -> str:
    if record is None:
        return NO_VALUE
    return f"{record.survived:,} of {record.known:,} ({percent(record.share)})"


def _survives(statement: Statement, marker: Marker, redacted: str) -> bool | None:
    """`None` where there was nothing to find."""
    known = statement.name if marker == "name" else statement.school
    parts = [
        re.escape(part)
        for part in re.findall(r"\w[\w'’-]+", known or "")
        if not part.islower() and part.lower() not in _GENERIC | listed("titles", "labels")
    ]
    pattern = re.compile(rf"(?<![\w\[])(?:{'|'.join(parts)})(?!\w)")
    if not parts or not pattern.search(statement.text):
        return None
    return bool(pattern.search(redacted))
