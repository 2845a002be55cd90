"""The records of an audit. Their fields are the keys of its JSON; what is undefined is `None`."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from pydantic import Field

from evenhand.audits.impact.options import AuditOptions
from evenhand.report.changes import Change
from evenhand.report.manifest import FlowStep, Record
from evenhand.report.result import Gate, Result
from evenhand.stats.fragility import Fragility
from evenhand.stats.verdicts import Status, Verdict

Basis = Literal["favourable", "adverse"]
RatioInterval = tuple[float | None, float | None, float | None]


class Bounds(Record):
    """The judged ratio's worst cases, over every way of assigning people of unknown group.

    `tipping_point` is the fewest of them who could take it across the margin, if any could.
    """

    low: float
    high: float
    tipping_point: int | None


class SignificantGap(Record):
    """Another group whose rate is significantly better, after adjustment.

    On the `adverse` basis, `ratio` is that group's rate of the bad outcome over this group's, so
    that a low ratio is bad on either basis. `rate` and `against_rate` are of the outcome as given;
    within strata, they are averaged with the weights of the ratio.
    """

    against: list[str]
    basis: Basis
    ratio: float
    ci_low: float | None
    ci_high: float | None
    p_value: float | None
    p_adjusted: float
    shortfall: float
    shortfall_to_reference: float
    bounds: Bounds | None = None
    rate: float | None = None
    against_rate: float | None = None


class Ratio(Record):
    """A judged ratio with its 95% interval."""

    ratio: float | None
    ci_low: float | None
    ci_high: float | None


class ImpactRow(Record):
    """One group against its table's reference. `stats.RateComparison` defines the tests.

    `selected` and `rate` count the outcome as given. Every comparison is of the good outcome,
    which with `adverse` is not being selected. `withdrawn` are among the `undecided`. With
    clusters, the intervals, `p_adjusted` and `detectable` allow for them; the other tests do not.

    Attributes:
        impact_ratio: Of the `favourable_rate`s. `ci_low` and `ci_high` are its score interval.
        below_four_fifths_strict: The plain rule against the highest rate of all.
        z: The two-standard-deviation test, with `z_p`. `z_ir` tests the log ratio.
        p_adjusted: The permutation test's. `p_holm` and `p_benjamini_hochberg` correct Fisher's p.
        verdict: A `disparity` rests on `gap`. The reference has no other verdict.
        adverse_ratio: The reference's rate of the bad outcome over the group's.
        basis: Which of the two ratios was judged.
        small: Under `--min-share`. `underpowered` is under 30 people.
        detectable: The mildest true ratio that would be found with 80% power.
        design_effect: The factor by which clusters raise the variance of the ratio.
        reason: Why a figure is `None`, or a verdict is withheld.
    """

    group: list[str]
    n: int
    selected: int | float
    rate: float
    share: float
    undecided: int
    withdrawn: int | None = None
    impact_ratio: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    below_four_fifths: bool | None = None
    below_four_fifths_strict: bool | None = None
    z: float | None = None
    z_p: float | None = None
    beyond_two_sd: bool | None = None
    z_ir: float | None = None
    fisher_p: float | None = None
    fisher_lower_p: float | None = None
    mid_p: float | None = None
    mid_lower_p: float | None = None
    p_adjusted: float | None = None
    p_holm: float | None = None
    p_benjamini_hochberg: float | None = None
    verdict: Verdict | None = None
    gap: SignificantGap | None = None
    log_ci_low: float | None = None
    log_ci_high: float | None = None
    rate_difference: float | None = None
    cohens_h: float | None = None
    shortfall: float | None = None
    shortfall_to_reference: float | None = None
    favourable_rate: float | None = None
    adverse_ratio: float | None = None
    adverse_ci_low: float | None = None
    adverse_ci_high: float | None = None
    basis: Basis = "favourable"
    fragility: Fragility | None = None
    small: bool = False
    underpowered: bool = False
    detectable: float | None = None
    reason: str | None = None
    tpr: float | None = None
    fpr: float | None = None
    fnr: float | None = None
    precision: float | None = None
    bounds: Bounds | None = None
    design_effect: float | None = None

    @property
    def judged(self) -> RatioInterval:
        """The ratio on which the verdict rests, and its limits."""
        if self.basis == "adverse":
            return self.adverse_ratio, self.adverse_ci_low, self.adverse_ci_high
        return self.impact_ratio, self.ci_low, self.ci_high


class Omission(Record):
    """A group whose selections a table of counts does not supply, nor its `n` if that is `None`.

    With no `group`, these are the people of unknown group.
    """

    group: list[str] | None
    n: int | None


class ImpactTable(Record):
    """`unknown` counts people with a decision whose group is not known on these attributes.

    `tipping_point` of them could put a large group below the margin of another, where none is.
    Under `disparity`, it would take at least that many to lift every group that has one.
    """

    attributes: list[str]
    stratum: dict[str, str] | None
    stage: str | None = None
    reference: list[str] | None
    unknown: int
    unknown_selected: int | float | None
    not_supplied: list[Omission] = Field(default_factory=list)
    tipping_point: int | None = None
    verdict: Verdict | None
    reason: str | None
    rows: list[ImpactRow]

    def row(self, group: list[str] | None) -> ImpactRow:
        return next(row for row in self.rows if row.group == group)


class StratifiedRow(Record):
    """One group against a reference, within strata, as `stats.StratifiedComparison` defines.

    `screened` is the judged ratio without the strata that pass nearly everyone through, where there
    are such strata and the verdict rests on it. `p_value` is Mantel and Haenszel's, `exact_p` the
    multiple-pools test's, and `homogeneity_p` Breslow and Day's. The rest are as in a table's rows.
    """

    attributes: list[str]
    stage: str | None
    group: list[str]
    reference: list[str]
    rate_ratio: float | None
    ci_low: float | None
    ci_high: float | None
    odds_ratio: float | None
    z: float | None
    p_value: float | None
    continuity_p: float | None
    exact_p: float | None
    exact_lower_p: float | None
    homogeneity_p: float | None
    p_adjusted: float | None
    verdict: Verdict | None
    gap: SignificantGap | None
    shortfall: float
    shortfall_to_reference: float
    informative: int
    uninformative: int
    basis: Basis
    adverse_ratio: float | None = None
    adverse_ci_low: float | None = None
    adverse_ci_high: float | None = None
    small: bool
    detectable: float | None
    reason: str | None
    screened: Ratio | None = None
    design_effect: float | None = None

    @property
    def judged(self) -> RatioInterval:
        if self.screened:
            return self.screened.ratio, self.screened.ci_low, self.screened.ci_high
        if self.basis == "adverse":
            return self.adverse_ratio, self.adverse_ci_low, self.adverse_ci_high
        return self.rate_ratio, self.ci_low, self.ci_high


class Strata(Record):
    """An uninformative stratum has only one group, or only one outcome, in every table.

    `pass_through` strata give nearly everyone the same outcome, and are too large for that to be
    chance.
    """

    columns: list[str]
    count: int
    uninformative: int
    pass_through: int = 0


class Comparison(Record):
    """One verdict, with the figures of the pair of groups that it rests on.

    `within` says that the ratio, `z` and the shortfalls combine strata; the counts never do.
    """

    attributes: list[str]
    stage: str | None
    stratum: dict[str, str] | None
    group: list[str]
    against: list[str] | None
    verdict: Verdict
    within: bool = False
    n: int | None = None
    selected: int | float | None = None
    against_n: int | None = None
    against_selected: int | float | None = None
    basis: Basis = "favourable"
    ratio: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    z: float | None = None
    shortfall: float | None = None
    shortfall_to_reference: float | None = None
    p_adjusted: float | None = None


class Stage(Record):
    """One step of a funnel. `n` counts those who reached it and have a decision there."""

    name: str
    n: int
    selected: int
    verdict: Verdict
    tables: list[ImpactTable]
    stratified: list[StratifiedRow]
    stratum_tables: list[ImpactTable] = Field(default_factory=list)


class Contrast(Record):
    """Where two groups are compared, and a rate of each."""

    stage: str | None = None
    stratum: dict[str, str] | None = None
    attributes: list[str] | None = None
    group: list[str] | None = None
    against: list[str] | None = None
    rate: float | None = None
    against_rate: float | None = None


Check = Literal[
    "undecided",
    "cut_misses_stratum",
    "stratum_disparity",
    "stratum_in_doubt",
    "small_group",
    "unknown_group",
    "unknown_stratum",
    "not_supplied",
]


class FailedCheck(Contrast):
    """Something that could hide a disparity, and so stands in the way of a pass.

    The rates are of the outcome as given. For `undecided` they are the shares without a decision;
    for `unknown_group`, `rate` is that of the unknown and `against_rate` that of the known. `low`
    and `high` are how far those people could move the group's ratio.
    """

    check: Check
    low: float | None = None
    high: float | None = None


class Reading(Contrast):
    """The verdict of the same log with another `unit`, or `by` a column that was pooled over."""

    unit: Literal["person", "application"] | None = None
    by: str | None = None
    verdict: Verdict | None


class Category(Record):
    """A row of a Local Law 144 table. `required` is false for a group that is not the rule's.

    A count is `None`, here and in `CategoryTable`, where a table of counts does not supply it.
    """

    group: list[str]
    required: bool
    n: int | None = 0
    selected: int | float | None = 0
    rate: float | None = None
    impact_ratio: float | None = None
    excluded: bool = False


class CategoryTable(Record):
    """`n` counts people of known category, and is the denominator of the 2% exclusion."""

    name: str
    attributes: list[str]
    n: int | None
    unknown: int | None
    reference: list[str] | None
    reference_without_exclusion: list[str] | None
    rows: list[Category]


class LL144Summary(Record):
    """`missing` lists the flags that the rule requires and the user has yet to supply."""

    missing: list[str]
    advised: list[str]
    employer: str | None
    tool: str | None
    positions: str | None
    auditor: str | None
    audit_date: date | None
    first_use_date: date | None
    data_source: str | None
    data_explanation: str | None
    test_data_reason: str | None
    exclusion_justification: str | None
    tables: list[CategoryTable]


class SelectionRule(Record):
    """What counted as being selected. The fields after `adverse` describe a cut in the scores.

    With `fills_blanks_in`, the cut decides only where that column of decisions is blank. With
    `cut_within`, each stratum has its own threshold, and none is given.
    """

    column: str
    rule: Literal["decision", "counts", "median", "cutoff", "top_frac"]
    adverse: bool
    threshold: float | None = None
    median: float | None = None
    tied: int | None = None
    tied_share: float | None = None
    fills_blanks_in: str | None = None
    cut_within: bool = False


class Totals(Record):
    """`left_out` counts people without a decision, by reason.

    `rounded` says that selections were rebuilt from rates which other counts would also fit.
    """

    rows: int
    repeated_rows: int
    n: int
    selected: int | float
    left_out: dict[str, int]
    rounded: bool = False


class LogStep(FlowStep):
    """A step of the flow. For each attribute, its `groups` and `unknown` add up to `rows`.

    In a table of counts, rows have no groups, and the step from rows to people has no `left_out`.
    """

    left_out: int | None
    groups: dict[str, dict[str, int]]
    unknown: dict[str, int]


class RuleCheck(Record):
    """Whether a rule finds any group below four-fifths, and how often it would by chance."""

    any_below: bool | None
    chance: float | None


class FourFifths(RuleCheck):
    """The plain rule as the tables show it, and two other readings.

    `strict` compares with the highest rate of all; `large_groups` leaves out small groups.
    """

    strict: RuleCheck
    large_groups: RuleCheck


class Method(Record):
    """How the log was tested.

    Attributes:
        critical_z: The lowest of the tables' critical values.
        n_to_settle: About how many people would put the ratios seen within the margin; or, if one
            is below it, would do so if all rates were equal.
        clusters: For each column by which decisions were clustered, the independent units.
    """

    test: str
    interval: str
    margin: float
    alpha: float
    min_share: float
    n_resamples: int
    critical_z: float | None
    n_to_settle: int | None
    clusters: dict[str, int] = Field(default_factory=dict)


class IntervalEstimate(Record):
    """An estimate with its 95% interval."""

    estimate: float
    ci_low: float
    ci_high: float


class Proportion(IntervalEstimate):
    """`count` of `n`. People tied at a cut can make either fractional."""

    count: int | float
    n: int | float


class Distribution(Record):
    """`n` people have a score, and `missing` more have none."""

    n: int
    missing: int
    mean: float | None = None
    sd: float | None = None
    min: float | None = None
    p10: float | None = None
    p25: float | None = None
    median: float | None = None
    p75: float | None = None
    p90: float | None = None
    max: float | None = None


class ScoreRow(Distribution):
    """One group less the reference. The interval is of `cohens_d`; the test is Welch's."""

    group: list[str]
    mean_difference: float | None = None
    cohens_d: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = None


