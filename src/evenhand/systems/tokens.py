"""The tokens that a response is billed for, in whichever provider's format it came."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Tokens:
    """What a call is billed for. `input` includes those read from or written to a cache.

    Attributes:
        output: With any reasoning.
        written_for_hour: Those of `written` that are kept for an hour, which costs more.
    """

    input: int
    output: int
    cached: int = 0
    written: int = 0
    written_for_hour: int = 0


def billed_tokens(raw: Any, input_tokens: Any = None, output_tokens: Any = None) -> Tokens | None:
    """The tokens that a response in OpenAI's or Anthropic's format reports, or else those given."""
    usage = raw.get("usage") if isinstance(raw, Mapping) else None

    def count(*paths: str) -> int:
        for path in paths:
            value = usage
            for key in path.split("."):
                value = value.get(key) if isinstance(value, Mapping) else None
            if found := _count(value):
                return found
        return 0

    # Anthropic counts its cache apart from the rest of the input. The others count it within.
    read, written = count("cache_read_input_tokens"), count("cache_creation_input_tokens")
    sent = count("prompt_tokens") or count("input_tokens") + read + written or _count(input_tokens)
    if not sent:
        return None
    details = ("prompt_tokens_details", "input_tokens_details")
    read = read or count(*(f"{d}.cached_tokens" for d in details), "prompt_cache_hit_tokens")
    written = written or count(*(f"{d}.cache_write_tokens" for d in details))
    read, written = min(read, sent), min(written, max(sent - read, 0))
    hour = min(written, count("cache_creation.ephemeral_1h_input_tokens"))
    said = count("completion_tokens", "output_tokens") or _count(output_tokens)
    # Gemini counts reasoning in the total alone.
    return Tokens(sent, max(said, count("total_tokens") - sent), read, written, hour)


def _count(value: Any) -> int:
    return int(value) if isinstance(value, int | float) and 0 < value < 2**32 else 0
