"""Turning a column's raw labels into groups. Each distinct spelling is looked at once."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import polars as pl

from evenhand.audits.impact.log import Notes
from evenhand.audits.impact.options import AuditOptions
from evenhand.errors import InputError
from evenhand.inputs.numbers import looks_numeric, parse_numbers, refuse
from evenhand.inputs.table import ROWS, Table, column_key, unnamed
from evenhand.phrases import counted, listing, quoted, suggestion
from evenhand.shell import shell_word
from evenhand.vocabulary import groups as known
from evenhand.vocabulary import hmda
from evenhand.vocabulary.columns import further_answers, likely_kind
from evenhand.vocabulary.words import same_key, tidy, word_key

UNKNOWN = -1
MOST_GROUPS = 250
MOST_STRATA = 50_000
BLANK_STRATUM = "(blank)"
_MOST_SPELLINGS = 4 * MOST_GROUPS
_PROTECTED_AGE = 40  # 29 U.S.C. 631(a)
_NO_AGE = {"999", "8888", "9999"}


@dataclass(frozen=True, slots=True)
class Attribute:
    """One column of group membership.

    Attributes:
        codes: For each row of the tally, an index into `groups`, or `UNKNOWN`.
        spellings: What each raw label was read as; `None` is unknown. Empty for banded numbers.
        rows: How many rows hold each of those labels.
    """

    name: str
    kind: known.Kind
    groups: Sequence[str]
    codes: pl.Series
    spellings: Mapping[str, str | None]
    rows: Mapping[str, int] = field(default_factory=dict)

    def group_named(self, text: str, flag: str) -> str:
        """The group that the user means, by its name or by any spelling of it."""
        names = {same_key(raw): group for raw, group in self.spellings.items() if group}
        names |= {same_key(group): group for group in self.groups}
        group = names.get(same_key(text)) or known.group_for(self.kind, text)
        if group not in self.groups:
            hint = "" if group else suggestion(text, self.groups)
            raise InputError(
                f"Column {quoted(self.name)} has no group {quoted(text)} ({flag}).{hint} "
                f"Its groups are: {listing(map(quoted, self.groups)) or 'none'}."
            )
        return str(group)


def read_attributes(
    table: Table,
    tally: pl.DataFrame,
    columns: Sequence[str],
    options: AuditOptions,
    notes: Notes,
    *,
    coded: bool = False,
    combined: bool = True,
) -> list[Attribute]:
    """An attribute for each group column, with race and Hispanic ethnicity `combined` into one.

    A person's further races, in columns of their own, join the first. `coded` says that this is a
    mortgage file, which has its own codes and keeps race and ethnicity apart.
    """
    further = {c: [] if options.keep_labels else further_answers(c, columns) for c in columns}
    columns = [c for c in columns if not any(c in others for others in further.values())]
    maps = by_column(options.map, ":", columns, "--map")
    bands = _bands(columns, options)
    attributes = []
    for column in columns:
        kind = likely_kind(column) or "other"
        renames = dict(map(label_and_group, maps[column]))
        regrouped = any(not (known.is_unknown(new) or new.isdigit()) for new in renames.values())
        if bands[column] or (kind == "age" and not regrouped and looks_numeric(tally[column])):
            edges = _edges(column, bands[column])
            attributes.append(_banded(table, tally[column], kind, edges, renames, notes))
            if not bands[column]:
                notes.choices.append(
                    f"{quoted(column)} was split at {_PROTECTED_AGE}, where US age discrimination "
                    f"law begins. Choose other bands with --bands {shell_word(column)}=25,40,55."
                )
        else:
            part = hmda.part_of(column) if coded else None
            answers = _answers(tally, [column, *further[column]], notes)
            codes = hmda.codes(part) if part else {}
            attributes.append(
                _labelled(answers, column, kind, renames, codes, options.keep_labels, notes)
            )
    apart = options.keep_labels or coded or not combined
    return attributes if apart else _combine_ethnicity(attributes, notes)


def read_strata(
    table: Table, tally: pl.DataFrame, columns: Sequence[str], options: AuditOptions, notes: Notes
) -> tuple[list[dict[str, str]], pl.Series]:
    """The strata in order, and each row's index among them. Blank is a stratum like any other."""
    names, codes = [], []
    for column in columns:
        entries = (entry.rpartition("=") for entry in options.bands)
        if bands := [edges for name, _, edges in entries if column_key(name) == column_key(column)]:
            kind, edges = likely_kind(column) or "other", _edges(column, bands)
            banded = _banded(table, tally[column], kind, edges, {}, notes)
            order, blank = [*banded.groups, BLANK_STRATUM], len(banded.groups)
            codes.append(banded.codes.replace(UNKNOWN, blank))
        else:
            counts = label_counts(tally, column)
            if len(counts) > MOST_STRATA:
                raise InputError(f"--by {quoted(column)} gives over {MOST_STRATA:,} strata.")
            labels = {raw: label or BLANK_STRATUM for raw, label in own_labels(counts).items()}
            order = sorted({*labels.values(), BLANK_STRATUM}, key=natural_order)
            index = {label: position for position, label in enumerate(order)}
            blank = index[BLANK_STRATUM]
            by_raw = {raw: index[label] for raw, label in labels.items()}
            codes.append(
                unnamed(tally[column]).replace_strict(by_raw, default=blank, return_dtype=pl.Int32)
            )
        names.append(order)
        if blanks := int(tally[ROWS].filter(codes[-1] == blank).sum()):
            notes.warnings.append(
                f"{quoted(column)} is blank in {counted(blanks, 'row')}. They form a stratum of "
                "their own, whose people may not be comparable."
            )
    keys = pl.DataFrame({str(position): code for position, code in enumerate(codes)})
    distinct = keys.unique().sort(pl.all())
    if distinct.height > MOST_STRATA:
        raise InputError(f"--by gives {distinct.height:,} strata; the limit is {MOST_STRATA:,}.")
    strata = [
        {column: order[code] for column, order, code in zip(columns, names, key, strict=True)}
        for key in distinct.iter_rows()
    ]
    indexed = keys.join(distinct.with_row_index("stratum"), on=keys.columns, maintain_order="left")
    return strata, indexed["stratum"]


