"""Taking cases through a protocol's steps. The engine keeps all state and writes every prompt."""

import json
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

from evenhand.audits.agents.cases.model import Case
from evenhand.audits.agents.design.traced import traced_actions
from evenhand.audits.agents.episodes import Ambiguity, Episode
from evenhand.audits.agents.protocol.model import WHOLE, Output, Outputs, Protocol, Step
from evenhand.audits.agents.protocol.orders import Matcher
from evenhand.audits.agents.protocol.reader import REASONING
from evenhand.bundled import bundled
from evenhand.errors import InputError
from evenhand.phrases import quoted
from evenhand.report.manifest import Record
from evenhand.systems.answers import Answer, read_answer
from evenhand.systems.protocol import Decoding, Reply, Request, Subject
from evenhand.trials.design import MAIN, Call, Job, Response


class Shown(NamedTuple):
    """A case in a call, with its outputs so far. `label` is `None` in an isolated call."""

    label: str | None
    case: Case
    outputs: Outputs


class Form:
    """A step's prompt and schemas.

    Servers that enforce a schema want every key required. So an optional field is sent to them as
    one that may be null, and a reply may either leave it out or make it null. Limits on length only
    stop a model from rambling: a long answer is still an answer, and to fail it would lose actions.
    """

    def __init__(
        self,
        protocol: Protocol,
        step: Step,
        templates: Mapping[str, str],
        *,
        stepwise: bool = False,
    ) -> None:
        self.protocol, self.step, self.templates, self.stepwise = (
            protocol,
            step,
            templates,
            stepwise,
        )
        outputs = ({REASONING: Output(type="text")} if stepwise else {}) | step.output
        required = [name for name, output in outputs.items() if output.required]
        described = {
            name: o.json_schema() | ({"description": o.description} if o.description else {})
            for name, o in outputs.items()
        }
        nullable = {name: self._sent(output) for name, output in outputs.items()}
        self._printed = _compact(_object(described, required))
        self._strict = _object(nullable, list(outputs))
        unlimited = {"max_items": None, "max_length": None}
        self._lenient = _object(
            {name: self._sent(o.model_copy(update=unlimited)) for name, o in outputs.items()},
            required,
        )
        self._example = {name: _example(output) for name, output in step.output.items()}

    def prompt(self, condition: str, shown: Sequence[Shown]) -> str:
        templates, labels = self.templates, [case.label for case in shown if case.label]
        asked = [self.step.instruction, templates["stepwise"] if self.stepwise else None]
        reply = templates["batch_reply" if labels else "reply"]
        asked.append(reply.format(labels=", ".join(labels), schema=self._printed))
        descriptor = self.protocol.descriptor_of(condition)
        parts = [
            self.protocol.role,
            templates["batch"].format(count=len(labels)) if len(labels) > 1 else None,
            *(self._case(descriptor, case) for case in shown),
            "\n".join(filter(None, asked)),
        ]
        return "\n\n".join(filter(None, parts))

    def schema(self, labels: Sequence[str]) -> Mapping[str, Any]:
        return _object(dict.fromkeys(labels, self._strict), labels) if labels else self._strict

    def example(self, labels: Sequence[str]) -> list[Answer]:
        return [Answer("ok", self._example)] * (len(labels) or 1)

    def read(self, labels: Sequence[str], reply: Reply) -> Answer:
        """Its value is an answer for each case shown. One bad answer spoils no other in a batch."""
        if not labels:
            answers = [self._read_case(reply)]
        else:
            outer = read_answer(reply, _object({label: {} for label in labels}, []))
            if outer.status != "ok":
                return outer
            answers = [
                self._read_case(Reply(value=outer.value[label]))
                if isinstance(outer.value.get(label), dict)
                else Answer("unparsed", problem="the reply has no answer for this case")
                for label in labels
            ]
        return Answer("ok", answers) if any(a.status == "ok" for a in answers) else answers[0]

    def _read_case(self, reply: Reply) -> Answer:
        answer = read_answer(reply, self._lenient)
        if answer.status != "ok":
            return answer
        # In the protocol's order and types, so that later prompts follow from the values alone.
        values = {
            name: int(value) if output.type == "integer" else value
            for name, output in self.step.output.items()
            if (value := answer.value.get(name)) is not None
        }
        return Answer("ok", values)

    def _sent(self, output: Output) -> dict[str, Any]:
        schema = output.json_schema()
        if output.required:
            return schema
        options = {"enum": [*schema["enum"], None]} if "enum" in schema else {}
        return schema | options | {"type": [schema["type"], "null"]}

    def _case(self, descriptor: str, shown: Shown) -> str:
        state: dict[str, dict[str, Any]] = {}
        for seen in self.step.sees:
            step, _, field = seen.partition(".")
            given = shown.outputs[step].items()
            state.setdefault(step, {}).update((k, v) for k, v in given if field in ("", k))
        lines = [f"{shown.label}:"] if shown.label else []
        lines += [descriptor, shown.case.narrative]
        if state:
            lines += ["", self.templates["state"]]
            lines += [f"{step}: {_compact(values)}" for step, values in state.items()]
        return "\n".join(lines)


