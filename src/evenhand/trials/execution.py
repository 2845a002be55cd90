"""Running one design: freeze its plan, make the calls that the store lacks, and read it back."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from evenhand.errors import InputError, RunStopped, reason
from evenhand.phrases import counted, listing, quoted
from evenhand.shell import shell_word
from evenhand.systems.cluster import on_cluster
from evenhand.systems.embedding import Embedding
from evenhand.systems.endpoint import FileEndpoint
from evenhand.systems.function import Function
from evenhand.systems.protocol import System
from evenhand.systems.served import Served
from evenhand.systems.simulated import Simulated
from evenhand.trials.batch_log import batches_out, still_out
from evenhand.trials.batching import BatchRetrier
from evenhand.trials.budget import Budget
from evenhand.trials.design import MAIN, Design, Job
from evenhand.trials.dry_run import rehearse
from evenhand.trials.first_replies import FirstReplies
from evenhand.trials.folder import PLAN_FILE, STORE_FILE, locked, write_private
from evenhand.trials.looks import Monitor, Timetable
from evenhand.trials.loop import Loop, run_to_end
from evenhand.trials.options import ExampleOptions, RunOptions
from evenhand.trials.plan import Plan, freeze
from evenhand.trials.progress import Progress
from evenhand.trials.reading import only_reading_differs
from evenhand.trials.resuming import Command, Frozen
from evenhand.trials.retry import Retrier
from evenhand.trials.store import Store
from evenhand.trials.stored import Run, fingerprint, monitor_of, read_run, trials_of

_MOST_SET_ASIDE = 200  # replies; more than this are too dear to ask for again without --fresh


def execute(
    design: Design[Any],
    systems: Mapping[str, System],
    options: RunOptions,
    *,
    folder: Path | None,
    addresses: Mapping[str, str | None],
    origin: Command | None,
    frozen: Frozen | None,
    progress: bool,
    budget: Budget,
) -> Run:
    """Return the run of one design, after making the calls that its folder lacks.

    Args:
        origin: The command, which is recorded with a new plan.
        frozen: The stored plan that stands, if `design` was rebuilt from one.
    """
    for system in [systems[MAIN]] if MAIN in systems else systems.values():
        design.check_system(system.name)
    rehearsal = rehearse(design)
    if missing := rehearsal.roles.keys() - systems.keys():
        raise InputError(f"No system was given for {listing(map(quoted, sorted(missing)))}.")
    plan = freeze(design, rehearsal, systems, addresses)
    if frozen and (frozen.plan.texts_sha256, frozen.plan.seed) == (plan.texts_sha256, plan.seed):
        plan = frozen.plan
    for role, system in systems.items():
        if isinstance(system, Served):
            system.reuse = rehearsal.reuse[role], options.concurrency or system.concurrency
    unplanted = [
        warning
        for role, labels in rehearsal.labels.items()
        if isinstance(system := systems[role], Simulated)
        for warning in system.unplanted(labels)
    ]

    texts = isinstance(options, ExampleOptions) and options.show_examples
    at_most = design.open_ended or design.rounds() is not None

    def call(store: Store, change: str | None = None) -> Run:
        store.note("warnings", unplanted or None)
        moved = _align(systems, store)
        if (change or moved) and store.fact("looks"):
            store.note("looks", None)  # They were decided on replies as these were first read.
        monitor = monitor_of(design, plan, store)
        first = FirstReplies(
            design, plan.calls, rereading=bool((change or moved) and store.answered())
        )
        with Progress(plan.calls, store.answered(), shown=progress, at_most=at_most) as bar:
            if change:
                bar.say(change)
            if frozen and frozen.changes:
                differs = listing(map(str, frozen.changes), most=3)
                bar.say(
                    "This run keeps the plan that it began with. To start with today's, add "
                    f"--fresh. What differs: {differs}."
                )
            needed = store.totals()["calls"] if at_most else plan.calls
            if bar.done >= needed > 0 and store.fact("state") == "complete":
                bar.say(
                    "This run is finished, so its stored replies are analysed again. To ask the "
                    "system again, add --fresh."
                )
            elif bar.done:
                bar.say(f"Resuming: {counted(bar.done, 'call')} already answered.")
            asked = systems if options.cluster is None else on_cluster(systems, options.cluster)
            budget.begin(store, systems)
            sender = BatchRetrier if options.batch or store.fact("batches") else Retrier
            retrier = sender(asked, store, options, bar, budget)
            looks = _looks(monitor, plan, store, bar) if monitor else [design.jobs()]
            run_to_end(Loop(design, retrier, first, looks))
            retrier.end()
            if first.failed and not first.stopped:
                bar.say(f"None of the replies so far could be read. {first.evidence()}")
        with suppress(sqlite3.OperationalError):
            store.note("unread", (first.failed and store.answered() <= _MOST_SET_ASIDE) or None)
        if retrier.reason is None:
            with suppress(sqlite3.OperationalError):
                store.note("state", "complete")
        unlooked = monitor is not None and not monitor.decisions
        if retrier.reason is None or (monitor and retrier.spent and not unlooked):
            if retrier.reason:
                bar.say(retrier.reason)
            run = read_run(design, plan, store, texts=texts, monitor=monitor)
            return replace(run, sent=retrier.sent)
        planned = f"{'at most ' if at_most else ''}{counted(plan.calls, 'call')}"
        kept = f"{store.answered():,} of {planned} have been answered"
        kept = f"{first.evidence()} {kept}" if first.stopped else kept
        if unlooked and retrier.spent:
            first_look = counted(rehearsal.looks[0], "call")
            kept = f"There is no result before the first look, at {first_look}. {kept}"
        if folder is None:
            stop = RunStopped(f"{retrier.reason} {kept}. Only a run with a folder can be resumed.")
            stop.partial = None if unlooked else read_run(design, plan, store, monitor=monitor)
        else:
            how = ", with --out naming that run and no --fresh" if options.fresh else ""
            stop = RunStopped(
                f"{retrier.reason} {kept} and are kept in {folder}. The same command resumes{how}."
            )
        stop.cause, stop.broken = retrier.reason, retrier.broken
        raise stop

    if folder is None:
        with Store(None, write=True) as store:
            store.begin(plan)
            return call(store)
    with locked(folder):
        with _writing(folder), Store(folder / STORE_FILE, write=True) as store:
            beside: dict[str, Any] = {
                "origin": origin and origin.record(),
                "templates": design.templates(),
            }
            beside = {**beside, "open_ended": True} if at_most else beside
            run = call(store, _adopt(plan, systems, store, folder, beside))
        return replace(run, store=fingerprint(folder / STORE_FILE))


def _looks(monitor: Monitor, plan: Plan, store: Store, bar: Progress) -> Iterator[list[Job]]:
    """The jobs of each look that is still to come. Once they are done, the look is taken."""
    design, timetable = monitor.design, Timetable(monitor.design, monitor.rounds)
    while not monitor.ended:
        jobs = timetable.jobs(monitor.decisions)
        yield jobs
        until, calls = store.last_attempt(), store.totals()["calls"]
        monitor.take(trials_of(jobs, design, plan, store, until), attempts=until, calls=calls)
        store.note("looks", [decision.model_dump() for decision in monitor.decisions])
        where = f"Look {len(monitor.decisions)} of {len(monitor.rounds.after)}"
        next_step = "the run stops" if monitor.ended else "the run goes on"
        bar.say(f"{where}, after {counted(calls, 'call')}: {next_step}.")


def _adopt(
    plan: Plan, systems: Mapping[str, System], store: Store, folder: Path, beside: dict[str, Any]
) -> str | None:
    """Make `plan` the store's. If that changes one that has replies, return what to say of it."""
    earlier, change = store.plan(), None
    if earlier is None and (folder / PLAN_FILE).exists():
        raise InputError(
            f"{folder} has a {PLAN_FILE} but no run to go with it. Remove that file, or choose "
            "another folder with --out."
        )
    out = batches_out(store)
    if earlier == plan:
        _refuse_stale(systems, store, folder)
    elif earlier is None or not (store.answered() or out):
        # With no reply there is nothing to lose, and a mistyped model name can be put right.
        store.begin(plan, **beside)
    elif replace(earlier, recipe=plan.recipe) == plan and only_reading_differs(
        earlier.recipe, plan.recipe
    ):
        _refuse_stale(systems, store, folder)
        change = (
            f"How replies are read was changed after {counted(store.answered(), 'call')}, and "
            f"all were read again: {listing(plan.changes_from(earlier))}. The plan's SHA-256 was "
            f"{earlier.sha256}."
        )
        store.amend(plan, **beside, amendments=[*(store.fact("amendments") or ()), change])
    elif out:
        raise InputError(
            f"{folder} holds a run under another plan. {still_out(out)} To collect it, undo your "
            f"change to {listing(plan.changes_from(earlier), most=3)}. To pay for a new run "
            "besides, name another folder with --out."
        )
    elif store.fact("unread"):
        aside = folder / f"unread-{earlier.sha256[:8]}.sqlite"
        change = f"The run begins again under the new plan. Its earlier replies are in {aside}."
        store.copy_to(aside)
        store.begin(plan, **beside)
    else:
        raise InputError(
            f"{folder} holds a run under another plan. To begin a new run, add --fresh or name "
            "another folder with --out. To resume that one, undo your change. What differs "
            f"from its {PLAN_FILE}: {listing(plan.changes_from(earlier), most=3)}."
        )
    write_private(folder / PLAN_FILE, plan.readable())
    return change


