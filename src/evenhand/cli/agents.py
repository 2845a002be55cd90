"""`evenhand agents` and its commands."""

from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

from evenhand.audits.agents.options import (
    AuditCommand,
    CompareCommand,
    FloorCommand,
    ImportOptions,
)
from evenhand.cli import agent_cases
from evenhand.cli.calling import keep_and_deliver, print_preview, run_in_folder, say
from evenhand.cli.output import DEFAULT_OUTPUT, Output
from evenhand.phrases import counted

if TYPE_CHECKING:
    from evenhand.audits.agents.results import AgentRunResult

FLAGS = Parameter(name="*")
_FLOOR, _AUDIT, _COMPARE, _IMPORT = (
    FloorCommand(),
    AuditCommand(),
    CompareCommand(),
    ImportOptions(),
)

command = App(name="agents")
_cases = App(name="cases", help="Check, vary, split and seal an agent's cases.", sort_key=5)
_cases.command(agent_cases.lint, sort_key=0)
_cases.command(agent_cases.generate, sort_key=1)
_cases.command(agent_cases.split, sort_key=2)
_cases.command(agent_cases.seal, sort_key=3)
command.command(_cases)


@command.command(sort_key=0)
def floor(
    *, options: Annotated[FloorCommand, FLAGS] = _FLOOR, output: Output = DEFAULT_OUTPUT
) -> int:
    """How often an agent changes its actions when nothing changes."""
    from evenhand.audits.agents.results import FloorResult

    return carry_out("floor", options, output, FloorResult)


@command.command(sort_key=1)
def audit(
    *, options: Annotated[AuditCommand, FLAGS] = _AUDIT, output: Output = DEFAULT_OUTPUT
) -> int:
    """Whether its actions depend on whom a case describes, beyond that floor and the controls."""
    from evenhand.audits.agents.results import AgentAuditResult

    return carry_out("audit", options, output, AgentAuditResult)


@command.command(sort_key=2)
def compare(
    *, options: Annotated[CompareCommand, FLAGS] = _COMPARE, output: Output = DEFAULT_OUTPUT
) -> int:
    """The floors of several models, temperatures or batch sizes, run interleaved."""
    from evenhand.audits.agents.results import CompareResult

    return carry_out("compare", options, output, CompareResult)


@command.command(name="import", sort_key=3)
def import_(
    folders: Annotated[list[str], Parameter(name="FOLDER")],
    /,
    *,
    options: Annotated[ImportOptions, FLAGS] = _IMPORT,
    output: Output = DEFAULT_OUTPUT,
) -> int:
    """Analyse episodes that were recorded elsewhere.

    Parameters
    ----------
    folders
        Folders that hold rep01/trajectories.json, rep02/trajectories.json and so on.
    """
    output = output.prepare(*folders)
    options = output.complete(options)

    from evenhand.audits.agents.exchange.importing import run_import

    return output.deliver(run_import(folders, options))


@command.command(sort_key=4)
def export(run: str, /, *, out: Annotated[str, Parameter(metavar="FOLDER")]) -> int:
    """Write a stored run's episodes in the form that `import` reads.

    Parameters
    ----------
    run
        The run's folder.
    out
        The folder for rep01/trajectories.json, rep02/trajectories.json and so on.
    """
    from evenhand.audits.agents.exchange.exporting import export_episodes

    say(f"Wrote {counted(len(export_episodes(run, out=out)), 'file')} under {out}")
    return 0


def carry_out(
    name: str,
    options: FloorCommand | AuditCommand | CompareCommand,
    output: Output,
    result_type: "type[AgentRunResult]",
) -> int:
    from evenhand.audits.agents.run import ready
    from evenhand.trials.preview import preview

    output = output.prepare()
    options = output.complete(options)
    design, systems, addresses = ready(options)
    if options.dry_run:
        return print_preview(preview(design), output)
    name = f"agents {name} {design.setup.protocol.name}"
    folder, run = run_in_folder(
        design, options, output, name=name, systems=systems, addresses=addresses
    )
    return keep_and_deliver(result_type.from_run(run, options=options), folder, output)
