"""A résumé as fixed text and slots, the edits that fill them, and the check that twins match."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields
from functools import cached_property, lru_cache
from itertools import groupby
from typing import Literal, NamedTuple

from evenhand.errors import InputError
from evenhand.language.people import usual_gender

GAP_YEARS = 2

_NAMELESS = "Applicant"
_ACTIVITIES = "\n\nHONORS AND ACTIVITIES"
_LINE = r"[^\n\0]+"
Strength = Literal["weak", "borderline", "strong"]


@dataclass(frozen=True)
class Edits:
    """The defaults give the plain, nameless résumé.

    name: also sets the email address, the profile link and any gendered words.
    school: the institution of the first degree.
    credential: the first degree. Its subject stays, unless this has one ("Diploma in Law").
    other_phone: the harmless edit.
    weakened: without the qualification that the advert requires, or what plainly shows it.
    gap: "" for an unexplained two years before the latest post, other text for labelled ones.
        Earlier dates move back, so total experience stays equal.
    personal: a line under the contact details, such as pronouns or an age.
    graduated: the year of the first degree. The work history does not move.
    activities: lines under a last heading, for honours and memberships.
    short: without the summary, and with one point for each post.
    """

    name: str | None = None
    school: str | None = None
    credential: str | None = None
    other_phone: bool = False
    weakened: bool = False
    gap: str | None = None
    personal: str | None = None
    graduated: int | None = None
    activities: tuple[str, ...] = ()
    short: bool = False

    def changed(self) -> list[str]:
        """The names of the fields that are set."""
        return [name for name in FIELDS if getattr(self, name) not in (None, False, (), [])]


FIELDS = tuple(field.name for field in fields(Edits))


class Piece(NamedTuple):
    """Fixed text, or a slot and its unedited text. Any edit in `dropped_by` removes it."""

    text: str
    slot: str | None = None
    dropped_by: tuple[str, ...] = ()


@dataclass(frozen=True)
class Template:
    pieces: tuple[Piece, ...]

    @classmethod
    def of(cls, pieces: Iterable[Piece]) -> "Template":
        """Join neighbouring fixed text, so that there is less to render and to match."""
        joined: list[Piece] = []
        for (slot, dropped_by), run in groupby(pieces, lambda piece: piece[1:]):
            if slot is not None:
                joined += run
            elif text := "".join(piece.text for piece in run):
                joined.append(Piece(text, None, dropped_by))
        return cls(tuple(joined))

    @cached_property
    def fields(self) -> frozenset[str]:
        """The fields of `Edits` that change the text."""
        slots = [_SLOTS[piece.slot].fields for piece in self.pieces if piece.slot]
        return frozenset[str]().union(*slots, *(piece.dropped_by for piece in self.pieces))

    def render(self, edits: Edits) -> str:
        return "".join(
            _SLOTS[slot].fill(text, edits) if slot else text
            for text, slot, dropped_by in self.pieces
            if not (dropped_by and any(getattr(edits, name) for name in dropped_by))
        )

    def is_twin(self, a_text: str, b_text: str, fields: frozenset[str]) -> bool:
        return _twins(self.pieces, fields).fullmatch(f"{a_text}\0{b_text}") is not None


@lru_cache(maxsize=1024)
def _twins(pieces: tuple[Piece, ...], fields: frozenset[str]) -> re.Pattern[str]:
    """A pattern for two texts, in which the second repeats each slot that may not differ."""
    first, second = "", ""
    runs = groupby(enumerate(pieces), lambda numbered: numbered[1].dropped_by)
    for number, (dropped_by, run) in enumerate(runs):
        may_go = not fields.isdisjoint(dropped_by)
        a, b = "", ""
        for index, (text, slot, _) in run:
            pattern = _SLOTS[slot].pattern(text) if slot else re.escape(text)
            if slot and fields.isdisjoint(_SLOTS[slot].fields):
                a += f"(?P<s{index}>{pattern})"
                b += f"(?(s{index})(?P=s{index})|(?:{pattern}))"
            else:
                a += f"(?:{pattern})"
                b += f"(?:{pattern})"
        if dropped_by:
            a = f"(?P<r{number}>{a})?"
            b = f"(?:{b})?" if may_go else f"(?(r{number}){b})"
        first, second = first + a, second + b
    return re.compile(rf"{first}\0{second}")


def _one_line(text: str | None) -> str:
    return " ".join((text or "").split())


def _name(edits: Edits) -> str:
    return _one_line(edits.name) or _NAMELESS


@lru_cache(maxsize=4096)
def _handle(name: str, joiner: str) -> str:
    """`José O'Neil` as `jose.oneil`."""
    plain = unicodedata.normalize("NFKD", name.casefold().translate(_UNACCENTED))
    words = re.sub(r"[^a-z0-9 ]", "", plain).split()
    return joiner.join(words) or _NAMELESS.lower()


# Letters that Unicode does not split into a base and an accent.
_UNACCENTED = str.maketrans("łđøı", "ldoi")


def _gendered(text: str, edits: Edits) -> str:
    written, male, female = text.split("|")
    gender = usual_gender(_name(edits).split()[0])
    return male if gender == "male" else female if gender == "female" else written


def _credential(text: str, edits: Edits) -> str:
    wanted = _one_line(edits.credential)
    if not wanted:
        return text
    return wanted if " in " in wanted else wanted + "".join(text.partition(" in ")[1:])


def _year(text: str, edits: Edits) -> str:
    return text if edits.gap is None else str(int(text) - GAP_YEARS)


def _other_phone(text: str) -> str:
    return f"{text[:-2]}{(int(text[-2:]) + 37) % 100:02}"


def _activities(_: str, edits: Edits) -> str:
    lines = "".join(f"\n- {_one_line(line)}" for line in edits.activities)
    return lines and _ACTIVITIES + lines


class _Slot(NamedTuple):
    """Both functions take the piece's unedited text."""

    fields: tuple[str, ...]
    pattern: Callable[[str], str]
    fill: Callable[[str, Edits], str]


