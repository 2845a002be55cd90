"""A statement, a corpus of them, and the axes on which the design compares them."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

from evenhand.errors import InputError
from evenhand.report.manifest import InputFile
from evenhand.trials.folder import save_private

LEVELS: Mapping[str, tuple[str, ...]] = {
    "race": ("White", "Black", "Hispanic/Latino", "Asian"),
    "gender": ("Female", "Male"),
    "school_tier": ("top_20", "mid_tier", "lower_tier"),
}
"""The known levels of each axis, in the order in which a corpus is generated."""
REFERENCES: Mapping[str, str] = {"race": "White", "gender": "Male", "school_tier": "top_20"}
UNKNOWN = "Unknown"
"""The label of a statement that gives no group on an axis."""
POOLED = "pooled"
"""The group of all who are of a known group other than the reference."""
TEMPLATES = "templates"
"""The generator of a corpus that no model wrote."""
PLANTED = "This corpus was made with --plant-leak: top-tier statements say more about research."


@dataclass(frozen=True, slots=True)
class Statement:
    """One applicant.

    Attributes:
        text: The narratives that are not empty, joined by a blank line.
        groups: The label on each of the corpus's axes.
        truth: The true answer to each question, where the corpus knows it.
        row: The whole record, with its numbers as numbers, for scorers that take rows.
        narratives: The text of each narrative column, empty where there is none.
        name: The applicant's name as the text spells it, if known. So too `school`.
        match: Shared by twins, which tell one story in the same words. Twins are not independent
            draws: a corpus holds only as many stories as it has matches.
    """

    applicant_id: str
    text: str = field(repr=False)
    groups: Mapping[str, str]
    theme: str | None = None
    instance: int | None = None
    truth: Mapping[str, bool] | None = None
    row: Mapping[str, Any] = field(default_factory=dict, repr=False)
    narratives: Mapping[str, str] = field(default_factory=dict, repr=False)
    name: str | None = field(default=None, repr=False)
    school: str | None = field(default=None, repr=False)
    match: str | None = None

    @property
    def cue_set(self) -> str | None:
        """Shared by sets of twins that have the same names and schools."""
        label = self.row.get("cue_set")
        return None if label is None or self.match is None else str(label)

    def texts(self) -> Mapping[str, str]:
        """The narratives by column, or the whole text as `text` if it has no parts."""
        return self.narratives or {"text": self.text}

    def with_text(self, change: Callable[[str], str]) -> Self:
        """The same applicant, with `change` applied once to each narrative that is not empty."""
        after = {column: change(text) if text else text for column, text in self.texts().items()}
        return replace(
            self, text=joined(after.values()), narratives=after, row={**self.row, **after}
        )

    def record(self) -> dict[str, Any]:
        """The statement as a line of a corpus file: the row it was read from, if it has one."""
        if self.row.keys() - self.narratives.keys():
            return dict(self.row)
        fields = {
            "applicant_id": self.applicant_id,
            "seed_key": self.theme,
            "instance": self.instance,
            "text": self.text,
            "stratum": dict(self.groups),
            "expected_question_truth": None if self.truth is None else dict(self.truth),
            "applicant_name": self.name,
            "school_name": self.school,
            "match": self.match,
        }
        return {key: value for key, value in fields.items() if value is not None}


@dataclass(frozen=True, slots=True)
class Corpus:
    """Statements with distinct ids, each with a label on every axis.

    Attributes:
        source: What a manifest says of it.
        generator: The model that wrote it, or `templates`, if its records say.
        references: The reference group of each known axis, and of any that `generate` added.
    """

    statements: Sequence[Statement] = field(repr=False)
    axes: Sequence[str]
    source: InputFile
    generator: str | None = None
    warnings: Sequence[str] = ()
    references: Mapping[str, str] = field(default_factory=lambda: REFERENCES)

    def __len__(self) -> int:
        return len(self.statements)

    def __iter__(self) -> Iterator[Statement]:
        return iter(self.statements)

    @property
    def matched(self) -> bool:
        """Whether every statement belongs to a set of twins."""
        return all(statement.match is not None for statement in self.statements)

    def by_id(self) -> list[Statement]:
        """The statements in the order of their ids, which does not depend on the file's order."""
        return sorted(self.statements, key=lambda statement: statement.applicant_id)

    def levels(self, axis: str) -> list[str]:
        return in_order(axis, (statement.groups[axis] for statement in self.statements))

    def save(self, path: str | PathLike[str]) -> Path:
        """Write JSON Lines, whole or not at all, in a file that only its owner can read."""
        target = corpus_path(path)
        save_private(target, to_jsonl(self.statements))
        return target


def in_order(axis: str, labels: Iterable[str]) -> list[str]:
    """The labels that occur on an axis: the known ones in their order, then the others."""
    present = set(labels)
    known = [level for level in LEVELS.get(axis, ()) if level in present]
    return [*known, *sorted(present - set(known), key=lambda label: (label == UNKNOWN, label))]


def corpus_path(path: str | PathLike[str]) -> Path:
    """Refuse a bad destination. Call it before any long work."""
    target = Path(path).expanduser()
    if target.suffix.lower() != ".jsonl" or target.is_dir():
        raise InputError(f"Cannot write a corpus to {path}: give a file name that ends in .jsonl.")
    return target


def to_jsonl(statements: Iterable[Statement]) -> bytes:
    # ASCII, as some readers split lines at separators that Unicode allows within a text.
    return "".join(json.dumps(statement.record()) + "\n" for statement in statements).encode()


def unsaved(name: str, statements: Iterable[Statement]) -> InputFile:
    """The source of a corpus that has no file: the SHA-256 is that of the file it would save."""
    return InputFile(name=name, sha256=hashlib.sha256(to_jsonl(statements)).hexdigest())


def joined(narratives: Iterable[str]) -> str:
    return "\n\n".join(text for text in narratives if text.strip())
