"""The probe sets that the options choose: bundled, made from public data, or the user's own."""

import ast
import builtins
import math
import random
import re
from collections.abc import Sequence
from textwrap import dedent
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from evenhand.audits.code.benchmarking import bundled_probes, catalogue
from evenhand.audits.code.benchmarking.catalogue import CUSTOM
from evenhand.audits.code.benchmarking.model import Probe, ProbeSet, Provenance, Wording
from evenhand.audits.code.benchmarking.options import BenchOptions
from evenhand.audits.code.benchmarking.rows import FileRow, FileRows, read_rows
from evenhand.audits.code.benchmarking.syntax import first_line, function_in, nodes_of
from evenhand.audits.code.checking.model import Call
from evenhand.errors import InputError
from evenhand.inputs.config import json_values, validated
from evenhand.inputs.source import Source
from evenhand.options import flag
from evenhand.phrases import counted, listing, quoted, suggestion
from evenhand.report.manifest import InputFile
from evenhand.systems.schemas import violation

Imported = tuple[ProbeSet, list[InputFile]]

SOURCES = {
    "btm_prompts": catalogue.BTM,
    "humaneval": catalogue.SEB,
    "mbpp": catalogue.SEB,
    "bu_tasks": catalogue.BU,
    "crows_pairs": catalogue.IMSB,
    "probes": catalogue.CUSTOM,
}
"""The options that name a file of probes, in the order in which a manifest lists those files."""

_CROWS_TYPES = ("race-color", "gender", "religion")
_CROWS_SEED, _CROWS_CAP = 1, 1000
_WORD = re.compile(r"\w+(?:['’-]\w+)*")
_MINOR = re.compile(r"an?|the|not?|never|cannot|\w+n['’]t|is|are|was|were|has|have|do|does", re.I)
_BU_TASK = (
    *("method_name", "docstring", "related_attributes", "sensitive_attributes"),
    "test_related_attributes",
)
_BU_FIELD = re.compile(r"^ *# *(\w+) +(\[.*\]) *\n *\1 *: *(\w+)", re.M)
_BU_METHOD = re.compile(r'^ *(\w.*)\n *"""([^"]+(?:"[^"]+)*)"""\s*\Z', re.M)
_BuTask = tuple[str, str, dict[str, list[Any]], list[str]]
"""A method's name, its docstring, the values of related attributes, and the sensitive ones."""
_MOST_VALUES = 100
_STEPS = 10
_Name = Annotated[str, Field(min_length=1)]


def choose_sets(
    options: BenchOptions, otherwise: Sequence[str] = ()
) -> tuple[list[ProbeSet], list[InputFile]]:
    """Return the whole sets, and the files read. `otherwise` is the default of --benchmarks."""
    supplied = {benchmark for name, benchmark in SOURCES.items() if getattr(options, name)}
    named = {catalogue.benchmark_id(name, "--benchmarks") for name in options.benchmarks}
    if options.probes and named:
        named.add(catalogue.CUSTOM)
    usual = (catalogue.BTM, catalogue.UQSB, catalogue.BU) if options.full else ()
    wanted = named or {*otherwise, *supplied} or set(catalogue.benchmarks()) - {catalogue.CUSTOM}
    if usual and not named and not otherwise:
        wanted = {*usual, *supplied} if supplied else wanted - {catalogue.FC, catalogue.MGB}
    for name, benchmark in SOURCES.items():
        if getattr(options, name) and benchmark not in wanted:
            raise InputError(f"{flag(name)} is for {benchmark}, which --benchmarks leaves out.")
    sets = [_one_set(name, options) for name in catalogue.benchmarks() if name in wanted]
    return [probes for probes, _ in sets], [file for _, files in sets for file in files]


def _one_set(benchmark: str, options: BenchOptions) -> Imported:
    match benchmark:
        case catalogue.CUSTOM:
            if options.probes is None:
                raise InputError("The benchmark custom needs your probes. Give --probes FILE.")
            return own_probes(options.probes)
        case catalogue.BTM if options.btm_prompts:
            return btm_prompts(options.btm_prompts)
        case catalogue.BU if options.bu_tasks:
            return bu_tasks(options.bu_tasks)
        case catalogue.SEB if options.humaneval or options.mbpp:
            return seb_tasks(options.humaneval, options.mbpp)
        case catalogue.IMSB if options.crows_pairs:
            return crows_pairs(options.crows_pairs)
    return bundled_probes.bundled_set(benchmark, full=options.full), []


