"""What a column's values say of a guess that was made from its name, or could have been."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress

import polars as pl

from evenhand.audits.impact.log import Notes
from evenhand.errors import InputError
from evenhand.inputs.numbers import looks_numeric
from evenhand.inputs.table import ROWS, Table, column_key, unnamed
from evenhand.options import flag
from evenhand.phrases import counted, listing, quoted
from evenhand.shell import shell_word
from evenhand.vocabulary import hmda
from evenhand.vocabulary.columns import likely_kind, names_a_reason, sounds_demographic, stem
from evenhand.vocabulary.decisions import why_undecided
from evenhand.vocabulary.groups import is_unknown, kind_from_labels
from evenhand.vocabulary.words import same_key, word_key

_DATE = r"^\s*\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(\s|T|$)"
_FEWEST_TO_REPEAT = 20
_MOST_TO_COMPARE = 100_000
_MOST_LABELS = 100


def holds_counts(table: Table, column: str, role: str, selected: str | None, notes: Notes) -> bool:
    """Whether a column that is named like `--count` or `--applicants` counts people.

    It does not if it holds words, dates, years or row numbers. Where rows repeat one another, as
    those of a table of counts never do, the values cannot tell, and this raises an `InputError`.
    """
    chosen = [selected] if role == "applicants" and selected else []
    tally = table.tally([column, *chosen]).frame
    texts, rows = unnamed(tally[column]), int(tally[ROWS].sum())
    if chosen and (_numbers(tally[chosen[0]]) > 1).any():
        return True
    if not looks_numeric(texts) or texts.str.contains(_DATE).all():
        return False
    numbers = _numbers(texts).drop_nulls().sort()
    if numbers.is_empty() or (numbers == 1).all():
        return True
    span = numbers[-1] - numbers[0] + 1
    # So many counts from so narrow a range would all differ less than once in 1,000 tables.
    serial = rows * (rows - 1) > 14 * span or (rows == span > 3 and numbers[0] <= 1)
    if serial and numbers.n_unique() == rows:
        notes.assumptions.append(f"{quoted(column)} was read as row numbers, not as counts.")
        return False
    repeats = False
    if _FEWEST_TO_REPEAT <= rows <= _MOST_TO_COMPARE:
        with suppress(InputError):
            others = [name for name in table.columns if name != column]
            repeats = 2 * table.tally(others).frame.height <= rows
    # Years, a spreadsheet's day numbers and 20260301 are all this large.
    if chosen and numbers[0] >= 1900 and (repeats or column_key(column) == "applied"):
        notes.assumptions.append(f"{quoted(column)} was read as dates, not as counts.")
        return False
    if repeats and numbers[-1] > 1:
        raise InputError(
            f"Cannot tell whether {quoted(column)} in {table.name} counts people: its name says "
            f"so, but the rows repeat as single people's do. If it does, add {flag(role)} "
            f"{shell_word(column)}. If each row is one person, give both --group and --selected."
        )
    notes.assumptions.append(f"{quoted(column)} was read as each row's number of people.")
    return True


def further_groups(table: Table, columns: Sequence[str], groups: Sequence[str]) -> list[str]:
    """Those named like `sex_desc` or `race_1` that hold such labels, and add to the `groups`."""
    found = {stem(column): column for column in groups}
    for column in sorted(columns):
        if (kind := likely_kind(column)) and stem(column) not in found:
            with suppress(InputError):
                texts = table.tally([column]).frame[column]
                if (kind == "age" and looks_numeric(texts)) or _labels_kind(texts):
                    found[stem(column)] = column
    return [column for column in found.values() if column not in groups]


def hmda_columns(table: Table) -> dict[str, str]:
    """`hmda.find_columns`, if the names and the actions are both those of a mortgage file."""
    found = hmda.find_columns(table.columns)
    if "action" not in found or len(found) == 1:
        return {}
    actions = {
        word_key(text) for texts in table.head([found["action"]]) for text in texts.drop_nulls()
    }
    stated = {key for key in actions if why_undecided(key) != "blank"}
    return found if stated and stated <= hmda.codes("action").keys() else {}


def note_unaudited(
    table: Table, unused: Sequence[str], groups: Sequence[str], notes: Notes
) -> None:
    """Name the unused columns that look demographic: by name, or by holding sexes or races."""
    named = [name for name in unused if name in table.attributes or sounds_demographic(name)]
    if absent := {"sex", "race"} - set(map(likely_kind, groups)):
        with suppress(InputError):
            rest = table.head([name for name in unused if name not in named])
            named += [texts.name for texts in rest if _labels_kind(texts) in absent]
    if named:
        looks = "looks demographic, and was" if len(named) == 1 else "look demographic, and were"
        notes.assumptions.append(f"{listing(map(quoted, named), most=5)} {looks} not audited.")


def note_withdrawals(
    table: Table, unused: Sequence[str], selected: str, left_out: Collection[str], notes: Notes
) -> None:
    """Many systems file a withdrawal as a rejection, and give the truth in a column of reasons."""
    for column in filter(names_a_reason, unused):
        with suppress(InputError):
            tally = table.tally([column, selected]).frame
            reasons, decisions = unnamed(tally[column]), unnamed(tally[selected])
            distinct = reasons.drop_nulls().unique().sort()
            worded = distinct.filter(distinct.str.contains("(?i)withdr|self|cancel|interest|offer"))
            gone = [text for text in worded if why_undecided(text) in {"withdrawn", "cancelled"}]
            if re.search("withdr", column, re.I) and len(distinct) <= _MOST_LABELS:
                gone += [text for text in distinct if word_key(text) in {"yes", "y", "true", "1"}]
            kept = [
                text
                for text in decisions.drop_nulls().unique()
                if not (why_undecided(text) or same_key(text) in map(same_key, left_out))
            ]
            if rows := int(tally[ROWS].filter(reasons.is_in(gone) & decisions.is_in(kept)).sum()):
                notes.assumptions.append(
                    f"{quoted(column)} says {listing(map(quoted, gone), most=2, last='or')} in "
                    f"{counted(rows, table.unit)} that counted as decided. To leave such people "
                    "out, use --where."
                )


def _numbers(texts: pl.Series) -> pl.Series:
    return unnamed(texts).str.replace_all(r"[\s,]", "").cast(pl.Float64, strict=False)


def _labels_kind(texts: pl.Series) -> str | None:
    """`sex` or `race`, if most of a column's labels are those of one, and name two groups."""
    distinct = unnamed(texts).drop_nulls().unique()
    stated = [text for text in distinct.head(_MOST_LABELS) if not is_unknown(text)]
    if {"m", "f"} <= set(map(word_key, stated)) <= {"m", "f", "u", "x", "o"}:
        return "sex"
    kind = kind_from_labels("other", stated) if 1 < len(stated) < _MOST_LABELS else "other"
    return None if kind == "other" else kind
