"""Standardising entries by running statistics."""

import atexit
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self

import torch
from tensordict import MemoryMappedTensor, TensorDict, TensorDictBase

from ..._errors import refuse
from ..._overrides import snapshot_methods
from ..._tensordicts import NestedKey, as_key, as_path
from ...data import TensorSpec, Unbounded
from .._fast.simulator import Simulator
from ..common import EnvBase
from ._base import HOOKS, Keys, as_keys
from ._compose import Compose
from ._mapping import KeyTransform, Rule
from ._totals import FIELDS, Totals, names_of
from ._values import ObservationNorm

_DEFAULT_KEYS = ["observation", "reward"]


@snapshot_methods(HOOKS)
class VecNorm(KeyTransform):
    """Standardises `in_keys`, or the observation and the reward, by the mean and deviation of all that it has seen.

    The envs that one `EnvCreator` makes share their statistics, in whichever process they run.

    Args:
        shared_td: Keep the statistics here, in the result of `build_td_for_shared_vecnorm`.
        lock: Held during each update.
        decay: The share of their weight that earlier values keep at each call.
        eps: The least that the variance can be.
        shapes: The shape of one value of each entry. By default, whatever follows the batch size.
    """

    def __init__(
        self,
        in_keys: Keys = None,
        out_keys: Keys = None,
        shared_td: TensorDictBase | None = None,
        lock: Any = None,
        decay: float = 0.9999,
        eps: float = 1e-4,
        shapes: Sequence[Sequence[int]] | None = None,
        new_api: bool | None = None,
    ) -> None:
        refuse("VecNorm", new_api=new_api)
        super().__init__(_DEFAULT_KEYS if in_keys is None else in_keys, out_keys)
        if shapes is not None and len(shapes) != len(self.in_keys):
            raise ValueError(f"VecNorm got {len(shapes)} shapes for {self.in_keys}. Give one for each.")
        self.decay, self.eps, self.shapes, self.frozen = decay, eps, shapes, False
        self._totals = Totals(None if shared_td is None else _totals_in(shared_td, self.in_keys), lock)

    @staticmethod
    def build_td_for_shared_vecnorm(env: EnvBase, keys: Keys = None, memmap: bool = False) -> TensorDictBase:
        """Room for the statistics of these entries of the env, for any process on this machine.

        It is always a memory map, whose folder is removed when this process ends.
        """
        outcome, totals = env.fake_tensordict()["next"], TensorDict()
        for key in as_keys(_DEFAULT_KEYS if keys is None else keys):
            value = outcome[key][(0,) * env.ndim].cpu()
            zeros = [value.clone(), value.clone(), torch.zeros(1, device="cpu")]
            totals.update(dict(zip(_keys_of(key), zeros, strict=True)))
        folder = tempfile.mkdtemp(prefix="rlcore-vecnorm-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        shared: TensorDictBase = totals.memmap_(folder)
        return shared

    def freeze(self) -> Self:
        """Stop updating the statistics."""
        self.frozen = True
        return self

    def unfreeze(self) -> Self:
        self.frozen = False
        return self

    def frozen_copy(self) -> Self:
        """A copy for another env, which follows this one's statistics and never changes them."""
        return self.clone().freeze()

    def _standardize(self, key: NestedKey, batch_dims: int, value: torch.Tensor) -> torch.Tensor:
        if not value.is_floating_point():
            raise TypeError(f"VecNorm got {key!r} as {value.dtype}. Convert it first, as ToTensorImage does.")
        if self.shapes is not None:
            batch_dims = value.ndim - len(self.shapes[self.in_keys.index(key)])
        with self._totals.locked():
            if not self.frozen:
                self._update(key, batch_dims, value.detach())
            mean, deviation = self._moments(key)
        return (value - mean.to(value.device)) / deviation.to(value.device)

    def _update(self, key: NestedKey, batch_dims: int, value: torch.Tensor) -> None:
        total, squares = value, value * value
        for _ in range(batch_dims):
            total, squares = total.sum(0), squares.sum(0)
        self._totals.add(names_of(key), (total, squares, value.shape[:batch_dims].numel()), self.decay)

    def _moments(self, key: NestedKey) -> tuple[torch.Tensor, torch.Tensor]:
        total, squares, count = map(self._totals.tensors.get, names_of(key))
        if total is None or squares is None or count is None:
            raise RuntimeError(f"VecNorm has no statistics of {key!r} yet. Take a step first, or load a state.")
        count = count[0]
        mean = total / count
        return mean, (squares / count - mean * mean).clamp_min(self.eps).sqrt().clamp_min(self.eps)

    def _call(self, next_tensordict: TensorDictBase) -> TensorDictBase:
        for source, target in self._pairs(self.in_keys, self.out_keys):
            if source in next_tensordict:  # As in TorchRL, since the default keys need not exist.
                next_tensordict.set(target, self._standardize(source, next_tensordict.ndim, next_tensordict[source]))
        return next_tensordict

    def forward(self, next_tensordict: TensorDictBase) -> TensorDictBase:
        return self._call(next_tensordict)

    def _transform_leaf(self, spec: Any) -> TensorSpec:
        return Unbounded(spec.shape, spec.device, spec.dtype)

    def _rules(self) -> list[Rule]:
        changes = [partial(self._standardize, key, 0) for key in self.in_keys]
        triples = zip(self.in_keys, self.out_keys, changes, strict=True)
        return [Rule([source], target, change, change) for source, target, change in triples]

    def _simulate(self, simulator: Simulator) -> Simulator | None:
        if (normalized := super()._simulate(simulator)) is not None:
            normalized.may_share_state = True
        return normalized

    def _seen_keys(self) -> list[NestedKey]:
        return [key for key in self.in_keys if names_of(key)[0] in self._totals.tensors]

    @property
    def loc(self) -> TensorDict:
        return TensorDict({key: self._moments(key)[0] for key in self._seen_keys()})

    @property
    def scale(self) -> TensorDict:
        return TensorDict({key: self._moments(key)[1] for key in self._seen_keys()})

    @property
    def standard_normal(self) -> bool:
        return True

    def denorm(self, tensordict: TensorDictBase) -> TensorDictBase:
        """A shallow copy, with the entries that were standardised back on their own scale."""
        restored: TensorDictBase = tensordict.copy()
        for source, target in self._pairs(self.in_keys, self.out_keys):
            if target in tensordict:
                mean, deviation = (each.to(tensordict[target].device) for each in self._moments(source))
                restored.set(source, tensordict[target] * deviation + mean)
        return restored

    def to_observation_norm(self) -> Compose | ObservationNorm:
        """The present statistics, as a transform that never changes."""
        norms = [
            ObservationNorm(*self._moments(source), [source], [target], standard_normal=True)
            for source, target in self._pairs(self.in_keys, self.out_keys)
        ]
        return norms[0] if len(norms) == 1 else Compose(*norms)

    def get_extra_state(self) -> dict[str, torch.Tensor]:
        return dict(self._totals.tensors)

    def set_extra_state(self, state: Mapping[str, torch.Tensor]) -> None:
        with self._totals.locked():
            self._totals.load(dict(state))


def totals_of(env: EnvBase) -> list[Totals]:
    """The statistics of each of the env's `VecNorm`s."""
    return [part._totals for part in env.modules() if isinstance(part, VecNorm)]


def use_totals(env: EnvBase, totals: Sequence[Totals]) -> None:
    """Have the env's `VecNorm`s keep their statistics where those of another env like it do."""
    norms = [part for part in env.modules() if isinstance(part, VecNorm)]
    for norm, shared in zip(norms, totals, strict=False):
        norm._totals = shared
        if norm.container is not None:
            norm.container.empty_cache()  # The transforms after it hold copies of it.


def _keys_of(key: NestedKey) -> list[NestedKey]:
    *groups, name = as_path(key)
    return [as_key((*groups, f"{name}_{field}")) for field in FIELDS]


def _totals_in(shared_td: TensorDictBase, keys: list[NestedKey]) -> dict[str, torch.Tensor]:
    places = {name: place for key in keys for name, place in zip(names_of(key), _keys_of(key), strict=True)}
    if missing := [place for place in places.values() if place not in shared_td]:
        raise KeyError(f"shared_td lacks {missing}. Make it with VecNorm.build_td_for_shared_vecnorm.")
    totals = {name: shared_td[place] for name, place in places.items()}
    if not all(isinstance(value, MemoryMappedTensor) or value.is_shared() for value in totals.values()):
        raise RuntimeError("shared_td is not shared with this process. Use VecNorm.build_td_for_shared_vecnorm.")
    return totals
