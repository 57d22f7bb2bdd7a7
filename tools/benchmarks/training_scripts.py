"""Run two of TorchRL's training scripts on rlcore and on TorchRL, and print their returns and times side by side.

Run `python -m tools.benchmarks.training_scripts CLONE` where both libraries, hydra-core, tqdm and mujoco are installed.
CLONE is a clone of pytorch/rl, which is only read. The scripts change in two ways: the library's name in their imports,
and a seed, which they lack. Runs take turns, with one thread each, and a time is the whole process's, imports included.
Exits 1 if a library does not reach a script's target in the median of the seeds.
"""

import argparse
import csv
import io
import os
import re
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

LIBRARIES = ("rlcore", "torchrl")
REVISION = "v0.13.3"
SEEDING = """
import itertools, gymnasium, numpy, torch
torch.manual_seed({seed})
numpy.random.seed({seed})
_seeds, _generator = itertools.count({seed} * 1000), gymnasium.utils.seeding.np_random
gymnasium.utils.seeding.np_random = lambda seed=None: _generator(next(_seeds) if seed is None else seed)
"""


class Script(NamedTuple):
    folder: str
    #: The module that the script imports its env and model from.
    helpers: str
    settings: str
    #: The log of the mean return of the episodes that ended in each batch.
    log: str
    #: A return that is several times a random policy's.
    target: float


SCRIPTS = {
    "dqn_cartpole.py": Script(
        "dqn",
        "utils_cartpole.py",
        "collector.total_frames=15000 collector.init_random_frames=1000 collector.annealing_frames=8000 optim.lr=1e-3",
        "train/episode_reward.csv",
        100,
    ),
    "ppo_mujoco.py": Script(
        "ppo",
        "utils_mujoco.py",
        "env.env_name=InvertedPendulum-v5 collector.total_frames=10240 collector.frames_per_batch=1024",
        "train/reward.csv",
        30,
    ),
}


class Run(NamedTuple):
    """The return of the first batch, the mean return of the last quarter of the batches, and the time taken."""

    first: float
    last: float
    seconds: float


def unpack(clone: Path, script: Script, library: str, seed: int, folder: Path) -> None:
    command = ["git", "-C", str(clone), "archive", f"{REVISION}:sota-implementations/{script.folder}"]
    with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(command))) as archive:
        archive.extractall(folder, filter="data")
    for file in folder.glob("*.py"):
        source = re.sub(r"\b(from|import) torchrl\b", rf"\1 {library}", file.read_text(encoding="utf-8"))
        if file.name == script.helpers:
            source += SEEDING.format(seed=seed)
        file.write_text(source, encoding="utf-8")


def train(clone: Path, name: str, library: str, seed: int) -> Run:
    script = SCRIPTS[name]
    command = [sys.executable, name, *script.settings.split(), "logger.backend=csv", "logger.num_test_episodes=1"]
    with tempfile.TemporaryDirectory() as folder:
        unpack(clone, script, library, seed, Path(folder))
        start = time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=os.environ | {"OMP_NUM_THREADS": "1"}, capture_output=True)
        seconds = time.perf_counter() - start
        if done.returncode:
            raise SystemExit(f"{name} failed on {library}:\n{done.stderr.decode(errors='replace')[-3000:]}")
        [log] = Path(folder).rglob(script.log)
        returns = [float(value) for _, value in csv.reader(log.read_text(encoding="utf-8").splitlines())]
    return Run(returns[0], statistics.mean(returns[-len(returns) // 4 :]), seconds)


def row(name: str, seed: object, runs: list[Run]) -> str:
    returns = [f"{run.first:.0f} to {run.last:.0f}" for run in runs]
    times = [f"{run.seconds:.1f} s" for run in runs]
    return "| " + " | ".join([f"`{name}`", str(seed), *returns, *times]) + " |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--scripts", choices=SCRIPTS, nargs="+", default=list(SCRIPTS))
    parser.add_argument("--libraries", choices=LIBRARIES, nargs="+", default=list(LIBRARIES))
    options = parser.parse_args()

    columns = [f"{figure} on {library}" for figure in ("Return", "Time") for library in options.libraries]
    print("| Script | Seed |", " | ".join(columns), "|")
    print("|---" * (len(columns) + 2) + "|")
    has_learnt = True
    for name in options.scripts:
        runs: dict[str, list[Run]] = {library: [] for library in options.libraries}
        for turn, seed in enumerate(options.seeds):
            for library in sorted(runs, reverse=turn % 2 == 1):
                runs[library].append(train(options.clone, name, library, seed))
            print(row(name, seed, [each[-1] for each in runs.values()]), flush=True)
        medians = [Run(*map(statistics.median, zip(*each, strict=True))) for each in runs.values()]
        print(row(name, "Median", medians), flush=True)
        has_learnt &= all(median.last >= SCRIPTS[name].target for median in medians)
    return 0 if has_learnt else 1


if __name__ == "__main__":
    raise SystemExit(main())