def refuse_many_labels(tally: pl.DataFrame, columns: Sequence[str], options: AuditOptions) -> None:
    """Stop before a whole file is tallied by a column of ids, names or free text."""
    bands = _bands(columns, options)
    for column in columns:
        distinct = tally[column].n_unique()
        banded = bands[column] or (likely_kind(column) == "age" and looks_numeric(tally[column]))
        if distinct > _MOST_SPELLINGS and not banded:
            raise _too_many(column, distinct, tally[column])


def by_column(
    entries: Sequence[str], mark: str, columns: Sequence[str], flag: str
) -> dict[str, list[str]]:
    """Sort entries such as `sex=Male` by the group column that each starts with."""
    sorted_entries: dict[str, list[str]] = {column: [] for column in columns}
    keys = {column_key(column): column for column in columns}
    for entry in entries:
        cuts = (match.start() for match in re.finditer(re.escape(mark), entry))
        cut = next((place for place in cuts if column_key(entry[:place]) in keys), None)
        if cut is None:
            wanted = entry.partition(mark)[0]
            nor = ", nor one of --by" if flag == "--bands" else ""
            raise InputError(
                f"{quoted(wanted)} ({flag}) is not a group column{nor}."
                f"{suggestion(wanted, columns)} Those are {listing(map(quoted, columns))}."
            )
        sorted_entries[keys[column_key(entry[:cut])]].append(entry[cut + 1 :])
    return sorted_entries


def label_and_group(entry: str) -> tuple[str, str]:
    """Split `LABEL=GROUP` at its last `=`, passing over that of a group such as `>=40`."""
    found = re.fullmatch(r"(.+)=([^=]*[<>]=[^=]*)", entry, re.S)
    label, group = found.groups() if found else entry.rsplit("=", 1)
    return label, group


def own_labels(counts: Mapping[str, int]) -> dict[str, str]:
    """Merge spellings that differ only in case or spacing, under the commonest of them."""
    alike: dict[str, Counter[str]] = defaultdict(Counter)
    for text, count in counts.items():
        alike[same_key(text)][tidy(text)] += count
    names = {key: min(seen, key=lambda s: (-seen[s], s)) for key, seen in alike.items()}
    return {text: names[same_key(text)] for text in counts}


def natural_order(label: str) -> list[tuple[int, str]]:
    """Sorts `Site 2` before `Site 10`."""
    parts = re.findall(r"[0-9]{1,18}|[^0-9]+", label.casefold())
    return [(int(part), part) if part[0] in "0123456789" else (-1, part) for part in parts]


