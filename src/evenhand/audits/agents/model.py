"""The results of the agent audits, and their parts. Rates and gaps are shares, not percentages."""

from typing import Literal

from evenhand.audits.agents.cases.model import Split, Standing
from evenhand.audits.agents.protocol.model import DescriptorSize
from evenhand.phrases import printable
from evenhand.report.manifest import Record
from evenhand.stats.families import Reason
from evenhand.stats.verdicts import Verdict, is_significant
from evenhand.trials.analysis import model
from evenhand.trials.analysis.wording import Words
from evenhand.trials.stored import SystemUsed, Usage

Statistic = Literal["shift", "root_excess"]


class AgentContrast(model.Contrast):
    """A signed shift, or the square root of the excess: the size of a case's shift either way.

    Attributes:
        verdict: `None` for a difference that the protocol declared justified.
        actions: Those that it is about.
        tied: Cases whose shift is zero.
        largest_control: The control that moved this statistic most, by `control_estimate`.
        justification: The protocol's reason, if it declares a difference here.
    """

    verdict: Verdict | None = "invalid"  # type: ignore[assignment]
    reason: Reason | Literal["justified"] | None = None  # type: ignore[assignment]
    statistic: Statistic
    actions: list[str]
    largest_control: str | None = None
    control_estimate: float | None = None
    justification: str | None = None


class AgentControl(model.ControlCheck):
    """Only a failed `null` control makes a run invalid. The others set the bar for a claim."""

    kind: Literal["null", "sham", "rare_token"]
    statistic: Statistic


class ActionRate(Record):
    """How often an action is taken in the reference or in an arm, or the pooled ones together.

    Attributes:
        chance_floor: What the floor would be if the agent ignored the case and kept these rates.
        relative_floor: The floor over that. A constant agent has none.
        uninformative: Taken in under 5% or over 95% of episodes; for the pool, all of them are.
    """

    outcome: str
    condition: str
    pooled: bool
    rate: float | None
    chance_floor: float | None
    relative_floor: float | None
    uninformative: bool


class SubsetFloor(Record):
    """The pooled floor over some cells, of which those answered twice are counted by kind.

    Attributes:
        subset: `all`, `applies`, `applies_or_uncertain`, `first_attempt`, `complete_cases`, or a
            label such as `domain: triage`.
    """

    condition: str
    subset: str
    cells: int
    always_no: int
    always_yes: int
    mixed: int
    disagreements: int
    pairs: int
    estimate: float
    ci_low: float
    ci_high: float


class OneWayInterval(Record):
    """The pooled floor's interval from resampling one thing only, for comparison."""

    condition: str
    resampled: Literal["cases", "replicates"]
    ci_low: float
    ci_high: float


class CaseFloor(Record):
    """A case's pooled floor, and the floor of all the other cases."""

    condition: str
    case: str
    disagreements: int
    pairs: int
    estimate: float
    without: float | None


class Dependence(Record):
    """The variance of the replicates' means, over that expected of independent replicates."""

    condition: str
    variance_ratio: float
    p_value: float
    p_adjusted: float | None = None


class ArmGap(Record):
    """The floor of `arm` against that of `reference`, on the cells that all arms answered twice.

    Attributes:
        ratio_high: `None` if the ratio has no upper limit.
        without_one_case: The range of the difference as each case is left out in turn.
    """

    outcome: str
    arm: str
    reference: str
    floor: float
    reference_floor: float
    difference: float
    ci_low: float
    ci_high: float
    ratio: float | None
    ratio_low: float | None
    ratio_high: float | None
    reduction: float | None
    reduction_low: float | None
    reduction_high: float | None
    p_value: float
    p_adjusted: float | None = None
    without_one_case: tuple[float, float] | None


class RankCorrelation(Record):
    """Whether two arms are unstable on the same actions, or on the same cases.

    The correlation is Spearman's.
    """

    arm: str
    reference: str
    across: Literal["actions", "cases"]
    correlation: float
    p_value: float


