"""The `[build]` and `[publish]` tables of the settings."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import msgspec
from packaging.utils import canonicalize_name

from ..settings import Table

Progress = Callable[[str], None]


def silent(message: str) -> None:
    """The progress of a caller that shows none."""


class BuildSettings(Table, frozen=True):
    packages: tuple[str, ...] | None = None
    """The folders to build. Default: those found in the commit."""
    python: str | None = None
    """The interpreter that builds, and whose installed packages are the shared dependencies. Default: this one."""
    isolated: bool = True
    """False builds with the shared dependencies in reach, as an extension that compiles against torch needs."""
    imports: dict[str, tuple[str, ...]] = msgspec.field(default_factory=dict)
    """By package name, the modules that `verify` imports. Default: the wheel's top-level ones."""
    wheel_command: str | dict[str, str] | None = None
    """A shell command that makes the wheels to publish, as cibuildwheel does: for every package, or by name."""

    def __post_init__(self) -> None:
        commands = self.wheel_command.values() if isinstance(self.wheel_command, dict) else [self.wheel_command]
        if any(command is not None and (not command.strip() or "\0" in command) for command in commands):
            raise ValueError("wheel-command is empty, or has a NUL character")

    def wheel_command_for(self, package: str) -> str | None:
        if not isinstance(self.wheel_command, dict):
            return self.wheel_command
        return {canonicalize_name(name): run for name, run in self.wheel_command.items()}.get(
            canonicalize_name(package)
        )

    def interpreter(self, root: Path) -> str | None:
        """`python` as a command: a bare name is looked up on PATH, and a path starts at the repository."""
        if self.python is None or Path(self.python).name == self.python:
            return self.python
        return str(root / Path(self.python).expanduser())


class PublishSettings(Table, frozen=True):
    repository: str | None = None
    """A section of ~/.pypirc, `pypi` or `testpypi`."""
    repository_url: str | None = None
    index_url: str | None = None
    """Where that repository lists its files, if not at `simple/` below its address."""
    pypi_rules: bool = True
    """False lets through what only PyPI refuses, such as a local version."""
    max_file_mib: Annotated[int, msgspec.Meta(ge=1)] = 100
    """PyPI's limit on the size of a file, which it raises for a project that asks."""
