"""The run loop: workers take jobs in order and play each script, from the store where they can."""

import asyncio
import math
import signal
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from evenhand.trials.calls import call_key, response_to, seeded
from evenhand.trials.design import Call, Design, Job, Response
from evenhand.trials.encoding import plain
from evenhand.trials.first_replies import FirstReplies
from evenhand.trials.retry import Halt, Queued, Retrier

_DESCRIBE_SECONDS = 20
_GRACE_SECONDS = 30
_CANCEL_SECONDS = 3
_INTERRUPTED = "The run was interrupted."


class _SetAside(Exception):
    """This job goes no further for now."""


class Loop:
    """One invocation of a run.

    Calls that an earlier invocation gave up on have no reply, so they are tried again. They come
    last, or a few that always time out would stop every invocation at the same place.

    Args:
        looks: The jobs of each look. The next is asked for only once the last has been played
            to its end, and the run has not been stopped.
    """

    def __init__(
        self,
        design: Design[Any],
        retrier: Retrier,
        first: FirstReplies,
        looks: Iterable[Iterable[Job]],
    ) -> None:
        self._looks = looks
        self.design, self.retrier, self._first = design, retrier, first
        self._first_answered = retrier.store.first_answered()
        self._later: list[Job] = []
        self._queued: list[Job] = []
        self._last_pass = False
        self._given_up: set[str] = set()
        self._under_way: dict[str, asyncio.Event] = {}
        self._errors: list[Exception] = []

    async def play_all(self) -> None:
        retrier = self.retrier
        try:
            await self._exchange()
            for jobs in self._looks:
                await self._play_look(jobs)
                if retrier.reason is not None:
                    break
        finally:
            for system in retrier.systems.values():
                with suppress(Exception):
                    await system.close()

    async def _play_look(self, jobs: Iterable[Job]) -> None:
        retrier = self.retrier
        self._later, self._last_pass = [], False
        await self._pass(iter(jobs))
        if any(limiter.silent for limiter in retrier.limiters.values()):
            retrier.stop(f"The last calls were not answered. {retrier.last_problem}")
        self._last_pass = True
        await self._pass(iter(self._later))
        if self._errors:
            raise self._errors[0]
        if retrier.sent and not retrier.ever_answered:
            retrier.stop(f"No call was answered. {retrier.last_problem}")

    async def _pass(self, jobs: Iterator[Job]) -> None:
        workers = sum(limiter.most for limiter in self.retrier.limiters.values())
        while True:
            await asyncio.gather(*(self._work(jobs) for _ in range(workers)))
            if not self._queued or self.retrier.reason is not None:
                return
            jobs, self._queued = iter(self._queued), []
            await self._exchange()

    async def _exchange(self) -> None:
        silent = [role for role, one in self.retrier.limiters.items() if not one.replies]
        await self.retrier.exchange(self._first)
        for role in silent:
            if self.retrier.limiters[role].replies:
                await self._describe(role)

    async def _work(self, jobs: Iterator[Job]) -> None:
        try:
            while self.retrier.reason is None and (job := next(jobs, None)) is not None:
                try:
                    with suppress(Halt, _SetAside):
                        await self._play(job)
                except Queued:
                    self._queued.append(job)
                await asyncio.sleep(0)  # a system that never waits would keep Ctrl-C out
        except Exception as error:
            self._errors.append(error)
            self.retrier.stop(str(error))

    async def _play(self, job: Job) -> None:
        with closing(self.design.script(job)) as script, suppress(StopIteration):
            call = next(script)
            while True:
                call = script.send(await self._respond(job, call))

    async def _respond(self, job: Job, call: Call) -> Response:
        key = call_key(job, call)
        while key in self._under_way:
            await self._under_way[key].wait()
        self._under_way[key] = asyncio.Event()
        try:
            return await self._settle(key, job, call)
        finally:
            self._under_way.pop(key).set()

    async def _settle(self, key: str, job: Job, call: Call) -> Response:
        retrier, counted = self.retrier, False
        while True:
            attempts = retrier.store.attempts(key)
            response = response_to(call, attempts)
            replies = sum(attempt.reply is not None for attempt in attempts)
            failure = attempts[-1].outcome if attempts and attempts[-1].final else None
            once_more = response.status == "unparsed" and self.design.retry_unparsed
            # Before the first reply, what was rejected may be the set-up and not the request.
            hopeless = failure == "rejected" and attempts[-1].started >= self._first_answered
            own = bool(attempts) and attempts[-1].started >= retrier.began
            given_up = key in self._given_up or (own and failure)
            if (replies and not (once_more and replies == 1)) or hopeless or given_up:
                if counted:
                    retrier.progress.advance(response.status)
                if reason := self._first.add(key, call, response, new=counted or own):
                    retrier.stop(reason)
                return response
            if failure and not self._last_pass:
                self._later.append(job)
                raise _SetAside
            counted = counted or not replies
            request = seeded(job, call, self.design.seed)
            if not await retrier.ask(key, job, call, request, again=failure is not None):
                self._given_up.add(key)
            elif retrier.limiters[call.system].replies == 1:
                await self._describe(call.system)

    async def _describe(self, role: str) -> None:
        """Asked after the first reply, when the server is known to be up and the model loaded."""
        store = self.retrier.store
        with suppress(Exception):
            about = await asyncio.wait_for(self.retrier.systems[role].describe(), _DESCRIBE_SECONDS)
            known = store.fact("servers") or {}
            if about and plain(about) not in known.setdefault(role, []):
                known[role].append(plain(about))
                store.note("servers", known)


