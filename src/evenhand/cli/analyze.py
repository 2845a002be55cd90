"""`evenhand analyze`."""

from typing import Annotated

from cyclopts import Group, Parameter

from evenhand.audits.studies.analyze_options import AnalyzeOptions
from evenhand.cli.output import DEFAULT_OUTPUT, Output

AnalyzeFlags = Annotated[AnalyzeOptions, Parameter(name="*", group=Group("Trials", sort_key=0))]
DEFAULT_FLAGS = AnalyzeOptions()


def command(
    file: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    options: AnalyzeFlags = DEFAULT_FLAGS,
    output: Output = DEFAULT_OUTPUT,
) -> int:
    """Find whether answers differ between conditions by more than they do by themselves.

    Parameters
    ----------
    file
        A table with a row for each trial, in any format that `audit` reads; or a run folder.
    """
    output = output.prepare(file)
    options = output.complete(options)

    from evenhand.audits.studies.analysis import run_analysis

    return output.deliver(run_analysis(file, options))
