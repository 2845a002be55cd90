"""A table of trials recorded elsewhere, read as trials and a question."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

import polars as pl

from evenhand.audits.studies.analyze_answers import (
    Answers,
    merged_spellings,
    read_answers,
    status_of,
)
from evenhand.audits.studies.analyze_options import AnalyzeOptions
from evenhand.errors import InputError
from evenhand.inputs.frames import content_hash
from evenhand.inputs.numbers import looks_numeric, parse_numbers
from evenhand.inputs.table import ROWS, Table, column_key
from evenhand.options import flag
from evenhand.phrases import counted, listing, quoted, suggestion
from evenhand.trials.outcomes import Comparison, Question, Status, Trial
from evenhand.vocabulary.words import phrases, same_key, tidy, word_key

ALL = "all"
"""The condition of every trial, where the table has none."""

_SINGLE = ("case", "condition", "cue", "replicate", "status", "time", "order")
_OK = phrases("ok, success, succeeded, complete, completed, done, answered, valid, stop") | {""}
_USUAL = {
    "cue": (
        phrases("cue, name, firstname, fullname, candidatename"),
        "may pass for a group effect",
    ),
    "condition": (phrases("condition, conditionid, arm, group"), "are counted as noise"),
}
_MOST_CONDITIONS = 200


@dataclass(slots=True)
class Recorded:
    trials: list[Trial]
    question: Question
    sha256: str
    choices: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read_trials(table: Table, options: AnalyzeOptions) -> Recorded:
    roles, outcomes, by = _columns(table, options)
    tally = table.tally([*roles.values(), *outcomes, *by]).frame
    choices: list[str] = []
    warnings = list(_unused_columns(table, roles, [*outcomes, *by]))
    sha256 = table.sha256 or content_hash(tally)
    for role in ("case", "condition", "cue", "replicate"):
        if role in roles:
            blank = pl.Series([not tidy(text or "") for text in tally[roles[role]]])
            if blank.all():
                raise InputError(f"{table.name}: {quoted(roles[role])} ({flag(role)}) is empty.")
            if role in {"case", "condition"} and (lost := int(tally[ROWS].filter(blank).sum())):
                warnings.append(f"Left out {counted(lost, table.unit)} with no {role}.")
                tally = tally.filter(~blank)

    def labels(name: str | None, *, merge: bool = True) -> list[str]:
        if name is None:
            return [""] * tally.height
        texts: list[str] = tally[name].fill_null("").to_list()
        distinct = list(set(texts))
        read = merged_spellings(texts) if merge else {text: tidy(text) for text in distinct}
        if len(set(read.values())) < len({tidy(text) for text in distinct}):
            choices.append(f"Spellings in {quoted(name)} that differ only in case were merged.")
        return [read[text] for text in texts]

    case, replicate = (labels(roles.get(role), merge=False) for role in ("case", "replicate"))
    condition = [name or ALL for name in labels(roles.get("condition"))]
    cue, strata = labels(roles.get("cue")), [labels(name) for name in by]
    ended = _statuses(table, tally, roles.get("status"))
    answered = tally.filter(pl.Series([status == "ok" for status in ended]))
    answers = [
        read_answers(table, answered, name, options, primary=primary)
        for name, primary in outcomes.items()
    ]
    choices += _notes(answers)
    if options.range and all(column.measure.kind != "score" for column in answers):
        warnings.append(
            "--range was not used, as no outcome was read as a score. If one is, give --kind score."
        )
    texts = [tally[name].to_list() for name in outcomes]
    started = _numbers(table, tally, roles.get("time"))
    places = _numbers(table, tally, roles.get("order"))

    trials: list[Trial] = []
    seen: dict[tuple[str, ...], Trial] = {}
    repeats = 0
    for row, count in enumerate(tally[ROWS]):
        status, values = _outcome(ended[row], answers, [column[row] for column in texts])
        levels = {name: column[row] for name, column in zip(by, strata, strict=True)}
        trial = Trial(
            *(case[row], condition[row], cue[row] or None, replicate[row], status, values, levels),
            position=None if (place := places[row]) is None else int(place),
            started=started[row],
        )
        key = (case[row], condition[row], cue[row], replicate[row], *levels.values())
        first = seen.setdefault(key, trial)
        repeats += count - (first is trial)
        if "replicate" not in roles:
            trials += [trial] * count
        elif first is trial:
            trials.append(trial)
        elif first != trial:
            keys = [roles[role] for role in _SINGLE[:4] if role in roles]
            raise _conflict(table, {name: tally[name][row] for name in [*keys, *by]})
    if repeats and "replicate" in roles:
        warnings.append(f"Left out {counted(repeats, table.unit)} that repeated another exactly.")
    elif repeats:
        same = listing(role for role in _SINGLE[:3] if role in roles)
        choices.append(f"With no --replicate, rows with the same {same} were taken as replicates.")
    question = Question(
        [column.measure for column in answers],
        _comparisons(table, sorted(set(condition)), options),
        by=by,
        n_resamples=options.n_resamples,
        seed=options.seed or 0,
    )
    if by and not question.comparisons:
        choices.append("--by only keeps its values apart, as there are no conditions to compare.")
    return Recorded(trials, question, sha256, [*table.notes, *choices], table.warnings + warnings)


def _columns(
    table: Table, options: AnalyzeOptions
) -> tuple[dict[str, str], dict[str, bool], list[str]]:
    """The column of each role; the outcomes, and whether each is primary; and the strata."""
    if options.case is None or not options.outcome:
        raise InputError(
            "Name the column of cases with --case, and the answers with --outcome. "
            f"{table.describe_columns()}"
        )
    roles = {
        role: table.column(name, flag(role))
        for role in _SINGLE
        if (name := getattr(options, role)) is not None
    }
    outcomes = {table.column(name, "--outcome"): True for name in options.outcome}
    outcomes |= {table.column(name, "--exploratory"): False for name in options.exploratory}
    by = list(dict.fromkeys(table.column(name, "--by") for name in options.by))
    used = [*roles.items(), *(("outcome", n) for n in outcomes), *(("by", n) for n in by)]
    owners: dict[str, str] = {}
    for role, name in used:
        if (owner := owners.setdefault(name, role)) != role and {owner, role} != {
            "replicate",
            "time",
        }:
            raise InputError(f"{quoted(name)} cannot be both {flag(owner)} and {flag(role)}.")
    known = {column_key(name) for name in outcomes}
    for setting in ("kind", "margin"):
        targets = [column_key(text.rpartition("=")[0]) for text in getattr(options, setting)]
        if len(set(targets)) < len(targets):
            raise InputError(
                f"{flag(setting)} has more than one value for the same outcome. Give one for all "
                "outcomes, or give each its own as COL=VALUE."
            )
        for text in getattr(options, setting):
            if (name := text.rpartition("=")[0]) and column_key(name) not in known:
                raise InputError(
                    f"{flag(setting)} names {quoted(name)}, which is not an outcome."
                    f"{suggestion(name, outcomes)}"
                )
    return roles, outcomes, by


def _unused_columns(table: Table, roles: dict[str, str], used: Sequence[str]) -> Iterator[str]:
    for role, (keys, effect) in _USUAL.items():
        spare = [name for name in table.columns if name not in {*used, *roles.values()}]
        found = [name for name in spare if column_key(name) in keys]
        if found and role not in roles and (role == "condition" or "condition" in roles):
            yield (
                f"{quoted(found[0])} was not used. If it holds the {role}s, name it with "
                f"{flag(role)}: otherwise the differences among them {effect}."
            )


def _comparisons(table: Table, names: Sequence[str], options: AnalyzeOptions) -> list[Comparison]:
    if options.condition is None:
        if options.reference is not None:
            raise InputError("--reference needs --condition, the column that holds it.")
        return []
    known = f"The conditions in {table.name} are {listing(map(quoted, names), most=20)}."
    if len(names) > _MOST_CONDITIONS:
        raise InputError(
            f"{quoted(options.condition)} has {len(names):,} values, too many for --condition. "
            "If they are names that stand for groups, give the column as --cue."
        )
    if options.reference is None:
        if len(names) == 1:
            return []
        raise InputError(f"Name the condition to compare with, by --reference. {known}")
    reference = next((n for n in names if same_key(n) == same_key(options.reference)), None)
    if reference is None:
        hint = suggestion(options.reference, names)
        raise InputError(
            f"--reference {quoted(options.reference)} is not a condition.{hint} {known}"
        )
    if len(names) == 1:
        raise InputError(f"{table.name} has no condition to compare with {quoted(reference)}.")
    return [Comparison(name, reference) for name in names if name != reference]


def _statuses(table: Table, tally: pl.DataFrame, name: str | None) -> list[Status]:
    if name is None:
        return ["ok"] * tally.height
    read: dict[str | None, Status] = {}
    for text in tally[name].unique().sort():
        status = "ok" if word_key(text or "") in _OK else status_of(text)
        if status is None:
            raise InputError(
                f"{table.place({name: text})}: {quoted(name)} is {quoted(text)}. A status must be "
                "ok, refused, truncated, unparsed, failed or pending."
            )
        read[text] = status
    return [read[text] for text in tally[name]]


def _outcome(
    ended: Status, answers: Sequence[Answers], texts: Sequence[str | None]
) -> tuple[Status, dict[str, float | str]]:
    """What stands beside a bad status is a placeholder, often a zero, so it is not read."""
    values: dict[str, float | str] = {}
    if ended != "ok":
        return ended, values
    status: Status = "ok"
    for column, text in zip(answers, texts, strict=True):
        if text in column.values:
            values[column.measure.name] = column.values[text]
        elif column.measure.primary and status in {"ok", "unparsed"}:
            status = column.absent[text]
    return status, values


def _notes(answers: Sequence[Answers]) -> list[str]:
    """One sentence for the outcomes of which the same is said."""
    alike: dict[str, list[str]] = {}
    for column in answers:
        name = quoted(column.measure.name)
        alike.setdefault(column.note.removeprefix(f"{name} was"), []).append(name)
    return [
        f"{listing(names)} {'was' if len(names) == 1 else 'were each'}{said}"
        for said, names in alike.items()
    ]


def _numbers(table: Table, tally: pl.DataFrame, name: str | None) -> list[float | None]:
    """A column of numbers, or of times as seconds."""
    if name is None:
        return [None] * tally.height
    if looks_numeric(tally[name]):
        return parse_numbers(table, tally[name]).to_list()
    read: dict[str | None, float] = {}
    for text in tally[name].drop_nulls().unique().sort():
        try:
            if tidy(text):
                time = datetime.fromisoformat(tidy(text))
                read[text] = (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
        except ValueError:
            raise InputError(
                f"{table.place({name: text})}: {quoted(name)} is {quoted(text)}. Write a number, "
                "or a time such as 2026-03-01T14:30:00."
            ) from None
    return [read.get(text) for text in tally[name]]


def _conflict(table: Table, key: dict[str, str | None]) -> InputError:
    described = listing(f"{name} {quoted(text or '')}" for name, text in key.items())
    return InputError(
        f"{table.place(key)}: more than one {table.unit} has {described}, with different answers. "
        "Name the column that tells them apart with --condition, --cue or --by; or leave out "
        "--replicate to take them all as replicates."
    )