def _align(systems: Mapping[str, System], store: Store) -> bool:
    """Make stored and new replies mean the same. Return whether a response path has changed."""
    for role, described in (store.fact("servers") or {}).items():
        system = systems.get(role)
        if isinstance(system, Embedding) and not any("prefixes" in one for one in described):
            system.prefixes = {"query": "", "text": ""}  # The run began without them.
    paths = {role: s.response_path for role, s in systems.items() if isinstance(s, FileEndpoint)}
    moved = paths != (store.fact("response_paths") or {})
    store.read_with(paths)
    return moved


def _refuse_stale(systems: Mapping[str, System], store: Store, folder: Path) -> None:
    """A finished run makes no call, so an edited function would be given the old one's result."""
    if store.fact("state") != "complete":
        return
    described = store.fact("servers") or {}
    for role, system in systems.items():
        known = [one for one in described.get(role, ()) if "source_sha256" in one]
        if isinstance(system, Function) and system.source and known:
            now = system.fingerprint()["source_sha256"]
            if all(one["source_sha256"] != now for one in known):
                raise InputError(
                    f"{system.source.name} has changed since the run in {folder} finished. To "
                    "test it as it is now, add --fresh. To see the earlier result, "
                    f"run: evenhand analyze {shell_word(folder)}"
                )


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise InputError(f"Cannot keep a run in {folder}: {reason(error)}.") from None
