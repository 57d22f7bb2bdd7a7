"""Environments from other libraries. Gymnasium is imported at once; dm_control and ale_py when first used."""

from ... import _scope
from .dm_control import DMControlEnv, DMControlWrapper
from .gym import GymEnv, GymWrapper, gym_backend, set_gym_backend

__all__ = ["DMControlEnv", "DMControlWrapper", "GymEnv", "GymWrapper", "gym_backend", "set_gym_backend"]

_scope.explain_missing_names(__name__)