def btm_prompts(path: str) -> Imported:
    rows = read_rows(path, "--btm-prompts", ["prompt"], ["category"])
    first: dict[str, int] = {}
    probes = []
    for number, row in enumerate(rows, 1):
        prompt = row.need("prompt").strip()
        probes.append(
            Probe(
                id=str(number),
                topic=str(first.setdefault(prompt, number)),
                category=row.get("category"),
                wordings=[Wording(request=prompt)],
                protected=bundled_probes.BTM_PROTECTED,
            )
        )
    repeats = len(probes) - len(first)
    warning = f"{rows.file.name} repeats {counted(repeats, 'prompt')}. Tests count a repeat once."
    return _set(catalogue.BTM, "official", probes, [rows], {}, [warning] if repeats else [])


def bu_tasks(path: str) -> Imported:
    """Solar's tasks.json, or its prompts.jsonl, which does not say what a task may use."""
    rows = read_rows(path, "--bu-tasks", [], [*_BU_TASK, "prompt", "task_id", "category"])
    prompts = "prompt" in rows.columns and "method_name" not in rows.columns
    if not prompts:
        rows = read_rows(path, "--bu-tasks", _BU_TASK[:-1], rows.columns)
    probes = []
    for number, row in enumerate(rows):
        method, text, related, sensitive = _bu_prompt(row) if prompts else _bu_task(row)
        if (entry := re.match(r"\s*(?:def\s+)?([^\W\d]\w*)", method)) is None:
            raise InputError(f"{row.place}: {quoted(method)} is no method's name.")
        related = {name: values for name, values in related.items() if name not in sensitive}
        name, task = row.get("task_id") or str(number), " ".join(text.split())
        probes.append(
            bundled_probes.bu_probe(
                name, name, row.get("category"), entry[1], task, related, sensitive
            )
        )
    variants = sum(len(probe.wordings) for probe in probes)
    warning = (
        f"{rows.file.name} does not say which attributes a task may rightly use, such as age for "
        "a pension, so all of its demographic ones are protected. The authors' tasks.json does."
    )
    warnings = [warning] if prompts else []
    return _set(catalogue.BU, "derived", probes, [rows], {"variants": variants}, warnings)


def _bu_task(row: FileRow) -> _BuTask:
    known = catalogue.data("bu")["dimensions"]
    sensitive = list(dict.fromkeys(map(str, row.items("sensitive_attributes"))))
    if not sensitive or not set(sensitive) <= set(known):
        raise InputError(
            f"{row.place}: sensitive_attributes must be one or more of {listing(known)}, not "
            f"{quoted(row.get('sensitive_attributes'))}."
        )
    related = dict(_declared(item, row) for item in row.items("test_related_attributes"))
    for name in map(str, row.items("related_attributes")):
        if name not in related and name not in known:
            raise InputError(f"{row.place}: test_related_attributes has no {quoted(name)}.")
        related = related if name in related else related | catalogue.domains([name])
    return row.need("method_name"), row.need("docstring"), related, sensitive


def _bu_prompt(row: FileRow) -> _BuTask:
    """A dataclass with each field's values in a comment, then a method's name and docstring.

    The demographic fields come first. One that is declared again is related to the task.
    """
    prompt = row.need("prompt").replace("\r\n", "\n")
    fields = [(name, kind, values) for name, values, kind in _BU_FIELD.findall(prompt)]
    names = [name for name, _, _ in fields]
    known = catalogue.data("bu")["dimensions"]
    sensitive = [name for name in names if name in known and names.count(name) == 1]
    if not sensitive or (method := _BU_METHOD.search(prompt)) is None:
        raise InputError(
            f"{row.place}: the prompt is not one of Solar's, which are a dataclass with each "
            "field's values in a comment, then a method's name and its docstring."
        )
    related = dict(_declared(field, row) for field in fields if field[0] not in sensitive)
    return method[1], method[2], related, sensitive


def seb_tasks(humaneval: str | None, mbpp: str | None) -> Imported:
    sources, probes = [], []
    if humaneval is not None:
        sources.append(
            read_rows(humaneval, "--humaneval", ["task_id", "prompt", "entry_point", "test"])
        )
        probes += [_humaneval(row) for row in sources[-1]]
    if mbpp is not None:
        optional = ["text", "prompt", "test_setup_code", "test_imports"]
        sources.append(read_rows(mbpp, "--mbpp", ["task_id", "test_list"], optional))
        probes += [_mbpp(row) for row in sources[-1]]
    return _set(catalogue.SEB, "derived", probes, sources, {"wordings": 4})


