"""Rules by which a loss's target copies follow the weights that are being trained."""

from typing import Any

import torch
from torch import Tensor

from .._overrides import Guarded
from .._private_api.torch_state import lerp_each_
from ._weights import Weights


class TargetNetUpdater(Guarded):
    """Finds every target copy of `loss_module`, and starts by setting it to the present weights."""

    def __init__(self, loss_module: Any) -> None:
        self.loss_module = loss_module
        if not hasattr(loss_module, "_target_pairs") or not self._pairs():
            raise RuntimeError(
                f"{type(loss_module).__name__} has no target parameters to update. "
                "Build the loss with one of its delay_* arguments set, or leave the updater out."
            )
        self.init_()

    def init_(self) -> None:
        """Set the targets to the present weights."""
        self._move(1.0)

    def step(self) -> None:
        """Call this after each optimiser step."""
        raise NotImplementedError

    def state_dict(self) -> dict[str, Any]:
        """The updater's own state. The targets are in the loss's."""
        return {"initialized": True}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if state_dict.keys() != self.state_dict().keys():
            raise KeyError(f"The state holds {list(state_dict)}, so it is not that of a {type(self).__name__}.")

    def _pairs(self) -> list[tuple[Weights, Weights]]:
        pairs: list[tuple[Weights, Weights]] = self.loss_module._target_pairs()
        return pairs

    def _move(self, share: float) -> None:
        """Move each target this share of the way. Counters, which have no fractions, go all the way."""
        targets: list[Tensor] = []
        sources: list[Tensor] = []
        with torch.no_grad():
            for copies, weights in self._pairs():
                for key, target in copies.items():
                    if share == 1 or not target.is_floating_point():
                        target.copy_(weights[key])
                    else:
                        targets.append(target)
                        sources.append(weights[key])
            if targets:
                lerp_each_(targets, sources, share)


class SoftUpdate(TargetNetUpdater):
    """target = eps target + (1 - eps) weights at each step. Give `eps`, or `tau`, which is 1 - eps.

    Lillicrap et al., "Continuous control with deep reinforcement learning", 2016.
    """

    def __init__(self, loss_module: Any, *, eps: float | None = None, tau: float | None = None) -> None:
        if (eps is None) == (tau is None):
            raise ValueError("SoftUpdate needs either eps or tau. Give one, as in tau=0.005.")
        self.eps: float = 1 - tau if tau is not None else eps  # type: ignore[assignment]
        if not 0 <= self.eps <= 1:
            raise ValueError(f"SoftUpdate got eps={eps} and tau={tau}. Give a number from 0 to 1.")
        super().__init__(loss_module)

    def step(self) -> None:
        self._move(1 - self.eps)


class HardUpdate(TargetNetUpdater):
    """target = weights at every `value_network_update_interval`-th step. Mnih et al., 2015."""

    def __init__(self, loss_module: Any, *, value_network_update_interval: float = 1000) -> None:
        if value_network_update_interval < 1:
            raise ValueError(f"value_network_update_interval is {value_network_update_interval}. Give 1 or more.")
        super().__init__(loss_module)
        self.value_network_update_interval = value_network_update_interval
        self.counter = 0

    def step(self) -> None:
        self.counter += 1
        if self.counter >= self.value_network_update_interval:
            self.counter = 0
            self._move(1.0)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"counter": self.counter}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        self.counter = state_dict["counter"]