class ScoreTable(Record):
    """`unknown` counts people with a score whose group is not known on these attributes."""

    attributes: list[str]
    reference: list[str] | None
    unknown: int
    rows: list[ScoreRow]


class SweepRow(Record):
    """`rate` is of being selected. The comparisons are of the good outcome, as in `ImpactRow`."""

    group: list[str]
    rate: float
    impact_ratio: float | None
    rate_difference: float
    small: bool


class SweepPoint(Record):
    """One table if the top `invite_rate` of scores, down to `threshold`, were selected."""

    attributes: list[str]
    invite_rate: float
    selected: int
    threshold: float
    tied_share: float
    reference: list[str]
    rows: list[SweepRow]


class Selection(Record):
    """A way of selecting among those with a score, and its lowest ratio for a large group.

    `cutoff` selects scores at or above it, and is `None` for the decisions as they were made.
    The changes are from those decisions. `clears_four_fifths` is so whatever the margin.
    """

    cutoff: float | None
    selected: int | float
    rate: float
    selected_change: int | float
    accuracy: float | None
    accuracy_change: float | None
    clears_four_fifths: bool
    attributes: list[str]
    group: list[str]
    reference: list[str]
    impact_ratio: float
    ci_low: float
    ci_high: float


class Alternatives(Record):
    """The nearest cutoffs at which every large group of every table clears the margin.

    A `stricter` one gives fewer people the good outcome. `reason` says why none was sought.
    """

    current: Selection | None = None
    stricter: Selection | None = None
    looser: Selection | None = None
    reason: str | None = None


