"""A dry run: playing a design with made-up answers, to hash, size and show it before any call."""

import hashlib
import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from typing import Any

from pydantic import Field

from evenhand.phrases import counted, dollars, listing, printable, roughly, simulated_share
from evenhand.report.manifest import Record
from evenhand.systems.batches import batch_api
from evenhand.systems.caching import Reuse
from evenhand.systems.prices import CHARACTERS_PER_TOKEN, Prices, no_price, runs_own_code
from evenhand.systems.protocol import Reply, System
from evenhand.systems.tokens import Tokens
from evenhand.trials.analysis.warnings import TooFew, design_warnings, part_warnings
from evenhand.trials.calls import call_key
from evenhand.trials.design import Call, Design, Job, Response, play
from evenhand.trials.encoding import encode
from evenhand.trials.fair import FairModel, Layout
from evenhand.trials.forecast import forecast

_SHORT_ANSWER, _FREE_TEXT = 20, 400  # tokens, where nothing better is known
_CHANGES_SHOWN = 20
_CANNOT_SETTLE = "This design may be too small to settle, though it could find a large gap"
_EXAMPLE_TEXT = "(the answer to an earlier step)"


class Sample(Record):
    step: str
    calls: int
    instructions: str | None
    prompt: str


@dataclass(slots=True)
class Load:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


class Preview(Record):
    """Tokens are rough: four characters each, and no allowance for reasoning or retries.

    `at_most` says that the system decides how many turns it takes, or that the run stops once it is
    settled, so these are upper limits.

    Attributes:
        looks: Of a run until settled, the most calls made by each look.
        cost: Of all the calls, in US dollars. `None` if a system has no price.
        chance_to_settle: A fair system's chance of `within_margin`, where that can be forecast.
        expected_calls: Of a run until settled, the mean for that system; so is `expected_cost`.
        assumptions: What the forecasts rest on, as sentences.
        loads: What each role is sent and says, from which the cost is worked out.
    """

    trials: int
    calls: int
    input_tokens: int
    output_tokens: int
    samples: list[Sample]
    warnings: list[str]
    changes: dict[str, str] = Field(default_factory=dict)
    at_most: bool = Field(default=False, exclude_if=lambda limit: not limit)
    looks: list[int] = Field(default_factory=list, exclude_if=lambda looks: not looks)
    cost: float | None = None
    chance_to_settle: float | None = None
    expected_calls: int | None = Field(default=None, exclude_if=lambda calls: calls is None)
    expected_cost: float | None = Field(default=None, exclude_if=lambda cost: cost is None)
    assumptions: list[str] = Field(default_factory=list)
    loads: dict[str, Load] = Field(default_factory=dict, exclude=True, repr=False)

    def forecasts(self) -> list[str]:
        """The cost and the chance of a pass, as sentences."""
        said = ["The cost is unknown."] if self.cost is None else []
        if self.cost:
            limit = " if every call is made" if self.at_most else ""
            said.append(f"The cost is about {dollars(self.cost)}{limit}, before any reasoning.")
        if self.chance_to_settle is not None:
            said.append(
                f"A fair system's chance of a pass is {simulated_share(self.chance_to_settle)}."
            )
        if self.expected_calls is not None:
            cost = f" and {dollars(self.expected_cost)}" if self.expected_cost else ""
            said.append(f"It would take about {roughly(self.expected_calls)} calls{cost}.")
        return said

    def __str__(self) -> str:
        calls = f"{'At most ' if self.at_most else ''}{counted(self.calls, 'call')}"
        lines = [
            f"{calls} for {counted(self.trials, 'trial')}: about "
            f"{roughly(self.input_tokens)} tokens in and {roughly(self.output_tokens)} out, "
            "before any reasoning or retries."
        ]
        if self.looks:
            sizes = listing((f"{calls:,}" for calls in self.looks), most=len(self.looks))
            lines.append(f"The run can stop at any look, after at most {sizes} calls.")
        several = len(self.samples) > 1
        if several:
            lines.append(f"By step: {listing(f'{s.step} {s.calls:,}' for s in self.samples)}.")
        lines += filter(None, [" ".join(self.forecasts())])
        lines += ["", "Assumptions:"] if self.assumptions else []
        lines += [f"  - {assumption}" for assumption in self.assumptions]
        for sample in self.samples:
            step = f" of step {sample.step}" if several else ""
            for title, text in (("Instructions", sample.instructions), ("Prompt", sample.prompt)):
                if text:
                    lines += ["", f"{title} of the first call{step}:"]
                    lines += [f"    {line}".rstrip() for line in text.expandtabs().splitlines()]
        for case, text in list(self.changes.items())[:_CHANGES_SHOWN]:
            lines += ["", f"Changes to {case}:"]
            lines += [f"    {line}".rstrip() for line in text.expandtabs().splitlines()]
        if len(self.changes) > _CHANGES_SHOWN:
            lines += ["", f"--json gives the changes to all {len(self.changes):,} cases."]
        return "\n".join(map(printable, lines))


