"""All that a release promises to keep: its names, arguments, flags and JSON keys.

At a release, record them: `uv run --group dev python -m tests.compatibility.surface`.
"""

import inspect
from collections import defaultdict
from importlib import import_module
from pathlib import Path

from cyclopts import Parameter

from docs.make_commands import commands
from docs.make_reference import PACKAGES, outputs
from evenhand import cli

RECORD = Path(__file__).parents[1] / "formats" / "public.txt"
_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def current():
    found = defaultdict(set)
    for place, name in (*_python(), *_flags(), *_json()):
        found[place].add(name)
    return found


def recorded():
    lines = RECORD.read_text(encoding="utf-8").splitlines()
    return {place: set(names.split()) for place, names in (line.split(": ") for line in lines)}


def _python():
    for package in map(import_module, PACKAGES):
        for name in package.__all__:
            yield package.__name__, name
            value = getattr(package, name)
            if not (inspect.isclass(value) and issubclass(value, Exception)):
                for parameter in inspect.signature(value).parameters.values():
                    if parameter.kind in _NAMED:
                        yield f"{package.__name__}.{name}()", parameter.name


def _flags():
    apps = {f"evenhand {name}": app for name, app in commands(cli.build())}
    apps |= {name: cli.script(name) for name in ("four-fifths", "cohort-snapshot")}
    for command, app in apps.items():
        for argument in app.assemble_argument_collection(default_parameter=Parameter(negative=())):
            if not argument.children:
                yield from ((command, name) for name in argument.names if name.startswith("-"))


def _json():
    for kind, model in outputs().items():
        schema = model.model_json_schema(mode="serialization")
        yield from _keys(schema, schema.get("$defs", {}), f"JSON of {kind} ")


def _keys(schema, shared, path):
    if "$ref" in schema:
        shared = dict(shared)  # A record that holds its own kind is listed once.
        schema = shared.pop(schema["$ref"].rpartition("/")[2], {})
    for key, inner in schema.get("properties", {}).items():
        yield path.strip(), key
        yield from _keys(inner, shared, f"{path}.{key}")
    within = [*schema.get("anyOf", ()), schema.get("items"), schema.get("additionalProperties")]
    for inner in within:
        if isinstance(inner, dict):
            yield from _keys(inner, shared, path)


if __name__ == "__main__":
    lines = (f"{place}: {' '.join(sorted(names))}\n" for place, names in sorted(current().items()))
    RECORD.write_text("".join(lines), encoding="utf-8")
