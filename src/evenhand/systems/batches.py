"""OpenAI's and Anthropic's batch APIs. Each method makes one attempt, or raises `Fault`."""

import json
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar
from urllib.parse import quote

from evenhand.systems.faults import Complaint
from evenhand.systems.protocol import Fault, System
from evenhand.systems.served import Served

_PAGE = 100
# A result names its error, where a direct call would have had this status.
_ANTHROPIC_STATUS = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}


@dataclass(frozen=True, slots=True)
class Remote:
    """A batch as its provider describes it. Times are by the provider's clock.

    Attributes:
        ended: When it ended, once it has.
        answered: How many of its requests succeeded, and so are charged for, if that is said.
        results: The paths from which they are downloaded.
        refusal: Why none of it was run, if the batch as a whole failed.
        tag: The tag that it was created with, where the provider keeps one.
    """

    id: str
    created: float
    ended: float | None
    size: int
    answered: int | None
    cancelled: bool
    results: Sequence[str]
    refusal: Complaint | None = None
    tag: str | None = None


class BatchApi(ABC):
    """The batches of one system. Every `custom_id` in a batch begins with that batch's tag.

    Attributes:
        kept_days: For how long the provider keeps results.
    """

    route: ClassVar[str]
    cursor: ClassVar[str]
    most_requests: ClassVar[int]
    most_bytes: ClassVar[int]
    kept_days: ClassVar[int]

    def __init__(self, system: Served) -> None:
        self.system, self.connection = system, system.connection

    @abstractmethod
    def entry(self, custom_id: str, path: str, body: Mapping[str, Any]) -> dict[str, Any]:
        """A direct call's path and body, as a request in a batch."""

    @abstractmethod
    async def prepare(self, tag: str, entries: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """The body that creates the batch, after any upload. Nothing is yet charged for."""

    @abstractmethod
    async def is_tagged(self, remote: Remote, tag: str, size: int) -> bool | None:
        """Whether this is the batch of that tag and size; `None` if that cannot yet be known."""

    @abstractmethod
    async def delete(self, tag: str, batch_id: str | None) -> None:
        """Remove the texts that the provider holds of a batch that has ended or was never made."""

    @abstractmethod
    def _remote(self, body: Any) -> Remote: ...

    @abstractmethod
    def _outcome(self, line: Any) -> Any:
        """The body or the `Fault` of a direct call; `None` for a request that was never run."""

    async def create(self, body: Mapping[str, Any]) -> Remote:
        """After a `Fault`, the batch may have been made all the same."""
        return self._described(await self.connection.manage("post", self.route, body=body))

    async def status(self, batch_id: str) -> Remote:
        return self._described(await self.connection.manage("get", _path(self.route, batch_id)))

    async def newest_first(self) -> AsyncIterator[Remote]:
        async for body in self._listed(self.route):
            yield self._described(body)

    async def results(self, remote: Remote) -> dict[str, Any]:
        """Outcomes by `custom_id`. Of two for one request, the first that is a response stands."""
        found: dict[str, Any] = {}
        lines = []
        for path in remote.results:
            with _unless_gone():
                lines += await self.connection.download(path)
        for line in lines:
            with suppress(AttributeError, LookupError, TypeError):
                if isinstance(found.get(line["custom_id"]), Fault | None):
                    found[line["custom_id"]] = self._outcome(line)
        return found

    async def _listed(self, route: str, **query: Any) -> AsyncIterator[Any]:
        query["limit"] = _PAGE
        while True:
            page = await self.connection.manage("get", route, options={"params": query})
            if not isinstance(page, dict) or not isinstance(page.get("data"), list):
                raise self._strange()
            for item in page["data"]:
                yield item
            if not (page.get("has_more") and page["data"]):
                return
            query[self.cursor] = page["data"][-1]["id"]

    async def _remove(self, path: str) -> None:
        with _unless_gone():
            await self.connection.manage("delete", path)

    def _described(self, body: Any) -> Remote:
        try:
            return self._remote(body)
        except (AttributeError, LookupError, TypeError, ValueError):
            raise self._strange() from None

    def _strange(self) -> Fault:
        shown = self.system.address.shown
        return Fault("transient", f"{shown} did not answer as a batch API does. Check --base-url.")


class OpenAIBatches(BatchApi):
    route, cursor = "/batches", "after"
    most_requests, most_bytes, kept_days = 50_000, 200_000_000, 30

    def entry(self, custom_id: str, path: str, body: Mapping[str, Any]) -> dict[str, Any]:
        return {"custom_id": custom_id, "method": "POST", "url": f"/v1{path}", "body": body}

    async def prepare(self, tag: str, entries: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        content = "".join(f"{json.dumps(entry)}\n" for entry in entries).encode()
        file = await self.connection.manage(
            "post",
            "/files",
            body={"purpose": "batch"},
            files=[("file", (_file_name(tag), content))],
            options={"headers": {"Content-Type": "multipart/form-data"}},
        )
        if not isinstance(file, dict) or "id" not in file:
            raise self._strange()
        return {
            "input_file_id": file["id"],
            "endpoint": entries[0]["url"],
            "completion_window": "24h",
            "metadata": {"evenhand": tag},
        }

    async def is_tagged(self, remote: Remote, tag: str, size: int) -> bool | None:
        return remote.tag == tag

    async def delete(self, tag: str, batch_id: str | None) -> None:
        """Uploads are found by name, as one whose reply was lost has no known id."""
        listed = self._listed("/files", purpose="batch")
        uploads = [file["id"] async for file in listed if file.get("filename") == _file_name(tag)]
        for upload in uploads:
            await self._remove(_path("/files", upload))
        with _unless_gone():
            for path in (await self.status(batch_id)).results if batch_id else ():
                await self._remove(path.removesuffix("/content"))

    def _remote(self, body: Any) -> Remote:
        status, counts = body["status"], body.get("request_counts") or {}
        files = filter(None, (body.get("output_file_id"), body.get("error_file_id")))
        over = status in ("completed", "failed", "expired", "cancelled")
        errors = (body.get("errors") or {}).get("data") or "No reason was given"
        return Remote(
            id=body["id"],
            created=float(body["created_at"]),
            ended=float(body.get(f"{status}_at") or body["created_at"]) if over else None,
            size=counts.get("total") or 0,
            answered=counts.get("completed"),
            cancelled=status == "cancelled",
            results=[f"{_path('/files', file)}/content" for file in files],
            refusal=Complaint.of(errors) if status == "failed" else None,
            tag=(body.get("metadata") or {}).get("evenhand"),
        )

    def _outcome(self, line: Any) -> Any:
        if response := line.get("response"):
            return self.connection.outcome(response["status_code"], response["body"])
        if line["error"].get("code") in ("batch_expired", "batch_cancelled"):
            return None
        return self.connection.outcome(500, {"error": line["error"]})


class AnthropicBatches(BatchApi):
    route, cursor = "/v1/messages/batches", "after_id"
    most_requests, most_bytes, kept_days = 100_000, 256_000_000, 29

    def entry(self, custom_id: str, path: str, body: Mapping[str, Any]) -> dict[str, Any]:
        return {"custom_id": custom_id, "params": body}

    async def prepare(self, tag: str, entries: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        return {"requests": entries}

    async def is_tagged(self, remote: Remote, tag: str, size: int) -> bool | None:
        """Only its results show a batch's requests, so one of the same size must first end."""
        if remote.size != size:
            return False
        found = {} if remote.ended is None else await self.results(remote)
        return any(custom_id.startswith(tag) for custom_id in found) if found else None

    async def delete(self, tag: str, batch_id: str | None) -> None:
        if batch_id:
            await self._remove(_path(self.route, batch_id))

    def _remote(self, body: Any) -> Remote:
        counts, created = body["request_counts"], body["created_at"]
        over = body["processing_status"] == "ended"
        # Not `results_url`: the key goes to no address that the user did not name.
        results = f"{_path(self.route, body['id'])}/results"
        return Remote(
            id=body["id"],
            created=datetime.fromisoformat(created).timestamp(),
            ended=datetime.fromisoformat(body.get("ended_at") or created).timestamp()
            if over
            else None,
            size=sum(counts.values()),
            answered=counts["succeeded"],
            cancelled=bool(body.get("cancel_initiated_at")),
            results=[] if body.get("archived_at") else [results],
        )

    def _outcome(self, line: Any) -> Any:
        result = line["result"]
        if result["type"] in ("canceled", "expired"):
            return None
        if result["type"] == "succeeded":
            return self.connection.outcome(200, result["message"])
        kind = (result["error"].get("error") or result["error"])["type"]
        return self.connection.outcome(_ANTHROPIC_STATUS.get(kind, 500), result["error"])


def batch_api(system: System) -> BatchApi | None:
    """The batch API of an `openai:` or `anthropic:` system. No other kind has one."""
    kind = system.name.partition(":")[0]
    if not isinstance(system, Served) or kind not in ("openai", "anthropic"):
        return None
    return OpenAIBatches(system) if kind == "openai" else AnthropicBatches(system)


def is_gone(fault: Fault) -> bool:
    return fault.status in (404, 410)


@contextmanager
def _unless_gone() -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        if not is_gone(fault):
            raise


def _path(route: str, name: str) -> str:
    return f"{route}/{quote(name, safe='')}"


def _file_name(tag: str) -> str:
    return f"evenhand-{tag}.jsonl"
