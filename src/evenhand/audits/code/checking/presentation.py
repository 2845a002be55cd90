"""A finding as blocks of a report: the code, with its witnesses beside it."""

import re
from collections.abc import Mapping, Sequence

from evenhand.audits.code.checking.findings import Finding, Status, Witness
from evenhand.phrases import listing
from evenhand.report.document import Block, Bullets, Cell, Column, Listing, Paragraph, Table, Tone

TONES: Mapping[Status, Tone] = {
    "biased": "disparity",
    "clean": "within_margin",
    "inconclusive": "inconclusive",
    "nondeterministic": "inconclusive",
}

_WHOLE = 40
_AROUND = 3
_WIDEST = 200
_MOST_LISTINGS = 4


def finding_blocks(finding: Finding, code: str) -> list[Block]:
    """The reason, the code with the lines at fault marked, and a table for each witness."""
    witnesses = [*finding.witnesses, *finding.proxy_witnesses]
    marked = sorted({line for witness in witnesses for line in witness.lines})
    blocks: list[Block] = [Paragraph(finding.reason)]
    blocks += _listings(finding, code, marked) if code.strip() else []
    blocks += [_witness_table(one, one.attribute) for one in finding.witnesses]
    blocks += [
        _witness_table(one, f"{one.input}, a possible proxy for {one.attribute}")
        for one in finding.proxy_witnesses
    ]
    return [*blocks, Bullets(finding.notes)] if finding.notes else blocks


def status_cell(finding: Finding) -> Cell:
    return Cell(finding.status.capitalize(), TONES[finding.status])


def source_lines(code: str) -> list[str]:
    """Lines as Python counts them; `splitlines` also breaks at form feeds."""
    return re.split(r"\r\n|\r|\n", code.rstrip())


def _listings(finding: Finding, code: str, marked: Sequence[int]) -> list[Listing]:
    lines = source_lines(code)
    first, last = finding.span or (1, len(lines))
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
        Listing(
            f"Lines {start} to {end}" if end > start else f"Line {start}",
            [_clipped(line) for line in lines[start - 1 : end]],
            start,
            marked,
        )
        for start, end in runs[:_MOST_LISTINGS]
    ]


def _witness_table(witness: Witness, differing: str) -> Table:
    shared = [
        f"{name} = {_clipped(repr(value))}"
        for name, value in witness.inputs[0].items()
        if name != witness.input
    ]
    caption = f"Witness: two calls that differ only in {differing}"
    if witness.lines:
        caption += f" (line{'s' * (len(witness.lines) > 1)} {listing(map(str, witness.lines))})"
    return Table(
        caption,
        [Column(witness.input, numeric=False), Column("Outcome", numeric=False)],
        [
            [_clipped(repr(inputs.get(witness.input))), outcome]
            for inputs, outcome in zip(witness.inputs, witness.outcomes, strict=True)
        ],
        f"In both calls, {listing(shared, most=20)}." if shared else "",
    )


def _clipped(text: str) -> str:
    return text if len(text) <= _WIDEST else f"{text[:_WIDEST]}…"
