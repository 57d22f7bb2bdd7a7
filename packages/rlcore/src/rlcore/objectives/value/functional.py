"""Returns and advantages as pure functions of tensors.

Values, rewards and flags share one shape, `[*batch, time, features]` unless `time_dim` says otherwise, and results
have it too. `gamma` and `lmbda` are numbers, or tensors that expand to that shape.

In the equations, r is `reward`, V is `state_value`, and V' is `next_state_value`, or zero where `terminated` (which
defaults to `done`). A step is *last* if it is `done` or the final one along `time_dim`. So a truncated episode
bootstraps from its final observation, and no sum runs on into the next episode.

The `vec_` names compute the same, by the same means.
"""

from torch import Tensor

from ._inputs import cast, check_rolling, checked, checked_time_dim
from ._scan import Discount, bootstrap, reverse_scan

__all__ = [
    "generalized_advantage_estimate",
    "td0_advantage_estimate",
    "td0_return_estimate",
    "td1_advantage_estimate",
    "td1_return_estimate",
    "td_lambda_advantage_estimate",
    "td_lambda_return_estimate",
    "vec_generalized_advantage_estimate",
    "vec_td1_advantage_estimate",
    "vec_td1_return_estimate",
    "vec_td_lambda_advantage_estimate",
    "vec_td_lambda_return_estimate",
]


def generalized_advantage_estimate(
    gamma: Discount,
    lmbda: Discount,
    state_value: Tensor,
    next_state_value: Tensor,
    reward: Tensor,
    done: Tensor,
    terminated: Tensor | None = None,
    *,
    time_dim: int = -2,
) -> tuple[Tensor, Tensor]:
    """The advantage A and the value target A + V, each of the inputs' shape, `[*batch, time, features]`.

        delta[t] = r[t] + gamma V'[t] - V[t]
        A[t] = delta[t] + gamma lmbda A[t + 1],  or delta[t] at a last step

    Schulman et al., "High-Dimensional Continuous Control Using Generalized Advantage Estimation", 2016.
    """
    (value, next_value, reward), (done, terminated), (gamma, lmbda), dtype = checked(
        {"state_value": state_value, "next_state_value": next_state_value, "reward": reward},
        _flags(done, terminated),
        {"gamma": gamma, "lmbda": lmbda},
    )
    delta = bootstrap(gamma, reward, next_value, terminated, baseline=value)
    advantage = reverse_scan(gamma * lmbda, delta, delta, done, checked_time_dim(time_dim, reward.shape))
    return cast(advantage, dtype), cast(advantage + value, dtype)


def td0_return_estimate(
    gamma: Discount,
    next_state_value: Tensor,
    reward: Tensor,
    terminated: Tensor | None = None,
    *,
    done: Tensor | None = None,
) -> Tensor:
    """The one-step return, for inputs of any one shape.

        G[t] = r[t] + gamma V'[t]

    Sutton, "Learning to Predict by the Methods of Temporal Differences", 1988.
    """
    ends = terminated if terminated is not None else done
    if ends is None:
        raise TypeError("td0_return_estimate cannot tell where episodes end. Pass terminated, or done.")
    (next_value, reward), (ends,), (gamma,), dtype = checked(
        {"next_state_value": next_state_value, "reward": reward},
        {"done" if terminated is None else "terminated": ends},
        {"gamma": gamma},
    )
    return cast(bootstrap(gamma, reward, next_value, ends), dtype)


def td1_return_estimate(
    gamma: Discount,
    next_state_value: Tensor,
    reward: Tensor,
    done: Tensor,
    terminated: Tensor | None = None,
    rolling_gamma: bool | None = None,
    *,
    time_dim: int = -2,
) -> Tensor:
    """The discounted return, of the inputs' shape, `[*batch, time, features]`.

        G[t] = r[t] + gamma G[t + 1],  or r[t] + gamma V'[t] at a last step

    Sutton, "Learning to Predict by the Methods of Temporal Differences", 1988.
    """
    check_rolling(rolling_gamma, gamma)
    (next_value, reward), (done, terminated), (gamma,), dtype = checked(
        {"next_state_value": next_state_value, "reward": reward}, _flags(done, terminated), {"gamma": gamma}
    )
    one_step = bootstrap(gamma, reward, next_value, terminated)
    return cast(reverse_scan(gamma, reward, one_step, done, checked_time_dim(time_dim, reward.shape)), dtype)


