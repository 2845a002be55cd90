"""Reasons why a search that found no witness (counterexample) is inconclusive, not clean."""

import ast
import math
import re
import sys
from collections import Counter
from collections.abc import Collection
from itertools import product

from evenhand.audits.code.checking.sandboxed.fields import Point, is_number, moved
from evenhand.audits.code.checking.sandboxed.harness import stopped_by
from evenhand.audits.code.checking.sandboxed.outcomes import OPAQUE, CallOutcome, Swap, differ
from evenhand.audits.code.checking.sandboxed.outline import names_in
from evenhand.audits.code.checking.sandboxed.records import Absent
from evenhand.audits.code.checking.sandboxed.search import Search

_STEPS = 100_000
_MOST_HANDED = 8
# No zero, which code may take for a missing value.
_CODES = ((1, 2), (1, 1000), (1, 1000.5), (2, True))
_REFLECTION = {"globals", "locals", "vars", "eval", "exec", "modules", "__globals__", "__dict__"}
_REFLECTION |= {"__import__", "importlib", "inspect", "_getframe", "__main__"}


def inconclusive_reason(search: Search) -> str | None:
    """The first reason, as a sentence, not to call a function clean."""
    causes = (
        *(_loading, _failures, _swallowed, _no_outcome, _untraced, _unreached, _broken),
        *(_shifted, _unnamed, _delegated, _coded, _parsed, _documented),
    )
    return next(filter(None, (cause(search) for cause in causes)), None)


def assumption(search: Search) -> str | None:
    """What is assumed, as a sentence, in calling a function clean."""
    if _lists_its_attributes(search) and (use := _use_of_codes(search)):
        return f"{use} Its records were taken to hold only the attributes that it names."
    return None


def _loading(search: Search) -> str | None:
    """A module can change the file as it loads, so a failed import leaves no function clean.

    The exception is the standard library or a well-known package, imported by name at the top,
    that neither the function, nor one that it names, nor any class or top-level statement uses.
    """

    harness = search.harness
    if not harness.module.failures:
        return None
    libraries = harness.words.tables["libraries"].split()
    spare = _unused_definitions(
        harness.request["code"], harness.entry.name.partition(".")[0], libraries
    )
    for statement, outcome in harness.module.failures:
        if (statement.lineno, statement.col_offset) in spare and outcome.kind != "overruns":
            continue
        example = statement.lineno > harness.entry.function.lineno and not isinstance(
            statement, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef
        )
        ordinary = outcome.kind == "raises" or outcome.value == "EOFError"
        if not (example and ordinary and outcome.value != "SystemExit"):
            return f"Line {statement.lineno} {outcome}, so not all of the file was loaded."
    return None


def _failures(search: Search) -> str | None:
    for trace in search.traces.values():
        if trace.outcome.kind in {"lacks", "overruns"}:
            return f"On some inputs it {trace.outcome}."
    outcomes = [search.traces[point].outcome for point in search.sample if point in search.traces]
    raised = [outcome for outcome in outcomes if outcome.kind == "raises"]
    if len(outcomes) < len(search.sample) or not outcomes:
        return "It was too slow, or had too many inputs, for the search to finish."
    if 2 * len(raised) > len(outcomes):
        commonest = Counter(map(str, raised)).most_common(1)[0][0]
        return f"Most calls failed ({len(raised)} of a sample of {len(outcomes)}): it {commonest}."
    return None


def _swallowed(search: Search) -> str | None:
    """A handler's fallback treats everyone alike, and says nothing of the code that failed."""
    returned = [trace for trace in search.traces.values() if trace.outcome.kind == "returns"]
    for (site, kind), error in search.harness.tracer.caught.items():
        outcome, line = stopped_by(error), search.sites[site].line
        if outcome.kind != "raises" or kind is NameError or _mixes_decimals(outcome):
            return f"Line {line} hides a failure: the code above it {outcome}."
        if all(2 * site in trace.marks for trace in returned):
            return f"Line {line} hides a failure in every call: the code above it {outcome}."
    return None


