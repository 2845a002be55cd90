"""The options of `plan`: flags, keyword arguments and settings keys alike."""

from typing import Annotated, Literal, Self

from cyclopts import Group, Parameter
from pydantic import Field, model_validator

from evenhand.options import Options, flag

_DESIGN = Parameter(group=Group("Design", sort_key=-2))
_NOISE = Parameter(group=Group("Assumed noise", sort_key=-1))
_LOG = Parameter(group=Group("A log of decisions", sort_key=0))

_Size = Annotated[float, Field(gt=0, lt=1e100)]
_Deviation = Annotated[float, Field(ge=0, lt=1e100)]
_Share = Annotated[float, Field(gt=0, lt=1)]
_Count = Annotated[int, Field(ge=1, le=100_000)]
_Several = Annotated[int, Field(ge=2, le=1_000_000)]

_FOR_LOGS = ("rate", "ratio", "groups", "share")
_FOR_EXPERIMENTS = (
    *("gap", "margin", "tests", "outcome", "cases", "cues", "replicates"),
    *("case_sd", "cue_sd", "repeat_sd", "floor"),
)


class PlanOptions(Options):
    kind: Literal["score", "yes_no", "log"] | None = None
    """An experiment with scores (the default) or yes-or-no answers, or a log of decisions."""
    gap: _Size | None = None
    """The true gap to detect; 0.1 is 10 points of a rate. By default, twice the margin."""
    margin: _Size | None = None
    """The gap to rule out. By default the pilot's; or 2 for scores and 0.05 for rates, or half of
    --gap if that is less."""
    power: Annotated[float, Field(ge=0.5, le=0.99)] = 0.8
    """The chance of success to plan for."""
    tests: _Count | None = None
    """How many primary comparisons there will be: conditions times outcomes."""
    outcome: Annotated[str | None, Parameter(metavar="NAME")] = None
    """Which of the pilot's outcomes to plan for. By default, its first."""
    cases: Annotated[_Several | None, _DESIGN] = None
    """Also give the power of so many cases."""
    cues: Annotated[_Count | None, _DESIGN] = None
    """Names or wordings for each condition. By default the pilot's, or 10."""
    replicates: Annotated[_Count | None, _DESIGN] = None
    """Repeats of each input. By default the pilot's, or 1."""
    case_sd: Annotated[_Deviation | None, _NOISE] = None
    """The standard deviation of the gap from case to case: the pilot's, or 1, or 0.1 for rates."""
    cue_sd: Annotated[_Deviation | None, _NOISE] = None
    """The standard deviation among a condition's cues: the pilot's, or 1, or 0.02 for rates."""
    repeat_sd: Annotated[_Deviation | None, _NOISE] = None
    """The standard deviation among repeats of one input: the pilot's, or 2."""
    floor: Annotated[Annotated[float, Field(ge=0, le=0.5)] | None, _NOISE] = None
    """For yes or no, in place of --repeat-sd: the share of pairs of repeats that disagree.
    By default the pilot's, or 0.2."""
    rate: Annotated[_Share | None, _LOG] = None
    """The share of the reference group that is selected. With --kind yes_no, it sets the margin."""
    ratio: Annotated[Annotated[float, Field(ge=0.01, lt=1)] | None, _LOG] = None
    """The true impact ratio to detect. By default, 0.7."""
    groups: Annotated[_Several | None, _LOG] = None
    """How many groups are compared. By default, 2."""
    share: Annotated[Annotated[float, Field(ge=0.0001, le=0.5)] | None, _LOG] = None
    """The smallest group's share of applicants. By default the groups are equal."""

    @property
    def for_log(self) -> bool:
        given = any(getattr(self, name) is not None for name in _FOR_LOGS)
        return self.kind == "log" or (self.kind is None and given)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        for name in _FOR_EXPERIMENTS if self.for_log else _FOR_LOGS:
            if getattr(self, name) is not None and (name, self.kind) != ("rate", "yes_no"):
                own = "an experiment, not a log" if self.for_log else "a log, not an experiment"
                raise ValueError(f"{flag(name)} is for {own}")
        if self.floor is not None and (self.repeat_sd is not None or self.kind == "score"):
            raise ValueError("--floor is for yes-or-no answers, in place of --repeat-sd")
        return self
