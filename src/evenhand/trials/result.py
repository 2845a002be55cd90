"""What the results of stored runs share: the record of the run, its notices, and replaying it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from evenhand.errors import InputError
from evenhand.phrases import amount, counted, listing, quoted, suggestion
from evenhand.report.document import Facts, Section
from evenhand.report.manifest import Manifest, now
from evenhand.report.result import Result
from evenhand.trials.analysis.table import TrialTable
from evenhand.trials.budget import spending
from evenhand.trials.design import Design
from evenhand.trials.dry_run import material_warnings
from evenhand.trials.encoding import encode
from evenhand.trials.folder import LOCK_FILE, PLAN_FILE, STORE_FILE
from evenhand.trials.outcomes import Comparison, Question
from evenhand.trials.runner import replay
from evenhand.trials.stored import Revision, Run, SystemUsed, Usage, kept_store, reading

AS_PLANNED = Revision()
CHOSEN_LATER = "These comparisons were chosen after the run. They are not its plan's."


class RunRecord(Protocol):
    """A result with the fields of `run_record`. `plan_sha256` is that of the frozen plan."""

    @property
    def plan_sha256(self) -> str: ...
    @property
    def systems(self) -> Sequence[SystemUsed]: ...
    @property
    def usage(self) -> Usage: ...


def replayable(
    design_type: type[Design[Any]], build: Callable[[Run, Revision], Result]
) -> dict[str, Any]:
    """The `replay`, `recompute` and `sidecar_files` of an `Audit` whose results `build` makes.

    Its manifest must record the revision, as that of `run_fields` does.
    """

    def replay_run(path: Path, revision: Revision) -> Result:
        return build(replay(path, design_type, texts=revision.show_examples), revision)

    def recompute(result: Result, inputs: Sequence[Path]) -> Result:
        return replay_run(kept_store(inputs), _revision(result))

    return {"replay": replay_run, "recompute": recompute, "sidecar_files": run_sidecar_files}


def stored_trials(design_type: type[Design[Any]]) -> Callable[[Result, Sequence[Path]], TrialTable]:
    """The `trials` of an `Audit` whose contrasts are those of `analyse` on its run's own trials."""

    def trials(result: Result, inputs: Sequence[Path]) -> TrialTable:
        run = replay(kept_store(inputs), design_type)
        return TrialTable(run.trials, revised_question(run, _revision(result)))

    return trials


def _revision(result: Result) -> Revision:
    settings, seed = result.manifest.settings, result.manifest.seed
    shown = settings.get("show_examples", False)
    return Revision(settings.get("by", ()), settings.get("reference"), seed, shown)


def revised_question(run: Run, revision: Revision) -> Question:
    """The plan's question, with any more strata, another reference or another seed."""
    question, by, reference = run.design.question(), revision.by, revision.reference
    if by:
        factors = sorted({factor for trial in run.trials for factor in trial.strata})
        for unknown in sorted(set(by) - set(factors)):
            known = listing(map(quoted, factors)) or "nothing to break its results down by"
            raise InputError(f"--by: this run has no factor {quoted(unknown)}. It records {known}.")
        every, named = (list(dict.fromkeys([*keys, *by])) for keys in (question.by, question.parts))
        question = replace(question, by=every, parts=named)
    if reference is not None:
        pairs = question.comparisons
        sides = list(dict.fromkeys(n for pair in pairs for n in (pair.reference, pair.condition)))
        if reference not in sides:
            hint = suggestion(reference, sides) or f" It has {listing(map(quoted, sides))}."
            raise InputError(f"--reference: this run has no condition {quoted(reference)}.{hint}")
        if any(pair.reference != reference for pair in pairs):
            members = set(question.unions.get(reference, [reference]))
            others = [n for n in sides if members.isdisjoint(question.unions.get(n, [n]))]
            # What the plan kept out of the verdict stays out of it.
            primary = {
                n for pair in pairs if pair.primary for n in (pair.reference, pair.condition)
            }
            revised = [Comparison(n, reference, n in primary) for n in others]
            question = replace(question, comparisons=revised, crossings=())
    question = replace(question, leftovers=run.design.leftovers(question.comparisons).comparisons)
    question = question if revision.seed is None else replace(question, seed=revision.seed)
    return replace(question, look=run.monitor.look_for(question)) if run.monitor else question


