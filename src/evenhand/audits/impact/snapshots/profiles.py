"""Finding the columns of names and places, and reading them into one profile for each row."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Literal

import polars as pl
from scipy.special import pdtrc

from evenhand.audits.impact.log import Notes
from evenhand.audits.impact.snapshots.options import SnapshotOptions
from evenhand.errors import InputError
from evenhand.inputs.table import Table, column_key
from evenhand.options import flag
from evenhand.phrases import counted, listing, quoted
from evenhand.shell import shell_word
from evenhand.vocabulary import names

PlaceKind = Literal["zip", "tract"]
PLACE_KINDS: tuple[PlaceKind, ...] = ("zip", "tract")

_USUAL = {
    "name": "name|fullname|namefull",
    "first_name": "first|firstname|namefirst|givenname|forename|fname",
    "last_name": "last|lastname|namelast|surname|familyname|lname",
    "zip": "zip|zip5|zipcode|zcta|zcta5|postalcode|postcode",
    "tract": "tract|censustract|tractgeoid|tractfips",
}
_STAND_IN = (
    r"\b(NAN|NULL|NA|NAT|NIL|UNK|BLANK|EMPTY|MISSING|UNDEFINED|TRUE|FALSE|TEST|TBD|FNU|LNU|X{2,})\b"
)
_COMMONEST = 2e-4  # a generous share of people for any of those that is also a real name
_IMPLAUSIBLE = 1e-3
_OWNER = "(candidate|applicant|employee|person|legal|home|address){0,2}"


def usual_part(column: str) -> str | None:
    """The option that a column of this name would be given to."""
    key = column_key(column.removesuffix(" (2)"))
    return next((p for p, keys in _USUAL.items() if re.fullmatch(f"{_OWNER}({keys})", key)), None)


def part_columns(options: SnapshotOptions) -> dict[str, str]:
    return {part: column for part in _USUAL if (column := getattr(options, part)) is not None}


def find_columns(table: Table, options: SnapshotOptions, notes: Notes) -> dict[str, str]:
    """The columns that the method will use, by the option that names each."""
    given = {part: table.column(name, flag(part)) for part, name in part_columns(options).items()}
    guessed: dict[str, str] = {}

    def look_for(part: str) -> bool:
        usual = [c for c in table.columns if usual_part(c) == part and c not in given.values()]
        if part not in given and len(usual) > 1:
            flags = listing((f"{flag(part)} {shell_word(c)}" for c in usual), last="or")
            raise InputError(f"More than one column of {table.name} could serve. Choose {flags}.")
        if part not in given and usual:
            guessed[part] = usual[0]
        return part in given or part in guessed

    method = options.chosen_method
    if "name" not in given:
        if look_for("last_name"):
            look_for("first_name")
        elif "first_name" in given or not look_for("name"):
            raise InputError(
                f"Cannot tell which column of {table.name} holds the surnames. Name it with "
                f"--last-name COL, or full names with --name COL. {table.describe_columns()}"
            )
    if method == "bifsg" and not {"name", "first_name"} & {*given, *guessed}:
        raise InputError("--method bifsg needs first names. Add --first-name COL, or use bisg.")
    uses_places = method != "name-list" and (options.place_table or not options.surname_table)
    if uses_places and not {"zip", "tract"} & given.keys():
        placed = look_for("tract") or look_for("zip")
        if options.place_table and not placed:
            raise InputError(
                f"--place-table needs --zip COL or --tract COL. {table.describe_columns()}"
            )
    if guessed:
        flags = " ".join(f"{flag(part)} {shell_word(column)}" for part, column in guessed.items())
        notes.choices.append(f"Groups were inferred as if by {flags}.")
    columns = given | guessed
    personal = {column for part, column in columns.items() if part not in PLACE_KINDS}
    for column in personal & {table.column(name, "--by") for name in options.by}:
        raise InputError(f"--by {quoted(column)} would put people's names in the result.")
    return columns


def stand_ins(table: Table, columns: Mapping[str, str], notes: Notes) -> dict[str, set[str]]:
    """For each column of names, the words such as `nan` that are too frequent there to be names."""
    personal = {part: column for part, column in columns.items() if part not in PLACE_KINDS}
    counts, rows = Counter[tuple[str, str]](), 0
    for batch in table.batches(list(dict.fromkeys(personal.values()))):
        rows += batch.height
        for part, column in personal.items():
            words = _text(batch[column]).str.to_uppercase().str.extract_all(_STAND_IN)
            for word, count in words.list.unique().explode().drop_nulls().value_counts().rows():
                counts[part, word] += count
    found: dict[str, set[str]] = {part: set() for part in personal}
    for (part, word), count in sorted(counts.items()):
        if count > 1 and pdtrc(count - 1, rows * _COMMONEST) < _IMPLAUSIBLE:
            found[part].add(word)
            notes.warnings.append(
                f"{quoted(personal[part])} has {quoted(word.lower())} in {count:,} of "
                f"{counted(rows, table.unit)}, too many for a real name. It was read as missing."
            )
    if words_found := sorted({word.lower() for words in found.values() for word in words}):
        said = listing(map(quoted, words_found), last="or")
        notes.assumptions.append(f"A name written {said} was read as missing.")
    return found


def profiles(
    batch: pl.DataFrame, columns: Mapping[str, str], missing: Mapping[str, set[str]]
) -> pl.Series:
    """`FIRST|SURNAME|PLACE` for each row. As one value, it stays whole when an id is merged."""
    texts = pl.DataFrame({part: _text(batch[column]) for part, column in columns.items()})

    def profile(row: Mapping[str, str]) -> str:
        if "name" in row:
            first, last = names.split_name(row["name"])
        else:
            first, last = names.first_name(row.get("first_name")), names.surname(row["last_name"])
        first = "" if first in missing.get("name", missing.get("first_name", ())) else first
        last = "" if last in missing.get("name", missing.get("last_name", ())) else last
        place = next((place_code(row[kind], kind) for kind in PLACE_KINDS if kind in row), "")
        return f"{first}|{last}|{place}"

    distinct = texts.unique()
    keys = pl.Series("profile", map(profile, distinct.iter_rows(named=True)), pl.String)
    return texts.join(distinct.with_columns(keys), on=texts.columns, maintain_order="left")[
        "profile"
    ]


def place_code(text: str, kind: PlaceKind) -> str:
    """Five or eleven digits, with the zeros that spreadsheets drop; `?` if it is no such code."""
    code = re.sub(r"^(ZCTA5?|\w+US)\s*|\.0+$", "", text.strip().lstrip("'").upper())
    if not code:
        return ""
    if kind == "tract":
        return code.zfill(11) if re.fullmatch("[0-9]{10,11}", code) else "?"
    match = re.fullmatch(r"([0-9]{3,5})([-– ]?[0-9]{4})?", code)
    return match[1].zfill(5) if match else "?"


def _text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise InputError(f"Column {quoted(column.name)} needs one text or number in each row.")
    values = column.rename("")
    values = values.fill_nan(None) if values.dtype.is_float() else values
    return values.cast(pl.String).fill_null("")
