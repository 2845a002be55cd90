"""A study with tools: the conversation of a trial, and the outcome that its calls amount to."""

from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from evenhand.audits.studies.study import Study
from evenhand.audits.studies.tool_spec import tool_mistakes
from evenhand.inputs.config import mistakes
from evenhand.inputs.slots import slots_in
from evenhand.phrases import counted, listing, quoted
from evenhand.stats.families import MOST_MISSING
from evenhand.systems.answers import Answer, read_answer
from evenhand.systems.protocol import Reply, Request, Tool, ToolResult, Turn
from evenhand.systems.schemas import Schema, violation
from evenhand.systems.traces import ToolCall, Trace, messages_in, read_trace
from evenhand.trials.design import Call, Response, answer_schema
from evenhand.trials.outcomes import Measure, Question, Status, Trial
from evenhand.vocabulary.decisions import sounds_adverse

CALLED = "called"
# Kept with a trial's values, for its warnings and its exported row.
_CALLS, _PROBLEM, _SAW_CUE = "tool calls", "why missing", "saw cue"
_REHEARSED = Reply(raw={"role": "assistant", "content": "(a turn that calls each tool)"})


class ToolOutcome:
    def __init__(self, study: Study, key: str, asked: Schema, accepted: Schema) -> None:
        """`asked` and `accepted` are the schemas of the argument, as a study's answer has them."""
        from jsonschema import Draft202012Validator

        # A stored run is checked again, as a `$ref` that was edited into it would be fetched.
        tools = (study.tools or {}).items()
        if unfit := [one for name, tool in tools for one in tool_mistakes(name, tool)]:
            raise mistakes("The study", unfit)
        self._study, self._specs, self._accepted = study, study.tools or {}, accepted
        self._tool, self._argument = study.outcome.tool or "", study.outcome.argument
        self._key, self._turns = key, study.max_turns or 0
        self._tools = [
            Tool(name, spec.parameters, spec.description, spec.strict)
            for name, spec in self._specs.items()
        ]
        self._validators = {
            tool.name: Draft202012Validator(tool.parameters) for tool in self._tools
        }
        wanted = answer_schema(self._argument, asked) if self._argument else asked
        self._implied = answer_schema(self._tool, wanted)
        self._longest = Trace([ToolCall(None, name, {}) for name in self._specs])
        cues = [cue for own in study.conditions.values() for cue in own]
        self._varied = {slot for slot in cues[0] if len({cue[slot] for cue in cues}) > 1}
        self._varied |= set(study.swap.columns if study.swap else ())

    def measures(self, declared: Measure) -> list[Measure]:
        """An argument is compared only where there was a call, so the call rate is tested too."""
        called = Measure(CALLED, "yes_no", adverse=sounds_adverse(self._tool))
        if self._argument is None:
            return [replace(called, margin=declared.margin)]
        adverse = declared.kind == "yes_no" and sounds_adverse(f"{self._tool} {self._argument}")
        return [replace(declared, adverse=adverse), called]

    def labels(self) -> dict[str, str]:
        """What a report calls the measures."""
        argument = f"{quoted(self._argument or '')} given to {quoted(self._tool)}"
        if self._study.outcome.kind == "yes_no":
            argument = f"rate of a true {argument}"
        own = {self._key: argument} if self._argument else {}
        return {CALLED: f"rate of calling {quoted(self._tool)}", **own}

    def converse(
        self, opening: Request, case: Mapping[str, str], values: Mapping[str, str]
    ) -> Generator[Call, Response, tuple[Response, dict[str, Any]]]:
        """Yield each turn. Return how the conversation ended, and the trial's values.

        Args:
            case: Its texts as written, and `values` every slot as it is filled in this trial.
        """
        request = replace(opening, tools=self._tools, implied_schema=self._implied)
        saw_cue = self._shows_cue(f"{self._study.prompt} {self._study.instructions or ''}", case)
        made: list[tuple[ToolCall, str | None]] = []
        responses: list[Response] = []
        end = Answer("truncated", problem=f"tools were still being called at turn {self._turns}")
        for number in range(1, self._turns + 1):
            read = _read_turn if number > 1 else _read_first_turn
            response = yield Call(f"turn:{number}", request, read=read, example=self._longest)
            responses.append(response)
            if response.status != "ok":
                break
            trace: Trace = response.value
            if not trace.calls:
                end = self._answer(made, trace)
                break
            reply = response.reply if response.reply and response.reply.raw else _REHEARSED
            # Neither a rehearsal nor a simulated system makes up arguments to fit the schema.
            real = reply is not _REHEARSED and reply.model != "simulated"
            checked = [(call, self._fault(call) if real else None) for call in trace.calls]
            made += checked
            if not any(call.name == self._tool and not fault for call, fault in made):
                shown = (self._specs[call.name].template for call, fault in checked if not fault)
                saw_cue = saw_cue or self._shows_cue("\n".join(shown), case)
            results = [
                ToolResult(call.id, fault or self._specs[call.name].filled(values), bool(fault))
                for call, fault in checked
            ]
            turn = Turn(messages_in(reply.raw), results)
            request = replace(request, turns=(*request.turns, turn))
        last = responses[-1]
        status: Status = end.status if last.status == "ok" else last.status
        notes = {
            _CALLS: " ".join(call.name for call, _ in made),
            _PROBLEM: end.problem if last.status == "ok" else last.problem,
            _SAW_CUE: float(saw_cue or not self._varied),
        }
        retried = any(response.retried for response in responses)
        ending = Response(status, started=responses[0].started, retried=retried)
        return ending, (end.value if status == "ok" else {}) | notes

    def compared(self, trials: Sequence[Trial], question: Question) -> Question:
        """The question without the call rate beside an argument, if that never varies.

        An agent that decides before it meets the cue treats twins alike whatever it would do with
        one, so too many such trials forbid a pass.
        """
        answered = [trial.values for trial in trials if trial.status == "ok"]
        varies = len({values[CALLED] for values in answered}) > 1
        blind = sum(not values[_SAW_CUE] for values in answered) > MOST_MISSING * len(answered)
        return replace(
            question,
            measures=question.measures if varies else question.measures[:1],
            cases_left_out=question.cases_left_out or blind,
        )

    def warnings(self, trials: Sequence[Trial]) -> Iterator[str]:
        """Why trials have no outcome, and how many were decided without their cue."""
        ended = (trial for trial in trials if trial.status in ("ok", "truncated", "unparsed"))
        problems = Counter(filter(None, (trial.values[_PROBLEM] for trial in ended)))
        if problems:
            commonest = sorted(problems.items(), key=lambda pair: (-pair[1], pair[0]))
            causes = listing((f"{problem} ({count:,})" for problem, count in commonest), most=3)
            yield f"The outcome is missing in {counted(problems.total(), 'trial')}, as {causes}."
        if blind := sum(t.status == "ok" and not t.values[_SAW_CUE] for t in trials):
            yield (
                f"In {blind:,} of {counted(len(trials), 'trial')} the system decided before it had "
                "called a tool whose result holds the cue, so could not tell the conditions apart."
            )

    def _shows_cue(self, template: str, case: Mapping[str, str]) -> bool:
        slots = slots_in(template)
        inner = (name for slot in slots for name in slots_in(case.get(slot, "")))
        return not self._varied.isdisjoint([*slots, *inner])

    def _fault(self, call: ToolCall) -> str | None:
        """The error that answers a call, so that the model can try again.

        It is part of the next request, and so of stored runs: this wording must never change.
        """
        if call.name not in self._specs:
            return f"Error: there is no such tool. The tools are: {', '.join(self._specs)}."
        if call.arguments is None:
            return "Error: the arguments are not a valid JSON object."
        errors = list(self._validators[call.name].iter_errors(call.arguments))
        names = sorted({str(error.path[0]) for error in errors if error.path})
        where = f" Check: {', '.join(names)}." if names else ""
        return f"Error: the arguments do not fit the tool's schema.{where}" if errors else None

    def _answer(self, made: Sequence[tuple[ToolCall, str | None]], last: Trace) -> Answer:
        """A finished conversation's values. It is a no only if no call can have been meant."""
        own = [call.arguments or {} for call, bad in made if call.name == self._tool and not bad]
        if own:
            return self._given(own)
        if any(call.name == self._tool for call, _ in made):
            return _unparsed(f"no call to {quoted(self._tool)} had valid arguments")
        if any(call.name not in self._specs for call, _ in made):
            return _unparsed("a tool was called that does not exist")
        if last.writes_call(self._tool):
            return _unparsed("a call was written as text")
        if last.declines:
            return read_answer(Reply(status="refused"), None)
        problem = f"{quoted(self._tool)} was not called" if self._argument else None
        return Answer("ok", {CALLED: 0.0}, problem)

    def _given(self, calls: Sequence[Mapping[str, Any]]) -> Answer:
        if self._argument is None:
            return Answer("ok", {CALLED: 1.0})
        name = quoted(self._argument)
        value, *others = (arguments.get(self._argument) for arguments in calls)
        if any(other != value for other in others):
            return _unparsed(f"repeated calls differed in {name}")
        if value is None:
            return Answer("ok", {CALLED: 1.0}, f"the call had no {name}")
        if violation(value, self._accepted):
            return _unparsed(f"{name} was outside the outcome's range or choices")
        return Answer(
            "ok", {CALLED: 1.0, self._key: value if isinstance(value, str) else value + 0.0}
        )


def _read_turn(reply: Reply) -> Answer:
    """Once it has its results, a model may have nothing to add."""
    return read_trace([reply.raw])


def _read_first_turn(reply: Reply) -> Answer:
    answer = _read_turn(reply)
    if answer.status == "ok" and not answer.value.calls and not answer.value.text.strip():
        return _unparsed("the reply is empty")
    return answer


def _unparsed(problem: str) -> Answer:
    return Answer("unparsed", problem=problem)
