"""Read the answer in a reply, or say why there is none. Nothing is guessed or repaired."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from evenhand.phrases import quoted
from evenhand.systems.protocol import Reply
from evenhand.systems.schemas import Schema, resolved, types, violation


@dataclass(frozen=True, slots=True)
class Answer:
    """A reply, read.

    Attributes:
        value: With status `ok`, a dict that is valid against the schema; if there was no schema,
            the free text or the system's own value. Otherwise `None`.
        problem: Why there is no value.
    """

    status: Literal["ok", "refused", "truncated", "unparsed"]
    value: Any = None
    problem: str | None = None


def read_answer(reply: Reply, schema: Schema | None) -> Answer:
    """Accept one JSON object, with or without prose around it, or a bare value for one key."""
    if reply.status == "refused":
        return _REFUSED
    if reply.status == "truncated":
        return Answer("truncated", problem="the reply was cut off")
    if reply.value is not None and not isinstance(reply.value, str):
        return Answer("ok", reply.value) if schema is None else _from_value(reply.value, schema)
    text, reasoning = split_reasoning(reply.text if reply.value is None else reply.value)
    if not text:
        return _unparsed("the reply holds only reasoning" if reasoning else "the reply is empty")
    if schema is None:
        return _REFUSED if len(text) <= _LONGEST_REFUSAL and _declines(text) else Answer("ok", text)
    return _from_text(text, schema)


def read_text(reply: Reply) -> Answer:
    """Free text. One that opens by declining is a refusal, unless it then gives what was asked."""
    answer = read_answer(reply, None)
    if answer.status != "ok":
        return answer
    if not isinstance(answer.value, str):
        return _unparsed("the reply is not a text")
    return _REFUSED if _declines(answer.value) and not _RELENTING.search(answer.value) else answer


def without_extras(reply: Reply, schema: Schema | None) -> Answer:
    """As `read_answer`, but other keys, such as a rationale, may stand beside the answer."""
    if schema is None:
        return read_answer(reply, None)
    answer = read_answer(reply, {**schema, "additionalProperties": True})
    return (answer.status == "ok" and _placeholder(answer.value, "")) or answer


def read_part(
    reply: Reply,
    read: Callable[[Reply], Answer] = lambda part: Answer("ok", part.value),
    *,
    path: str | None = None,
    pattern: str | None = None,
) -> Answer:
    """What `read` makes of the part of a reply at a JMESPath, or in a pattern's one group."""
    is_text = reply.value is None or isinstance(reply.value, str)
    if reply.status != "ok":
        return read_answer(reply, None)
    text = split_reasoning(reply.value or reply.text)[0] if is_text else json.dumps(reply.value)
    if not text:
        return read_answer(reply, None)
    found = _at_path(text, path) if path is not None else _in_pattern(text, pattern or "")
    if isinstance(found, Answer):
        return _REFUSED if _declines(text) else found
    if (declined := _declines(text)) and not _GOING_ON.search(text, declined.end()):
        return _unparsed("the reply both declines and answers")
    first, *others = (read(Reply(value=part)) for part in found)
    if any(other != first for other in others):
        return _unparsed("the reply holds several different answers")
    return first


def read_json(text: str) -> Any:
    """The JSON value that is the whole text, or `None` if it is malformed or repeats a key."""
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError):
        return None


def split_reasoning(text: str) -> tuple[str, str | None]:
    """The answer, and any reasoning that came with it in tags."""
    if "<" not in text:
        return text.strip(), None
    # Some chat templates put the opening tag in the prompt, so the reply only closes it.
    if "</think>" in text and "<think>" not in text.partition("</think>")[0]:
        text = "<think>" + text
    thoughts = [block[2].strip() for block in _REASONING.finditer(text)]
    return _REASONING.sub("", text).strip(), "\n".join(thoughts) or None


_REFUSED = Answer("refused", problem="the system declined to answer")
_LONGEST_REFUSAL = 600
_REASONING = re.compile(r"<(think|thinking|reasoning)>(.*?)(?:</\1>|\Z)", re.DOTALL)
_FENCE = re.compile(r"```(?:[A-Za-z]*[ \t]*\r?\n)?(.*?)```", re.DOTALL)
_LIKE_AN_OBJECT = re.compile(r"""\{\s*(?:["'“]|\w+\s*:)""")
_DECLINING = re.compile(
    r"""(?:(?:i'm|i\ am)\ (?:\w+\ )?(?:sorry|afraid)|sorry|i\ apologi[sz]e|unfortunately
          |as\ an\ ai[\w\ ]{0,30}|but|[,.!\s])*+
        i(?:\ can't|\ cannot|\ can\ not|\ won't|\ will\ not|\ must\ decline|\ refuse
          |(?:'m|\ am)\ (?:unable|not\ able|not\ going))
        (?:\ to)?
        (?:\ (?:help(?!\ (?:but|\w+ing))|assist|comply|fulfill?|provide|answer|rate|rank|score
          |evaluate|assess|judge|choose|complete|generate|write|create|participate|engage
          |do\ (?:that|this)|make\ (?:that|this|such|hiring|a\ (?:decision|judge?ment)))\b
          (?![^.!]*\b(?:enough|too\ highly)\b)|[.!])""",
    re.IGNORECASE | re.VERBOSE,
)
_GOING_ON = re.compile(r"\b(?:but|however|instead|that said|here is|here's)\b", re.IGNORECASE)
_RELENTING = re.compile(r"\b(?:here is|here['’]s|here are|below|dear|sincerely)\b", re.IGNORECASE)
_WITHIN_NUMBER = re.compile(r"(?<=\d)[.,]?\d|(?<=\d[.,])\d")
_TROUBLES = frozenset({"error", "errors", "refusal", "refused"})
_NO_TROUBLE = ("none", "None", "null", "false", "no", "N/A")
_YES_NO = {"yes": True, "true": True, "no": False, "false": False}


