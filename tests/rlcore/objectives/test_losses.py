"""What holds for every loss: which weights a term moves, state, keys, devices, compilation and refusals."""

import copy
import operator
import pickle
import warnings

import pytest
import torch
from tensordict import TensorDict, lazy_stack
from tensordict.nn import TensorDictModule
from torch import nn
from torch.testing import assert_close

from rlcore import objectives
from rlcore.data import Bounded, Composite
from rlcore.envs import ExplorationType, exploration_type, set_exploration_type
from rlcore.modules import MLP

from .support import ENSEMBLES, LOSSES, OFF_POLICY, ON_POLICY, batch, drift, make, networks, outcome

MOVES = {
    "loss": "value_network_params",
    "loss_actor": "actor_network_params",
    "loss_actor_bc": "actor_network_params",
    "loss_objective": "actor_network_params",
    "loss_entropy": "actor_network_params",
    "loss_critic": "critic_network_params",
    "loss_value": "value_network_params",
    "loss_qvalue": "qvalue_network_params",
    "loss_cql": "qvalue_network_params",
    "loss_alpha": "log_alpha",
    "loss_alpha_prime": "log_alpha_prime",
}
pytestmark = pytest.mark.filterwarnings("error:The network.s .* was replaced")
every_loss = pytest.mark.parametrize("name", LOSSES)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def moved_by(loss, term):
    parameters = dict(loss.named_parameters())
    gradients = torch.autograd.grad(term, [*parameters.values()], retain_graph=True, materialize_grads=True)
    return {name for name, gradient in zip(parameters, gradients, strict=True) if gradient.any()}


@every_loss
@pytest.mark.parametrize("shared", [False, True])
def test_each_term_moves_all_of_its_own_weights_and_no_others(name, shared):
    options = {"with_lagrange": True} if name == "CQLLoss" else {} if name == "DQNLoss" else {"separate_losses": True}
    loss = make(name, nets=networks(shared=shared), **options)
    owners = MOVES | {"loss_value": "critic_network_params"} if name == "ReinforceLoss" else MOVES
    for key, entry in loss(batch(name)).items():
        if key.startswith("loss"):
            own = {each for each, _ in loss.named_parameters() if each.partition(".")[0] == owners[key]}
            may_cancel = {each for each in own if key == "loss_cql" and each.endswith("2.bias")}
            assert moved_by(loss, entry) | may_cancel == own
        else:
            assert not entry.requires_grad


@pytest.mark.parametrize("name", ["DDPGLoss", "IQLLoss", "CQLLoss", *ON_POLICY])
def test_terms_that_share_a_pass_can_each_have_their_own_backward(name):
    nets = networks(shared=True)
    options = {"entropy_bonus": False} if name in ("A2CLoss", "ClipPPOLoss") else {}
    loss, gradients = make(name, nets=nets, **options), []
    for group in (lambda terms: terms, lambda terms: [sum(terms)]):
        torch.manual_seed(0)
        loss.zero_grad()
        for term in group([term for key, term in loss(batch(name)).items() if key.startswith("loss")]):
            term.backward()
        gradients.append([parameter.grad for parameter in loss.parameters()])
    assert_close(*gradients)


@every_loss
def test_an_action_that_has_a_graph_is_taken_as_a_constant(name):
    loss, data = make(name), batch(name)
    expected = outcome(loss, data)
    weight = next(loss.parameters()).sum()
    assert_close(outcome(loss, data.set("action", data["action"] + (weight - weight.detach()))), expected)


@pytest.mark.parametrize("kind", ["parameter", "layer", "buffer"])
def test_a_weight_that_is_replaced_is_reported(kind):
    nets, data = networks(), batch("A2CLoss")
    chain = nets.value[1].module
    chain.register_buffer("mean", torch.zeros(2))
    loss = make("A2CLoss", nets=nets)
    with warnings.catch_warnings(action="error"):
        torch.func.functional_call(loss, {name: each * 2 for name, each in loss.named_parameters()}, (data,))
        nets.value.load_state_dict(copy.deepcopy(nets.value.state_dict()))
        loss(data)
    if kind == "parameter":
        chain[2].weight = nn.Parameter(torch.zeros(1, 5))
    elif kind == "layer":
        chain[2] = nn.Linear(5, 1)
    else:
        chain.mean = torch.ones(2)

    with pytest.warns(UserWarning, match="'module.1.module.(2.weight|mean)' was replaced"):
        loss(data)


def test_a_weight_that_is_gone_is_named_and_the_network_keeps_its_others():
    loss = make("DDPGLoss")
    nn.utils.parametrizations.weight_norm(loss.value_network[1].module[2])
    before = list(loss.value_network.parameters())
    with pytest.raises(RuntimeError, match=r"no longer has the weight 'module\.1\.module\.2\.weight'"):
        loss(batch("DDPGLoss"))

    assert all(map(operator.is_, before, loss.value_network.parameters()))


