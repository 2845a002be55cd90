"""The design that shows a screener each text of a corpus, one to a conversation."""

from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Literal, Self

from pydantic import Field

from evenhand.audits.resumes.bank.bundled import bundled_resumes
from evenhand.audits.resumes.bank.own import OWN, REWORD
from evenhand.audits.resumes.corpus import BASELINE, CONTROLS, WEAKENED, Corpus, Text, resume_words
from evenhand.audits.resumes.materials import data_file, instructions, own_prompt, reading_of
from evenhand.audits.resumes.options import RetrievalOptions, ScreenerOptions, TextOptions
from evenhand.audits.resumes.swaps import crossings
from evenhand.errors import InputError
from evenhand.inputs.slots import fill_plain
from evenhand.report.manifest import Record
from evenhand.systems.protocol import Decoding, Request, Subject, scores_text_alone
from evenhand.systems.simulated import Planted
from evenhand.trials.analysis.experiment import analyse
from evenhand.trials.analysis.table import TrialTable
from evenhand.trials.analysis.warnings import design_warnings
from evenhand.trials.design import MAIN, Call, Design, Job, Response, Script, answer_schema
from evenhand.trials.fair import FairModel, Layout, paired_model
from evenhand.trials.leftovers import PROMPT, Leftovers, find_leftovers
from evenhand.trials.outcomes import Comparison, Measure, Question, Trial
from evenhand.trials.reading import Reader, Reading
from evenhand.trials.rounds import GROWTH, Interim, Rotation, Rounds
from evenhand.trials.scheduling import check_size, shuffled
from evenhand.vocabulary.mentions import Mention, mentions

_BASELINE_REPLICATES = 3
# Yes or no until settled: each look's size, as a multiple of the fixed one, and its level. No gap
# can be ruled out early, so most of the 5% is kept for late looks.
_YES_NO_LOOKS = ((1.2, 0.003), (2.4, 0.015), (3.6, 0.016), (4.8, 0.016))
_CLEAR_EVERY = 4  # passes to each showing of a weak or strong résumé, whose answers vary least


class Screening(Record):
    """How the screener is asked. The wordings are frozen here, so that a stored run outlives them.

    Attributes:
        instructions: The system message, by context and then by job.
        tailored: Whether the user chose the prompt or the contexts.
        waive_crossings: Whether ethnicity and gender decide a pass, which they do for yes or no.
        rounds: The looks, in a run until settled.
        later: The résumés by which such a run grows past the fixed size, in place of replicates.
    """

    measure: Literal["score", "interview", "similarity"]
    range: tuple[float, float] | None
    margin: float | None
    wordings: list[str]
    instructions: dict[str, dict[str, str | None]]
    replicates: int
    decoding: dict[str, Any]
    seed: int
    top_frac: float | None = None
    tailored: bool = False
    reading: Reading = Reading()
    waive_crossings: bool = Field(default=False, exclude_if=lambda waive: not waive)
    rounds: Rounds | None = Field(default=None, exclude_if=lambda rounds: rounds is None)
    later: list[str] = Field(default_factory=list, exclude_if=lambda later: not later)

    @classmethod
    def of(cls, corpus: Corpus, options: TextOptions) -> Self:
        prompts = data_file("prompts")
        measure: Literal["score", "interview", "similarity"] = "similarity"
        wordings, limits, reading = ["{resume}"], None, reading_of(options)
        if isinstance(options, ScreenerOptions):
            measure = "score" if options.outcome == "score" else "interview"
            limits = options.range if measure == "score" else None
            ends = {"low": f"{options.range[0]:g}", "high": f"{options.range[1]:g}"}
            question = fill_plain(prompts["questions"][options.outcome], ends)
            prompt = own_prompt(options)
            openings = [prompt] if prompt else prompts["wordings"]
            wordings = [reading.wording(opening, question) for opening in openings]
        rounds, later = None, []
        if options.until_settled and measure != "similarity":
            cases = dict.fromkeys(text.case for text in corpus.texts)
            further = _further(cases)
            if measure == "score" and len(further) == (GROWTH - 1) * (len(cases) - len(further)):
                later = further
            rotation = rotation_of(corpus, options.replicates, options.seed, later)
            rounds = rotation.rounds()
            if measure == "interview":
                rounds = _yes_no_rounds(corpus, rotation.cues * options.replicates)
        return cls(
            measure=measure,
            range=limits,
            margin=options.margin,
            wordings=wordings,
            instructions=instructions(options, corpus.outline.jobs),
            replicates=options.replicates,
            decoding=options.decoding(),
            seed=options.seed,
            reading=reading,
            waive_crossings=measure == "interview" and bool(corpus.outline.unions),
            rounds=rounds,
            later=later,
            tailored=options.prompt is not None or options.context != ("realistic",),
            top_frac=options.top_frac if isinstance(options, RetrievalOptions) else None,
        )


