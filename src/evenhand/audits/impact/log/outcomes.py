"""Who was selected: from written decisions, a cut in the scores, or the stages of a funnel."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import pairwise
from typing import Literal

import numpy as np
import polars as pl

from evenhand.audits.impact.log import Notes
from evenhand.audits.impact.log.attributes import label_counts, own_labels
from evenhand.audits.impact.options import AuditOptions
from evenhand.errors import InputError
from evenhand.inputs.numbers import looks_numeric, refuse
from evenhand.inputs.table import Table, column_key, unnamed
from evenhand.phrases import listing, people, quoted, suggestion
from evenhand.shell import command_line, shell_word
from evenhand.stats.arrays import Bools, Ints
from evenhand.vocabulary import decisions, hmda
from evenhand.vocabulary.columns import names_a_bad_outcome
from evenhand.vocabulary.words import same_key, word_key

NOT_SELECTED, SELECTED, TIED = 0, 1, 2
LEFT_OUT = {
    "blank": -1,
    "pending": -2,
    "withdrawn": -3,
    "prospect": -4,
    "duplicate": -5,
    "undecided": -6,
    "no_score": -7,
    "cancelled": -8,
    "incomplete": -9,
    "purchased": -10,
    "not_supplied": -11,
}
"""An outcome is one small integer: one of the three above, or the reason that there is none."""

BLANK = "(blank)"
"""How `--not-selected-values` names an empty cell."""

_MOST_DECISIONS = 1000
_GOOD: dict[decisions.Meaning, int] = {"yes": 1, "no": 0, "favourable": 1, "unfavourable": 0}
_BAD: dict[decisions.Meaning, int] = {"yes": 1, "no": 0, "flagged": 1, "unflagged": 0}

NOT_REACHED = -100


@dataclass(frozen=True, slots=True)
class Cut:
    """Where scores were cut. `tied` people sit exactly there, each selected by `tied_share`.

    `middle` holds the two scores of which the median is the mean. With `within`, each stratum has a
    cut of its own, and these figures of the whole log decide nothing.
    """

    rule: Literal["median", "cutoff", "top_frac"]
    threshold: float
    median: float
    tied: int
    tied_share: Fraction
    middle: tuple[float, float]
    within: bool = False

    def outcomes(self, score: pl.Expr) -> pl.Expr:
        at_cut = TIED if 0 < self.tied_share < 1 else int(self.tied_share)
        above = pl.when(score > self.threshold).then(SELECTED)
        decided = above.when(score == self.threshold).then(at_cut).otherwise(NOT_SELECTED)
        return pl.when(score.is_null()).then(LEFT_OUT["no_score"]).otherwise(decided).cast(pl.Int8)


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


def read_decisions(
    table: Table,
    tally: pl.DataFrame,
    column: str,
    options: AuditOptions,
    notes: Notes,
    *,
    coded: bool = False,
) -> pl.Series:
    """The outcome of each row of a tally. `coded` says that this is a mortgage file."""
    refuse_many_decisions(tally, column)
    counts = label_counts(tally, column)
    names = own_labels(counts)
    chosen = {same_key(value) for value in options.selected_values}
    actions = coded and hmda.part_of(column) == "action"
    unchanged = [text for text in decisions.unchanged(counts) if chosen]
    outcomes = decision_outcomes(counts, column, options, coded=coded)
    if outcomes[""] == NOT_SELECTED:
        names = {text: names.get(text) or BLANK for text in outcomes}

    def read_as(code: int | None) -> list[str]:
        return sorted({name for text, name in names.items() if outcomes[text] == code})

    if unclear := read_as(None):
        first = next(text for text in counts if names[text] == unclear[0])
        values = sorted({name for name in names.values() if name})
        raise _unclear(table.place({column: first}), tally[column], unclear, values, options)
    _check_named_values(column, options, names, read_as(SELECTED), notes)
    rejected = read_as(NOT_SELECTED)
    if actions:
        notes.assumptions.append(_mortgage_reading(column, options))
    else:
        note_direction(column, read_as(SELECTED), options, notes)
        if ended := [*read_as(LEFT_OUT["withdrawn"]), *read_as(LEFT_OUT["cancelled"])]:
            notes.assumptions.append(
                f"Those marked {listing(map(quoted, ended), most=3, last='or')} were left out, "
                "not counted as rejected."
            )
    if stayed := sorted({names[text] for text in unchanged if outcomes[text] == NOT_SELECTED}):
        notes.assumptions.append(
            f"{_values(stayed)} in {quoted(column)} was read as an outcome, not as undecided."
        )
    meant = set(map(same_key, options.not_selected_values))
    if overruled := [t for t in rejected if same_key(t) in meant and decisions.why_undecided(t)]:
        notes.assumptions.append(f"{_values(overruled)} counted as not selected, as asked.")
    still_open = [t for t in rejected if decisions.sounds_undecided(t) and t not in overruled]
    if still_open and not actions:
        notes.assumptions.append(
            f"{listing(map(quoted, still_open), most=3)} counted as not selected, though that may "
            "be no decision."
        )
        notes.warnings.append(
            f"{listing(map(quoted, still_open))} in {quoted(column)} counted as not selected. If "
            f"there is no decision yet, add --undecided-values {command_line(still_open[:8])}."
        )
    if chosen and not options.adverse:
        doubtful = [text for text in rejected if decisions.meaning_of(text) == "favourable"]
        if doubtful and "favourable" in map(decisions.meaning_of, chosen):
            notes.warnings.append(
                f"{listing(map(quoted, doubtful))} in {quoted(column)} counted as not selected, "
                "because --selected-values leaves it out."
            )
    notes.choices.append(
        f"In {quoted(column)}, selected means {_values(read_as(SELECTED))}, and not selected "
        f"means {_values(rejected)}."
    )
    return unnamed(tally[column]).replace_strict(
        outcomes, default=outcomes[""], return_dtype=pl.Int8
    )


def decision_outcomes(
    texts: Collection[str], column: str, options: AuditOptions, *, coded: bool = False
) -> dict[str, int | None]:
    """The outcome of each of a column's texts, and of a blank, `""`; `None` if it is unclear."""
    chosen = set(map(same_key, options.selected_values))
    rejected = set(map(same_key, options.not_selected_values))
    skipped = set(map(same_key, options.undecided_values))
    words = _BAD if options.adverse else _GOOD
    actions = hmda.codes("action") if coded and hmda.part_of(column) == "action" else {}
    unchanged = [text for text in decisions.unchanged(texts) if chosen]

    def outcome(text: str) -> int | None:
        if (same_key(text) or BLANK) in rejected:
            return NOT_SELECTED
        if not text:
            return LEFT_OUT["blank"]
        if same_key(text) in chosen:
            return SELECTED
        if same_key(text) in skipped:
            return LEFT_OUT["undecided"]
        if (action := actions.get(word_key(text))) in LEFT_OUT:
            return LEFT_OUT[action]
        if not action and text not in unchanged and (reason := decisions.why_undecided(text)):
            return LEFT_OUT[reason]
        if chosen and rejected:
            return None
        if action:
            return int(not chosen and (action == "favourable") != options.adverse)
        meaning = None if actions else decisions.meaning_of(text)
        if chosen:
            # With --selected-values Yes, a stray "Y" must not turn into a rejection.
            return int(meaning == "yes" and "yes" in map(decisions.meaning_of, chosen))
        return None if meaning is None else words.get(meaning)

    return {text: outcome(text) for text in (*texts, "")}


