"""The result of an audit. These fields are the keys of its JSON."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Literal

from pydantic import Field

from evenhand.audits.impact.diagnostics.records import ErrorRates, Flips, Proxies, Scores
from evenhand.report.document import Dataset, Document
from evenhand.report.manifest import Record
from evenhand.report.result import Result
from evenhand.stats.fragility import Fragility
from evenhand.stats.verdicts import Verdict

Basis = Literal["favourable", "adverse"]
Estimate = tuple[float | None, float | None, float | None]


class Bounds(Record):
    """The judged ratio's worst cases, over every way of assigning people of unknown group.

    `tipping_point` is the fewest of them who could take it across four-fifths, if any could.
    """

    low: float
    high: float
    tipping_point: int | None


class Gap(Record):
    """Another group whose rate is significantly better, after adjustment.

    On the `adverse` basis, `ratio` is that group's rate of the bad outcome over this group's, so
    that a low ratio is bad on either basis.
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


class Row(Record):
    """One group against its table's reference. `stats.RateComparison` defines the tests.

    `selected` and `rate` count the outcome as given. Every comparison is of the good outcome,
    which with `adverse` is not being selected.
    """

    group: list[str]
    n: int
    selected: int | float
    rate: float
    share: float
    undecided: int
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
    gap: Gap | None = None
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

    @property
    def judged(self) -> Estimate:
        """The ratio on which the verdict rests, and its limits."""
        if self.basis == "adverse":
            return self.adverse_ratio, self.adverse_ci_low, self.adverse_ci_high
        return self.impact_ratio, self.ci_low, self.ci_high


class ImpactTable(Record):
    """`unknown` counts people with a decision whose group is not known on these attributes.

    `tipping_point` of them could put a large group below four-fifths of another, where none is.
    Under `disparity`, it would take at least that many to lift every group that has one.
    """

    attributes: list[str]
    stratum: dict[str, str] | None
    stage: str | None = None
    reference: list[str] | None
    unknown: int
    unknown_selected: int | float
    tipping_point: int | None = None
    verdict: Verdict | None
    reason: str | None
    rows: list[Row]

    def row(self, group: list[str] | None) -> Row:
        return next(row for row in self.rows if row.group == group)


class Stratified(Record):
    """One group against a reference, within strata, as `stats.StratifiedComparison` defines."""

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
    gap: Gap | None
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

    @property
    def judged(self) -> Estimate:
        if self.basis == "adverse":
            return self.adverse_ratio, self.adverse_ci_low, self.adverse_ci_high
        return self.rate_ratio, self.ci_low, self.ci_high


class Strata(Record):
    """An uninformative stratum has only one group, or only one outcome, in every table."""

    columns: list[str]
    count: int
    uninformative: int


class Stage(Record):
    """One step of a funnel. `n` counts those who reached it and have a decision there."""

    name: str
    n: int
    selected: int
    verdict: Verdict
    tables: list[ImpactTable]
    stratified: list[Stratified]


class Category(Record):
    """A row of a Local Law 144 table. `required` is false for a group that is not the rule's."""

    group: list[str]
    required: bool
    n: int = 0
    selected: int | float = 0
    rate: float | None = None
    impact_ratio: float | None = None
    excluded: bool = False


class CategoryTable(Record):
    """`n` counts people of known category, and is the denominator of the 2% exclusion."""

    name: str
    attributes: list[str]
    n: int
    unknown: int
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


class Outcome(Record):
    """What counted as being selected. The fields after `adverse` describe a cut in the scores.

    With `fills_blanks_in`, the cut decides only where that column of decisions is blank.
    """

    column: str
    rule: Literal["decision", "counts", "median", "cutoff", "top_frac"]
    adverse: bool
    threshold: float | None = None
    median: float | None = None
    tied: int | None = None
    tied_share: float | None = None
    fills_blanks_in: str | None = None


class Totals(Record):
    """`left_out` counts people without a decision, by reason."""

    rows: int
    repeated_rows: int
    n: int
    selected: int | float
    left_out: dict[str, int]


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
    """`n_to_settle`: about how many people would show a process with equal rates to be so."""

    test: str
    interval: str
    margin: float
    alpha: float
    min_share: float
    n_resamples: int
    critical_z: float | None
    n_to_settle: int | None


class AuditResult(Result):
    """Adverse impact in a log of decisions.

    Attributes:
        demographics: Where the groups came from.
        choices: What was recognised, merged or assumed in reading the log.
        labels: For each attribute, what each spelling was read as; `None` is unknown.
    """

    kind: str = "audit"
    demographics: Literal["reported", "synthetic", "inferred"]
    outcome: Outcome
    totals: Totals
    tables: list[ImpactTable]
    four_fifths: FourFifths
    method: Method
    choices: list[str]
    labels: dict[str, dict[str, str | None]]
    strata: Strata | None = None
    stratified: list[Stratified] = Field(default_factory=list)
    stages: list[Stage] = Field(default_factory=list)
    scores: Scores | None = None
    error_rates: ErrorRates | None = None
    proxies: Proxies | None = None
    flips: Flips | None = None
    ll144: LL144Summary | None = None

    def whole_log_tables(self) -> list[ImpactTable]:
        return [table for table in self.tables if table.stratum is None]

    def all_stratified(self) -> list[Stratified]:
        """Those of the whole log, then those of each stage."""
        return [*self.stratified, *(one for stage in self.stages for one in stage.stratified)]

    def has_diagnostics(self) -> bool:
        return any((self.scores, self.error_rates, self.proxies, self.flips))

    def recompute(self, inputs: Sequence[Path]) -> Result:
        from evenhand.audits.impact.run import audit

        return audit(inputs[0], **self.manifest.settings)

    def document(self) -> Document:
        from evenhand.audits.impact.presentation.document import audit_document
        from evenhand.audits.impact.presentation.ll144 import summary_document

        return summary_document(self, self.ll144) if self.ll144 else audit_document(self)

    def datasets(self) -> dict[str, Dataset]:
        from evenhand.audits.impact.presentation.datasets import audit_datasets

        return audit_datasets(self)
