"""Within a job: the lists in which labels are sorted, and the options that a sorting comes to.

Each list shows what the audit itself reads under those options.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import polars as pl

from evenhand.audits.impact.log import Notes, attributes, outcomes
from evenhand.audits.impact.log.guesses import hmda_columns
from evenhand.audits.impact.log.outcomes import BLANK, Funnel
from evenhand.audits.impact.options import AuditOptions
from evenhand.errors import InputError
from evenhand.inputs.numbers import looks_numeric
from evenhand.inputs.table import ROWS, Table
from evenhand.inputs.where import leaving_out
from evenhand.phrases import counted, listing, quoted
from evenhand.vocabulary.columns import further_answers
from evenhand.vocabulary.groups import RACES, SEXES
from evenhand.vocabulary.words import same_key
from evenhand.web.auditing.form import Control, Form, Given, Key, Listing, control, label_of

_LISTS = {"selected": "selected_values", "not": "not_selected_values", "left": "undecided_values"}
_OUTCOMES = {outcomes.SELECTED: "selected", outcomes.NOT_SELECTED: "not", None: ""}
_MOST_TO_FILTER = 300
_MOST_STAGES = 30
_FEWEST_TO_BAND = 10


@dataclass(slots=True)
class _Label:
    """The spellings that differ only in case or spacing. A blank's `name` is `BLANK`."""

    name: str
    rows: int
    spellings: list[str]


def sort_decisions(given: Given, form: Form, table: Table, stored: Funnel | None) -> None:
    """List the decisions and the stages, and set the options that sort them."""
    options = form.options
    stages, form.lists["decisions"] = options.get("stages", []), []
    history = len(stages) == 1
    single = [
        options.get("counterfactual"),
        None if "applicants" in options else options.get("selected"),
    ]
    names = [
        table.column(name, "") for name in (*filter(None, single), *([] if history else stages))
    ]
    lists = {name: list(given.settings.get(name, ())) for name in _LISTS.values()}
    if history and "counterfactual" not in options:
        lists["selected_values"] = []
    if history:
        _sort_stages(given, form, table, stored, lists)
    if names:
        _sort_outcomes(given, form, table, names, lists, history=history)
    if names or history:
        options |= {name: values for name, values in lists.items() if values}


def sort_groups(given: Given, form: Form, table: Table) -> None:
    """List each group column's labels or bands, and set `map`, `bands` and `reference`."""
    options, form.lists["groups"], form.lists["reference"] = form.options, [], []
    if not (groups := options.get("group")):
        return
    fields = _band(given, form, table)
    form.lists["groups"] = [Listing(name, [], fields[name]) for name in fields]
    further = [name for column in groups for name in further_answers(column, table.columns)]
    names = list(dict.fromkeys([*groups, *(() if "keep_labels" in options else further)]))
    kept = {name: options.get(name) for name in ("by", "bands", "keep_labels")}
    check = partial(
        attributes.refuse_many_labels, columns=groups, options=AuditOptions.resolve(kept)
    )
    tally, coded = table.tally(names, check=check).frame, bool(hmda_columns(table))

    def read(entries: Sequence[str], *, combined: bool = False) -> list[attributes.Attribute]:
        chosen = AuditOptions.resolve({**kept, "map": entries})
        return attributes.read_attributes(
            table, tally, names, chosen, Notes(), coded=coded, combined=combined
        )

    unknown = [
        f"{name}:{value.strip()}=unknown"
        for name, (_, values) in fields.items()
        for value in values.value.split(",")
        if value.strip()
    ]
    entries, usual = list(unknown), read(unknown)
    for attribute in usual:
        name = attribute.name
        stored = _renames(given, name)
        if name in fields:
            stored = {old: new for old, new in stored.items() if new != "unknown"}
        answers = {
            label.name: (answer, attribute.spellings[label.spellings[0]] or "unknown")
            for key, label in _labels(attribute.rows).items()
            if key and (answer := given.answer("group", name, key))
        }
        if stored or any(answer != before for answer, before in answers.values()):
            renames = {same_key(old): (old, new) for old, new in stored.items()}
            renames |= {same_key(old): (old, new) for old, (new, _) in answers.items()}
            entries += [f"{name}:{old}={new}" for old, new in renames.values()]
    options |= {"map": entries} if entries else {}
    form.lists["groups"] = [
        Listing(
            now.name, _group_rows(given, form, before, now, tally[ROWS]), fields.get(now.name, ())
        )
        for before, now in zip(usual, read(entries), strict=True)
    ]
    compared = read(entries, combined=True)
    for attribute in compared:
        _refer(given, form, attribute)
    _ask_of_unused(given, form, [*names, *options.get("by", ()), *(one.name for one in compared)])


