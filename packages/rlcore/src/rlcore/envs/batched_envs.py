"""Several envs as one, whose batch size has their number in front: in this process, or in a process each."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from ._batch.env import BatchedEnv, Create
from ._batch.pool import LocalPool
from ._batch.processes import WorkerPool
from ._batch.simulation import Simulation


class SerialEnv(BatchedEnv):
    """`num_workers` envs that take turns in this process.

    An attribute that the batch lacks is a list of the envs' values, and a method returns a list of their results.

    Args:
        create_env_fn: A function that makes an env, or a list with one for each.
        create_env_kwargs: Its arguments: a dict, or a list with one for each.
        device: Where the batch's data lives. By default, where the envs' does.
        use_buffers, non_blocking: Make no difference: the batch chooses how to move data.
    """

    _pool: LocalPool

    def _open_pool(self) -> LocalPool:
        return LocalPool([factory() for factory in self._factories])

    def _current_simulation(self) -> Simulation | None:
        # The user may hold the envs, and change them at any time.
        simulation = super()._current_simulation()
        if simulation is None or any(each.env._fast_simulator() is not each.simulator for each in self._pool.members):
            return None
        return simulation

    def __getstate__(self) -> dict[str, Any]:
        # In a copy, the members' rows would no longer be views of the batch's arrays.
        return {**super().__getstate__(), "_simulation": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_here" in state:  # As 0.6.0 pickled it.
            state["_pool"] = LocalPool(state.pop("_here"))
            state["_pool"].latest = state.pop("_latest")
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        if not self.is_closed:
            self._describe_members()


class ParallelEnv(BatchedEnv):
    """`num_workers` envs in a process each, which exchange steps with this one through shared memory.

    It takes `SerialEnv`'s arguments. `set_seed` also seeds the global generators of each worker.

    Args:
        num_sub_threads: The threads that torch uses in each worker.
        serial_for_single: With one env, make a `SerialEnv` instead.
        mp_start_method: Makes no difference: a worker inherits no state from this process. "fork" gets a warning.
        shutdown_timeout: The seconds that `close` gives the workers before it kills them.
    """

    #: In a copy, the state of each of the original's envs.
    _copied_states: Sequence[Mapping[str, Any]] = ()

    def __new__(cls, num_workers: int = 0, *args: Any, serial_for_single: bool = False, **kwargs: Any) -> Any:
        if not serial_for_single or num_workers != 1:
            return super().__new__(cls)
        for name in ("num_sub_threads", "mp_start_method", "shutdown_timeout"):
            kwargs.pop(name, None)
        return SerialEnv(num_workers, *args, **kwargs)

    def __init__(
        self,
        num_workers: int,
        create_env_fn: Create | Sequence[Create],
        *,
        num_sub_threads: int = 1,
        serial_for_single: bool = False,
        mp_start_method: str | None = None,
        shutdown_timeout: float = 10.0,
        **kwargs: Any,
    ) -> None:
        if mp_start_method not in (None, "spawn", "forkserver", "fork"):
            raise ValueError(f'mp_start_method is {mp_start_method!r}. Use "spawn" or "forkserver".')
        if mp_start_method == "fork":
            warnings.warn(
                "rlcore's workers are not forked from this process, so they do not see what it changed in imported "
                "modules. Make such changes in the function that creates the env.",
                stacklevel=2,
            )
        vars(self).update(_threads=num_sub_threads, _patience=shutdown_timeout)
        super().__init__(num_workers, create_env_fn, **kwargs)

    def _open_pool(self) -> WorkerPool:
        pool = WorkerPool([factory.args for factory in self._factories], self._threads, self._patience)
        if self._copied_states:
            loads: list[Sequence[Any]] = [("load_state_dict", (state,), {}) for state in self._copied_states]
            pool.call("call", dict(enumerate(loads)))
        return pool

    def __getstate__(self) -> dict[str, Any]:
        """A copy starts workers of its own when it is first used, with new envs that load these ones' `state_dict`."""
        states = self._copied_states if self.is_closed else list(self.state_dict().values())
        running = dict.fromkeys(("_pool", "_simulation"))
        return {**super().__getstate__(), **running, "is_closed": True, "_copied_states": states}
