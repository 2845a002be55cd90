"""Applicants and selections as published tables give them: as counts, as rates, or not at all."""

import math
import re
from decimal import Decimal
from fractions import Fraction
from statistics import median_high

import polars as pl

from evenhand.audits.impact.log import Notes
from evenhand.audits.impact.log.outcomes import LEFT_OUT, NOT_SELECTED, SELECTED
from evenhand.audits.impact.log.roles import Roles
from evenhand.errors import InputError
from evenhand.inputs.numbers import parse_counts, parse_numbers, refuse
from evenhand.inputs.table import ROWS, Table, unnamed
from evenhand.phrases import quoted
from evenhand.shell import shell_word
from evenhand.vocabulary.groups import is_unknown

_WITHHELD = re.compile(r"\s*([<≤].*|\*+|\(?[sx]\)?|suppressed|redacted|excluded|none)\s*", re.I)
_MOST_DECIMALS = 10  # what lies beyond is the noise of floating point


def split_counts(
    table: Table, tally: pl.DataFrame, records: pl.DataFrame, roles: Roles, notes: Notes
) -> pl.DataFrame:
    """Two records for each row, those selected and the rest, or one if it lacks a figure.

    `counted` is false where the applicants are not supplied either. With rates, `fewer` and `more`
    say how far the selections could lie from the nearest count.
    """
    applicants, selected = str(roles.applicants), str(roles.selected)
    applied = supplied_counts(table, tally[applicants])
    chosen = pl.repeat(None, tally.height, dtype=pl.Int64, eager=True)
    if selected != roles.rate:
        chosen = supplied_counts(table, tally[selected])
    fix = "though the row has selections. Give the count, or blank both"
    refuse(table, tally[applicants], (applied.is_null() & (chosen > 0)).fill_null(False), fix)
    if (over := (chosen > applied).fill_null(False)).any():
        rows = tally.filter(over).sort(pl.all())
        values = {selected: rows[selected][0], applicants: rows[applicants][0]}
        raise InputError(
            f"{table.place(values)}: more were selected ({values[selected]}) than applied "
            f"({values[applicants]}). Check {quoted(selected)} and {quoted(applicants)}."
        )
    if roles.rate:
        open_rows = applied.set(chosen.is_not_null(), None)
        low, nearest, high = _from_rates(table, tally[roles.rate], open_rows, notes)
        chosen = chosen.fill_null(nearest)
        fewer, more = (x.fill_null(0) * tally[ROWS] for x in (nearest - low, high - nearest))
        records = records.with_columns(fewer=fewer, more=more)
    chosen = chosen.set((applied == 0).fill_null(False), 0).set(applied.is_null(), None)
    if chosen.is_null().all():
        raise InputError(
            f"No row of {table.name} gives both {quoted(applicants)} and {quoted(selected)}. "
            "Without both, nothing can tell a gap from chance."
        )
    parts = (
        (SELECTED, chosen, chosen.is_not_null()),
        (NOT_SELECTED, applied - chosen, chosen.is_not_null()),
        (LEFT_OUT["not_supplied"], applied.fill_null(0), chosen.is_null()),
    )
    return pl.concat(
        records.with_columns(
            n=people * tally[ROWS], outcome=pl.lit(outcome, pl.Int8), counted=applied.is_not_null()
        ).filter(kept)
        for outcome, people, kept in parts
    )


def supplied_counts(table: Table, texts: pl.Series) -> pl.Series:
    """A column of counts, with null for a blank and for a figure that is withheld, as `<5` is."""
    stated = _stated(texts)
    fix = f"but a count must be a whole number. For rates, use --rate {shell_word(texts.name)}"
    refuse(table, texts, stated.str.contains(r"%|^\s*0[.,]\d*[1-9]").fill_null(False), fix)
    counts = unnamed(parse_counts(table, stated.fill_null("0").rename(texts.name)))
    return counts.set(stated.is_null(), None)


def _stated(texts: pl.Series) -> pl.Series:
    distinct = unnamed(texts).drop_nulls().unique()
    worded = distinct.filter(~distinct.str.contains(r"^[\d.,]*\d%?$"))
    blank = [text for text in worded if is_unknown(text) or _WITHHELD.fullmatch(text)]
    return unnamed(texts).replace(blank, None)


def _from_rates(
    table: Table, texts: pl.Series, applied: pl.Series, notes: Notes
) -> list[pl.Series]:
    """The fewest, the nearest and the most selections that round to each rate.

    A rate has the decimals that it is written with, or those of most of the column if they are
    more, since spreadsheets drop final zeros.
    """
    stated = _stated(texts)
    signed = stated.str.contains("%").any()
    # Beside percentages, a bare 0 is one too.
    stated = stated.str.replace(r"^\s*0\s*$", "0%") if signed else stated
    rates = unnamed(parse_numbers(table, stated.rename(texts.name)))
    hinted = re.search("%|pct|percent", texts.name, re.I) and not table.typed  # Excel stores 0.52
    whole = 100 if signed or hinted or (rates > 1).any() else 1
    refuse(table, texts, ~rates.is_between(0, whole), f"but a rate here lies from 0 to {whole}")

    def decimals(text: str, rate: float) -> int:
        written = re.search(r"[.,](\d+)\s*%?\s*$", text)
        if written and len(written[1]) <= _MOST_DECIMALS:
            return len(written[1])
        return max(0, -int(Decimal(f"{rate:.{_MOST_DECIMALS}f}").normalize().as_tuple().exponent))

    places = {t: decimals(t, r) for t, r in zip(stated, rates, strict=True) if r is not None}
    usual = median_high(places.values()) if places else 0
    counts: list[tuple[int | None, ...]] = []
    misfits = []
    for text, rate, n in zip(stated, rates, applied, strict=True):
        if rate is None or not n:
            counts.append((None, None, None))
            continue
        middle = Fraction(f"{rate:.{_MOST_DECIMALS}f}") * n / whole
        half = Fraction(n, 2 * whole * 10 ** max(places[text], usual))
        low, high = max(0, math.ceil(middle - half)), min(n, math.floor(middle + half))
        if low > high:
            low, high = math.floor(middle), math.ceil(middle)
            # A rate may have been cut short in place of being rounded.
            misfits += [f"{text.strip()} of {n:,}"] if high - middle >= 2 * half else []
        counts.append((low, round(middle), high))
    if misfits:
        more = f", nor for {len(misfits) - 1:,} more" if len(misfits) > 1 else ""
        notes.warnings.append(
            f"No whole number of people makes {min(misfits)} in {quoted(texts.name)}{more}. The "
            "nearest was used. Check that the rates are of these applicants."
        )
    said = (
        f"Selections were rebuilt from the rates in {quoted(texts.name)}, read as "
        f"{'percentages' if whole == 100 else 'shares of 1'}."
    )
    if any(low != high for low, _, high in counts):
        said += " They fit several counts: the figures use the nearest, and verdicts allow for all."
    notes.assumptions.append(said)
    return [pl.Series(column, dtype=pl.Int64) for column in zip(*counts, strict=True)]
