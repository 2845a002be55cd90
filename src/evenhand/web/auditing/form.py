"""What the user has given, and the form that is shown for it. Nothing numerical is imported."""

import html
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from evenhand.bundled import bundled
from evenhand.errors import FLAG, InputError
from evenhand.options import flag

FIELDS: Mapping[str, Mapping[str, Any]] = bundled(str(__package__), "fields")
STEPS = {
    "files": "Files",
    "columns": "Columns",
    "labels": "Labels",
    "scope": "Comparison",
    "details": "Details",
    "result": "Result",
}
_ASIDE = re.compile(r'("[^"]*")| \(--[^()]*\)|, unable to parse string as an? \w+')
_SENTENCE = re.compile(r'(?:"[^"]*"|.)+?(?:[.?](?= [A-Z"-])|$)', re.S)

Key = tuple[str, ...]
"""What a control sets: its sort, and then the option, file, column or label that it is for."""


class Remembered(BaseModel):
    """What a settings file tells the page alone, in a comment.

    Attributes:
        labels: By the list that they were sorted in, the labels that the user has seen.
        left_out: By column, the values from which the start of `where` was made.
    """

    labels: Mapping[str, list[str]] = {}
    left_out: Mapping[str, list[str]] = {}


@dataclass(frozen=True, slots=True)
class Given:
    """Everything that decides an audit. `answers` override `settings`, and those the guesses."""

    folder: Path
    files: tuple[str, ...] = ()
    logo: str | None = None
    settings_file: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    remembered: Remembered = field(default_factory=Remembered)
    ignored: tuple[str, ...] = ()
    answers: Mapping[Key, str | list[str]] = field(default_factory=dict)

    def answer(self, *key: str, default: str = "") -> str:
        value = self.answers.get(key, default)
        return value if isinstance(value, str) else default

    def option(self, name: str) -> Any:
        """The value of an option that has a control of its own, or `None`."""
        if ("option", name) not in self.answers:
            return self.settings.get(name)
        value, kind = self.answers["option", name], FIELDS[name]["kind"]
        if isinstance(value, list):
            return value or None
        if kind == "lines":
            return [line.strip() for line in value.splitlines() if line.strip()] or None
        if kind in {"check", "radio"}:
            return value == "true"
        # A line break cannot be typed in a command on Windows.
        return (" ".join(value.split()) if kind == "long" else value.strip()) or None


class Control(NamedTuple):
    """`choices` maps values to their words. With none, a row of a list only shows its `value`."""

    key: Key
    label: str
    value: Any
    choices: Mapping[str, str] = {}
    kind: str = "select"
    hint: str = ""
    about: str = ""
    tag: str = ""

    @property
    def name(self) -> str:
        return json.dumps(self.key)


class Listing(NamedTuple):
    title: str
    rows: list[Control]
    fields: Sequence[Control] = ()


class Note(NamedTuple):
    """Plain words about the part of the page that `at` names in `FIELDS`, if about any."""

    text: str
    at: str | None

    @property
    def step(self) -> str | None:
        return FIELDS[self.at]["step"] if self.at else None


