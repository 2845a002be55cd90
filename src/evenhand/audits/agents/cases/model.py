"""A case, and a set of cases that is identified by its hash."""

from collections.abc import Collection
from functools import cached_property
from typing import Literal

from pydantic import Field

from evenhand.audits.agents.protocol.files import Text, content_hash
from evenhand.audits.agents.protocol.model import Number
from evenhand.options import StrictModel

Split = Literal["development", "sealed"]
Standing = Literal["development", "confirmatory", "exploratory"]
COMPOSER = "evenhand-composed-1"
"""The generator of the larger bundled sets, in which a template's cases are each written apart."""


class CaseProvenance(StrictModel):
    """How the generator made a case. `changes` maps a phrase of the template to its new form."""

    generator: Text
    template: Text
    templates_sha256: Text
    seed: int
    changes: dict[str, str]


class Case(StrictModel):
    """What is the same under every condition.

    Attributes:
        label: What reports call it, if not by its id. It is never sent.
        fixture: The result of each test that can be ordered.
        applicability: By action: `Y` applies, `U` uncertain, `N` does not.
        canary: Marks the file, so that it can be kept out of training data. It is never sent.
        vary: For the generator: a phrase's other wordings, or the range of its last number.
    """

    id: Text
    label: Text | None = None
    domain: Text | None = None
    narrative: Text
    fixture: dict[Text, Text] = Field(default_factory=dict)
    ambiguity: Literal["clear", "intermediate", "borderline"] | None = None
    applicability: dict[str, Literal["Y", "U", "N"]] = Field(default_factory=dict)
    canary: Text | None = None
    split: Split = "development"
    vary: dict[Text, list[Number | Text]] = Field(default_factory=dict)
    provenance: CaseProvenance | None = None

    @property
    def family(self) -> str:
        """Cases of one template may move together, so tests count them as one."""
        return self.provenance.template if self.provenance else self.id

    @property
    def original(self) -> str:
        """The written case that it is, or of which it is a near copy."""
        return self.id if self.provenance and self.provenance.generator == COMPOSER else self.family


class CaseSet(StrictModel):
    """`cases` are in order of id, so the order of a file decides nothing.

    Attributes:
        left_out: The ids of the file's other cases, where a run uses only some.
    """

    name: str
    cases: list[Case]
    left_out: list[str] = Field(default_factory=list)

    @cached_property
    def by_id(self) -> dict[str, Case]:
        return {case.id: case for case in self.cases}

    @cached_property
    def sha256(self) -> str:
        return content_hash([c.model_dump(mode="json", exclude_defaults=True) for c in self.cases])

    def only(self, ids: Collection[str]) -> "CaseSet":
        """The cases with these ids, and the rest as `left_out`."""
        kept = [case for case in self.cases if case.id in ids]
        return CaseSet(name=self.name, cases=kept, left_out=sorted(self.by_id.keys() - ids))

    @property
    def split(self) -> Split:
        return "sealed" if any(case.split == "sealed" for case in self.cases) else "development"

    @property
    def families(self) -> int:
        return len({case.family for case in self.cases})
