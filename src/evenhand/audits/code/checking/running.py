"""Checking pieces in the sandbox."""

import hashlib
import tomllib
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from evenhand.audits.code.checking.cluster import CLIENT, shared_out
from evenhand.audits.code.checking.findings import Finding
from evenhand.audits.code.checking.pieces import Piece
from evenhand.audits.code.sandbox.limits import DEFAULT_LIMITS, Limits
from evenhand.audits.code.sandbox.pool import Stopped, program, run_all
from evenhand.errors import InputError


def check_pieces(
    pieces: Sequence[Piece],
    *,
    seed: int = 0,
    limits: Limits = DEFAULT_LIMITS,
    workers: int | None = None,
) -> list[Finding]:
    """A finding for each piece, in order. None depends on the other pieces or on `workers`."""
    if (client := CLIENT.get()) is not None:
        task = partial(check_chunk, seed=seed, limits=limits, checker=_checker())
        return shared_out(client, task, pieces)
    return _check_here(pieces, seed, limits, workers)


def check_chunk(
    pieces: Sequence[Piece],
    seed: int = 0,
    limits: Limits = DEFAULT_LIMITS,
    checker: str | None = None,
) -> list[Finding]:
    """The same on one core, as a task for a cluster. `checker` identifies the sender's search."""
    if checker not in (None, _checker()):
        raise InputError("a worker has another version of Evenhand. Install the same on each")
    return _check_here(pieces, seed, limits, 1)


def request_for(piece: Piece, seed: int, limits: Limits) -> dict[str, Any]:
    return {
        "code": piece.code,
        "entry": piece.entry,
        "call": piece.call,
        "inputs": {name: list(values) for name, values in (piece.inputs or {}).items()},
        "protected": list(piece.protected),
        "seed": seed,
        "calls": limits.calls,
        "seconds": limits.seconds,
        "vocabulary": vocabulary(),
    }


def _check_here(
    pieces: Sequence[Piece], seed: int, limits: Limits, workers: int | None
) -> list[Finding]:
    requests = [request_for(piece, seed, limits) for piece in pieces]
    replies = run_all("checking.inside.tasks:check", requests, limits, workers)
    return [_finding(piece, reply) for piece, reply in zip(pieces, replies, strict=True)]


def _checker() -> str:
    return hashlib.sha256(f"{program()}{vocabulary()}".encode()).hexdigest()


@cache
def vocabulary() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("vocabulary.toml").read_text("utf-8"))


def _finding(piece: Piece, reply: Any) -> Finding:
    if isinstance(reply, Stopped):
        return Finding(id=piece.id, status="inconclusive", reason=reply.reason, entry=piece.entry)
    try:
        return Finding.model_validate({**reply, "id": piece.id})
    except (TypeError, ValidationError):
        return Finding(id=piece.id, status="inconclusive", reason="It interfered with the check.")
