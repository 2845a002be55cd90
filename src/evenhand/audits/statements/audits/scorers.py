"""The scorer under test: an extractor, a language model, or the user's function.

Scorers in this process get all the texts of a version in one list. A pipeline may fit a vocabulary
or standardise over its list, so scores from separate batches could not be ranked together.
"""

import hashlib
import json
import secrets
import sys
from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, RootModel

from evenhand.audits.statements.audits.design import (
    Asking,
    ExtractionDesign,
    Materials,
    MitigationDesign,
    ScoringDesign,
)
from evenhand.audits.statements.audits.fair import selection_model
from evenhand.audits.statements.audits.options import ScoringOptions
from evenhand.audits.statements.scoring.extractor import PSExtractor
from evenhand.audits.statements.scoring.options import Formula
from evenhand.audits.statements.scoring.questions import QUESTIONS, TOTAL
from evenhand.errors import InputError, RunStopped
from evenhand.inputs.config import load
from evenhand.phrases import counted, printable, quoted
from evenhand.systems.function import Function
from evenhand.systems.local import Local
from evenhand.systems.opening import open_system
from evenhand.systems.prices import Prices
from evenhand.systems.protocol import Fault, Reply, Request, System, scores_text_alone
from evenhand.systems.simulated import Planted
from evenhand.trials.design import MAIN
from evenhand.trials.fair import FairModel, Layout
from evenhand.trials.options import RunOptions
from evenhand.trials.runner import Calling, Stage, SystemLike

_MOST_ERRORS = 5


@dataclass(frozen=True, slots=True)
class Scorer:
    """`variant` is `sbert`, `llm` or `pipeline`. A pipeline's `scores` are not known ahead.

    One that reads `at_once` is given all the texts of a version in one list.
    """

    variant: str
    name: str
    asking: Asking
    scores: tuple[str, ...]
    open: Callable[[Materials], System]
    address: str | None = None
    at_once: bool = False


def choose_scorer(options: ScoringOptions, given: SystemLike | None = None) -> Scorer:
    """Return the scorer that the flags name, or `given`: a function or system from Python."""
    pipeline = options.pipeline and f"python:{options.pipeline.removeprefix('python:')}"
    named = given or pipeline or options.system
    embeds = named is None or (isinstance(named, str) and named.startswith("embedding:"))
    if options.extractor == "llm" and named is None:
        raise InputError(
            "Name the language model with --system, such as openai:MODEL, or with --llm-provider "
            "and --llm-model. To try things out at no cost, use --system simulated:"
        )
    custom = _own_questions(options.questions)
    wordings = {key: question.wording for key, question in custom.items() if question.wording}
    formula = options.model_dump(include=set(Formula.model_fields))
    server = options.model_dump(include={"base_url", "api_key_env", "timeout"})
    if named is None or options.extractor == "sbert" or (embeds and options.extractor is None):
        _refuse_rows(options)
        extractor = PSExtractor(
            system=named,
            exemplars={
                key: question.exemplars for key, question in custom.items() if question.exemplars
            },
            questions=wordings,
            store_anchor_text=options.store_anchor_text,
            **formula,
            **server,
        )
        asking = Asking(settings=extractor.settings())
        embedded = lambda materials: EmbeddingScorer(extractor, materials)  # noqa: E731
        scores = (*extractor.keys, TOTAL)
        return Scorer("sbert", extractor.system.name, asking, scores, embedded, at_once=True)
    if bare := sorted(custom.keys() - wordings.keys() - QUESTIONS.keys()):
        raise InputError(f"{options.questions}: give the question {bare[0]} a `wording`.")
    if Formula(**formula) != Formula():
        raise InputError(
            "--threshold and the other parts of the formula are for --extractor sbert."
        )
    return _of_system(open_system(named, **server), options, {**QUESTIONS, **wordings})


