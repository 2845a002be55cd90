"""Reading a funnel: who reached each step, and who passed it."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from evenhand.audits.impact.attributes import label_counts
from evenhand.audits.impact.notes import Notes
from evenhand.audits.impact.options import AuditOptions
from evenhand.audits.impact.outcomes import (
    LEFT_OUT,
    NOT_SELECTED,
    SELECTED,
    read_decisions,
    refuse_many_decisions,
)
from evenhand.errors import InputError
from evenhand.inputs.numbers import refuse
from evenhand.inputs.table import Table, column_key, unnamed
from evenhand.phrases import listing, people, quoted
from evenhand.stats.arrays import Bools, Ints
from evenhand.vocabulary.decisions import is_offer, why_undecided
from evenhand.vocabulary.words import same_key

NOT_REACHED = -100


@dataclass(frozen=True, slots=True)
class Funnel:
    """`stages` are columns of decisions, or else the values of `stage_column`, in order.

    `status` is a column that may say that someone is still waiting at their stage, or withdrew.
    """

    stages: Sequence[str]
    stage_column: str | None = None
    status: str | None = None

    def columns(self) -> list[str]:
        if self.stage_column is None:
            return list(self.stages)
        return list(filter(None, (self.stage_column, self.status)))

    @property
    def steps(self) -> list[str]:
        if self.stage_column is None:
            return list(self.stages)
        return [f"{earlier} to {later}" for earlier, later in pairwise(self.stages)]

    @property
    def outcome_name(self) -> str:
        return self.stage_column or self.stages[-1]


def find_funnel(table: Table, given: Sequence[str], selected: str | None) -> Funnel:
    """`A B C` as columns; or `COL A B C`, `COL=A,B,C` or plain `A B C` as one column's values."""
    keys = set(map(column_key, table.columns))
    if len(given) == 1 and "=" in given[0]:
        column, _, values = given[0].partition("=")
        funnel = Funnel(values.split(","), table.column(column, "--stages"), selected)
    elif len(given) > 2 and keys & set(map(column_key, given)) == {column_key(given[0])}:
        funnel = Funnel(given[1:], table.column(given[0], "--stages"), selected)
    elif column_key(given[0]) in keys:
        funnel = Funnel([table.column(name, "--stages") for name in given])
        if selected not in (None, funnel.stages[-1]):
            raise InputError("The last of --stages is the final decision, so leave out --selected.")
    else:
        named = [column for column in table.columns if "stage" in column.casefold()]
        if len(named) != 1 and selected is None:
            table.column(given[0], "--stages")
        funnel = Funnel(given, named[0] if len(named) == 1 else selected, selected)
    if len(set(map(same_key, funnel.stages))) < max(2, len(funnel.stages)):
        raise InputError(
            "--stages needs two or more different stages, in order: a column for each, or one "
            "column and then its values, as in --stages stage Applied Interview Hired."
        )
    return funnel


def read_funnel(
    table: Table,
    tally: pl.DataFrame,
    funnel: Funnel,
    sizes: pl.Series,
    options: AuditOptions,
    notes: Notes,
) -> list[pl.Series]:
    """Each row's outcome at each step."""
    if funnel.stage_column is None:
        decided = [read_decisions(table, tally, name, options, notes) for name in funnel.stages]
        steps = _among_those_who_reached(np.stack(decided), sizes.to_numpy(), notes)
    else:
        steps = _from_furthest_stage(table, tally, funnel, funnel.stage_column, options, notes)
    return [pl.Series(step, dtype=pl.Int8) for step in steps]


def end_to_end(funnel: Funnel) -> pl.Expr:
    """The outcome at the last step that someone reached."""
    steps = (pl.col(f"step{position}") for position in reversed(range(len(funnel.steps))))
    return pl.coalesce(*(pl.when(step != NOT_REACHED).then(step) for step in steps), "outcome")


