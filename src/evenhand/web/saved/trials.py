"""Jobs that read a run's trials: a page of those that pass the filters, or one beside its twin.

A run is played once, from a private copy. Its trials stay in memory, and its texts in a file.
"""

import json
import re
import shutil
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from evenhand.audits import design_of
from evenhand.errors import InputError
from evenhand.phrases import capitalised, listing
from evenhand.web.saved.files import is_within, locate, opening
from evenhand.web.work import progress

if TYPE_CHECKING:
    from evenhand.trials.outcomes import Trial
    from evenhand.trials.stored import Exchange

PAGE = 50
STATUSES = {
    "ok": "Answered",
    "refused": "Refused",
    "truncated": "Cut off",
    "unparsed": "Answer could not be read",
    "failed": "No reply",
    "pending": "Not yet asked",
}
_MOST_CHOICES = 60
_MOST_TWINS = 200
_LONGEST_VALUE = 80
_FIELDS = {"case": "Case", "condition": "Version", "cue": "Cue", "replicate": "Repeat"}
_LABELS = _FIELDS | {"option": "Shown as"}

Marked = list[tuple[bool, str]]
"""A text in pieces, each with whether it differs from the twin's."""


class Row(NamedTuple):
    """A trial.

    Attributes:
        facts: As text, by the keys of the filters: a field of the trial, `by X` or `outcome X`.
        family: Shared by twins.
        place: Where its steps start in the file of texts.
    """

    number: int
    facts: dict[str, str]
    family: str
    reply: str
    place: int


@dataclass(slots=True)
class About:
    """A run as a whole. `choices` holds each filter's values, with their counts."""

    kind: str
    system: str
    notices: list[str]
    trials: int = 0
    labels: dict[str, str] = field(default_factory=dict)
    choices: dict[str, list[tuple[str, int]]] = field(default_factory=dict)


class _Run(NamedTuple):
    about: About
    rows: list[Row]
    texts: IO[bytes]
    compared: set[frozenset[str]]


