"""What a Python interpreter can install, and what it has installed."""

import shutil
import sys
import tempfile
from pathlib import Path

import msgspec
import packaging

from ..errors import ReleaseError
from . import commands

PROBE = Path(__file__).with_name("probe.py")


class Installed(msgspec.Struct):
    version: str
    requires: list[str]
    hooks: list[str]
    """Its `.pth` files, which is how an editable install reaches a source tree."""


class Interpreter(msgspec.Struct):
    executable: str
    scripts: str
    sites: list[str]
    markers: dict[str, str]
    tags: list[str]
    """The wheel tags that it can install, best first."""
    installed: dict[str, Installed]


def describe(python: str | None = None) -> Interpreter:
    with tempfile.TemporaryDirectory() as scratch:
        # Unlike -I, a copy run from an empty folder keeps the user's site-packages, and finds none of our modules.
        script, answer = shutil.copy(PROBE, scratch), Path(scratch, "answer.json")
        command = [find(python), script, str(answer), "describe", packaging.__file__]
        commands.run(command, f"Asking {python or sys.executable} for its packages", scratch)
        if not answer.exists():
            raise ReleaseError(f"{python} is not a Python interpreter. Correct `python` under [build].")
        return msgspec.json.decode(answer.read_bytes(), type=Interpreter)


def find(python: str | None) -> str:
    if (found := shutil.which(python or sys.executable)) is None:
        raise ReleaseError(f"Cannot find the interpreter {python}. Correct `python` under [build].")
    return str(Path(found).absolute())
