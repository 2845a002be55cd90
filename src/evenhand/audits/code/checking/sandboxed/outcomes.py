"""What one call did, and whether two calls did the same."""

import enum
import math
import re
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from fractions import Fraction
from itertools import islice
from typing import Any, Literal
from uuid import UUID

Kind = Literal["returns", "raises", "overruns", "lacks"]

OPAQUE = "<a function>"

_PLAIN = (bool, int, float, str, type(None))
_DEEPEST = 30
_MOST_YIELDED = 10_000
_LONGEST = 200


class CallOutcome:
    """`value` is what it returned, or else names what stopped it. `lacks` is the sandbox's doing.

    Attributes:
        effects: Changes to its inputs; and, if it returned nothing, what it printed or stored.
        detail: The message of an exception, which is shown but not compared.
        deliberate: The exception is of a kind by which code refuses a value.
        progress: How far the call got before an exception.
    """

    __slots__ = ("deliberate", "detail", "effects", "kind", "progress", "value")

    def __init__(self, kind: Kind, value: Any, effects: dict[str, Any] | None = None) -> None:
        self.kind, self.value, self.effects = kind, value, effects or {}
        self.detail, self.deliberate = "", False
        self.progress: tuple[int, ...] = ()

    @property
    def is_misfit(self) -> bool:
        """It failed as code does on a value of the wrong type."""
        return self.kind == "raises" and self.value in {"TypeError", "AttributeError"}

    def equals(self, other: "CallOutcome") -> bool:
        return not differ(self, other, None)

    def __str__(self) -> str:
        if self.kind == "overruns":
            return str(self.value)
        if self.kind != "returns":
            return _clipped(f"raises {self.value}" + (f": {self.detail}" if self.detail else ""))
        parts = [] if self.value is None and self.effects else [f"returns {shown(self.value)}"]
        for name, value in self.effects.items():
            parts.append(f"sets {name} to {shown(value)}" if name else f"prints {shown(value)}")
        return _clipped(", ".join(parts))


class Member(str):
    """One of the records that were passed in, whatever it holds."""

    def __repr__(self) -> str:
        return str(self)


class Swap:
    """The two values of the one input that differs, so that a mere echo of it can be told.

    `names_it` says whether a key is a name for that input. With `freely`, even a bare return of
    the value is an echo, as when a function returns the chosen person's name.
    """

    def __init__(self, values: tuple[Any, Any], names_it: Callable[[str], bool], freely: bool):
        self.values, self.names_it, self.freely = values, names_it, freely


def snapshot(value: Any, members: Mapping[int, str], depth: int = 0) -> Any:
    """A value as plain data that later calls cannot change."""
    if type(value) in _PLAIN:
        return value
    if id(value) in members:
        return Member(members[id(value)])
    if depth > _DEEPEST:
        return OPAQUE
    if isinstance(value, enum.Enum):
        return Member(f"{type(value).__name__}.{value.name}")
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, Decimal | Fraction):
        return float(value)
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {
            key if type(key) in _PLAIN else repr(snapshot(key, members, depth + 1)): snapshot(
                item, members, depth + 1
            )
            for key, item in value.items()
        }
    if isinstance(value, set | frozenset):
        return sorted((snapshot(item, members, depth + 1) for item in value), key=repr)
    if isinstance(value, list | tuple | Iterator):
        items = islice(value, _MOST_YIELDED) if isinstance(value, Iterator) else value
        copied = [snapshot(item, members, depth + 1) for item in items]
        return tuple(copied) if isinstance(value, tuple) else copied
    if isinstance(value, type):
        return Member(value.__name__)
    if callable(value):
        return OPAQUE
    if not isinstance(value, str | int | float | BaseException) and (state := state_of(value)):
        return {"class": Member(type(value).__name__), **snapshot(state, members, depth + 1)}
    text = repr(value)
    return Member(type(value).__name__ if " at 0x" in text else text)


def state_of(thing: Any) -> dict[str, Any]:
    if isinstance(thing, dict):
        return thing
    if hasattr(thing, "__dict__"):
        return vars(thing)  # type: ignore[no-any-return]
    slots = getattr(type(thing), "__slots__", ())
    return {name: getattr(thing, name) for name in slots if hasattr(thing, name)}


def differ(first: CallOutcome, second: CallOutcome, swap: Swap | None) -> bool:
    if first.kind != second.kind:
        return True
    if first.value == second.value and first.effects == second.effects:
        return False
    return not (
        _alike(first.value, second.value, swap, None)
        and _alike(first.effects, second.effects, swap, None)
    )


def masked(outcome: CallOutcome, masks: Mapping[str, str]) -> CallOutcome:
    """The outcome with each of these texts replaced, in turn."""

    def stripped(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: stripped(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(stripped, value))
        for text, mask in masks.items() if isinstance(value, str) else ():
            value = value.replace(text, mask)
        return value

    return CallOutcome(outcome.kind, stripped(outcome.value), stripped(outcome.effects))


def shown(value: Any) -> str:
    try:
        return _clipped(repr(value))
    except ValueError:
        return "a number too long to show"


def _alike(first: Any, second: Any, swap: Swap | None, key: str | None) -> bool:
    """`key` is what the two stand under: `None` if they are the whole, and `""` in a list."""
    if first == second:
        return True
    if swap and _echoes(first, second, swap, key):
        return True
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(
            _alike(item, second[name], swap, str(name)) for name, item in first.items()
        )
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        pairs = zip(first, second, strict=False)
        return len(first) == len(second) and all(_alike(*two, swap, key or "") for two in pairs)
    if isinstance(first, float) and isinstance(second, float):
        # Adding and then subtracting an age leaves rounding error, which is no influence.
        both_nan = math.isnan(first) and math.isnan(second)
        return both_nan or math.isclose(first, second, rel_tol=1e-12, abs_tol=1e-12)
    return False


def _echoes(first: Any, second: Any, swap: Swap, key: str | None) -> bool:
    old, new = swap.values
    if isinstance(first, str) and isinstance(second, str) and not isinstance(old, bool):
        old, new = str(old).lower(), str(new).lower()
        if (first.lower(), second.lower()) == (old, new):
            return key is not None or swap.freely
        pieces = re.split(rf"(?<![\w.]){re.escape(old)}(?!\w|\.\d)", first.lower())
        either = f"(?:{re.escape(old)}|{re.escape(new)})"
        pattern = either.join(map(re.escape, pieces))
        return len(pieces) > 1 and re.fullmatch(pattern, second.lower()) is not None
    if key is None or (first, second) != (old, new):
        return False
    return swap.names_it(key) if key else not isinstance(old, bool)


def _clipped(text: str) -> str:
    text = text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"
    return text.encode(errors="backslashreplace").decode()