def td_lambda_return_estimate(
    gamma: Discount,
    lmbda: Discount,
    next_state_value: Tensor,
    reward: Tensor,
    done: Tensor,
    terminated: Tensor | None = None,
    rolling_gamma: bool | None = None,
    *,
    time_dim: int = -2,
) -> Tensor:
    """The lambda-return, of the inputs' shape, `[*batch, time, features]`.

        G[t] = r[t] + gamma ((1 - lmbda) V'[t] + lmbda G[t + 1]),  or r[t] + gamma V'[t] at a last step

    Sutton and Barto, "Reinforcement Learning: An Introduction", 2018, chapter 12.
    """
    check_rolling(rolling_gamma, gamma, lmbda)
    (next_value, reward), (done, terminated), (gamma, lmbda), dtype = checked(
        {"next_state_value": next_state_value, "reward": reward},
        _flags(done, terminated),
        {"gamma": gamma, "lmbda": lmbda},
    )
    one_step = bootstrap(gamma, reward, next_value, terminated)
    term = bootstrap(gamma * (1 - lmbda), reward, next_value, terminated)
    return cast(reverse_scan(gamma * lmbda, term, one_step, done, checked_time_dim(time_dim, reward.shape)), dtype)


def td0_advantage_estimate(
    gamma: Discount,
    state_value: Tensor,
    next_state_value: Tensor,
    reward: Tensor,
    done: Tensor,
    terminated: Tensor | None = None,
) -> Tensor:
    """G - V, with G from `td0_return_estimate`."""
    return _advantage(td0_return_estimate(gamma, next_state_value, reward, terminated, done=done), state_value)


def td1_advantage_estimate(
    gamma: Discount,
    state_value: Tensor,
    next_state_value: Tensor,
    reward: Tensor,
    done: Tensor,
    terminated: Tensor | None = None,
    rolling_gamma: bool | None = None,
    time_dim: int = -2,
) -> Tensor:
    """G - V, with G from `td1_return_estimate`."""
    returns = td1_return_estimate(gamma, next_state_value, reward, done, terminated, rolling_gamma, time_dim=time_dim)
    return _advantage(returns, state_value)


def td_lambda_advantage_estimate(
    gamma: Discount,
    lmbda: Discount,
    state_value: Tensor,
    next_state_value: Tensor,
    reward: Tensor,
    done: Tensor,
    terminated: Tensor | None = None,
    rolling_gamma: bool | None = None,
    time_dim: int = -2,
) -> Tensor:
    """G - V, with G from `td_lambda_return_estimate`."""
    returns = td_lambda_return_estimate(
        gamma, lmbda, next_state_value, reward, done, terminated, rolling_gamma, time_dim=time_dim
    )
    return _advantage(returns, state_value)


def _flags(done: Tensor, terminated: Tensor | None) -> dict[str, Tensor]:
    return {"done": done, "terminated": done if terminated is None else terminated}


def _advantage(returns: Tensor, state_value: Tensor) -> Tensor:
    (value, returns), _, _, dtype = checked({"state_value": state_value, "reward": returns}, {}, {})
    return cast(returns - value, dtype)


vec_generalized_advantage_estimate = generalized_advantage_estimate
vec_td1_return_estimate = td1_return_estimate
vec_td1_advantage_estimate = td1_advantage_estimate
vec_td_lambda_return_estimate = td_lambda_return_estimate
vec_td_lambda_advantage_estimate = td_lambda_advantage_estimate
