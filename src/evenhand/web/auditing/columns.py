"""Within a job: the lists in which columns are given their roles, and files their keys."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import polars as pl

from evenhand.audits.impact.log import Notes, roles
from evenhand.audits.impact.log.outcomes import Funnel, find_funnel
from evenhand.audits.impact.options import AuditOptions
from evenhand.errors import InputError
from evenhand.inputs.opening import open_joined
from evenhand.inputs.options import ExportOptions
from evenhand.inputs.table import Table, column_key
from evenhand.phrases import listing, printable, quoted
from evenhand.vocabulary.columns import column_role, names_a_stratum
from evenhand.web.auditing.form import Control, Form, Given, Listing, label_of, note

_SEVERAL = ("group", "by")
_SINGLE = ("selected", "id", "score", "amount", "stages", "count", "applicants", "rate")
_GUESSED = ("selected", "score", "count", "applicants", "rate")
_MOST_SAMPLES = 4


def choose_roles(given: Given, form: Form, table: Table) -> Funnel | None:
    """List the columns and set the options of their roles. Returns the settings file's funnel."""
    guessed, funnel, doubt = _guessed(given, form, table)
    chosen = guessed | {
        name: given.answer("role", name)
        for name in table.columns
        if ("role", name) in given.answers
    }
    steps = sum(role.isdigit() for role in chosen.values())
    choices = {"": "Not used"} | {r: label_of(r) for r in ("selected", *_SEVERAL, *_SINGLE)}
    choices |= {str(at): f"Decision at stage {at}" for at in range(1, max(steps + 1, 3) + 1)}
    choices |= {role: f"Decision at stage {role}" for role in chosen.values() if role.isdigit()}
    if "applicants" in chosen.values():
        choices["selected"] = "Number selected"
    samples = _samples(table)
    if "by" not in chosen.values():
        form.pooled = [c for c in table.columns if names_a_stratum(c) and not chosen.get(c)]
    hints = dict.fromkeys(form.pooled, "Choose “Job or site” to compare people within each.")
    rows = [
        Control(
            ("role", c),
            c,
            chosen.get(c, ""),
            choices,
            hint=hints.get(c, ""),
            about=samples.get(c, ""),
        )
        for c in table.columns
    ]
    form.lists["roles"] = [Listing("", rows)]
    taken = {role: [name for name in chosen if chosen[name] == role] for role in choices if role}
    for role, names in taken.items():
        if names and role in (*_SEVERAL, *_SINGLE):
            form.options[role] = names if role in (*_SEVERAL, "stages") else names[0]
        if len(names) > 1 and role not in _SEVERAL:
            both = listing(map(quoted, names))
            form.ask("roles", f"Only one column can be “{choices[role]}”. Now {both} are.")
    if steps:
        if steps == 1 or taken["stages"] or taken["selected"]:
            raise InputError(
                "To follow stages, mark two or more columns as the decision at a stage, and none "
                "as “Decision” or “Furthest stage reached”."
            )
        ordered = sorted(filter(str.isdigit, taken), key=int)
        form.options["stages"] = [name for step in ordered for name in taken[step]]
    if not {"selected", "score", "rate", "amount", "stages"} & form.options.keys():
        # Whether the outcome is a bad one is asked with its labels.
        why = note(str(doubt)).text if doubt and "adverse" not in doubt.options else ""
        form.ask("roles", f"{why} Which column holds the decision, or a score?".strip())
    if not {"group", "synthetic_groups"} & form.options.keys():
        form.ask("roles", "Which columns hold groups such as sex or race? Mark each as “Group”.")
    return funnel


def explain_roles(form: Form, read: roles.Roles) -> None:
    """Say what the audit makes of columns that were given no role."""
    status = read.funnel.status if read.funnel else None
    optional = [*read.features, read.label, read.counterfactual, read.clustered_by]
    optional += [*form.options.get("adjust_for", ()), form.options.get("date"), *form.left_out]
    said: list[tuple[Sequence[str | None], str]] = [
        (read.columns(), "Still read, because of its name."),
        (optional, "Used in the step Comparison."),
        (read.further, "Read together with the first such column."),
        ([read.likely_id], "Choose “Person’s ID” to count each person once."),
        ([read.prospect], "Prospects are left out."),
        ([status], "Says who withdrew or is still waiting."),
    ]
    hints = {name: hint for names, hint in said for name in names}
    rows = form.lists["roles"][0].rows
    rows[:] = [
        row if row.value else row._replace(hint=hints.get(row.label, row.hint)) for row in rows
    ]


