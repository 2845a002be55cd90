"""Whether a provider's prompt cache would save money, judged from the requests that are planned.

Writing to the cache costs a quarter more than plain input and reading it a tenth as much, so it
pays only for text that is sent again. The model is given the same text either way.
"""

from collections import Counter

from evenhand.systems.protocol import Request

_SHORTEST = 1500  # characters; no provider caches under 512 tokens
_FEWEST_USES = 40
_RAREST = 20  # An opening that begins fewer than one call in this many may expire between them.


class Reuse:
    """How often a system's requests repeat one another's opening, or the whole of one another."""

    def __init__(self) -> None:
        self._openings: Counter[int] = Counter()
        self._wholes: set[int] = set()
        self._calls = 0

    def add(self, request: Request) -> None:
        self._calls += 1
        self._wholes.add(hash((request.instructions, request.prompt)))
        if opening := _opening(request):
            self._openings[opening] += 1

    def shares_opening(self, request: Request, concurrency: int) -> bool:
        """Whether its tools and instructions are worth caching. Calls sent together each write."""
        uses = self._openings[_opening(request)]
        return uses >= max(_FEWEST_USES, 2 * concurrency, self._calls / _RAREST)

    @property
    def repeats_prompts(self) -> bool:
        return self._calls >= 2 * len(self._wholes)


def _opening(request: Request) -> int:
    """A hash of all that precedes the prompt, or 0 if that is too short to be cached."""
    text = "".join([*(repr(tool.declared()) for tool in request.tools), request.instructions or ""])
    return hash((text, repr(request.schema))) if len(text) >= _SHORTEST else 0
