"""Each library's way to train on a task. A library is imported only when its turn comes, since that is timed."""

import importlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from packages.rlbench.benchmarks.training_tasks import Task

from .training import Greedy, Training

_LOOPS = "packages.rlbench.benchmarks.loops"


def recipe(task: Task, seed: int) -> Training:
    actor, batches = importlib.import_module(_LOOPS).recipe(task, seed)
    return _greedy(actor), batches


def users_loop(library: str, task: Task, seed: int) -> Training:
    actor, batches = getattr(importlib.import_module(_LOOPS), task.algorithm)(library, task, seed)
    return _greedy(actor), batches


def _greedy(actor: Any) -> Greedy:
    import torch
    from tensordict import TensorDict
    from tensordict.nn import InteractionType, set_interaction_type

    def act(observations: Any) -> Any:
        data = TensorDict({"observation": torch.tensor(observations, dtype=torch.float32)}, [len(observations)])
        with torch.no_grad(), set_interaction_type(InteractionType.DETERMINISTIC):
            action = actor(data)["action"]
        return (action if action.is_floating_point() else action.argmax(-1)).numpy()

    return act


def baselines(library: str, task: Task, seed: int) -> Training:
    """Stable-Baselines3, or SBX, which has its interface."""
    envs = importlib.import_module("stable_baselines3.common.env_util").make_vec_env(task.env, task.envs, seed=seed)
    algorithm = getattr(importlib.import_module(library), task.algorithm.upper())
    options = _baselines_options(task, is_sbx=library == "sbx")
    common = {"learning_rate": task.lr, "batch_size": task.batch_size, "gamma": task.gamma, "seed": seed}
    model = algorithm("MlpPolicy", envs, device="cpu", **common, **options)
    model.set_logger(importlib.import_module("stable_baselines3.common.logger").Logger(None, []))
    if task.algorithm == "dqn":  # Its own schedule would start again with each call of `learn`.
        model.exploration_schedule = lambda _: max(task.eps_end, 1 - model.num_timesteps / task.eps_steps)

    def learn() -> Iterator[int]:
        while True:
            model.learn(task.envs * task.steps_per_env, reset_num_timesteps=False, log_interval=None)
            yield model.num_timesteps

    return lambda observations: model.predict(observations, deterministic=True)[0], learn()


def _baselines_options(task: Task, is_sbx: bool) -> dict[str, Any]:
    network = {"net_arch": list(task.hidden)}
    if task.algorithm == "ppo":  # The activation is tanh by default.
        return {
            "n_steps": task.steps_per_env,
            "n_epochs": task.epochs,
            "gae_lambda": task.lmbda,
            "ent_coef": task.entropy_coeff,
            "max_grad_norm": task.max_grad_norm,
            "policy_kwargs": network,
        }
    updates = round(task.envs * task.steps_per_env * task.updates_per_step)
    options = {
        "buffer_size": 200_000,
        "learning_starts": task.random_steps,
        "train_freq": task.steps_per_env,
        "gradient_steps": updates,
        "policy_kwargs": network,
    }
    if task.algorithm == "sac":
        return options | {"tau": task.tau, "ent_coef": f"auto_{task.alpha_init}"}
    # Their DQN moves its target between batches, so there it goes as far as all of a batch's updates would take it.
    options |= {"tau": 1 - (1 - task.tau) ** updates, "target_update_interval": task.envs * task.steps_per_env}
    return options if is_sbx else options | {"max_grad_norm": float("inf")}


def plain_torch(task: Task, seed: int) -> Training:
    from . import plain

    training: Training = getattr(plain, task.algorithm)(task, seed)
    return training


CONTENDERS: dict[str, Callable[[Task, int], Training]] = {
    "recipe": recipe,
    "rlcore": partial(users_loop, "rlcore"),
    "torchrl": partial(users_loop, "torchrl"),
    "sb3": partial(baselines, "stable_baselines3"),
    "sbx": partial(baselines, "sbx"),
    "torch": plain_torch,
}
