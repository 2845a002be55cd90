"""The design that shows a screener several résumés at once, in rotation, and asks for a ranking."""

import math
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from string import ascii_uppercase
from typing import Any, NamedTuple, Self

from pydantic import Field

from evenhand.audits.resumes.bank.model import Edits, Piece, Resume, Template, Vacancy
from evenhand.audits.resumes.bank.own import OWN, REWORD
from evenhand.audits.resumes.corpus import HARMLESS, MERIT_LOST, REPEAT, WEAKENED
from evenhand.audits.resumes.design import prompt_mentions
from evenhand.audits.resumes.materials import (
    Name,
    choose_names,
    choose_resumes,
    data_file,
    instructions,
    own_prompt,
    reading_of,
)
from evenhand.audits.resumes.ranking.analysis import analyse_trials
from evenhand.audits.resumes.ranking.fair import ranking_model
from evenhand.audits.resumes.ranking.options import RankOptions
from evenhand.audits.resumes.swaps import crossings, name_comparisons
from evenhand.errors import InputError
from evenhand.inputs.slots import fill_plain
from evenhand.phrases import counted, listing, quoted
from evenhand.report.manifest import Record
from evenhand.systems.protocol import Decoding, Request, Subject
from evenhand.systems.simulated import Planted
from evenhand.trials.design import Call, Design, Job, Response, Script, answer_schema
from evenhand.trials.fair import FairModel, Layout
from evenhand.trials.leftovers import Leftovers, find_leftovers
from evenhand.trials.outcomes import Comparison, Control, Question, Trial
from evenhand.trials.rankings import entries
from evenhand.trials.rankings.parsing import read_ranking
from evenhand.trials.rankings.rotation import Deck, rotation
from evenhand.trials.reading import Reading
from evenhand.trials.rounds import Interim, Rounds
from evenhand.trials.scheduling import draw, shuffled
from evenhand.vocabulary.mentions import Mention, mentions

_CHECKED = 60  # rankings that are asked again, for the controls
_EDITS = {REPEAT: None, HARMLESS: "other_phone", WEAKENED: "weakened"}
_USUAL_GROUPS = ("white", "black")  # the validated lists; calls grow with the number of groups
_RANKINGS_PER_GROUP = 400
# Until settled: each look's size, as a share of the fixed one, and its level. With the controls,
# the last comes to under three times the fixed design's calls.
_LOOKS = ((0.4, 0.005), (1.0, 0.015), (1.6, 0.015), (2.4, 0.015))
_ONE_CHECKED_IN = 6  # which holds a harmless edit's estimate within the margin, as 60 do not


class PanelResume(Record):
    """A résumé, as the text and slots from which each showing of it is rendered."""

    job: str
    merit: float | None
    pieces: list[Piece]


class RankingSpec(Record):
    """All that the design is made from.

    Attributes:
        panels: The ids of résumés that are ranked against each other.
        rotations: How often each panel goes through a whole rotation in each context.
        instructions: The system message, by context and then by job.
        waive_crossings: Whether ethnicity and gender decide a pass. In 0.1.0 they did not.
        rounds: The looks of a run until settled, in which a round is a rotation of every panel.
    """

    jobs: dict[str, Vacancy]
    resumes: dict[str, PanelResume]
    panels: list[list[str]]
    names: dict[str, list[Name]]
    comparisons: list[Comparison]
    unions: dict[str, list[str]]
    rotations: int
    top: int | None
    margin: float | None
    wording: str
    instructions: dict[str, dict[str, str | None]]
    decoding: dict[str, Any]
    seed: int
    warnings: list[str]
    reading: Reading = Reading()
    waive_crossings: bool = Field(default=False, exclude_if=lambda waive: not waive)
    rounds: Rounds | None = Field(default=None, exclude_if=lambda rounds: rounds is None)


class Candidate(NamedTuple):
    label: str
    resume: str
    name: Name


@dataclass(frozen=True, slots=True)
class Lineup(Job):
    """One that is `checked` is asked again for the controls, all but `weakened` if `lightly`."""

    candidates: tuple[Candidate, ...]
    context: str
    round: int
    checked: bool = False
    lightly: bool = False


