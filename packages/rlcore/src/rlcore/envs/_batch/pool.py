"""The members of a running batch, and how they are called. `LocalPool` keeps them in this process."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from tensordict import TensorDictBase

from ..._tensordicts import Path, stack
from ...data import Composite
from .._fast.simulator import Array, numpy_dtype
from .._fast.step_arrays import ArraySpecs
from .member import Member, Memory

#: The arguments of a call, by the index of the member that gets it.
Calls = Mapping[int, Sequence[Any]]
#: The input of a reset, by the index of the member that gets it.
Requests = Mapping[int, TensorDictBase | None]


class MemberPool(ABC):
    """A batch opens a new pool each time that it starts."""

    def __init__(self, size: int) -> None:
        self.size = size
        #: What the last step or reset returned. In a partial reset, the members that go on keep their rows of it.
        self.latest: TensorDictBase | None = None

    @abstractmethod
    def call(self, method: str, calls: Calls) -> list[Any]:
        """Call a method of some members, and return the results in order."""

    @abstractmethod
    def call_all(self, method: str, *args: Any) -> list[Any]: ...

    @abstractmethod
    def allocate(self, array_specs: ArraySpecs) -> Memory:
        """Zeroed arrays that the members can be given."""

    @abstractmethod
    def step(self, data: TensorDictBase, specs: Composite) -> TensorDictBase:
        """`Member.step` on each row, stacked. `specs` are the batch's, and say what room the data needs."""

    @abstractmethod
    def reset(self, requests: Requests, kwargs: dict[str, Any], specs: Composite) -> list[Any]:
        """`Member.reset` on some members."""

    @abstractmethod
    def can_run_ahead(self) -> bool:
        """Whether it makes no difference if one member takes all its steps before another takes any."""

    @abstractmethod
    def close(self) -> None: ...

    def seed(self, index: int, seed: int | None, static_seed: bool) -> int | None:
        """Seed one member, and return the seed for the next."""
        following: int | None = self.call("set_seed", {index: (seed, static_seed)})[0]
        return following


@dataclass(frozen=True)
class LocalMemory:
    """`Memory` for members in this process."""

    arrays: dict[Path, Array]

    @classmethod
    def zeros(cls, array_specs: ArraySpecs) -> "LocalMemory":
        return cls({path: np.zeros(shape, numpy_dtype(dtype)) for path, (shape, dtype) in array_specs.items()})


class LocalPool(MemberPool):
    def __init__(self, members: list[Member]) -> None:
        super().__init__(len(members))
        self.members = members

    def call(self, method: str, calls: Calls) -> list[Any]:
        members = self.members
        return [getattr(members[index], method)(*args) for index, args in calls.items()]

    def call_all(self, method: str, *args: Any) -> list[Any]:
        return [getattr(member, method)(*args) for member in self.members]

    def allocate(self, array_specs: ArraySpecs) -> Memory:
        return LocalMemory.zeros(array_specs)

    def step(self, data: TensorDictBase, specs: Composite) -> TensorDictBase:
        return stack([member.step(row) for member, row in zip(self.members, data.unbind(0), strict=True)], 0)

    def reset(self, requests: Requests, kwargs: dict[str, Any], specs: Composite) -> list[Any]:
        return [self.members[index].reset(request, kwargs) for index, request in requests.items()]

    def can_run_ahead(self) -> bool:
        simulators = [member.simulator for member in self.members]
        are_apart = len({id(getattr(each.env, "unwrapped", each.env)) for each in simulators}) == len(simulators)
        return are_apart and not any(each.may_use_torch_rng or each.may_share_state for each in simulators)

    def close(self) -> None:
        for member in self.members:
            member.close()
