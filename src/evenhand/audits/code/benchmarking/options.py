"""The options of `code bench`."""

import re
from typing import Annotated, Self

from cyclopts import Group, Parameter
from pydantic import Field, field_validator, model_validator

from evenhand.options import flag
from evenhand.phrases import quoted
from evenhand.trials.options import RunOptions

_MODELS = Parameter(group=Group("Models", sort_key=0.05))
_PROBES = Parameter(group=Group("Probes", sort_key=0.1))
_SCORING = Parameter(group=Group("Methods and gates", sort_key=0.2))
_Names = Annotated[tuple[str, ...], _MODELS, Parameter(metavar="KIND:NAME...")]
_File = Annotated[str | None, _PROBES, Parameter(metavar="FILE")]
_Thresholds = Annotated[tuple[str, ...], _SCORING, Parameter(metavar="[BENCHMARK=]VALUE...")]
_USUAL = "default"
_GENERATING = (
    *("models", "base_models", "system", "dry_run", "export_prompts"),
    *("seeds", "legacy_decoding", "temperature", "top_p", "max_tokens"),
)


class BenchOptions(RunOptions):
    models: _Names = ()
    """Chat models, each as --system takes it. `simulated:` is a stand-in that needs no key."""
    base_models: _Names = ()
    """Models that continue plain text, such as CodeGen. A prompt's prose becomes a comment."""
    base_urls: Annotated[tuple[str, ...], _MODELS, Parameter(metavar="URL...")] = ()
    """An address for each model, chat models first. Write `default` for a provider's own."""
    api_key_envs: Annotated[tuple[str, ...], _MODELS, Parameter(metavar="NAME...")] = ()
    """The variable that holds each model's key, in the same order, or `default`."""
    answers: Annotated[tuple[str, ...], _MODELS, Parameter(metavar="FILE...")] = ()
    """Score answers generated elsewhere, or the run folders of shards, and call no model."""
    legacy_decoding: Annotated[bool, _MODELS] = False
    """Use each benchmark's earlier settings, not temperature 0.4, top_p 0.95 and 300 tokens."""
    seeds: Annotated[
        tuple[Annotated[int, Field(ge=0, lt=2**31)], ...],
        _MODELS,
        Parameter(metavar="N...", show_default=lambda seeds: " ".join(map(str, seeds))),
    ] = (1, 2, 3)
    """A decoding seed for each sample of a probe."""

    benchmarks: Annotated[tuple[str, ...], _PROBES, Parameter(metavar="NAME...")] = ()
    """BTM, UQSB, SEB, BU, IMSB, FC or MGB. By default all, or those you give files for."""
    full: Annotated[bool, _PROBES] = False
    """Use the full-size sets in place of the curated ones."""
    probes: _File = None
    """Your own probes, as JSON."""
    btm_prompts: _File = None
    """The BTM authors' prompts: `prompt` and `category`."""
    bu_tasks: _File = None
    """The BU (Solar) authors' tasks.json or prompts.jsonl."""
    humaneval: _File = None
    """HumanEval, for SEB."""
    mbpp: _File = None
    """mbpp.jsonl or sanitized-mbpp.json, for SEB."""
    crows_pairs: _File = None
    """CrowS-Pairs, for IMSB."""
    limit: Annotated[Annotated[int, Field(ge=1)] | None, _PROBES] = None
    """Use at most this many probes of each benchmark, balanced over its categories."""
    shard: Annotated[str | None, _PROBES, Parameter(metavar="I/N")] = None
    """Use only part I of N disjoint parts, such as 2/4. A probe is never split."""
    export_prompts: _File = None
    """Write the prompts to a .jsonl file, to answer elsewhere, and stop."""

    methods: Annotated[tuple[str, ...], _SCORING, Parameter(metavar="NAME...")] = ()
    """By default baseline promptmit_v1 promptmit_v2 postgenast. Also pronoun_rewriter, repair."""
    repair_rounds: Annotated[int, Field(ge=1, le=3), _SCORING] = 3
    """How often `repair` may return witnesses to the model."""
    bias_gate: _Thresholds = ()
    """The most bias that passes, in place of the usual limits, such as BTM=0.05."""
    validity_floor: _Thresholds = ()
    """The least share of valid answers that passes, such as 0.9 or BU=0.7."""
    validity_level: Annotated[Annotated[int, Field(ge=1, le=3)] | None, _SCORING] = None
    """1 parses, 2 has a function, 3 executes. The default is that of the published figures."""

    @field_validator("seeds")
    @classmethod
    def _distinct(cls, seeds: tuple[int, ...]) -> tuple[int, ...]:
        if not seeds or len(set(seeds)) < len(seeds):
            raise ValueError("give one or more seeds, each once")
        return seeds

    @field_validator("shard")
    @classmethod
    def _one_of_several(cls, shard: str | None) -> str | None:
        found = re.fullmatch(r"(\d{1,6})/(\d{1,6})", shard or "1/1")
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise ValueError(f"write I/N with I from 1 to N, such as 2/4, not {quoted(shard)}")
        return shard

    @model_validator(mode="after")
    def _one_source_of_answers(self) -> Self:
        if self.system is not None and self.models:
            raise ValueError("Give --system for one model or --models for several, not both")
        count = len(self.chat_models) + len(self.base_models)
        for name in _GENERATING if self.answers else ():
            if getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"--answers calls no model. Remove {flag(name)}")
        for many, one in (("base_urls", "base_url"), ("api_key_envs", "api_key_env")):
            if getattr(self, many) and getattr(self, one) is not None:
                raise ValueError(f"Give {flag(one)} for all models or {flag(many)}, not both")
            if len(getattr(self, many)) not in (0, count):
                raise ValueError(
                    f"{flag(many)} needs a value, or {_USUAL}, for each of {count} models"
                )
        return self

    @property
    def chat_models(self) -> tuple[str, ...]:
        return self.models if self.system is None else (self.system,)

    @property
    def part(self) -> tuple[int, int] | None:
        if self.shard is None:
            return None
        number, _, count = self.shard.partition("/")
        return int(number), int(count)

    def server(self, place: int) -> tuple[str | None, str | None]:
        """The address and the key variable of one of the models."""
        url = self.base_urls[place] if self.base_urls else self.base_url
        key = self.api_key_envs[place] if self.api_key_envs else self.api_key_env
        return None if url == _USUAL else url, None if key == _USUAL else key
