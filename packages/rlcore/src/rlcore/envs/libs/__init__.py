"""Environments from other libraries. Gymnasium is imported at once; dm_control and ale_py when first used."""

from .dm_control import DMControlEnv, DMControlWrapper
from .gym import GymEnv, GymWrapper

__all__ = ["DMControlEnv", "DMControlWrapper", "GymEnv", "GymWrapper"]
