"""Policies and their parts."""

from .distributions import (
    Delta,
    IndependentNormal,
    NormalParamExtractor,
    OneHotCategorical,
    ReparamGradientStrategy,
    TanhNormal,
)
from .models import MLP, ConvNet
from .tensordict_module import (
    Actor,
    ActorCriticWrapper,
    ActorValueOperator,
    AdditiveGaussianModule,
    EGreedyModule,
    ProbabilisticActor,
    QValueActor,
    QValueModule,
    RandomPolicy,
    SafeModule,
    SafeProbabilisticModule,
    SafeProbabilisticTensorDictSequential,
    SafeSequential,
    TanhModule,
    ValueOperator,
)

__all__ = [
    "MLP",
    "Actor",
    "ActorCriticWrapper",
    "ActorValueOperator",
    "AdditiveGaussianModule",
    "ConvNet",
    "Delta",
    "EGreedyModule",
    "IndependentNormal",
    "NormalParamExtractor",
    "OneHotCategorical",
    "ProbabilisticActor",
    "QValueActor",
    "QValueModule",
    "RandomPolicy",
    "ReparamGradientStrategy",
    "SafeModule",
    "SafeProbabilisticModule",
    "SafeProbabilisticTensorDictSequential",
    "SafeSequential",
    "TanhModule",
    "TanhNormal",
    "ValueOperator",
]
