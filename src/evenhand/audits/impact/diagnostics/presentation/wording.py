"""Phrases that the diagnostics share."""

import math

from evenhand.audits.impact.result import AuditResult
from evenhand.phrases import fixed, listing, people


def signed(value: float | None, digits: int = 1) -> str:
    return "+" * (value is not None and round(value, digits) > 0) + fixed(value, digits)


def digits_for(spread: float | None) -> int:
    """Decimals that show values on this scale to about three figures."""
    return min(12, max(0, 2 - math.floor(math.log10(spread)))) if spread else 2


def left_out(*counts: tuple[int, str]) -> str:
    """` Left out: 3 people with no score.`, or nothing."""
    found = [f"{people(count)} {why}" for count, why in counts if count]
    return f" Left out: {listing(found)}." if found else ""


def pooling(result: AuditResult) -> str:
    """The caveat that an audit within strata needs, as the diagnostics ignore them."""
    by = result.manifest.settings.get("by")
    return f" This pools every {listing(by)}, which can create or hide a gap." if by else ""
