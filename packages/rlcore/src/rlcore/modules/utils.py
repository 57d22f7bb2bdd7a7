"""Functions that look through a policy, under the module name that TorchRL gives them."""

import warnings
from typing import Any

from torch import nn

from .._errors import refuse
from ..envs import Compose

__all__ = ["get_primers_from_module"]


def get_primers_from_module(module: nn.Module, warn: bool = True, strict: bool = True) -> Any:
    """The transform that gives an env the state of every recurrent part of `module`, or None if it has no such part."""
    refuse("get_primers_from_module", **{"strict=False": not strict})
    parts: list[Any] = [part for part in module.modules() if hasattr(part, "make_tensordict_primer")]
    primers = [part.make_tensordict_primer() for part in parts]
    if len(primers) > 1:
        return Compose(*primers)
    if not primers and warn:
        warnings.warn("No primers were found in the module: none of its parts is recurrent.", stacklevel=2)
    return primers[0] if primers else None
