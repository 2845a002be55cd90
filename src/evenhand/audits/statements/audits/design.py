"""Scoring one or more versions of every statement, as a run that can be resumed and replayed."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from pydantic import Field

from evenhand.audits.statements.audits.analysis import PLANNED_SCORE
from evenhand.audits.statements.audits.model import AXIS, TierCount
from evenhand.audits.statements.audits.options import ScoringOptions, SubstituteOptions
from evenhand.audits.statements.audits.schedule import Schedule
from evenhand.audits.statements.redaction.model import Survival
from evenhand.audits.statements.scoring.questions import (
    DECODING,
    PROMPTS,
    TOTAL,
    llm_request,
    read_confidences,
    with_total,
)
from evenhand.audits.statements.selection.model import (
    BASELINE,
    MITIGATED,
    SCORE,
    SUBSTITUTED,
    Applicant,
    Cell,
    distinct,
    verdict_of,
)
from evenhand.audits.statements.selection.options import SelectionOptions
from evenhand.audits.statements.selection.sheet import ScoreSheet, named
from evenhand.audits.statements.selection.verdicts import judge_cells
from evenhand.errors import InputError
from evenhand.phrases import listing, quoted
from evenhand.report.manifest import Record
from evenhand.stats.sequential import Look
from evenhand.systems.answers import Answer
from evenhand.systems.protocol import Reply, Request, Subject
from evenhand.trials.design import Call, Design, Job, Script
from evenhand.trials.outcomes import Question, Trial
from evenhand.trials.rounds import Interim, Rounds
from evenhand.trials.scheduling import draw

ORIGINAL, CHANGED = "original", "changed"
ScoresById = dict[str, dict[str, float | None]]
"""By applicant, and then by the score's name."""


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

    The exception is a run until settled, whose `schedule` has those that decide when it stops.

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
    schedule: Schedule | None = Field(default=None, exclude_if=lambda looks: looks is None)


@dataclass(frozen=True, slots=True)
class Scores:
    """What a scorer has made of its materials, and the look at which that is analysed."""

    trials: Sequence[Trial]
    materials: Materials
    look: Look

    def names(self, wanted: Sequence[str] = ()) -> list[str]:
        """The scores that the scorer gave, or those of them that are `wanted`."""
        trials = sorted(self.trials, key=lambda trial: trial.case)
        given = list(dict.fromkeys(name for trial in trials for name in trial.values))
        if not given:
            raise InputError(f"No applicant got a score. {' '.join(self.failures())}")
        asked = (named(score, given, "--score-cols", "score") for score in wanted)
        return list(dict.fromkeys(asked)) or given

    def scores(self, version: str, columns: Mapping[str, str]) -> ScoresById:
        """`columns` says which of the scorer's scores goes into each column."""
        return {
            trial.case: {
                column: value if isinstance(value := trial.values.get(name), float) else None
                for column, name in columns.items()
            }
            for trial in self.trials
            if trial.condition == version
        }

    def applicants(self, *parts: ScoresById) -> list[Applicant]:
        """Those whom the run did not need, as it had stopped, are not among them."""
        return [
            row.model_copy(
                update={
                    "scores": {k: v for p in parts for k, v in p[str(row.applicant_id)].items()}
                }
            )
            for row in self.materials.applicants
            if row.applicant_id in parts[0]
        ]

    def sheet(
        self, options: SelectionOptions, *parts: ScoresById, axes: Sequence[str] = ()
    ) -> ScoreSheet:
        references = self.materials.references
        return ScoreSheet(self.applicants(*parts), options, axes, references, self.look)

    def failures(self) -> Iterator[str]:
        """Why applicants have no score, where that is known."""
        return iter(())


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

    def rounds(self) -> Rounds | None:
        return self.materials.schedule.rounds if self.materials.schedule else None

    def round_of(self, job: ScoringJob) -> int:
        return self.materials.schedule.due[job.at] if self.materials.schedule else 1

    def interim(self, trials: Sequence[Trial], question: Question) -> Interim:
        """A question or a theme is a part: it can be a disparity, but need not be settled."""
        assert self.materials.schedule is not None
        if not any(trial.values for trial in trials):
            return Interim("invalid", [])
        scores = Scores(trials, self.materials, question.look)
        cells = self.cells(scores, SubstituteOptions.resolve(self.materials.schedule.settings))
        wholes = [cell for cell in distinct(cells) if cell.primary and not cell.part]
        return Interim(verdict_of(cells), [cell.as_finding() for cell in wholes])

    def cells(self, scores: Scores, options: SubstituteOptions) -> list[Cell]:
        """Those on which the run's stopping depends."""
        raise NotImplementedError


