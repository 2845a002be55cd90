"""What every command does with its result: show it, save it, and turn it into an exit status."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

from cyclopts import Group, Parameter
from pydantic import BaseModel

from evenhand.cli import STOPPED
from evenhand.errors import InputError
from evenhand.options import SHARED_KEYS, read_settings
from evenhand.phrases import printable
from evenhand.report.options import ReportOptions

if TYPE_CHECKING:
    from evenhand.report.result import Result

GATE_FAILED = 1


@Parameter(name="*", group=Group("Output", sort_key=1))
class Output(ReportOptions):
    out: Annotated[str | None, Parameter(alias="--out-dir", metavar="PATH")] = None
    """Write a .html, .pdf, .xlsx, .md, .json or JUnit .xml file, or a folder of report, tables
    and figures."""
    as_json: Annotated[bool, Parameter(name="--json")] = False
    """Print the result as JSON, and nothing else."""
    fail_on: Literal["disparity", "inconclusive", "worse"] | None = None
    """Exit with 1 on `disparity` or `invalid`; with `inconclusive`, on all but `within_margin`;
    with `worse`, if a gap grew."""
    settings: Path | None = None
    """A TOML file that supplies any flag."""

    def with_settings(self) -> Self:
        """These flags, with those from the settings file beneath them."""
        stored = {k: v for k, v in read_settings(self.settings).items() if k in SHARED_KEYS}
        return self.resolve(stored | self.model_dump(exclude_unset=True))

    def folder(self) -> Path | None:
        """The folder that `--out` names, if it names one."""
        from evenhand.report.saving import renderer_for

        if self.out is None or renderer_for(self.out) is not None:
            return None
        return Path(self.out).expanduser()

    def check(self, inputs: Sequence[str | Path]) -> None:
        """Refuse a bad destination before any work is done."""
        from evenhand.report.letterhead import presentation
        from evenhand.report.result import RESULT_FILE

        presentation(self, None)
        if self.out is not None:
            folder = self.folder()
            refuse_overwriting(folder / RESULT_FILE if folder else self.out, inputs)

    def deliver(self, result: "Result") -> int:
        """Save and print a result, and return the exit status."""
        from evenhand.report.gate import UNFINISHED
        from evenhand.report.result import presented
        from evenhand.report.saving import save

        fails = self.fail_on is not None and result.fails(self.fail_on)
        result = presented(result, self)
        # A layout that the result lacks is refused before anything is written.
        document = result.document() if result.manifest.presentation or not self.as_json else None
        written = save(result, self.out, self.fail_on) if self.out is not None else None
        if self.as_json:
            print_json(result)
        elif document:
            from evenhand.report.terminal import show

            show(document)
        sys.stdout.flush()
        warnings = dict.fromkeys([*result.warnings, *(document.reminders if document else ())])
        seen = document.notices if document and sys.stdout.isatty() and not self.as_json else ()
        messages = [f"Warning: {warning}" for warning in warnings if warning not in seen]
        messages += [f"Wrote {written}"] if written else []
        look = result.manifest.presentation
        if written and look and look.layout == "public" and self.folder():
            messages.append("Publish that page alone. The folder's other files hold more.")
        gap = result.secondary_disparity() if self.fail_on else None
        messages += [f"--fail-on fails, whatever the verdict: {gap}."] if gap else []
        unfinished = self.fail_on is not None and result.is_unfinished()
        messages += [UNFINISHED] if unfinished else []
        if messages and not self.as_json:
            print(file=sys.stderr)
        for message in messages:
            say(message)
        return GATE_FAILED if gap or fails else STOPPED if unfinished else 0


def refuse_overwriting(target: str | Path, inputs: Sequence[str | Path]) -> None:
    target = Path(target).expanduser()
    # An input that is a folder may be that of an earlier result.
    files = (Path(name, within).expanduser() for name in inputs for within in ("", "result.json"))
    if target.resolve() in {file.resolve() for file in files}:
        raise InputError(f"--out would overwrite the input, {target}. Choose another name.")


def print_json(record: BaseModel) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(record.model_dump_json(indent=2).encode() + b"\n")
    sys.stdout.flush()


def say(message: str) -> None:
    """Print on standard error, with any control characters made visible."""
    print(printable(message), file=sys.stderr)
