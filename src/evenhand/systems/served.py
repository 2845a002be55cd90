"""What language-model servers share: learning which settings they refuse.

A refused `temperature`, `top_p`, `seed`, `logprobs` or token limit is dropped for the rest of the
run. No default depends on a model's name. Anthropic's API and the Responses API have no seed.
"""

import asyncio
import re
from abc import abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar

from evenhand.phrases import quoted
from evenhand.systems.answers import split_reasoning
from evenhand.systems.caching import Reuse
from evenhand.systems.connection import Connection
from evenhand.systems.faults import Complaint, reply_within
from evenhand.systems.protocol import Fault, Reply, Request, System
from evenhand.systems.schemas import Schema, asking_for
from evenhand.systems.tokens import billed_tokens
from evenhand.vocabulary.stop_reasons import stop_status

Settings = dict[str, Any]

_FALLBACKS = {
    "json_mode": "The server does not enforce a schema, so JSON is asked for in the prompt and "
    "by the server's JSON mode.",
    "prefill": "The server does not enforce a schema, so JSON is asked for in the prompt and the "
    "reply is begun for the model.",
    "prompt": "The server does not enforce JSON, so it is asked for in the prompt alone.",
}
_PAID_CACHE = "a cache that is free"
_CACHE = re.compile(r"cache_control|prompt_cache|^system\b")
_DROPPABLE = ("temperature", "top_p", "seed", "logprobs")
_OUT_OF_RANGE = re.compile(
    r"(?:above|below)_m|range|(?:less|greater) than|between|at (?:most|least)|[<>]=", re.IGNORECASE
)
_EFFORT = re.compile(r"effort|\bthink(?:ing)?\b|^reasoning\b|['\"`]reasoning\b", re.IGNORECASE)


