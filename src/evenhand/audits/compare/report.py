"""The headline, warnings and report of a comparison."""

from collections.abc import Sequence
from dataclasses import replace

from evenhand.audits.compare.model import Compared, ComparisonResult, lost_its_pass
from evenhand.audits.impact.model import AuditResult
from evenhand.options import flag
from evenhand.phrases import counted, listing, printable, quoted
from evenhand.report import document as doc
from evenhand.report.changes import (
    METHOD,
    Change,
    by_importance,
    change_figures,
    change_sentences,
    change_tables,
)
from evenhand.report.result import Result, make_document
from evenhand.stats.changes import casts_doubt
from evenhand.stats.verdicts import Status
from evenhand.trials.rankings.model import RankingAnalysis
from evenhand.version import METHODS

_SIDES = ("Before", "After")
_MOST_ROWS = 200
_DEFINING = (
    *("where", "selected_values", "not_selected_values", "undecided_values", "map", "bands"),
    *("cutoff", "top_frac", "cut_within"),
)
_LIMITS = (
    "A change does not show its cause. The applicants, the jobs or the cases may have changed, as "
    "well as the system.",
    "Only the gaps that both results estimate are compared. Each result's own report says what it "
    "left out, and whether a gap remains.",
    "The 5% is for one comparison of two results. A gate that runs many times will sometimes fail "
    "by chance.",
    "This is statistical evidence, not a legal finding.",
)


def headline(changes: Sequence[Change], status: Status, sides: Sequence[Compared]) -> str:
    lines = change_sentences(changes, status)
    before, after = (side.verdict for side in sides)
    if status != "worse" and after == "disparity":
        lead = "The later result has a disparity, and the earlier one "
        if before == "disparity":
            lines.append("The later result has a disparity of its own.")
        elif lost_its_pass(before, after):
            lines.insert(0, f"{lead}passed. That fails --fail-on worse.")
        else:
            lines.insert(0, f"{lead}showed none. That alone does not show that a gap grew.")
    return "\n".join(map(printable, lines))


def warnings(changes: Sequence[Change], before: Result, after: Result, *, lost: bool) -> list[str]:
    """`lost` says that results of this kind could be paired, but their trials were not found."""
    found = []
    if before.stopping or after.stopping:
        found.append(
            "A run that was stopped by --until-settled is compared by its intervals, which allow "
            "for its looks, and not in pairs. A small change is then hard to see: to measure one, "
            "make both runs at a fixed size."
        )
    elif lost:
        found.append(
            "The trials behind these results were not found, so they were not compared in pairs, "
            "and a small change is harder to see. Keep each run's folder, or each table, in place."
        )
    wholes = [change for change in changes if change.primary and not change.is_part]
    if invalid := sum(change.reason == "invalid" for change in wholes):
        found.append(
            f"{counted(invalid, 'comparison')} could not be judged, being invalid in one of the "
            "results. That fails --fail-on worse."
        )
    chosen = (isinstance(one, RankingAnalysis) and one.reference_chosen for one in (before, after))
    if any(chosen) and any(change.reason == "not_compared" for change in wholes):
        found.append(
            "The reference was whichever group came first most often, so the two results do not "
            "hold the same gaps. Analyse both with one --reference."
        )
    if min(before.manifest.methods, after.manifest.methods) < METHODS:
        found.append(
            "A result of an earlier version of the methods was compared as it was stored. Its "
            "intervals and checks may since have been corrected: `evenhand verify` shows which."
        )
    if isinstance(before, AuditResult) and isinstance(after, AuditResult):
        if (old := before.outcome.column) != (new := after.outcome.column):
            found.append(f"{quoted(old)} before was compared with {quoted(new)} after.")
        hashes = [{file.sha256 for file in one.manifest.inputs} for one in (before, after)]
        if hashes[0] == hashes[1] and old != new:
            pair = " To pair each person's two decisions, audit the file with --counterfactual."
            found.append(
                "Both results are of one file, and were compared as if of different people."
                + (pair if after.outcome.rule == "decision" else "")
            )
        ours, theirs = before.manifest.settings, after.manifest.settings
        if unlike := [flag(name) for name in _DEFINING if ours.get(name) != theirs.get(name)]:
            found.append(
                f"The two audits differ in {listing(unlike)}, so a change may come from how the "
                "logs were read and not from the decisions."
            )
    return found


def document(result: ComparisonResult) -> doc.Document:
    changes = result.changes
    wholes = [change for change in changes if change.primary and not change.is_part]
    parts = [change for change in changes if change.primary and change.is_part]
    sides: list[list[str | doc.Cell]] = [
        [title, side.name, side.subject, doc.Cell(doc.TONE_NAMES[tone], tone)]
        for title, side in zip(_SIDES, (result.before, result.after), strict=True)
        for tone in [side.verdict or "inconclusive"]
    ]
    columns = [doc.Column(title, numeric=False) for title in ("Side", "Result", "Of", "Verdict")]
    paired = sum(change.paired for change in changes)
    method = [
        ("Change", "The later gap less the earlier one; for ratios, the later over the earlier."),
        ("Interval", _interval(result, paired)),
        *METHOD,
    ]
    report = make_document(
        result,
        title="Change in the gaps",
        subtitle=f"From {result.before.name} to {result.after.name}",
        notices=result.notices,
        sections=[
            doc.Section("Changes at a glance", detail=list(change_figures(wholes, _SIDES))),
            doc.Section("Changes", change_tables(wholes, _SIDES)),
            _further("Strata, and small or crossed groups", parts),
            _further("Exploratory", [change for change in changes if not change.primary]),
            doc.Section("What was compared", [doc.Table("The two results", columns, sides)]),
            doc.Section("Method", detail=[doc.Facts(method)]),
            doc.Section("Limits", detail=[doc.Bullets(_LIMITS)]),
            result.manifest.section(),
        ],
    )
    return replace(report, tone=result.status)


def _further(title: str, changes: Sequence[Change]) -> doc.Section:
    blocks: list[doc.Block] = []
    if len(changes) > _MOST_ROWS:
        shown = [c for c in by_importance(changes) if c.status == "better" or casts_doubt(c)]
        blocks.append(
            doc.Paragraph(
                f"Of {len(changes):,} changes, only those that are worse, better or in doubt are "
                f"shown, up to {_MOST_ROWS}. The JSON result has them all."
            )
        )
        changes = shown[:_MOST_ROWS]
    return doc.Section(title, detail=[*blocks, *change_tables(changes, _SIDES)])


def _interval(result: ComparisonResult, paired: int) -> str:
    in_pairs = (
        "Each case, ranking or statement that both runs answered is compared with itself, so what "
        "the two share cancels. The gaps shown are over the same answers."
    )
    if paired == len(result.changes):
        return in_pairs
    apart = (
        "The two gaps' intervals are combined by the method of variance estimates recovery. If the "
        "results share people or cases, that is wider than it need be."
    )
    if result.after.kind in ("audit", "snapshot"):
        apart += (
            " Each ratio is of the same two groups in both logs, whichever was the reference, and "
            "is low where the first group fares worse."
        )
    return f"For {counted(paired, 'change')}: {in_pairs} For the rest: {apart}" if paired else apart
