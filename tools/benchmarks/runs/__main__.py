"""Time whole training runs on rlcore and on its peers, with equal settings, and print Markdown tables.

It needs Linux and the `peers` dependency group. Each contender has a process of its own, and all share one core.
`speed` gives steps a second once they are all warm, from turns in rotation. `target` gives the seconds from the start
of the process until the policy reaches the task's target return, and the peak memory by then.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from statistics import median

import psutil

from packages.rlbench.benchmarks.training_tasks import TASKS

from .contenders import CONTENDERS

_TURN_SECONDS = 0.4

#: For each figure, what each contender got in each turn or with each seed.
Figures = dict[str, dict[str, list[float]]]


@contextmanager
def worker(contender: str, task: str, seed: int) -> Iterator[Callable[..., dict[str, float]]]:
    command = [sys.executable, "-W", "ignore", "-m", f"{__package__}.worker", contender, task, str(seed)]
    env = os.environ | {"OMP_NUM_THREADS": "1", "JAX_PLATFORMS": "cpu"}
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def ask(**request: float) -> dict[str, float]:
            assert process.stdin
            assert process.stdout
            print(json.dumps(request), file=process.stdin, flush=True)
            for line in process.stdout:
                if line.startswith("{"):  # MuJoCo and TorchRL log there too.
                    answer: dict[str, float] = json.loads(line)
                    return answer
            raise SystemExit(f"{contender} failed on {task}.")

        yield ask


def speed(task: str, options: argparse.Namespace) -> Figures:
    rates, memory = defaultdict(list), {}
    with ExitStack() as stack:
        workers = {name: stack.enter_context(worker(name, task, 0)) for name in options.contenders}
        for name, ask in workers.items():
            memory[name] = [ask(until=TASKS[task].warm_steps)["megabytes"]]
        for turn in range(options.turns):
            for name in sorted(workers, reverse=turn % 2 == 1):
                rates[name].append(workers[name](turn=_TURN_SECONDS)["rate"])
    return {"Steps a second": rates, "Peak MB": memory}


def target(task: str, options: argparse.Namespace) -> Figures:
    figures: Figures = {title: defaultdict(list) for title in ("Seconds", "Steps", "Peak MB")}
    for seed in range(options.seeds):
        for name in sorted(options.contenders, reverse=seed % 2 == 1):
            start = time.monotonic()
            with worker(name, task, seed) as ask:
                answer = ask(start=start, limit=options.limit)
            print(f"{task}, seed {seed}, {name}: {answer}", file=sys.stderr)
            figures["Seconds"][name].append(answer.get("seconds", math.inf))
            figures["Steps"][name].append(answer["steps"] if "seconds" in answer else math.inf)
            figures["Peak MB"][name].append(answer["megabytes"])
    return figures


def cell(values: list[float]) -> str:
    """The median and the range. A run that ran out of time counts as infinite."""
    middle, low, high = (f"{each:,.{int(each < 100)}f}" for each in (median(values), min(values), max(values)))
    return middle if len(values) == 1 else f"{middle} ({low} to {high})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=("speed", "target"))
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--turns", type=int, default=9)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--limit", type=float, default=60, metavar="SECONDS", help="for one run to its target")
    options = parser.parse_args()
    os.sched_setaffinity(0, {psutil.Process().cpu_num()})

    measure = speed if options.measure == "speed" else target
    print("| Task | Figure |", " | ".join(options.contenders), "|")
    print("|---" * (len(options.contenders) + 2) + "|")
    for task in options.tasks:
        if measure is speed or TASKS[task].target is not None:
            for title, found in measure(task, options).items():
                cells = [cell(found[name]) for name in options.contenders]
                print(f"| `{task}` | {title} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
