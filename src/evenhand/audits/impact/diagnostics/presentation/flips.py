"""Changed decisions, as a report shows them."""

from collections.abc import Sequence

from evenhand.audits.impact.diagnostics.presentation.wording import left_out
from evenhand.audits.impact.diagnostics.records import FlipRates
from evenhand.audits.impact.presentation.wording import GROUP, group_name, table_name, verb
from evenhand.audits.impact.result import AuditResult
from evenhand.phrases import amount, percent, quoted, span
from evenhand.report.document import Block, Column, Paragraph, Section, Table


def points(result: AuditResult) -> list[str]:
    if result.flips is None or not result.flips.overall.flips:
        return []
    overall = result.flips.overall
    return [
        f"{amount(overall.flips)} of {amount(overall.n)} decisions ({percent(overall.flip_rate)}) "
        f"differ in {quoted(result.flips.column)}. A system that varies from run to run would "
        "change some anyway."
    ]


def sections(result: AuditResult) -> list[Section]:
    flips = result.flips
    if flips is None:
        return []
    single: list[tuple[str, FlipRates]] = [("Everyone", flips.overall)]
    detail: list[Block] = [
        Paragraph(
            "Each share is of all the people in the row. To tell the effect of the change from a "
            "system's own noise, compare these rates with those of a second run in which nothing "
            "was changed."
        )
    ]
    for table in flips.tables:
        rows = [(group_name(table.attributes, row.group), row) for row in table.rows]
        if len(table.attributes) == 1:
            single += rows
        elif rows:
            note = left_out((table.unknown, "whose group is unknown"))
            caption = f"Changed decisions by {table_name(table.attributes)}"
            detail.append(_table(result, caption, rows, note))
    note = left_out((flips.overall.missing, "with no second decision"))
    brief = _table(result, f"Decisions that differ in {quoted(flips.column)}", single, note)
    return [Section("Changed decisions", [brief], detail)]


def _table(
    result: AuditResult, caption: str, rows: Sequence[tuple[str, FlipRates]], note: str
) -> Table:
    columns = [
        GROUP,
        Column("People"),
        Column("Changed"),
        Column("95% interval", optional=1),
        Column(f"Newly {verb(result)}"),
        Column(f"No longer {verb(result)}"),
    ]
    cells = [
        [
            name,
            amount(row.n),
            percent(row.flip_rate),
            span(row.ci_low, row.ci_high, percent),
            percent(row.reject_to_invite_rate),
            percent(row.invite_to_reject_rate),
        ]
        for name, row in rows
    ]
    return Table(caption, columns, cells, note.strip())