def _among_those_who_reached(decided: Ints, sizes: Ints, notes: Notes) -> Ints:
    """A step is reached by passing the one before, or is shown to be by a later record."""

    def from_here(marks: Bools) -> Bools:
        return np.logical_or.accumulate(marks[::-1], axis=0)[::-1]

    def before(marks: Bools, first: bool) -> Bools:
        return np.vstack([np.full_like(marks[:1], first), marks[:-1]])

    passed, blank = decided == SELECTED, decided == LEFT_OUT["blank"]
    # After a blank, a rejection is as much a record as a pass. After a rejection it is filler.
    unstopped = before(np.logical_and.accumulate(passed | blank, axis=0), first=True)
    recorded = from_here(passed) | from_here(unstopped & ~blank)
    reached = before(passed, first=True) | recorded
    irregular = (reached[1:] & ~passed[:-1]).any(axis=0)
    if irregular.any():
        notes.warnings.append(
            f"{people(int(sizes[irregular].sum()))} reached a stage without passing the one "
            "before. Each stage counts them as it records them. Check the order of --stages."
        )
    return np.where(reached, decided, NOT_REACHED)


def _from_furthest_stage(
    table: Table,
    tally: pl.DataFrame,
    funnel: Funnel,
    column: str,
    options: AuditOptions,
    notes: Notes,
) -> Ints:
    refuse_many_decisions(tally, column)
    order = {same_key(stage): position for position, stage in enumerate(funnel.stages)}
    skipped = set(map(same_key, options.undecided_values))

    def undecided(text: str) -> int | None:
        reason = "undecided" if same_key(text) in skipped else why_undecided(text)
        return None if reason is None else LEFT_OUT[reason]

    texts = unnamed(tally[column])
    places = {
        text: order.get(same_key(text), undecided(text)) for text in label_counts(tally, column)
    }
    unlisted = [text for text, place in places.items() if place is None]
    fix = f"which is not among --stages {shlex.join(funnel.stages)}. List every stage, in order"
    refuse(table, tally[column], texts.is_in(unlisted).fill_null(False), fix)
    present = set(places.values())
    if absent := [stage for place, stage in enumerate(funnel.stages) if place not in present]:
        notes.warnings.append(f"Nobody's {quoted(column)} is {listing(map(quoted, absent))}.")
    written = {same_key(text) for name in funnel.columns() for text in label_counts(tally, name)}
    if unused := [value for value in options.undecided_values if same_key(value) not in written]:
        notes.warnings.append(
            f"Nobody's {listing(map(quoted, dict.fromkeys(funnel.columns())), last='or')} is "
            f"{listing(map(quoted, unused), last='or')} (--undecided-values)."
        )
    furthest = texts.replace_strict(
        places, default=LEFT_OUT["blank"], return_dtype=pl.Int64
    ).to_numpy()

    stopped = np.full(len(furthest), NOT_SELECTED)
    waiting = "Everyone who went no further counts as rejected there."
    if funnel.status is not None and funnel.status != column:
        codes = {text: undecided(text) for text in label_counts(tally, funnel.status)}
        open_cases = {t: code for t, code in codes.items() if code not in (None, LEFT_OUT["blank"])}
        status = unnamed(tally[funnel.status])
        stopped = status.replace_strict(
            open_cases, default=NOT_SELECTED, return_dtype=pl.Int64
        ).to_numpy()
        waiting = (
            f"Those whom {quoted(funnel.status)} shows as pending or withdrawn are left out there."
        )
        if offers := [text for text in codes if is_offer(text)]:
            offered = status.is_in(offers).fill_null(False).to_numpy()
            furthest = np.where(offered, len(funnel.stages) - 1, furthest)
            waiting += f" {listing(map(quoted, offers))} counts as passing every stage."
    notes.choices.append(
        f"{quoted(column)} is the furthest stage that each person reached. {waiting}"
    )
    step = np.arange(len(funnel.stages) - 1)[:, None]
    steps = np.select([furthest > step, furthest == step], [SELECTED, stopped], NOT_REACHED)
    steps[0] = np.where(furthest < 0, furthest, steps[0])
    return steps
