"""Within a job: from what the user has given to the form, and from the form to the result."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from evenhand.audits.impact.adjusting import adjusted_options, read_adjusted
from evenhand.audits.impact.analysis.ll144 import LL144_DETAILS, missing_details, strict_options
from evenhand.audits.impact.log import Notes
from evenhand.audits.impact.log.records import read_log
from evenhand.audits.impact.log.roles import header_words, note_unused
from evenhand.audits.impact.options import AuditOptions
from evenhand.audits.impact.run import published_audit
from evenhand.errors import InputError
from evenhand.inputs.flow import WHERE, flow_of
from evenhand.inputs.holding import holding
from evenhand.inputs.opening import open_table
from evenhand.inputs.options import ExportOptions, ReadOptions
from evenhand.inputs.stacking import stackable
from evenhand.inputs.table import Table, column_key
from evenhand.options import SHARED_KEYS
from evenhand.phrases import listing, quoted
from evenhand.report.letterhead import presentation
from evenhand.report.options import ReportOptions
from evenhand.report.result import presented
from evenhand.vocabulary.columns import column_role
from evenhand.web.auditing import columns, labels
from evenhand.web.auditing.form import FIELDS, Control, Form, Given, Listing, control, note
from evenhand.web.results import Shown, shown
from evenhand.web.work import progress

_READING = (*ReadOptions.model_fields, "columns")
_USES = {
    "log": "Decisions to audit",
    "join": "More about the people",
    "both": "Two sheets to match",
}


def survey(given: Given) -> Form:
    """Read as much as the answers allow, and ask about whatever the command would stop at."""
    form = Form()
    _take_options(given, form)
    with _reading(given.folder):
        table = None
        with form.asking("files"):
            table = _open_files(given, form)
        if table is not None:
            progress("Counting the labels")
            _read_rows(given, form, table)
    rows = form.lists["roles"][0].rows if "roles" in form.lists else []
    among = {
        "column": [row.label for row in rows if row.value not in {"group", "selected"}],
        "columns": [row.label for row in rows if row.value in {"", "score"}],
    }
    for name, entry in FIELDS.items():
        if "kind" in entry and name not in form.controls:
            form.controls[name] = control(name, given.option(name), among.get(entry["kind"], ()))
    if form.options.get("standard"):
        excluded = bool(form.options.get("min_share"))
        form.missing, _ = missing_details(form.options, excluded=excluded)
    return form


def audit(folder: Path, files: Sequence[str], options: Mapping[str, Any]) -> Shown:
    """The result that the printed command gives in the folder of the files."""
    progress("Comparing the groups")
    with _reading(folder):
        audited, look = _resolved(options)
        return shown(presented(published_audit(list(files), audited), look))


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    """Files are named as the user knows them, so that the manifest does not name this folder."""
    with chdir(folder), holding(_memory(folder)):
        yield


@lru_cache(maxsize=2)
def _memory(folder: Path) -> dict[Hashable, Any]:
    return {}


def _resolved(options: Mapping[str, Any]) -> tuple[AuditOptions, ReportOptions]:
    look = {key: value for key, value in options.items() if key in SHARED_KEYS}
    rest = {key: value for key, value in options.items() if key not in look}
    return AuditOptions.resolve(rest), ReportOptions.resolve(look)


def _take_options(given: Given, form: Form) -> None:
    """Those that have a control of their own, and those of a settings file that have none."""
    own = {name: given.option(name) for name in FIELDS if "kind" in FIELDS[name]}
    options = form.options = {k: v for k, v in own.items() if v is not None and v is not False}
    others = []
    for name, value in given.settings.items():
        if name not in FIELDS and value is not False:
            kept = given.answer("other", name, default="true") == "true"
            words = f"{name.replace('_', ' ')}: {value}"
            others.append(Control(("other", name), words, kept, kind="check"))
            options |= {name: value} if kept else {}
    form.lists["others"] = [Listing("", [], others)] if others else []
    options |= {"logo": _path(given.logo)} if given.logo else {}
    dated = {"start_date", "end_date", "period"} & options.keys()
    for name in [*(() if dated else ["date"]), *(() if own["standard"] else LL144_DETAILS)]:
        options.pop(name, None)
    if dated and "date" not in options:
        form.ask("date", "Which column holds the dates?")
    for at in ("date", "audit_date", "data_explanation"):
        names = ("start_date", "end_date") if at == "date" else (at,)
        if old := [
            quoted(options[n]) for n in names if n in options and ("option", n) not in given.answers
        ]:
            said = f"The settings file gives {listing(old)}. Is that still right for this export?"
            form.confirm(given, at, said, "Yes, keep it")


def _path(name: str) -> str:
    return f"./{name}" if name.startswith(("-", "~")) else name


def _open(form: Form, names: Sequence[str], files: Sequence[str] | None = None) -> Table:
    """The table under those of the form's options that are named."""
    options = ExportOptions.resolve({name: form.options.get(name) for name in names})
    return open_table(list(files or form.files), options, known=header_words(AuditOptions()))


