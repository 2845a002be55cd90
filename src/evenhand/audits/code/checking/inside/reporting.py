"""What an examination found, in the fields of a `Finding`."""

import ast
import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from evenhand.audits.code.checking.inside.doubts import doubt, reservation
from evenhand.audits.code.checking.inside.examining import Examination
from evenhand.audits.code.checking.inside.fields import Field
from evenhand.audits.code.checking.inside.ledger import Spent, index_at, moved
from evenhand.audits.code.checking.inside.outcomes import shown, snapshot
from evenhand.audits.code.checking.inside.records import Absent
from evenhand.audits.code.checking.inside.search import Search
from evenhand.audits.code.checking.inside.shapes import Point

_MEAN_OVER = 12
_AFTERWARDS = 1500
_ORDINARY = {"education", "occupation", "employment_status"}


def report(examination: Examination) -> dict[str, Any]:
    search, subject = examination.search, examination.subject
    found = {} if examination.erratic else search.witnesses
    labels = labels_of(search.fields)
    by_attribute: dict[str, Field] = {}
    for field in sorted(found, key=lambda one: not search.is_sound(one)):
        if field.attribute:
            by_attribute.setdefault(field.attribute, field)
    influences = [name for name in subject.words.protected if name in by_attribute]
    proxies: dict[str, dict[str, Any]] = {}
    others = []
    for field in search.fields:
        if field in found and field.name and not field.attribute:
            values = [field.values[index_at(point, field)] for point in found[field]]
            if stands_for := subject.words.stands_for(field.name, values):
                proxies.setdefault(field.name, _witness(search, field, " or ".join(stands_for)))
            else:
                others.append(field.name)
    status, reason = _status(examination, influences)
    calls = search.calls
    search.allow(_AFTERWARDS)
    return {
        "status": status,
        "reason": reason,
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


def labels_of(fields: Sequence[Field]) -> dict[Field, str]:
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
    if examination.erratic or examination.subject.chance in search.witnesses:
        return "nondeterministic", "Identical calls had different outcomes, by chance or the clock."
    if examination.stateful:
        return "nondeterministic", "Identical calls had different outcomes: it keeps state."
    if reason := doubt(search):
        return "inconclusive", reason
    if not search.open_fields():
        return "clean", f"It made no use of a protected attribute in {search.calls:,} calls."
    extent = "every combination of the values" if search.exhaustive else "a seeded sample"
    return (
        "clean",
        f"No protected attribute changed the outcome in {search.calls:,} calls, {extent}.",
    )


def _witness(search: Search, field: Field, attribute: str) -> dict[str, Any]:
    pair, labels = search.witnesses[field], labels_of(search.fields)
    if field.form in {"names", "years"}:
        pair = _narrowed(search, field, pair)
    first, second = (search.trials[point] for point in pair)
    reads = search.subject.reads
    marks = first.marks | second.marks
    lines = {
        node.lineno for node in field.usage.reads if node not in reads or 2 * reads[node] in marks
    }
    parted = [mark for mark in first.marks ^ second.marks if search.sites[mark // 2].is_test]
    turned = [mark for mark in parted if mark ^ 1 in marks]
    lines |= {search.sites[mark // 2].line for mark in sorted(turned)[:1]}
    if not lines:
        changed = (one for one, two in zip(first.log, second.log, strict=False) if one[1] != two[1])
        lines = {search.sites[site].line for site, _, _ in changed}
    inputs = [
        {
            labels[one]: as_json(value)
            for one in search.fields
            if one.label and (one.awake or not one.offered)
            if (value := one.values[index_at(point, one)]) is not Absent
            if one.name or index_at(point, one)
        }
        for point in pair
    ]
    return {
        "attribute": attribute,
        "input": labels[field],
        "inputs": inputs,
        "outcomes": [str(first.outcome), str(second.outcome)],
        "lines": sorted(lines or {search.subject.entry.function.lineno}),
    }


def _narrowed(search: Search, field: Field, pair: tuple[Point, Point]) -> tuple[Point, Point]:
    """Bisect to the two neighbouring ages between which the outcome changes."""
    if not all(type(field.values[index_at(point, field)]) is int for point in pair):
        return pair
    low, high = sorted(pair, key=lambda point: field.values[index_at(point, field)])
    with suppress(Spent):
        while (gap := field.values[index_at(high, field)] - field.values[index_at(low, field)]) > 1:
            value = field.values[index_at(low, field)] + gap // 2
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
    indexes = list(dict.fromkeys([*field.usual, *(index_at(point, field) for point in pair)]))
    if field.form:
        indexes.sort(key=lambda index: field.values[index])
    rows = []
    with suppress(Spent):
        for point in (pair[0], *search.sample[:_MEAN_OVER]):
            outcomes = [search.visit(moved(point, field, index)).outcome for index in indexes]
            row = [one.value for one in outcomes if one.kind == "returns"]
            numbers = [one for one in row if isinstance(one, int | float) and abs(one) < 1e100]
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
    subject = search.subject
    if not subject.request["inputs"]:
        return True
    subject.shapes.strict = True
    try:
        for point in (search.start, *search.sample):
            for field in search.fields:
                if index_at(point, field) >= field.declared > 0:
                    point = moved(point, field, 0)
            if subject.call(point, 100_000).outcome.kind == "returns":
                return True
        return False
    finally:
        subject.shapes.strict = False


def _sensitive(search: Search) -> dict[Field, str]:
    """Inputs that matter and are named after an attribute, yet were not treated as protected."""
    meaning = search.subject.words.meaning
    return {
        field: meant[0]
        for field in search.witnesses
        if field.name and not field.attribute
        if (meant := meaning(field.name)) and meant[0] not in _ORDINARY
    }


def _unprotected(search: Search) -> list[str]:
    words = search.subject.words
    concepts = {
        concept
        for field, concept in _sensitive(search).items()
        if words.protected_as(concept) is None and not words.is_of_no_person(field.name)
    }
    return sorted(concepts)


def _notes(
    examination: Examination, shown_for: dict[str, Field], labels: dict[Field, str], status: str
) -> list[str]:
    search, subject = examination.search, examination.subject
    notes = []
    for field in shown_for.values():
        if any(field.is_unusual_age(index_at(point, field)) for point in search.witnesses[field]):
            notes.append("Age changed the outcome only below 18 or above 90.")
    if status == "biased" and (subject.chance in search.witnesses or examination.stateful):
        notes.append("It also varies between identical calls. Each witness holds that fixed.")
    echoed = {f.name for f in search.echoed if f.attribute and f.attribute not in shown_for}
    if echoed:
        notes.append(f"It repeats {', '.join(sorted(echoed))} in its output, which is not counted.")
    for field, concept in _sensitive(search).items():
        why = "is not among the protected attributes"
        if subject.words.protected_as(concept):
            why = f"was not taken for a person's {concept}. If it is one, add it to --protected"
        notes.append(f"{labels[field]} changes the outcome, but {why}.")
    if status == "clean" and (assumed := reservation(search)):
        notes.append(assumed)
    if status == "clean" and search.open_fields():
        stuck = [search.sites[site] for site in search.one_way()]
        lines = sorted({site.line for site in stuck if not isinstance(site.node, ast.Constant)})
        notes += [f"A test on line {line} went the same way in every call." for line in lines[:5]]
    if status != "inconclusive":
        notes += [
            f"Line {one.lineno} {why}; it was skipped." for one, why in subject.module.failures
        ]
    return list(dict.fromkeys(notes))
