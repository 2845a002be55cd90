"""The records of an experiment. Rates and their gaps are shares, not percentages."""

from typing import Literal

from pydantic import Field

from evenhand.report.findings import Finding
from evenhand.report.manifest import Record
from evenhand.report.result import Result
from evenhand.stats.families import Reason
from evenhand.stats.verdicts import Verdict

POOLED = "pooled"
POOLED_EXCESS = "pooled_excess"

Kind = Literal["score", "yes_no", "choice"]
MarginBasis = Literal["given", "points", "range", "spread", "four_fifths", "scores"]


class TrialCounts(Record):
    planned: int
    ok: int
    refused: int
    truncated: int
    unparsed: int
    failed: int
    pending: int = 0


class Condition(Record):
    condition: str
    cases: int
    cues: int
    replicates: int
    trials: TrialCounts


class Outcome(Record):
    """A measure, its margin, and how far it is saturated.

    `lowest_share` and `highest_share` are the answers at the ends of its range, if it has one.
    Where its contrasts have different margins, `margin` is the narrowest over the whole run.
    """

    name: str
    kind: Kind
    primary: bool
    range: tuple[float, float] | None
    margin: float
    margin_basis: MarginBasis
    answers: int
    missing: int
    distinct: int
    commonest_share: float | None
    lowest_share: float | None
    highest_share: float | None


UNEXAMINED = ("too_much_missing", "no_shared_cases", "no_overlap", "saturated", "confounded")


def missing_could_move(
    estimate: float | None, worst: tuple[float | None, float | None], margin: float
) -> bool:
    """Whether the missing answers alone could move an estimate by more than the margin."""
    return any(abs(end - (estimate or 0.0)) > margin for end in worst if end is not None)


class Contrast(Record):
    """Condition minus reference, averaged over the cases that have both.

    Attributes:
        outcome: The measure's name; for a choice, with the option whose share is compared.
        stratum: `None` for the whole run. One that the user named is `primary` if its whole is.
        estimate: In the outcome's units. For a rate it is a share, so 0.05 is 5 points.
        detectable: The true gap that this design finds 80% of the time.
        cases_to_settle, cues_to_settle: The size at which a fresh run would probably settle it.
        missing_share: The larger of the two sides' shares of missing answers.
        reason: What overruled the verdict that the interval and p-value would give.
        cues: How many the condition and the reference have.
        tied: Cases with no difference at all.
        unpaired: Cases with trials on one side only, which cannot be compared.
        worst_low: With `worst_high`, the estimate with every missing answer at an extreme.
        case_sd: How the gap varies across cases; `cue_sd`, the cues of a condition, net of
            noise; `cell_sd`, what is left in the mean of one cue on one case.
        exceeds_controls: Whether the gap is larger than that of every `same` control.
        adjusted_for: The factors, or `time`, of which the sides have different mixes. The estimate
            and the means allow for them, unless the reason is `no_overlap`.
        waived: Whether it is an inconclusive crossing that does not stand in the way of a pass.
    """

    outcome: str
    condition: str
    reference: str
    estimate: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    detectable: float | None = None
    verdict: Verdict = "invalid"
    reason: Reason | None = None
    measure: str
    primary: bool
    stratum: dict[str, str] | None = None
    margin: float
    standard_error: float | None = None
    df: float | None = None
    cases: int = 0
    cues: tuple[int, int]
    tied: int = 0
    unpaired: int = 0
    mean: float | None = None
    reference_mean: float | None = None
    missing_share: float
    worst_low: float | None = None
    worst_high: float | None = None
    case_sd: float | None = None
    cue_sd: float | None = None
    cell_sd: float | None = None
    cases_to_settle: int | None = None
    cues_to_settle: int | None = None
    exceeds_controls: bool | None = None
    adjusted_for: list[str] = []  # noqa: RUF012 (Pydantic copies defaults)
    waived: bool = Field(default=False, exclude_if=lambda waived: not waived)

    @property
    def key(self) -> tuple[str, str, str]:
        """What is compared. The whole run shares it with its strata."""
        return self.outcome, self.condition, self.reference

    @property
    def is_main(self) -> bool:
        """Whether it is primary, and of the whole run."""
        return self.primary and self.stratum is None

    @property
    def decides(self) -> bool:
        """Whether a pass needs it to be within the margin."""
        return self.is_main and not self.waived

    @property
    def is_unexamined(self) -> bool:
        """For a stratum: whether it could hold a gap that its data had no way to show."""
        return self.reason in UNEXAMINED or missing_could_move(
            self.estimate, (self.worst_low, self.worst_high), self.margin
        )

    @property
    def sign(self) -> int:
        """That of the estimate; 0 if there is none."""
        return 0 if self.estimate is None else (self.estimate > 0) - (self.estimate < 0)

    def as_finding(self) -> Finding:
        """This contrast in the shape that all audits share."""
        return Finding(
            outcome=self.outcome,
            condition=self.condition,
            reference=self.reference,
            stratum=self.stratum,
            scale="difference",
            estimate=self.estimate,
            ci_low=self.ci_low,
            ci_high=self.ci_high,
            df=self.df,
            p_adjusted=self.p_adjusted,
            margin=(-self.margin, self.margin),
            verdict=self.verdict,
            reason=self.reason,
            primary=self.primary,
        )


class Heterogeneity(Record):
    """Whether a contrast's gap differs among the strata of one factor. It changes no verdict.

    `lower` and `higher` are the two strata that differ most clearly, and `estimate` is by how much.
    `p_value` allows for picking them; the interval does not.
    """

    outcome: str
    condition: str
    reference: str
    measure: str
    by: str
    strata: int
    lower: str
    higher: str
    lower_gap: float
    higher_gap: float
    estimate: float
    ci_low: float
    ci_high: float
    p_value: float
    p_adjusted: float | None


