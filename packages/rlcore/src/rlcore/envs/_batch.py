"""What `SerialEnv` and `ParallelEnv` share: the specs of a batch, partial resets, and reaching the envs inside."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from tensordict import TensorDictBase

from .._errors import refuse
from .._tensordicts import stack
from ..data import Bounded, Composite
from ..data._specs.base import Device, as_device
from . import _batch_loop
from ._batch_member import Description, Member, Memory
from ._batch_simulation import Simulation
from ._direct import STEP_METHODS, DirectEnv
from ._rollout import Policy, Until
from ._stock import is_stock, stock
from ._tape import Forms
from .common import EnvBase

Create = Callable[..., EnvBase]
#: The arguments of a call, by the index of the member that gets it.
Calls = Mapping[int, Sequence[Any]]


@stock(STEP_METHODS)
class BatchedEnv(DirectEnv):
    """A subclass decides where the members live, and how they are called."""

    def __init__(
        self,
        num_workers: int,
        create_env_fn: Create | Sequence[Create],
        *,
        create_env_kwargs: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
        device: Device | None = None,
        shared_memory: bool = True,
        consolidate: bool = True,
        **unsupported: object,
    ) -> None:
        switched_off = {"shared_memory=False": not shared_memory, "consolidate=False": not consolidate}
        refuse(type(self).__name__, **switched_off, **unsupported)
        if not isinstance(num_workers, int) or num_workers < 1:
            raise ValueError(f"num_workers is {num_workers!r}. Give a whole number, 1 or more.")
        super().__init__()
        self.num_workers = num_workers
        creators = self._one_each("create_env_fn", create_env_fn)
        arguments = self._one_each("create_env_kwargs", create_env_kwargs or {})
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

    def _one_each(self, name: str, value: Any) -> list[Any]:
        if not isinstance(value, list | tuple):
            return [value] * self.num_workers
        if len(value) != self.num_workers:
            raise ValueError(f"{name} has {len(value)} items for {self.num_workers} envs. Give one, or one for each.")
        return list(value)

    @abstractmethod
    def _open(self) -> None:
        """Build a member from each of `_factories`."""

    @abstractmethod
    def _shut(self) -> None: ...

    @abstractmethod
    def _call(self, method: str, calls: Calls) -> list[Any]:
        """Call a method of some members, and return the results in order."""

    @abstractmethod
    def _allocate(self, forms: Forms) -> Memory: ...

    @abstractmethod
    def _step_members(self, data: TensorDictBase) -> TensorDictBase:
        """`Member.step` on each row, stacked."""

    @abstractmethod
    def _reset_members(self, requests: Mapping[int, TensorDictBase | None], kwargs: dict[str, Any]) -> list[Any]:
        """`Member.reset` on some members."""

    def _call_all(self, method: str, *args: Any) -> list[Any]:
        return self._call(method, dict.fromkeys(range(self.num_workers), args))

    def start(self) -> None:
        """Make the envs again after `close`. Any use of a closed env does so."""
        if self.is_closed:
            self._open()
            self.is_closed = False
            self._latest: TensorDictBase | None = None
            self._look_at_members()

    def _look_at_members(self) -> None:
        self._members: list[Description] = self._call_all("describe")
        first = self._members[0]
        are_alike = all((each.forms, each.state_names) == (first.forms, first.state_names) for each in self._members)
        self._simulation = Simulation(self, first) if first.forms is not None and are_alike else None

    def _adopt_specs(self) -> None:
        first = self._members[0]
        specs = _stack_specs([each.specs for each in self._members])
        self._device = first.device if self.device is None else self.device
        self._batch_size, self._specs, self._cached_layout = specs.shape, specs.to(self.device), None
        self._allow_done_after_reset = any(each.allow_done_after_reset for each in self._members)
        self._draws_on_cpu = first.draws_on_cpu
        self._claim_specs()

    def _current_simulation(self) -> Simulation | None:
        """The fast path, if driving the members' simulators directly is the same as calling their methods."""
        self.start()
        return self._simulation

    def _can_run_ahead(self) -> bool:
        """Whether it makes no difference if one member takes all its steps before another takes any."""
        return True

    def set_seed(self, seed: int | None = None, static_seed: bool = False) -> int | None:
        """Seed each env with the seed that the one before returned, and return the last."""
        self.start()
        for index in range(self.num_workers):
            seed = self._seed_member(index, seed, static_seed)
        return seed

    def _seed_member(self, index: int, seed: int | None, static_seed: bool) -> int | None:
        following: int | None = self._call("set_seed", {index: (seed, static_seed)})[0]
        return following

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
            outcome = self._step_members(self._for_members(tensordict.exclude("next")))
        self._latest = outcome.copy()
        return outcome

    def _reset(self, tensordict: TensorDictBase | None = None, **kwargs: Any) -> TensorDictBase:
        simulation, indices = self._current_simulation(), self._to_reset(tensordict)
        if simulation is not None and not kwargs:
            fresh = simulation.reset(indices, self._latest)
        else:
            rows = [None] * self.num_workers if tensordict is None else self._for_members(tensordict).unbind(0)
            results = self._reset_members({index: rows[index] for index in indices}, kwargs)
            fresh = self._with_the_others(dict(zip(indices, results, strict=True)))
        self._latest = fresh.copy()
        return fresh

    def _to_reset(self, request: TensorDictBase | None) -> list[int]:
        masks = [None if request is None else request.get(key, None) for key in self.reset_keys]
        if any(mask is None or mask.is_meta for mask in masks):
            return list(range(self.num_workers))
        wanted = torch.cat([mask.reshape(self.num_workers, -1) for mask in masks if mask is not None], 1).any(1)
        return [index for index, is_wanted in enumerate(wanted.tolist()) if is_wanted]

    def _with_the_others(self, fresh: dict[int, TensorDictBase]) -> TensorDictBase:
        """Stack the results of a partial reset with the latest observations of the members that go on."""
        model = (
            next(iter(fresh.values()))
            if fresh
            else self._members[0].specs["output_spec", "full_observation_spec"].zero()
        )
        rows = [fresh[index] if index in fresh else model.copy() for index in range(self.num_workers)]
        if self._latest is not None and len(fresh) < self.num_workers:
            latest = self._latest.select(*self.observation_keys, strict=False).unbind(0)
            for index in set(range(self.num_workers)) - set(fresh):
                rows[index].update(latest[index])
        return stack(rows, 0)

    def _fast_simulation(self) -> Simulation | None:
        """The simulation, if driving it directly is the same as calling this env's methods."""
        simulation = self._current_simulation()
        return simulation if is_stock(self) and self._has_own_specs() else None

    def _fast_random_rollout(self, max_steps: int, until: Until, device: Device | None) -> TensorDictBase | None:
        simulation = self._fast_simulation() if until is Until.MAX_STEPS else None
        if simulation is None or not self._can_run_ahead():
            return None
        simulation.reset(range(self.num_workers), None)
        tape = simulation.run(max_steps, carry_on=False)
        self._latest = simulation.observed()
        return tape.to_tensordict(self.device if device is None else device)

    def _fast_policy_rollout(
        self, start: TensorDictBase, policy: Policy, max_steps: int, until: Until
    ) -> TensorDictBase | None:
        simulation = None if until is Until.ALL_DONE else self._fast_simulation()
        if simulation is None or start.device != self.device or not self._is_on_cpu():
            return None
        stops = until is Until.ANY_DONE
        return _batch_loop.rollout(self, simulation, start, policy, max_steps, stop_when_done=stops)[0]

    def _fast_steps(
        self, start: TensorDictBase, policy: Policy | None, steps: int, out: TensorDictBase | None
    ) -> tuple[TensorDictBase, TensorDictBase] | None:
        simulation = self._fast_simulation()
        if simulation is None or start.device != self.device:
            return None
        if policy is not None or not (self._can_run_ahead() and simulation.resume(start)):
            if not self._is_on_cpu():
                return None
            act = self.rand_action if policy is None else policy
            return _batch_loop.rollout(self, simulation, start, act, steps, carry_on=True)
        tape = simulation.run(steps, carry_on=True)
        self._latest = simulation.observed()
        actions, ended = tape.last_actions(simulation.actions), tape.arrays["next", "done"][:, -1, 0]
        if not ended.all():  # As a partial reset does.
            for action in actions.values(True, True):
                action[torch.from_numpy(ended)] = 0
        following = self._latest.copy().update(actions)
        return tape.to_tensordict(self.device), following if self.device is None else following.to(self.device)

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        """The state of each env, under "worker0", "worker1" and so on."""
        refuse(f"{type(self).__name__}.state_dict", destination=args or kwargs.get("destination"))
        self.start()
        return {f"worker{index}": state for index, state in enumerate(self._call_all("call", "state_dict", (), {}))}

    def load_state_dict(self, state_dict: Mapping[str, Any], *args: Any, **kwargs: Any) -> None:
        """Load the result of `state_dict`, or one env's state into all."""
        self.start()
        indices = range(self.num_workers)
        states = [state_dict[f"worker{index}"] if "worker0" in state_dict else state_dict for index in indices]
        self._call("call", {index: ("load_state_dict", (states[index], *args), kwargs) for index in indices})
        self._look_at_members()
        self._adopt_specs()

    def close(self, *, raise_if_closed: bool = True) -> None:
        if not self.is_closed:
            self.is_closed, self._simulation = True, None
            self._shut()

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            if name.startswith("_") or vars(self).get("is_closed", True):
                raise
            kinds, values = zip(*self._call_all("look_up", name), strict=True)
            if "missing" in kinds:
                raise
        if "unpicklable" in kinds:
            raise AttributeError(
                f"{name} cannot be pickled, so it stays in the workers. Give the env a method that uses it."
            )
        return partial(self._call_envs, name) if "method" in kinds else list(values)

    def _call_envs(self, name: str, /, *args: Any, **kwargs: Any) -> list[Any]:
        results = self._call_all("call", name, args, kwargs)
        self._look_at_members()
        return results


def _stack_specs(specs: list[Composite]) -> Composite:
    """The spec of a batch. Only the bounds may differ among its members."""
    leaves = [spec._leaves() for spec in specs]
    stacked = specs[0].expand(len(specs), *specs[0].shape)
    for index, other in enumerate(leaves):
        for path in leaves[0].keys() | other.keys():
            ours, theirs = leaves[0].get(path), other.get(path)
            if isinstance(ours, Bounded) and isinstance(theirs, Bounded):
                if (ours.shape, ours.dtype, ours.device) == (theirs.shape, theirs.dtype, theirs.device):
                    stacked[path].low[index], stacked[path].high[index] = theirs.low, theirs.high
                    stacked[path]._is_narrow &= theirs._is_narrow
                    continue
            elif ours == theirs:
                continue
            raise NotImplementedError(
                f"The envs differ in {'.'.join(path[2:])!r}: env 0 has {ours}, and env {index} has {theirs}. "
                "rlcore batches only envs whose specs are the same but for their bounds."
            )
    return stacked