class Scores(Record):
    """`undecided` counts people who have a score but no decision, and so are left out."""

    column: str
    overall: Distribution
    undecided: int
    tables: list[ScoreTable]
    sweep: list[SweepPoint]
    alternatives: Alternatives


class RateGap(IntervalEstimate):
    """A group's rate less another's. The verdict is exploratory."""

    p_value: float | None
    p_adjusted: float | None
    verdict: Verdict


class Calibration(Record):
    """Of the `n` people with a label and a score. `reason` says why no line was fitted."""

    n: int
    mean_score: float
    base_rate: float
    brier_score: float
    slope: IntervalEstimate | None
    intercept: IntervalEstimate | None
    reason: str | None


class Errors(Record):
    """Decisions against labels, for `n` people. Another `missing` have no label.

    `tpr` and `fpr` are the shares selected among labels of yes and of no. `precision` is the share
    of yes among the selected, and `base_rate` among everyone.
    """

    n: int
    missing: int
    base_rate: Proportion | None
    tpr: Proportion | None
    fpr: Proportion | None
    fnr: Proportion | None
    tnr: Proportion | None
    precision: Proportion | None
    negative_predictive_value: Proportion | None
    accuracy: Proportion | None
    calibration: Calibration | None
    reason: str | None


class ErrorRow(Errors):
    """Gaps to the table's `reference` and `largest`, by name, where both groups have the rate."""

    group: list[str]
    gaps: dict[str, RateGap]
    gaps_to_largest: dict[str, RateGap]


