"""Modules that read and write TensorDicts."""

from ._qvalue import QValueActor, QValueModule
from .actors import Actor, ActorCriticWrapper, ActorValueOperator, ProbabilisticActor, TanhModule, ValueOperator
from .common import SafeModule
from .exploration import AdditiveGaussianModule, EGreedyModule, RandomPolicy
from .probabilistic import SafeProbabilisticModule, SafeProbabilisticTensorDictSequential
from .sequence import SafeSequential

__all__ = [
    "Actor",
    "ActorCriticWrapper",
    "ActorValueOperator",
    "AdditiveGaussianModule",
    "EGreedyModule",
    "ProbabilisticActor",
    "QValueActor",
    "QValueModule",
    "RandomPolicy",
    "SafeModule",
    "SafeProbabilisticModule",
    "SafeProbabilisticTensorDictSequential",
    "SafeSequential",
    "TanhModule",
    "ValueOperator",
]
