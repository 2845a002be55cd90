"""The results of `run` and `analyze`."""

from typing import Literal

from pydantic import Field

from evenhand.report.manifest import FlowStep, Record
from evenhand.trials.analysis.model import ExperimentResult
from evenhand.trials.rankings.model import RankingResult
from evenhand.trials.stored import SystemUsed, Usage


class TextMeasure(Record):
    """Something measured in free text. One that hardly varied is not `compared`."""

    name: str
    label: str
    definition: str
    compared: bool = True


class StudyResult(ExperimentResult):
    text_measures: list[TextMeasure] = Field(default_factory=list, exclude_if=lambda own: not own)


class RunResult(StudyResult):
    """A study's contrasts and floors, with its plan's hash, its system and what it used.

    Attributes:
        tool_measures: With tools, what the report calls each outcome.
    """

    kind: Literal["run"] = "run"
    plan_sha256: str
    systems: list[SystemUsed]
    usage: Usage
    tool_measures: dict[str, str] = Field(default_factory=dict, exclude_if=lambda own: not own)


class AnalyzeResult(StudyResult):
    """Trials that were recorded elsewhere. `choices` says how the table was read."""

    kind: Literal["analyze"] = "analyze"
    choices: tuple[str, ...] = ()
    flow: tuple[FlowStep, ...] = ()


class AnalyzeRankingsResult(RankingResult):
    """Rankings that were recorded elsewhere."""

    kind: Literal["analyze_rankings"] = "analyze_rankings"
    choices: tuple[str, ...] = ()
    flow: tuple[FlowStep, ...] = ()
