"""A sequence of modules, with the specs of what they write."""

from tensordict.nn import TensorDictSequential

from ..._overrides import Guarded
from ...data import Composite

__all__ = ["SafeSequential"]


class SafeSequential(TensorDictSequential, Guarded):
    """A `TensorDictSequential` whose `spec` gathers those of its parts."""

    @property
    def spec(self) -> Composite:
        gathered = Composite()
        for part in self.module.children():
            if isinstance(spec := getattr(part, "spec", None), Composite):
                gathered.update(spec)
        return gathered
