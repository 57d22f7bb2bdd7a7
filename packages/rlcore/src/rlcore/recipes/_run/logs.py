"""A run's evaluations as a table, a picture and TensorBoard events. All three follow from its checkpoint."""

import csv
import importlib.util
import io
from pathlib import Path
from typing import Any

import msgspec

from ..._files import atomic_write
from .checkpoint import Checkpoint, Evaluation
from .errors import TrainingError

TABLE, PICTURE, EVENTS = "progress.csv", "curve.png", "tensorboard"


def _row(evaluation: Evaluation) -> dict[str, Any]:
    row = msgspec.structs.asdict(evaluation)
    del row["losses"]
    return row | evaluation.losses


def write_table(run: Checkpoint, folder: Path) -> None:
    rows, text = [_row(evaluation) for evaluation in run.history], io.StringIO()
    table = csv.DictWriter(text, list(dict.fromkeys(name for row in rows for name in row)), lineterminator="\n")
    table.writeheader()
    for row in rows:
        table.writerow({name: f"{value:.6g}" if type(value) is float else value for name, value in row.items()})
    with atomic_write(folder / TABLE) as file:
        file.write(text.getvalue().encode())


def draw_curve(run: Checkpoint, folder: Path, target: float | None) -> None:
    from matplotlib.figure import Figure  # Slow to import, and needed once. A bare Figure needs no display.
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(7, 4.2), dpi=120, layout="constrained")
    axes = figure.subplots()
    steps, means = [each.steps for each in run.history], [each.mean_return for each in run.history]
    lows, highs = ([each.mean_return + sign * each.std_return for each in run.history] for sign in (-1, 1))
    label = f"Evaluation: mean ± s.d. of {run.settings['eval_episodes']} episodes"
    axes.fill_between(steps, lows, highs, color="C0", alpha=0.15, linewidth=0)
    axes.plot(steps, means, color="C0", marker="o", markersize=3, label=label)
    if explored := [(each.steps, each.train_return) for each in run.history if each.train_return is not None]:
        axes.plot(*zip(*explored, strict=True), color="C1", linewidth=1, marker=".", label="Training, with exploration")
    axes.plot(run.best.steps, run.best.mean_return, "*", color="C0", markersize=12, label="Policy kept")
    if run.source is not None and run.source.mean_return is not None:
        axes.axhline(run.source.mean_return, color="C1", linewidth=1, label="Mean of the data")
    if target is not None:
        axes.axhline(target, color="gray", linewidth=1, linestyle="--", label="Target")
    axes.set_title(f"{run.algorithm.upper()} on {run.env}, seed {run.settings['seed']}", loc="left", parse_math=False)
    axes.set(xlabel="Steps in the env" if run.source is None else "Updates", ylabel="Return of an episode")
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.2)
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    with atomic_write(folder / PICTURE) as file:
        figure.savefig(file, format="png")


def wants_tensorboard(asked: bool | None) -> bool:
    is_installed = importlib.util.find_spec("tensorboard") is not None
    if asked and not is_installed:
        raise TrainingError("TensorBoard is not installed. Install it with: pip install 'rlcore[tensorboard]'")
    return is_installed if asked is None else asked


class Events:
    """Starts with the evaluations so far, in place of the events of any earlier attempt."""

    def __init__(self, run: Checkpoint, folder: Path) -> None:
        from torch.utils.tensorboard import SummaryWriter

        earlier = list((folder / EVENTS).glob("events.out.tfevents.*"))
        self._writer: Any = SummaryWriter(str((folder / EVENTS).resolve()), purge_step=0)
        for evaluation in run.history:
            self.add(evaluation)
        for path in earlier:
            path.unlink()

    def add(self, evaluation: Evaluation) -> None:
        for name, value in _row(evaluation).items():
            if name != "steps" and value is not None:
                self._writer.add_scalar(name, value, evaluation.steps)
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
