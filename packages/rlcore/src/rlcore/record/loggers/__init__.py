"""Loggers, which write a run's figures, videos and settings to files."""

from .common import Logger
from .csv import CSVLogger
from .tensorboard import TensorboardLogger
from .utils import generate_exp_name, get_logger
from .wandb import WandbLogger

__all__ = ["CSVLogger", "Logger", "TensorboardLogger", "WandbLogger", "generate_exp_name", "get_logger"]
