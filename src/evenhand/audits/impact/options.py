"""The options of an audit: flags, keyword arguments and settings keys alike."""

import re
from collections.abc import Mapping
from datetime import date
from itertools import combinations
from typing import Annotated, Any, Literal, Self

from cyclopts import Group, Parameter
from pydantic import Field, field_validator, model_validator

from evenhand.inputs.options import ExportOptions
from evenhand.options import Column, Columns, Values, flag
from evenhand.vocabulary.words import same_key

AMOUNT_MARGIN = 0.95
_EXCLUSIVE = (
    ("cutoff", "top_frac"),
    ("count", "applicants", "id"),
    ("applicants", "score"),
    ("applicants", "selected_values"),
    *(("not_selected_values", name) for name in ("applicants", "rate", "amount")),
    ("applicants", "cutoff"),
    ("applicants", "top_frac"),
    *(("rate", name) for name in ("count", "id", "score", "selected_values", "stages")),
    *(("rate", name) for name in ("cutoff", "top_frac", "label", "features", "counterfactual")),
    *(("rate", name) for name in ("synthetic_groups", "adjust_for", "amount", "period")),
    ("selected", "cutoff"),
    ("selected", "top_frac"),
    ("selected_values", "cutoff"),
    ("selected_values", "top_frac"),
    ("group", "synthetic_groups"),
    *(("applicants", name) for name in ("stages", "label", "features", "counterfactual")),
    *(("stages", name) for name in ("cutoff", "top_frac", "adverse", "standard")),
    ("cut_within", "cutoff"),
    *(("period", name) for name in ("standard", "min_cell")),
    ("standard", "cut_within"),
    ("standard", "reference"),
    ("standard", "adverse"),
    ("standard", "keep_labels"),
    *(("adjust_for", name) for name in ("stages", "standard", "period")),
    *(
        ("amount", name)
        for name in (
            *("selected", "selected_values", "undecided_values", "score", "cutoff", "top_frac"),
            *("cut_within", "applicants", "label", "features", "counterfactual"),
            *("stages", "standard", "period"),
        )
    ),
    ("name", "first_name"),
    ("name", "last_name"),
    ("zip", "tract"),
)


_GROUPS = Parameter(group=Group("Groups", sort_key=-1))
_SUMMARY = Parameter(group=Group("Local Law 144 summary", sort_key=3))


class LogOptions(ExportOptions):
    """What any audit of a log takes, wherever its groups come from."""

    selected: Column = None
    """The column of decisions; with --applicants, of how many were selected."""
    selected_values: Values = ()
    """The decisions that count as selected. Other decided values count as not selected."""
    not_selected_values: Values = ()
    """The decisions that count as not selected, even `(blank)`. With --selected-values, one in
    neither list then stops the audit."""
    undecided_values: Values = ()
    """Decisions to leave out and count, besides blank, pending and withdrawn ones."""
    score: Column = None
    """A column of scores. Without --selected, those above the median count as selected."""
    cutoff: float | None = None
    """Count scores at or above this as selected."""
    top_frac: Annotated[float, Field(gt=0, lt=1)] | None = None
    """Count this top fraction of scores as selected, such as 0.3."""
    cut_within: bool = False
    """Take the median or the top fraction in each stratum of --by, not over the whole log."""
    adverse: bool = False
    """Being selected is bad, as with a fraud flag."""
    count: Column = None
    """A column that says how many people each row stands for."""
    applicants: Column = None
    """In a table of counts, the column of how many applied."""
    rate: Column = None
    """In a published table, the column of selection rates, from which counts are rebuilt."""
    id: Column = None
    """A column that identifies a person, who is then counted once."""
    unit: Literal["person", "application"] | None = None
    """With --id, count people or their applications. Unless you choose, the two must agree."""
    clustered_by: Column = None
    """A column such as site or recruiter, within which decisions may be alike."""
    margin: Annotated[float, Field(gt=0, lt=1)] = 0.8
    """The impact ratio below which a gap matters. The plain four-fifths rule stays at 0.8."""
    reference: Annotated[tuple[str, ...], Parameter(metavar="COL=VALUE...")] = ()
    """Compare with this group, not with the one selected most often."""
    min_share: Annotated[float, Field(ge=0, lt=1)] = 0.02
    """The share of a table that a group needs to be its reference."""
    by: Columns = ()
    """Compare people only within the same job, site or period, and combine the results."""
    n_resamples: Annotated[int, Field(ge=999, le=10_000_000)] = 9999
    """Reshuffles in the permutation test; ten times as many if a p-value is near 0.05."""
    seed: Annotated[int, Field(ge=0)] = 0
    """The same input and seed give the same numbers."""

    @field_validator("reference", "bands", "map", mode="before", check_fields=False)
    @classmethod
    def _accept_mappings(cls, given: Any) -> Any:
        """Python and TOML can say `{"sex": "Male"}` where the command line says `sex=Male`."""
        if not isinstance(given, Mapping):
            return given
        entries: list[str] = []
        for column, value in given.items():
            if isinstance(value, Mapping):
                entries += [
                    f"{column}:{old}={'' if new is None else new}" for old, new in value.items()
                ]
            else:
                many = isinstance(value, list | tuple)
                entries.append(f"{column}={','.join(str(v) for v in value) if many else value}")
        return entries

    @field_validator("reference", "bands", check_fields=False)
    @classmethod
    def _name_a_column(cls, entries: tuple[str, ...]) -> tuple[str, ...]:
        for entry in entries:
            if "=" not in entry:
                raise ValueError(f"{entry!r} needs a column, as in sex=Male or age=40")
        return entries

    @field_validator("map", check_fields=False)
    @classmethod
    def _name_column_label_and_group(cls, entries: tuple[str, ...]) -> tuple[str, ...]:
        for entry in entries:
            if "=" not in entry.partition(":")[2]:
                raise ValueError(f"write {entry!r} as COL:LABEL=GROUP, as in sex:1=Male")
        return entries

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        for names in _EXCLUSIVE:
            for pair in combinations(names, 2):
                if all(self.is_set(name) for name in pair):
                    raise ValueError(f"Give {flag(pair[0])} or {flag(pair[1])}, not both")
        rejected = set(map(same_key, self.not_selected_values))
        for name in ("selected_values", "undecided_values"):
            if both := [value for value in getattr(self, name) if same_key(value) in rejected]:
                raise ValueError(f"{both[0]!r} is in both {flag(name)} and --not-selected-values")
        return self

    def layouts(self) -> tuple[str, ...]:
        return ("memo", "public") if self.is_set("standard") else ("memo",)

    def is_set(self, name: str) -> bool:
        value = getattr(self, name, None)
        return value is not None and value is not False and value != ()