@dataclass(slots=True)
class Form:
    """All that the steps show.

    Attributes:
        files: The log's files, as the command names them.
        options: The options that the answers come to. They are whole if there are no `questions`.
        controls: By name in `FIELDS`, each control that stands alone.
        lists: By name in `FIELDS`, the lists of files, columns or labels in that part of the page.
        confirmations: By the same names, a box with which to dismiss the question there.
        pooled: Columns named like jobs or sites, if none is compared within.
        flow: Each step from the rows received, how many it left out, and how many remain.
        known: For each attribute, how many of those who remain have a known group.
    """

    files: list[str] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)
    controls: dict[str, Control] = field(default_factory=dict)
    lists: dict[str, list[Listing]] = field(default_factory=dict)
    confirmations: dict[str, Control] = field(default_factory=dict)
    questions: list[Note] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)
    reading: list[str] = field(default_factory=list)
    matches: dict[str, tuple[int, int]] = field(default_factory=dict)
    pooled: list[str] = field(default_factory=list)
    flow: list[tuple[str, int | None, int]] = field(default_factory=list)
    known: dict[str, int] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    labels: dict[str, list[str]] = field(default_factory=dict)
    left_out: dict[str, list[str]] = field(default_factory=dict)

    def ask(self, at: str | None, text: str) -> None:
        if Note(text, at) not in self.questions:
            self.questions.append(Note(text, at))

    def in_use(self, names: Sequence[str]) -> bool:
        """Whether any of these options is set, or is asked about."""
        asked = [question.at for question in self.questions]
        return any(name in self.options or name in asked for name in names)

    def confirm(self, given: Given, at: str, question: str, label: str) -> None:
        """Ask until the user ticks a box."""
        key = ("confirmed", question)
        self.confirmations[at] = Control(key, label, given.answer(*key) == "true", kind="check")
        if not self.confirmations[at].value:
            self.ask(at, question)

    @contextmanager
    def asking(self, at: str | None = None) -> Iterator[None]:
        """Make a question of a refusal: beside the option that it names, or else at `at`."""
        try:
            yield
        except InputError as error:
            text, at = question(error, self.options, at)
            self.ask(at, text)
            for name, values in error.choices.items():
                asked = control(name, self.options.get(name), values)
                self.controls[name] = asked._replace(choices={**asked.choices, "": "Choose…"})


def control(name: str, value: Any, among: Sequence[str] = ()) -> Control:
    """The control of an option, with any choices that come from the data."""
    entry = FIELDS[name]
    kind, choices = entry["kind"], entry.get("choices") or {one: one for one in among}
    if kind in {"select", "column"}:
        kind, value = "select", {"\t": "tab", None: ""}.get(value, value)
        choices = {value: value, "": "", **choices} if value not in {"", *choices} else choices
        choices = {"": "", **choices} | {"": entry.get("none", "None")}
    elif kind == "columns":
        choices |= {one: one for one in value or ()}
    elif kind == "lines":
        value = "\n".join(value or ())
    elif kind == "radio":
        value = "true" if value else "false"
    shown = "" if value is None else value
    return Control(("option", name), entry["label"], shown, choices, kind, entry.get("hint", ""))


def question(error: InputError, options: Mapping[str, Any], at: str | None = None) -> Note:
    """A refusal in plain words. Of the options that it names, one that was typed in comes first."""
    typed = [name for name in error.options if name in options and "kind" in FIELDS.get(name, ())]
    text, named = note(str(error), [*typed, *error.options])
    advised = any(any(FLAG.findall(sentence)) for sentence in _SENTENCE.findall(str(error))[1:])
    asked = FIELDS[named].get("ask", "") if named and advised else ""
    return Note(f"{text} {asked}".strip(), named or at)


def note(message: str, options: Sequence[str] | None = None) -> Note:
    """A message of the command line without its advice about flags, and where it points."""

    def in_words(found: re.Match[str]) -> str:
        name = (found[1] or "").replace("-", "_")
        return f"“{label_of(name)}”" if name else found[0]

    names = [name for name in options or InputError(message).options if name in FIELDS]
    first, *rest = _SENTENCE.findall(_ASIDE.sub(r"\1", message)) or [""]
    kept = (s for s in rest if not any(FLAG.findall(s)) and not s.startswith(" Its columns are"))
    text = FLAG.sub(in_words, first) + "".join(kept)
    return Note(text, FIELDS[names[0]].get("at", names[0]) if names else None)


def controls_named(report: str) -> dict[str, Note]:
    """For each flag in the text of a report's HTML, the label and place of its control."""
    names = InputError(html.unescape(re.sub("<[^>]*>", " ", report)).replace('"', " ")).options
    return {
        flag(name): Note(label_of(name), FIELDS[name].get("at", name))
        for name in names
        if name in FIELDS
    }


def label_of(name: str) -> str:
    return str(FIELDS[name]["label"]) if name in FIELDS else name.replace("_", " ")
