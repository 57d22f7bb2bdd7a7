"""The recipes' actors and critics: perceptrons on the env's `"observation"`."""

from collections.abc import Sequence
from typing import Any

from tensordict.nn import TensorDictModule, TensorDictSequential
from torch import nn

from ..data import OneHot
from ..envs import EnvBase
from ..modules import (
    MLP,
    Actor,
    NormalParamExtractor,
    OneHotCategorical,
    ProbabilisticActor,
    TanhModule,
    TanhNormal,
    ValueOperator,
)

__all__ = ["action_critic", "deterministic_actor", "half_range", "state_critic", "stochastic_actor", "widths"]


def widths(env: EnvBase) -> tuple[int, int]:
    """The lengths of an observation and of an action."""
    return env.observation_spec["observation"].shape[-1], env.action_spec.shape[-1]


def stochastic_actor(env: EnvBase, hidden: Sequence[int], activation: type[nn.Module] = nn.ReLU) -> ProbabilisticActor:
    inputs, outputs = widths(env)
    keys: list[Any] = ["logits"]
    spec: Any = env.action_spec
    options: dict[str, Any] = {"distribution_class": OneHotCategorical}
    if isinstance(spec, OneHot):
        network: nn.Module = MLP(inputs, outputs, num_cells=hidden, activation_class=activation)
    else:
        body = MLP(inputs, 2 * outputs, num_cells=hidden, activation_class=activation)
        network, keys = nn.Sequential(body, NormalParamExtractor()), ["loc", "scale"]
        options = {"distribution_class": TanhNormal, "distribution_kwargs": {"low": spec.low, "high": spec.high}}
    module = TensorDictModule(network, ["observation"], keys)
    return ProbabilisticActor(module, keys, spec=spec, **options)


def deterministic_actor(env: EnvBase, hidden: Sequence[int]) -> TensorDictSequential:
    network = MLP(*widths(env), num_cells=hidden, activation_class=nn.ReLU)
    return TensorDictSequential(Actor(network, out_keys=["param"]), TanhModule("param", "action", spec=env.action_spec))


def state_critic(env: EnvBase, hidden: Sequence[int], activation: type[nn.Module] = nn.ReLU) -> ValueOperator:
    return ValueOperator(MLP(widths(env)[0], 1, num_cells=hidden, activation_class=activation))


def action_critic(env: EnvBase, hidden: Sequence[int]) -> ValueOperator:
    network = MLP(sum(widths(env)), 1, num_cells=hidden, activation_class=nn.ReLU)
    return ValueOperator(network, ["observation", "action"])


def half_range(env: EnvBase) -> float:
    """The unit of action noise: half the width of the action's narrowest dimension."""
    spec: Any = env.action_spec
    return float((spec.high - spec.low).min()) / 2
