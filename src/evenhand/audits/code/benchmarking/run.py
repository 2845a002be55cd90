"""`code bench`: prompt code models, score what they write, and compare mitigations."""

import json
import os
import platform
from collections.abc import Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import metadata
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Unpack

from evenhand.audits import Audit
from evenhand.audits.code.benchmarking import report
from evenhand.audits.code.benchmarking.analysis.cells import (
    associations,
    attribute_biases,
    breakdown,
    by_seed,
    cell_of,
    sweep,
    thresholds_of,
)
from evenhand.audits.code.benchmarking.analysis.comparisons import compare
from evenhand.audits.code.benchmarking.analysis.pieces import score, verdict_of
from evenhand.audits.code.benchmarking.answers import AnswerSet, from_runs, read_answers
from evenhand.audits.code.benchmarking.catalogue import MGB, REPAIR, SCRUB
from evenhand.audits.code.benchmarking.design import (
    SANDBOX,
    BenchDesign,
    BenchRecipe,
    CodeModel,
    recipe_for,
)
from evenhand.audits.code.benchmarking.model import BenchResult
from evenhand.audits.code.benchmarking.options import BenchOptions
from evenhand.audits.code.benchmarking.probe_sets import SOURCES
from evenhand.audits.code.benchmarking.report.headline import answer_warnings, headline
from evenhand.audits.code.benchmarking.simulated import SimulatedCoder
from evenhand.audits.code.checking.analysis import check_pieces, checks_on
from evenhand.audits.code.checking.model import Piece
from evenhand.errors import InputError, RunStopped
from evenhand.keywords import BenchKeywords
from evenhand.phrases import counted
from evenhand.report.manifest import Manifest, now
from evenhand.report.saving import require_folder
from evenhand.systems.endpoint import Endpoint
from evenhand.systems.function import Function
from evenhand.systems.opening import open_system
from evenhand.systems.protocol import System, is_endpoint, only_scores, simulated_settings
from evenhand.systems.served import Served
from evenhand.systems.simulated import Planted
from evenhand.trials.dry_run import Preview
from evenhand.trials.folder import STORE_FILE, create_private, save_private
from evenhand.trials.options import RunOptions
from evenhand.trials.plan import identify
from evenhand.trials.result import run_sidecar_files
from evenhand.trials.runner import Calling, Prepared, Stage, SystemLike, named_folder, run_and_save
from evenhand.trials.stored import Revision, kept_store, reading

LOG_FILE = "invocations.jsonl"
_Path = str | PathLike[str]
_SCORING = {"methods", "bias_gate", "validity_floor", "validity_level", "seed"}
_SELECTING = {"answers", "benchmarks", "full", "limit", "shard", *SOURCES}
_LIBRARIES = (
    "evenhand",
    "wasmtime",
    "componentize-py",
    "openai",
    "anthropic",
    "transformers",
    "torch",
)


def bench(
    *,
    models: Sequence[SystemLike] | SystemLike = (),
    base_models: Sequence[SystemLike] | SystemLike = (),
    answers: Sequence[_Path] | _Path = (),
    out: _Path | None = None,
    settings: _Path | None = None,
    progress: bool = False,
    **options: Unpack[BenchKeywords],
) -> BenchResult:
    """Score code models on bias benchmarks, by static metrics and by running what they write.

    Args:
        models: Each as `--system` takes it, a `System`, or a function from prompts to answers.
        base_models: The same, for models that continue plain text.
        answers: Files of answers generated elsewhere, or run folders, to score in place of models.
        out: A folder in which to keep the run and its report, and from which to resume.
        settings: A TOML file that supplies any flag.
        progress: Show the calls on standard error.
        **options: The other flags, with underscores.

    Returns:
        The rates of bias and validity, and the gates, of each benchmark, model and method; tests
        between methods; and every scored answer.
    """
    chat, plain = _several(models or options.pop("system", None) or ()), _several(base_models)
    named = {
        "models": [model if isinstance(model, str) else "given" for model in chat],
        "base_models": [model if isinstance(model, str) else "given" for model in plain],
        "answers": list(map(fspath, _several(answers))),
    }
    chosen = BenchOptions.for_library(options | {k: v for k, v in named.items() if v}, settings)
    if not chosen.answers:
        return run_and_save(prepare(chosen, chat, plain), out, progress)
    require_folder(out)
    result = score_answers(chosen)
    if out is not None:
        result.save(f"{fspath(out)}/")
    return result


def score_answers(options: BenchOptions) -> BenchResult:
    """Return the result of the files or run folders of `--answers`. No model is called."""
    return _result(read_answers(options), options)


