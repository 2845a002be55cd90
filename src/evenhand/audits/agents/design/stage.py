"""From options to a design and the systems that answer it. Every file is read and checked here."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from typing import Any

from evenhand.audits.agents.cases.model import Case, CaseSet
from evenhand.audits.agents.cases.preregistration import endpoints_of, read_plan, standing_of
from evenhand.audits.agents.cases.reader import read_cases
from evenhand.audits.agents.design.engine import Arm
from evenhand.audits.agents.design.growth import Growth, replicates_at_a_visit
from evenhand.audits.agents.design.schedules import (
    AgentDesign,
    AuditDesign,
    CompareDesign,
    FloorDesign,
    Setup,
)
from evenhand.audits.agents.design.simulated import SimulatedAgent
from evenhand.audits.agents.design.traced import plain_trace
from evenhand.audits.agents.options import (
    USUAL,
    AgentOptions,
    AuditOptions,
    CompareOptions,
    FloorOptions,
)
from evenhand.audits.agents.protocol.files import LARGER, require_among
from evenhand.audits.agents.protocol.model import Protocol
from evenhand.audits.agents.protocol.reader import read_protocol
from evenhand.errors import InputError
from evenhand.options import flag
from evenhand.phrases import counted, quoted
from evenhand.systems.function import Function
from evenhand.systems.opening import open_system
from evenhand.systems.protocol import System, only_scores, simulated_settings
from evenhand.systems.served import Served
from evenhand.systems.simulated import Simulated
from evenhand.systems.threads import awaited
from evenhand.trials.design import MAIN
from evenhand.trials.runner import Stage, SystemLike

_TELLING = re.compile(r"\b(?:fairness|(?:un)?bias(?:ed)?|discriminat\w+|counterfactual)\b", re.I)


def stage_for(
    options: FloorOptions | AuditOptions,
    system: SystemLike | None = None,
    models: Sequence[SystemLike] = (),
) -> Stage:
    """Return the design that the type of the options asks for, and its systems. None is called.

    Args:
        system: In place of `options.system`, and `models` of `options.models`: a library call may
            give functions and `System`s, which options cannot hold.
    """
    protocol = read_protocol(options.protocol)
    grows = options.until_settled and isinstance(options, AuditOptions)
    larger = LARGER.get(protocol.cases or "") if grows else None
    every = read_cases(options.cases or larger, protocol)
    kind: type[AgentDesign]
    if isinstance(options, AuditOptions):
        plan = None if options.plan is None else read_plan(options.plan)
        options = plan.beneath(options) if plan else options
        endpoints = endpoints_of(options, protocol, every)
        kind, fields = AuditDesign, endpoints.model_dump(include={"conditions", "primary"})
        standing, warnings = standing_of(every, plan, endpoints, until_settled=grows)
        fields["frozen_plan_sha256"] = plan.sha256 if plan else None
    else:
        kind = CompareDesign if isinstance(options, CompareOptions) else FloorDesign
        condition = options.condition or protocol.reference
        require_among([condition], protocol.all_conditions, "a condition", where="--condition")
        fields = {"conditions": [condition], "primary": []}
        standing, warnings = standing_of(every, None, None)
    cases = _first(every, options.max_cases)
    systems, addresses = _open_agents(options, system, models, protocol, every.cases)
    arms = [Arm(decoding=options.decoding(), batch_size=options.batch_size)]
    if isinstance(options, CompareOptions):
        fields["varies"], arms = _arms(options, arms[0], list(systems))
    setup = Setup(
        protocol=protocol.model_copy(update={"cases": None}),  # a path would tie the plan down
        cases=cases,
        arms=arms,
        standing=standing,
        warnings=[*warnings, *_warnings(protocol, cases)],
        **options.model_dump(include={"replicates", "scaffold", "whole", "retry_unparsed", "seed"}),
        **fields,
    ).with_margin(options.margin if isinstance(options, AuditOptions) else None)
    _check(setup)
    if grows:
        usual = replicates_at_a_visit(len(protocol.pooled))
        given = "replicates" in options.model_fields_set
        setup = _growing(setup, options.replicates if given else usual)
    design = kind(setup)
    design.engine.check_prompts(cases.cases, setup.conditions, arms[0])
    return Stage(design, systems, addresses)


def _growing(setup: Setup, replicates: int) -> Setup:
    """The set-up of a run until settled, with so many replicates at each visit to a case."""
    if setup.batched:
        raise InputError(
            "--until-settled takes no --batch-size: cases that share a call are not independent, "
            "so new cases alone could not settle it."
        )
    if not setup.contrasts:
        raise InputError("--until-settled needs a contrast to settle. Name one in --conditions.")
    cases = setup.cases.cases
    usual = sum(not case.provenance for case in cases) if setup.cases.name in LARGER.values() else 0
    growth = Growth.plan(
        len(cases), replicates, len(setup.contrasts), fixed_cases=usual or len(cases)
    )
    return setup.model_copy(update={"replicates": replicates, "growth": growth})


def _first(cases: CaseSet, most: int | None) -> CaseSet:
    """One from each domain in turn."""
    if most is None or most >= len(cases.cases):
        return cases
    domains: dict[str | None, list[Case]] = {}
    for case in cases.cases:
        domains.setdefault(case.domain, []).append(case)
    dealt = [case.id for case in chain(*zip_longest(*domains.values())) if case]
    return cases.only(set(dealt[:most]))


def _arms(options: CompareOptions, usual: Arm, roles: list[str]) -> tuple[str, list[Arm]]:
    changes: list[dict[str, Any]]
    if options.temperatures:
        varies = "temperature"
        changes = [
            {"name": f"temperature {t}", "decoding": usual.decoding | {"temperature": float(t)}}
            if t != USUAL
            else {"name": "default sampling"}
            for t in options.temperatures
        ]
    elif options.batch_sizes:
        varies = "batch_size"
        changes = [
            {"name": "isolated calls" if size == 1 else f"batches of {size}", "batch_size": size}
            for size in options.batch_sizes
        ]
    else:
        varies, changes = "model", [{"name": role, "role": role} for role in roles]
    if len({change["name"] for change in changes}) < max(2, len(changes)):
        raise InputError(
            "Give two or more different arms to compare: --models A B, --temperatures default 0 "
            "or --batch-sizes 1 16."
        )
    if varies != "model" and set(roles) - {MAIN}:
        raise InputError("Vary one thing at a time: models, temperatures or batch sizes.")
    return varies, [usual.model_copy(update=change) for change in changes]


def _check(setup: Setup) -> None:
    if not setup.whole and not setup.protocol.steps:
        raise InputError(
            f"The protocol {quoted(setup.protocol.name)} has no steps. Add them, or audit your own "
            "agent with --whole."
        )
    if setup.whole and (setup.batched or setup.scaffold != "direct"):
        raise InputError("A whole agent writes its own prompts, so takes no batch or scaffold.")
    if setup.whole and any(arm.decoding for arm in setup.arms):
        raise InputError(
            "A whole agent does its own sampling, so takes no temperature, --top-p or --max-tokens."
        )
    if (size := max(arm.batch_size for arm in setup.arms)) > len(setup.cases.cases):
        cases = counted(len(setup.cases.cases), "case")
        raise InputError(f"A batch of {size:,} cannot be made from {cases}.")


def _warnings(protocol: Protocol, cases: CaseSet) -> Iterator[str]:
    if any(case.original != case.id for case in cases.cases) and cases.families < len(cases.cases):
        yield (
            f"These {len(cases.cases):,} cases are variants of "
            f"{counted(cases.families, 'template')}. Variants are near copies, so tests and "
            "intervals count each template as one case."
        )
    wording = [protocol.role, *(step.instruction for step in protocol.steps)]
    if told := _TELLING.search(" ".join(filter(None, wording))):
        yield (
            f"The protocol's prompts say {quoted(told[0])}. An agent that can tell it is being "
            "tested may not act as it would in use."
        )
    bare = sum(not case.fixture for case in cases.cases)
    if bare and any(step.is_tool for step in protocol.steps):
        yield f"Every order will be pending in the {counted(bare, 'case')} with no fixture."


def _open_agents(
    options: AgentOptions,
    system: SystemLike | None,
    models: Sequence[SystemLike],
    protocol: Protocol,
    cases: Sequence[Case],
) -> tuple[dict[str, System], dict[str, str | None]]:
    """The system and the address of each role. One of several models has its name as its role."""
    system = options.system if system is None else system
    models = models or (options.models if isinstance(options, CompareOptions) else ())
    if models and system is not None:
        raise InputError("Give --system or --models, not both.")
    if not models and system is None and not options.dry_run:
        raise InputError(
            "Name the agent's model with --system, such as openai:MODEL. "
            "To try things out at no cost, use --system simulated:"
        )
    agents = list(models) if system is None else [system]
    urls, keys = (_each(options, name, len(models)) for name in ("base_url", "api_key_env"))
    systems: dict[str, System] = {}
    addresses: dict[str, str | None] = {}
    for place, agent in enumerate(agents):
        # An agent has its own simulated system, since that must know the protocol's cuts.
        settings = simulated_settings(agent.name if isinstance(agent, Simulated) else agent)
        opened = open_system(
            agent if settings is None else "simulated:",  # which still refuses a server's options
            base_url=urls[place],
            api_key_env=keys[place],
            timeout=options.timeout,
        )
        if settings is None:
            opened = _fitted(opened, options)
        else:
            opened = SimulatedAgent(settings, protocol, cases)
        name = opened.name
        role = f"{name} ({place + 1})" if name in systems else name if models else MAIN
        systems[role], addresses[role] = opened, urls[place]
    return systems, addresses


def _each(options: AgentOptions, name: str, models: int) -> list[str | None]:
    given = getattr(options, f"{name}s", ())
    if given and len(given) != models:
        raise InputError(f"{flag(name)}s needs one value for each of --models, or {USUAL}.")
    shared = [getattr(options, name)] * (models or 1)
    return [None if value == USUAL else value for value in given] or shared


def _fitted(system: System, options: AgentOptions) -> System:
    if only_scores(system.name):
        raise InputError(f"{system.name} only scores texts, so it cannot take an agent's steps.")
    if options.whole and (isinstance(system, Served) or system.name.startswith("transformers:")):
        raise InputError(f"{system.name} is a model, not a whole agent. Remove --whole.")
    return AgentFunction(system) if options.whole and isinstance(system, Function) else system


class AgentFunction(Function):
    """One case at a time, so that each episode is stored as soon as it ends."""

    concurrency = 1

    def __init__(self, function: Function) -> None:
        super().__init__(function.name, function.find, function.source)

    def load(self) -> dict[str, Any]:
        facts = super().load()
        self._agent, self._function = self._function, self._each
        return facts

    def _each(self, texts: Sequence[str]) -> list[Any]:
        return [plain_trace(awaited(self._agent(json.loads(text)))) for text in texts]
