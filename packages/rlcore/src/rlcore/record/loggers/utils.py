"""Naming a run, and choosing its logger."""

import uuid
from datetime import datetime
from typing import Any

from ..._errors import refuse
from .common import Logger
from .csv import CSVLogger
from .tensorboard import TensorboardLogger
from .wandb import WandbLogger

__all__ = ["generate_exp_name", "get_logger"]


def generate_exp_name(model_name: str, experiment_name: str) -> str:
    """The two names, a random part, and the time."""
    return f"{model_name}_{experiment_name}_{uuid.uuid4().hex[:8]}_{datetime.now():%y_%m_%d-%H_%M_%S}"


def get_logger(
    logger_type: str | None, logger_name: str, experiment_name: str, *, state_dict: None = None, **kwargs: Any
) -> Logger | None:
    """A "csv", "tensorboard" or "wandb" logger that writes in the folder `logger_name`; or without a type, None."""
    refuse("get_logger", state_dict=state_dict)
    options = {name: value for name, value in kwargs.items() if not name.endswith("_kwargs")}  # Those are for others.
    if not logger_type:
        return None
    if logger_type == "csv":
        return CSVLogger(experiment_name, logger_name, video_format="mp4", **options)
    if logger_type == "tensorboard":
        return TensorboardLogger(experiment_name, logger_name, **options)
    if logger_type == "wandb":
        return WandbLogger(experiment_name, log_dir=logger_name, **options, **kwargs.get("wandb_kwargs", {}))
    raise NotImplementedError(f'rlcore has no {logger_type!r} logger. Use "csv", "tensorboard" or "wandb".')
