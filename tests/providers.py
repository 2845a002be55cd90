"""A provider on loopback with OpenAI's and Anthropic's APIs, which bills each request it runs."""

import json
import re
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.parser import BytesParser
from itertools import count
from urllib.parse import parse_qsl, urlsplit

from tests.servers import Handler, ScriptedServer, Step, chat, error, message, response

_ERROR_TYPES = {400: "invalid_request_error", 402: "billing_error", 500: "api_error"}


def formatted(path, text):
    """A reply with this text, in the format of the route."""
    return {"completions": chat, "responses": response, "messages": message}[path.split("/")[-1]](
        text
    )


def scored(path, body):
    """A score that depends on the prompt alone, so a reply given to the wrong call shows."""
    prompt = json.dumps(body.get("messages") or body["input"])
    return formatted(path, json.dumps({"score": sum(prompt.encode()) % 100}))


@dataclass
class Held:
    id: str
    requests: list  # of custom_id, path and body
    created: float
    metadata: dict | None = None
    ending: str | None = None
    errors: list | None = None
    outcomes: list = field(default_factory=list)  # of custom_id and a Step, or None if not run
    polls: int = 0
    archived: bool = False


class Provider(ScriptedServer):
    """A batch is run and billed when it is made, and is seen to end after `polls` looks at it.

    Attributes:
        answer: From a request's path and body to a `Step`.
        bill: How often each body was charged for. `direct` counts those sent outside a batch.
        endings: For each next batch, how it ends and how many of its requests are run first.
        mishaps: By the name of a route's method, a function for each next request to it. It is
            given a function that does the work, and returns the response.
        garble: Edits the lines of a file of results.
        queue: The most requests that OpenAI lets the account have waiting.
    """

    def __init__(self, answer=scored):
        super().__init__()
        self.RequestHandlerClass = _Handler
        self.answer, self.garble = answer, reversed
        self.bill, self.direct, self.sizes = Counter(), 0, []
        self.batches, self.files, self.numbers = {}, {}, count()
        self.endings, self.mishaps = [], defaultdict(list)
        self.polls, self.page, self.queue = 0, 2, 10**9

    def run(self, path, body):
        step = self.answer(path, body)
        self.bill[json.dumps(body, sort_keys=True)] += step.status == 200
        return step

    def hold(self, requests, metadata=None):
        ids = [custom_id for custom_id, *_ in requests]
        assert len(set(ids)) == len(ids)
        assert all(re.fullmatch(r"[\w-]{1,64}", custom_id) for custom_id in ids)
        batch = Held(f"batch_{next(self.numbers)}", requests, time.time(), metadata)
        batch.ending, run = self.endings.pop(0) if self.endings else ("completed", len(requests))
        waiting = sum(len(b.outcomes) for b in self.batches.values() if not self.ended(b))
        if waiting + len(requests) > self.queue:
            batch.ending = "failed"
            batch.errors = [{"code": "token_limit_exceeded", "message": "Enqueued token limit"}]
        elif batch.ending == "failed":
            batch.errors = [{"code": "model_not_found", "message": "The model is not supported."}]
        else:
            self.sizes.append(len(requests))
            batch.outcomes = [
                (custom_id, self.run(path, body) if at < run else None)
                for at, (custom_id, path, body) in enumerate(requests)
            ]
        self.batches[batch.id] = batch
        return batch

    def ended(self, batch):
        return batch.polls > self.polls

    def listed(self, items, after):
        items = items[::-1]
        if after:
            items = items[[item["id"] for item in items].index(after) + 1 :]
        return Step({"data": items[: self.page], "has_more": len(items) > self.page})

    def lines(self, lines):
        written = (json.dumps(line, ensure_ascii=False) + "\n" for line in self.garble(lines))
        return "".join(written).encode()

    def call(self, request, path):
        self.direct += 1
        return self.run(path, json.loads(request.content))

    def upload(self, request):
        head = f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode()
        parts = BytesParser().parsebytes(head + request.content).get_payload()
        form = {part.get_param("name", header="content-disposition"): part for part in parts}
        assert form["purpose"].get_payload() == "batch"
        name = f"file-{next(self.numbers)}"
        self.files[name] = form["file"].get_filename(), form["file"].get_payload(decode=True)
        return Step({"id": name})

    def list_files(self, request):
        files = [{"id": name, "filename": file[0]} for name, file in self.files.items()]
        return self.listed(files, request.query.get("after"))

    def download(self, request, name):
        return Step(self.files[name][1])

    def delete_file(self, request, name):
        del self.files[name]
        return Step({"id": name, "deleted": True})

    def create(self, request):
        body = json.loads(request.content)
        if "requests" in body:
            path = "/v1/messages"
            batch = self.hold([(one["custom_id"], path, one["params"]) for one in body["requests"]])
        else:
            lines = list(map(json.loads, self.files[body["input_file_id"]][1].splitlines()))
            assert {(line["method"], line["url"]) for line in lines} == {("POST", body["endpoint"])}
            assert body["completion_window"] == "24h"
            requests = [(line["custom_id"], line["url"], line["body"]) for line in lines]
            batch = self.hold(requests, body["metadata"])
        return Step(self.described(request, batch))

    def list_batches(self, request):
        after = request.query.get("after_id" if request.anthropic else "after")
        for batch in self.batches.values():
            batch.polls += 1
        return self.listed([self.described(request, b) for b in self.batches.values()], after)

    def status(self, request, name):
        self.batches[name].polls += 1
        return Step(self.described(request, self.batches[name]))

    def delete_batch(self, request, name):
        assert self.ended(self.batches.pop(name))
        return Step({"id": name, "type": "message_batch_deleted"})

    def results(self, request, name):
        batch, lines = self.batches[name], []
        for custom_id, step in batch.outcomes:
            if step is None:
                result = {"type": "expired" if batch.ending == "expired" else "canceled"}
            elif step.status == 200:
                result = {"type": "succeeded", "message": step.body}
            else:
                said = {"type": _ERROR_TYPES[step.status], "message": step.body["error"]["message"]}
                result = {"type": "errored", "error": {"type": "error", "error": said}}
            lines.append({"custom_id": custom_id, "result": result})
        return Step(self.lines(lines))

    def described(self, request, batch):
        ended, size = self.ended(batch), len(batch.requests)
        good = sum(bool(step and step.status == 200) for _, step in batch.outcomes) if ended else 0
        if request.anthropic:
            when = datetime.fromtimestamp(batch.created, UTC).isoformat().replace("+00:00", "Z")
            return {
                "id": batch.id,
                "created_at": when,
                "ended_at": when if ended else None,
                "archived_at": when if batch.archived else None,
                "cancel_initiated_at": when if batch.ending == "cancelled" else None,
                "processing_status": "ended" if ended else "in_progress",
                "request_counts": {"succeeded": good, "processing": size - good},
            }
        body = {
            "id": batch.id,
            "created_at": int(batch.created),
            "status": batch.ending if ended else "in_progress",
            "metadata": batch.metadata,
            "errors": batch.errors and {"data": batch.errors},
            "request_counts": {"total": size, "completed": good},
        }
        return body | (self.result_files(batch) if ended else {})

    def result_files(self, batch):
        files = defaultdict(list)
        for custom_id, step in batch.outcomes:
            files["output" if step and step.status == 200 else "error"].append(
                {
                    "custom_id": custom_id,
                    "response": step and {"status_code": step.status, "body": step.body},
                    "error": None if step else {"code": f"batch_{batch.ending}", "message": ""},
                }
            )
        if not batch.archived:
            batch.archived = True  # They are written once, and stay gone when deleted.
            self.files |= {f"{batch.id}-{k}": (k, self.lines(lines)) for k, lines in files.items()}
        return {f"{kind}_file_id": f"{batch.id}-{kind}" for kind in files}


