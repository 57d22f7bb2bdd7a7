"""PPO, SAC and DQN as a user of TorchRL writes them, on either library and with torch's Adam, and rlcore's recipes.

Each function returns the actor, with a generator that learns from one batch at a time and yields the steps so far.
"""

import dataclasses
import importlib
from types import SimpleNamespace

import torch
from tensordict.nn import NormalParamExtractor, TensorDictModule, TensorDictSequential
from torch import nn


def imported(library):
    names = ("collectors", "data", "envs", "modules", "objectives")
    parts = {name: importlib.import_module(f"{library}.{name}") for name in names}
    return SimpleNamespace(**parts, value=importlib.import_module(f"{library}.objectives.value"))


def make_env(rl, task, seed):
    def single():
        transforms = rl.envs.Compose(rl.envs.DoubleToFloat(), rl.envs.StepCounter(), rl.envs.RewardSum())
        return rl.envs.TransformedEnv(rl.envs.GymEnv(task.env), transforms)

    torch.manual_seed(seed)
    env = single() if task.envs == 1 else rl.envs.SerialEnv(task.envs, single)
    env.set_seed(seed)
    return env, env.observation_spec["observation"].shape[-1], env.action_spec_unbatched


def stochastic_actor(rl, task, inputs, spec, activation):
    def network(outputs):
        return rl.modules.MLP(inputs, outputs, num_cells=task.hidden, activation_class=activation)

    if isinstance(spec, rl.data.OneHot):
        body, keys = network(spec.shape[-1]), ["logits"]
        options = {"distribution_class": rl.modules.OneHotCategorical}
    else:
        body, keys = nn.Sequential(network(2 * spec.shape[-1]), NormalParamExtractor()), ["loc", "scale"]
        bounds = {"low": spec.space.low, "high": spec.space.high}
        options = {"distribution_class": rl.modules.TanhNormal, "distribution_kwargs": bounds}
    module = TensorDictModule(body, ["observation"], keys)
    return rl.modules.ProbabilisticActor(module, keys, spec=spec, return_log_prob=True, **options)


def descend(losses, optimizer, max_grad_norm):
    sum(value for key, value in losses.items() if key.startswith("loss")).backward()
    if max_grad_norm is not None:
        nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], max_grad_norm)
    optimizer.step()
    optimizer.zero_grad()


def ppo(library, task, seed):
    rl = imported(library)
    env, inputs, spec = make_env(rl, task, seed)
    actor = stochastic_actor(rl, task, inputs, spec, nn.Tanh)
    critic = rl.modules.ValueOperator(rl.modules.MLP(inputs, 1, num_cells=task.hidden))
    advantage = rl.value.GAE(gamma=task.gamma, lmbda=task.lmbda, value_network=critic)
    loss = rl.objectives.ClipPPOLoss(
        actor,
        critic,
        entropy_bonus=task.entropy_coeff > 0,
        entropy_coeff=task.entropy_coeff,
        critic_coeff=0.5,
        loss_critic_type="l2",
        normalize_advantage=True,
    )
    optimizer = torch.optim.Adam(loss.parameters(), task.lr)
    frames = task.envs * task.steps_per_env
    storage, sampler = rl.data.LazyTensorStorage(frames), rl.data.SamplerWithoutReplacement()
    buffer = rl.data.TensorDictReplayBuffer(storage=storage, sampler=sampler, batch_size=task.batch_size)

    def learn():
        for number, batch in enumerate(rl.collectors.Collector(env, actor, frames_per_batch=frames), 1):
            with torch.no_grad():
                advantage(batch)
            buffer.extend(batch.reshape(-1))
            for _ in range(task.epochs):
                for minibatch in buffer:
                    descend(loss(minibatch), optimizer, task.max_grad_norm)
            yield number * frames

    return actor, learn()


def sac(library, task, seed):
    rl = imported(library)
    env, inputs, spec = make_env(rl, task, seed)
    actor = stochastic_actor(rl, task, inputs, spec, nn.ReLU)
    network = rl.modules.MLP(inputs + spec.shape[-1], 1, num_cells=task.hidden, activation_class=nn.ReLU)
    critic = rl.modules.ValueOperator(network, ["observation", "action"])
    loss = rl.objectives.SACLoss(actor, critic, loss_function="l2", alpha_init=task.alpha_init, action_spec=spec)
    return actor, replay(rl, task, env, actor, loss)


def dqn(library, task, seed):
    rl = imported(library)
    env, inputs, spec = make_env(rl, task, seed)
    network = rl.modules.MLP(inputs, spec.shape[-1], num_cells=task.hidden, activation_class=nn.ReLU)
    actor = rl.modules.QValueActor(network, spec=spec)
    greedy = rl.modules.EGreedyModule(env.action_spec, eps_end=task.eps_end, annealing_num_steps=task.eps_steps)
    loss = rl.objectives.DQNLoss(actor, action_space="one_hot")
    return actor, replay(rl, task, env, TensorDictSequential(actor, greedy), loss, greedy.step)


def replay(rl, task, env, policy, loss, collected=None):
    loss.make_value_estimator(gamma=task.gamma)
    optimizer, updater = torch.optim.Adam(loss.parameters(), task.lr), rl.objectives.SoftUpdate(loss, tau=task.tau)
    buffer = rl.data.TensorDictReplayBuffer(storage=rl.data.LazyTensorStorage(200_000), batch_size=task.batch_size)
    frames, steps, updates = task.envs * task.steps_per_env, 0, 0
    for batch in rl.collectors.Collector(env, policy, frames_per_batch=frames, init_random_frames=task.random_steps):
        buffer.extend(batch.reshape(-1))
        steps += frames
        if collected is not None:
            collected(frames)
        while updates < (steps - task.random_steps) * task.updates_per_step:
            descend(loss(buffer.sample()), optimizer, task.max_grad_norm)
            updater.step()
            updates += 1
        yield steps


def recipe(task, seed, **more):
    """rlcore's recipe, without its evaluations, logs and checkpoints. DQN's target is plain, as every peer's is."""
    from rlcore.recipes._run import catalog, envs

    found = catalog.find(task.algorithm)
    given = dataclasses.asdict(task) | {"seed": seed, "double": False} | more
    settings = found.settings(**{name: given[name] for name in found.settings.__struct_fields__ if name in given})
    torch.manual_seed(seed)
    learner = found.recipe(envs.make_env(task.env), settings)
    batches = learner.run(envs.batch_of(task.env, task.envs, seed, None))
    return learner.policy, (learner.steps for _ in batches)
