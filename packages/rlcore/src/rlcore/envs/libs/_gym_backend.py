"""TorchRL's way to choose between Gym and Gymnasium. rlcore has only Gymnasium."""

import importlib
from collections.abc import Callable
from contextlib import ContextDecorator
from types import ModuleType

import gymnasium

from ..._overrides import Guarded


class set_gym_backend(ContextDecorator, Guarded):
    """A context manager or a decorator that accepts Gymnasium, by name or as a module, and refuses anything else."""

    def __init__(self, backend: str | ModuleType | Callable[[], ModuleType]) -> None:
        chosen = backend() if callable(backend) else backend
        if chosen not in ("gymnasium", gymnasium):
            raise NotImplementedError(f'rlcore does not support the backend {chosen!r}. Use "gymnasium".')
        self.backend = gymnasium

    def set(self) -> None:
        """Choose it for good. Since it is the only one, nothing changes."""

    def __enter__(self) -> None:
        self.set()

    def __exit__(self, *_: object) -> None:
        pass


def gym_backend(submodule: str | None = None) -> ModuleType:
    """Gymnasium, or one of its modules."""
    return gymnasium if submodule is None else importlib.import_module(f"gymnasium.{submodule.lstrip('.')}")