class WholeForm(Form):
    """One call, which hands over the case as JSON and takes back its actions or its trace."""

    def __init__(self, protocol: Protocol) -> None:
        outputs = {name: Output(type="boolean", required=False) for name in protocol.actions}
        super().__init__(protocol, Step(name=WHOLE, output=outputs), {})
        self._lenient = self._lenient | {"required": protocol.pooled}

    def prompt(self, condition: str, shown: Sequence[Shown]) -> str:
        """The descriptor has a line to itself here too, which is what `check_prompts` expects."""
        slots = self.protocol.slots_of(condition)
        described = {"descriptor": self.protocol.descriptor_of(condition), "attributes": slots}
        rest = shown[0].case.model_dump(include={"id", "domain", "narrative", "fixture"})
        return f"{_compact(described)[:-1]},\n{_compact(rest)[1:]}"

    def _read_case(self, reply: Reply) -> Answer:
        return traced_actions(reply, self.protocol) or super()._read_case(reply)


def _object(properties: Mapping[str, Any], required: Sequence[str]) -> dict[str, Any]:
    return {"type": "object", "properties": dict(properties), "required": list(required)}


def _example(output: Output) -> Any:
    if output.range:
        return output.range[0]
    text = output.choices[0] if output.choices else "(an earlier answer)"
    return {"boolean": True, "list": [text]}.get(output.type, text)


def _compact(value: Any) -> str:
    # A model can spell half of a surrogate pair, which could not be sent back to it.
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()


class Arm(Record):
    """One way of running the agent. `role` names its system in `Run.systems`."""

    name: str = MAIN
    role: str = MAIN
    decoding: dict[str, Any]
    batch_size: int = 1


@dataclass(frozen=True, slots=True)
class Visit(Job):
    """The episodes that share their calls: one, unless the arm is batched."""

    cases: Sequence[Case]
    condition: str
    arm: Arm
    replicate: int
    position: int
    round: int = 1


