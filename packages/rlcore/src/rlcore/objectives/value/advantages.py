"""The estimators as modules. Each hands a batch's entries to one function of `functional`."""

from typing import Any

from tensordict import TensorDictBase
from tensordict.nn import dispatch
from torch import Tensor

from ..utils import ValueEstimators, default_value_kwargs
from . import functional
from ._base import Estimator, Steps, ValueEstimatorBase, in_next

__all__ = ["GAE", "TD0Estimator", "TD1Estimator", "TDLambdaEstimator", "ValueEstimatorBase"]


class _ReturnEstimator(Estimator):
    """An estimator whose value target is a return, and whose advantage is that return less the state's value."""

    def __init__(self, *, average_rewards: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.average_rewards = average_rewards

    @dispatch
    def forward(  # type: ignore[override]
        self,
        tensordict: TensorDictBase,
        *,
        params: TensorDictBase | None = None,
        target_params: TensorDictBase | None = None,
    ) -> TensorDictBase:
        """Write the advantage, the value target and the network's values into `tensordict`, and return it.

        `params` stand in for the network's weights, and `target_params` for those that value the next states.
        """
        return self._write_advantage(tensordict, params, target_params, None)

    def value_estimate(
        self,
        tensordict: TensorDictBase,
        target_params: TensorDictBase | None = None,
        next_value: Tensor | None = None,
        time_dim: int | None = None,
    ) -> Tensor:
        """The return. The next states' values are `next_value`, or else the network's under `target_params`."""
        if next_value is None:
            next_value = self._next_value(tensordict, target_params)
        steps = self._steps(tensordict, time_dim)
        if self.average_rewards:
            steps = steps._replace(reward=self._standardized(tensordict, steps.reward))
            tensordict.set(in_next(self.tensor_keys.reward), steps.reward)
        return self._returns(tensordict, steps, next_value, time_dim)

    def _advantage_and_target(
        self, data: TensorDictBase, value: Tensor, next_value: Tensor, time_dim: int | None
    ) -> tuple[Tensor, Tensor]:
        returns = self.value_estimate(data, next_value=next_value, time_dim=time_dim)
        return functional._advantage(returns, value), returns

    def _returns(self, data: TensorDictBase, steps: Steps, next_value: Tensor, time_dim: int | None) -> Tensor:
        raise NotImplementedError


class TD0Estimator(_ReturnEstimator):
    """The one-step return of `functional.td0_return_estimate`. The steps may be in any order.

    `gamma` is the discount, and `average_rewards` standardises the batch's rewards first. Other arguments are
    `ValueEstimatorBase`'s.
    """

    def _returns(self, data: TensorDictBase, steps: Steps, next_value: Tensor, time_dim: int | None) -> Tensor:
        return functional.td0_return_estimate(steps.gamma, next_value, steps.reward, steps.terminated)


class TD1Estimator(_ReturnEstimator):
    """The discounted return of `functional.td1_return_estimate`.

    `time_dim` is a batch dimension: by default the one named "time", or else the last. Other arguments are
    `TD0Estimator`'s.
    """

    def __init__(self, *, time_dim: int | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.time_dim = time_dim

    def _returns(self, data: TensorDictBase, steps: Steps, next_value: Tensor, time_dim: int | None) -> Tensor:
        gamma, reward, done, terminated = steps
        return functional.td1_return_estimate(
            gamma, next_value, reward, done, terminated, time_dim=self._time_dim(data, time_dim, self.time_dim)
        )


class TDLambdaEstimator(_ReturnEstimator):
    """The lambda-return of `functional.td_lambda_return_estimate`.

    Both values of `vectorized` give the same scan. Other arguments are `TD1Estimator`'s.
    """

    lmbda: Tensor

    def __init__(
        self, *, lmbda: float | Tensor, vectorized: bool = True, time_dim: int | None = None, **options: Any
    ) -> None:
        super().__init__(**options)
        self.register_buffer("lmbda", self._as_discount(lmbda))
        self.vectorized = vectorized
        self.time_dim = time_dim

    def _returns(self, data: TensorDictBase, steps: Steps, next_value: Tensor, time_dim: int | None) -> Tensor:
        gamma, reward, done, terminated = steps
        return functional.td_lambda_return_estimate(
            gamma,
            self.lmbda,
            next_value,
            reward,
            done,
            terminated,
            time_dim=self._time_dim(data, time_dim, self.time_dim),
        )


class GAE(Estimator):
    """The advantage and value target of `functional.generalized_advantage_estimate`.

    `average_gae` standardises the advantages, but not the targets. With `auto_reset_env`, a truncated episode has no
    final state, and bootstraps from the one before. `vectorized` and `time_dim` are as in `TDLambdaEstimator`, and
    other arguments are `TD0Estimator`'s, but for `average_rewards`.
    """

    lmbda: Tensor
    auto_reset_env = False

    def __init__(
        self,
        *,
        lmbda: float | Tensor,
        average_gae: bool = False,
        vectorized: bool | None = None,
        time_dim: int | None = None,
        auto_reset_env: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.register_buffer("lmbda", self._as_discount(lmbda))
        self.average_gae = average_gae
        self.auto_reset_env = auto_reset_env
        self.vectorized = vectorized
        self.time_dim = time_dim

    @dispatch
    def forward(  # type: ignore[override]
        self,
        tensordict: TensorDictBase,
        *,
        params: TensorDictBase | None = None,
        target_params: TensorDictBase | None = None,
        time_dim: int | None = None,
    ) -> TensorDictBase:
        """As `TD0Estimator.forward`, but a call may name its own `time_dim`."""
        return self._write_advantage(tensordict, params, target_params, time_dim)

    def value_estimate(  # type: ignore[override]  # TorchRL's GAE takes its arguments in another order.
        self,
        tensordict: TensorDictBase,
        params: TensorDictBase | None = None,
        target_params: TensorDictBase | None = None,
        time_dim: int | None = None,
        *,
        next_value: Tensor | None = None,
    ) -> Tensor:
        """The value target. Like `forward`, it writes the network's values into `tensordict`."""
        value, own_next_value = self._write_values(tensordict, params, target_params, time_dim)
        return self._estimate(tensordict, value, own_next_value if next_value is None else next_value, time_dim)[1]

    def _advantage_and_target(
        self, data: TensorDictBase, value: Tensor, next_value: Tensor, time_dim: int | None
    ) -> tuple[Tensor, Tensor]:
        advantage, target = self._estimate(data, value, next_value, time_dim)
        return self._standardized(data, advantage) if self.average_gae else advantage, target

    def _estimate(
        self, data: TensorDictBase, value: Tensor, next_value: Tensor, time_dim: int | None
    ) -> tuple[Tensor, Tensor]:
        gamma, reward, done, terminated = self._steps(data, time_dim)
        if self.auto_reset_env:
            reward, terminated = reward + gamma * value * self._read(data, in_next("truncated")), done
        return functional.generalized_advantage_estimate(
            gamma,
            self.lmbda,
            value,
            next_value,
            reward,
            done,
            terminated,
            time_dim=self._time_dim(data, time_dim, self.time_dim),
        )


def build_estimator(value_type: ValueEstimators, **options: Any) -> ValueEstimatorBase:
    """The estimator that a loss's `make_value_estimator` asks for: `options` over `default_value_kwargs`."""
    defaults = default_value_kwargs(value_type)
    classes: dict[ValueEstimators, type[ValueEstimatorBase]] = {
        ValueEstimators.TD0: TD0Estimator,
        ValueEstimators.TD1: TD1Estimator,
        ValueEstimators.TDLambda: TDLambdaEstimator,
        ValueEstimators.GAE: GAE,
    }
    return classes[value_type](**defaults | options)
