"""The CPU and GPU matrices. Each cell tests rlcore as users get it: built into a wheel, and installed.

Where there is no GPU, the device tests can run on a stand-in for one.
"""

import argparse
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import nox

from . import installing, lists, torches
from .extras import requirement_suffix
from .torches import Torch

_RLCORE = lists.ROOT / "packages" / "rlcore"


def test_wheel(session: nox.Session, torch: Torch, *pytest_arguments: str) -> None:
    torches.provide(session, torch)
    session.install(torch.pin, "build", *lists.group("test-base"))
    if torch.build != "cpu":
        _require_cuda(session, torch)
    with tempfile.TemporaryDirectory() as folder:
        session.run("python", "-m", "build", "--outdir", folder, str(_RLCORE), silent=True)
        wheel = next(Path(folder).glob("*.whl"))
        # A reused environment has an earlier wheel of the same version, which pip would keep.
        session.run("python", "-m", "pip", "uninstall", "--yes", "rlcore", silent=True)
        extras = requirement_suffix(session, _RLCORE)
        session.run("python", "-m", "pip", "install", torch.pin, f"{wheel}{extras}", silent=True)
    cell = re.sub(r"[^\w.]+", "-", session.name).strip("-")
    session.run("python", "-m", "pytest", "tests/rlcore", f"--junitxml=build/junit/{cell}.xml", *pytest_arguments)


def test_on_gpu(session: nox.Session, torch: Torch) -> None:
    """Run the device tests. The session succeeds only if they ran on a GPU."""
    parser = argparse.ArgumentParser(prog="nox -s tests-gpu --", allow_abbrev=False)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--require-gpu", action="store_true")
    options, rest = parser.parse_known_args(session.posargs)
    arguments = ("-p", "tools.tasks.device_tests", f"--device={options.device}", *rest)
    stop = session.error if options.require_gpu else session.skip

    if options.device.partition(":")[0] != "cuda":
        if not options.require_gpu:
            test_wheel(session, Torch(torch.version, "cpu"), *arguments)
        stop(f"--device {options.device} is not a GPU, so nothing was tested on one")
    if reason := _why_no_gpu():
        stop(f"no GPU: {reason}")
    test_wheel(session, torch, *arguments)


def test_on_stand_in(session: nox.Session) -> None:
    compiler = os.environ.get("CXX") or "c++"
    if shutil.which(compiler) is None:
        session.skip(f"no C++ compiler: {compiler} is not on PATH. Install one, or name it in CXX")
    installing.workspace(session, "stand-in")
    plugins = ("-p", "tools.tasks.device_tests", "-p", "tests.rlcore.stand_in.plugin")
    arguments = ("tests/rlcore", *plugins, "--device=standin", *session.posargs)
    session.run("python", "-m", "pytest", *arguments, env={"CXX": compiler, "OMP_NUM_THREADS": "1"})


def _why_no_gpu() -> str | None:
    if shutil.which("nvidia-smi") is None:
        return "nvidia-smi is not on PATH"
    try:
        listing = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, timeout=60)
    except subprocess.TimeoutExpired:
        return "nvidia-smi does not answer"
    return None if listing.returncode == 0 and b"GPU 0" in listing.stdout else "nvidia-smi lists none"


def _require_cuda(session: nox.Session, torch: Torch) -> None:
    script = "import torch; print(torch.version.cuda, torch.cuda.is_available())"
    cuda, available = str(session.run("python", "-c", script, silent=True, stderr=None)).split()
    if f"cu{cuda.replace('.', '')}" != torch.build:
        session.error(f"torch {torch.exact} could not be had, and the default build is for CUDA {cuda}")
    if available != "True":
        session.error(f"torch {torch.exact} cannot use this GPU. Check the driver's version")
