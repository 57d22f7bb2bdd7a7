"""The logger that writes plain files."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from tensordict import MemoryMappedTensor

from ..._errors import import_extra
from .common import Folder, Logger, file_under

__all__ = ["CSVLogger"]

_VIDEO_FORMATS = ("pt", "memmap", "mp4")


class CSVLogger(Logger):
    """Writes under `log_dir/exp_name`: `scalars/NAME.csv`, `videos/NAME_STEP.FORMAT` and `texts/hparamsN.txt`.

    Without a `step`, the entries under each name are numbered from 0. Each is in its file when the call returns.

    Args:
        log_dir: By default, "csv_logs".
        video_format: "pt" for `torch.save`, "memmap" for a `MemoryMappedTensor`, or "mp4", which needs `rlcore[video]`.
    """

    def __init__(
        self,
        exp_name: str,
        log_dir: Folder | None = None,
        video_format: str = "pt",
        video_fps: int = 30,
        **options: Any,
    ) -> None:
        if video_format not in _VIDEO_FORMATS:
            raise ValueError(f"video_format is {video_format!r}. Choose from: {', '.join(_VIDEO_FORMATS)}.")
        self.video_format, self.video_fps = video_format, video_fps
        self._counts: Counter[tuple[str, str]] = Counter()
        super().__init__(exp_name, "csv_logs" if log_dir is None else log_dir, **options)

    def _create_experiment(self) -> Path:
        folder = Path(self.log_dir, self.exp_name).absolute()
        for kind in ("scalars", "videos", "texts"):
            (folder / kind).mkdir(parents=True, exist_ok=True)
        return folder

    def _step(self, kind: str, name: str, step: int | None) -> int:
        count = self._counts[kind, name]
        if step is None or kind == "scalars":
            self._counts[kind, name] += 1
        return count if step is None else int(step)

    def log_scalar(self, name: str, value: float, step: int | None = None) -> None:
        path, number = file_under(self.experiment / "scalars", f"{name}.csv"), float(value)
        with path.open("a", encoding="utf-8") as file:
            file.write(f"{self._step('scalars', name, step)},{number}\n")

    def log_video(self, name: str, video: torch.Tensor, step: int | None = None, **kwargs: Any) -> None:
        if video.ndim != 5 or video.shape[2] not in (1, 3):
            raise ValueError(f"The video has shape {tuple(video.shape)}. Give it [1, time, 1 or 3, height, width].")
        path = file_under(self.experiment / "videos", f"{name}_{self._step('videos', name, step)}.{self.video_format}")
        if self.video_format == "pt":
            torch.save(video, path)
        elif self.video_format == "memmap":
            MemoryMappedTensor.from_tensor(video.cpu(), filename=str(path), existsok=True)
        else:
            frames = video.flatten(0, 1).expand(-1, 3, -1, -1).movedim(1, -1).to(torch.uint8).numpy(force=True)
            import_extra("imageio_ffmpeg", "video")
            write = import_extra("imageio.v3", "video").imwrite
            write(path, frames, plugin="FFMPEG", fps=kwargs.get("fps", self.video_fps), macro_block_size=2)

    def log_hparams(self, cfg: Mapping[str, Any]) -> None:
        path = file_under(self.experiment / "texts", f"hparams{self._step('texts', 'hparams', None)}.txt")
        path.write_text("\n".join(f"{name}: {value}" for name, value in sorted(cfg.items())), encoding="utf-8")

    def log_histogram(self, name: str, data: Any, **kwargs: Any) -> None:
        raise NotImplementedError("CSVLogger has no histograms. Use TensorboardLogger, or log some quantiles.")

    def print_log_dir(self) -> None:
        print(*sorted(path for path in self.experiment.rglob("*") if path.is_file()), sep="\n")
