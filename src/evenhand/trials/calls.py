"""What identifies a call, and what its stored attempts amount to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from evenhand.systems.answers import read_answer
from evenhand.systems.protocol import Reply, Request
from evenhand.trials.design import Call, Job, Response
from evenhand.trials.encoding import digest, encode
from evenhand.trials.scheduling import draw

PENDING = Response("pending")


@dataclass(frozen=True, slots=True)
class Charge:
    """What an attempt cost or, if not `confirmed`, the most that it may have.

    Attributes:
        number: Of its row in the store, if that was written before the request was sent.
    """

    dollars: float
    confirmed: bool = True
    number: int | None = None


@dataclass(frozen=True, slots=True)
class Attempt:
    """One request sent. It brought a reply, or else a fault.

    Attributes:
        outcome: `reply`, or the kind of fault.
        final: Whether the call was given up after this fault.
    """

    started: float
    seconds: float
    outcome: str
    reply: Reply | None = None
    problem: str | None = None
    final: bool = False
    charge: Charge | None = None


def call_key(job: Job, call: Call) -> str:
    """A reply is only ever reused for the same job, step, system and request."""
    return digest(encode([None if call.shared else job.key, call.step, call.system, call.request]))


def seeded(job: Job, call: Call, seed: int) -> Request:
    """The request as sent. Without a seed of its own, a server may replay one sample."""
    request = call.request
    if request.decoding.seed is not None or request.task == "embed":
        return request
    own = draw(seed, call_key(job, call) if call.shared else job.key, call.step) % 2**31
    return replace(request, decoding=replace(request.decoding, seed=own))


def response_to(call: Call, attempts: Sequence[Attempt]) -> Response:
    """Parse the raw replies afresh. The first that is not `unparsed` stands."""
    response = PENDING
    replies = [(attempt.started, attempt.reply) for attempt in attempts if attempt.reply]
    for number, (_, reply) in enumerate(replies):
        if call.read is None or reply.status != "ok":
            answer = read_answer(reply, call.request.schema)
        else:
            answer = call.read(reply)
        value = answer.value if answer.status == "ok" else None
        response = Response(answer.status, value, answer.problem, reply, replies[0][0], number > 0)
        if response.status != "unparsed":
            break
    if not replies and (given_up := [attempt for attempt in attempts if attempt.final]):
        return Response("failed", problem=given_up[-1].problem, started=attempts[0].started)
    return response
