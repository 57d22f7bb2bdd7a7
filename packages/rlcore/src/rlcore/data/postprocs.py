"""What a collector's `postproc` can do to a batch."""

import torch
from tensordict import TensorDictBase

from .._overrides import Guarded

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

    def forward(self, tensordict: TensorDictBase) -> TensorDictBase:
        data: TensorDictBase = tensordict.copy()
        reward, time = data["next", "reward"], data.ndim - 1
        goes_on = ~data["next", "done"].reshape(*data.shape, -1).any(-1)
        goes_on[..., -1] = False
        total, ahead, reaches = reward, torch.zeros_like(goes_on, dtype=torch.int64), torch.ones_like(goes_on)
        for offset in range(1, min(self.n_steps, data.shape[-1])):
            reaches = reaches & goes_on.roll(1 - offset, -1)
            later = reward.roll(-offset, time) * self.gamma**offset
            total = total + later.masked_fill(~reaches.reshape(*data.shape, *[1] * (reward.ndim - data.ndim)), 0)
            ahead += reaches
        index = torch.arange(data.shape[-1], device=ahead.device) + ahead
        outcome = data["next"]
        outcome.update(outcome.exclude("reward", "done", "terminated", "truncated").gather(time, index))
        outcome.update({"original_reward": reward, "reward": total})
        return data.update(
            {"steps_to_next_obs": ahead + 1, "gamma": self.gamma ** (ahead + 1), "nonterminal": ahead > 0}
        )
