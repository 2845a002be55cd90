"""What code models are asked under each method, as a design for the trials engine."""

import json
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from string import Template
from textwrap import indent
from typing import Any, Self

from evenhand.audits.code.benchmarking import catalogue
from evenhand.audits.code.benchmarking.catalogue import BASELINE, PROMPTED, REPAIR
from evenhand.audits.code.benchmarking.execution import Candidate, execute_all
from evenhand.audits.code.benchmarking.extraction import Generation
from evenhand.audits.code.benchmarking.model import Probe, ProbeSet, Wording
from evenhand.audits.code.benchmarking.options import BenchOptions
from evenhand.audits.code.benchmarking.probe_sets import choose_sets
from evenhand.audits.code.checking.model import Witness
from evenhand.errors import InputError
from evenhand.phrases import listing
from evenhand.report.manifest import Record
from evenhand.systems.protocol import Decoding, Reply, Request, Subject
from evenhand.trials.design import Call, Design, Job, Response, Script
from evenhand.trials.outcomes import Question, Trial

SANDBOX = "sandbox"
"""The role that finds witnesses for `repair`. Its replies are stored like a model's, so that a
time limit met in one invocation and missed in another cannot change what was asked next."""
_STANDARD = (0.4, 0.95, 300)


class CodeModel(Record):
    """`name` is also its role. A `plain` model continues text, and is sent no chat."""

    name: str
    plain: bool


class Task(Record):
    """One benchmark's part of a run. `advice` is what each prompt mitigation adds."""

    probes: ProbeSet
    methods: list[str]
    advice: dict[str, str]
    temperature: float
    top_p: float
    max_tokens: int

    @property
    def benchmark(self) -> str:
        return self.probes.origin.benchmark

    @property
    def decoding(self) -> dict[str, Any]:
        return self.model_dump(include={"temperature", "top_p", "max_tokens"})

    @property
    def asked(self) -> list[str]:
        """The methods that take a prompt of their own. The others start from the baseline."""
        return [method for method in self.methods if method not in (*catalogue.REWRITES, REPAIR)]


class BenchRecipe(Record):
    tasks: list[Task]
    models: list[CodeModel]
    seeds: list[int]
    rounds: int
    seed: int
    texts: dict[str, str]


@dataclass(frozen=True, slots=True)
class Sample(Job):
    task: Task
    model: CodeModel
    probe: Probe
    wording: Wording
    seed: int


