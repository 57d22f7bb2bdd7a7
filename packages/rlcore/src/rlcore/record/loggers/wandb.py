"""The logger for Weights & Biases."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from ..._errors import import_extra, refuse
from .common import Folder, Logger, Metrics, as_numbers

__all__ = ["WandbLogger"]


class WandbLogger(Logger):
    """Logs to the run that `wandb.init` starts from `kwargs`, which is kept as `experiment`.

    Each group of names counts its own steps: "train/loss" is plotted against "train/step". With
    `override_global_step`, a call's `step` is wandb's own instead.

    Args:
        offline: Write only to `save_dir`, or to `log_dir`.
        log_env_packages: Makes no difference, because wandb records the installed packages itself.
    """

    def __init__(
        self,
        exp_name: str,
        offline: bool = False,
        save_dir: Folder | None = None,
        id: str | None = None,
        project: str | None = None,
        base_url: str | None = None,
        *,
        video_fps: int = 32,
        log_env_packages: bool = True,
        log_dir: Folder | None = None,
        **kwargs: Any,
    ) -> None:
        refuse("WandbLogger", **{"base_url (set WANDB_BASE_URL)": base_url})
        if save_dir and log_dir:
            raise ValueError("WandbLogger got both save_dir and log_dir, which mean the same. Pass one.")
        folder = save_dir or log_dir
        self.video_fps = video_fps
        self._options = {"name": exp_name, "dir": folder, "id": id, "project": project, "resume": "allow", **kwargs}
        if offline:
            self._options["mode"] = "offline"
        self._steps: dict[str, int] = {}
        self._defined: set[str] = set()
        super().__init__(exp_name, folder)

    def _create_experiment(self) -> Any:
        if self.log_dir:
            Path(self.log_dir).mkdir(parents=True, exist_ok=True)
        return import_extra("wandb", "wandb").init(**self._options)

    def _log(self, entries: dict[str, Any], step: int | None, override_global_step: bool, **options: Any) -> None:
        if override_global_step:
            self.experiment.log(entries, step=step, **options)
            return
        steps = {}
        for name in entries:
            counter = name[: name.rfind("/") + 1] + "step"
            following = self._steps.get(counter, -1) + 1
            steps[counter] = entries.get(counter, following if step is None else step)
            if name != counter and name not in self._defined:
                self.experiment.define_metric(name, step_metric=counter)
                self._defined.add(name)
        self._steps |= {counter: max(value, self._steps.get(counter, -1)) for counter, value in steps.items()}
        self.experiment.log(entries | steps, **options)

    def log_scalar(
        self,
        name: str,
        value: float,
        step: int | None = None,
        commit: bool = True,
        *,
        override_global_step: bool = False,
    ) -> None:
        self._log({name: value}, step, override_global_step, commit=commit)

    def log_metrics(
        self, metrics: Metrics, step: int | None = None, *, keys_sep: str = "/", override_global_step: bool = False
    ) -> dict[str, Any]:
        plain = as_numbers(metrics, keys_sep)
        self._log(plain, step, override_global_step)
        return plain

    def log_video(self, name: str, video: torch.Tensor, **kwargs: Any) -> None:  # type: ignore[override]
        """Takes `step`, `fps` and `format`. wandb needs moviepy for this."""
        options = {"fps": kwargs.pop("fps", self.video_fps), "format": kwargs.pop("format", "mp4")}
        clip = import_extra("wandb", "wandb").Video(video.numpy(force=True), **options)
        self._log({name: clip}, kwargs.pop("step", None), kwargs.pop("override_global_step", False), **kwargs)

    def log_histogram(self, name: str, data: Any, **kwargs: Any) -> None:
        """Takes `step` and `bins`."""
        values = torch.as_tensor(data).numpy(force=True)
        histogram = import_extra("wandb", "wandb").Histogram(values, num_bins=kwargs.pop("bins", 64))
        self._log({name: histogram}, kwargs.pop("step", None), kwargs.pop("override_global_step", False), **kwargs)

    def log_str(self, name: str, value: str, step: int | None = None, *, override_global_step: bool = False) -> None:
        self._log({name: value}, step, override_global_step)

    def log_hparams(self, cfg: Mapping[str, Any]) -> None:
        self.experiment.config.update(_plain(cfg), allow_val_change=True)

    def close(self, timeout: float | None = None) -> None:
        self.experiment.finish()


def _plain(value: Any) -> Any:
    """Settings as dicts, whatever mappings held them, such as Hydra's."""
    return {name: _plain(inner) for name, inner in value.items()} if isinstance(value, Mapping) else value
