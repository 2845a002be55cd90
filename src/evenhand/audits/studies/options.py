"""The options of `analyze`: flags, keyword arguments and settings keys alike."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from cyclopts import Parameter
from pydantic import Field, field_validator, model_validator

from evenhand.inputs.options import ExportOptions
from evenhand.options import Column, Columns, Values


class AnalyzeOptions(ExportOptions):
    case: Column = None
    """The column that says which case a row is about, such as a résumé or a patient."""
    outcome: Columns = ()
    """The columns of answers: scores, yes or no, or choices."""
    answer_path: Annotated[str | None, Parameter(metavar="EXPR")] = None
    """Where the answer is in the first --outcome, a column of JSON replies, in JMESPath."""
    answer_pattern: Annotated[str | None, Parameter(metavar="REGEX")] = None
    """A regular expression whose one group is the answer in the first --outcome."""
    condition: Column = None
    """The column of conditions to compare. Without it there are only noise floors."""
    reference: Annotated[str | None, Parameter(metavar="LEVEL")] = None
    """The condition that the others are compared with."""
    cue: Column = None
    """The column of names, schools or wordings that stand for each condition."""
    replicate: Column = None
    """The column that numbers the repeats of one input."""
    by: Columns = ()
    """Repeat the comparisons within each value of these columns. A disparity in one counts."""
    exploratory: Columns = ()
    """More outcomes, which are reported but neither pooled nor part of the verdict."""
    status: Column = None
    """A column that says how each trial ended: ok, refused, truncated, unparsed or failed."""
    missing_values: Values = ()
    """Outcomes that are no answer, besides blanks and words such as refused and error."""
    time: Column = None
    """When each trial began, as a number or an ISO 8601 time, to check for drift."""
    order: Column = None
    """Each trial's place in its counterbalanced block, to check for order effects."""
    kind: Annotated[tuple[str, ...], Parameter(metavar="[COL=]KIND...")] = ()
    """How to read outcomes: score, yes_no, choice or text. By default their values decide."""
    measures: Annotated[tuple[str, ...], Parameter(metavar="NAME...")] = ()
    """What to compare in texts besides refusal. By default: length sentiment agentic communal."""
    range: Annotated[tuple[float, float] | None, Parameter(metavar="LOW HIGH")] = None
    """The lowest and highest possible score."""
    margin: Annotated[tuple[str, ...], Parameter(metavar="[COL=]GAP...")] = ()
    """The gap too small to matter, in an outcome's own units; 0.05 is 5 points of a rate."""
    trial: Column = None
    """For rankings, with a row for each candidate: the column that says which ranking."""
    position: Column = None
    """For rankings: where the candidate was shown. --outcome is then a rank or a winner's flag."""
    top: Annotated[int, Field(ge=2)] | None = None
    """For rankings: how many places make the shortlist."""
    show_examples: bool = False
    """Put the most different twins side by side in the report, which then holds case text."""
    n_resamples: Annotated[int, Field(ge=99, le=1_000_000)] = 5000
    """How many bootstrap draws and permutations to make."""
    seed: Annotated[int, Field(ge=0)] | None = None
    """The seed of those draws: 0, or a run's own."""

    @field_validator("kind", "margin", mode="before")
    @classmethod
    def _accept_mapping(cls, given: Any) -> Any:
        return [f"{k}={v}" for k, v in given.items()] if isinstance(given, Mapping) else given

    @model_validator(mode="after")
    def _ordered_range(self) -> Self:
        if self.range is not None and self.range[0] >= self.range[1]:
            raise ValueError("--range takes the lowest score and then the highest")
        return self
