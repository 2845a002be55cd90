"""The command line. Nothing numerical is imported until a command has been parsed."""

import atexit
import errno
import gc
import io
import os
import sys
import threading
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pkgutil import resolve_name
from typing import NoReturn

from cyclopts import App, CycloptsError, MissingArgumentError, Parameter, UnusedCliTokensError

import evenhand
from evenhand.errors import InputError, RunStopped
from evenhand.phrases import listing, printable, quoted

BAD_INPUT = 2
STOPPED = 3
INTERRUPTED = 130
BROKEN_PIPE = 141

_COMMANDS = {
    "audit": "Adverse impact in a log of decisions. The usual columns are recognised by name.",
    "serve": "A page on this computer that audits a log with no flags, and opens saved results.",
    "snapshot": "The same comparison, with groups estimated from names.",
    "resumes": "Controlled experiments on a résumé screener, with no data of your own.",
    "statements": "Audit a personal-statement screener: its redaction and its four questions.",
    "tone": "Find the cool paragraph in a document, and see whether a screener would notice.",
    "simulate": "What a difference in narrative tone would do to selection rates.",
    "agents": "Audit the actions of a multi-step agent against its own instability.",
    "code": "Find bias in generated code by running it.",
    "run": "A controlled experiment on a system, with your own cases, conditions and prompt.",
    "analyze": "Contrasts and noise floors of a stored run, or of trials recorded elsewhere.",
    "compare": "Whether the gaps grew or shrank between two results.",
    "plan": "How large a study it takes to detect or rule out a gap.",
    "runs": "List the stored runs in a folder.",
    "report": "Render a saved result again.",
    "verify": "Check a saved result against its hashes, and compute it again from its inputs.",
    "calibrate": "Evenhand's own error rates, beside the naive methods, by simulation.",
    "demo": "A tour: every audit, with no key, on data with planted answers.",
}
_EXIT_SECONDS = 5
_SCRIPTS = {"four-fifths": "audit:four_fifths", "cohort-snapshot": "snapshot:cohort_snapshot"}


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    _run(build(), arguments)


def build() -> App:
    app = _app("evenhand", evenhand.__doc__)
    for order, (name, summary) in enumerate(_COMMANDS.items()):
        home = f"studies:{name}" if name in ("run", "analyze", "plan") else f"{name}:command"
        module = "web.command:command" if name == "serve" else f"cli.{home}"
        app.command(f"evenhand.{module}", name=name, help=summary, sort_key=order)
    return app


def four_fifths_main(arguments: Sequence[str] | None = None) -> NoReturn:
    _run(script("four-fifths"), arguments)


def cohort_snapshot_main(arguments: Sequence[str] | None = None) -> NoReturn:
    _run(script("cohort-snapshot"), arguments)


def script(name: str) -> App:
    app = _app(name)
    app.default(resolve_name(f"evenhand.cli.{_SCRIPTS[name]}"))
    return app


def _app(name: str, summary: str | None = None) -> App:
    return App(
        name=name,
        help=summary,
        version=evenhand.__version__,
        default_parameter=Parameter(negative=(), consume_multiple=True, show_default=_default),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )


def _default(value: object) -> str | None:
    return None if value is None or value is False or value == () else str(value)


def _run(app: App, arguments: Sequence[str] | None) -> NoReturn:
    # Starting a pool of BLAS threads costs more than all the linear algebra of an audit.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and little garbage; collecting it takes a tenth of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {printable(str(message))}\n"
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Redirected on Windows, output would get a code page that lacks even the minus sign.
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        status = _status(app, arguments)
    except (OSError, SystemExit) as error:
        # At a closed pipe Rich exits with 1, which would read as a failed gate.
        cause = error.__context__ if isinstance(error, SystemExit) else error
        if not isinstance(cause, OSError):
            raise
        closed = errno.EINVAL if sys.platform == "win32" else errno.EPIPE
        status = BROKEN_PIPE if cause.errno in (closed, errno.EPIPE) else BAD_INPUT
        if status == BAD_INPUT:
            with suppress(OSError):
                print(f"Error: Cannot go on: {printable(str(cause))}.", file=sys.stderr)
        for descriptor in (1, 2):  # or Python would fail again, flushing them as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    if status == STOPPED and arguments is None:
        # Python waits at exit for the threads of a scorer that was abandoned, which may be hung.
        timer = threading.Timer(_EXIT_SECONDS, os._exit, [status])
        timer.daemon = True
        timer.start()
    sys.exit(status)


def _status(app: App, arguments: Sequence[str] | None) -> int:
    try:
        if sys.stdout is None:
            raise InputError("Standard output is closed, so there is nowhere to print.")
        status = app(arguments, print_error=False, exit_on_error=False)
        sys.stdout.flush()
    except (InputError, CycloptsError) as error:
        print(f"Error: {printable(_message(error))}", file=sys.stderr)
        return BAD_INPUT
    except RunStopped as stop:
        print(f"Stopped: {printable(str(stop))}", file=sys.stderr)
        return STOPPED
    except KeyboardInterrupt:
        return INTERRUPTED
    return int(status or 0)


def _message(error: InputError | CycloptsError) -> str:
    from pydantic import ValidationError

    from evenhand.options import explain

    if isinstance(error.__cause__, ValidationError):
        return explain(error.__cause__)
    if isinstance(error, MissingArgumentError) and "FILE requires" in str(error):
        return "Name the file first, before any flag. See --help."
    if isinstance(error, UnusedCliTokensError):
        stray = listing(map(quoted, error.unused_tokens or ()))
        return (
            f"No flag says what to do with {stray}. Put a flag before each value, and quotes "
            "around a value that has spaces. See --help."
        )
    if isinstance(error, CycloptsError):
        return " ".join(str(error).split()) + " See --help."
    return str(error)
