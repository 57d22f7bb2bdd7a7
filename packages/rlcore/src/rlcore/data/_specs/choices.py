"""What the specs of choices share, whether they hold indices or one-hot vectors: a mask, and a list of their values."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import torch

from .base import Device, Leaf, Shape, as_size


class Choices(Leaf):
    """One or more choices at each place of a batch.

    `mask` has a flag for each option of each choice, end to end. An option whose flag is clear is not allowed.
    """

    mask: torch.Tensor | None = None

    @property
    @abstractmethod
    def _options(self) -> list[int]:
        """The number of options of each choice."""

    @property
    @abstractmethod
    def _batch(self) -> torch.Size:
        """The shape, without the last dimensions that the choices take up."""

    @abstractmethod
    def _split(self, value: torch.Tensor) -> Sequence[torch.Tensor]:
        """The index of each choice that is nearest to `value`."""

    @abstractmethod
    def _join(self, indices: Sequence[torch.Tensor]) -> torch.Tensor:
        """The value that stands for these indices."""

    @property
    def domain(self) -> str:
        return "discrete"

    def update_mask(self, mask: torch.Tensor | None) -> None:
        """Allow only the options that are set in `mask`, or with None, all of them."""
        if mask is not None:
            shape = (*self._batch, sum(self._options))
            if mask.dtype != torch.bool:
                raise ValueError(f"The mask is {mask.dtype}. Give one of torch.bool.")
            try:
                mask = mask.to(self.device).expand(shape)
            except RuntimeError:
                raise ValueError(f"The mask has shape {tuple(mask.shape)}. Give one that expands to {shape}.") from None
        self.mask = mask

    def _masks(self, batch: torch.Size) -> Sequence[torch.Tensor]:
        assert self.mask is not None
        return torch.split(self.mask.expand(*batch, -1), self._options, -1)

    def rand(self, shape: Shape | None = None) -> torch.Tensor:
        batch = self._batch if shape is None else as_size(shape) + self._batch
        if self.mask is None:
            return self._join([torch.randint(n, batch, device=self.device) for n in self._options])
        return self._join([_draw(mask) for mask in self._masks(batch)])

    def project(self, val: torch.Tensor) -> torch.Tensor:
        """The nearest value. A choice that the mask rules out is drawn again."""
        indices = list(self._split(val))
        if self.mask is not None:
            for place, mask in enumerate(self._masks(indices[0].shape)):
                is_out = ~_flag_at(mask, indices[place])
                indices[place] = indices[place].masked_scatter(is_out, _draw(mask[is_out]))
        return self._join(indices)

    def _allows(self, value: torch.Tensor) -> bool:
        indices = self._split(value)
        if not (self._join(indices) == value).all():
            return False
        if self.mask is None:
            return True
        return all(flags.all() for flags in map(_flag_at, self._masks(indices[0].shape), indices))

    def cardinality(self) -> int:
        return math.prod(self._options)

    def enumerate(self, use_mask: bool = False) -> torch.Tensor:
        options = [torch.arange(n, device=self.device) for n in self._options]
        if use_mask and self.mask is not None:
            rows = self.mask.reshape(-1, self.mask.shape[-1])
            if (rows != rows[0]).any():
                raise ValueError("The mask differs along the batch. Enumerate one item of the spec at a time.")
            options = [flags.nonzero()[:, 0] for flags in torch.split(rows[0], self._options)]
        grids = torch.meshgrid(*options, indexing="ij")
        return self._join([grid.reshape(-1, *[1] * len(self._batch)).repeat(1, *self._batch) for grid in grids])

    def _details(self) -> dict[str, Any]:
        return {} if self.mask is None else {"mask": self.mask}

    def to(self, dest: Device | torch.dtype | None) -> Self:
        spec = super().to(dest)
        if self.mask is not None:
            spec.mask = self.mask.to(spec.device)
        return spec

    def _take(self, positions: torch.Tensor, ndim: int) -> Self:
        spec = super()._take(positions, ndim)
        own = self.shape[len(self._batch) :]
        if spec.shape[spec.ndim - len(own) :] != own:
            raise ValueError(
                f"{type(self).__name__} cannot have shape {tuple(spec.shape)}. It must end in {tuple(own)}."
            )
        if self.mask is not None:
            taken = self._positions().reshape(self.shape[:ndim].numel(), -1)[positions]
            taken = taken.reshape(*spec.shape[: spec.ndim - len(own)], -1)
            spec.mask = self.mask.reshape(-1, self.mask.shape[-1])[taken[..., 0] // own.numel()]
        return spec


def _draw(mask: torch.Tensor) -> torch.Tensor:
    """For each row of flags, the index of one that is set."""
    if not mask.any(-1).all():
        raise RuntimeError("The mask rules out every option of a choice. Leave at least one set.")
    return torch.multinomial(mask.reshape(-1, mask.shape[-1]).float(), 1).reshape(mask.shape[:-1])


def _flag_at(mask: torch.Tensor, index: torch.Tensor) -> torch.Tensor:
    return mask.gather(-1, index.unsqueeze(-1)).squeeze(-1)


def nearest_index(value: torch.Tensor, n: int) -> torch.Tensor:
    return (value.round() if value.is_floating_point() else value.long()).clamp(0, n - 1).long()


def hottest_index(value: torch.Tensor) -> torch.Tensor:
    return (value.byte() if value.dtype == torch.bool else value).argmax(-1)


def one_hot(index: torch.Tensor, n: int, dtype: torch.dtype) -> torch.Tensor:
    return (index.unsqueeze(-1) == torch.arange(n, device=index.device)).to(dtype)
