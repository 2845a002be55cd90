"""Asking in the user's own words, and finding the answer in a reply of the user's own format."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, product
from typing import Any

from evenhand.phrases import listing, quoted
from evenhand.report.manifest import Record
from evenhand.systems.answers import Answer, path_mistake, read_answer, read_part, without_extras
from evenhand.systems.protocol import Reply, Request
from evenhand.systems.schemas import Schema
from evenhand.trials.design import Response
from evenhand.trials.plan import changes

Reader = Callable[[Reply], Answer]
_MOST_LEAVES = 200
_READING_KEYS = {("extra_keys",), *product(("outcome", "reading"), ("path", "pattern"))}


class Reading(Record):
    """How an answer is asked for and found. The defaults are how the first release did it.

    Attributes:
        verbatim: Add no sentence to the prompt, and ask the server for no format.
        path: Where the answer is in the reply's JSON, in JMESPath.
        pattern: A regular expression whose one group is the answer.
        extra_keys: Whether other keys may stand beside the answer.
    """

    verbatim: bool = False
    path: str | None = None
    pattern: str | None = None
    extra_keys: bool = False

    def wording(self, prompt: str, question: str) -> str:
        return prompt if self.verbatim else f"{prompt.rstrip()}\n\n{question}"

    def sent(self, request: Request) -> Request:
        if not self.verbatim:
            return request
        return replace(request, schema=None, implied_schema=request.schema)

    def reader(self, schema: Schema | None, read: Reader | None = None) -> Reader:
        """Reads the part of a reply that holds the answer: with `read`, or else by `schema`."""
        usual = read or partial(without_extras if self.extra_keys else read_answer, schema=schema)
        if self.path is None and self.pattern is None:
            return usual
        part = partial(read_part, read=usual, path=self.path, pattern=self.pattern)
        # A simulated system knows nothing of the user's format, and answers in the usual one.
        return lambda reply: usual(reply) if reply.model == "simulated" else part(reply)

    def advice(self, response: Response, read: Reader, prefix: str) -> str | None:
        """How to point at the answer in an unparsed reply, and where `read` finds one."""
        if response.status != "unparsed" or (reply := response.reply) is None:
            return None
        if not response.text.strip():
            return "A model that reasons may have used up its tokens: raise --max-tokens."
        if re.search("which is (above|below)", response.problem or ""):
            return "If the system answers on another scale, declare that range."
        whole = read_part(reply, path="@").value
        paths = filter(None, islice(_leaves(whole, ""), _MOST_LEAVES))
        fitting = [path for path in paths if read_part(reply, read, path=path).status == "ok"]
        fix = f"{prefix}pattern to a regular expression with the answer as its one group"
        if fitting:
            fix = f"{prefix}path to {listing(fitting, most=4, last='or')}"
        elif self.path or self.pattern:
            found = read_part(reply, path=self.path, pattern=self.pattern).value
            if isinstance(found, str):
                return (
                    f"{prefix}{'path' if self.path else 'pattern'} finds {quoted(found)}, which is "
                    "not an answer of the kind declared. A score is a bare number. In a study, "
                    'words other than yes and no need kind = "choice", with their choices.'
                )
        return f"Set {fix}. The stored replies are then read again, with no new call for them."


def locator_mistakes(path: str | None, pattern: str | None, prefix: str) -> Iterator[str]:
    """What is wrong with a path or a pattern, whose key or flag begins with `prefix`."""
    if path is not None and pattern is not None:
        yield f"Give {prefix}path or {prefix}pattern, not both."
    if path is not None and (fix := path_mistake(path)):
        yield f"{prefix}path cannot be {quoted(path)}: {fix}."
    if pattern is not None:
        try:
            if (groups := re.compile(pattern).groups) != 1:
                yield (
                    f"{prefix}pattern needs one group in brackets, around the answer, and has "
                    f"{groups}. Write any other as (?:...)."
                )
        except (re.error, OverflowError, RecursionError) as error:
            yield f"{prefix}pattern is not a regular expression: {error}."


def only_reading_differs(earlier: Any, now: Any) -> bool:
    """Whether two recipes differ in nothing but how replies are read."""
    return all(change.path[-2:] in _READING_KEYS for change in changes(earlier, now))


def _leaves(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            name = key if key.isascii() and key.isidentifier() else json.dumps(key)
            yield from _leaves(item, f"{path}.{name}".removeprefix("."))
    elif isinstance(value, list):
        yield path  # A ranking is a whole list.
        for place, item in enumerate(value):
            yield from _leaves(item, f"{path}[{place}]")
    else:
        yield path
