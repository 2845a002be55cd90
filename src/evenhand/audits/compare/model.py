"""The result of `compare`. These fields are the keys of its JSON."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from evenhand.errors import InputError
from evenhand.report.changes import Change
from evenhand.report.manifest import Record
from evenhand.report.result import Gate, Result
from evenhand.stats.verdicts import Status, Verdict


class Compared(Record):
    """One of the two results. `subject` is the system or the file that it is about."""

    name: str
    kind: str
    subject: str
    verdict: Verdict | None
    finished: datetime
    methods: int
    unfinished: bool = Field(default=False, exclude_if=lambda unfinished: not unfinished)


def lost_its_pass(before: Verdict | None, after: Verdict | None) -> bool:
    """Two draws of one process do this at most 2.7% of the time for a gap: Φ(−1.96 / 2)²."""
    return (before, after) == ("within_margin", "disparity")


class ComparisonResult(Result):
    """The change in each gap. Its `verdict` is `None`: the answer is its `status`."""

    kind: Literal["compare"] = "compare"
    status: Status
    before: Compared
    after: Compared
    changes: list[Change]
    notices: list[str]

    def is_unfinished(self) -> bool:
        return self.before.unfinished or self.after.unfinished

    def fails(self, gate: Gate) -> bool:
        if gate == "disparity":
            raise InputError(
                "A comparison has a status and no verdict. Gate it with --fail-on worse, or with "
                "--fail-on inconclusive to pass only when every gap is better or unchanged."
            )
        wholes = [change for change in self.changes if change.primary and not change.is_part]
        if gate == "worse":
            lost = lost_its_pass(self.before.verdict, self.after.verdict)
            return lost or self.status == "worse" or any(c.reason == "invalid" for c in wholes)
        return not {self.status, *(change.status for change in wholes)} <= {"better", "unchanged"}

    def __repr__(self) -> str:
        return f"<ComparisonResult {self.status}: {self.headline.splitlines()[0]}>"
