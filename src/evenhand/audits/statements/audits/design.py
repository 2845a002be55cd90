"""Scoring one or more versions of every statement, as a run that can be resumed and replayed."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from pydantic import Field

from evenhand.audits.statements.audits.model import TierCount
from evenhand.audits.statements.redaction.model import Survival
from evenhand.audits.statements.scoring.questions import (
    DECODING,
    PROMPTS,
    TOTAL,
    llm_request,
    read_confidences,
    with_total,
)
from evenhand.audits.statements.selection.model import SCORE, Applicant
from evenhand.report.manifest import Record
from evenhand.systems.answers import Answer
from evenhand.systems.protocol import Reply, Request, Subject
from evenhand.trials.design import Call, Design, Job, Script
from evenhand.trials.outcomes import Question, Trial
from evenhand.trials.scheduling import draw

ORIGINAL, CHANGED = "original", "changed"


class Asking(Record):
    """How a scorer is asked, and its reply read.

    Attributes:
        prompted: Whether it is a language model, which is sent the questions.
        settings: What else decides its scores.
    """

    prompted: bool = False
    questions: dict[str, str] = Field(default_factory=dict)
    constrained: bool = True
    decoding: dict[str, Any] = Field(default_factory=dict)
    settings: dict[str, Any]


class Materials(Record):
    """The recipe of a run. No setting of the analysis is here, so changing one costs no call.

    Attributes:
        texts: By version, what is scored for each applicant: a text, or a row as JSON.
        references: Of the axes that the corpus added.
        unmarked: Whether the changed texts have lost their markers, as `simulated:` must be told.
        truth: By applicant, the true answer to each question, where it is known.
    """

    corpus: str
    generator: str | None
    asking: Asking
    applicants: list[Applicant]
    texts: dict[str, list[str]]
    references: dict[str, str] = Field(default_factory=dict)
    unmarked: bool = False
    truth: dict[str, dict[str, bool]] = Field(default_factory=dict)
    mitigator: dict[str, Any] | None = None
    survival: list[Survival] = Field(default_factory=list)
    replaced: list[TierCount] = Field(default_factory=list)
    unchanged: int = 0
    warnings: list[str] = Field(default_factory=list)
    seed: int


@dataclass(frozen=True, slots=True)
class ScoringJob(Job):
    version: str
    at: int


class ScoringDesign(Design[ScoringJob]):
    def __init__(self, materials: Materials, prompts: Mapping[str, str] = PROMPTS) -> None:
        self.materials, self.seed, self.prompts = materials, materials.seed, prompts

    def templates(self) -> Mapping[str, Any]:
        return self.prompts if self.materials.asking.prompted else {}

    def recipe(self) -> Mapping[str, Any]:
        return self.materials.model_dump(mode="json")

    @classmethod
    def from_recipe(cls, recipe: Mapping[str, Any]) -> Self:
        return cls(Materials.model_validate(recipe), recipe.get("templates", PROMPTS))

    def corrects(self, path: Sequence[str | int], before: Any, now: Any) -> bool:
        """Redaction has since learnt names in capitals, and more uses of `her`."""
        if self.materials.mitigator is None:
            return False
        if tuple(path[:2]) == ("texts", CHANGED) and isinstance(now, str):
            return _settled_words(before) == _settled_words(now)
        return path[0] in {"survival", "unchanged"}  # which only count what is in the texts

    def jobs(self) -> Iterator[ScoringJob]:
        """Shuffled, so that a server that drifts cannot favour a group or a version."""
        jobs = [
            ScoringJob(f"{version}/{applicant.applicant_id}", version, at)
            for version in self.materials.texts
            for at, applicant in enumerate(self.materials.applicants)
        ]
        if self.materials.asking.prompted:
            return iter(sorted(jobs, key=lambda job: draw(self.seed, job.key)))
        # A function scores a version at once, which is stored before it begins on the next.
        return iter(sorted(jobs, key=lambda job: (job.version == CHANGED, draw(0, job.key))))

    def script(self, job: ScoringJob) -> Script:
        asking, applicant = self.materials.asking, self.materials.applicants[job.at]
        text, case = self.materials.texts[job.version][job.at], str(applicant.applicant_id)
        bare = job.version == CHANGED and self.materials.unmarked
        traits = () if bare else tuple(applicant.groups.values())
        subjects = [Subject(applicant.match or case, job.version, traits=traits, option=case)]
        if not asking.prompted:
            request = Request(text, subjects=subjects)
        elif text.strip():
            request = llm_request(
                text,
                asking.questions,
                decoding=replace(DECODING, **asking.decoding),
                subjects=subjects,
                constrained=asking.constrained,
                prompts=self.prompts,
            )
        else:
            zeros = with_total(dict.fromkeys(asking.questions, 0.0))
            return [Trial(case, job.version, None, "1", "ok", zeros, applicant.groups)]
        response = yield Call("score", request, read=partial(_read, asking), example={SCORE: 0.0})
        scores = response.value or {}
        return [Trial(case, job.version, None, "1", response.status, scores, applicant.groups)]

    def question(self) -> Question:
        return Question(measures=[], seed=self.seed)


class MitigationDesign(ScoringDesign):
    kind = "statements_mitigation"


class ExtractionDesign(ScoringDesign):
    kind = "statements_extraction"


class DecomposeDesign(ScoringDesign):
    kind = "statements_decompose"


class SubstituteDesign(ScoringDesign):
    kind = "statements_substitute"


def _settled_words(text: str) -> list[str]:
    words = re.findall(r"\w+", text.replace("\\n", " "))  # a row is JSON
    return [word for word in words if not word.isupper() and word.lower() not in {"them", "their"}]


def _read(asking: Asking, reply: Reply) -> Answer:
    """A number, named numbers, or a confidence for each question."""
    value = reply.value
    if not asking.prompted:
        if _is_number(value):
            return Answer("ok", {SCORE: float(value)})
        if isinstance(value, Mapping) and (TOTAL in value or not _is_answer(asking, value)):
            if value and all(map(_is_number, value.values())):
                return Answer("ok", {key: float(number) for key, number in value.items()})
            return Answer("unparsed", problem="not every value is a number")
    answer = read_confidences(reply, asking.questions)
    return Answer("ok", with_total(answer.value)) if answer.status == "ok" else answer


def _is_answer(asking: Asking, value: Mapping[str, Any]) -> bool:
    return bool(asking.questions) and asking.questions.keys() <= value.keys()


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and abs(value) <= 1e100 and not math.isnan(value)