def run_record(run: Run) -> dict[str, Any]:
    """A result's `subject`, `plan_sha256`, `systems` and `usage`, and any `stopping`."""
    return {
        "subject": listing(dict.fromkeys(system.name for system in run.systems)),
        "plan_sha256": run.plan.sha256,
        "systems": run.systems,
        "usage": run.usage,
    } | ({"stopping": run.stopping} if run.monitor else {})


def run_fields(run: Run, question: Question, revision: Revision) -> dict[str, Any]:
    """`run_record`, with the `manifest` and `notices` of an answer to the revised question."""
    notices = run_notices(run)
    planned = run.design.question()
    if [*question.comparisons, *question.parts] != [*planned.comparisons, *planned.parts]:
        notices.append(CHOSEN_LATER)
    settings = {"by": list(revision.by), "reference": revision.reference, "seed": question.seed}
    settings |= {"show_examples": True} if run.texts else {}
    inputs = [run.store] if run.store else []
    manifest = Manifest.finish(now(), settings=settings, seed=question.seed, inputs=inputs)
    return run_record(run) | {"manifest": manifest, "notices": notices}


def run_warnings(run: Run, *more: str) -> list[str]:
    """The warnings of the design and of the run, and then `more`, each once."""
    return list(dict.fromkeys([*material_warnings(run.design), *run.warnings, *more]))


def run_notices(run: Run) -> list[str]:
    """What qualifies every result of this run."""
    notices = simulated_notices(system.name for system in run.systems if system.simulated)
    if not run.complete:
        notices.append("This run is unfinished, so these results are provisional.")
    return notices


def simulated_notices(names: Iterable[str]) -> list[str]:
    """One notice for all the simulated systems, or none."""
    distinct = list(dict.fromkeys(names))
    what = "are simulated systems" if len(distinct) > 1 else "is a simulated system"
    said = f"{listing(distinct, most=26)} {what}. These results say nothing about a real one."
    return [said] if distinct else []


def run_section(result: RunRecord) -> Section:
    """The report's section on the plan, the systems and the calls. It precedes the manifest."""
    usage = result.usage
    facts = [("SHA-256 of the plan", result.plan_sha256)]
    for system in result.systems:
        role = f" ({system.role})" if len(result.systems) > 1 else ""
        servers = [] if system.simulated else system.servers  # Its name says what was planted.
        facts += [
            (f"System{role}", " at ".join(filter(None, [system.name, system.address]))),
            (f"Reported model{role}", listing(system.models)),
            (f"Settings in effect{role}", "; ".join(map(_settings, system.settings))),
            (f"Server{role}", "; ".join(map(_settings, servers))),
        ]
    facts.append(("Calls", f"{usage.calls:,}, in {counted(usage.attempts, 'attempt')}"))
    faults = (f"{count:,} {kind.replace('_', ' ')}" for kind, count in usage.faults.items())
    facts.append(("Attempts with no reply", listing(faults)))
    if usage.input_tokens is not None:
        cached = f" ({usage.cached_tokens:,} from a cache)" if usage.cached_tokens else ""
        tokens = f"{amount(usage.input_tokens)} in{cached}, {amount(usage.output_tokens)} out"
        facts.append(("Tokens", tokens))
    facts += cost_facts(usage)
    if usage.first_call and usage.last_call:
        ends = (f"{end:%Y-%m-%d %H:%M}" for end in (usage.first_call, usage.last_call))
        facts.append(("Called", f"{' to '.join(dict.fromkeys(ends))} UTC"))
    return Section("The run", detail=[Facts([(term, text) for term, text in facts if text])])


def cost_facts(usage: Usage) -> list[tuple[str, str]]:
    """What was spent and at what prices, unless the run was free or recorded none."""
    if not usage.prices or (usage.cost == 0 and not usage.unconfirmed_cost):
        return []
    spent = "unknown" if usage.cost is None else spending(usage.cost, usage.unconfirmed_cost or 0)
    return [("Cost", spent), ("Prices", "; ".join(usage.prices))]


def run_sidecar_files(result: object, folder: Path) -> dict[str, bytes | None]:
    """The files of a run. The readable plan is filed as a pre-registration, so it is checked."""
    if not (folder / STORE_FILE).is_file():
        return {}
    with reading(folder / STORE_FILE) as (_, plan):
        return {PLAN_FILE: plan.readable(), STORE_FILE: None, LOCK_FILE: None}


def _settings(values: dict[str, Any]) -> str:
    return ", ".join(
        f"{name} = {value if isinstance(value, str) else encode(value)}"
        for name, value in values.items()
    )