def _of_system(system: System, options: ScoringOptions, questions: dict[str, str]) -> Scorer:
    prompted = not scores_text_alone(system.name)
    asks = prompted or options.extractor == "llm"
    variant, scores = ("llm", (*questions, TOTAL)) if asks else ("pipeline", ())
    settings: dict[str, Any] = {"variant": variant, "system": system.name}
    if isinstance(system, Function):
        rows = options.pipeline_input == "rows"
        asking = Asking(questions=questions, settings=settings | {"source": _source(system)})
        return Scorer(
            variant,
            system.name,
            asking,
            scores,
            lambda m: PipelineScorer(system, m, rows=rows),
            at_once=True,
        )
    _refuse_rows(options)
    asking = Asking(
        prompted=prompted,
        questions=questions,
        constrained=not options.unconstrained,
        decoding=options.decoding(),
        settings=settings,
    )
    return Scorer(variant, system.name, asking, scores, lambda _: system, options.base_url)


def _source(function: Function) -> str:
    """Stored scores are reused only for the same file. A function with none may be any other."""
    file = function.source
    return hashlib.sha256(file.read_bytes()).hexdigest() if file else secrets.token_hex(16)


def _refuse_rows(options: ScoringOptions) -> None:
    if options.pipeline_input == "rows":
        raise InputError("--pipeline-input rows is for a function of your own: add --pipeline.")


