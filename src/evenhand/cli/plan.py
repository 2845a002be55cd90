"""`evenhand plan`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from evenhand.audits.studies.plan_options import PlanOptions
from evenhand.cli.output import DEFAULT_OUTPUT, Output

PlanFlags = Annotated[PlanOptions, Parameter(name="*", group=Group("Goal", sort_key=-3))]
DEFAULT_FLAGS = PlanOptions()


def command(
    pilot: Path | None = None,
    /,
    *,
    options: PlanFlags = DEFAULT_FLAGS,
    output: Output = DEFAULT_OUTPUT,
) -> int:
    """Find how many cases, cues and replicates, or applicants, it takes to settle a question.

    Parameters
    ----------
    pilot
        A run folder or a saved result, to take the noise from in place of assumptions.
    """
    output = output.prepare(*([pilot, pilot / "result.json"] if pilot else []))
    options = output.complete(options)

    from evenhand.audits.studies.planning import make_plan

    return output.deliver(make_plan(pilot, options))
