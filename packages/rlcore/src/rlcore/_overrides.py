"""The one test for whether a user has changed an object, so that a fast path must step aside.

A fast path skips some of an object's methods. It takes a snapshot of them when rlcore is imported, and runs only while
`is_unmodified` finds the same ones.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from ._private_api.torch_state import has_hooks

#: A class's methods, by name, as they once were.
Snapshot = Mapping[str, object]

_Class = TypeVar("_Class", bound=type)


def snapshot(cls: type, names: Iterable[str]) -> Snapshot:
    """These methods of the class, as they are now."""
    return {name: getattr(cls, name) for name in names}


def snapshot_methods(names: Iterable[str]) -> Callable[[_Class], _Class]:
    """A class decorator that keeps a snapshot as `_original_methods`, which a user's subclass inherits."""

    def decorate(cls: _Class) -> _Class:
        cls._original_methods = snapshot(cls, names)  # type: ignore[attr-defined]
        return cls

    return decorate


def is_unmodified(instance: Any, original: Snapshot) -> bool:
    """Whether the instance would still run the original methods.

    It would not if a subclass overrides one, or if one was replaced on the instance or on any of its classes. A hook on
    a module counts as a change to its `forward`.
    """
    cls, attributes = type(instance), instance.__dict__
    for name in original:
        if name in attributes or getattr(cls, name) is not original[name]:
            return False
    return "forward" not in original or not has_hooks(instance)