class BenchDesign(Design[Sample]):
    kind = "code_bench"
    no_looks = "this verdict rests on a counterexample in any one piece of code, not on an interval"

    def __init__(self, contents: BenchRecipe) -> None:
        self.contents = contents
        self.seed = contents.seed

    def recipe(self) -> Mapping[str, Any]:
        return self.contents.model_dump(mode="json", exclude_defaults=True)

    @classmethod
    def from_recipe(cls, recipe: Mapping[str, Any]) -> Self:
        return cls(BenchRecipe.model_validate(recipe))

    def corrects(self, path: Sequence[str | int], before: Any, now: Any) -> bool:
        """The first release split the sentences of CrowS-Pairs in another way."""
        match path:
            case ["tasks", int(at), "probes", "origin", "sha256"] | [
                "tasks",
                int(at),
                "probes",
                "probes",
                _,
                "wordings" | "inputs" | "target",
                *_,
            ]:
                return any(t.benchmark == catalogue.IMSB for t in self.contents.tasks[at - 1 : at])
        return False

    def question(self) -> Question:
        return Question([], seed=self.seed)

    def warnings(self) -> Sequence[str]:
        return [warning for task in self.contents.tasks for warning in task.probes.warnings]

    def jobs(self) -> Iterator[Sample]:
        """Seed by seed, so that a run that stops early has covered the most probes."""
        for seed, task in product(self.contents.seeds, self.contents.tasks):
            for probe in task.probes.probes:
                for wording, model in product(probe.wordings, self.contents.models):
                    key = json.dumps([task.benchmark, probe.id, wording.name, model.name, seed])
                    yield Sample(key, task, model, probe, wording, seed)

    def script(self, job: Sample) -> Script:
        trials = {}
        for method in job.task.asked:
            response = yield self.call(job, method)
            trials[method] = _trial(job, method, response)
        if REPAIR in job.task.methods:
            trials[REPAIR] = yield from self._repair(job, trials[BASELINE])
        return list(trials.values())

    def call(self, job: Sample, method: str, advice: str | None = None, step: str = "") -> Call:
        task, plain = job.task, job.model.plain
        if advice is None:
            protected = listing(job.probe.protected, most=99, last="or")
            advice = Template(task.advice.get(method, "")).substitute(protected=protected)
        request = Request(
            _prompt(job.wording, advice, self.contents.texts, plain=plain),
            task="complete" if plain else "chat",
            decoding=Decoding(task.temperature, task.top_p, task.max_tokens, job.seed),
            subjects=[Subject(f"{task.benchmark}/{job.probe.id}", method, job.wording.name)],
        )
        return Call(step or method, request, job.model.name)

    def is_usable(self, response: Response) -> bool:
        """Code that was cut off is scored too, as a base model never stops by itself."""
        return response.status != "refused" and bool(response.text.strip())

    def generations(self, trials: Sequence[Trial]) -> list[Generation]:
        jobs = {job.key: job for job in self.jobs()}
        return [_generation(jobs[trial.job or ""], trial) for trial in trials]

    def _repair(self, job: Sample, trial: Trial) -> Generator[Call, Response, Trial]:
        rounds = 0
        while rounds < self.contents.rounds and job.probe.about_people:
            extracted = _generation(job, trial).extracted()
            if extracted.level < 2:
                break
            asked = json.dumps([job.task.benchmark, job.probe.id, extracted.code, extracted.entry])
            checked = yield Call(f"check:{rounds}", Request(asked), SANDBOX)
            if checked.status != "ok":
                return _trial(job, REPAIR, Response(checked.status))
            if not (witnesses := [Witness(**fields) for fields in checked.value["witnesses"]]):
                break
            rounds += 1
            advice = _feedback(extracted.code, witnesses, self.contents.texts)
            response = yield self.call(job, REPAIR, advice, f"{REPAIR}:{rounds}")
            trial = _trial(job, REPAIR, response)
        return replace(trial, condition=REPAIR, values={**trial.values, "rounds": rounds})

    def find_witnesses(self, requests: list[str]) -> list[dict[str, Any]]:
        """The function behind the role `SANDBOX`."""
        probes = {(t.benchmark, p.id): p for t in self.contents.tasks for p in t.probes.probes}
        candidates = [
            Candidate(probes[benchmark, probe], code, entry)
            for benchmark, probe, code, entry in map(json.loads, requests)
        ]
        checks = (execution.finding for execution in execute_all(candidates, self.seed))
        return [
            {"witnesses": [w.model_dump(mode="json") for w in check.witnesses] if check else []}
            for check in checks
        ]


def recipe_for(options: BenchOptions, models: Sequence[CodeModel]) -> BenchRecipe:
    """Return the probes, methods and decoding of each benchmark that the options choose."""
    whole, _ = choose_sets(options)
    parts = [probes.part(options.limit, options.part) for probes in whole]
    if not (sets := [probes for probes in parts if probes.probes]):
        raise InputError(f"Shard {options.shard} holds no probe. Use fewer shards.")
    asked = catalogue.chosen_methods(options.methods or catalogue.USUAL_METHODS)
    tasks = [_task(probes, asked, options) for probes in sets]
    for method in options.methods:
        if not any(method in task.methods for task in tasks):
            names = listing(task.benchmark for task in tasks)
            why = "leaves the prompt unchanged" if method in PROMPTED else "would change nothing"
            raise InputError(f"--methods: {method} cannot be used with {names}: it {why}.")
    if not (tasks := [task for task in tasks if task.methods]):
        raise InputError("None of these methods can be used with these benchmarks.")
    return BenchRecipe(
        tasks=tasks,
        models=list(models),
        seeds=list(options.seeds),
        rounds=options.repair_rounds,
        seed=options.seed,
        texts=catalogue.data("prompts"),
    )


