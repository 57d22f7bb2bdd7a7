"""A network's parameters and buffers, held apart from it: as they are, stacked into an ensemble, or as a target."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from tensordict import TensorDict
from tensordict.nn import TensorDictParams
from torch import Tensor, nn

from .._private_api.torch_state import is_func_wrapper, weight_slots

Weights = dict[str, Tensor]
"""Parameters and buffers, by their dotted names in the network."""


def weights_of(module: nn.Module) -> Weights:
    """The module's own tensors. One that it holds twice is listed under both names."""
    return dict(module.named_parameters(remove_duplicate=False)) | dict(module.named_buffers(remove_duplicate=False))


def packed(weights: Weights, members: int | None = None) -> TensorDictParams:
    """The form in which a loss owns weights. An ensemble's have the batch size `[members]`."""
    nested = {tuple(name.split(".")): tensor for name, tensor in weights.items()}
    return TensorDictParams(TensorDict(nested, () if members is None else (members,)), no_convert=True)


def stacked(members: Sequence[Weights], draws: bool) -> Weights:
    """Copies of the members' weights along a new first dimension. Weights that were tied stay tied.

    With `draws`, each parameter is drawn anew, uniformly between its extremes, so that equal members come to differ.
    """
    shapes = [{name: tensor.shape for name, tensor in member.items()} for member in members]
    if any(each != shapes[0] for each in shapes):
        raise ValueError("The networks of an ensemble have different weights. Give them all one architecture.")
    stacks: dict[Tensor, Tensor] = {}
    for name, first in members[0].items():
        if first not in stacks:
            stack = torch.stack([member[name].detach() for member in members])
            if isinstance(first, nn.Parameter):
                if draws and first.requires_grad and stack.numel():
                    stack = torch.rand_like(stack) * (stack.max() - stack.min()) + stack.min()
                stack = nn.Parameter(stack, first.requires_grad)
            stacks[first] = stack
    return {name: stacks[first] for name, first in members[0].items()}


def constant(weights: Weights) -> Weights:
    """The same weights, out of every gradient's reach."""
    return {name: tensor.detach() if tensor.requires_grad else tensor for name, tensor in weights.items()}


def install(module: nn.Module, weights: Weights) -> Weights:
    """Put `weights` in place of the module's own. Returns what puts those back, if installed in turn."""
    changes, replaced = [], {}
    for name, tensor in weights.items():  # All are found first, so that an error leaves the module as it was.
        *path, last = name.split(".")
        try:
            slots = weight_slots(module, path, last)
            own = slots[last]
        except KeyError:
            raise RuntimeError(
                f"The network no longer has the weight {name!r}. Prune, parametrize or remove layers first, and then "
                "build the loss."
            ) from None
        if own is not tensor:
            changes.append((slots, last, tensor))
            replaced[name] = own
    for slots, last, tensor in changes:
        slots[last] = tensor
    return replaced


@contextmanager
def buffers_kept(module: nn.Module | None) -> Iterator[None]:
    """Let the module run on copies of its buffers, so that running statistics do not count these calls."""
    if module is None:
        yield
        return
    own = install(module, {name: buffer.clone() for name, buffer in module.named_buffers()})
    try:
        yield
    finally:
        install(module, own)


def redraw(module: nn.Module, weights: Weights) -> None:
    """Draw `weights` anew, in place, as the module's layers draw their own when they are built."""
    spare = {name: tensor.detach().clone() for name, tensor in weights_of(module).items() if name not in weights}
    own = install(module, spare | {name: tensor.detach() for name, tensor in weights.items()})
    try:
        for layer in module.modules():
            if hasattr(layer, "reset_parameters"):
                layer.reset_parameters()  # type: ignore[operator]
    finally:
        install(module, own)


def replaced_weights(module: nn.Module, weights: Weights) -> Weights:
    """The module's tensors that lie elsewhere in memory than those of the same name in `weights`."""
    return {
        name: own
        for name, own in weights_of(module).items()
        if (held := weights.get(name, own)) is not own
        and isinstance(held, nn.Parameter) == isinstance(own, nn.Parameter)  # Or else it stands in on purpose.
        and not is_func_wrapper(held)
        and held.data_ptr() != own.data_ptr()
    }
