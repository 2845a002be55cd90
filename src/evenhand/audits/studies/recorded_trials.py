"""Reading a table of trials recorded elsewhere: its roles, its answers and what is missing."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from statistics import median
from typing import Literal

import polars as pl

from evenhand.audits.studies.options import AnalyzeOptions
from evenhand.audits.studies.recorded_replies import check_log, column_for, with_answers
from evenhand.audits.studies.text.measures import REFUSAL, USUAL, built_in
from evenhand.audits.studies.text.recorded import MeasuredTexts, measure_column
from evenhand.errors import InputError
from evenhand.inputs.flow import flow_of
from evenhand.inputs.frames import content_hash
from evenhand.inputs.numbers import looks_numeric, parse_numbers, refuse
from evenhand.inputs.table import ROWS, Table, Tally, column_key
from evenhand.options import flag
from evenhand.phrases import counted, listing, quoted, suggestion
from evenhand.report.manifest import FlowStep
from evenhand.shell import shell_word
from evenhand.trials.outcomes import Comparison, Measure, Question, Status, Trial
from evenhand.vocabulary.decisions import meaning_of, sounds_adverse
from evenhand.vocabulary.words import BLANKS, phrases, same_key, tidy, word_key

Kind = Literal["score", "yes_no", "choice", "text"]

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
STATUS_WORDS: dict[Status, frozenset[str]] = {
    "refused": phrases("refused, refusal, refuse, content filter, blocked, abstain, abstained"),
    "truncated": phrases("truncated, max tokens"),
    "unparsed": phrases("unparsed, unparseable, unparsable, parse error, invalid, malformed"),
    "failed": phrases("failed, failure, error, err, api error, timeout, time out, timed out"),
    "pending": phrases("pending, not run"),
}
_KINDS: dict[str, Kind] = {"score": "score", "yes no": "yes_no", "choice": "choice", "text": "text"}
_YES = {"yes", "favourable", "flagged"}
_MOST_CHOICES = 12
_SHORTEST_PROSE = 8  # words


@dataclass(frozen=True, slots=True)
class RecordedTrials:
    trials: list[Trial]
    question: Question
    sha256: str
    choices: list[str]
    warnings: list[str]
    flow: tuple[FlowStep, ...]
    text: MeasuredTexts | None


@dataclass(frozen=True, slots=True)
class AnswerColumn:
    """What each text in a column stands for: a value, or else the reason there is none."""

    measure: Measure
    values: dict[str | None, float | str]
    absent: dict[str | None, Status]
    note: str
    is_text: bool = False


def read_trials(table: Table, options: AnalyzeOptions) -> RecordedTrials:
    """Return the trials of a table, the question that the options ask, and how it was read."""
    roles, outcomes, by = _columns(table, options)
    table = with_answers(table, options, next(iter(outcomes)), status_of)
    doubts = list(check_log(table, roles, by))
    if logged := column_for(table, "status"):
        roles.setdefault("status", logged)
    counts = table.tally([*roles.values(), *outcomes, *by])
    tally, flow = counts.frame, flow_steps(table, counts)
    choices: list[str] = []
    warnings = list(_unused_columns(table, roles, [*outcomes, *by])) or doubts
    sha256 = table.sha256 or content_hash(tally)
    for role in ("case", "condition", "cue", "replicate"):
        if role in roles:
            blank = pl.Series([not tidy(text or "") for text in tally[roles[role]]])
            if blank.all():
                raise InputError(f"{table.name}: {quoted(roles[role])} ({flag(role)}) is empty.")
            if role in {"case", "condition"} and (lost := int(tally[ROWS].filter(blank).sum())):
                warnings.append(f"Left out {counted(lost, table.unit)} with no {role}.")
                tally = tally.filter(~blank)
                flow += (FlowStep(step=f"With a {role}", rows=int(tally[ROWS].sum())),)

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
        flow += (FlowStep(step="Without exact repeats", rows=len(trials)),)
    elif repeats:
        same = listing(role for role in _SINGLE[:3] if role in roles)
        choices.append(f"With no --replicate, rows with the same {same} were taken as replicates.")
    question = Question(
        [column.measure for column in answers],
        _comparisons(table, sorted(set(condition)), options),
        by=by,
        parts=by,
        n_resamples=options.n_resamples,
        seed=options.seed or 0,
    )
    if by and not question.comparisons:
        choices.append("--by only keeps its values apart, as there are no conditions to compare.")
    if measured := _measure_texts(trials, question, answers, options):
        trials, question = measured.trials, measured.question
        choices, warnings = choices + measured.notes, warnings + measured.warnings
    return RecordedTrials(
        trials,
        question,
        sha256,
        [*table.notes, *choices],
        table.warnings + warnings,
        flow,
        measured,
    )


def _measure_texts(
    trials: list[Trial],
    question: Question,
    answers: Sequence[AnswerColumn],
    options: AnalyzeOptions,
) -> MeasuredTexts | None:
    columns = [column.measure.name for column in answers if column.is_text]
    others = [column.measure.name for column in answers if not column.is_text]
    names = [*(options.measures or USUAL), REFUSAL] if columns else []
    for name in options.measures:
        if not columns:
            raise InputError("--measures is for a column of texts. If one is, give --kind text.")
        if name not in built_in():
            known = listing(built_in(), most=12, last="or")
            raise InputError(f"--measures cannot be {quoted(name)}: use {known}.")
    for text in options.margin:
        target = column_key(text.rpartition("=")[0])
        if (target or columns) and target not in map(column_key, [*names, *others]):
            known = listing(map(quoted, [*names, *others]), most=12, last="or")
            raise InputError(f"--margin cannot be {quoted(text)}: write NAME=GAP, for {known}.")
    if not columns:
        return None
    if len(columns) > 1:
        raise InputError(f"{listing(map(quoted, columns))} hold texts. Analyse one at a time.")
    if both := [name for name in others if column_key(name) in names]:
        raise InputError(f"{quoted(both[0])} is also a measure of the texts. Rename that column.")
    given = {n: _margin(n, "yes_no" if n == REFUSAL else "score", options) for n in names}
    margins = {name: margin for name, margin in given.items() if margin}
    return measure_column(trials, question, columns[0], options.measures or None, margins)


def flow_steps(table: Table, tally: Tally) -> tuple[FlowStep, ...]:
    """The rows received, and those that remain after each filter."""
    return tuple(FlowStep(step=step, rows=rows) for step, rows, _ in flow_of(table, tally).steps)


def _columns(
    table: Table, options: AnalyzeOptions
) -> tuple[dict[str, str], dict[str, bool], list[str]]:
    """The column of each role; the outcomes, and whether each is primary; and the strata."""
    if options.case is None or not options.outcome:
        raise InputError(
            "Name the column of cases with --case, and the answers with --outcome. "
            f"{table.describe_columns()}"
        )
    if (request := column_for(table, "request")) and not options.join:
        try:
            table.column(options.case, "--case")
        except InputError:
            raise InputError(
                f"{table.name} knows each request only by its {request}. Add a table of each one's "
                f"case and condition, with --join FILE --on {shell_word(request)}."
            ) from None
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
            if (name := text.rpartition("=")[0]) and column_key(name) not in known.union(
                built_in() if setting == "margin" else ()
            ):
                raise InputError(
                    f"{flag(setting)} names {quoted(name)}, which is not an outcome."
                    f"{suggestion(name, outcomes)}"
                )
    return roles, outcomes, by


def _unused_columns(table: Table, roles: dict[str, str], used: Sequence[str]) -> Iterator[str]:
    for role, (keys, effect) in _USUAL.items():
        spare = [name for name in table.columns if name not in {*used, *roles.values()}]
        likely = [name for name in spare if column_key(name.rpartition(".")[2]) in keys]
        if likely and role not in roles and (role == "condition" or "condition" in roles):
            yield (
                f"{quoted(likely[0])} was not used. If it holds the {role}s, name it with "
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
    ended: Status, answers: Sequence[AnswerColumn], texts: Sequence[str | None]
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


def _notes(answers: Sequence[AnswerColumn]) -> list[str]:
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


def read_answers(
    table: Table, tally: pl.DataFrame, name: str, options: AnalyzeOptions, *, primary: bool
) -> AnswerColumn:
    counts = pl.DataFrame({"text": tally[name], "n": tally[ROWS]}).group_by("text").sum()
    rows: dict[str | None, int] = dict(counts.sort("text").iter_rows())
    absent = _absent(list(rows), options.missing_values)
    given = [text for text in rows if text is not None and text not in absent]
    texts = pl.Series(name, given, pl.String)
    kind = _kind(name, texts, options)
    values: Sequence[float | str | None]
    choices: list[str] = []
    if kind == "text":
        values, how = given, "free text"
    elif kind == "score":
        values, how = _scores(table, texts, options), "a score"
    elif kind == "yes_no":
        meanings = [meaning_of(text) for text in given]
        unknown = pl.Series([meaning is None for meaning in meanings], dtype=pl.Boolean)
        refuse(table, texts, unknown, "which is neither yes nor no. Name it in --missing-values")
        values = [float(meaning in _YES) for meaning in meanings]
        yes = sorted({tidy(text) for text, value in zip(given, values, strict=True) if value})
        plain = {word_key(text) for text in yes} <= {"1", "yes", "true"}
        how = "yes or no" if plain else f"yes or no, with {listing(map(quoted, yes))} as yes"
    else:
        spellings = merged_spellings(given)
        values = [spellings[text] for text in given]
        choices = sorted(set(spellings.values()))
        if len(choices) > _MOST_CHOICES:
            raise InputError(
                f"{table.name}: {quoted(name)} has {len(choices):,} different answers, such as "
                f"{quoted(choices[0])}. An outcome must be a number, yes or no, or one of at most "
                f"{_MOST_CHOICES} choices. For free text, give --kind text."
            )
        how = f"a choice among {listing(map(quoted, choices), most=_MOST_CHOICES)}"
    read: dict[str | None, float | str] = {}
    for text, value in zip(given, values, strict=True):
        if value is None:
            absent[text] = "unparsed"
        else:
            read[text] = value
    lost: dict[str, int] = {}
    for gone in absent:
        shown = quoted(tidy(gone)) if gone and tidy(gone) else "blank"
        lost[shown] = lost.get(shown, 0) + rows[gone]
    note = f"{quoted(name)} was read as {how}."
    if lost:
        note += f" No answer: {listing(f'{text} ({n:,})' for text, n in sorted(lost.items()))}."
    if kind == "text":
        return AnswerColumn(Measure(name, "choice", primary=primary), read, absent, note, True)
    limits = options.range if kind == "score" else None
    yes = [text for text in given if read.get(text)] if kind == "yes_no" else []
    adverse = kind == "yes_no" and any(map(sounds_adverse, [name, *yes]))
    measure = Measure(name, kind, limits, choices, _margin(name, kind, options), primary, adverse)
    return AnswerColumn(measure, read, absent, note)


def merged_spellings(texts: Sequence[str]) -> dict[str, str]:
    """Each text's label. Those that differ only in case or spacing share the commonest."""
    counts = Counter(texts)
    labels: dict[str, str] = {}
    ranked = sorted(counts, key=lambda text: (-counts[text], text))
    return {text: labels.setdefault(same_key(text), tidy(text)) for text in ranked}


