"""Functions that look through a policy, under the module name that TorchRL gives them."""

import warnings
from typing import Any

from torch import nn

from ..envs import Compose, InitTracker

__all__ = ["get_env_transforms_from_module", "get_primers_from_module"]


def get_primers_from_module(module: nn.Module, warn: bool = True, strict: bool = True) -> Any:
    """The transform that gives an env the state of every recurrent part of `module`, or None if it has no such part.

    Unless `strict`, a part that cannot make its primer is left out with a warning.
    """
    primers = []
    parts: list[Any] = [part for part in module.modules() if hasattr(part, "make_tensordict_primer")]
    for part in parts:
        try:
            primers.append(part.make_tensordict_primer())
        except Exception as error:
            if strict:
                raise
            warnings.warn(f"{type(part).__name__} has no primer: {error}", stacklevel=2)
    if len(primers) > 1:
        return Compose(*primers)
    if not primers and warn:
        warnings.warn("No primers were found in the module: none of its parts is recurrent.", stacklevel=2)
    return primers[0] if primers else None


def get_env_transforms_from_module(module: nn.Module, init_key: str = "is_init") -> Any:
    """All that an env needs for a recurrent policy: an `InitTracker`, and then the policy's primers."""
    tracker, primers = InitTracker(init_key=init_key), get_primers_from_module(module, warn=False)
    return tracker if primers is None else Compose(tracker, primers)
