"""What a worker is started with: its command, its brief and its environment."""

import json
import os
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..git import LOCATION_VARIABLES
from ..settings import Settings
from ..sides.side import Side
from ..sides.suite import Suite
from ..worker.meters import DUMP_FILE, DUMP_FUNCTION

PACKAGE = "_rlbench_worker"
_THREAD_POOLS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_COMPILE_CACHES = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "TORCH_EXTENSIONS_DIR")
# glibc raises these limits as a program frees large blocks. Until it has, the same code can differ by 25% between
# processes, by the luck of what is given back to the system. These are the values that it ends at.
_SETTLED_MALLOC = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}


@dataclass(frozen=True)
class Job:
    """What all of a command's workers have in common."""

    suite: Suite
    settings: Settings
    keyword: str | None
    modules: Collection[str]
    """The names that a side may import only from its own folder, besides those that it provides."""
    origins: Collection[Path]
    """The user's folders, from which no side may import."""
    meter: Literal["time", "instructions", "memory", "profile"] = "time"
    trace: Path | None = None
    """The file to which they write what they run."""
    traces_collection: bool = False
    watches_reads: bool = False
    """They notice libraries that read a side's files on import. That slows every audited call a little."""

    def command(self, side: Side) -> list[str]:
        python = [side.python, "-m", PACKAGE]
        if self.meter != "instructions":
            return python
        dumps = str(side.folder / DUMP_FILE).replace("%", "%%")
        callgrind = ["--tool=callgrind", f"--dump-before={DUMP_FUNCTION}", f"--callgrind-out-file={dumps}.%p"]
        # The interpreter may be a script that starts the real one.
        return ["valgrind", "--quiet", "--trace-children=yes", "--vgdb=no", "--dump-line=no", *callgrind, *python]

    def write_brief(self, side: Side) -> str:
        suite = side.root / self.suite.path
        in_place = self.suite.path.is_absolute()
        rootdir = side.root
        if in_place:
            rootdir = suite if suite.is_dir() else suite.parent
        pytest = [
            *([] if suite == side.root else [str(suite)]),
            f"--rootdir={rootdir}",
            f"--basetemp={side.folder / 'tmp'}",
            f"--override-ini=cache_dir={side.folder / 'cache'}",
            *("--assert=plain", "--tb=short", "--color=no", "--quiet", "--no-summary"),
            "--continue-on-collection-errors",
            *([f"-k={self.keyword}"] if self.keyword else []),
            *self.settings.pytest_args,
        ]
        # pytest puts folders near the suite first on the path. Those lack what a build made, or are not the side's.
        anchored = side.modules() if side.installed or in_place else set()
        anchored -= {part for file in self.suite.files(side) for part in file.with_suffix("").parts}
        imports = {
            "folder": side.folder,
            "homes": dict.fromkeys(anchored, side.paths),
            "names": sorted({*self.modules, *side.modules()}),
            "suite": self.suite.places(side),
            "origins": [origin for origin in self.origins if not side.folder.is_relative_to(origin)],
        }
        brief = {
            "pytest": pytest,
            "imports": imports,
            "in_place": in_place,
            "meter": self.meter,
            "trace": self.trace,
            "traces_collection": self.traces_collection,
            "watches_reads": self.watches_reads,
        }
        file = side.folder / f"{side.root.name}.json"
        file.write_text(json.dumps(brief, default=str))
        return str(file)


def shared_environment(scratch: Path, hash_seed: int) -> dict[str, str]:
    """What belongs to neither side."""
    tools = scratch / "tools"
    if not tools.exists():
        shutil.copytree(Path(__file__).parents[1] / "worker", tools / PACKAGE)
    env = dict.fromkeys(() if os.environ.keys() & _THREAD_POOLS else _THREAD_POOLS, "1")
    env |= _SETTLED_MALLOC | dict(os.environ)
    for name in (*LOCATION_VARIABLES, "PYTHONDONTWRITEBYTECODE", "PYTEST_CURRENT_TEST", "PYTEST_XDIST_WORKER"):
        env.pop(name, None)
    inherited = [path for path in env.get("PYTHONPATH", "").split(os.pathsep) if path]
    return env | {
        "PYTHONPATH": os.pathsep.join([str(tools), *inherited]),
        "PYTHONHASHSEED": str(hash_seed),
        # numba reads this as it loads, and keeps each source folder's loops apart by itself.
        "NUMBA_CACHE_DIR": str(scratch / "numba"),
    }


def own_environment(side: Side, role: str, shared: dict[str, str]) -> dict[str, str]:
    """What a side adds to that."""
    scripts = [side.folder / "site/bin", Path(side.python).parent, shared.get("PATH", os.defpath)]
    return {
        **{name: str(side.folder / name.lower()) for name in _COMPILE_CACHES},
        "PYTHONPATH": os.pathsep.join([*map(str, side.paths), shared["PYTHONPATH"]]),
        "PATH": os.pathsep.join(map(str, scripts)),
        "RLBENCH_SIDE": role,
    }
