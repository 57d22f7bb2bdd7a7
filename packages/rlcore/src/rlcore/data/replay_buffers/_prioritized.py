"""Prioritized experience replay (Schaul et al., 2015)."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ..._errors import refuse
from ..._overrides import snapshot_methods
from . import _arguments
from ._checkpoint import ring_of
from ._ring import Ring
from ._tree import SumTree
from ._uniform import WRITE_HOOKS, Info, RowSampler, State
from .storages import Device, Storage

Floats = NDArray[np.float64]

REDUCTIONS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "max": lambda values: values.amax(-1),
    "min": lambda values: values.amin(-1),
    "mean": lambda values: values.mean(-1),
    "median": lambda values: values.median(-1).values,
}


@snapshot_methods(WRITE_HOOKS)
class PrioritizedSampler(RowSampler):
    """Draws row i in proportion to its mass m_i = (p_i + eps) ** alpha, with the weight (m_i / min m) ** -beta.

    Args:
        max_capacity: At least the storage's `max_size`.
        alpha, beta: The exponents above. Both may be changed later.
        eps: Keeps a row of priority 0 in the draw.
        dtype: The weights' dtype. Sums are always kept in float64.
        reduction: How several priorities for one row become one: "max", "min", "mean" or "median".
        max_priority_within_buffer: Whether a new row gets the highest priority now held, or the highest ever given.
    """

    def __init__(
        self,
        max_capacity: int,
        alpha: float,
        beta: float,
        eps: float = 1e-8,
        dtype: torch.dtype = torch.float32,
        reduction: str = "max",
        max_priority_within_buffer: bool = False,
        device: Device = None,
    ) -> None:
        refuse("PrioritizedSampler", device=device is not None and torch.device(device).type != "cpu")
        if reduction not in REDUCTIONS:
            raise ValueError(f"reduction is {reduction!r}. Use one of {', '.join(REDUCTIONS)}.")
        if dtype not in (torch.float32, torch.float64):
            raise NotImplementedError(f"rlcore's PrioritizedSampler does not support {dtype}. Use float32 or float64.")
        self.max_size = _arguments.count("max_capacity", max_capacity)
        self._alpha = _arguments.non_negative("alpha", alpha)
        self.beta = beta
        self._eps = _arguments.non_negative("eps", eps)
        self.dtype, self.reduction, self._within_buffer = dtype, reduction, max_priority_within_buffer
        self._storage: Storage | None = None
        self._tree: SumTree | None = None
        self._highest = 1.0
        self._seen = self._resets = 0

    def __repr__(self) -> str:
        return f"PrioritizedSampler(alpha={self._alpha}, beta={self._beta}, eps={self._eps})"

    @property
    def alpha(self) -> float:
        return self._alpha

    @alpha.setter
    def alpha(self, value: float) -> None:
        alpha = _arguments.non_negative("alpha", value)
        if self._storage is None:
            self._alpha = alpha
            return
        with ring_of(self._storage).lock:
            tree, length = self._catch_up(self._storage), len(self._storage)
            priorities = tree.priorities[:length].copy()
            self._check(priorities, alpha)
            self._alpha = alpha
            self._assign(tree, np.arange(length), priorities)

    @property
    def beta(self) -> float:
        return self._beta

    @beta.setter
    def beta(self, value: float) -> None:
        self._beta = _arguments.non_negative("beta", value)

    @property
    def default_priority(self) -> float:
        """The priority that a new row gets."""
        return self._tree.highest_priority if self._within_buffer and self._tree and self._seen else self._highest

    def _choose(self, storage: Storage, batch_size: int) -> tuple[NDArray[np.int64], Info]:
        tree = self._catch_up(storage)
        if not tree.total:
            raise RuntimeError("Every row's priority is 0, so none can be drawn. Raise one, or give a positive eps.")
        weights = np.empty(batch_size, np.float32 if self.dtype is torch.float32 else np.float64)
        rows = tree.draw(self._fractions(batch_size), self._beta, weights)
        return rows, {"priority_weight": torch.from_numpy(weights)}

    def update_priority(self, index: Any, priority: Any, *, storage: Storage | None = None) -> None:
        """Set one priority for each index, or one for all. A negative index is passed over."""
        storage = self._own_storage() if storage is None else storage
        priorities = self._checked(priority)
        ring = ring_of(storage)
        with ring.lock:
            rows = _rows(index, storage, ring)
            if len(priorities) not in (1, len(rows)):
                raise ValueError(f"There are {len(priorities)} priorities for {len(rows)} rows. Give one each, or one.")
            if len(priorities) != len(rows):
                priorities = priorities.repeat(len(rows))
            wanted = rows >= 0
            self._assign(self._catch_up(storage), rows[wanted], priorities[wanted])

    def mark_update(self, index: Any, *, storage: Storage | None = None) -> None:
        """Give these rows the default priority."""
        if self._storage is None and storage is not None:
            self._attach(storage)
        self.update_priority(index, torch.tensor(self.default_priority, dtype=torch.float64, device="cpu"))

    def _checked(self, priority: Any) -> Floats:
        priorities: Floats = _arguments.cpu_tensor(priority, torch.float64).detach().reshape(-1).numpy()
        self._check(priorities, self._alpha)
        return priorities

    def _check(self, priorities: Floats, alpha: float) -> None:
        largest = (sys.float_info.max / 4 / self.max_size) ** (1 / max(alpha, 1))  # Keeps the total finite.
        usable = (priorities >= 0) & (priorities <= largest)
        if not usable.all():
            raise ValueError(
                f"A priority is {priorities[~usable][0]}, so nothing was changed. "
                f"Give finite numbers from 0 to {largest:.0e}, such as absolute TD errors."
            )

    def _assign(self, tree: SumTree, rows: NDArray[np.int64], priorities: Floats) -> None:
        tree.assign(rows, (priorities + self._eps) ** self._alpha, priorities)
        self._highest = float(priorities.max(initial=self._highest))

    def _note_write(self, storage: Storage, rows: NDArray[np.int64], priorities: Floats | None) -> None:
        """Give newly written rows these `_checked` priorities, or else the default."""
        tree = self._catch_up(storage)
        if priorities is not None:
            self._assign(tree, rows, priorities)

    def _attach(self, storage: Storage) -> None:
        if self._storage is not None and self._storage is not storage:
            raise ValueError("This PrioritizedSampler holds another storage's priorities. Make one for each storage.")
        if storage.max_size - ring_of(storage).width >= self.max_size:
            raise ValueError(
                f"The sampler's max_capacity is {self.max_size}, but the storage holds up to {storage.max_size} rows. "
                "Give both the same size."
            )
        self._storage = storage

    def _catch_up(self, storage: Storage) -> SumTree:
        """The tree, once the rows written since the last call have the default priority."""
        if storage is not self._storage:
            self._attach(storage)
        ring = ring_of(storage)
        if self._tree is None or ring.resets != self._resets or not self._seen:
            self._tree, self._highest, self._seen, self._resets = SumTree(ring.max_size), 1.0, 0, ring.resets
        if self._seen != ring.written:
            start = max(self._seen, ring.written - ring.capacity)
            priority = self.default_priority
            rows = range(start * ring.width, ring.written * ring.width)
            self._tree.fill(rows, ring.max_size, (priority + self._eps) ** self._alpha, priority)
            self._seen = ring.written
        return self._tree

    def state_dict(self) -> dict[str, Any]:
        state = self._state(self._own_storage())
        return state | {"priorities": torch.tensor(state["priorities"], device="cpu")}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """The storage must already hold the rows that these priorities are for."""
        storage = self._own_storage()
        state = {**state_dict, "priorities": state_dict["priorities"].numpy(force=True).copy()}
        self._restorer(state, len(storage))(ring_of(storage))

    def _own_storage(self) -> Storage:
        if self._storage is None:
            raise RuntimeError("The sampler has no rows. Put it in a buffer, or pass the storage to update_priority.")
        return self._storage

    def _state(self, storage: Storage) -> State:
        priorities = self._catch_up(storage).priorities[: len(storage)]
        settings = {"alpha": self._alpha, "beta": self._beta, "eps": self._eps, "highest": self._highest}
        return {"priorities": priorities, **settings}

    def _restorer(self, state: State, length: int) -> Callable[[Ring], None]:
        if "priorities" not in state:
            return super()._restorer(state, length)
        priorities = state["priorities"]
        settings = [_arguments.non_negative(name, state[name]) for name in ("alpha", "beta", "eps", "highest")]
        self._check(priorities, settings[0])
        if len(priorities) != length:
            raise ValueError(f"it has {len(priorities)} priorities for {length} rows")

        def restore(ring: Ring) -> None:
            self._alpha, self._beta, self._eps, self._highest = settings
            self._tree, self._seen, self._resets = SumTree(ring.max_size), ring.written, ring.resets
            self._assign(self._tree, np.arange(length), priorities)

        return restore


def _rows(index: Any, storage: Storage, ring: Ring) -> NDArray[np.int64]:
    """The rows that an index from `extend` or `sample` names, with -1 where it is negative."""
    if isinstance(index, tuple) and len(index) == ring.ndim:
        index = torch.stack([_arguments.cpu_tensor(part) for part in index], -1)
    places = _arguments.cpu_tensor(index).numpy()
    if places.size and places.dtype.kind not in "iu":
        raise IndexError(f"The index has the dtype {places.dtype}. Use the integers that extend() or sample() gave.")
    has_lanes = ring.ndim > 1 and places.ndim > 1 and places.shape[-1] == ring.ndim
    shape = tuple(storage.shape) if has_lanes and ring.lanes else (len(storage),)
    places = places.astype(np.int64, copy=False).reshape(-1, len(shape))
    if (outside := places >= shape).any():
        raise IndexError(f"Index {places[outside][0]} is out of range for a buffer of shape {list(shape)}.")
    if len(shape) == 1:
        return places[:, 0]
    return np.where((places < 0).any(1), -1, np.ravel_multi_index(tuple(places.T), shape, mode="clip"))
