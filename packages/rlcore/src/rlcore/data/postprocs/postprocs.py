"""Turning steps into n-step transitions."""

from collections.abc import Sequence

import torch
from tensordict import TensorDictBase

from ..._overrides import Guarded
from ..._tensordicts import NestedKey, as_path

__all__ = ["MultiStep"]


class MultiStep(torch.nn.Module, Guarded):
    """Makes each step lead up to `n_steps` ahead, as far as its episode and the batch allow.

    Time is the last dimension.
    Under "next", the observations become the later ones, and the reward the discounted sum. The reward as it was stays
    as "original_reward", and the done flags stay as they are. At the root, it adds "steps_to_next_obs", its discount
    "gamma", and "nonterminal", which is False on the last step of an episode or of the batch.
    """

    def __init__(self, gamma: float, n_steps: int) -> None:
        super().__init__()
        if n_steps < 1 or not 0 < gamma <= 1:
            raise ValueError(f"MultiStep got {gamma=} and {n_steps=}. Give a gamma in (0, 1], and at least 1 step.")
        self.gamma, self.n_steps = gamma, n_steps
        self.done_key: NestedKey = "done"
        self.done_keys: Sequence[NestedKey] = ("done", "terminated", "truncated")
        self.reward_keys: Sequence[NestedKey] = ("reward",)
        self.mask_key: NestedKey = ("collector", "mask")

    def forward(self, tensordict: TensorDictBase) -> TensorDictBase:
        data: TensorDictBase = tensordict.copy()
        outcome = data["next"]
        goes_on = ~outcome[self.done_key].reshape(*data.shape, -1).any(-1)
        goes_on[..., -1] = False
        reaches = [torch.ones_like(goes_on)]  # For each offset, whether the step that far ahead is in the same episode.
        for offset in range(1, min(self.n_steps, data.shape[-1])):
            reaches.append(reaches[-1] & goes_on.roll(1 - offset, -1))
        steps = torch.stack(reaches).sum(0)
        index = torch.arange(data.shape[-1], device=steps.device) + steps - 1
        outcome.update(outcome.exclude(*self.reward_keys, *self.done_keys).gather(data.ndim - 1, index))
        for key in self.reward_keys:
            *group, name = as_path(key)
            outcome.update({(*group, f"original_{name}"): outcome[key], key: self._summed(outcome[key], reaches)})
        nonterminal, mask = steps > 1, data.get(self.mask_key, None)
        if mask is not None:
            nonterminal = nonterminal & mask.reshape(data.shape)
        return data.update({"steps_to_next_obs": steps, "gamma": self.gamma**steps, "nonterminal": nonterminal})

    def _summed(self, reward: torch.Tensor, reaches: list[torch.Tensor]) -> torch.Tensor:
        total, time = reward, reaches[0].ndim - 1
        for offset, is_reached in enumerate(reaches[1:], 1):
            later = reward.roll(-offset, time) * self.gamma**offset
            total = total + later.masked_fill(
                ~is_reached.reshape(*is_reached.shape, *[1] * (reward.ndim - time - 1)), 0
            )
        return total