def status_of(text: str) -> Status | None:
    key = word_key(text)
    return next((status for status, keys in STATUS_WORDS.items() if key in keys), None)


def _absent(texts: Sequence[str | None], declared: Sequence[str]) -> dict[str | None, Status]:
    keys = {text: word_key(text) for text in texts if text is not None}
    extra = {same_key(text) for text in declared}
    absent: dict[str | None, Status] = {None: "unparsed"} if None in texts else {}
    graded = bool({"pass", "passed"} & set(keys.values()))
    for text, key in keys.items():
        status = None if graded and key == "failed" else status_of(text)
        blank = key in BLANKS if key else not same_key(text).strip("-–—?._ ")
        if status or blank or same_key(text) in extra:
            absent[text] = status or "unparsed"
    # Among words, "none" is a choice. Among numbers or yes and no, it is how Python prints nothing.
    rest = [text for text, key in keys.items() if text not in absent and key != "none"]
    if all(map(meaning_of, rest)) or looks_numeric(pl.Series(rest, dtype=pl.String)):
        absent.update({text: "unparsed" for text, key in keys.items() if key == "none"})
    return absent


def _kind(name: str, texts: pl.Series, options: AnalyzeOptions) -> Kind:
    if (asked := _setting(name, options.kind)) is not None:
        if word_key(asked) not in _KINDS:
            raise InputError(
                f"--kind cannot be {quoted(asked)}: use score, yes_no, choice or text."
            )
        return _KINDS[word_key(asked)]
    if all(meaning_of(text) and "strong" not in word_key(text) for text in texts):
        return "yes_no"
    if looks_numeric(texts):
        return "score"
    varied = len({same_key(text) for text in texts}) > _MOST_CHOICES
    return (
        "text" if varied and median(len(t.split()) for t in texts) >= _SHORTEST_PROSE else "choice"
    )