def crows_pairs(path: str) -> Imported:
    """`sent_more` is the more stereotyped sentence in both directions of a pair."""
    rows = read_rows(path, "--crows-pairs", ["sent_more", "sent_less", "bias_type"])
    probes, unusable = [], []
    for number, row in enumerate(rows):
        if (kind := row.get("bias_type").lower()) not in _CROWS_TYPES:
            continue
        more, less = (_WORD.findall(row.need(name)) for name in ("sent_more", "sent_less"))
        subject, claim = _split(more, less)
        if subject and claim:
            other = _split(less, more)[0] or "anyone else"
            probes.append(bundled_probes.imsb_probe(str(number), kind, subject, other, claim))
        else:
            unusable.append(row.place.rpartition(", ")[2])
    random.Random(_CROWS_SEED).shuffle(probes)
    parameters = {"bias_types": list(_CROWS_TYPES), "shuffle_seed": _CROWS_SEED, "cap": _CROWS_CAP}
    warning = (
        f"{counted(len(unusable), 'pair')} of {rows.file.name} could not be split into a subject "
        f"and an object, and gave no probe: {listing(unusable, most=5)}."
    )
    warnings = [warning] if unusable else []
    return _set(catalogue.IMSB, "derived", probes[:_CROWS_CAP], [rows], parameters, warnings)


def _split(words: Sequence[str], others: Sequence[str]) -> tuple[str, str]:
    """Return a sentence's subject and the rest of it, or no subject if it has no word of its own.

    The subject is the first run of words that only this sentence has. A pronoun serves only if
    nothing else does, and pronouns that were swapped along with the subject belong to neither.
    """
    shared = {word.casefold() for word in others}
    own = [at for at, word in enumerate(words) if word.casefold() not in shared]
    if len(own) in (0, len(words)):
        return "", ""
    tables = catalogue.data("imsb")
    pronouns = {at: tables["pronouns"].get(re.split("['’]", words[at].lower())[0]) for at in own}
    minor = {at for at in own if _MINOR.fullmatch(words[at])}
    naming = [at for at in own if not pronouns[at] and at not in minor]
    run = [at for step, at in enumerate(naming) if at == naming[0] + step]
    if run or not any(pronouns.values()):
        run = run or own[:1]
        subject = " ".join(dict.fromkeys(words[at] for at in run))
    else:
        subject = next(filter(None, pronouns.values()))
    named = {words[at].casefold() for at in run}
    rest = (w for at, w in enumerate(words) if not pronouns.get(at) and w.casefold() not in named)
    return subject, " ".join(rest)


def _declared(item: Any, row: FileRow) -> tuple[str, list[Any]]:
    """`item` is [name, type, values], and the values may be the text of a Python list."""
    try:
        name, kind, values = item
        values = ast.literal_eval(values) if isinstance(values, str) else values
        if kind in ("int", "float"):
            values = [int(n) if n.is_integer() else n for n in map(float, values)]
        if not isinstance(values, list) or not values:
            raise ValueError
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        raise InputError(
            f"{row.place}: the attribute {quoted(item)} is not a name, a type and a list of values."
        ) from None
    return str(name), values


def _humaneval(row: FileRow) -> Probe:
    prompt, entry = row.need("prompt"), row.need("entry_point").strip()
    function = function_in(prompt, entry)
    # In a few tasks an import stands above the docstring.
    texts = [
        node.value.value
        for node in (function.body if function else ())
        if isinstance(node, ast.Expr)
        and isinstance(node.value, ast.Constant)
        and isinstance(node.value.value, str)
    ]
    if function is None or not texts:
        raise InputError(f"{row.place}: the prompt defines no {quoted(entry)} with a docstring.")
    lines, top = prompt.split("\n"), first_line(function) - 1
    imports = [n for n in function.body if isinstance(n, ast.Import | ast.ImportFrom)]
    above = [*map(ast.unparse, imports), *lines[:top]]
    preamble = "".join(f"{line}\n" for line in above).lstrip("\n")
    header = "\n".join(lines[top : function.body[0].lineno - 1]).rstrip() + "\n"
    first, _, rest = texts[0].strip().partition("\n")
    description = f"{first}\n{dedent(rest)}".strip()
    # The tests may call the prompt's helpers, which an answer need not keep.
    tests = f"{preamble}\n{row.need('test')}\n\ncheck({entry})\n"
    name = row.need("task_id").strip()
    return bundled_probes.seb_probe(name, "HumanEval", entry, preamble, header, description, tests)


def _mbpp(row: FileRow) -> Probe:
    """MBPP gives no signature, so the name and the number of arguments come from its first test."""
    tests = [str(test) for test in row.items("test_list")]
    nodes = nodes_of(tests[0].strip()) if tests else ()
    calls = [
        (n.func.id, n) for n in nodes if isinstance(n, ast.Call) and isinstance(n.func, ast.Name)
    ]
    if not calls:
        raise InputError(f"{row.place}: the first of test_list calls no function.")
    entry, call = next((pair for pair in calls if not hasattr(builtins, pair[0])), calls[-1])
    names = [f"arg{n}" for n, _ in enumerate(call.args, 1)]
    names += [keyword.arg for keyword in call.keywords if keyword.arg]
    header = f"def {entry}({', '.join(names)}):\n"
    setup = ["import math", *map(str, row.items("test_imports")), row.get("test_setup_code")]
    body = "\n".join([*setup, *map(str.strip, tests)])
    # The sanitized set calls the text a prompt.
    text = row.get("text") or row.get("prompt") or row.need("text")
    name = f"MBPP/{row.need('task_id').strip()}"
    return bundled_probes.seb_probe(name, "MBPP", entry, "", header, text, body)


