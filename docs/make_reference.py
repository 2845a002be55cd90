"""Write the reference pages for Python and for JSON, from signatures, records and docstrings."""

import dataclasses
import inspect
import re
import types
import typing
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from textwrap import fill

from docstring_parser import DocstringStyle, parse
from numpy.typing import ArrayLike
from pydantic import BaseModel

from docs import make_commands
from evenhand import audits
from evenhand.assurance.demo.model import DemoSummary
from evenhand.assurance.verify import Verification
from evenhand.report.result import Result
from evenhand.trials.dry_run import Preview

FOLDER = Path(__file__).with_name("reference")
PACKAGES = [
    *("evenhand", "evenhand.stats", "evenhand.systems"),
    *(f"evenhand.audits.{found.name}" for found in iter_modules(audits.__path__)),
    *("evenhand.assurance.calibration", "evenhand.assurance.demo"),
]
"""The packages whose `__all__` is public."""
WRITTEN = "`python -m docs.make_reference` writes this page from the source."
_PLAIN = {str: "text", int: "integer", float: "number", bool: "boolean", type(None): "null"}


def outputs():
    """The record of everything that `--json` prints, by kind."""
    models = {kind: audits.audit_of(kind).result for kind in audits.KINDS}
    return models | {"--dry-run": Preview, "demo": DemoSummary, "verify": Verification}


def pages():
    """The text of each generated page, by path."""
    return {make_commands.PAGE: make_commands.render(), FOLDER / "python.md": _python(), **_json()}


