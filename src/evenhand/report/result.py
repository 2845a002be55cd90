"""What every audit returns."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, Literal, Self
from warnings import warn

from pydantic import Field, model_validator

from evenhand.errors import InputError
from evenhand.phrases import listing
from evenhand.report.document import Dataset, Document, Paragraph, Section
from evenhand.report.findings import Finding
from evenhand.report.letterhead import presentation
from evenhand.report.manifest import Manifest, Presentation, Record
from evenhand.report.options import Layout, ReportOptions
from evenhand.report.stopping import AFRESH, Stopping
from evenhand.stats.verdicts import Verdict

if TYPE_CHECKING:
    import polars as pl

    from evenhand.audits import Audit

FORMAT = 1
RESULT_FILE = "result.json"
REPORT_FILE = "report.html"
MOST_POINTS = 3
NO_CHANGE = (
    "--fail-on worse gates a change, so it needs `evenhand compare`, or `evenhand audit` with "
    "--period or --counterfactual. To gate one result, use --fail-on disparity."
)

Gate = Literal["disparity", "inconclusive", "worse"]


class Result(Record):
    """A frozen result. Everything that a report shows is derived from these fields.

    Attributes:
        verdict: `disparity`, `invalid`, `inconclusive` or `within_margin`; `None` where nothing
            is tested.
        headline: The answer in plain sentences, one point to a line.
        stopping: Of a run with `--until-settled`: why it stopped, and its looks.
    """

    format: Literal[1] = 1
    kind: str
    verdict: Verdict | None
    headline: str
    warnings: list[str]
    manifest: Manifest
    stopping: Stopping | None = Field(default=None, exclude_if=lambda looks: looks is None)

    @model_validator(mode="before")
    @classmethod
    def _advise_no_fresh_run_while_unfinished(cls, given: Any) -> Any:
        """Such a run is to be continued. A stored headline is left as it was."""
        stop = given.get("stopping") if isinstance(given, dict) else None
        if not (isinstance(stop, Stopping) and stop.reason == "budget"):
            return given
        kept = (line for line in given["headline"].split("\n") if AFRESH not in line)
        return given | {"headline": "\n".join(kept)}

    def findings(self) -> Sequence[Finding]:
        """Every comparison in this result, in the shape that all audits share."""
        return self._audit().findings(self)

    def document(self) -> Document:
        """The report, ready for any renderer, in the layout and letterhead of its manifest."""
        audit, look = self._audit(), self.manifest.presentation or Presentation()
        if look.layout != "full" and look.layout not in audit.layouts:
            raise lacks_layout(look.layout, f"A result of kind {self.kind!r}")
        document = audit.layouts.get(look.layout, audit.report)(self)
        if self.stopping:
            *body, manifest = document.sections
            cost = getattr(getattr(self, "usage", None), "cost", None)
            unsettled = [] if self.stopping.reason == "settled" else [self.stopping.summary(cost)]
            sections = [*body, self.stopping.section(cost), manifest]
            document = replace(document, sections=sections, notices=[*document.notices, *unsettled])
        statement = [Paragraph(t) for t in look.independence_statement.splitlines() if t.strip()]
        closing = [Section("Independence", detail=statement)] if statement else []
        return replace(
            document,
            sections=[*document.sections, *closing],
            firm=look.firm,
            logo=look.logo,
            legend="" if look.layout == "public" else look.privilege_legend,
            signature=look.signature,
        )

    def datasets(self) -> dict[str, Dataset]:
        """The unrounded figures as flat tables, by name. The main one comes first."""
        return self._audit().datasets(self)

    @property
    def stem(self) -> str | None:
        """What this result's files are named after, so that several can share a folder."""
        return None

    def saved_as(self, usual: str) -> str:
        """The path within a folder of `result.json`, `report.html` or `tables/NAME.csv`."""
        if self.stem is None:
            return usual
        path = PurePosixPath("results.json" if usual == RESULT_FILE else usual)
        return str(path.with_name(f"{self.stem}_{path.name}"))

    def secondary_disparity(self) -> str | None:
        """A disparity that was found, where the verdict is of something else. It fails a gate."""
        return None

    def is_unfinished(self) -> bool:
        """Whether it is of a run that stopped early and can be continued. That passes no gate."""
        return self.stopping is not None and self.stopping.reason == "budget"

    def fails(self, gate: Gate) -> bool:
        """Whether `--fail-on` exits with 1 for the verdict."""
        if gate == "worse":
            raise InputError(NO_CHANGE)
        if gate == "inconclusive":
            return self.verdict != "within_margin"
        return self.verdict in {"disparity", "invalid"}

    def to_dict(self) -> dict[str, Any]:
        """The result as plain JSON values."""
        return self.model_dump(mode="json")

    def to_frame(self, name: str | None = None) -> "pl.DataFrame":
        """The main table, or another by name, as a Polars frame; `.to_pandas()` converts it."""
        import polars as pl

        datasets = self.datasets()
        if name is not None and name not in datasets:
            raise InputError(f"There is no table {name!r}. This result has {listing(datasets)}.")
        rows = datasets[name or next(iter(datasets))]
        return pl.DataFrame(rows, infer_schema_length=None)

    def save(
        self,
        path: str | PathLike[str],
        *,
        layout: Layout | None = None,
        firm: str | None = None,
        logo: str | PathLike[str] | None = None,
        privilege_legend: str | None = None,
        independence_statement: str | None = None,
        signature: str | Sequence[str] | None = None,
        fail_on: Gate | None = None,
    ) -> Path:
        """Write the format that the extension names, or else a folder with everything.

        The keywords are the flags of `evenhand report`. Those not given stay as the result was
        last saved. What a public summary lacks is raised as a warning, and is not on its page.
        `fail_on` decides which tests of a JUnit file fail.

        Returns the file to open first.
        """
        given = {
            "layout": layout,
            "firm": firm,
            "logo": logo,
            "privilege_legend": privilege_legend,
            "independence_statement": independence_statement,
            "signature": signature,
        }
        result = presented(self, ReportOptions.resolve(given))
        if result.manifest.presentation:
            for reminder in result.document().reminders:
                warn(reminder, stacklevel=2)
        return self._audit().save(result, path, fail_on)

    def __str__(self) -> str:
        from evenhand.report.terminal import to_text

        return to_text(self.document())

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.verdict}: {self.headline.splitlines()[0]}>"

    def _repr_html_(self) -> str:
        from evenhand.report.html import to_notebook

        return to_notebook(self.document())

    def _audit(self) -> "Audit[Self]":
        from evenhand.audits import audit_of

        return audit_of(self.kind)


