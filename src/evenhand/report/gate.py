"""A result under `--fail-on`, as a list of tests: the source of JUnit XML and `assert_passes`."""

from dataclasses import dataclass
from typing import Literal, get_args

from evenhand.errors import InputError
from evenhand.phrases import fixed, listing, printable, quoted, span, stratum_name
from evenhand.report.changes import Change
from evenhand.report.findings import Finding, adjusted_evidence
from evenhand.report.result import Gate, Result

UNFINISHED = "An unfinished run passes no gate. Repeat its command to continue it."
_SETTLED = {"within_margin", "better", "unchanged", "met"}
_FAILING = {
    "disparity": {"disparity", "invalid"},
    "inconclusive": {"disparity", "invalid", "inconclusive", "worse"},
    "worse": {"worse", "invalid"},
}


@dataclass(frozen=True, slots=True)
class Check:
    """One test. It is `skipped` where it does not fail the gate, and yet rules out no gap.

    Attributes:
        outcome: What was compared; empty for the result as a whole.
        word: Its verdict, or the status of a change.
    """

    outcome: str
    name: str
    state: Literal["passed", "failed", "skipped"]
    word: str
    message: str


def assert_passes(result: Result, *, fail_on: Gate) -> None:
    """Raise `AssertionError`, with the findings at fault, where `--fail-on` would not exit 0.

    Args:
        result: What `audit`, `analyze`, `compare` or any other audit returned.
        fail_on: `inconclusive` passes only where a gap is ruled out. `disparity`, and `worse` for
            a comparison, also pass where the data are too few to tell.

    Raises:
        InputError: The gate does not apply to this result, or the result judges nothing.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    whole, *parts = checks(result, fail_on)
    if whole.word == "untested":
        raise InputError(f"This result has no verdict to assert. {whole.message}")
    if whole.state == "failed":
        lines = [f"{c.outcome}: {c.name}: {c.message}" for c in parts if c.state == "failed"]
        raise AssertionError("\n".join(map(printable, [*whole.message.split("\n"), *lines])))


def usual_gate(result: Result) -> Gate:
    return "worse" if result.kind == "compare" else "disparity"


def checks(result: Result, gate: Gate) -> list[Check]:
    """The whole result, which fails exactly when the gate does, and then each comparison."""
    if gate not in get_args(Gate):
        gates = listing(get_args(Gate), last="or")
        raise InputError(f"fail_on cannot be {quoted(gate)}: use {gates}.")
    secondary = result.secondary_disparity()
    fails = result.fails(gate) or secondary is not None or result.is_unfinished()
    of_changes = gate == "worse" or result.verdict is None
    word = (getattr(result, "status", None) if of_changes else result.verdict) or "untested"
    message = f"The gate fails, whatever the verdict: {secondary}.\n" if secondary else ""
    message += f"{UNFINISHED}\n" if result.is_unfinished() else ""
    found = [_check("", "overall", word, message + result.headline, fails)]
    failing = _FAILING[gate] if fails else set()
    for finding in result.findings():
        if verdict := finding.verdict:
            failed = finding.primary and verdict in failing
            found.append(
                _check(finding.outcome, _name(finding), verdict, _figures(finding), failed)
            )
    changes = dict(result).get("changes", []) if of_changes else []
    for change in (one for one in changes if isinstance(one, Change)):
        word = "invalid" if change.reason == "invalid" else change.status
        failed = change.primary and word in failing and (word == "worse" or not change.is_part)
        name = f"change in {_name(change)}" + (f", {change.period}" if change.period else "")
        found.append(_check(change.outcome, name, word, _figures(change), failed))
    return found


def _check(outcome: str, name: str, word: str, message: str, failed: bool) -> Check:
    if failed:
        return Check(outcome, name, "failed", word, message)
    return Check(outcome, name, "passed" if word in _SETTLED else "skipped", word, message)


def _name(one: Finding | Change) -> str:
    against = f" against {one.reference}" if one.reference else ""
    return one.condition + against + (f" in {stratum_name(one.stratum)}" if one.stratum else "")


def _figures(one: Finding | Change) -> str:
    """`disparity: ratio 0.590 (95% interval 0.540 to 0.640; adjusted p < 0.001)`."""
    text = str(one.verdict if isinstance(one, Finding) else one.status)
    if remarks := [*filter(None, [one.reason]), *([] if one.primary else ["not decisive"])]:
        text += f" ({', '.join(remarks)})"
    if one.estimate is None:
        return text
    text += f": {'ratio' if one.scale == 'ratio' else 'difference'} {fixed(one.estimate, 3)}"
    interval = None if one.ci_low is None else span(one.ci_low, one.ci_high, lambda x: fixed(x, 3))
    if one.p_adjusted is not None:
        return f"{text} {adjusted_evidence(interval, one.p_adjusted)}"
    return f"{text} (95% interval {interval})" if interval else text
