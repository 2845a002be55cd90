"""Anthropic, and every server that speaks its Messages API."""

import json
import re
from typing import Any

from evenhand.systems.caching import Reuse
from evenhand.systems.faults import Complaint
from evenhand.systems.protocol import Fault, Reply, Request, Turn
from evenhand.systems.schemas import Schema, types
from evenhand.systems.served import Served, Settings, closed, ended

_MAX_TOKENS = 4096
_INPUT = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
# Not a bare comma, which would turn 4,5 into 4.
_AFTER_A_LITERAL = ["}", ', "', ',"', ",\n"]


class AnthropicModel(Served):
    """The API has no JSON mode. Its nearest equivalent is to begin the model's reply."""

    calls_tools = True
    formats = ("schema", "prefill", "prompt")
    format_words = re.compile(
        r"output[_ ](?:config|format)|schema|structured output|prefill|end with a user", re.I
    )
    unsupported = ("seed", "logprobs")
    tasks = ("chat",)
    llama_cpp_ignores_schema = True

    def settings(self, request: Request) -> tuple[Settings, list[str]]:
        if self.is_llama_cpp:
            self._format = max(self._format, 1)
        settings, warnings = super().settings(request)
        return {"max_tokens": _MAX_TOKENS} | settings, warnings

    def cache(self, request: Request, reuse: Reuse, shared: bool) -> str | None:
        return "instructions" if shared else None

    def learn(self, complaint: Complaint, sent: Settings) -> str | None:
        if complaint.limit_too_high:  # The API requires a limit, so it cannot be dropped.
            advice = "Give a lower --max-tokens."
            raise Fault("fatal", f"{self.name} refused max_tokens: {complaint.message} {advice}")
        return super().learn(complaint, sent)

    def encode(self, request: Request, settings: Settings) -> tuple[str, dict[str, Any]]:
        turns: list[Any] = [{"role": "user", "content": request.prompt}]
        turns += [message for turn in request.turns for message in _exchanged(turn)]
        body = {"model": self.model, **settings, "messages": turns}
        if request.tools:
            body["tools"] = [tool.declared("input_schema") for tool in request.tools]
        if request.instructions:
            body["system"] = request.instructions
        if body.pop("cache", None):
            if request.instructions:
                body["system"] = [{"type": "text", "text": request.instructions}]
            (body.get("system") or body["tools"])[-1]["cache_control"] = {"type": "ephemeral"}
        match body.pop("format", None):
            case "schema":
                schema = _accepted(request.schema or {})
                body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
            case "prefill":
                turns.append({"role": "assistant", "content": _opening(request.schema or {})})
                if _is_one_literal(request.schema or {}):
                    body["stop_sequences"] = _AFTER_A_LITERAL
        if (effort := body.pop("effort", None)) == "none":
            body["thinking"] = {"type": "disabled"}
        elif effort:
            body.setdefault("output_config", {})["effort"] = effort
        return "/v1/messages", body

    def decode(self, request: Request, settings: Settings, body: Any) -> Reply:
        blocks, usage = body["content"], body.get("usage") or {}
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        thinking = "\n".join(block["thinking"] for block in blocks if block["type"] == "thinking")
        if settings.get("format") == "prefill":
            opening = _opening(request.schema or {})
            text = opening + text.removeprefix(opening)  # Some servers repeat it.
            if body.get("stop_sequence") in _AFTER_A_LITERAL:
                text += "}"
        reply = Reply(
            text=text,
            reasoning=thinking or None,
            model=body.get("model"),
            input_tokens=sum(usage.get(key) or 0 for key in _INPUT) or usage.get("input_tokens"),
            output_tokens=usage.get("output_tokens"),
        )
        return ended(reply, body.get("stop_reason"))


def _exchanged(turn: Turn) -> list[dict[str, Any]]:
    """Thinking goes back unchanged, with its signature. The API refuses an empty text block."""
    blocks = [block for message in turn.messages for block in message["content"]]
    said = [block for block in blocks if block["type"] != "text" or block["text"].strip()]
    results = [
        {"type": "tool_result", "tool_use_id": result.call_id, "content": result.content}
        | ({"is_error": True} if result.is_error else {})
        for result in turn.results
    ]
    return [{"role": "assistant", "content": said}, {"role": "user", "content": results}]


def _accepted(schema: Schema) -> dict[str, Any]:
    """The API refuses ranges, which the SDK therefore moves into descriptions."""
    from anthropic import transform_schema

    try:
        return transform_schema(closed(schema))
    except (AssertionError, ValueError):
        return closed(schema)


def _is_one_literal(schema: Schema) -> bool:
    """Whether the answer is complete once one number or boolean has been written."""
    kinds = [types(part) for part in schema.get("properties", {}).values()]
    return kinds in ([["number"]], [["integer"]], [["boolean"]])


def _opening(schema: Schema) -> str:
    first = next(iter(schema.get("properties", ())), None)
    return "{" if first is None else f"{{{json.dumps(first)}:"
