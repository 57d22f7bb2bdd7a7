"""What a recipe is: hyperparameters, a policy, a loss, and how to learn from a batch of steps."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any, ClassVar, Generic, TypeVar

import torch
from msgspec import Meta, Struct
from tensordict import TensorDictBase
from tensordict.nn import TensorDictModuleBase, TensorDictSequential
from torch import nn

from .._overrides import is_unmodified, snapshot
from .._tensordicts import NestedKey
from ..collectors import Collector
from ..data import LazyTensorStorage, TensorDictReplayBuffer
from ..envs import EnvBase
from ..objectives import DQNLoss, SACLoss, SoftUpdate
from ..objectives._fused.base import FusedLoss
from . import _updates
from ._optimizer import FlatAdam

__all__ = [
    "Count",
    "Fraction",
    "OffPolicy",
    "OffPolicySettings",
    "Offline",
    "OnPolicy",
    "OnPolicySettings",
    "Positive",
    "Rate",
    "ReplaySettings",
    "Weight",
]

Count = Annotated[int, Meta(ge=1, le=10**12)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
Rate = Annotated[float, Meta(gt=0, le=1)]
Weight = Annotated[float, Meta(ge=0, le=1e9)]
Positive = Annotated[float, Meta(gt=0, le=1e9)]

#: What an off-policy loss reads, and the episode's return so far.
TRANSITION: tuple[NestedKey, ...] = (
    "observation",
    "action",
    *(("next", key) for key in ("observation", "reward", "done", "terminated")),
)
EPISODE_RETURN = ("next", "episode_reward")
_MOST_UPDATES_AT_ONCE = 64


class Settings(Struct, frozen=True, kw_only=True):
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    steps: Count = 100_000
    eval_every: Count = 5_000
    eval_episodes: Count = 20
    final_episodes: Count = 100
    hidden: tuple[Annotated[int, Meta(ge=1, le=65_536)], ...] = (64, 64)
    gamma: Fraction = 0.98
    lr: Rate = 1e-3
    max_grad_norm: Positive | None = None


class OnPolicySettings(Settings, frozen=True, kw_only=True):
    envs: Annotated[int, Meta(ge=1, le=4096)] = 8
    steps_per_env: Count = 32


class ReplaySettings(Settings, frozen=True, kw_only=True):
    steps: Count = 15_000
    eval_every: Count = 500
    lr: Rate = 3e-3
    batch_size: Count = 128
    tau: Rate = 0.02


class OffPolicySettings(ReplaySettings, frozen=True, kw_only=True):
    envs: Annotated[int, Meta(ge=1, le=4096)] = 5
    steps_per_env: Count = 10
    updates_per_step: Positive = 1.0
    random_steps: Annotated[int, Meta(ge=0)] = 1_000
    buffer_size: Count = 200_000


S = TypeVar("S", bound=Settings)
On = TypeVar("On", bound=OnPolicySettings)
Replayed = TypeVar("Replayed", bound=ReplaySettings)
Off = TypeVar("Off", bound=OffPolicySettings)


def terms(losses: TensorDictBase) -> dict[str, Any]:
    """The entries to minimise. A loss's other entries only describe it."""
    return {key: value for key, value in losses.items() if key.startswith("loss")}


class Recipe(ABC, Generic[S]):
    """One algorithm at work on one env, which is a single one and is used only for its specs."""

    actions: ClassVar[tuple[str, ...]] = ("continuous",)

    #: What `build` sets. A deterministic policy is followed by `exploration` while it collects.
    policy: TensorDictModuleBase
    exploration: Any
    loss: Any

    def __init__(self, env: EnvBase, settings: S) -> None:
        self.settings, self.steps, self.updates = settings, 0, 0
        self.device = env.device or torch.device("cpu")
        self.exploration = None
        self.build(env, settings)
        self.parts = nn.ModuleDict({"policy": self.policy, "exploration": self.exploration, "loss": self.loss})
        self.parts.to(self.device)
        self.optimizers = [FlatAdam(group, settings.lr, settings.max_grad_norm) for group in self.parameter_groups()]

    @abstractmethod
    def build(self, env: EnvBase, settings: S) -> None:
        """Make the policy and the loss."""

    def parameter_groups(self) -> list[Iterable[nn.Parameter]]:
        """The parameters of each optimizer."""
        return [self.loss.parameters()]

    def descend(self, losses: TensorDictBase, optimizers: list[FlatAdam] | None = None) -> TensorDictBase:
        """Take one step down the sum of the loss's terms. Each of them moves only its own parameters."""
        torch.autograd.backward([*terms(losses).values()])
        for optimizer in optimizers or self.optimizers:
            optimizer.step()
        self.updates += 1
        return losses

    def descend_each(self, steps: TensorDictBase, minibatches: Sequence[torch.Tensor]) -> TensorDictBase:
        """`descend` on each minibatch in turn, and return the last losses. A minibatch is some indices of `steps`."""
        fused = self._fused(steps, len(minibatches[0]))
        if fused is None:
            for rows in minibatches:
                losses = self.descend(self.loss(steps[rows]))
            return losses
        arrays, may_compile = [rows.numpy(force=True) for rows in minibatches], self._repays_compiling()
        self.updates += len(minibatches)
        return _updates.revisit(fused, arrays, self.optimizers[0], may_compile=may_compile)

    def _repays_compiling(self) -> bool:
        return _updates.repays_compiling(self.updates, self.steps, self.settings.steps)

    def _fused(self, steps: TensorDictBase, rows: int) -> FusedLoss | None:
        return _updates.fuse(self.loss, self.optimizers, steps, rows) if is_unmodified(self, _DESCEND) else None


