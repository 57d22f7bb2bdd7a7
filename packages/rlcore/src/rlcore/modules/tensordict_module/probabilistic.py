"""tensordict's modules that draw from a distribution, with specs for their samples."""

from typing import Any

from tensordict.nn import ProbabilisticTensorDictModule, ProbabilisticTensorDictSequential

from ...data import TensorSpec
from .common import WithSpec
from .sequence import SafeSequential

__all__ = ["SafeProbabilisticModule", "SafeProbabilisticTensorDictSequential"]


class SafeProbabilisticModule(ProbabilisticTensorDictModule, WithSpec):
    """A `ProbabilisticTensorDictModule`, whose other options it takes, with a spec for its samples."""

    def __init__(
        self, in_keys: Any, out_keys: Any = None, spec: TensorSpec | None = None, *, safe: bool = False, **options: Any
    ) -> None:
        super().__init__(in_keys, out_keys, **options)
        self.safe = safe
        self._adopt_spec(spec, self.dist_sample_keys, safe)


class SafeProbabilisticTensorDictSequential(ProbabilisticTensorDictSequential, SafeSequential):
    """A `ProbabilisticTensorDictSequential` whose `spec` gathers those of its parts."""