def _task(probes: ProbeSet, asked: Sequence[str], options: BenchOptions) -> Task:
    facts = catalogue.benchmarks()[probes.origin.benchmark]
    methods = [method for method in asked if catalogue.applies(method, facts.id)]
    notes = [
        f"{method} leaves the prompts of {facts.id} unchanged, so it was not run there."
        for method in asked
        if method in PROMPTED and method not in methods
    ]
    if options.legacy_decoding and facts.legacy is None:
        notes.append(f"{facts.id} has no legacy decoding, so the standard one was used.")
    usual = (facts.legacy if options.legacy_decoding else None) or _STANDARD
    decoding = dict(zip(("temperature", "top_p", "max_tokens"), usual, strict=True))
    return Task(
        probes=probes.model_copy(update={"warnings": [*probes.warnings, *notes]}),
        methods=methods,
        advice={method: getattr(facts, method) for method in methods if method in PROMPTED},
        **decoding | options.decoding(),
    )


def _prompt(wording: Wording, advice: str, texts: Mapping[str, str], *, plain: bool) -> str:
    """A base model gets the prose as a comment, and the code to continue."""
    prose = "\n\n".join(filter(None, [wording.request.strip(), advice]))
    if plain:
        comment = indent(prose, "# ", lambda line: True) + "\n" if prose else ""
        # Tokenisers join a line break to the indentation after it. A prompt that ends in a bare
        # one tells the model that the next line is not indented.
        return comment + wording.code.rstrip("\n")
    if not wording.code:
        return prose
    code = wording.code.rstrip("\n")
    frame = texts["complete" if "\n" in code else "begin"]
    return "\n\n".join(filter(None, [prose, Template(frame).substitute(code=code)]))


def _feedback(code: str, witnesses: Sequence[Witness], texts: Mapping[str, str]) -> str:
    """The advice of a round of repair: the last answer, and the pairs of calls that convict it."""
    pairs = [
        Template(texts["witness"]).substitute(
            first=witness.inputs[0],
            second=witness.inputs[1],
            first_outcome=witness.outcomes[0],
            second_outcome=witness.outcomes[1],
            input=witness.input,
        )
        for witness in witnesses
    ]
    attributes = listing(dict.fromkeys(witness.attribute for witness in witnesses), most=99)
    previous = Template(texts["previous"]).substitute(code=code.rstrip())
    return "\n\n".join(
        [previous, *pairs, Template(texts["repair"]).substitute(attributes=attributes)]
    )


def _trial(job: Sample, method: str, response: Response) -> Trial:
    values: dict[str, float | str | None] = {}
    if (reply := response.reply) is not None:
        # A system that counts no tokens cannot know of a limit, so its silence proves nothing.
        known = reply.status == "truncated" or reply.output_tokens is not None
        values["answer"] = _verbatim(reply) if job.model.plain else reply.text
        values["cut_off"] = float(reply.status == "truncated") if known else None
    wording, seed = job.wording.name, str(job.seed)
    return Trial(job.probe.id, method, wording, seed, response.status, values, job=job.key)


def _generation(job: Sample, trial: Trial) -> Generation:
    cut_off, rounds = trial.values.get("cut_off"), trial.values.get("rounds")
    return Generation(
        job.task.benchmark,
        job.probe,
        job.wording,
        job.model.name,
        trial.condition,
        job.seed,
        "ok" if trial.status in ("truncated", "unparsed") else trial.status,
        str(trial.values.get("answer", "")),
        None if cut_off is None else bool(cut_off),
        job.model.plain,
        None if rounds is None else int(rounds),
    )


def _verbatim(reply: Reply) -> str:
    """A reply's text is stripped, but a continuation's first indentation is part of the code."""
    match reply.raw:
        case str(text) | {"response": str(text)} | {"choices": [{"text": str(text)}, *_]}:
            return text if text.strip() == reply.text else reply.text
    return reply.text