_DESCEND = snapshot(Recipe, ["descend"])

#: Each batch that was collected, if any, and the last losses that it led to, if any.
Progress = Iterator[tuple[TensorDictBase | None, TensorDictBase | None]]


class OnPolicy(Recipe[On]):
    """Learns from each batch once, and drops it."""

    actions = ("discrete", "continuous")

    @abstractmethod
    def learn(self, batch: TensorDictBase) -> TensorDictBase:
        """Improve the policy with a batch of shape `[envs, steps_per_env]`, and return the last losses."""

    def run(self, envs: EnvBase) -> Progress:
        for batch in Collector(envs, self.policy, frames_per_batch=self.settings.envs * self.settings.steps_per_env):
            losses = self.learn(batch)
            self.steps += batch.numel()
            yield batch, losses


class Replaying(Recipe[Replayed]):
    """Learns from a replay buffer, against target networks."""

    #: What `build` also sets.
    updater: Any

    buffer: TensorDictReplayBuffer

    def update(self, sample: TensorDictBase) -> TensorDictBase:
        losses = self.descend(self.loss(sample))
        self.updater.step()
        return losses

    def replay(self, count: int) -> TensorDictBase | None:
        """`update` on so many samples, and return the last losses."""
        losses = None
        if self._can_fuse_updates():
            for done in range(0, count, _MOST_UPDATES_AT_ONCE):
                together = min(count - done, _MOST_UPDATES_AT_ONCE)
                losses = self._update_each(self.buffer.sample(together * self.settings.batch_size))
        else:
            for _ in range(count):
                losses = self.update(self.buffer.sample())
        return losses

    def _update_each(self, samples: TensorDictBase) -> TensorDictBase:
        size = self.settings.batch_size
        if (fused := self._fused(samples, size)) is None:
            return [self.update(samples[start : start + size]) for start in range(0, len(samples), size)][-1]
        count, may_compile = len(samples) // size, self._repays_compiling()
        self.updates += count
        return _updates.replay(fused, count, size, self.optimizers[0], self.updater, may_compile=may_compile)

    def _can_fuse_updates(self) -> bool:
        if type(self.loss) not in (SACLoss, DQNLoss) or type(self.updater) is not SoftUpdate:
            return False
        is_usual = is_unmodified(self, _UPDATE) and self.buffer.batch_size == self.settings.batch_size
        return is_usual and self.buffer._draws_each_row_alone()


_UPDATE = snapshot(Replaying, ["update"])


class OffPolicy(Replaying[Off]):
    """Fills the buffer as it learns."""

    def __init__(self, env: EnvBase, settings: Off) -> None:
        super().__init__(env, settings)
        storage = LazyTensorStorage(settings.buffer_size, device=self.device)
        self.buffer = TensorDictReplayBuffer(storage=storage, batch_size=settings.batch_size)

    def collected(self, steps: int) -> None:
        """Called with the size of each batch."""

    def run(self, envs: EnvBase) -> Progress:
        settings = self.settings
        size, random_steps = settings.envs * settings.steps_per_env, max(settings.random_steps - self.steps, 0)
        policy = self.policy if self.exploration is None else TensorDictSequential(self.policy, self.exploration)
        for batch in Collector(envs, policy, frames_per_batch=size, init_random_frames=random_steps):
            rows = batch.select(*TRANSITION, EPISODE_RETURN).reshape(-1)
            self.buffer.extend(rows.set("action", rows["action"].float()))
            self.steps += size
            self.collected(size)
            due = math.ceil((self.steps - settings.random_steps) * settings.updates_per_step) - self.updates
            yield batch, self.replay(due) if due > 0 else None


class Offline(Replaying[Replayed]):
    """Is given its buffer, and never acts. A step is an update."""

    def run(self) -> Progress:
        while True:
            losses = self.update(self.buffer.sample())
            self.steps += 1
            yield None, losses