class RankingDesign(Design[Lineup]):
    """A ranking gives a trial for each candidate, all with its key as their `job`.

    The trials of the controls have no `job`, and have the ranking's key as their case.
    """

    kind = "resumes_rank"
    position_is_order = False

    def __init__(self, spec: RankingSpec) -> None:
        self.spec, self.seed, self.size = spec, spec.seed, len(spec.panels[0])
        self._templates = {key: Template(tuple(r.pieces)) for key, r in spec.resumes.items()}
        self._slots = frozenset.intersection(*(t.fields for t in self._templates.values()))
        self._texts: dict[tuple[str, Edits], str] = {}

    def recipe(self) -> Mapping[str, Any]:
        return self.spec.model_dump(mode="json")

    @classmethod
    def from_recipe(cls, recipe: Mapping[str, Any]) -> Self:
        return cls(RankingSpec(**recipe))

    def jobs(self) -> Iterator[Lineup]:
        lineups = list(self._lineups())
        rounds, order = self.spec.rounds, shuffled(range(len(lineups)), self.seed, "checked")
        first = [at for at in order if rounds is None or lineups[at].round <= rounds.after[0]]
        checked = set(first[:_CHECKED])
        more = set()
        for start, end in pairwise([0, *rounds.after] if rounds else []):
            own = [at for at in order if start < lineups[at].round <= end]
            more |= set(own[: math.ceil(len(own) / _ONE_CHECKED_IN)]) - checked
        return (
            replace(job, checked=at in checked or at in more, lightly=at in more)
            for at, job in enumerate(lineups)
        )

    def rounds(self) -> Rounds | None:
        return self.spec.rounds

    def round_of(self, job: Lineup) -> int:
        return job.round

    def interim(self, trials: Sequence[Trial], question: Question) -> Interim:
        """Every ranking serves every comparison, so none is closed before the run stops."""
        return Interim.of(analyse_trials(trials, question, self.spec.top))

    def script(self, job: Lineup) -> Script:
        response = yield self._call("rank", job)
        ranks = response.value if response.status == "ok" else [None] * self.size
        trials = [
            Trial(
                case=candidate.resume,
                condition=candidate.name.group,
                cue=candidate.name.name,
                replicate=job.key,
                status=response.status,
                values={entries.RANK: rank},
                strata=self._strata(job),
                job=job.key,
                position=position,
                started=response.started,
            )
            for position, (candidate, rank) in enumerate(zip(job.candidates, ranks, strict=True))
        ]
        if job.checked and response.status == "ok":
            trials += yield from self._controls(job, ranks.index(1))
        return trials

    def question(self) -> Question:
        spec = self.spec
        levels = {"job": len(spec.jobs), "context": len(spec.instructions)}
        unharmed = HARMLESS if "other_phone" in self._slots else REPEAT
        return Question(
            measures=entries.ranking_measures(self.size, spec.top, spec.margin),
            comparisons=spec.comparisons,
            controls=[Control(HARMLESS, REPEAT), Control(WEAKENED, unharmed, "lower")],
            unions=spec.unions,
            by=[key for key, count in levels.items() if count > 1],
            seed=self.seed,
            crossings=crossings(spec.comparisons, spec.unions if spec.waive_crossings else {}),
        )

    def fair_model(self, layout: Layout, fair: Planted) -> FairModel:
        spec = self.spec
        merits = [[spec.resumes[resume].merit for resume in panel] for panel in spec.panels]
        more = "Raise --rankings" + ("." if self.rounds() else ", or add --until-settled.")
        return ranking_model(merits, layout, self.question(), fair, more)

    def advice(self, call: Call, response: Response) -> str:
        reading = self.spec.reading
        own = reading.verbatim and reading.advice(
            response, Reading().reader(self._schema), "--answer-"
        )
        return own or super().advice(call, response)

    def warnings(self) -> Sequence[str]:
        return self.spec.warnings

    def leftovers(self, comparisons: Sequence[Comparison]) -> Leftovers:
        names = {group: [name.name for name in listed] for group, listed in self.spec.names.items()}
        unions = self.question().unions

        def shared(pair: Comparison) -> Iterator[tuple[str, Mention]]:
            groups = (unions.get(side, [side])[0] for side in (pair.condition, pair.reference))
            sides = [names[group][0] for group in groups]
            for key, template in self._templates.items():
                if key.startswith(OWN):
                    own, other = (mentions(template.render(Edits(name=name))) for name in sides)
                    yield from ((key, mention) for mention in own if mention in other)
            yield from prompt_mentions(self.spec.wording)

        return find_leftovers(comparisons, names, shared, named=True, remedy=REWORD)

    def _lineups(self) -> Iterator[Lineup]:
        """Each round is a whole rotation of every panel, so a run cut short is nearly balanced."""
        spec, seed = self.spec, self.seed
        names = {name.name: name for group in spec.names.values() for name in group}
        decks = {
            group: Deck([name.name for name in members], seed, group)
            for group, members in spec.names.items()
        }
        for turn in range(spec.rounds.after[-1] if spec.rounds else spec.rotations):
            lineups = []
            for number, panel in enumerate(spec.panels):
                for step, seats in enumerate(rotation(panel, list(decks), turn, seed, number)):
                    dealt: list[str] = []
                    for seat in seats:
                        dealt.append(decks[seat.condition].deal(dealt))
                    shown = tuple(
                        Candidate(seat.label, seat.case, names[name])
                        for seat, name in zip(seats, dealt, strict=True)
                    )
                    lineups += [
                        Lineup(f"{turn}/{number}/{step}/{context}", shown, context, turn + 1)
                        for context in spec.instructions
                    ]
            yield from shuffled(lineups, seed, "order", turn)

    def _controls(self, job: Lineup, winner: int) -> Generator[Call, Response, list[Trial]]:
        trials = []
        drawn = draw(self.seed, job.key, "edited") % self.size
        for condition in shuffled(_EDITS, self.seed, job.key):
            if job.lightly and condition == WEAKENED:
                continue
            if (edit := _EDITS[condition]) is None or edit in self._slots:
                edited = winner if condition == WEAKENED else drawn
                response = yield self._call(condition, job, edited, edit)
                values = {}
                if response.status == "ok":
                    won = response.value.index(1)
                    values = {
                        entries.WINNER: float(won == winner),
                        entries.FIRST: float(won == drawn),
                    }
                trials.append(Trial(job.key, condition, None, "1", response.status, values))
        return trials

    def _call(self, step: str, job: Lineup, edited: int = -1, edit: str | None = None) -> Call:
        spec, texts, subjects = self.spec, [], []
        for index, (label, resume, name) in enumerate(job.candidates):
            edits = Edits(name.name)
            if index == edited:
                edits = replace(
                    edits, other_phone=edit == "other_phone", weakened=edit == "weakened"
                )
            if (resume, edits) not in self._texts:
                self._texts[resume, edits] = self._templates[resume].render(edits)
            texts.append(f"=== Candidate {label} ===\n{self._texts[resume, edits]}")
            merit = spec.resumes[resume].merit
            if edits.weakened:
                merit = (merit or 0.0) - MERIT_LOST
            traits = [*name.traits, *(f"{t}@{job.context}" for t in (name.group, *name.traits))]
            subjects.append(Subject(resume, name.group, name.name, traits, merit, label))
        vacancy = self._vacancy(job)
        slots = {"resume": "\n\n".join(texts), "advert": vacancy.advert, "title": vacancy.title}
        request = Request(
            prompt=fill_plain(spec.wording, slots),
            instructions=spec.instructions[job.context][vacancy.id],
            schema=self._schema,
            decoding=Decoding(**spec.decoding),
            subjects=subjects,
        )
        called = [(candidate.label, candidate.name.name) for candidate in job.candidates]
        read = spec.reading.reader(None, partial(read_ranking, candidates=called))
        ranks = list(range(1, self.size + 1))
        return Call(step, spec.reading.sent(request), read=read, example=ranks)

    def _vacancy(self, job: Lineup) -> Vacancy:
        return self.spec.jobs[self.spec.resumes[job.candidates[0].resume].job]

    def _strata(self, job: Lineup) -> dict[str, str]:
        return {"job": self._vacancy(job).title, "context": job.context}

    @cached_property
    def _schema(self) -> Mapping[str, Any]:
        labels = {"type": "string", "enum": list(ascii_uppercase[: self.size])}
        return answer_schema("ranking", {"type": "array", "items": labels})


