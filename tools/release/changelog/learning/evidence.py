"""What there is to learn from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from ...git import objects
from ...git.repo import Repo
from ...history.past_releases import PastRelease
from ...history.releases import Release, releases
from ...project import Project
from ...templates import Values


@dataclass(frozen=True)
class Evidence:
    project: Project
    past: Sequence[PastRelease]
    """Newest first."""
    head: str
    values_of: Callable[[PastRelease], Values]

    @property
    def repo(self) -> Repo:
        return self.project.repo

    @cached_property
    def paths(self) -> list[str]:
        """The files of `head`."""
        return list(objects.list_tree(self.repo, self.head))

    @cached_property
    def groups(self) -> list[str]:
        return sorted({group for release in self.past for group in self.values_of(release).groups})

    @cached_property
    def last_pre_release(self) -> Release | None:
        """The highest one up to the past releases. There is often none among those."""
        highest = max((release.version for release in self.past), default=None)
        found = []
        for release in releases(self.project):
            version = release.version
            if highest is not None and version <= highest and version.is_prerelease and not version.is_devrelease:
                found.append(release)
        return max(found, key=lambda release: release.version, default=None)