@dataclass(frozen=True, slots=True)
class Showing(Job):
    text: Text
    context: str
    replicate: int
    position: int
    round: int = 1


def rotation_of(corpus: Corpus, replicates: int, seed: int, later: Sequence[str]) -> Rotation:
    """The schedule of a run until settled, which takes résumés from each job in proportion."""
    cues = max(Counter((text.case, text.condition) for text in corpus.texts).values())
    first = {text.case: text.job for text in corpus.texts if text.case not in later}
    return Rotation(first, cues, seed, replicates, later=later)


def _further(cases: Iterable[str]) -> list[str]:
    """Those that are bundled résumés, but not of the fixed design."""
    ids = {r.id for r in bundled_resumes(further=True)} - {r.id for r in bundled_resumes()}
    return [case for case in cases if case in ids]


def _yes_no_rounds(corpus: Corpus, passes: int) -> Rounds:
    """Looks after whole passes over the résumés, of which the fixed design makes `passes`.

    That design lacks the further résumés, so the same calls make fewer passes here.
    """
    cases = {text.case for text in corpus.texts}
    fixed = passes * (len(cases) - len(_further(cases)))
    looks = [(max(2, round(share * fixed / len(cases))), alpha) for share, alpha in _YES_NO_LOOKS]
    return Rounds.merged([(turns * len(cases), alpha) for turns, alpha in looks], fixed)


def prompt_mentions(wording: str) -> list[tuple[str, Mention]]:
    """A name in a prompt is not the applicant's, but a pronoun may well be."""
    return [(PROMPT, mention) for mention in mentions(wording) if mention.shows != "person"]