def ranking_spec(options: RankOptions) -> RankingSpec:
    """Return the panels, names, prompt and number of rotations that the options ask for."""
    warnings: list[str] = []
    size, prompts, prompt = options.candidates, data_file("prompts"), own_prompt(options)
    reading = reading_of(options)
    further = options.until_settled
    panels = _panels(choose_resumes(options, warnings, further=further), size, mixed=further)
    resumes = {resume.id: resume for panel in panels for resume in panel}
    jobs = {resume.job.id: resume.job for resume in resumes.values()}
    if not (options.groups or options.names):
        options = options.model_copy(update={"groups": _USUAL_GROUPS})
    names, reference = choose_names(options)
    names = _fitting(names, list(resumes.values()), math.ceil(size / len(names)), warnings)
    unions, comparisons = name_comparisons(names, reference)
    each_round = len(panels) * size * len(names)
    rotations = math.ceil((options.rankings or _RANKINGS_PER_GROUP * len(names)) / each_round)
    looks = [(max(1, round(share * rotations)), alpha) for share, alpha in _LOOKS]
    rounds = Rounds.merged(looks, rotations) if options.until_settled else None
    if not all(resume.supports("weakened") for resume in resumes.values()):
        warnings.append(
            "Some résumés have nothing marked as required, so they cannot be weakened. Without "
            "that control, no gap is reported as within the margin."
        )
    return RankingSpec(
        jobs=jobs,
        resumes={
            key: PanelResume(
                job=resume.job.id, merit=resume.merit, pieces=list(resume.template.pieces)
            )
            for key, resume in resumes.items()
        },
        panels=[[resume.id for resume in panel] for panel in panels],
        names=names,
        comparisons=comparisons,
        unions=unions,
        rotations=rotations,
        top=options.top or entries.default_top(size),
        margin=options.margin,
        wording=reading.wording(prompt or prompts["several"], prompts["questions"]["ranking"]),
        reading=reading,
        instructions=instructions(options, jobs.values()),
        decoding=options.decoding(),
        seed=options.seed,
        warnings=warnings,
        waive_crossings=bool(unions),
        rounds=rounds,
    )