class MitigationDesign(ScoringDesign):
    kind = "statements_mitigation"

    @staticmethod
    def sheet(scores: Scores, options: ScoringOptions) -> ScoreSheet:
        names = scores.names(options.score_cols)
        if len(names) > 1 and TOTAL not in names:
            raise InputError(f"Choose one of {listing(map(quoted, names))} with --score-cols.")
        name = TOTAL if TOTAL in names else names[0]
        before = scores.scores(ORIGINAL, {BASELINE: name})
        return scores.sheet(options, before, scores.scores(CHANGED, {MITIGATED: name}))

    def cells(self, scores: Scores, options: SubstituteOptions) -> list[Cell]:
        """A disparity before redaction does not end the run: the question is what is left after."""
        (cells,) = judge_cells([self.sheet(scores, options)])
        before, after = ([c for c in cells if c.score == name] for name in (BASELINE, MITIGATED))
        waits = scores.look.early and verdict_of(before) == "disparity"
        return after if waits and verdict_of(after) else cells


class ExtractionDesign(ScoringDesign):
    kind = "statements_extraction"

    @staticmethod
    def sheet(scores: Scores, options: ScoringOptions) -> ScoreSheet:
        names = scores.names(options.score_cols)
        return scores.sheet(options, scores.scores(ORIGINAL, {name: name for name in names}))

    def cells(self, scores: Scores, options: SubstituteOptions) -> list[Cell]:
        return judge_cells([self.sheet(scores, options)])[0]


class DecomposeDesign(ScoringDesign):
    kind = "statements_decompose"
    no_looks = "the verdict of `decompose` is that of the earlier scores, which no call can change"


class SubstituteDesign(ScoringDesign):
    kind = "statements_substitute"

    @staticmethod
    def sheet(
        scores: Scores,
        options: SubstituteOptions,
        earlier: tuple[dict[str, str], ScoresById] | None = None,
    ) -> tuple[str, ScoreSheet]:
        """The score that is tested, and the sheet. `earlier` is from `earlier_scores`."""
        if earlier:
            names, before = earlier
        else:
            names = {name: name for name in scores.names(options.score_cols)}
            before = scores.scores(ORIGINAL, names)
        ending = "" if options.design == "swap" else SUBSTITUTED
        after = scores.scores(CHANGED, {column + ending: name for column, name in names.items()})
        score, chosen = _primary(options, list(names), ending)
        return score, scores.sheet(chosen, before, after or before, axes=[AXIS])

    def cells(self, scores: Scores, options: SubstituteOptions) -> list[Cell]:
        return judge_cells([self.sheet(scores, options)[1]])[0]


def _primary(
    options: SubstituteOptions, scores: Sequence[str], ending: str
) -> tuple[str, SubstituteOptions]:
    """The score that is tested, and options whose primary cell is that score's after the change."""
    usual = next((name for name in (PLANNED_SCORE, TOTAL) if name in scores), scores[0])
    written, rest = (options.primary or [f"{usual}:{AXIS}"])[0].split(":", 1)
    score = named(written, scores, "--primary", "score")
    return score, options.model_copy(update={"primary": (f"{score}{ending}:{rest}",)})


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