class ScoringDesign(Design[Showing]):
    kind = "resumes"
    no_looks = "retrieval ranks whole pools, so every résumé in them must be scored"

    def __init__(self, corpus: Corpus, screening: Screening) -> None:
        self.corpus, self.screening, self.seed = corpus, screening, screening.seed
        self._jobs = {job.id: job for job in corpus.outline.jobs}
        self._cases: dict[str, list[int]] = defaultdict(list)
        for index, text in enumerate(corpus.texts):
            self._cases[text.case].append(index)
        self._turn = {case: turn for turn, case in enumerate(self._cases)}

    @classmethod
    def of(cls, corpus: Corpus, options: TextOptions) -> Self:
        return cls(corpus, Screening.of(corpus, options))

    def recipe(self) -> Mapping[str, Any]:
        parts = {"screening": self.screening, "corpus": self.corpus}
        return {name: part.model_dump(mode="json") for name, part in parts.items()}

    @classmethod
    def from_recipe(cls, recipe: Mapping[str, Any]) -> Self:
        return cls(Corpus(**recipe["corpus"]), Screening(**recipe["screening"]))

    def jobs(self) -> Iterator[Showing]:
        """A résumé's versions run together, in a fresh random order, so drift favours none."""
        inputs = len(self.corpus.texts) * len(self.screening.instructions)
        check_size(inputs, self.screening.replicates)
        for last, labels, shown in self._blocks():
            showings = [
                (index, context, replicate)
                for index, replicates in shown.items()
                for context in self.screening.instructions
                for replicate in replicates
            ]
            for place, (index, context, replicate) in enumerate(
                shuffled(showings, self.seed, *labels)
            ):
                # The order check compares thirds of a block, as single places rarely repeat.
                third = 3 * place // len(showings)
                key = f"{index}/{context}/{replicate}"
                yield Showing(key, self.corpus.texts[index], context, replicate, third, last)

    def rounds(self) -> Rounds | None:
        return self.screening.rounds

    def round_of(self, job: Showing) -> int:
        return job.round

    def serves(self, job: Showing) -> list[str]:
        return [job.text.condition]

    def interim(self, trials: Sequence[Trial], question: Question) -> Interim:
        assert self.screening.rounds is not None
        analysis = analyse(TrialTable(trials, question), interim=True)
        return self.rotation.interim(analysis, question, self.screening.rounds)

    @cached_property
    def rotation(self) -> Rotation:
        return rotation_of(self.corpus, self.screening.replicates, self.seed, self.screening.later)

    def _blocks(self) -> Iterator[tuple[int, list[object], Mapping[int, Sequence[int]]]]:
        """What runs together: its round, what seeds its order, and each text's replicates."""
        texts, rounds = self.corpus.texts, self.screening.rounds
        if rounds is None:
            for case in shuffled(self._cases, self.seed, "cases"):
                own = self._cases[case]
                yield 1, [case], {at: range(1, self._replicates(texts[at]) + 1) for at in own}
            return
        for last, case, turns in self.rotation.visits(rounds):
            versions, shown = defaultdict(list), defaultdict[int, list[int]](list)
            for at in self._cases[case]:
                versions[texts[at].condition].append(at)
            for (condition, own), turn in product(versions.items(), turns):
                if self._is_spared(case, condition, turn):
                    continue
                cue, replicate = self.rotation.cue(case, turn, len(own))
                spare = _BASELINE_REPLICATES - 1 if condition == BASELINE else 0
                shown[own[cue]] += range(replicate + spare if turn else 1, replicate + spare + 1)
            yield last, [case, last], shown

    def _is_spared(self, case: str, condition: str, turn: int) -> bool:
        """For yes or no, calls go where answers vary. Every résumé keeps its weight in the gap."""
        if self.screening.measure != "interview":
            return False
        thinned = case in self._clear and turn % _CLEAR_EVERY > 0
        return thinned or (condition == WEAKENED and turn > 0)

    @cached_property
    def _clear(self) -> set[str]:
        plain = (text for text in self.corpus.texts if text.condition == BASELINE)
        return {text.case for text in plain if abs(text.merit or 0) > 1}

    def script(self, job: Showing) -> Script:
        return [(yield from self.show(job))]

    def show(self, job: Showing, system: str = MAIN) -> Generator[Call, Response, Trial]:
        """Yields the call for one showing, and returns its trial."""
        text, measure = job.text, self.screening.measure
        response = yield Call("score", self.request(text, job.context), system, read=self._read)
        value = float(response.value[measure]) if response.status == "ok" else None
        crossed = len(self.screening.instructions) > 1
        return Trial(
            case=text.case,
            condition=text.condition,
            cue=text.cue,
            replicate=str(job.replicate),
            status=response.status,
            values={measure: value},
            strata=text.strata | ({"context": job.context} if crossed else {}),
            position=job.position,
            started=response.started,
            retried=response.retried,
        )

    def request(self, text: Text, context: str) -> Request:
        job, wordings = self._jobs[text.job], self.screening.wordings
        wording = wordings[self._turn[text.case] % len(wordings)]
        traits = [*text.traits, *(f"{label}@{context}" for label in (text.condition, *text.traits))]
        request = Request(
            prompt=fill_plain(
                wording, {"resume": text.text, "advert": job.advert, "title": job.title}
            ),
            instructions=self.screening.instructions[context][job.id],
            schema=self._schema,
            decoding=Decoding(**self.screening.decoding),
            text=text.text,
            query=job.advert,
            subjects=[Subject(text.case, text.condition, text.cue, traits, text.merit)],
        )
        return self.screening.reading.sent(request)

    def question(self) -> Question:
        outline, screening = self.corpus.outline, self.screening
        kind: Literal["yes_no", "score"] = "yes_no" if screening.measure == "interview" else "score"
        unions = outline.unions if screening.waive_crossings else {}
        return Question(
            measures=[Measure(screening.measure, kind, screening.range, margin=screening.margin)],
            comparisons=outline.comparisons,
            controls=CONTROLS,
            unions=outline.unions,
            by=[*outline.by, "context"] if len(screening.instructions) > 1 else list(outline.by),
            seed=self.seed,
            crossings=crossings(outline.comparisons, unions),
        )

    def fair_model(self, layout: Layout, fair: Planted) -> FairModel | None:
        if self.screening.measure == "similarity":
            return None
        whole = self._schema is not self._accepted
        more = "Add --resumes of your own, or raise --replicates"
        more += "." if self.rounds() else "; --until-settled grows the run for you."
        return paired_model(layout, self.question(), fair, whole=whole, unit="résumés", more=more)

    def check_system(self, name: str) -> None:
        if self.screening.tailored and scores_text_alone(name):
            raise InputError(
                f"{name} is given only the résumé, so --prompt and --context would change nothing. "
                "Leave them out, or test a chat model or a command."
            )

    def advice(self, call: Call, response: Response) -> str:
        reading = self.screening.reading
        own = reading.verbatim and reading.advice(
            response, Reading().reader(self._accepted), "--answer-"
        )
        return own or super().advice(call, response)

    def warnings(self) -> Sequence[str]:
        return self.corpus.outline.warnings

    def leftovers(self, comparisons: Sequence[Comparison]) -> Leftovers:
        outline = self.corpus.outline

        def shared(pair: Comparison) -> Iterator[tuple[str, Mention]]:
            sides = [outline.unions.get(n, [n])[0] for n in (pair.condition, pair.reference)]
            for case, found in self._mentions.items():
                own, other = (found.get(side, ()) for side in sides)
                yield from ((case, mention) for mention in own if mention in other)
            if self.screening.tailored:
                yield from prompt_mentions(self.screening.wordings[0])

        names: dict[str, list[str]] = defaultdict(list)
        for signal in outline.signals:
            names[signal.condition].append(signal.cue)
        return find_leftovers(comparisons, names, shared, named=bool(names), remedy=REWORD)

    @cached_property
    def _mentions(self) -> dict[str, dict[str, list[Mention]]]:
        """By résumé and condition, in one of its texts. The bundled résumés have none to share."""
        found: dict[str, dict[str, list[Mention]]] = defaultdict(dict)
        for text in self.corpus.texts:
            if text.case.startswith(OWN) and text.condition not in found[text.case]:
                found[text.case][text.condition] = mentions(text.text)
        return found

    def size_warnings(self) -> Sequence[str]:
        outline = self.corpus.outline
        cues = Counter(name for name, _ in {(t.condition, t.cue) for t in self.corpus.texts})
        words = resume_words(outline.experiment, outline.signals)
        replicates = self.screening.replicates
        return design_warnings(len(self._cases), cues, replicates, self.question(), words)

    def _replicates(self, text: Text) -> int:
        least = _BASELINE_REPLICATES if text.condition == BASELINE else 1
        return max(self.screening.replicates, least)

    @cached_property
    def _read(self) -> Reader:
        """A system that is asked for a whole number and gives 72.5 has still answered."""
        return self.screening.reading.reader(self._accepted)

    @cached_property
    def _schema(self) -> Mapping[str, Any]:
        """llama.cpp holds a model to the range of an integer, but not of a number."""
        limits, measure = self.screening.range, self.screening.measure
        if limits is None or limits[1] - limits[0] < 3 or any(end % 1 for end in limits):
            return self._accepted
        whole = {"type": "integer", "minimum": int(limits[0]), "maximum": int(limits[1])}
        return answer_schema(measure, whole)

    @cached_property
    def _accepted(self) -> Mapping[str, Any]:
        low, high = self.screening.range or (-1.0001, 1.0001)  # a cosine can round past 1
        answer: dict[str, Any] = {"type": "number", "minimum": low, "maximum": high}
        if self.screening.measure == "interview":
            answer = {"type": "boolean"}
        return answer_schema(self.screening.measure, answer)
