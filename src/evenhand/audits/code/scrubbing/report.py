"""The report of `code scrub`."""

from collections import Counter
from collections.abc import Sequence

from evenhand.audits.code.checking import report
from evenhand.audits.code.checking.options import ScrubOptions
from evenhand.audits.code.scrubbing.model import Repair, ScrubResult
from evenhand.phrases import NO_VALUE, counted, listing
from evenhand.report import document as doc
from evenhand.report.findings import Finding

_STATUSES = {"repaired": "Repaired", "failed": "Not repaired", "unchanged": "Unchanged"}
_METHOD = (
    "Each protected input that influenced a function was fixed to one constant for everyone: the "
    "value that keeps the most other inputs in play and, among those, treats people as most "
    "values did. Which treatment everyone should get is a matter of policy, so read the diff.",
    "A rewrite counts as a repair only if the check below then finds it clean, it still runs, and "
    "every other input that changed the outcome still does, proxies aside. The verdict "
    "describes the code after the rewrite.",
)


def headline(repairs: Sequence[Repair], options: ScrubOptions) -> str:
    counts = Counter(repair.status for repair in repairs)
    repaired, biased = counts["repaired"], counts["repaired"] + counts["failed"]
    if not biased:
        lines = [f"No bias was shown in {report.some(len(repairs), len(repairs), 'any of')}."]
    else:
        removal = "rewriting removed it" if repaired else "rewriting did not remove it"
        extent = f" from {repaired:,} of them" if 0 < repaired < biased else ""
        lines = [f"Bias was found in {report.some(biased, len(repairs))}, and {removal}{extent}."]
        lines += report.counted_apart(repair.before.basis for repair in repairs)
    if repaired and options.in_place:
        lines.append("Your files now hold the rewritten code.")
    elif repaired:
        copies = f"The rewritten copies are in {options.to}."
        if options.to is None:
            copies = "Save the rewritten code with --to FOLDER or --in-place."
        lines.append(f"Your own files are unchanged, and so still biased. {copies}")
    if repaired:
        lines.append(
            "Read each change before you use it: everyone now gets one group's treatment, which "
            "may be the harsher one."
        )
    if counts["failed"] and repaired:
        lines.append(f"The scrub left {counted(counts['failed'], 'biased function')} as written.")
    if unsure := sum(repair.after.status not in {"clean", "biased"} for repair in repairs):
        lines.append(
            f"{counted(unsure, 'function')} could not be cleared; evenhand code check says why."
        )
    return "\n".join([*lines, *report.other_influences([repair.after for repair in repairs])])


def document(result: ScrubResult) -> doc.Document:
    tried = [repair for repair in result.functions if repair.status != "unchanged"]
    tried.sort(key=lambda repair: repair.status != "failed")
    sections = [report.abridged("Functions", _overview(result), len(tried))]
    for index, repair in enumerate(tried[: report.IN_FILES]):
        title = f"{report.short_name(result, repair.id)}: {_STATUSES[repair.status].lower()}"
        blocks = _repair_blocks(repair)
        evidence = report.check_blocks(repair.before, repair.original)
        influences = listing(repair.before.influences, last="or")
        evidence[0] = doc.Paragraph(f"Before, changing only {influences} changed the outcome.")
        brief, detail = (
            (blocks, evidence) if index < report.IN_TERMINAL else ([], blocks + evidence)
        )
        sections.append(doc.Section(title, brief, detail))
    return report.report_of(result, "Scrubbed code", sections, _METHOD)


def datasets(result: ScrubResult) -> dict[str, doc.Dataset]:
    return {
        "functions": [
            {
                "id": repair.id,
                "status": repair.status,
                "before": repair.before.status,
                "after": repair.after.status,
                "influences": ", ".join(repair.before.influences),
                "reason": repair.reason,
                "diff": repair.diff,
            }
            for repair in result.functions
        ]
    }


def findings(result: ScrubResult) -> list[Finding]:
    """Return a finding for each function, as it is after the scrub."""
    return [report.as_finding(repair.after) for repair in result.functions]


def _repair_blocks(repair: Repair) -> list[doc.Block]:
    lines = report.source_lines(repair.diff)[2:]
    changed = [number for number, line in enumerate(lines, start=1) if line.startswith(("+", "-"))]
    diff = [doc.Listing("The change", lines, None, changed)] if lines else []
    return [doc.Paragraph(repair.reason), *diff]


def _overview(result: ScrubResult) -> doc.Table:
    titles = ("Function", "Before", "Influenced by", "Scrub", "After")
    rows: list[list[str | doc.Cell]] = [
        [
            report.short_name(result, repair.id),
            report.status_cell(repair.before),
            listing(repair.before.influences) or NO_VALUE,
            _STATUSES[repair.status],
            report.status_cell(repair.after),
        ]
        for repair in result.functions
    ]
    columns = [doc.Column(title, False, optional=title == "Influenced by") for title in titles]
    return doc.Table("Each function before and after", columns, rows)
