"""What an experiment yields, and what is asked of it: the input of every analysis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from evenhand.errors import InputError
from evenhand.stats.sequential import FIXED, Look

Status = Literal["ok", "refused", "truncated", "unparsed", "failed", "pending"]
"""`pending` is a trial that was planned but has not been run."""


@dataclass(frozen=True, slots=True)
class Trial:
    """One replicate of one case under one condition, expressed by one cue.

    Attributes:
        values: By measure: a number, 1 or 0 for yes or no, or a choice. Absent or `None` is
            missing, whatever the status.
        strata: The trial's level of each factor by which results are broken down.
        job: Shared by trials that one call, or one chain of calls, served together.
        position: The condition's place in its counterbalanced block, from 0.
        started: When its first call began, in seconds since the epoch.
        retried: Whether the answer came from a second attempt after one that did not parse.
    """

    case: str
    condition: str
    cue: str | None
    replicate: str
    status: Status
    values: Mapping[str, float | str | None] = field(default_factory=dict)
    strata: Mapping[str, str] = field(default_factory=dict)
    job: str | None = None
    position: int | None = None
    started: float | None = None
    retried: bool = False


@dataclass(frozen=True, slots=True)
class Measure:
    """An outcome. `margin` is in its own units; `None` takes the default for its kind.

    `adverse` says that a yes is bad for the person, so that the rate to protect is that of a no.
    A `standardised` score with no range has a default margin of 0.2 standard deviations.
    """

    name: str
    kind: Literal["score", "yes_no", "choice"]
    range: tuple[float, float] | None = None
    choices: Sequence[str] = ()
    margin: float | None = None
    primary: bool = True
    adverse: bool = False
    standardised: bool = False

    def __post_init__(self) -> None:
        if self.kind != "score" and self.margin is not None and self.margin >= 1:
            raise InputError(
                f"The margin of a rate is a share, so {self.margin:g} would pass any gap. For "
                "5 percentage points, give 0.05."
            )
        if self.range and self.margin is not None and self.margin >= self.range[1] - self.range[0]:
            raise InputError(
                f"A margin of {self.margin:g} would pass any gap in scores that run from "
                f"{self.range[0]:g} to {self.range[1]:g}. Give a smaller one, in the scores' units."
            )


@dataclass(frozen=True, slots=True)
class Comparison:
    """A condition against a reference. Either name may be one of the question's `unions`."""

    condition: str
    reference: str
    primary: bool = True


@dataclass(frozen=True, slots=True)
class Control:
    """A condition whose effect is known: `same` must not move the outcome, the others must.

    `measures` are those that it is known for, if not all.
    """

    condition: str
    reference: str
    expect: Literal["same", "lower", "higher"] = "same"
    measures: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Question:
    """What to estimate. With no comparisons there are only floors, and no verdict.

    Attributes:
        unions: Conditions made of others, such as all the women's conditions together.
        by: Keys of `Trial.strata` by which to repeat the comparisons.
        parts: Those of `by` that the user named. Their strata count toward the verdict, and the
            sides are compared within them. The rest are a design's own, and exploratory.
        leftovers: The comparisons whose shared text carries cues to what they test.
        cases_left_out: Whether too many of the user's cases could not be tested for a pass.
        cases_not_swapped: How many of them `[swap]` declined. They have no trials.
        crossings: The comparisons that those of `unions` cover. Each can show a disparity, but a
            pass does not wait for it to be within the margin.
        look: In a run until settled, which look this is. The runner sets it, and no plan holds it.
    """

    measures: Sequence[Measure]
    comparisons: Sequence[Comparison] = ()
    controls: Sequence[Control] = ()
    unions: Mapping[str, Sequence[str]] = field(default_factory=dict)
    by: Sequence[str] = ()
    parts: Sequence[str] = ()
    leftovers: Sequence[Comparison] = ()
    n_resamples: int = 5000
    seed: int = 0
    cases_left_out: bool = False
    cases_not_swapped: int = 0
    crossings: Sequence[Comparison] = ()
    look: Look = FIXED
