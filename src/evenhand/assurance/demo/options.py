"""The options of `demo`: flags and keyword arguments alike."""

from typing import Annotated

from cyclopts import Parameter
from pydantic import Field

from evenhand.options import Options

_Folder = Annotated[str | None, Parameter(metavar="DIR")]


class DemoOptions(Options):
    offline: bool = False
    """Download nothing, and so leave out the steps that use a real embedding model."""
    only: Annotated[tuple[str, ...], Parameter(metavar="NAME...")] = ()
    """Some of audit, compare, snapshot, resumes, run, analyze, plan, statements, tone, simulate,
    agents and code; or single steps, such as resumes-names."""
    baseline: _Folder = None
    """Compare the results with those of an earlier demo, such as examples/demo in a clone."""
    save_baseline: _Folder = None
    """If every check passes, also keep the result files alone in this folder."""
    seed: Annotated[int, Field(ge=0)] = 0
    """Draws the data and the simulated systems' noise. The planted answers stay the same."""
    workers: Annotated[Annotated[int, Field(ge=1, le=61)] | None, Parameter(metavar="N")] = None
    """How many processes to use, which changes no number. By default one a core, up to four."""
