"""What `SerialEnv` and `ParallelEnv` share: the specs of a batch, partial resets, and reaching the envs inside."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from tensordict import TensorDictBase

from ..._errors import refuse
from ..._overrides import is_unmodified, snapshot_methods
from ..._tensordicts import stack
from ...data import Composite, StackedComposite
from ...data._specs.base import Device, as_device
from .._spec_tracking import STEP_METHODS, SpecTrackingEnv
from ..common import EnvBase
from .member import Description, Member
from .path import BatchFastPath
from .pool import MemberPool
from .simulation import Simulation

Create = Callable[..., EnvBase]


@snapshot_methods(STEP_METHODS)
class BatchedEnv(SpecTrackingEnv):
    """A subclass decides where the members live."""

    _pool: MemberPool
    _simulation: Simulation | None = None

    def __init__(
        self,
        num_workers: int,
        create_env_fn: Create | Sequence[Create],
        *,
        create_env_kwargs: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
        device: Device | None = None,
        shared_memory: bool = True,
        consolidate: bool = True,
        use_buffers: bool | None = None,
        non_blocking: bool = False,
        **unsupported: object,
    ) -> None:
        switched_off = {"shared_memory=False": not shared_memory, "consolidate=False": not consolidate}
        refuse(type(self).__name__, **switched_off, **unsupported)
        if not isinstance(num_workers, int) or num_workers < 1:
            raise ValueError(f"num_workers is {num_workers!r}. Give a whole number, 1 or more.")
        super().__init__()
        self.num_workers = num_workers
        creators = self._per_member("create_env_fn", create_env_fn)
        arguments = self._per_member("create_env_kwargs", create_env_kwargs or {})
        self._factories = [
            partial(Member, index, *each) for index, each in enumerate(zip(creators, arguments, strict=True))
        ]
        self._device = None if device is None else as_device(device)
        self.is_closed = True
        self.start()
        try:
            self._adopt_specs()
        except BaseException:
            self.close()
            raise

    def _per_member(self, name: str, value: Any) -> list[Any]:
        if not isinstance(value, list | tuple):
            return [value] * self.num_workers
        if len(value) != self.num_workers:
            raise ValueError(f"{name} has {len(value)} items for {self.num_workers} envs. Give one, or one for each.")
        return list(value)

    @abstractmethod
    def _open_pool(self) -> MemberPool:
        """Build a member from each of `_factories`."""

    def start(self) -> None:
        """Make the envs again after `close`. Any use of a closed env does so."""
        if self.is_closed:
            self._pool = self._open_pool()
            self.is_closed = False
            self._describe_members()

    def _describe_members(self) -> None:
        self._members: list[Description] = self._pool.call_all("describe")
        first = self._members[0]
        are_alike = all(
            (each.array_specs, each.state_names) == (first.array_specs, first.state_names) for each in self._members
        )
        self._retire_simulation()
        if first.array_specs is not None and are_alike:
            self._simulation = Simulation(self._pool, first)

    def _retire_simulation(self) -> None:
        if self._simulation is not None:
            self._simulation.is_retired = True
        self._simulation = None

    def _adopt_specs(self) -> None:
        first = self._members[0]
        specs: Any = torch.stack([each.specs for each in self._members])  # type: ignore[misc]
        self._device = first.device if self.device is None else self.device
        self._batch_size, self._specs, self._cached_layout = specs.shape, specs.to(self.device), None
        self._allow_done_after_reset = any(each.allow_done_after_reset for each in self._members)
        self._draws_on_cpu = first.draws_on_cpu
        self._snapshot_specs()

    def _current_simulation(self) -> Simulation | None:
        """The fast path, if driving the members' simulators directly is the same as calling their methods."""
        self.start()
        return self._simulation

    def set_seed(self, seed: int | None = None, static_seed: bool = False) -> int | None:
        """Seed each env with the seed that the one before returned, and return the last."""
        self.start()
        for index in range(self.num_workers):
            seed = self._pool.seed(index, seed, static_seed)
        return seed

    def _set_seed(self, seed: int | None) -> None:
        self.set_seed(seed)

    def _for_members(self, data: TensorDictBase) -> TensorDictBase:
        device = self._members[0].device
        if device == self.device:
            return data
        return data.to(device) if device is not None else data.to("cpu").copy().clear_device_()

    def _step(self, tensordict: TensorDictBase) -> TensorDictBase:
        simulation = self._current_simulation()
        outcome = None if simulation is None else simulation.step(tensordict)
        if outcome is None:
            outcome = self._pool.step(self._for_members(self._step_input(tensordict)), self.specs)
        self._pool.latest = outcome.copy()
        return outcome

    def _step_input(self, data: TensorDictBase) -> TensorDictBase:
        """Of what a policy wrote under "next", the envs get the entries that they carry, such as a recurrent state."""
        given: TensorDictBase = data.exclude("next")
        if (preset := data.get("next", None)) is not None:
            carried = preset.select(*self.state_keys, strict=False)
            if not carried.is_empty():
                given.set("next", carried)
        return given

    def _reset(self, tensordict: TensorDictBase | None = None, **kwargs: Any) -> TensorDictBase:
        simulation, indices = self._current_simulation(), self._to_reset(tensordict)
        if simulation is not None and not kwargs:
            fresh = simulation.reset(indices, self._pool.latest)
        else:
            rows = [None] * self.num_workers if tensordict is None else self._for_members(tensordict).unbind(0)
            results = self._pool.reset({index: rows[index] for index in indices}, kwargs, self.specs)
            fresh = self._stack_partial_reset(dict(zip(indices, results, strict=True)))
        self._pool.latest = fresh.copy()
        return fresh

    def _to_reset(self, request: TensorDictBase | None) -> list[int]:
        masks = [None if request is None else request.get(key, None) for key in self.reset_keys]
        if any(mask is None or mask.is_meta for mask in masks):
            return list(range(self.num_workers))
        wanted = torch.cat([mask.reshape(self.num_workers, -1) for mask in masks if mask is not None], 1).any(1)
        return [index for index, is_wanted in enumerate(wanted.tolist()) if is_wanted]

    def _stack_partial_reset(self, fresh: dict[int, TensorDictBase]) -> TensorDictBase:
        """Stack the results of a partial reset with the latest observations of the members that go on."""
        rows = [fresh[index] if index in fresh else self._blank(index, fresh) for index in range(self.num_workers)]
        if self._pool.latest is not None and len(fresh) < self.num_workers:
            latest = self._pool.latest.unbind(0)
            for index in set(range(self.num_workers)) - set(fresh):
                rows[index].update(latest[index].select(*self._observations_of(index).keys(True, True), strict=False))
        return stack(rows, 0)

    def _observations_of(self, index: int) -> Composite:
        spec: Composite = self._members[index].specs["output_spec", "full_observation_spec"]
        return spec

    def _blank(self, index: int, fresh: dict[int, TensorDictBase]) -> TensorDictBase:
        """A row for a member that goes on, with the entries that its reset would have."""
        if fresh and self._single_task:
            return next(iter(fresh.values())).copy()
        return (
            self._observations_of(index)
            .zero()
            .update(self._members[index].specs["output_spec", "full_done_spec"].zero())
        )

    @property
    def _single_task(self) -> bool:
        """Whether the envs have the same entries. TorchRL's tutorial on several tasks reads this."""
        return not isinstance(self._specs, StackedComposite)

    def _fast_path(self) -> BatchFastPath | None:
        simulation = self._current_simulation()
        if simulation is None or not (is_unmodified(self, self._original_methods) and self._has_original_specs()):
            return None
        return BatchFastPath(self, simulation)

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        """The state of each env, under "worker0", "worker1" and so on."""
        refuse(f"{type(self).__name__}.state_dict", destination=args or kwargs.get("destination"))
        self.start()
        return {
            f"worker{index}": state for index, state in enumerate(self._pool.call_all("call", "state_dict", (), {}))
        }

    def load_state_dict(self, state_dict: Mapping[str, Any], *args: Any, **kwargs: Any) -> None:
        """Load the result of `state_dict`, or one env's state into all."""
        self.start()
        indices = range(self.num_workers)
        states = [state_dict[f"worker{index}"] if "worker0" in state_dict else state_dict for index in indices]
        self._pool.call("call", {index: ("load_state_dict", (states[index], *args), kwargs) for index in indices})
        self._describe_members()
        self._adopt_specs()

    def close(self, *, raise_if_closed: bool = True) -> None:
        if not self.is_closed:
            self.is_closed = True
            self._retire_simulation()
            self._pool.close()

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            if name.startswith("_") or vars(self).get("is_closed", True):
                raise
            kinds, values = zip(*self._pool.call_all("look_up", name), strict=True)
            if "missing" in kinds:
                raise
        if "unpicklable" in kinds:
            raise AttributeError(
                f"{name} cannot be pickled, so it stays in the workers. Give the env a method that uses it."
            )
        return partial(self._call_envs, name) if "method" in kinds else list(values)

    def _call_envs(self, name: str, /, *args: Any, **kwargs: Any) -> list[Any]:
        results = self._pool.call_all("call", name, args, kwargs)
        self._describe_members()
        return results
