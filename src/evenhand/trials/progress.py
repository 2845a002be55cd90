"""Progress on standard error: a bar in a terminal, and a line now and then in a log."""

import time
from collections import Counter
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from evenhand.phrases import printable

_LOG_SECONDS = 30


class Progress:
    """Counts calls. The rate and the time left go by this invocation alone."""

    def __init__(self, total: int, done: int, *, shown: bool, at_most: bool = False) -> None:
        self.total, self.done = total, done
        self._limit = "at most " if at_most else ""
        self.statuses: Counter[str] = Counter()
        self.spending = ""
        self._console = Console(stderr=True, quiet=not shown, highlight=False, markup=False)
        self._began = self._logged = time.monotonic()
        self._limited: set[str] = set()
        self._live = None
        if shown and self._console.is_terminal:
            self._live = Live(
                console=self._console,
                get_renderable=self._bar,
                transient=True,
                redirect_stdout=False,
            )

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._live:
            self._live.stop()
        if self.statuses:
            self.say(self._describe(ended=True))

    def advance(self, status: str) -> None:
        self.done += 1
        self.statuses[status] += 1

    def tick(self) -> None:
        if not self._live and time.monotonic() - self._logged > _LOG_SECONDS:
            self._logged = time.monotonic()
            self.say(self._describe())

    def rate_limited(self, name: str, message: str) -> None:
        if name not in self._limited:
            self._limited.add(name)
            self.say(f"{name} is limiting the rate, so the run slows down: {message}")

    def say(self, message: str) -> None:
        self._console.print(printable(message), soft_wrap=True, emoji=False)

    def _bar(self) -> Table:
        row = Table.grid(padding=(0, 1))
        row.add_row(ProgressBar(self.total, self.done, width=20), Text(self._describe()))
        return row

    def _describe(self, *, ended: bool = False) -> str:
        statuses = dict(self.statuses)  # the loop's thread is still counting
        rate = sum(statuses.values()) / max(time.monotonic() - self._began, 1e-3)
        total = f"{self._limit}{max(self.total, self.done):,}"
        parts = [f"{self.done:,} of {total} calls", f"{rate:,.1f} a second"]
        if rate and not ended:
            left = timedelta(seconds=round(max(self.total - self.done, 0) / rate))
            parts.append(f"{self._limit}{left} left")
        parts += [self.spending] if self.spending else []
        troubles = {"failed": 0} | {name: n for name, n in statuses.items() if name != "ok"}
        return ", ".join([*parts, *(f"{count:,} {name}" for name, count in troubles.items())])
