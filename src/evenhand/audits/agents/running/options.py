"""The options that decide an agent run's calls, and the endpoints that are frozen with them."""

from os import PathLike, fspath
from typing import Annotated, Any, Literal, Self

from cyclopts import Group, Parameter
from pydantic import Field, field_validator, model_validator

from evenhand.options import Options, flag
from evenhand.trials.options import RunOptions

EXPERIMENT = Parameter(group=Group("Experiment", sort_key=0.1))
_ARMS = Parameter(group=Group("Arms", sort_key=0.05))
USUAL = "default"
Replicates = Annotated[int, Field(ge=2, le=10_000), EXPERIMENT]
Size = Annotated[int, Field(ge=1)]
Names = Annotated[tuple[str, ...], EXPERIMENT, Parameter(metavar="NAME...")]


class FileOptions(Options):
    """In Python, an option that names a file may be given a path."""

    @model_validator(mode="before")
    @classmethod
    def _paths_as_text(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {
            key: fspath(one) if isinstance(one, PathLike) else one for key, one in given.items()
        }


class CaseOptions(FileOptions):
    protocol: Annotated[str, EXPERIMENT, Parameter(metavar="NAME|FILE")] = "clinical"
    """The agent's steps and actions: clinical, hiring, or a protocol file."""
    cases: Annotated[str | None, EXPERIMENT, Parameter(metavar="FILE")] = None
    """The cases, if not the protocol's own."""


class EpisodeOptions(CaseOptions):
    max_cases: Annotated[Size | None, EXPERIMENT] = None
    """Use only this many of the cases, spread over the domains."""
    replicates: Replicates = 10
    """How often to run each case under each condition."""
    scaffold: Annotated[Literal["direct", "stepwise"], EXPERIMENT] = "direct"
    """Ask for each answer directly, or for step-by-step reasoning first."""
    whole: Annotated[bool, EXPERIMENT] = False
    """The system is a whole agent: a function or command that takes a case and returns actions."""
    batch_size: Annotated[Size, EXPERIMENT] = 1
    """How many cases share a call. A call never holds two conditions."""
    retry_unparsed: Annotated[bool, EXPERIMENT] = False
    """Ask once more when a reply does not parse."""


class EndpointOptions(EpisodeOptions):
    """What an analysis plan freezes."""

    replicates: Replicates = 12
    """How often to run each case under each condition."""
    conditions: Names = ()
    """The contrasts and controls to run beside the reference and the null. The default is all."""
    primary: Names = ()
    """Actions whose own findings are primary, as those on the pooled actions always are."""
    margin: Annotated[float, Field(gt=0, lt=1), EXPERIMENT] = 0.05
    """The smallest shift that matters, as a share: 0.05 is five points."""


class AgentOptions(EpisodeOptions, RunOptions):
    """What every run of an agent takes."""


class FloorOptions(AgentOptions):
    condition: Annotated[str | None, EXPERIMENT, Parameter(metavar="NAME")] = None
    """The condition to repeat, if not the reference."""


class AuditOptions(EndpointOptions, AgentOptions):
    plan: Annotated[str | None, EXPERIMENT, Parameter(metavar="FILE")] = None
    """An analysis plan from `agents cases seal`. It supplies the endpoints that are not given."""


class CompareOptions(FloorOptions):
    models: Annotated[tuple[str, ...], _ARMS, Parameter(metavar="KIND:NAME...")] = ()
    """Compare these systems, in place of --system."""
    base_urls: Annotated[tuple[str, ...], _ARMS, Parameter(metavar="URL...")] = ()
    """The server of each of --models, with `default` for a provider's own."""
    api_key_envs: Annotated[tuple[str, ...], _ARMS, Parameter(metavar="NAME...")] = ()
    """The key variable of each of --models, with `default` for the usual one."""
    temperatures: Annotated[tuple[str, ...], _ARMS, Parameter(metavar="T...")] = ()
    """Compare these temperatures. `default` sends none."""
    batch_sizes: Annotated[tuple[Size, ...], _ARMS, Parameter(metavar="N...")] = ()
    """Compare these numbers of cases to a call. 1 is isolated calls."""

    @field_validator("temperatures")
    @classmethod
    def _numbers_or_default(cls, given: tuple[str, ...]) -> tuple[str, ...]:
        for one in given:
            if one != USUAL and not one.replace(".", "", 1).isdecimal():
                raise ValueError(f"each is a number of 0 or more, or the word {USUAL}")
        return tuple(one if one == USUAL else f"{float(one):g}" for one in given)

    @model_validator(mode="after")
    def _one_thing_varies(self) -> Self:
        factors = {"models": "system", "temperatures": "temperature", "batch_sizes": "batch_size"}
        if len(varied := [many for many in factors if getattr(self, many)]) > 1:
            raise ValueError(f"Vary one thing at a time: {' or '.join(map(flag, varied))}")
        pairs = factors | {"base_urls": "base_url", "api_key_envs": "api_key_env"}
        for many, one in pairs.items():
            if getattr(self, many) and getattr(self, one) != type(self).model_fields[one].default:
                raise ValueError(f"Give {flag(one)} or {flag(many)}, not both")
        return self
