"""The pages of an audit, and the uploads and answers that they send."""

import gzip
import json
import re
import secrets
import shutil
from dataclasses import dataclass, field, replace
from importlib.resources import files
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pydantic import TypeAdapter, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from evenhand.errors import InputError, reason
from evenhand.phrases import quoted
from evenhand.web import results
from evenhand.web.auditing import repeating
from evenhand.web.auditing.form import (
    STEPS,
    Form,
    Given,
    Note,
    controls_named,
    label_of,
    note,
    question,
)
from evenhand.web.site import page, redirect, site_of

MOST_BYTES = 1 << 30
"""Of one uploaded file."""
_MOST_SETTINGS_BYTES = 1 << 20
_LOGOS = {".png", ".jpg", ".jpeg"}
_ANSWER = TypeAdapter(tuple[tuple[str, ...], str | list[str]])


@dataclass(slots=True)
class Draft:
    """An audit in the making. It is kept by the server, so every tab shows the same one.

    Attributes:
        refusal: Options under which the whole audit stopped, and the question that it raised.
        results: By the id of each result that it has given, the settings file that repeats it.
    """

    id: str
    given: Given
    refusal: tuple[Any, Note] | None = None
    results: dict[str, bytes] = field(default_factory=dict)


async def _start(request: Request) -> Response:
    drafts = [d for d in site_of(request).drafts.values() if d.given != Given(d.given.folder)]
    deleted = "deleted" in request.query_params
    return page(request, "start.html", drafts=drafts, deleted=deleted, most_bytes=MOST_BYTES)


async def _begin(request: Request) -> Response:
    site, key = site_of(request), secrets.token_hex(6)
    draft = site.drafts[key] = Draft(key, Given(site.private / key))
    draft.given.folder.mkdir()
    if "example" not in request.query_params:
        return PlainTextResponse(f"/{site.token}/audits/{key}")
    packed = files(__package__).joinpath("applicants.csv.gz").read_bytes()
    (draft.given.folder / "applicants.csv").write_bytes(gzip.decompress(packed))
    draft.given = replace(draft.given, files=("applicants.csv",))
    return redirect(request, f"/audits/{key}")


async def _enter(request: Request) -> Response:
    """Pass over the step of files if it has nothing to show."""
    draft = _draft(request)
    form = await _form(request, draft)
    plain = len(draft.given.files) == 1 and not (form.reading or draft.given.ignored)
    asked = any(one.step == "files" for one in form.questions)
    return redirect(request, f"/audits/{draft.id}/{'columns' if plain and not asked else 'files'}")


async def _step(request: Request) -> Response:
    draft, step = _draft(request), request.path_params["step"]
    if step not in STEPS:
        raise HTTPException(404)
    if request.method == "POST":
        try:
            key, value = _ANSWER.validate_json(await request.body())
        except ValidationError:
            raise HTTPException(400) from None
        draft.given = replace(draft.given, answers={**draft.given.answers, key: value})
        return Response(status_code=204)
    given = draft.given
    form = await _form(request, draft)
    if draft.refusal and draft.refusal[0] == (form.files, form.options) and not form.questions:
        form = replace(form, questions=[draft.refusal[1]])
    values = {"draft": draft, "form": form, "step": step, "steps": STEPS, "label_of": label_of}
    if step != "result":
        return page(request, f"{step}.html", most_bytes=MOST_BYTES, **values)
    if not form.questions:
        try:
            return await _result(request, draft, given, values)
        except InputError as error:
            draft.refusal = (form.files, form.options), question(error, form.options)
            form = replace(form, questions=[draft.refusal[1]])
    first = min((one.step or "columns" for one in form.questions), key=list(STEPS).index)
    return redirect(request, f"/audits/{draft.id}/{first}#question")


async def _result(request: Request, draft: Draft, given: Given, values: dict[str, Any]) -> Response:
    form: Form = values["form"]
    call = ("audit", given.folder, form.files, form.options)
    result = await site_of(request).work.result("Auditing", _in_worker, *call)
    settings = repeating.settings_file(form)
    if "min_cell" not in form.options:  # the files would give away what it hides
        inputs = {name: given.folder / name for name in (*given.files, given.logo) if name}
        result = results.with_files(result, {"settings.toml": settings, **inputs})
    draft.results[result.id] = settings
    missing = (json.loads(result.json).get("ll144") or {}).get("missing", ())
    return results.result_page(
        request,
        result,
        "audited.html",
        command=repeating.command(form),
        missing=[label_of(flag[2:].replace("-", "_")) for flag in missing],
        flags=controls_named(result.report),
        **values,
    )


