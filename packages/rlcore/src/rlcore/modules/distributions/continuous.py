"""Normal distributions of action vectors, unbounded or squashed into a box."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from tensordict.nn.distributions import Delta
from torch import Tensor
from torch.distributions import Distribution, Independent, Normal, constraints, kl_divergence, register_kl
from torch.nn.functional import softplus

from ..._module_bypass import reusable
from ..._overrides import Guarded

__all__ = ["Delta", "IndependentNormal", "TanhNormal"]

Scale = Tensor | float | Callable[[Tensor], Tensor]

_LOG_SQRT_2PI = math.log(2 * math.pi) / 2
_LOG_4 = math.log(4)
_MODE_STEPS = 200


def _as_scale(scale: Scale, loc: Tensor) -> Tensor:
    if isinstance(scale, Tensor):
        return scale
    return scale(loc) if callable(scale) else torch.full_like(loc, scale)


def _as_bound(bound: Any, loc: Tensor) -> Tensor | float:
    return bound if isinstance(bound, int | float) else torch.as_tensor(bound, dtype=loc.dtype, device=loc.device)


def _limit(value: Tensor) -> float:
    """How near to 1 a tanh may come, for its inverse to stay finite in this dtype."""
    return 1 - torch.finfo(value.dtype).resolution


def _clamp_forward(value: Tensor, limit: float) -> Tensor:
    """`value` clamped to ±limit, with the gradient of `value` itself."""
    if not torch.is_grad_enabled():
        return value.clamp(-limit, limit)
    constant = value.detach()
    return constant.clamp(-limit, limit) + (value - constant)


def safe_tanh(value: Tensor) -> Tensor:
    """A tanh that stays strictly inside ±1, and whose gradient is never zero."""
    return _clamp_forward(value, math.atanh(_limit(value))).tanh()


class IndependentNormal(Independent[Normal], Guarded):
    """A normal distribution whose last `event_dim` dimensions make one event.

    `scale` is a tensor, a number or a function of `loc`. `tanh_loc` replaces loc by upscale·tanh(loc / upscale).
    """

    def __init__(
        self,
        loc: Tensor,
        scale: Scale,
        upscale: float = 5.0,
        tanh_loc: bool = False,
        event_dim: int = 1,
        *,
        validate_args: bool = False,
    ) -> None:
        self.upscale, self.tanh_loc = upscale, tanh_loc
        super().__init__(self._normal(loc, scale, validate_args), event_dim, validate_args=False)

    def update(self, loc: Tensor, scale: Scale) -> None:
        """Take other parameters."""
        Independent.__init__(self, self._normal(loc, scale, False), self.reinterpreted_batch_ndims, validate_args=False)

    def _normal(self, loc: Tensor, scale: Scale, validate_args: bool) -> Normal:
        scale = _as_scale(scale, loc)
        if self.tanh_loc:
            loc = (loc / self.upscale).tanh() * self.upscale
        return Normal(loc, scale, validate_args=validate_args)

    @property
    def deterministic_sample(self) -> Tensor:
        return self.mean


@reusable
class TanhNormal(Distribution, Guarded):
    """The distribution of a = centre + radius·tanh(u), for u ~ N(loc, scale²), in the box from `low` to `high`.

    log p(a) = Σ log N(u) - log(1 - tanh²u) - log radius (Haarnoja et al., "Soft Actor-Critic", 2018, appendix C).

    Args:
        scale: A tensor, a number or a function of `loc`.
        upscale: See `tanh_loc`.
        event_dims: How many of the last dimensions make one action, and are summed in a log-probability; 1 by default.
        tanh_loc: Replace loc by upscale·tanh(loc / upscale) + centre.
        safe_tanh: Keep samples off the bounds, and give an action on a bound a finite log-probability.
    """

    loc: Tensor
    scale: Tensor
    has_rsample = True
    arg_constraints = {"loc": constraints.real, "scale": constraints.positive}  # noqa: RUF012

    def __init__(
        self,
        loc: Tensor,
        scale: Scale,
        upscale: Tensor | float = 5.0,
        low: Tensor | float = -1.0,
        high: Tensor | float = 1.0,
        event_dims: int | None = None,
        tanh_loc: bool = False,
        safe_tanh: bool = True,
    ) -> None:
        self.low, self.high = low, high = _as_bound(low, loc), _as_bound(high, loc)
        self._centre, self._radius = (high + low) / 2, (high - low) / 2
        self._is_unit = False
        if not isinstance(self._radius, Tensor):
            if not 0 < self._radius < math.inf:
                raise ValueError(f"TanhNormal got low={low} and high={high}. Give finite bounds, with low below high.")
            self._is_unit = bool(low == -1 and high == 1)
        self.upscale, self.tanh_loc, self._is_safe, self._event_dims = upscale, tanh_loc, safe_tanh, event_dims
        self.update(loc, scale)

    def update(self, loc: Tensor, scale: Scale) -> None:
        """Take other parameters."""
        spread, event_dims = _as_scale(scale, loc), self._event_dims
        if self.tanh_loc:
            loc = (loc / self.upscale).tanh() * self.upscale + self._centre
        if loc.shape != spread.shape:
            loc, spread = torch.broadcast_tensors(loc, spread)  # type: ignore[no-untyped-call]
        self.loc, self.scale = loc, spread
        split = loc.ndim - (min(1, loc.ndim) if event_dims is None else event_dims)
        if split < 0:
            raise ValueError(f"TanhNormal got event_dims={event_dims} for a loc of shape {tuple(loc.shape)}. Lower it.")
        super().__init__(loc.shape[:split], loc.shape[split:], validate_args=False)

    @property
    def support(self) -> constraints.Constraint:
        return constraints.independent(constraints.interval(self.low, self.high), len(self.event_shape))  # type: ignore[no-untyped-call]

    @property
    def root_dist(self) -> Normal:
        """The distribution before the tanh."""
        return Normal(self.loc, self.scale, validate_args=False)

    @property
    def deterministic_sample(self) -> Tensor:
        """The median: `loc`, squashed."""
        return self._squash(self.loc)

    @property
    def mode(self) -> Tensor:
        raise NotImplementedError("TanhNormal has no mode in closed form. Use ExplorationType.DETERMINISTIC.")

    def get_mode(self) -> Tensor:
        """The likeliest action. Before the tanh it solves u = loc + 2·scale²·tanh(u), on loc's side of zero."""
        loc, pull = self.loc.detach(), 2 * self.scale.detach().square()
        unbounded = loc + torch.where(loc < 0, -pull, pull)
        for _ in range(_MODE_STEPS):
            unbounded = loc + pull * unbounded.tanh()
        return self._squash(unbounded)

    @property
    def mean(self) -> Tensor:
        raise NotImplementedError("TanhNormal has no mean in closed form. Average some samples.")

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self._squash(self.loc + self._noise(sample_shape) * self.scale)

    def log_prob(self, value: Tensor) -> Tensor:
        unit = value if self._is_unit else (value - self._centre) / self._radius
        return self._log_prob_before_tanh((_clamp_forward(unit, _limit(unit)) if self._is_safe else unit).atanh())

    def rsample_and_log_prob(self, sample_shape: Sequence[int] = ()) -> tuple[Tensor, Tensor]:
        """A sample and its log-probability, which is exact even where the tanh saturates."""
        noise = self._noise(sample_shape)
        unbounded = self.loc + noise * self.scale
        return self._squash(unbounded), self._log_prob(unbounded, noise)

    def sample_and_log_prob(self, sample_shape: Sequence[int] = ()) -> tuple[Tensor, Tensor]:
        """The same, with the sample held constant."""
        unbounded = (self.loc + self._noise(sample_shape) * self.scale).detach()
        return self._squash(unbounded).detach(), self._log_prob_before_tanh(unbounded)

    def _noise(self, sample_shape: Sequence[int]) -> Tensor:
        return torch.randn((*sample_shape, *self.loc.shape), dtype=self.loc.dtype, device=self.loc.device)

    def _squash(self, unbounded: Tensor) -> Tensor:
        unit = safe_tanh(unbounded) if self._is_safe else unbounded.tanh()
        return unit if self._is_unit else unit * self._radius + self._centre

    def _log_prob_before_tanh(self, unbounded: Tensor) -> Tensor:
        return self._log_prob(unbounded, (unbounded - self.loc) / self.scale)

    def _log_prob(self, unbounded: Tensor, noise: Tensor) -> Tensor:
        # -log(1 - tanh²u) = 2u + 2·log(1 + exp(-2u)) - log 4, which softplus computes without overflow.
        stretch = unbounded.sub(softplus(unbounded, beta=-2), alpha=2)
        log_radius = self._radius.log() if isinstance(self._radius, Tensor) else math.log(self._radius)
        normal = torch.addcmul(self.scale.log(), noise, noise, value=0.5)
        terms = -(log_radius + _LOG_SQRT_2PI + _LOG_4) - normal.sub(stretch, alpha=2)
        return terms.sum(tuple(range(-len(self.event_shape), 0))) if self.event_shape else terms


@register_kl(TanhNormal, TanhNormal)  # type: ignore[no-untyped-call, untyped-decorator]
def _kl_of_tanh_normals(p: TanhNormal, q: TanhNormal) -> Tensor:
    """Squashing two normals in the same way leaves their divergence as it is."""
    for ours, theirs in ((p.low, q.low), (p.high, q.high)):
        if ours is not theirs and not torch.as_tensor(ours == theirs).all():
            raise NotImplementedError("TanhNormals with different bounds have no divergence in closed form.")
    terms = kl_divergence(p.root_dist, q.root_dist)
    return terms.sum(tuple(range(-len(p.event_shape), 0))) if p.event_shape else terms
