"""The pages under /saved. Every address names a path from the starting folder."""

import time
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import parse_qsl, urlencode

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from evenhand.errors import InputError
from evenhand.shell import shell_word
from evenhand.web.results import attachment, result_page
from evenhand.web.saved import results, trials
from evenhand.web.saved.files import kind_title, locate, search, stamp
from evenhand.web.site import page, redirect, site_of

_NOT_FILTERS = {"path", "at", "page", "words", "trial", "twin"}


def _folder(request: Request) -> Response:
    """Not a job: it reads little, and should not wait behind an audit."""
    start, query = site_of(request).folder, _query(request)
    folder = locate(start, query.get("path", "")).resolve()
    found, values = search(start, folder), _shared(request, query)
    now = f"{time.time_ns():x}"  # so that comparing again looks for the trials again
    return page(request, "saved.html", found=found, now=now, **values)


async def _result(request: Request) -> Response:
    site, query = site_of(request), _query(request)
    name = _file(request, query, "path")
    job = (results.opened, site.folder, name, stamp(site.folder / name))
    shown, runs = await site.work.result("Opening the result", *job)
    values = _shared(request, query) | {"runs": runs, "typed": shell_word(name)}
    return result_page(request, shown, "saved_result.html", **values)


async def _comparison(request: Request) -> Response:
    site, query = site_of(request), _query(request)
    names = _file(request, query, "before"), _file(request, query, "after")
    if names[0] == names[1]:
        raise InputError("You chose the same result twice. Go back and choose two.")
    stamps = " ".join([query.get("at", ""), *(stamp(site.folder / name) for name in names)])
    shown = await site.work.result("Comparing", results.compared, site.folder, names, stamps)
    typed = " ".join(map(shell_word, names))
    values = _shared(request, query) | {"runs": [], "typed": typed}
    return result_page(request, shown, "saved_result.html", **values)


async def _trials(request: Request) -> Response:
    """`at` holds a run that is under way at one reading, so that its pages agree."""
    site, query = site_of(request), _query(request)
    name = _file(request, query, "path")
    latest = stamp(site.folder / name)
    if "at" not in query:
        return redirect(request, _address("/trials", query, at=latest))
    run, title = (site.folder, name, query["at"]), "Reading the trials"
    if request.url.path.endswith(".csv"):
        written = await site.work.result(title, trials.exported, *run, patience=None)
        return attachment("trials.csv", written)
    filters = {key: value for key, value in query.items() if key not in _NOT_FILTERS}
    if "trial" in query:
        template, numbers = "saved_twins.html", (_number(query, "trial"), _number(query, "twin"))
        values = await site.work.result(title, trials.beside, *run, *numbers)
    else:
        template, wanted = "saved_trials.html", (query.get("words", ""), _number(query, "page"))
        values = await site.work.result(title, trials.listed, *run, filters, *wanted)
    more = _shared(request, query) | {"filters": filters, "changed": latest != query["at"]}
    return page(request, template, **values, **more)


def _query(request: Request) -> dict[str, str]:
    """Without empty values. A file's name need not be UTF-8."""
    return dict(parse_qsl(request.url.query, errors="surrogateescape"))


def _file(request: Request, query: Mapping[str, str], key: str) -> str:
    if not locate(site_of(request).folder, query.get(key, "")).is_file():
        raise InputError("Choose a result or a run under Saved work.")
    return query[key]


def _number(query: Mapping[str, str], key: str) -> int:
    text = query.get(key, "")
    return int(text) if text.isdecimal() and len(text) < 12 else 0


def _address(route: str, query: Mapping[str, Any] | None = None, /, **changes: Any) -> str:
    given = {key: value for key, value in {**(query or {}), **changes}.items() if value}
    return f"/saved{route}?{urlencode(given, errors='surrogateescape')}".removesuffix("?")


def _shared(request: Request, query: Mapping[str, str]) -> dict[str, Any]:
    path = PurePosixPath(query.get("path", ""))
    return {
        "query": query,
        "start": site_of(request).folder,
        "above": [
            (folder.name, "/".join(folder.parts)) for folder in reversed([path, *path.parents])
        ],
        "address": _address,
        "kind_title": kind_title,
    }


routes = [
    Route("/saved", _folder),
    Route("/saved/result", _result),
    Route("/saved/compare", _comparison),
    Route("/saved/trials", _trials),
    Route("/saved/trials.csv", _trials),
]
