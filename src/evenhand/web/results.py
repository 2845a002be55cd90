"""Showing any result within a page, and its downloads."""

import hashlib
import shutil
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING, Any, NamedTuple

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from evenhand.audits import audit_of
from evenhand.web.site import Site, page, site_of
from evenhand.web.work import progress

if TYPE_CHECKING:
    from evenhand.report.result import Result


_DOWNLOADS = "downloads"


class Download(NamedTuple):
    file: str
    title: str
    about: str
    layout: str | None = None


@dataclass(frozen=True, slots=True)
class Shown:
    """A result as plain data, so that the server itself imports nothing numerical.

    Attributes:
        report: The HTML of the report's body, in which users' text is already escaped.
        beside: The files that go beside the evidence folder in its zip, by name.
    """

    id: str
    kind: str
    title: str
    downloads: list[Download] = field(repr=False)
    report: str = field(repr=False)
    json: bytes = field(repr=False)
    beside: Mapping[str, Path | bytes] = field(default_factory=dict)


def shown(result: "Result") -> Shown:
    """Within a job: render a result for `result_page`."""
    from evenhand.report.html import to_html
    from evenhand.report.saving import to_json

    progress("Drawing the report")
    document, stored = result.document(), to_json(result)
    body = to_html(document).partition("<main>")[2].rpartition("</main>")[0]
    key = hashlib.sha256(stored).hexdigest()[:20]
    return Shown(key, result.kind, document.title, _downloads(result), body, stored)


def result_page(
    request: Request, result: Shown, template: str = "result.html", /, **values: Any
) -> Response:
    """The report under its downloads. Another `template` extends `result.html`."""
    site_of(request).results[result.id] = result
    return page(request, template, result=result, **values)


def with_files(result: Shown, beside: Mapping[str, Path | bytes]) -> Shown:
    """The result, with files in its zip where `verify` looks for its inputs."""
    *others, evidence = result.downloads
    evidence = evidence._replace(about="To verify. Holds your data files (zip)")
    key = hashlib.sha256(repr((result.id, beside)).encode()).hexdigest()[:20]
    return replace(result, id=key, downloads=[*others, evidence], beside=beside)


def forget(site: Site, results: Iterable[str]) -> None:
    """Drop these results, and every download that has been written. Call `Work.forget` first."""
    for key in results:
        site.results.pop(key, None)
    shutil.rmtree(site.private / _DOWNLOADS, ignore_errors=True)


def attachment(name: str, content: bytes) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, headers=headers, media_type="application/octet-stream")


async def _download(request: Request) -> Response:
    site, name = site_of(request), request.path_params["name"]
    result = site.results.get(request.path_params["id"])
    offered = {download.file: download for download in result.downloads} if result else {}
    if name not in offered:
        raise HTTPException(404)
    title = f"Writing {name}"
    call = (result, offered[name], site.private / _DOWNLOADS)
    return FileResponse(
        await site.work.result(title, _written, *call, patience=None), filename=name
    )


def _downloads(result: "Result") -> list[Download]:
    suffix, form = ("pdf", "PDF") if find_spec("typst") else ("html", "web page")
    layouts = audit_of(result.kind).layouts
    found = []
    if "public" in layouts and result.manifest.settings.get("standard"):
        about = f"To publish under Local Law 144 ({form})"
        found.append(Download(f"summary.{suffix}", "Public summary", about, "public"))
    if "memo" in layouts:
        found.append(Download(f"memo.{suffix}", "Memo", f"Four pages at most ({form})", "memo"))
    return [
        *found,
        Download(f"report.{suffix}", "Full report", f"Every table and method ({form})", "full"),
        Download("workbook.xlsx", "Workbook", "The unrounded figures (Excel)", "full"),
        Download("evidence.zip", "Evidence folder", "For someone else to verify (zip)"),
    ]


def _written(held: Shown, download: Download, within: Path) -> Path:
    from evenhand.report.options import ReportOptions
    from evenhand.report.result import presented
    from evenhand.report.saving import save

    result = audit_of(held.kind).result.model_validate_json(held.json)
    result = presented(result, ReportOptions.resolve({"layout": download.layout}))
    within.mkdir(exist_ok=True)
    target = Path(mkdtemp(dir=within), download.file)
    if target.suffix != ".zip":
        return save(result, target)
    save(result, folder := target.with_suffix(""))
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for file in sorted(folder.rglob("*")):
            archive.write(file, file.relative_to(target.parent))
        for name, content in held.beside.items():
            if isinstance(content, bytes):
                archive.writestr(name, content)
            else:
                archive.write(content, name)
    return target


routes = [Route("/results/{id}/{name}", _download)]
