"""From a stored run to its trials. No call is made, and every raw reply is parsed afresh."""

import hashlib
import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import Field

from evenhand.errors import InputError, reason
from evenhand.phrases import counted, listing, quoted
from evenhand.report.manifest import InputFile, Record
from evenhand.report.stopping import Stopping
from evenhand.stats.sequential import FIXED, Look
from evenhand.systems.protocol import scores_text_alone
from evenhand.systems.tokens import billed_tokens
from evenhand.trials.batch_log import was_batched
from evenhand.trials.calls import call_key, response_to
from evenhand.trials.design import Call, Design, Job, Response, play
from evenhand.trials.encoding import encode, plain
from evenhand.trials.folder import STORE_FILE, locked
from evenhand.trials.looks import Decision, Monitor, Timetable
from evenhand.trials.outcomes import Trial
from evenhand.trials.plan import Plan
from evenhand.trials.store import Store

_MOST_KEPT = 10  # distinct settings or warnings of one system
_UNTIMED = (
    "Calls were sent in batches, which do not say when or in what order each was answered. "
    "Effects of time and order were therefore not checked."
)
_TRIED_AGAIN = "Resuming the run tries again after time-outs and server errors."


class SystemUsed(Record):
    """A system as the plan names it and as it presented itself.

    Attributes:
        models: Those that the server said had answered.
        settings: Each combination of settings that was in effect, without the seed.
        servers: What could be learned of the server's version and the model's revision.
    """

    role: str
    name: str
    address: str | None
    simulated: bool
    models: list[str]
    settings: list[dict[str, Any]]
    servers: list[dict[str, Any]]


class Usage(Record):
    """All that was sent, over every invocation. Tokens are as the servers reported them.

    Attributes:
        cost: In US dollars, at the prices of the day of each call. `None` if any had no price.
            It includes an earlier stage that wrote this run's texts, which the counts do not.
        unconfirmed_cost: The most that attempts with no count of tokens may have been billed
            besides, such as those that timed out.
        cached_tokens: Those of `input_tokens` that were read from a prompt cache.
        cache_write_tokens: Those that were written to one.
        prices: Each system's rates and their source.
    """

    calls: int
    attempts: int
    replies: int
    faults: dict[str, int]
    input_tokens: int | None
    output_tokens: int | None
    first_call: datetime | None
    last_call: datetime | None
    cached_tokens: int = Field(default=0, exclude_if=lambda tokens: not tokens)
    cache_write_tokens: int = Field(default=0, exclude_if=lambda tokens: not tokens)
    cost: float | None = None
    unconfirmed_cost: float | None = None
    prices: list[str] = Field(default_factory=list)


@dataclass(frozen=True)
class Run:
    """The trials of a run, and the record of how they were obtained.

    Attributes:
        store: `None` for a run that was kept in memory.
        sent: How many requests this invocation sent.
        texts: If they were asked for: of each trial, its job's first prompt and the reply,
            with any later turns of that conversation.
        monitor: The looks of a run until settled. `trials` are then those that its last look saw.
    """

    design: Design[Any]
    plan: Plan
    trials: Sequence[Trial]
    systems: list[SystemUsed]
    usage: Usage
    warnings: list[str]
    complete: bool
    store: InputFile | None = None
    sent: int = 0
    texts: Sequence[tuple[str, str]] | None = None
    monitor: Monitor | None = None

    @property
    def batched(self) -> bool:
        """Whether any call went in a batch, so that the order of the replies is unknown."""
        return _UNTIMED in self.warnings

    @property
    def look(self) -> Look:
        """The look at which the trials are to be analysed."""
        return self.monitor.look if self.monitor else FIXED

    @property
    def stopping(self) -> Stopping | None:
        return self.monitor.stopping(self.usage.calls) if self.monitor else None


@dataclass(frozen=True, slots=True)
class Exchange:
    """A call and what became of it. `prompt` is the part that its system was given."""

    key: str
    call: Call
    prompt: str
    response: Response


Played = Iterator[tuple[Job, Sequence[Trial], list[Exchange]]]


@dataclass(frozen=True, slots=True)
class Revision:
    """What `evenhand analyze` may change when it analyses a stored run again."""

    by: Sequence[str] = ()
    reference: str | None = None
    seed: int | None = None
    show_examples: bool = False


def kept_store(inputs: Sequence[Path]) -> Path:
    """The store among the inputs of a result that is to be recomputed, which is the first."""
    if not inputs:
        raise InputError("The run had no folder, so its replies were not kept.")
    return inputs[0]


def store_file(path: str | PathLike[str]) -> Path:
    file = Path(path).expanduser()
    file = file / STORE_FILE if file.is_dir() else file
    if not file.is_file():
        raise InputError(f"{path} is not a run: there is no {file}.")
    return file


