"""The reports of `mitigation` and `decompose`, which score statements after redaction."""

import math
from collections.abc import Collection, Iterator, Sequence

from evenhand.audits.statements.audits.model import DecomposeResult, MitigationResult
from evenhand.audits.statements.audits.report import blocks, wording
from evenhand.audits.statements.audits.report.document import selection_document
from evenhand.audits.statements.redaction.model import Survival
from evenhand.audits.statements.redaction.report import survival_table
from evenhand.audits.statements.selection.model import Cell, Change
from evenhand.phrases import counted
from evenhand.report.document import Block, Document, Paragraph, Section
from evenhand.stats.verdicts import is_significant

_EXPLAINED = {
    "marker_driven": "comes mostly from markers, such as names and schools",
    "content_driven": "comes mostly from what the statements say, or from markers that were missed",
    "mixed": "comes partly from markers, such as names and schools, and partly from content",
    "reversed": "changes sides once markers, such as names and schools, are redacted",
}
_MOST_NAMED = 6
_RULE = (
    "Markers are the names, schools, pronouns and labels that redaction removes, and content is "
    "whatever it leaves. A gap is a ratio's distance from 1, and one under 0.1 leaves nothing to "
    "explain. A significant gap comes from markers if redaction leaves under 40% of it, from "
    "content if it leaves over 70%, and otherwise from both. That rests on the estimates alone, so "
    "read each beside the interval of its change. The two sets of scores are taken to come from "
    "the same scorer."
)

_STAGES = ("Before redaction", "After redaction")


def mitigation_headline(
    cells: Sequence[Cell], changes: Sequence[Change], rescored: int, applicants: int
) -> list[str]:
    lead, *points = wording.headline(cells)
    moved = f"Redaction changed {rescored:,} of {applicants:,} scores."
    moves = wording.movements(changes, cells, "with redaction")
    return [" ".join([lead, *moves[:1]]), moved, *moves[1:], *points]


def mitigation_document(result: MitigationResult) -> Document:
    figure = blocks.before_and_after(result.cells, result.changes, _STAGES, "bars")
    sections = [
        Section("Before and after", [figure, blocks.change_table(result.changes)]),
        blocks.ratios_section(result.cells, []),
        _survival_section(result.survival),
    ]
    return selection_document(result, "Selection before and after redaction", sections)


def decompose_headline(
    cells: Sequence[Cell], changes: Sequence[Change], originals: Collection[str]
) -> list[str]:
    """`originals` name the scores of the unchanged texts."""
    by_place = {cell.place: cell for cell in cells}
    lead, *_ = wording.headline(cells)
    _, *points = wording.headline([c for c in cells if c.primary or c.score in originals])
    explained = list(_explanations(changes, by_place))
    lines = explained[:_MOST_NAMED] or [_unexplained(changes, by_place), *points]
    if more := len(explained[_MOST_NAMED:]):
        lines.append(f"The first table explains {counted(more, 'more gap')}.")
    return [f"{lead} {lines[0]}", *lines[1:]]


def decompose_document(result: DecomposeResult) -> Document:
    figure = blocks.before_and_after(result.cells, result.changes, _STAGES, "dots")
    gaps = [change for change in result.changes if change.conclusion in _EXPLAINED]
    brief = [blocks.change_table(gaps, "Significant gaps")] if gaps else []
    detail: list[Block] = [blocks.change_table(result.changes), Paragraph(_RULE)]
    sections = [
        Section("Before and after redaction", [*brief, figure], detail),
        Section("Selection rates", detail=list(blocks.selection_tables(result.cells))),
        _survival_section(result.survival),
    ]
    return selection_document(result, "Markers or content", sections)


def _survival_section(survival: Sequence[Survival]) -> Section:
    unknown = Paragraph(
        "The corpus does not record its applicants' names or schools, so it is not known how many "
        "redaction missed."
    )
    return Section(
        "What redaction missed", detail=[survival_table(survival) if survival else unknown]
    )


def _unexplained(changes: Sequence[Change], cells: dict[tuple[str, str, str], Cell]) -> str:
    if any(c.conclusion is None and cells[c.place].verdict == "disparity" for c in changes):
        return "The gap cannot be explained, as the redacted texts gave no usable ratio."
    return "No significant gap is large enough to explain."


def _explanations(
    changes: Sequence[Change], cells: dict[tuple[str, str, str], Cell]
) -> Iterator[str]:
    gaps = [c for c in changes if c.conclusion in _EXPLAINED and c.repeats is None]
    gaps.sort(key=lambda c: (not c.primary, -math.inf if c.before is None else -abs(c.before - 1)))
    for change in wording.particular(gaps):
        said = f"the gap for {wording.who(change)} {_EXPLAINED[str(change.conclusion)]}"
        line = wording.sentence(wording.on_score(change.score, changes), said)
        line += f" With redaction, they {wording.movement(change)}."
        if change.conclusion != "content_driven" and not is_significant(change.p_adjusted):
            line += " That change could be chance."
        left = cells[change.after_score, change.axis, change.group]
        if change.conclusion != "marker_driven" and not is_significant(left.p_adjusted):
            line += " The gap that is left is not significant."
        yield line if change.primary else f"Exploratory: {line}"
