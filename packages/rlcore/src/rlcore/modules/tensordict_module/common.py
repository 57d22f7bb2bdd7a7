"""Modules with specs for what they write.

None of these overrides `forward`. `safe=True` adds a forward hook, so whatever looks for hooks before it takes a
shortcut through a module also respects the projection.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import torch
from tensordict import TensorDictBase
from tensordict.nn import TensorDictModule, TensorDictModuleBase

from ..._overrides import Guarded
from ..._tensordicts import NestedKey, as_key, as_path
from ...data import Composite, TensorSpec

__all__ = ["SafeModule"]

Keys = NestedKey | Sequence[NestedKey]


def as_keys(keys: Keys) -> list[Any]:
    """A list of keys. As in tensordict, a tuple is one nested key."""
    return [as_key(as_path(key)) for key in ([keys] if isinstance(keys, str | tuple) else keys)]


class WithSpec(TensorDictModuleBase, Guarded):
    """A module whose `spec` describes some of its outputs, and follows it from device to device."""

    _spec: Composite

    @property
    def spec(self) -> Composite:
        return self._spec

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "spec":
            self._adopt_spec(value, self.out_keys)
        else:
            super().__setattr__(name, value)

    def _adopt_spec(self, spec: TensorSpec | None, keys: Iterable[Any], safe: bool = False) -> None:
        """Take a Composite of some of `keys`, or the spec of the action, or of the only key."""
        owner, keys = type(self).__name__, list(keys)
        if spec is not None and not isinstance(spec, TensorSpec):
            raise TypeError(f"{owner} got a {type(spec).__name__} as its spec. Give one such as env.action_spec.")
        if isinstance(spec, Composite):
            if strangers := [key for key in spec.keys(True, True) if not _is_within(key, keys)]:
                raise ValueError(f"{owner} writes {keys}, but its spec describes {strangers}. Make the keys agree.")
            self._spec = spec.clone()
        elif spec is None:
            self._spec = Composite()
        elif "action" in keys or len(keys) == 1:
            self._spec = Composite({"action" if "action" in keys else keys[0]: spec})
        else:
            raise ValueError(f"{owner} got one spec for the keys {keys}. Name the key, as in Composite(key=spec).")
        if safe:
            if self._spec.is_empty(recurse=True):
                raise ValueError(f"{owner} has safe=True and no spec to project onto. Pass a spec.")
            self.register_forward_hook(_project)

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Self:
        if "_spec" in vars(self):
            self._spec = _moved(self._spec, fn)
        super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        return self


def _is_within(key: NestedKey, groups: list[NestedKey]) -> bool:
    return any(as_path(key)[: len(as_path(group))] == as_path(group) for group in groups)


def _moved(spec: Any, move: Callable[[torch.Tensor], torch.Tensor]) -> Any:
    if spec is None:
        return None
    if isinstance(spec, Composite):
        return Composite({name: _moved(inner, move) for name, inner in spec.items()}, shape=spec.shape)
    return spec.to(move(torch.empty(0, device=spec.device)).device)


def _project(module: Any, inputs: object, output: Any) -> Any:
    specs = {key: spec for key, spec in module._spec.items(True, True) if spec is not None}
    if isinstance(output, TensorDictBase):
        for key, spec in specs.items():
            if (value := output.get(key, None)) is not None:
                output.set(key, spec.project(value))
        return output
    values = zip(module.out_keys, output if isinstance(output, tuple) else (output,), strict=True)
    projected = tuple(specs[key].project(value) if key in specs else value for key, value in values)
    return projected if isinstance(output, tuple) else projected[0]


class SafeModule(TensorDictModule, WithSpec):
    """A `TensorDictModule` with a spec. With `safe`, its outputs are projected onto the spec."""

    def __init__(
        self,
        module: Callable[..., Any],
        in_keys: Any,
        out_keys: Any,
        spec: TensorSpec | None = None,
        safe: bool = False,
        inplace: bool | str = True,
    ) -> None:
        super().__init__(module, in_keys, out_keys, inplace=inplace)
        self.safe = safe
        self._adopt_spec(spec, self.out_keys, safe)

    def random(self, tensordict: TensorDictBase) -> TensorDictBase:
        """Write a draw from the spec of the first output, whatever the inputs."""
        return tensordict.set(self.out_keys[0], self._spec[self.out_keys[0]].rand(tensordict.batch_size))

    def random_sample(self, tensordict: TensorDictBase) -> TensorDictBase:
        return self.random(tensordict)
