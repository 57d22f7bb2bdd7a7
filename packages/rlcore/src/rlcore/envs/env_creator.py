"""A function that makes an env, in a form that can be sent to another process, even if it is a lambda."""

from collections.abc import Callable, Mapping
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from .._overrides import Guarded
from .common import EnvBase


class EnvCreator(Guarded):
    """Calls `create_env_fn` with `create_env_kwargs` and `kwargs`, and gives every env it makes the same state.

    One env is made at once. Its parameters and buffers, such as the statistics of an `ObservationNorm`, are loaded
    into each later one.

    Args:
        share_memory: Makes no difference: loading a state copies it, so the envs never share one.
    """

    def __init__(
        self,
        create_env_fn: Callable[..., EnvBase],
        create_env_kwargs: Mapping[str, Any] | None = None,
        share_memory: bool = True,
        **kwargs: Any,
    ) -> None:
        self.create_env_fn = create_env_fn
        self.create_env_kwargs = {**(create_env_kwargs or {}), **kwargs}
        env = make_env(create_env_fn, self.create_env_kwargs)
        self._state = env.state_dict()
        env.close()

    def __call__(self, **kwargs: Any) -> EnvBase:
        env = make_env(self.create_env_fn, self.create_env_kwargs | kwargs)
        if self._state:
            env.load_state_dict(self._state, strict=False)
        return env

    def make_variant(self, **kwargs: Any) -> "EnvCreator":
        """A creator with the same state, and these arguments changed."""
        variant = object.__new__(type(self))
        vars(variant).update(vars(self), create_env_kwargs=self.create_env_kwargs | kwargs)
        return variant

    def state_dict(self) -> dict[str, Any]:
        return dict(self._state)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        self._state = dict(state_dict)

    def __getstate__(self) -> bytes:
        state: bytes = cloudpickle.dumps(vars(self))
        return state

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(cloudpickle.loads(state))

    def __repr__(self) -> str:
        return f"EnvCreator({self.create_env_fn!r}, {self.create_env_kwargs})"


def make_env(create: Callable[..., EnvBase], kwargs: Mapping[str, Any]) -> EnvBase:
    if isinstance(create, EnvBase) or not callable(create):
        raise TypeError(
            f"Got a {type(create).__name__} where a function that makes an env belongs. "
            'Pass one such as lambda: GymEnv("CartPole-v1").'
        )
    env = create(**kwargs)
    if not isinstance(env, EnvBase):
        raise TypeError(
            f"The function that makes the env returned a {type(env).__name__}. Return an rlcore env; "
            "GymWrapper turns a Gymnasium env into one."
        )
    return env
