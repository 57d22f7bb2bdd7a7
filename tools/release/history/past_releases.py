"""The last few releases and the commits that made them: the evidence from which `init` learns a project's habits."""

import datetime
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from packaging.version import Version

from ..git import diffs, objects
from ..git.objects import Commit
from ..git.repo import Repo
from ..project import Project
from ..templates import Values
from .generalizing import holds_version
from .releases import Release, releases

RECENT = 6
_MAX_COMMITS_BEFORE_TAG = 15


@dataclass(frozen=True)
class PastRelease:
    version: Version
    tag: str
    tagged: Commit
    commit: Commit | None
    """The release commit, which is at the tag or just before it. None if a tag is all that the release was.

    It may be the merge of a pull request. What it changed is always measured against its first parent.
    """
    previous: Release | None
    """The highest release that this one descends from."""

    @property
    def values(self) -> Values:
        moment = datetime.datetime.fromtimestamp((self.commit or self.tagged).committed_at, datetime.UTC)
        previous = str(self.previous.version) if self.previous else None
        return Values(str(self.version), previous=previous, date=moment.date())


@dataclass(frozen=True)
class Learned:
    """A setting that history supports. `key` is its path, such as `("ship", "next-version")`."""

    key: tuple[str, ...]
    value: object
    evidence: str
    """A sentence, for the comment above the setting."""


def past_releases(
    project: Project, count: int = RECENT, *, keep: Callable[[Version], bool] = lambda version: True
) -> list[PastRelease]:
    """The releases that were made last, of any series, newest first. `keep` chooses a kind, such as patches."""
    repo = project.repo
    known = [release for release in releases(project) if not release.version.is_devrelease]
    commits = objects.read_commits(repo, [release.commit for release in known])
    by_date = sorted(zip(known, commits, strict=True), key=lambda pair: pair[1].committed_at)
    newest_first = [(release, tagged) for release, tagged in reversed(by_date) if keep(release.version)]
    found = []
    for release, tagged in newest_first[:count]:
        previous = _previous(repo, release, known)
        commit = _release_commit(repo, release, previous)
        found.append(PastRelease(release.version, release.tag, tagged, commit, previous))
    return found


def listed(past: Sequence[PastRelease]) -> str:
    """Their versions, for a sentence: `1.2, 1.1 and 1.0`."""
    *others, last = (str(release.version) for release in past)
    return f"{', '.join(others)} and {last}" if others else last


def _previous(repo: Repo, release: Release, known: Sequence[Release]) -> Release | None:
    lower = [other for other in known if other.version < release.version and other.commit != release.commit]
    return next((other for other in reversed(lower) if repo.is_ancestor(other.commit, release.commit)), None)


def _release_commit(repo: Repo, release: Release, previous: Release | None) -> Commit | None:
    """The last commit that writes the version into a file. One whose title names the version comes first."""
    version = str(release.version)
    exclude = [previous.commit] if previous else []
    line = objects.log(repo, release.commit, exclude=exclude, first_parent=True, limit=_MAX_COMMITS_BEFORE_TAG)
    newest_first = [commit for commit in reversed(line) if commit.parents]
    named = [commit for commit in newest_first if holds_version(commit.subject, version)]
    if named and named[0].sha == release.commit:
        return named[0]
    for commit in dict.fromkeys([*newest_first[:1], *named, *newest_first]):
        added = diffs.added_lines(repo, commit.parents[0], commit.sha, containing=version)
        if any(holds_version(text, version) for lines in added.values() for text in lines):
            return commit
    return None
