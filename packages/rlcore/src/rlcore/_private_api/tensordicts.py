"""The fields of a TensorDict. The rest of rlcore imports these functions from `rlcore._tensordicts`.

TensorDict's constructor checks every entry, which costs more than a step of a small simulator. These functions skip
the checks when the installed tensordict is laid out as expected, and use its public API when it is not.
"""

from typing import Any

import torch
from tensordict import TensorDict, TensorDictBase

NestedKey = str | tuple[str, ...]


def _has_known_layout() -> bool:
    value = torch.zeros(1)
    state = vars(TensorDict({"key": value}, [1], device="cpu", names=["time"]))
    expected = {
        "_tensordict": {"key": value},
        "_device": torch.device("cpu"),
        "_batch_size": torch.Size([1]),
        "_td_dim_names": ["time"],
    }
    return state == expected and type(state["_tensordict"]) is dict


USE_PRIVATE = _has_known_layout()
_allocate = object.__new__


def entries(data: TensorDictBase) -> dict[str, Any]:
    """The top-level entries of `data`. Read the result; do not change it."""
    if USE_PRIVATE and type(data) is TensorDict:
        return data._tensordict
    return dict(data.items())


def build(contents: dict[str, Any], batch_size: torch.Size, device: torch.device | None = None) -> TensorDict:
    """A TensorDict that takes over `contents`, whose values already have this batch size and device."""
    if not USE_PRIVATE:
        return TensorDict(contents, batch_size, device=device)
    data = _allocate(TensorDict)
    data._tensordict = contents
    data._device = device
    data._batch_size = batch_size
    data._td_dim_names = None
    return data


def put(data: TensorDictBase, key: NestedKey, value: torch.Tensor) -> None:
    """Set an entry that already has the batch size and device of `data`, which is not locked."""
    if not USE_PRIVATE or type(data) is not TensorDict:
        data.set(key, value)
    elif isinstance(key, str):
        data._tensordict[key] = value
    else:
        contents = data._tensordict
        if key[0] not in contents:
            contents[key[0]] = build({}, data._batch_size, data._device)
        put(contents[key[0]], key[1] if len(key) == 2 else key[1:], value)


def store(data: TensorDictBase, key: NestedKey, value: Any) -> TensorDictBase:
    """`data.set(key, value)`, which is quicker where there is plainly nothing to convert or refuse."""
    if USE_PRIVATE and type(data) is TensorDict and type(key) is str and type(value) is torch.Tensor:
        size, device = data._batch_size, data._device
        if not data._is_locked and value.shape[: len(size)] == size and (device is None or device == value.device):
            data._tensordict[key] = value
            return data
    return data.set(key, value)


def shallow_copy(data: TensorDictBase) -> TensorDictBase:
    """`data.copy()`, which is quicker for one that holds only tensors."""
    if USE_PRIVATE and type(data) is TensorDict and set(map(type, data._tensordict.values())) == {torch.Tensor}:
        return combine(data._tensordict.copy(), data, data)  # type: ignore[return-value]
    copy: TensorDictBase = data.copy()
    return copy


def name_dimensions(data: TensorDictBase, names: list[Any]) -> None:
    """`data.names = names`, which is quicker for one that is all unnamed TensorDicts of one batch size."""
    levels = [data]
    for level in levels:
        if not USE_PRIVATE or type(level) is not TensorDict or level._td_dim_names or level._is_locked:
            data.names = names
            return
        levels += [each for each in level._tensordict.values() if type(each) is not torch.Tensor]
    if any(level.batch_size != data.batch_size for level in levels):
        data.names = names
        return
    for level in levels:
        level._td_dim_names = list(names)


def combine(contents: dict[str, Any], model: TensorDict, other: TensorDict) -> TensorDict | None:
    """As `build`, from entries of both, in the form of `model`; or None if their devices differ."""
    if not USE_PRIVATE:
        names = model.names if any(model.names) else None
        return TensorDict(contents, model.batch_size, model.device, names) if model.device == other.device else None
    device = model._device
    if device != other._device:
        return None
    data = _allocate(TensorDict)
    data._tensordict = contents
    data._device = device
    data._batch_size = model._batch_size
    names = model._td_dim_names
    data._td_dim_names = names and list(names)
    return data


def lookup(data: TensorDictBase, key: NestedKey) -> Any:
    """`data.get(key, None)`, for a key that is a string or a flat tuple."""
    if not USE_PRIVATE or type(data) is not TensorDict:
        return data.get(key, None)
    if isinstance(key, str):
        return data._tensordict.get(key)
    entry = data._tensordict.get(key[0])
    if entry is None or len(key) == 1:
        return entry
    return lookup(entry, key[1] if len(key) == 2 else key[1:])