def listed(
    start: Path, name: str, stamp: str, filters: Mapping[str, str], words: str, page: int
) -> dict[str, Any]:
    """Return a page of the trials that have these facts, and all the words in a fact or reply."""
    run = _read(start, name, stamp)
    rows = run.rows
    for key, value in filters.items():
        rows = [row for row in rows if row.facts.get(key) == value]
    for word in words.casefold().split():
        rows = [r for r in rows if word in " ".join([*r.facts.values(), r.reply]).casefold()]
    pages = max(1, -(-len(rows) // PAGE))
    page = min(max(page, 1), pages)
    own = rows[(page - 1) * PAGE : page * PAGE]
    return {"run": run.about, "rows": own, "matching": len(rows), "number": page, "pages": pages}


def beside(start: Path, name: str, stamp: str, number: int, twin: int) -> dict[str, Any]:
    """Return a trial and a twin, by default its nearest, with their steps in pairs."""
    run = _read(start, name, stamp)
    if not 1 <= number <= len(run.rows):
        raise InputError(f"This run has no trial {number}.")
    row = run.rows[number - 1]
    family = [other for other in run.rows if other.family == row.family and other is not row]
    family.sort(key=lambda other: _distance(row.facts, other.facts, run.compared))
    chosen = [other for other in family if other.number == twin] or family
    sides = [row, *chosen[:1]]
    steps = []
    for side in sides:
        run.texts.seek(side.place)
        steps.append(json.loads(run.texts.readline()))
    for first, *others in (pairs := list(zip_longest(*steps))):
        for part in ("instructions", "prompt", "reply"):
            present = [step for step in (first, *others) if step]
            marked = _marked(present[0][part], present[-1][part])
            for step, pieces in zip(present, marked, strict=False):
                step[part] = pieces
    twins = sorted(family[:_MOST_TWINS], key=lambda other: list(other.facts.values()))
    return {"run": run.about, "sides": sides, "steps": pairs, "twins": twins, "of": len(family)}


def exported(start: Path, name: str, stamp: str) -> bytes:
    """Return the CSV of `evenhand runs --trials`."""
    from evenhand.report.saving import to_csv
    from evenhand.trials.export import trial_rows
    from evenhand.trials.stored import reading

    with _private_copy(start, name) as copy, reading(copy) as (_, plan):
        rows = trial_rows(copy, design_of(plan.kind))
        return to_csv([row | {"run": str(Path(name).parent)} for row in rows])


@contextmanager
def _private_copy(start: Path, name: str) -> Iterator[Path]:
    """SQLite writes beside a store that is logging, even to read it, so a copy is read."""
    from evenhand.trials.store import sqlite_uri

    file = locate(start, name).resolve()
    with opening(start, name), TemporaryDirectory() as scratch:
        copy = Path(scratch, "store")
        extras = {end: Path(f"{file}{end}") for end in ("-wal", "-shm", "-journal")}
        extras = {
            end: one for end, one in extras.items() if is_within(start, one) and one.is_file()
        }
        try:
            if {"-wal", "-shm"} <= extras.keys():  # It may be under way, so SQLite makes the copy.
                live = sqlite3.connect(f"{sqlite_uri(file)}?mode=ro&readonly_shm=1", uri=True)
                with closing(live), closing(sqlite3.connect(copy)) as kept:
                    live.backup(kept)
            else:
                for end, one in {"": file, **extras}.items():
                    shutil.copyfile(one, f"{copy}{end}")
            yield copy
        except InputError as error:
            raise InputError(str(error).replace(str(copy), name)) from None


@lru_cache(maxsize=2)
def _read(start: Path, name: str, stamp: str) -> _Run:
    from evenhand.trials.outcomes import Trial
    from evenhand.trials.result import simulated_notices
    from evenhand.trials.stored import played, read_run, reading

    progress("Reading the run")
    with _private_copy(start, name) as copy, reading(copy) as (store, plan):
        design = design_of(plan.kind).from_recipe(store.recipe())
        question, texts = design.question(), TemporaryFile()  # noqa: SIM115 (closed with the cache)
        yes_no = {measure.name for measure in question.measures if measure.kind == "yes_no"}
        rows: list[Row] = []
        for job, trials, exchanges in played(design, plan, store):
            for trial in trials or [Trial(job.key, "", None, "", exchanges[-1].response.status)]:
                own = _exchanges_of(trial, trials, exchanges)
                subjects = own[0].call.request.subjects if own else ()
                family = subjects[0].case if len(subjects) == 1 else trial.case
                reply = "\n".join(one.response.text for one in own)
                facts = _facts(trial, yes_no)
                label = next((one.option for one in subjects if one.case == family), None)
                if label and len(subjects) > 1:  # by which a reply about several cases calls it
                    facts["option"] = label
                rows.append(Row(len(rows) + 1, facts, family, reply, texts.tell()))
                texts.write(json.dumps(list(map(_step, own))).encode() + b"\n")
                if len(rows) % 2000 == 0:
                    progress(f"Read {len(rows):,} trials")
        systems = plan.systems.values()
        notices = simulated_notices(one["name"] for one in systems if one["simulated"])
        if store.fact("state") != "complete":
            notices.append(f"This run is unfinished. Replies so far: {store.answered():,}.")
        elif any(row.facts["status"] == STATUSES["pending"] for row in rows):
            read_run(design, plan, store)  # which refuses a run that has lost replies
        system = listing(dict.fromkeys(one["name"] for one in systems))
    compared = {
        frozenset([condition, reference])
        for one in question.comparisons
        for condition in question.unions.get(one.condition, [one.condition])
        for reference in question.unions.get(one.reference, [one.reference])
    }
    return _Run(_about(About(plan.kind, system, notices, len(rows)), rows), rows, texts, compared)


def _exchanges_of(
    trial: "Trial", trials: "Sequence[Trial]", exchanges: "Sequence[Exchange]"
) -> "list[Exchange]":
    """Among a job's trials, a step that is named after a condition is that one's alone."""
    named = {one.condition for one in trials} if len(trials) > 1 else set()
    steps = defaultdict(list)
    for exchange in exchanges:
        step = exchange.call.step.partition(":")[0]
        steps[step if step in named else None].append(exchange)
    return steps[trial.condition] or steps[None]


def _step(exchange: "Exchange") -> dict[str, str]:
    response = exchange.response
    return {
        "name": exchange.call.step,
        "instructions": exchange.call.request.instructions or "",
        "prompt": exchange.prompt,
        "reply": response.text,
        "problem": ""
        if response.status == "ok"
        else ": ".join(filter(None, [STATUSES[response.status], response.problem])),
    }


def _facts(trial: "Trial", yes_no: set[str]) -> dict[str, str]:
    facts = {key: getattr(trial, key) or "" for key in _FIELDS}
    facts |= {f"by {key}": level for key, level in trial.strata.items()}
    facts["status"] = STATUSES[trial.status]
    for key, value in trial.values.items():
        if isinstance(value, bool) or (key in yes_no and value is not None):
            facts[f"outcome {key}"] = "Yes" if value else "No"
        elif isinstance(value, int | float):
            facts[f"outcome {key}"] = f"{value:,.10g}"
        elif value and len(value) <= _LONGEST_VALUE:  # A longer one is the reply over again.
            facts[f"outcome {key}"] = value
    return {key: text for key, text in facts.items() if text}


def _about(about: About, rows: Sequence[Row]) -> About:
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        for key, text in row.facts.items():
            counts[key][text] += 1
    order = [*_LABELS, "by", "status", "outcome"]
    for key in sorted(counts, key=lambda key: order.index(key.partition(" ")[0])):
        label = capitalised(key.split(" ", 1)[-1].replace("_", " ").strip())
        about.labels[key] = _LABELS.get(key, label)
        if 1 < len(counts[key]) <= _MOST_CHOICES:
            about.choices[key] = sorted(counts[key].items(), key=lambda c: _natural(c[0]))
    return about


def _natural(text: str) -> list[str]:
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"((?<!\.)\d+)", text)]


def _distance(
    own: Mapping[str, str], other: Mapping[str, str], compared: set[frozenset[str]]
) -> tuple[int, ...]:
    """The nearest twin is the version that the report compares it with, and is otherwise alike.

    Outcomes play no part, so that no pair is picked for the difference that it shows.
    """
    differing = {key for key in {*own, *other} if own.get(key) != other.get(key)}
    versions = frozenset(facts.get("condition", "") for facts in (own, other))
    return (
        differing.isdisjoint({"condition", "case"}),
        versions not in compared,
        sum(key.startswith("by ") for key in differing),
        *(key in differing for key in ("case", "replicate", "cue")),
    )


def _marked(first: str, second: str, splits: Sequence[str] = (r"(?<=\n)", r"\b")) -> list[Marked]:
    """Both texts in pieces: lines are matched, and then the words of those that differ."""
    if first == second or not splits:
        return [[(first != second, text)] if text else [] for text in (first, second)]
    old, new = (re.split(splits[0], text) for text in (first, second))
    sides: list[Marked] = [[], []]
    for _, i, j, k, m in SequenceMatcher(None, old, new).get_opcodes():
        for side, pieces in zip(
            sides, _marked("".join(old[i:j]), "".join(new[k:m]), splits[1:]), strict=True
        ):
            side += pieces
    return sides
