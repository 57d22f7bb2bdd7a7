"""A run's checkpoint: one file of tensors and plain values, put in place by a rename."""

import pickle
import zipfile
import zlib
from pathlib import Path
from typing import Any

import msgspec
import torch

from ..._files import atomic_write
from .errors import TrainingError

FILE = "checkpoint.pt"
VERSION = 1


class Evaluation(msgspec.Struct, frozen=True):
    """The policy's returns after `steps`; the mean return of the training episodes since the last; the last losses."""

    steps: int
    seconds: float
    mean_return: float
    std_return: float
    train_return: float | None
    losses: dict[str, float]


class Source(msgspec.Struct, frozen=True):
    """The saved replay buffer that an offline run learns from."""

    folder: str
    checksum: int
    rows: int
    mean_return: float | None


class Checkpoint(msgspec.Struct):
    algorithm: str
    env: str
    settings: dict[str, Any]
    source: Source | None
    steps: int = 0
    updates: int = 0
    seconds: float = 0.0
    history: list[Evaluation] = []
    weights: dict[str, Any] = {}
    optimizers: list[dict[str, Any]] = []
    #: The policy's weights at the best evaluation.
    best_weights: dict[str, Any] = {}

    @property
    def best(self) -> Evaluation:
        """The evaluation with the highest return; of several, the latest."""
        return max(self.history, key=lambda evaluation: (evaluation.mean_return, evaluation.steps))


def save(checkpoint: Checkpoint, folder: Path) -> None:
    plain = {"history": msgspec.to_builtins(checkpoint.history), "source": msgspec.to_builtins(checkpoint.source)}
    with atomic_write(folder / FILE) as file:
        try:
            torch.save({"version": VERSION, **msgspec.structs.asdict(checkpoint), **plain}, file)
        except RuntimeError as error:  # How torch reports a write that failed.
            raise error.__context__ if isinstance(error.__context__, OSError) else OSError(str(error)) from None


def load(folder: Path) -> Checkpoint:
    path = folder / FILE
    if not path.is_file():
        raise TrainingError(f"There is no {FILE} in {folder}. Give the folder of an earlier run, or start a new one.")
    try:
        with zipfile.ZipFile(path) as archive:  # torch.load does not verify the checksums.
            if (member := archive.testzip()) is not None:
                raise ValueError(f"{member} fails its checksum")
        content = torch.load(path, map_location="cpu", weights_only=True)
        if not isinstance(content, dict) or type(content.get("version")) is not int:
            raise ValueError("it is not the checkpoint of a recipe")
        if content["version"] > VERSION:
            raise TrainingError(
                f"{path} has format {content['version']}, which is newer than {VERSION}. Upgrade rlcore."
            )
        checkpoint = msgspec.convert(content, Checkpoint)
        if not checkpoint.history:
            raise ValueError("it has no evaluation")
    except pickle.UnpicklingError as error:
        raise damaged(folder, "it holds more than tensors and plain values, so it was not unpickled") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise damaged(folder, error) from error
    return checkpoint


def damaged(folder: Path, reason: object) -> TrainingError:
    summary = " ".join(str(reason).split())
    return TrainingError(f"{folder / FILE} cannot be loaded: {summary:.300}. Restore a copy, or start a new run.")