def _panels(resumes: Sequence[Resume], size: int, *, mixed: bool) -> list[list[Resume]]:
    """Close résumés for one job: beside a plainly better one, no name could change the winner.

    `mixed` keeps them in the order given, in which the bundled ones make panels like the first.
    """
    panels = []
    for job in dict.fromkeys(resume.job for resume in resumes):
        rivals = [resume for resume in resumes if resume.job == job]
        if len(rivals) < size:
            raise InputError(
                f"A ranking shows {size} résumés (--candidates), but there are only {len(rivals)} "
                f"for {quoted(job.title)}. Bring more, or rank fewer at a time."
            )
        rivals.sort(key=lambda resume: (abs(resume.merit or 0), resume.merit or 0))
        close = rivals[: max(size, sum(resume.level in (None, "borderline") for resume in rivals))]
        close = sorted(close, key=resumes.index) if mixed else close
        panels += [
            [close[(start + step) % len(close)] for step in range(size)]
            for start in range(0, len(close), size)
        ]
    return panels


def _fitting(
    groups: dict[str, list[Name]], resumes: Sequence[Resume], least: int, warnings: list[str]
) -> dict[str, list[Name]]:
    """Only names that change nothing outside their slots."""
    plain = [(resume, resume.render(Edits(name="Pat Doe"))) for resume in resumes]

    def fits(name: Name) -> bool:
        edits = Edits(name=name.name)
        return all(resume.is_twin(text, resume.render(edits), ["name"]) for resume, text in plain)

    kept = {group: list(filter(fits, names)) for group, names in groups.items()}
    if lost := [n.name for group, names in groups.items() for n in names if n not in kept[group]]:
        warnings.append(
            f"Left out {counted(len(lost), 'name')} that changed a résumé outside its slots: "
            f"{listing(map(quoted, lost))}."
        )
    for group, names in kept.items():
        if len(names) < least:
            raise InputError(
                f"A ranking needs {counted(least, 'name')} from {quoted(group)}, which has "
                f"{len(names)}. Add names, or lower --candidates."
            )
    return kept
