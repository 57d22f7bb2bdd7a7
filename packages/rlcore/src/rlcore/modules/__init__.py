"""Policies and their parts."""

from .. import _scope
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
    GRUModule,
    LSTMModule,
    OrnsteinUhlenbeckProcessModule,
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
    recurrent_mode,
    set_recurrent_mode,
)
from .utils import get_env_transforms_from_module, get_primers_from_module

__all__ = [
    "MLP",
    "Actor",
    "ActorCriticWrapper",
    "ActorValueOperator",
    "AdditiveGaussianModule",
    "ConvNet",
    "Delta",
    "EGreedyModule",
    "GRUModule",
    "IndependentNormal",
    "LSTMModule",
    "NormalParamExtractor",
    "OneHotCategorical",
    "OrnsteinUhlenbeckProcessModule",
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
    "get_env_transforms_from_module",
    "get_primers_from_module",
    "recurrent_mode",
    "set_recurrent_mode",
]

_scope.explain_missing_names(__name__)
