"""Distributions of actions. None validates its tensors, which would make a GPU wait for the host."""

from tensordict.nn import NormalParamExtractor

from .continuous import Delta, IndependentNormal, TanhNormal
from .discrete import OneHotCategorical, ReparamGradientStrategy

__all__ = [
    "Delta",
    "IndependentNormal",
    "NormalParamExtractor",
    "OneHotCategorical",
    "ReparamGradientStrategy",
    "TanhNormal",
]
