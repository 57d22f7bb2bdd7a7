"""One contender on one task, in a process of its own. It answers each line of its input with a line of JSON."""

import json
import resource
import sys
import time
from collections.abc import Iterator

from packages.rlbench.benchmarks.training_tasks import TASKS, Task

from .contenders import CONTENDERS
from .training import Greedy

_EPISODES = 10


def mean_return(task: Task, act: Greedy) -> float:
    """Over the same first states for every contender."""
    import gymnasium
    import numpy as np

    envs = gymnasium.make_vec(task.env, _EPISODES)
    seen, _ = envs.reset(seed=10**6)
    totals, is_running = np.zeros(_EPISODES), np.ones(_EPISODES, bool)
    while is_running.any():
        seen, rewards, terminated, truncated, _ = envs.step(act(seen))
        totals += rewards * is_running
        is_running &= ~(terminated | truncated)
    return float(totals.mean())


def take_turn(batches: Iterator[int], steps: int, seconds: float) -> tuple[int, float]:
    """Learn from whole batches for at least so long. Returns the steps so far, and the steps a second."""
    start = time.perf_counter()
    reached = next(done for done in batches if time.perf_counter() - start >= seconds)
    return reached, (reached - steps) / (time.perf_counter() - start)


def train_to_target(task: Task, act: Greedy, batches: Iterator[int], start: float, limit: float) -> dict[str, float]:
    """The clock stops during evaluations. Without "seconds", the target was not reached in time."""
    assert task.target is not None
    evaluated = 0
    while True:
        steps = next(batches)
        paused = time.monotonic()
        if paused - start > limit:
            return {"steps": steps}
        if steps >= evaluated + task.eval_every and steps > task.random_steps:
            evaluated = steps
            if mean_return(task, act) >= task.target:
                return {"steps": steps, "seconds": paused - start}
            start += time.monotonic() - paused


def main() -> None:
    contender, name, seed = sys.argv[1:]
    task = TASKS[name]
    act, batches = CONTENDERS[contender](task, int(seed))
    steps = 0
    for line in sys.stdin:
        request, answer = json.loads(line), {}
        if "limit" in request:
            answer = train_to_target(task, act, batches, request["start"], request["limit"])
        elif "until" in request:
            steps = next(done for done in batches if done >= request["until"])
        else:
            steps, answer["rate"] = take_turn(batches, steps, request["turn"])
        answer["megabytes"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