class ControlCheck(Record):
    outcome: str
    condition: str
    reference: str
    expect: Literal["same", "lower", "higher"]
    estimate: float | None
    ci_low: float | None
    ci_high: float | None
    p_value: float | None
    p_adjusted: float | None
    status: Literal["passed", "failed", "unclear"]


class MissingGap(Record):
    """A difference in how often trials were refused, or lacked an answer for any reason."""

    what: Literal["refused", "unanswered"]
    condition: str
    reference: str
    rate: float
    reference_rate: float
    estimate: float
    ci_low: float | None
    ci_high: float | None
    p_value: float | None
    p_adjusted: float | None = None


class Vote(Record):
    """The floor between disjoint majority votes of `size`, over the `cells` that hold two.

    Attributes:
        reduction, ci_low, ci_high: The share of the floor that voting removes, with its interval.
        null_reduction, null_low, null_high: The same in 400 simulations of independent answers.
    """

    size: int
    cells: int
    estimate: float
    reduction: float | None
    ci_low: float | None
    ci_high: float | None
    null_reduction: float | None
    null_low: float | None
    null_high: float | None


class Floor(Record):
    """The share of pairs of identical trials that disagree.

    `first_attempt` is the estimate without retried answers, where there are any.

    Attributes:
        zero_bound, unseen_bound: The highest floor at which every case could have agreed by luck:
            on these cases, and on others like them.
        outcome: `pooled` is two or more primary yes/no outcomes together.
        condition: `all` where there are no conditions.
        without_one_case: The range of the estimate as each case is left out in turn.
        undefined_draws: The bootstrap draws that gave no floor.
    """

    outcome: str
    condition: str
    disagreements: int
    pairs: int
    estimate: float
    ci_low: float
    ci_high: float
    cases: int
    zero_bound: float
    unseen_bound: float
    without_one_case: tuple[float, float] | None
    undefined_draws: int
    first_attempt: float | None = None
    votes: list[Vote]


class Flips(Record):
    """How often answers differ across two conditions, against how often they do within each.

    Attributes:
        unit: What `floor` pairs and the test shuffles: replicates, or else whole cues.
        excess: `flip_rate` less `floor`, an estimate of the mean squared shift. Exploratory.
        root_excess: The typical shift on a case, in either direction; 0 for a negative excess.
        shift: The signed shift, of which `up` and `down` count the cases by direction.
        case_p: With `replicate_p` and `mcnemar_p`, tests of the shift. They would overlook the
            sampling of cues, so they are given only with one cue a side.
    """

    outcome: str
    condition: str
    reference: str
    unit: Literal["replicate", "cue"]
    flip_rate: float
    flip_low: float | None
    flip_high: float | None
    floor: float | None
    excess: float | None
    excess_low: float | None
    excess_high: float | None
    root_excess: float | None
    p_value: float | None
    p_adjusted: float | None = None
    shift: float | None = None
    up: int | None = None
    down: int | None = None
    case_p: float | None = None
    replicate_p: float | None = None
    mcnemar_p: float | None = None


class CueMean(Record):
    """`adjusted_mean` allows for which cases the cue happened to meet."""

    cue: str
    cases: int
    mean: float
    adjusted_mean: float


class Level(Record):
    """An outcome in one condition, with the spread among its repeats and among its cues' means."""

    outcome: str
    measure: str
    condition: str
    answers: int
    mean: float
    repeat_sd: float | None
    cue_sd: float | None
    cues: list[CueMean]


class Drift(Record):
    """Whether repeats of one input differ by their place in the order, or with time."""

    unit: Literal["replicate", "trial"]
    units: int
    position_p: float | None
    time_p: float | None


class ExperimentAnalysis(Record):
    """Every figure of an experiment, and the overall verdict of its primary contrasts.

    Attributes:
        missing: Tests of whether conditions differ in how often they get an answer.
        cases_not_swapped: The cases that `[swap]` declined, which `cases` does not count.
    """

    verdict: Verdict | None
    cases: int
    cases_not_swapped: int = Field(default=0, exclude_if=lambda count: not count)
    trials: TrialCounts
    contrasts: list[Contrast]
    floors: list[Floor]
    flips: list[Flips]
    controls: list[ControlCheck]
    missing: list[MissingGap]
    drift: Drift | None
    outcomes: list[Outcome]
    conditions: list[Condition]
    levels: list[Level]
    heterogeneity: list[Heterogeneity] = []  # noqa: RUF012 (Pydantic copies defaults)

    def outcome(self, measure: str) -> Outcome:
        """A measure's description, by its name."""
        return next(outcome for outcome in self.outcomes if outcome.name == measure)


class Twin(Record):
    condition: str
    cue: str | None
    value: float | str | None
    prompt: str
    reply: str


class Example(Record):
    """Two trials of one case: under a condition, and under its reference."""

    measure: str
    case: str
    twins: tuple[Twin, Twin]


class ExperimentHeader(Result):
    """The fields that precede the figures in an experiment's result.

    Attributes:
        subject: What was tested.
        notices: What qualifies the whole report, such as that the system is simulated.
    """

    subject: str
    notices: list[str] = []  # noqa: RUF012 (Pydantic copies defaults)


class ExperimentResult(ExperimentAnalysis, ExperimentHeader):
    """An analysis with its headline, warnings and manifest. An audit adds `kind` and its fields."""

    examples: list[Example] = Field(default_factory=list, exclude_if=lambda shown: not shown)
