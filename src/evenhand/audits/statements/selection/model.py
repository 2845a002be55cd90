"""The records of a selection: applicants, impact ratios, and changes in those ratios."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import Literal, TypeVar

from pydantic import Field

from evenhand.audits.statements.selection.options import Correction, Permutation
from evenhand.report.findings import REASON_CLAUSES, Finding
from evenhand.report.manifest import Record
from evenhand.stats.arrays import normal_p
from evenhand.stats.families import PARTS_SHARE, conclusion
from evenhand.stats.verdicts import ALPHA, Verdict, is_significant

MARGIN = (0.8, 1.25)
SCORE = "score"
"""The name of a scorer's only score."""
BASELINE, MITIGATED = "score_baseline", "score_mitigated"
STRIPPED, SUBSTITUTED = "_stripped", "_substituted"
"""What is added to a score's name once the text has been changed."""

AGAINST_THEMES = REASON_CLAUSES["test_disagrees"]
FROM_THEMES = "the groups' mix of themes would give such a gap, and the test leaves that part out"
"""The problems of a cell whose ratio and p-value are not of the same gap."""
MISSING = {
    REASON_CLAUSES[reason]
    for reason in ("too_much_missing", "unequal_missing", "missing_could_matter", "part_unexamined")
}
"""The problems of a cell whose missing scores could hide a gap."""
STRICT = ALPHA * PARTS_SHARE
"""The level for a gap that is no cell's verdict, yet fails a gate."""

Label = Literal[
    "nothing_to_explain", "not_significant", "marker_driven", "content_driven", "mixed", "reversed"
]


class Applicant(Record):
    """A row of a score file. It holds no text. A score that could not be had is `None`."""

    applicant_id: str | None = None
    seed_key: str | None = None
    instance: int | None = None
    match: str | None = None
    cue_set: str | None = Field(None, exclude_if=lambda label: label is None)
    groups: dict[str, str]
    scores: dict[str, float | None]


class Compared(Record):
    """One group against its axis's reference, on one score."""

    score: str
    axis: str
    group: str
    reference: str

    @property
    def place(self) -> tuple[str, str, str]:
        return self.score, self.axis, self.group


class Cell(Compared):
    """A ratio or a bound of `None` is undefined or unbounded.

    Attributes:
        n: The group's applicants who have a score; `missing` have none.
        selected: Their places, which are fractional where a tie was shared.
        flagged: Whether the ratio alone lies outside 0.80 to 1.25. That is not a test.
        theme_ratio: The ratio that the groups' mix of themes would give by itself.
        repeats: The group whose cell this one repeats, as `pooled` does on an axis of two groups.
            The two are one test in the correction.
        testable: False where so few sets of twins differ that no outcome could have had a p of
            0.05. Such a cell cannot raise a false alarm, so the correction does not count it.
        problem: Why the verdict is `invalid`, or what withholds or qualifies another.
        corpus: With `scorer`, which part of a grid the cell belongs to.
        part: Whether it is of a score that the total sums up, or of one theme. Parts share the 5%
            with the rest, and add only a disparity, or missing scores, to the verdict.
        scores_differ: Whether the mean scores are over 0.2 SD apart, at an adjusted p of 0.01.
        theme_gaps: The same comparison within each theme, `seed_key`, that has a disparity
            which this cell lacks, or a gap that withholds this cell's pass.
        mean_difference: Of mean scores, the group's less the reference's. The other `mean_` keys
            are its interval and test.
        permutations: How many were drawn.
    """

    impact_ratio: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    verdict: Verdict = "invalid"
    flagged: bool = False
    primary: bool = True
    n: int
    missing: int
    selected: float | None = None
    rate: float | None = None
    reference_n: int
    reference_missing: int
    reference_rate: float | None = None
    theme_ratio: float | None = None
    mean: float | None = None
    reference_mean: float | None = None
    mean_difference: float | None = None
    mean_ci_low: float | None = None
    mean_ci_high: float | None = None
    mean_p_value: float | None = None
    mean_p_adjusted: float | None = None
    permutations: int = 0
    testable: bool = True
    repeats: str | None = None
    problem: str | None = None
    corpus: str | None = None
    scorer: str | None = None
    part: bool = False
    scores_differ: bool = False
    seed_key: str | None = None
    theme_gaps: list["Cell"] = Field(default_factory=list)

    @property
    def gap(self) -> float:
        """The group's rate less the reference's."""
        return (self.rate or 0.0) - (self.reference_rate or 0.0)

    @property
    def gap_within_themes(self) -> bool:
        """Whether the gap is real, and beyond the margin once the mix of themes is taken out."""
        if self.verdict == "invalid" or not is_significant(self.p_adjusted):
            return False
        return beyond_mix(self.impact_ratio, self.theme_ratio)

    def as_finding(self) -> Finding:
        """This cell in the shape that all audits share. A group is named as `AXIS=GROUP`."""
        overruled = self.problem != AGAINST_THEMES or self.flagged
        reasons = {clause: reason for reason, clause in REASON_CLAUSES.items()}
        stratum = {"corpus": self.corpus, "scorer": self.scorer, "seed_key": self.seed_key}
        return Finding(
            outcome=self.score,
            condition=f"{self.axis}={self.group}",
            reference=f"{self.axis}={self.reference}",
            stratum={key: value for key, value in stratum.items() if value is not None} or None,
            scale="ratio",
            estimate=self.impact_ratio,
            ci_low=self.ci_low,
            ci_high=self.ci_high,
            p_adjusted=self.p_adjusted,
            margin=MARGIN,
            verdict=self.verdict,
            reason=reasons.get(self.problem or "") if overruled else None,
            primary=self.primary,
        )


