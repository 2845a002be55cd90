"""While someone else's result is recomputed, nothing that it names may be run or contacted."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from evenhand.errors import InputError
from evenhand.phrases import quoted

_TRUSTED = ContextVar("trusted", default=True)


@contextmanager
def trusting(trusted: bool) -> Iterator[None]:
    token = _TRUSTED.set(trusted)
    try:
        yield
    finally:
        _TRUSTED.reset(token)


def require_trust(name: str) -> None:
    """Raise `InputError` if the function, program or server of this name must be left alone."""
    if not _TRUSTED.get():
        raise InputError(
            f"That would run or contact {quoted(name)}, which the result names. If you know what "
            "that is, add --trust."
        )
