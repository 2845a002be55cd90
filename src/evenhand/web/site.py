"""What one running server holds, and how its handlers answer with a page."""

import secrets
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse

from evenhand import phrases
from evenhand.web.work import Work


@dataclass(slots=True)
class Site:
    """One server's state.

    Attributes:
        folder: Where it was started. Nothing outside it is read, and nothing in it is written.
        private: A temporary folder that only this user can open, and that is deleted at exit.
        results: Each result that has been shown, by its id, for its downloads.
        drafts: Each audit in the making, by its id.
    """

    folder: Path
    private: Path
    port: int
    token: str = field(default_factory=lambda: secrets.token_urlsafe(24))
    results: dict[str, Any] = field(default_factory=dict)
    drafts: dict[str, Any] = field(default_factory=dict)
    work: Work = field(init=False)

    def __post_init__(self) -> None:
        self.work = Work(self.private)

    @property
    def address(self) -> str:
        return f"http://127.0.0.1:{self.port}/{self.token}/"


def site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


def page(request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    """Render a template. It also gets `root`, with which every link starts, and its own `path`."""
    root = f"/{site_of(request).token}"
    path = request.scope["path"].removeprefix(root)
    text = _templates().get_template(template).render(root=root, path=path, **values)
    return HTMLResponse(text.encode(errors="backslashreplace"), status)


def redirect(request: Request, path: str) -> RedirectResponse:
    """Answer a form with a page to get, so that Reload and Back do not send it again."""
    return RedirectResponse(f"/{site_of(request).token}{path}", 303)


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("evenhand.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    shared = (phrases.amount, phrases.counted, phrases.isolated, phrases.listing, phrases.percent)
    environment.filters.update({function.__name__: function for function in shared})
    return environment