_ROUTES = {
    "POST (/v1/(?:chat/completions|responses|messages))": "call",
    "POST /v1/files": "upload",
    "GET /v1/files": "list_files",
    "GET /v1/files/(.+)/content": "download",
    "DELETE /v1/files/(.+)": "delete_file",
    "POST /v1(?:/messages)?/batches": "create",
    "GET /v1(?:/messages)?/batches": "list_batches",
    "GET /v1/messages/batches/(.+)/results": "results",
    "GET /v1(?:/messages)?/batches/(.+)": "status",
    "DELETE /v1/messages/batches/(.+)": "delete_batch",
}


class _Handler(Handler):
    def do_GET(self):
        length = int(self.headers.get("content-length", 0))
        self.content, address = self.rfile.read(length), urlsplit(self.path)
        if len(self.content) < length:
            raise ConnectionError
        self.query, self.anthropic = dict(parse_qsl(address.query)), "/messages" in address.path
        with self.server.lock:
            step = self.routed(f"{self.command} {address.path}")
        time.sleep(step.delay)
        self.send(step)

    do_POST = do_DELETE = do_GET

    def routed(self, line):
        for pattern, name in _ROUTES.items():
            if found := re.fullmatch(pattern, line):

                def work(name=name, found=found):
                    known = self.server.files.keys() | self.server.batches.keys()
                    if name != "call" and not known.issuperset(found.groups()):
                        return error(404, "No such object.")
                    return getattr(self.server, name)(self, *found.groups())

                mishaps = self.server.mishaps[name]
                return mishaps.pop(0)(work) if mishaps else work()
        return error(404)
