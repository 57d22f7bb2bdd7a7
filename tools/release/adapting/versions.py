"""What adapting is given: each file's three versions, and a way to ask about the files around it."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Protocol

from .edits import substance

MOST_FILES = 20
"""How many of the files that a search finds are read."""
_OTHER_LANGUAGES = re.findall(
    r"\w+", "c cc cpp cs cu cuh cxx go h hpp java js jsx kt lua m mjs mm php pxd pxi pyx rb rs scala sh swift ts tsx"
)
_NOT_SHIPPED = re.compile(
    r"(^|/)((\.\w+|tests?|testing|docs?|examples|benchmarks)/|(test_[^/]*|conftest|[^/]*_test)\.py$)"
)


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

    def in_between(self, path: str) -> Sequence[str | None]:
        """As the trunk had it before each commit that changed it between the branch point and the fix, newest first."""

    def files_with(self, texts: Collection[str]) -> list[str]:
        """The branch's files that hold any of `texts`."""


@dataclass(frozen=True)
class File:
    """The file that is being adapted, and what its history says of it."""

    path: str
    surroundings: Surroundings
    fix_first: bool = False
    """Whose lines come first where both sides add some. Maintainers nearly always put the branch's first."""

    @property
    def is_program(self) -> bool:
        """Python that users run. A mistake in a test or a document does less harm, and is found sooner."""
        return is_python(self.path) and not _NOT_SHIPPED.search(self.path)

    @property
    def is_other_code(self) -> bool:
        """Shipped code in a language that no rule understands, so that only the safest may touch it."""
        return PurePosixPath(self.path).suffix[1:] in _OTHER_LANGUAGES and not _NOT_SHIPPED.search(self.path)

    @property
    def is_shipped_code(self) -> bool:
        return self.is_program or self.is_other_code

    def inherited(self, lines: Iterable[str]) -> list[bool]:
        """For each line that says something, whether the file had it when the branch left the trunk."""
        return [line in self._at_branch_point for line in substance(lines)]

    def has_elsewhere(self, lines: Iterable[str]) -> bool:
        """Whether the branch has most of these lines in a file where the trunk does not, as if they had moved."""
        telling = telling_lines(lines)
        for path in self.surroundings.files_with(telling)[:MOST_FILES]:
            if is_python(path) and path != self.path:
                here, there = self.surroundings.on_branch(path) or "", self.surroundings.on_trunk(path) or ""
                if 2 * sum(here.count(line) > there.count(line) for line in telling) >= len(telling):
                    return True
        return False

    @cached_property
    def _at_branch_point(self) -> frozenset[str]:
        return frozenset(substance([self.surroundings.at_branch_point(self.path) or ""]))


class Unsure(Exception):
    """A file cannot be adapted. The message says why."""


def telling_lines(lines: Iterable[str]) -> set[str]:
    """The longest few, which are not likely to be anywhere by chance."""
    telling = {line for line in substance(lines) if len(line) >= 12 and not line.startswith(("import ", "from "))}
    return set(sorted(telling, key=lambda line: (-len(line), line))[:12])


def is_python(path: str) -> bool:
    return path.endswith((".py", ".pyi"))
