"""Calls through a provider's batch API: queued, recorded, sent, awaited and collected, once each.

The loop plays every job until it needs a reply, and those calls make a round. Nothing is sent while
an earlier round is out, so a call that has no reply in the store is in no batch.
"""

import json
import math
import secrets
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count, takewhile
from typing import Any, NamedTuple, TypeVar

from evenhand.errors import InputError
from evenhand.phrases import counted, printable
from evenhand.systems.batches import BatchApi, Remote, batch_api, is_gone
from evenhand.systems.protocol import Decoding, Fault, Reply, Request, System
from evenhand.systems.served import Settings
from evenhand.trials.batch_log import Batch, State, batches_out, still_out, stored_batches
from evenhand.trials.budget import Budget, cut_by_cap
from evenhand.trials.calls import Attempt, Charge
from evenhand.trials.design import Call, Job
from evenhand.trials.encoding import digest
from evenhand.trials.first_replies import ENOUGH, FirstReplies
from evenhand.trials.options import RunOptions
from evenhand.trials.progress import Progress
from evenhand.trials.retry import CUT_BY_CAP, Halt, Queued, Retrier, blamed, sentence
from evenhand.trials.store import Store

T = TypeVar("T")

FIRST_POLL = 1.0
LONGEST_POLL = 60.0
APPEARS_WITHIN = 120.0  # seconds, for a batch that was made to show in the provider's list
_DAY = 86_400
_ENVELOPE = 200  # bytes of a request in a batch that are not its body
_NOT_RUN = "The batch ended before this call was run."
_NO_RESULT = "The provider has no result for this call."


@dataclass(slots=True)
class _Session:
    """What an invocation would hold in memory, had it not exited or been killed mid-batch.

    Attributes:
        sent: Requests, which count toward `--max-calls`, as its dollars do toward `--max-cost`.
        learned: By role, the settings that the server has refused.
        most: By role, the size of batch to keep to, once the provider's queue has been too small.
    """

    began: float
    sent: int = 0
    spent: float = 0.0
    unconfirmed: float = 0.0
    learned: dict[str, Any] = field(default_factory=dict)
    most: dict[str, int] = field(default_factory=dict)


class _Sent(NamedTuple):
    """What is recorded of a call in a batch, with which any later process can read its result.

    Attributes:
        limit: On the reply's tokens, if it is one that `--max-cost` added.
        dollars: What was set aside for it, in the store's charge `number`.
    """

    key: str
    settings: Settings
    warnings: list[str]
    limit: int | None
    dollars: float = 0.0
    number: int | None = None


@dataclass(frozen=True, slots=True)
class _Item:
    job: Job
    call: Call
    request: Request
    path: str
    body: dict[str, Any]
    sent: _Sent


