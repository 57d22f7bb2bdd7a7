"""The specs, under the module name that TorchRL gives them."""

from ._specs.base import TensorSpec
from ._specs.composite import Composite
from ._specs.discrete import Binary, Categorical, CategoricalBox, OneHot
from ._specs.multi import MultiCategorical, MultiOneHot
from ._specs.non_tensor import NonTensor
from ._specs.numeric import Bounded, Unbounded
from ._specs.stacked import Stacked, StackedComposite

__all__ = [
    "Binary",
    "Bounded",
    "Categorical",
    "CategoricalBox",
    "Composite",
    "MultiCategorical",
    "MultiOneHot",
    "NonTensor",
    "OneHot",
    "Stacked",
    "StackedComposite",
    "TensorSpec",
    "Unbounded",
]
