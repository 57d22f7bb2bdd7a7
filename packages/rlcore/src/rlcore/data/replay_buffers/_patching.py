"""Changing some entries of stored rows, unless other rows have since taken their places."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from tensordict import TensorDictBase

from ..._tensordicts import NestedKey, as_path
from . import _arguments, _rows
from ._generations import ConditionalUpdateResult, newest
from ._ring import Ring


def patch_rows(
    ring: Ring,
    index: Any,
    is_live: torch.Tensor,
    patch: Mapping[NestedKey, Any] | TensorDictBase,
    version_key: NestedKey | None,
    version: Any,
    require_newer: bool,
) -> ConditionalUpdateResult:
    """See `ReplayBuffer.update_if_present`. Everything is checked before anything is written."""
    if (version_key is None) != (version is None) or (require_newer and version is None):
        raise ValueError("version_key and version go together, and require_newer needs them. Give both or neither.")
    entries: dict[Any, Any] = dict(patch.items(True, True) if isinstance(patch, TensorDictBase) else patch.items())
    places = index if isinstance(index, tuple) else _arguments.cpu_tensor(index).reshape(-1, ring.ndim).unbind(-1)
    rows = ring.ravel(tuple(_arguments.cpu_tensor(each).reshape(-1) for each in places)).numpy()
    live = is_live.numpy() & (rows < ring.length)
    wins = live
    if version_key is not None:
        if as_path(version_key) in map(as_path, entries):
            raise ValueError(f"The patch holds version_key, {version_key!r}. Give that as version instead.")
        node, columns = _rows.part(ring, version_key)
        if node.dtype is None or np.prod(node.shape) != 1:
            raise ValueError(f"version_key is {version_key!r}. Name an entry with one scalar for each row.")
        given = _arguments.cpu_tensor(version, node.dtype).reshape(-1).expand(len(rows))
        held = columns[0].take(np.where(live, rows, 0)).cpu().reshape(-1)
        wins = newest(rows, given.numpy(), live & (given > held if require_newer else given >= held).numpy())
        entries[version_key] = given.reshape(-1, *node.shape)
    leaves, columns = _rows.patch_leaves(ring, entries, len(rows))
    ring.overwrite(torch.from_numpy(rows[wins]), [leaf[wins] for leaf in leaves], columns)
    rejected = None if version_key is None else torch.from_numpy(live & ~wins)
    return ConditionalUpdateResult(torch.from_numpy(wins), rejected)
