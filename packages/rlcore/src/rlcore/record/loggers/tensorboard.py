"""The logger that writes TensorBoard's events."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from ..._errors import import_extra
from .common import Folder, Logger

__all__ = ["TensorboardLogger"]


class TensorboardLogger(Logger):
    """Writes under `log_dir/exp_name`. `experiment` is torch's `SummaryWriter`, which needs moviepy for videos."""

    def __init__(self, exp_name: str, log_dir: Folder = "tb_logs", **options: Any) -> None:
        super().__init__(exp_name, log_dir, **options)

    def _create_experiment(self) -> Any:
        import_extra("tensorboard", "tensorboard")
        from torch.utils.tensorboard import SummaryWriter

        return SummaryWriter(str(Path(self.log_dir, self.exp_name)))

    def log_scalar(self, name: str, value: float, step: int | None = None) -> None:
        self.experiment.add_scalar(name, value, global_step=step)

    def log_video(self, name: str, video: torch.Tensor, step: int | None = None, **kwargs: Any) -> None:
        self.experiment.add_video(name, video, global_step=step, **kwargs)

    def log_hparams(self, cfg: Mapping[str, Any]) -> None:
        self.experiment.add_text("hparams", "\n\t".join(f"{name}: {value}" for name, value in sorted(cfg.items())))

    def log_histogram(self, name: str, data: Any, **kwargs: Any) -> None:
        """Takes `step` and `bins`."""
        step, bins = kwargs.pop("step", None), kwargs.pop("bins", "tensorflow")
        self.experiment.add_histogram(name, torch.as_tensor(data), global_step=step, bins=bins, **kwargs)

    def flush(self, timeout: float | None = None) -> None:
        self.experiment.flush()

    def close(self, timeout: float | None = None) -> None:
        self.experiment.close()
