"""Reading a log of decisions into records: how many people share each combination of values."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
import polars as pl

from evenhand.audits.impact.log import Notes, count_tables
from evenhand.audits.impact.log.attributes import (
    UNKNOWN,
    Attribute,
    by_column,
    read_attributes,
    read_strata,
    refuse_many_labels,
)
from evenhand.audits.impact.log.flow import log_flow
from evenhand.audits.impact.log.outcomes import (
    LEFT_OUT,
    NOT_REACHED,
    NOT_SELECTED,
    SELECTED,
    Cut,
    cut_within,
    end_to_end,
    find_cut,
    note_direction,
    read_decisions,
    read_funnel,
    read_truth,
    refuse_many_decisions,
)
from evenhand.audits.impact.log.published import split_counts
from evenhand.audits.impact.log.roles import Roles, choose_roles
from evenhand.audits.impact.model import LogStep
from evenhand.audits.impact.options import AuditOptions
from evenhand.errors import InputError
from evenhand.inputs.frames import content_hash
from evenhand.inputs.numbers import looks_numeric, parse_counts, parse_numbers
from evenhand.inputs.table import ROWS, Grid, Table, Tally, unnamed
from evenhand.phrases import counted, listing, people, quoted
from evenhand.report.manifest import InputFile
from evenhand.shell import shell_word
from evenhand.stats.clustered import ALONE
from evenhand.stats.hypergeometric import scatter
from evenhand.vocabulary.decisions import meaning_of
from evenhand.vocabulary.words import BLANKS

_MOST_PEOPLE = 10**12

MOST_DISTINCT = 1_000_000
_STEPS_TO_A_DEVIATION = 1024

_EXAMPLES = 5
_SUSPICIOUS_ROWS = 20
_FEWEST_IDS = 20
_MOST_CODES = 10
_MOST_FOR_STRAY_REPEATS = 1_000_000
_NO_ID = [*BLANKS, "n/a", "#n/a", "<na>", "none", "tbd", "-", "--", "–", "—", "?", "."]


@dataclass(frozen=True, slots=True)
class Log:
    """A log, cleaned and counted.

    Attributes:
        records: Columns `g0`, `g1`, … (each attribute's codes), `outcome`, and `n` (people).
            As the roles call for them: `score`; `stratum` (an index into `strata`); `step0`, …
            (the outcome of each step of a funnel); `label` (1, 0 or null); `counterfactual` (an
            outcome); `f0`, … (features: floats if numeric, else text); `c0`, … (carried columns, as
            text); and for stacked tables `layer`, with a bit for each attribute given.
        listed: Of a table of applicants, the records of every row, even one of nobody.
        references: The group that the user named as reference, by attribute.
        repeats: Rows set aside because their id had been counted.
        clusters: For `k0` (the clusters named) and `k1` (people with several records), where
            `records` has them: the column that each was read from.
        reapplied: Whether rows of one person were merged that differ in outcome, and so are
            several applications, not copies of one.
    """

    inputs: Sequence[InputFile]
    roles: Roles
    attributes: Sequence[Attribute]
    records: pl.DataFrame
    references: Mapping[str, str]
    cut: Cut | None
    rows: int
    repeats: int
    strata: Sequence[Mapping[str, str]]
    clusters: Mapping[str, str]
    reapplied: bool
    flow: Sequence[LogStep]
    listed: pl.DataFrame | None

    @property
    def tied_share(self) -> Fraction:
        """How much of one selection each person tied at the cut counts for."""
        return self.cut.tied_share if self.cut else Fraction(0)


def read_log(table: Table, options: AuditOptions, notes: Notes, carry: Sequence[str] = ()) -> Log:
    """Return the table cleaned and counted. `carry` names further columns to keep as they are."""
    roles = choose_roles(table, options, notes)
    exact = bool(options.cut_within or options.adjust_for or options.amount)
    if roles.score and not exact and (step := _rounding_step(table, roles)):
        # The first pass finds about where the cut lies, and the second keeps those scores whole.
        rough = _read(table.rounded(roles.score, Grid(step)), roles, options, Notes(), carry)
        table = table.rounded(roles.score, _grid_around(rough.cut, step))
        notes.warnings.append(_rounding_warning(roles.score, step))
    log = _read(table, roles, options, notes, carry)
    if (roles.applicants or not (roles.selected or roles.funnel)) and (
        column := roles.selected or roles.score
    ):
        note_direction(column, [], options, notes)
    return log


def _read(
    table: Table, roles: Roles, options: AuditOptions, notes: Notes, carry: Sequence[str]
) -> Log:
    summed = (
        count_tables.columns_with_totals(table, roles) if roles.applicants or roles.count else []
    )
    received = _tally(table, roles, [*carry, *summed], options, notes)
    tally = received.frame
    inputs = [InputFile(**file) for file in table.inputs(lambda: content_hash(tally))]
    rows = int(tally[ROWS].sum())
    tally = count_tables.without_totals(table, tally, summed, roles, notes)
    described = [*roles.groups, *roles.other_groups]
    if described and (roles.applicants or roles.count):
        tally = count_tables.find_layers(table, tally, described, roles, notes)
    stacked = count_tables.LAYER in tally.columns

    attributes = read_attributes(
        table, tally, roles.group_columns(), options, notes, coded=roles.hmda
    )
    columns = {f"g{position}": attribute.codes for position, attribute in enumerate(attributes)}
    columns |= {f"c{position}": tally[name] for position, name in enumerate(carry)}
    columns |= _evidence(table, tally, roles, options, notes)
    strata: Sequence[Mapping[str, str]] = []
    if roles.by:
        strata, columns["stratum"] = read_strata(table, tally, roles.by, options, notes)
    person = roles.likely_id if roles.likely_id in tally.columns else roles.id
    clusters = {key: name for key, name in (("k0", roles.clustered_by), ("k1", person)) if name}
    for key, name in clusters.items():
        columns[key] = _id_key(tally[name]).rank("dense").cast(pl.Int64).fill_null(ALONE)
    if roles.clustered_by and (blanks := int(tally[ROWS].filter(columns["k0"] == ALONE).sum())):
        notes.warnings.append(
            f"{quoted(roles.clustered_by)} is blank in {counted(blanks, table.unit)}, whose "
            "decisions were taken to be independent."
        )
    read = records = _records(table, tally, roles, columns, options, notes)
    if roles.applicants:
        count_tables.check_groups(table, records, attributes, notes)
    if stacked:
        if len(attributes) != len(roles.groups):
            raise InputError("Stacked tables cannot combine race and ethnicity. Add --keep-labels.")
        count_tables.flag_contradictions(records, attributes, notes)
    repeats, reapplied = 0, False
    if roles.id and options.unit != "application":
        groups = [f"g{position}" for position in range(len(attributes))]
        history = roles.is_history
        pattern = "outcome|counterfactual" if history else r"outcome|counterfactual|step\d+"
        outcomes = [name for name in records.columns if re.fullmatch(pattern, name)]
        cut_scores = ["score"] if roles.score and not (roles.selected or roles.funnel) else []
        reapplied = not history and _reapplied(records, tally[roles.id], [*outcomes, *cut_scores])
        records, repeats = _count_once(table, records, tally[roles.id], groups, outcomes, notes)
    if person:
        several = pl.col("n").sum().over("k1") > 1
        records = records.with_columns(k1=pl.when(several).then("k1").otherwise(ALONE))
        if (records["k1"] == ALONE).all():
            records = records.drop("k1")
            del clusters["k1"]
    if roles.funnel:
        records = records.with_columns(outcome=end_to_end(roles.funnel))
    records, cut = _apply_cut(table, records, roles, options, notes)
    totals = rows - int(tally[ROWS].sum())
    flow = log_flow(
        table, received, roles, attributes, options, totals=totals, read=read, records=records
    )
    if options.synthetic_groups:
        attributes, records = _fake_groups(records, options.seed)
    possible = pl.col("fewer") + pl.col("more") if roles.rate else 0
    records = records.filter(pl.col("n") + possible > 0)
    if strata:
        strata, records = _peopled(strata, records, notes)
    _refuse_nothing_to_compare(table, records, attributes)
    references = _references(attributes, options)
    attributes = [replace(attribute, codes=attribute.codes.clear()) for attribute in attributes]
    return Log(
        inputs,
        roles,
        attributes,
        records,
        references,
        cut,
        rows,
        repeats,
        strata,
        clusters,
        reapplied,
        flow,
        read if roles.applicants and not options.synthetic_groups else None,
    )


def _tally(
    table: Table, roles: Roles, carry: Sequence[str], options: AuditOptions, notes: Notes
) -> Tally:
    def check(first: pl.DataFrame) -> None:
        refuse_many_labels(first, roles.groups, options)
        if roles.selected and not roles.applicants:
            refuse_many_decisions(first, roles.selected)

    tally = table.tally(
        [*roles.columns(), *carry],
        watch=roles.likely_id,
        check=check,
        flow_by=roles.group_columns(),
    )
    notes.choices[:0] = table.notes
    notes.warnings[:0] = table.warnings
    if not (tally.repeats and roles.likely_id):
        return tally
    rows = int(tally.frame[ROWS].sum())
    # So few repeats could raise a variance by 1% at most, or are not worth holding a huge log for.
    stray = tally.repeats * (tally.repeats + 1) < rows / 100
    stray |= rows > _MOST_FOR_STRAY_REPEATS and tally.repeats < rows / 100
    # A column with a handful of values does not identify people.
    clustered = rows - tally.repeats >= _FEWEST_IDS and not stray
    if not roles.id:
        tests = "The tests allow for that, but duplicates" if clustered else "Duplicates"
        fix = f"to count each person once, add --id {shell_word(roles.likely_id)}"
        if options.adjust_for or options.amount:  # a regression counts every row, even with --id
            fix = "leave out any with --where"
        notes.warnings.append(
            f"{quoted(roles.likely_id)} repeats an earlier value in "
            f"{counted(tally.repeats, table.unit)}, and every {table.unit} was counted. {tests} "
            f"can hide or invent a gap: {fix}."
        )
    if not clustered:
        return tally
    named = table.without_unique(roles.likely_id)
    return replace(tally, frame=named.tally([*roles.columns(), *carry, roles.likely_id]).frame)


def _id_key(ids: pl.Series) -> pl.Series:
    key = unnamed(ids).str.strip_chars().str.to_lowercase().str.replace(r"^(\d+)\.0$", "${1}")
    return key.replace(_NO_ID, None)


def _reapplied(records: pl.DataFrame, ids: pl.Series, outcomes: Sequence[str]) -> bool:
    person = ["id", *(["stratum"] if "stratum" in records.columns else [])]
    decided = [pl.when((pl.col(c) >= 0) | (c == "score")).then(c).alias(c) for c in outcomes]
    named = records.with_columns(*decided, id=_id_key(ids)).drop_nulls("id")
    spread = named.group_by(person).agg(pl.col(c).max() > pl.col(c).min() for c in outcomes)
    return any(spread[column].any() for column in outcomes)


def _records(
    table: Table,
    tally: pl.DataFrame,
    roles: Roles,
    columns: dict[str, pl.Series],
    options: AuditOptions,
    notes: Notes,
) -> pl.DataFrame:
    columns["n"] = tally[ROWS]
    if count_tables.LAYER in tally.columns:
        columns["layer"] = tally[count_tables.LAYER]
    if roles.applicants and roles.selected:
        records = pl.DataFrame(columns)
        return split_counts(table, tally, records, roles, notes)
    if roles.count:
        columns["n"] = tally[ROWS] * parse_counts(table, tally[roles.count])
    if roles.score:
        columns["score"] = parse_numbers(table, tally[roles.score])
    if roles.funnel:
        steps = read_funnel(table, tally, roles.funnel, columns["n"], options, notes)
        columns |= {f"step{position}": step for position, step in enumerate(steps)}
    if roles.selected:
        outcome = read_decisions(table, tally, roles.selected, options, notes, coded=roles.hmda)
    else:
        outcome = pl.repeat(LEFT_OUT["blank"], tally.height, dtype=pl.Int8, eager=True)
    if roles.prospect:
        marks = tally[roles.prospect]
        yes = [text for text in marks.drop_nulls().unique() if meaning_of(text) == "yes"]
        prospect = marks.is_in(yes).fill_null(False)
        outcome = outcome.set(prospect, LEFT_OUT["prospect"])
        for name in [name for name in columns if name.startswith("step")]:
            columns[name] = columns[name].set(prospect, NOT_REACHED)
    return pl.DataFrame(columns | {"outcome": outcome})


def _evidence(
    table: Table, tally: pl.DataFrame, roles: Roles, options: AuditOptions, notes: Notes
) -> dict[str, pl.Series]:
    """The columns that diagnostics need beyond groups, decisions and scores."""
    columns = {}
    if roles.label:
        columns["label"] = read_truth(table, tally, roles.label)
    if roles.counterfactual:
        second = unnamed(tally[roles.counterfactual])
        scores = second.n_unique() > _MOST_CODES and looks_numeric(second)
        if scores and not options.selected_values:
            raise InputError(
                f"{quoted(roles.counterfactual)} holds scores, and --counterfactual needs "
                f"decisions. Audit it with --score {shell_word(roles.counterfactual)}, and give "
                "both results to `evenhand compare`."
            )
        columns["counterfactual"] = read_decisions(
            table, tally, roles.counterfactual, options, notes
        )
    for position, name in enumerate(roles.features):
        numeric = looks_numeric(unnamed(tally[name]))
        columns[f"f{position}"] = parse_numbers(table, tally[name]) if numeric else tally[name]
    return columns


def _count_once(
    table: Table,
    records: pl.DataFrame,
    ids: pl.Series,
    groups: Sequence[str],
    outcomes: Sequence[str],
    notes: Notes,
) -> tuple[pl.DataFrame, int]:
    """Merge the records of each id, by rules that do not depend on the order of rows.

    Returns the merged records and the number of rows that went. A value beats a blank; among
    values that conflict, selected beats not selected, the highest score stands, and two different
    groups make the group unknown.
    """
    records = records.with_columns(id=_id_key(ids), raw_id=ids)
    # Someone who applied for two jobs is an applicant for each.
    person = ["id", *(["stratum"] if "stratum" in records.columns else [])]
    nameless = records.filter(pl.col("id").is_null())
    named = records.filter(pl.col("id").is_not_null())
    repeated = named.select(person).is_duplicated()

    def known(column: str) -> pl.Expr:
        return pl.col(column).filter(pl.col(column) != UNKNOWN)

    clashes = [known(column).n_unique() > 1 for column in groups]
    clashes += [(pl.col(c) == SELECTED).any() & (pl.col(c) == NOT_SELECTED).any() for c in outcomes]
    values = [name for name in records.columns if re.fullmatch(r"score|label|f\d+", name)]
    clashes += [pl.col(column).drop_nulls().n_unique() > 1 for column in values]
    merged = (
        named.filter(repeated)
        .group_by(person)
        .agg(
            *(
                pl.when(known(c).n_unique() == 1).then(pl.col(c).max()).otherwise(UNKNOWN).alias(c)
                for c in groups
            ),
            pl.exclude(*groups, *person, "raw_id").max(),
            pl.col("raw_id").unique(),
            conflict=pl.any_horizontal(clashes),
        )
        .sort(person)
    )
    kept = [name for name in records.columns if name not in {"id", "raw_id"}]
    once = pl.concat(
        [named.filter(~repeated).select(kept), merged.select(kept)], how="vertical_relaxed"
    ).with_columns(n=pl.lit(1, pl.Int64))
    dropped = int(named["n"].sum()) - once.height

    column = quoted(ids.name)
    notes.choices.append(
        f"Each {column} was counted once{' in each stratum' if len(person) > 1 else ''}: "
        f"{counted(dropped, 'repeated ' + table.unit)} set aside."
    )
    if len(person) > 1 and (several := _in_several_strata(named)):
        notes.choices.append(
            f"{people(several)} had the same {column} in more than one stratum, and counted once "
            "in each, so totals are of applications."
        )
    if table.remote:
        notes.choices.append(f"To merge its rows, each {column} was fetched from the engine.")
    if nameless.height:
        blank = counted(int(nameless["n"].sum()), table.unit)
        notes.warnings.append(f"{column} is blank in {blank}. Each was counted as one person.")
    most = named.select(pl.col("n").sum().over(person).max()).item() or 0
    if most >= _SUSPICIOUS_ROWS:
        notes.warnings.append(
            f"One {column} stands in {most:,} {table.unit}s, which were counted as one person. If "
            "it is a placeholder, blank it."
        )
    conflicts = merged.filter("conflict")
    if conflicts.height:
        examples = [
            listing(map(table.row_label, table.rows_with({ids.name: spellings}, most=4)))
            for spellings in conflicts["raw_id"].head(_EXAMPLES).to_list()
        ]
        more = "; and others" if conflicts.height > _EXAMPLES else ""
        where = "" if table.remote else f" ({table.unit}s {'; '.join(examples)}{more})"
        notes.warnings.append(
            f"{table.unit.capitalize()}s with the same {column} conflict for "
            f"{people(conflicts.height)}{where}. Each was "
            "counted once: as selected if any row says so, with the highest score, label or "
            "feature, and as unknown where the groups differ."
        )
    return pl.concat([once, nameless.select(kept)], how="vertical_relaxed"), dropped


def _in_several_strata(named: pl.DataFrame) -> int:
    return int((named.group_by("id").agg(pl.col("stratum").n_unique())["stratum"] > 1).sum())


def _apply_cut(
    table: Table, records: pl.DataFrame, roles: Roles, options: AuditOptions, notes: Notes
) -> tuple[pl.DataFrame, Cut | None]:
    """Let scores decide for those who have no decision, if that is their part."""
    if roles.score is None or roles.funnel or (roles.selected and not roles.score_fills_in):
        return records, None
    open_case = pl.col("outcome") == LEFT_OUT["blank"]
    waiting = int(records.filter(open_case & pl.col("score").is_not_null())["n"].sum())
    if not waiting:
        if not roles.selected:
            raise InputError(f"Column {quoted(roles.score)} of {table.name} holds no scores.")
        if options.cutoff is not None or options.top_frac is not None:
            notes.warnings.append(
                f"{quoted(roles.selected)} decided selection, so scores were not cut. To audit "
                f"the scores in its place, add --score {shell_word(roles.score)}."
            )
        return records, None
    applied = records.filter(
        pl.col("outcome") != LEFT_OUT["prospect"], pl.col("score").is_not_null()
    )
    applied = count_tables.fullest(applied)
    cut = find_cut(applied["score"], applied["n"], options)
    if roles.selected and records.filter(pl.col("outcome") >= 0).height:
        notes.warnings.append(
            f"{quoted(roles.selected)} is blank for {people(waiting)}, whose scores decided in "
            f"its place. To leave them out, add --selected {shell_word(roles.selected)}."
        )
    by_score = cut.outcomes(pl.col("score"))
    if options.cut_within:
        cut = replace(cut, tied_share=Fraction(0), within=True)
        by_score = cut_within(applied, options)
    outcome = pl.when(open_case).then(by_score).otherwise("outcome")
    return records.with_columns(outcome=outcome), cut


def _peopled(
    strata: Sequence[Mapping[str, str]], records: pl.DataFrame, notes: Notes
) -> tuple[Sequence[Mapping[str, str]], pl.DataFrame]:
    """A table of counts may list strata in which every count is zero."""
    present = records["stratum"].unique().sort().to_list()
    if empty := len(strata) - len(present):
        notes.choices.append(f"{counted(empty, 'stratum', 'strata')} had no applicants.")
        records = records.with_columns(stratum=pl.col("stratum").rank("dense") - 1)
    return [strata[index] for index in present], records


def _fake_groups(records: pl.DataFrame, seed: int) -> tuple[list[Attribute], pl.DataFrame]:
    """Deal everyone into two fake groups of equal size, whatever the order of the rows."""
    records = records.group_by(pl.exclude("n")).agg(pl.col("n").sum()).sort(pl.all())
    sizes = records["n"].to_numpy()
    first = scatter(sizes, np.array(sizes.sum() // 2), np.random.default_rng([seed, 1]))
    dealt = pl.concat(
        records.with_columns(n=pl.Series(share), g0=pl.lit(code, pl.Int16))
        for code, share in enumerate((sizes - first, first))
    )
    return [Attribute("synthetic group", "other", ["Fake A", "Fake B"], dealt["g0"], {})], dealt


def _refuse_nothing_to_compare(
    table: Table, records: pl.DataFrame, attributes: Sequence[Attribute]
) -> None:
    if records["n"].cast(pl.Float64).sum() > _MOST_PEOPLE:
        raise InputError(
            f"{table.name} counts more than {_MOST_PEOPLE:,} people. Check the counts."
        )
    decided = records.filter(pl.col("outcome") >= 0)
    if decided.is_empty():
        raise InputError(
            f"Nobody in {table.name} has a decision: all are blank, pending or withdrawn, or "
            "every count is zero."
        )
    if all((decided[f"g{position}"] == UNKNOWN).all() for position in range(len(attributes))):
        names = " and ".join(quoted(attribute.name) for attribute in attributes)
        raise InputError(
            f"Nobody with a decision in {table.name} has a known group: {names} holds only "
            "blanks and refusals."
        )


def _references(attributes: Sequence[Attribute], options: AuditOptions) -> dict[str, str]:
    named = by_column(options.reference, "=", [a.name for a in attributes], "--reference")
    for column, values in named.items():
        if len(values) > 1:
            raise InputError(f"--reference names more than one group of {quoted(column)}.")
    return {
        attribute.name: attribute.group_named(named[attribute.name][0], "--reference")
        for attribute in attributes
        if named[attribute.name]
    }


def _rounding_step(table: Table, roles: Roles) -> float | None:
    """The step to which too many distinct scores are rounded for the tally, or `None`.

    Rounding saves nothing where people are told apart anyway, by an id or by their features.
    """
    if roles.score is None or roles.id or roles.features:
        return None
    deviation = table.spread(roles.score, distinct=MOST_DISTINCT)
    if not deviation or not math.isfinite(deviation):
        return None
    return math.ldexp(1, math.floor(math.log2(deviation / _STEPS_TO_A_DEVIATION)))


def _grid_around(cut: Cut | None, step: float) -> Grid:
    """Rounding down keeps the order, so each deciding rank lies in the step that `cut` found.

    Its neighbours are kept too, as a single-precision score moves a little on its way to text.
    """
    places = (cut.threshold, *cut.middle) if cut else ()
    steps = sorted({math.floor(place / step) for place in places})
    return Grid(step, [((index - 1) * step, (index + 2) * step) for index in steps])


def _rounding_warning(column: str, step: float) -> str:
    return (
        f"{quoted(column)} has over {MOST_DISTINCT:,} distinct scores. The cut, the median and "
        "every count of people selected are exact. Figures that describe the scores, such as a "
        f"group's mean and percentiles, are taken from scores rounded down by less than {step:.2g}."
    )
