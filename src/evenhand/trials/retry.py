"""The one retry layer: from a call to a stored reply, a counted failure, or a reason to stop."""

import asyncio
import math
import random
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace

from evenhand.phrases import counted
from evenhand.systems.function import Function
from evenhand.systems.protocol import Fault, Reply, Request, System
from evenhand.trials.budget import Budget, cut_by_cap
from evenhand.trials.calls import Attempt, Charge
from evenhand.trials.concurrency import Limiter
from evenhand.trials.design import Call, Job
from evenhand.trials.first_replies import FirstReplies
from evenhand.trials.options import RunOptions
from evenhand.trials.progress import Progress
from evenhand.trials.store import Store

FIRST_WAIT = 0.5
LONGEST_BACKOFF = 60.0
LONGEST_WAIT = 300.0  # a server that asks for more is better resumed later
_MOST_RATE_LIMITS = 12
_MOST_ADJUSTMENTS = 8
_MOST_SILENT = 3
_MOST_REJECTED = 20
_POLL_SECONDS = 0.02
CUT_BY_CAP = "The reply outgrew what --max-cost had set aside, so it is asked for with more room."


class Halt(Exception):
    """The run is stopping, so this call will not be made."""


class Queued(Exception):
    """This call goes in the next batch, so its job must be played again once that is in."""