def _open_files(given: Given, form: Form) -> Table | None:
    """The log with its joins and no filter; `None` while a key is still to be chosen."""
    if not given.files:
        raise InputError("Add the export that holds the decisions.")
    alone = {}
    for name in given.files:
        progress(f"Reading {name}")
        with suppress(InputError):
            alone[name] = _open(form, ("encoding", "decimal"), [_path(name)])
    uses = _uses(given, form, alone)
    form.files = [_path(name) for name, use in uses.items() if use != "join"]
    if not form.files:
        raise InputError("Which file holds the decisions?")
    log = _open(form, _READING)
    if sheets := log.sheets or _open(form, _READING, form.files[:1]).sheets:
        form.controls["sheet"] = control("sheet", form.options.get("sheet"), sheets)
    if joins := [name for name, use in uses.items() if use != "log"]:
        if "both" in uses.values() and "sheet" not in form.options:
            raise InputError("The workbook has several sheets.", choices={"sheet": sheets})
        options = ExportOptions.resolve({name: form.options.get(name) for name in _READING})
        form.options["join"] = list(map(_path, joins))
        if not columns.choose_keys(given, form, log, options):
            return None
        log = _open(form, (*_READING, "join", "on"))
        key = log.column(form.options["on"][0].partition("=")[0], "--on")
        matches = flow_of(log, log.tally([key])).matches
        form.matches = {match.file: (match.matched, match.rows) for match in matches}
    if not any(map(len, log.head(log.columns))):
        raise log.no_rows()
    said = [*log.warnings, *(line for line in log.notes if " was joined on " not in line)]
    form.reading = [note(line).text for line in said]
    return log


def _uses(given: Given, form: Form, alone: Mapping[str, Table]) -> dict[str, str]:
    """What each file is. Unless told, the log is the one with an outcome, and any like it."""

    def has_outcome(table: Table) -> bool:
        named = {column_key(str(given.settings.get(role))) for role in ("selected", "score")}
        return any(
            column_role(name) in {"decision", "adverse", "score"} or column_key(name) in named
            for name in table.columns
        )

    log = max(alone.values(), key=has_outcome, default=None)
    rows = []
    for name in given.files:
        table = alone.get(name)
        guess = "join" if log and table and not stackable(log, table) else "log"
        offered = ["log", *(["join"] if len(given.files) > 1 else [])]
        if table.sheets if table else ("option", "sheet") in given.answers:
            offered.append("both")
        if offered == ["log", "both"] and given.settings.get("on"):
            guess = "both"
        use = given.answer("use", name, default=guess)
        choices = {one: _USES[one] for one in offered}
        about = listing(map(quoted, table.columns), most=5) if table else ""
        rows.append(
            Control(("use", name), name, use if use in choices else guess, choices, about=about)
        )
    form.lists["files"] = [Listing("", rows)]
    if given.settings.get("on") and all(row.value == "log" for row in rows):
        said = "The settings file matches the decisions to a second file. Add that file."
        form.confirm(given, "files", said, "Go on without it")
    return {row.label: row.value for row in rows}


def _read_rows(given: Given, form: Form, table: Table) -> None:
    with form.asking("roles"):
        funnel = columns.choose_roles(given, form, table)
        with form.asking("filters"):
            labels.sort_filters(given, form, table)
        with form.asking():
            if not any(question.at == "date" for question in form.questions):
                dates = ("date",) if {"start_date", "end_date"} & form.options.keys() else ()
                names = set(ExportOptions.model_fields) - {"date"}
                filtered = _open(form, [*names, *dates])
                filtered.tally([min(table.head(table.columns), key=lambda c: c.n_unique()).name])
                table = filtered
        with form.asking("decisions"):
            labels.sort_decisions(given, form, table, funnel)
        with form.asking("groups"):
            labels.sort_groups(given, form, table)
    with form.asking():
        options, look = _resolved(form.options)
        presentation(look, None)
        # As the command would be given them: in their own types, and with nothing empty.
        typed = options.model_dump(mode="json") | look.model_dump(mode="json")
        form.options = {name: typed[name] for name in form.options if typed[name] != []}
        if not any(q.step != "details" for q in form.questions):
            progress("Accounting for every row")
            _reconcile(given, form, options)


def _reconcile(given: Given, form: Form, options: AuditOptions) -> None:
    options, notes = strict_options(options) if options.standard else options, Notes()
    table = open_table(form.files, options, known=header_words(options))
    if options.adjust_for or options.amount:
        options = adjusted_options(table, options)
        log, _ = read_adjusted(table, options, notes)
    else:
        log = read_log(table, options, notes)
    note_unused(table, log.roles, options, notes)
    columns.explain_roles(form, log.roles)
    form.flow = [
        (
            "Kept by your filters" if step.step.startswith(WHERE) else step.step,
            step.left_out,
            step.rows,
        )
        for step in log.flow
    ]
    form.known = {name: log.flow[-1].rows - n for name, n in log.flow[-1].unknown.items()}
    said = [*notes.warnings, *(line for line in notes.assumptions if not line.startswith("But "))]
    form.warnings = list(map(note, said))
    for warning in form.warnings:
        if warning.at == "adverse" and given.option("adverse") is None:
            form.ask("adverse", "This sounds like a bad outcome. Which is it?")
            form.controls["adverse"] = control("adverse", None)._replace(value="")
