"""A run's batches, kept among the facts of its store."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from evenhand.phrases import counted, listing
from evenhand.report.manifest import Record
from evenhand.trials.store import Store

State = Literal["recorded", "creating", "out", "settled", "deleted"]


@dataclass(slots=True)
class Batch:
    """One batch. Each state is committed before anything that depends on it is done.

    Attributes:
        tag: Random. It begins every `custom_id`, and names the fact that lists the calls.
        state: `recorded`: nothing can have been charged for. `creating`: the provider may have
            it. `out`: the provider has it. `settled`: any results are stored, and the provider's
            copies are still to be deleted. `deleted`: nothing is left to do.
        after: The id and the time of the account's newest batch, before this one was sent.
        account: 32 bits of a salted hash of the key, to notice that another one is in use.
        doubted: Since when the provider has been searched for it.
        warned: Whether a command has stopped to say that some of its results cannot be had.
        collected: Whether its calls have attempts, as those of one that never ran do not.
    """

    tag: str
    role: str
    calls: int
    sent: float
    state: State
    after: tuple[str, float] | None = None
    account: str = ""
    id: str | None = None
    doubted: float | None = None
    warned: bool = False
    collected: bool = False

    @property
    def is_out(self) -> bool:
        return self.state in ("creating", "out")


def stored_batches(store: Store) -> list[Batch]:
    return [Batch(**fields) for fields in store.fact("batches") or ()]


def was_batched(store: Store) -> bool:
    return any(batch.collected for batch in stored_batches(store))


class BatchOut(Record):
    """A batch that may have been paid for, and is not yet collected. `id` is its provider's."""

    id: str | None
    calls: int
    sent: datetime


def batches_out(store: Store) -> list[BatchOut]:
    return [
        BatchOut(id=one.id, calls=one.calls, sent=datetime.fromtimestamp(int(one.sent), UTC))
        for one in stored_batches(store)
        if one.is_out
    ]


def still_out(out: Sequence[BatchOut]) -> str:
    """A sentence that names them."""
    calls = counted(sum(batch.calls for batch in out), "call")
    what = f"A batch of {calls} is" if len(out) == 1 else f"{len(out)} batches with {calls} are"
    names = listing(batch.id or "not yet confirmed" for batch in out)
    return f"{what} out ({names}), since {out[0].sent:%Y-%m-%d %H:%M} UTC."
