"""The exceptions that tell the user what to do, as opposed to a fault in Evenhand."""

import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

FLAG = re.compile(r'"[^"]*"|(?<![\w-])--([a-z][a-z-]*[a-z])')
"""Finds the name of each flag in a message. A user's text in quotes matches with no name."""


class InputError(ValueError):
    """Bad input or usage. The message names the cause and the fix, and is shown as it is.

    Attributes:
        choices: For an option that would mend it, the values to choose from.
    """

    def __init__(self, *args: object, choices: Mapping[str, Sequence[str]] | None = None) -> None:
        super().__init__(*args)
        self.choices = choices or {}

    @property
    def options(self) -> list[str]:
        """The options that this is about, in the order in which it names them."""
        flags = filter(None, FLAG.findall(str(self)))
        return list(dict.fromkeys([*self.choices, *(flag.replace("-", "_") for flag in flags)]))


class RunStopped(Exception):
    """A run ended early. One that has a folder resumes when it is started again.

    Attributes:
        cause: Why it stopped, without the advice that the message adds.
        broken: The name of the system whose fatal fault stopped it, if one did.
        partial: Of a run that has no folder, what was answered before it stopped.
    """

    cause: str = ""
    broken: str | None = None
    partial: Any = None


def reason(error: Exception) -> str:
    """Why a file could not be read or written, to follow "Cannot write FILE:"."""
    said = str(getattr(error, "strerror", None) or error).rstrip(".")
    if isinstance(error, PermissionError) and sys.platform == "win32":
        return f"{said}. If it is open in Excel or another program, close it"
    return said