def run_to_end(loop: Loop) -> None:
    """Run the loop in a thread of its own, and stop it gently at Ctrl-C.

    The caller's thread may then have an event loop running, as a notebook's does, and Ctrl-C
    cannot land between a reply and its commit.
    """
    events = asyncio.new_event_loop()
    task = events.create_task(loop.play_all())
    ended = threading.Event()

    def work() -> None:
        try:
            with suppress(BaseException):  # the task keeps it, for the caller's thread
                events.run_until_complete(task)
            left = asyncio.all_tasks(events)
            for other in left:
                other.cancel()
            if left:
                events.run_until_complete(asyncio.wait(left, timeout=1))
            events.run_until_complete(events.shutdown_asyncgens())
        finally:
            ended.set()

    deadline, cancelled = math.inf, False
    with _interruptions() as presses:
        threading.Thread(target=work, name="evenhand-run", daemon=True).start()
        while not ended.wait(0.05):
            loop.retrier.progress.tick()
            if presses and deadline == math.inf:
                deadline = time.monotonic() + _GRACE_SECONDS
                events.call_soon_threadsafe(loop.retrier.stop, _INTERRUPTED)
                loop.retrier.progress.say("Waiting for the calls in flight. Ctrl-C abandons them.")
            if not cancelled and (len(presses) > 1 or time.monotonic() > deadline):
                cancelled, deadline = True, time.monotonic() + _CANCEL_SECONDS
                events.call_soon_threadsafe(task.cancel)
            elif time.monotonic() > deadline:
                # A system is blocking the loop or ignoring the cancellation, so it is left behind.
                loop.retrier.reason = loop.retrier.reason or _INTERRUPTED
                return
    events.close()
    if not (cancelled and task.cancelled()):
        task.result()


@contextmanager
def _interruptions() -> Iterator[list[int]]:
    """Collect each Ctrl-C, where a `KeyboardInterrupt` could strike in the midst of the last."""
    presses: list[int] = []
    before = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(before):
        yield presses
        return
    signal.signal(signal.SIGINT, lambda number, _: presses.append(number))
    try:
        yield presses
    finally:
        signal.signal(signal.SIGINT, before)