class AuditOptions(LogOptions):
    group: Annotated[Columns, _GROUPS] = ()
    """Columns of group membership, such as sex and race."""
    map: Annotated[tuple[str, ...], Parameter(metavar="COL:LABEL=GROUP..."), _GROUPS] = ()
    """Read a label as another group, or as `unknown`."""
    bands: Annotated[tuple[str, ...], Parameter(metavar="COL=EDGES..."), _GROUPS] = ()
    """Band a column of numbers, as in age=40 or age=25,40,55."""
    keep_labels: Annotated[bool, _GROUPS] = False
    """Keep the file's own labels in place of the EEO-1 names."""
    synthetic_groups: Annotated[bool, _GROUPS] = False
    """Assign balanced fake groups, to exercise a pipeline that has no demographics."""
    stages: Annotated[tuple[str, ...], Parameter(metavar="STAGE...")] = ()
    """A funnel, in order: a column of decisions per stage, or one column and then its stages."""
    adjust_for: Columns = ()
    """Judge the gap that remains among people alike in these columns, such as qualifications."""
    amount: Column = None
    """Audit a column of pay, prices or other amounts. --margin is then 0.95: a gap of 5%."""
    label: Column = None
    """A yes/no column of what was true of each person, for error rates."""
    features: Columns = ()
    """Columns to test as proxies for group membership."""
    counterfactual: Column = None
    """A second column of decisions, made by another model or after a name was swapped."""
    period: Literal["month", "quarter", "year"] | None = None
    """Give the ratios of each such period of --date, and test whether they changed."""
    min_cell: Annotated[int, Field(ge=2)] | None = None
    """Hide the figures of groups with fewer people, and whatever would give them away."""
    standard: Annotated[Literal["ll144"] | None, _SUMMARY] = None
    """Write the summary that New York City's Local Law 144 requires."""
    employer: Annotated[str | None, _SUMMARY] = None
    """The employer or employment agency."""
    tool: Annotated[str | None, _SUMMARY] = None
    """The name of the automated tool."""
    positions: Annotated[str | None, _SUMMARY] = None
    """The positions that the tool was used for."""
    auditor: Annotated[str | None, _SUMMARY] = None
    """The independent auditor."""
    audit_date: Annotated[date | None, _SUMMARY] = None
    """The date of this audit, as 2026-03-31."""
    first_use_date: Annotated[date | None, _SUMMARY] = None
    """The date on which the employer began using the tool."""
    data_source: Annotated[str | None, _SUMMARY] = None
    """Where the data came from."""
    data_explanation: Annotated[str | None, _SUMMARY] = None
    """What the data cover: the period, the people and the decision."""
    test_data_reason: Annotated[str | None, _SUMMARY] = None
    """For test data: why historical data was not used, and how this was made."""
    exclusion_justification: Annotated[str | None, _SUMMARY] = None
    """Why categories under --min-share are left out of the impact ratios."""

    @model_validator(mode="before")
    @classmethod
    def _margin_of_an_amount(cls, given: Any) -> Any:
        is_amount = isinstance(given, Mapping) and given.get("amount")
        return {"margin": AMOUNT_MARGIN, **given} if is_amount else given

    @model_validator(mode="after")
    def _refuse_unsound_regressions(self) -> Self:
        if self.amount and self.margin <= 0.5:
            raise ValueError("With --amount, --margin is a ratio: for a gap of 5%, give 0.95")
        if (self.amount or self.adjust_for) and self.unit == "person":
            raise ValueError(
                "A regression counts each row, and clusters those of one id. Leave out --unit "
                "person, or keep one row for each person"
            )
        return self

    @field_validator("audit_date", "first_use_date", mode="before")
    @classmethod
    def _year_first(cls, given: Any) -> Any:
        if isinstance(given, str) and not re.match(r"\d{4}-\d\d-\d\d", given):
            raise ValueError(f"write {given!r} as year, month and day, as in 2026-03-31")
        return given
