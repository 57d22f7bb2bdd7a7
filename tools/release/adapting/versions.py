"""What adapting is given: each file's three versions, and a way to ask about the files around it."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Versions:
    """A version is None where the file does not exist."""

    path: str
    base: str | None
    branch: str | None
    fix: str | None


class Surroundings(Protocol):
    """Each text is None if there is no such file."""

    def on_branch(self, path: str) -> str | None: ...

    def after_merge(self, path: str) -> str | None:
        """With as much of the fix as applies cleanly."""

    def on_trunk(self, path: str) -> str | None:
        """Just after the fix."""

    def at_branch_point(self, path: str) -> str | None: ...

    def files_with(self, texts: Collection[str]) -> list[str]:
        """The branch's files that hold any of `texts`."""


class Unsure(Exception):
    """A file cannot be adapted. The message says why."""


def is_python(path: str) -> bool:
    return path.endswith((".py", ".pyi"))
