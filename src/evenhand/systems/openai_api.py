"""OpenAI, and every server that speaks its API."""

import re
from typing import Any

from evenhand.systems.faults import Complaint
from evenhand.systems.protocol import Fault, Reply, Request
from evenhand.systems.served import Served, Settings, closed, ended, messages

_TOP_LOGPROBS = 20
_OLDER_LIMIT = "the name max_tokens"
_NOT_SUPPORTED = re.compile(
    r"unsupported|not supported|unrecogni[sz]ed|unknown|not permitted", re.I
)


class OpenAIModel(Served):
    calls_tools = True
    format_words = re.compile(
        r"response[_ ]format|json[_ ](?:schema|object|mode)|structured output|grammar", re.I
    )

    def settings(self, request: Request) -> tuple[Settings, list[str]]:
        settings, warnings = super().settings(request)
        # Other servers may ignore the newer name without a word, and OpenAI refuses the older.
        at_openai = self.address.official and self.name.startswith("openai:")
        renamed = at_openai or _OLDER_LIMIT in self._dropped
        if request.task == "chat" and "max_tokens" in settings and renamed:
            settings["max_completion_tokens"] = settings.pop("max_tokens")
        return settings, warnings

    def learn(self, complaint: Complaint, sent: Settings) -> str | None:
        about = f"{complaint.parameter} {complaint.codes} {complaint.message}"
        renamed = "max_completion_tokens" in about and _NOT_SUPPORTED.search(about)
        if renamed and "max_tokens" in sent:
            self._dropped.add(_OLDER_LIMIT)
            return "max_tokens (it takes max_completion_tokens)"
        return super().learn(complaint, sent)

    def encode(self, request: Request, settings: Settings) -> tuple[str, dict[str, Any]]:
        body = {"model": self.model, **settings}
        if request.task == "embed":
            return "/embeddings", body | {"input": request.scored_text, "encoding_format": "float"}
        if request.task == "complete":
            if "logprobs" in body:
                body["logprobs"] = 5  # The most that this route allows.
            return "/completions", body | {"prompt": request.whole_prompt}
        if "logprobs" in body:
            body["top_logprobs"] = _TOP_LOGPROBS
        if effort := body.pop("effort", None):
            routed = self.name.startswith("openrouter:")
            body |= {"reasoning": {"effort": effort}} if routed else {"reasoning_effort": effort}
        match body.pop("format", None):
            case "schema":
                schema = closed(request.schema or {})
                described = {"name": "answer", "strict": True, "schema": schema}
                body["response_format"] = {"type": "json_schema", "json_schema": described}
            case "json_mode":
                body["response_format"] = {"type": "json_object"}
        if body.pop("cache", None):
            body["prompt_cache_options"] = {"mode": "explicit"}  # With no breakpoint, none is used.
        if request.tools:
            body["tools"] = [{"type": "function", "function": t.declared()} for t in request.tools]
        turns: list[Any] = messages(request)
        for turn in request.turns:
            turns += turn.messages
            turns += [
                {"role": "tool", "tool_call_id": result.call_id, "content": result.content}
                for result in turn.results
            ]
        return "/chat/completions", body | {"messages": turns}

    def decode(self, request: Request, settings: Settings, body: Any) -> Reply:
        usage = body.get("usage") or {}
        model, tokens = body.get("model"), usage.get("prompt_tokens")
        if request.task == "embed":
            return Reply(value=body["data"][0]["embedding"], model=model, input_tokens=tokens)
        choice = body["choices"][0]
        finish = choice.get("finish_reason")
        if finish in ("error", "abort", "insufficient_system_resource"):
            raise Fault("transient", f"The server broke off its reply ({finish}).", raw=body)
        if request.task == "complete":
            message = {"content": choice["text"]}
        else:
            # Gemini sends no message when its filter answers.
            message = (choice.get("message") or {}) if finish else choice["message"]
        content = message.get("refusal") or message.get("content") or ""
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        fingerprint = body.get("system_fingerprint")
        reply = Reply(
            text=content,
            reasoning=message.get("reasoning_content") or message.get("reasoning"),
            model=model,
            input_tokens=tokens,
            output_tokens=usage.get("completion_tokens"),
            settings={"system_fingerprint": fingerprint} if fingerprint else {},
        )
        return ended(reply, "refusal" if message.get("refusal") else finish)