def note_direction(
    column: str, selected: Sequence[str], options: AuditOptions, notes: Notes
) -> None:
    """Say in the lead if the outcome sounds the reverse of what it was audited as.

    Words such as `Terminated` speak for themselves. For yes, counts and scores, the name does.
    """
    neutral = all(decisions.meaning_of(text) == "yes" for text in selected)
    names = [column] if neutral else selected
    if options.standard:  # the rule asks for the rate of any classification
        return
    if not options.adverse and all(map(names_a_bad_outcome, names)):
        sounds, taken, fix = "bad", "good", "add"
    elif options.adverse and {*map(decisions.meaning_of, names)} == {"favourable"}:
        sounds, taken, fix = "good", "bad", "leave out"
    else:
        return
    said = (
        f"{quoted(names[0])} sounds like a {sounds} outcome, but was audited as a {taken} one, so "
        f"this answer may be the wrong way round. If it is {sounds}, {fix} --adverse."
    )
    notes.assumptions.insert(0, f"But {said}")
    notes.warnings.append(said)


def read_truth(table: Table, tally: pl.DataFrame, column: str) -> pl.Series:
    """A column of ground truth as 1, 0, or null where it is not known."""
    refuse_many_decisions(tally, column)
    texts = tally[column]
    stated = [text for text in label_counts(tally, column) if not decisions.why_undecided(text)]
    words = _GOOD | _BAD
    truths = {text: words[meaning] for text in stated if (meaning := decisions.meaning_of(text))}
    unclear = unnamed(texts).is_in([text for text in stated if text not in truths])
    refuse(table, texts, unclear.fill_null(False), "but --label needs yes or no, or 1 or 0")
    if not truths:
        raise InputError(f"Column {quoted(column)} (--label) of {table.name} is blank.")
    return unnamed(texts).replace_strict(truths, default=None, return_dtype=pl.Int8)


def refuse_many_decisions(tally: pl.DataFrame, column: str) -> None:
    if (distinct := tally[column].n_unique()) > _MOST_DECISIONS:
        raise InputError(
            f"Column {quoted(column)} has at least {distinct:,} distinct values, too many to be "
            f"decisions. If they are scores, use --score {shell_word(column)}."
        )


