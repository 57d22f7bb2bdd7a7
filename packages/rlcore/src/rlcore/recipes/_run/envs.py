"""Envs as the recipes see them: one vector of observations, and an action that is a choice or a vector."""

from contextlib import closing

import gymnasium
import numpy as np
import torch
from gymnasium import spaces, wrappers
from tensordict.nn import TensorDictModuleBase

from ..._errors import import_extra
from ...collectors import Collector
from ...data import Bounded, OneHot
from ...data._specs.base import Device
from ...envs import (
    CatTensors,
    DMControlEnv,
    DoubleToFloat,
    EnvBase,
    ExplorationType,
    GymEnv,
    GymWrapper,
    RewardSum,
    SerialEnv,
    TransformedEnv,
)
from ...envs.libs._gym_spaces import is_image
from ...envs.libs._gym_vector import has_batched_simulator
from ..base import EPISODE_RETURN
from .errors import TrainingError

#: For an env with no time limit of its own. An evaluation has to end.
TIME_LIMIT = 10_000
_EVALUATED_AT_ONCE = 100
_FEWEST_TO_BATCH = 8
_ENVPOOL = "envpool/"


def make_env(name: str, device: Device | None = None) -> EnvBase:
    """A Gymnasium env, or `dm_control/DOMAIN-TASK`, with its observations flattened into a float32 `"observation"`.

    For `envpool/NAME`, it is Gymnasium's env of that name. Only batches come from EnvPool.
    """
    name = name.removeprefix(_ENVPOOL)
    if name.startswith("ALE/"):
        raise _images(name)
    try:
        env = _dm_control(name, device) if name.startswith("dm_control/") else _gymnasium(name, device)
    except (gymnasium.error.Error, ImportError, NotImplementedError, TypeError, ValueError) as error:
        reason = str(error).rstrip(".")
        raise TrainingError(
            f"The env {name!r} cannot be made: {reason}{'' if reason.endswith('?') else '.'} Name one that "
            "gymnasium.pprint_registry() lists, such as CartPole-v1; your own, as module:Name-v0; or "
            "dm_control/DOMAIN-TASK."
        ) from error
    return _with_returns(env)


def _with_returns(env: EnvBase) -> EnvBase:
    is_double = torch.float64 in (env.observation_spec["observation"].dtype, env.action_spec.dtype)
    return TransformedEnv(TransformedEnv(env, DoubleToFloat()) if is_double else env, RewardSum())


def _gymnasium(name: str, device: Device | None) -> EnvBase:
    env = gymnasium.make(name, disable_env_checker=True)
    seen, done = env.observation_space, env.action_space
    if is_image(seen):
        raise _images(name)
    if not isinstance(done, spaces.Discrete) and not (isinstance(done, spaces.Box) and len(done.shape) == 1):
        raise TrainingError(f"The actions of {name} are {done}. The recipes need a Discrete space, or a flat Box.")
    if env.spec is None or env.spec.max_episode_steps is None:
        env = wrappers.TimeLimit(env, TIME_LIMIT)
    if not (isinstance(seen, spaces.Box) and len(seen.shape) == 1 and seen.dtype == np.float32):
        flat = spaces.Box(-np.inf, np.inf, (spaces.flatdim(seen),))
        env = wrappers.TransformObservation(
            env, lambda value: np.asarray(spaces.flatten(seen, value), np.float32), flat
        )
    return GymWrapper(env, device=device)


def _dm_control(name: str, device: Device | None) -> EnvBase:
    domain, _, task = name.removeprefix("dm_control/").removesuffix("-v0").partition("-")
    env = DMControlEnv(domain, task, environment_kwargs={"flat_observation": True}, device=device)
    return TransformedEnv(env, CatTensors(["observations"], "observation"))


def _images(name: str) -> TrainingError:
    return TrainingError(
        f"The observations of {name} are images, and the recipes' networks are perceptrons. "
        "Write a training loop with a ConvNet, or choose an env whose observations are numbers."
    )


def kind_of_actions(name: str, env: EnvBase) -> str:
    spec = env.action_spec
    if isinstance(spec, OneHot):
        return "discrete"
    if isinstance(spec, Bounded) and spec.dtype.is_floating_point:
        width = spec.high - spec.low
        if ((width > 0) & width.isfinite()).all():
            return "continuous"
    raise TrainingError(f"The actions of {name} are {spec}. The recipes need floats between finite, distinct bounds.")


def batch_of(name: str, count: int, seed: int, device: Device | None) -> EnvBase:
    """So many envs, seeded. They are one batched simulator where there is one, and it is the quicker."""
    if name.startswith(_ENVPOOL):
        return _with_returns(_envpool(name, count, seed, device))
    if has_batched_simulator(name) and count >= _FEWEST_TO_BATCH:
        envs = _with_returns(GymEnv(name, num_envs=count, device=device))
    else:
        envs = SerialEnv(count, lambda: make_env(name, device))
    envs.set_seed(seed)
    return envs


def require_batches(name: str) -> None:
    """Find out now, and not once the run has begun, if EnvPool cannot stand in for Gymnasium's env."""
    if name.startswith(_ENVPOOL):
        _envpool(name, 1, 0, None).close()


def _envpool(name: str, count: int, seed: int, device: Device | None) -> EnvBase:
    task = name.removeprefix(_ENVPOOL)
    try:
        envpool = import_extra("envpool", "envpool")
    except ImportError as error:
        raise TrainingError(str(error)) from error
    if task not in envpool.list_all_envs():
        raise TrainingError(f"EnvPool has no env {task!r}. Leave {_ENVPOOL} out of the name.")
    envs = GymWrapper(envpool.make_gymnasium(task, num_envs=count, seed=seed % 2**30), device=device)
    with closing(make_env(name)) as single:
        expected = single.observation_spec["observation"].shape, single.action_spec.shape
    seen = envs.observation_spec.get("observation", None)
    if seen is None or not seen.dtype.is_floating_point or (seen.shape[1:], envs.action_spec.shape[1:]) != expected:
        raise TrainingError(f"EnvPool's {task} differs from Gymnasium's. Leave {_ENVPOOL} out of the name.")
    return envs


def evaluate(name: str, policy: TensorDictModuleBase, episodes: int, seed: int, device: Device | None) -> list[float]:
    """The returns of whole episodes without exploration.

    Each env's share is fixed beforehand. Taking the first episodes to end would favour the short ones.
    """
    count = min(episodes, _EVALUATED_AT_ONCE)
    shares = [len(range(number, episodes, count)) for number in range(count)]
    returns: list[list[float]] = [[] for _ in shares]
    with closing(batch_of(name, count, seed, device)) as envs:
        for batch in Collector(
            envs, policy, frames_per_batch=50 * count, exploration_type=ExplorationType.DETERMINISTIC
        ):
            for own, sums, ends in zip(returns, batch[EPISODE_RETURN], batch["next", "done"], strict=True):
                own += sums[ends].tolist()
            if all(len(own) >= share for own, share in zip(returns, shares, strict=True)):
                break
    return [value for own, share in zip(returns, shares, strict=True) for value in own[:share]]