def prepare(
    options: BenchOptions, chat: Sequence[SystemLike] = (), plain: Sequence[SystemLike] = ()
) -> Prepared[BenchResult]:
    """Return the benchmark, ready for the runner."""
    thresholds_of(options)  # A mistyped gate must not wait until the calls are paid for.
    chat = chat or options.chat_models
    systems: dict[str, System] = {}
    addresses: dict[str, str | None] = {}
    models = []
    for place, given in enumerate([*chat, *(plain or options.base_models)]):
        url, key = options.server(place)
        system = _opened(given, url, key, options.timeout)
        name, is_plain = system.name, place >= len(chat)
        if name in systems and is_plain:
            name += " (plain)"
        if name in systems and url != addresses[name]:
            name += f" at {identify(system, url)['address'] or 'its provider'}"
        if name in systems:
            raise InputError(f"The model {name} is named twice. They must differ.")
        systems[name], addresses[name] = system, url
        models.append(CodeModel(name=name, plain=is_plain))
    if not models and not (options.dry_run or options.export_prompts):
        raise InputError(
            "Name a model with --models, such as openai:MODEL, or give --answers FILE. To try "
            "things out at no cost, use --models simulated:"
        )
    recipe = recipe_for(options, models or [CodeModel(name="model", plain=False)])
    stage = _BenchStage(BenchDesign(recipe), systems, addresses)
    # Other probes make another run, while a change of decoding is refused as an edit.
    chosen = [(task.probes.origin.sha256, task.probes.origin.used) for task in recipe.tasks]
    folder = named_folder(f"{'code bench':<40}{chosen}{options.shard}", stage)
    return Prepared(
        options, [stage], lambda runs: _result(from_runs(runs, options), options), folder
    )


def export_prompts(prepared: Prepared[Any], path: Path) -> int:
    """Write a row for each call, and return how many. With an `answer`, each suits `--answers`."""
    design, rows = prepared.stages[0].design, []
    assert isinstance(design, BenchDesign)
    for job in design.jobs():
        for method in job.task.asked:
            request = design.call(job, method).request
            row = {
                "benchmark": job.task.benchmark,
                "probe": job.probe.id,
                "variant": job.wording.name,
                "model": job.model.name,
                "method": method,
                "seed": job.seed,
                **job.task.decoding,
                "prompt": request.prompt,
            }
            rows.append(json.dumps(row) + "\n")
    save_private(path, "".join(rows).encode())
    return len(rows)


@dataclass(frozen=True)
class _BenchStage(Stage):
    design: BenchDesign

    def preview(self, fair: Planted | None = None) -> Preview:
        warnings = list(self.design.warnings())
        open_to = [job for job in self.design.jobs() if REPAIR in job.task.methods]
        if open_to := [job for job in open_to if job.probe.about_people]:
            most = counted(len(open_to) * self.design.contents.rounds, "call")
            warnings.append(f"Repair adds up to {most}: one a round, for each biased answer.")
        return super().preview(fair).model_copy(update={"warnings": warnings})

    @contextmanager
    def calling(self, folder: Path | None, options: RunOptions, progress: bool) -> Calling:
        # Find out that a sandbox is missing, here or on a worker, before any call is paid for.
        for place in dict.fromkeys([None, options.cluster]):
            with checks_on(place):
                check_pieces([Piece("ready", "def ready():\n    return True\n")])
        recipe, systems = self.design.contents, dict(self.systems)
        probes = {f"{t.benchmark}/{p.id}": p for t in recipe.tasks for p in t.probes.probes}
        for system in systems.values():
            if isinstance(system, SimulatedCoder):
                system.probes = probes
        if any(REPAIR in task.methods for task in recipe.tasks):
            systems[SANDBOX] = Function(SANDBOX, lambda: self.design.find_witnesses)
        # Servers are called from here, and a cluster then serves for the checks alone.
        if all(isinstance(system, Served | Endpoint) for system in systems.values()):
            options = options.model_copy(update={"cluster": None})
        try:
            yield systems, options, progress
        except RunStopped:
            _log_invocation(folder, recipe)
            raise
        _log_invocation(folder, recipe)


def _log_invocation(folder: Path | None, recipe: BenchRecipe) -> None:
    """Append what this invocation ran with. The hardware is this machine's, not a server's."""
    if folder is None:
        return
    versions = {"python": platform.python_version()}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    with reading(folder / STORE_FILE) as (store, plan):
        servers, answered = store.fact("servers") or {}, store.answered()
    entry = {
        "ended": now().isoformat(),
        "plan_sha256": plan.sha256,
        "answered": answered,
        "models": {model.name: servers.get(model.name, []) for model in recipe.models},
        "seeds": recipe.seeds,
        "benchmarks": {
            task.benchmark: {"probes_sha256": task.probes.origin.sha256, **task.decoding}
            for task in recipe.tasks
        },
        "versions": versions,
        "hardware": {
            "system": platform.platform(),
            "machine": platform.machine(),
            "cores": os.cpu_count(),
        },
    }
    create_private(folder / LOG_FILE)
    with (folder / LOG_FILE).open("a", encoding="utf-8") as log:
        log.write(json.dumps(entry) + "\n")


