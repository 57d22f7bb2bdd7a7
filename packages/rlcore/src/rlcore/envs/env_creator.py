"""A function that makes an env, in a form that can be sent to another process, even if it is a lambda."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from .._overrides import Guarded
from .common import EnvBase
from .transforms._totals import Totals
from .transforms._vecnorm import totals_of, use_totals


class EnvCreator(Guarded):
    """Calls `create_env_fn` with `create_env_kwargs` and `kwargs`, and gives every env it makes the same state.

    One env is made at once. Its parameters and buffers, such as the statistics of an `ObservationNorm`, are loaded
    into each later one.

    Args:
        share_memory: Have all the envs update the same `VecNorm` statistics, which start from one random step. Other
            state is always copied.
    """

    _totals: Sequence[Totals] = ()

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
        if share_memory and (totals := totals_of(env)):
            env.rand_step(env.reset())  # This shows the shapes of the statistics.
            for each in totals:
                each.share()
            self._totals = totals
        self._state = env.state_dict()
        env.close()

    def __call__(self, **kwargs: Any) -> EnvBase:
        env = make_env(self.create_env_fn, self.create_env_kwargs | kwargs)
        if self._state:
            env.load_state_dict(self._state, strict=False)
        use_totals(env, self._totals)
        return env

    def make_variant(self, **kwargs: Any) -> "EnvCreator":
        """A creator with the same state, and these arguments changed."""
        variant = object.__new__(type(self))
        vars(variant).update(vars(self), create_env_kwargs=self.create_env_kwargs | kwargs)
        return variant

    def state_dict(self) -> dict[str, Any]:
        if not self._totals:
            return dict(self._state)
        with closing(self()) as env:
            return dict(env.state_dict())

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        self._state = dict(state_dict)
        if self._totals:
            with closing(self()) as env:
                env.load_state_dict(state_dict, strict=False)

    def __getstate__(self) -> tuple[bytes, Sequence[Totals]]:
        # The totals stay outside, where a channel to a worker can see that they are shared.
        return cloudpickle.dumps({**vars(self), "_totals": ()}), self._totals

    def __setstate__(self, state: tuple[bytes, Sequence[Totals]] | bytes) -> None:
        pickled, totals = (state, ()) if isinstance(state, bytes) else state  # 0.6.0 had no totals.
        vars(self).update(cloudpickle.loads(pickled), _totals=totals)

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
