"""Finding results and runs under the starting folder, and keeping every path within it."""

import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic_core import from_json

from evenhand.audits import KINDS
from evenhand.errors import InputError, reason
from evenhand.phrases import quoted
from evenhand.trials.folder import PLAN_FILE, STORE_FILE

_SECONDS = 2.0
_MOST = 500
_HEAD = 4096
_OF_PROGRAMS = {"node_modules", "site-packages", "__pycache__", "AppData"}
_TITLES = {
    "audit": "Audit of a log",
    "snapshot": "Audit with groups estimated from names",
    "resumes_rank": "Résumé rankings",
    "resumes": "Résumé experiment",
    "analyze": "Experiment recorded elsewhere",
    "run": "Your own experiment",
    "plan": "Plan of an experiment",
    "statements": "Personal statements",
    "tone": "Tone of a document",
    "simulate": "Simulation",
    "agents": "Agent experiment",
    "code": "Generated code",
    "compare": "Comparison of two results",
    "calibrate": "Evenhand's check of itself",
}


@dataclass(frozen=True, slots=True)
class Entry:
    """A result or a run, as the start of its file describes it. `path` is from the start."""

    path: str
    kind: str
    lead: str
    saved: datetime


@dataclass(slots=True)
class Found:
    """What lies in and below a folder. `folders` are its own. `whole` is false if cut short."""

    results: list[Entry] = field(default_factory=list)
    runs: list[Entry] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    whole: bool = True


def kind_title(kind: str) -> str:
    return _TITLES.get(kind) or _TITLES.get(kind.partition("_")[0], "Unknown kind")


def is_within(start: Path, path: Path) -> bool:
    """Its text is checked first, as on Windows even resolving a path can reach another computer."""
    with suppress(OSError, ValueError):
        spelt = Path(os.path.abspath(path)).is_relative_to(start)  # noqa: PTH100
        return spelt and Path(os.path.realpath(path)).is_relative_to(start)
    return False


def locate(start: Path, given: str) -> Path:
    """Return the file or folder that `given` names under `start`. Anything else is refused."""
    spelt, path = PureWindowsPath(given), start / given
    if spelt.anchor or ".." in spelt.parts or not is_within(start, path):
        raise InputError(
            f"{quoted(given, most=200)} is outside the folder that Evenhand was started in. Copy "
            "it there, or start `evenhand serve` in a folder that holds it."
        )
    if not (os.path.isfile(path) or os.path.isdir(path)):  # noqa: PTH112, PTH113
        raise InputError(f"There is no {quoted(given, most=200)}. It may have been moved.")
    return path


def stamp(file: Path) -> str:
    """Changes when the file does, or the log in which a run keeps its latest replies."""
    states = [file.stat()]
    with suppress(OSError):
        states.append(os.lstat(f"{file}-wal"))
    return "-".join(f"{state.st_mtime_ns:x}{state.st_size:x}" for state in states)


@contextmanager
def opening(start: Path, name: str) -> Iterator[None]:
    """Word whatever a file that may have been edited makes go wrong, with paths from `start`."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error).replace(f"{start}{os.sep}", "")) from None
    except OSError as error:
        raise InputError(f"Cannot read {name}: {reason(error)}.") from None
    except Exception as error:
        fault = quoted(f"{type(error).__name__}: {error}", most=200)
        raise InputError(
            f"Cannot open {name}, which may be damaged or edited. The fault was {fault}."
        ) from None


def search(start: Path, folder: Path) -> Found:
    """Return what two seconds find, nearest folders first, with the newest at the top."""
    found, deadline = Found(), time.monotonic() + _SECONDS
    for item in _walk(folder):
        if time.monotonic() > deadline or len(found.results) + len(found.runs) >= _MOST:
            found.whole = False
            break
        path = Path(item.path)
        with suppress(OSError):
            if item.is_dir(follow_symlinks=False):
                if path.parent == folder:
                    found.folders.append(path.relative_to(start).as_posix())
            elif item.name == STORE_FILE and is_within(start, path):
                found.runs.append(_entry(start, path, _head(start, path.with_name(PLAN_FILE))))
            elif item.name.lower().endswith(".json") and is_within(start, path):
                head = _head(start, path)
                if item.name == "result.json" or (
                    str(head.get("kind")) in KINDS and "format" in head
                ):
                    found.results.append(_entry(start, path, head))
    for entries in (found.results, found.runs):
        entries.sort(key=lambda entry: entry.saved, reverse=True)
    found.folders.sort(key=str.casefold)
    return found


def _walk(folder: Path) -> Iterator[os.DirEntry[str]]:
    """Breadth first. Links to folders are not followed, Windows junctions included."""
    waiting = deque([folder.resolve()])
    while waiting:
        with suppress(OSError):
            if (here := waiting.popleft()).resolve() != here:
                continue
            with os.scandir(here) as items:
                for item in items:
                    if not item.name.startswith(".") and item.name not in _OF_PROGRAMS:
                        yield item
                        if item.is_dir(follow_symlinks=False):
                            waiting.append(Path(item.path))


def _head(start: Path, file: Path) -> dict[str, Any]:
    """The first keys of a JSON file, which for a result include its kind and headline."""
    with suppress(OSError, ValueError):
        if is_within(start, file) and file.is_file():
            with file.open("rb") as stream:
                text = stream.read(_HEAD).decode("utf-8-sig", "ignore")
            if isinstance(head := from_json(text, allow_partial="trailing-strings"), dict):
                return head
    return {}


def _entry(start: Path, file: Path, head: dict[str, Any]) -> Entry:
    return Entry(
        file.relative_to(start).as_posix(),
        str(head.get("kind", "")),
        str(head.get("headline", "")).partition("\n")[0],
        datetime.fromtimestamp(file.stat().st_mtime).astimezone(),
    )
