"""The agent audits as functions. Keyword arguments are the flags, with underscores."""

from collections.abc import Sequence
from os import PathLike, fspath
from typing import Any, TypeVar

from evenhand.audits.agents.banding import read_banding
from evenhand.audits.agents.options import AuditCommand, CompareCommand, FloorCommand
from evenhand.audits.agents.results import (
    AgentAuditResult,
    AgentRunResult,
    CompareResult,
    FloorResult,
)
from evenhand.audits.agents.running.opening import Agent
from evenhand.audits.agents.running.preparing import Prepared, prepare
from evenhand.errors import InputError
from evenhand.report.saving import require_folder
from evenhand.trials.execution import execute

Folder = str | PathLike[str] | None
Command = FloorCommand | AuditCommand | CompareCommand
Found = TypeVar("Found", bound=AgentRunResult)


def floor(*, system: Agent | None = None, out: Folder = None, **options: Any) -> FloorResult:
    """How often an agent changes its actions when nothing changes.

    Args:
        system: What `--system` takes, or a `System`. With `whole=True`, a function from a case to
            its actions.
        out: A folder in which to keep the run and its report, and from which to resume. Without
            one nothing is written.
        **options: The other flags; also `settings`, a TOML file, and `progress`.
    """
    return _perform(FloorCommand, FloorResult, system, (), out, options)


def audit(*, system: Agent | None = None, out: Folder = None, **options: Any) -> AgentAuditResult:
    """Whether its actions depend on whom a case describes. Arguments are as for `floor`."""
    return _perform(AuditCommand, AgentAuditResult, system, (), out, options)


def compare(
    *,
    system: Agent | None = None,
    models: Sequence[Agent] = (),
    out: Folder = None,
    **options: Any,
) -> CompareResult:
    """The floors of several `models`, `temperatures` or `batch_sizes`, run interleaved."""
    several = [models] if isinstance(models, str) else models
    return _perform(CompareCommand, CompareResult, system, several, out, options)


def ready(options: Command, system: Agent | None = None, models: Sequence[Agent] = ()) -> Prepared:
    """The design and its systems, with the bands checked too before anything is called."""
    prepared = prepare(options, system, models)
    read_banding(options, prepared.design.setup.protocol, prepared.design.setup.cases)
    return prepared


def _perform(
    options_type: type[Command],
    result_type: type[Found],
    system: Agent | None,
    models: Sequence[Agent],
    out: Folder,
    given: dict[str, Any],
) -> Found:
    progress, settings = given.pop("progress", False), given.pop("settings", None)
    options = options_type.resolve(given, settings)
    if options.dry_run:
        raise InputError("For a dry run, use the command line.")
    require_folder(out)
    design, systems, addresses = ready(options, system, models)
    run = execute(design, systems, options, folder=out, addresses=addresses, progress=progress)
    result = result_type.from_run(run, options=options)
    if out is not None:
        result.save(fspath(out))
    return result
