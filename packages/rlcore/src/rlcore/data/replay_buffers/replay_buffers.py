"""The buffers, under the module name that TorchRL gives them."""

from ._buffer import ReplayBuffer
from ._generations import ConditionalUpdateResult
from ._variants import PrioritizedReplayBuffer, TensorDictPrioritizedReplayBuffer, TensorDictReplayBuffer

__all__ = [
    "ConditionalUpdateResult",
    "PrioritizedReplayBuffer",
    "ReplayBuffer",
    "TensorDictPrioritizedReplayBuffer",
    "TensorDictReplayBuffer",
]