def sort_filters(given: Given, form: Form, table: Table) -> None:
    """List the values of each column that rows are left out by, and put those in `where`."""
    where, before = given.settings.get("where", ""), given.remembered.left_out
    made = _condition(before)
    if made and (where == made or (where.startswith(f"{made} AND (") and where.endswith(")"))):
        where = where[len(made) + len(" AND (") : -1]
    else:
        before = {}
    if ("option", "where") in given.answers:
        where = given.option("where")
    form.controls["where"] = control("where", where)
    picked = given.answer("filter")
    choices = {"": "Choose a column…", **{name: name for name in table.columns}}
    picker = Control(("filter",), "Leave out rows by what they hold in", picked, choices)
    form.lists["filters"] = [Listing("", [], [picker])]
    if absent := [name for name in before if name not in table.columns]:
        named = listing(map(quoted, absent))
        said = f"The settings file leaves out rows by {named}, which this export lacks."
        form.confirm(given, "filters", said, "Go on without that")
    answered = {
        key[1] for key, value in given.answers.items() if key[0] == "keep" and value == "no"
    }
    for name in (name for name in table.columns if name in {picked, *answered, *before}):
        counts = _counts(table, name, most=_MOST_TO_FILTER)
        if counts is None:
            said = (
                f"{quoted(name)} has too many values to list. Choose another, or write a condition."
            )
            form.ask("filters", said)
            continue
        labels, old = _labels(counts), before.get(name, [])
        texts, rows = {text for text in old if same_key(text) not in labels}, []
        for key, label in labels.items():
            usual = "no" if key in map(same_key, old) else "yes"
            answer = given.answer("keep", name, key, default=usual)
            texts |= {text.strip() for text in label.spellings} if answer == "no" else set()
            keep = {"yes": "Keep", "no": "Leave out"}
            rows.append(_row(given, form, ("keep", name, key), label, answer, keep))
        form.left_out |= {name: sorted(texts)} if texts else {}
        form.lists["filters"].append(_listing(form, "filters", name, rows))
    made = _condition(form.left_out)
    form.options.pop("where", None)
    if made or where:
        form.options["where"] = f"{made} AND ({where})" if made and where else made or where


def _condition(left_out: Mapping[str, Sequence[str]]) -> str:
    return " AND ".join(
        leaving_out(name, [text for text in texts if text], blanks="" in texts)
        for name, texts in left_out.items()
    )


def _sort_outcomes(
    given: Given,
    form: Form,
    table: Table,
    names: Sequence[str],
    lists: dict[str, list[str]],
    *,
    history: bool,
) -> None:
    counts, coded = {}, bool(hmda_columns(table))
    for name in names:
        tally = table.tally(
            [name], check=partial(outcomes.refuse_many_decisions, column=name)
        ).frame
        outcomes.refuse_many_decisions(tally, name)
        counts[name] = Counter({text or "": rows for text, rows in tally.iter_rows()})
    labels, adverse = _labels(sum(counts.values(), Counter())), "adverse" in form.options

    def read() -> dict[str, str]:
        options = AuditOptions.resolve({**lists, "adverse": adverse})
        found: dict[str, str] = {}
        for name, texts in counts.items():
            codes = outcomes.decision_outcomes(texts, name, options, coded=coded)
            if history and name == form.options.get("selected"):
                codes = {t: (t and outcomes.left_out_as(options, t)) or 0 for t in texts}
            for text, code in codes.items():
                if found.get(same_key(text)) != "":
                    found[same_key(text)] = _OUTCOMES.get(code, "left")
        return found

    words = {"selected": "Selected", "not": "Not selected", "left": "Left out"}
    if history and len(names) == 1 and "selected" in form.options:
        words = {"not": "Counted at their stage", "left": "Left out there"}
    elif adverse:
        words["selected"] = "Selected (the bad outcome)"
    usual = read()
    answers = {key: a for key in labels if (a := given.answer("decision", key)) in words}
    if any(answer != usual[key] for key, answer in answers.items()):
        for key, label in labels.items():
            # What is left out by its wording stays unlisted, so that the report can say why.
            implied = usual[key] if usual[key] != "left" and not history else ""
            if answer := answers.get(key, implied):
                _move(lists, label.name, answer if key or answer == "not" else "")
    now, rows = read(), []
    for key, label in labels.items():
        offered = {value: word for value, word in words.items() if key or value != "selected"}
        value = now[key] if usual[key] or key in answers else ""
        rows.append(_row(given, form, ("decision", key), label, value, offered))
    form.lists["decisions"].append(_listing(form, "decisions", listing(names), rows))