class ErrorTable(Record):
    """`largest` is a second reference, unless the user named the first or it is the largest."""

    attributes: list[str]
    reference: list[str] | None
    largest: list[str] | None
    unknown: int
    rows: list[ErrorRow]


class ErrorRates(Record):
    """`comparisons` is the size of the family; `calibration_reason` says why there is none."""

    column: str
    margin: float
    comparisons: int
    overall: Errors
    tables: list[ErrorTable]
    calibration_reason: str | None


class ProxyRow(Record):
    """A numeric feature in one group. `correlation` is with being in it rather than another.

    `standardised_difference` is over the standard deviation of all groups together.
    """

    group: list[str]
    n: int
    mean: float
    mean_difference: float | None
    standardised_difference: float | None
    correlation: float | None


class Proxy(Record):
    """One feature against one attribute, for `n` people.

    Left out are `unknown`, whose group is not known, and `missing`, who lack only the feature.
    """

    feature: str
    attribute: str
    measure: Literal["correlation_ratio", "cramers_v"]
    strength: float | None
    n: int
    missing: int
    unknown: int
    reference: list[str] | None
    rows: list[ProxyRow]
    reason: str | None


class Proxies(Record):
    """Strongest first."""

    features: list[Proxy]


class FlipRates(Record):
    """Each rate is over all `n` people with both decisions. `missing` lack the second."""

    n: int
    missing: int
    flips: int | float
    flip_rate: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    reject_to_invite_rate: float | None = None
    invite_to_reject_rate: float | None = None


