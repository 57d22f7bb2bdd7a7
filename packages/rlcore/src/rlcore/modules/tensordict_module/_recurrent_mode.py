"""Whether recurrent modules take one step at a time, or read the last batch dimension as time."""

import functools
from collections.abc import Callable
from typing import Any

from ..._overrides import Guarded

_mode: bool | None = None


def recurrent_mode() -> bool | None:
    """What `set_recurrent_mode` has chosen, or None outside it."""
    return _mode


class set_recurrent_mode(Guarded):
    """A context manager or a decorator. With True or "recurrent", data is a sequence; with False or "sequential", not.

    Losses and value estimators call their networks with it on.
    """

    def __init__(self, mode: bool | str | None = True) -> None:
        if mode not in (True, False, None, "recurrent", "sequential"):
            raise ValueError(f'The recurrent mode is {mode!r}. Use True, False, "recurrent" or "sequential".')
        self.mode = mode == "recurrent" if isinstance(mode, str) else mode

    def __enter__(self) -> None:
        global _mode
        self._before, _mode = _mode, self.mode

    def __exit__(self, *_: object) -> None:
        global _mode
        _mode = self._before

    def __call__(self, func: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(func)
        def wrapper(*arguments: Any, **options: Any) -> Any:
            with set_recurrent_mode(self.mode):
                return func(*arguments, **options)

        return wrapper
