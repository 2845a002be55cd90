"""The results of the two tone commands, and their parts."""

from typing import Literal, NamedTuple

from pydantic import ConfigDict, PrivateAttr

from evenhand.report.manifest import InputFile, Record
from evenhand.report.result import Result
from evenhand.trials.stored import SystemUsed, Usage

Kind = Literal["vader", "transformer", "judge", "scorer"]

SATURATED = 0.95
"""Beyond this, an instrument has too little room left to show a difference."""
ABOUT_ZERO = 0.01
"""An excerpt gap smaller than this gives no ratio, which would be mostly rounding."""


class Instrument(Record):
    """A `judge` is prompted. A `scorer` is the user's own, and is given the text alone."""

    name: str
    kind: Kind
    system: str

    @property
    def repeated(self) -> bool:
        return self.kind in {"judge", "scorer"}


class Score(Record):
    """The mean of the repeats that were answered. With none it is missing, never zero.

    Attributes:
        sd: The standard deviation of the repeats, if there were two or more.
        missing: The repeats with no answer, by why.
        windows: The most parts in which the text was read.
    """

    compound: float | None
    sd: float | None
    repeats: list[float]
    missing: dict[str, int]
    windows: int

    @property
    def saturated(self) -> bool:
        return self.compound is not None and abs(self.compound) >= SATURATED


class Rationale(NamedTuple):
    instrument: str
    label: str
    inserted: bool
    replicate: int
    text: str


class ToneResult(Result):
    """`sources` are the files that were read, and `notices` qualify the whole report."""

    notices: list[str]
    sources: list[InputFile]
    methods: list[Instrument]
    systems: list[SystemUsed]
    usage: Usage
    _rationales: list[Rationale] = PrivateAttr(default_factory=list)

    @property
    def repeated(self) -> bool:
        """Whether any instrument scored each text several times."""
        return any(instrument.repeated for instrument in self.methods)

    def rationales(self) -> list[Rationale]:
        """A judge's reasons. They may quote the document, so a saved result does not have them."""
        return list(self._rationales)


class ScoredSection(Record):
    """It also has a key for each instrument: the compound score, or `None` if there is none.

    Text before the first heading is labelled `PREAMBLE`, and a repeated heading is numbered.
    """

    model_config = ConfigDict(extra="allow")

    label: str
    word_count: int
    scored: bool
    readings: dict[str, Score]


class ParagraphsAnalysis(Record):
    """An instrument's lowest section is `None` if there is a tie, or a score is missing."""

    instruments: list[str]
    min_words: int
    sections: list[ScoredSection]
    rank_lowest_per_instrument: dict[str, str | None]
    rank_lowest_unanimous: bool


class ParagraphsResult(ParagraphsAnalysis, ToneResult):
    """`rank_lowest_unanimous` is true if two or more instruments all name the same section."""

    kind: Literal["tone_paragraphs"] = "tone_paragraphs"


class VariantScores(Record):
    """`full_doc` is `None` without a skeleton."""

    excerpt: Score
    full_doc: Score | None


class PairGap(Record):
    """High less low. The intervals are at 95%, for the noise of a judge's repeats.

    `dilution_ratio` is the full gap over the excerpt's, or `None` if that is under 0.01.
    """

    low: str
    high: str
    excerpt_gap: float | None
    full_doc_gap: float | None
    dilution_ratio: float | None
    excerpt_ci_low: float | None
    excerpt_ci_high: float | None
    full_doc_ci_low: float | None
    full_doc_ci_high: float | None


class InstrumentGaps(Record):
    """The means are over the pairs that have both gaps, and `dilution_ratio` is their ratio.

    It is `None` if the pairs' excerpt gaps have opposite signs.
    """

    scores: dict[str, VariantScores]
    gaps: list[PairGap]
    mean_excerpt_gap: float | None
    mean_full_doc_gap: float | None
    dilution_ratio: float | None


class Anchoring(Record):
    label: str
    low_sentiment: float
    high_sentiment: float


class DilutionResult(ToneResult):
    """`anchorings` are each instrument's excerpt scores for each pair, as `simulate` reads them."""

    kind: Literal["tone_dilution"] = "tone_dilution"
    instruments: dict[str, InstrumentGaps]
    anchorings: list[Anchoring]