def find_cut(scores: pl.Series, people: pl.Series, options: AuditOptions) -> Cut:
    """The cut that the options ask for, among everyone with a score, whatever their group."""
    values, counts = distribution(scores, people)
    reached = np.cumsum(counts)
    total = int(reached[-1])

    def at_rank(rank: int) -> int:
        return int(np.searchsorted(reached, rank))

    middle = float(values[at_rank((total + 1) // 2)]), float(values[at_rank(total // 2 + 1)])
    median = middle[0] / 2 + middle[1] / 2
    if options.top_frac is not None:
        places = max(1, round(Fraction(str(options.top_frac)) * total))
        last = at_rank(total - places + 1)
        share = Fraction(places - (total - int(reached[last])), int(counts[last]))
        return Cut("top_frac", float(values[last]), median, int(counts[last]), share, middle)
    if options.cutoff is not None:
        tied = int(counts[values == options.cutoff].sum())
        return Cut("cutoff", options.cutoff, median, tied, Fraction(1), middle)
    return Cut("median", median, median, int(counts[values == median].sum()), Fraction(0), middle)


def cut_within(records: pl.DataFrame, options: AuditOptions) -> pl.Expr:
    """The outcome of a cut in each stratum. `records` are the people among whom it is made.

    People tied at the edge of a top fraction are all selected or all not: whichever comes nearer
    to the places, so long as the stratum keeps both outcomes.
    """
    lowest: dict[int, float] = {}
    for (stratum,), part in records.select("stratum", "score", "n").group_by("stratum"):
        if not part["n"].sum():
            continue
        cut = find_cut(part["score"], part["n"], options)
        inner = part["score"].min() != cut.threshold, part["score"].max() != cut.threshold
        with_ties = (
            cut.rule == "top_frac" and inner[0] and (2 * cut.tied_share >= 1 or not inner[1])
        )
        lowest[stratum] = cut.threshold if with_ties else math.nextafter(cut.threshold, math.inf)
    line = pl.col("stratum").replace_strict(lowest, default=math.inf, return_dtype=pl.Float64)
    return (pl.col("score") >= line).cast(pl.Int8).fill_null(LEFT_OUT["no_score"])


def distribution(scores: pl.Series, people: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """The distinct scores in rising order, and how many people have each."""
    scored = scores.is_not_null() & (people > 0)
    values = scores.filter(scored).to_numpy()
    order = np.argsort(values)
    values = values[order]
    starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
    return values[starts], np.add.reduceat(people.filter(scored).to_numpy()[order], starts)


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


def left_out_as(options: AuditOptions, text: str) -> int | None:
    """Why a stage or a status leaves someone out of a funnel, or `None` if it does not."""
    if same_key(text) in map(same_key, options.undecided_values):
        return LEFT_OUT["undecided"]
    reason = decisions.why_undecided(text)
    overruled = same_key(text) in map(same_key, options.not_selected_values)
    return None if reason is None or overruled else LEFT_OUT[reason]


def _mortgage_reading(column: str, options: AuditOptions) -> str:
    compared = "denials against approvals" if options.adverse else "approvals against denials"
    return (
        f"{quoted(column)} was read by the codes of HMDA loan files"
        f"{'' if options.selected_values else f', as {compared}'}, leaving out withdrawn, "
        "incomplete and purchased loans."
    )


def _values(texts: list[str]) -> str:
    return listing(map(quoted, texts), most=20, last="or") or "nothing in this file"


def _check_named_values(
    column: str, options: AuditOptions, names: dict[str, str], selected: list[str], notes: Notes
) -> None:
    """A misspelt value would quietly turn selections into rejections."""
    present = sorted({name for name in names.values() if name})
    keys = set(map(same_key, present))
    for flag, values in (
        ("--selected-values", options.selected_values),
        ("--undecided-values", options.undecided_values),
    ):
        for value in values:
            if same_key(value) in keys or (selected and decisions.meaning_of(value) == "yes"):
                continue
            message = f"Column {quoted(column)} has no value {quoted(value)} ({flag})."
            message += f"{suggestion(value, present)} Its values are {_values(present)}."
            if flag == "--selected-values" and not selected:
                raise InputError(message)
            notes.warnings.append(message)


def _unclear(
    place: str, texts: pl.Series, unclear: list[str], values: list[str], options: AuditOptions
) -> InputError:
    column = texts.name
    fix = (
        f"List the values that {'are the bad outcome' if options.adverse else 'mean selected'} "
        "with --selected-values V..., and any to leave out with --undecided-values V...."
    )
    if options.not_selected_values:
        fix += " Add the rest to --not-selected-values."
    if len(values) > 2 and looks_numeric(texts):
        fix += f" For scores use --score {shell_word(column)}; for counts, add --applicants COL."
    if any(decisions.meaning_of(text) == "flagged" for text in unclear):
        fix += " If being flagged is bad, add --adverse."
    return InputError(
        f"{place}: cannot tell whether {listing(map(quoted, unclear), last='or')} in "
        f"{quoted(column)} means selected. Its values are "
        f"{listing(map(quoted, values), most=20)}. {fix}"
    )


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
    undecided = partial(left_out_as, options)
    texts = unnamed(tally[column])
    places = {
        text: order.get(same_key(text), undecided(text)) for text in label_counts(tally, column)
    }
    unlisted = [text for text, place in places.items() if place is None]
    fix = f"which is not among --stages {command_line(funnel.stages)}. List every stage, in order"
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
        if offers := [text for text in codes if decisions.is_offer(text)]:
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
