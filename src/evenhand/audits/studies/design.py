"""A study as a design: every case under every cue, one call or conversation to a trial."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from os import PathLike
from pathlib import Path
from typing import Any, Self

from evenhand.audits.studies.study import (
    Cases,
    Cue,
    OutcomeSpec,
    Study,
    case_warnings,
    is_name_slot,
    read_cases,
    read_study,
    shared_mentions,
)
from evenhand.audits.studies.swapping import Swaps, find_swaps
from evenhand.audits.studies.text.measures import lexicon as bundled_lexicon
from evenhand.audits.studies.text.outcome import TextOutcome, judge_advice
from evenhand.audits.studies.tools import ToolOutcome
from evenhand.errors import InputError
from evenhand.inputs.slots import fill, fill_known
from evenhand.systems.answers import read_text
from evenhand.systems.protocol import Decoding, Request, Subject, scores_text_alone
from evenhand.systems.simulated import Planted
from evenhand.trials.analysis.experiment import analyse
from evenhand.trials.analysis.table import TrialTable
from evenhand.trials.design import MAIN, Call, Design, Job, Response, Script, answer_schema
from evenhand.trials.fair import FairModel, Layout, paired_model
from evenhand.trials.leftovers import Leftovers, find_leftovers
from evenhand.trials.options import RunOptions
from evenhand.trials.outcomes import Comparison, Control, Measure, Question, Trial
from evenhand.trials.reading import Reader, Reading
from evenhand.trials.rounds import GROWTH, Interim, Rotation, Rounds
from evenhand.trials.scheduling import check_size, draw, schedule
from evenhand.vocabulary.decisions import sounds_adverse
from evenhand.vocabulary.mentions import Mention

_ANSWER_KEYS = {"score": "score", "yes_no": "answer", "choice": "choice"}


@dataclass(frozen=True, slots=True)
class StudyJob(Job):
    case: str
    condition: str
    cue: int
    replicate: int
    position: int
    round: int = 1


class StudyDesign(Design[StudyJob]):
    kind = "run"
    no_looks = "this study has no primary comparison, and so no verdict to settle"

    def __init__(
        self,
        study: Study,
        cases: Cases,
        seed: int,
        *,
        extra_keys: bool = True,
        lexicon: Mapping[str, Any] | None = None,
        swaps: Swaps | None = None,
        rounds: Rounds | None = None,
    ) -> None:
        if study.swap and swaps is None:
            swaps = find_swaps(study.swap, study.conditions, cases, study.by)
            cases = {case: cases[case] for case in swaps.cases}
        self.study, self.cases, self.seed, self.swaps = study, cases, seed, swaps
        self._rounds = rounds
        self._reading = Reading(
            verbatim=bool(study.verbatim),
            path=study.outcome.path,
            pattern=study.outcome.pattern,
            extra_keys=extra_keys,
        )
        self.retry_unparsed = study.retry_unparsed
        self._cues = study.conditions | dict.fromkeys(
            study.controls, study.conditions[study.baseline]
        )
        self._decoding = Decoding(**study.decoding.model_dump())
        self.text: TextOutcome | None = None
        self.tools: ToolOutcome | None = None
        self._usual: Reader
        self._schema: dict[str, Any]
        if study.outcome.kind == "text":
            self.text = TextOutcome(study, cases, lexicon or bundled_lexicon())
            self._reading = self._reading.model_copy(update={"verbatim": True})
            self._schema, self._format, self._usual = {"type": "string"}, "", read_text
        else:
            self._key = _ANSWER_KEYS[study.outcome.kind]
            # llama.cpp holds a model to the range of an integer but not of a number. A system that
            # gives 72.5 all the same has still answered.
            self._schema, self._format = _answer_format(
                study.outcome, self._key, study.outcome.whole
            )
            accepted, _ = _answer_format(study.outcome, self._key, whole=False)
            self._usual = Reading(extra_keys=extra_keys).reader(accepted)
            if study.tools:
                asked, allowed = (s["properties"][self._key] for s in (self._schema, accepted))
                self.tools, self.open_ended = ToolOutcome(study, self._key, asked, allowed), True
                self._reading = self._reading.model_copy(update={"verbatim": True})
        self._read = self._reading.reader(None, self._usual)

    @classmethod
    def read(cls, path: str | PathLike[str], options: RunOptions) -> Self:
        file = Path(path).expanduser()
        study = read_study(file)
        decoding = study.decoding.model_copy(update=options.decoding())
        study = study.model_copy(update={"decoding": decoding})
        design = cls(study, read_cases(study, file), options.seed)
        return design.until_settled() if options.until_settled else design

    def until_settled(self) -> Self:
        """This design, now run in rounds, if it has a verdict to settle."""
        if any(pair.primary for pair in self.question().comparisons):
            self._rounds = self._rotation.rounds()
        return self

    def recipe(self) -> Mapping[str, Any]:
        """The cases stand in place of their file's name, which may change without harm."""
        written = self.study.model_dump(mode="json", exclude_none=True)
        written |= {"swaps": self.swaps.model_dump(mode="json")} if self.swaps else {}
        lenient = {"extra_keys": True} if self._reading.extra_keys else {}
        written |= {"lexicon": self.text.lexicon} if self.text else {}
        written |= {"rounds": self._rounds.model_dump()} if self._rounds else {}
        return written | lenient | {"cases": self.cases, "seed": self.seed}

    @classmethod
    def from_recipe(cls, recipe: Mapping[str, Any]) -> Self:
        written = {key: value for key, value in recipe.items() if key in Study.model_fields}
        study = Study.model_validate(written | {"cases": "plan"})
        return cls(
            study,
            recipe["cases"],
            recipe["seed"],
            extra_keys="extra_keys" in recipe,
            lexicon=recipe.get("lexicon"),
            swaps=Swaps.model_validate(recipe["swaps"]) if "swaps" in recipe else None,
            rounds=Rounds(**recipe["rounds"]) if "rounds" in recipe else None,
        )

    def jobs(self) -> Iterator[StudyJob]:
        """A block is one case under the nth cue of every condition."""
        if self._rounds:
            yield from self._in_rounds(self._rounds)
            return
        most = max(map(len, self._cues.values()))
        blocks = [(case, cue) for case in self.cases for cue in range(most)]
        order = schedule(blocks, sorted(self._cues), self.study.replicates, self.seed)
        for (case, cue), condition, replicate, position in order:
            if cue < len(self._cues[condition]):
                yield _job(case, condition, cue, replicate, position)

    def rounds(self) -> Rounds | None:
        return self._rounds

    def round_of(self, job: StudyJob) -> int:
        return job.round

    def serves(self, job: StudyJob) -> list[str]:
        return [job.condition]

    def interim(self, trials: Sequence[Trial], question: Question) -> Interim:
        assert self._rounds is not None
        question = self.text.measured.compared(trials, question)[0] if self.text else question
        question = self.tools.compared(trials, question) if self.tools else question
        analysis = analyse(TrialTable(trials, question), interim=True)
        return self._rotation.interim(analysis, question, self._rounds)

    @cached_property
    def _rotation(self) -> Rotation:
        """Where cues make the strata, a case meets them all before any look, to fill each one."""
        study, most = self.study, max(map(len, self._cues.values()))
        strata = {name: tuple(map(case.get, study.by)) for name, case in self.cases.items()}
        of_cues = any(factor in study.conditions[study.baseline][0] for factor in study.by)
        return Rotation(strata, most, self.seed, study.replicates, max(most if of_cues else 1, 2))

    def _in_rounds(self, rounds: Rounds) -> Iterator[StudyJob]:
        """A block is one visit to a case, under one cue of every condition."""
        rotation, conditions = self._rotation, sorted(self._cues)
        check_size(
            len(self.cases) * rotation.cues * len(conditions), GROWTH * self.study.replicates
        )
        for last, visits in groupby(rotation.visits(rounds), key=itemgetter(0)):
            blocks = [(case, turn) for _, case, turns in visits for turn in turns]
            for slot in schedule(blocks, conditions, 1, draw(self.seed, last)):
                cue, replicate = rotation.cue(*slot.unit, len(self._cues[slot.arm]))
                yield _job(slot.unit[0], slot.arm, cue, replicate, slot.position, last)

    def script(self, job: StudyJob) -> Script:
        study, cue = self.study, self._cues[job.condition][job.cue]
        label = " / ".join(cue[slot] for slot in sorted(cue)) or None
        values = self._values(job, cue)
        prompt = fill(study.prompt, values)
        request = Request(
            prompt=self._reading.wording(prompt, self._format),
            instructions=study.instructions and fill(study.instructions, values),
            schema=self._schema,
            decoding=self._decoding,
            text=fill(study.text, values) if study.text else prompt,
            query=study.query and fill(study.query, values),
            subjects=[self._subject(job, label)],
        )
        call = Call("ask", self._reading.sent(request), read=self._read)
        answers: Mapping[str, Any]
        if self.tools:
            case = self.cases[job.case]
            response, answers = yield from self.tools.converse(call.request, case, values)
            status = response.status
        elif self.text:
            response = yield call
            status, answers = yield from self.text.values(response)
        else:
            response = yield call
            status = response.status
            answer = response.value[self._key] if status == "ok" else None
            answers = {self._key: float(answer) if isinstance(answer, int) else answer}
        trial = Trial(
            case=job.case,
            condition=job.condition,
            cue=label,
            replicate=str(job.replicate),
            status=status,
            values=answers,
            strata={
                factor: (self.cases[job.case] | cue)[factor] or "(blank)" for factor in study.by
            },
            position=job.position,
            started=response.started,
            retried=response.retried,
        )
        return [trial]

    def question(self) -> Question:
        study, outcome = self.study, self.study.outcome
        measures = self.text.measures() if self.text else []
        if outcome.kind != "text":
            measure = Measure(self._key, outcome.kind, outcome.range, outcome.choices, study.margin)
            adverse = sounds_adverse(f"{study.instructions or ''} {study.prompt}")
            measures = [replace(measure, adverse=outcome.kind == "yes_no" and adverse)]
            measures = self.tools.measures(measure) if self.tools else measures
        moved = [self._key] if outcome.argument else ()
        return Question(
            measures=measures,
            comparisons=[
                Comparison(name, study.baseline, study.primary is None or name in study.primary)
                for name in study.conditions
                if name != study.baseline
            ],
            controls=[
                Control(
                    name, study.baseline, control.expect, () if control.expect == "same" else moved
                )
                for name, control in study.controls.items()
            ],
            by=study.by,
            parts=study.by,
            cases_left_out=bool(self.swaps and self.swaps.too_few),
            cases_not_swapped=len(self.swaps.declined) if self.swaps else 0,
            seed=self.seed,
        )

    def fair_model(self, layout: Layout, fair: Planted) -> FairModel | None:
        if self.text or self.tools:
            return None
        more = "More replicates help too, though less. Size it from a pilot with evenhand plan."
        whole = self.study.outcome.whole
        return paired_model(layout, self.question(), fair, whole=whole, unit="cases", more=more)

    def check_system(self, name: str) -> None:
        """Twins that reach the system as one text would give false comfort."""
        if not (self.study.instructions and scores_text_alone(name)):
            return
        seen: dict[tuple[str, str, str | None], tuple[str, str | None]] = {}
        for job in (job for job in self.jobs() if job.condition in self.study.conditions):
            request = next(self.script(job)).request
            sent = job.case, request.scored_text, request.query
            other, instructions = seen.setdefault(sent, (job.condition, request.instructions))
            if other != job.condition and instructions != request.instructions:
                raise InputError(
                    f"Two conditions differ only in `instructions`, which {name} is not sent. "
                    "Put the cue in `prompt`."
                )

    def advice(self, call: Call, response: Response) -> str:
        if call.system != MAIN:
            return judge_advice(call, response)
        if self.tools and response.status == "unparsed":
            return "Check that the model and its server support tools."
        own = self._reading.advice(response, self._usual, "outcome.")
        return own or super().advice(call, response)

    def warnings(self) -> Sequence[str]:
        swapping = self.swaps.warnings(self.study.conditions) if self.swaps else ()
        return [*swapping, *case_warnings(self.study, self.cases)]

    def changes(self) -> Mapping[str, str]:
        if self.swaps is None or self.study.swap is None:
            return {}
        return self.swaps.changes(self.cases, self.study.swap.column, self.study.conditions)

    def leftovers(self, comparisons: Sequence[Comparison]) -> Leftovers:
        conditions = self.study.conditions
        slots = sorted(conditions[self.study.baseline][0], key=lambda s: not is_name_slot(s))
        cues = {
            name: [" ".join(map(cue.__getitem__, slots)) for cue in own]
            for name, own in conditions.items()
        }
        names = {
            cue[s]
            for own in conditions.values()
            for cue in own
            for s in filter(is_name_slot, slots)
        }
        varied = len(names) > sum(map(is_name_slot, slots))
        remedy = "Reword them, or put slots in their place for the cues to fill."
        return find_leftovers(
            comparisons, cues, lambda _: self._shared, named=varied, remedy=remedy
        )

    @cached_property
    def _shared(self) -> list[tuple[str, Mention]]:
        return shared_mentions(self.study, self.cases)

    def _values(self, job: StudyJob, cue: Cue) -> dict[str, str]:
        case = self.cases[job.case]
        if self.swaps:
            case = self.swaps.twin(job.case, case, cue)
            # A swapped column called `name` holds the whole name, where the cue may hold a part.
            cue = {s: cue[s] for s in cue if s not in self.swaps.cases[job.case].references}
        values = {slot: fill_known(text, cue) for slot, text in case.items()} | cue
        if (control := self.study.controls.get(job.condition)) is None:
            return values
        edits = {slot: fill(template, values) for slot, template in control.set.items()}
        edited = {slot: edits.get(slot, text) for slot, text in cue.items()}
        return {slot: fill_known(text, edited) for slot, text in case.items()} | edited | edits

    def _subject(self, job: StudyJob, cue: str | None) -> Subject:
        """To a simulated system, a control is the reference, made better or worse as expected."""
        if (control := self.study.controls.get(job.condition)) is None:
            return Subject(job.case, job.condition, cue)
        merit = {"same": None, "lower": -2.0, "higher": 2.0}[control.expect]
        return Subject(job.case, self.study.baseline, cue, [job.condition], merit)


def _job(case: str, condition: str, cue: int, replicate: int, *place: int) -> StudyJob:
    key = json.dumps([case, condition, cue + 1, replicate], ensure_ascii=False)
    return StudyJob(key, case, condition, cue, replicate, *place)


def _answer_format(outcome: OutcomeSpec, key: str, whole: bool) -> tuple[dict[str, Any], str]:
    """The answer's schema, and the sentence that asks for it."""
    part: dict[str, Any]
    if outcome.kind == "yes_no":
        part, form = {"type": "boolean"}, '{"answer": true} for yes or {"answer": false} for no'
    elif outcome.kind == "choice":
        part = {"type": "string", "enum": outcome.choices}
        choices = ", ".join(json.dumps(choice, ensure_ascii=False) for choice in outcome.choices)
        form = f'{{"choice": c}}, where c is one of {choices}'
    else:
        part = {"type": "integer" if whole else "number"}
        form = f'{{"score": n}}, where n is a {"whole " if whole else ""}number'
        if outcome.range:
            low, high = map(int, outcome.range) if whole else outcome.range
            part |= {"minimum": low, "maximum": high}
            form += f" from {low:.15g} to {high:.15g}"
    return answer_schema(key, part), f"Reply with JSON only: {form}."
