"""Checking a request, and building its recipe, before anything is written."""

import math
import os
import re
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import torch

from ..._files import partial_files
from ...data import LazyTensorStorage, TensorDictReplayBuffer
from ...data._specs.base import Device
from ...envs import EnvBase
from ..base import Offline, OffPolicy, Recipe, Settings
from . import catalog, checkpoint, dataset, envs
from .checkpoint import Checkpoint
from .errors import TrainingError

LOCK = ".lock"
_MAY_CHANGE = ("steps", "eval_every", "final_episodes")
_PURPOSES = ("torch", "training", "evaluation", "final")


@dataclass(frozen=True)
class Plan:
    """A recipe that is ready to run, and the record of its run so far."""

    recipe: Recipe[Any]
    run: Checkpoint
    folder: Path
    device: torch.device | None


def seed_for(purpose: Literal["torch", "training", "evaluation", "final"], seed: int, steps: int = 0) -> int:
    """A seed unrelated to those of other purposes, runs and resumptions."""
    return int(np.random.SeedSequence([seed, _PURPOSES.index(purpose), steps]).generate_state(1)[0])


def default_folder(algorithm: str, env: str, overrides: Mapping[str, object]) -> Path:
    seed = catalog.settings_for(algorithm, overrides).seed
    name = re.sub(r"[^\w.-]+", "-", env)
    return Path("runs", f"{Path(algorithm).stem}-{name:.100}-seed{seed}")


def plan(
    algorithm: str,
    env_name: str,
    overrides: Mapping[str, object],
    *,
    folder: Path,
    resume: bool,
    data: Path | None,
    device: Device,
    target: float | None,
) -> Plan:
    settings, where = catalog.settings_for(algorithm, overrides), _usable(device)
    if target is not None and not math.isfinite(target):
        raise TrainingError(f"The target is {target}. Give a return to stop at, or leave it out.")
    if resume:
        run = checkpoint.load(folder)
        settings = _resumed_settings(
            run, algorithm, env_name, {key: getattr(settings, key) for key in overrides}, folder
        )
    else:
        require_unused(folder)
        run = Checkpoint(catalog.label(algorithm), env_name, {}, None)
    run.settings = msgspec.to_builtins(settings)

    with closing(envs.make_env(env_name, where)) as env:
        envs.require_batches(env_name)
        torch.manual_seed(seed_for("torch", settings.seed, run.steps))
        recipe = build(algorithm, env_name, env, settings)
        if isinstance(recipe, Offline):
            _give_data(recipe, run, env, data)
        elif data is not None:
            raise TrainingError(f"{algorithm} collects its own data. Leave --data out, or choose cql or iql.")
        if resume:
            _restore(recipe, run, env, folder)
    return Plan(recipe, run, folder, where)


def build(algorithm: str, env_name: str, env: EnvBase, settings: Settings) -> Recipe[Any]:
    recipe, actions = catalog.find(algorithm).recipe, envs.kind_of_actions(env_name, env)
    if actions not in recipe.actions:
        fitting = [name for name, other in catalog.ALGORITHMS.items() if actions in other.recipe.actions]
        raise TrainingError(
            f"{algorithm} needs {recipe.actions[0]} actions, and those of {env_name} are {actions}. "
            f"Choose from {', '.join(fitting)}."
        )
    try:
        return recipe(env, settings)
    except ValueError as error:
        raise TrainingError(f"{algorithm} cannot use these settings: {error}") from error


def require_unused(folder: Path) -> None:
    if (folder / checkpoint.FILE).exists():
        raise TrainingError(f"{folder} holds an earlier run. Continue it with --resume, or choose another with --out.")
    leftovers = (folder / LOCK, *partial_files(folder / checkpoint.FILE))
    if folder.exists() and (not folder.is_dir() or any(path not in leftovers for path in folder.iterdir())):
        raise TrainingError(f"{folder} exists, and is not an empty folder. Choose another with --out.")
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise TrainingError(f"{nearest} is not a folder that can be written to. Choose another with --out.")


def _usable(device: Device) -> torch.device | None:
    """The device, or None for the CPU, where envs are quickest without one."""
    try:
        probe = torch.ones(1, device=device)
        probe.item()
    except (AssertionError, ImportError, RuntimeError) as error:
        reason = str(error).splitlines()[0].split(". ")[0].rstrip(".")
        raise TrainingError(f"The device {device!r} cannot be used: {reason}. Choose another, such as cpu.") from error
    return None if probe.is_cpu else probe.device


def _resumed_settings(run: Checkpoint, algorithm: str, env: str, given: dict[str, object], folder: Path) -> Settings:
    if (run.algorithm, run.env) != (catalog.label(algorithm), env):
        raise TrainingError(
            f"{folder} holds a run of {run.algorithm} on {run.env}, not of {algorithm} on {env}. "
            "Name those, or start a new run with another --out."
        )
    saved = catalog.settings_for(algorithm, run.settings)
    for key, value in given.items():
        if key not in _MAY_CHANGE and value != getattr(saved, key):
            raise TrainingError(
                f"The run in {folder} has {key}={getattr(saved, key)}, not {value}. Only {', '.join(_MAY_CHANGE)} "
                "may change when it resumes. Leave the setting out, or start a new run with another --out."
            )
    return msgspec.structs.replace(saved, **given)


def _give_data(recipe: Offline[Any], run: Checkpoint, env: EnvBase, data: Path | None) -> None:
    if data is None and run.source is None:
        raise TrainingError(
            f"{run.algorithm} learns from a saved replay buffer. Pass --data with the folder of an off-policy run, "
            f"such as `train sac {run.env}` leaves."
        )
    rows, source = dataset.read(data or Path(run.source.folder if run.source else ""), env)
    if run.source is not None and source.checksum != run.source.checksum:
        raise TrainingError(
            f"The buffer in {source.folder} is not the one that this run began with. "
            "Pass that one with --data, or start a new run with another --out."
        )
    run.source = source
    storage = LazyTensorStorage(len(rows), device=recipe.device)
    recipe.buffer = TensorDictReplayBuffer(storage=storage, batch_size=recipe.settings.batch_size)
    recipe.buffer.extend(rows)


def _restore(recipe: Recipe[Any], run: Checkpoint, env: EnvBase, folder: Path) -> None:
    try:
        recipe.policy.load_state_dict(run.best_weights)  # Only to find a misfit now, and not at the end.
        recipe.parts.load_state_dict(run.weights)
        for optimizer, state in zip(recipe.optimizers, run.optimizers, strict=True):
            optimizer.load_state_dict(state)
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise checkpoint.damaged(folder, error) from error
    recipe.steps, recipe.updates = run.steps, run.updates
    if isinstance(recipe, OffPolicy) and run.steps:
        dataset.load_into(recipe.buffer, folder)
        # The buffer is saved first, so a kill may have left it ahead of the checkpoint, but never behind.
        if recipe.buffer.write_count < run.steps:
            raise TrainingError(
                f"The buffer in {folder} has seen {recipe.buffer.write_count} steps, and the checkpoint {run.steps}. "
                "Restore both from one copy, or start a new run."
            )
        dataset.transitions(recipe.buffer[:1], env, folder)
