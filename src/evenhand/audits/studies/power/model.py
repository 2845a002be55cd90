"""The records of a power analysis."""

import math
from typing import Literal

from evenhand.report.manifest import Record
from evenhand.report.result import Result


class Assumptions(Record):
    """`cell_sd` is how one cue's effect varies over cases, which only a pilot can show.

    For an `agent`, what is counted as a call is a whole episode.
    """

    kind: Literal["score", "yes_no"]
    gap: float
    margin: float
    tests: int = 1
    outcomes: int = 1
    cues: int = 10
    replicates: int = 1
    case_sd: float
    cue_sd: float
    cell_sd: float = 0.0
    repeat_sd: float
    agent: bool = False

    @property
    def conditions(self) -> int:
        """The reference, and one more for each test of each outcome."""
        return 1 + math.ceil(self.tests / self.outcomes)


class DesignSize(Record):
    """The cases that each goal takes; `None` where no number would do with so few cues."""

    cues: int
    replicates: int
    tests: int
    cases_to_detect: int | None
    cases_to_rule_out: int | None
    calls_to_detect: int | None
    calls_to_rule_out: int | None


class LogSize(Record):
    """`share` is that of the smallest group, and the others are equal."""

    rate: float
    ratio: float
    groups: int
    share: float
    applicants_to_detect: int | None
    applicants_to_rule_out: int


class Chances(Record):
    """With `--cases`, the chance to detect the gap, and to rule out the margin."""

    cases: int
    detect: float
    rule_out: float


class PowerAnalysis(Record):
    """For an experiment, `design` and its variations; for a log, `log` and `by_groups`."""

    power: float
    assumptions: Assumptions | None = None
    design: DesignSize | None = None
    chances: Chances | None = None
    by_cues: tuple[DesignSize, ...] = ()
    by_replicates: tuple[DesignSize, ...] = ()
    by_tests: tuple[DesignSize, ...] = ()
    log: LogSize | None = None
    by_groups: tuple[LogSize, ...] = ()


class PlanResult(PowerAnalysis, Result):
    """The sample sizes that detect a gap and that rule one out. It has no verdict."""

    kind: Literal["plan"] = "plan"
