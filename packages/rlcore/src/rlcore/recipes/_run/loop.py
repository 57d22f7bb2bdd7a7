"""Running a recipe: evaluating and saving it now and then, and stopping it between batches."""

import math
import signal
import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import torch
from tensordict import TensorDictBase

from ..base import EPISODE_RETURN, Offline, OffPolicy, Progress, terms
from . import checkpoint, envs, logs
from .checkpoint import Evaluation
from .errors import TrainingError
from .plan import Plan, seed_for


class Loop:
    def __init__(self, plan: Plan, target: float | None, tensorboard: bool, progress: bool) -> None:
        self.plan, self.recipe, self.run, self.settings = plan, plan.recipe, plan.run, plan.recipe.settings
        self._target, self._tensorboard, self._progress = target, tensorboard, progress
        self._began = time.perf_counter() - self.run.seconds
        self._events: logs.Events | None = None
        self._returns: list[float] = []
        self._losses: dict[str, torch.Tensor] = {}

    @property
    def has_reached_target(self) -> bool:
        return self._target is not None and self.run.best.mean_return >= self._target

    def finish(self) -> None:
        """Train until the steps are spent or the target is reached."""
        with ExitStack() as stack:
            signals = stack.enter_context(_deferred_signals())
            if not self.run.history:
                self._evaluate()
            if self._tensorboard:
                self._events = stack.enter_context(closing(logs.Events(self.run, self.plan.folder)))
            logs.write_table(self.run, self.plan.folder)
            batches = self._start(stack)
            bar = _progress_bar(self.recipe.steps, self.settings.steps, is_wanted=self._progress)
            show_steps = stack.enter_context(bar)
            while not (signals or self._is_over()):
                self._note(*next(batches))
                show_steps(self.recipe.steps)
                every, last = self.settings.eval_every, self.run.history[-1].steps
                if self.recipe.steps // every > last // every or self.recipe.steps >= self.settings.steps:
                    self._evaluate()
            if self.recipe.steps > self.run.steps:
                self._save()
            logs.draw_curve(self.run, self.plan.folder, self._target)
        if signals:
            raise KeyboardInterrupt(f"Stopped after {self.run.steps:,} steps, which are saved. Continue with --resume.")

    def _is_over(self) -> bool:
        return self.recipe.steps >= self.settings.steps or self.has_reached_target

    def _start(self, stack: ExitStack) -> Progress:
        if isinstance(self.recipe, Offline):
            return self.recipe.run()
        seed = seed_for("training", self.settings.seed, self.run.steps)
        batch = stack.enter_context(closing(envs.batch_of(self.run.env, self.settings.envs, seed, self.plan.device)))
        online: Any = self.recipe
        progress: Progress = online.run(batch)
        return progress

    def _note(self, batch: TensorDictBase | None, losses: TensorDictBase | None) -> None:
        if losses is not None:
            self._losses |= {name: value.detach() for name, value in terms(losses).items()}
        if batch is not None:
            self._returns += batch[EPISODE_RETURN][batch["next", "done"]].tolist()
            self._require_finite()  # Before a NaN can reach the env as an action.

    def _require_finite(self) -> None:
        if not all(optimizer.weights.isfinite().all() for optimizer in self.recipe.optimizers):
            raise self._diverged("a weight")

    def _diverged(self, what: str) -> TrainingError:
        return TrainingError(
            f"Training diverged: after {self.recipe.steps:,} steps, {what} is NaN or infinite. Any earlier checkpoint "
            "is kept. Check the env's observations and rewards, or start again with a lower lr, or with max_grad_norm."
        )

    def _evaluate(self) -> None:
        self._require_finite()
        seed = seed_for("evaluation", self.settings.seed)
        returns = envs.evaluate(self.run.env, self.recipe.policy, self.settings.eval_episodes, seed, self.plan.device)
        if not all(map(math.isfinite, returns)):
            raise self._diverged("an episode's return")
        evaluation = Evaluation(
            steps=self.recipe.steps,
            seconds=time.perf_counter() - self._began,
            mean_return=statistics.fmean(returns),
            std_return=statistics.pstdev(returns),
            train_return=statistics.fmean(self._returns) if self._returns else None,
            losses={name: float(value) for name, value in self._losses.items()},
        )
        self._returns.clear()
        self.run.history.append(evaluation)
        if self.run.best is evaluation:
            self.run.best_weights = {name: value.clone() for name, value in self.recipe.policy.state_dict().items()}
        self._save()
        if self._events is not None:
            self._events.add(evaluation)
        if self._progress:
            line = f"{evaluation.steps:>10,} steps  return {evaluation.mean_return:8.1f} ± {evaluation.std_return:.1f}"
            print(line, file=sys.stderr)

    def _save(self) -> None:
        run, recipe = self.run, self.recipe
        self._require_finite()
        run.steps, run.updates, run.seconds = recipe.steps, recipe.updates, time.perf_counter() - self._began
        run.weights, run.optimizers = recipe.parts.state_dict(), [each.state_dict() for each in recipe.optimizers]
        if isinstance(recipe, OffPolicy) and recipe.steps:
            recipe.buffer.dumps(self.plan.folder)
        checkpoint.save(run, self.plan.folder)
        logs.write_table(run, self.plan.folder)


@contextmanager
def _progress_bar(steps: int, total: int, *, is_wanted: bool) -> Iterator[Callable[[int], None]]:
    """Yields a function that takes the steps done so far. The bar shows only if stderr is a terminal."""
    if not (is_wanted and sys.stderr.isatty()):
        yield lambda steps: None
        return
    from rich import console, progress

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), "steps", progress.TimeRemainingColumn()
    terminal = console.Console(stderr=True)
    with progress.Progress(
        *columns, console=terminal, transient=True, redirect_stdout=False, refresh_per_second=4
    ) as bar:
        task = bar.add_task("Training", total=total, completed=steps)
        yield lambda steps: bar.update(task, completed=min(steps, total))


@contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Note the first Ctrl-C or SIGTERM in the list. A second acts as it would have."""
    received: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: signal.getsignal(number) for number in numbers}
    handlers = {number: handler for number, handler in handlers.items() if handler not in (None, signal.SIG_IGN)}

    def restore() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def note(number: int, frame: object) -> None:
        received.append(number)
        restore()

    for number in handlers:
        signal.signal(number, note)
    try:
        yield received
    finally:
        restore()