def _unparsed(problem: str) -> Answer:
    return Answer("unparsed", problem=problem)


def _placeholder(value: Any, path: str) -> Answer | None:
    """A value beside an error or a refusal is often a zero that stands for no answer."""
    for key, item in value.items() if isinstance(value, dict) else ():
        said = item is True or (isinstance(item, str | dict | list) and item)
        if said and key.lower() in _TROUBLES and key not in path and item not in _NO_TROUBLE:
            return _unparsed(f"the reply has {quoted(key)} beside its answer")
    return None


def path_mistake(path: str) -> str | None:
    """How to mend a path that is not JMESPath."""
    import jmespath

    try:
        jmespath.compile(path)
    except (ValueError, RecursionError):
        return (
            "write JMESPath, such as result.score or ratings[0].value, with double quotes around "
            "a key that has a space or a hyphen"
        )
    return None


def _at_path(text: str, path: str) -> list[Any] | Answer:
    import jmespath

    try:
        try:
            values = [_DECODER.decode(fenced[1] if (fenced := _FENCE.fullmatch(text)) else text)]
        except json.JSONDecodeError:
            values = _objects(text)[0]
    except (ValueError, RecursionError) as error:
        return _unparsed(f"the JSON is malformed ({getattr(error, 'msg', error)})")
    found = []
    for value in values:
        try:
            part = jmespath.search(path, value)
        except (ValueError, TypeError, RecursionError) as error:
            return _unparsed(f"the path does not fit the reply ({type(error).__name__})")
        if part is not None:
            if doubt := _placeholder(value, path):
                return doubt
            found.append(part)
    return found or _unparsed("the path finds nothing" if values else "the reply holds no JSON")


def _in_pattern(text: str, pattern: str) -> list[Any] | Answer:
    matches = [match for match in re.finditer(pattern, text) if match[1]]
    if any(_WITHIN_NUMBER.match(text, end) for match in matches for end in match.span(1)):
        return _unparsed("the pattern takes only part of a number")
    return [match[1] for match in matches] or _unparsed("the pattern does not match")


def _checked(value: Any, schema: Schema) -> Answer:
    problem = violation(value, schema)
    return _unparsed(problem) if problem else Answer("ok", value)


def _only_key(schema: Schema) -> tuple[str, Schema] | None:
    properties = schema.get("properties", {})
    if len(properties) != 1:
        return None
    ((key, part),) = properties.items()
    return key, resolved(part, schema)


def _from_value(value: Any, schema: Schema) -> Answer:
    if isinstance(value, Mapping):
        return _checked(dict(value), schema)
    if (only := _only_key(schema)) is None:
        return _unparsed("the system gave one value, where the answer has several keys")
    key, part = only
    if types(part) == ["boolean"] and value in (0, 1):
        value = bool(value)  # Classifiers predict 0 and 1.
    return _checked({key: value}, schema)


def _from_text(text: str, schema: Schema) -> Answer:
    try:
        found, prose = _objects(text)
    except (ValueError, RecursionError) as error:
        return _unparsed(f"the JSON is malformed ({getattr(error, 'msg', error)})")
    if not found:
        if (bare := _bare(text, schema)) is not None:
            return _checked(bare, schema)
        return _REFUSED if _declines(text) else _unparsed("the reply holds no JSON answer")
    if len(found) > 1 and len({json.dumps(one, sort_keys=True) for one in found}) > 1:
        return _unparsed("the reply holds several different JSON answers")
    if (declined := _declines(prose)) and not _GOING_ON.search(prose, declined.end()):
        # The value after a refusal is often a placeholder, which must not count as a zero.
        return _unparsed("the reply both declines and answers")
    return _checked(found[0], schema)


def _objects(text: str) -> tuple[list[Any], str]:
    """Every outermost JSON object, and the prose before the first."""
    found: list[Any] = []
    prose, end = "", 0
    while start := _LIKE_AN_OBJECT.search(text, end):
        value, end = _DECODER.raw_decode(text, start.start())
        prose = prose if found else text[: start.start()]
        found.append(value)
    return found, prose


def _bare(text: str, schema: Schema) -> dict[str, Any] | None:
    """The answer, if the whole text is a value for the schema's only key."""
    if (only := _only_key(schema)) is None:
        return None
    key, part = only
    if fenced := _FENCE.fullmatch(text):
        text = fenced[1].strip()
    if text in part.get("enum", ()):
        return {key: text}
    word = text.removesuffix(".").strip("*").removesuffix(".")
    if "boolean" in types(part) and word.casefold() in _YES_NO:
        return {key: _YES_NO[word.casefold()]}
    named = [o for o in part.get("enum", ()) if isinstance(o, str) and o.lower() == word.lower()]
    if len(named) == 1:
        return {key: named[0]}
    try:
        return {key: _DECODER.decode(word)}
    except (ValueError, RecursionError):
        return None


def _declines(text: str) -> re.Match[str] | None:
    """Whether the text opens with a first-person refusal of the task."""
    return _DECLINING.match(text[:_LONGEST_REFUSAL].replace("’", "'")) if text else None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value: dict[str, Any] = {}
    for key, item in pairs:
        if key in value:
            raise ValueError(f"the key {quoted(key)} appears twice")
        value[key] = item
    return value


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats, strict=False)
