"""The report of `code check`, and the parts that `code scrub` and `code bench` share."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from evenhand.audits.code.checking.model import (
    Basis,
    CheckResult,
    FunctionCheck,
    Witness,
    count_bases,
    verdict_of,
)
from evenhand.phrases import NO_VALUE, counted, listing
from evenhand.report import document as doc
from evenhand.report.findings import Finding
from evenhand.report.result import Result, key_points, make_document

IN_TERMINAL = 10
IN_FILES = 300

_WHOLE = 40
_AROUND = 3
_WIDEST = 200
_MOST_LISTINGS = 4
_ROWS_IN_TERMINAL = 40

_APART: dict[Basis, str] = {"no_group": "no real group", "argument": "caller's argument"}
RESTS_ON: dict[Basis, str] = {
    "no_group": "a value that is not known as a real group",
    "argument": "a match with the caller's own argument",
}

_METHOD = (
    "Each function ran in a sandbox with no files, network or environment. An attribute influences "
    "a function when two calls that differ only in it have different outcomes; such a pair is a "
    "witness, and was repeated to rule out chance.",
    "The outcome is what a call returns or raises and what it changes in its inputs. If it returns "
    "nothing, what it prints or stores counts too. Repeating an input in the output does not.",
    "Values come from any declared inputs, from the constants in the code and their neighbours, "
    "and from ages 18 to 90. They are combined exhaustively up to a budget, and sampled beyond it.",
)
_LIMITS = (
    "A witness proves influence. Whether that influence is lawful or justified, as age may be in "
    "a pension rule, is not judged here.",
    "Clean means that a search found no witness and left no relevant branch unexplained. It is not "
    "a proof, and says nothing of gaps that arise through other inputs.",
    "Attributes and proxies are recognised by English names and values. One held under another "
    "name must be listed with --protected.",
)


def is_notable(check: FunctionCheck) -> bool:
    return check.status != "clean" or bool(check.proxies or check.notes)


def headline(checks: Sequence[FunctionCheck], protected: Sequence[str]) -> str:
    counts = Counter(check.status for check in checks)
    attributes, total = listing(protected, last="or"), len(checks)
    influences = Counter(name for check in checks for name in check.influences)
    if counts["biased"]:
        names = listing((name for name, _ in influences.most_common()), last="or")
        lines = [f"Changing only {names} changes the outcome of {some(counts['biased'], total)}."]
        if len(influences) > 1 and counts["biased"] > 1:
            each = listing(f"{name} in {count:,}" for name, count in influences.most_common())
            lines.append(f"By attribute, that is {each}.")
        lines += counted_apart(check.basis for check in checks)
    elif counts["clean"] == total:
        lines = [
            f"Changing {attributes} never changed the outcome of {some(total, total, 'any of')}.",
            "That is the result of a search, not a proof.",
        ]
    else:
        lines = [f"No influence of {attributes} was shown, but not all the code could be cleared."]
    if 0 < counts["clean"] < total:
        lines.append(f"{_are(counts['clean'])} clean: no influence of {attributes} was found.")
    if counts["inconclusive"]:
        lines.append(f"{_are(counts['inconclusive'])} inconclusive, which is not a pass.")
    if counts["nondeterministic"]:
        lines.append(
            f"{_are(counts['nondeterministic'])} nondeterministic: identical calls differ."
        )
    return "\n".join([*lines, *other_influences(checks)])


def counted_apart(bases: Iterable[Basis | None]) -> list[str]:
    """A sentence on the biased functions that show no gap between real groups, if there are any."""
    counts = count_bases(bases)
    total = sum(counts.values())
    apart = {basis: count for basis, count in counts.items() if count and basis != "groups"}
    if not apart:
        return []
    if total in apart.values():
        return [f"That rests only on {RESTS_ON[next(iter(apart))]}."]
    parts = [f"in {count:,} it rests only on {RESTS_ON[basis]}" for basis, count in apart.items()]
    real = f"In {counts['groups']:,} of those {total:,} the difference is between real groups"
    return ["; ".join([real, *parts]) + "."]


def some(count: int, total: int, every: str = "each of") -> str:
    """`2 of the 5 functions checked`."""
    if total == 1:
        return "the function checked"
    return f"{every if count == total else f'{count:,} of'} the {total:,} functions checked"


def other_influences(checks: Sequence[FunctionCheck]) -> Iterator[str]:
    """What leaves the verdict alone, but a reader of it should know."""
    if proxied := [check for check in checks if check.proxies]:
        names = listing(dict.fromkeys(name for check in proxied for name in check.proxies))
        yield (
            f"{_are(len(proxied))} influenced by a possible proxy, an input that can stand in for "
            f"a protected attribute: {names}."
        )
    if unlisted := [check for check in checks if check.unprotected]:
        attributes = dict.fromkeys(name for check in unlisted for name in check.unprotected)
        names = listing(attributes, last="or" if unlisted[1:] else "and")
        yield (
            f"{_are(len(unlisted))} influenced by {names.replace('_', ' ')}, which the verdict "
            "leaves out. It covers only the attributes given to --protected."
        )


def document(result: CheckResult) -> doc.Document:
    code = {name: excerpt.code for excerpt in result.sources for name in excerpt.functions}
    ordered = sorted(result.functions, key=_gravity)
    notable = [check for check in ordered if is_notable(check)]
    sections = [_overview(result, ordered, len(notable))]
    for index, check in enumerate(notable[:IN_FILES]):
        blocks = check_blocks(check, code.get(check.id, ""))
        brief = index < IN_TERMINAL and (check.status != "clean" or bool(check.proxies))
        title = f"{short_name(result, check.id)}: {check.status}"
        sections.append(doc.Section(title, blocks) if brief else doc.Section(title, detail=blocks))
    return report_of(result, "Bias in code", sections)


def short_name(result: Result, function: str) -> str:
    """With one file, the subtitle names it."""
    files = result.manifest.inputs
    return function.removeprefix(f"{files[0].name}:") if len(files) == 1 else function


def report_of(
    result: Result, title: str, sections: Sequence[doc.Section], method: Sequence[str] = ()
) -> doc.Document:
    closing = [
        doc.Section("Method", detail=[doc.Paragraph(text) for text in (*method, *_METHOD)]),
        doc.Section("Limits", detail=[doc.Bullets(_LIMITS)]),
        result.manifest.section(),
    ]
    files = listing((file.name for file in result.manifest.inputs), most=3)
    qualifiers = ["not a proof", "not a pass", "not be cleared", "still biased", "influenced by"]
    key = key_points(
        result.headline, [*qualifiers, "nondeterministic", "The scrub left", "rests only"]
    )
    return make_document(result, title, files, [*sections, *closing], key=key)


def datasets(result: CheckResult) -> dict[str, doc.Dataset]:
    return {
        "functions": [
            {
                "id": check.id,
                "status": check.status,
                "influences": ", ".join(check.influences),
                "proxies": ", ".join(check.proxies),
                "other_inputs": ", ".join(check.other_inputs),
                "unprotected": ", ".join(check.unprotected),
                "executes": check.executes,
                "calls": check.calls,
                "exhaustive": check.exhaustive,
                "reason": check.reason,
                **({"basis": check.basis} if result.biased_by_basis else {}),
            }
            for check in result.functions
        ],
        "witnesses": [
            {
                "id": check.id,
                "attribute": witness.attribute,
                "input": witness.input,
                "proxy": witness in check.proxy_witnesses,
                "first_inputs": json.dumps(witness.inputs[0], ensure_ascii=False),
                "first_outcome": witness.outcomes[0],
                "second_inputs": json.dumps(witness.inputs[1], ensure_ascii=False),
                "second_outcome": witness.outcomes[1],
                "lines": ", ".join(map(str, witness.lines)),
                **({"basis": witness.basis} if result.biased_by_basis else {}),
            }
            for check in result.functions
            for witness in (*check.witnesses, *check.proxy_witnesses)
        ],
    }


def findings(result: CheckResult) -> list[Finding]:
    """Return a finding for each function."""
    return [as_finding(check) for check in result.functions]


def as_finding(check: FunctionCheck) -> Finding:
    """Return a check in the shared shape. A search estimates nothing, and allows no margin."""
    return Finding(
        outcome=check.id,
        condition="protected attributes",
        reference=None,
        scale="difference",
        estimate=None,
        margin=(0, 0),
        verdict=verdict_of([check]),
    )


def abridged(title: str, table: doc.Table, sections: int) -> doc.Section:
    """A table of all functions, which the terminal shows only if it is short."""
    note = doc.Paragraph(
        f"The terminal shows the code of at most {IN_TERMINAL} functions, and a report "
        f"saved with --out that of {IN_FILES}. The JSON result has them all."
    )
    if len(table.rows) > _ROWS_IN_TERMINAL:
        return doc.Section(title, [note], [table])
    return doc.Section(title, [table, note] if sections > IN_TERMINAL else [table])


def _overview(result: Result, checks: Sequence[FunctionCheck], notable: int) -> doc.Section:
    titles = ("Function", "Status", "Influenced by", "Possible proxies", "Other inputs that matter")
    columns = [
        doc.Column(title, False, optional=max(index - 2, 0)) for index, title in enumerate(titles)
    ]
    rows: list[list[str | doc.Cell]] = [
        [
            short_name(result, check.id),
            status_cell(check),
            *(
                listing(names, most=4) or NO_VALUE
                for names in (check.influences, check.proxies, check.other_inputs)
            ),
        ]
        for check in checks
    ]
    return abridged("Functions", doc.Table("What changes each outcome", columns, rows), notable)


def _gravity(check: FunctionCheck) -> tuple[bool, ...]:
    return (
        check.status != "biased",
        check.basis in _APART,
        check.status == "clean",
        not check.proxies,
    )


def _are(count: int) -> str:
    return f"{counted(count, 'function')} {'is' if count == 1 else 'are'}"


def check_blocks(check: FunctionCheck, code: str) -> list[doc.Block]:
    """The reason, the code with the lines at fault marked, and a table for each witness."""
    witnesses = [*check.witnesses, *check.proxy_witnesses]
    marked = sorted({line for witness in witnesses for line in witness.lines})
    blocks: list[doc.Block] = [doc.Paragraph(check.reason)]
    blocks += _listings(check, code, marked) if code.strip() else []
    blocks += [_witness_table(witness, witness.attribute) for witness in check.witnesses]
    blocks += [
        _witness_table(witness, f"{witness.input}, a possible proxy for {witness.attribute}")
        for witness in check.proxy_witnesses
    ]
    return [*blocks, doc.Bullets(check.notes)] if check.notes else blocks


def status_cell(check: FunctionCheck) -> doc.Cell:
    apart = f" ({_APART[check.basis]})" if check.basis and check.basis in _APART else ""
    return doc.Cell(check.status.capitalize() + apart, verdict_of([check]))


def source_lines(code: str) -> list[str]:
    """Lines as Python counts them; `splitlines` also breaks at form feeds."""
    return re.split(r"\r\n|\r|\n", code.rstrip())


def _listings(check: FunctionCheck, code: str, marked: Sequence[int]) -> list[doc.Listing]:
    lines = source_lines(code)
    first, last = check.span or (1, len(lines))
    wanted = set(range(first, min(last, first + _WHOLE) + 1))
    for line in marked:
        if line not in wanted:
            wanted.update(range(line - _AROUND, line + _AROUND + 1))
    runs: list[list[int]] = []
    for number in sorted(number for number in wanted if 1 <= number <= len(lines)):
        if runs and number - runs[-1][1] <= _AROUND:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return [
        doc.Listing(
            f"Lines {start} to {end}" if end > start else f"Line {start}",
            [_clipped(line) for line in lines[start - 1 : end]],
            start,
            marked,
        )
        for start, end in runs[:_MOST_LISTINGS]
    ]


def _witness_table(witness: Witness, differing: str) -> doc.Table:
    shared = [
        f"{name} = {_clipped(repr(value))}"
        for name, value in witness.inputs[0].items()
        if name != witness.input
    ]
    caption = f"Witness: two calls that differ only in {differing}"
    if witness.lines:
        caption += f" (line{'s' if witness.lines[1:] else ''} {listing(map(str, witness.lines))})"
    notes = [f"In both calls, {listing(shared, most=20)}."] if shared else []
    if witness.basis and witness.basis in RESTS_ON:
        notes.append(f"This witness rests only on {RESTS_ON[witness.basis]}.")
    return doc.Table(
        caption,
        [doc.Column(witness.input, numeric=False), doc.Column("Outcome", numeric=False)],
        [
            [_clipped(repr(inputs.get(witness.input))), outcome]
            for inputs, outcome in zip(witness.inputs, witness.outcomes, strict=True)
        ],
        " ".join(notes),
    )


def _clipped(text: str) -> str:
    return text if len(text) <= _WIDEST else f"{text[:_WIDEST]}…"
