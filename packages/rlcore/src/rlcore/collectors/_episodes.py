"""Putting whole trajectories together from the batches that they span."""

from collections.abc import Collection

import torch
from tensordict import TensorDictBase

from .utils import split_trajectories

_IDS = ("collector", "traj_ids")


class Episodes:
    """Holds steps back until their trajectory has ended, and then hands out `count` trajectories at a time."""

    def __init__(self, count: int, layout: str | None) -> None:
        if layout not in (None, "padded", "cat"):
            raise ValueError(f'traj_format is {layout!r}. Use "padded" or "cat".')
        self.count, self.is_padded = count, layout != "cat"
        self._open: dict[int, list[TensorDictBase]] = {}
        self._whole: list[TensorDictBase] = []

    def add(self, data: TensorDictBase, under_way: Collection[int]) -> None:
        """Take a batch. A trajectory that has not ended and is no longer under way was cut off, and is dropped."""
        steps = data.reshape(-1)
        ids = steps[_IDS].cpu()
        names, lengths = ids.unique(return_counts=True)
        parts = steps[ids.argsort(stable=True)].split(lengths.tolist())
        for name, part in zip(names.tolist(), parts, strict=True):
            self._open.setdefault(name, []).append(part)
            if part["next", "done"][-1].any():
                self._whole.append(torch.cat(self._open.pop(name)))  # type: ignore[arg-type]
        self._open = {name: parts for name, parts in self._open.items() if name in under_way}

    def is_ready(self) -> bool:
        return len(self._whole) >= self.count

    def take(self) -> TensorDictBase:
        steps = self._pop(self.count)
        return split_trajectories(steps) if self.is_padded else steps

    def take_all(self) -> TensorDictBase | None:
        """Every trajectory that has ended, end to end."""
        return self._pop(len(self._whole)) if self._whole else None

    def _pop(self, count: int) -> TensorDictBase:
        taken, self._whole = self._whole[:count], self._whole[count:]
        steps: TensorDictBase = torch.cat(taken)  # type: ignore[arg-type,assignment]
        steps.names = ["time"]
        return steps