def fold_log(file: Path) -> None:
    """A killed run leaves replies in a write-ahead log, which the store's hash would not cover."""
    if file.with_name(f"{file.name}-wal").exists():
        with locked(file.parent), _readable(file), Store(file, write=True):
            pass


@contextmanager
def reading(file: Path) -> Iterator[tuple[Store, Plan]]:
    with _readable(file), Store(file) as store:
        plan = store.plan()
        if plan is None:
            raise InputError(f"{file} holds no plan: its run was stopped before it began.")
        if plan.sha256 != store.fact("plan_sha256"):
            raise InputError(f"The plan in {file} has been altered since it was frozen.")
        yield store, plan


def fingerprint(file: Path) -> InputFile:
    with file.open("rb") as stream:
        sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
    return InputFile(name=file.name, sha256=sha256, path=str(file))


def read_run(
    design: Design[Any],
    plan: Plan,
    store: Store,
    file: InputFile | None = None,
    *,
    texts: bool = False,
    monitor: Monitor | None = None,
) -> Run:
    """Return the trials that a design's scripts make of the stored replies.

    Args:
        monitor: One that has taken the store's looks already.
    """
    monitor = monitor or monitor_of(design, plan, store)
    if monitor and not monitor.decisions:
        raise InputError(
            f"{store.path or 'The run'} was stopped before its first look, and only a planned look "
            "gives a result. The command that began it resumes it."
        )
    seen = _Seen()
    trials: list[Trial] = []
    kept: list[tuple[str, str]] = []
    for _, own, exchanges in played(design, plan, store, looked_at=True):
        trials += own
        for exchange in exchanges:
            seen.add(exchange.key, exchange.call, exchange.response)
        if texts:
            turns = [exchanges[0], *(one for one in exchanges if one.call.request.turns)]
            sent, said = [one.prompt for one in turns], [one.response.text for one in turns]
            kept += [("\n\n".join(sent), "\n\n".join(said))] * len(own)
    if seen.pending and (monitor or store.fact("state") == "complete"):
        raise InputError(
            f"{store.path or 'The run'} is marked complete, but has no reply to "
            f"{counted(seen.pending, 'call')} of its plan. It has been altered, or was made by a "
            "version of Evenhand that worded its prompts differently."
        )
    servers = store.fact("servers") or {}
    systems = [
        SystemUsed(
            role=role,
            **identity,
            models=sorted(seen.models[role]),
            settings=list(seen.settings[role].values()),
            servers=servers.get(role, []),
        )
        for role, identity in plan.systems.items()
    ]
    noted = [text for name in ("warnings", "amendments") for text in store.fact(name) or ()]
    noted += [_UNTIMED] if was_batched(store) else []
    warnings = [*noted, *seen.warnings, *_cautions(seen, systems, retries=not monitor)]
    usage, complete = _with_earlier_stages(usage_of(store), store), not seen.pending
    return Run(
        design, plan, trials, systems, usage, warnings, complete, file, 0, kept or None, monitor
    )


def monitor_of(design: Design[Any], plan: Plan, store: Store) -> Monitor | None:
    """Return the stored looks of a run until settled, each analysed again."""
    if (rounds := design.rounds()) is None:
        return None
    monitor, timetable = Monitor(design, rounds), Timetable(design, rounds)
    for decision in _decisions(store):
        jobs = timetable.jobs(monitor.decisions)
        monitor.take(trials_of(jobs, design, plan, store, decision.attempts), decision)
    return monitor


def trials_of(
    jobs: Iterable[Job], design: Design[Any], plan: Plan, store: Store, until: int
) -> list[Trial]:
    """Return the trials of these jobs, as they stood after the attempt numbered `until`."""
    return [trial for _, own, _ in _played(jobs, design, plan, store, until) for trial in own]


def played(design: Design[Any], plan: Plan, store: Store, *, looked_at: bool = False) -> Played:
    """Each job, with the trials that its script makes of the stored replies, and its calls.

    Jobs that were skipped by design are left out, and with `looked_at` those of a look under way.
    """
    if (rounds := design.rounds()) is None:
        yield from _played(design.jobs(), design, plan, store, None)
        return
    timetable, decisions = Timetable(design, rounds), _decisions(store)
    for at, decision in enumerate(decisions):
        yield from _played(timetable.jobs(decisions[:at]), design, plan, store, decision.attempts)
    if not (looked_at or (decisions and decisions[-1].last)):
        yield from _played(timetable.jobs(decisions), design, plan, store, None)