def choose_keys(given: Given, form: Form, log: Table, options: ExportOptions) -> bool:
    """List the keys of each joined file and set `on`. Returns whether each file has one."""
    files, stored = form.options["join"], given.settings.get("on") or []
    keys, form.lists["on"], whole = [], [], True
    for at, file in enumerate(files):
        other = open_joined(file, log, options, roles.header_words(AuditOptions()))
        entries = stored if len(files) == 1 else stored[at % (len(stored) or 1) :][:1]
        pairs = [entry.partition("=")[::2] for entry in entries] or [(_shared(log, other), "")]
        pairs += [("", "")] if len(files) == len(pairs) == 1 else []
        for part, (own, theirs) in enumerate(pairs):
            fields = []
            for side, (table, name) in enumerate(((log, own), (other, theirs or own))):
                key = ("key", file, str(part), str(side))
                guess = next((c for c in table.columns if column_key(c) == column_key(name)), "")
                choices = {"": "None" if part else "Choose…"}
                choices |= {c: f"{c} ({text})" for c, text in _samples(table, most=2).items()}
                value = given.answer(*key, default=guess)
                label = f"{'Second column' if part else 'Column'} in {table.name}"
                label += ", other sheet" if side and other.name == log.name else ""
                fields.append(Control(key, label, value if value in choices else "", choices))
            form.lists["on"].append(Listing("" if part else other.name, [], fields))
            own, theirs = (one.value for one in fields)
            if own and theirs:
                keys.append(own if own == theirs else f"{own}={theirs}")
            elif own or theirs or not part:
                whole = False
                form.ask("on", "Which columns identify the same person in both files?")
    form.options["on"] = keys
    return whole


def _shared(log: Table, other: Table) -> str:
    """The one name, or the one id, that both have. Values are no guide: row numbers match too."""
    shared = [c for c in log.columns if column_key(c) in map(column_key, other.columns)]
    likely = [name for name in shared if column_role(name) == "id"] or shared
    return likely[0] if len(likely) == 1 else ""


def _guessed(
    given: Given, form: Form, table: Table
) -> tuple[dict[str, str], Funnel | None, InputError | None]:
    """Each column's role by the settings file, else as the command would guess, or why not."""
    found: dict[str, str] = {}
    absent: list[str] = []
    stored, funnel, doubt = given.settings, None, None
    for role in (*_SEVERAL, *_SINGLE):
        names = stored.get(role) or []
        try:
            if role == "stages" and names:
                selected = next((name for name in found if found[name] == "selected"), None)
                funnel = find_funnel(table, names, selected)
                steps = {name: str(at) for at, name in enumerate(funnel.stages, start=1)}
                found |= {funnel.stage_column: role} if funnel.stage_column else steps
                continue
        except InputError:
            absent += names
            continue
        for name in [names] if isinstance(names, str) else names:
            try:
                found[table.column(name, "")] = role
            except InputError:
                absent.append(name)
    if absent:
        said = f"The settings file names {listing(map(quoted, absent))}, which this export lacks."
        form.confirm(given, "roles", said, "I have checked the columns below")
    if "group" not in found.values() and not stored.get("synthetic_groups"):
        with suppress(InputError):
            found |= {name: "group" for name in roles.usual_groups(table) if name not in found}
    # A score does not stand in for the decisions that a settings file sorts.
    held = set(found.values()) - ({"score"} if stored.get("selected_values") else set())
    if not {*_GUESSED, "amount", "stages", "1"} & held:
        groups = [name for name in found if found[name] == "group"]
        hints = {name: stored.get(name) for name in ("adverse", "cutoff", "top_frac")}
        try:
            options = AuditOptions.resolve(
                {**hints, "group": groups, "synthetic_groups": not groups}
            )
            read = roles.choose_roles(table, options, Notes())
            found = {name: r for r in _GUESSED if (name := getattr(read, r))} | found
        except InputError as error:
            doubt = error
    return found, funnel, doubt


def _samples(table: Table, most: int = _MOST_SAMPLES) -> Mapping[str, str]:
    def shown(texts: pl.Series) -> str:
        distinct: Sequence[str] = (
            texts.rename("")
            .str.strip_suffix(" 00:00:00")
            .drop_nulls()
            .unique(maintain_order=True)
            .to_list()
        )
        values = [
            printable(text if len(text) <= 40 else f"{text[:40]}…") for text in distinct[:most]
        ]
        return " · ".join([*values, *(["…"] if len(distinct) > most else [])]) or "blank"

    return {texts.name: shown(texts) for texts in table.head(table.columns)}
