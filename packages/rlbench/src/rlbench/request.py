"""What a command that measures has been asked for, and how it tells of its progress."""

from collections.abc import Callable
from dataclasses import dataclass

from .errors import BenchError
from .measuring.jobs import Job
from .project import Project
from .settings import Settings
from .sides.side import Side
from .sides.suite import locate

Progress = Callable[[str, int, int], None]
"""Is told what is going on, how much is done, and how much there is."""


@dataclass(frozen=True)
class Request:
    project: Project
    settings: Settings
    keyword: str | None
    progress: Progress
    tell: Callable[[str], None]
    """Shows a line that stays."""

    def job(self, head: Side, *others: Side) -> Job:
        sides = (head, *others)
        for index, name in enumerate(self.settings.source):
            if not any(side.paths[index].is_dir() for side in sides):
                raise BenchError(f"{head.origin.label} has no folder {name}. Correct --source.")
        # With two interpreters, a module that one side provides may be a dependency of the other.
        modules = {name for side in sides if len({side.python for side in sides}) == 1 for name in side.modules()}
        origins = {side.origin.folder or self.project.root for side in sides}
        return Job(locate(self.project, head, self.settings.suite), self.settings, self.keyword, modules, origins)
