"""Whether recurrent modules take one step at a time, or read the last batch dimension as time."""

import functools
import threading
from collections.abc import Callable
from typing import Any

from ..._overrides import Guarded


class _State(threading.local):
    """Each thread has its own mode, so that one may collect while another trains."""

    def __init__(self) -> None:
        self.mode: bool | None = None


_state = _State()


def recurrent_mode() -> bool | None:
    """What `set_recurrent_mode` has chosen, or None outside it."""
    return _state.mode


class set_recurrent_mode(Guarded):
    """A context manager or a decorator. With True or "recurrent", data is a sequence; with False or "sequential", not.

    Losses call their networks with it on. An estimator that you call yourself does not.
    """

    def __init__(self, mode: bool | str | None = True) -> None:
        if mode not in (True, False, None, "recurrent", "sequential"):
            raise ValueError(f'The recurrent mode is {mode!r}. Use True, False, "recurrent" or "sequential".')
        self.mode = mode == "recurrent" if isinstance(mode, str) else mode

    def __enter__(self) -> None:
        self._before, _state.mode = _state.mode, self.mode

    def __exit__(self, *_: object) -> None:
        _state.mode = self._before

    def __call__(self, func: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(func)
        def wrapper(*arguments: Any, **options: Any) -> Any:
            with set_recurrent_mode(self.mode):
                return func(*arguments, **options)

        return wrapper
