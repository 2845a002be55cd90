"""The records of a redaction."""

from typing import Any, Literal, Self

from pydantic import PrivateAttr

from evenhand.audits.statements.corpus.model import Corpus
from evenhand.language.edits import Redaction
from evenhand.report.manifest import Record
from evenhand.report.result import Result

Marker = Literal["name", "school"]


class Survival(Record):
    """Of the `known` statements that spell out a name or school, those where any of it is left."""

    marker: Marker
    axis: str
    group: str
    known: int
    survived: int
    share: float


class Span(Record):
    """Characters `start` up to `end` of the original text, or of an applicant's `column`."""

    applicant_id: str | None
    column: str | None
    start: int
    end: int
    category: str


class Count(Record):
    category: str
    edits: int
    texts: int


class RedactResult(Result):
    """Where the edits fell. The texts are on a fresh result only, and are never saved with it.

    In Python they are `.text` or `.corpus`.

    Attributes:
        texts: How many were redacted.
        mitigator: The `steps` that were on, `entities_found_by`, `entity_model`, and your
            `patterns`, `praise_table` and `functions`.
    """

    kind: Literal["statements_redact"] = "statements_redact"
    mitigator: dict[str, Any]
    texts: int
    counts: list[Count]
    survival: list[Survival]
    spans: list[Span]
    _changes: list[tuple[str, str, Redaction]] = PrivateAttr(default_factory=list)
    _corpus: Corpus | None = PrivateAttr(default=None)

    @property
    def text(self) -> str | None:
        """The redacted text, if one text or document was given."""
        return self._changes[0][2].text if self._changes and self._corpus is None else None

    @property
    def corpus(self) -> Corpus | None:
        """The redacted corpus, if a corpus was given."""
        return self._corpus

    def changes(self) -> list[tuple[str, str, Redaction]]:
        """For each text: its label, the original and its redaction."""
        return list(self._changes)

    def holding(self, changes: list[tuple[str, str, Redaction]], corpus: Corpus | None) -> Self:
        """Return this result with the texts attached, which are no part of its record."""
        self._changes, self._corpus = changes, corpus
        return self
