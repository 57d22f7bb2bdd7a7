"""Giving a session the torch it asks for.

torch is up to gigabytes, so each build is installed once, in nox's cache, and environments point at it.
"""

import contextlib
import os
import shutil
import sys
import tempfile
import threading
import urllib.request
from dataclasses import dataclass
from pathlib import Path

import nox

from . import lists

PROBE_SECONDS = 10


@dataclass(frozen=True)
class Torch:
    version: str
    build: str
    """`cpu`, a CUDA build such as `cu130`, or `default` for the one on pip's own index."""

    @property
    def index(self) -> str:
        """Where this build is published. `TORCH_MIRROR` names a mirror that has a folder for each build."""
        mirror = os.environ.get("TORCH_MIRROR")
        return f"{mirror.rstrip('/')}/{self.build}" if mirror else lists.TORCH_INDEXES[self.build]

    @property
    def exact(self) -> str:
        """The version with its build, as that index spells it."""
        return f"{self.version}+{self.build}"

    @property
    def pin(self) -> str:
        """The requirement that keeps pip from replacing it."""
        return f"torch=={self.version}"


def provide(session: nox.Session, torch: Torch) -> None:
    """Make `torch` importable in the session, and visible to its pip."""
    # Compiling every module takes a minute, and few are used. Python keeps the bytecode of those that are.
    session.env["PYTHONDONTWRITEBYTECODE"] = None
    script = "import sysconfig as s; print(s.get_config_var('SOABI'), s.get_path('purelib'))"
    if (answer := session.run_install("python", "-c", script, silent=True, log=False, stderr=None)) is None:
        return  # nox was told not to install.
    abi, site_packages = str(answer).strip().split(" ", 1)
    cache = session.cache_dir.resolve() / abi
    folder = cache / f"torch-{torch.exact}"
    if not folder.is_dir():
        version, options = _choose(session, torch)
        folder = cache / f"torch-{version}"
        if not folder.is_dir():
            _install(session, folder, f"torch=={version}", *options)
    Path(site_packages, "shared-torch.pth").write_text(f"{folder}\n", encoding="utf-8")


def answers(index: str, seconds: float = PROBE_SECONDS) -> bool:
    """Whether `index` serves torch. The wait is in a thread because a socket's timeout doesn't cover DNS."""
    served = threading.Event()

    def ask() -> None:
        with contextlib.suppress(OSError, ValueError), urllib.request.urlopen(f"{index}/torch/", timeout=seconds):
            served.set()

    thread = threading.Thread(target=ask, daemon=True)
    thread.start()
    thread.join(seconds)
    return served.is_set()


def _choose(session: nox.Session, torch: Torch) -> tuple[str, list[str]]:
    """The version to ask pip for, and the options that lead to it."""
    if torch.build == "default" or (torch.build == "cpu" and sys.platform != "linux"):
        return torch.version, []  # Only on Linux is the default build not the CPU build.
    offered = session.run("python", "-m", "pip", "index", "versions", "torch", silent=True, success_codes=(0, 1))
    if torch.exact in str(offered).replace(",", " ").split():
        return torch.exact, []
    if answers(torch.index):
        return torch.exact, ["--index-url", torch.index]
    session.warn(f"The index of torch's {torch.build} builds does not answer. Using the default build instead.")
    return torch.version, []


def _install(session: nox.Session, folder: Path, *arguments: str) -> None:
    """Install into `folder`, which appears only when it is complete."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(dir=folder.parent))
    try:
        # pip unpacks under TMPDIR and then moves the files, which is a copy if that is on another disk.
        session.install("--no-compile", "--target", str(scratch / "target"), *arguments, env={"TMPDIR": str(scratch)})
        if not folder.is_dir():
            (scratch / "target").rename(folder)
    finally:
        shutil.rmtree(scratch)
