"""Running a design: freeze the plan, make the calls that the store lacks, and replay it."""

import sqlite3
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from evenhand.errors import InputError, RunStopped
from evenhand.phrases import counted, listing, quoted
from evenhand.systems.cluster import on_cluster
from evenhand.systems.function import Function
from evenhand.systems.opening import open_system
from evenhand.systems.protocol import System
from evenhand.systems.simulated import Simulated
from evenhand.trials.asking import Asker
from evenhand.trials.design import MAIN, Design
from evenhand.trials.driving import drive
from evenhand.trials.folder import PLAN_FILE, STORE_FILE, locked, reason, write_private
from evenhand.trials.loop import Loop
from evenhand.trials.options import RunOptions
from evenhand.trials.plan import Plan, freeze
from evenhand.trials.progress import Progress
from evenhand.trials.rehearsal import rehearse
from evenhand.trials.replay import Run, fingerprint, replay
from evenhand.trials.store import Store


def execute(
    design: Design[Any],
    systems: System | Mapping[str, System] | None = None,
    options: RunOptions | None = None,
    *,
    folder: str | PathLike[str] | None = None,
    addresses: Mapping[str, str | None] | None = None,
    steps: Collection[str] | None = None,
    progress: bool = False,
) -> Run:
    """Run a design, or resume it from its folder. With no folder nothing is written.

    Args:
        systems: By role, if there are several. The default is the one that `options` names.
        addresses: Of each role's server, for the plan. The default is `options.base_url`.
        steps: Make only the calls of these steps. Jobs wait at any other, as `pending`.

    Raises:
        InputError: The folder is in use, or holds replies to another plan.
        RunStopped: The run ended early.
    """
    options = options or RunOptions()
    if options.dry_run:
        raise ValueError("A dry run makes no call: use `preview`.")
    systems = by_role(systems, options)
    for system in systems.values():
        design.check_system(system.name)
    rehearsal = rehearse(design)
    if missing := rehearsal.roles.keys() - systems.keys():
        raise InputError(f"No system was given for {listing(map(quoted, sorted(missing)))}.")
    plan = freeze(design, rehearsal, systems, addresses or dict.fromkeys(systems, options.base_url))
    unplanted = [
        warning
        for role, labels in rehearsal.labels.items()
        if isinstance(system := systems[role], Simulated)
        for warning in system.unplanted(labels)
    ]

    def sit(store: Store) -> RunStopped | None:
        store.note("warnings", unplanted or None)
        with Progress(plan.calls, store.answered(), shown=progress) as bar:
            if bar.done >= plan.calls > 0 and store.fact("state") == "complete":
                bar.say(
                    "This run is finished, so its stored replies are analysed again. To ask the "
                    "system afresh, name another folder with --out."
                )
            elif bar.done:
                bar.say(f"Resuming: {counted(bar.done, 'call')} already answered.")
            asked = systems if options.cluster is None else on_cluster(systems, options.cluster)
            loop = Loop(design, Asker(asked, store, options, bar), steps)
            drive(loop)
        why = loop.asker.reason
        if why is None:
            if not loop.held_back:
                with suppress(sqlite3.OperationalError):
                    store.note("state", "complete")
            return None
        kept = f"{store.answered():,} of {counted(plan.calls, 'call')} have been answered"
        if folder is None:
            return RunStopped(f"{why} {kept}. Only a run with a folder can be resumed.")
        return RunStopped(f"{why} {kept} and are kept in {folder}. The same command resumes.")

    if folder is None:
        with Store(None, write=True) as store:
            store.begin(plan)
            if stop := sit(store):
                stop.partial = replay(design, plan, store)
                raise stop
            return replay(design, plan, store)
    home = Path(folder).expanduser()
    with locked(home):
        with _writing(home), Store(home / STORE_FILE, write=True) as store:
            _adopt(plan, store, home)
            _refuse_stale(systems, store, home)
            if stop := sit(store):
                raise stop
            run = replay(design, plan, store)
        return replace(run, store=fingerprint(home / STORE_FILE))


def by_role(
    systems: System | Mapping[str, System] | None, options: RunOptions
) -> Mapping[str, System]:
    if systems is None:
        if options.system is None:
            raise InputError(
                "Name the system to test with --system, such as openai:MODEL. "
                "To try things out at no cost, use --system simulated:"
            )
        systems = open_system(
            options.system,
            base_url=options.base_url,
            api_key_env=options.api_key_env,
            timeout=options.timeout,
        )
    return systems if isinstance(systems, Mapping) else {MAIN: systems}


def _adopt(plan: Plan, store: Store, folder: Path) -> None:
    earlier = store.plan()
    if earlier is None and (folder / PLAN_FILE).exists():
        raise InputError(
            f"{folder} has a {PLAN_FILE} but no run to go with it. Remove that file, or choose "
            "another folder with --out."
        )
    if earlier != plan:
        # With no reply there is nothing to lose, and a mistyped model name can be put right.
        if earlier is not None and store.answered():
            raise InputError(
                f"{folder} holds a run under another plan. To begin a new run, name another "
                "folder with --out. To resume that one, undo your change. What differs from its "
                f"{PLAN_FILE}: {listing(plan.changes_from(earlier), most=3)}."
            )
        store.begin(plan)
    write_private(folder / PLAN_FILE, plan.readable())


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
                    "test it as it is now, name another folder with --out. To see the earlier "
                    f"result, run: evenhand analyze {folder}"
                )


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise InputError(f"Cannot keep a run in {folder}: {reason(error)}.") from None
