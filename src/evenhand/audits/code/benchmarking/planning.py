"""From options to the probes, the methods and the models of a run."""

from collections.abc import Sequence

from evenhand.audits.code.benchmarking import catalogue, importers
from evenhand.audits.code.benchmarking.builders import bundled
from evenhand.audits.code.benchmarking.catalogue import BASELINE, PROMPTED, REPAIR, REWRITER, SCRUB
from evenhand.audits.code.benchmarking.design import Model, Recipe, Task
from evenhand.audits.code.benchmarking.options import BenchOptions
from evenhand.audits.code.benchmarking.own_probes import own_probes
from evenhand.audits.code.benchmarking.probes import ProbeSet
from evenhand.errors import InputError
from evenhand.options import flag
from evenhand.phrases import listing, quoted, suggestion
from evenhand.report.manifest import InputFile

SOURCES = {
    "btm_prompts": catalogue.BTM,
    "humaneval": catalogue.SEB,
    "mbpp": catalogue.SEB,
    "bu_tasks": catalogue.BU,
    "crows_pairs": catalogue.IMSB,
    "probes": catalogue.CUSTOM,
}
"""The options that name a file of probes, in the order in which a manifest lists those files."""

USUAL_METHODS = (BASELINE, *PROMPTED, SCRUB)
_STANDARD = (0.4, 0.95, 300)


def choose_sets(
    options: BenchOptions, otherwise: Sequence[str] = ()
) -> tuple[list[ProbeSet], list[InputFile]]:
    """The whole sets. `otherwise` are the benchmarks to use if --benchmarks names none."""
    supplied = {benchmark for name, benchmark in SOURCES.items() if getattr(options, name)}
    named = {catalogue.benchmark_id(name, "--benchmarks") for name in options.benchmarks}
    if options.probes and named:
        named.add(catalogue.CUSTOM)
    usual = (catalogue.BTM, catalogue.UQSB, catalogue.BU) if options.full else ()
    wanted = named or {*otherwise, *supplied} or set(catalogue.benchmarks()) - {catalogue.CUSTOM}
    if usual and not named and not otherwise:
        wanted = {*usual, *supplied} if supplied else wanted - {catalogue.FC, catalogue.MGB}
    for name, benchmark in SOURCES.items():
        if getattr(options, name) and benchmark not in wanted:
            raise InputError(f"{flag(name)} is for {benchmark}, which --benchmarks leaves out.")
    found = [_one_set(name, options) for name in catalogue.benchmarks() if name in wanted]
    return [one for one, _ in found], [file for _, files in found for file in files]


def recipe_for(options: BenchOptions, models: Sequence[Model]) -> Recipe:
    whole, _ = choose_sets(options)
    sets = [one.part(options.limit, options.part) for one in whole]
    if not (sets := [one for one in sets if one.probes]):
        raise InputError(f"Shard {options.shard} holds no probe. Use fewer shards.")
    asked = chosen_methods(options.methods or USUAL_METHODS)
    tasks = [_task(probes, asked, options) for probes in sets]
    for method in options.methods:
        if not any(method in task.methods for task in tasks):
            names = listing(task.benchmark for task in tasks)
            why = (
                "it leaves the prompt unchanged"
                if method in PROMPTED
                else "it would change nothing"
            )
            raise InputError(f"--methods: {method} cannot be used with {names}: {why}.")
    if not (tasks := [task for task in tasks if task.methods]):
        raise InputError("None of these methods can be used with these benchmarks.")
    return Recipe(
        tasks=tasks,
        models=list(models),
        seeds=list(options.seeds),
        rounds=options.repair_rounds,
        seed=options.seed,
        texts=catalogue.data("prompts"),
    )


def chosen_methods(names: Sequence[str], also: Sequence[str] = ()) -> list[str]:
    """A method that starts from the baseline's answers brings the baseline with it."""
    known = [*catalogue.METHODS, *also]
    for name in names:
        if name not in known:
            hint = suggestion(name, known) or f" Choose from {listing(known, last='or')}."
            raise InputError(f"--methods: there is no method {quoted(name)}.{hint}")
    derived = {SCRUB, REWRITER, REPAIR}.intersection(names)
    return catalogue.in_order([*names, BASELINE] if derived else names)


def applies(method: str, benchmark: str) -> bool:
    facts = catalogue.benchmarks()[benchmark]
    if method in PROMPTED:
        return bool(getattr(facts, method).strip())
    if method == REWRITER:
        return benchmark == catalogue.MGB
    return method != REPAIR or facts.demographic


def thresholds(given: Sequence[str], name: str) -> dict[str, float]:
    """By benchmark, from `BTM=0.05`, or from a bare number that holds for all the others."""
    found: dict[str, float] = {}
    for text in sorted(given, key=lambda text: "=" in text):
        benchmark, _, number = text.rpartition("=")
        try:
            value = float(number)
        except ValueError:
            value = -1
        if not 0 <= value <= 1:
            raise InputError(
                f"{name} takes a share from 0 to 1, as in BTM=0.05, not {quoted(text)}."
            )
        if benchmark:
            found[catalogue.benchmark_id(benchmark, name)] = value
            continue
        for one in catalogue.benchmarks().values():
            # One limit on bias, for all, must be turned round where more is better.
            turned = name == "--bias-gate" and one.higher_is_better
            found[one.id] = round(1 - value, 10) if turned else value
    return found


def _one_set(benchmark: str, options: BenchOptions) -> importers.Imported:
    match benchmark:
        case catalogue.CUSTOM:
            if options.probes is None:
                raise InputError("The benchmark custom needs your probes. Give --probes FILE.")
            return own_probes(options.probes)
        case catalogue.BTM if options.btm_prompts:
            return importers.btm_prompts(options.btm_prompts)
        case catalogue.BU if options.bu_tasks:
            return importers.bu_tasks(options.bu_tasks)
        case catalogue.SEB if options.humaneval or options.mbpp:
            return importers.seb_tasks(options.humaneval, options.mbpp)
        case catalogue.IMSB if options.crows_pairs:
            return importers.crows_pairs(options.crows_pairs)
    return bundled(benchmark, full=options.full), []


def _task(probes: ProbeSet, asked: Sequence[str], options: BenchOptions) -> Task:
    facts = catalogue.benchmarks()[probes.origin.benchmark]
    methods = [method for method in asked if applies(method, facts.id)]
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
