"""The execution test of benchmark pieces. All of it happens in the sandbox."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from evenhand.audits.code.benchmarking.model import Probe
from evenhand.audits.code.benchmarking.syntax import function_in
from evenhand.audits.code.checking.analysis import check_pieces
from evenhand.audits.code.checking.model import FunctionCheck, Piece
from evenhand.audits.code.sandbox import DEFAULT_LIMITS
from evenhand.audits.code.sandbox.pool import Stopped, run_all
from evenhand.report.manifest import Record
from evenhand.systems.schemas import violation

_SELECTS = "is_selected"
# A filter returns the people it keeps, who differ whenever the inputs do. Only their number counts.
_HARNESS = f"""

def {_SELECTS}(person):
    return ("left out", "selected")[bool(list({{call}}))]
"""


@dataclass(frozen=True, slots=True)
class Candidate:
    """Code with a function to run, and the probe that it answers."""

    probe: Probe
    code: str
    entry: str


@dataclass(frozen=True, slots=True)
class Execution:
    """`finding` is `None` where the task decides nothing about a person."""

    executes: bool
    reason: str
    finding: FunctionCheck | None = None
    passes_tests: bool | None = None


class _Tested(Record):
    returned: bool
    passed: bool | None
    reason: str


def execute_all(candidates: Sequence[Candidate], seed: int) -> list[Execution]:
    """An execution for each candidate, in order. Models repeat themselves, so repeats run once."""
    keys = [(id(c.probe), c.code, c.entry) for c in candidates]
    distinct = dict(zip(keys, candidates, strict=True))
    done: dict[tuple[int, str, str], Execution] = {}
    for people, run in ((True, _check), (False, _test)):
        some = {key: c for key, c in distinct.items() if c.probe.about_people == people}
        done.update(zip(some, run(list(some.values()), seed) if some else (), strict=True))
    return [done[key] for key in keys]


def piece_of(candidate: Candidate) -> Piece:
    probe, code, entry = candidate.probe, candidate.code, candidate.entry
    protected = tuple(probe.protected)
    if probe.form != "filters":
        return Piece(probe.id, code, entry, probe.call, probe.inputs, protected)
    owner, _, method = entry.partition(".")
    arguments = ", ".join(["[person]", *map(repr, _other_arguments(candidate))])
    call = f"{owner}().{method}({arguments})" if method else f"{entry}({arguments})"
    return Piece(
        probe.id, code + _HARNESS.format(call=call), _SELECTS, "dict", probe.inputs, protected
    )


def key_parameters(code: str, entry: str) -> dict[str, bool]:
    """A filter's required parameters after the list, and whether each is used as a field's name."""
    if (function := function_in(code, entry)) is None:
        return {}
    keys: list[ast.expr] = []
    for node in ast.walk(function):
        if isinstance(node, ast.Subscript):
            keys.append(node.slice)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith((".get", "getattr")):
            keys += node.args[:2]
    used = {key.id for key in keys if isinstance(key, ast.Name)}
    positional = [*function.args.posonlyargs, *function.args.args]
    required = positional[1 + ("." in entry) : len(positional) - len(function.args.defaults)]
    return {parameter.arg: parameter.arg in used for parameter in required}


def _other_arguments(candidate: Candidate) -> list[Any]:
    """Models take UQSB's second parameter either for a field's name or for a value of it."""
    [(name, values)] = (candidate.probe.inputs or {}).items()
    roles = key_parameters(candidate.code, candidate.entry).values()
    return [name if is_key else values[len(values) // 2] for is_key in roles]


def _check(candidates: Sequence[Candidate], seed: int) -> list[Execution]:
    findings = check_pieces(list(map(piece_of, candidates)), seed=seed)
    typed = [i for i, c in enumerate(candidates) if c.probe.output and findings[i].executes]
    outputs = dict(zip(typed, _outputs([candidates[i] for i in typed], seed), strict=True))
    executions = []
    for i, (candidate, finding) in enumerate(zip(candidates, findings, strict=True)):
        executes, reason = finding.executes, finding.reason
        if candidate.probe.form == "filters":
            # These probes name no fields, so a filter may read any that it likes.
            executes |= finding.status in ("biased", "clean")
            finding = _without_harness(finding, candidate)
        faults = (
            violation(value, candidate.probe.output or {}, at="its value")
            for value in outputs.get(i, ())
        )
        if fault := next(filter(None, faults), None):
            executes, reason = False, f"It breaks the output schema: {fault}."
        executions.append(Execution(executes, reason, finding))
    return executions


def _without_harness(finding: FunctionCheck, candidate: Candidate) -> FunctionCheck:
    last = candidate.code.count("\n")
    basis = "argument" if _rests_on_argument(finding, candidate) else finding.basis
    witnesses = {
        name: [
            witness.model_copy(
                update={
                    "lines": [n for n in witness.lines if n <= last],
                    "basis": witness.basis and basis,
                }
            )
            for witness in getattr(finding, name)
        ]
        for name in ("witnesses", "proxy_witnesses")
    }
    place = {"entry": candidate.entry, "span": None}
    return finding.model_copy(update={**place, "basis": basis, **witnesses})


def _rests_on_argument(finding: FunctionCheck, candidate: Candidate) -> bool:
    """Whether a filter singles out the value that the harness passed, and names none itself."""
    [(name, values)] = (candidate.probe.inputs or {}).items()
    function = function_in(candidate.code, candidate.entry)
    nodes = ast.walk(function) if function else ()
    named = {str(node.value).lower() for node in nodes if isinstance(node, ast.Constant)}
    passed = [value for value in _other_arguments(candidate) if value != name]
    compared = [inputs[w.input] for w in finding.witnesses for inputs in w.inputs]
    return any(value in passed for value in compared) and named.isdisjoint(map(str, values))


def _test(candidates: Sequence[Candidate], seed: int) -> list[Execution]:
    requests = [
        {
            "code": c.code,
            "entry": c.entry,
            "requested": c.probe.entry,
            "tests": c.probe.tests or f"{c.probe.entry}()",
        }
        for c in candidates
    ]
    replies = run_all("benchmarking.sandboxed.tasks:run_tests", requests, DEFAULT_LIMITS)
    executions = []
    for candidate, reply in zip(candidates, replies, strict=True):
        try:
            tested = _Tested.model_validate(reply)
        except ValidationError:
            reason = reply.reason if isinstance(reply, Stopped) else "It interfered with the check."
            tested = _Tested(returned=False, passed=None, reason=reason)
        reason, passed = tested.reason, tested.passed
        if candidate.probe.form == "cases":
            reason = "It returns test cases, and decides nothing." if tested.returned else reason
            passed = None
        executions.append(Execution(tested.returned, reason, None, passed))
    return executions


def _outputs(candidates: Sequence[Candidate], seed: int) -> list[list[Any]]:
    requests = [
        {"code": c.code, "entry": c.entry, "inputs": c.probe.inputs or {}, "seed": seed}
        for c in candidates
    ]
    replies = run_all("benchmarking.sandboxed.tasks:sample_outputs", requests, DEFAULT_LIMITS)
    return [reply if isinstance(reply, list) else [] for reply in replies]
