"""Small networks and batches for every loss, built alike from rlcore or from TorchRL."""

import importlib
from types import SimpleNamespace

import torch
from tensordict import TensorDict
from tensordict.nn import (
    CompositeDistribution,
    InteractionType,
    NormalParamExtractor,
    TensorDictModule,
    TensorDictSequential,
)
from torch import nn

OBSERVATIONS, ACTIONS, HIDDEN = 4, 3, 6
ON_POLICY = ["A2CLoss", "ClipPPOLoss", "ReinforceLoss"]
ENSEMBLES = ["TD3Loss", "SACLoss", "REDQLoss", "REDQLoss_deprecated", "CQLLoss", "IQLLoss"]
OFF_POLICY = ["DQNLoss", "DDPGLoss", *ENSEMBLES]
LOSSES = [*OFF_POLICY, *ON_POLICY]


def networks(library="rlcore", shared=False, layers=None, action="action", **options):
    """One network of each kind. Each has a trunk that ends in `layers()`, and with `shared` it is the same one."""
    modules, data = (importlib.import_module(f"{library}.{name}") for name in ("modules", "data"))

    def new_trunk():
        chain = nn.Sequential(nn.Linear(OBSERVATIONS, HIDDEN), *(layers() if layers else [nn.Tanh()]))
        return TensorDictModule(chain, ["observation"], ["hidden"])

    def mlp(inputs, outputs):
        return modules.MLP(inputs, outputs, num_cells=[5], **options)

    def network(head, in_keys, out_keys):
        return TensorDictSequential(common if shared else new_trunk(), TensorDictModule(head, in_keys, out_keys))

    common, spec = new_trunk(), data.Bounded(-1, 1, (ACTIONS,))
    body = network(nn.Sequential(mlp(HIDDEN, 2 * ACTIONS), NormalParamExtractor()), ["hidden"], ["loc", "scale"])
    squashed = modules.TanhModule(["raw"], [action], low=-1.0, high=1.0)
    return SimpleNamespace(
        spec=spec,
        stochastic=modules.ProbabilisticActor(
            body, ["loc", "scale"], [action], spec=spec, distribution_class=modules.TanhNormal, return_log_prob=True
        ),
        deterministic=TensorDictSequential(network(mlp(HIDDEN, ACTIONS), ["hidden"], ["raw"]), squashed),
        new_critic=lambda: network(mlp(HIDDEN + ACTIONS, 1), ["hidden", action], ["state_action_value"]),
        value=network(mlp(HIDDEN, 1), ["hidden"], ["state_value"]),
        new_greedy=lambda space: modules.QValueActor(
            network(mlp(HIDDEN, ACTIONS), ["hidden"], ["action_value"]), action_space=space, action_key=action
        ),
    )


def composite_actor(library="rlcore"):
    """An actor whose action has a continuous part and a discrete one."""
    modules = importlib.import_module(f"{library}.modules")
    moves = nn.Sequential(nn.Linear(OBSERVATIONS, 2 * ACTIONS), NormalParamExtractor())
    body = TensorDictSequential(
        TensorDictModule(moves, ["observation"], [("params", "move", "loc"), ("params", "move", "scale")]),
        TensorDictModule(nn.Linear(OBSERVATIONS, ACTIONS), ["observation"], [("params", "tool", "logits")]),
    )
    parts = {"move": modules.TanhNormal, "tool": torch.distributions.Categorical}
    return modules.ProbabilisticActor(
        body,
        ["params"],
        distribution_class=CompositeDistribution,
        distribution_kwargs={"distribution_map": parts, "name_map": {name: ("action", name) for name in parts}},
        default_interaction_type=InteractionType.RANDOM,
        return_log_prob=True,
    )


def discrete_sac(library="rlcore", space="one-hot", **options):
    modules, objectives = (importlib.import_module(f"{library}.{name}") for name in ("modules", "objectives"))
    logits, values = (
        TensorDictModule(nn.Linear(OBSERVATIONS, ACTIONS), ["observation"], [key]) for key in ("logits", "action_value")
    )
    kind = modules.OneHotCategorical if space == "one-hot" else torch.distributions.Categorical
    actor = modules.ProbabilisticActor(logits, ["logits"], distribution_class=kind)
    return objectives.DiscreteSACLoss(actor, values, action_space=space, num_actions=ACTIONS, **options)


def make(name, library="rlcore", nets=None, listed=False, **options):
    """The loss `name`. With `listed`, its critics are given one by one."""
    nets = nets or networks(library)
    module = f"{library}.objectives.deprecated" if name.endswith("deprecated") else f"{library}.objectives"
    loss = getattr(importlib.import_module(module), name)
    if name == "DQNLoss":
        space = options.pop("action_space", "one-hot")
        return loss(nets.new_greedy(space), action_space=space, **options)
    if name in ON_POLICY:
        return loss(nets.stochastic, nets.value, **options)
    count = options.get("num_qvalue_nets", 10 if "REDQ" in name else 2)
    critic = [nets.new_critic() for _ in range(count)] if listed else nets.new_critic()
    if name == "DDPGLoss":
        return loss(nets.deterministic, critic, **options)
    if name == "TD3Loss":
        return loss(
            nets.deterministic, critic, **options if "bounds" in options else {"action_spec": nets.spec} | options
        )
    return loss(nets.stochastic, critic, *[nets.value] * (name == "IQLLoss"), **options)


def batch(name, shape=(7,), seed=0, action_space="one-hot"):
    generator = torch.Generator().manual_seed(seed)

    def normal(*features):
        return torch.randn((*shape, *features), generator=generator)

    action, done = normal(ACTIONS).tanh(), normal(1) > 0
    if name == "DQNLoss":
        action = action.argmax(-1)
        action = action if action_space == "categorical" else nn.functional.one_hot(action, ACTIONS)
    after = {
        "observation": normal(OBSERVATIONS),
        "reward": normal(1),
        "done": done,
        "terminated": done & (normal(1) > 0),
    }
    entries = {"observation": normal(OBSERVATIONS), "action": action, "next": after}
    if name in ON_POLICY:
        entries |= {"advantage": normal(1), "value_target": normal(1), "state_value": normal(1)}
        entries["action_log_prob"] = normal() / 2 - 2
    return TensorDict(entries, shape)


def drift(loss, seed=0):
    """Move the trained weights away from their targets, as training would."""
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for _, parameter in sorted(loss.named_parameters()):
            parameter += torch.randn(parameter.shape, generator=generator) / 10
    return loss


def outcome(loss, data, call=None, seed=0):
    """The loss's entries, the priorities that it wrote, and each term's gradient for each parameter."""
    data, parameters = data.clone(), dict(loss.named_parameters())
    torch.manual_seed(seed)
    result = (loss if call is None else call)(data)
    found = {str(key): value.detach() for key, value in result.items(True, True)}
    if (priority := data.get("td_error", None)) is not None:
        found["priority"] = priority
    for key, term in result.items():
        if key.startswith("loss") and term.requires_grad:
            gradients = torch.autograd.grad(
                term.sum(), [*parameters.values()], retain_graph=True, materialize_grads=True
            )
            found |= {f"d {key} / d {name}": each for name, each in zip(parameters, gradients, strict=True)}
    return found
