"""Loggers for a training run's figures, and a transform that records videos."""

from .loggers import CSVLogger, TensorboardLogger, WandbLogger
from .recorder import VideoRecorder

__all__ = ["CSVLogger", "TensorboardLogger", "VideoRecorder", "WandbLogger"]
