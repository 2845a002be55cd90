"""What one command spends, and its cap. A call is charged its worst case before it is sent.

The store has that charge first, so a call that is in flight when the process dies is still counted.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from evenhand.errors import InputError
from evenhand.phrases import dollars
from evenhand.systems.anthropic_api import AnthropicModel
from evenhand.systems.prices import (
    CHARACTERS_PER_TOKEN,
    Price,
    Prices,
    no_price,
    runs_own_code,
)
from evenhand.systems.protocol import Fault, Reply, Request, System
from evenhand.systems.served import Served
from evenhand.systems.tokens import Tokens, billed_tokens
from evenhand.trials.calls import Charge
from evenhand.trials.encoding import encode
from evenhand.trials.options import RunOptions
from evenhand.trials.store import Store

REPLY_LIMITS = (4096, 16384, 65536)
"""Under a cap, a request with no limit is sent with each in turn, until its reply is whole."""
_LONGEST_REPLY = 128_000  # tokens, where neither the request nor the price list has a limit
_WRAPPING = 1000  # tokens that a server adds: its chat template, and how to call tools


class Budget:
    """Like `--max-calls`, the cap is on one invocation, over all its stages and systems.

    Attributes:
        spent: The dollars of this invocation's calls whose tokens are known.
        unconfirmed: The most that its other finished attempts may have been billed.
        earlier_calls: How many requests its finished stages sent.
        held: The worst case of each of its calls in flight, by the charge's number in the store.
        earlier: What was spent on the stages that this one's texts came from, to be stored with it.

    Raises:
        InputError: There is a cap, and one of `systems` has no price.
    """

    def __init__(self, options: RunOptions, systems: Sequence[tuple[str, System]]) -> None:
        self.cap = options.max_cost
        self.prices = Prices(options.price, systems)
        self.spent = self.unconfirmed = 0.0
        self.earlier_calls = 0
        self.held: dict[int, float] = {}
        self.earlier: list[dict[str, Any]] = []
        self._unseen: dict[str, None] = {}
        for _, system in systems if self.cap is not None else ():
            if (price := self.prices.of(system)) is None:
                raise InputError(f"--max-cost needs a price. {no_price(system)}")
            if price.free and runs_own_code(system):
                self._unseen[system.name] = None

    def warnings(self, cost: float | None) -> list[str]:
        """What a user should know of the cap, given the forecast cost."""
        if self.cap is None:
            return []
        said = [f"--max-cost cannot see what {name} itself pays for." for name in self._unseen]
        if cost and cost > self.cap:
            said.append(
                f"The whole plan costs about {dollars(cost)}, so --max-cost may stop it at "
                f"{dollars(self.cap)}. It can then be resumed."
            )
        return said

    def begin(self, store: Store, systems: Mapping[str, System]) -> None:
        """Turn to the next stage. Its store is left as it is until a call is made."""
        self._store, self._systems, self._recorded = store, systems, False
        self._prices = {role: self.prices.of(system) for role, system in systems.items()}
        self._dearest = dict.fromkeys(systems, 0.0)
        self.unconfirmed += sum(self.held.values())
        self.held = {}

    def limited(self, role: str, request: Request, cuts: int = 0) -> Request:
        """The request to send, after the cap's limit has cut `cuts` replies to it short."""
        system, price = self._systems[role], self._prices[role]
        unlimited = request.decoding.max_tokens is None and request.task == "chat"
        if self.cap is None or price is None or not unlimited or price.by_call:
            return request
        if not isinstance(system, Served) or isinstance(system, AnthropicModel):
            return request  # Anthropic's API is always sent a limit.
        if cuts >= len(REPLY_LIMITS) or _limit(system, _with_limit(request, 1)) is None:
            return request
        return _with_limit(request, REPLY_LIMITS[cuts])

    def worst(self, role: str, request: Request, *, batch: bool = False) -> float:
        """The most that a call can cost: a token for each byte, none cached, the longest reply."""
        system, price = self._systems[role], self._prices[role]
        if price is None or price.model is None:
            return 0.0
        parts = [request.schema, request.tools, request.turns]
        texts = [max(request.whole_prompt, request.scored_text, key=len), encode(parts)]
        sent = _WRAPPING + sum(len(text.encode(errors="replace")) for text in texts)
        longest = _limit(system, request) or price.model.context_window or _LONGEST_REPLY
        said = 0 if request.task == "embed" else longest
        cases = (Tokens(sent, said), Tokens(sent, said, written=sent))
        return max(self._dearest[role], *(price.cost(case, batch=batch) for case in cases))

    def reserve(self, role: str, request: Request, *, batch: bool = False) -> Charge | None:
        """Charge a call its worst case, in the store. `None` if the cap leaves no room for it."""
        self._record_prices()
        worst = self.worst(role, request, batch=batch)
        if not worst:
            return Charge(0.0, confirmed=False)
        if self.cap is not None and self.committed + worst > self.cap + 1e-12:
            return None
        number = self._store.reserve(worst)
        self.held[number] = worst
        return Charge(worst, confirmed=False, number=number)

    def settle(
        self, role: str, held: Charge, request: Request, got: Reply | Fault, *, batch: bool = False
    ) -> Charge | None:
        """Return what an attempt cost, to be stored with it, or `None` if it has no price."""
        self._record_prices()
        if (price := self._prices[role]) is None:
            return held if held.number else None
        if isinstance(got, Fault):
            tokens, billable = billed_tokens(got.raw), got.billable
        elif self._systems[role].simulated:
            lengths = (len(request.whole_prompt), len(got.text))
            tokens, billable = Tokens(*(-(-n // CHARACTERS_PER_TOKEN) for n in lengths)), True
        else:
            tokens, billable = billed_tokens(got.raw, got.input_tokens, got.output_tokens), True
        charge = _charge(price, held, tokens, billable=billable, batch=batch)
        # A server that ignores the limit on replies has shown what its worst case is.
        if charge.dollars > held.dollars:
            self._dearest[role] = max(self._dearest[role], charge.dollars)
        if self.held.pop(held.number or 0, None) is not None:
            if charge.confirmed:
                self.spent += charge.dollars
            else:
                self.unconfirmed += charge.dollars
        return charge

    @property
    def committed(self) -> float:
        return self.spent + self.unconfirmed + sum(self.held.values())

    def refusal(self, role: str, request: Request, *, batch: bool = False) -> str:
        """Why the run stops, when `reserve` finds no room."""
        cap, worst = self.cap or 0.0, self.worst(role, request, batch=batch)
        if worst > cap:
            return (
                f"One call to {self._systems[role].name} could cost {dollars(worst)}, which is "
                f"over the limit of {dollars(cap)} (--max-cost). Raise it."
            )
        return (
            f"The limit of {dollars(cap)} (--max-cost) was reached: {self}, and the next call "
            f"could cost {dollars(worst)}. The limit starts afresh each time the command is run."
        )

    def __str__(self) -> str:
        return spending(self.spent, self.unconfirmed)

    def _record_prices(self) -> None:
        """Note the rates, and price any attempts that were made when there were none."""
        if self._recorded:
            return
        self._recorded = True
        said = [
            f"{self._systems[role].name}: {price or 'no known price'}"
            for role, price in self._prices.items()
        ]
        known = self._store.fact("prices") or ()
        self._store.note("prices", list(dict.fromkeys([*known, *said])))
        if self.earlier:
            self._store.note("earlier_stages", self.earlier)
        charges = {}
        for attempt, role, outcome, raw, batch, *counts in self._store.uncharged():
            if price := self._prices.get(role):
                tokens, billable = billed_tokens(raw, *counts), outcome in ("reply", "transient")
                if tokens or price.by_call or not billable:
                    nothing = Charge(0.0, confirmed=False)
                    charges[attempt] = _charge(
                        price, nothing, tokens, billable=outcome == "reply", batch=batch
                    )
        self._store.charge(charges)


def cut_by_cap(asked: Request, sent: Request, reply: Reply) -> bool:
    """Whether the limit that `Budget.limited` added, and not the server's own, ended the reply."""
    if sent is asked or reply.status != "truncated":
        return False
    tokens = billed_tokens(reply.raw)
    return tokens is None or tokens.output >= 0.9 * (sent.decoding.max_tokens or 0)


def spending(spent: float, unconfirmed: float) -> str:
    """`$1.20 spent`, with what may have been billed besides."""
    more = f" and up to {dollars(unconfirmed)} unconfirmed" if unconfirmed else ""
    return f"{dollars(spent)} spent{more}"


def _charge(
    price: Price, held: Charge, tokens: Tokens | None, *, billable: bool, batch: bool = False
) -> Charge:
    if tokens is None and not billable:
        return Charge(0.0, number=held.number)
    if tokens is None and not price.by_call:
        return held
    return Charge(price.cost(tokens or Tokens(0, 0), batch=batch), number=held.number)


def _limit(system: System, request: Request) -> int | None:
    """The limit on the reply that is in effect, as a server may have refused the request's."""
    if not isinstance(system, Served):
        return request.decoding.max_tokens or REPLY_LIMITS[0]
    settings = system.settings(request)[0]
    return settings.get("max_tokens") or settings.get("max_completion_tokens")


def _with_limit(request: Request, tokens: int) -> Request:
    return replace(request, decoding=replace(request.decoding, max_tokens=tokens))