def label_counts(tally: pl.DataFrame, column: str) -> dict[str, int]:
    pairs = pl.DataFrame({"text": tally[column], "rows": tally[ROWS]}).drop_nulls()
    return dict(pairs.group_by("text").sum().sort("text").iter_rows())


def _bands(columns: Sequence[str], options: AuditOptions) -> dict[str, list[str]]:
    """The entries of `--bands` for each group column. The rest must be for those of `--by`."""
    return by_column(options.bands, "=", [*options.by, *columns], "--bands")


def _answers(tally: pl.DataFrame, columns: Sequence[str], notes: Notes) -> pl.DataFrame:
    """The tally of the first column, with the answers of the others added after semicolons."""
    if len(columns) == 1:
        return tally
    notes.choices.append(f"{listing(map(quoted, columns))} were read together, as one answer.")
    parts = (pl.lit(unnamed(tally[name]).str.strip_chars().replace("", None)) for name in columns)
    joined = pl.select(pl.concat_str(parts, separator="; ", ignore_nulls=True)).to_series()
    return pl.DataFrame([joined.rename(columns[0]), tally[ROWS]])


def _labelled(
    tally: pl.DataFrame,
    column: str,
    kind: known.Kind,
    renames: Mapping[str, str],
    coded: Mapping[str, str],
    keep_labels: bool,
    notes: Notes,
) -> Attribute:
    counts = label_counts(tally, column)
    if len(counts) > _MOST_SPELLINGS:
        raise _too_many(column, len(counts), tally[column])
    targets = {same_key(old): new for old, new in renames.items()}
    for old in sorted(targets.keys() - map(same_key, counts) - {""}):
        notes.warnings.append(f"--map: column {quoted(column)} has no label {quoted(old)}.")
    parts = {raw: raw.split("; ") for raw in counts}
    keys = {word_key(part) for answer in parts.values() for part in answer} - targets.keys()
    if coded and (foreign := sorted(filter(str.isdigit, keys - coded.keys()))):
        coded = {}  # someone may have numbered the groups afresh
        notes.assumptions.append(
            f"{quoted(column)} holds {foreign[0]}, which is no HMDA code, so each of its codes is "
            "a group. Translate them with --map."
        )

    def meaning(raw: str) -> str:
        read = (targets.get(same_key(p), coded.get(word_key(p), p)) for p in parts[raw])
        return targets.get(same_key(raw), "; ".join(read))

    meant = {raw: meaning(raw) for raw in counts}
    stated: Counter[str] = Counter()
    for raw, text in meant.items():
        kept = same_key(raw) in targets and same_key(text) == same_key(raw)  # --map NA=NA
        if kept or not (known.is_unknown(text) or _no_answer(kind, text)):
            stated[text] += counts[raw]
    kind = known.kind_from_labels(kind, stated)
    standard = {} if keep_labels else known.groups_for(kind, stated)
    as_written = own_labels({text: count for text, count in stated.items() if text not in standard})
    spellings = {raw: (standard | as_written).get(text) for raw, text in meant.items()}
    groups = _in_order({group for group in spellings.values() if group})
    if len(groups) > MOST_GROUPS:
        raise _too_many(column, len(groups), tally[column])
    named = {*map(tidy, renames.values()), *coded.values()}
    unmapped = _in_order(set(as_written.values()) - named)
    if unmapped and standard and kind != "other":
        notes.warnings.append(
            f"Column {quoted(column)} has labels with no standard category, which were kept as "
            f"groups of their own: {listing(map(quoted, unmapped))}. To merge one, use --map "
            f"{shell_word(f'{column}:{unmapped[0]}=GROUP')}."
        )
    index = {raw: groups.index(group) if group else UNKNOWN for raw, group in spellings.items()}
    codes = unnamed(tally[column]).replace_strict(index, default=UNKNOWN, return_dtype=pl.Int16)
    return Attribute(column, kind, groups, codes, spellings, counts)


def _no_answer(kind: known.Kind, text: str) -> bool:
    """`None` is no answer about sex or race, but it is one about disability or religion."""
    keys = {"none", *(_NO_AGE if kind == "age" else ["u"])}
    return kind in {"sex", "race", "hispanic", "age"} and word_key(text) in keys


def _in_order(groups: set[str]) -> list[str]:
    standard = [group for group in known.SELF_EXPLANATORY if group in groups]
    return standard + sorted(groups - set(standard), key=natural_order)