class FlipRow(FlipRates):
    group: list[str]


class FlipTable(Record):
    attributes: list[str]
    unknown: int
    rows: list[FlipRow]


class Flips(Record):
    column: str
    overall: FlipRates
    tables: list[FlipTable]


class AdjustmentStep(Record):
    """The judged figure once `control` has joined those before it; `None` is no control."""

    control: str | None
    estimate: float | None
    ci_low: float | None
    ci_high: float | None


class AdjustedRow(Record):
    """One group against another, by regression.

    The means are rates of the outcome as given, or amounts. As in `ImpactRow`, `rate_ratio`,
    `odds_ratio` and a difference of rates are of the good outcome. There is no odds ratio under
    separation, or with under 20 people for each intercept, which biases it. A group gets a second
    row if it has a clearer disparity against another, or is unresolved against the best treated.

    Attributes:
        n: The group's people in the regression.
        raw_estimate: The judged figure with no control or stratum, among all who have an outcome.
        ci_low: With `ci_high`, the limits of the rate ratio, or of the difference for an amount.
        relative_difference: An amount's difference over the reference's raw mean.
        standard_error: Of the log odds ratio, or of an amount's difference.
        margin: For an amount, the difference that matters either way.
        overlap: The share who have counterparts with like controls in the other group.
        missing_share: Of the group that lacks most controls or amounts.
    """

    attributes: list[str]
    stratum: dict[str, str] | None
    group: list[str]
    reference: list[str]
    n: int
    reference_n: int
    raw_mean: float | None
    raw_reference_mean: float | None
    raw_estimate: float | None
    mean: float | None
    reference_mean: float | None
    odds_ratio: float | None = None
    odds_ci_low: float | None = None
    odds_ci_high: float | None = None
    rate_ratio: float | None = None
    difference: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    difference_ci_low: float | None = None
    difference_ci_high: float | None = None
    relative_difference: float | None = None
    standard_error: float | None = None
    basis: Basis
    adverse_ratio: float | None = None
    adverse_ci_low: float | None = None
    adverse_ci_high: float | None = None
    margin: float | None = None
    p_value: float | None
    p_adjusted: float | None
    verdict: Verdict
    reason: str | None
    small: bool
    overlap: float | None
    missing_share: float
    detectable: float | None
    steps: list[AdjustmentStep]

    @property
    def judged(self) -> RatioInterval:
        """The figure on which the verdict rests, and its limits."""
        if self.basis == "adverse":
            return self.adverse_ratio, self.adverse_ci_low, self.adverse_ci_high
        estimate = self.rate_ratio if self.margin is None else self.difference
        return estimate, self.ci_low, self.ci_high


class ControlSummary(Record):
    """How a control entered. `proxy_strength` is, by attribute, as `Proxy.strength`."""

    name: str
    form: Literal["categories", "spline", "line"]
    levels: int | None
    knots: list[float]
    missing: int
    redundant: bool
    proxy_strength: dict[str, float | None]


class Adjustment(Record):
    """What `adjusted` rests on: `n` people, without the `missing` who lack a control.

    Attributes:
        pass_through: People in strata that pass nearly everyone, over whom no rate is averaged.
        sampled_steps: Whether the steps before the last were fitted to a sample.
        raw_verdict: What the same log gives with no controls; `None` for an amount.
        strata: Each stratum's own comparisons.
    """

    amount: str | None
    controls: list[ControlSummary]
    n: int
    missing: int
    pass_through: int
    sampled_steps: bool
    raw_verdict: Verdict | None
    strata: list[AdjustedRow]


class PeriodRatio(Ratio):
    """A group's judged ratio to the whole log's reference: within strata, if there are any."""

    condition: str
    reference: str


class Period(Record):
    """One month, quarter or year. Its tables are pooled, and have no verdicts."""

    period: str
    tables: list[ImpactTable]
    ratios: list[PeriodRatio]


