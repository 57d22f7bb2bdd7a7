"""Gymnasium's vector envs, and EnvPool's.

Such an env resets by itself in the step that ends an episode, in the step after it, or never. In the step after, the
reset would pass for a transition. So those envs are reset at once, before they get that far.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import registry, vector, wrappers
from gymnasium.envs.classic_control.cartpole import CartPoleVectorEnv

from ...data import Composite, Unbounded
from .._fast.simulator import Array
from .._fast.vector import VectorOutcome, VectorSimulator
from ._gym_spaces import as_dict, fields, is_image, is_torch_free

#: Their statistics cannot survive a reset of some of the envs.
_WHOLE_BATCH_WRAPPERS = (wrappers.vector.NormalizeObservation, wrappers.vector.NormalizeReward)


def is_vector_env(env: object) -> bool:
    return isinstance(env, vector.VectorEnv) or _is_envpool(env)


def has_batched_simulator(name: str) -> bool:
    """Whether Gymnasium has a vector env of this name that steps its batch at once, and that rlcore can reset."""
    entry_point = registry[name].vector_entry_point if name in registry else None
    return entry_point == f"{CartPoleVectorEnv.__module__}:{CartPoleVectorEnv.__name__}"


def _is_envpool(env: object) -> bool:
    return any(kind.__module__.startswith("envpool.") for kind in type(env).__mro__)


class GymVectorSimulator(VectorSimulator):
    _outcome: VectorOutcome

    def __init__(self, env: Any, categorical: bool) -> None:
        self.env, self.size = env, env.num_envs
        *outer, self._base = _layers(env)
        mode = getattr(self._base, "autoreset_mode", None) or env.metadata.get("autoreset_mode")
        mode = vector.AutoresetMode(mode or vector.AutoresetMode.NEXT_STEP)
        self._resets_at_once = mode is vector.AutoresetMode.SAME_STEP
        self._is_envpool, self._is_cartpole = _is_envpool(self._base), isinstance(self._base, CartPoleVectorEnv)
        self._obstacle = self._obstacle_to_partial_resets(outer, mode)
        if self._obstacle is not None and not self._resets_at_once:
            raise NotImplementedError(self._obstacle)

        self.may_use_torch_rng = not (
            _is_envpool(env) or type(env) is CartPoleVectorEnv or _members_are_torch_free(env)
        )
        self._fields = fields(env.single_observation_space, categorical)
        self._action_fields = fields(env.single_action_space, categorical)
        name = "pixels" if is_image(env.single_observation_space) else "observation"
        self.observation_spec = Composite({field.path or name: field.spec for field in self._fields})
        self.action_spec = Composite({field.path or "action": field.spec for field in self._action_fields})
        self.reward_spec = Unbounded(1, "cpu", torch.float32)
        is_verbatim = len(self._fields) == 1 and self._fields[0].is_verbatim
        self._verbatim_shape = (self.size, *self._fields[0].spec.shape) if is_verbatim else None
        self._latest: Sequence[Array] | None = None
        #: The envs whose episode ended in the last step, and that nobody has asked to reset since.
        self._ended: Array | None = None
        #: Those among them that are at the start of an episode, if the env resets at once.
        self._restarted: Array = np.zeros(self.size, np.bool_)

    def _obstacle_to_partial_resets(self, outer: list[Any], mode: vector.AutoresetMode) -> str | None:
        base, is_late = self._base, mode is vector.AutoresetMode.NEXT_STEP
        for wrapper in outer:
            if isinstance(wrapper, _WHOLE_BATCH_WRAPPERS):
                return f"{type(wrapper).__name__} cannot reset some envs alone. Use rlcore's VecNorm in its place."
        if self._is_envpool:
            is_plain = not outer and not base.is_async and base.config["max_num_players"] == 1
            return None if is_plain else "rlcore needs an EnvPool of one player, with no wrapper and no batch_size."
        if isinstance(base, vector.AsyncVectorEnv) and is_late and not base.shared_memory:
            return "With shared_memory=False, this AsyncVectorEnv would reset twice. Give it another autoreset_mode."
        is_known = self._is_cartpole or isinstance(base, vector.SyncVectorEnv | vector.AsyncVectorEnv)
        if is_known or mode is vector.AutoresetMode.DISABLED:
            return None
        return (
            f"rlcore cannot reset some of a {type(base).__name__}'s envs alone. Give it the autoreset_mode DISABLED "
            'and a "reset_mask" option, or use gymnasium.make_vec with vectorization_mode="sync".'
        )

    def seed(self, seed: int | None) -> None:
        if self._is_envpool:
            raise NotImplementedError("An EnvPool is seeded when it is made. Pass the seed to envpool.make.")
        self.reset(seed=seed)

    def reset(self, mask: Array | None = None, **kwargs: Any) -> Sequence[Array]:
        if mask is None or self._latest is None:
            self._ended, self._latest = None, self._read(self.env.reset(**kwargs)[0])
            return self._latest
        ended, self._ended = self._ended, None
        if ended is not None and ended.tobytes() != mask.tobytes() and (left := ended & ~mask).any():
            self._ended = left
        if self._resets_at_once and ended is not None and not kwargs:
            mask = mask & ~(ended & self._restarted)
        if np.count_nonzero(mask):
            self._latest = self._reset_some(mask, self._latest, kwargs)
        return self._latest

    def _reset_some(self, mask: Array, latest: Sequence[Array], kwargs: dict[str, Any]) -> Sequence[Array]:
        if self._is_cartpole and self.env is self._base and not kwargs:
            return [_reset_cartpoles(self._base, mask)]
        if self._obstacle is not None:
            raise NotImplementedError(self._obstacle)
        if self._is_envpool:  # It returns only the rows that it has reset.
            fresh = self.env.reset(np.flatnonzero(mask).astype(np.int32), **kwargs)[0]
            merged = [array.copy() for array in latest]
            for array, field in zip(merged, self._fields, strict=True):
                array[mask] = field.read_batch(fresh, int(mask.sum()))
            return merged
        if self._is_cartpole and kwargs:
            raise NotImplementedError("Gymnasium's vector CartPole takes a seed or options only when all are reset.")
        return self._read(self._reset_through_wrappers(mask.copy(), **kwargs))

    def _reset_through_wrappers(self, mask: Array, options: dict[str, Any] | None = None, **kwargs: Any) -> Any:
        """The env takes the mask out of its options, so it gets a copy. Or its wrappers would see a reset of all."""
        base, original = self._base, self._base.reset

        def reset(options: dict[str, Any], **given: Any) -> Any:
            if self._is_cartpole:
                return _reset_cartpoles(base, mask), {}
            return original(options=options | {"reset_mask": mask}, **given)

        options = (options or {}) | {"reset_mask": mask}
        if self.env is base:
            return reset(options, **kwargs)[0]
        base.reset = reset
        try:
            return self.env.reset(options=options, **kwargs)[0]
        finally:
            del base.reset

    def commands(self, actions: Sequence[Array]) -> Sequence[Any]:
        columns = [field.batch_commands(array) for field, array in zip(self._action_fields, actions, strict=True)]
        paths = [field.path for field in self._action_fields]
        return list(columns[0]) if paths == [()] else [as_dict(paths, row) for row in zip(*columns, strict=True)]

    def step(self, command: Any) -> VectorOutcome:
        if self._ended is not None and np.count_nonzero(self._ended):
            return self._step_past_the_end(command, self._ended)
        observation, reward, terminated, truncated, info = self.env.step(command)
        self._ended = self._restarted = np.logical_or(terminated, truncated)
        self._latest = last = self._read(observation)
        if self._resets_at_once and self._ended.any():
            last = self._with_last_observations(last, self._ended, info)
        self._outcome = last, reward, terminated, truncated
        return self._outcome

    def _step_past_the_end(self, command: Any, over: Array) -> VectorOutcome:
        """Envs that have ended, and were not reset, stay at their end with no reward. A frame skip does this."""
        last, _, *flags = self._outcome
        held = [np.array(array)[over] for array in (*last, *flags)]
        if not self._resets_at_once:
            self.reset(over)  # The env would refuse the step.
        self._ended = None
        observation, reward, *flags = self.step(command)
        *arrays, terminated, truncated = (np.array(array) for array in (*observation, *flags))
        for array, rows in zip((*arrays, terminated, truncated), held, strict=True):
            array[over] = rows
        self._ended, self._restarted = terminated | truncated, (terminated | truncated) & ~over
        self._outcome = arrays, np.where(over, 0, reward), terminated, truncated
        return self._outcome

    def _with_last_observations(self, fresh: Sequence[Array], ended: Array, info: dict[str, Any]) -> Sequence[Array]:
        if "final_obs" not in info:
            raise KeyError('With SAME_STEP, the info must have "final_obs". Check the env and its wrappers.')
        arrays = [array.copy() for array in fresh]
        for array, field in zip(arrays, self._fields, strict=True):
            for index in np.flatnonzero(ended):
                array[index] = np.reshape(field.read(info["final_obs"][index]), array.shape[1:])
        return arrays

    def _read(self, observation: Any) -> Sequence[Array]:
        if type(observation) is np.ndarray and observation.shape == self._verbatim_shape:
            return (observation,)
        return [field.read_batch(observation, self.size) for field in self._fields]

    def close(self) -> None:
        self.env.close()


def _layers(env: Any) -> Iterator[Any]:
    while isinstance(env, vector.VectorWrapper):
        yield env
        env = env.env
    yield env


def _members_are_torch_free(env: Any) -> bool:
    return type(env) is vector.AsyncVectorEnv or (
        type(env) is vector.SyncVectorEnv and all(map(is_torch_free, env.envs))
    )


def _reset_cartpoles(env: Any, mask: Array) -> Array:
    """Gymnasium's NumPy CartPole ignores a "reset_mask", so its arrays are set here."""
    (chosen,) = mask.nonzero()
    env.state.T[chosen] = env.low + (env.high - env.low) * env.np_random.random((len(chosen), len(env.state)))
    env.steps[chosen] = 0
    env.prev_done[chosen] = False
    observation: Array = env.state.T.astype(np.float32)
    return observation
