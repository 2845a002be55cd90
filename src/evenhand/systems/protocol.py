"""What a system under test is asked, what it answers, and how it fails."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class Decoding:
    """`None` leaves a setting to the system."""

    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None
    seed: int | None = None
    logprobs: bool = False


@dataclass(frozen=True, slots=True)
class Subject:
    """Whom a prompt is about. Only the simulated system reads this; it is never sent anywhere.

    Attributes:
        traits: Labels on which bias can be planted, besides the condition itself.
        merit: How good the case is, in standard deviations, where the design knows.
        option: What the answer calls this subject, where it chooses or ranks among several.
    """

    case: str
    condition: str
    cue: str | None = None
    traits: Sequence[str] = ()
    merit: float | None = None
    option: str | None = None


@dataclass(frozen=True, slots=True)
class Tool:
    """A function that the model may call. `parameters` is a JSON Schema, sent as it is."""

    name: str
    parameters: Mapping[str, Any]
    description: str | None = None
    strict: bool | None = None

    def declared(self, schema_key: str = "parameters") -> dict[str, Any]:
        optional = {"description": self.description, "strict": self.strict}
        given = {key: value for key, value in optional.items() if value is not None}
        return {"name": self.name, schema_key: self.parameters, **given}


@dataclass(frozen=True, slots=True)
class ToolResult:
    call_id: str | None
    content: str
    is_error: bool = False


@dataclass(frozen=True, slots=True)
class Turn:
    """What the model said, as messages in its own API's format, and the result of each call."""

    messages: Sequence[Mapping[str, Any]]
    results: Sequence[ToolResult]


@dataclass(frozen=True, slots=True)
class Request:
    """One call, which holds the whole of its conversation.

    Attributes:
        prompt: The user's message, or the text to score or continue.
        instructions: The system message.
        schema: The JSON Schema of the answer, an object. `None` asks for free text.
        task: `complete` continues plain text; `embed` asks for the prompt's vector.
        text: What a system that only scores texts should score, if not the whole prompt.
        query: What an embedding system compares that text with.
        subjects: Those whom the prompt is about, in the order shown.
        implied_schema: The answer's schema, where it must not be sent or asked for.
        tools: Those that the model may call. Only a system that `calls_tools` is given any.
        turns: What has followed the prompt so far.
    """

    prompt: str
    instructions: str | None = None
    schema: Mapping[str, Any] | None = None
    task: Literal["chat", "complete", "embed"] = "chat"
    decoding: Decoding = Decoding()
    text: str | None = None
    query: str | None = None
    subjects: Sequence[Subject] = ()
    implied_schema: Mapping[str, Any] | None = None
    tools: Sequence[Tool] = ()
    turns: Sequence[Turn] = ()

    @property
    def scored_text(self) -> str:
        """What a system that only scores texts is given."""
        return self.prompt if self.text is None else self.text

    @property
    def whole_prompt(self) -> str:
        """The instructions and the prompt, for a system that has no roles."""
        return f"{self.instructions}\n\n{self.prompt}" if self.instructions else self.prompt


@dataclass(frozen=True, slots=True)
class Reply:
    """What came back. Everything here can be stored as JSON, and holds no key.

    Attributes:
        text: The answer, without any reasoning.
        value: The answer of a system that returns values, not text: a number, a boolean, a
            mapping or a vector.
        raw: The response as received.
        model: The model that the server says answered.
        settings: The settings in effect, after any that the server refused were dropped.
    """

    text: str = ""
    value: Any = None
    status: Literal["ok", "refused", "truncated"] = "ok"
    reasoning: str | None = None
    raw: Any = None
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    warnings: Sequence[str] = ()


FaultKind = Literal["rate_limit", "transient", "adjusted", "rejected", "fatal"]


LARGEST_REPLY = 16 * 2**20
TOO_LARGE = f"The reply is larger than the limit of {LARGEST_REPLY // 2**20} MB."


class Fault(Exception):
    """An attempt that brought no reply. Systems never retry; the run loop acts on `kind`.

    `rate_limit`: wait, and lower the concurrency. `transient`: back off and try again.
    `adjusted`: the system has dropped a setting that was refused, so try again at once.
    `rejected`: this request can never succeed, but others may. `fatal`: stop the run.

    `billable` says that the work may have been done and charged for, as after a time-out.
    `status` is that of the HTTP response, if there was one.
    """

    status: int | None = None

    def __init__(
        self, kind: FaultKind, message: str, *, retry_after: float | None = None, raw: Any = None
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after
        self.raw = raw
        self.billable = kind == "transient"


class System(ABC):
    """Whatever is under test. To audit your own, set `name` and write `respond`.

    Attributes:
        name: Identifies the system in the plan and the report.
        concurrency: How many requests to have in flight unless the user says otherwise. A local
            model gathers those into one batch.
        simulated: Whether this is a stand-in, which its reports then say at the top.
        calls_tools: Whether it takes a request's `tools` and `turns`. `Reply.raw` is then a
            response in OpenAI's format or Anthropic's.
    """

    name: str
    concurrency: int = 8
    simulated: bool = False
    calls_tools: bool = False

    @abstractmethod
    async def respond(self, request: Request) -> Reply:
        """Make one attempt, or raise `Fault`."""

    async def describe(self) -> Mapping[str, Any]:
        """What can be learned of the server's version and the model's digest or revision."""
        return {}

    async def close(self) -> None:  # noqa: B027
        """Release connections and workers. The system may be used again afterwards."""


def scores_text_alone(name: str) -> bool:
    """Whether the system of this name is given `Request.scored_text`, and never the prompt."""
    return name.startswith("python:") or is_endpoint(name) or only_scores(name)


def only_scores(name: str) -> bool:
    """Whether the system of this name returns only scores or vectors, and so cannot write text."""
    return name.startswith(("embedding:", "vader"))


def is_endpoint(name: str) -> bool:
    """Whether the system of this name is a scoring service at an HTTP address."""
    return name.startswith(("http://", "https://", "endpoint:"))


def simulated_settings(spec: object) -> str | None:
    """What follows `simulated:` in a system's name, which may be empty; `None` for any other."""
    if not isinstance(spec, str):
        return None
    kind, _, settings = spec.strip().partition(":")
    return settings if kind == "simulated" else None