def presented(result: Result, options: ReportOptions) -> Result:
    """The result, with the layout and letterhead that the options give it."""
    look = presentation(options, result.manifest.presentation)
    manifest = result.manifest.model_copy(update={"presentation": look})
    return result.model_copy(update={"manifest": manifest})


def lacks_layout(layout: Layout, subject: str) -> InputError:
    owners = "`audit` and `snapshot`" if layout == "memo" else "`audit --standard ll144`"
    return InputError(
        f"{subject} has no {layout} layout, which is for {owners}. Give --layout full."
    )


def key_points(
    headline: str, qualifiers: Collection[str] = (), asides: Collection[str] = ()
) -> list[str]:
    """The points of a headline that belong beside its lead, in their order.

    A point is known by any phrase of it. Those with `qualifiers` change the answer, and are all
    kept. Those with `asides` do not, and never are. Of the rest, the first is kept, and others
    while there is room.
    """

    def having(phrases: Collection[str]) -> list[str]:
        return [p for p in points if any(phrase.casefold() in p.casefold() for phrase in phrases)]

    points = headline.split("\n")[1:]
    kept, aside = having(qualifiers), having(asides)
    rest = [point for point in points if point not in kept and point not in aside]
    kept += rest[: max(MOST_POINTS - len(kept), 1)]
    return [point for point in points if point in kept]


def make_document(
    result: Result,
    title: str,
    subtitle: str,
    sections: Sequence[Section],
    notices: Sequence[str] = (),
    key: Sequence[str] | None = None,
) -> Document:
    """A report that opens with the result's answer, and leaves out empty sections.

    `key` holds the points of the headline that belong in the box, by default the first three. If
    there are more, the last run together. A result of the first methods does not say which of its
    points qualify its answer, so it keeps them all there.
    """
    lead, *points = result.headline.split("\n")
    key = points[:MOST_POINTS] if key is None else key
    boxed = [*key[: MOST_POINTS - 1], " ".join(key[MOST_POINTS - 1 :])]
    warnings = [warning for warning in result.warnings if warning not in notices]
    if result.manifest.methods == 1:
        key, boxed, warnings = points, points, result.warnings
    misleads = result.verdict == "within_margin" and result.secondary_disparity()
    return Document(
        title=title,
        subtitle=subtitle,
        tone="plain" if misleads else result.verdict or "plain",
        lead=lead,
        points=list(filter(None, boxed)),
        remarks=[point for point in points if point not in key],
        sections=[section for section in sections if section.blocks],
        warnings=warnings,
        notices=notices,
    )
