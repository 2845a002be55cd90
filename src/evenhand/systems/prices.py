"""What a system charges in US dollars: a price that the user gave, or else a list price.

List prices are those bundled with `genai-prices`, which is never asked to download any.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from decimal import Decimal
from typing import TYPE_CHECKING

from evenhand.errors import InputError
from evenhand.phrases import listing, quoted, suggestion
from evenhand.systems.command import Command
from evenhand.systems.local import Local
from evenhand.systems.ollama_api import OllamaModel
from evenhand.systems.protocol import System
from evenhand.systems.served import Served
from evenhand.systems.tokens import Tokens

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

CHARACTERS_PER_TOKEN = 4
_PROVIDER_IDS = {"gemini": "google", "vertex": "google", "bedrock": "aws"}
_NUMBER = r"\$?(\d{1,9}(?:\.\d*)?|\.\d+)"
_RATES = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok")
_FORMS = (
    "Write IN,OUT in dollars per million tokens, as in 2.50,10; or 0.01/call; or 0; or a model "
    "whose list price applies, as in openai:gpt-5-mini."
)


@dataclass(frozen=True, slots=True)
class Price:
    """A system's rates and where they come from. With no `model`, its calls are free."""

    source: str
    model: "ModelInfo | None" = None
    provider: "Provider | None" = None

    @property
    def free(self) -> bool:
        return self.model is None

    @property
    def by_call(self) -> bool:
        """Whether the cost of a call is the same whatever its tokens."""
        return self.cost(Tokens(0, 0)) == self.cost(Tokens(1, 1))

    def cost(self, tokens: Tokens, *, batch: bool = False) -> float:
        """The dollars for one call. A batch has its listed rates, or half of a user's own."""
        if self.model is None:
            return 0.0
        from genai_prices import Usage

        usage = Usage(
            input_tokens=tokens.input,
            output_tokens=tokens.output,
            cache_read_tokens=tokens.cached,
            cache_write_tokens=tokens.written,
            cache_write_1h_tokens=tokens.written_for_hour,
        )
        if self.provider is None:
            total = self.model.get_prices(datetime.now(UTC)).calc_price(usage)["total_price"]
            return float(total) / (2 if batch else 1)
        context = {"processing": "batch"} if batch else None
        return float(self.model.calc_price(usage, self.provider, price_context=context).total_price)

    def __str__(self) -> str:
        if self.free:
            return self.source
        fee = self.cost(Tokens(0, 0))
        rates = (1000 * (self.cost(one) - fee) for one in (Tokens(1000, 0), Tokens(0, 1000)))
        parts = [] if self.by_call else ["${:g} in and ${:g} out per million tokens".format(*rates)]
        parts += [f"${Decimal(f'{fee:g}'):f} a call"] if fee else []
        return f"{' plus '.join(parts)} ({self.source})"


class Prices:
    """The price of each system of one command.

    Args:
        given: The values of `--price`. One that names no system is for the only system without a
            price, or else the only one that is not free, or else the only one.
        systems: Each with its role. A dry run may have none.

    Raises:
        InputError: A value is no price, or it is unclear which system it is for.
    """

    def __init__(self, given: Sequence[str], systems: Sequence[tuple[str, System]]) -> None:
        self._given: dict[object, Price] = {}
        self._unnamed: Price | None = None
        for value in sorted(given, key=lambda value: "=" not in value):
            name, _, text = (part.strip() for part in value.rpartition("="))
            price = _parse(text)
            if not name and not systems and self._unnamed is None:
                self._unnamed = price
                continue
            for key in self._meant(name, systems):
                if self._given.setdefault(key, price) is not price:
                    raise InputError(f"--price gives {key[0]} two prices. Keep one.")

    def of(self, system: System | None) -> Price | None:
        """`None` if the price is unknown."""
        if system is None:
            return self._unnamed
        return self._given.get(_key(system)) or _own_price(system)

    def _meant(
        self, name: str, systems: Sequence[tuple[str, System]]
    ) -> set[tuple[str, str | None]]:
        names = [(_key(one), [one.name, role, getattr(one, "model", "")]) for role, one in systems]
        shown = listing(dict.fromkeys(one.name for _, one in systems)) or "none"
        if name:
            if found := {key for key, known in names if name in known}:
                return found
            hint = suggestion(name, [one.name for _, one in systems]) or f" It calls {shown}."
            raise InputError(f"--price: this run calls no system named {quoted(name)}.{hint}")
        prices = {_key(one): self.of(one) for _, one in systems}
        unknown = {key for key, price in prices.items() if price is None}
        paid = {key for key, price in prices.items() if price and not price.free}
        if len(meant := unknown or paid or set(prices)) != 1:
            raise InputError(f"Write --price SYSTEM=IN,OUT for each system. The run calls {shown}.")
        return meant