class AuditFigures(Record):
    """Everything that an audit measures and saves.

    Attributes:
        demographics: Where the groups came from.
        tables: Pooled, and then each stratum's. With strata or controls, the pooled ones have no
            verdicts. For an amount, they give each group's share above the median.
        choices: What was recognised, merged or assumed in reading the log.
        assumptions: Those of them on which the answer rests. They end the headline's lead.
        labels: For each attribute, what each spelling was read as; `None` is unknown.
        changes: Between periods, and to the second decisions of `--counterfactual`. `status` is
            that of them all.
    """

    verdict: Verdict | None
    demographics: Literal["reported", "synthetic", "inferred"]
    outcome: SelectionRule
    totals: Totals
    tables: list[ImpactTable]
    four_fifths: FourFifths
    method: Method
    choices: list[str]
    assumptions: list[str] = Field(default_factory=list)
    labels: dict[str, dict[str, str | None]]
    flow: list[LogStep] = Field(default_factory=list)
    strata: Strata | None = None
    stratified: list[StratifiedRow] = Field(default_factory=list)
    stages: list[Stage] = Field(default_factory=list)
    failed_checks: list[FailedCheck] = Field(default_factory=list)
    readings: list[Reading] = Field(default_factory=list)
    scores: Scores | None = None
    error_rates: ErrorRates | None = None
    proxies: Proxies | None = None
    flips: Flips | None = None
    periods: list[Period] = Field(default_factory=list)
    counterfactual_tables: list[ImpactTable] = Field(default_factory=list)
    changes: list[Change] = Field(default_factory=list)
    status: Status | None = None
    ll144: LL144Summary | None = None
    adjusted: list[AdjustedRow] = Field(default_factory=list)
    adjustment: Adjustment | None = None

    def whole_log_tables(self) -> list[ImpactTable]:
        return [table for table in self.tables if table.stratum is None]

    def primary_tables(self) -> list[ImpactTable]:
        """Those of the whole log, then those of each stage."""
        return [*self.whole_log_tables(), *(t for stage in self.stages for t in stage.tables)]

    def stratum_tables(self) -> list[ImpactTable]:
        """Each stratum's own: from end to end, then at each stage."""
        whole = [table for table in self.tables if table.stratum]
        return [*whole, *(table for stage in self.stages for table in stage.stratum_tables)]

    def all_stratified(self) -> list[StratifiedRow]:
        """Those of the whole log, then those of each stage."""
        return [*self.stratified, *(row for stage in self.stages for row in stage.stratified)]

    def has_diagnostics(self) -> bool:
        return any((self.scores, self.error_rates, self.proxies, self.flips))


@dataclass(frozen=True, slots=True)
class Diagnostics:
    """The diagnostics that a log's columns allow. `tables` are its own, with error rates added."""

    tables: list[ImpactTable]
    warnings: list[str] = field(default_factory=list)
    scores: Scores | None = None
    error_rates: ErrorRates | None = None
    proxies: Proxies | None = None
    flips: Flips | None = None


class PoolingEffect(Record):
    """Simpson's paradox: what pooling the strata does to the gap that `row` finds within them."""

    row: StratifiedRow
    effect: Literal["reverses", "hides", "exaggerates"]
    pooled_ratio: float


class AuditAnalysis(AuditFigures):
    """The figures, and what a result keeps only as sentences of its headline and warnings.

    Attributes:
        heterogeneous: Comparisons whose gap differs among strata, with their adjusted p-values.
        critical_z: Of each table, by its stage and attributes.
        settles_as_seen: Whether `n_to_settle` takes the ratios seen for the true ones.
        pooled_over: Columns named like jobs or sites, where there are no strata.
        withheld: What took the verdict away: a failed check, or another reading of the log.
    """

    options: AuditOptions
    heterogeneous: list[tuple[StratifiedRow, float]]
    pooling_effects: list[PoolingEffect]
    diagnostic_warnings: list[str]
    critical_z: dict[tuple[str | None, ...], float]
    settles_as_seen: bool
    pooled_over: list[str]
    withheld: Literal["check", "unit", "pooling", "rounding", "period"] | None = None


class AuditResult(AuditFigures, Result):
    """Adverse impact in a log of decisions. `AuditFigures` defines its fields.

    `key_points` are the lines of the headline that a report sets beside the first.
    """

    kind: str = "audit"
    key_points: list[str] | None = None

    def fails(self, gate: Gate) -> bool:
        if gate == "worse" and self.status:
            return self.status == "worse" or self.verdict == "invalid"
        return super().fails(gate)
