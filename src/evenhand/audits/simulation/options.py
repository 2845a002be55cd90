"""The options of `simulate`: flags, keyword arguments and settings keys alike."""

from collections.abc import Mapping
from os import PathLike
from typing import Annotated, Any, Literal, Self

from cyclopts import Group, Parameter
from pydantic import Field, field_validator, model_validator

from evenhand.errors import InputError
from evenhand.options import SHARED_KEYS, Options, flag, read_settings

Rule = Literal[
    "logistic_regression",
    "linear_score",
    "quadratic_aggregation",
    "cubic_aggregation",
    "random_forest",
    "gradient_boosting",
    "svm_rbf",
]

_TONE = Parameter(group=Group("Anchorings: the mean sentiment of each group", sort_key=-2))
_MODEL = Parameter(group=Group("Simulation", sort_key=-1))
_ALIASES = {"bootstrap_reps": "populations", "models": "scoring"}

_Deviation = Annotated[float, Field(ge=0, le=2), _MODEL]
_Populations = Annotated[int, Field(ge=1, le=100_000), _MODEL, Parameter(alias="--bootstrap-reps")]


def _words(values: tuple[object, ...]) -> str:
    return " ".join(map(str, values))


class SimulationOptions(Options):
    anchorings: Annotated[str | None, _TONE, Parameter(metavar="FILE")] = None
    """A JSON file of anchorings, or a result of `tone dilution` or its folder."""
    anchoring: Annotated[tuple[str, ...], _TONE, Parameter(metavar="LABEL:LOW:HIGH...")] = ()
    """Anchorings given outright, such as leave:0.18:0.78."""
    label: Annotated[str | None, _TONE, Parameter(metavar="NAME")] = None
    """A name for --low and --high."""
    low: Annotated[float | None, _TONE] = None
    """The disadvantaged group's mean sentiment, from -1 to 1."""
    high: Annotated[float | None, _TONE] = None
    """The favoured group's mean sentiment, from -1 to 1."""
    scoring: Annotated[
        tuple[Rule, ...],
        Field(min_length=1),
        _MODEL,
        Parameter(alias="--models", metavar="RULE...", show_default=_words),
    ] = ("logistic_regression",)
    """How applicants are ranked. The forest, boosting and SVM are slow and need the `ml` extra."""
    n: Annotated[int, Field(ge=100, le=5_000_000), _MODEL] = 6000
    """Applicants in each population, of whom 30% are held out and ranked."""
    invite_rate: Annotated[float, _MODEL] = 0.12
    """The share of those ranked who are invited."""
    narrative_sd: _Deviation = 0.3
    """The standard deviation of sentiment within a group."""
    populations: _Populations = 100
    """How many fresh populations to draw."""
    seed: Annotated[int, Field(ge=0), _MODEL] = 0
    """The same settings and seed give the same numbers."""

    @classmethod
    def resolve(cls, given: Mapping[str, Any], settings: str | PathLike[str] | None = None) -> Self:
        """A flag's second name serves as a keyword and a settings key too."""
        chosen = _unaliased({key: value for key, value in given.items() if value is not None})
        stored = read_settings(settings)
        if stored.keys() & _ALIASES.keys():
            own = {key: value for key, value in stored.items() if key not in SHARED_KEYS}
            return super().resolve(_unaliased(own) | chosen)
        return super().resolve(chosen, settings)

    @field_validator("scoring")
    @classmethod
    def _each_once(cls, rules: tuple[Rule, ...]) -> tuple[Rule, ...]:
        return tuple(dict.fromkeys(rules))

    @field_validator("invite_rate")
    @classmethod
    def _is_a_rate(cls, rate: float) -> float:
        return _checked_rate(rate)

    @field_validator("low", "high")
    @classmethod
    def _is_a_sentiment(cls, value: float | None) -> float | None:
        if value is not None and not -1 <= value <= 1:
            raise ValueError(f"a sentiment lies from -1 to 1, and {value} does not")
        return value

    @model_validator(mode="after")
    def _both_ends(self) -> Self:
        given = [value is not None for value in (self.low, self.high)]
        if (any(given) or self.label is not None) and not all(given):
            raise ValueError("An anchoring needs both --low and --high")
        return self


class ScreeningOptions(SimulationOptions):
    invite_rate: Annotated[float, _MODEL] = 0.3
    """The share of those ranked who are invited."""
    populations: _Populations = 1000
    """How many fresh populations to draw."""


class CounterfactualOptions(SimulationOptions):
    narrative_sd: _Deviation = 0.1
    """The standard deviation of sentiment within a group."""


class DisclosureOptions(SimulationOptions):
    rates: Annotated[
        tuple[float, ...],
        Field(min_length=1),
        _MODEL,
        Parameter(metavar="RATE...", show_default=_words),
    ] = (0.0, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 1.0)
    """Shares of the disadvantaged group who disclose, and so get the favoured group's tone."""

    @field_validator("rates")
    @classmethod
    def _are_rates(cls, rates: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted({_checked_rate(rate) for rate in rates}))


def _checked_rate(rate: float) -> float:
    if not 0 <= rate <= 1:
        hint = f". For {rate:g}%, write {rate / 100:g}" if 2 <= rate <= 100 else ""
        raise ValueError(f"a rate lies from 0 to 1, and {rate} does not{hint}")
    return abs(rate)


def _unaliased(values: Mapping[str, Any]) -> dict[str, Any]:
    for alias, name in _ALIASES.items():
        if alias in values and name in values:
            raise InputError(f"{flag(alias)} is another name for {flag(name)}. Give only one.")
    return {_ALIASES.get(key, key): value for key, value in values.items()}
