"""Small helpers that TorchRL's training scripts import from a module of this name."""

import functools
import logging
import sys
import time
from collections.abc import Callable
from typing import Any, ClassVar, Self

import torch

from ._overrides import Guarded

__all__ = ["compile_with_warmup", "get_available_device", "logger", "timeit"]

logger = logging.getLogger("rlcore")
if not logger.handlers:
    _handler = logging.StreamHandler(sys.stdout)
    _handler.setFormatter(logging.Formatter("%(asctime)s [%(name)s][%(levelname)s] %(message)s"))
    logger.addHandler(_handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False


class timeit(Guarded):
    """Adds up the time spent under a name, as a context manager or a decorator. `sync` waits for the accelerator."""

    #: The seconds and the calls under each name.
    _totals: ClassVar[dict[str, tuple[float, int]]] = {}
    _marks: ClassVar[dict[str, "timeit"]] = {}
    _prints_asked: ClassVar[int] = 0

    def __init__(self, name: str, *, sync: bool = False) -> None:
        self.name, self.sync = name, sync

    def _now(self) -> float:
        if self.sync and torch.accelerator.is_available():
            torch.accelerator.synchronize()
        return time.perf_counter()

    def start(self) -> Self:
        self._started = self._now()
        return self

    def elapsed(self) -> float:
        """The seconds since `start`, or since the block was entered."""
        return self._now() - self._started

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        seconds, calls = self._totals.get(self.name, (0.0, 0))
        self._totals[self.name] = seconds + self.elapsed(), calls + 1

    def __call__(self, fn: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(fn)
        def timed(*arguments: Any, **options: Any) -> Any:
            with timeit(self.name, sync=self.sync):
                return fn(*arguments, **options)

        return timed

    @classmethod
    def mark_start(cls, name: str, *, sync: bool = False) -> None:
        """Start timing a stretch that no single block covers. `mark_end` ends it."""
        cls._marks[name] = cls(name, sync=sync).start()

    @classmethod
    def mark_end(cls, name: str) -> None:
        cls._marks.pop(name).__exit__()

    @classmethod
    def todict(cls, percall: bool = True, prefix: str | None = None) -> dict[str, float]:
        """The mean seconds of a call under each name, or without `percall`, the total."""
        return {
            f"{prefix}/{name}" if prefix else name: seconds / max(calls, 1) if percall else seconds
            for name, (seconds, calls) in cls._totals.items()
        }

    @classmethod
    def print(cls, prefix: str | None = None) -> str:
        """Log each name's times, and return the text."""
        means, totals = cls.todict(True, prefix), cls.todict(False, prefix)
        lines = [f"{name}: {means[name] * 1000:.4f} ms a call, {totals[name]:.4f} s in all" for name in sorted(means)]
        for line in lines:
            logger.info(line)
        return "\n".join(lines)

    @classmethod
    def printevery(cls, num_prints: int, total_count: int, *, prefix: str | None = None, erase: bool = False) -> None:
        """Call this in each of `total_count` rounds, to `print` in about `num_prints` of them."""
        if timeit._prints_asked % max(total_count // num_prints, 1) == 0:
            cls.print(prefix)
            if erase:
                cls.erase()
        timeit._prints_asked += 1

    @classmethod
    def erase(cls) -> None:
        """Set every name's times back to zero."""
        cls._totals.update(dict.fromkeys(cls._totals, (0.0, 0)))

    reset = erase


def get_available_device(return_str: bool = False) -> torch.device | str:
    """The first accelerator, or the CPU if there is none."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    device = torch.device("cpu") if accelerator is None else torch.device(accelerator.type, 0)
    return str(device) if return_str else device


def compile_with_warmup(model: Callable[..., Any] | None = None, *, warmup: int = 1, **options: Any) -> Any:
    """As `torch.compile`, but the first `warmup` calls are not compiled. Lazy modules settle in those."""
    if model is None:
        return functools.partial(compile_with_warmup, warmup=warmup, **options)
    compiled, calls = torch.compile(model, **options), 0
    if warmup < 1:
        return compiled

    @functools.wraps(model, updated=())
    def call(*arguments: Any, **keywords: Any) -> Any:
        nonlocal calls
        calls += 1
        return (model if calls <= warmup else compiled)(*arguments, **keywords)

    return call