def _mixes_decimals(outcome: CallOutcome) -> bool:
    """An annotation binds no caller, and with floats the same line would have run."""
    return outcome.value == "TypeError" and "Decimal" in outcome.detail


def _no_outcome(search: Search) -> str | None:
    outcomes = [trace.outcome for trace in search.traces.values()]
    if all(
        outcome.kind == "returns" and outcome.value is None and not outcome.effects
        for outcome in outcomes
    ):
        return "It never returned, printed or changed anything, so there is no outcome to compare."
    if any(outcome.kind == "returns" and outcome.value == OPAQUE for outcome in outcomes):
        return "It returns a function, which cannot be compared."
    if not any(field.name for field in search.fields):
        return "It takes no input that could be varied."
    return None


def _untraced(search: Search) -> str | None:
    """The attribute may arrive inside another input, such as a line of text."""
    harness = search.harness
    varied = {field.attribute for field in search.fields}
    stuck = {search.sites[site].line for site in search.one_way}
    for node, name in harness.untraced_among(search.marks):
        if harness.words.attribute(name) not in varied and node.lineno in stuck:
            return f"Line {node.lineno} tests {name}, and no input was found that changes it."
    own = {node for function in harness.flow.visited for node in ast.walk(function)}
    for node, name in harness.untraced_among(search.marks, reached=False):
        if harness.words.attribute(name) not in varied and node in own:
            return f"No call reached line {node.lineno}, which reads {name}."
    for name in harness.extracted:
        if harness.words.attribute(name) not in varied:
            return f"It uses {name}, and no input was found that holds that alone."
    return None


def _parsed(search: Search) -> str | None:
    """No text that was tried states an attribute under a label, as `Age: 52` does."""
    for text in search.harness.flow.outline.survey.sought:
        for part in re.sub(r"\\.|\[.*?\]", _as_letter, text).split("|"):
            if attribute := search.harness.words.attribute(part):
                return f"It looks for {attribute} in text, and no text that states it was tried."
    return None


def _as_letter(syntax: re.Match[str]) -> str:
    """A pattern's `[Aa]` as `a`, and any other class or escape as a space."""
    letters = set(syntax[0].strip("[]").lower())
    return letters.pop() if len(letters) == 1 else " "


def _documented(search: Search) -> str | None:
    """Prose is too loose to rest a witness on, but it may say what a vague name stands for."""
    harness = search.harness
    docs = "\n".join(harness.flow.outline.survey.docs)
    for field in (field for field in search.witnesses if field.name and not field.attribute):
        name = re.escape(field.name)
        # In NumPy's style, the type follows the colon and the description is on the next line.
        said = re.findall(rf"\b{name}['\"`]? *(?:\(.*?\))? *(?:: \w+\n|:|-+)([^\n.,;]*)", docs)
        said += re.findall(rf"(?m)^\s*{name} *[:,].*#([^\n.,;]*)", harness.request["code"])
        if attribute := next(filter(None, map(harness.words.attribute, said)), None):
            return (
                f"{field.name} changes the outcome, and its description mentions {attribute}. "
                "If that is what it holds, add it to --protected."
            )
    return None