def _move(lists: dict[str, list[str]], label: str, answer: str) -> None:
    for name, values in lists.items():
        values[:] = [value for value in values if same_key(value) != same_key(label)]
        values += [label] if name == _LISTS.get(answer) else []


def _sort_stages(
    given: Given, form: Form, table: Table, stored: Funnel | None, lists: dict[str, list[str]]
) -> None:
    (column,) = form.options["stages"]
    if (counts := _counts(table, column, most=_MOST_STAGES)) is None:
        raise InputError(f"{quoted(column)} has too many values to be stages. Change its role.")
    before = stored.stages if stored and stored.stage_column == column else []
    labels = _labels({**dict.fromkeys(before, 0), **counts})
    places = {same_key(stage): str(at) for at, stage in enumerate(before, start=1)}
    choices = {str(at): f"Stage {at}" for at in range(1, len(labels) + 1)} | {"left": "Left out"}
    options, rows = AuditOptions.resolve(lists), []
    for key, label in labels.items():
        usual = "left" if outcomes.left_out_as(options, label.spellings[0]) else ""
        answer = given.answer("stage", key, default=places.get(key, usual))
        if answer == "left" and not usual:
            _move(lists, label.name, answer)
        rows.append(_row(given, form, ("stage", key), label, answer, choices if key else {}))
    ordered = sorted((int(row.value), row.label) for row in rows if row.value.isdigit())
    title = f"{column}: number the stages in the order that people pass them"
    form.lists["decisions"].append(_listing(form, "decisions", title, rows))
    if all(row.value for row in rows) and len(dict(ordered)) < max(len(ordered), 2):
        form.ask("decisions", "Give two or more stages, each with a number of its own.")
    stages = [stage for _, stage in ordered]
    whole = [f"{column}={','.join(stages)}"]
    form.options["stages"] = [column, *stages] if "," in "".join(stages) else whole


def _band(given: Given, form: Form, table: Table) -> dict[str, list[Control]]:
    """For each group column of many numbers, where to split it and which mean unknown."""
    fields, bands = {}, []
    for texts in table.head([*form.options["group"], *form.options.get("by", ())]):
        name = texts.name
        edges = given.answer("bands", name, default=",".join(_stored(given, "bands", "=", name)))
        bands += [f"{name}={edges.replace(' ', '')}"] if edges.strip() else []
        many = texts.n_unique() > _FEWEST_TO_BAND and looks_numeric(texts)
        if name in form.options["group"] and (edges or many):
            stored = [old for old, new in _renames(given, name).items() if new == "unknown"]
            unknown = given.answer("unknown", name, default=", ".join(stored))
            hint = "One number or several, such as: 25, 40, 55"
            fields[name] = [
                Control(("bands", name), f"Split {name} at", edges, kind="text", hint=hint),
                Control(
                    ("unknown", name), f"Values of {name} that mean unknown", unknown, kind="text"
                ),
            ]
    form.options |= {"bands": bands} if bands else {}
    return fields


def _group_rows(
    given: Given,
    form: Form,
    usual: attributes.Attribute,
    now: attributes.Attribute,
    rows: pl.Series,
) -> list[Control]:
    if not now.rows:
        sizes = {code: int(rows.filter(now.codes == code).sum()) for code in now.codes.unique()}
        bands = [*enumerate(now.groups), (attributes.UNKNOWN, "Unknown")]
        return [Control((), name, "", about=counted(sizes.get(at, 0), "row")) for at, name in bands]
    standard = {"sex": SEXES, "race": RACES, "other": (*SEXES, *RACES)}.get(usual.kind, ())
    groups = {group: group for group in (*usual.groups, *now.groups, *standard)}
    found = []
    for key, label in _labels({**now.rows, "": int(rows.sum()) - sum(now.rows.values())}).items():
        text = label.spellings[0]
        own = (
            {} if usual.spellings.get(text) else {label.name: f"{label.name} (a group of its own)"}
        )
        choices = groups | own | {"unknown": "Unknown"} if key else {}
        value = now.spellings.get(text) or ("unknown" if key else "Unknown")
        if label.rows:
            found.append(_row(given, form, ("group", now.name, key), label, value, choices))
    return _listing(form, "groups", now.name, found).rows


