"""The distribution of one-hot actions."""

import enum
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.distributions import Categorical, Distribution, RelaxedOneHotCategorical

from ..._overrides import Guarded
from ...data._specs.choices import one_hot

__all__ = ["OneHotCategorical", "ReparamGradientStrategy"]


class ReparamGradientStrategy(enum.Enum):
    """Whose gradient `OneHotCategorical.rsample` has: the probabilities', or a Gumbel-softmax sample's."""

    PassThrough = 1
    RelaxedOneHot = 2


class OneHotCategorical(Categorical, Guarded):
    """`torch.distributions.Categorical`, whose values are one-hot vectors of int64 instead of indices."""

    def __init__(
        self,
        logits: Tensor | None = None,
        probs: Tensor | None = None,
        grad_method: ReparamGradientStrategy = ReparamGradientStrategy.PassThrough,
        *,
        validate_args: bool = False,
    ) -> None:
        self.grad_method = ReparamGradientStrategy(grad_method)
        if logits is None or probs is not None or not logits.ndim:
            super().__init__(probs=probs, logits=logits, validate_args=validate_args)
            return
        # What Categorical does, in one kernel where logsumexp takes several.
        self.logits = self._param = logits.log_softmax(-1)
        self._num_events = logits.shape[-1]
        Distribution.__init__(self, logits.shape[:-1], validate_args=validate_args)

    @property
    def mode(self) -> Tensor:
        """The likeliest action; of several, the first."""
        return self._encode(self.logits.argmax(-1))

    @property
    def deterministic_sample(self) -> Tensor:
        return self.mode

    def sample(self, sample_shape: Sequence[int] | None = None) -> Tensor:
        if sample_shape:
            return self._encode(super().sample(torch.Size(sample_shape)))  # type: ignore[no-untyped-call]
        # The first of several exponential clocks to ring: torch.multinomial's draw, without its checks.
        rates = self.logits.detach().exp()
        return self._encode((rates / torch.empty_like(rates).exponential_()).argmax(-1))

    def rsample(self, sample_shape: Sequence[int] | None = None) -> Tensor:
        """A one-hot sample, as floats, with the gradient that `grad_method` names."""
        if self.grad_method is ReparamGradientStrategy.PassThrough:
            hard, soft = self.sample(sample_shape), self.probs
        else:
            relaxed = RelaxedOneHotCategorical(self.logits.new_ones(()), logits=self.logits, validate_args=False)
            soft = relaxed.rsample(torch.Size(sample_shape or ()))
            hard = self._encode(soft.argmax(-1))
        return hard + (soft - soft.detach())

    def log_prob(self, value: Tensor) -> Tensor:
        if value.shape[-1:] != self.logits.shape[-1:]:
            raise ValueError(
                f"OneHotCategorical got an action of shape {tuple(value.shape)}, which does not end in its "
                f"{self.logits.shape[-1]} choices. For actions that are indices, use torch.distributions.Categorical."
            )
        return torch.where(value.bool(), self.logits, 0).sum(-1)

    def _encode(self, index: Tensor) -> Tensor:
        return one_hot(index, self.logits.shape[-1], torch.int64)
