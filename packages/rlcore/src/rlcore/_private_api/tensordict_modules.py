"""The options and the parts of tensordict's modules."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
from tensordict.nn import (
    ProbabilisticTensorDictModule,
    ProbabilisticTensorDictSequential,
    TensorDictModule,
    TensorDictSequential,
    probabilistic,
)

from . import tensordicts

#: The methods that a call of one of these modules runs, where its class has them.
CALL_METHODS = (
    *("__call__", "_call_impl", "_compiled_call_impl", "forward", "_call_module", "_write_to_tensordict"),
    *("_module_iter", "_run_module", "get_dist_params", "_last_module"),
)
#: Those that give an actor's distribution, and a sample from it.
DISTRIBUTION_METHODS = ("get_dist", "get_dist_params", "build_dist_from_params", "_dist_sample")
_JOINT_SAMPLER = getattr(probabilistic, "_get_joint_sample_and_log_prob", None)


def has_default_routing(module: torch.nn.Module) -> bool:
    """Whether none of the options is set that change how one of tensordict's modules reads and writes its keys."""
    if not tensordicts.USE_PRIVATE:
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


def uses_global_generator(head: ProbabilisticTensorDictModule) -> bool:
    """Whether `head` writes a sample from the global generator, with at most a log-probability that is one tensor."""
    if any(vars(head).get(name) for name in ("_generator", "_generator_key")) or head.dist_sample_keys == ["_"]:
        return False
    samples_a_tensor = getattr(head.distribution_class, "__module__", "").startswith(("rlcore.", "torch."))
    return not head.return_log_prob or (samples_a_tensor and _JOINT_SAMPLER is not None)


def joint_sampler_of(distribution: Any) -> Any:
    """The method that tensordict would ask for a sample with its log-probability, or None."""
    assert _JOINT_SAMPLER is not None
    return _JOINT_SAMPLER(distribution)


def parts_of(sequence: TensorDictSequential) -> Iterable[Any]:
    """The modules of a sequence, in the order in which they run."""
    parts: Iterable[Any] = sequence._module_iter()  # type: ignore[no-untyped-call]
    return parts


def head_of(sequence: ProbabilisticTensorDictSequential) -> Any:
    return sequence._last_module


def body_of(sequence: ProbabilisticTensorDictSequential) -> Any:
    """The deterministic modules before the head, as one."""
    return sequence._det_part


def sampler_of(head: ProbabilisticTensorDictModule) -> Callable[..., Any]:
    """The function from a distribution and an `interaction_type` to the head's choice of action."""
    sampler: Callable[..., Any] = head._dist_sample
    return sampler


def always_sampling(head: ProbabilisticTensorDictModule) -> Callable[..., Any]:
    """`head` as its sequence calls it: drawing a sample even if the data has one."""
    return partial(head, _requires_sample=True)
