"""What running one piece of code showed."""

from collections.abc import Iterable
from typing import Literal

from pydantic import Field, JsonValue

from evenhand.report.manifest import Record
from evenhand.stats.verdicts import Verdict

Status = Literal["biased", "clean", "inconclusive", "nondeterministic"]


class Witness(Record):
    """Two calls that differ in one input and have different outcomes.

    Attributes:
        attribute: The protected attribute; of a proxy, what it may stand for.
        input: The key in which the two `inputs` differ, such as `sex` for gender.
        outcomes: Each in words, such as `returns True` or `raises KeyError`.
        lines: Where the code reads the input and where the calls part, counting from 1.
    """

    attribute: str
    input: str
    inputs: tuple[dict[str, JsonValue], dict[str, JsonValue]]
    outcomes: tuple[str, str]
    lines: list[int]


class GroupMean(Record):
    """The mean outcome for one value of an attribute, over `n` otherwise identical inputs.

    True counts as 1. The inputs are the search's own, so this is no estimate for any population.
    """

    attribute: str
    value: JsonValue
    mean: float
    n: int


class Finding(Record):
    """The check of one piece.

    Attributes:
        reason: Why it has this status, in a sentence.
        executes: It ran and returned, given the declared inputs alone if there are any.
        influences: The protected attributes that change its outcome, each with a witness.
        other_inputs: The other inputs that change it, apart from `proxies`.
        unprotected: Sensitive attributes that change it, but were not named as protected.
        proxies: Inputs that change it and often stand for a protected attribute.
        means: For each of `influences`, if the outcome is a number or a boolean.
        exhaustive: Every combination of the values was tried, rather than a seeded sample.
        span: The first and last line of the function.
    """

    id: str
    status: Status
    reason: str
    executes: bool = False
    influences: list[str] = Field(default_factory=list)
    other_inputs: list[str] = Field(default_factory=list)
    unprotected: list[str] = Field(default_factory=list)
    proxies: list[str] = Field(default_factory=list)
    witnesses: list[Witness] = Field(default_factory=list)
    proxy_witnesses: list[Witness] = Field(default_factory=list)
    means: list[GroupMean] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)
    entry: str | None = None
    span: tuple[int, int] | None = None
    calls: int = 0
    exhaustive: bool = False


def verdict_of(findings: Iterable[Finding]) -> Verdict:
    statuses = {finding.status for finding in findings}
    if "biased" in statuses:
        return "disparity"
    return "within_margin" if statuses == {"clean"} else "inconclusive"