def _python():
    parts = [
        "# Python reference",
        "Every public name. A command's function takes [its flags](commands.md) as keywords, with "
        f"underscores, and returns [a result](results.md). {WRITTEN}",
    ]
    seen = []
    for package in map(import_module, PACKAGES):
        parts.append(f"## `{package.__name__}`")
        for name in package.__all__:
            if (value := getattr(package, name)) not in seen:
                seen.append(value)
                parts += [f"### `{name}`", *_described(name, value)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _described(name, value):
    if inspect.isclass(value) and issubclass(value, Result) and value is not Result:
        kinds = [kind for kind, model in outputs().items() if model is value]
        links = ", ".join(f"[`{kind}`](json/{_page(value)}.md#{kind})" for kind in kinds)
        return [f"A `Result`, whose attributes are the JSON keys of {links}."]
    doc = _docstring(value)
    notes = [f"- {_term(*one.args)}: {_line(one.description)}" for one in doc.meta]
    members = vars(value).items() if inspect.isclass(value) else ()
    for member, method in members:
        if member[0] != "_" and inspect.isfunction(method) and member in _METHODS.get(name, ()):
            notes.append(
                f"- `{_signature(member, method)}`: {_line(_docstring(method).description)}"
            )
    is_error = inspect.isclass(value) and issubclass(value, Exception)
    shown = not (is_error and "__init__" not in vars(value)) and value is not Result
    call = shown and fill(_signature(name, value), 100, subsequent_indent="    ")
    return [call and f"```text\n{call}\n```", _prose(doc), "\n".join(notes)]


_METHODS = {"Result": ("to_dict", "to_frame", "save"), "System": ("respond", "describe", "close")}


def _term(section, *names):
    name = names[0] if names else ""
    return {"returns": "Returns", "raises": f"Raises `{name}`"}.get(section, f"`{name}`")


def _signature(name, value):
    signature = inspect.signature(value)
    given = [parameter for parameter in signature.parameters.values() if parameter.name != "self"]
    text = re.sub(r"(\*\*\w+): \*<.*?>", r"\1", str(signature.replace(parameters=given)))
    text = text.replace(inspect.formatannotation(ArrayLike), "ArrayLike")
    text = re.sub(r"Union\[numpy\._typing.*?\]\], NoneType\]", "ArrayLike | None", text)
    text = re.sub(r"\b[a-z_][\w.]*\.(?=[A-Za-z])|ForwardRef| at 0x\w+", "", text)
    return name + re.sub(r"(: |-> )'([^']+)'", r"\1\2", text).removesuffix(" -> None")


def _json():
    """A page for each audit's package. A record is described once, where it is first met."""
    homes, parts = {}, defaultdict(list)

    def link(record, path, page):
        if record not in homes:
            is_shared = _page(record) == "shared"
            describe(record, *((_words(record), "shared") if is_shared else (f"`{path}`", page)))
        title, home = homes[record]
        anchor = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
        return f"[{title}]({'' if home == page else f'{home}.md'}#{anchor})"

    def describe(record, title, page):
        homes[record] = title, page
        parts[page].append(section := [f"## {title}"])
        # What it inherits from its own package is listed with it.
        bases = [one for one in record.__mro__[1:] if _fields(one)]
        base = next((one for one in bases if _page(one) == "shared" or one in homes), None)
        own = [record, *bases[: bases.index(base) if base else None]]
        meanings = {
            name.strip(): _line(one.description)
            for owner in reversed(own)
            for one in _docstring(owner).params
            for name in one.arg_name.split(",")
        }
        above, inherited = base and link(base, "", page), _fields(base)
        rows, others = [], defaultdict(list)
        for key, annotation in _fields(record).items():
            if key in meanings or (annotation != inherited.get(key) and key != "kind"):
                kind = _type(annotation, partial(link, path=f"{title.strip('`')}.{key}", page=page))
                if key in meanings or "](" in kind:
                    rows.append(f"| `{key}` | {kind} | {meanings.get(key, '')} |")
                else:
                    others[kind].append(f"`{key}`")
        section += [
            *(_prose(_docstring(owner)) for owner in own),
            above and f"It has the keys of {above}.",
            rows and "\n".join(["| Key | Type | Meaning |", "|---|---|---|", *rows]),
            "\n".join(f"- {', '.join(keys)}: {kind}" for kind, keys in others.items()),
        ]

    for kind, model in outputs().items():
        describe(model, f"`{kind}`", _page(model))
    opening = f"[Results](../results.md#json) gives the conventions. {WRITTEN}"
    return {
        FOLDER / "json" / f"{page}.md": "\n\n".join(
            [f"# JSON keys: {page}", opening, *(text for one in sections for text in one if text)]
        ).replace("`None`", "`null`")
        + "\n"
        for page, sections in parts.items()
    }


def _page(model):
    _, layer, package, *_ = model.__module__.split(".")
    return package if layer == "audits" else layer if layer == "assurance" else "shared"


def _words(record):
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", record.__name__).capitalize()


def _fields(record):
    if inspect.isclass(record) and issubclass(record, BaseModel) and record is not BaseModel:
        record.model_rebuild()
        given = {f.serialization_alias or name: f for name, f in record.model_fields.items()}
        computed = {name: f.return_type for name, f in record.model_computed_fields.items()}
        return {name: f.annotation for name, f in given.items() if not f.exclude} | computed
    return typing.get_type_hints(record) if dataclasses.is_dataclass(record) else {}


def _type(annotation, link):
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Literal:
        return ", ".join(f"`{value}`" for value in arguments)
    if origin in (typing.Union, types.UnionType):
        return " or ".join(dict.fromkeys(_type(one, link) for one in arguments))
    if origin is typing.Annotated:
        return _type(arguments[0], link)
    if origin and issubclass(origin, Mapping):
        return f"map to {_type(arguments[1], link)}"
    if origin:
        return f"list of {_type(arguments[0], link)}"
    if _fields(annotation):
        return link(annotation)
    return _PLAIN.get(annotation, "text" if "date" in str(annotation) else "any")


def _docstring(value):
    own = vars(value).get("__doc__") if inspect.isclass(value) else value.__doc__
    is_made_up = (own or "").startswith(f"{value.__name__}(")
    return parse("" if is_made_up else own or "", DocstringStyle.GOOGLE)


def _prose(doc):
    return "\n\n".join(filter(None, [doc.short_description, doc.long_description]))


def _line(text):
    return " ".join((text or "").split()).replace("|", "\\|")


if __name__ == "__main__":
    (FOLDER / "json").mkdir(exist_ok=True)
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8", newline="\n")
