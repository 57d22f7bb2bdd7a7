"""The Python interface, which the command is a thin layer over."""

import os
import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import filelock
import torch
from tensordict.nn import TensorDictModuleBase

from ...data._specs.base import Device
from ...envs import EnvBase
from . import catalog, checkpoint, envs, logs, plan
from .errors import TrainingError
from .loop import Loop

Folder = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Result:
    """A finished run. `policy` is the best that was evaluated, as it stood after `best_steps`.

    `mean_return` and `std_return` are its own on `episodes` new episodes, which had no part in training or choosing it.
    `reached_target` is None without a target, and `data_return` is the mean return in an offline recipe's data.
    """

    algorithm: str
    env: str
    folder: Path
    settings: dict[str, Any]
    steps: int
    updates: int
    seconds: float
    best_steps: int
    episodes: int
    mean_return: float
    std_return: float
    reached_target: bool | None
    data_return: float | None
    policy: TensorDictModuleBase = field(repr=False)


def train(
    algorithm: str,
    env: str,
    *,
    out: Folder | None = None,
    resume: bool = False,
    data: Folder | None = None,
    device: Device = "cpu",
    target: float | None = None,
    tensorboard: bool | None = None,
    progress: bool = True,
    **settings: object,
) -> Result:
    """Train, as `python -m rlcore train` does. This seeds torch's global generator.

    Args:
        algorithm: A built-in recipe's name, or the path of your own recipe's `.py` file.
        out: The run's folder, which must be new or empty. By default, `runs/ALGORITHM-ENV-seedN`.
        resume: Continue the run in that folder instead.
        data: For cql and iql, the folder of a saved replay buffer.
        target: Stop once an evaluation's mean return is this high.
        tensorboard: Write TensorBoard events. By default, if it is installed.
        progress: Show a bar and the evaluations on stderr.
        **settings: Hyperparameters, such as `seed`, `steps` and `lr`.
    """
    folder = plan.default_folder(algorithm, env, settings) if out is None else Path(out)
    tensorboard, source = logs.wants_tensorboard(tensorboard), None if data is None else Path(data)

    def prepare() -> plan.Plan:
        return plan.plan(
            algorithm, env, settings, folder=folder, resume=resume, data=source, device=device, target=target
        )

    try:
        # A new run is checked before its folder is made. An old one is read only once nothing else can be writing it.
        ready = None if resume and (folder / checkpoint.FILE).is_file() else prepare()
        with _locked(folder):
            if not resume:
                plan.require_unused(folder)
            loop = Loop(ready or prepare(), target, tensorboard, progress)
            loop.finish()
    except OSError as error:
        raise TrainingError(
            f"The run in {folder} cannot go on: {error}. Any checkpoint there is whole. "
            "Mend that and pass --resume, or choose another --out."
        ) from error
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError | torch.OutOfMemoryError) and "can't allocate memory" not in str(error):
            raise
        raise TrainingError("Memory ran out. Start again with a smaller buffer_size, batch or hidden.") from error

    run, policy, episodes = loop.run, loop.recipe.policy, loop.settings.final_episodes
    policy.load_state_dict(run.best_weights)
    returns = envs.evaluate(env, policy, episodes, plan.seed_for("final", loop.settings.seed), loop.plan.device)
    return Result(
        algorithm=algorithm,
        env=env,
        folder=folder,
        settings=run.settings,
        steps=run.steps,
        updates=run.updates,
        seconds=run.seconds,
        best_steps=run.best.steps,
        episodes=episodes,
        mean_return=statistics.fmean(returns),
        std_return=statistics.pstdev(returns),
        reached_target=None if target is None else loop.has_reached_target,
        data_return=None if run.source is None else run.source.mean_return,
        policy=policy,
    )


def load_policy(folder: Folder, env: EnvBase, *, recipe: Folder | None = None) -> TensorDictModuleBase:
    """The best policy of the run in `folder`, on the device of `env`, which comes from `make_env`.

    If the run used a recipe of your own, `recipe` is its file. A checkpoint never decides which code runs.
    """
    run = checkpoint.load(Path(folder))
    if recipe is None and catalog.is_file(run.algorithm):
        raise TrainingError(f"The run in {folder} used the recipe {run.algorithm}. Pass that file as recipe.")
    algorithm = run.algorithm if recipe is None else os.fspath(recipe)
    policy = plan.build(algorithm, "this env", env, catalog.settings_for(algorithm, run.settings)).policy
    try:
        policy.load_state_dict(run.best_weights)
    except RuntimeError as error:
        raise TrainingError(f"The policy in {folder} does not fit this env. Pass make_env({run.env!r}).") from error
    return policy


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / plan.LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise TrainingError(f"Another process is training in {folder}. Stop it, or choose another --out.") from None
    with lock:
        yield
