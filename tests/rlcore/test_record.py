import time

import pytest
import torch
from tensordict import TensorDict

from rlcore._utils import timeit
from rlcore.envs import GymWrapper
from rlcore.record import CSVLogger, VideoRecorder
from rlcore.record.loggers import get_logger

from .support import Toy


def test_scalars_are_appended_to_their_files(tmp_path):
    logger = get_logger("csv", tmp_path, "run")
    logger.log_scalar("train/loss", 1)
    logger.log_metrics({"train/loss": torch.tensor(0.5)}, step=7)
    assert (tmp_path / "run/scalars/train/loss.csv").read_text() == "0,1.0\n7,0.5\n"


def test_a_name_cannot_lead_out_of_the_folder(tmp_path):
    with pytest.raises(ValueError, match="lead out"):
        CSVLogger("run", tmp_path).log_scalar("../../loss", 1)


def test_a_recorder_logs_the_frames_that_it_kept(tmp_path):
    recorder = VideoRecorder(CSVLogger("run", tmp_path), "play")
    GymWrapper(Toy(render_mode="rgb_array", end_chance=0), from_pixels=True).append_transform(recorder).rollout(5)
    recorder.dump()
    video = torch.load(tmp_path / "run/videos/play_0.pt")
    assert video.shape == (1, 3, 3, 4, 5)
    assert video[0, :, 0, 0, 0].tolist() == [1, 3, 5]


def test_a_video_is_encoded(tmp_path):
    pytest.importorskip("imageio_ffmpeg")
    CSVLogger("run", tmp_path, "mp4").log_video("play", torch.zeros(1, 4, 3, 16, 16, dtype=torch.uint8))
    assert (tmp_path / "run/videos/play_0.mp4").read_bytes()[4:8] == b"ftyp"


def test_tensorboard_reads_what_was_logged(tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    logger = get_logger("tensorboard", tmp_path, "run")
    logger.log_scalar("loss", 0.5, step=3)
    logger.close()
    (event,) = events.EventAccumulator(str(tmp_path / "run")).Reload().Scalars("loss")
    assert (event.step, event.value) == (3, 0.5)


@pytest.mark.slow
def test_wandb_counts_the_steps_of_each_group(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path))
    wandb = pytest.importorskip("wandb")
    settings = {"x_disable_stats": True, "x_disable_meta": True, "x_disable_machine_info": True}
    logger = get_logger("wandb", tmp_path, "run", wandb_kwargs={"offline": True, "settings": settings})
    try:
        logger.log_scalar("train/loss", 1.0, step=7)
        logger.log_metrics({"train/loss": 0.5, "eval/return": 3})
        summary = {name: logger.experiment.summary[name] for name in ("train/loss", "train/step", "eval/step")}
    finally:
        logger.close()
        wandb.teardown()
    assert summary == {"train/loss": 0.5, "train/step": 8, "eval/step": 0}


def test_times_add_up_under_a_name(monkeypatch):
    monkeypatch.setattr(timeit, "_totals", {})
    with monkeypatch.context() as patch:
        patch.setattr(time, "perf_counter", iter([0, 1, 10, 13]).__next__)
        for _ in range(2):
            with timeit("step"):
                pass
    assert (timeit.todict(), timeit.todict(percall=False, prefix="time")) == ({"step": 2}, {"time/step": 4})


def test_a_figure_that_is_not_there_yet_is_passed_over(tmp_path):
    CSVLogger("run", tmp_path).log_metrics({"speed": None, "loss": 1}, step=3)
    assert [path.name for path in tmp_path.rglob("*.csv")] == ["loss.csv"]


def test_a_view_puts_its_prefix_before_each_name(tmp_path):
    view = CSVLogger("run", tmp_path).with_prefix("train/").with_prefix("critic")
    view.log_scalar("loss", 1)
    assert view.log_metrics({"loss": 2}) == {"train/critic/loss": 2}
    assert (tmp_path / "run/scalars/train/critic/loss.csv").read_text() == "0,1.0\n1,2.0\n"


@pytest.mark.slow
def test_frames_become_an_animation(monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    pytest.importorskip("matplotlib")
    recorder = VideoRecorder(None, None)
    recorder(TensorDict(pixels=torch.zeros(3, 4, 5, 3, dtype=torch.uint8)))
    assert recorder.to_animation(clear=True).to_jshtml().count("data:image/png") == 3
    assert recorder.obs == []
