"""How long `rlrelease site` takes, and how much memory, for made-up histories of up to 1,000 commits.

Each commit has 100 jobs, which run 20,000 tests between them. Times are of the whole process, and the median of three.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ..demo import project


def build(folder: Path, out: Path) -> tuple[float, float]:
    """Seconds, and the peak in MB."""
    shutil.rmtree(out, ignore_errors=True)
    started = time.perf_counter()
    command = [sys.executable, "-m", "tools.release", "-C", str(folder), "site", "--out", str(out)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("`rlrelease site` failed.")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commits", type=int, nargs="+", default=[250, 500, 1000])
    parser.add_argument("--folder", type=Path, help="Keep the histories here, for the next run.")
    options = parser.parse_args()
    print("| Commits | History | Seconds | Peak memory | First page | All pages |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for commits in options.commits:
            folder, out = (options.folder or Path(scratch)) / str(commits), Path(scratch, "site")
            if not folder.exists():
                project.make(folder, project.Size(commits, jobs=25, shards=4, tests=20_000, pulls=20, benchmarks=100))
            seconds, peaks = zip(*(build(folder, out) for _ in range(3)), strict=True)
            history = (folder / ".git/rlrelease/triage.sqlite").stat().st_size
            first, whole = (out / "index.html").stat().st_size, sum(file.stat().st_size for file in out.rglob("*.*"))
            figures = f"{history / 1e6:.0f} MB | {statistics.median(seconds):.1f} | {max(peaks):.0f} MB"
            print(f"| {commits:,} | {figures} | {first / 1e3:.0f} kB | {whole / 1e6:.0f} MB |", flush=True)


if __name__ == "__main__":
    main()