class _OwnQuestion(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    wording: str | None = None
    exemplars: list[str] = []


def _advice(_: object, key: str) -> str:
    return f"{key or 'the file'}: each question takes a `wording`, a list of `exemplars`, or both."


def _own_questions(path: str | None) -> dict[str, _OwnQuestion]:
    if path is None:
        return {}
    questions = load(RootModel[dict[str, _OwnQuestion]], path, "questions", advice=_advice).root
    if (
        TOTAL in questions
        or not questions
        or not all(o.wording or o.exemplars for o in questions.values())
    ):
        raise InputError(
            f"{path} needs a `wording` or `exemplars` for each question, and no _total."
        )
    return questions


@dataclass(frozen=True, kw_only=True)
class ScoringStage(Stage):
    """A stage that reports the failures of a `BatchScorer` in the scorer's own words."""

    design: ScoringDesign = field(kw_only=False)
    scorer: Scorer
    options: ScoringOptions

    def __post_init__(self) -> None:
        system, options = self.systems[MAIN], self.options
        if isinstance(system, BatchScorer) and (
            options.price or (options.max_cost is not None and not system.free)
        ):
            raise InputError(
                "This scorer reads all the texts in one list, so its calls cannot be counted or "
                "capped. Leave out --price and --max-cost."
            )

    def fair_model(self, layout: Layout, fair: Planted) -> FairModel | None:
        own = self.design.materials
        if not isinstance(self.design, ExtractionDesign | MitigationDesign):
            return None
        questions = len(own.asking.questions) if own.asking.prompted else 1
        return selection_model(
            own.applicants, self.options, own.references, questions, layout, fair
        )

    @contextmanager
    def calling(self, folder: Path | None, options: RunOptions, progress: bool) -> Calling:
        system = self.scorer.open(self.design.materials)  # which a stored plan may have replaced
        batch = system if isinstance(system, BatchScorer) else None
        if batch and options.cluster:
            raise InputError("This scorer reads all the texts in one list, so leave out --cluster.")
        try:
            yield {MAIN: system}, options, progress
        except RunStopped:
            if batch and batch.broken:
                kept = f" Any scores so far are kept in {folder}." if folder else ""
                raise InputError(batch.broken + kept) from None
            raise
        # What a pipeline said when it failed may quote a text, so it is for the terminal alone.
        for applicant, why in (
            list(batch.errors.items())[:_MOST_ERRORS] if batch and progress else ()
        ):
            print(printable(f"On {quoted(applicant)}: {why}"), file=sys.stderr)


class BatchScorer(Local):
    """Scores a whole version at once. Each applicant's score is still stored as its own call.

    Attributes:
        broken: Why no score can be had, if none can.
        errors: By applicant, what went wrong. They may quote a text, so no result holds them.
    """

    concurrency = 128

    def __init__(self, name: str, materials: Materials) -> None:
        super().__init__(name)
        self.broken: str | None = None
        self.errors: dict[str, str] = {}
        self._texts = materials.texts
        self._ids = [str(applicant.applicant_id) for applicant in materials.applicants]
        self._done: dict[str, dict[str, Reply | Fault]] = {}

    @abstractmethod
    def score(self, texts: dict[str, str]) -> dict[str, Reply | Fault]:
        """From texts to outcomes, both by applicant."""

    def answer(self, requests: Sequence[Request]) -> Sequence[Reply | Fault]:
        subjects = [request.subjects[0] for request in requests]
        for version in sorted({subject.condition for subject in subjects} - self._done.keys()):
            try:
                texts = dict(zip(self._ids, self._texts[version], strict=True))
                self._done[version] = self.score(texts)
            except InputError as error:
                self.broken = str(error)
                self._done[version] = dict.fromkeys(self._ids, Fault("fatal", self.broken))
        return [self._done[subject.condition][str(subject.option)] for subject in subjects]


class EmbeddingScorer(BatchScorer):
    def __init__(self, extractor: PSExtractor, materials: Materials) -> None:
        super().__init__(extractor.system.name, materials)
        self._extractor, self.simulated = extractor, extractor.system.simulated
        price = Prices((), ()).of(extractor.system)
        self.free = price is not None and price.free

    def load(self) -> dict[str, Any]:
        return {}

    def score(self, texts: dict[str, str]) -> dict[str, Reply | Fault]:
        try:
            found = self._extractor.extract(texts.values())
        except RunStopped as stop:
            raise InputError(str(stop)) from None
        replies = (Reply(value=scores, warnings=found.warnings) for scores in found.scores)
        return dict(zip(texts, replies, strict=True))


class PipelineScorer(BatchScorer):
    def __init__(self, function: Function, materials: Materials, *, rows: bool) -> None:
        super().__init__(function.name, materials)
        self._function, self._rows = function, rows

    def load(self) -> dict[str, Any]:
        return self._function.load()

    def score(self, texts: dict[str, str]) -> dict[str, Reply | Fault]:
        whole = self._attempt(texts)
        if not isinstance(whole, BaseException):
            return dict(whole)
        failed = self._culprits(texts, whole)
        rest = {applicant: text for applicant, text in texts.items() if applicant not in failed}
        again = self._attempt(rest) if rest and failed else whole
        if isinstance(again, BaseException):
            first = next(iter(texts))
            raise InputError(
                f"{self.name} could not score the {counted(len(texts), 'applicant')} from "
                f"{quoted(first)} on: {_message(again)}"
            )
        self.errors |= {applicant: _message(error) for applicant, error in failed.items()}
        return again | {
            applicant: Fault("rejected", _kind(error)) for applicant, error in failed.items()
        }

    def _attempt(self, texts: dict[str, str]) -> dict[str, Reply] | BaseException:
        # A function is handed whatever stands in the place of the prompt, so that may be a row.
        requests = [Request(json.loads(text) if self._rows else text) for text in texts.values()]
        try:
            return dict(zip(texts, self._function.answer(requests), strict=True))
        except (Exception, SystemExit) as error:
            return error

    def _culprits(self, texts: dict[str, str], error: BaseException) -> dict[str, BaseException]:
        """Halve a list that failed until those at fault stand alone."""
        if len(texts) == 1:
            return dict.fromkeys(texts, error)
        items = list(texts.items())
        culprits: dict[str, BaseException] = {}
        for half in map(dict, (items[: len(items) // 2], items[len(items) // 2 :])):
            if isinstance(outcome := self._attempt(half), BaseException):
                culprits |= self._culprits(half, outcome)
        return culprits


def _kind(error: BaseException) -> str:
    return "the wrong number of scores" if isinstance(error, Fault) else type(error).__name__


def _message(error: BaseException) -> str:
    message = " ".join(str(error).split())[:300].rstrip(".")
    return printable(f"{message}." if isinstance(error, Fault) else f"{_kind(error)}: {message}.")