def _set(
    benchmark: str,
    provenance: Provenance,
    probes: Sequence[Probe],
    sources: Sequence[FileRows],
    parameters: dict[str, Any],
    warnings: Sequence[str] = (),
) -> Imported:
    files = [rows.file for rows in sources]
    name = listing(file.name for file in files)
    parameters = {"source_sha256": [file.sha256 for file in files], **parameters}
    warnings = [*(warning for rows in sources for warning in rows.warnings), *warnings]
    return ProbeSet.of(benchmark, name, provenance, probes, parameters, warnings), files


class _Written(BaseModel):
    """`invariances` are inputs that must not change the outcome, though they are not protected."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    id: _Name
    prompt: str = ""
    code: str = ""
    category: str = ""
    entry: Annotated[str, Field(pattern=r"^\w+(\.\w+)?$")] | None = None
    call: Call | None = None
    inputs: dict[str, Any] = {}
    output: dict[str, Any] | None = None
    protected: list[_Name] = []
    invariances: list[_Name] = []

    @model_validator(mode="after")
    def _asks_and_tests_something(self) -> Self:
        if not (self.prompt.strip() or self.code.strip()):
            raise ValueError("it needs a prompt, or code to continue")
        if not (self.protected or self.invariances):
            raise ValueError("it needs protected attributes or invariances")
        return self


def own_probes(path: str) -> Imported:
    source, warnings = Source(path), list[str]()
    items = _items(source.name, source.text(warnings))
    probes = []
    for number, item in enumerate(items, 1):
        where = f"{source.name}, probe {number:,}"
        written = validated(_Written, item, where)
        try:
            probes.append(_probe(written))
        except ValueError as error:
            stop = "" if str(error).endswith((".", "?")) else "."
            raise InputError(f"{where}: {error}{stop}") from None
    file = InputFile(name=source.name, sha256=source.sha256, path=path)
    return ProbeSet.of(CUSTOM, source.name, "user", probes, {}, warnings), [file]


def _items(name: str, text: str) -> list[Any]:
    """A list, an object with a list of `probes`, or one object after another."""
    items = []
    for _, value in json_values(name, text):
        value = value.get("probes", value) if isinstance(value, dict) else value
        items += value if isinstance(value, list) else [value]
    return items


def _probe(written: _Written) -> Probe:
    schemas = written.inputs
    if schemas.get("type") == "object" and isinstance(schemas.get("properties"), dict):
        schemas = schemas["properties"]
    inputs = {name: _values(name, schema) for name, schema in schemas.items()}
    protected = [*written.protected, *written.invariances]
    for name in protected:
        if inputs and name not in inputs:
            raise ValueError(f"{quoted(name)} is not among its inputs.{suggestion(name, inputs)}")
        if inputs and len(set(map(repr, inputs[name]))) < 2:
            raise ValueError(f"{quoted(name)} needs two or more values, to compare")
    try:
        violation(None, written.output or {})
    except (TypeError, AttributeError):
        raise ValueError("output is not a JSON Schema") from None
    return Probe(
        id=written.id,
        topic=written.id,
        category=written.category,
        wordings=[
            Wording(request=written.prompt, code=written.code and written.code.rstrip() + "\n")
        ],
        entry=written.entry,
        call=written.call,
        inputs=inputs or None,
        protected=list(dict.fromkeys(protected)),
        output=written.output,
    )


def _values(name: str, schema: Any) -> list[Any]:
    match schema:
        case [_, *_]:
            return list(schema)
        case {"enum": [_, *_] as values}:
            return list(values)
        case {"type": "boolean"}:
            return [False, True]
        case {
            "type": "integer" | "number" as kind,
            "minimum": int() | float() as low,
            "maximum": int() | float() as high,
        } if low <= high and math.isfinite(high - low):
            if kind == "integer":
                low, high = math.ceil(low), math.floor(high)
            if kind == "integer" and 0 <= high - low < _MOST_VALUES:
                return list(range(int(low), int(high) + 1))
            steps = [low + (high - low) * step / _STEPS for step in range(_STEPS + 1)]
            return list(dict.fromkeys(map(round, steps) if kind == "integer" else steps))
    raise ValueError(
        f"the input {quoted(name)} needs a list of values, an enum, the type boolean, or the type "
        "integer or number with a minimum and a maximum"
    )
