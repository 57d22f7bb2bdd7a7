"""Warnings about the user's files, from code that many commands reach and that has no result to put them in."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


def warn(message: str) -> None:
    if tell := _listener.get():
        tell(f"warning: {message}")


@contextmanager
def sent_to(tell: Callable[[str], None]) -> Iterator[None]:
    token = _listener.set(tell)
    try:
        yield
    finally:
        _listener.reset(token)
