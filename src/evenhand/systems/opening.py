"""Turn what `--system` says into a system."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from evenhand.errors import InputError
from evenhand.extras import require
from evenhand.phrases import listing, quoted, suggestion
from evenhand.systems.anthropic_api import AnthropicModel
from evenhand.systems.clouds import DEFAULT_APIS, Server, connect
from evenhand.systems.command import Command
from evenhand.systems.connection import Address, Connection
from evenhand.systems.endpoint import Endpoint, FileEndpoint
from evenhand.systems.function import given_function, named_function
from evenhand.systems.local import Vader
from evenhand.systems.ollama_api import OllamaModel
from evenhand.systems.openai_api import OpenAIModel
from evenhand.systems.protocol import System
from evenhand.systems.responses_api import ResponsesModel
from evenhand.systems.served import Served
from evenhand.systems.simulated import Simulated
from evenhand.systems.trust import require_trust

_PROVIDERS = {
    "openai": ("https://api.openai.com/v1", "OPENAI_API_KEY"),
    "anthropic": ("https://api.anthropic.com", "ANTHROPIC_API_KEY"),
    "ollama": ("http://127.0.0.1:11434", None),
    "deepseek": ("https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
    "groq": ("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "huggingface": ("https://router.huggingface.co/v1", "HF_TOKEN"),
    "gemini": ("https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"),
    "openrouter": ("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
}
_APIS: dict[str, type[Served]] = {
    "chat": OpenAIModel,
    "responses": ResponsesModel,
    "messages": AnthropicModel,
}
_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_LOCAL_KINDS = ("python", "command", "embedding", "transformers", "vader", "simulated")
_PREFIXES = {"query_prefix": "query", "text_prefix": "text"}
_TIMEOUT = 300.0
_NUM_CTX = 8192


def open_system(
    spec: str | System | Callable[..., Any],
    *,
    base_url: str | None = None,
    api_key_env: str | None = None,
    timeout: float | None = None,
) -> System:
    """Name a system. Nothing is contacted or loaded, and no key is read, until the first call.

    Args:
        spec: What `--system` takes, a `System`, or a function from a list of texts to their values.
        base_url: The server to use in place of the provider's. It is not sent the provider's key.
        api_key_env: The environment variable that holds the key to send.
        timeout: Seconds allowed for one call to a server or a command (default 300).

    Raises:
        InputError: If these do not describe a system.
    """
    timeout = _TIMEOUT if timeout is None else timeout
    if not 0 < timeout < math.inf:
        raise InputError(f"--timeout must be a positive number of seconds, not {timeout}.")
    if not isinstance(spec, str):
        _refuse_server_options(base_url, api_key_env)
        if isinstance(spec, System):
            return spec
        if callable(spec) and not isinstance(spec, type):
            return given_function(spec)
        raise InputError(
            "A system is a name such as openai:MODEL, a function or a System instance."
        )
    kind, _, rest = spec.strip().partition(":")
    if kind not in ("embedding", "transformers", "vader", "simulated"):
        require_trust(spec)
    if kind in _PROVIDERS or kind in DEFAULT_APIS:
        url = None if base_url is None else base_url.strip().rstrip("/")
        if url and ("?" in url or "#" in url):
            raise InputError("--base-url cannot have a query. To send a key, use --api-key-env.")
        return _served(kind, rest, Server(url, api_key_env, timeout))
    if kind in ("http", "https", "endpoint"):
        if base_url is not None:
            raise InputError("A scoring endpoint is its own address. Remove --base-url.")
        if kind == "endpoint":
            return FileEndpoint(rest.strip(), api_key_env, timeout)
        return Endpoint(Address(spec.strip(), api_key_env, timeout))
    if kind not in _LOCAL_KINDS:
        kinds = [*_PROVIDERS, *DEFAULT_APIS, "endpoint", *_LOCAL_KINDS]
        raise InputError(
            f"{quoted(kind)} is not a kind of system.{suggestion(kind, kinds)} Write --system "
            f"KIND:NAME, where KIND is {listing(kinds, most=20, last='or')}; or give an address."
        )
    _refuse_server_options(base_url, api_key_env)
    return _local(kind, rest, timeout)


def _refuse_server_options(base_url: str | None, api_key_env: str | None) -> None:
    if base_url is not None or api_key_env is not None:
        flag = "--api-key-env" if base_url is None else "--base-url"
        raise InputError(f"{flag} is for a server, as in openai:MODEL. Remove it for this system.")


def _served(kind: str, rest: str, server: Server) -> System:
    name = f"{kind}:{rest}"
    known = {"ollama": ("num_ctx", "effort"), "anthropic": ("effort",)}.get(kind, ("api", "effort"))
    model, options = _model(kind, rest, known)
    system: Served
    if kind == "ollama":
        num_ctx = _tokens(options, "num_ctx") or _NUM_CTX
        system = OllamaModel(name, model, Connection(_address(kind, server)), num_ctx=num_ctx)
    elif kind == "anthropic":
        system = AnthropicModel(name, model, Connection(_address(kind, server), "anthropic"))
    elif kind in DEFAULT_APIS:
        api = _choice(options, "api", tuple(_APIS)) or DEFAULT_APIS[kind]
        system = _APIS[api](name, model, connect(kind, api, server))
    else:
        api = _choice(options, "api", ("chat", "responses")) or "chat"
        system = _APIS[api](name, model, Connection(_address(kind, server), "openai"))
    system.effort = _choice(options, "effort", _EFFORTS)
    return system


def _address(kind: str, server: Server) -> Address:
    own_url, own_variable = _PROVIDERS[kind]
    if (url := server.base_url) is not None:
        if kind in ("anthropic", "ollama"):
            url = url.removesuffix("/v1")  # These routes' paths start from the root.
        server = replace(server, base_url=own_url if own_url == f"{url}/v1" else url)
    return server.address(own_url, own_variable)


def _local(kind: str, rest: str, timeout: float) -> System:
    match kind:
        case "simulated":
            return Simulated(rest)
        case "python":
            return named_function(rest)
        case "command":
            return Command(rest, timeout)
        case "embedding":
            model, options = _model(kind, rest, ("window", "pooling", *_PREFIXES))
            window = _tokens(options, "window")
            pooling = _choice(options, "pooling", ("mean", "cls"))
            prefixes = {role: options[key] for key, role in _PREFIXES.items() if key in options}
            for module in ("onnxruntime", "tokenizers", "huggingface_hub"):
                require(module, "embeddings")
            from evenhand.systems.embedding import Embedding

            return Embedding(f"{kind}:{rest}", model, window, pooling, prefixes)
        case "transformers":
            model, options = _model(kind, rest, ("label",))
            for module in ("transformers", "torch"):
                require(module, "transformers")
            from evenhand.systems.pretrained import Pretrained

            return Pretrained(f"{kind}:{rest}", model, label=options.get("label"))
    if rest:
        raise InputError("vader has no model or settings. Write --system vader.")
    return Vader("vader")


def _model(kind: str, rest: str, known: tuple[str, ...]) -> tuple[str, dict[str, str]]:
    """Read `MODEL,setting=value,...`."""
    model, *pairs = (part.strip() for part in rest.split(","))
    if not model:
        raise InputError(f"Name a model, as in --system {kind}:MODEL.")
    options = dict(pair.partition("=")[::2] for pair in pairs)
    for key in options.keys() - set(known):
        takes = f"It takes {listing(known)}." if known else "It takes only a model's name."
        raise InputError(f"{kind}: has no setting {quoted(key)}. {takes}")
    return model, options


def _choice(options: dict[str, str], key: str, choices: tuple[str, ...]) -> str | None:
    if key in options and options[key] not in choices:
        allowed = listing(choices, most=len(choices), last="or")
        raise InputError(f"{key} is {allowed}, not {quoted(options[key])}.")
    return options.get(key)


def _tokens(options: dict[str, str], key: str) -> int | None:
    if key not in options:
        return None
    if not options[key].isdecimal() or int(options[key]) < 8:
        raise InputError(
            f"{key} must be a number of tokens, 8 or more, not {quoted(options[key])}."
        )
    return int(options[key])
