"""OpenAI's Responses API, with its storage of replies turned off."""

import re
from math import inf
from typing import Any

from evenhand.systems.openai_api import OpenAIModel
from evenhand.systems.protocol import Fault, Reply, Request
from evenhand.systems.served import Served, Settings, closed, ended


class ResponsesModel(Served):
    calls_tools = True
    format_words = re.compile(rf"text\.format|{OpenAIModel.format_words.pattern}", re.I)
    unsupported = ("seed", "logprobs")
    tasks = ("chat",)
    llama_cpp_ignores_schema = True

    def encode(self, request: Request, settings: Settings) -> tuple[str, dict[str, Any]]:
        # The provider would otherwise keep every applicant's text for 30 days or more.
        body = {"model": self.model, **settings, "store": False}
        turns: list[Any] = [{"role": "user", "content": request.prompt}]
        for turn in request.turns:
            turns += turn.messages  # With nothing stored, encrypted reasoning must go back too.
            turns += [
                {"type": "function_call_output", "call_id": one.call_id, "output": one.content}
                for one in turn.results
            ]
        if body.pop("cache", None):
            body["prompt_cache_options"] = {"mode": "explicit"}  # With no breakpoint, none is used.
        if request.tools:
            declared = (tool.declared() for tool in request.tools)
            body["tools"] = [{"type": "function", "strict": False, **tool} for tool in declared]
        if request.instructions:
            body["instructions"] = request.instructions
        if "max_tokens" in body:
            body["max_output_tokens"] = body.pop("max_tokens")
        if "effort" in body:
            body["reasoning"] = {"effort": body.pop("effort")}
        match body.pop("format", None):
            case "schema":
                schema = closed(request.schema or {})
                described = {"name": "answer", "strict": True, "schema": schema}
                body["text"] = {"format": {"type": "json_schema", **described}}
                if self.is_llama_cpp:
                    body["response_format"] = {"type": "json_schema", "json_schema": described}
            case "json_mode":
                body["text"] = {"format": {"type": "json_object"}}
                # JSON mode wants the word in the input, and does not look in `instructions`.
                turns.insert(0, {"role": "system", "content": body.pop("instructions")})
        return "/responses", body | {"input": turns}

    def decode(self, request: Request, settings: Settings, body: Any) -> Reply:
        items, usage, status = body["output"], body.get("usage") or {}, body["status"]
        if status not in ("completed", "incomplete"):
            raise Fault("transient", f"The server broke off its reply ({status}).", raw=body)
        parts = [
            part
            for item in items
            if item["type"] == "message" and item.get("phase") != "commentary"
            for part in item["content"]
        ]
        refusal = "".join(part["refusal"] for part in parts if part["type"] == "refusal")
        thoughts = [
            part["text"]
            for item in items
            if item["type"] == "reasoning"
            for part in item.get("content") or item.get("summary") or ()
        ]
        reply = Reply(
            text=refusal or "".join(p["text"] for p in parts if p["type"] == "output_text"),
            reasoning="\n".join(thoughts) or None,
            model=body.get("model"),
            input_tokens=usage.get("input_tokens"),
            output_tokens=usage.get("output_tokens"),
        )
        reason = (body.get("incomplete_details") or {}).get("reason") or status
        if reason == "completed" and (reply.output_tokens or 0) >= settings.get("max_tokens", inf):
            reason = "max_output_tokens"  # llama.cpp calls a reply complete when it is cut off.
        return ended(reply, "refusal" if refusal else reason)
