"""The further losses, estimates and recurrent modules compile whole, and run on the device of their data."""

import pytest
import torch
from tensordict.nn import TensorDictModule, TensorDictSequential
from torch import nn
from torch.testing import assert_close

from rlcore.data import MultiStep
from rlcore.modules import GRUModule, LSTMModule, QValueActor
from rlcore.objectives import DQNLoss, KLPENPPOLoss
from rlcore.objectives.value import GAE

from .support import ACTIONS, OBSERVATIONS, batch, discrete_sac, make, networks


def penalised():
    nets = networks()
    return KLPENPPOLoss(nets.stochastic, nets.value, delay_actor=True), batch("ClipPPOLoss")


def recurrent(kind):
    # The stand-in for a GPU has none of torch's fused recurrent kernels.
    memory = kind(OBSERVATIONS, 5, in_key="observation", out_key="features", python_based=True)
    policy = TensorDictSequential(
        memory, QValueActor(nn.Linear(5, ACTIONS), in_keys=["features"], action_space="one-hot")
    )
    data, starts = batch("DQNLoss", (2, 3)), torch.eye(2, 3).bool().unsqueeze(-1)
    return DQNLoss(policy), data.update({"is_init": starts, ("next", "is_init"): starts})


class Shifted(nn.Module):
    def __init__(self):
        super().__init__()
        self.critic = TensorDictModule(nn.Linear(OBSERVATIONS, 1), ["observation"], ["state_value"])
        self.gae = GAE(gamma=0.9, lmbda=0.8, value_network=self.critic, shifted=True, average_gae=True)

    def forward(self, data):
        return self.gae(data).select("advantage")


CASES = {
    "discrete SAC": lambda: (discrete_sac(), batch("DQNLoss")),
    "capped PPO": lambda: (make("ClipPPOLoss", delay_actor=True, max_importance_ratio=2), batch("ClipPPOLoss")),
    "penalised PPO": penalised,
    "LSTM": lambda: recurrent(LSTMModule),
    "GRU": lambda: recurrent(GRUModule),
    "shifted GAE": lambda: (Shifted(), batch("DQNLoss", (2, 5))),
    "MultiStep": lambda: (MultiStep(0.9, 3), batch("DQNLoss", (2, 5))),
}


def result(case, prepare, device="cpu"):
    torch.manual_seed(0)
    module, data = CASES[case]()
    found = prepare(module.to(device))(data.to(device))
    return {key: value for key, value in found.items(True, True) if "entropy" not in key}


@pytest.mark.parametrize("case", CASES)
def test_on_a_device(case, device):
    found = result(case, lambda module: module, device)
    assert {value.device.type for value in found.values()} == {device.type}
    assert_close(found, result(case, lambda module: module), check_device=False, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("case", [case for case in CASES if case != "MultiStep"])
def test_in_one_graph(case):
    torch.compiler.reset()
    with torch._dynamo.config.patch(allow_rnn=True):
        compiled = result(case, lambda module: torch.compile(module, fullgraph=True, backend="eager"))
    assert_close(compiled, result(case, lambda module: module))
