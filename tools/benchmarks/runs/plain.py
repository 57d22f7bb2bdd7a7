"""PPO, SAC and DQN in torch and Gymnasium alone: what a library has to beat to be worth its convenience."""

import copy
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import gymnasium
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from packages.rlbench.benchmarks.training_tasks import Task

from .training import Training

#: Observations, actions, rewards, next observations, and whether each step terminated or ended an episode.
Steps = list[Tensor]


class Envs:
    """Policies act from -1 to 1, or by index."""

    def __init__(self, task: Task, seed: int) -> None:
        torch.manual_seed(seed)
        self._envs = [gymnasium.make(task.env, disable_env_checker=True) for _ in range(task.envs)]
        self._seen = [env.reset(seed=seed + 1000 * number)[0] for number, env in enumerate(self._envs)]
        self._space: Any = self._envs[0].action_space
        self.is_discrete = isinstance(self._space, gymnasium.spaces.Discrete)
        self.inputs = len(self._seen[0])
        self.outputs = gymnasium.spaces.flatdim(self._space)

    def commands(self, actions: Tensor) -> Any:
        return actions.numpy() if self.is_discrete else actions.clamp(-1, 1).numpy() * self._space.high

    @torch.no_grad()
    def run(self, act: Callable[[Tensor], Tensor], count: int) -> Steps:
        """Each result is `[count * envs, ...]`, by time and then by env."""
        rows = []
        for _ in range(count):
            actions = act(torch.from_numpy(np.array(self._seen, np.float32)))
            for number, (action, command) in enumerate(zip(actions.numpy(), self.commands(actions), strict=True)):
                after, reward, terminated, truncated, _ = self._envs[number].step(command)
                rows.append((self._seen[number], action, reward, after, terminated, terminated or truncated))
                self._seen[number] = self._envs[number].reset()[0] if terminated or truncated else after
        return [torch.from_numpy(np.array(column, np.float32)) for column in zip(*rows, strict=True)]

    def greedy(self, best: Callable[[Tensor], Tensor]) -> Callable[[Any], Any]:
        return torch.no_grad()(lambda seen: self.commands(best(torch.tensor(seen, dtype=torch.float32))))


def mlp(inputs: int, task: Task, outputs: int, activation: type[nn.Module]) -> nn.Sequential:
    widths = itertools.pairwise((inputs, *task.hidden, outputs))
    return nn.Sequential(*[layer for pair in widths for layer in (nn.Linear(*pair), activation())][:-1])


def descend(loss: Tensor, optimizer: torch.optim.Optimizer, task: Task) -> None:
    loss.backward()  # type: ignore[no-untyped-call]
    if task.max_grad_norm is not None:
        nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], task.max_grad_norm)
    optimizer.step()
    optimizer.zero_grad()


def ppo(task: Task, seed: int) -> Training:
    envs = Envs(task, seed)
    actor, critic = mlp(envs.inputs, task, envs.outputs, nn.Tanh), mlp(envs.inputs, task, 1, nn.Tanh)
    log_scale = nn.Parameter(torch.zeros(envs.outputs))
    optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters(), log_scale], task.lr)

    def policy(seen: Tensor) -> Any:
        if envs.is_discrete:
            return torch.distributions.Categorical(logits=actor(seen), validate_args=False)
        normal = torch.distributions.Normal(actor(seen), log_scale.exp(), validate_args=False)
        return torch.distributions.Independent(normal, 1, validate_args=False)

    def learn() -> Iterator[int]:
        for number in itertools.count(1):
            seen, action, reward, after, terminated, done = envs.run(lambda x: policy(x).sample(), task.steps_per_env)
            with torch.no_grad():
                old_log_prob, value = policy(seen).log_prob(action), critic(seen)[:, 0]
                advantage = reward + task.gamma * (1 - terminated) * critic(after)[:, 0] - value
                by_time, decay = advantage.numpy().reshape(-1, task.envs), (1 - done).numpy().reshape(-1, task.envs)
                for time in reversed(range(task.steps_per_env - 1)):
                    by_time[time] += task.gamma * task.lmbda * decay[time] * by_time[time + 1]
                target = advantage + value
            for _ in range(task.epochs):
                for rows in torch.randperm(len(seen)).split(task.batch_size):  # type: ignore[no-untyped-call]
                    distribution, gain = policy(seen[rows]), advantage[rows]
                    gain = (gain - gain.mean()) / (gain.std() + 1e-8)
                    ratio = (distribution.log_prob(action[rows]) - old_log_prob[rows]).exp()
                    loss = -torch.min(ratio * gain, ratio.clamp(0.8, 1.2) * gain).mean()
                    loss = loss + 0.5 * functional.mse_loss(critic(seen[rows])[:, 0], target[rows])
                    if task.entropy_coeff:
                        loss = loss - task.entropy_coeff * distribution.entropy().mean()
                    descend(loss, optimizer, task)
            yield number * len(seen)

    return envs.greedy(lambda seen: policy(seen).mode), learn()


