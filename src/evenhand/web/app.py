"""The routes, and the pages for work in progress and for what went wrong."""

from importlib.resources import files

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from evenhand.errors import InputError
from evenhand.web import results
from evenhand.web.auditing import routes as auditing
from evenhand.web.guard import Guard
from evenhand.web.saved import pages as saved
from evenhand.web.site import Site, page, redirect, site_of
from evenhand.web.work import Unfinished

_GONE = "There is no such page. If it showed your files, they have been deleted."
_FAULT = (
    "This is a fault in Evenhand, and not in your files. The details are in the window where you "
    "started it."
)


def build(site: Site) -> ASGIApp:
    app = Starlette(
        routes=[
            *auditing.routes,
            *results.routes,
            *saved.routes,
            Route("/work/{id}", _job, methods=["GET", "POST"]),
            Route("/static/report.css", _report_style),
            Mount("/static", StaticFiles(packages=[("evenhand.web", "static")])),
        ],
        exception_handlers=dict.fromkeys(
            (Unfinished, InputError, HTTPException, Exception), _interruption
        ),
    )
    app.state.site = site
    return Guard(app, site.token, site.port)


async def _job(request: Request) -> Response:
    """How a job is doing; or, from its form, cancel it or let it start again."""
    work = site_of(request).work
    job = work.jobs.get(request.path_params["id"])
    if request.method != "POST":
        if job is None or job.ended:
            return JSONResponse({"done": True})
        return JSONResponse({"done": False, "stage": job.stage, "seconds": job.seconds})
    form = await request.form(max_files=0)
    if job and "cancel" in form:
        work.cancel(job)
    elif job and job.cancelled:
        del work.jobs[job.id]
    return redirect(request, "/" + str(form.get("page", "")).removeprefix("/"))


async def _report_style(request: Request) -> Response:
    style = files("evenhand.report").joinpath("templates/report.css").read_bytes()
    return Response(style, media_type="text/css")


async def _interruption(request: Request, error: Exception) -> Response:
    if isinstance(error, Unfinished):
        return page(request, "working.html", 202, job=error.job, query=request.url.query)
    if isinstance(error, HTTPException):
        status, message = error.status_code, _GONE if error.status_code == 404 else error.detail
    else:
        status, message = (400, str(error)) if isinstance(error, InputError) else (500, _FAULT)
    return page(request, "problem.html", status, message=message)
