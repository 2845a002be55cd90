"""The command reference, from the commands' own help."""

import inspect
from pathlib import Path

from cyclopts import Parameter

from evenhand import cli

PAGE = Path(__file__).parent / "reference" / "commands.md"
OPENING = """\
# Command reference

Every flag, as `--help` gives it. `docs/make_reference.py` writes this page. In Python, a flag is a
keyword with underscores, and `--settings FILE.toml` can supply any of them. Exit statuses are in
[results](results.md). The scripts [`four-fifths`](logs.md#the-four-fifths-script) and
[`cohort-snapshot`](../guides/snapshot.md) are described elsewhere.
"""


def commands(app, words=()):
    for name in app if not words else sorted(app):
        if not name.startswith("-"):
            inner = app[name]
            if inner.default_command is not None:
                yield " ".join([*words, name]), inner
            yield from commands(inner, [*words, name])


def flags(app):
    """The rows of a command's table, by the heading under which its help shows them."""
    groups = {}
    plain = Parameter(negative=())
    for argument in app.assemble_argument_collection(default_parameter=plain, parse_docstring=True):
        if argument.show and not argument.children:
            names = ", ".join(f"`{name}`" for name in argument.names)
            choices = argument.get_choices() or ()
            default = argument.field_info.default
            notes = [" ".join((argument.parameter.help or "").split())]
            if choices:
                notes.append(f"One of: {', '.join(f'`{choice}`' for choice in choices)}.")
            if type(default) in (str, int, float) and default != "":
                notes.append(f"Default: `{default}`.")
            row = f"| {names} | {' '.join(notes).strip().replace('|', chr(92) + '|')} |"
            groups.setdefault(argument.parameter.group[0].name, []).append(row)
    return groups


def table(rows):
    return "\n".join(["| Flag | Meaning |", "|---|---|", *rows])


def render():
    found = {name: (app, flags(app)) for name, app in commands(cli.build())}
    shared = {name: found["run"][1][name] for name in ("Output", "System under test", "Calls")}
    parts = [OPENING.rstrip()]
    for name, rows in shared.items():
        parts += [f"## {name}", table(rows)]
    for name, (app, groups) in found.items():
        rows = [row for group in groups.values() for row in group]
        taken = [title for title, common in shared.items() if set(common) <= set(rows)]
        own = [row for row in rows if not any(row in shared[title] for title in taken)]
        links = ", ".join(f"[{t.lower()}](#{t.lower().replace(' ', '-')})" for t in taken)
        summary = inspect.cleandoc(app.help or "").split("\n\n")[0].replace("\n", " ")
        parts += [f"## `evenhand {name}`", summary + (f" Shared flags: {links}." if taken else "")]
        parts += [table(own)] if own else []
    return "\n\n".join(parts) + "\n"
