"""`evenhand verify`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from evenhand.cli.output import GATE_FAILED, print_json
from evenhand.errors import InputError
from evenhand.phrases import counted, printable

if TYPE_CHECKING:
    from evenhand.assurance.verify import Verification

_MOST_SHOWN = 40


def command(
    result: Path,
    /,
    *,
    input: Annotated[tuple[Path, ...], Parameter(metavar="FILE...")] = (),
    trust: bool = False,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
) -> int:
    """Check a saved result's hashes, recompute its figures, and render its report again.

    Exits with 0 if all agree, 1 if anything differs, and 2 if something could not be checked.

    Parameters
    ----------
    result
        A result saved as JSON, or a folder, all of whose results are checked.
    input
        The files that were audited, if they have been moved or renamed.
    trust
        Run the functions and call the servers that the result names, where no replies were kept.
    as_json
        Print the findings as JSON, and nothing else.
    """
    from evenhand.assurance.verify import verify

    found = verify(result, input, trust=trust)
    if as_json:
        print_json(found)
    else:
        _show(found)
    sys.stdout.flush()
    if found.status == "incomplete":
        raise InputError(" ".join(found.unchecked))
    return GATE_FAILED if found.differences else 0


def _show(found: "Verification") -> None:
    count = len(found.differences)
    differences = _first(found.differences)
    verified = "VERIFIED. The result follows from its inputs and recorded settings."
    if found.corrected:
        verified = "VERIFIED, apart from what has been corrected since this result was computed."
    print(
        {
            "verified": verified,
            "differs": f"NOT VERIFIED. Found {counted(count, 'difference')}.",
            "incomplete": "NOT VERIFIED. The check could not be completed.",
        }[found.status]
    )
    parts = {
        "Differences": differences,
        "Checked": found.checked,
        "Not checked": found.unchecked if differences else [],
        "Notes": found.notes,
        "Corrected since": _first(found.corrected),
    }
    for title, lines in parts.items():
        if lines:
            print("", title, *(f"- {printable(line)}" for line in lines), sep="\n")


def _first(differences: Sequence[object]) -> list[str]:
    lines, more = list(map(str, differences[:_MOST_SHOWN])), len(differences) - _MOST_SHOWN
    return [*lines, f"{more:,} more, which --json lists."] if more > 0 else lines
