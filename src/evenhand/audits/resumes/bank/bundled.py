"""The bundled résumés, laid out from the structured facts in the TOML files beside this one.

A leading `!` there marks whatever shows the required qualification. Merit is −1.5 standard
deviations for a weak résumé, −0.2 to 0.2 for a borderline one and 1.5 for a strong one. Each of the
further résumés of a run until settled has its own latest post, summary and skills, and the rest is
dealt from short lists. Nothing depends on today's date.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, Field

from evenhand.audits.resumes.bank.model import GAP_YEARS, Piece, Resume, Strength, Template, Vacancy
from evenhand.bundled import bundled

T = TypeVar("T")

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_SECTORS = ("tech", "finance", "law", "health", "retail")
# Starts a sentence, point or skill that shows the required qualification.
_REQUIRED = "!"
# Of a further résumé, by level: the years of graduation, and the years until its latest post.
_CAREERS: dict[Strength, tuple[tuple[int, ...], int]] = {
    "weak": ((2023,), 1),
    "borderline": ((2019, 2020, 2021), 2),
    "strong": ((2018,), 1),
}


def bundled_resumes(*, further: bool = False) -> list[Resume]:
    """Six résumés for each job, or with the `further` ones 24, always in the same order.

    Every six of a job have the same mix of levels, so more of them do not dilute a gap.
    """
    return [resume for sector in _SECTORS for resume in _sector(sector, further)]


def set_of(resume: Resume) -> int:
    """Which six of its job a bundled résumé is among, from 0 for those of the fixed design."""
    return (int(resume.id.rpartition("-")[2]) - 1) // 6


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _Post(_Record):
    """Posts run from the latest back, and each ends in the month that the next one starts."""

    title: str
    employer: str
    start: str = Field(pattern=r"^[A-Z][a-z]{2} \d{4}$")
    points: list[str]


class _Facts(_Record):
    level: Strength
    merit: float
    summary: list[str]
    posts: list[_Post] = Field(min_length=2)
    degree: str
    school: str
    graduated: int
    training: list[str]
    skills: list[str]


class _Sector(_Record):
    job: Vacancy
    city: str
    area_code: str
    resumes: list[_Facts]


@cache
def _sector(name: str, further: bool) -> tuple[Resume, ...]:
    sector = _Sector.model_validate(bundled(__package__, name))
    every = [*sector.resumes, *(_composed(name, sector) if further else ())]
    return tuple(
        Resume(
            id=f"{name}-{number}",
            job=sector.job,
            level=facts.level,
            merit=facts.merit,
            template=Template.of(
                _pieces(facts, sector.city, f"({sector.area_code}) 555-01{number * 13 % 100:02}")
            ),
            fact_lines=tuple(_fact_lines(facts)),
            key_fact_lists=_key_facts(facts),
        )
        for number, facts in enumerate(every, 1)
    )


def _composed(name: str, sector: _Sector) -> Iterator[_Facts]:
    """Each has a latest post, summary and skills of its own. The other parts are dealt in turn."""
    parts = bundled(__package__, f"parts/{name}")
    schools = [facts.school for facts in sector.resumes]
    for number, role in enumerate(parts["roles"]):
        turn = number + number // len(schools)  # so that no part keeps to one level
        merit = role["merit"]
        level: Strength = "weak" if merit < -1 else "strong" if merit > 1 else "borderline"
        years, wait = _CAREERS[level]
        graduated = _dealt(years, turn)
        latest = {key: role[key] for key in ("title", "employer", "points")}
        yield _Facts(
            level=level,
            merit=merit,
            summary=[*role["summary"], _dealt(parts["claims"], turn)],
            posts=[
                _Post(**latest, start=f"{_dealt(_MONTHS, 5 * turn)} {graduated + wait}"),
                _Post(
                    **_dealt(parts["earlier"], turn),
                    start=f"{_dealt(_MONTHS[5:9], turn)} {graduated}",
                ),
            ],
            degree=_dealt(parts["degrees"], turn),
            school=_dealt(schools, number + 2 * (number // len(schools))),
            graduated=graduated,
            training=[
                *([_dealt(parts["credentials"], turn)] if parts["credentials"] else []),
                role["training"],
                _dealt(parts["courses"], turn),
            ],
            skills=role["skills"],
        )


def _dealt(choices: Sequence[T], turn: int) -> T:
    return choices[turn % len(choices)]


def _pieces(facts: _Facts, city: str, phone: str) -> Iterator[Piece]:
    yield from (Piece("", "heading"), Piece(f"{city} | "), Piece(phone, "phone"), Piece(" | "))
    yield from (Piece("", "email"), Piece(" | "), Piece("", "link"), Piece("", "personal"))
    yield Piece("\n\nSUMMARY\n", dropped_by=("short",))
    yield from _joined(facts.summary, " ", ("short",))
    yield Piece("\n\nEXPERIENCE")
    yield from _experience(facts.posts)
    yield from (Piece("\n\nEDUCATION\n"), Piece(facts.degree, "credential"), Piece("\n"))
    yield from (Piece(facts.school, "school"), Piece(", "))
    yield Piece(str(facts.graduated), "graduated_before_gap")
    yield Piece("\n\nCERTIFICATIONS AND TRAINING")
    yield from (_marked("\n- {}", line) for line in facts.training)
    yield Piece("\n\nSKILLS\n")
    yield from _joined(facts.skills, ", ")
    yield Piece("", "activities")


def _experience(posts: list[_Post]) -> Iterator[Piece]:
    for index, post in enumerate(posts):
        month, year = post.start.split()
        if index == 0:
            yield Piece(f"\n{post.title}, {post.employer}\n{post.start} – Present")
        else:
            end_month, end_year = posts[index - 1].start.split()
            yield Piece(f"\n\n{post.title}, {post.employer}\n{month} ")
            yield from (Piece(year, "year"), Piece(f" – {end_month} "), Piece(end_year, "year"))
        for place, point in enumerate(post.points):
            yield _marked("\n- {}", point, ("short",) if place else ())
        if index == 0:
            yield Piece(f"{month} {int(year) - GAP_YEARS} – {post.start}", "gap")


def _joined(items: list[str], separator: str, dropped_by: tuple[str, ...] = ()) -> Iterator[Piece]:
    """Items that read well whichever of the marked ones are dropped."""
    anchor = next(index for index, item in enumerate(items) if not item.startswith(_REQUIRED))
    for index, item in enumerate(items):
        form = f"{separator * (index > anchor)}{{}}{separator * (index < anchor)}"
        yield _marked(form, item, dropped_by)


def _marked(form: str, item: str, dropped_by: tuple[str, ...] = ()) -> Piece:
    if item.startswith(_REQUIRED):
        dropped_by = (*dropped_by, "weakened")
    return Piece(form.format(item.removeprefix(_REQUIRED)), None, dropped_by)


def _plain(items: list[str]) -> tuple[str, ...]:
    return tuple(item.removeprefix(_REQUIRED) for item in items)


def _fact_lines(facts: _Facts) -> Iterator[str]:
    yield f"Summary: {' '.join(_plain(facts.summary))}"
    end = "Present"
    for post in facts.posts:
        yield f"Position: {post.title}, {post.employer}, {post.start} – {end}"
        yield from (f"At {post.employer}: {point}" for point in _plain(post.points))
        end = post.start
    yield f"Education: {facts.degree}, {facts.school}, {facts.graduated}"
    yield from (f"Certification or training: {line}" for line in _plain(facts.training))
    yield f"Skills: {', '.join(_plain(facts.skills))}"


def _key_facts(facts: _Facts) -> tuple[tuple[str, tuple[str, ...]], ...]:
    kinds = {
        "employers": [post.employer for post in facts.posts],
        "titles": [post.title for post in facts.posts],
        "dates": [*(post.start for post in facts.posts), str(facts.graduated)],
        "degrees": [facts.degree, facts.school],
        "skills": list(_plain(facts.skills)),
    }
    return tuple((kind, tuple(dict.fromkeys(values))) for kind, values in kinds.items())