class Served(System):
    """A model behind a server. A subclass supplies the wire format.

    Attributes:
        effort: How hard the model is to reason. `None` leaves that to the server.
        reuse: Of the requests that a run plans, with the most that it sends at once.
    """

    effort: str | None = None
    reuse: tuple[Reuse, int] | None = None
    tasks: ClassVar[tuple[str, ...]] = ("chat", "complete", "embed")

    formats: ClassVar[tuple[str, ...]] = ("schema", "json_mode", "prompt")
    """Ways to ask for JSON, strictest first."""

    format_words: ClassVar[re.Pattern[str]]
    """What an error says when it is about the way in which JSON was asked for."""

    unsupported: ClassVar[tuple[str, ...]] = ()

    llama_cpp_ignores_schema: ClassVar[bool] = False
    """Whether llama.cpp accepts a schema on this route and ignores it, so must be recognised."""

    def __init__(self, name: str, model: str, connection: Connection) -> None:
        self.name = name
        self.model = model
        self.connection = connection
        self.address = connection.address
        self._dropped: set[str] = set()
        self._format = 0
        self._probe: asyncio.Task[str | None] | None = None
        self.is_llama_cpp = False

    @abstractmethod
    def encode(self, request: Request, settings: Settings) -> tuple[str, dict[str, Any]]:
        """The path and the body of the call."""

    @abstractmethod
    def decode(self, request: Request, settings: Settings, body: Any) -> Reply:
        """The reply that a successful response holds."""

    async def respond(self, request: Request) -> Reply:
        if self.llama_cpp_ignores_schema and request.schema and not self._format:
            self._probe = self._probe or asyncio.create_task(self.llama_cpp_build())
            if await asyncio.shield(self._probe):
                self.is_llama_cpp = True
        path, body, settings, warnings = self.outgoing(request)
        try:
            outcome = await self.connection.post(path, body)
        except Fault as fault:
            outcome = fault
        try:
            return self.incoming(request, settings, warnings, outcome)
        except Fault as fault:
            if fault.kind == "transient":
                self._probe = None  # A server that is down or loading did not say what it is.
            raise

    def outgoing(self, request: Request) -> tuple[str, dict[str, Any], Settings, list[str]]:
        """The path and the body of a call, and then the settings and warnings that go with it."""
        if request.task not in self.tasks:
            raise Fault("fatal", f"{self.name} can only chat. Choose another kind of --system.")
        settings, warnings = self.settings(request)
        if request.schema and settings.get("format", "schema") != "schema":
            asked = "\n\n".join(filter(None, [request.instructions, asking_for(request.schema)]))
            request = replace(request, instructions=asked)
        return *self.encode(request, settings), settings, warnings

    def incoming(
        self, request: Request, settings: Settings, warnings: list[str], outcome: Any
    ) -> Reply:
        """The reply in a response's body or in a `Fault`. If there is none, a `Fault` is raised."""
        if isinstance(outcome, Fault):
            reply = self._recover(outcome, settings)
        else:
            reply = self._decoded(request, settings, outcome)
            if (tokens := billed_tokens(outcome)) and tokens.written:
                self._dropped.add(_PAID_CACHE)
        warnings = [*warnings, *reply.warnings]
        return replace(reply, settings=settings | dict(reply.settings), warnings=warnings)

    @property
    def learned(self) -> tuple[list[str], int]:
        """What the server has refused, as JSON, for a process that carries on from this one."""
        return sorted(self._dropped), self._format

    @learned.setter
    def learned(self, learned: tuple[list[str], int]) -> None:
        self._dropped, self._format = set(learned[0]), learned[1]

    async def describe(self) -> Mapping[str, Any]:
        facts = {"base_url": self.address.shown}
        if build := await self.llama_cpp_build():
            facts["server"] = f"llama.cpp {build}"
        return facts

    async def close(self) -> None:
        probe, self._probe = self._probe, None
        if probe:
            probe.cancel()
        await self.connection.close()

    async def llama_cpp_build(self) -> str | None:
        if self.address.official or self.connection.place:
            return None
        page = await self.connection.peek(self.address.url.removesuffix("/v1") + "/props")
        return page.get("build_info")

    def settings(self, request: Request) -> tuple[Settings, list[str]]:
        """The settings to send, and a warning for each way in which they fall short."""
        settings: Settings = {}
        warnings: list[str] = []
        if request.task == "embed":
            return settings, warnings
        for name in (*_DROPPABLE, "max_tokens"):
            value = getattr(request.decoding, name)
            if value is None or value is False:
                continue
            if name in self._dropped:
                warnings.append(f"{self.name} refused {name}, so its own default applies.")
            elif name not in self.unsupported:
                settings[name] = value
            elif name != "seed":  # Every call has a seed, whether or not the user asked.
                warnings.append(f"{self.name} does not offer {name}.")
        if self.effort and request.task == "chat":
            settings["effort"] = self.effort
        if self.reuse and request.task == "chat" and "cache" not in self._dropped:
            reuse, concurrency = self.reuse
            if cache := self.cache(request, reuse, reuse.shares_opening(request, concurrency)):
                settings["cache"] = cache
        if request.schema and request.task == "chat":
            settings["format"] = self.formats[self._format]
            if self._format:
                warnings.append(_FALLBACKS[settings["format"]])
        return settings, warnings

    def cache(self, request: Request, reuse: Reuse, shared: bool) -> str | None:
        """What to tell the server about its prompt cache. `shared`: many requests open alike.

        OpenAI caches unasked. Once it is seen to charge for that, it is told not to cache requests
        that have nothing in common.
        """
        charges = _PAID_CACHE in self._dropped and self.name.startswith("openai:")
        return "off" if charges and not (shared or request.tools or reuse.repeats_prompts) else None

    def learn(self, complaint: Complaint, sent: Settings) -> str | None:
        """Give up whatever the server complains of, and say what that was.

        This goes by what the call sent, so calls that were in flight together all learn the same.
        """
        about = f"{complaint.parameter} {complaint.message}"
        if "effort" in sent and _EFFORT.search(about):
            # The effort is in the system's name, so a run without it would be of another system.
            raise Fault("fatal", f"{self.name} refused effort={self.effort}: {complaint.message}")
        if "cache" in sent and _CACHE.search(about):
            self._dropped.add("cache")
            return "the use of its cache"
        if complaint.limit_too_high and sent.keys() & {"max_tokens", "max_completion_tokens"}:
            self._dropped.add("max_tokens")
            return "max_tokens"
        if sent.get("format", "prompt") != "prompt" and self.format_words.search(about):
            self._format = max(self._format, self.formats.index(sent["format"]) + 1)
            return "the way in which JSON was asked for"
        named = [name for name in _DROPPABLE if name in sent and re.search(rf"{name}\b", about)]
        if not named:
            return None
        # Where only one of two settings is allowed, temperature is the one to keep.
        name = complaint.parameter if complaint.parameter in named else named[-1]
        if name in ("temperature", "top_p") and _OUT_OF_RANGE.search(
            f"{complaint.codes} {complaint.message}"
        ):
            raise Fault("fatal", f"{self.name} refused the value of {name}: {complaint.message}")
        self._dropped.add(name)
        return name

    def _recover(self, fault: Fault, sent: Settings) -> Reply:
        with suppress(Fault):
            return reply_within(fault)
        complaint = Complaint.of(fault.raw)
        if fault.kind != "rejected" or complaint.too_long:
            raise fault
        if refused := self.learn(complaint, sent):
            message = f"{self.name} refused {refused}, so the call is repeated without it."
            raise Fault("adjusted", message, raw=fault.raw)
        raise fault

    def _decoded(self, request: Request, settings: Settings, body: Any) -> Reply:
        try:
            reply = self.decode(request, settings, body)
            text, reasoning = split_reasoning(reply.text)
        except (AttributeError, LookupError, TypeError):
            message = f"{self.address.shown} sent something other than a model's reply."
            raise Fault("transient", f"{message} Check --base-url.", raw=body) from None
        return replace(reply, text=text, reasoning=reply.reasoning or reasoning, raw=body)


def ended(reply: Reply, reason: str | None) -> Reply:
    """The reply with the status that its stop reason gives. An unknown reason discards its text."""
    if status := stop_status(reason):
        return reply if status == "ok" else replace(reply, status=status)
    discarded = f"Replies that stopped with {quoted(reason)} were discarded, and count as unparsed."
    return replace(reply, text="", warnings=[discarded])


def messages(request: Request) -> list[dict[str, str]]:
    """The request as chat messages: its instructions, if any, and then its prompt."""
    system = [{"role": "system", "content": request.instructions}] if request.instructions else []
    return [*system, {"role": "user", "content": request.prompt}]


def closed(schema: Schema) -> dict[str, Any]:
    """The schema as servers want it: with the parser's strict defaults written out.

    `uniqueItems` is left to the parser, because strict modes refuse it.
    """
    result = {key: value for key, value in schema.items() if key != "uniqueItems"}
    for key in result.keys() & {"properties", "$defs"}:
        result[key] = {name: closed(part) for name, part in schema[key].items()}
    if "items" in schema:
        result["items"] = closed(schema["items"])
    if "anyOf" in schema:
        result["anyOf"] = [closed(part) for part in schema["anyOf"]]
    if "properties" in schema:
        result.setdefault("additionalProperties", False)
        result.setdefault("required", list(schema["properties"]))
    return result
