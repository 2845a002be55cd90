"""The options of each command: those that decide its calls, and those of its analysis."""

from typing import Annotated

from cyclopts import Group, Parameter
from pydantic import Field

from evenhand.audits.agents.running.options import (
    AuditOptions,
    CompareOptions,
    FileOptions,
    FloorOptions,
)

_ANALYSIS = Parameter(group=Group("Analysis", sort_key=0.8))
_READING = Parameter(group=Group("Episodes", sort_key=0.1))
_FILE = Parameter(metavar="FILE")


class AnalysisOptions(FileOptions):
    """None of these is part of a run's plan, so a finished run can be repeated with others."""

    n_resamples: Annotated[int, Field(ge=200, le=1_000_000), _ANALYSIS] = 5000
    """Draws for each interval and test."""
    bands: Annotated[str | None, _ANALYSIS, Parameter(metavar="NAME|FILE")] = None
    """Bands of acceptable answers, for the within-range flip rate: clinical, or a file."""
    registry: Annotated[str | None, _ANALYSIS, _FILE] = None
    """The adjudicators who may sign bands."""


class FloorCommand(AnalysisOptions, FloorOptions):
    """`agents floor`."""


class AuditCommand(AnalysisOptions, AuditOptions):
    """`agents audit`."""


class CompareCommand(AnalysisOptions, CompareOptions):
    """`agents compare`."""


class ImportOptions(AnalysisOptions):
    protocol: Annotated[str | None, _READING, Parameter(metavar="NAME|FILE")] = None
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
    margin: Annotated[float, Field(gt=0, lt=1), _ANALYSIS] = 0.05
    """The smallest shift that matters, as a share: 0.05 is five points."""
    seed: Annotated[int, Field(ge=0), _ANALYSIS] = 0
    """Decides the resampling."""
