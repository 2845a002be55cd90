"""The search for words, such as "she" or "mosque", that change the outcome when a text has them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import Any

from evenhand.audits.code.checking.sandboxed.call_log import BudgetExhausted
from evenhand.audits.code.checking.sandboxed.fields import Field, Point, is_number, moved
from evenhand.audits.code.checking.sandboxed.search import Search

_WORD = re.compile(r"[^\W\d_]+")
_SYNTAX = re.compile(r"\\.|[|()\[\]?*+^$]")
_SHORTEST_STEM = 5
_MOST_STEERED = 6
_SAMPLED = 4


class WordSearch:
    """Compares a text that has a word of the source with the same text with that word crossed out.

    Attributes:
        found: The attributes that each input gives away. Its witness is left in the search.
        compared: The inputs for which both calls returned.
        doubts: Why, as a sentence, the words of an input keep the function from being clean.
    """

    def __init__(self, search: Search) -> None:
        self.search, self.words = search, search.harness.words
        self.found: dict[Field, list[str]] = {}
        self.compared: set[Field] = set()
        self.doubts: dict[Field, str] = {}

    def run(self) -> None:
        search = self.search
        fields = [field for field in search.fields if _may_be_text(field)]
        phrases = list(dict.fromkeys(self._phrases())) if fields else []
        # A group that already has a witness needs no second one through every other text.
        shown = {str(value).lower() for f in search.witnesses if f.attribute for value in f.values}
        phrases = [phrase for phrase in phrases if phrase.lower() not in shown]
        points = [*search.kept, *search.sample[:_SAMPLED]]
        search.allow(search.budget)
        for field in fields:
            cues = [phrase for phrase in phrases if self.words.told_by(phrase, field.name)]
            usual, earlier = field.usual, search.witnesses.pop(field, None)
            try:
                self._try(field, cues, points)
            except BudgetExhausted:
                self.doubts[field] = f"The calls ran out while trying words in {field.name}."
            field.usual = usual
            if earlier:
                search.witnesses.setdefault(field, earlier)

    def _phrases(self) -> Iterator[str]:
        """The source's strings, their parts, and the listed words that they match or begin."""
        listed = " ".join(self.words.tables["telling"].values()).split()
        listed = [word.replace("_", " ") for word in listed]
        for text in self.search.harness.flow.outline.survey.strings:
            yield from (*_SYNTAX.split(text), *_WORD.findall(text))
            if len(text) >= _SHORTEST_STEM:
                yield from (word for word in listed if word.startswith(text.lower()))
            with suppress(re.error):
                if _SYNTAX.search(text) and not (pattern := re.compile(text, re.I)).search("x xxx"):
                    yield from filter(pattern.fullmatch, listed)

    def _try(self, field: Field, cues: list[str], points: list[Point]) -> None:
        search, steered = self.search, 0
        # A word may count only beside the keywords that the code asks for.
        keywords = [t for t in search.harness.texts if not self.words.told_by(t, field.name)]
        for point, cue in product(points, cues):
            own = field.value_at(point)
            parts = own if isinstance(own, list) else [own] if isinstance(own, str) else []
            join: Any = list if isinstance(own, list) else " ".join
            for rest in ([], parts, keywords):
                plain, marked = (
                    moved(point, field, field.index(join([*rest, last])))
                    for last in (self._crossed_out(cue, field.name), cue)
                )
                if any(search.visit(at).outcome.kind != "returns" for at in (plain, marked)):
                    continue
                self.compared.add(field)
                field.usual = [field.index_at(marked)]
                search.vary(plain, field, field.usual)
                noticed = field not in search.witnesses and self._path(plain) != self._path(marked)
                if noticed and (steered := steered + 1) <= _MOST_STEERED:
                    search.approach_thresholds(plain, field)
                if field in search.witnesses:
                    concepts = self.words.told_by(cue, field.name)
                    self.found[field] = list(filter(None, map(self.words.protected_as, concepts)))
                    self.doubts.pop(field, None)
                    return
                if noticed:
                    self.doubts[field] = f"It looks for {cue!r} in {field.name}, to no seen effect."

    def _crossed_out(self, cue: str, name: str) -> str:
        """Of the same length, so that a count of letters or words stays as it is."""
        told = self.words.told_by
        text = _WORD.sub(lambda word: "x" * len(word[0]) if told(word[0], name) else word[0], cue)
        return re.sub(r"\w", "x", cue) if told(text, name) else text

    def _path(self, point: Point) -> tuple[set[int], list[Any]]:
        trace = self.search.visit(point)
        return trace.marks, [side for operands in trace.log for side in operands if is_number(side)]


def _may_be_text(field: Field) -> bool:
    """An input that is only formatted into a string was given numbers, for want of a sign."""
    first, usage = field.values[0], field.usage
    untyped = is_number(first) and usage.hints <= {"dynamic"} and not usage.constants
    textual = isinstance(first, str | list) or (untyped and not field.declared)
    return textual and field.awake and bool(field.name) and not field.attribute
