"""The wrapper of every command: its settings, its dry run, its run, its output and exit status."""

import inspect
import re
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from os.path import lexists
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

from cyclopts import Parameter, UnusedCliTokensError

from evenhand.cli import STOPPED
from evenhand.cli.output import Output, print_json, refuse_overwriting, say
from evenhand.errors import InputError
from evenhand.inputs.options import ExportOptions
from evenhand.options import Options
from evenhand.phrases import counted

if TYPE_CHECKING:
    from evenhand.trials.dry_run import Preview
    from evenhand.trials.runner import Prepared

_INPUTS = {"file", "more", "input", "document", "config", "study", "paths", "folders", "pilot"}
"""The arguments, other than options, that name files which `--out` must not overwrite."""


def audit_command(function: Callable[..., Any]) -> Callable[..., int]:
    """Return a command that also takes the output flags, and reads its options from `--settings`.

    `function` has a keyword `options`, annotated with an `Options` class, and may have `output`.
    It returns a result, which is delivered; or a `Prepared`, which is previewed or run; or, if it
    has done all there is to do, an exit status.
    """
    signature = inspect.signature(function)
    parameters = dict(signature.parameters)
    hint = parameters["options"].annotation
    options_type: type[Options] = next(iter(get_args(hint)), hint)
    parameters["options"] = parameters["options"].replace(
        annotation=Annotated[hint, Parameter(name="*")], default=options_type()
    )
    if "settings" not in parameters:
        parameters["output"] = inspect.Parameter(
            "output", inspect.Parameter.KEYWORD_ONLY, default=Output(), annotation=Output
        )
    offered = signature.replace(parameters=list(parameters.values()))

    @wraps(function)
    def command(*arguments: Any, **keywords: Any) -> int:
        bound = offered.bind(*arguments, **keywords)
        bound.apply_defaults()
        given = bound.arguments
        output = given.pop("output", Output()).with_settings()
        flags = given["options"].model_dump(exclude_unset=True)
        given["options"] = options_type.resolve(flags, given.get("settings", output.settings))
        inputs = [
            *_paths(given[name] for name in _INPUTS & given.keys()),
            *given["options"].input_files(),
        ]
        extra = {"output": output} if "output" in signature.parameters else {}
        if given["options"].writes_texts(output.out):
            refuse_overwriting(str(output.out), inputs)
            output = output.model_copy(update={"out": None})
        output.check(inputs)
        if output.layout and output.layout not in ("full", *given["options"].layouts()):
            from evenhand.report.result import lacks_layout

            raise lacks_layout(output.layout, "This command, as given,")
        if output.out and isinstance(given["options"], ExportOptions):
            _spare_tables(output, inputs)
        return _conclude(function(*bound.args, **bound.kwargs, **extra), output)

    del command.__wrapped__
    command.__signature__ = offered  # type: ignore[attr-defined]
    command.__annotations__ = {name: one.annotation for name, one in parameters.items()}
    return command


def tables(file: str, more: Sequence[str]) -> str | list[str]:
    """The files of a command that takes several. A word that names none has lost its flag."""
    if stray := [word for word in more if not re.search(r"[./\\*]", word) and not lexists(word)]:
        raise UnusedCliTokensError(unused_tokens=stray)
    return [file, *more] if more else file


def _spare_tables(output: Output, inputs: Sequence[str | Path]) -> None:
    """Refuse an `--out` that would replace any file of a folder, a pattern or a join."""
    from evenhand.inputs.files import files_at
    from evenhand.report.result import REPORT_FILE
    from evenhand.trials.folder import STORE_FILE

    # The folder of a run holds its reports, which are there to be replaced.
    files = [file for one in inputs if not lexists(Path(one, STORE_FILE)) for file in files_at(one)]
    folder = output.folder()
    written = [folder / REPORT_FILE, *folder.glob("tables/*.csv")] if folder else [str(output.out)]
    for target in written:
        refuse_overwriting(target, files)


def _paths(arguments: Iterable[Any]) -> list[str | Path]:
    lists = (one if isinstance(one, list | tuple) else [one] for one in arguments)
    return [path for paths in lists for path in paths if path is not None]


def _conclude(outcome: Any, output: Output) -> int:
    from evenhand.report.result import Result

    if isinstance(outcome, int):
        return outcome
    return output.deliver(outcome) if isinstance(outcome, Result) else _experiment(outcome, output)


def _experiment(prepared: "Prepared[Any]", output: Output) -> int:
    from evenhand.report.result import NO_CHANGE
    from evenhand.trials import runner

    if output.fail_on == "worse":
        raise InputError(NO_CHANGE)
    output.check([file.path for file in prepared.inputs if file.path])
    for note in prepared.notes:
        say(note)
    if prepared.options.dry_run:
        return _show_preview(runner.preview(prepared), output)
    warned: list[str] = []

    def announce(ahead: "Preview", folder: Path) -> None:
        for warning in ahead.warnings:
            if warning not in warned:
                warned.append(warning)
                say(f"Warning: {warning}")
        if ahead.calls:
            calls = f"{'at most ' if ahead.at_most else ''}{counted(ahead.calls, 'call')}"
            say(
                f"The plan takes {calls}. The run is kept in {folder}, "
                "which holds every prompt and reply, in files that only you can read."
            )
            if ahead.cost != 0:
                say(" ".join([*ahead.forecasts(), "--dry-run gives the assumptions."]))

    named = output.folder()
    folder = runner.run_folder(prepared, named, gate=output.fail_on is not None)
    if named and folder != named:
        say(f"{named} keeps its earlier run and result. The new ones go to {folder}.")
        output = output.model_copy(update={"out": f"{folder}/"})
    outcome = runner.run(prepared, folder, progress=True, announce=announce)
    # The run's folder always gets the result, wherever else --out sends it.
    if not isinstance(outcome, int) and folder not in (None, output.folder()):
        say(f"Wrote {outcome.save(f'{folder}/')}")
    status = _conclude(outcome, output)
    stopping = getattr(outcome, "stopping", None)
    return status or (STOPPED if stopping and stopping.reason == "budget" else 0)


def _show_preview(ahead: "Preview", output: Output) -> int:
    if output.as_json:
        print_json(ahead)
    else:
        print(ahead, flush=True)
    for warning in ahead.warnings:
        say(f"Warning: {warning}")
    say("This was a dry run: nothing was called or written.")
    return 0