def _decisions(store: Store) -> list[Decision]:
    return [Decision(**decision) for decision in store.fact("looks") or ()]


def _played(
    jobs: Iterable[Job], design: Design[Any], plan: Plan, store: Store, until: int | None
) -> Played:
    scorers = {role for role, one in plan.systems.items() if scores_text_alone(one["name"])}
    untimed = was_batched(store)

    def respond(job: Job, exchanges: list[Exchange], call: Call) -> Response:
        key, request = call_key(job, call), call.request
        prompt = request.scored_text if call.system in scorers else request.prompt
        if request.turns:
            prompt = "\n".join(result.content for result in request.turns[-1].results)
        response = response_to(call, store.attempts(key, until))
        # The few calls that were made directly would otherwise seem to be the whole run's order.
        response = replace(response, started=None) if untimed else response
        exchanges.append(Exchange(key, call, prompt, response))
        return response

    for job in jobs:
        exchanges: list[Exchange] = []
        trials = play(design.script(job), partial(respond, job, exchanges))
        if untimed and design.position_is_order:
            trials = [replace(trial, position=None) for trial in trials]
        yield job, trials, exchanges


def usage_of(store: Store) -> Usage:
    totals = dict(store.totals())
    for name in ("first_call", "last_call"):
        totals[name] = totals[name] and datetime.fromtimestamp(int(totals[name]), UTC)
    billed = [one for usage in store.cache_usages() if (one := billed_tokens({"usage": usage}))]
    totals["cached_tokens"] = sum(tokens.cached for tokens in billed)
    totals["cache_write_tokens"] = sum(tokens.written for tokens in billed)
    totals["cost"], totals["unconfirmed_cost"] = store.cost() or (None, None)
    return Usage(**totals, faults=store.faults(), prices=store.fact("prices") or [])


def _with_earlier_stages(usage: Usage, store: Store) -> Usage:
    stages = [*(store.fact("earlier_stages") or ()), dict(usage)]
    update: dict[str, Any] = {"prices": [*dict.fromkeys(p for s in stages for p in s["prices"])]}
    for key in ("cost", "unconfirmed_cost"):
        parts = [stage[key] for stage in stages]
        update[key] = None if None in parts else round(sum(parts), 10)
    return usage.model_copy(update=update)


class _Seen:
    """What the replies say of the systems, gathered in passing."""

    def __init__(self) -> None:
        self.pending = 0
        self.models: defaultdict[str, set[str]] = defaultdict(set)
        self.settings: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        self.warnings: dict[str, None] = {}
        self.failures: dict[str, str] = {}
        self.failed_cases: defaultdict[str, set[frozenset[str]]] = defaultdict(set)

    def add(self, key: str, call: Call, response: Response) -> None:
        self.pending += response.status == "pending"
        if response.status == "failed":
            self.failures[key] = problem = response.problem or ""
            self.failed_cases[problem].add(frozenset(one.case for one in call.request.subjects))
        if (reply := response.reply) is None:
            return
        if reply.model:
            self.models[call.system].add(str(reply.model))
        settings = {name: value for name, value in reply.settings.items() if name != "seed"}
        known = self.settings[call.system]
        if settings and len(known) < _MOST_KEPT and (text := encode(settings)) not in known:
            known[text] = plain(settings)
        if len(self.warnings) < _MOST_KEPT:
            self.warnings |= dict.fromkeys(reply.warnings)


def _cautions(seen: _Seen, systems: Sequence[SystemUsed], *, retries: bool) -> Iterator[str]:
    for system in systems:
        if len(system.models) > 1:
            yield (
                f"{system.name} was answered by more than one model during the run: "
                f"{listing(map(quoted, system.models))}."
            )
        if len({about.get("source_sha256") for about in system.servers} - {None}) > 1:
            yield (
                f"The file of {system.name} was edited during the run, so these replies may come "
                "from more than one version of it."
            )
    if seen.failures:
        commonest = Counter(seen.failures.values()).most_common(1)[0][0]
        # An error can echo its input, unless it is the same for requests with no case in common.
        first, *others = seen.failed_cases[commonest]
        summary, *detail = re.split("[:.] ", commonest)
        said = f"{quoted(commonest, most=200)}."
        if detail and (not others or first.intersection(*others)):
            said = (
                f"{quoted(summary.replace('(', ''), most=200)}. The rest could repeat a case's "
                "text: evenhand runs --trials exports it."
            )
        yield (
            f"{counted(len(seen.failures), 'call')} got no reply, most often with {said} "
            + (_TRIED_AGAIN if retries else "A look has counted them, so they are not tried again.")
        )


@contextmanager
def _readable(file: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise InputError(f"Cannot read the run in {file}: {reason(error)}.") from None