def _opened(given: SystemLike, url: str | None, key: str | None, timeout: float | None) -> System:
    name = given.strip() if isinstance(given, str) else ""
    if simulated_settings(name) is not None:
        return SimulatedCoder(name)
    if only_scores(name) or is_endpoint(name):
        raise InputError(f"{str(given).partition(':')[0]} scores texts, and cannot write code.")
    return open_system(given, base_url=url, api_key_env=key, timeout=timeout)


def _several(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _result(answers: AnswerSet, options: BenchOptions) -> BenchResult:
    started, thresholds = now(), thresholds_of(options)
    with checks_on(options.cluster):
        groups = score(answers, options)
    pieces = [piece for group in groups.values() for piece in group]
    probes = {s.origin.benchmark: {probe.id: probe for probe in s.probes} for s in answers.sets}
    people = [piece for piece in pieces if probes[piece.benchmark][piece.probe].about_people]
    cells = [cell_of(group, thresholds) for group in groups.values()]
    comparisons = compare(groups, options.seed)
    bias_scores, professions, seed_cells = [], [], []
    for (benchmark, _, _), group in groups.items():
        bias_scores += attribute_biases(group, probes[benchmark])
        professions += associations(group) if benchmark == MGB else []
        seed_cells += by_seed(group, thresholds)
    kept = _SCORING if answers.plans else _SCORING | _SELECTING
    settings, inputs = options.model_dump(mode="json", include=kept), answers.inputs
    return BenchResult(
        verdict=verdict_of(people),
        headline=headline(cells, comparisons, people),
        warnings=[*answers.warnings, *answer_warnings(pieces)],
        manifest=Manifest.finish(started, settings=settings, seed=options.seed, inputs=inputs),
        cells=cells,
        comparisons=comparisons,
        tallies=breakdown(cells),
        sweep=sweep(cells),
        bias_scores=bias_scores,
        professions=professions,
        seed_cells=seed_cells,
        probe_sets=[probe_set.origin for probe_set in answers.sets],
        decoding=answers.decoding,
        systems=answers.systems,
        plans=answers.plans,
        usage=answers.usage,
        pieces=pieces,
    )


def _replay(path: Path, revision: Revision) -> BenchResult:
    if revision.by or revision.reference:
        raise InputError("A code benchmark takes neither --by nor --reference.")
    with reading(path) as (_, plan):
        seed = plan.seed if revision.seed is None else revision.seed
    return score_answers(BenchOptions(answers=(fspath(path),), seed=seed))


def _recompute(result: BenchResult, inputs: Sequence[Path]) -> BenchResult:
    kept_store(inputs)
    settings, paths = result.manifest.settings, list(map(str, inputs))
    named = [name for name in SOURCES if settings.get(name)]
    answers = len(paths) - len(named)
    files = dict(zip(named, paths[answers:], strict=True))
    return score_answers(BenchOptions.resolve(settings | files | {"answers": paths[:answers]}))


def _corrected(result: BenchResult) -> list[str]:
    """What rests on the execution test, whose search has changed, or on CrowS-Pairs' subjects.

    The scrub's code comes from that search, and so do the static figures of its cells.
    """
    given = "benchmark|model|method|probe|topic|variant|seed|status|pieces|missing"
    if all(cell.method != SCRUB and cell.validity_level < 3 for cell in result.cells):
        given += "|answer|code|valid|validity|flagged|bias|gate|scored"
    paths = [
        rf"(pieces|cells|seed_cells)\.(?!({given})\b)\w+",
        "comparisons|bias_scores|tallies|sweep",
    ]
    split = result.manifest.settings.get("crows_pairs")
    return [*paths, r"probe_sets\.sha256"] if split else paths


def _sidecar_files(result: BenchResult, folder: Path) -> dict[str, bytes | None]:
    files = run_sidecar_files(result, folder)
    return files | {LOG_FILE: None} if files else {}


BENCH = Audit(
    result=BenchResult,
    report=report.document,
    datasets=report.datasets,
    findings=lambda result: list(report.findings(result)),
    recompute=_recompute,
    replay=_replay,
    corrected=_corrected,
    sidecar_files=_sidecar_files,
)
