"""Compare what an environment returns with what its specs promise."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import numpy as np
import torch
from tensordict import TensorDictBase, is_leaf_nontensor

from ..._errors import refuse
from ..._tensordicts import Path, as_key, as_path
from ...data import Composite, NonTensor
from ...data._specs.base import Leaf
from ...data._specs.composite import leaves_of
from .stepping import SteppingEnv

_STEPS = 3


def check_env_specs(
    env: SteppingEnv,
    return_contiguous: bool | None = None,
    check_dtype: bool = True,
    seed: int | None = None,
    tensordict: TensorDictBase | None = None,
    break_when_any_done: bool | Literal["both"] | None = None,
) -> None:
    """Reset the env, take three random steps, and check the keys, shapes, dtypes, devices and bounds of each.

    The global generators (torch's on every device, NumPy's and `random`'s) are left as they were, even on an error.

    Args:
        return_contiguous: Only None and True, which mean the same: specs have fixed shapes.
        check_dtype: Whether a wrong dtype counts.
        seed: Seeds torch for the check only, and seeds the env, whose earlier random state cannot be restored.
            By default nothing is seeded.
        tensordict: The input of the reset.
        break_when_any_done: If True, stop when an episode ends. Otherwise reset, and check that too.

    Raises:
        AssertionError: Names every key that breaks its spec, and how.
    """
    refuse("check_env_specs", **{"return_contiguous=False": return_contiguous is False})
    with _generators_restored():
        if seed is not None:
            torch.manual_seed(seed)
            env.set_seed(seed)
        faults: dict[tuple[Path, str], str] = {}
        cause = None
        try:
            for when, path, fault in _faults(env, tensordict, check_dtype, stop=break_when_any_done is True):
                faults.setdefault((path, fault), when)
        except Exception as error:
            # A step that fails after a faulty one most likely fails because of it.
            if not faults:
                raise
            cause = error
    if faults:
        lines = [f"  {as_key(path)!r} {fault} ({when})" for (path, fault), when in faults.items()]
        heading = f"{type(env).__name__} does not match its specs. Correct the spec or the data of each key:"
        raise AssertionError("\n".join([heading, *lines])) from cause


@contextmanager
def _generators_restored() -> Iterator[None]:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    devices = range(torch.accelerator.device_count() if accelerator else 0)
    python_state, numpy_state = random.getstate(), np.random.get_state(legacy=False)
    try:
        with torch.random.fork_rng(devices, device_type=accelerator.type if accelerator else "cuda"):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def _faults(
    env: SteppingEnv, start: TensorDictBase | None, check_dtype: bool, *, stop: bool
) -> Iterator[tuple[str, Path, str]]:
    state, actions = leaves_of(env.full_state_spec), leaves_of(env.full_action_spec)
    inputs = set() if start is None else set(map(as_path, start.keys(True, True, is_leaf=is_leaf_nontensor)))
    observed = _leaves(env.full_observation_spec, env.full_done_spec)

    def compare(
        when: str, data: TensorDictBase, required: dict[Path, Leaf], optional: dict[Path, Leaf], prefix: Path = ()
    ) -> Iterator[tuple[str, Path, str]]:
        found = {as_path(key): value for key, value in data.items(True, True, is_leaf=is_leaf_nontensor)}
        for path in sorted(required.keys() | found.keys()):
            spec = required.get(path, optional.get(path))
            if path not in found:
                yield when, prefix + path, "is in the specs but not in the data"
            elif spec is not None:
                for fault in _compare(found[path], spec, env._extra_dims(data), check_dtype):
                    yield when, prefix + path, fault
            elif prefix or path not in inputs:
                yield when, prefix + path, "is in the data but not in the specs"

    data = env.reset(None if start is None else start.copy())
    yield from compare("after the reset", data, observed | state, actions)
    for number in range(1, _STEPS + 1):
        record = env.rand_step(data)
        outputs = observed | leaves_of(env.full_reward_spec)
        yield from compare(f"at step {number}", record.get("next"), outputs, state, ("next",))
        data = env.step_mdp(record)
        if env.any_done(data):
            if stop:
                return
            inputs |= set(map(as_path, data.keys(True, True, is_leaf=is_leaf_nontensor)))
            data = env.maybe_reset(data)
            fresh = data.exclude(*actions)  # A partial reset zeroes the actions that were carried over.
            yield from compare(f"after the reset at step {number}", fresh, observed | state, {})


def _leaves(*specs: Composite) -> dict[Path, Leaf]:
    return {path: leaf for spec in specs for path, leaf in leaves_of(spec).items()}


def _compare(value: object, spec: Leaf, extra_dims: torch.Size, check_dtype: bool) -> Iterator[str]:
    if isinstance(spec, NonTensor):
        if not spec.is_in(value):
            yield "is a tensor"
        return
    if not isinstance(value, torch.Tensor):
        yield "is not a tensor"
        return
    if check_dtype and value.dtype != spec.dtype:
        yield f"has dtype {value.dtype}, and its spec {spec.dtype}"
    if value.device != spec.device:
        yield f"is on {value.device}, and its spec on {spec.device}"
    if value.shape != extra_dims + spec.shape:
        yield f"has shape {tuple(value.shape)}, and its spec {tuple(extra_dims + spec.shape)}"
    elif not value.is_meta and not spec._allows(value):
        yield f"has values outside {spec}"