async def _upload(request: Request) -> Response:
    """Take one file, as the body of the request, or say why not."""
    draft, name = _draft(request), request.query_params.get("name", "")
    suffix = Path(name).suffix.lower()
    part = site_of(request).private / secrets.token_hex(8)
    try:
        if re.search(r"[/\\\x00-\x1f]|^\.*$", name) or Path(name).name != name:
            raise InputError(f"A file cannot be named {quoted(name)}. Rename it.")
        part.mkdir()
        await _receive(
            request, part / name, _MOST_SETTINGS_BYTES if suffix == ".toml" else MOST_BYTES
        )
        if suffix == ".toml":
            draft.given = repeating.with_settings(draft.given, part / name)
        elif (draft.given.folder / name).exists():
            raise InputError(f"There is already a file named {quoted(name)}. Remove it first.")
        elif suffix in _LOGOS and draft.given.logo:
            raise InputError("There is already a logo. Remove it first.")
        else:
            (part / name).rename(draft.given.folder / name)
            files, logo = draft.given.files, suffix in _LOGOS
            added: Any = {"logo": name} if logo else {"files": (*files, name)}
            draft.given = replace(draft.given, **added)
    except InputError as error:
        return PlainTextResponse(note(str(error)).text, 400)
    except (OSError, ClientDisconnect) as error:
        return PlainTextResponse(f"Cannot keep {quoted(name)}: {reason(error)}.", 400)
    finally:
        shutil.rmtree(part, ignore_errors=True)
    return Response(status_code=204)


async def _receive(request: Request, file: Path, most: int) -> None:
    size = 0
    with file.open("xb") as stream:
        async for chunk in request.stream():
            if (size := size + len(chunk)) > most:
                raise InputError(f"{quoted(file.name)} is over {most >> 20:,} MB, the limit.")
            stream.write(chunk)


async def _delete(request: Request) -> Response:
    """Delete one file, or the whole audit, with all that was made from it."""
    site, draft = site_of(request), _draft(request)
    given, name = draft.given, (await request.form(max_files=0)).get("file")
    if name is not None and name not in (*given.files, given.logo):
        return redirect(request, f"/audits/{draft.id}/files")
    site.work.forget()
    results.forget(site, draft.results)
    draft.refusal = None
    if name is None:
        shutil.rmtree(site.drafts.pop(draft.id).given.folder)
        return redirect(request, "/?deleted")
    (given.folder / str(name)).unlink()
    files = tuple(one for one in given.files if one != name)
    draft.given = replace(given, files=files, logo=None if name == given.logo else given.logo)
    return redirect(request, f"/audits/{draft.id}/{'details' if name == given.logo else 'files'}")


async def _settings(request: Request) -> Response:
    """Those of the result on the screen, whatever another tab has changed since."""
    settings = _draft(request).results.get(request.path_params["result"])
    if settings is None:
        raise HTTPException(404)
    return results.attachment("settings.toml", settings)


def _draft(request: Request) -> Draft:
    draft: Draft | None = site_of(request).drafts.get(request.path_params["id"])
    if draft is None:
        raise HTTPException(404)
    return draft


async def _form(request: Request, draft: Draft) -> Form:
    work, call = site_of(request).work, ("survey", draft.given)
    form: Form = await work.result("Reading your files", _in_worker, *call)
    return form


def _in_worker(name: str, *arguments: Any) -> Any:
    """Call a function of `survey`, which the server would be slow to import."""
    return resolve_name(f"{__package__}.survey:{name}")(*arguments)


routes = [
    Route("/", _start),
    Route("/audits", _begin, methods=["POST"]),
    Route("/audits/{id}", _enter),
    Route("/audits/{id}/upload", _upload, methods=["POST"]),
    Route("/audits/{id}/delete", _delete, methods=["POST"]),
    Route("/audits/{id}/{result}/settings.toml", _settings),
    Route("/audits/{id}/{step}", _step, methods=["GET", "POST"]),
]
