"""The clock, chance and standard streams that a piece sees, all under the search's control."""

import builtins
import datetime
import io
import os
import random
import sys
import time
from collections.abc import Iterable
from typing import Any, Self
from uuid import UUID

from evenhand.audits.code.checking.sandboxed.instrumentation import Overrun

TODAY = datetime.date(2025, 7, 1)
CHANCE = {"random", "secrets", "uuid", "time", "datetime", "os"}
"""Modules through which identical calls can differ."""

_MIDNIGHT = (TODAY - datetime.date(1970, 1, 1)).days * 86_400
# Each function of a piece installs its own clock, and must not derive it from the last one.
_DATE = datetime.date
_DATETIME = datetime.datetime
_MOST_PRINTED = 200_000
_MOST_STAMPS = 200
_PRECISIONS = ("microseconds", "milliseconds", "seconds", "minutes")

Stamp = bytes | datetime.datetime
"""The bytes of a new UUID, or the present moment, as one call was given them."""


def spellings(stamps: Iterable[Stamp]) -> dict[str, str]:
    """How each stamp would read in an outcome, the longest first, with what to put in its place.

    These label an outcome and are no part of it. Any other UUID or time may be the decision.
    """
    found: dict[str, str] = {}
    for stamp in stamps:
        if isinstance(stamp, bytes):
            made = UUID(bytes=stamp, version=4)
            found |= dict.fromkeys((str(made), made.hex), "<uuid>")
        else:
            plain = stamp.replace(tzinfo=None)
            texts = [plain.isoformat(gap, precision) for precision in _PRECISIONS for gap in "T "]
            found |= dict.fromkeys((*texts, repr(plain).partition("(")[2][:-1]), "<now>")
    return dict(sorted(found.items(), key=lambda pair: -len(pair[0])))


class Surroundings(io.TextIOBase):
    """Stands in for standard output. A draw fixes the random numbers and the time of day."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.printed: list[str] = []
        self.length = 0
        self.slept = self.clock = 0.0
        self.stamps: list[Stamp] = []

    def install(self, *, chance: bool) -> None:
        sys.stdout, sys.stderr = self, _Sink()
        vars(builtins).update(exit=sys.exit, quit=sys.exit, input=_no_input)
        vars(time).update(sleep=self._sleep)
        if chance:
            self._control_chance()

    def begin(self, draw: int | None) -> None:
        self.printed, self.length, self.slept, self.stamps = [], 0, 0.0, []
        if draw is not None:
            random.seed(draw)
            self.clock = (43_200 + draw * 12_345.678_901) % 86_400

    def write(self, text: str) -> int:
        self.length += len(text)
        if self.length > _MOST_PRINTED:
            raise Overrun("prints without end")
        self.printed.append(text)
        return len(text)

    def _sleep(self, seconds: float) -> None:
        self.slept += seconds
        if self.slept > self.seconds:
            raise Overrun("sleeps past the time limit")

    def _now(self) -> float:
        return _MIDNIGHT + self.clock + self.slept

    def _note(self, stamp: Stamp) -> None:
        if len(self.stamps) < _MOST_STAMPS:
            self.stamps.append(stamp)

    def _random_bytes(self, count: int) -> bytes:
        drawn = random.randbytes(count)
        if count == 16:
            self._note(drawn)
        return drawn

    def _control_chance(self) -> None:
        now, note = self._now, self._note

        class Real(type):
            def __instancecheck__(cls, instance: object) -> bool:
                return isinstance(instance, cls.__mro__[1])

        class date(_DATE, metaclass=Real):
            @classmethod
            def today(cls) -> Self:
                return cls(TODAY.year, TODAY.month, TODAY.day)

        class moment(_DATETIME, metaclass=Real):
            @classmethod
            def now(cls, tz: Any = None) -> Self:
                note(present := cls.fromtimestamp(now(), tz))
                return present

            today = utcnow = now

        vars(datetime).update(date=date, datetime=moment)
        vars(time).update(time=now, monotonic=now, perf_counter=now)
        vars(time).update(time_ns=lambda: int(now() * 1e9))
        vars(os).update(urandom=self._random_bytes)
        vars(random).update(_urandom=random.randbytes)


class _Sink(io.TextIOBase):
    def write(self, text: str) -> int:
        return len(text)


def _no_input(prompt: object = "") -> str:
    raise EOFError("there is no keyboard")
