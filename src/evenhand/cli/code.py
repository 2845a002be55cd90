"""`evenhand code` and its commands."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from evenhand.audits.code.checking.options import CheckOptions, ScrubOptions
from evenhand.cli.output import DEFAULT_OUTPUT, Output

FLAGS = Parameter(name="*")

command = App(name="code")
command.command(
    "evenhand.cli.code_bench:bench",
    name="bench",
    help="Prompt code models, check what they write, and compare mitigations.",
    sort_key=2,
)
_CHECK, _SCRUB = CheckOptions(), ScrubOptions()


@command.command(sort_key=0)
def check(
    *paths: Path, options: Annotated[CheckOptions, FLAGS] = _CHECK, output: Output = DEFAULT_OUTPUT
) -> int:
    """Run functions in a sandbox, and show two inputs for each attribute that changes an outcome.

    Parameters
    ----------
    paths
        Python files, folders of them, or JSONL files with `id` and `code` on each line.
    """
    output = output.prepare(*paths)
    options = output.complete(options)

    from evenhand.audits.code.checking.run import check_files

    return output.deliver(check_files(paths, options))


@command.command(sort_key=1)
def scrub(
    *paths: Path, options: Annotated[ScrubOptions, FLAGS] = _SCRUB, output: Output = DEFAULT_OUTPUT
) -> int:
    """Rewrite biased functions, check them again and show the diff. Files change only if asked.

    Parameters
    ----------
    paths
        Python files, folders of them, or JSONL files with `id` and `code` on each line.
    """
    output = output.prepare(*paths)
    options = output.complete(options)

    from evenhand.audits.code.scrubbing.run import scrub_files

    return output.deliver(scrub_files(paths, options))
