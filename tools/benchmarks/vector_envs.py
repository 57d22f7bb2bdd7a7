"""Time a rollout of 64 vectorised CartPoles against the bare vector env, which stores nothing.

Run `python -m tools.benchmarks.vector_envs`. Both take random actions that were drawn beforehand, in alternate turns.
"""

import time
from collections.abc import Callable
from functools import partial
from statistics import median, quantiles

import gymnasium
import numpy as np

from rlcore.envs import GymEnv

ENVS, STEPS, TURNS = 64, 500, 100


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main() -> None:
    bare, wrapped = gymnasium.make_vec("CartPole-v1", ENVS), GymEnv("CartPole-v1", num_envs=ENVS)
    generator = np.random.default_rng(0)

    def step_bare() -> None:
        bare.reset()
        for actions in generator.integers(2, size=(STEPS, ENVS)):
            bare.step(actions)

    roll_out = partial(wrapped.rollout, STEPS, break_when_any_done=False)
    turns = [(seconds(step_bare), seconds(roll_out)) for _ in range(TURNS)]
    for name, times in zip(("The bare env", "rlcore"), zip(*turns, strict=True), strict=True):
        print(f"{name}: {ENVS * STEPS / median(times):,.0f} steps a second")
    low, middle, high = quantiles(theirs / ours for theirs, ours in turns)
    print(f"rlcore has {middle:.0%} of the bare speed. The quartiles are {low:.0%} and {high:.0%}.")


if __name__ == "__main__":
    main()
