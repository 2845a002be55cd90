"""Refuses requests without the token or from elsewhere, and adds the security headers.

The token is the first part of every path. A cookie would also be sent to any other program that
listens on 127.0.0.1, as browsers do not keep cookies apart by port.
"""

from dataclasses import dataclass
from secrets import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src data:; connect-src 'self'; form-action 'self'; frame-ancestors 'none'; "
    "base-uri 'none'",
    # With `no-referrer`, a browser would send the page's own forms with a null origin.
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


@dataclass(frozen=True, slots=True)
class Guard:
    app: ASGIApp
    token: str
    port: int

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(scope)
        app = PlainTextResponse(refusal, 403) if refusal else self.app
        await app({**scope, "root_path": f"/{self.token}"}, receive, send_guarded)

    def _refusal(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host, port = headers.get("host"), "" if self.port == 80 else f":{self.port}"
        given = scope["path"].removeprefix("/").partition("/")[0]
        if host not in {f"127.0.0.1{port}", f"localhost{port}"} or not compare_digest(
            given.encode(), self.token.encode()
        ):
            return "Open the whole address that `evenhand serve` printed. It is new at each start."
        own = f"http://{host}"
        if scope["method"] not in {"GET", "HEAD"} and (
            headers.get("origin", own) != own
            or headers.get("sec-fetch-site", "none") not in {"same-origin", "none"}
        ):
            return "Evenhand takes forms only from its own pages."
        return None
