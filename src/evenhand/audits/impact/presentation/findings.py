"""The primary findings of a result in one shape, whether pooled, stratified or by stage."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from evenhand.audits.impact.presentation.wording import group_name, stratum_name
from evenhand.audits.impact.result import AuditResult, ImpactTable, Row, Stratified
from evenhand.phrases import listing


@dataclass(frozen=True, slots=True)
class Finding:
    """A group's counts (`row`, in `table`), and the comparison that judged it."""

    table: ImpactTable
    row: Row
    judged: Row | Stratified

    @property
    def name(self) -> str:
        return group_name(self.table.attributes, self.row.group)

    @property
    def place(self) -> str:
        if self.table.stratum:
            return f" in {stratum_name(self.table.stratum)}"
        return f" at {self.table.stage}" if self.table.stage else ""

    @property
    def crossed(self) -> bool:
        return len(self.row.group) > 1


def primary_findings(result: AuditResult) -> list[Finding]:
    tables = [*result.whole_log_tables(), *(t for stage in result.stages for t in stage.tables)]
    if result.strata is None:
        return row_findings(tables)
    pooled = {(table.stage, *table.attributes): table for table in tables}
    return [
        Finding(table := pooled[one.stage, *one.attributes], table.row(one.group), one)
        for one in result.all_stratified()
    ]


def row_findings(tables: Iterable[ImpactTable]) -> list[Finding]:
    return [Finding(table, row, row) for table in tables for row in table.rows]


def names(findings: Sequence[Finding], most: int) -> str:
    return listing((finding.name + finding.place for finding in findings), most=most)


def briefly(findings: Sequence[Finding]) -> str:
    """Groups by name, and their combinations by number unless there is nothing else to name."""
    single = dict.fromkeys(finding.name for finding in findings if not finding.crossed)
    crossed = dict.fromkeys(finding.name for finding in findings if finding.crossed)
    if not single or len(crossed) < 2:
        return listing(single | crossed)
    others = f"{len(crossed):,} combinations such as {next(iter(crossed))}"
    return listing([*single, others], most=9)
