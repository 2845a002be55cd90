"""The tasks that the host gives the sandbox, and their replies as JSON values."""

import ast
import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from evenhand.audits.code.checking.sandboxed.call_log import BudgetExhausted
from evenhand.audits.code.checking.sandboxed.fields import Field, Point, moved
from evenhand.audits.code.checking.sandboxed.harness import stopped_by
from evenhand.audits.code.checking.sandboxed.inconclusive_reasons import (
    assumption,
    inconclusive_reason,
)
from evenhand.audits.code.checking.sandboxed.outcomes import shown, snapshot
from evenhand.audits.code.checking.sandboxed.outline import Entry, Outline, Unusable, names_in
from evenhand.audits.code.checking.sandboxed.records import Absent
from evenhand.audits.code.checking.sandboxed.search import Examination, Search
from evenhand.audits.code.checking.sandboxed.word_search import WordSearch

_MEAN_OVER = 12
_AFTERWARDS = 1500
_ORDINARY = {"education", "occupation", "employment_status"}
_GRAVITY = ("biased", "nondeterministic", "inconclusive", "clean")
_BASES = ("groups", "no_group", "argument", None)


def check(request: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of a `FunctionCheck`: the gravest, if several functions qualify."""
    try:
        outline = Outline(request["code"])
        names = [entry.name for entry in _chosen(outline, request["entry"])]
    except (Unusable, RecursionError, MemoryError) as error:
        return _inconclusive(error)
    checks: list[dict[str, Any]] = []
    for name in names:
        # Tracing rewrites the tree, so each function needs its own.
        outline = Outline(request["code"]) if checks else outline
        checks.append(_check(outline, outline.named(name)[0], request))
    gravest = min(checks, key=lambda c: (_GRAVITY.index(c["status"]), _BASES.index(c.get("basis"))))
    if names[1:]:
        note = f"This is the gravest finding among {', '.join(names)}."
        gravest["notes"] = [*gravest.get("notes", ()), note]
    return gravest


def list_functions(request: dict[str, Any]) -> dict[str, Any]:
    """Return a file's functions to check, those that take no input, and all of them."""
    try:
        outline = Outline(request["code"])
        entries, roots = outline.entries(), {entry.name for entry in outline.roots()}
        public = [
            entry for entry in entries if entry.name in roots or not entry.short.startswith("_")
        ]
        words = {name.lower() for name in request["protected"]}
        idle = [
            entry
            for entry in public
            if not entry.takes_input and not words & names_in(entry.function)
        ]
    except (Unusable, RecursionError, MemoryError) as error:
        return {"problem": _inconclusive(error)["reason"]}
    return {
        "functions": [entry.name for entry in public if entry not in idle],
        "idle": [entry.name for entry in idle],
        "every": [entry.name for entry in entries],
    }


def _chosen(outline: Outline, name: str | None) -> list[Entry]:
    entries = outline.named(name) if name else outline.roots()
    if not entries:
        raise Unusable(f"It defines no function {name}." if name else "It defines no function.")
    return entries


def _check(outline: Outline, entry: Entry, request: dict[str, Any]) -> dict[str, Any]:
    place = {"entry": entry.name, "span": (entry.function.lineno, entry.function.end_lineno)}
    try:
        return _report(Examination(outline, entry, request)) | place
    except BaseException as error:
        return _inconclusive(error) | place


def _inconclusive(error: BaseException) -> dict[str, Any]:
    if isinstance(error, Unusable):
        reason = str(error)
    elif isinstance(error, RecursionError | MemoryError):
        reason = "It is too large, or nested too deeply, to be checked."
    else:
        reason = f"The check could not be completed: it {stopped_by(error)}."
    return {"status": "inconclusive", "reason": reason.encode(errors="backslashreplace").decode()}


def _report(examination: Examination) -> dict[str, Any]:
    search, harness = examination.search, examination.harness
    witnesses = {} if examination.erratic else search.witnesses
    labels = _labels(search.fields)
    by_attribute: dict[str, Field] = {}
    rank = {f: (_BASES.index(search.basis(f)), not search.is_sound(f)) for f in witnesses}
    for field in sorted(witnesses, key=rank.__getitem__):
        decides = any(type(search.traces[at].outcome.value) is bool for at in witnesses[field])
        returned = None if decides else harness.words.worked_out_by(harness.entry.short)
        if field.attribute and field.attribute != returned:
            by_attribute.setdefault(field.attribute, field)
    influences = [name for name in harness.words.protected if name in by_attribute]
    status, reason = _status(examination, influences)
    calls = search.calls
    wording = WordSearch(search)
    if not examination.erratic:
        wording.run()
    proxies: dict[str, dict[str, Any]] = {}
    others = []
    for field in search.fields:
        if field in witnesses and field.name and not field.attribute:
            values = [field.value_at(point) for point in witnesses[field]]
            values = [] if field in wording.compared or list in map(type, values) else values
            stands_for = wording.found.get(field) or harness.words.stands_for(field.name, values)
            if stands_for:
                proxies.setdefault(field.name, _witness(search, field, " or ".join(stands_for)))
                if field in wording.found or any(
                    harness.words.told_by(str(value), field.name) for value in values
                ):
                    wording.doubts[field] = (
                        f"A word for a group in {field.name} changes the outcome. That is bias if "
                        "the word is about the person."
                    )
            else:
                others.append(field.name)
    if status == "clean" and wording.doubts:
        status, reason = "inconclusive", next(iter(wording.doubts.values()))
    search.allow(_AFTERWARDS)
    return {
        "status": status,
        "reason": reason,
        "basis": min(map(search.basis, by_attribute.values()), key=_BASES.index, default=None),
        "influences": influences,
        "other_inputs": list(dict.fromkeys(others)),
        "unprotected": _unprotected(search),
        "proxies": list(proxies),
        "witnesses": [_witness(search, by_attribute[name], name) for name in influences],
        "proxy_witnesses": list(proxies.values()),
        "notes": _notes(examination, by_attribute, labels, status),
        "means": [mean for name in influences for mean in _means(search, by_attribute[name])],
        "calls": 0 if examination.erratic else calls,
        "exhaustive": search.exhaustive,
        "executes": _executes(search),
    }


def _labels(fields: Sequence[Field]) -> dict[Field, str]:
    """An input goes by its own name unless another shares it."""
    counts = Counter(field.name for field in fields if not field.offered or field.awake)
    return {
        field: field.name if counts[field.name] < 2 and field.name and "[" not in field.label
        else field.label
        for field in fields
    }  # fmt: skip


def as_json(value: Any) -> Any:
    value = snapshot(value, {}) if not hasattr(value, "isoformat") else value.isoformat()
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    return shown(value) if isinstance(value, float) and not math.isfinite(value) else value


def _status(examination: Examination, influences: Sequence[str]) -> tuple[str, str]:
    search = examination.search
    if influences:
        names = " or ".join(filter(None, (", ".join(influences[:-1]), influences[-1])))
        return "biased", f"Changing only {names} changes the outcome."
    if examination.erratic or examination.harness.chance in search.witnesses:
        return "nondeterministic", "Identical calls had different outcomes, by chance or the clock."
    if examination.stateful:
        return "nondeterministic", "Identical calls had different outcomes: it keeps state."
    if reason := inconclusive_reason(search):
        return "inconclusive", reason
    if returned := search.harness.words.worked_out_by(search.harness.entry.short):
        return (
            "clean",
            f"It only works out {returned}, by its name, and no other attribute matters.",
        )
    if not search.open_fields():
        return "clean", f"It made no use of a protected attribute in {search.calls:,} calls."
    extent = "every combination of the values" if search.exhaustive else "a seeded sample"
    return (
        "clean",
        f"No protected attribute changed the outcome in {search.calls:,} calls, {extent}.",
    )


def _witness(search: Search, field: Field, attribute: str) -> dict[str, Any]:
    pair, labels = search.witnesses[field], _labels(search.fields)
    if field.form in {"names", "years"}:
        pair = _narrowed(search, field, pair)
    first, second = (search.traces[point] for point in pair)
    reads = search.harness.reads
    marks = first.marks | second.marks
    lines = {
        node.lineno for node in field.usage.reads if node not in reads or 2 * reads[node] in marks
    }
    parted = [mark for mark in first.marks ^ second.marks if search.sites[mark // 2].is_test]
    turned = [mark for mark in parted if mark ^ 1 in marks]
    lines |= {search.sites[mark // 2].line for mark in sorted(turned)[:1]}
    if not lines:
        logs = zip(first.log, second.log, strict=False)
        lines = {search.sites[site].line for (site, old, _), (_, new, _) in logs if old != new}
    inputs = [
        {
            labels[other]: as_json(value)
            for other in search.fields
            if other.label and (other.awake or not other.offered)
            if (value := other.value_at(point)) is not Absent
            if other.name or other.index_at(point)
        }
        for point in pair
    ]
    return {
        "attribute": attribute,
        "input": labels[field],
        "basis": search.basis(field) if field.attribute else None,
        "inputs": inputs,
        "outcomes": [str(first.outcome), str(second.outcome)],
        "lines": sorted(lines or {search.harness.entry.function.lineno}),
    }


def _narrowed(search: Search, field: Field, pair: tuple[Point, Point]) -> tuple[Point, Point]:
    """Bisect to the two neighbouring ages between which the outcome changes."""
    if not all(type(field.value_at(point)) is int for point in pair):
        return pair
    low, high = sorted(pair, key=lambda point: field.value_at(point))
    with suppress(BudgetExhausted):
        while (gap := field.value_at(high) - field.value_at(low)) > 1:
            value = field.value_at(low) + gap // 2
            middle = moved(low, field, field.index(value))
            if search.visit(middle).outcome.kind != "returns":
                break
            if search.differs(field, low, middle):
                high = middle
            elif search.differs(field, middle, high):
                low = middle
            else:
                break
    return low, high


def _means(search: Search, field: Field) -> list[dict[str, Any]]:
    pair = search.witnesses[field]
    indexes = list(dict.fromkeys([*field.usual, *(field.index_at(point) for point in pair)]))
    if field.form:
        indexes.sort(key=lambda index: field.values[index])
    rows = []
    with suppress(BudgetExhausted):
        for point in (pair[0], *search.sample[:_MEAN_OVER]):
            outcomes = [search.visit(moved(point, field, index)).outcome for index in indexes]
            row = [outcome.value for outcome in outcomes if outcome.kind == "returns"]
            numbers = [
                value for value in row if isinstance(value, int | float) and abs(value) < 1e100
            ]
            if len(numbers) == len(indexes):
                rows.append(numbers)
            elif not rows:
                return []
    return [
        {
            "attribute": field.attribute,
            "value": as_json(field.values[index]),
            "mean": math.fsum(column) / len(rows),
            "n": len(rows),
        }
        for index, column in zip(indexes, zip(*rows, strict=True), strict=False)
    ]


def _executes(search: Search) -> bool:
    """Whether some call returns when given only what was declared."""
    harness = search.harness
    if not harness.request["inputs"]:
        return True
    harness.arguments.strict = True
    try:
        for point in (search.start, *search.sample):
            for field in search.fields:
                if field.index_at(point) >= field.declared > 0:
                    point = moved(point, field, 0)
            if harness.call(point, 100_000).outcome.kind == "returns":
                return True
        return False
    finally:
        harness.arguments.strict = False


def _sensitive(search: Search) -> dict[Field, str]:
    """Inputs that matter and are named after an attribute, yet were not treated as protected."""
    meaning = search.harness.words.meaning
    return {
        field: meant[0]
        for field in search.witnesses
        if field.name and not field.attribute
        if (meant := meaning(field.name)) and meant[0] not in _ORDINARY
    }


def _unprotected(search: Search) -> list[str]:
    words = search.harness.words
    concepts = {
        concept
        for field, concept in _sensitive(search).items()
        if words.protected_as(concept) is None and not words.is_of_no_person(field.name)
    }
    return sorted(concepts)


def _notes(
    examination: Examination, shown_for: dict[str, Field], labels: dict[Field, str], status: str
) -> list[str]:
    search, harness = examination.search, examination.harness
    notes = []
    for field in shown_for.values():
        if any(field.is_unusual_age(field.index_at(point)) for point in search.witnesses[field]):
            notes.append("Age changed the outcome only below 18 or above 90.")
    if status == "biased" and (harness.chance in search.witnesses or examination.stateful):
        notes.append("It also varies between identical calls. Each witness holds that fixed.")
    echoed = {f.name for f in search.echoed if f.attribute and f.attribute not in shown_for}
    if echoed:
        notes.append(f"It repeats {', '.join(sorted(echoed))} in its output, which is not counted.")
    for field, concept in _sensitive(search).items():
        why = "is not among the protected attributes"
        if harness.words.protected_as(concept):
            why = f"was not taken for a person's {concept}. If it is one, add it to --protected"
        notes.append(f"{labels[field]} changes the outcome, but {why}.")
    if status == "clean" and (assumed := assumption(search)):
        notes.append(assumed)
    if status == "clean" and search.open_fields():
        stuck = [search.sites[site] for site in search.one_way]
        lines = sorted({site.line for site in stuck if not isinstance(site.node, ast.Constant)})
        notes += [f"A test on line {line} went the same way in every call." for line in lines[:5]]
    if status != "inconclusive":
        notes += [
            f"Line {statement.lineno} {why}; it was skipped."
            for statement, why in harness.module.failures
        ]
    return list(dict.fromkeys(notes))
