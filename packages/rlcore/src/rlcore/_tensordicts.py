"""The only code that touches tensordict's private attributes.

TensorDict's constructor checks every entry, which costs more than a step of a small simulator. These functions skip
the checks when the installed tensordict is laid out as expected, and use its public API when it is not.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import torch
from tensordict import LazyStackedTensorDict, TensorDict, TensorDictBase
from tensordict.nn import (
    InteractionType,
    ProbabilisticTensorDictModule,
    ProbabilisticTensorDictSequential,
    TensorDictModule,
    TensorDictSequential,
    set_interaction_type,
    skip_existing,
)
from tensordict.nn.probabilistic import interaction_type

NestedKey = str | tuple[str, ...]
Path = tuple[str, ...]
Call = Callable[[TensorDictBase], Any]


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
        if key[0] not in data._tensordict:
            data._tensordict[key[0]] = build({}, data._batch_size, data._device)
        put(data._tensordict[key[0]], as_key(key[1:]), value)


def combine(contents: dict[str, Any], model: TensorDict, other: TensorDict) -> TensorDict | None:
    """As `build`, from entries of both, in the form of `model`; or None if their devices differ."""
    if not USE_PRIVATE:
        names = model.names if any(model.names) else None
        return TensorDict(contents, model.batch_size, model.device, names) if model.device == other.device else None
    if model._device != other._device:
        return None
    data = _allocate(TensorDict)
    data._tensordict = contents
    data._device = model._device
    data._batch_size = model._batch_size
    names = model._td_dim_names
    data._td_dim_names = names and list(names)
    return data


def nest(
    leaves: Iterable[tuple[Path, torch.Tensor]], batch_size: torch.Size, device: torch.device | None = None
) -> TensorDict:
    """As `build`, from leaves named by their paths."""
    contents: dict[str, Any] = {}
    groups: dict[str, list[tuple[Path, torch.Tensor]]] = {}
    for path, value in leaves:
        if len(path) == 1:
            contents[path[0]] = value
        else:
            groups.setdefault(path[0], []).append((path[1:], value))
    for name, group in groups.items():
        contents[name] = nest(group, batch_size, device)
    return build(contents, batch_size, device)


def stack(items: Sequence[TensorDictBase], dim: int) -> TensorDictBase:
    """Stack densely if the items have the same keys and shapes, and lazily if not."""
    dense = _stack_alike(items, dim)
    return dense if dense is not None else LazyStackedTensorDict.maybe_dense_stack(list(items), dim)


def _stack_alike(items: Sequence[Any], dim: int) -> TensorDict | None:
    first = items[0]
    if set(map(type, items)) != {TensorDict} or any(first.names):
        return None
    batch_size, device = first.batch_size, first.device
    rows = [entries(item) for item in items if item.batch_size == batch_size and item.device == device]
    if len(rows) < len(items) or any(row.keys() != rows[0].keys() for row in rows):
        return None
    contents: dict[str, Any] = {}
    for name in rows[0]:
        column = [row[name] for row in rows]
        if isinstance(column[0], torch.Tensor):
            try:
                contents[name] = torch.stack(column, dim)
            except (RuntimeError, TypeError):
                return None
        elif (nested := _stack_alike(column, dim)) is not None:
            contents[name] = nested
        else:
            return None
    return build(contents, torch.Size((*batch_size[:dim], len(items), *batch_size[dim:])), device)


_CALLING = ("__call__", "_call_impl", "_compiled_call_impl", "forward", "_call_module", "_write_to_tensordict")
_SEQUENCING = ("_module_iter", "_run_module", "get_dist_params", "_last_module")
#: What each class of module runs when it is called. A class comes before those that it is derived from.
_STOCK = {
    kind: {name: getattr(kind, name) for name in (*_CALLING, *_SEQUENCING) if hasattr(kind, name)}
    for kind in (
        ProbabilisticTensorDictSequential,
        TensorDictSequential,
        TensorDictModule,
        ProbabilisticTensorDictModule,
    )
}


def shortcut(module: Any) -> Call:
    """A function that does to a TensorDict what `module` does, for as long as `module` is left as it is.

    Around a small network, tensordict's modules spend more on their options than the network does on its sums. Those
    that use none are skipped. Any other part, or one with a hook or a method of its own, is called as it is.
    """
    has_global_hooks = getattr(torch.nn.modules.module, "_has_any_global_hook", lambda: True)()
    return module if has_global_hooks or skip_existing() else _shortcut(module)  # type: ignore[no-any-return]


def _shortcut(module: Any) -> Any:
    kind = next((kind for kind in _STOCK if kind in type(module).__mro__), None)
    if kind is None or not _is_untouched(module, _STOCK[kind]) or not has_default_routing(module):
        return module
    if kind is TensorDictModule:
        out_keys = module.out_keys_source
        return module if "_" in out_keys else partial(_apply, module, module.module, module.in_keys, out_keys)
    if kind is TensorDictSequential:
        return partial(_chain, [*map(_shortcut, module._module_iter())])
    if kind is ProbabilisticTensorDictModule:
        is_bare = not any(vars(module).get(name) for name in ("return_log_prob", "_generator", "_generator_key"))
        return partial(_sample, module) if is_bare and module.dist_sample_keys != ["_"] else module
    if not isinstance(head := module._last_module, ProbabilisticTensorDictModule):
        return module
    sample = partial(head, _requires_sample=True) if (call := _shortcut(head)) is head else call
    return partial(_draw, _shortcut(module._det_part), head.default_interaction_type, sample)


def _is_untouched(module: torch.nn.Module, methods: dict[str, Any]) -> bool:
    if module._forward_hooks or module._forward_pre_hooks or module._backward_hooks or module._backward_pre_hooks:
        return False
    kind = type(module)
    return vars(module).keys().isdisjoint(methods) and [getattr(kind, name) for name in methods] == [*methods.values()]


def _apply(
    module: Call, network: Callable[..., Any], in_keys: list[NestedKey], out_keys: list[Any], data: TensorDictBase
) -> Any:
    inputs = []
    for key in in_keys:
        inputs.append(value := lookup(data, key))
        if type(value) is not torch.Tensor:
            return module(data)
    output = network(*inputs)
    if type(output) is torch.Tensor and len(out_keys) == 1:
        return data.set(out_keys[0], output)
    if type(output) is not tuple or [*map(type, output)] != [torch.Tensor] * len(out_keys):
        return TensorDictModule(lambda: output, [], out_keys)(data)
    for key, value in zip(out_keys, output, strict=True):
        data.set(key, value)
    return data


def _chain(parts: list[Call], data: TensorDictBase) -> TensorDictBase:
    for part in parts:
        data = part(data)
    return data


def _draw(body: Call, default: InteractionType, sample: Call, data: TensorDictBase) -> Any:
    with set_interaction_type(interaction_type() or default):
        data = body(data)
    return sample(data)


def _sample(head: ProbabilisticTensorDictModule, data: TensorDictBase) -> TensorDictBase:
    sample = head._dist_sample(head.get_dist(data), interaction_type=interaction_type())
    if isinstance(sample, TensorDictBase):
        return data.update(sample)
    (value,) = (sample,) if isinstance(sample, torch.Tensor) else sample
    return data.set(head.dist_sample_keys[0], value)


def has_default_routing(module: torch.nn.Module) -> bool:
    """Whether none of the options is set that change how one of tensordict's modules reads and writes its keys."""
    if not USE_PRIVATE:
        return False
    if isinstance(module, ProbabilisticTensorDictModule):
        return module.num_samples is None and len(module._out_keys) == 1
    if isinstance(module, ProbabilisticTensorDictSequential) and (
        module.return_composite or not module._requires_sample
    ):
        return False
    if isinstance(module, TensorDictSequential):
        return module.inplace is None and not (module.partial_tolerant or module._select_before_return)
    if isinstance(module, TensorDictModule):
        passes_keywords = module._kwargs is not None or module.method_kwargs or module._get_kwargs
        return module.inplace is True and module.method is None and not passes_keywords
    return True


def lookup(data: TensorDictBase, key: NestedKey) -> Any:
    """`data.get(key, None)`, for a key that is a string or a flat tuple."""
    if not USE_PRIVATE or type(data) is not TensorDict:
        return data.get(key, None)
    if isinstance(key, str):
        return data._tensordict.get(key)
    entry = data._tensordict.get(key[0])
    return entry if entry is None or len(key) == 1 else lookup(entry, key[1] if len(key) == 2 else key[1:])


def as_path(key: NestedKey) -> Path:
    """A key as a flat tuple of names."""
    if isinstance(key, str):
        return (key,)
    if not isinstance(key, tuple) or not key:
        raise TypeError(f"{key!r} is not a key. Use a string, or a tuple of strings for a nested entry.")
    return tuple(name for part in key for name in as_path(part))


def as_key(path: Path) -> NestedKey:
    """A path as users write it: a bare string at the top level."""
    return path[0] if len(path) == 1 else path
