"""What every command that calls a system does: preview or run, keep a folder, show the result."""

import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evenhand.cli.output import Output
from evenhand.phrases import counted, printable
from evenhand.trials.options import RunOptions

if TYPE_CHECKING:
    from evenhand.report.result import Result
    from evenhand.systems.protocol import System
    from evenhand.trials.design import Design
    from evenhand.trials.preview import Preview
    from evenhand.trials.replay import Run
    from evenhand.trials.result import StoredResult

RUNS_FOLDER = Path("evenhand-runs")


def conduct(
    design: "Design[Any]",
    result_type: "type[StoredResult]",
    options: RunOptions,
    output: Output,
    *,
    name: str,
    systems: "Mapping[str, System] | None" = None,
    addresses: Mapping[str, str | None] | None = None,
) -> int:
    """Carry out a command and return its exit status. `name` goes into the default folder's."""
    if options.dry_run:
        return show_preview(design, options, output)
    folder, run = run_in_folder(
        design, options, output, name=name, systems=systems, addresses=addresses
    )
    return keep_and_deliver(result_type.from_run(run), folder, output)


def keep_and_deliver(result: "Result", folder: Path, output: Output) -> int:
    """The run's folder always gets the result, wherever else --out sends it."""
    if output.out is None or Path(output.out).expanduser() != folder:
        say(f"Wrote {result.save(f'{folder}/')}")
    return output.deliver(result)


def show_preview(design: "Design[Any]", options: RunOptions, output: Output) -> int:
    from evenhand.trials.execution import by_role
    from evenhand.trials.preview import preview

    if options.system is not None:
        by_role(None, options)  # contacts nothing, but refuses a mistyped --system
    return print_preview(preview(design), output)


def print_preview(found: "Preview", output: Output) -> int:
    if output.as_json:
        sys.stdout.buffer.write(found.model_dump_json(indent=2).encode() + b"\n")
    else:
        print(found)
    sys.stdout.flush()
    for warning in found.warnings:
        say(f"Warning: {warning}")
    say("This was a dry run: nothing was called or written.")
    return 0


def run_in_folder(
    design: "Design[Any]",
    options: RunOptions,
    output: Output,
    *,
    name: str,
    systems: "Mapping[str, System] | None" = None,
    addresses: Mapping[str, str | None] | None = None,
    steps: tuple[str, ...] | None = None,
) -> tuple[Path, "Run"]:
    from evenhand.trials.execution import by_role, execute
    from evenhand.trials.preview import preview

    systems = by_role(systems, options)
    addresses = addresses or dict.fromkeys(systems, options.base_url)
    folder = run_folder(output, name, systems, addresses)
    announce(preview(design), folder)
    return folder, execute(
        design, systems, options, folder=folder, addresses=addresses, steps=steps, progress=True
    )


def announce(ahead: "Preview", folder: Path) -> None:
    for warning in ahead.warnings:
        say(f"Warning: {warning}")
    if ahead.calls:
        say(
            f"The plan takes {counted(ahead.calls, 'call')}. The run is kept in {folder}, which "
            "holds every prompt and reply, in files that only you can read."
        )


def run_folder(
    output: Output, name: str, systems: "Mapping[str, System]", addresses: Mapping[str, str | None]
) -> Path:
    """The default is named after the systems but not the plan, so that an edit is not paid for."""
    from evenhand.report.saving import renderer_for
    from evenhand.trials.encoding import digest, encode
    from evenhand.trials.plan import identify

    if output.out is not None and renderer_for(output.out) is None:
        return Path(output.out).expanduser()
    identities = {role: identify(one, addresses.get(role)) for role, one in systems.items()}
    words = " ".join([name[:40], *(system.name for system in systems.values())])
    label = re.sub(r"[\W_]+", "-", words.lower())[:60].strip("-")
    return RUNS_FOLDER / f"{label}-{digest(encode([name, identities]))[:6]}"


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)
