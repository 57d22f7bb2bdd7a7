"""Modules that read and write TensorDicts."""

from ._qvalue import QValueActor, QValueModule
from .actors import Actor, ActorCriticWrapper, ActorValueOperator, ProbabilisticActor, TanhModule, ValueOperator
from .common import SafeModule
from .exploration import AdditiveGaussianModule, EGreedyModule, OrnsteinUhlenbeckProcessModule, RandomPolicy
from .probabilistic import SafeProbabilisticModule, SafeProbabilisticTensorDictSequential
from .rnn import GRUModule, LSTMModule, recurrent_mode, set_recurrent_mode
from .sequence import SafeSequential

__all__ = [
    "Actor",
    "ActorCriticWrapper",
    "ActorValueOperator",
    "AdditiveGaussianModule",
    "EGreedyModule",
    "GRUModule",
    "LSTMModule",
    "OrnsteinUhlenbeckProcessModule",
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
    "recurrent_mode",
    "set_recurrent_mode",
]