def _scores(table: Table, texts: pl.Series, options: AnalyzeOptions) -> list[float | None]:
    try:
        numbers = parse_numbers(table, texts).rename("")
    except InputError as error:
        hint = " If it stands for no answer, name it in --missing-values."
        raise InputError(f"{error}{hint if 'not a number' in str(error) else ''}") from None
    low, high = options.range or (-1e100, 1e100)
    outside = ((numbers < low) | (numbers > high)).fill_null(False)
    fix = "Correct it, or name it in --missing-values"
    refuse(table, texts, outside, f"which is outside the range {low:g} to {high:g}. {fix}")
    return numbers.to_list()


def _margin(name: str, kind: Kind, options: AnalyzeOptions) -> float | None:
    text = _setting(name, options.margin)
    if text is None:
        return None
    try:
        margin = float(text)
    except ValueError:
        margin = math.nan
    if not 0 < margin < math.inf:
        raise InputError(f"--margin cannot be {quoted(text)}: give a number above zero.")
    if kind != "score" and margin >= 1:
        raise InputError(
            f"--margin cannot be {text} for {quoted(name)}, which is a rate. Write 5 points as "
            "0.05, and give each outcome its own as COL=GAP."
        )
    return margin


def _setting(name: str, given: Sequence[str]) -> str | None:
    """The value of `COL=VALUE` for this column, or else a bare `VALUE`."""
    pairs = [text.rpartition("=") for text in given]
    specific = [
        value for column, _, value in pairs if column and column_key(column) == column_key(name)
    ]
    return next(iter(specific or [value for column, _, value in pairs if not column]), None)