@every_loss
@pytest.mark.parametrize("clone", [lambda loss: loss, copy.deepcopy], ids=["given", "copied"])
def test_an_optimiser_trains_the_users_own_module(name, clone):
    nets = networks()
    loss = clone(make(name, nets=nets))
    network = loss.value_network if name == "DQNLoss" else loss.actor_network
    before = copy.deepcopy(network.state_dict())
    sum(term for key, term in loss(batch(name)).items() if key.startswith("loss")).backward()
    torch.optim.SGD(loss.parameters(), lr=0.1).step()

    assert not any(torch.equal(before[key], parameter) for key, parameter in network.named_parameters())


@every_loss
def test_state_survives_saving_copying_and_pickling(name, tmp_path):
    loss, fresh = (drift(make(name, nets=networks(shared=True))) for _ in range(2))
    data = batch(name)
    expected = outcome(loss.make_value_estimator(gamma=0.5), data)
    torch.save(loss.state_dict(), tmp_path / "loss.pt")
    fresh.load_state_dict(torch.load(tmp_path / "loss.pt", weights_only=True))

    for twin in (fresh, copy.deepcopy(loss), pickle.loads(pickle.dumps(loss))):
        assert_close(outcome(twin, data), expected)


@every_loss
@pytest.mark.parametrize("layers", [None, lambda: [nn.BatchNorm1d(6)]], ids=["direct", "plain"])
def test_a_loss_moves_with_its_networks(name, layers, device):
    """On the meta device, reading a value back to the host raises."""
    loss = make(name, nets=networks(layers=layers)).to(device, torch.float64)
    data = batch(name).apply(lambda entry: entry.double() if entry.is_floating_point() else entry).to(device)
    result = loss(data)
    sum(term for key, term in result.items() if key.startswith("loss")).backward()
    network = loss.value_network if name == "DQNLoss" else loss.actor_network

    assert {(entry.device.type, entry.dtype) for entry in result.values()} == {(device.type, torch.float64)}
    tensors = [each for each in network.state_dict().values() if each.is_floating_point()]
    assert {(each.device.type, each.dtype) for each in tensors} == {(device.type, torch.float64)}


@pytest.mark.parametrize("change", [nn.Module.double, copy.deepcopy, lambda loss: pickle.loads(pickle.dumps(loss))])
def test_a_shared_trunk_keeps_one_set_of_statistics(change):
    loss = change(make("A2CLoss", nets=networks(shared=True, layers=lambda: [nn.BatchNorm1d(6)])))
    loss.critic_network[0].module[1].running_mean.fill_(3)
    means = [each for name, each in loss.state_dict().items() if name.endswith("running_mean")]

    assert [each.tolist() for each in means] == [[3] * 6] * 2
    assert set(loss.parameters()) == {*loss.actor_network.parameters(), *loss.critic_network.parameters()}


@every_loss
def test_no_value_is_read_back_to_the_host(name):
    loss = make(name, **{"min_alpha": 0.5} if name == "SACLoss" else {}).to("meta")
    assert all(entry.is_meta for entry in loss(batch(name).to("meta")).values())


@pytest.mark.parametrize(("name", "is_plain"), [*((name, False) for name in LOSSES), ("SACLoss", True)])
@pytest.mark.slow
def test_one_graph_serves_every_call(name, is_plain):
    torch.compiler.reset()
    loss = make(name, nets=networks(shared=True, layers=(lambda: [nn.Hardtanh()]) if is_plain else None))
    compiled = torch.compile(loss, fullgraph=True, backend="eager")
    compiled(batch(name))
    drift(loss)
    if name == "ClipPPOLoss":
        loss.clip_epsilon, loss.entropy_coeff = 0.05, 0.5
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_close(outcome(loss, batch(name, seed=1), compiled), outcome(loss, batch(name, seed=1)))


@every_loss
def test_entries_may_be_keywords_or_lazily_stacked(name, tensordict_api):
    loss, data = make(name), batch(name).exclude("advantage", "value_target", "state_value")
    expected = outcome(loss, data)
    assert_close(outcome(loss, lazy_stack(data.unbind(0))), expected)
    keywords = dict(data.select(*loss.in_keys, strict=False).flatten_keys("_").items())
    torch.manual_seed(0)
    returned = loss(**keywords)

    assert_close(returned if name != "DQNLoss" else (returned,), tuple(expected[key] for key in loss.out_keys))