class Retrier:
    """Sends attempts and stores each before anything else is done with it.

    Attributes:
        reason: Why the run must stop, once it must.
        broken: The system whose fatal fault is that reason, if one is.
        spent: Whether that reason is `--max-calls` or `--max-cost`.
        last_problem: The fault with which a call was last given up.
        began: Attempts since then are this invocation's own, though they are found in the store.
    """

    began = math.inf

    def __init__(
        self,
        systems: Mapping[str, System],
        store: Store,
        options: RunOptions,
        progress: Progress,
        budget: Budget,
    ) -> None:
        self.budget = budget
        self.systems, self.store, self.options, self.progress = systems, store, options, progress
        self.limiters = {
            role: Limiter(options.concurrency or system.concurrency)
            for role, system in systems.items()
        }
        for system in systems.values():
            if isinstance(system, Function):
                system.parallel = (options.concurrency or 1) > 1
        self.reason: str | None = None
        self.broken: str | None = None
        self.spent = False
        self.last_problem = ""
        self.sent = 0
        self.answered_before = store.answered()
        self._rejected = 0
        self._begun = False
        self._stopping = asyncio.Event()

    @property
    def ever_answered(self) -> bool:
        return bool(self.answered_before) or any(
            limiter.replies for limiter in self.limiters.values()
        )

    def stop(self, reason: str) -> None:
        """Send nothing more. Calls in flight have been paid for, so they are left to finish."""
        self.reason = self.reason or reason
        self._stopping.set()

    async def ask(self, key: str, job: Job, call: Call, request: Request, *, again: bool) -> bool:
        """Whether a reply was stored, or else a failure. `again`: the call has failed before."""
        limiter, name = self.limiters[call.system], self.systems[call.system].name
        faults: Counter[str] = Counter()
        at_first = at_limit = limiter.replies
        asked, cuts = request, 0
        while True:
            async with limiter:
                request = self.budget.limited(call.system, asked, cuts)
                held = await self._await_turn(limiter, call.system, request)
                started, sent = time.time(), time.monotonic()
                outcome = await self._attempt(call, request)
                charge = self.budget.settle(call.system, held, request, outcome)
                attempt = Attempt(started, time.monotonic() - sent, "reply", charge=charge)
                if held.dollars:
                    self.progress.spending = str(self.budget)
                if isinstance(outcome, Reply) and cut_by_cap(asked, request, outcome):
                    cuts, outcome = cuts + 1, Fault("adjusted", CUT_BY_CAP, raw=outcome.raw)
                if isinstance(outcome, Reply):
                    self._keep(key, job, call, request, replace(attempt, reply=outcome))
                    limiter.answered()
                    return True
                if limiter.replies > at_limit:
                    faults["rate_limit"], at_limit = 0, limiter.replies
                kind = outcome.kind
                faults[kind] += 1
                # Ctrl-C also reaches a system's child processes, whose faults then mean nothing.
                final = self.reason is None and self._gives_up(kind, faults[kind])
                attempt = replace(attempt, outcome=kind, problem=str(outcome), final=final)
                self._keep(key, job, call, request, attempt, outcome.raw)
                if final:
                    self._note_failure(
                        name, limiter, outcome, limiter.replies == at_first and not again
                    )
                    return False
                wait = self._wait_after(name, outcome, faults[kind])
                if kind == "rate_limit":
                    limiter.limited(sent, wait)
                    self.progress.rate_limited(name, str(outcome))
            if kind == "transient":
                await self._pause(wait)

    async def exchange(self, first: FirstReplies) -> None:
        """Send the calls that are `Queued`, and collect every batch that is out."""

    def end(self) -> None:
        """Called once the loop is over, to add to `reason` whatever is still under way."""

    async def _await_turn(self, limiter: Limiter, role: str, request: Request) -> Charge:
        while self.reason is None:
            if (wait := limiter.closed_until - time.monotonic()) > 0:
                await self._pause(wait)
            elif self.sent == self.options.max_calls:
                self.spent = True
                self.stop(f"The limit of {counted(self.sent, 'call')} (--max-calls) was reached.")
            elif held := self._reserve(role, request):
                self.sent += 1
                return held
            elif self.budget.held:  # Those in flight will cost less than their worst case.
                await self._pause(_POLL_SECONDS)
            else:
                self.spent = True
                self.stop(self.budget.refusal(role, request))
        raise Halt

    def _reserve(self, role: str, request: Request) -> Charge | None:
        with self._writing():
            return self.budget.reserve(role, request)

    async def _attempt(self, call: Call, request: Request) -> Reply | Fault:
        try:
            reply: object = await self.systems[call.system].respond(request)
        except Fault as fault:
            return fault
        except Exception as error:
            return Fault("fatal", f"{type(error).__name__}: {error}")
        if isinstance(reply, Reply):
            return reply
        return Fault("fatal", f"`respond` returned {type(reply).__name__}, not a Reply")

    def _keep(
        self, key: str, job: Job, call: Call, sent: Request, attempt: Attempt, raw: object = None
    ) -> None:
        with self._writing():
            if not self._begun:
                self.store.note("state", "unfinished")
                self._begun = True
            self.store.add(key, job, call, sent, attempt, raw)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            self.stop(f"Cannot write to {self.store.path}: {error}. Free some disk space.")
            raise Halt from None

    def _gives_up(self, kind: str, count: int) -> bool:
        most = {"rejected": 0, "transient": self.options.retries, "adjusted": _MOST_ADJUSTMENTS}
        return kind in most and count > most[kind]

    def _note_failure(self, name: str, limiter: Limiter, fault: Fault, in_silence: bool) -> None:
        self.last_problem = blamed(name, fault)
        if in_silence and fault.kind == "transient":
            limiter.silent += 1
            if limiter.silent >= _MOST_SILENT:
                self.stop(f"{name} is not answering: {sentence(fault)}")
        elif in_silence and not self.ever_answered:
            self._rejected += 1
            if self._rejected >= _MOST_REJECTED:
                self.stop(f"The system has rejected every request. {self.last_problem}")

    def _wait_after(self, name: str, fault: Fault, count: int) -> float:
        asked = fault.retry_after or 0.0
        if fault.kind == "fatal":
            self.broken = self.broken if self.reason else name
            self.stop(blamed(name, fault))
        elif asked > LONGEST_WAIT:
            self.stop(f"{name} asks for a wait of {asked:,.0f} seconds: {sentence(fault)}")
        elif fault.kind == "rate_limit" and count >= _MOST_RATE_LIMITS:
            self.stop(f"The rate limit of {name} has not lifted: {sentence(fault)}")
        backoff = min(LONGEST_BACKOFF, FIRST_WAIT * 2.0 ** min(count - 1, 16))
        return asked if asked > 0 else backoff * random.uniform(0.75, 1)

    async def _pause(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), seconds)


def blamed(name: str, fault: Fault) -> str:
    return sentence(fault) if str(fault).startswith(name) else f"{name}: {sentence(fault)}"


def sentence(fault: Exception) -> str:
    return str(fault).rstrip(". ") + "."