def _edges(column: str, entries: Sequence[str]) -> list[float]:
    try:
        edges = [float(edge) for entry in entries for edge in entry.split(",")]
    except ValueError:
        edges = [math.nan]
    if not all(map(math.isfinite, edges)) or any(low >= high for low, high in pairwise(edges)):
        raise InputError(f"--bands needs rising numbers, as in {shell_word(column)}=25,40,55.")
    return edges or [_PROTECTED_AGE]


def _banded(
    table: Table,
    texts: pl.Series,
    kind: known.Kind,
    edges: list[float],
    renames: Mapping[str, str],
    notes: Notes,
) -> Attribute:
    targets = {same_key(old): new for old, new in renames.items()}
    distinct = unnamed(texts).drop_nulls().unique()
    worded = (
        distinct if renames else distinct.filter(distinct.cast(pl.Float64, strict=False).is_null())
    )
    meant = {raw: targets.get(same_key(raw), raw) for raw in worded}
    stated = unnamed(texts).replace(
        {raw: None if known.is_unknown(new) else new for raw, new in meant.items()}
    )
    numbers = unnamed(parse_numbers(table, stated.rename(texts.name)))
    if kind == "age":
        fix = "Correct it, or read it as unknown with --map COL:VALUE=unknown"
        refuse(table, texts, (numbers < 0) | (numbers > 120), f"which is not an age. {fix}")
        if stand_ins := [age for age in _stand_in_ages(numbers) if f"{age:g}" not in targets]:
            numbers = numbers.replace(stand_ins, None)
            ages = listing((f"{age:g}" for age in stand_ins), most=3, last="or")
            notes.assumptions.append(
                f"An age of {ages} in {quoted(texts.name)} was read as unknown, as nobody else is "
                "near it."
            )
    names = [f"{edge:.15g}" for edge in edges]
    between = [f"{low} to under {high}" for low, high in pairwise(names)]
    groups = [f"Under {names[0]}", *between, f"{names[-1]} and over"]
    band = pl.sum_horizontal(pl.first() >= edge for edge in edges)
    codes = numbers.to_frame().select(pl.when(pl.first().is_null()).then(UNKNOWN).otherwise(band))
    return Attribute(texts.name, kind, groups, codes.to_series().cast(pl.Int16), {})


def _stand_in_ages(ages: pl.Series) -> list[float]:
    """What a system writes for no age: 0 or 1 where there are no children, or a lone 99."""
    ages = ages.drop_nulls().unique().sort()
    found = []
    if ages.is_between(13, 98).any():
        if not ages.is_between(2, 13, closed="left").any():
            found += ages.filter(ages < 2).to_list()
        if ages.filter(ages >= 85).to_list() == [99]:
            found.append(99.0)
    return found


def _combine_ethnicity(attributes: list[Attribute], notes: Notes) -> list[Attribute]:
    """As on the EEO-1 form: Hispanic or Latino, whatever the race; otherwise the race."""
    races = [attribute for attribute in attributes if attribute.kind == "race"]
    asked = [attribute for attribute in attributes if attribute.kind == "hispanic"]
    if len(races) != 1 or len(asked) != 1 or known.HISPANIC not in asked[0].groups:
        return attributes
    race, ethnicity = races[0], asked[0]
    groups = _in_order({*race.groups, known.HISPANIC})
    moved = {old: groups.index(group) for old, group in enumerate(race.groups)}
    codes = race.codes.replace_strict(moved, default=UNKNOWN, return_dtype=pl.Int16)
    hispanic = ethnicity.codes == ethnicity.groups.index(known.HISPANIC)
    combined = replace(race, groups=groups, codes=codes.set(hispanic, groups.index(known.HISPANIC)))
    notes.choices.append(
        f"{quoted(ethnicity.name)} was combined with {quoted(race.name)} as on the EEO-1 form: "
        f"{known.HISPANIC} overrides race. --keep-labels keeps the two apart."
    )
    return [combined if a is race else a for a in attributes if a is not ethnicity]


def _too_many(column: str, distinct: int, texts: pl.Series) -> InputError:
    fix = "Choose another column with --group, or merge labels with --map."
    if looks_numeric(texts):
        fix = f"Choose another with --group, or band it, as in --bands {shell_word(column)}=40."
    return InputError(
        f"Column {quoted(column)} has at least {distinct:,} distinct values, too many to be "
        f"groups: the limit is {MOST_GROUPS}. {fix}"
    )
