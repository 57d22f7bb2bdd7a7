"""The groups of keys that several losses accept. Rewards and flags are read under "next"."""

import dataclasses
from typing import Any

from .._tensordicts import NestedKey


def is_key(key: object) -> bool:
    return isinstance(key, str) or (isinstance(key, tuple) and len(key) > 0 and all(map(is_key, key)))


def as_list(keys: NestedKey | list[Any]) -> list[NestedKey]:
    """A composite action has a list of keys, where any other has one."""
    return keys if isinstance(keys, list) else [keys]


@dataclasses.dataclass
class StepKeys:
    action: NestedKey = "action"
    reward: NestedKey = "reward"
    done: NestedKey = "done"
    terminated: NestedKey = "terminated"


@dataclasses.dataclass
class ReplayKeys(StepKeys):
    priority: NestedKey = "td_error"
    priority_weight: NestedKey = "priority_weight"


@dataclasses.dataclass
class CriticKeys(ReplayKeys):
    state_action_value: NestedKey = "state_action_value"


@dataclasses.dataclass
class SoftCriticKeys(CriticKeys):
    value: NestedKey = "state_value"
    log_prob: NestedKey = "action_log_prob"


@dataclasses.dataclass
class OnPolicyKeys(StepKeys):
    advantage: NestedKey = "advantage"
    value_target: NestedKey = "value_target"
    value: NestedKey = "state_value"
    sample_log_prob: NestedKey = "action_log_prob"
