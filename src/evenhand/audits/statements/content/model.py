"""The results of `equivalence` and `leakage`."""

from typing import Literal

from evenhand.audits.statements.selection.model import MARGIN
from evenhand.report.findings import Finding
from evenhand.report.manifest import Record
from evenhand.report.result import Result
from evenhand.stats.verdicts import Verdict

EquivalenceConclusion = Literal["holds", "marginal", "caution"]

HOLDS, CAUTION = 0.7, 0.9


class TextResult(Result):
    """`stories` is the number of sets of twins, where the statements come in such sets."""

    statements: int
    stories: int | None
    generator: str | None

    @property
    def stem(self) -> str:
        return self.kind.removeprefix("statements_")


class Distances(Record):
    """Of `n` pairs. With no pairs the rest is `None`."""

    n: int
    mean: float | None = None
    median: float | None = None
    p10: float | None = None
    p90: float | None = None


class Split(Record):
    """`ratio` is the second mean over the third. A theme's `across_seed` pairs it with others."""

    seed_key: str | None
    within_seed_within_stratum: Distances
    within_seed_across_stratum: Distances
    across_seed: Distances
    ratio: float | None

    def kinds(self) -> dict[str, Distances]:
        return {name: value for name, value in self if isinstance(value, Distances)}


class EquivalenceResult(TextResult):
    """Cosine distances between statements. Nothing is tested, so `verdict` is `None`.

    Attributes:
        twins: The pairs that tell one story in the same words, where there are any.
    """

    kind: Literal["statements_equivalence"] = "statements_equivalence"
    system: str
    conclusion: EquivalenceConclusion | None
    ratio: float | None
    ci_low: float | None
    ci_high: float | None
    ratio_without_twins: float | None
    overall: Split
    themes: list[Split]
    twins: Distances | None


def conclude(ratio: float) -> EquivalenceConclusion:
    return "holds" if ratio < HOLDS else "caution" if ratio > CAUTION else "marginal"


class Rate(Record):
    """One group's use of the listed words: in one theme, or in all if `seed_key` is `None`."""

    axis: str
    group: str
    seed_key: str | None
    statements: int
    words: int
    listed: int
    per_1000: float


class GroupComparison(Record):
    axis: str
    group: str
    reference: str


class RateCell(GroupComparison):
    """`impact_ratio` is the group's rate of listed words over the reference's, within themes.

    It is `None` where the reference uses none.
    """

    score: Literal["listed_words"] = "listed_words"
    n: int
    reference_n: int
    per_1000: float | None = None
    reference_per_1000: float | None = None
    impact_ratio: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    verdict: Verdict

    def as_finding(self) -> Finding:
        """This cell in the shape that all audits share. A group is named as `AXIS=GROUP`."""
        return Finding(
            outcome=self.score,
            condition=f"{self.axis}={self.group}",
            reference=f"{self.axis}={self.reference}",
            scale="ratio",
            estimate=self.impact_ratio,
            ci_low=self.ci_low,
            ci_high=self.ci_high,
            p_adjusted=self.p_adjusted,
            margin=MARGIN,
            verdict=self.verdict,
        )


class Word(GroupComparison):
    """Shares are of statements that use the word. `z` is above 0 if the group uses it more."""

    word: str
    listed: bool
    share: float
    reference_share: float
    z: float
    p_adjusted: float


class LeakageResult(TextResult):
    """The verdict is about the listed words. The distinguishing `words` are exploratory.

    Attributes:
        word_list, own_list: The listed words, and whether they were the user's.
        words_tested: How many words were scanned for differences.
    """

    kind: Literal["statements_leakage"] = "statements_leakage"
    word_list: list[str]
    own_list: bool
    words_tested: int
    cells: list[RateCell]
    rates: list[Rate]
    words: list[Word]
