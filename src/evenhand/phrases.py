"""Numbers and lists as they read in a sentence. Messages and reports share these."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from decimal import ROUND_HALF_UP, Decimal, localcontext
from difflib import get_close_matches

NO_VALUE = "–"

# Letters of right-to-left scripts, and the marks that turn other text around (Unicode annex 9).
_WORD = (
    "[\u0590-\u08ff\u200f\u202a-\u202e\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff"
    "\U0001e800-\U0001efff]"
)
_WORDS = rf"{_WORD}(?:[ \u200c\u200d/'\"-]{{0,3}}{_WORD})*"
_RIGHT_TO_LEFT = re.compile(rf"{_WORDS}(?: ?\({_WORDS}\))?")
ISOLATES = "\u2066\u2067\u2068\u2069"


def listing(items: Iterable[str], *, most: int = 8, last: str = "and") -> str:
    """`a, b and c`; past `most` items, `a, b and 3 more`."""
    shown = list(items)
    if len(shown) > most:
        shown = [*shown[:most], f"{len(shown) - most:,} more"]
    if len(shown) < 2:
        return "".join(shown)
    return f"{', '.join(shown[:-1])} {last} {shown[-1]}"


def quoted(value: object, *, most: int = 60) -> str:
    """A user's value, safe to put in a one-line message."""
    text = printable(str(value))
    return f'"{text}"' if len(text) <= most else f'"{text[:most]}…"'


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would otherwise obey."""
    if text.isprintable():
        return text
    return "".join(
        ascii(character)[1:-1] if unicodedata.category(character) in {"Cc", "Cs"} else character
        for character in text
    )


def isolated(text: str) -> str:
    """`printable`, with right-to-left words kept from reordering the figures around them."""
    return _RIGHT_TO_LEFT.sub("\u2067\\g<0>\u2069", re.sub(f"[{ISOLATES}]", "", printable(text)))


def capitalised(text: str) -> str:
    """With its first letter raised. `str.capitalize` would also lower the rest."""
    return text[:1].upper() + text[1:]


def suggestion(wanted: str, known: Iterable[str]) -> str:
    """` Did you mean "x"?` for the nearest known name, or nothing."""
    by_folded = {name.casefold(): name for name in known}
    nearest = get_close_matches(wanted.casefold(), by_folded, n=1, cutoff=0.6)
    return f" Did you mean {quoted(by_folded[nearest[0]])}?" if nearest else ""


def counted(count: float, singular: str, plural: str | None = None) -> str:
    """`1 row`, `2,127 rows`."""
    return f"{amount(count)} {singular if count == 1 else plural or singular + 's'}"


def stratum_name(stratum: Mapping[str, str] | None) -> str:
    return ", ".join(f"{key} {value or 'blank'}" for key, value in (stratum or {}).items())


def people(count: float) -> str:
    return counted(count, "person", "people")


def amount(value: float | None) -> str:
    """A count, with one decimal only if it is not whole."""
    if value is None:
        return NO_VALUE
    return f"{int(value):,}" if value == int(value) else fixed(value, 1)


def roughly(value: float) -> str:
    """A planning figure, to two significant digits."""
    return f"{int(float(f'{math.ceil(value):.2g}')):,}"


def fixed(value: float | None, digits: int = 2) -> str:
    """A half rounds away from zero, as in the spreadsheet that a reader will check it with."""
    if value is None:
        return NO_VALUE
    if not math.isfinite(value):
        return {math.inf: "∞", -math.inf: "−∞"}.get(value, NO_VALUE)
    # Fifteen digits drop the error of binary fractions: 23/80 is 28.75%, not 28.749999999999996.
    exact = Decimal(f"{value:.15g}" if abs(value) < 10 ** (14 - digits) else float(value))
    with localcontext(rounding=ROUND_HALF_UP):
        return f"{exact:z,.{digits}f}".replace("-", "−")


def dollars(value: float) -> str:
    """`$12.50`. A sum under ten cents keeps two significant digits: `$0.0042`."""
    digits = max(2, 1 - math.floor(math.log10(value))) if value > 0 else 2
    return "$" + re.sub(r"(\.\d\d\d*?)0+$", r"\1", fixed(value, digits))


def beside(value: float | None, line: float, digits: int = 2) -> str:
    """Round a value without moving it onto a line it is judged by: 0.7996 is never `0.80`."""
    while value != line and fixed(value, digits) == fixed(line, digits) and digits < 12:
        digits += 1
    return fixed(value, digits)


def percent(share: float | None, digits: int = 1) -> str:
    """A share as a percentage that shows 0% or 100% only when it is exactly that."""
    if share is None:
        return NO_VALUE
    step = 10.0**-digits
    if 0 < share * 100 < step / 2:
        return f"<{step:.{digits}f}%"
    if 100 - step / 2 <= share * 100 < 100:
        return f">{100 - step:.{digits}f}%"
    return f"{fixed(share * 100, digits)}%"


def span(low: float | None, high: float | None, show: Callable[[float], str] = fixed) -> str:
    """An interval or a range: `0.54 to 0.64`. A dash between them could be read as a minus."""
    if low is None:
        return NO_VALUE
    return f"{show(low)} to {'∞' if high is None else show(high)}"


def simulated_share(share: float | None) -> str:
    """A chance found by simulation, which can show neither never nor always."""
    if share is not None and not 0.01 <= share <= 0.99:
        return "under 1%" if share < 0.5 else "over 99%"
    return percent(share, 0)


def p_value(p: float | None) -> str:
    if p is None:
        return NO_VALUE
    return "<0.001" if p < 0.001 else beside(p, 0.05, 3)


def p_equals(p: float) -> str:
    """`p = 0.012` or `p < 0.001`."""
    return "p < 0.001" if p < 0.001 else f"p = {p_value(p)}"


def evidence(interval: str, p_adjusted: float, *, borderline: bool = False) -> str:
    """What follows an estimate in a sentence: `(95% interval 0.54 to 0.64; adjusted p = 0.012)`."""
    remark = ", borderline" if borderline else ""
    return f"(95% interval {interval}; adjusted {p_equals(p_adjusted)}{remark})"
