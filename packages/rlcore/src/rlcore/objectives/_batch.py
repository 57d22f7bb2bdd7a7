"""One call of a loss: the batch, the networks as they are now, and the reduction of terms over the batch."""

from collections.abc import Callable
from typing import Any, Protocol

import torch
from tensordict import TensorDictBase
from torch import Tensor

from .._tensordicts import NestedKey, as_path
from ._keys import as_list
from ._networks.memo import Memo
from ._networks.network import Network
from ._networks.planned import PlannedNetwork
from ._states import Entries, States
from ._weights import Weights

_MASK_KEYS = (("collector", "mask"), "shifted_valid")


class Options(Protocol):
    """The settings of a loss that say how its terms are weighted, masked and reduced."""

    tensor_keys: Any
    reduction: str
    loss_mask_key: NestedKey | None
    use_prioritized_weights: Any


class Batch:
    """What the terms of one call share. Networks are named as on the loss, such as "actor_network"."""

    def __init__(
        self,
        loss: Options,
        data: TensorDictBase,
        prepare_network: Callable[[str, Memo], Network],
        target_weights: Callable[[str], Weights | None],
    ) -> None:
        self._loss, self.data = loss, data
        self._prepare_network, self._target_weights = prepare_network, target_weights
        self.now = States(str(type(loss).__name__), data, (), {})
        for key in as_list(loss.tensor_keys.action):
            if getattr(action := self.now.get(key), "requires_grad", False):  # It would lead a term into the actor.
                self.now = self.now.plus({key: action.detach()})
        self._memo = Memo()
        self._networks: dict[str, Network] = {}
        self._mask = self._find_mask(loss.loss_mask_key)
        self._weights: Tensor | None = None
        if loss.use_prioritized_weights:
            read = self.now.get if loss.use_prioritized_weights == "auto" else self.now.__getitem__
            self._weights = read(loss.tensor_keys.priority_weight)

    @property
    def next(self) -> States:
        return States(self.now.owner, self.now["next"], ("next",), {})

    @property
    def is_uniform(self) -> bool:
        """Whether each term is the plain mean of all the steps' own."""
        return self._loss.reduction == "mean" and self._mask is None and self._weights is None

    def network(self, name: str) -> Network:
        """The network under the weights that are being trained."""
        if name not in self._networks:
            self._networks[name] = self._prepare_network(name, self._memo)
        return self._networks[name]

    def target(self, name: str) -> Network:
        """The network under its target copy, or under its present weights if it has none, held constant."""
        return self.network(name).frozen(self._target_weights(name))

    def share(self, first: str, second: str) -> None:
        """Have the steps that these two networks have in common computed once, though both are being trained."""
        self._memo.expect_twice(self.network(first).steps, self.network(second).steps)

    def prepare(self, name: str) -> None:
        """Say that the network will be needed on the present states both with and without gradients."""
        network = self.network(name)
        if isinstance(network, PlannedNetwork):
            self.share(name, name)
            network.parameters(self.now)

    def action(self, key: NestedKey, shape: torch.Size) -> Tensor:
        """The batch's action, which must have the shape of the actor's."""
        action: Tensor = self.now[key]
        if action.shape != shape:
            raise RuntimeError(
                f"{self.now.owner} got the action {key!r} with shape {list(action.shape)}, but the network's actions "
                f"have shape {list(shape)}. Reshape it, and check that both are encoded alike."
            )
        return action

    def action_part(self, key: NestedKey | list[NestedKey], name: NestedKey) -> Tensor:
        """The part of a composite action that its distribution calls `name`: at the root, or under the action's key."""
        group = self.now.get(key) if not isinstance(key, list) else None
        is_inside = isinstance(group, TensorDictBase) and group.get(name, None) is not None
        part: Tensor = self.now[(*as_path(key), *as_path(name)) if is_inside else name]  # type: ignore[arg-type]
        return part.detach()

    def ongoing(self) -> tuple[States, Callable[[Tensor], Tensor]]:
        """The next states that are not done, and what puts a result for each of those among zeros for the others."""
        after = self.next
        goes_on = ~after[self._loss.tensor_keys.done].reshape(self.data.shape)

        def spread(values: Tensor) -> Tensor:
            return values.new_zeros(*goes_on.shape, *values.shape[1:]).index_put((goes_on,), values)

        return States(after.owner, after.data[goes_on], after.where, {}), spread

    def extend_states(self, entries: Entries) -> None:
        """Add to the present states what an estimator has found, which may be a mask."""
        self.now = self.now.plus(entries)
        self._mask = self._find_mask(self._loss.loss_mask_key)

    def reduce(self, term: Tensor, leading: int = 0) -> Tensor:
        """Weigh, mask and reduce a term of shape `[*batch]`, or with `leading` more dimensions in front."""
        reduction, weights = self._loss.reduction, self._weights
        if weights is not None:
            weights = _aligned(weights, term, leading, self._loss.tensor_keys.priority_weight)
        if self._mask is not None:
            mask = _aligned(self._mask, term, leading, "the mask")
            term, weights = torch.where(mask, term, 0), mask if weights is None else weights * mask
        if weights is not None:
            weights = weights.to(term.dtype)
            term = term * weights
        if reduction != "mean":
            return term.sum() if reduction == "sum" else term
        if weights is None:
            return term.mean()
        return term.sum() / weights.expand_as(term).sum().clamp_min(torch.finfo(term.dtype).tiny)

    def _find_mask(self, key: Any) -> Tensor | None:
        if key != "auto":
            return None if key is None else self.now[key].bool()
        mask = None
        for each in _MASK_KEYS:
            if (found := self.now.get(each)) is not None:
                mask = found if mask is None else mask & found.reshape(mask.shape)
        return mask


def _aligned(factor: Tensor, term: Tensor, leading: int, name: NestedKey) -> Tensor:
    shape = term.shape[leading:]
    aligned = factor.squeeze(-1) if factor.ndim > len(shape) else factor
    if aligned.shape != shape[: aligned.ndim]:
        raise RuntimeError(
            f"{name} has shape {list(factor.shape)}, but the loss has {list(shape)}. Give one value for each step."
        )
    return aligned.reshape(*aligned.shape, *[1] * (len(shape) - aligned.ndim))