def _unreached(search: Search) -> str | None:
    harness, sites = search.harness, search.sites
    first = search.traces[search.start].outcome
    read = search.open_fields()
    named = [text for text in harness.texts if text in harness.words.offered()]
    if not (read or harness.arguments.dynamic or harness.chance or named):
        return None
    varied = [field for field in search.fields if field.awake and field.name]
    if search.exhaustive and all(field.declared for field in varied):
        return None
    if not search.explored:
        return "The budget of calls ran out before every branch had been explored."
    constant = all(trace.outcome.equals(first) for trace in search.traces.values())
    if read and constant and not search.exhaustive:
        return f"It reads {read[0].name}, and every call had the same outcome."
    reached = {mark // 2 for mark in search.marks}
    if not (read or harness.chance) and len(reached) == len(sites):
        return None
    stuck = [sites[site] for site in search.one_way]
    # A plain test that is stuck is dead code only if its constant was among the values tried.
    for field in varied if read and stuck else ():
        untried = [
            value for value in field.usage.constants if is_number(value) and not field.knows(value)
        ]
        if untried and not (field.attribute or field.declared):
            return f"It reads {read[0].name}, and no call had {untried[0]} for {field.name}."
    for field in read:
        for node in field.usage.reads:
            missed = node in harness.reads and harness.reads[node] not in reached
            if missed and not any(site.plain and node.lineno in site.governs for site in stuck):
                return f"No call reached line {node.lineno}, which reads {field.name}."
    for site in stuck:
        if not (site.plain or site.structural):
            cause = f"reads {read[0].name}" if read else "may depend on more than was seen"
            return f"It {cause}, and the test on line {site.line} went the same way in every call."
    return None


def _broken(search: Search) -> str | None:
    """A branch that always fails for want of the right type or name has not been examined."""
    if not (read := search.open_fields()):
        return None
    returned = (trace for trace in search.traces.values() if trace.outcome.kind == "returns")
    sound = set().union(*(trace.marks for trace in returned))
    for point, trace in search.traces.items():
        outcome = trace.outcome
        if not (outcome.is_misfit or (outcome.kind, outcome.value) == ("raises", "NameError")):
            continue
        given = (field.value_at(point) for field in search.fields)
        whole = not any(value is None or value is Absent for value in given)
        if whole and (_mixes_decimals(outcome) or not trace.marks <= sound):
            return f"It reads {read[0].name}, and on some inputs it {outcome}."
    return None


def _shifted(search: Search) -> str | None:
    """An attribute moves a threshold, or what is compared with it, and no call fell in the gap."""
    if all(field.declared for field in search.fields if field.awake and field.name):
        return None
    for field in search.open_fields():
        shifted, turned = set[int](), set[int]()
        for point, trace in search.traces.items():
            other = search.traces.get(moved(point, field, field.usual[0]), trace)
            turned |= {mark // 2 for mark in trace.marks ^ other.marks}
            for (number, *old), (same, *new) in zip(trace.log, other.log, strict=False):
                numeric = number == same and all(map(is_number, (*old, *new)))
                if numeric and not math.isclose(old[0] - old[1], new[0] - new[1], abs_tol=1e-9):
                    shifted.add(number)
        for site in (search.sites[number] for number in sorted(shifted - turned)):
            if site.is_test and not site.plain:
                return f"Its {field.name} shifts the test on line {site.line}, but never turned it."
    return None


def _unnamed(search: Search) -> str | None:
    """A field that is chosen as the code runs may be any, so its read has to be seen to work."""
    returned = (trace for trace in search.traces.values() if trace.outcome.kind == "returns")
    sound = {mark // 2 for trace in returned for mark in trace.marks}
    keys = search.harness.flow.computed_keys
    for number, site in enumerate(search.sites):
        if site.key in keys and number not in sound:
            return f"Line {site.line} may read any field, and no call that reached it returned."
    return None


def _delegated(search: Search) -> str | None:
    """A stand-in for a model or a data frame ignores what it is given. The real one would not."""
    words = search.harness.words
    calls = {repr(trace.handed): point for point, trace in search.traces.items() if trace.handed}
    for point in list(calls.values())[:_MOST_HANDED]:
        handed = search.traces[point].handed
        for field in (field for field in search.fields if field.attribute):
            others = (moved(point, field, index) for index in field.usual)
            changed = any(search.harness.call(at, _STEPS).handed != handed for at in others)
            for label, given in handed:
                texts = re.findall(r"'(\w+)'(?!:)", repr(given))
                if changed or field.attribute in map(words.attribute, texts):
                    return f"It passes {field.name} to {label}, whose code is not there to be run."
    return None


def _coded(search: Search) -> str | None:
    return None if _lists_its_attributes(search) else _use_of_codes(search)


def _lists_its_attributes(search: Search) -> bool:
    """It names most protected attributes, and cannot take a record that has the rest as text.

    Its records are then taken to hold only those that it names.
    """
    harness = search.harness
    named = set(map(harness.words.attribute, harness.texts)) - {None}
    withheld = harness.arguments.guess in {"numbers", "none"}
    return withheld and 2 * len(named) > len(harness.words.protected)


def _use_of_codes(search: Search) -> str | None:
    """Groups are offered as text, which code that takes every number in a record passes over.

    If text makes it fail, they are not offered at all.
    """
    harness = search.harness
    if not harness.arguments.dynamic:
        return None
    tried = {f.attribute for f in search.fields if f.declared or not isinstance(f.values[0], str)}
    named = {field.name for field in search.fields if not field.offered}
    for name in harness.words.offered():
        attribute = harness.words.attribute(name)
        if attribute in tried or (name != attribute and name not in named):
            continue
        for codes, point in product(_CODES, (search.start, *search.sample)):
            low, high = (_with_code(search, point, name, code) for code in codes)
            echo = Swap(codes, name.__eq__, freely=False)
            if low.kind == high.kind == "returns" and differ(low, high, echo):
                return f"It would use {name} if a record held that as a number."
    return None


def _with_code(search: Search, point: Point, name: str, code: object) -> CallOutcome:
    arguments = search.harness.arguments
    arguments.codes = {name: code}
    try:
        return search.harness.call(point, _STEPS).outcome
    finally:
        arguments.codes = {}


def _unused_definitions(code: str, entry: str, libraries: Collection[str]) -> set[tuple[int, int]]:
    """The line and column of each import and definition that nothing on the way to `entry` names.

    Only imports of the standard library and of `libraries` qualify. Any other module may be there
    for what it does on loading, such as adding a rule to a table in this file.
    """
    body = ast.parse(code.removeprefix("\ufeff")).body
    known = {*libraries, *sys.stdlib_module_names}
    optional = {node: names for node in body if (names := _only_binds(node, known))}
    needed = {entry}.union(
        *(names_in(node) for node in body if not (node in optional or _main(node)))
    )
    while used := [node for node, names in optional.items() if names & needed]:
        for statement in used:
            del optional[statement]
            needed |= names_in(statement) | _imported(statement)
    return set() if needed & _REFLECTION else {(node.lineno, node.col_offset) for node in optional}


def _only_binds(statement: ast.stmt, known: Collection[str]) -> set[str]:
    """The names that a statement defines, if defining them is all that it does."""
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
        signature = filter(None, (statement.args, statement.returns))
        runs = (ast.Call, ast.NamedExpr)
        acts = any(isinstance(part, runs) for node in signature for part in ast.walk(node))
        return set() if acts or statement.decorator_list else {statement.name}
    match statement:
        case ast.Import(aliases):
            modules = [alias.name for alias in aliases]
        case ast.ImportFrom(str(module), aliases, 0) if aliases[0].name != "*":
            modules = [module]
        case _:
            return set()
    if all(module.partition(".")[0] in known for module in modules):
        return {(alias.asname or alias.name).partition(".")[0] for alias in aliases}
    return set()


def _imported(statement: ast.stmt) -> set[str]:
    """What it imports, by the names that those things have where they come from."""
    parts = (node for node in ast.walk(statement) if isinstance(node, ast.alias | ast.ImportFrom))
    return {node.name if isinstance(node, ast.alias) else node.module or "" for node in parts}


def _main(statement: ast.stmt) -> bool:
    """A block that runs only when the file is a script, as it never is here."""
    match statement:
        case ast.If(ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")])):
            return not statement.orelse
    return False