class BatchRetrier(Retrier):
    """Batches the calls of the systems that can take it. Without `--batch` it only collects."""

    def __init__(
        self,
        systems: Mapping[str, System],
        store: Store,
        options: RunOptions,
        progress: Progress,
        budget: Budget,
    ) -> None:
        super().__init__(systems, store, options, progress, budget)
        self._apis = {role: api for role, one in systems.items() if (api := batch_api(one))}
        self._batched = set(self._apis) if options.batch else set()
        self._batches = stored_batches(store)
        self._session = _Session(**(store.fact("batch_session") or {"began": time.time()}))
        self._queue: dict[str, _Item] = {}
        self._told: set[str] = set()
        self.began = self._session.began
        for role, learned in self._session.learned.items():
            self._apis[role].system.learned = learned
        if options.batch:  # Running a command again to collect must not renew its caps.
            cap = options.max_calls
            self.sent = self._session.sent if cap is None else min(self._session.sent, cap)
            budget.spent += self._session.spent
            budget.unconfirmed += self._session.unconfirmed
            calls = (one for batch in self._batches for one in self._calls(batch))
            budget.held |= {one.number: one.dollars for one in calls if one.number}

    async def ask(self, key: str, job: Job, call: Call, request: Request, *, again: bool) -> bool:
        role, name = call.system, self.systems[call.system].name
        if role not in self._batched:
            if self.options.batch:
                self._tell(f"{name} has no batch API, so it is called directly.")
            return await super().ask(key, job, call, request, again=again)
        cuts = sum(attempt.problem == CUT_BY_CAP for attempt in self.store.attempts(key))
        sent = self.budget.limited(role, request, cuts)
        try:
            path, body, settings, warnings = self._apis[role].system.outgoing(sent)
        except Fault as fault:
            self._wait_after(name, fault, 1)
            raise Halt from None
        limit = None if sent is request else sent.decoding.max_tokens
        record = _Sent(key, settings, warnings, limit)
        self._queue.setdefault(key, _Item(job, call, sent, path, body, record))
        raise Queued

    async def exchange(self, first: FirstReplies) -> None:
        queue, self._queue = list(self._queue.values()), {}
        with suppress(Halt):
            await self._send_round([queue[at] for at in first.safe([one.call for one in queue])])
        with suppress(Halt):
            await self._await_round()
        for batch in self._batches:
            if batch.state in ("recorded", "settled"):
                await self._delete(batch)

    def end(self) -> None:
        if out := batches_out(self.store):
            self.reason = f"{self.reason} {still_out(out)}"
        else:
            self.store.note("batch_session", None)

    async def _send_round(self, items: Sequence[_Item]) -> None:
        """What is left unsent is queued again once this round is in."""
        if items and self.options.max_calls is not None:
            items = items[: self.options.max_calls - self.sent]
            if not items:
                self.spent = self.reason is None
                self.stop(f"The limit of {counted(self.sent, 'call')} (--max-calls) was reached.")
        groups: defaultdict[tuple[str, str], list[_Item]] = defaultdict(list)
        for item in items:
            groups[item.call.system, item.path].append(item)
        for (role, _), group in groups.items():
            most = self._session.most.get(role)
            for part in _parts(group, self._apis[role], most):
                if not await self._send(role, part) or most:
                    break

    async def _send(self, role: str, items: Sequence[_Item]) -> bool:
        """Whether the provider is known to have all of these calls."""
        api, tag = self._apis[role], secrets.token_hex(12)
        if self.reason is not None:
            raise Halt
        try:
            newest = await self._retried(role, lambda: anext(api.newest_first(), None), gone=True)
        except Fault as fault:
            self._do_without(role, fault)
            return False
        with self.store.together():
            if not (calls := self._reserved(role, items)):
                return False
            batch = Batch(tag, role, len(calls), max(time.time(), self.began), "recorded")
            batch.after = (newest.id, newest.created) if newest else None
            batch.account = _account(api, tag)
            self._batches.append(batch)
            self.store.note("state", "unfinished")
            self.store.note(f"batch {tag}", calls)
            self._save()
        taken = enumerate(items[: batch.calls])
        entries = [api.entry(f"{tag}-{at}", item.path, item.body) for at, item in taken]
        body = await self._retried(role, partial(api.prepare, tag, entries))
        await self._retried(role, partial(self._create, batch, body))
        return batch.state == "out" and batch.calls == len(items)

    def _reserved(self, role: str, items: Sequence[_Item]) -> list[_Sent]:
        """Record as many of these calls as `--max-cost` has room for, at their worst case."""
        calls = []
        for item in items:
            if held := self.budget.reserve(role, item.request, batch=True):
                self.store.add_call(item.sent.key, item.job, item.call, item.request)
                calls.append(item.sent._replace(dollars=held.dollars, number=held.number))
                continue
            if self.budget.held:
                self._tell(
                    "--max-cost sets aside the most that each call could cost, so these calls take "
                    "several rounds. A higher cap or a lower --max-tokens takes fewer."
                )
            else:
                self.spent = self.reason is None
                self.stop(self.budget.refusal(role, item.request, batch=True))
            break
        return calls

    def _do_without(self, role: str, fault: Fault) -> None:
        """The server that `--base-url` names has no route for batches."""
        self._batched.remove(role)
        if not self._batched:
            name = self.systems[role].name
            said = f"answers HTTP {fault.status} when asked for its batches"
            raise InputError(
                f"The server of {name} {said}. Leave out --batch, or check --base-url."
            )

    async def _create(self, batch: Batch, body: Mapping[str, Any]) -> None:
        """The one step that costs money. It raises a `Fault` only if the provider said no."""
        api = self._apis[batch.role]
        if self.reason is not None:
            raise Halt
        self.sent += batch.calls
        self._move(batch, "creating")
        try:
            batch.id = (await api.create(body)).id
        except Fault as fault:
            if fault.status and 400 <= fault.status < 500 and fault.status not in (408, 409):
                self._withdraw(batch, "recorded")
                raise
            self.progress.say(f"The batch may or may not have been made. {sentence(fault)}")
        else:
            self._move(batch, "out")
            calls = counted(batch.calls, "call")
            self.progress.say(f"Sent {calls} to {api.system.name} in batch {batch.id}.")

    async def _await_round(self) -> None:
        limit = self.options.batch_wait if self.options.batch else 0
        deadline = math.inf if limit is None else time.monotonic() + limit
        for polls in count():
            for batch in self._batches:
                if batch.state == "creating":
                    await self._search(batch)
                if batch.state == "out":
                    await self._poll(batch)
            if self.reason is not None or not any(batch.is_out for batch in self._batches):
                return
            if (left := deadline - time.monotonic()) <= 0:
                self.stop("The provider can take up to 24 hours. Resuming collects its results.")
                return
            self._tell("Waiting, for up to 24 hours a round. After Ctrl-C, the batch goes on.")
            await self._pause(min(left, LONGEST_POLL, FIRST_POLL * 1.3 ** min(polls, 50)))

    async def _search(self, batch: Batch) -> None:
        """Look for a batch whose creation was not confirmed."""
        api, now = self._apis[batch.role], time.time()
        if batch.doubted is None:
            batch.doubted = now
            self._save()
        unknown = await self._retried(batch.role, partial(self._find, batch))
        if batch.id:
            self._move(batch, "out")
            self.progress.say(f"The batch had been made: {batch.id}.")
        elif now - batch.sent > api.kept_days * _DAY:
            if self._may_resend(batch, batch.calls):
                self._withdraw(batch, "recorded")
        elif batch.account != _account(api, batch.tag):
            self._other_key(batch)
        elif unknown:
            self._tell(f"Batch {unknown} may be this run's. That will be known when it ends.")
        elif now - batch.doubted >= APPEARS_WITHIN:
            self._withdraw(batch, "recorded")
            self.progress.say("The batch was never made, so its calls are still to be sent.")
        else:
            self._tell(f"The batch is not listed. It gets {APPEARS_WITHIN:g} seconds to appear.")

    async def _find(self, batch: Batch) -> str | None:
        """Set the batch's id, or else return that of one that could be it."""
        api, unknown = self._apis[batch.role], None
        before, since = batch.after or (None, -math.inf)
        others = {before, *(one.id for one in self._batches)}
        async for remote in api.newest_first():
            if remote.created < since:
                break
            ours = remote.id not in others and await api.is_tagged(remote, batch.tag, batch.calls)
            if ours:
                batch.id = remote.id
                break
            if ours is None:
                unknown = remote.id
        return unknown

    async def _poll(self, batch: Batch) -> None:
        api = self._apis[batch.role]
        try:
            remote = await self._retried(batch.role, partial(api.status, str(batch.id)), gone=True)
        except Fault:
            kept = time.time() - batch.sent <= api.kept_days * _DAY
            if kept and batch.account != _account(api, batch.tag):
                self._other_key(batch)
            elif self._may_resend(batch, batch.calls):
                self._collect(batch, {}, 0.0)
            return
        if remote.ended is None:
            return
        if remote.refusal and not remote.results:
            self._refused(batch, remote)
            return
        found = await self._retried(batch.role, partial(api.results, remote))
        ids = (f"{batch.tag}-{at}" for at in range(batch.calls))
        own = {at: found[custom_id] for at, custom_id in enumerate(ids) if custom_id in found}
        bodies = sum(not isinstance(outcome, Fault | None) for outcome in own.values())
        charged = batch.calls if remote.answered is None else remote.answered
        lost = min(batch.calls - len(own), charged - bodies)
        if lost > 0 and not self._may_resend(batch, lost):
            return
        if remote.cancelled:
            self.stop(f"Batch {batch.id} was cancelled at the provider.")
        self._collect(batch, own, max(remote.ended - remote.created, 0.0))

    def _refused(self, batch: Batch, remote: Remote) -> None:
        """None of the batch was run or charged for."""
        assert remote.refusal is not None
        if "token_limit_exceeded" in remote.refusal.codes and batch.calls > ENOUGH:
            most = self._session.most[batch.role] = max(batch.calls // 2, ENOUGH)
            self.progress.say(
                f"Batch {batch.id} is more than the account may queue, so its calls will go "
                f"{most:,} at a time."
            )
        else:
            why = printable(remote.refusal.message).rstrip(". ")
            self.stop(f"The provider did not run batch {batch.id}: {why}.")
        self._withdraw(batch, "settled")

    def _may_resend(self, batch: Batch, lost: int) -> bool:
        """Calls whose results cannot be had are sent again only after a stop that says so."""
        if batch.warned:
            return True
        batch.warned = True
        self._save()
        days = int((time.time() - batch.sent) / _DAY)
        self.stop(
            f"The provider does not have the results of {counted(lost, 'call')} in a batch that "
            f"was sent {counted(days, 'day')} ago. It keeps results for "
            f"{self._apis[batch.role].kept_days} days. Resuming looks once more, and then sends "
            "those calls again, which may be a second charge for them."
        )
        return False

    def _other_key(self, batch: Batch) -> None:
        self.stop(
            f"A batch was sent to {self.systems[batch.role].name} with another key, and this one "
            "does not find it. Use a key of the project or workspace that sent it."
        )

    def _collect(self, batch: Batch, outcomes: Mapping[int, Any], seconds: float) -> None:
        """Store an attempt for each of a batch's calls, in one commit with its new state."""
        kinds: Counter[str] = Counter()
        attempt = Attempt(batch.sent, seconds, "reply")
        with self.store.together():
            for at, sent in enumerate(self._calls(batch)):
                outcome = outcomes.get(at, Fault("transient", _NO_RESULT) if batch.warned else None)
                kinds[self._keep_result(batch.role, sent, outcome, attempt)] += 1
            self.store.note(f"batch {batch.tag}", None)
            batch.collected = True
            self._move(batch, "settled")
        self.progress.done = self.store.answered()
        spent = f", {self.budget}" if self.budget.spent else ""
        self.progress.say(
            f"Collected batch {batch.id}: {kinds['reply']:,} of {counted(batch.calls, 'call')} "
            f"answered{spent}."
        )
        failing = kinds["transient"] + (0 if self.ever_answered else kinds["rejected"]) >= ENOUGH
        headway = kinds["reply"] or kinds["adjusted"] or batch.warned
        if not headway and (kinds["unrun"] or failing):
            self.stop(f"No call in batch {batch.id} was answered. {self.last_problem}")

    def _keep_result(self, role: str, sent: _Sent, outcome: Any, attempt: Attempt) -> str:
        """Store what a direct call with this outcome would have, and return its kind."""
        system, stored = self._apis[role].system, self.store.request(sent.key)
        asked = Request(
            stored["prompt"], schema=stored.get("schema"), task=stored.get("task", "chat")
        )
        request = replace(asked, decoding=Decoding(max_tokens=sent.limit)) if sent.limit else asked
        # Providers charge for no request that failed or was not run. One that is lost may have run.
        billable = not isinstance(outcome, Fault | None) or str(outcome) == _NO_RESULT
        got: Reply | Fault
        try:
            outcome = Fault("transient", _NOT_RUN) if outcome is None else outcome
            got = system.incoming(request, sent.settings, sent.warnings, outcome)
        except Fault as fault:
            got, fault.billable = fault, billable
        held = Charge(sent.dollars, confirmed=False, number=sent.number)
        attempt = replace(attempt, charge=self.budget.settle(role, held, request, got, batch=True))
        if isinstance(got, Reply) and cut_by_cap(asked, request, got):
            got = Fault("adjusted", CUT_BY_CAP, raw=got.raw)
        if isinstance(got, Reply):
            reply = replace(got, settings={**got.settings, "batch": True})
            self.store.add_attempt(sent.key, replace(attempt, reply=reply))
            self.limiters[role].answered()
            return "reply"
        unrun = str(got) in (_NOT_RUN, _NO_RESULT) or got.kind == "rate_limit"
        final = not unrun and self._gives_up(got.kind, self._tries(sent.key, got) + 1)
        attempt = replace(attempt, outcome=got.kind, problem=str(got), final=final)
        self.store.add_attempt(sent.key, attempt, got.raw)
        self.last_problem = blamed(system.name, got)
        if got.kind == "fatal":
            self._wait_after(system.name, got, 1)
        return "unrun" if unrun else got.kind

    def _tries(self, key: str, fault: Fault) -> int:
        """How often the call has met this kind of fault since it was last answered or given up."""
        since = takewhile(lambda one: not (one.final or one.reply), self.store.attempts(key)[::-1])
        return sum(
            one.outcome == fault.kind and one.problem not in (_NOT_RUN, _NO_RESULT) for one in since
        )

    def _calls(self, batch: Batch) -> list[_Sent]:
        """Until it is collected or withdrawn."""
        return [_Sent(*fields) for fields in self.store.fact(f"batch {batch.tag}") or ()]

    async def _delete(self, batch: Batch) -> None:
        api, unsent = (
            self._apis[batch.role],
            [one.number for one in self._calls(batch) if one.number],
        )
        with self.store.together():
            self.store.release(unsent)
            self.store.note(f"batch {batch.tag}", None)
        for number in unsent:
            self.budget.held.pop(number, None)
        try:
            await api.delete(batch.tag, batch.id)
        except Fault as fault:
            self._tell(
                f"The provider still holds the texts of batch {batch.id or batch.tag}. Delete "
                f"them there, or run this command again. {sentence(fault)}"
            )
        else:
            self._move(batch, "deleted")

    async def _retried(
        self, role: str, attempt: Callable[[], Awaitable[T]], *, gone: bool = False
    ) -> T:
        """The result of a step that is safe to repeat. With `gone`, a 404 is the caller's."""
        name, faults = self.systems[role].name, 0
        while True:
            try:
                return await attempt()
            except Fault as fault:
                if gone and is_gone(fault):
                    raise
                faults += 1
                wait = self._wait_after(name, fault, faults)
                if self._gives_up(fault.kind, faults):
                    self.stop(blamed(name, fault))
            await self._pause(wait)
            if self.reason is not None:
                raise Halt

    def _withdraw(self, batch: Batch, state: State) -> None:
        """None of its calls was run, so they do not count toward a cap."""
        self.sent = max(self.sent - batch.calls, 0)
        self._move(batch, state)

    def _move(self, batch: Batch, state: State) -> None:
        batch.state = state
        self._save()

    def _save(self) -> None:
        session = self._session
        session.learned = {role: api.system.learned for role, api in self._apis.items()}
        session.sent = self.budget.earlier_calls + self.sent
        session.spent, session.unconfirmed = self.budget.spent, self.budget.unconfirmed
        with self.store.together():
            self.store.note("batches", self._batches)
            self.store.note("batch_session", session)

    def _tell(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            self.progress.say(message)


def _parts(items: Sequence[_Item], api: BatchApi, most: int | None) -> Iterator[list[_Item]]:
    """The items in order, cut wherever a batch would exceed the provider's limits."""
    part: list[_Item] = []
    room = api.most_bytes
    for item in items:
        size = len(json.dumps(item.body)) + _ENVELOPE
        if part and (size > room or len(part) == (most or api.most_requests)):
            yield part
            part, room = [], api.most_bytes
        part.append(item)
        room -= size
    yield part


def _account(api: BatchApi, tag: str) -> str:
    return digest(f"{tag}{api.system.address.key()}")[:8]
