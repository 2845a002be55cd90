"""The result of `code check`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from evenhand.audits.code.checking import document
from evenhand.audits.code.checking.findings import Finding
from evenhand.audits.code.checking.options import CheckOptions
from evenhand.report.document import Dataset, Document
from evenhand.report.manifest import Record
from evenhand.report.result import Result


class Excerpt(Record):
    """Source text that the report quotes, and the ids of the functions in it."""

    code: str
    functions: list[str]


class CheckResult(Result):
    """A finding for each function. `sources` leaves out code in which nothing was found."""

    kind: Literal["code_check"] = "code_check"
    protected: list[str]
    functions: list[Finding]
    sources: list[Excerpt]

    def document(self) -> Document:
        return document.check_document(self)

    def datasets(self) -> dict[str, Dataset]:
        return document.check_datasets(self.functions)

    def recompute(self, inputs: Sequence[Path]) -> "CheckResult":
        from evenhand.audits.code.checking.run import check_files

        names = [file.name for file in self.manifest.inputs]
        return check_files(inputs, CheckOptions.resolve(self.manifest.settings), names)
