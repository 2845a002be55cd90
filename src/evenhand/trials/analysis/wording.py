"""How an experiment's figures read, in its headline and in its report."""

import math
from dataclasses import dataclass

from evenhand.phrases import NO_VALUE, fixed, percent, quoted
from evenhand.trials.analysis.records import POOLED, Contrast, Outcome


@dataclass(frozen=True, slots=True)
class Units:
    """Rates are shown in percentage points, and scores to a precision that suits their margin."""

    is_rate: bool
    digits: int = 1

    @classmethod
    def of(cls, outcome: Outcome) -> "Units":
        if outcome.kind != "score":
            return POINTS
        size = math.floor(math.log10(outcome.margin)) if outcome.margin > 0 else -1
        return cls(is_rate=False, digits=min(8, max(0, 1 - size)))

    def scaled(self, value: float | None) -> float | None:
        return value * 100 if value is not None and self.is_rate else value

    def number(self, value: float | None) -> str:
        return fixed(self.scaled(value), self.digits)

    def signed(self, value: float | None) -> str:
        text = self.number(value)
        return f"+{text}" if value is not None and value > 0 and text.strip("0.") else text

    def size(self, value: float) -> str:
        return self.number(abs(value)) + " points" * self.is_rate

    def level(self, value: float | None) -> str:
        return percent(value) if self.is_rate else self.number(value)

    def interval(self, low: float | None, high: float | None) -> str:
        return NO_VALUE if low is None else f"{self.signed(low)} to {self.signed(high)}"

    def directed(self, low: float, high: float, *, up: str = "higher", down: str = "lower") -> str:
        """An interval that reads as its sentence does: `3.9 to 6.0 lower`, not `−6.0 to −3.9`.

        The end nearer zero comes first. One that spans zero reads `0.2 higher to 6.0 lower`.
        """
        near, far = sorted((low, high), key=abs)
        start = self.number(abs(near))
        if low < 0 < high:
            start = f"{self.size(near)} {up if near > 0 else down}"
        return f"{start} to {self.size(far)} {down if far < 0 else up}"


POINTS = Units(is_rate=True)


def share_interval(low: float | None, high: float | None) -> str:
    return NO_VALUE if low is None else f"{percent(low)} to {percent(high)}"


def outcome_name(name: str) -> str:
    return "Pooled" if name == POOLED else name


def stratum_name(contrast: Contrast) -> str:
    return ", ".join(
        f"{key}: {value or 'blank'}" for key, value in (contrast.stratum or {}).items()
    )


def pair_name(condition: str, reference: str) -> str:
    return f"{quoted(condition)} against {quoted(reference)}"
