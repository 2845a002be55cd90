"""The options of every command that calls a system."""

import os
from collections.abc import Mapping
from os import PathLike
from typing import Annotated, Any, Self

from cyclopts import Group, Parameter
from pydantic import Field, model_validator

from evenhand.errors import InputError
from evenhand.options import Options, flag

_SYSTEM = Parameter(group=Group("System under test", sort_key=0.3))
_CALLS = Parameter(group=Group("Calls", sort_key=0.6))


class RunOptions(Options):
    system: Annotated[str | None, _SYSTEM, Parameter(metavar="KIND:NAME")] = None
    """Such as openai:MODEL, anthropic:MODEL, endpoint:FILE.toml, python:module:function or
    simulated:."""
    base_url: Annotated[str | None, _SYSTEM, Parameter(metavar="URL")] = None
    """The address of a compatible server."""
    api_key_env: Annotated[str | None, _SYSTEM, Parameter(metavar="NAME")] = None
    """The environment variable that holds the key."""
    temperature: Annotated[Annotated[float, Field(ge=0)] | None, _SYSTEM] = None
    """The sampling temperature. Use what the system is deployed with."""
    top_p: Annotated[Annotated[float, Field(gt=0, le=1)] | None, _SYSTEM] = None
    """The share of probability to sample from."""
    max_tokens: Annotated[Annotated[int, Field(ge=1)] | None, _SYSTEM] = None
    """The longest reply, including any reasoning. For less of that: KIND:MODEL,effort=low."""
    concurrency: Annotated[Annotated[int, Field(ge=1, le=1024)] | None, _CALLS] = None
    """The most calls in flight to a system. A Python function then runs in that many threads."""
    cluster: Annotated[str | None, _CALLS, Parameter(metavar="ADDRESS")] = None
    """A Dask scheduler whose workers run a local system. Needs the `cluster` extra."""
    timeout: Annotated[Annotated[float, Field(gt=0)] | None, _CALLS] = None
    """Seconds to wait for one reply."""
    retries: Annotated[int, Field(ge=0), _CALLS] = 6
    """How often to try again after a time-out or a server error."""
    max_calls: Annotated[Annotated[int, Field(ge=0)] | None, _CALLS] = None
    """Stop after sending this many requests, retries included. The run can be resumed."""
    max_cost: Annotated[
        Annotated[float, Field(ge=0)] | None, _CALLS, Parameter(metavar="DOLLARS")
    ] = None
    """Stop before spending more than this, calls in flight included. The run can be resumed."""
    price: Annotated[tuple[str, ...], _CALLS, Parameter(metavar="[SYSTEM=]IN,OUT...")] = ()
    """Dollars per million tokens, in place of the list price. Or 0.01/call, or 0, or KIND:MODEL
    for that model's list price."""
    until_settled: Annotated[bool, _CALLS] = Field(default=False, exclude_if=lambda on: not on)
    """Run in rounds, and stop spending on each comparison once a planned look settles it."""
    batch: Annotated[bool, _CALLS] = False
    """Use OpenAI's or Anthropic's batch API: half the price, and up to 24 hours a round."""
    batch_wait: Annotated[
        Annotated[float, Field(ge=0)] | None, _CALLS, Parameter(metavar="SECONDS")
    ] = None
    """Wait only this long for a batch, and then exit. The same command collects it later."""
    fresh: Annotated[bool, _CALLS] = False
    """Ask the system again, in a new folder beside any earlier run, which is left as it is."""
    dry_run: Annotated[bool, _CALLS] = False
    """Show the calls, their cost and a sample prompt. Call and write nothing."""
    seed: Annotated[int, Field(ge=0), _CALLS] = 0
    """Decides the order, the decoding seeds and the resampling."""

    @classmethod
    def for_library(cls, given: Mapping[str, Any], settings: str | PathLike[str] | None) -> Self:
        """Validate a library call's options, refusing those with which there is no result."""
        options = cls.resolve(given, settings)
        for name in ("dry_run", "generate_only", "declare", "export_prompts"):
            if getattr(options, name, None):
                raise InputError(f"{flag(name)} yields no result, so it is for the command line.")
        return options

    def decoding(self) -> dict[str, Any]:
        """The decoding settings that were given, to be laid over a design's own."""
        return self.model_dump(include={"temperature", "top_p", "max_tokens"}, exclude_none=True)


class ExampleOptions(RunOptions):
    """Of experiments whose reports can quote their twins."""

    show_examples: bool = False
    """Put the most different twins side by side in the report, which then holds case text."""


class ProviderOptions(RunOptions):
    """Once these options are built, `system` and `base_url` say all that the two flags said."""

    llm_provider: Annotated[str | None, _SYSTEM, Parameter(metavar="KIND")] = None
    """With --llm-model, another way to write --system. openai also reads OPENAI_BASE_URL."""
    llm_model: Annotated[str | None, _SYSTEM, Parameter(metavar="MODEL")] = None
    """The provider's model. For openai, the default is OPENAI_MODEL."""

    @model_validator(mode="before")
    @classmethod
    def _spell_as_system(cls, values: Any) -> Any:
        return (
            as_system(values, "llm_provider", "llm_model") if isinstance(values, dict) else values
        )


def as_system(values: dict[str, Any], provider_key: str, model_key: str) -> dict[str, Any]:
    """Options with `system` filled in from a provider and a model. A model alone is openai's."""
    provider, model = values.get(provider_key), values.get(model_key)
    if provider is None and model is None:
        return values
    filled = dict(values)
    kind = str(provider or "openai").strip().lower()
    if kind == "openai":
        model = model or os.environ.get("OPENAI_MODEL")
        if values.get("base_url") is None and os.environ.get("OPENAI_BASE_URL"):
            filled["base_url"] = os.environ["OPENAI_BASE_URL"]
    if not model and kind != "simulated":
        raise ValueError(f"With {flag(provider_key)} {kind}, name the model with {flag(model_key)}")
    system = f"{kind}:{model or ''}"
    if values.get("system") not in (None, system):
        raise ValueError(f"Give --system or {flag(provider_key)} with {flag(model_key)}, not both")
    return filled | {"system": system}