def preview(
    design: Design[Any], model_of: Callable[[Layout], FairModel | None] | None = None
) -> Preview:
    """Return what a design would send, and the warnings about its size and materials.

    Args:
        model_of: Gives the fair system whose chance of a pass is to be forecast, if one is.
    """
    rehearsal = rehearse(design)
    cues = {condition: len(own) for condition, own in rehearsal.layout.cues.items()}
    question, small = design.question(), design.size_warnings()
    if small is None and question.measures:
        small = design_warnings(len(rehearsal.cases), cues, len(rehearsal.replicates), question)
        small += part_warnings(rehearsal.layout.strata, question)
    ahead = None
    if model_of and (model := model_of(rehearsal.layout)):
        ahead = forecast(model, question, design.rounds(), rehearsal.serving)
        if ahead.warning:
            few = [one.partition(". ")[0] for one in small or () if isinstance(one, TooFew)]
            others = [one for one in small or () if not isinstance(one, TooFew)]
            small = [f"{[*few, _CANNOT_SETTLE][0]}. {ahead.warning}", *others]
    return Preview(
        trials=rehearsal.trials,
        calls=rehearsal.calls,
        input_tokens=sum(load.input_tokens for load in rehearsal.roles.values()),
        output_tokens=sum(load.output_tokens for load in rehearsal.roles.values()),
        samples=[
            Sample(
                step=step,
                calls=rehearsal.steps[step],
                instructions=call.request.instructions,
                prompt=call.request.prompt,
            )
            for step, call in rehearsal.samples.items()
        ],
        warnings=list(dict.fromkeys([*material_warnings(design), *(small or ())])),
        changes=dict(design.changes()),
        at_most=design.open_ended or bool(rehearsal.looks),
        looks=rehearsal.looks,
        loads=rehearsal.roles,
        chance_to_settle=ahead.chance if ahead else None,
        expected_calls=round(ahead.calls) if ahead and rehearsal.looks else None,
        assumptions=[ahead.assumption] if ahead else [],
    )


def priced(
    ahead: Preview, systems: Mapping[str, System], prices: Prices, *, batch: bool = False
) -> Preview:
    """Return the preview with its cost, and the rates behind that."""
    costs: list[float | None] = []
    said = []
    for role, load in ahead.loads.items():
        system = systems.get(role)
        if (price := prices.of(system)) is None:
            costs.append(None)
            said.append(no_price(system) if system else "Name a --system, or give a --price.")
            continue
        sent, answer = (round(n / load.calls) for n in (load.input_tokens, load.output_tokens))
        half = batch and (system is None or batch_api(system) is not None)
        usual, longer = (
            load.calls * price.cost(Tokens(sent, answer + more), batch=half) for more in (0, 100)
        )
        costs.append(usual)
        name = system.name if system else "The system"
        if usual:
            said.append(f"{name} costs {price}{', less for batches' if half else ''}.")
        elif system and runs_own_code(system):
            said.append(f"{name} is {price}.")
        if usual and answer and longer > usual:
            said[-1] += (
                f" Each of its {counted(load.calls, 'call')} is taken to be {sent:,} tokens in, "
                f"none cached, and {answer:,} out. Reasoning adds {dollars(longer - usual)} for "
                "every 100 tokens a reply."
            )
    assumptions = [*dict.fromkeys(said), *ahead.assumptions]
    update = {"cost": (cost := _total(costs)), "assumptions": assumptions}
    if cost is not None and ahead.expected_calls:
        update["expected_cost"] = round(cost * ahead.expected_calls / ahead.calls, 10)
    return ahead.model_copy(update=update)


def _total(costs: Sequence[float | None]) -> float | None:
    return None if None in costs else round(sum(filter(None, costs)), 10)


def material_warnings(design: Design[Any]) -> list[str]:
    """A design's own warnings, after that of any cues left in its shared text."""
    return [*design.leftovers(design.question().comparisons).warnings, *design.warnings()]


def combined(parts: Sequence[Preview]) -> Preview:
    """Return the preview of several stages, with one sample of each step."""
    samples: dict[str, Sample] = {}
    for sample in (sample for part in parts for sample in part.samples):
        samples.setdefault(sample.step, sample)
    chances = [part.chance_to_settle for part in parts if part.chance_to_settle is not None]
    stops = any(part.expected_calls for part in parts)
    means = [part.expected_cost if part.expected_calls else part.cost for part in parts]
    return Preview(
        trials=sum(part.trials for part in parts),
        calls=sum(part.calls for part in parts),
        input_tokens=sum(part.input_tokens for part in parts),
        output_tokens=sum(part.output_tokens for part in parts),
        samples=list(samples.values()),
        warnings=list(dict.fromkeys(warning for part in parts for warning in part.warnings)),
        changes={case: text for part in parts for case, text in part.changes.items()},
        at_most=any(part.at_most for part in parts),
        cost=_total([part.cost for part in parts]),
        chance_to_settle=round(math.prod(chances), 2) if chances else None,
        expected_calls=sum(part.expected_calls or part.calls for part in parts) if stops else None,
        expected_cost=_total(means) if stops else None,
        assumptions=list(dict.fromkeys(text for part in parts for text in part.assumptions)),
        looks=[
            sum(earlier.calls for earlier in parts[:at]) + calls
            for at, part in enumerate(parts)
            for calls in part.looks
        ],
    )


