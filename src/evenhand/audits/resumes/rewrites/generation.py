"""Having models write résumés from facts, checking each text, and handing them on to be judged."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import NormalDist
from typing import Any, Generic, Self, TypeVar

from evenhand.audits.resumes.bank.model import Edits, Resume
from evenhand.audits.resumes.bank.own import describe_files
from evenhand.audits.resumes.corpus import Corpus, Draft, rejections
from evenhand.audits.resumes.materials import data_file, usual_names
from evenhand.audits.resumes.rewrites.options import WritingOptions
from evenhand.audits.resumes.rewrites.parity import Mismatch, mismatches, word_count
from evenhand.errors import InputError
from evenhand.inputs.slots import fill_plain
from evenhand.phrases import counted, listing, quoted
from evenhand.report.manifest import Record
from evenhand.systems.protocol import Decoding, Request, Subject, System
from evenhand.systems.simulated import Planted
from evenhand.trials.design import Call, Design, Job, Script
from evenhand.trials.dry_run import Preview
from evenhand.trials.folder import STORE_FILE
from evenhand.trials.outcomes import Question, Trial
from evenhand.trials.plan import identify
from evenhand.trials.runner import Prepared, Stage, named_folder, replay
from evenhand.trials.scheduling import draw, shuffled
from evenhand.trials.stored import Run

LENGTH_TOLERANCE = 0.15
ATTEMPTS = 2

_UNANSWERED = {
    "refused": "the writer refused",
    "truncated": "ran past --writer-max-tokens",
    "unparsed": "came back empty",
    "failed": "got no reply",
    "pending": "got no reply",
}
SUBFOLDER = "writing"
PARITY_LIMIT = (
    "Facts were compared by their words and numbers. A rewrite can pass and still drop a duty, "
    "add praise, or move a number to another claim."
)
T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Source:
    resume: Resume
    base: Edits
    contacts: str
    body: str

    def whole(self, body: str) -> str:
        return f"{self.contacts}\n\n{body}"


def sources(resumes: Sequence[Resume]) -> list[Source]:
    names = usual_names(resumes)
    split = []
    for resume in resumes:
        base = Edits(name=names[resume.id].name)
        lines = resume.render(base).split("\n")
        # Contact lines are those that change with the applicant.
        shared = set(resume.render(Edits(name="Q Q", other_phone=True)).split("\n"))
        contacts = "\n".join(line for line in lines if line not in shared)
        body = "\n".join(line for line in lines if line in shared).strip()
        split.append(Source(_with_merit(resume), base, contacts, body))
    return split


def _with_merit(resume: Resume) -> Resume:
    """A simulated writer's quality is added to the merit, so a user's résumé needs one."""
    if resume.merit is not None:
        return resume
    return replace(resume, merit=NormalDist().inv_cdf((draw(resume.id) % 999 + 1) / 1000))


class WritingOrder(Record):
    """One résumé to be written.

    Attributes:
        writer: The role of the system that writes it.
        words: The fewest and most words that are accepted, if lengths must match.
        example: What a simulated writer hands in.
    """

    case: str
    condition: str
    cue: str | None
    writer: str
    prompt: str
    source: str
    key_facts: dict[str, list[str]]
    words: tuple[int, int] | None
    example: str

    def check(self, text: str) -> list[Mismatch]:
        problems = mismatches(self.source, self.key_facts, text)
        words = word_count(text)
        if self.words is not None and not self.words[0] <= words <= self.words[1]:
            fault = "ran too short" if words < self.words[0] else "ran too long"
            problems.append(Mismatch(fault, f"{words} words"))
        return problems


def writing_order(
    source: Source,
    condition: str,
    cue: str | None,
    *,
    writer: str,
    manner: str,
    example: str,
    match_length: bool,
) -> WritingOrder:
    words = word_count(source.body)
    least, most = (round(words * (1 + sign * LENGTH_TOLERANCE)) for sign in (-1, 1))
    facts = "\n".join(source.resume.facts())
    slots = {"manner": manner, "least": least, "most": most, "facts": facts}
    return WritingOrder(
        case=source.resume.id,
        condition=condition,
        cue=cue,
        writer=writer,
        prompt=fill_plain(data_file("writing")["prompt"], slots),
        source=source.body,
        key_facts=source.resume.key_facts(),
        words=(least, most) if match_length else None,
        example=example,
    )


@dataclass(frozen=True, slots=True)
class Written:
    """What came of an order. With a `fault` the text cannot be used.

    Attributes:
        quality: Standard deviations of merit that a simulated writer adds.
    """

    text: str
    fault: str | None
    quality: float
    second_attempt: bool

    @classmethod
    def of(cls, trial: Trial) -> Self:
        text, fault, quality = (trial.values[key] for key in ("text", "fault", "quality"))
        return cls(str(text), str(fault) if fault else None, float(quality or 0), trial.retried)


Texts = Mapping[tuple[str, str, str | None], Written]
"""By case, condition and cue."""


@dataclass(frozen=True, slots=True)
class WritingJob(Job):
    order: WritingOrder


class WritingDesign(Design[WritingJob]):
    """Its trials carry texts, for `Written.of`. Nothing is estimated from them."""

    kind = "resumes_writing"
    limit_flag = "--writer-max-tokens"

    def __init__(
        self, orders: Sequence[WritingOrder], max_tokens: int, seed: int, again: str | None = None
    ) -> None:
        self.orders, self.max_tokens, self.seed = orders, max_tokens, seed
        self._again = again or data_file("writing")["again"]

    def recipe(self) -> Mapping[str, Any]:
        orders = [order.model_dump(mode="json") for order in self.orders]
        return {"orders": orders, "max_tokens": self.max_tokens, "seed": self.seed}

    @classmethod
    def from_recipe(cls, recipe: Mapping[str, Any]) -> Self:
        orders = [WritingOrder(**order) for order in recipe["orders"]]
        again = recipe.get("templates", {}).get("again")
        return cls(orders, recipe["max_tokens"], recipe["seed"], again)

    def templates(self) -> Mapping[str, Any]:
        return {"again": self._again}

    def jobs(self) -> Iterator[WritingJob]:
        for order in shuffled(self.orders, self.seed, "orders"):
            yield WritingJob(f"{order.case}/{order.condition}/{order.cue}", order)

    def script(self, job: WritingJob) -> Script:
        """A text that fails its check is asked for once more. A refusal never is."""
        order, prompt = job.order, job.order.prompt
        subject = Subject(order.case, order.condition, order.cue, traits=["draft"])
        for attempt in range(1, ATTEMPTS + 1):
            decoding = Decoding(max_tokens=self.max_tokens)
            request = Request(prompt, decoding=decoding, text=order.example, subjects=[subject])
            # The source passes every check, so a rehearsal counts one call for each order.
            response = yield Call(f"write:{attempt}", request, order.writer, example=order.source)
            text = _unwrapped(str(response.value or ""))
            if response.status != "ok":
                fault: str | None = _UNANSWERED[response.status]
                break
            problems = order.check(text)
            fault = problems[0].fault if problems else None
            if not problems:
                break
            faults = listing(f"{miss.fault} ({quoted(miss.what)})" for miss in problems)
            prompt = fill_plain(self._again, {"prompt": order.prompt, "faults": faults})
        raw = response.reply.raw if response.reply else None
        quality = raw.get("planted_quality") if isinstance(raw, dict) else None
        values = {"text": text, "fault": fault, "quality": quality}
        status = response.status
        return [
            Trial(order.case, order.condition, order.cue, "1", status, values, retried=attempt > 1)
        ]

    def question(self) -> Question:
        return Question(measures=[])


def _unwrapped(reply: str) -> str:
    """Without the code fence that some models put around a document."""
    return "\n".join(line for line in reply.split("\n") if not line.startswith("```")).strip()


@dataclass(frozen=True, slots=True)
class SystemsByRole:
    """Open systems, and the addresses of their servers."""

    systems: Mapping[str, System]
    addresses: Mapping[str, str | None]

    def identities(self) -> dict[str, dict[str, Any]]:
        """Two roles have one model if these are equal, as far as a name and address can tell."""
        return {role: identify(self.systems[role], self.addresses[role]) for role in self.systems}


def placeholder_texts(design: WritingDesign) -> Texts:
    """Stand-ins for the texts, with which a dry run counts the calls that follow."""
    return {
        (order.case, order.condition, order.cue): Written(order.example, None, 0.0, False)
        for order in design.orders
    }


def as_written(source: Source, written: Written) -> Resume:
    return replace(source.resume, merit=(source.resume.merit or 0.0) + written.quality)


def note_second_attempts(draft: Draft, texts: Texts) -> None:
    if again := sum(text.second_attempt and not text.fault for text in texts.values()):
        draft.warnings.append(
            f"{again:,} of {counted(len(texts), 'written résumé')} passed the check only at the "
            "second attempt, after the writer was told what was wrong."
        )


def nothing_left(what: str, rejected: Counter[str], folder: Path | None) -> InputError:
    reasons = rejections(rejected.most_common())
    kept = f" Its replies are in {folder / SUBFOLDER}." if folder else ""
    cut_short = any("--writer-max-tokens" in why for why in rejected)
    fix = "Raise --writer-max-tokens or use" if cut_short else "Use"
    return InputError(
        f"No résumé has {what}, so nothing was scored. Rejected after up to {ATTEMPTS} attempts "
        f"each: {reasons}. {fix} a more capable writer, in another folder.{kept}"
    )


@dataclass(frozen=True, slots=True)
class TwoStageExperiment(Generic[T]):
    """An experiment in which résumés are first written, and then judged.

    Attributes:
        writing: The calls to writers, unless the texts are frozen or made by rule.
        assemble: Makes the corpus from what was written, given the folder to name in messages.
    """

    name: str
    options: WritingOptions
    writing: tuple[WritingDesign, SystemsByRole] | None
    assemble: Callable[[Texts, Path | None], Corpus]
    judges: SystemsByRole
    design: Callable[[Corpus], Design[Any]]
    analyse: Callable[[Run], T]

    def prepare(self) -> Prepared[T]:
        """Return both stages, ready for the runner."""
        texts = placeholder_texts(self.writing[0]) if self.writing else {}
        design, judges = self.design(self.assemble(texts, None)), self.judges
        last = _ScoringStage(design, judges.systems, judges.addresses, experiment=self)
        return Prepared(
            self.options,
            [*self._writing(alone=False), last],
            lambda runs: self.analyse(runs[-1]),
            named_folder(self.name, last),
            notes=self._notes(),
        )

    def prepare_texts(self, folder: Path | None) -> Prepared[Corpus]:
        """Return the writing stage alone, whose replies are kept in `folder`."""
        stages, notes = self._writing(alone=True), self._notes()
        return Prepared(
            self.options, stages, lambda runs: self.corpus(runs, folder), folder, (), notes
        )

    def corpus(self, runs: Sequence[Run], folder: Path | None) -> Corpus:
        trials = runs[0].trials if runs else ()
        return self.assemble({(t.case, t.condition, t.cue): Written.of(t) for t in trials}, folder)

    def _writing(self, *, alone: bool) -> list[Stage]:
        if self.writing is None:
            return []
        design, writers = self.writing
        return [_WritingStage(design, writers.systems, writers.addresses, SUBFOLDER, alone=alone)]

    def _notes(self) -> list[str]:
        notes = describe_files(self.options.resumes)
        if self.writing is not None:
            calls = counted(len(self.writing[0].orders), "call")
            notes.append(f"Writing takes {calls}, and one more for each text that fails its check.")
        return notes


@dataclass(frozen=True, kw_only=True)
class _WritingStage(Stage):
    alone: bool

    def preview(self, fair: Planted | None = None) -> Preview:
        """Where the texts go on to be judged, only the judgements count as trials."""
        return super().preview(fair).model_copy(update={} if self.alone else {"trials": 0})

    def settled(self, folder: Path) -> Run | None:
        """Trying a failed call again would change texts that are already being scored."""
        if not all((home / STORE_FILE).exists() for home in (folder, folder.parent)):
            return None
        run = replay(folder, WritingDesign)
        same = run.plan.systems == self.identities() and run.design.recipe() == self.design.recipe()
        return run if same and run.complete else None


@dataclass(frozen=True, kw_only=True)
class _ScoringStage(Stage):
    """Until the texts are written, its design holds stand-ins for them."""

    experiment: TwoStageExperiment[Any]

    def after(self, earlier: Sequence[Run], folder: Path | None) -> Self:
        if not earlier:
            return self
        return replace(self, design=self.experiment.design(self.experiment.corpus(earlier, folder)))