def sac(task: Task, seed: int) -> Training:
    envs = Envs(task, seed)
    actor = mlp(envs.inputs, task, 2 * envs.outputs, nn.ReLU)
    critics = nn.ModuleList(mlp(envs.inputs + envs.outputs, task, 1, nn.ReLU) for _ in range(2))
    targets, log_alpha = copy.deepcopy(critics), nn.Parameter(torch.tensor(math.log(task.alpha_init)))
    of_critics = torch.optim.Adam(critics.parameters(), task.lr)
    of_actor = torch.optim.Adam([*actor.parameters(), log_alpha], task.lr)

    def draw(seen: Tensor) -> tuple[Tensor, Tensor]:
        loc, log_scale = actor(seen).chunk(2, -1)
        log_scale, noise = log_scale.clamp(-20, 2), torch.randn_like(loc)
        action = (loc + noise * log_scale.exp()).tanh()
        log_prob = -noise.square() / 2 - log_scale - math.log(2 * math.pi) / 2 - (1 - action.square() + 1e-6).log()
        return action, log_prob.sum(-1)

    def values(networks: Iterable[nn.Module], seen: Tensor, action: Tensor) -> Tensor:
        both = torch.cat([seen, action], -1)
        return torch.cat([network(both) for network in networks], -1)

    def update(sample: Steps) -> None:
        seen, taken, reward, after, terminated, _ = sample
        with torch.no_grad():
            alpha, (action, log_prob) = log_alpha.exp(), draw(after)
            soft_value = values(targets, after, action).amin(-1) - alpha * log_prob
            target = reward + task.gamma * (1 - terminated) * soft_value
        descend((values(critics, seen, taken) - target[:, None]).square().mean(0).sum(), of_critics, task)
        critics.requires_grad_(False)
        action, log_prob = draw(seen)
        loss = alpha * log_prob - values(critics, seen, action).amin(-1)
        descend((loss - log_alpha * (log_prob.detach() - envs.outputs)).mean(), of_actor, task)
        critics.requires_grad_(True)
        follow(targets, critics, task)

    def explore(seen: Tensor, steps: int) -> Tensor:
        return draw(seen)[0] if steps >= task.random_steps else 2 * torch.rand(len(seen), envs.outputs) - 1

    return envs.greedy(lambda seen: actor(seen)[:, : envs.outputs].tanh()), replay(task, envs, explore, update)


def dqn(task: Task, seed: int) -> Training:
    envs = Envs(task, seed)
    network = mlp(envs.inputs, task, envs.outputs, nn.ReLU)
    target_network, optimizer = copy.deepcopy(network), torch.optim.Adam(network.parameters(), task.lr)

    def update(sample: Steps) -> None:
        seen, action, reward, after, terminated, _ = sample
        with torch.no_grad():
            target = reward + task.gamma * (1 - terminated) * target_network(after).amax(-1)
        descend(functional.mse_loss(network(seen).gather(1, action.long()[:, None])[:, 0], target), optimizer, task)
        follow(target_network, network, task)

    def explore(seen: Tensor, steps: int) -> Tensor:
        epsilon = max(task.eps_end, 1 - steps / task.eps_steps) if steps >= task.random_steps else 1
        at_random = torch.randint(envs.outputs, (len(seen),))
        return torch.where(torch.rand(len(seen)) < epsilon, at_random, network(seen).argmax(-1))

    return envs.greedy(lambda seen: network(seen).argmax(-1)), replay(task, envs, explore, update)


@torch.no_grad()
def follow(targets: nn.Module, networks: nn.Module, task: Task) -> None:
    for target, weight in zip(targets.parameters(), networks.parameters(), strict=True):
        target.lerp_(weight, task.tau)


def replay(
    task: Task, envs: Envs, explore: Callable[[Tensor, int], Tensor], update: Callable[[Steps], None]
) -> Iterator[int]:
    buffer: Steps = []
    size, steps, updates = 200_000, 0, 0
    while True:
        batch = envs.run(lambda seen: explore(seen, steps), task.steps_per_env)  # noqa: B023
        buffer = buffer or [torch.empty(size, *column.shape[1:]) for column in batch]
        for stored, column in zip(buffer, batch, strict=True):
            stored[steps % size :][: len(column)] = column
        steps += len(batch[0])
        while updates < (steps - task.random_steps) * task.updates_per_step:
            rows = torch.randint(min(steps, size), (task.batch_size,))
            update([stored[rows] for stored in buffer])
            updates += 1
        yield steps