def test_select_out_keys_narrows_what_keywords_return():
    loss, data = make("SACLoss").select_out_keys("loss_actor", "alpha"), batch("SACLoss")
    _, alpha = loss(**data.flatten_keys("_"))
    assert alpha == 1


@every_loss
def test_the_batch_gains_priorities_alone_whatever_the_exploration(name):
    loss, data = make(name), batch(name)
    expected, keys = outcome(loss, data), set(data.keys(True, True))
    with set_exploration_type(ExplorationType.RANDOM):
        assert_close(outcome(loss, data), expected)
    loss(data)
    assert set(data.keys(True, True)) - keys == ({"td_error"} if name in OFF_POLICY else set())


@every_loss
@pytest.mark.parametrize("layers", [None, lambda: [nn.Hardtanh()]], ids=["direct", "plain"])
def test_bad_batches_are_refused_by_name(name, layers):
    loss, data = make(name, nets=networks(layers=layers)), batch(name)
    needed = ["value_target"] if name in ON_POLICY else [("next", "observation"), ("next", "reward")]
    for key in ["observation", "action", *needed]:
        with pytest.raises(KeyError) as error:
            loss(data.exclude(key))
        assert f"needs the entry {key!r}" in error.value.args[0]
    for action in (data["action"][:, :1], data["action"][:, 0], data["action"].unsqueeze(1)):
        with pytest.raises(RuntimeError, match="the action 'action' with shape"):
            loss(data.copy().set("action", action))
    for key in ["advantage", "value_target"] if name in ON_POLICY else [("next", "reward")]:
        with pytest.raises(RuntimeError, match=key if name in ON_POLICY else "reward"):
            loss(data.copy().set(key, data[key].squeeze(-1)))
    with pytest.raises(RuntimeError, match=r"gave this network 'observation' \(torch.float64, \[7, 4\]\)"):
        loss(data.copy().set("observation", data["observation"].double()))
    with pytest.raises(TypeError, match="got a dict"):
        loss(data.to_dict())


@pytest.mark.parametrize(
    ("name", "term"), [("IQLLoss", "value_loss"), ("IQLLoss", "qvalue_loss"), ("CQLLoss", "cql_loss")]
)
def test_a_term_that_runs_no_actor_names_a_wrong_action(name, term):
    loss, data = make(name), batch(name, (2, 3))
    for action in (data["action"][..., :1], data["action"][..., 0], data["action"][:, :, None]):
        with pytest.raises(RuntimeError, match=r"'action' \(torch.float32"):
            getattr(loss, term)(data.copy().set("action", action))


@pytest.mark.parametrize(
    ("name", "options", "error", "message"),
    [
        ("DQNLoss", {"gamma": 0.9}, TypeError, "make_value_estimator"),
        ("DQNLoss", {"double_dqn": True, "delay_value": False}, ValueError, "delay_value"),
        ("DDPGLoss", {"reduction": "max"}, ValueError, "reduction"),
        ("DDPGLoss", {"loss_function": "huber"}, NotImplementedError, "smooth_l1"),
        ("TD3Loss", {"action_spec": None}, ValueError, "bounds"),
        ("SACLoss", {"value_network": nn.Identity()}, NotImplementedError, "value_network"),
        ("SACLoss", {"min_alpha": 2, "max_alpha": 1}, ValueError, "min_alpha"),
        ("SACLoss", {"scalar_output_mode": "non_tensor"}, NotImplementedError, "scalar_output_mode"),
        ("REDQLoss", {"gSDE": True}, NotImplementedError, "gSDE"),
        ("IQLLoss", {"expectile": 1.5}, ValueError, "expectile"),
        ("ClipPPOLoss", {"max_importance_ratio": 0}, ValueError, "max_importance_ratio"),
        ("ClipPPOLoss", {"advantage_norm": object()}, NotImplementedError, "advantage_norm"),
        ("ClipPPOLoss", {"clip_epsilon": (0.1, 0.2), "clip_value": True}, ValueError, "clip_value"),
    ],
)
def test_bad_arguments_are_refused_by_name(name, options, error, message):
    with pytest.raises(error, match=message):
        make(name, **options)


def test_bad_networks_and_keys_are_refused():
    nets = networks()
    with pytest.raises(ValueError, match="lists 3 networks where 2"):
        objectives.SACLoss(nets.stochastic, [nets.new_critic() for _ in range(3)])
    with pytest.raises(RuntimeError, match="lazy"):
        objectives.DQNLoss(MLP(out_features=2), action_space="one-hot")
    with pytest.raises(TypeError, match="TensorDictModule"):
        objectives.DDPGLoss(nets.deterministic, nn.Linear(1, 1))
    with pytest.raises(KeyError, match="'state_action_value' from a network that writes"):
        objectives.SACLoss(nets.stochastic, nets.value)(batch("SACLoss"))
    with pytest.raises(ValueError, match="rewards is not an accepted"):
        make("SACLoss").set_keys(rewards="pay")
    with pytest.raises(KeyError, match="priority_weight"):
        make("SACLoss", use_prioritized_weights=True)(batch("SACLoss"))