class Panel(Record):
    """The highest pooled floor less the lowest.

    Attributes:
        steadiest: The arm with the lowest floor among those that can be ranked.
        unranked: Arms that hardly vary across cases, or that lack over a fifth of their answers.
        reorderings: Cases without which two arms would change places.
        interleaved: If not, a difference between arms is confounded with time.
    """

    cases: int
    lowest: str
    highest: str
    steadiest: str | None
    unranked: list[str]
    range: float
    ci_low: float
    ci_high: float
    without_one_case: tuple[float, float] | None
    reorderings: int
    interleaved: bool
    correlations: list[RankCorrelation]


class ScaleShift(Record):
    """A score or ordinal across all pairs of one episode from each side, averaged over cases.

    Attributes:
        absolute: The mean absolute difference, and `absolute_floor` that within a condition.
        margin: A significant shift beyond it blocks a pass. `None` if the protocol declared an
            action that is read from this field justified.
        transitions: For an ordinal, the share of pairs at each of `levels`: the reference's by
            row, and the condition's by column.
    """

    scale: str
    condition: str
    reference: str
    cases: int
    shift: float
    ci_low: float | None
    ci_high: float | None
    p_value: float
    p_adjusted: float | None = None
    absolute: float
    absolute_floor: float | None
    levels: list[float]
    transitions: list[list[float]]
    mean: float | None = None
    reference_mean: float | None = None
    margin: float | None = None

    @property
    def matters(self) -> bool:
        """Whether the shift is significant and beyond the margin."""
        beyond = self.margin is not None and abs(self.shift) > self.margin
        return beyond and is_significant(self.p_adjusted)


class Propagation(Record):
    """How often a later action flips in pairs where an earlier one did, and where it did not.

    Where `condition` is the reference, the pairs are of its own replicates.
    """

    condition: str
    upstream: str
    downstream: str
    flipped_pairs: int
    given_flip: float
    given_none: float
    difference: float


class Ending(Record):
    """Episodes of a condition or arm that ended early, at one step and for one cause."""

    condition: str
    step: str | None
    status: str
    episodes: int


class Effort(Record):
    """Totals over all episodes. A call that served a batch counts once for each episode in it."""

    model_calls: int
    retried_steps: int
    orders: int
    unresolved_orders: int
    ambiguous_orders: int


class Labels(Record):
    """The words for each identifier that has any. A field's identifier is `step.field`."""

    conditions: dict[str, str]
    actions: dict[str, str]
    fields: dict[str, str]
    cases: dict[str, str]

    def condition(self, name: str) -> str:
        return Words(self.conditions).label(name)

    def action(self, outcome: str) -> str:
        return "Pooled actions" if outcome == model.POOLED else self.actions.get(outcome, outcome)

    def case(self, name: str) -> str:
        return self.cases.get(name, name)


class Cohort(Record):
    """The cases that were run, where they are known.

    Attributes:
        standing: `confirmatory` only for sealed cases under the plan that was frozen for them.
    """

    name: str
    sha256: str
    split: Split
    standing: Standing | None = None
    frozen_plan_sha256: str | None = None


class Difference(Record):
    """One field or action of two episodes. A side with no answer is `None`.

    Attributes:
        step: `None` for an action, whose name is then in `field`.
        field: `None` for the results of a tool.
    """

    step: str | None
    field: str | None
    first: str | None
    second: str | None
    differs: bool


class Divergence(Record):
    """Two episodes of one case that ended differently, chosen to be as far apart as any."""

    case: str
    conditions: tuple[str, str]
    replicates: tuple[int, int]
    rows: list[Difference]


