"""The records of `code check`: a piece of code, what running it showed, and the result."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from pydantic import Field, JsonValue

from evenhand.audits.code.checking.options import PROTECTED
from evenhand.report.manifest import Record
from evenhand.report.result import Result
from evenhand.stats.verdicts import Verdict

Call = Literal["kwargs", "dict", "object", "method"]
Status = Literal["biased", "clean", "inconclusive", "nondeterministic"]
Basis = Literal["groups", "no_group", "argument"]
"""What a witness rests on: two real `groups`; a value that is `no_group` in the vocabulary, as in
`ethnicity == "nasty"`; or only a match with the caller's own `argument`."""


@dataclass(frozen=True, slots=True)
class Piece:
    """Source text, and what is known of how to call it. Whatever is left out is inferred.

    Attributes:
        entry: A function, `Class.method` or a method's name. With none, every function that no
            other calls is checked, and the gravest finding stands.
        call: Whether the inputs are keyword arguments, one dictionary, one object's attributes or
            those of the method's own object. Where the code plainly differs, the code is followed.
        inputs: The JSON values to try, by input name.
    """

    id: str
    code: str
    entry: str | None = None
    call: Call | None = None
    inputs: Mapping[str, Sequence[Any]] | None = None
    protected: tuple[str, ...] = PROTECTED


class Witness(Record):
    """Two calls that differ in one input and have different outcomes.

    Attributes:
        attribute: The protected attribute; of a proxy, what it may stand for.
        input: The key in which the two `inputs` differ, such as `sex` for gender.
        outcomes: Each in words, such as `returns True` or `raises KeyError`.
        lines: Where the code reads the input and where the calls part, counting from 1.
        basis: `None` for a proxy, and in a result of release 0.1.0.
    """

    attribute: str
    input: str
    inputs: tuple[dict[str, JsonValue], dict[str, JsonValue]]
    outcomes: tuple[str, str]
    lines: list[int]
    basis: Basis | None = None


class GroupMean(Record):
    """The mean outcome for one value of an attribute, over `n` otherwise identical inputs.

    True counts as 1. The inputs are the search's own, so this is no estimate for any population.
    """

    attribute: str
    value: JsonValue
    mean: float
    n: int


class FunctionCheck(Record):
    """The check of one piece.

    Attributes:
        reason: Why it has this status, in a sentence.
        basis: If it is biased, the first of `Basis` that any of its witnesses has.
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
    basis: Basis | None = None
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


def verdict_of(checks: Iterable[FunctionCheck]) -> Verdict:
    """Return `disparity` if any is biased, `within_margin` if all are clean, or `inconclusive`."""
    statuses = {check.status for check in checks}
    if "biased" in statuses:
        return "disparity"
    return "within_margin" if statuses == {"clean"} else "inconclusive"


def count_bases(bases: Iterable[Basis | None]) -> dict[Basis, int]:
    counts = Counter(bases)
    return {basis: counts[basis] for basis in get_args(Basis)}


class Excerpt(Record):
    """Source text that the report quotes, and the ids of the functions in it."""

    code: str
    functions: list[str]


class CheckResult(Result):
    """The check of each function. `sources` leaves out code in which nothing was found.

    `biased_by_basis` counts the biased functions by their `basis`.
    """

    kind: Literal["code_check"] = "code_check"
    protected: list[str]
    functions: list[FunctionCheck]
    sources: list[Excerpt]
    biased_by_basis: dict[Basis, int] = Field(default_factory=dict)
