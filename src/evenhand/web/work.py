"""Long work, done one job at a time in a second process, which cancelling a job kills."""

import asyncio
import hashlib
import multiprocessing
import pickle
import signal
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, Self, TypeVar, cast

from evenhand.errors import InputError

T = TypeVar("T")

_MOST_KEPT = 64
_server: Any = None
"""In the worker: its end of the pipe."""


@dataclass(slots=True)
class Job:
    id: str
    title: str
    stage: str = "Waiting for other work to finish"
    cancelled: bool = False
    started: float = field(default_factory=time.monotonic)
    outcome: "Future[Any]" = field(init=False)

    @property
    def ended(self) -> bool:
        return self.cancelled or self.outcome.done()

    @property
    def seconds(self) -> int:
        return int(time.monotonic() - self.started)


class Unfinished(Exception):
    """A job is still running, or was cancelled. The page that needs it shows that in its place."""

    def __init__(self, job: Job) -> None:
        self.job = job


def progress(stage: str) -> None:
    """Within a job, say what it is doing now."""
    if _server is not None:
        _server.send(("stage", stage))


class Work:
    """A job is known by its function and arguments, so asking again joins it or recalls it."""

    def __init__(self, private: Path) -> None:
        self.jobs: dict[str, Job] = {}
        self._private = private
        self._queue = ThreadPoolExecutor(1)
        self._lock = threading.Lock()
        self._running: Job | None = None

    def __enter__(self) -> Self:
        self._spawn()
        return self

    def __exit__(self, *_: object) -> None:
        self.forget()
        self._queue.shutdown()

    async def result(
        self, title: str, function: Callable[..., T], *arguments: Any, patience: float | None = 1.0
    ) -> T:
        """Return `function(*arguments)`, as computed in the worker.

        Raises:
            Unfinished: It took over `patience` seconds, and goes on; or it was cancelled.
            InputError: The function did.
        """
        call = (function.__module__, function.__qualname__, arguments)
        key = hashlib.sha256(repr(call).encode(errors="backslashreplace")).hexdigest()[:20]
        if (job := self.jobs.pop(key, None)) is None:
            job = Job(key, title)
            job.outcome = self._queue.submit(self._run, job, pickle.dumps((function, arguments)))
        self.jobs[key] = job
        for old in list(self.jobs.values())[:-_MOST_KEPT]:
            if old.outcome.done():
                del self.jobs[old.id]
        asked = time.monotonic()
        while not job.ended and (patience is None or time.monotonic() - asked < patience):
            await asyncio.sleep(0.02)
        if job.cancelled or not job.outcome.done():
            raise Unfinished(job)
        kind, value = job.outcome.result()
        if kind == "value":
            return cast(T, value)
        if kind == "refusal":
            raise value.with_traceback(None)
        self.jobs.pop(key, None)  # so that Reload tries again
        raise value

    def cancel(self, job: Job) -> None:
        with self._lock:
            job.cancelled = job.cancelled or not job.outcome.done()
            if self._running is job:
                self._kill()

    def forget(self) -> None:
        """Stop all work, and drop every outcome and whatever the worker holds in memory."""
        with self._lock:
            for job in self.jobs.values():
                job.cancelled = True
            self.jobs.clear()
            self._kill()

    def _kill(self) -> None:
        self._process.kill()
        self._process.join()

    def _spawn(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, self._private), daemon=True)
        self._process.start()
        theirs.close()

    def _run(self, job: Job, call: bytes) -> tuple[str, Any]:
        with self._lock:
            if job.cancelled:
                return "fault", None
            if not self._process.is_alive():
                self._spawn()
            self._running, job.stage = job, "Starting"
        try:
            self._pipe.send_bytes(call)
            while (message := self._pipe.recv())[0] == "stage":
                job.stage = message[1]
        except (EOFError, OSError):
            lost = "The work stopped unexpectedly. This computer may have run out of memory."
            message = "fault", InputError(lost)
        with self._lock:
            self._running = None
        return cast(tuple[str, Any], message)


def _serve(server: Any, private: Path) -> None:
    global _server
    _server = server
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which ends this
    tempfile.tempdir = str(private)  # a killed job cannot delete its own temporary files
    # The slow imports are made while the user is still choosing a file.
    import_module("evenhand.audits.impact.run")
    with suppress(EOFError, OSError):
        while call := server.recv_bytes():
            try:
                function, arguments = pickle.loads(call)
                server.send(("value", function(*arguments)))
            except InputError as error:
                server.send(("refusal", error))
            except Exception:
                server.send(("fault", RuntimeError(traceback.format_exc())))
