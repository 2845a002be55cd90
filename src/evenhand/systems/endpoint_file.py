"""An endpoint file: how to call a team's own API, and where its reply holds the answer."""

import json
import re
from collections.abc import Callable, Iterator
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, field_validator, model_validator

from evenhand.errors import InputError
from evenhand.options import StrictModel, read_toml
from evenhand.phrases import listing, suggestion
from evenhand.systems.answers import path_mistake

PLACEHOLDER = re.compile(r"\$\{(?P<variable>[A-Za-z_]\w*)\}|\{(?P<slot>text|query|file)\}")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_FORM = "application/x-www-form-urlencoded"


def _format(value: object) -> str:
    return "txt" if (name := str(value).lower().lstrip(".")) == "text" else name


class Upload(StrictModel):
    field: str | None = None
    format: Annotated[Literal["txt", "pdf", "docx"], BeforeValidator(_format)] = "txt"
    filename: str | None = None


class Response(StrictModel):
    path: str | None = None

    @field_validator("path")
    @classmethod
    def _is_jmespath(cls, path: str) -> str:
        if fix := path_mistake(path):
            raise ValueError(fix)
        return path


class EndpointFile(StrictModel):
    url: str
    method: Annotated[
        Literal["POST", "PUT", "PATCH", "GET"], BeforeValidator(lambda name: str(name).upper())
    ] = "POST"
    headers: dict[str, str] = Field(default_factory=dict)
    body: Any = None
    upload: Upload | None = None
    response: Response = Response()

    @property
    def multipart(self) -> bool:
        return bool(self.upload and self.upload.field)

    @property
    def content_type(self) -> str | None:
        given = (value for name, value in self.headers.items() if name.lower() == "content-type")
        return next(given, None)

    @property
    def is_form(self) -> bool:
        return self.multipart or (self.content_type or "").lower().startswith(_FORM)

    def placeholders(self, kind: str) -> set[str]:
        """The names of each `variable` or `slot` that the request uses."""
        texts = _strings([self.url, self.headers, self.body])
        return {found[kind] for text in texts for found in PLACEHOLDER.finditer(text)} - {None}

    def digest(self) -> str:
        """Of all that decides what is sent, but not of how the reply is read."""
        sent = self.model_dump(mode="json", exclude={"response"}, exclude_none=True)
        return sha256(json.dumps(sent, sort_keys=True).encode()).hexdigest()[:8]

    @model_validator(mode="after")
    def _can_be_sent(self) -> Self:
        for problem in self._problems():
            raise ValueError(problem)
        return self

    def _problems(self) -> Iterator[str]:
        slots, content_type = self.placeholders("slot"), self.content_type
        if not isinstance(self.body, dict | None) and (
            self.is_form or not isinstance(self.body, list)
        ):
            yield 'body must be a table, as in [body] and then resume = "{text}"'
        for text in _strings([self.url, self.headers, self.body]):
            if "${text}" in text or "{{text}}" in text:
                yield "write the case's text as {text}, with no $ and one pair of braces"
            if re.match(r'\s*\[?\s*\{\s*"', text) and "{text}" in text:
                yield "{text} cannot be pasted into JSON in a string. Write that JSON as a table"
        if not (slots & {"text", "file"} or self.multipart):
            yield 'nothing carries the case. Put "{text}" in [body], or give [upload] a field'
        if ("file" in slots or self.multipart) != (self.upload is not None):
            yield '[upload] needs a field or "{file}" in [body], and "{file}" needs [upload]'
        if self.method == "GET" and (self.body or self.upload):
            yield "a GET has no body. Put {text} in the query of the url, or use POST"
        if PLACEHOLDER.search(self.url.partition("?")[0]) or "#" in self.url:
            yield "url can have placeholders only in its query, after the ?, and cannot have a #"
        if content_type and self.multipart:
            yield "an upload sets its own Content-Type. Remove that header"
        if content_type and not (self.is_form or "json" in content_type.lower()):
            yield f"Content-Type must be a kind of JSON, or {_FORM}. For a file, use [upload]"
        for name, value in self.headers.items():
            if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
                yield "a header's name has no space or colon, and its value is one line of ASCII"
            if name.lower() in ("content-length", "transfer-encoding"):
                yield f"{name} is set for each call. Remove that header"
            if any(found["slot"] for found in PLACEHOLDER.finditer(value)):
                yield f"the header {name} can hold ${{NAME}}, but not a case's text"
        try:
            json.dumps(self.body, allow_nan=False)
        except (TypeError, ValueError):
            yield "body has a date, nan or inf, which JSON lacks. Put it in quotes"


def read_endpoint(path: str) -> EndpointFile:
    """The checked file. No message quotes a value, as a key may have been pasted into one."""
    if not path:
        raise InputError("Name the endpoint's file, as in --system endpoint:screener.toml.")
    try:
        return EndpointFile.model_validate(read_toml(Path(path).expanduser(), "endpoint"))
    except ValidationError as failure:
        errors = failure.errors()
    error = next((one for one in errors if one["type"] == "extra_forbidden"), errors[0])
    place = [str(part) for part in error["loc"]]
    problem = error["msg"].removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        tables: dict[str, type[StrictModel]] = {"upload": Upload, "response": Response}
        known = (tables[place[0]] if place[1:] else EndpointFile).model_fields
        hint = suggestion(place[-1], known) or f" The keys are {listing(known)}."
        raise InputError(f"{path}: {'.'.join(place)} is not a known key.{hint}")
    if error["type"] in ("model_type", "dict_type"):
        problem = f"write it as a table, under [{place[0]}]"
    raise InputError(": ".join(filter(None, [path, ".".join(place), problem])) + ".")


def filled(template: Any, value_of: Callable[[re.Match[str]], str]) -> Any:
    """The template with its placeholders filled in one pass, so a case's text is never expanded."""
    if isinstance(template, dict):
        return {key: filled(item, value_of) for key, item in template.items()}
    if isinstance(template, list):
        return [filled(item, value_of) for item in template]
    return PLACEHOLDER.sub(value_of, template) if isinstance(template, str) else template


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