def _refer(given: Given, form: Form, attribute: attributes.Attribute) -> None:
    name = attribute.name
    group = given.answer("reference", name, default="".join(_stored(given, "reference", "=", name)))
    with suppress(InputError):  # the audit will ask
        group = group and attribute.group_named(group, "")
    choices = {one: one for one in (*attribute.groups, group) if one}
    choices = {"": "The group that fares best", **choices}
    picker = Control(("reference", name), f"For {name}, compare with", group, choices)
    form.lists["reference"].append(Listing("", [], [picker]))
    if group:
        form.options.setdefault("reference", []).append(f"{name}={group}")


def _ask_of_unused(given: Given, form: Form, columns: Sequence[str]) -> None:
    """A settings file's choices about a column that was renamed must not lapse unseen."""
    unused = []
    for option, mark in (("map", ":"), ("bands", "="), ("reference", "=")):
        for entry in given.settings.get(option, ()):
            try:
                attributes.by_column([entry], mark, columns, "")
            except InputError:
                unused.append(f"{quoted(entry)} ({label_of(option).lower()})")
    if unused:
        said = f"These settings are for a column that is not a group here: {listing(unused)}."
        form.confirm(given, "groups", said, "Go on without them. I will choose again")


def _stored(given: Given, option: str, mark: str, column: str) -> list[str]:
    """What the entries of an option in the settings file say of this column."""
    found = []
    for entry in given.settings.get(option, ()):
        with suppress(InputError):
            found += attributes.by_column([entry], mark, [column], "")[column]
    return found


def _renames(given: Given, column: str) -> dict[str, str]:
    return dict(map(attributes.label_and_group, _stored(given, "map", ":", column)))


def _counts(table: Table, column: str, *, most: int) -> dict[str, int] | None:
    tally = table.tally([column]).frame
    return {text or "": rows for text, rows in tally.iter_rows()} if len(tally) <= most else None


def _labels(counts: Mapping[str, int]) -> dict[str, _Label]:
    """By their `same_key`, in order, with blanks last."""
    found: dict[str, _Label] = {}
    for text, name in attributes.own_labels(counts).items():
        label = found.setdefault(same_key(text), _Label(name or BLANK, 0, []))
        label.rows += counts[text]
        label.spellings.append(text)
    return dict(sorted(found.items(), key=lambda i: (not i[0], attributes.natural_order(i[0]))))


def _row(
    given: Given, form: Form, key: Key, label: _Label, value: str, choices: Mapping[str, str]
) -> Control:
    """One label's control. One that the settings file has not met waits for an answer."""
    within = ": ".join(key[:-1])
    seen = given.remembered.labels.get(within)
    form.labels.setdefault(within, list(seen or ()))
    if key[-1] not in (seen or ()):
        form.labels[within].append(key[-1])
    new = bool(choices) and seen is not None and key[-1] not in seen
    hint = ""
    if new and not given.answer(*key):
        hint, value = f"Suggested: {choices[value]}" if value in choices else "", ""
    if choices and value not in choices:
        choices, value = {"": "Choose…", **choices}, ""
    about = counted(label.rows, "row")
    return Control(
        key, label.name, value, choices, hint=hint, about=about, tag="New" if new else ""
    )


def _listing(form: Form, at: str, title: str, rows: list[Control]) -> Listing:
    waiting = [row for row in rows if row.choices and not row.value]
    if new := [quoted(row.label) for row in waiting if row.tag]:
        form.ask(at, f"New since the settings were saved: {listing(new)}. How should each count?")
    if rest := [quoted(row.label) for row in waiting if not row.tag]:
        form.ask(at, f"How should {listing(rest)} count? Choose below.")
    return Listing(title, rows)
