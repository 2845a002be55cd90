"""A server's address, and one attempt over HTTP: no retry, no redirect, and no key in the reply."""

import asyncio
import json
import os
import re
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from ipaddress import ip_address
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import parse_qsl, urlsplit

from evenhand.errors import InputError
from evenhand.systems.faults import fault_for
from evenhand.systems.protocol import LARGEST_REPLY, TOO_LARGE, Fault

if TYPE_CHECKING:
    import httpx2

# The SDKs add headers from the environment, which were meant for the provider alone.
_HEADERS_FOR_ANY_HOST = frozenset(
    {"accept", "accept-encoding", "anthropic-version", "connection", "content-length"}
    | {"content-type", "host", "user-agent"}
)
# A placeholder such as "1" or "none" is no secret, and blanking it would change answers.
_SHORTEST_SECRET = 8
SECRET_NAME = re.compile(r"key|token|secret|sig|code|auth|pass|cookie", re.IGNORECASE)
_CREDENTIALS = ("authorization", "x-amz-security-token")
_BATCH_RESULTS = ("/content", "/results")
_SDK_HOMES = ("api.openai.com", "api.anthropic.com")


@dataclass(frozen=True, slots=True, repr=False)
class Address:
    """Where a server is, and the one key that may be sent to it.

    Attributes:
        key_variable: The environment variable that holds its key. `None` sends no key.
        official: Whether this is the provider's own address.
        timeout: Seconds allowed for one call, from start to finish.
    """

    url: str
    key_variable: str | None
    timeout: float
    official: bool = False

    def __post_init__(self) -> None:
        # These messages do not quote what they refuse, which may hold a key.
        try:
            parts = urlsplit(self.url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or not self.url.isprintable() or " " in self.url:
            raise InputError("A server's address must look like http://HOST:PORT/PATH or https://…")
        if "@" in parts.netloc:
            raise InputError(
                "A server's address cannot hold a user name or password. Put the key in an "
                "environment variable, and name that with --api-key-env."
            )
        name = self.key_variable
        if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name) and not os.getenv(name):
            raise InputError(
                "--api-key-env takes the name of an environment variable, such as MY_API_KEY, "
                "and not the key itself."
            )

    @property
    def shown(self) -> str:
        """The address without its query, which may hold a key."""
        return urlsplit(self.url)._replace(query="", fragment="").geturl()

    @property
    def is_loopback(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            return ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"

    def key(self) -> str | None:
        return None if self.key_variable is None else secret(self.key_variable, self.shown)

    def secrets_in_query(self) -> list[str]:
        query = urlsplit(self.url).query
        written = [pair.partition("=")[::2] for pair in query.split("&")]
        pairs = [*parse_qsl(query), *written]
        return [value for name, value in pairs if value and SECRET_NAME.search(name)]


def secret(variable: str, receiver: str) -> str:
    """The key in an environment variable, or a fatal `Fault`."""
    key = os.environ.get(variable, "").strip()
    if not key:
        raise Fault("fatal", f"Set {variable} to the API key for {receiver}.")
    if not (key.isascii() and key.isprintable()):
        raise Fault("fatal", f"{variable} holds characters that no API key has.")
    return key


class Connection:
    """Calls one server, through its official SDK if it has one.

    Attributes:
        key_headers: Where the key goes. In `authorization` it is a bearer token.
        sdk_signs: Whether the SDK finds the account's credentials and signs each call itself.
        place: Which account and region is called, where the environment decides that.
    """

    key_headers: tuple[str, ...] = ("authorization",)
    sdk_signs = False
    place: str | None = None

    def __init__(self, address: Address, sdk: str | None = None) -> None:
        self.address = address
        self.sdk_name = sdk
        self._loop: asyncio.AbstractEventLoop | None = None
        self._secrets: set[str] = set()
        self._variables: Collection[str] | None = None

    def client(self, sdk: Any, key: str | None, **options: Any) -> Any:
        """The SDK's client. Given no key or address, it would look for its own."""
        client = sdk.AsyncOpenAI if self.sdk_name == "openai" else sdk.AsyncAnthropic
        return client(api_key=key, base_url=self.address.url, **options)

    def keep_secret(self, *values: str) -> None:
        """Blank these in whatever comes back, however a server would write them."""
        for value in values:
            # "Bearer KEY" and "session=KEY; theme=dark" may be echoed in part.
            pieces = re.findall(r"(?:^\w+ |(?:^|; ?)[\w.-]+=)([^\s;]{8,})", value)
            self._secrets |= {value, *pieces}

    async def post(self, path: str, body: Any) -> Any:
        """The JSON of a successful response, or its text if it is not JSON. Else a `Fault`."""
        return await self._exchange(lambda: self._send(path, body))

    async def request(
        self, method: str, url: str, variables: Collection[str], **content: Any
    ) -> Any:
        """As `post`, with the user's own headers and any body that `httpx2` takes.

        `variables` are the values in them that came from the environment, and must not be stored.
        """
        self._variables = variables
        self.keep_secret(*variables)
        return await self._exchange(lambda: self._http.request(method, url, **content))

    async def manage(self, method: str, path: str, **content: Any) -> Any:
        """As `post`, for any method of the SDK's client and the arguments that it takes."""
        return await self._exchange(lambda: self._through_sdk(method, path, **content))

    async def download(self, path: str) -> list[Any]:
        """Each line of a batch's results that is JSON. The file may be of any size."""
        return cast("list[Any]", await self._exchange(lambda: self._through_sdk("get", path), True))

    def outcome(self, status: int, content: Any, headers: Mapping[str, str] | None = None) -> Any:
        """The content of a response, or the `Fault` that it amounts to."""
        if status < 300 and isinstance(content, dict) and content.get("error"):
            status = _status_within(content["error"])
        if status < 300:
            return content
        return fault_for(status, headers or {}, content, key_advice=self._key_advice())

    async def _exchange(
        self, send: Callable[[], Awaitable["httpx2.Response"]], lines: bool = False
    ) -> Any:
        self._open()
        try:
            async with asyncio.timeout(self.address.timeout):
                response = await send()
        except self._failures as error:
            outcome = self._unreachable(error)
            causes = (error, error.__cause__)
            outcome.billable = not any(isinstance(cause, self._unsent) for cause in causes)
        else:
            read = self._read_lines if lines and response.is_success else self._read
            outcome = self.outcome(response.status_code, read(response), response.headers)
        # Raised out here, so that it is not chained to an error that holds the request's headers.
        if isinstance(outcome, Fault):
            raise outcome
        return outcome

    async def peek(self, url: str) -> dict[str, Any]:
        """A JSON object that describes the server, or an empty one if there is none to be had."""
        try:
            self._open()
        except Fault:
            return {}
        try:
            async with asyncio.timeout(min(self.address.timeout, 10)):
                response = await self._http.get(url)
        except self._failures:
            return {}
        content = self._read(response)
        return content if response.is_success and isinstance(content, dict) else {}

    async def close(self) -> None:
        loop, self._loop = self._loop, None
        if loop is asyncio.get_running_loop():
            await self._http.aclose()

    def _open(self) -> None:
        """Connections belong to one event loop, so another loop gets new ones."""
        if self._loop is (loop := asyncio.get_running_loop()):
            return
        import httpx2

        self._key = self.address.key()
        self.keep_secret(*filter(None, [self._key]), *self.address.secrets_in_query())
        self._http: httpx2.AsyncClient = httpx2.AsyncClient(
            follow_redirects=False,
            timeout=None,
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
            trust_env=not self.address.is_loopback,
            event_hooks={"request": [self._authorize], "response": [_read_within_limit]},
        )
        self._failures: tuple[type[Exception], ...] = (OSError, httpx2.HTTPError)
        self._unsent = (httpx2.ConnectError, httpx2.ProxyError)
        self._response_type = httpx2.Response
        if self.sdk_name:
            self._sdk = import_module(self.sdk_name)
            key = None if self.sdk_signs else "set-by-authorize"
            options = {"max_retries": 0, "timeout": None, "http_client": self._http}
            self._client = self.client(self._sdk, key, **options)
            self._failures += (self._sdk.APIConnectionError,)
        self._loop = loop

    async def _authorize(self, request: "httpx2.Request") -> None:
        headers = request.headers
        if self.sdk_signs:
            self.keep_secret(*(headers[name] for name in headers if name in _CREDENTIALS))
            return
        if self.sdk_name and not (self.address.official and request.url.host in _SDK_HOMES):
            for name in set(headers) - _HEADERS_FOR_ANY_HOST:
                del headers[name]
        for name in self.key_headers if self._key else ():
            headers[name] = f"Bearer {self._key}" if name == "authorization" else f"{self._key}"

    def _key_advice(self) -> str:
        if self.address.key_variable:
            return f"Check the key in {self.address.key_variable}"
        if self.sdk_signs:
            return "Check the cloud account's credentials, and its access to the model"
        if self._variables is not None:
            return "Check the headers in the endpoint's file"
        return "No key was sent: name the variable that holds one with --api-key-env"

    async def _send(self, path: str, body: Any) -> "httpx2.Response":
        if not self.sdk_name:
            return await self._http.post(self.address.url + path, json=body)
        # The SDKs' typed methods spend more time converting a call than sending it.
        return await self._through_sdk("post", path, body=body)

    async def _through_sdk(self, method: str, path: str, **content: Any) -> "httpx2.Response":
        try:
            send = getattr(self._client, method)
            response = await send(path, cast_to=self._response_type, **content)
        except self._sdk.APIStatusError as error:
            response = error.response
        return cast("httpx2.Response", response)

    def _read(self, response: "httpx2.Response") -> Any:
        try:
            content = json.loads(response.content, parse_constant=str)
        except (ValueError, RecursionError):
            content = response.text
        return self._blanked(content, _SHORTEST_SECRET if response.is_success else 4)

    def _read_lines(self, response: "httpx2.Response") -> list[Any]:
        lines = []
        for line in response.content.splitlines():
            with suppress(ValueError, RecursionError):
                lines.append(self._blanked(json.loads(line, parse_constant=str), _SHORTEST_SECRET))
        return lines

    def _blanked(self, content: Any, shortest: int) -> Any:
        secrets = frozenset(secret for secret in self._secrets if len(secret) >= shortest)
        words = frozenset(word for word in self._variables or () if 4 <= len(word) < shortest)
        return _without(_spellings(secrets, words), content) if secrets or words else content

    def _unreachable(self, error: BaseException) -> Fault:
        where = self.address.shown
        if isinstance(error, TimeoutError):
            seconds = self.address.timeout
            return Fault("transient", f"{where} did not answer in {seconds:g} s. See --timeout.")
        cause = error.__cause__ or error
        if isinstance(cause, _TooLargeError):
            return Fault("rejected", TOO_LARGE)
        reason = self._blanked(str(cause) or type(cause).__name__, 4).rstrip(".")
        if "certificate" in reason.lower() or "WRONG_VERSION_NUMBER" in reason:
            return Fault("fatal", f"No secure connection can be made to {where}: {reason}.")
        return Fault("transient", f"The connection to {where} failed: {reason}.")


class _TooLargeError(OSError):
    pass


async def _read_within_limit(response: "httpx2.Response") -> None:
    """Read the body before the client or an SDK does, which would read any amount."""
    if response.request.method == "GET" and response.url.path.endswith(_BATCH_RESULTS):
        return
    content = bytearray()
    async for chunk in response.aiter_bytes():
        content += chunk
        if len(content) > LARGEST_REPLY:
            raise _TooLargeError
    response._content = bytes(content)


def _status_within(error: Any) -> int:
    """Ollama and some gateways report a failure in the body of a 200."""
    code = error.get("code") if isinstance(error, dict) else None
    return code if isinstance(code, int) and 400 <= code < 600 else 500


@lru_cache(maxsize=16)
def _spellings(secrets: frozenset[str], words: frozenset[str]) -> re.Pattern[str]:
    """Matches each secret, with any of its punctuation escaped as in JSON, a URL or HTML.

    `words` are short, so they match only whole: "prod" is not in "product".
    """

    def spelled(sign: str) -> str:
        if sign.isalnum():
            return sign
        code, plain = f"(?i:{ord(sign):02x})", "[ +]" if sign == " " else re.escape(sign)
        return rf"(?:%(?:25)?{code}|\\{{1,2}}u00{code}|&#?\w{{2,6}};|\\{{0,3}}{plain})"

    longest_first = sorted(secrets, key=len, reverse=True)  # One may hold another.
    patterns = ["".join(map(spelled, secret)) for secret in longest_first]
    patterns += [rf"(?<!\w){''.join(map(spelled, word))}(?!\w)" for word in sorted(words)]
    return re.compile("|".join(patterns))


def _without(secrets: re.Pattern[str], content: Any) -> Any:
    if isinstance(content, str):
        return secrets.sub("[key]", content)
    if isinstance(content, list):
        return [_without(secrets, item) for item in content]
    if isinstance(content, dict):
        return {_without(secrets, key): _without(secrets, item) for key, item in content.items()}
    return "[key]" if type(content) is int and secrets.fullmatch(str(content)) else content
