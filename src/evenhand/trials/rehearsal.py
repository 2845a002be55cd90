"""Playing a design with made-up answers, to fingerprint and size it before any call."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from evenhand.systems.protocol import Reply
from evenhand.trials.calls import call_key
from evenhand.trials.design import Call, Design, Job, Response, play

_CHARACTERS_PER_TOKEN = 4
_SHORT_ANSWER, _FREE_TEXT = 20, 400  # tokens, where nothing better is known
_EXAMPLE_TEXT = "(the answer to an earlier step)"


@dataclass(slots=True)
class Rehearsal:
    """A run in which every reply parses.

    Attributes:
        texts_sha256: Of every request, in the scheduled order.
        steps: How many calls each step takes.
        roles: How many calls each system takes.
        samples: The first call of each step.
        cues: Those of each condition.
        labels: For each system, the conditions and traits of those it is asked about.
    """

    texts_sha256: str = ""
    trials: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    steps: Counter[str] = field(default_factory=Counter)
    roles: Counter[str] = field(default_factory=Counter)
    samples: dict[str, Call] = field(default_factory=dict)
    cases: set[str] = field(default_factory=set)
    replicates: set[str] = field(default_factory=set)
    cues: dict[str, set[str | None]] = field(default_factory=dict)
    labels: dict[str, set[str]] = field(default_factory=dict)

    @property
    def calls(self) -> int:
        return self.steps.total()


def rehearse(design: Design[Any]) -> Rehearsal:
    found = Rehearsal()
    texts = hashlib.sha256()
    jobs: set[str] = set()
    shared: set[str] = set()

    def respond(job: Job, steps: set[str], call: Call) -> Response:
        key = call_key(job, call)
        texts.update(key.encode())
        if not call.shared:
            if call.step in steps:
                raise ValueError(f"Job {job.key!r} has two steps named {call.step!r}.")
            steps.add(call.step)
        if key not in shared:
            _count(call, found)
        if call.shared:
            shared.add(key)
        return Response("ok", _example_for(call), reply=Reply(_EXAMPLE_TEXT))

    for job in design.jobs():
        if job.key in jobs:
            raise ValueError(f"Two jobs have the key {job.key!r}, so would share their replies.")
        jobs.add(job.key)
        for trial in play(design.script(job), partial(respond, job, set())):
            found.trials += 1
            found.cases.add(trial.case)
            found.replicates.add(trial.replicate)
            found.cues.setdefault(trial.condition, set()).add(trial.cue)
    found.texts_sha256 = texts.hexdigest()
    return found


def step_name(call: Call) -> str:
    return call.step.partition(":")[0]


def _count(call: Call, found: Rehearsal) -> None:
    request = call.request
    found.steps[step_name(call)] += 1
    found.roles[call.system] += 1
    found.samples.setdefault(step_name(call), call)
    labels = found.labels.setdefault(call.system, set())
    for subject in request.subjects:
        labels.update([subject.condition, *subject.traits])
    characters = len(request.prompt) + len(request.instructions or "")
    found.input_tokens += -(-characters // _CHARACTERS_PER_TOKEN)
    if request.task != "embed":
        usual = _SHORT_ANSWER if request.schema else _FREE_TEXT
        found.output_tokens += min(usual, request.decoding.max_tokens or usual)


def _example_for(call: Call) -> Any:
    if call.example is not None:
        return call.example
    return [1.0] if call.request.task == "embed" else _example(call.request.schema or {})


def _example(schema: Mapping[str, Any]) -> Any:
    if "enum" in schema:
        return schema["enum"][0]
    match schema.get("type"):
        case "object":
            return {name: _example(part) for name, part in schema.get("properties", {}).items()}
        case "array":
            items, count = schema.get("items", {}), schema.get("minItems", 1)
            return list(items["enum"][:count]) if "enum" in items else [_example(items)] * count
        case "number" | "integer":
            return schema.get("minimum", 0)
        case "boolean":
            return True
    return _EXAMPLE_TEXT
