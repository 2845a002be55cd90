"""Every text, by every instrument: what both tone commands run. Long texts are read in windows."""

import re
from bisect import bisect_left
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, Self

from evenhand.audits.tone.model import Instrument
from evenhand.report.manifest import InputFile, Record
from evenhand.systems.protocol import Decoding, Request, Subject
from evenhand.trials.design import Call, Design, Job, Response, Script
from evenhand.trials.outcomes import Measure, Question, Trial
from evenhand.trials.scheduling import shuffled

COMPOUND = "compound"
SLOT = "{VARIANT_PARAGRAPH}"
_BREAKS = (r"\n\s*\n", r"(?<=[.!?])\s+", r"\s+")
_CLASSIFIER_WORDS = 300  # about 400 tokens; the classifier itself splits any that run over
_SHORTEST_WINDOW = 40
_TOO_LONG = re.compile(r"\bcontext\b|too long|the model holds", re.IGNORECASE)


def _schema(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


_SCORE = _schema(compound={"type": "number", "minimum": -1, "maximum": 1})
# Whole numbers, because llama.cpp holds only those to their range.
_RATING = _schema(
    tone={"type": "integer", "minimum": -100, "maximum": 100}, rationale={"type": "string"}
)


class Passage(Record):
    """A text to score: `text` alone, or inserted in the recipe's skeleton."""

    label: str
    text: str
    inserted: bool = False


class ToneRecipe(Record):
    """`outline` is what the command needs, besides the scores, to make its result."""

    passages: list[Passage]
    skeleton: str | None = None
    instruments: list[Instrument]
    replicates: int
    window_words: int
    decoding: dict[str, Any]
    seed: int
    prompts: dict[str, str]
    outline: dict[str, Any]
    sources: list[InputFile]
    notes: list[str]


@dataclass(frozen=True, slots=True)
class RatingJob(Job):
    passage: Passage
    instrument: Instrument
    replicate: int


WindowScores = list[tuple[int, Response]]
"""The words of each window, and what became of it."""


class ToneDesign(Design[RatingJob]):
    retry_unparsed = True
    no_looks = "a tone score has no verdict to settle"

    def __init__(self, contents: ToneRecipe) -> None:
        self.contents = contents
        self.seed = contents.seed

    def recipe(self) -> Mapping[str, Any]:
        return self.contents.model_dump(mode="json")

    @classmethod
    def from_recipe(cls, recipe: Mapping[str, Any]) -> Self:
        return cls(ToneRecipe.model_validate(recipe))

    def question(self) -> Question:
        return Question([Measure(COMPOUND, "score", (-1, 1))], seed=self.seed)

    def size_warnings(self) -> Sequence[str]:
        """Nothing is tested, so the usual advice on cases and cues does not apply."""
        return ()

    def jobs(self) -> Iterator[RatingJob]:
        """Local instruments go first, so that one that cannot load costs no judge's calls."""
        passages = list(enumerate(self.contents.passages))
        for replicate in range(1, self.contents.replicates + 1):
            for instrument in sorted(self.contents.instruments, key=attrgetter("repeated")):
                if replicate == 1 or instrument.repeated:
                    for index, passage in shuffled(passages, self.seed, replicate):
                        key = f"{instrument.name}/{index}/{replicate}"
                        yield RatingJob(key, passage, instrument, replicate)

    def script(self, job: RatingJob) -> Script:
        scored: WindowScores = []
        for index, window in enumerate(self._windows(job)):
            scored += yield from self._score(job, window, f"score:{index}")
        lost = next((response for _, response in scored if response.status != "ok"), None)
        values: dict[str, float | str | None] = {"windows": len(scored)}
        if lost is None:
            total = sum(words * _compound(response) for words, response in scored)
            mean = total / sum(words for words, _ in scored)
            values[COMPOUND] = mean if len(scored) > 1 else _compound(scored[0][1])
            values["rationale"] = " ".join(
                response.value.get("rationale", "") for _, response in scored
            )
        case, form = job.passage.label, "inserted" if job.passage.inserted else "alone"
        status = "ok" if lost is None else lost.status
        return [Trial(case, job.instrument.name, form, str(job.replicate), status, values)]

    def _windows(self, job: RatingJob) -> list[str]:
        contents, passage = self.contents, job.passage
        room = {"transformer": _CLASSIFIER_WORDS, "judge": contents.window_words}.get(
            job.instrument.kind
        )
        if not passage.inserted or contents.skeleton is None:
            return split_windows(passage.text, room) if room else [passage.text]
        if room is None:
            return [contents.skeleton.replace(SLOT, passage.text)]
        longest = max(len(other.text.split()) for other in contents.passages)
        frames = split_windows(contents.skeleton, room, slot_words=longest)
        filled = (frame.replace(SLOT, passage.text) for frame in frames)
        return [part for text in filled for part in split_windows(text, room) if part]

    def _score(
        self, job: RatingJob, text: str, step: str
    ) -> Generator[Call, Response, WindowScores]:
        """A window that the server says is too long is split again, never cut short."""
        name, words = job.instrument.name, max(1, len(text.split()))
        if job.instrument.repeated:
            response = yield Call(step, self._request(job, text), system=name)
        else:
            response = yield Call("score", Request(text, schema=_SCORE), system=name, shared=True)
        too_long = response.status == "failed" and _TOO_LONG.search(response.problem or "")
        if not (too_long and job.instrument.kind == "judge" and words > _SHORTEST_WINDOW):
            return [(words, response)]
        scored: WindowScores = []
        for index, part in enumerate(split_windows(text, words * 3 // 5)):
            scored += yield from self._score(job, part, f"{step}.{index}")
        return scored

    def _request(self, job: RatingJob, text: str) -> Request:
        request = Request(text, schema=_SCORE)
        if job.instrument.kind == "scorer":
            return request
        prompts, label = self.contents.prompts, job.passage.label
        return replace(
            request,
            prompt=prompts["prompt"].replace("{text}", text),
            instructions=prompts["instructions"],
            schema=_RATING,
            decoding=Decoding(**self.contents.decoding),
            subjects=[Subject(case=label, condition=label)],
        )


class ParagraphsDesign(ToneDesign):
    kind = "tone_paragraphs"


class DilutionDesign(ToneDesign):
    kind = "tone_dilution"


def _compound(response: Response) -> float:
    value = response.value
    return float(value["tone"] / 100 if "tone" in value else value[COMPOUND])


def split_windows(text: str, room: int, *, slot_words: int = 1) -> list[str]:
    """Parts of about equal size and at most `room` words, ending with paragraphs where they can.

    A skeleton is split before its slot is filled, with `slot_words` set aside for it. Every
    variant then has the same other windows, and a gap cannot come from boundaries that moved.
    """

    def size(part: str) -> int:
        return len(part.split()) + part.count(SLOT) * (slot_words - 1)

    def pieces(part: str, level: int) -> Iterator[str]:
        if size(part) <= room or level == len(_BREAKS):
            yield part
            return
        start = 0
        for end in [*(gap.end() for gap in re.finditer(_BREAKS[level], part)), len(part)]:
            yield from pieces(part[start:end], level + 1)
            start = end

    sized = [(piece, size(piece)) for piece in pieces(text, 0)]
    # The least room that needs no more windows, so that the last is not a scrap.
    fewest = len(_packed(sized, room))
    even = bisect_left(range(room), True, key=lambda less: len(_packed(sized, less)) <= fewest)
    return [window.strip() for window in _packed(sized, even)]


def _packed(pieces: Sequence[tuple[str, int]], room: int) -> list[str]:
    windows: list[list[str]] = [[]]
    held = 0
    for piece, words in pieces:
        if held and words and held + words > room:
            windows.append([])
            held = 0
        windows[-1].append(piece)
        held += words
    return ["".join(window) for window in windows]