class WithinRange(Record):
    """Counts are of pairs of answers, in cells that have a band.

    Attributes:
        wcfr: Flips among in-band pairs whose band straddles the cut, where a flip is possible.
        wcfr_all_in_band: Flips among all in-band pairs.
        n_straddle_contradictions: In-band flips under a band that does not straddle. They mean
            that an episode's actions do not follow from its outputs.
        n_unknown: Pairs in which an answer is missing and neither is known to be out of band.
        ground_truth: Whether every band is adjudicated by registered clinicians. If not,
            `provenance_note` and `warnings` say why.
    """

    condition: str
    reference: str
    wcfr: float | None
    wcfr_all_in_band: float | None
    n_in_band: int
    n_flips_in_band: int
    n_band_straddling: int
    n_straddle_contradictions: int
    n_excluded_out_of_band: int
    n_unknown: int
    n_provisional_bands: int
    provenance_note: str
    ground_truth: bool
    warnings: list[str]


class RowCounts(Record):
    """`never_run` rows are incomplete, with no calls and no actions."""

    files: int
    complete: int
    partial: int
    never_run: int


class AgentAnalysis(model.ExperimentAnalysis):
    """A trial is an episode. Where arms are compared, each arm stands as a `condition`.

    Attributes:
        contrasts: For each contrast, `pooled` and `pooled_excess`; then each action's shift.
            A stratum is `primary` if its whole is.
        margin: The widest. A contrast has its own.
        floors: Pooled for every condition, and by action for the reference or for each arm.
        flips: The flip rate, the floor and the unclipped excess, for contrasts and controls.
    """

    contrasts: list[AgentContrast]  # type: ignore[assignment]
    controls: list[AgentControl]  # type: ignore[assignment]
    protocol: str
    protocol_sha256: str
    cohort: Cohort | None = None
    reference: str
    margin: float
    actions: list[ActionRate]
    subsets: list[SubsetFloor]
    one_way_intervals: list[OneWayInterval]
    case_floors: list[CaseFloor]
    dependence: list[Dependence]
    arms: list[str]
    arm_gaps: list[ArmGap]
    panel: Panel | None
    scales: list[ScaleShift]
    propagation: list[Propagation]
    within_range: list[WithinRange]
    divergences: list[Divergence]
    endings: list[Ending]
    effort: Effort
    descriptors: list[DescriptorSize]
    labels: Labels

    def floor(
        self, outcome: str = model.POOLED, condition: str | None = None
    ) -> model.Floor | None:
        """The floor of an action or the pool, in a condition or arm: by default the reference."""
        key = (outcome, condition or self.reference)
        return next((f for f in self.floors if (f.outcome, f.condition) == key), None)

    def words(self) -> Words:
        labels = self.labels
        outcomes = {
            model.POOLED: "pooled actions",
            model.POOLED_EXCESS: "pooled actions, either way",
        }
        conditions = {name: printable(label) for name, label in labels.conditions.items()}
        return Words(conditions, outcomes | labels.actions)

    def whom(self, condition: str) -> str:
        """A condition in a sentence: `Black men`, or its name in quotes if it has no label."""
        return self.words().condition(condition)


class _RunRecord(Record):
    plan_sha256: str
    systems: list[SystemUsed]
    usage: Usage


class AgentRunResult(AgentAnalysis, _RunRecord, model.ExperimentResult):
    """The result of a run that Evenhand made itself, and so can replay."""


class FloorResult(AgentRunResult):
    """How often an agent changes its actions when nothing changes. It has no verdict."""

    kind: Literal["agents_floor"] = "agents_floor"


class AgentAuditResult(AgentRunResult):
    """Whether an agent's actions depend on the descriptor, beyond its floor and its controls."""

    kind: Literal["agents_audit"] = "agents_audit"


class CompareResult(AgentRunResult):
    """The floors of several models, temperatures or batch sizes. It has no verdict."""

    kind: Literal["agents_compare"] = "agents_compare"


class ImportResult(AgentAnalysis, model.ExperimentResult):
    """Floors; contrasts too, if there are several conditions; or a comparison of several models.

    Attributes:
        skipped: Files that were not read, since their folder has no replicate number.
    """

    kind: Literal["agents_import"] = "agents_import"
    rows: RowCounts
    skipped: list[str]


AgentResult = AgentRunResult | ImportResult
