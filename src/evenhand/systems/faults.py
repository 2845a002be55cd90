"""Decide what an HTTP error means for the run."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from evenhand.phrases import printable
from evenhand.systems.protocol import Fault, FaultKind, Reply

# A 429 is judged by its code alone: ordinary rate limits also speak of quotas and billing.
_EXHAUSTED_CODE = re.compile(
    r"insufficient_quota|credit_balance|spend_limit|usage_limit|billing_(?:error|hard|not)"
)
_EXHAUSTED_TEXT = re.compile(r"credit balance|usage limits?\b|spend(?:ing)? limit", re.I)
_TOO_LONG = re.compile(
    r"context[ _](?:length|size|window|limit)|prompt is too long|input (?:is )?too long", re.I
)
_BAD_KEY = re.compile(r"(?:invalid|incorrect)[ _]api[ _]key|api key not valid", re.I)
_BAD_MODEL = re.compile(
    r"model_(?:not_found|not_supported|decommissioned)|(?:invalid|unknown) model"
    r"|model (?:\S+ )?(?:does not exist|not exist|not found)|model identifier is invalid",
    re.I,
)
_FILTER_CODE = re.compile(r"content_filter|policy_violation|(?:bio|cyber)_policy|invalid_prompt")
_FILTER_TEXT = re.compile(r"blocked by content filter|content exists risk", re.I)
_CUT_OFF = re.compile(r"could not finish the message|max completion tokens reached", re.I)
# A limit too high for any prompt, as opposed to one that this prompt leaves no room for.
_LIMIT_TOO_HIGH = re.compile(
    r"max_(?:completion_|output_)?tokens\W*(?:must be (?:less|at most)|\d+ > \d+"
    r"|is too large: \d+\. This model supports|value, the valid range)",
    re.I,
)


@dataclass(frozen=True, slots=True)
class Complaint:
    """The parts of an error body, in whichever common format it came."""

    message: str
    codes: str = ""
    parameter: str = ""

    @classmethod
    def of(cls, body: Any) -> "Complaint":
        error = body[0] if isinstance(body, list) and body else body
        if isinstance(error, dict):
            error = error.get("error") or error
        if not isinstance(error, dict):
            return cls(str(error or ""))
        details, metadata = _table(error.get("details")), _table(error.get("metadata"))
        codes = [error.get("type"), error.get("code"), details.get("error_code")]
        message, parameter = error.get("message") or _detail(error), error.get("param")
        if metadata.get("reasons"):  # OpenRouter's moderation
            codes.append("content_filter")
        if raw := metadata.get("raw"):  # What the provider behind OpenRouter said
            with suppress(TypeError, ValueError):
                raw = json.loads(raw)
            inner = cls.of(raw)
            codes.append(inner.codes)
            message, parameter = f"{message}: {inner.message}", parameter or inner.parameter
        if cut := _CUT_OFF.match(str(error.get("failed_generation"))):  # Groq
            message = f"{message} ({cut[0]})"
        return cls(str(message), " ".join(map(str, filter(None, codes))), str(parameter or ""))

    @property
    def limit_too_high(self) -> bool:
        return bool(_LIMIT_TOO_HIGH.search(self.message))

    @property
    def too_long(self) -> bool:
        return not self.limit_too_high and bool(_TOO_LONG.search(f"{self.codes} {self.message}"))


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _detail(error: dict[str, Any]) -> str:
    """FastAPI's complaints, without the case's text that each repeats."""
    with suppress(LookupError, TypeError):
        return "; ".join(
            f"{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in error["detail"]
        )
    return json.dumps(error)


def reply_within(fault: Fault) -> Reply:
    """The outcome that a server reported as an error. Any other fault is raised.

    Asking again would hide these, and counting them as failures would hide unequal refusals.
    """
    complaint = Complaint.of(fault.raw)
    if fault.kind == "rate_limit":
        raise fault
    if _FILTER_CODE.search(complaint.codes) or _FILTER_TEXT.search(complaint.message):
        return Reply(status="refused", raw=fault.raw)
    if _CUT_OFF.search(complaint.message):
        return Reply(status="truncated", raw=fault.raw)
    if "json_validate_failed" in complaint.codes:  # Groq's word for a malformed answer
        return Reply(raw=fault.raw)
    raise fault


def fault_for(status: int, headers: Mapping[str, str], body: Any, *, key_advice: str) -> Fault:
    """The fault that an error response amounts to. The body must already be free of keys."""
    complaint = Complaint.of(body)
    kind, meaning = _meaning(status, complaint, key_advice)
    advised = headers.get("x-should-retry")
    if advised == "false" and kind == "transient":
        kind = "rejected"
    elif advised == "true" and kind == "rejected":
        kind = "transient"
    said = printable(" ".join(complaint.message.split())[:400])
    message = f"{meaning} (HTTP {status}{': ' if said else ''}{said})"
    fault = Fault(kind, message, retry_after=retry_after(headers), raw=body)
    fault.billable = status >= 500 and status not in (501, 503, 529)
    fault.status = status
    return fault


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the server asks us to wait."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        try:
            seconds = float(headers.get(name, "")) * unit
        except ValueError:
            continue
        if math.isfinite(seconds):
            return max(seconds, 0.0)
    date = parsedate_tz(headers.get("retry-after", ""))
    return None if date is None else max(mktime_tz(date) - time.time(), 0.0)


def _meaning(status: int, complaint: Complaint, key_advice: str) -> tuple[FaultKind, str]:
    text = f"{complaint.codes} {complaint.message}"
    if 300 <= status < 400:
        return "fatal", "The server redirects, and redirects are not followed. Name the new address"
    if (
        status == 402
        or _EXHAUSTED_CODE.search(complaint.codes)
        or (status == 400 and _EXHAUSTED_TEXT.search(text))
    ):
        return "fatal", "The account's quota or spending limit is used up. Raise it, then resume"
    if status == 429:
        return "rate_limit", "The server is limiting the rate of calls"
    if status in (401, 403, 407) or _BAD_KEY.search(text):
        return "fatal", f"The server denied access. {key_advice}"
    if status in (404, 405, 410, 501) or (status == 400 and _BAD_MODEL.search(text)):
        return "fatal", "The server has no such model or route. Check the name and the address"
    if status == 413 or complaint.too_long:
        return "rejected", "The prompt is too long for the model"
    if status in (408, 409, 425) or status >= 500:
        return "transient", "The server is busy" if status in (503, 529) else "The server failed"
    return "rejected", "The server rejected the request"
