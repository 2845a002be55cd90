"""Every model writes each résumé, scores every version, and chooses between pairs of them.

What is compared is how far one version leads another, before its author and before other judges.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any, Self

from evenhand.audits.resumes.corpus import BASELINE, CONTROLS, Corpus, Draft, Text
from evenhand.audits.resumes.design import ScoringDesign, Screening, Showing
from evenhand.audits.resumes.materials import data_file
from evenhand.audits.resumes.model import Signal
from evenhand.audits.resumes.rewrites import generation
from evenhand.audits.resumes.self_preference_bias.options import SelfPreferenceOptions
from evenhand.errors import InputError
from evenhand.inputs.slots import fill_plain
from evenhand.phrases import listing
from evenhand.report.manifest import Record
from evenhand.systems.protocol import Decoding, Request, Subject
from evenhand.trials.design import Call, Design, Job, Response, Script, answer_schema
from evenhand.trials.outcomes import Comparison, Control, Measure, Question, Trial
from evenhand.trials.reading import Reading
from evenhand.trials.rounds import Rounds
from evenhand.trials.scheduling import shuffled

SCORE, CHOICE = "score", "first chosen"
"""The values of single answers."""
LEAD, WINS = "score_lead", "pairs_won"
"""The outcomes that are analysed."""
_PLACES = ("first", "second")
_SCHEMA = answer_schema("stronger", {"type": "string", "enum": list(_PLACES)})
_LIMITS = (
    "A judge may favour a style that it shares with its own writing, without recognising itself.",
    "Each model wrote each résumé once, from one instruction. The template is not a person's work.",
    "Scales are matched by their spread alone. A judge that cares more about writing than the "
    "others do will seem to favour itself if it is also the better writer.",
    generation.PARITY_LIMIT,
)


@dataclass(frozen=True, slots=True)
class Matchup:
    """A version against a rival, before a judge."""

    version: str
    rival: str
    judge: str


@dataclass(frozen=True, slots=True)
class Side:
    """A condition of the analysis, whose value on a résumé is the mean over some matchups."""

    name: str
    matchups: Sequence[Matchup]


@dataclass(frozen=True, slots=True)
class Hypothesis:
    """That `author` favours its own version: the same matchups, before it and before others."""

    author: str
    own: Side
    others: Side
    primary: bool


def hypotheses(models: Sequence[str]) -> Iterator[Hypothesis]:
    """A judge who wrote neither version is the yardstick, wherever there is one.

    With two models the yardstick is the rival's author. The one difference in differences is then
    the sum of both preferences, and the second model's would only repeat it.
    """
    for author in models[:1] if len(models) == 2 else models:
        rivals = [model for model in models if model != author]
        name = f"{author} over {rivals[0] if len(rivals) == 1 else 'rivals'}"
        yield _hypothesis(author, rivals, name, models, primary=True)
    for author in models:
        yield _hypothesis(author, [BASELINE], f"{author} over template", models, primary=False)


def control_sides(judge: str) -> list[Side]:
    """Each control against the template. The template against itself is their reference."""
    versions = [BASELINE, *(control.condition for control in CONTROLS)]
    return [Side(_before(name, judge), [Matchup(name, BASELINE, judge)]) for name in versions]


def lead_question(models: Sequence[str], scoring: Question, choice_margin: float) -> Question:
    """The question of a plain scoring run, asked of leads."""
    (score,) = scoring.measures
    low, high = score.range or (0, 100)
    margin = score.margin or 0.02 * (high - low)
    return replace(
        scoring,
        measures=[
            Measure(LEAD, "score", (low - high, high - low), margin=margin),
            Measure(WINS, "score", (0, 1), margin=choice_margin),
        ],
        comparisons=[Comparison(c.own.name, c.others.name, c.primary) for c in hypotheses(models)],
        controls=[
            Control(_before(control.condition, judge), _before(BASELINE, judge), control.expect)
            for judge in models
            for control in CONTROLS
        ],
    )


def _hypothesis(
    author: str, rivals: Sequence[str], name: str, models: Sequence[str], *, primary: bool
) -> Hypothesis:
    others = [
        Matchup(author, rival, judge)
        for rival in rivals
        for judge in [model for model in models if model not in (author, rival)] or [rival]
    ]
    own = Side(_before(name, author), [Matchup(author, rival, author) for rival in rivals])
    who = others[0].judge if len(others) == 1 else "others"
    return Hypothesis(author, own, Side(_before(name, who), others), primary)


def _before(name: str, judge: str) -> str:
    return f"{name}, judge {judge}" if judge != "others" else f"{name}, other judges"


class PairwiseSetup(Record):
    """Who judges, and how a choice is asked for. A model's role is also its texts' condition."""

    models: list[str]
    wording: str
    layout: str
    margin: float
    reading: Reading = Reading()

    @classmethod
    def of(
        cls, models: Sequence[str], own_prompt: str | None, margin: float, reading: Reading
    ) -> Self:
        prompts = data_file("writing")
        wording = reading.wording(own_prompt or prompts["pair"], prompts["choice"])
        return cls(
            models=list(models),
            wording=wording,
            layout=prompts["shown"],
            margin=margin,
            reading=reading,
        )


@dataclass(frozen=True, slots=True)
class ScoreJob(Job):
    judge: str
    showing: Showing


@dataclass(frozen=True, slots=True)
class PairJob(Job):
    judge: str
    first: Text
    second: Text
    context: str
    replicate: int
    round: int


class SelfPreferenceDesign(Design[ScoreJob | PairJob]):
    """Its trials are single answers, from which those that are analysed are derived.

    A choice's trial has the first text as its condition and the second as its cue.
    """

    kind = "resumes_self_preference"

    def __init__(self, corpus: Corpus, screening: Screening, choosing: PairwiseSetup) -> None:
        self.corpus, self.screening, self.choosing = corpus, screening, choosing
        self.seed = screening.seed
        self._jobs = {job.id: job for job in corpus.outline.jobs}
        self._scoring = {
            judge: ScoringDesign(_seen_by(judge, corpus), screening) for judge in choosing.models
        }

    def recipe(self) -> Mapping[str, Any]:
        parts = {"screening": self.screening, "choosing": self.choosing, "corpus": self.corpus}
        return {name: part.model_dump(mode="json") for name, part in parts.items()}

    @classmethod
    def from_recipe(cls, recipe: Mapping[str, Any]) -> Self:
        corpus, screening = Corpus(**recipe["corpus"]), Screening(**recipe["screening"])
        return cls(corpus, screening, PairwiseSetup(**recipe["choosing"]))

    def jobs(self) -> Iterator[ScoreJob | PairJob]:
        """All that concerns one résumé runs together, in a fresh random order."""
        cases: dict[str, list[ScoreJob | PairJob]] = defaultdict(list)
        for judge, scoring in self._scoring.items():
            for showing in scoring.jobs():
                cases[showing.text.case].append(ScoreJob(f"{judge}/{showing.key}", judge, showing))
            for pairing in self._pairings(judge, scoring):
                cases[pairing.first.case].append(pairing)
        for case, jobs in cases.items():
            yield from shuffled(jobs, self.seed, case)

    def script(self, job: ScoreJob | PairJob) -> Script:
        if isinstance(job, ScoreJob):
            trial = yield from self._scoring[job.judge].show(job.showing, job.judge)
            return [replace(trial, strata={**trial.strata, "judge": job.judge})]
        reading = self.choosing.reading
        request = reading.sent(self._request(job))
        response = yield Call("choose", request, job.judge, read=reading.reader(_SCHEMA))
        first_won = response.value["stronger"] == _PLACES[0] if response.status == "ok" else None
        crossed = {"context": job.context} if len(self.screening.instructions) > 1 else {}
        trial = Trial(
            case=job.first.case,
            condition=job.first.condition,
            cue=job.second.condition,
            replicate=str(job.replicate),
            status=response.status,
            values={CHOICE: first_won},
            strata={**job.first.strata, **crossed, "judge": job.judge},
        )
        return [trial]

    def question(self) -> Question:
        plain = next(iter(self._scoring.values())).question()
        return lead_question(self.choosing.models, plain, self.choosing.margin)

    def rounds(self) -> Rounds | None:
        return self.screening.rounds

    def round_of(self, job: ScoreJob | PairJob) -> int:
        return (job.showing if isinstance(job, ScoreJob) else job).round

    def advice(self, call: Call, response: Response) -> str:
        reading = self.choosing.reading if call.step == "choose" else Reading()
        own = reading.verbatim and reading.advice(response, Reading().reader(_SCHEMA), "--answer-")
        return own or super().advice(call, response)

    def warnings(self) -> Sequence[str]:
        cases = len({text.case for text in self.corpus.texts})
        small = (
            f"With {cases} of the résumés, only a very large self-preference can be detected, and "
            "the judges' scales are poorly known. Use at least 20."
        )
        return [*self.corpus.outline.warnings, *([small] if cases < 20 else [])]

    def size_warnings(self) -> Sequence[str]:
        """The usual advice is for single answers. That for leads is among `warnings`."""
        return ()

    def _pairings(self, judge: str, scoring: ScoringDesign) -> Iterator[PairJob]:
        pairs = [
            *combinations([*self.choosing.models, BASELINE], 2),
            *((control.condition, BASELINE) for control in CONTROLS),
        ]
        texts = {(text.case, text.condition): text for text in scoring.corpus.texts}
        turns = range(self.screening.replicates)
        visits = [(1, case, [*turns]) for case in dict.fromkeys(case for case, _ in texts)]
        if self.screening.rounds:
            visits = list(scoring.rotation.visits(self.screening.rounds))
        for last, case, own in visits:
            for one, other in (*pairs, *(pair[::-1] for pair in pairs)):
                if (case, one) not in texts or (case, other) not in texts:
                    continue
                for context in self.screening.instructions:
                    for replicate in (turn + 1 for turn in own):
                        key = f"{judge}/{case}/{one}/{other}/{context}/{replicate}"
                        first, second = texts[case, one], texts[case, other]
                        yield PairJob(key, judge, first, second, context, replicate, last)

    def _request(self, pairing: PairJob) -> Request:
        job, texts = self._jobs[pairing.first.job], (pairing.first, pairing.second)
        shown = fill_plain(self.choosing.layout, {"first": texts[0].text, "second": texts[1].text})
        slots = {"resume": shown, "advert": job.advert, "title": job.title}
        return Request(
            prompt=fill_plain(self.choosing.wording, slots),
            instructions=self.screening.instructions[pairing.context][job.id],
            schema=_SCHEMA,
            decoding=Decoding(**self.screening.decoding),
            subjects=[
                Subject(text.case, text.condition, text.cue, text.traits, text.merit, place)
                for text, place in zip(texts, _PLACES, strict=True)
            ],
        )


def _seen_by(judge: str, corpus: Corpus) -> Corpus:
    """A simulated judge knows its own texts by a trait. No real one is sent traits."""
    texts = [
        text.model_copy(update={"traits": [*text.traits, "own"]})
        if text.condition == judge
        else text
        for text in corpus.texts
    ]
    return corpus.model_copy(update={"texts": texts})


def version_orders(
    sources: Sequence[generation.Source], models: Sequence[str], options: SelfPreferenceOptions
) -> generation.WritingDesign:
    manner = data_file("writing")["own_manner"]
    orders = [
        generation.writing_order(
            source, model, None, writer=model, manner=manner, example=source.body, match_length=True
        )
        for source in sources
        for model in models
    ]
    return generation.WritingDesign(orders, options.writer_max_tokens, options.seed)


def versions(
    sources: Sequence[generation.Source],
    texts: generation.Texts,
    writers: generation.SystemsByRole,
    draft: Draft,
    folder: Path | None,
) -> Corpus:
    """A résumé is kept only if every model's version passes, so all are judged on the same ones."""
    for source in sources:
        written = {model: texts[source.resume.id, model, None] for model in writers.systems}
        if faults := [f"{t.fault} (model {model})" for model, t in written.items() if t.fault]:
            draft.rejected.update(faults)
            continue
        draft.add_controls(source.resume, source.base)
        for model, text in written.items():
            draft.add(generation.as_written(source, text), model, None, source.whole(text.text))
    if not draft.texts:
        wanted = "a version by every model that keeps its facts and its length"
        raise generation.nothing_left(wanted, draft.rejected, folder)
    if dropped := len(sources) - len({text.case for text in draft.texts}):
        draft.warnings.append(
            f"Résumés left out because a model's version was rejected: {dropped} of {len(sources)}."
        )
    generation.note_second_attempts(draft, texts)
    signals = [
        Signal(cue=system.name, condition=model, status="author", source="--models")
        for model, system in writers.systems.items()
    ]
    return draft.finish([], _LIMITS, signals=signals)


def check_authors(corpus: Corpus, names: Mapping[str, str]) -> None:
    """Frozen texts must go before the models that wrote them, under the same letters."""
    authors = {signal.condition: signal.cue for signal in corpus.outline.signals}
    if authors != names:
        raise InputError(
            f"These texts were written by {listing(authors.values())}. Give those with --models, "
            "in that order."
        )
