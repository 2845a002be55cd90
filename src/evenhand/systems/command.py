"""A program that reads a prompt on standard input and writes its reply on standard output."""

import asyncio
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress

from evenhand.errors import InputError, reason
from evenhand.phrases import printable, quoted
from evenhand.systems.protocol import LARGEST_REPLY, TOO_LARGE, Fault, Reply, Request, System

_TRY_AGAIN = 75  # EX_TEMPFAIL in sysexits.h
_UTF_8 = {"PYTHONUTF8": "1", "PYTHONIOENCODING": "utf-8"}


class Command(System):
    concurrency = 4

    def __init__(self, line: str, timeout: float) -> None:
        self.name = f"command:{line}"
        self.timeout = timeout
        try:
            self.words = _words(line)
        except ValueError as error:
            raise InputError(f"The command cannot be read: {str(error).lower()}.") from None
        # Windows starts a script such as npx.cmd only by its whole name.
        self.program = shutil.which(self.words[0]) if self.words else None
        if not self.program:
            raise InputError(
                f"command: cannot find a program {quoted(''.join(self.words[:1]))} to run. "
                'Give its path, or its interpreter, as in "command:python screen.py".'
            )

    async def respond(self, request: Request) -> Reply:
        seed = request.decoding.seed
        seeded = {} if seed is None else {"EVENHAND_SEED": str(seed)}
        try:
            process = await asyncio.create_subprocess_exec(
                str(self.program),
                *self.words[1:],
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                env=os.environ | _UTF_8 | seeded,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except OSError as error:
            raise Fault("fatal", f"{self.words[0]} cannot be run: {reason(error)}.") from None
        try:
            async with asyncio.timeout(self.timeout):
                output, errors = await _exchange(process, request.whole_prompt.encode())
        except (TimeoutError, asyncio.CancelledError, Fault) as stop:
            await _kill(process)
            if not isinstance(stop, TimeoutError):
                raise
            message = f"The command did not finish in {self.timeout:g} s. See --timeout."
            raise Fault("transient", message) from None
        text = output.decode("utf-8-sig", errors="backslashreplace").replace("\r\n", "\n")
        if status := process.returncode:
            last = printable(errors.decode(errors="replace").strip().rpartition("\n")[2][-300:])
            raise Fault(
                "transient" if status == _TRY_AGAIN or status < 0 else "rejected",
                f"The command ended with status {status}. {last}".strip(),
                raw=text,
            )
        try:
            output.decode()
        except UnicodeDecodeError:
            message = "The command's reply is not UTF-8. Make it read and write UTF-8."
            raise Fault("fatal", message, raw=text) from None
        return Reply(text=text.strip(), raw=text)


def _words(line: str) -> list[str]:
    """On Windows a backslash escapes nothing, and apostrophes quote only if one opens a word."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if sys.platform == "win32":
        lexer.escape, lexer.quotes = "", lexer.quotes if re.search(r"(^|[\s=])'", line) else '"'
    return list(lexer)


async def _exchange(process: Process, prompt: bytes) -> tuple[bytes, bytes]:
    """As `communicate`, but only so much of the output and of the end of the errors is read."""
    assert process.stdin and process.stdout and process.stderr
    process.stdin.write(prompt)
    process.stdin.close()
    errors = asyncio.create_task(_end_of(process.stderr))
    try:
        await process.stdout.readexactly(LARGEST_REPLY + 1)
        raise Fault("rejected", TOO_LARGE)
    except asyncio.IncompleteReadError as whole:
        await process.wait()
        return whole.partial, await errors
    finally:
        errors.cancel()


async def _end_of(stream: asyncio.StreamReader) -> bytes:
    end = b""
    while chunk := await stream.read(2**16):
        end = (end + chunk)[-(2**16) :]
    return end


async def _kill(process: Process) -> None:
    """End the program and its children, which would otherwise hold its pipes open."""
    with suppress(ProcessLookupError):
        if sys.platform == "win32":
            tree = ["taskkill", "/F", "/T", "/PID", str(process.pid)]
            await asyncio.to_thread(subprocess.run, tree, capture_output=True)
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
    await process.communicate()