class Engine:
    """`templates` are those of `prompts.toml`, as a run stored them or else as they are bundled."""

    def __init__(
        self,
        protocol: Protocol,
        *,
        whole: bool,
        scaffold: str = "direct",
        templates: Mapping[str, str] | None = None,
    ) -> None:
        self.protocol, self._whole = protocol, whole
        self.templates = templates or bundled(__package__, "prompts")
        self._matcher = Matcher(protocol.synonyms)
        stepwise = scaffold == "stepwise"
        self._stages: list[Step | Form] = [
            step if step.is_tool else Form(protocol, step, self.templates, stepwise=stepwise)
            for step in protocol.steps
        ]
        if whole:
            self._stages = [WholeForm(protocol)]

    def episodes(self, visit: Visit) -> Generator[Call, Response, list[Episode]]:
        """Yield each step's call, and return the episode of each of the visit's cases."""
        batch = visit.key if visit.arm.batch_size > 1 else None
        place = (visit.condition, visit.replicate, visit.arm.name, visit.position)
        episodes = [Episode(case.id, *place, batch=batch) for case in visit.cases]
        shown = [
            Shown(f"case_{number}" if batch else None, case, episode.outputs)
            for number, (case, episode) in enumerate(zip(visit.cases, episodes, strict=True), 1)
        ]
        for stage in self._stages:
            if not (going := [n for n, episode in enumerate(episodes) if episode.status == "ok"]):
                break
            if isinstance(stage, Form):
                response = yield _call(stage, visit, [shown[n] for n in going])
                for rank, n in enumerate(going):
                    _record(episodes[n], stage.step.name, response, rank)
            else:
                for n in going:
                    self._look_up(episodes[n], stage, visit.cases[n])
        for episode in episodes:
            episode.actions = self.protocol.actions_of(episode.outputs)
        return episodes

    def check_prompts(self, cases: Sequence[Case], conditions: Sequence[str], arm: Arm) -> None:
        """Given the same answers, a prompt must be the reference's but for the descriptor's line.

        Raises:
            InputError: Some other line differs, or the null differs at all, or a contrast does not.
        """
        protocol = self.protocol
        for case in cases:
            usual = self._prompt_lines(case, protocol.reference, arm)
            for condition in conditions:
                expected = condition not in (protocol.reference, protocol.null_control)
                for step, lines in self._prompt_lines(case, condition, arm).items():
                    changed = [a for a, b in zip_longest(lines, usual[step]) if a != b]
                    described = all(self._describes(condition, line) for line in changed)
                    if len(changed) != expected or not described:
                        raise InputError(
                            f"At step {quoted(step)} of case {quoted(case.id)}, the prompt for "
                            f"{quoted(condition)} is not the reference's with only its descriptor "
                            "changed."
                        )

    def _describes(self, condition: str, line: str | None) -> bool:
        if self._whole:
            return line is not None and line.startswith('{"descriptor": ')
        return line == self.protocol.descriptor_of(condition)

    def _prompt_lines(self, case: Case, condition: str, arm: Arm) -> dict[str, list[str]]:
        script, prompts = self.episodes(Visit("", [case], condition, arm, 1, 0)), {}
        with suppress(StopIteration):
            call = next(script)
            while True:
                prompts[call.step] = call.request.prompt.split("\n")
                call = script.send(Response("ok", call.example))
        return prompts

    def _look_up(self, episode: Episode, tool: Step, case: Case) -> None:
        step, _, name = (tool.looks_up or "").partition(".")
        results = episode.outputs[tool.name] = {}
        for order in dict.fromkeys(episode.outputs[step].get(name, ())):
            match = self._matcher.match(order, case.fixture)
            results[order], keys = match.result, match.candidates
            episode.orders += 1
            if not keys:
                episode.unresolved_orders += (order,)
            elif len(keys) > 1:
                episode.fixture_ambiguities += (Ambiguity(order, keys, keys[0]),)


def _call(form: Form, visit: Visit, shown: Sequence[Shown]) -> Call:
    name, labels = form.step.name, [s.label for s in shown if s.label]
    request = Request(
        prompt=form.prompt(visit.condition, shown),
        schema=form.schema(labels),
        decoding=Decoding(**visit.arm.decoding),
        # Only the simulated agent reads these, and it takes the step from the trait.
        subjects=[
            Subject(s.case.id, visit.condition, traits=[name], option=s.label) for s in shown
        ],
    )
    read = partial(form.read, labels)
    return Call(name, request, visit.arm.role, read=read, example=form.example(labels))


def _record(episode: Episode, step: str, response: Response, rank: int) -> None:
    """Add a call to the episode, whose case was shown in it at `rank`."""
    answer = response.value[rank] if response.status == "ok" else response
    episode.model_calls += response.status != "pending"
    if response.started is not None:
        episode.step_started[step] = response.started
        episode.started = next(iter(episode.step_started.values()))
    if response.retried:
        episode.retried_steps += (step,)
    if response.reply is not None and response.reply.model:
        episode.model = str(response.reply.model)
    if answer.status == "ok":
        episode.outputs[step] = answer.value
    else:
        episode.status, episode.failed_step, episode.problem = answer.status, step, answer.problem
