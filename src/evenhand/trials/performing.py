"""Carrying out a design from Python: what every audit's library function does."""

from collections.abc import Callable
from os import PathLike, fspath
from typing import Any, TypeVar

from evenhand.errors import InputError
from evenhand.report.saving import require_folder
from evenhand.systems.opening import open_system
from evenhand.systems.protocol import System
from evenhand.trials.design import Design
from evenhand.trials.execution import execute
from evenhand.trials.options import RunOptions
from evenhand.trials.result import StoredResult

Stored = TypeVar("Stored", bound=StoredResult)
Tested = str | System | Callable[..., Any] | None
"""What `--system` takes, a `System`, or a function from texts to values."""


def perform(
    design: Design[Any],
    result_type: type[Stored],
    options: RunOptions,
    system: Tested,
    out: str | PathLike[str] | None,
    progress: bool,
) -> Stored:
    """Run and analyse. `out` is a folder to keep the run in; without one nothing is written."""
    if options.dry_run:
        raise InputError("For a dry run, use the command line, or call `preview` on a study.")
    require_folder(out)
    tested = None
    if system is not None:
        tested = open_system(
            system,
            base_url=options.base_url,
            api_key_env=options.api_key_env,
            timeout=options.timeout,
        )
    result = result_type.from_run(execute(design, tested, options, folder=out, progress=progress))
    if out is not None:
        result.save(fspath(out))
    return result
