"""Functions that work on collected batches, under the module name that TorchRL gives them."""

from typing import Any

import torch
from tensordict import TensorDictBase

from .._tensordicts import NestedKey, Path, as_path, build

__all__ = ["split_trajectories"]


def split_trajectories(
    rollout_tensordict: TensorDictBase,
    *,
    prefix: NestedKey | None = None,
    trajectory_key: NestedKey | None = None,
    done_key: NestedKey | None = None,
    as_nested: bool | torch.layout = False,
) -> TensorDictBase:
    """One row for each trajectory, padded with zeros. A "mask" beside the ids is set on the real steps.

    Within a row of the data, a trajectory that breaks off before it is done goes on where its id comes up again.

    Args:
        rollout_tensordict: Steps, with time as the last batch dimension.
        prefix: Where "traj_ids" and "mask" sit: under "collector" if there is such an entry, else at the root.
        trajectory_key: The trajectory ids, if they have another name.
        done_key: The flag under "next" that ends a trajectory, for data without ids. Defaults to "done".
        as_nested: Return nested tensors, of this layout if it is one, instead of padding and a mask.
    """
    data = rollout_tensordict
    if trajectory_key is not None:
        ids_path = as_path(trajectory_key)
    elif prefix:
        ids_path = (*as_path(prefix), "traj_ids")
    else:
        ids_path = ("collector", "traj_ids") if prefix is None and "collector" in data else ("traj_ids",)
    starts = _starts(data, ids_path, done_key or "done").flatten()
    trajectories = _trajectories(data, starts, ids_path, done_key or "done")

    steps = torch.arange(len(starts), device=starts.device)
    order, lengths = trajectories.argsort(stable=True), trajectories.bincount()
    firsts = lengths.cumsum(0) - lengths
    offsets = steps[: int(lengths.max())]
    mask = offsets < lengths[:, None]
    rows: TensorDictBase = data.reshape(-1)[order[(firsts[:, None] + offsets) * mask]]
    if rows.get(ids_path, None) is None:
        rows.set(ids_path, steps[: len(firsts), None].repeat(1, len(offsets)))
    if as_nested:
        layout = as_nested if isinstance(as_nested, torch.layout) else torch.strided
        nested: TensorDictBase = _nested(rows, lengths.tolist(), layout)
        return nested
    for value in rows.values(True, True):
        if isinstance(value, torch.Tensor):
            value[~mask.to(value.device)] = 0
    rows.names = [None, data.names[-1]]
    return rows.set((*ids_path[:-1], "mask"), mask)


def _nested(rows: Any, lengths: list[int], layout: torch.layout) -> Any:
    if isinstance(rows, TensorDictBase):
        nested = {name: _nested(value, lengths, layout) for name, value in rows.items()}
        return build(nested, torch.Size((len(lengths), -1, *rows.shape[2:])), rows.device)
    if not isinstance(rows, torch.Tensor):
        raise TypeError("Only tensors can be nested. Exclude the other entries, or leave as_nested out.")
    return torch.nested.as_nested_tensor(
        [row[:length] for row, length in zip(rows, lengths, strict=True)], layout=layout
    )


def _trajectories(data: TensorDictBase, starts: torch.Tensor, ids_path: Path, done_key: NestedKey) -> torch.Tensor:
    """The number of each step's trajectory, in the order in which they begin."""
    runs, ids, done = starts.cumsum(0) - 1, data.get(ids_path, None), data.get(("next", done_key), None)
    if ids is None or done is None:
        return runs
    rows = starts.nonzero()[:, 0] // data.shape[-1]
    ended = done.reshape(len(starts), -1).any(-1)[starts.roll(-1)]
    unfinished: dict[tuple[int, int], int] = {}
    numbers, count = [], 0
    for row, name, has_ended in zip(rows.tolist(), ids.flatten()[starts].tolist(), ended.tolist(), strict=True):
        numbers.append(unfinished.pop((row, name), count))
        count = max(count, numbers[-1] + 1)
        if not has_ended:
            unfinished[row, name] = numbers[-1]
    return runs.new_tensor(numbers)[runs]


def _starts(data: TensorDictBase, ids_path: tuple[str, ...], done_key: NestedKey) -> torch.Tensor:
    """Where a trajectory starts: at the start of each row, and wherever the id changes or the step before was done."""
    if (ids := data.get(ids_path, None)) is not None:
        ids = ids.reshape(data.shape)
        breaks = ids[..., 1:] != ids[..., :-1]
    elif (done := data.get(("next", done_key), None)) is not None:
        breaks = done.reshape(*data.shape, -1).any(-1)[..., :-1].bool()
    else:
        raise KeyError(
            f"The data has neither {ids_path} nor {('next', done_key)}. Pass trajectory_key or done_key to name one."
        )
    return torch.cat([breaks.new_ones(*data.shape[:-1], 1), breaks], -1)
