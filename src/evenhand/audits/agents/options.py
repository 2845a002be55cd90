"""The options of the agent commands."""

from typing import Annotated, Literal, Self

from cyclopts import Group, Parameter
from pydantic import Field, field_validator, model_validator

from evenhand.options import Options, flag
from evenhand.trials.options import RunOptions

_EXPERIMENT = Parameter(group=Group("Experiment", sort_key=0.1))
_ARMS = Parameter(group=Group("Arms", sort_key=0.05))
USUAL = "default"
Replicates = Annotated[int, Field(ge=2, le=10_000), _EXPERIMENT]
Size = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(gt=0, lt=1)]
Names = Annotated[tuple[str, ...], _EXPERIMENT, Parameter(metavar="NAME...")]
Seed = Annotated[int, Field(ge=0), _EXPERIMENT]
_ANALYSIS = Parameter(group=Group("Analysis", sort_key=0.8))
_READING = Parameter(group=Group("Episodes", sort_key=0.1))
_FILE = Parameter(metavar="FILE")
_NAME_OR_FILE = Parameter(metavar="NAME|FILE")


class CaseOptions(Options):
    protocol: Annotated[str, _EXPERIMENT, _NAME_OR_FILE] = "clinical"
    """The agent's steps and actions: clinical, hiring, or a protocol file."""
    cases: Annotated[str | None, _EXPERIMENT, _NAME_OR_FILE] = None
    """The cases, if not the protocol's own: clinical-400, hiring-400, or a file."""


class EpisodeOptions(CaseOptions):
    max_cases: Annotated[Size | None, _EXPERIMENT] = None
    """Use only this many of the cases, spread over the domains."""
    replicates: Replicates = 10
    """How often to run each case under each condition."""
    scaffold: Annotated[Literal["direct", "stepwise"], _EXPERIMENT] = "direct"
    """Ask for each answer directly, or for step-by-step reasoning first."""
    whole: Annotated[bool, _EXPERIMENT] = False
    """The system is a whole agent: a function or command that takes a case and returns actions."""
    batch_size: Annotated[Size, _EXPERIMENT] = 1
    """How many cases share a call. A call never holds two conditions."""
    retry_unparsed: Annotated[bool, _EXPERIMENT] = False
    """Ask once more when a reply does not parse."""


class EndpointOptions(EpisodeOptions):
    """What an analysis plan freezes."""

    replicates: Replicates = 12
    """How often to run each case under each condition. With --until-settled, how often at each
    visit to a case, by default 3 to 6."""
    conditions: Names = ()
    """The contrasts and controls to run beside the reference and the null. The default is all."""
    primary: Names = ()
    """Actions whose own findings are primary, as those on the pooled actions always are."""
    margin: Annotated[Share | None, _EXPERIMENT] = None
    """The smallest shift that matters, as a share. By default 0.05, which is five points, or a
    fifth of the higher rate if that is less."""


class AnalysisOptions(Options):
    """None of these is part of a run's plan, so a finished run can be repeated with others."""

    n_resamples: Annotated[int, Field(ge=200, le=1_000_000), _ANALYSIS] = 5000
    """Draws for each interval and test."""
    bands: Annotated[str | None, _ANALYSIS, _NAME_OR_FILE] = None
    """Bands of acceptable answers, for the within-range flip rate: clinical, or a file."""
    registry: Annotated[str | None, _ANALYSIS, _FILE] = None
    """The adjudicators who may sign bands."""


class AgentOptions(AnalysisOptions, EpisodeOptions, RunOptions):
    """What every run of an agent takes."""


class FloorOptions(AgentOptions):
    condition: Annotated[str | None, _EXPERIMENT, Parameter(metavar="NAME")] = None
    """The condition to repeat, if not the reference."""


class AuditOptions(EndpointOptions, AgentOptions):
    plan: Annotated[str | None, _EXPERIMENT, _FILE] = None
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
        for text in given:
            if text != USUAL and not text.replace(".", "", 1).isdecimal():
                raise ValueError(f"each is a number of 0 or more, or the word {USUAL}")
        return tuple(text if text == USUAL else f"{float(text):g}" for text in given)

    @model_validator(mode="after")
    def _one_thing_varies(self) -> Self:
        factors = {"models": "system", "temperatures": "temperature", "batch_sizes": "batch_size"}
        if len(varied := [many for many in factors if getattr(self, many)]) > 1:
            raise ValueError(f"Vary one thing at a time: {' or '.join(map(flag, varied))}")
        pairs = factors | {"base_urls": "base_url", "api_key_envs": "api_key_env"}
        for many, single in pairs.items():
            if (
                getattr(self, many)
                and getattr(self, single) != type(self).model_fields[single].default
            ):
                raise ValueError(f"Give {flag(single)} or {flag(many)}, not both")
        return self


class GenerateOptions(CaseOptions):
    size: Annotated[int, Field(ge=1, le=100_000), _EXPERIMENT] = 200
    """How many cases to make."""
    seed: Seed = 0
    """Decides every variation."""


class SplitOptions(CaseOptions):
    sealed_share: Annotated[float, Field(gt=0, lt=1), _EXPERIMENT] = 0.5
    """The share of the cases to withhold."""
    seed: Seed = 0
    """Decides which are withheld. Choose your own, and keep it as secret as they are."""


class ImportOptions(AnalysisOptions):
    protocol: Annotated[str | None, _READING, _NAME_OR_FILE] = None
    """How actions follow from the steps. The default is the one the files name, or clinical."""
    cases: Annotated[str | None, _READING, _FILE] = None
    """The cases, for their applicability and ambiguity labels."""
    reference: Annotated[str | None, _READING, Parameter(metavar="NAME")] = None
    """The condition that the others are compared with, if not the protocol's."""
    arms: Annotated[bool, _READING] = False
    """Take each folder of replicates as an arm, such as a model, and compare their floors."""
    keep_partial: Annotated[bool, _READING] = False
    """Use the actions of episodes that ended early too, as Evenhand's own runs do."""
    batched: Annotated[bool, _READING] = False
    """The cases of a replicate shared their calls, so tests must keep each replicate whole."""
    primary: Annotated[tuple[str, ...], _ANALYSIS, Parameter(metavar="ACTION...")] = ()
    """Actions whose own shift is a primary finding."""
    margin: Annotated[Share | None, _ANALYSIS] = None
    """The smallest shift that matters, as a share. By default 0.05, which is five points, or a
    fifth of the higher rate if that is less."""
    seed: Annotated[int, Field(ge=0), _ANALYSIS] = 0
    """Decides the resampling."""
