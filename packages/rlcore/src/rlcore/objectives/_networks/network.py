"""A user's module together with the weights to call it under.

`Network` calls the module as it is, and so defines every result. `planned` gets the same from a plan.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from tensordict import TensorDictBase
from tensordict.nn import (
    InteractionType,
    ProbabilisticTensorDictModule,
    ProbabilisticTensorDictSequential,
    set_interaction_type,
)
from torch import Tensor
from torch.distributions import Distribution

from ..._overrides import is_unmodified, snapshot
from ..._tensordicts import NestedKey, as_path, nest
from ...modules import set_recurrent_mode
from .._states import Entries, States
from .._weights import Weights, constant, install
from .plan import SAMPLERS, Step

_HEAD = snapshot(ProbabilisticTensorDictModule, ["get_dist"])
_ACTOR = snapshot(ProbabilisticTensorDictSequential, ["get_dist", "build_dist_from_params"])


class Network:
    """`members` is the size of an ensemble, whose weights and outputs have that first dimension, or else None.

    `randomness` is `torch.vmap`'s, or None to call an ensemble's members one by one.
    """

    steps: list[Step] | None = None

    def __init__(
        self, module: Any, weights: Weights, members: int | None, mode: InteractionType, randomness: str | None
    ) -> None:
        self.module, self.weights, self.members = module, weights, members
        self.mode, self.randomness = mode, randomness

    def frozen(self, weights: Weights | None = None, members: int | None = None) -> "Network":
        """The network under these weights or its own, held constant. Gradients still reach its inputs."""
        weights = constant(self.weights if weights is None else weights)
        return Network(self.module, weights, members or self.members, self.mode, self.randomness)

    def __call__(self, states: States) -> States:
        """The states with all that the network writes. It must not be an ensemble."""
        return self.call(self.module, states, self.mode)[1]

    def output(self, key: NestedKey, states: States) -> Tensor:
        """The one entry `key` of what the network writes."""
        if key not in self.module.out_keys:
            raise KeyError(
                f"{states.owner} needs {key!r} from a network that writes {self.module.out_keys}. "
                "Name one of those with set_keys."
            )
        if self.members is None:
            return self(states)[key]  # type: ignore[no-any-return]

        def of_member(weights: Weights) -> Tensor:
            return Network(self.module, weights, None, self.mode, None)(states)[key]  # type: ignore[no-any-return]

        if self.randomness and self.weights:
            return torch.vmap(of_member, randomness=self.randomness)(self.weights)
        rows = [{name: stack[member] for name, stack in self.weights.items()} for member in range(self.members)]
        return torch.stack([of_member(row) for row in rows])

    def output_for_each(self, key: NestedKey, states: States, choices: Entries) -> Tensor:
        """An ensemble's `output`, `[members, K, *batch, 1]`, for each of K `choices`, `[K, *batch, features]`."""
        count = next(iter(choices.values())).shape[0]
        data = states.as_tensordict(self.module.in_keys).select(*self.module.in_keys, strict=False)
        data = data.expand(count, *data.batch_size).update(choices)
        rows = States(states.owner, data.flatten(0, 1) if data.ndim > 1 else data, states.where, {})
        values = self.output(key, rows)
        return torch.unflatten(values, 1, (count, -1)) if data.ndim > 1 else values

    def distribution(self, states: States, mode: InteractionType | None = None) -> tuple[Distribution, States]:
        """An actor's distribution, and the states with all that it wrote on the way there."""
        return self.call(self.module.get_dist, states, mode or self.mode)

    def builds_its_distribution(self) -> bool:
        """Whether the actor has a way of its own from parameters to a distribution, which `distribution_of` skips."""
        return isinstance(self.module, ProbabilisticTensorDictSequential) and not is_unmodified(self.module, _ACTOR)

    def distribution_of(self, parameters: Callable[[NestedKey], Tensor]) -> Distribution:
        """An actor's kind of distribution, with other parameters, such as several calls' stacked."""
        return build_distribution(self._head(), parameters)

    def parameters(self, states: States) -> States:
        """The states with the parameters of the distribution that a random action is drawn from."""
        return self.distribution(states, InteractionType.RANDOM)[1]

    def _head(self) -> Any:
        heads = [part for part in self.module.modules() if isinstance(part, ProbabilisticTensorDictModule)]
        if not heads:
            raise TypeError("The actor holds no ProbabilisticTensorDictModule. Build it with ProbabilisticActor.")
        return heads[-1]

    def call(self, function: Any, states: States, mode: InteractionType) -> tuple[Any, States]:
        in_keys, out_keys = self.module.in_keys, self.module.out_keys
        data = states.as_tensordict(in_keys)
        own = install(self.module, self.weights)
        try:
            with set_interaction_type(mode), set_recurrent_mode(True):
                result = function(data)
        except Exception as error:
            for key in in_keys:  # Only now, since a module may do without an input, as a recurrent one does.
                states[key]
            states.explain(error, in_keys)
            raise
        finally:
            install(self.module, own)
        data = result if isinstance(result, TensorDictBase) else data
        outputs = {key: data.get(key, None) for key in out_keys}
        return result, states.plus({key: value for key, value in outputs.items() if value is not None})


def has_stock_distribution(head: Any) -> bool:
    """Whether `head` only passes its inputs and its `distribution_kwargs` to its `distribution_class`."""
    return type(head) in SAMPLERS and type(head.distribution_kwargs) is dict and is_unmodified(head, _HEAD)


def build_distribution(head: Any, parameters: Callable[[NestedKey], Tensor]) -> Distribution:
    """`head.get_dist`, for a function that finds each parameter by its key."""
    if not has_stock_distribution(head):
        return head.get_dist(as_tensordict({key: parameters(key) for key in head.in_keys}, ()))  # type: ignore[no-any-return]
    names = [name if isinstance(name, str) else name[-1] for name in head.dist_keys]
    arguments = {name: parameters(key) for name, key in zip(names, head.in_keys, strict=True)}
    return head.distribution_class(**arguments, **head.distribution_kwargs)  # type: ignore[no-any-return]


def as_tensordict(entries: Entries, batch_size: Sequence[int]) -> TensorDictBase:
    return nest([(as_path(key), value) for key, value in entries.items()], torch.Size(batch_size))
