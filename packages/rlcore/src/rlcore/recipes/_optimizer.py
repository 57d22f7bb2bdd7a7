"""Adam over one vector that holds all the parameters. With small networks, a step's cost is its count of calls.

It takes the steps that `clip_grad_norm_` and `torch.optim.Adam` would.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

BETA1, BETA2, EPS = 0.9, 0.999, 1e-8


class FlatAdam:
    """Turns the parameters, and their gradients, into views of its own. Do not move them to another device later."""

    def __init__(self, parameters: Iterable[nn.Parameter], lr: float, max_grad_norm: float | None) -> None:
        self.parameters = trained = [parameter for parameter in parameters if parameter.requires_grad]
        self.weights = nn.utils.parameters_to_vector(trained).detach()
        self._gradient, self._mean, self._square = (torch.zeros_like(self.weights) for _ in range(3))
        self._lr, self._max_grad_norm, self._steps = lr, max_grad_norm, 0
        self._gradients: dict[torch.Tensor, torch.Tensor] = {}
        start = 0
        for parameter in trained:
            own = slice(start, start := start + parameter.numel())
            parameter.data = self.weights[own].view_as(parameter)
            parameter.grad = self._gradients[parameter] = self._gradient[own].view_as(parameter)

    def step(self) -> None:
        """Clip the gradient, move the parameters, and clear the gradient."""
        for parameter, view in self._gradients.items():
            if parameter.grad is not view:  # As after `zero_grad`.
                if parameter.grad is not None:
                    view.copy_(parameter.grad)
                parameter.grad = view
        gradient = self._gradient
        if self._max_grad_norm is not None:
            gradient /= (torch.linalg.vector_norm(gradient) / self._max_grad_norm).clamp_(min=1)
        rate, root_bias = self._advance()
        self._mean.lerp_(gradient, 1 - BETA1)
        self._square.lerp_(gradient.square_(), 1 - BETA2)
        self.weights.addcdiv_(self._mean, self._square.sqrt().add_(EPS * root_bias), value=-rate)
        gradient.zero_()

    def _advance(self) -> tuple[float, float]:
        """Count a step. Returns its rate, and the root of the second moment's correction for bias."""
        self._steps += 1
        root_bias = (1 - BETA2**self._steps) ** 0.5
        return self._lr * root_bias / (1 - BETA1**self._steps), root_bias

    def gradients_of(self, parameters: Iterable[torch.Tensor]) -> list[torch.Tensor]:
        """The views that a step reads."""
        return [self._gradients[parameter] for parameter in parameters]

    def begin_step(self) -> tuple[Any, ...]:
        """For a loop that takes the step itself: the four vectors, the largest norm, and `_advance`'s results."""
        vectors = [each.numpy() for each in (self.weights, self._gradient, self._mean, self._square)]
        return *vectors, float(self._max_grad_norm or math.inf), *self._advance()

    def step_with(self, gradients: Sequence[NDArray[Any]]) -> None:
        """Step with one gradient for each of `parameters`, which are on the CPU."""
        np.concatenate(gradients, axis=None, out=self._gradient.numpy())
        self.step()

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self._steps, "mean": self._mean, "square": self._square}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._steps = int(state["steps"])
        self._mean.copy_(state["mean"].view_as(self._mean))
        self._square.copy_(state["square"].view_as(self._square))
