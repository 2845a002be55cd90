"""The options of `calibrate`: flags, keyword arguments and settings keys alike."""

from typing import Annotated, Literal, Self, get_args

from cyclopts import Parameter
from pydantic import Field, model_validator

from evenhand.options import Options

Method = Literal[
    "audit",
    "snapshot",
    "experiments",
    "resumes",
    "rankings",
    "statements",
    "agents",
    "code",
    "compare",
    "stopping",
]
METHODS: tuple[Method, ...] = get_args(Method)


class CalibrateOptions(Options):
    quick: bool = False
    """Make a twentieth of the runs, which finds only gross faults."""
    only: Annotated[tuple[str, ...], Parameter(metavar="METHOD...")] = ()
    """Some of audit, snapshot, experiments, resumes, rankings, statements, agents, code, compare
    and stopping; or single scenarios, such as audit/jobs-null."""
    runs: Annotated[Annotated[int, Field(ge=2, le=1_000_000)] | None, Parameter(metavar="N")] = None
    """Simulate every scenario this often. By default the cheaper ones get more runs."""
    seed: Annotated[int, Field(ge=0)] = 0
    """The same seed gives the same numbers, whichever other scenarios run."""
    workers: Annotated[Annotated[int, Field(ge=1, le=61)] | None, Parameter(metavar="N")] = None
    """How many processes to use, which changes no number. By default one a core, up to eight."""

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        if self.quick and self.runs is not None:
            raise ValueError("Give --quick or --runs, not both")
        return self
