"""The buffers that know TensorDict's keys, and those that come with a prioritized sampler."""

from typing import Any

import torch
from tensordict import TensorDict, TensorDictBase

from ..._errors import refuse
from ..._overrides import is_unmodified, snapshot
from ..._tensordicts import NestedKey, entries, put
from . import _tracing
from ._arguments import instantiate
from ._buffer import ReplayBuffer
from ._layout import Shape
from ._prioritized import REDUCTIONS, PrioritizedSampler
from ._ring import Index
from ._uniform import Info, Sampler
from .storages import Device, ListStorage, Storage
from .writers import TensorDictRoundRobinWriter

_NO_PRIORITIES = snapshot(Sampler, ["update_priority"])


class TensorDictReplayBuffer(ReplayBuffer):
    """A `ReplayBuffer` of TensorDicts, whose samples hold their "index" and whatever else the sampler tells.

    Args:
        priority_key: The entry that a prioritized sampler takes priorities from, in written and updated data.
    """

    _default_writer = TensorDictRoundRobinWriter

    def __init__(self, *, priority_key: NestedKey = "td_error", **options: Any) -> None:
        super().__init__(**options)
        self.priority_key = priority_key

    def extend(self, tensordicts: Any, *, update_priority: bool | None = None) -> torch.Tensor:
        return super().extend(tensordicts, update_priority=update_priority)

    def sample(
        self, batch_size: int | None = None, return_info: bool = False, include_info: bool | None = None, **options: Any
    ) -> Any:
        if options or include_info is False:
            refuse("sample", **options, **{"include_info=False": include_info is False})
        return super().sample(batch_size, return_info)

    @_tracing.eager
    def update_tensordict_priority(self, data: TensorDictBase) -> None:
        """Set the priorities of a sample's rows from its `priority_key`; without that entry, to the default."""
        if self._takes_priorities():
            index, layout = data.get("index", None), self._ring.layout
            if index is None or layout is None:
                raise KeyError('The data has no "index" of rows in this buffer. Pass a batch that sample() gave.')
            count = 1 if layout.kind == "object" else max(data.ndim - len(layout.shape), 0)
            firsts = index[(slice(None),) * count + (slice(1),) * (data.ndim - count)]
            if count < data.ndim and (index != firsts).any():  # A reshaped sample: its rows are not the stored ones.
                count = data.ndim
            lead = tuple(data.shape[:count])
            index = index[(slice(None),) * count + (0,) * (data.ndim - count)]
            priorities = self._priorities(data, lead, 0)
            self.update_priority(index, self._default_priority() if priorities is None else priorities)

    def _takes_priorities(self) -> bool:
        return self._prioritized is not None or not is_unmodified(self._sampler, _NO_PRIORITIES)

    def _default_priority(self) -> float:
        return float(getattr(self._sampler, "default_priority", 1.0))

    def _inverted(self, data: Any) -> Any:
        if type(data) is not TensorDict and not isinstance(data, TensorDictBase):
            raise TypeError(f"The data is a {type(data).__name__}. Give a TensorDict, or use a plain ReplayBuffer.")
        return super()._inverted(data) if self._transforms else data

    def _unstored(self) -> tuple[str, ...]:
        labels = ("index", "index_generation") if self._tracks_generations() else ("index",)
        if self._prioritized and self._ring.layout and isinstance(self.priority_key, str):
            return (*labels, "priority_weight", self.priority_key)
        return (*labels, "priority_weight") if self._prioritized else labels

    def _priorities(self, data: Any, lead: Shape, axis: int) -> torch.Tensor | None:
        if not self._takes_priorities():
            return None
        if isinstance(data, list):
            steps = [self._priorities(step, lead[1:], 0) for step in data]
            if all(step is None for step in steps):
                return None
            default = torch.full(lead[1:], self._default_priority(), dtype=torch.float64)
            return torch.stack([default if step is None else step.cpu() for step in steps])
        key = self.priority_key
        values = entries(data).get(key) if type(key) is str else data.get(key, None)
        if values is None:
            return None
        values = values.detach().transpose(0, axis) if axis else values.detach()
        values = values.double().reshape(*lead, values.shape[len(lead) :].numel())
        # A bad value stands for its row, so that no reduction can hide it.
        unusable = torch.where(values.isfinite() & (values >= 0), 0, values).sum(-1)
        reduce = REDUCTIONS[self._prioritized.reduction if self._prioritized else "max"]
        return torch.where(unusable == 0, reduce(values), unusable)

    def _label(self, batch: Any, count: int, index: Index, info: Info) -> None:
        labels = {"index": torch.stack(index, -1) if isinstance(index, tuple) else index, **info}
        fits = self._ring.is_plain and not self._collate_fn
        for key, value in labels.items():
            if fits and value.is_cpu:
                put(batch, key, value)
            elif isinstance(batch, TensorDictBase):
                self._fit(batch, count, key, value)

    def _fit(self, batch: TensorDictBase, count: int, key: NestedKey, value: torch.Tensor) -> None:
        """Set an entry that has one value for each row, in the batch's shape and on its device."""
        if len(batch.batch_size) > count:
            front, middle, back = value.shape[:count], batch.batch_size[count:], value.shape[count:]
            value = value.reshape(*front, *[1] * len(middle), *back).expand(*front, *middle, *back).clone()
        if self._collate_fn:  # Its batch may have any shape, so the entry is checked.
            batch.set(key, value)
        else:
            put(batch, key, value if batch.device is None else value.to(batch.device))


class PrioritizedReplayBuffer(ReplayBuffer):
    """A `ReplayBuffer` with a `PrioritizedSampler`, which describes `alpha`, `beta`, `eps` and `dtype`."""

    def __init__(
        self, *, alpha: float, beta: float, eps: float = 1e-8, dtype: torch.dtype = torch.float32, **options: Any
    ) -> None:
        super().__init__(**_with_sampler(self, {"alpha": alpha, "beta": beta, "eps": eps, "dtype": dtype}, **options))


class TensorDictPrioritizedReplayBuffer(TensorDictReplayBuffer):
    """A `TensorDictReplayBuffer` with a `PrioritizedSampler`, which describes `alpha`, `beta`, `eps` and `reduction`.

    Its samples hold their importance weights as "priority_weight".
    """

    def __init__(self, *, alpha: float, beta: float, eps: float = 1e-8, reduction: str = "max", **options: Any) -> None:
        settings = {"alpha": alpha, "beta": beta, "eps": eps, "reduction": reduction}
        super().__init__(**_with_sampler(self, settings, **options))


def _with_sampler(
    buffer: ReplayBuffer,
    settings: dict[str, Any],
    *,
    storage: Any = None,
    sampler: None = None,
    sampler_device: Device = None,
    sync: bool = True,
    **options: Any,
) -> dict[str, Any]:
    refuse(type(buffer).__name__, sampler=sampler, sync=not sync)
    storage = instantiate(ListStorage(1000) if storage is None else storage, Storage)
    if storage.max_size == ListStorage().max_size:
        raise ValueError("A prioritized buffer needs a storage of limited size. Give ListStorage a max_size.")
    made_sampler = PrioritizedSampler(storage.max_size, **settings, device=sampler_device)
    return {"storage": storage, "sampler": made_sampler, **options}
