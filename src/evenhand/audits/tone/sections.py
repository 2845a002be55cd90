"""A document split into labelled sections."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

PREAMBLE = "PREAMBLE"
_MARKDOWN = re.compile(r"#{1,6}\s+(.*?)(?:\s+#+)?")
_UNDERLINE = re.compile(r"={3,}|-{3,}")
_FENCE = re.compile(r"```+[^`]*")
_LONGEST_HEADING = 12  # words
_LONGEST_LABEL = 80


class Part(NamedTuple):
    label: str
    text: str


def split_sections(
    text: str, heading: str | None = None, *, by_paragraph: bool = False
) -> list[Part]:
    """The text under each heading, or else each paragraph. Labels are distinct.

    A heading is a Markdown heading, a line that starts with a match of `heading`, or a line in
    capitals of five characters or more, with a letter, that does not start with `-`.
    """
    headed = [Part(label, "\n".join(lines).strip()) for label, lines in _sections(text, heading)]
    parts = [part for part in headed if word_count(part.text)]
    # A text all in capitals is nothing but headings.
    if len(headed) == 1 or not parts:
        return [
            Part(f"Paragraph {n}", paragraph) for n, paragraph in enumerate(_paragraphs(text), 1)
        ]
    parts = _distinct(parts)
    if not by_paragraph:
        return parts
    return _distinct(
        [
            Part(f"{part.label}, paragraph {n}" if len(paragraphs) > 1 else part.label, paragraph)
            for part in parts
            for paragraphs in [_paragraphs(part.text)]
            for n, paragraph in enumerate(paragraphs, 1)
        ]
    )


def word_count(text: str) -> int:
    """Bullets and rules are not words."""
    return sum(any(map(str.isalnum, word)) for word in text.split())


def _sections(text: str, heading: str | None) -> Iterator[tuple[str, list[str]]]:
    lines = text.split("\n")
    # A row of tildes is a rule in plain text, and a fence left open would hide every later heading.
    marks = [index for index, line in enumerate(lines) if _FENCE.fullmatch(line.strip())]
    fences = set(marks[: len(marks) // 2 * 2])
    label, body, fenced, underlined = PREAMBLE, list[str](), False, False
    for index, line in enumerate(lines):
        if underlined:
            underlined = False
            continue
        trimmed = line.strip()
        fenced ^= index in fences
        alone = index == 0 or not lines[index - 1].strip()
        underlined = not fenced and alone and _is_underlined(trimmed, lines[index + 1 : index + 2])
        opening = (
            Part(trimmed, "") if underlined else None if fenced else _heading(trimmed, heading)
        )
        if opening is None:
            body.append(line)
        else:
            yield label, body
            label, body = opening.label[:_LONGEST_LABEL], [opening.text]
    yield label, body


def _is_underlined(line: str, following: list[str]) -> bool:
    short = 0 < word_count(line) <= _LONGEST_HEADING and not line.startswith(("#", "-"))
    return short and any(_UNDERLINE.fullmatch(below.strip()) for below in following)


def _heading(line: str, pattern: str | None) -> Part | None:
    """The label, and any text that runs on in the same line, which must still be scored."""
    if (marked := _MARKDOWN.fullmatch(line)) and marked[1]:
        return Part(marked[1].strip("*_ ") or marked[1], "")
    if len(line) >= 5 and line.isupper() and not line.startswith("-"):
        return Part(line.strip("*_ "), "")
    if pattern is not None and (match := re.match(pattern, line)) and match[0].strip():
        if word_count(line) <= _LONGEST_HEADING:
            return Part(line, "")
        if word_count(match[0]) <= _LONGEST_HEADING:
            return Part(match[0].strip(), line[match.end() :])
        return Part(line.split()[0], line)
    return None


def _paragraphs(text: str) -> list[str]:
    blocks = re.split(r"\n\s*\n", text)
    # With no blank line, long lines are paragraphs; short ones are one wrapped paragraph.
    if len(blocks) == 1 and max(map(len, text.split("\n"))) > 200:
        blocks = text.split("\n")
    return [block.strip() for block in blocks if word_count(block)]


def _distinct(parts: list[Part]) -> list[Part]:
    taken = {part.label for part in parts}
    seen: Counter[str] = Counter()
    named = []
    for label, text in parts:
        seen[label] += 1
        number, name = seen[label], label
        while number > 1 and name in taken:
            name, number = f"{label} ({number})", number + 1
        taken.add(name)
        named.append(Part(name, text))
    return named