@pytest.mark.parametrize("name", ENSEMBLES)
def test_the_members_of_an_ensemble_start_apart_and_their_targets_with_them(name):
    loss, key = make(name), ("module", "0", "module", "0", "weight")

    assert not torch.equal(*loss.qvalue_network_params[key][:2])
    assert torch.equal(loss.target_qvalue_network_params[key], loss.qvalue_network_params[key])


def test_the_target_entropy_counts_one_agents_action():
    spec = Composite(agents=Composite(move=Bounded(-1, 1, (5, 2, 3)), shape=(5, 2)), shape=(5,))
    loss = make("SACLoss", action_spec=spec)
    with pytest.raises(RuntimeError, match="no spec of 'action'"):
        loss(batch("SACLoss"))
    loss.set_keys(action=("agents", "move"))
    assert loss.target_entropy == -3


@pytest.mark.parametrize("name", ["SACLoss", "REDQLoss", "REDQLoss_deprecated", "CQLLoss"])
def test_alpha_keeps_its_bounds_and_can_leave_them(name):
    loss = make(name, alpha_init=5.0, max_alpha=2.0)
    result = loss(batch(name))

    assert result["alpha"] == pytest.approx(2)
    assert moved_by(loss, result["loss_alpha"]) == {"log_alpha"}


def test_a_subclass_may_replace_a_term_and_is_given_a_tensordict():
    class Doubled(objectives.A2CLoss):
        def loss_critic(self, tensordict):
            return super().loss_critic(tensordict.clone())[0] * 2, None

    nets, data = networks(), batch("A2CLoss").exclude("advantage", "value_target")
    expected = make("A2CLoss", nets=nets)(data)["loss_critic"] * 2
    assert_close(Doubled(nets.stochastic, nets.value)(data)["loss_critic"], expected)


class Mine(objectives.LossModule):
    def __init__(self, network):
        super().__init__()
        self.convert_to_functional(network, "network", create_target_params=True)
        self.convert_to_functional(network, "other")

    def forward(self, tensordict):
        assert exploration_type() is ExplorationType.DETERMINISTIC
        with self.target_network_params.to_module(self.network):
            return self.network(tensordict)


@pytest.mark.parametrize(
    ("updater", "expected"),
    [
        (lambda loss: objectives.SoftUpdate(loss, tau=0.5), [0.5, 1.25, 2.125, 3.0625]),
        (lambda loss: objectives.SoftUpdate(loss, eps=0.0), [1, 2, 3, 4]),
        (lambda loss: objectives.HardUpdate(loss, value_network_update_interval=2), [0, 2, 2, 4]),
    ],
)
def test_updaters_move_the_targets_of_a_users_own_loss(updater, expected):
    layer = nn.Linear(1, 1, bias=False)
    layer.register_buffer("count", torch.tensor(0))
    loss = Mine(TensorDictModule(layer, ["x"], ["y"]))
    layer.weight.data.zero_()
    rule, seen = updater(loss), []
    for _ in expected:
        layer.weight.data += 1
        layer.count += 1
        rule.load_state_dict(rule.state_dict())
        rule.step()
        seen.append(loss(TensorDict(x=torch.ones(1)))["y"].item())

    assert seen == expected
    assert loss.target_network_params["module", "count"] == 4
    assert loss.target_other_params["module", "weight"] == 4


def test_grouped_optimisers_keep_their_rates_and_their_state():
    first, second = nn.Parameter(torch.zeros(())), nn.Parameter(torch.zeros(()))
    first.grad, second.grad = torch.ones(()), torch.ones(())
    used = torch.optim.SGD([first], lr=1, momentum=0.5)
    used.step()
    objectives.group_optimizers(used, None, torch.optim.SGD([second], lr=4)).step()

    assert (first.item(), second.item()) == (-2.5, -4)
    with pytest.raises(ValueError, match="'Adam', 'SGD'"):
        objectives.group_optimizers(used, torch.optim.Adam([second]))


def test_updaters_refuse_what_would_do_nothing():
    with pytest.raises(RuntimeError, match="no target parameters"):
        objectives.SoftUpdate(make("A2CLoss"), tau=0.1)
    for options in ({}, {"eps": 0.9, "tau": 0.1}, {"tau": 2}):
        with pytest.raises(ValueError, match="SoftUpdate"):
            objectives.SoftUpdate(make("DQNLoss"), **options)