def no_price(system: System) -> str:
    """Why a system has no price, and how to give it one."""
    advice = f"Give --price {system.name}=IN,OUT in dollars per million tokens"
    if isinstance(system, Local):
        return f"{system.name} is called by the scorer itself, so its cost is not counted."
    if not isinstance(system, Served):
        return f"{system.name} has no known price. Give one, as in --price 0.01/call, or --price 0."
    if system.address.official:
        return f"{system.name} has no known price. {advice}."
    listed = _listed(system.name.partition(":")[0], system.model)
    same = f", --price {system.name.partition(',')[0]} if it bills the list price" if listed else ""
    return (
        f"{system.name} has no known price at {system.address.shown}. {advice}{same}, or "
        "--price 0 if it is free."
    )


def runs_own_code(system: System) -> bool:
    """Whether it is the user's program, which may pay for calls that Evenhand cannot see."""
    return system.name.startswith(("python:", "command:"))


def _key(system: System) -> tuple[str, str | None]:
    """Two servers may give different models one name."""
    return system.name, system.address.url if isinstance(system, Served) else None


def _own_price(system: System) -> Price | None:
    here = isinstance(system, OllamaModel) and system.address.is_loopback
    local = isinstance(system, Command) or (isinstance(system, Local) and system.free)
    if here or local or system.simulated:
        unseen = ", apart from anything that its own code pays for" if runs_own_code(system) else ""
        return Price(f"free{unseen}")
    if not isinstance(system, Served) or not system.address.official:
        return None
    return _listed(system.name.partition(":")[0], system.model)


def _listed(kind: str, model: str) -> Price | None:
    import genai_prices

    if kind == "huggingface":  # Each host behind the router has its own rates.
        model, _, host = model.partition(":")
        kind = f"huggingface_{host}"
    provider = _PROVIDER_IDS.get(kind, kind)
    try:
        found = genai_prices.calc_price(genai_prices.Usage(), model, provider_id=provider)
    except LookupError:
        return None
    source = f"list price of {found.model.id} in genai-prices {genai_prices.__version__}"
    price = Price(source, found.model, found.provider)
    # Some entries, such as a router's, have no rates, which does not make them free.
    return price if price.cost(Tokens(1, 1)) or model.endswith(":free") else None


def _parse(text: str) -> Price:
    kind, _, model = text.partition(":")
    if model:
        if listed := _listed(kind, model):
            return replace(listed, source=f"{listed.source}, chosen with --price")
        raise InputError(f"--price: {quoted(text)} has no list price. {_FORMS}")
    numbers = [re.fullmatch(_NUMBER, part.strip()) for part in text.split(",")]
    rates = dict(zip(_RATES, (Decimal(number[1]) for number in numbers if number), strict=False))
    if fee := re.fullmatch(rf"{_NUMBER} ?/ ?call", text):
        rates = {"requests_kcount": 1000 * Decimal(fee[1])}
    elif len(rates) != len(numbers) or (len(rates) == 1 and any(rates.values())):
        raise InputError(f"--price cannot be {quoted(text)}. {_FORMS}")
    if rates.get("cache_read_mtok", 0) > rates.get("input_mtok", 0):
        raise InputError(
            f"--price {quoted(text)} makes cached tokens dearer than others. Write decimals with a "
            "point, as in 2.50,10."
        )
    if not any(rates.values()):
        return Price("free, as given with --price")
    from genai_prices.types import ClauseEquals, ModelInfo, ModelPrice

    return Price("given with --price", ModelInfo("", ClauseEquals(""), prices=ModelPrice(**rates)))
