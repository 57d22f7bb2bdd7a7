"""Checks of what buffers, storages and samplers are given."""

import inspect
import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ..._errors import refuse

_OFF = (
    "checkpointer consume_after_n_samples delayed_init pin_memory sample_unit service_backend_options "
    "transform_factory transport_options"
)
_DEFAULTS = dict.fromkeys(_OFF.split()) | {"service_backend": "direct", "transport": "auto"}


def count(name: str, value: Any) -> int:
    """A whole number of at least 1, which may be written as `1e6`."""
    if type(value) is int and value > 0:
        return value
    if isinstance(value, torch.Tensor) and value.numel() == 1:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or value < 1 or value % 1 != 0:
        raise ValueError(f"{name} is {value!r}. Give a whole number of at least 1.")
    return int(float(value))


def non_negative(name: str, value: Any) -> float:
    if not 0 <= value < math.inf:
        raise ValueError(f"{name} is {value!r}. Give a finite number of at least 0.")
    return float(value)


def cpu_tensor(value: Any, dtype: torch.dtype | None = None) -> torch.Tensor:
    """As `torch.as_tensor`, but also of an array that is reversed or read-only."""
    return torch.as_tensor(value.copy() if isinstance(value, np.ndarray) else value, dtype=dtype, device="cpu")


def instantiate(given: Any, kind: type) -> Any:
    """`given`, or what it makes if it is a function."""
    value = given() if callable(given) and not isinstance(given, kind) else given
    if not isinstance(value, kind):
        raise TypeError(f"{value!r} is not one of rlcore's {kind.__name__.lower()}s. Import one from rlcore.data.")
    return value


def accepts(function: Callable[..., Any], keyword: str) -> bool:
    parameters = inspect.signature(function).parameters
    return keyword in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())


def refuse_options(owner: str, options: dict[str, Any]) -> None:
    """Raise unless these are options of TorchRL's buffers that rlcore lacks, left at their defaults."""
    for name, value in options.items():
        if name not in _DEFAULTS:
            raise TypeError(f"{owner} has no argument {name!r}. Check its spelling.")
        if value != _DEFAULTS[name]:
            refuse(owner, **{name: value})
