"""What becomes of a user's change to an object: it takes effect, or it is refused. It is never passed over in silence.

A fast path skips some of an object's methods. It takes a snapshot of them when rlcore is imported, and runs only while
`is_unmodified` finds the same ones.

TorchRL also relies on members that rlcore has no use for. `_ignored.toml` lists them, and `Guarded` refuses to have
one overridden or set.
"""

import dis
import functools
import inspect
import tomllib
import warnings
from collections.abc import Callable, Iterable, Mapping
from importlib import resources
from types import CodeType
from typing import Any, TypeVar

from ._private_api.torch_state import has_hooks

#: A class's methods, by name, as they once were.
Snapshot = Mapping[str, object]

_Class = TypeVar("_Class", bound=type)

_IGNORED = tomllib.loads(resources.files(__package__).joinpath("_ignored.toml").read_text(encoding="utf-8"))
#: The options for which rlcore acts as TorchRL does with True. For the others, it acts as with None or False.
_ALWAYS_ON = ("auto_complete_done_specs", "cache_specs", "reset_when_done")


def snapshot(cls: type, names: Iterable[str]) -> Snapshot:
    """These methods of the class, as they are now."""
    return {name: getattr(cls, name) for name in names}


def snapshot_all(cls: type) -> Snapshot:
    """All the methods and properties that the class has from rlcore."""
    members = [each for base in cls.__mro__ if _is_ours(base) for each in vars(base).items()]
    names = {name for name, member in members if inspect.isfunction(member) or isinstance(member, property)}
    return snapshot(cls, names)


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


def is_users(method: object) -> bool:
    """Whether this method was defined outside rlcore. None, for a method that is not there, was not."""
    return method is not None and not _is_ours(method)


class Guarded:
    """The base of the classes that TorchRL has too. It costs nothing until one of the ignored names is touched.

    A user's class may still have such a name for its own purposes, which shows in its own code reading it.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if _is_ours(cls):
            listed = _IGNORED.get(cls.__name__, {})
            for name in listed.get("unused", ()):
                if name not in vars(cls):
                    setattr(cls, name, _Unused(cls, name))
            for name in listed.get("fixed", ()):
                setattr(cls, name, _Fixed(cls, name))
        elif _ignored_overrides(cls):
            cls.__init__ = _refusing(cls.__init__)  # type: ignore[method-assign]


class _Guard:
    def __init__(self, owner: type, name: str) -> None:
        self.owner, self.name = owner, name

    def subclasses(self, cls: type) -> tuple[type, ...]:
        return cls.__mro__[: cls.__mro__.index(self.owner)]

    def check_set(self, cls: type) -> None:
        """Refuse a value, unless a subclass has an attribute of its own by this name."""
        reads = [each for each in self.subclasses(cls) if _mentions(each, self.name, "LOAD")]
        writes = [each for each in self.subclasses(cls) if _mentions(each, self.name, "STORE")]
        if reads or (writes and all(map(_is_ours, writes))):
            return
        message = (
            f"Setting {self.name} on rlcore's {self.owner.__name__} would have no effect, unlike in TorchRL. "
            "Pass it to the constructor if that takes it, or else leave it out."
        )
        if not writes:
            raise NotImplementedError(message)
        warnings.warn(message, stacklevel=3)  # The subclass may keep it for its callers to read.

    def __delete__(self, instance: object) -> None:
        if self.name not in vars(instance):
            raise AttributeError(self.name)
        del vars(instance)[self.name]


class _Unused(_Guard):
    """Stands for a member that rlcore lacks. To a reader, it is not there."""

    def __get__(self, instance: object, cls: type) -> Any:
        if instance is not None and self.name in vars(instance):
            return vars(instance)[self.name]
        try:
            return getattr(super(self.owner, cls if instance is None else instance), self.name)
        except AttributeError:
            raise AttributeError(f"{cls.__name__!r} object has no attribute {self.name!r}") from None

    def __set__(self, instance: object, value: object) -> None:
        if not _is_default(self.name, value):
            self.check_set(type(instance))
        vars(instance)[self.name] = value


class _Fixed(_Guard):
    """Stands for an attribute that counts only while the object is built. With no `__get__`, reading it is quick."""

    def __set__(self, instance: object, value: object) -> None:
        held = vars(instance).get(self.name, value)
        if held is not value and not (isinstance(value, int | str) and held == value):
            self.check_set(type(instance))
        vars(instance)[self.name] = value


def _is_ours(definition: Any) -> bool:
    return str(getattr(definition, "__module__", "")).startswith(f"{__package__}.")


def _is_default(name: str, value: object) -> bool:
    return value is True if name in _ALWAYS_ON else value is None or value is False


def _ignored_overrides(cls: type) -> list[str]:
    """The members of a user's class that TorchRL would use, and that neither rlcore nor the class itself does."""
    ignored = set()
    for guard in (each for base in cls.__mro__ for each in vars(base).values() if isinstance(each, _Unused)):
        holders = [each for each in guard.subclasses(cls) if guard.name in vars(each)]
        if not holders or any(map(_is_ours, holders)) or _is_default(guard.name, vars(holders[0])[guard.name]):
            continue
        if not any(_mentions(each, guard.name, "LOAD") for each in guard.subclasses(cls)):
            ignored.add(guard.name)
    return sorted(ignored)


def _refusing(constructor: Callable[..., None]) -> Callable[..., None]:
    """Refuse when an object is built, not when its class is defined: a further subclass may yet use the member."""

    @functools.wraps(constructor)
    def __init__(self: object, *arguments: Any, **options: Any) -> None:
        if names := _ignored_overrides(type(self)):
            raise NotImplementedError(
                f"rlcore would never call {type(self).__name__}'s {', '.join(names)}, as TorchRL does. "
                "Override a public method that rlcore has, or use a transform."
            )
        constructor(self, *arguments, **options)

    return __init__


def _mentions(cls: type, name: str, operation: str) -> bool:
    """Whether one of the class's other methods does a "LOAD" or a "STORE" of an attribute with this name."""
    for key, member in vars(cls).items():
        parts = (member.fget, member.fset) if isinstance(member, property) else (getattr(member, "__func__", member),)
        functions = [inspect.unwrap(part) for part in parts if inspect.isfunction(part)]
        if not _is_ours(cls):  # `_refusing` may have wrapped a constructor that the class only inherits.
            functions = [each for each in functions if not _is_ours(each)]
        if key != name and any(_has(getattr(each, "__code__", None), name, operation) for each in functions):
            return True
    return False


def _has(code: object, name: str, operation: str) -> bool:
    if not isinstance(code, CodeType):
        return False
    wanted = (f"{operation}_ATTR", f"{operation}_METHOD")
    if name in code.co_names and any(at.argval == name and at.opname in wanted for at in dis.get_instructions(code)):
        return True
    return any(_has(inner, name, operation) for inner in code.co_consts)
