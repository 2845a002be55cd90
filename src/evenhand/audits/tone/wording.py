"""Instruments and scores as a report shows them."""

from evenhand.audits.tone.readings import Score
from evenhand.phrases import NO_VALUE, fixed, percent

_CALLED = {"vader": "VADER", "transformer": "the transformer", "llm": "the judge"}
_TITLES = {"vader": "VADER", "transformer": "Transformer", "llm": "Judge"}


def called(instrument: str, *, first: bool = False) -> str:
    """In a sentence, or `first` in one. A judge that a config names keeps that name."""
    words = _CALLED.get(instrument, instrument)
    return words.replace("the ", "The ") if first and instrument in _CALLED else words


def titled(instrument: str) -> str:
    """In a table or a figure."""
    return _TITLES.get(instrument, instrument)


def shown(score: Score | None) -> str:
    if score is None or score.compound is None:
        return NO_VALUE if score is None else "missing"
    return fixed(score.compound, 3) + ("" if score.sd is None else f" ± {fixed(score.sd, 3)}")


def share(value: float) -> str:
    return percent(value).replace("<", "under ").replace(">", "over ")