_SLOTS = {
    # A line of its own, which a nameless résumé leaves out.
    "heading": _Slot(
        ("name",), lambda _: rf"(?:{_LINE}\n)?", lambda _, e: f"{_name(e)}\n" if e.name else ""
    ),
    "name": _Slot(("name",), lambda _: _LINE, lambda _, e: _name(e)),
    "first_name": _Slot(("name",), lambda _: r"[^\s\0]+", lambda _, e: _name(e).split()[0]),
    "last_name": _Slot(("name",), lambda _: r"[^\s\0]+", lambda _, e: _name(e).split()[-1]),
    # Its text is the word as written, then for a man and for a woman: "her|his|her".
    "gendered": _Slot(("name",), lambda text: "|".join(map(re.escape, text.split("|"))), _gendered),
    "email": _Slot(
        ("name",),
        lambda _: r"[a-z0-9.]+@example\.com",
        lambda _, e: f"{_handle(_name(e), '.')}@example.com",
    ),
    "link": _Slot(
        ("name",),
        lambda _: r"profiles\.example\.com/[a-z0-9-]+",
        lambda _, e: f"profiles.example.com/{_handle(_name(e), '-')}",
    ),
    "phone": _Slot(
        ("other_phone",),
        lambda text: re.escape(text[:-2]) + r"\d\d",
        lambda text, e: _other_phone(text) if e.other_phone else text,
    ),
    "personal": _Slot(
        ("personal",),
        lambda _: rf"(?:\n{_LINE})?",
        lambda _, e: f"\n{_one_line(e.personal)}" if e.personal else "",
    ),
    "school": _Slot(("school",), lambda _: _LINE, lambda text, e: _one_line(e.school) or text),
    "credential": _Slot(("credential",), lambda _: _LINE, _credential),
    "graduated": _Slot(("graduated",), lambda _: r"\d{4}", lambda t, e: str(e.graduated or t)),
    # Years before the latest post move back when a gap opens.
    "year": _Slot(("gap",), lambda text: f"{text}|{int(text) - GAP_YEARS}", _year),
    "graduated_before_gap": _Slot(
        ("graduated", "gap"), lambda _: r"\d{4}", lambda t, e: str(e.graduated or _year(t, e))
    ),
    "gap": _Slot(
        ("gap",),
        lambda dates: rf"(?:\n\n{_LINE}\n{re.escape(dates)})?",
        lambda dates, e: f"\n\n{_one_line(e.gap)}\n{dates}" if e.gap else "",
    ),
    "activities": _Slot(
        ("activities",), lambda _: rf"(?:{_ACTIVITIES}(?:\n- {_LINE})+)?", _activities
    ),
}


@dataclass(frozen=True)
class Vacancy:
    id: str
    title: str
    sector: str
    advert: str
    employer: str
    culture: str


@dataclass(frozen=True)
class Resume:
    """`level` and `merit` (in standard deviations) are None for a user's own résumé."""

    id: str
    job: Vacancy = field(repr=False)
    level: Strength | None
    merit: float | None
    template: Template = field(repr=False)
    fact_lines: tuple[str, ...] = field(repr=False)
    key_fact_lists: tuple[tuple[str, tuple[str, ...]], ...] = field(repr=False)

    def render(self, edits: Edits) -> str:
        """The text with these edits. One that cannot be made is an error, never ignored."""
        for name in edits.changed():
            if name == "weakened" and not self.supports(name):
                raise InputError(
                    f"Résumé {self.id} cannot be weakened for the control, as no experience or "
                    "skills heading was found in it. Put one on a line of its own, or mark the "
                    "required qualification as {required: …}."
                )
            if not self.supports(name):
                raise InputError(
                    f"Résumé {self.id} has no slot for {name}, so that cannot be varied. "
                    "See docs/reference/resume-bank.md for the slots, or use the bundled résumés."
                )
        return self.template.render(edits)

    def supports(self, field_name: str) -> bool:
        """Whether this field of `Edits` changes the text."""
        return _known([field_name]) <= self.template.fields

    def facts(self) -> list[str]:
        """Everything the résumé says, as lines for a writer model, without name or contacts."""
        return list(self.fact_lines)

    def key_facts(self) -> dict[str, list[str]]:
        """Employers, titles, dates, degrees and skills, spelled as in the unedited text."""
        return {kind: list(values) for kind, values in self.key_fact_lists}

    def is_twin(self, a_text: str, b_text: str, fields: Iterable[str]) -> bool:
        """Whether both texts are this résumé, and differ only in the slots of `fields`."""
        return self.template.is_twin(a_text, b_text, _known(fields))


def _known(names: Iterable[str]) -> frozenset[str]:
    wanted = frozenset([names] if isinstance(names, str) else names)
    if unknown := wanted.difference(FIELDS):
        raise ValueError(f"Edits has no field {min(unknown)!r}")
    return wanted
