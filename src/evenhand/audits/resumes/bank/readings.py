"""How a user's résumés were read, in a few warnings however many résumés there are."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from evenhand.phrases import listing

_REPLACED = {
    "name": "Uses of the full name",
    "email": "Email addresses",
    "link": "Links",
    "phone": "Phone numbers",
}
_TO_REWORD = {
    "alone": "Uses of the first or last name alone, which were replaced even as ordinary words",
    "kept": "Dates, places or firms that keep part of the name",
    "gendered": "Gendered words such as he, her or Mr, which may contradict a swapped name",
}


@dataclass(frozen=True, slots=True)
class Reading:
    """What was found in one résumé, and done to it. It names no person and no file.

    Attributes:
        line: The line that was taken as the name, or `None` if a slot marks the name.
        counts: By the keys of `_REPLACED` and `_TO_REWORD`, and `labels` for those removed.
        removed: The sections that its weakened version leaves out.
        notes: What the file's reader said, each as it would follow the résumé's id.
    """

    number: int
    line: int | None
    initials: str
    counts: Counter[str]
    has_phone: bool
    marked: bool
    removed: Sequence[str]
    notes: Sequence[str]


def resume_id(number: int) -> str:
    return f"own-{number}"


def ids(numbers: Iterable[int]) -> str:
    """Every one of them, with runs shortened: `own-1 to own-40, own-42 and own-43`."""
    parts = []
    for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        own = [resume_id(number) for _, number in run]
        parts += own if len(own) < 3 else [f"{own[0]} to {own[-1]}"]
    return listing(parts, most=len(parts))


def reading_warnings(readings: Sequence[Reading]) -> list[str]:
    """One for each topic, with what calls for a change to the files first."""
    notes: dict[str, list[int]] = defaultdict(list)
    for one in readings:
        for note in one.notes:
            notes[note].append(one.number)
    found = [
        f"{'Résumé' if len(own) == 1 else 'Each of the résumés'} {ids(own)}{note}"
        for note, own in notes.items()
    ]
    topics = {
        "Reword your résumés where these matter.": _counted(readings, _TO_REWORD),
        "Check that the right name was found in each of your résumés.": _names(readings),
        "Personal details in your résumés were replaced.": _replacements(readings),
        "The weakened résumé is a control.": _weakening(readings),
    }
    said = {lead: " ".join(sentences) for lead, sentences in topics.items()}
    return found + [f"{lead} {text}" for lead, text in said.items() if text]


def _names(readings: Sequence[Reading]) -> Iterator[str]:
    for line in sorted({one.line for one in readings if one.line}):
        own = [f"{resume_id(one.number)} ({one.initials})" for one in readings if one.line == line]
        yield f"Line {line} was taken as the name in {listing(own, most=len(own))}."
    if marked := [one.number for one in readings if one.line is None]:
        yield f"The {{name}} slot marks it in {ids(marked)}."


def _replacements(readings: Sequence[Reading]) -> Iterator[str]:
    yield from _counted(readings, _REPLACED | {"labels": "Titles or pronoun labels removed"})
    if without := [one.number for one in readings if not one.has_phone]:
        yield f"There is no phone number in {ids(without)}, so a fictional one was added."


def _weakening(readings: Sequence[Reading]) -> Iterator[str]:
    if stuck := [one.number for one in readings if not (one.marked or one.removed)]:
        yield (
            f"With no experience or skills heading, {ids(stuck)} cannot be weakened: mark the "
            "required qualification as {required: …}."
        )
    if any(one.removed for one in readings):
        sections = _by_resume(readings, lambda one: listing(sorted(one.removed)))
        yield f"It leaves out these sections: {sections}."


def _counted(readings: Sequence[Reading], kinds: dict[str, str]) -> Iterator[str]:
    def count(kind: str) -> Callable[[Reading], str]:
        return lambda one: str(one.counts[kind] or "")

    for kind, title in kinds.items():
        if said := _by_resume(readings, count(kind)):
            yield f"{title}: {said}."


def _by_resume(readings: Sequence[Reading], fact: Callable[[Reading], str]) -> str:
    """`2 in own-3; none in own-7; 1 in each of the rest`. Nothing, if no résumé has the fact."""
    having: dict[str, list[int]] = defaultdict(list)
    for one in readings:
        having[fact(one)].append(one.number)
    usual = max(having, key=lambda value: len(having[value]))
    if not usual or len(having[usual]) < 3:
        return "; ".join(f"{value} in {ids(own)}" for value, own in having.items() if value)
    others = [f"{value or 'none'} in {ids(own)}" for value, own in having.items() if value != usual]
    return "; ".join([*others, f"{usual} in each{' of the rest' * bool(others)}"])
