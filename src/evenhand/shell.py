"""Commands that a user can paste into sh, cmd.exe or PowerShell."""

import re
import shlex
import sys
from collections.abc import Iterable

_BARE = re.compile(r"[\w+=:,./-]+", re.ASCII)
# What one of the three shells acts on between double quotes. PowerShell also ends them at ” or „.
_ACTIVE = re.compile(r'["“”„`\\!\n]|\$(?![ )]|$)|%.*%')


def command_line(words: Iterable[object]) -> str:
    """The words as a command, each quoted if it must be."""
    return " ".join(map(shell_word, words))


def shell_word(value: object) -> str:
    """One argument, in the double quotes that all three shells read.

    The few words that no quoting suits everywhere are quoted for sh, or on Windows for cmd.exe.
    """
    word = str(value)
    if _BARE.fullmatch(word):
        return word
    if not _ACTIVE.search(word):
        return f'"{word}"'
    if sys.platform != "win32":
        return shlex.quote(word)
    # A caret escapes only outside quotes, and backslashes count double before a quote.
    pieces = re.split(r"([%$`!“”„])", word.replace("\n", " "))
    inner = (re.sub(r'(\\*)("|$)', r"\1\1\2\2", piece) for piece in pieces)
    return "".join(f"^{p}" if at % 2 else p and f'"{p}"' for at, p in enumerate(inner))
