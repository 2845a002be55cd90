"""The record of a run that was looked at in stages, and what every report says of it."""

from typing import Literal

from evenhand.phrases import counted, dollars, percent
from evenhand.report.document import Column, Paragraph, Section, Table
from evenhand.report.manifest import Record
from evenhand.stats.verdicts import Verdict

Obstacle = Literal["sample", "noise", "check"]

AFRESH = (
    "Make that a fresh run: adding cases until one settles raises false alarms, unless "
    "--until-settled planned the looks."
)
"""What follows any advice on how large a run would need to be."""
_REMEDIES: dict[Obstacle, str] = {
    "sample": "The gaps vary by case or by cue, and repeats do not average that out. A fresh run "
    "with more cases or cues would help.",
    "noise": "The rounds that the plan allows are too few for answers so noisy. A fresh run with "
    "more cases or replicates would help.",
    "check": "A check stands in the way, which more calls would not mend. Deal with its cause, and "
    "start a fresh run.",
}
_METHOD = (
    "The looks, and each one's share of the 5% level, were fixed in the plan before any call. "
    "The interval and adjusted p of each gap allow for them: an interval is drawn at its look's "
    "level, so that at least 95% of the time it holds the truth at every look, wherever the run "
    "stops. A gap that stopped its comparison early tends to be overestimated, so read its "
    "interval. Unadjusted p-values, noise floors and flip rates make no such allowance. Calls "
    "that were not needed are not counted as missing, so some conditions may have fewer answers, "
    "or fewer cases, than others."
)


class PlannedLook(Record):
    """One look of the plan.

    Attributes:
        size: Its rounds, as a multiple of those of the design of fixed size.
        alpha: Its share of the 5% level. Intervals from this look are drawn at 1 − `alpha`.
        calls: How many the run had made by then; `None` if it was not reached.
    """

    size: float
    alpha: float
    calls: int | None


class Closure(Record):
    """The look from which a comparison's figures come.

    Attributes:
        obstacle: If more rounds could not settle it: the `sample` of cases or cues, the `noise`
            of the answers, or a failed `check`.
    """

    condition: str
    reference: str
    look: int
    verdict: Verdict | None
    obstacle: Obstacle | None


class Stopping(Record):
    """Why and where a run with `--until-settled` stopped.

    Attributes:
        reason: `budget` is any run that can be continued, and whose result is its last look's.
        looks: How many were taken.
        calls: How many were made, including any since the last look, which are not analysed.
    """

    reason: Literal["settled", "cannot_settle", "budget"]
    looks: int
    calls: int
    planned: list[PlannedLook]
    comparisons: list[Closure]

    def summary(self, cost: float | None = None) -> str:
        """Where the run stopped, what it cost in dollars, and what would take it further."""
        where = f"look {self.looks} of {len(self.planned)}"
        calls = counted(self.calls, "call") + (f" that cost {dollars(cost)}" if cost else "")
        if self.reason == "budget":
            spare = self.calls - (self.planned[self.looks - 1].calls or 0)
            kept = f" It has {counted(spare, 'later call')} in store for the next." if spare else ""
            return (
                f"The run is unfinished: it reached its budget, or was interrupted, after {calls}. "
                f"This is the result of {where}.{kept} The same command continues it, with its "
                "error rate intact."
            )
        if self.reason == "settled":
            return f"The verdict was settled, and the run stopped, at {where}, after {calls}."
        obstacles = dict.fromkeys(one.obstacle for one in self.comparisons if one.obstacle)
        remedies = [_REMEDIES[obstacle] for obstacle in obstacles]
        return " ".join(
            [f"The run cannot settle, so it stopped at {where}, after {calls}.", *remedies]
        )

    def section(self, cost: float | None = None) -> Section:
        """The report's account of the looks."""
        rows = [
            [
                str(number),
                f"{look.size:.0%}",
                percent(look.alpha, 2),
                percent(1 - look.alpha, 2),
                "Not reached" if look.calls is None else f"{look.calls:,}",
                f"{sum(one.look == number for one in self.comparisons):,}" if look.calls else "",
            ]
            for number, look in enumerate(self.planned, 1)
        ]
        titles = ("Of the fixed size", "Share of the 5%", "Interval drawn at", "Calls so far")
        columns = [Column("Look", numeric=False), *map(Column, (*titles, "Comparisons reported"))]
        said = f"{self.summary(cost)} " if self.reason == "settled" else ""
        return Section(
            "Looks at the data",
            brief=[Paragraph(f"{said}Intervals and adjusted p-values allow for the looks.")],
            detail=[Table("The planned looks", columns, rows), Paragraph(_METHOD)],
        )
