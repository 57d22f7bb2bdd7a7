"""Actions in several parts, which a `CompositeDistribution` draws independently of each other."""

from collections.abc import Callable
from typing import cast

from tensordict.nn import CompositeDistribution
from torch import Tensor
from torch.distributions import Distribution

from .._tensordicts import NestedKey, as_key, as_path
from ._terms import entropy


def parts_of(distribution: CompositeDistribution) -> dict[NestedKey, Distribution]:
    return cast("dict[NestedKey, Distribution]", distribution.dists)


def log_prob_of_parts(distribution: CompositeDistribution, part: Callable[[NestedKey], Tensor]) -> Tensor:
    """The log-probability of the whole action, given a function from each part's name to its value."""
    log_probs = [each.log_prob(part(name)) for name, each in parts_of(distribution).items()]
    return total(log_probs, min(each.ndim for each in log_probs))


def entropies(distribution: CompositeDistribution, samples: int) -> dict[NestedKey, Tensor]:
    """Each part's entropy, by its name."""
    return {name: entropy(each, samples) for name, each in parts_of(distribution).items()}


def total(terms: list[Tensor], ndim: int) -> Tensor:
    """The sum of these terms, and of all but their first `ndim` dimensions."""
    first, *others = (term.reshape(*term.shape[:ndim], -1).sum(-1) for term in terms)
    return sum(others, first)


def suffixed(name: NestedKey, suffix: str) -> NestedKey:
    *group, last = as_path(name)
    return as_key((*group, last + suffix))
