"""What the two REDQ losses share."""

import torch
from tensordict.nn import TensorDictModuleBase
from torch import Tensor

from .._errors import refuse
from ..data import TensorSpec
from ._batch import Batch
from ._loss import Weighting, parameters_if
from ._networks.network import Network
from ._q_loss import Critics, EntropyLoss
from ._states import States
from ._terms import soft_value, temperature_loss


class RandomizedEnsembleLoss(EntropyLoss):
    """As SAC, but the target takes the least of a few critics drawn at random, and the actor the mean of all."""

    delay_actor = False

    def __init__(
        self,
        actor_network: TensorDictModuleBase,
        qvalue_network: Critics,
        *,
        num_qvalue_nets: int = 10,
        sub_sample_len: int = 2,
        loss_function: str = "smooth_l1",
        alpha_init: float = 1.0,
        min_alpha: float | None = 0.1,
        max_alpha: float | None = 10.0,
        action_spec: TensorSpec | None = None,
        fixed_alpha: bool = False,
        target_entropy: str | float = "auto",
        delay_qvalue: bool = True,
        gSDE: bool = False,
        gamma: None = None,
        priority_key: None = None,
        separate_losses: bool = False,
        reduction: str | None = None,
        deactivate_vmap: bool = False,
        scalar_output_mode: str | None = None,
        use_prioritized_weights: Weighting = "auto",
    ) -> None:
        refuse(str(type(self).__name__), gSDE=gSDE)
        super().__init__(reduction, use_prioritized_weights, gamma=gamma, priority_key=priority_key)
        self.convert_to_functional(actor_network, "actor_network")
        untrained = parameters_if(separate_losses, actor_network)
        self._adopt_critics(qvalue_network, num_qvalue_nets, delay_qvalue, untrained, loss_function, deactivate_vmap)
        self._adopt_temperature(alpha_init, min_alpha, max_alpha, fixed_alpha, target_entropy, action_spec)
        self._set_scalar_output_mode(scalar_output_mode)
        self._keeps_batch_size = False  # The terms are one for each critic too.
        self.sub_sample_len = max(1, min(sub_sample_len, num_qvalue_nets - 1))
        self.out_keys = ["loss_actor", "loss_qvalue", "loss_alpha", "alpha", "entropy", *self._statistics]

    _statistics: tuple[str, ...] = ()

    @property
    def alpha(self) -> Tensor:
        """The temperature, within its bounds, as a constant."""
        return self._alpha

    def _draw_targets(self, batch: Batch) -> Network:
        targets = batch.target("qvalue_network")
        chosen = torch.randperm(self.num_qvalue_nets, device=self.log_alpha.device)[: self.sub_sample_len]
        weights = {name: stack.detach().index_select(0, chosen) for name, stack in targets.weights.items()}
        return targets.frozen(weights, self.sub_sample_len)

    def _next_value(self, batch: Batch, targets: Network, explored: States, log_prob: Tensor) -> Tensor:
        self._check_action(batch, explored)
        with torch.no_grad():
            return soft_value(self._q(targets, explored).amin(0), log_prob, self._alpha)

    def _alpha_loss(self, log_prob: Tensor) -> Tensor:
        """Alpha is clamped but its gradient is not, so that it can come back from a bound."""
        constant = self.log_alpha.detach()
        alpha = (self._bounded(constant) + (self.log_alpha - constant)).exp()
        return temperature_loss(alpha, log_prob, self.target_entropy)
