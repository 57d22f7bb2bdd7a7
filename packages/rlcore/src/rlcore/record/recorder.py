"""A transform that keeps an env's frames, and hands them to a logger as a video."""

import math
from typing import Any

import torch
from tensordict import TensorDictBase

from .._errors import import_extra
from ..envs.transforms._base import Keys, UniformTransform
from .loggers import Logger

__all__ = ["VideoRecorder"]


class VideoRecorder(UniformTransform):
    """Keeps the frames of `in_keys`, or of "pixels", until `dump`. Floating-point frames run from 0 to 1.

    Args:
        tag: The video's name in the logger.
        skip: Keep one frame in this many. By default 2 in a single env, and otherwise 1.
        center_crop: Keep a square of this size from the middle.
        make_grid: Show the frames of a batch side by side, instead of in turn. That is the default in an env.
        max_frames: Drop new frames while this many are waiting.
        dump_on_done: Call `dump` whenever a step ends the episode, in every env of a batch.
        **kwargs: For the logger's `log_video`, as is `fps`.
    """

    def __init__(
        self,
        logger: Logger | None,
        tag: str | None,
        in_keys: Keys = None,
        skip: int | None = None,
        center_crop: int | None = None,
        make_grid: bool | None = None,
        out_keys: Keys = None,
        fps: int | None = None,
        max_frames: int | None = None,
        dump_on_done: bool = False,
        **kwargs: Any,
    ) -> None:
        in_keys = ["pixels"] if in_keys is None else in_keys
        super().__init__(in_keys, in_keys if out_keys is None else out_keys)
        if any(value is not None and value < 1 for value in (skip, center_crop, max_frames)):
            raise ValueError(f"VideoRecorder got {skip=}, {center_crop=} and {max_frames=}. Give 1 or more.")
        self.logger, self.tag, self.skip, self.center_crop, self.make_grid = logger, tag, skip, center_crop, make_grid
        self.max_frames, self.dump_on_done = max_frames, dump_on_done
        self.video_kwargs = kwargs if fps is None else {**kwargs, "fps": fps}
        self.obs: list[torch.Tensor] = []
        self.count = self.iter = 0

    def _apply_transform(self, obs: torch.Tensor) -> torch.Tensor:
        parent = self.parent
        self.count += 1
        skip = self.skip or (2 if parent is not None and not parent.batch_size else 1)
        room = None if self.max_frames is None else self.max_frames - len(self.obs)
        if self.count % skip == 0 and room != 0:
            frames = self._frames(obs)
            is_grid = parent is not None if self.make_grid is None else self.make_grid
            self.obs += [_grid(frames)] if is_grid else frames[:room].unbind()
        return obs

    def _frames(self, images: torch.Tensor) -> torch.Tensor:
        """A copy on the CPU, as bytes of shape `[count, 3, height, width]`."""
        if images.ndim == 2:
            images = images[None]
        elif images.ndim > 2 and images.shape[-1] in (1, 3):
            images = images.movedim(-1, -3)
        if images.ndim < 3 or images.shape[-3] not in (1, 3):
            raise ValueError(f"VideoRecorder got shape {tuple(images.shape)}. Give it images with 1 or 3 channels.")
        frames = images.detach().reshape(-1, *images.shape[-3:]).expand(-1, 3, -1, -1)
        if size := self.center_crop:
            top, left = (max(round((length - size) / 2), 0) for length in frames.shape[-2:])
            frames = frames[..., top : top + size, left : left + size]
        if frames.is_floating_point() and frames.max() <= 1:
            frames = frames * 255
        return frames.clamp(0, 255).to("cpu", torch.uint8)

    def _step(self, tensordict: TensorDictBase, next_tensordict: TensorDictBase) -> TensorDictBase:
        next_tensordict = self._call(next_tensordict)
        if self.dump_on_done and next_tensordict["done"].all():
            self.dump()
        return next_tensordict

    def dump(self, suffix: str | None = None, step: int | None = None) -> None:  # type: ignore[override]
        """Log the frames so far under the tag, or under `tag_suffix`, and start a new video."""
        if self.obs and self.logger is not None:
            name = self.tag if suffix is None else f"{self.tag}_{suffix}"
            video = torch.stack(self.obs)[None]
            self.logger.log_video(
                name=str(name), video=video, step=self.iter if step is None else step, **self.video_kwargs
            )
        self.iter += 1
        self.obs, self.count = [], 0

    def to_animation(
        self, *, title: str | None = None, interval: int = 50, repeat_delay: int = 1000, clear: bool = False
    ) -> Any:
        """The frames so far as a Matplotlib animation, for a notebook. The times are in milliseconds."""
        if not self.obs:
            raise RuntimeError("VideoRecorder has no frames to show. Step its env first.")
        figure, axes = import_extra("matplotlib.pyplot", "video").subplots()
        axes.set_axis_off()
        axes.set_title(title or "")
        images = [[axes.imshow(frame.movedim(0, -1).numpy(), animated=True)] for frame in self.obs]
        if clear:
            self.obs.clear()
            self.count = 0
        animate = import_extra("matplotlib.animation", "video").ArtistAnimation
        return animate(figure, images, interval=interval, repeat_delay=repeat_delay, blit=True)

    def clone(self) -> "VideoRecorder":
        twin = super().clone()
        twin.obs = list(self.obs)
        return twin


def _grid(frames: torch.Tensor) -> torch.Tensor:
    """The frames as one, in rows that make it about square."""
    count, channels, height, width = frames.shape
    columns = math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    padded = torch.cat([frames, frames.new_zeros(rows * columns - count, channels, height, width)])
    tiles = padded.reshape(rows, columns, channels, height, width)
    return tiles.permute(2, 0, 3, 1, 4).reshape(channels, rows * height, columns * width)
