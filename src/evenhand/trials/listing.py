"""The runs stored under a folder. Listing reads them only, so a run may be under way."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import Field

from evenhand.errors import InputError
from evenhand.phrases import listing
from evenhand.report.manifest import Record
from evenhand.trials.batch_log import BatchOut, batches_out
from evenhand.trials.folder import STORE_FILE
from evenhand.trials.stored import reading, usage_of


class StoredRun(Record):
    """`calls` is how many the plan takes if every reply parses; `answered` have a reply.

    `at_most` says that the system decides how many turns it takes, so `calls` is an upper limit.
    """

    folder: str
    state: Literal["complete", "unfinished", "unreadable"]
    kind: str | None = None
    system: str | None = None
    created: datetime | None = None
    calls: int | None = None
    answered: int | None = None
    attempts: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    unconfirmed_cost: float | None = None
    plan_sha256: str | None = None
    problem: str | None = None
    at_most: bool = Field(default=False, exclude_if=lambda limit: not limit)
    batches: list[BatchOut] = Field(default_factory=list, exclude_if=lambda out: not out)


def list_runs(folder: Path) -> list[StoredRun]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name one that holds runs.")
    homes = sorted(Path(home) for home, _, files in os.walk(folder) if STORE_FILE in files)
    return [describe_run(home) for home in homes]


def describe_run(home: Path) -> StoredRun:
    try:
        with reading(home / STORE_FILE) as (store, plan):
            usage = usage_of(store)
            return StoredRun(
                folder=str(home),
                state="complete" if store.fact("state") == "complete" else "unfinished",
                kind=plan.kind,
                system=listing(dict.fromkeys(one["name"] for one in plan.systems.values())),
                created=datetime.fromtimestamp(int(store.fact("created")), UTC),
                calls=plan.calls,
                answered=store.answered(),
                attempts=usage.attempts,
                input_tokens=usage.input_tokens,
                output_tokens=usage.output_tokens,
                cost=usage.cost,
                unconfirmed_cost=usage.unconfirmed_cost,
                plan_sha256=plan.sha256,
                at_most=bool(store.fact("open_ended")),
                batches=batches_out(store),
            )
    except InputError as error:
        return StoredRun(folder=str(home), state="unreadable", problem=str(error))
