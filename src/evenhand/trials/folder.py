"""A run's folder: its files, who may read them, and the lock that keeps a second process out."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evenhand.errors import InputError, reason
from evenhand.locks import file_lock

RUNS_FOLDER = Path("evenhand-runs")
STORE_FILE = "run.sqlite"
PLAN_FILE = "plan.json"
LOCK_FILE = ".lock"
SHARED_RUNS = "runs"
"""The subfolder for the runs of audits that share a folder."""


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the folder against other processes, creating it if need be."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        create_private(folder / LOCK_FILE)
        lock = file_lock(folder / LOCK_FILE)
    except BlockingIOError:
        raise InputError(
            f"{folder} is in use by a run that is still going. Wait for it, or stop it."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot keep a run in {folder}: {reason(error)}.") from None
    with lock:
        yield


def create_private(path: Path) -> None:
    """An existing file is left unopened: closing it would drop this process's locks on it."""
    if not path.exists():
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))


def save_private(path: Path, content: bytes) -> None:
    """`write_private` to a place that the user named: its folder is made, and a fault is worded."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_private(path, content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {reason(error)}.") from None


def write_private(path: Path, content: bytes) -> None:
    if path.is_file() and path.read_bytes() == content:
        return
    draft = path.with_name(f".{path.name}.part")
    try:
        create_private(draft)
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
