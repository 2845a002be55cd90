"""Names and number formats that the sentences, tables and figures share."""

from collections.abc import Callable
from decimal import Decimal

from evenhand.audits.simulation.experiments import THRESHOLD
from evenhand.audits.simulation.result import Cell, FourFifths
from evenhand.phrases import NO_VALUE, beside, capitalised, percent, span

_RULE_NAMES = {"svm_rbf": "support vector machine"}


def rule_name(rule: str) -> str:
    return _RULE_NAMES.get(rule, rule.replace("_", " "))


def rule_title(rule: str) -> str:
    name = rule_name(rule)
    return capitalised(name)


def ratio(value: float | None, digits: int = 3) -> str:
    return "undefined" if value is None else beside(value, THRESHOLD, digits)


def between(low: float | None, high: float | None, digits: int = 3) -> str:
    return "undefined" if low is None else _range(low, high, lambda end: ratio(end, digits))


def ratio_and_spread(cell: Cell) -> str:
    if cell.impact_ratio is None:
        return "undefined"
    return f"{ratio(cell.impact_ratio)} ({between(cell.spread_low, cell.spread_high)})"


def exact_percent(share: float) -> str:
    """Every digit that the user gave, so that close rates stay apart."""
    return f"{(Decimal(repr(share)) * 100).normalize():f}%"


def rates_between(low: float | None, high: float | None) -> str:
    return NO_VALUE if low is None else _range(low, high, percent)


def reached_at(found: FourFifths) -> str:
    if found.undefined == found.populations:
        return "undefined"
    return "not reached" if found.disclosure_rate is None else percent(found.disclosure_rate)


def _range(low: float, high: float | None, show: Callable[[float], str]) -> str:
    return f"{show(low)} or more" if high is None else span(low, high, show)
