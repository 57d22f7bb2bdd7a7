"""What every logger can do."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

import torch
from tensordict import TensorDictBase

from ..._errors import refuse
from ..._overrides import Guarded

__all__ = ["Logger"]

Folder = str | os.PathLike[str]
Metrics = Mapping[str, Any] | TensorDictBase


class Logger(Guarded, ABC):
    """A subclass defines the `log_` methods, and `_create_experiment`, whose result is kept as `experiment`."""

    def __init__(self, exp_name: str, log_dir: Any, *, service_backend: str = "direct", **unsupported: object) -> None:
        refuse(type(self).__name__, service_backend=service_backend != "direct", **unsupported)
        self.exp_name, self.log_dir = exp_name, log_dir
        self.experiment = self._create_experiment()

    @abstractmethod
    def _create_experiment(self) -> Any: ...

    @abstractmethod
    def log_scalar(self, name: str, value: float, step: int | None = None) -> None: ...

    @abstractmethod
    def log_video(self, name: str, video: torch.Tensor, step: int | None = None, **kwargs: Any) -> None:
        """Log frames of shape `[1, time, channel, height, width]`, as bytes."""

    @abstractmethod
    def log_hparams(self, cfg: Mapping[str, Any]) -> None: ...

    @abstractmethod
    def log_histogram(self, name: str, data: Any, **kwargs: Any) -> None: ...

    def log_metrics(self, metrics: Metrics, step: int | None = None, *, keys_sep: str = "/") -> dict[str, Any]:
        """Log each entry as a scalar, and return them as Python's numbers. `keys_sep` joins a TensorDict's keys.

        An entry that is None has no figure yet, as a progress bar's rate has none at first. It is passed over.
        """
        plain = as_numbers(metrics, keys_sep)
        for name, value in plain.items():
            if value is not None:
                self.log_scalar(name, value, step=step)
        return plain

    def with_prefix(self, prefix: str) -> "Logger | _Prefixed":
        """A view that logs to this logger, with `prefix` and a slash before each name."""
        return _Prefixed(self, _stripped(prefix)) if prefix else self

    def flush(self, timeout: float | None = None) -> None:
        """Write out whatever is held back."""

    def close(self, timeout: float | None = None) -> None:
        self.flush()

    def shutdown(self, timeout: float | None = None) -> None:
        self.close(timeout)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(exp_name={self.exp_name!r}, log_dir={self.log_dir!r})"


class _Prefixed:
    def __init__(self, logger: Logger, prefix: str) -> None:
        self._logger, self.prefix = logger, prefix

    def with_prefix(self, prefix: str) -> "_Prefixed":
        return _Prefixed(self._logger, f"{self.prefix}/{_stripped(prefix)}") if prefix else self

    def log_metrics(self, metrics: Metrics, step: int | None = None, *, keys_sep: str = "/", **options: Any) -> Any:
        named = {f"{self.prefix}/{name}": value for name, value in as_numbers(metrics, keys_sep).items()}
        return self._logger.log_metrics(named, step, **options)

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_"):
            raise AttributeError(attribute)
        found = getattr(self._logger, attribute)
        if attribute not in ("log_scalar", "log_video", "log_histogram", "log_str"):
            return found
        return lambda name, *arguments, **options: found(f"{self.prefix}/{name}", *arguments, **options)


def _stripped(prefix: str) -> str:
    if not prefix.strip("/"):
        raise ValueError(f"The prefix {prefix!r} has only slashes. Give a name, such as 'train'.")
    return prefix.strip("/")


def as_numbers(metrics: Metrics, separator: str) -> dict[str, Any]:
    flat: Any = metrics.flatten_keys(separator) if isinstance(metrics, TensorDictBase) else metrics
    return {name: _as_number(value) for name, value in flat.items()}


def _as_number(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    return value.item() if value.numel() == 1 else value.tolist()


def file_under(folder: Path, name: str) -> Path:
    """The place for a file whose name may have slashes. Its folders are made, and it cannot lie outside `folder`."""
    parts = PurePath(name)
    if parts.anchor or ".." in parts.parts:
        raise ValueError(f"The name {name!r} would lead out of {folder}. Use a name such as 'train/loss'.")
    path = folder / parts
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
