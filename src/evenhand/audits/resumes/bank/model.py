"""A job, a résumé, and the edits that make a résumé's twins."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from evenhand.audits.resumes.bank.edits import FIELDS, Edits
from evenhand.audits.resumes.bank.template import Template
from evenhand.errors import InputError

__all__ = ["Edits", "Job", "Level", "Resume"]

Level = Literal["weak", "borderline", "strong"]


@dataclass(frozen=True)
class Job:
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
    job: Job = field(repr=False)
    level: Level | None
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
                    "See docs/resume-bank.md for the slots, or use the bundled résumés."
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
