"""The record of a run, in SQLite: its plan, every request, and every attempt with its raw reply."""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict
from pathlib import Path, PurePath
from typing import Any, Self
from urllib.parse import quote

from evenhand.errors import InputError
from evenhand.phrases import printable
from evenhand.systems.endpoint import read_again
from evenhand.systems.protocol import Reply, Request
from evenhand.trials.calls import Attempt, Charge
from evenhand.trials.design import Call, Job
from evenhand.trials.encoding import encode
from evenhand.trials.folder import create_private
from evenhand.trials.plan import Plan

FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"Evhd")
_SYNC_SECONDS = 1.0
_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE calls (
    id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE,
    job TEXT, step TEXT NOT NULL, system TEXT NOT NULL, request TEXT NOT NULL
);
CREATE TABLE attempts (
    id INTEGER PRIMARY KEY, call INTEGER NOT NULL REFERENCES calls,
    started REAL NOT NULL, seconds REAL NOT NULL, outcome TEXT NOT NULL, final INTEGER NOT NULL,
    model TEXT, input_tokens INTEGER, output_tokens INTEGER, problem TEXT, reply TEXT, fault TEXT
);
CREATE INDEX attempts_of_call ON attempts (call);
COMMIT;
"""
# A charge with no attempt is for a request that is in flight, or was when its process died.
_CHARGES = """
CREATE TABLE IF NOT EXISTS charges (
    id INTEGER PRIMARY KEY, attempt INTEGER UNIQUE REFERENCES attempts,
    dollars REAL NOT NULL, confirmed INTEGER NOT NULL
)"""


class Store:
    """An open store. Its file changes only when something is added, so its hash holds."""

    def __init__(self, path: Path | None, *, write: bool = False) -> None:
        """`None` keeps it in memory. To write, hold the folder's lock."""
        self.path = path
        self._write = write
        self._logging = self._within = False
        self._paths: Mapping[str, str | None] | None = None
        self._synced = time.monotonic()
        if path is not None and write:
            create_private(path)
        mode = "rw" if write else "ro"
        address = f"{sqlite_uri(path.resolve())}?mode={mode}" if path else ":memory:"
        self._db = sqlite3.connect(address, uri=True, timeout=30, check_same_thread=False)
        try:
            self._check_format()
        except BaseException:
            self._db.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        # On a full disk the log cannot be folded in. It stays, and the next opening reads it.
        with suppress(sqlite3.Error):
            if self._write:
                self._db.execute("PRAGMA journal_mode = DELETE")
        self._db.close()

    def plan(self) -> Plan | None:
        stored = self.fact("plan")
        return Plan(**stored) if stored else None

    def recipe(self) -> dict[str, Any]:
        """What the design is rebuilt from."""
        recipe, templates = self.fact("plan")["recipe"], self.fact("templates")
        return {**recipe, "templates": templates} if templates else {**recipe}

    def begin(self, plan: Plan, **beside: Any) -> None:
        """Adopt a plan and the facts beside it, forgetting any under which nothing was answered."""
        with self._transaction():
            for table in ("charges", "attempts", "calls", "facts"):
                self._db.execute(f"DELETE FROM {table}")
            facts = {"plan": asdict(plan), "plan_sha256": plan.sha256, "created": time.time()}
            rows = [(name, encode(value)) for name, value in (facts | beside).items() if value]
            self._db.executemany("INSERT INTO facts VALUES (?, ?)", rows)

    def amend(self, plan: Plan, **beside: Any) -> None:
        """Adopt a plan that makes the same calls, and keep every reply."""
        facts = {"plan": asdict(plan), "plan_sha256": plan.sha256, "state": "unfinished"} | beside
        with self._transaction():
            rows = [(name, encode(value)) for name, value in facts.items()]
            self._db.executemany("REPLACE INTO facts VALUES (?, ?)", rows)

    def copy_to(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        create_private(path)
        self._db.execute("VACUUM INTO ?", (str(path),))

    def fact(self, name: str) -> Any:
        row = self._db.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else None

    def note(self, name: str, value: Any) -> None:
        if encode(self.fact(name)) != encode(value):
            with self._transaction():
                self._db.execute("REPLACE INTO facts VALUES (?, ?)", (name, encode(value)))

    def add(
        self, key: str, job: Job, call: Call, sent: Request, attempt: Attempt, fault: Any = None
    ) -> None:
        """Commit an attempt."""
        with self._transaction():
            self.add_call(key, job, call, sent)
            self.add_attempt(key, attempt, fault)
        # A commit outlives the process at once, and a power cut only after a checkpoint.
        if time.monotonic() - self._synced > _SYNC_SECONDS:
            self._db.execute("PRAGMA wal_checkpoint(PASSIVE)")
            self._synced = time.monotonic()

    @contextmanager
    def together(self) -> Iterator[None]:
        """Make one commit of all that is written within, and one that outlasts a power cut."""
        with self._transaction():
            yield
        if not self._within:
            self._db.execute("PRAGMA wal_checkpoint(FULL)")

    def add_call(self, key: str, job: Job, call: Call, sent: Request) -> None:
        owner = None if call.shared else printable(job.key)
        with self._transaction():
            self._db.execute(
                "INSERT OR IGNORE INTO calls VALUES (NULL, ?, ?, ?, ?, ?)",
                (key, owner, printable(call.step), call.system, encode(sent)),
            )

    def request(self, key: str) -> Any:
        """The request of a call that has been added, as JSON."""
        query = "SELECT request FROM calls WHERE key = ?"
        return json.loads(self._db.execute(query, (key,)).fetchone()[0])

    def add_attempt(self, key: str, attempt: Attempt, fault: Any = None) -> None:
        reply = attempt.reply or Reply()
        with self._transaction():
            added = self._db.execute(
                "INSERT INTO attempts SELECT NULL, id, ?, ?, ?, ?, ?, ?, ?, ?, ?, ? "
                "FROM calls WHERE key = ?",
                (
                    *(attempt.started, attempt.seconds, attempt.outcome, attempt.final),
                    reply.model and printable(str(reply.model)),
                    *map(_tokens, (reply.input_tokens, reply.output_tokens)),
                    attempt.problem and printable(attempt.problem),
                    attempt.reply and encode(reply),
                    None if fault is None else encode(fault),
                    key,
                ),
            )
            if attempt.charge:
                self._charge(added.lastrowid, attempt.charge)

    def reserve(self, dollars: float) -> int:
        """Commit the worst case of a request that is about to be sent, and return its number."""
        with self._transaction():
            return self._charge(None, Charge(dollars, confirmed=False))

    def release(self, numbers: Iterable[int]) -> None:
        """Forget what was reserved for requests that were never sent."""
        with self._transaction():
            query = "DELETE FROM charges WHERE id = ? AND attempt IS NULL"
            self._db.executemany(query, ((number,) for number in numbers))

    def charge(self, charges: Mapping[int, Charge]) -> None:
        """Commit the charges of stored attempts."""
        with self._transaction():
            for attempt, charge in charges.items():
                self._charge(attempt, charge)

    def _charge(self, attempt: int | None, charge: Charge) -> int:
        row = (charge.number, attempt, charge.dollars, charge.confirmed)
        return self._db.execute("REPLACE INTO charges VALUES (?, ?, ?, ?)", row).lastrowid or 0

    def uncharged(self) -> Iterator[tuple[Any, ...]]:
        """Of each attempt with no charge: number, role, outcome, response, if batched, tokens."""
        with self._transaction():
            rows = self._db.execute(
                "SELECT attempts.id, system, outcome, reply, fault, input_tokens, output_tokens "
                "FROM attempts JOIN calls ON calls.id = call "
                "WHERE NOT EXISTS (SELECT 1 FROM charges WHERE attempt = attempts.id)"
            )
        for number, role, outcome, reply, fault, *counts in rows:
            kept = json.loads(reply) if reply else {"raw": json.loads(fault or "null")}
            batch = "batch" in kept.get("settings", ())
            yield number, role, outcome, kept.get("raw"), batch, *counts

    def cost(self) -> tuple[float, float] | None:
        """The dollars confirmed and unconfirmed, unless some attempt had no price."""
        if not self._db.execute("SELECT 1 FROM sqlite_master WHERE name = 'charges'").fetchone():
            return None
        spent, unconfirmed, uncharged = self._db.execute(
            "SELECT total(dollars * confirmed), total(dollars * (1 - confirmed)), "
            "(SELECT count(*) FROM attempts) - count(attempt) FROM charges"
        ).fetchone()
        return None if uncharged else (round(spent, 10), round(unconfirmed, 10))

    def attempts(self, key: str, until: int | None = None) -> list[Attempt]:
        """Those at one call, in order; with `until`, only as far as the attempt of that number."""
        rows = self._db.execute(
            "SELECT started, seconds, outcome, reply, problem, final FROM attempts "
            "WHERE call = (SELECT id FROM calls WHERE key = ?) AND id <= ifnull(?, id) "
            "ORDER BY id",
            (key, until),
        )
        return [
            Attempt(started, seconds, outcome, reply and self._reply(key, reply), why, bool(end))
            for started, seconds, outcome, reply, why, end in rows
        ]

    def read_with(self, paths: Mapping[str, str | None]) -> None:
        """From now on, read the replies of each role's endpoint at this response path."""
        self.note("response_paths", dict(paths) or None)
        self._paths = paths

    def _reply(self, key: str, stored: str) -> Reply:
        reply = Reply(**json.loads(stored))
        if self._paths is None:
            self._paths = self.fact("response_paths") or {}
        if self._paths:
            query = "SELECT system, request FROM calls WHERE key = ?"
            role, request = self._db.execute(query, (key,)).fetchone()
            if role in self._paths:
                return read_again(reply, json.loads(request).get("schema"), self._paths[role])
        return reply

    def answered(self) -> int:
        """How many calls have a reply."""
        query = "SELECT count(DISTINCT call) FROM attempts WHERE outcome = 'reply'"
        return int(self._db.execute(query).fetchone()[0])

    def last_attempt(self) -> int:
        """The number of the latest attempt, or 0."""
        return int(self._db.execute("SELECT max(id) FROM attempts").fetchone()[0] or 0)

    def first_answered(self) -> float:
        """When the first reply had arrived, or infinity."""
        query = "SELECT min(started + seconds) FROM attempts WHERE outcome = 'reply'"
        return float(self._db.execute(query).fetchone()[0] or "inf")

    def totals(self) -> Mapping[str, Any]:
        cursor = self._db.execute(
            "SELECT count(DISTINCT call) AS calls, count(*) AS attempts, count(reply) AS replies, "
            "sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens, "
            "min(started) AS first_call, max(started + seconds) AS last_call FROM attempts"
        )
        return dict(zip((name for name, *_ in cursor.description), cursor.fetchone(), strict=True))

    def cache_usages(self) -> Iterator[Any]:
        """The counts of tokens in each response that mentions a cache."""
        rows = self._db.execute(
            "SELECT json_quote(json_extract(reply, '$.raw.usage')) FROM attempts "
            "WHERE instr(reply, 'cache') AND json_valid(reply)"
        )
        return (json.loads(usage) for (usage,) in rows)

    def faults(self) -> dict[str, int]:
        query = "SELECT outcome, count(*) FROM attempts WHERE reply IS NULL GROUP BY 1 ORDER BY 1"
        return dict(self._db.execute(query))

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        if not self._logging:
            self._db.execute("PRAGMA journal_mode = WAL")
            self._db.execute("PRAGMA synchronous = NORMAL")
            self._db.execute(_CHARGES)  # which a store of the first release lacks
            self._logging = True
        outer, self._within = self._within, True
        try:
            with nullcontext() if outer else self._db:
                yield
        finally:
            self._within = outer

    def _check_format(self) -> None:
        application, version, tables = self._db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if self._write and not tables:
            self._db.executescript(_SCHEMA)
        elif application != _APPLICATION_ID:
            raise InputError(f"{self.path} is not the store of a run.")
        elif version > FORMAT:
            raise InputError(
                f"{self.path} is a run in format {version}, which this version cannot open. "
                "Upgrade Evenhand."
            )


def _tokens(count: object) -> int | None:
    return count if isinstance(count, int) and 0 <= count < 2**32 else None


def sqlite_uri(path: PurePath) -> str:
    """Unlike `as_uri`, it names no host for a network drive, which SQLite would refuse."""
    return f"file:{quote(bytes(path), safe='')}"
