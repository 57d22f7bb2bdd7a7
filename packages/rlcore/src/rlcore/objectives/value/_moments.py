"""Standardising advantages or rewards, over all steps or within groups of them."""

import torch
from torch import Tensor

_LEAST_DEVIATION = 1e-4


def standardized(values: Tensor, valid: Tensor | None, groups: Tensor | None) -> Tensor:
    """With mean zero and deviation one, among the valid steps of each group. A lone value becomes zero."""
    if valid is None and groups is None:
        centred = values - values.mean()
        return centred / values.std().clamp_min(_LEAST_DEVIATION) if values.numel() > 1 else centred
    counted = torch.ones_like(values, dtype=torch.bool) if valid is None else valid.expand_as(values)
    index = torch.zeros_like(values, dtype=torch.int64)
    if groups is not None:
        numbers = torch.unique(groups, return_inverse=True)[1]
        index = index + numbers.reshape(*numbers.shape, *[1] * (values.ndim - numbers.ndim))

    def group_sum(terms: Tensor) -> Tensor:
        sums = terms.new_zeros(values.numel()).index_add(0, index.flatten(), torch.where(counted, terms, 0).flatten())
        return sums[index]

    count = group_sum(torch.ones_like(values))
    centred = values - group_sum(values) / count.clamp_min(1)
    variance = group_sum(centred.square()) / (count - 1).clamp_min(1)
    return centred / variance.clamp_min(_LEAST_DEVIATION**2).sqrt()