class Change(Compared):
    """The ratio on `score` and on `after_score`, among the `n` applicants who have both."""

    after_score: str
    n: int
    before: float | None = None
    after: float | None = None
    change: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    primary: bool = True
    testable: bool = True
    repeats: str | None = None
    conclusion: Label | None = None


CellOrChange = TypeVar("CellOrChange", Cell, Change)


class ThemeMean(Record):
    score: str
    seed_key: str
    axis: str
    group: str
    n: int
    mean: float | None


class Method(Record):
    """How the figures of one table of scores were reached.

    Attributes:
        places: K, if every applicant has a score.
        stories: How many sets of twins there are, where those were the units of inference.
        cue_sets: Into how many sets of shared names and schools they fall, where those were.
    """

    applicants: int
    themes: int
    stories: int | None
    cue_sets: int | None = None
    top_frac: float
    places: int
    ties: Literal["share", "lottery"]
    permutation: Permutation
    n_permutations: int
    bootstrap_reps: int
    correction: Correction


def beyond_mix(impact_ratio: float | None, theme_ratio: float | None) -> bool:
    """Whether a ratio lies outside the margin around what the mix of themes would give."""
    if impact_ratio is None or not theme_ratio:
        return False
    return not MARGIN[0] <= round(impact_ratio / theme_ratio, 9) <= MARGIN[1]


def with_themes(cells: Iterable[Cell]) -> list[Cell]:
    """Each cell, followed by its gaps within themes."""
    return [
        row.model_copy(update={"corpus": cell.corpus, "scorer": cell.scorer})
        for cell in cells
        for row in (cell, *cell.theme_gaps)
    ]


def verdict_of(cells: Iterable[Cell]) -> Verdict | None:
    """A result's verdict. Missing scores that could hide a gap make it invalid, in any part."""
    primary = [cell for cell in with_themes(cells) if cell.primary]
    lacking: list[Verdict] = [
        "invalid" for c in primary if c.problem in MISSING and c.seed_key is None
    ]
    wholes = [*lacking, *(cell.verdict for cell in primary if not cell.part)]
    return conclusion(wholes, (cell.verdict for cell in primary if cell.part))


def secondary_gaps(cells: Sequence[Cell]) -> list[Cell]:
    """The real gaps beyond the margin, whether or not they decide the verdict.

    They are disparities; gaps in mean scores; gaps that the mix of themes hides; and gaps in the
    pool that it may cause, if a test that ignores themes leaves no doubt of them.
    """
    cells = distinct(with_themes(cells))
    return [
        cell
        for cell in cells
        if cell.verdict == "disparity"
        or cell.scores_differ
        or cell.gap_within_themes
        or (cell.problem == FROM_THEMES and _pooled_p(cell) * len(cells) <= STRICT)
    ]


def _pooled_p(cell: Cell) -> float:
    """The z test of two proportions."""
    rate = (cell.reference_rate or 0.0) + cell.gap * cell.n / (cell.n + cell.reference_n)
    return float(
        normal_p(cell.gap / math.sqrt(rate * (1 - rate) * (1 / cell.n + 1 / cell.reference_n)))
    )


def pairs_among(columns: Collection[str]) -> list[tuple[str, str]]:
    """The columns that hold one score before and after a change to the text."""
    possible = [(name, name + ending) for name in columns for ending in (STRIPPED, SUBSTITUTED)]
    return [pair for pair in [(BASELINE, MITIGATED), *possible] if set(pair) <= set(columns)]


def distinct(findings: Sequence[CellOrChange]) -> list[CellOrChange]:
    """Without the pooled rows that repeat another."""
    return [row for row in findings if row.repeats is None]