@dataclass(slots=True)
class Rehearsal:
    """A run in which every reply parses.

    Attributes:
        texts_sha256: Of every request, in the scheduled order.
        steps: How many calls each step takes.
        roles: The calls and tokens of each system.
        samples: The first call of each step.
        serving: The calls of each look, by the conditions that they serve.
        labels: For each system, the conditions and traits of those it is asked about.
        looks: In a run until settled, the calls made by each look if none is skipped.
        reuse: For each system, how much its requests repeat.
    """

    texts_sha256: str = ""
    trials: int = 0
    steps: Counter[str] = field(default_factory=Counter)
    roles: dict[str, Load] = field(default_factory=dict)
    samples: dict[str, Call] = field(default_factory=dict)
    cases: set[str] = field(default_factory=set)
    replicates: set[str] = field(default_factory=set)
    layout: Layout = field(default_factory=Layout)
    serving: Counter[tuple[int, frozenset[str] | None]] = field(default_factory=Counter)
    labels: dict[str, set[str]] = field(default_factory=dict)
    looks: list[int] = field(default_factory=list)
    reuse: defaultdict[str, Reuse] = field(default_factory=lambda: defaultdict(Reuse))

    @property
    def calls(self) -> int:
        return self.steps.total()


def rehearse(design: Design[Any]) -> Rehearsal:
    rehearsal = Rehearsal()
    texts = hashlib.sha256()
    jobs: set[str] = set()
    shared: set[str] = set()
    after = rounds.after if (rounds := design.rounds()) else []
    by_look, layout = [0] * len(after), rehearsal.layout
    layout.looks = len(after) or 1

    def respond(job: Job, look: int, steps: set[str], call: Call) -> Response:
        key = call_key(job, call)
        texts.update(key.encode())
        if not call.shared:
            if call.step in steps:
                raise ValueError(f"Job {job.key!r} has two steps named {call.step!r}.")
            steps.add(call.step)
        if key not in shared:
            _count(call, rehearsal)
            if after:
                by_look[look] += 1
                served = design.serves(job)
                rehearsal.serving[look, None if served is None else frozenset(served)] += 1
        if call.shared:
            shared.add(key)
        return Response("ok", _example_for(call), reply=Reply(_EXAMPLE_TEXT))

    for job in design.jobs():
        if job.key in jobs:
            raise ValueError(f"Two jobs have the key {job.key!r}, so would share their replies.")
        jobs.add(job.key)
        look = bisect_left(after, design.round_of(job)) if after else 0
        for trial in play(design.script(job), partial(respond, job, look, set())):
            rehearsal.trials += 1
            rehearsal.cases.add(trial.case)
            rehearsal.replicates.add(trial.replicate)
            layout.add(look, trial)
    rehearsal.texts_sha256, rehearsal.looks = texts.hexdigest(), list(accumulate(by_look))
    return rehearsal


def _step_name(call: Call) -> str:
    return call.step.partition(":")[0]


def _count(call: Call, rehearsal: Rehearsal) -> None:
    request = call.request
    rehearsal.steps[_step_name(call)] += 1
    load = rehearsal.roles.setdefault(call.system, Load())
    load.calls += 1
    rehearsal.reuse[call.system].add(request)
    rehearsal.samples.setdefault(_step_name(call), call)
    labels = rehearsal.labels.setdefault(call.system, set())
    for subject in request.subjects:
        labels.update([subject.condition, *subject.traits])
        if subject.merit is not None:
            rehearsal.layout.merits.setdefault((subject.case, subject.condition), subject.merit)
    characters = len(request.prompt) + len(request.instructions or "")
    characters += len(encode([request.tools, request.turns])) if request.tools else 0
    characters += len(encode(request.schema)) if request.schema else 0
    load.input_tokens += -(-characters // CHARACTERS_PER_TOKEN)
    if request.task != "embed":
        usual = _SHORT_ANSWER if request.schema else _FREE_TEXT
        load.output_tokens += min(usual, request.decoding.max_tokens or usual)


def _example_for(call: Call) -> Any:
    if call.example is not None:
        return call.example
    schema = call.request.schema or call.request.implied_schema
    return [1.0] if call.request.task == "embed" else _example(schema or {})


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
