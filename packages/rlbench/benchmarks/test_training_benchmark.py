"""Further parts of a training script: more losses, recurrent modules, noise, n-step returns, and buffers' writers."""

import pytest
import torch
from tensordict import TensorDict
from tensordict.nn import NormalParamExtractor, TensorDictModule

from rlcore import data, modules, objectives
from rlcore.objectives import value

OBSERVATIONS, ACTIONS, CELLS, BATCH, TIME = 8, 4, 128, 32, 40

pytestmark = pytest.mark.filterwarnings("ignore:No target network updater")


@pytest.fixture
def steps(device):
    torch.manual_seed(0)
    done = torch.rand(BATCH, TIME, 1) < 0.02
    after = {"observation": torch.randn(BATCH, TIME, OBSERVATIONS), "reward": torch.randn(BATCH, TIME, 1)}
    entries = {
        "observation": torch.randn(BATCH, TIME, OBSERVATIONS),
        "action": torch.rand(BATCH, TIME, ACTIONS) - 0.5,
        "is_init": done.roll(1, 1),
        "next": after | {"done": done, "terminated": done.clone()},
    }
    return TensorDict(entries, [BATCH, TIME], names=[None, "time"]).to(device)


@pytest.fixture
def time_call(benchmark, device):
    def time(call):
        def run():
            result = call()
            if device.type == "cuda":
                torch.cuda.synchronize(device)
            return result

        run()
        return benchmark(run)

    return time


def network(outputs, key):
    return TensorDictModule(modules.MLP(OBSERVATIONS, outputs, depth=2, num_cells=CELLS), ["observation"], [key])


def backward(loss, steps):
    loss.zero_grad()
    total = sum(term for key, term in loss(steps).items() if key.startswith("loss"))
    total.backward()
    return total


@pytest.mark.parametrize("name", ["PPOLoss", "KLPENPPOLoss"])
def test_ppo_variants(time_call, steps, device, name):
    body = torch.nn.Sequential(network(2 * ACTIONS, "_").module, NormalParamExtractor())
    actor = modules.ProbabilisticActor(
        TensorDictModule(body, ["observation"], ["loc", "scale"]),
        ["loc", "scale"],
        distribution_class=modules.TanhNormal,
        return_log_prob=True,
    )
    loss = getattr(objectives, name)(actor, network(1, "state_value")).to(device)
    with torch.no_grad():
        loss.value_estimator(actor(steps))
    assert time_call(lambda: backward(loss, steps)).isfinite()


def test_discrete_sac(time_call, steps, device):
    logits = network(ACTIONS, "logits")
    actor = modules.ProbabilisticActor(logits, ["logits"], distribution_class=modules.OneHotCategorical)
    critic = network(ACTIONS, "action_value")
    loss = objectives.DiscreteSACLoss(actor, critic, action_space="one-hot", num_actions=ACTIONS).to(device)
    steps = steps[:, :4].reshape(-1)
    steps["action"] = torch.nn.functional.one_hot(steps["action"].argmax(-1), ACTIONS)
    assert time_call(lambda: backward(loss, steps)).isfinite()


def test_shifted_gae(time_call, steps, device):
    gae = value.GAE(gamma=0.99, lmbda=0.95, value_network=network(1, "state_value").to(device), shifted=True)
    assert time_call(lambda: gae(steps.copy()))["advantage"].isfinite().all()


@pytest.mark.parametrize("name", ["LSTMModule", "GRUModule"])
def test_recurrent_step(time_call, steps, device, name):
    memory = getattr(modules, name)(OBSERVATIONS, CELLS, in_key="observation", out_key="features", device=device)
    step = steps[0, 0].select("observation", "is_init")
    step.update({key: torch.zeros(1, CELLS, device=device) for key in memory.in_keys[1:-1]})
    assert time_call(torch.no_grad()(lambda: memory(step)))["features"].shape == (CELLS,)


@pytest.mark.parametrize("name", ["LSTMModule", "GRUModule"])
def test_recurrent_slices(time_call, steps, device, name):
    memory = getattr(modules, name)(OBSERVATIONS, CELLS, in_key="observation", out_key="features", device=device)
    steps.update({key: torch.zeros(BATCH, TIME, 1, CELLS, device=device) for key in memory.in_keys[1:-1]})

    def train():
        memory.zero_grad()
        with modules.set_recurrent_mode(True):
            total = memory(steps.copy())["features"].sum()
        total.backward()
        return total

    assert time_call(train).isfinite()


def test_ornstein_uhlenbeck(time_call, steps, device):
    noise = modules.OrnsteinUhlenbeckProcessModule(data.Bounded(-1, 1, (ACTIONS,), device=device), device=device)
    step = steps[0, 0].select("action", "is_init")
    assert time_call(lambda: noise(step))["action"].shape == (ACTIONS,)


def test_multi_step(time_call, steps):
    multi_step = data.MultiStep(0.99, 5)
    assert time_call(lambda: multi_step(steps))["steps_to_next_obs"].max() == 5


@pytest.mark.parametrize("writer", ["generations", "best"])
def test_buffer_writers(time_call, steps, device, writer):
    writers = {
        "generations": lambda: data.TensorDictRoundRobinWriter(track_generations=True),
        "best": data.TensorDictMaxValueWriter,
    }
    buffer = data.TensorDictReplayBuffer(storage=data.LazyTensorStorage(1000, device=device), writer=writers[writer]())
    rows = steps[:4].reshape(-1)

    def write():
        rows["next", "reward"].add_(0.1)
        return buffer.extend(rows.copy())

    assert len(time_call(write)) == len(rows)


@pytest.mark.parametrize("work", ["index", "state_dict"])
def test_stored_rows(time_call, steps, device, work):
    buffer, other = (data.ReplayBuffer(storage=data.LazyTensorStorage(BATCH * TIME, device=device)) for _ in range(2))
    index = buffer.extend(steps.reshape(-1))[::5]
    calls = {"index": lambda: buffer.storage[index], "state_dict": lambda: other.load_state_dict(buffer.state_dict())}
    time_call(calls[work])
    assert len(buffer) == BATCH * TIME
