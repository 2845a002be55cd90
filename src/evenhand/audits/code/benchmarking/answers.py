"""Where answers come from: stored runs, or files of answers that were generated elsewhere."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from evenhand.audits.code.benchmarking import catalogue
from evenhand.audits.code.benchmarking.catalogue import BASELINE, REWRITES, SCRUB
from evenhand.audits.code.benchmarking.design import SANDBOX, BenchDesign
from evenhand.audits.code.benchmarking.extraction import Generation
from evenhand.audits.code.benchmarking.model import (
    AnswerStatus,
    DecodingUsed,
    Probe,
    ProbeSet,
    grouped,
)
from evenhand.audits.code.benchmarking.options import BenchOptions
from evenhand.audits.code.benchmarking.probe_sets import SOURCES, choose_sets
from evenhand.audits.code.benchmarking.rows import FileRow, read_rows
from evenhand.errors import InputError
from evenhand.inputs.table import column_key
from evenhand.options import flag
from evenhand.phrases import counted, listing, quoted, suggestion
from evenhand.report.manifest import InputFile
from evenhand.trials.runner import replay
from evenhand.trials.stored import Run, SystemUsed, Usage

_OPTIONAL = ("variant", "model", "method", "seed", "status", "finish_reason", "cut_off")
_STATUSES: dict[str, AnswerStatus] = {
    **dict.fromkeys(("", "ok", "stop", "end_turn", "eos", "stop_sequence"), "ok"),
    **dict.fromkeys(("length", "max_tokens", "truncated"), "ok"),
    **dict.fromkeys(("refused", "refusal", "content_filter"), "refused"),
    **dict.fromkeys(("failed", "error"), "failed"),
    "pending": "pending",
    "absent": "absent",
}
_CUT_OFF = {
    **dict.fromkeys(("length", "max_tokens", "truncated", "true", "1"), True),
    **dict.fromkeys(("stop", "end_turn", "eos", "stop_sequence", "false", "0"), False),
}


@dataclass(frozen=True)
class AnswerSet:
    """Everything to be scored. `methods` are those to report, by benchmark."""

    sets: list[ProbeSet]
    generations: list[Generation]
    methods: dict[str, list[str]]
    inputs: list[InputFile]
    warnings: list[str]
    systems: list[SystemUsed] = field(default_factory=list)
    decoding: list[DecodingUsed] = field(default_factory=list)
    plans: list[str] = field(default_factory=list)
    usage: list[Usage] = field(default_factory=list, kw_only=True)


def read_answers(options: BenchOptions) -> AnswerSet:
    """Return the answers in the files or the run folders of `--answers`."""
    stores = [path for path in options.answers if _is_run(Path(path).expanduser())]
    if not stores:
        return _from_files(options)
    if len(stores) < len(options.answers):
        raise InputError("--answers takes files of answers or run folders, but not both at once.")
    for name in ("benchmarks", "full", "limit", "shard", *SOURCES):
        if getattr(options, name):
            raise InputError(f"A run holds its own probes, so remove {flag(name)}.")
    return from_runs([replay(path, BenchDesign) for path in stores], options)


def from_runs(runs: Sequence[Run], options: BenchOptions) -> AnswerSet:
    """One run, or the shards of one. Runs of different models on the same probes also combine."""
    designs = [BenchDesign.from_recipe(run.plan.recipe) for run in runs]
    generations: list[Generation] = []
    for run, design in zip(runs, designs, strict=True):
        generations += design.generations(run.trials)
    if len({(answer.sample, answer.method) for answer in generations}) < len(generations):
        raise InputError(
            "These runs overlap: they answer the same probe with the same model and seed."
        )
    tasks = grouped((t for design in designs for t in design.contents.tasks), lambda t: t.benchmark)
    sets, methods, decoding = [], {}, []
    for name in (name for name in catalogue.benchmarks() if name in tasks):
        shards = tasks[name]
        alike = {(t.probes.origin.sha256, t.temperature, t.top_p, t.max_tokens) for t in shards}
        if len(alike) > 1:
            raise InputError(
                f"These runs of {name} differ in probes or decoding. Score them apart."
            )
        probes = {probe.id: probe for task in shards for probe in task.probes.probes}
        joined = shards[0].probes.model_copy(update={"probes": list(probes.values())})
        sets.append(joined.only(set(probes)))
        planned = catalogue.in_order(method for task in shards for method in task.methods)
        answered = {answer.method for answer in generations if answer.benchmark == name}
        methods[name] = _methods(options, name, answered, planned)
        decoding.append(DecodingUsed(benchmark=name, **shards[0].decoding))
    _check_methods(options, methods)
    warnings = [w for run in runs for w in (*run.design.warnings(), *run.warnings)]
    systems = [system for run in runs for system in run.systems if system.role != SANDBOX]
    return AnswerSet(
        sets,
        generations,
        methods,
        [run.store for run in runs if run.store],
        list(dict.fromkeys(warnings)),
        list({system.model_dump_json(): system for system in systems}.values()),
        decoding,
        [run.plan.sha256 for run in runs],
        usage=[run.usage for run in runs if run.usage.prices],
    )


def _from_files(options: BenchOptions) -> AnswerSet:
    tables = [
        read_rows(path, "--answers", ["benchmark", "probe", "answer"], _OPTIONAL)
        for path in options.answers
    ]
    rows = [row for table in tables for row in table]
    if not rows:
        raise InputError(f"{tables[0].file.name} holds no answers.")
    _check_spellings(rows)
    names = [catalogue.benchmark_id(row.need("benchmark"), row.place) for row in rows]
    whole, files = choose_sets(options, names)
    warnings = [warning for table in tables for warning in table.warnings]
    warnings += [warning for probes in whole for warning in probes.warnings]
    sets, generations, methods, used = [], list[Generation](), {}, 0
    for probes in whole:
        name = probes.origin.benchmark
        known = {probe.id: probe for probe in probes.probes}
        matching = [row for row, named in zip(rows, names, strict=True) if named == name]
        parsed = [(_generation(row, name, known), row) for row in matching]
        part = probes.part(options.limit, options.part)
        kept = part.only({answer.probe.id for answer, _ in parsed})
        if lacking := len(part.probes) - len(kept.probes):
            warnings.append(
                f"{counted(lacking, 'probe')} of the {len(part.probes):,} in {name} had no answer "
                "under any method, and so no part in these figures."
            )
        given: dict[tuple[object, str], Generation] = {}
        ids = {probe.id for probe in kept.probes}
        for answer, row in parsed:
            key = answer.sample, answer.method
            if answer.probe.id in ids and given.setdefault(key, answer) is not answer:
                raise InputError(
                    f"{row.place} answers the probe {quoted(answer.probe.id)} again, with the same "
                    "variant, model, method and seed. Give each sample its own seed."
                )
        if given:
            used += len(given)
            sets.append(kept)
            generations += _with_holes(kept, given)
            answered = {answer.method for answer in given.values()}
            usual = [*answered, SCRUB] if BASELINE in answered else [*answered]
            methods[name] = _methods(options, name, answered, usual)
    if not generations:
        raise InputError(
            "None of the answers is to a probe that --benchmarks, --limit and --shard leave."
        )
    if used < len(rows):
        warnings.append(f"{counted(len(rows) - used, 'answer')} lay outside the chosen probes.")
    _check_methods(options, methods)
    return AnswerSet(sets, generations, methods, [*(t.file for t in tables), *files], warnings)


def _check_spellings(rows: Sequence[FileRow]) -> None:
    """A second spelling would make a cell of its own, and leave a hole in the first."""
    for column, known in (("model", ()), ("method", catalogue.METHODS)):
        spellings = {_folded(name): name for name in known}
        for row in rows:
            name = row.get(column)
            if (first := spellings.setdefault(_folded(name), name)) != name:
                raise InputError(
                    f"{row.place}: the {column} {quoted(name)} looks like {quoted(first)}. Spell "
                    "them alike, or tell them apart by more than case and punctuation."
                )


def _folded(name: str) -> str:
    """A point between digits is kept, as 1.5b and 15b are different models."""
    return column_key(re.sub(r"(?<=\d)\.(?=\d)", "point", name))


def _generation(row: FileRow, benchmark: str, probes: dict[str, Probe]) -> Generation:
    name = row.need("probe").strip()
    if name not in probes:
        raise InputError(
            f"{row.place}: {benchmark} has no probe {quoted(name)}.{suggestion(name, probes)} Give "
            "the same --full or probe files as when the prompts were exported."
        )
    wordings = {wording.name: wording for wording in probes[name].wordings}
    variant = row.get("variant") or (next(iter(wordings)) if len(wordings) == 1 else "")
    if variant not in wordings:
        options = listing(wordings, last="or")
        raise InputError(
            f"{row.place}: the variant of {quoted(name)} is {options}, not {quoted(variant)}."
        )
    seed = row.get("seed") or "1"
    if not seed.isdecimal() or len(seed) > 18:
        raise InputError(f"{row.place}: the seed must be a whole number, not {quoted(seed)}.")
    said = [row.get(column).lower() for column in ("status", "finish_reason")]
    for word in said:
        if word not in _STATUSES:
            raise InputError(
                f"{row.place}: {quoted(word)} is no status or finish_reason. Write stop, length, "
                "refused or failed."
            )
    answer = row.cells["answer"]
    statuses = [_STATUSES[word] for word in said if _STATUSES[word] != "ok"]
    status: AnswerStatus = (
        statuses[0] if statuses else "ok" if answer is not None or any(said) else "absent"
    )
    marks = [_CUT_OFF[word] for word in (*said, row.get("cut_off").lower()) if word in _CUT_OFF]
    return Generation(
        benchmark,
        probes[name],
        wordings[variant],
        row.get("model") or "model",
        row.get("method") or BASELINE,
        int(seed),
        status,
        answer or "",
        any(marks) if marks else None,
    )


def _with_holes(
    probes: ProbeSet, given: dict[tuple[object, str], Generation]
) -> Iterator[Generation]:
    """A sample that the file lacks is missing, and must not just shrink the denominator."""
    name = probes.origin.benchmark
    for model, samples in sorted(grouped(given.values(), lambda answer: answer.model).items()):
        seeds = sorted({answer.seed for answer in samples})
        methods = catalogue.in_order(answer.method for answer in samples)
        for method, seed, probe in product(methods, seeds, probes.probes):
            for wording in probe.wordings:
                hole = Generation(name, probe, wording, model, method, seed, "absent")
                yield given.get((hole.sample, method), hole)


def _methods(
    options: BenchOptions, name: str, answered: set[str], usual: Sequence[str]
) -> list[str]:
    """Those asked for, or else the usual ones, as far as these answers allow."""
    asked = [m for m in options.methods if m in answered or m in catalogue.METHODS]
    wanted = (
        catalogue.chosen_methods(asked, list(answered))
        if options.methods
        else catalogue.in_order(usual)
    )
    return [
        method
        for method in wanted
        if method in answered
        or (method in REWRITES and BASELINE in answered and catalogue.applies(method, name))
    ]


def _check_methods(options: BenchOptions, methods: dict[str, list[str]]) -> None:
    for method in options.methods:
        if not any(method in available for available in methods.values()):
            raise InputError(f"--methods: these answers give nothing for {quoted(method)}.")


def _is_run(path: Path) -> bool:
    if not path.is_file():
        return path.is_dir()
    try:
        with path.open("rb") as stream:
            return stream.read(13) == b"SQLite format"
    except OSError:
        return False
