"""Running an LSTM or a GRU over rows of steps, in which a new sequence may start anywhere.

Inputs are `[row, time, features]`, and `starts` is `[row, time]`. Each of `states` is `[row, time, layer, hidden]`, and
only those at the starts are read. The resulting states have that shape too: zeros, but for each sequence's last step.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from torch.utils.checkpoint import checkpoint

Result = tuple[Tensor, list[Tensor]]


def call(network: nn.RNNBase, inputs: object, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
    """torch's own kernel, with states of shape `[row, layer, hidden]`."""
    first = [state.transpose(0, 1).contiguous() for state in states]
    outputs, last = network(inputs, tuple(first) if isinstance(network, nn.LSTM) else first[0])
    return outputs, [state.transpose(0, 1) for state in (last if isinstance(last, tuple) else [last])]


def packed(network: nn.RNNBase, inputs: Tensor, states: list[Tensor], starts: Tensor) -> Result:
    """Every sequence at once, in torch's own kernel."""
    rows, time = starts.shape
    steps = torch.arange(rows * time, device=inputs.device)
    firsts = steps[starts.flatten()]
    lengths = firsts.diff(append=steps[-1:] + 1)
    initial = [state.flatten(0, 1)[firsts] for state in states]
    if len(firsts) == rows:
        outputs, finals = call(network, inputs, initial)
    else:
        offsets = steps[: int(lengths.max())]
        is_real = offsets < lengths[:, None]
        padded = inputs.flatten(0, 1)[(firsts[:, None] + offsets) * is_real]
        sequences = pack_padded_sequence(padded, lengths.cpu(), batch_first=True, enforce_sorted=False)
        outputs, finals = call(network, sequences, initial)
        outputs = pad_packed_sequence(outputs, batch_first=True)[0][is_real].reshape(rows, time, -1)  # type: ignore[arg-type]
    lasts = firsts + lengths - 1
    spread = [final.new_zeros(rows * time, *final.shape[1:]).index_copy(0, lasts, final) for final in finals]
    return outputs, [each.reshape(rows, time, *each.shape[1:]) for each in spread]


def looped(network: nn.RNNBase, inputs: Tensor, states: list[Tensor], starts: Tensor) -> Result:
    """The same from plain tensor operations, a step at a time, which `vmap` and the compiler can follow."""
    present = [state[:, 0] for state in states]
    outputs, history = [], []
    for time in range(inputs.shape[1]):
        restarts = starts[:, time, None, None]
        present = [torch.where(restarts, state[:, time], held) for state, held in zip(states, present, strict=True)]
        value, layers = inputs[:, time], []
        for layer in range(network.num_layers):
            if layer:
                value = functional.dropout(value, network.dropout, network.training)
            layers.append(_cell(network, layer, value, [state[:, layer] for state in present]))
            value = layers[-1][0]
        present = [torch.stack(each, 1) for each in zip(*layers, strict=True)]
        outputs.append(value)
        history.append(present)
    ends = starts.roll(-1, 1)[..., None, None]
    return torch.stack(outputs, 1), [torch.stack(each, 1) * ends for each in zip(*history, strict=True)]


def recomputed(run: Callable[..., Result], network: nn.RNNBase, *arguments: object) -> Result:
    """`run`, keeping nothing for the backward pass but its inputs, and the weights that the network has just now."""
    runner = _Runner(run, network)
    result: Result = checkpoint(
        torch.func.functional_call, runner, dict(runner.named_parameters()), arguments, use_reentrant=False
    )
    return result


class _Runner(nn.Module):
    def __init__(self, run: Callable[..., Result], network: nn.RNNBase) -> None:
        super().__init__()
        self.run, self.network = run, network

    def forward(self, *arguments: object) -> Result:
        return self.run(self.network, *arguments)


def _cell(network: nn.RNNBase, layer: int, value: Tensor, states: list[Tensor]) -> list[Tensor]:
    """One step of one layer, by the equations in torch's documentation of `LSTM` and `GRU`."""

    def affine(kind: str, given: Tensor) -> Tensor:
        bias = getattr(network, f"bias_{kind}_l{layer}") if network.bias else None
        return functional.linear(given, getattr(network, f"weight_{kind}_l{layer}"), bias)

    from_input, from_state = affine("ih", value), affine("hh", states[0])
    if isinstance(network, nn.LSTM):
        write, forget, candidate, read = (from_input + from_state).chunk(4, -1)
        memory = forget.sigmoid() * states[1] + write.sigmoid() * candidate.tanh()
        return [read.sigmoid() * memory.tanh(), memory]
    reset, keep, _ = (from_input + from_state).sigmoid().chunk(3, -1)
    candidate = (from_input.chunk(3, -1)[2] + reset * from_state.chunk(3, -1)[2]).tanh()
    return [candidate + keep * (states[0] - candidate)]
