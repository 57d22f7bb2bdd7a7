"""Saved replay buffers: the data of an offline recipe, and the memory of an off-policy one that resumes."""

import json
import math
import zipfile
import zlib
from pathlib import Path

import torch
from tensordict import TensorDict, TensorDictBase

from ...data import LazyTensorStorage, PrioritizedSampler, ReplayBuffer
from ...data.replay_buffers._checkpoint import FILE
from ...envs import EnvBase
from ..base import EPISODE_RETURN, TRANSITION
from ..networks import widths
from .checkpoint import Source
from .errors import TrainingError


def read(folder: Path, env: EnvBase) -> tuple[TensorDictBase, Source]:
    """The transitions in a folder that `dumps` wrote, whatever the size of its buffer, and their description."""
    folder = folder.parent if folder.name == FILE and folder.is_file() else folder
    if not (folder / FILE).is_file():
        raise TrainingError(
            f"There is no {FILE} in {folder}. Give the folder of an off-policy run, or one that dumps() wrote."
        )
    try:
        with zipfile.ZipFile(folder / FILE) as archive:
            manifest = json.loads(archive.read("manifest.json"))
            checksum = zlib.crc32(str([member.CRC for member in archive.infolist()]).encode())
        size = manifest["capacity"] * math.prod(manifest["lanes"])
        buffer = ReplayBuffer(
            storage=LazyTensorStorage(size, ndim=manifest["ndim"]),
            sampler=PrioritizedSampler(size, 1.0, 1.0) if "priorities" in manifest["sampler"] else None,
        )
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise TrainingError(f"{folder / FILE} is damaged ({error}). Restore a copy, or save it again.") from error
    load_into(buffer, folder)
    if not len(buffer) or not isinstance(rows := buffer[:], TensorDictBase):
        raise TrainingError(f"The buffer in {folder} holds no TensorDicts. Fill one with a collector's batches.")
    checked = transitions(rows, env, folder)
    returns = rows.get(EPISODE_RETURN, None)
    ends = checked["next", "done"].cpu().flatten()
    mean = float(returns.flatten()[ends].mean()) if returns is not None and ends.any() else None
    return checked, Source(str(folder.resolve()), checksum, len(checked), mean)


def load_into(buffer: ReplayBuffer, folder: Path) -> None:
    try:
        buffer.loads(folder)
    except (OSError, ValueError) as error:
        raise TrainingError(str(error)) from error


def transitions(rows: TensorDictBase, env: EnvBase, folder: Path) -> TensorDictBase:
    """What the losses read of `rows`, in one dimension, once it is known to fit `env`."""
    observation, action = widths(env)
    checked = TensorDict(batch_size=[rows.numel()])
    for key in TRANSITION:
        name = key if isinstance(key, str) else key[-1]
        width, value = {"observation": observation, "action": action}.get(name, 1), rows.get(key, None)
        problem = None
        if not isinstance(value, torch.Tensor):
            problem = f"has no {key!r}"
        elif value.shape[rows.ndim :] != (width,):
            problem = f"has {key!r} of shape {tuple(value.shape[rows.ndim :])}, where this env's is ({width},)"
        elif not value.isfinite().all():
            problem = f"has a NaN or an infinity in {key!r}"
        elif name == "action" and ((value - env.action_spec.project(value).float()).abs() > 1e-4).any():
            problem = f"has actions outside this env's {env.action_spec}"
        if problem:
            raise TrainingError(f"The buffer in {folder} {problem}. Give one that was collected in this env.")
        checked[key] = value.reshape(-1, width).to(torch.bool if name in ("done", "terminated") else torch.float32)
    return checked
