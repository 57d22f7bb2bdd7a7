"""For each release series: what its branch has picked, and which of the trunk's fixes it lacks."""

import re
from dataclasses import dataclass

from packaging.version import Version

from ..git.objects import Commit
from ..history import branch_names, release_branches
from ..history.releases import Release, releases, series_of
from ..picking.candidates import Candidate, MissingRevert, list_candidates
from ..picking.target import Target
from ..project import Project
from .options import settings_of

_NUMBERS = re.compile(r"[0-9]{1,9}(?:[._-][0-9]{1,9})+")


@dataclass(frozen=True)
class Picked:
    commit: Commit
    release: str | None
    """The tag of the first release that has it."""


@dataclass(frozen=True)
class Series:
    name: str
    branch: str
    released: Release | None
    picked: list[Picked]
    """Newest first."""
    waiting: list[Candidate]
    conflicting: list[Candidate]
    missing_reverts: tuple[MissingRevert, ...]


def read(project: Project) -> list[Series]:
    """Newest first."""
    released = releases(project)
    newest = sorted(_branches(project, released).items(), reverse=True)[: settings_of(project).series]
    return [_series(project, version, branch, released) for version, branch in newest]


def _branches(project: Project, released: list[Release]) -> dict[Version, str]:
    """For each series, the branch with the highest version."""
    found: dict[Version, str] = {}
    if released and not branch_names.names_series(project.branch_template):
        latest = released[-1].version
        if branch := release_branches.existing_branch(project, latest):
            found[latest] = branch
    for name in project.branch_names():
        if numbers := _NUMBERS.search(name):
            version = Version(re.sub("[_-]", ".", numbers[0]))
            if branch_names.may_be_for(name, version) or release_branches.is_named_for(project, name, version):
                found[version] = name
    highest = {series_of(version): version for version in sorted(found)}
    return {version: found[version] for version in highest.values() if found[version] != project.trunk.name}


def _series(project: Project, version: Version, branch: str, released: list[Release]) -> Series:
    listed = list_candidates(project, branch, tags=settings_of(project).backport_tags, plans=False)
    own = [release for release in released if series_of(release.version) == series_of(version)]
    return Series(
        f"{version.major}.{version.minor}",
        branch,
        own[-1] if own else None,
        _picked(Target(project, branch), own),
        [each for each in listed.candidates if each.status == "clean"],
        [each for each in listed.candidates if each.status == "conflict"],
        listed.missing_reverts,
    )


def _picked(target: Target, released: list[Release]) -> list[Picked]:
    tags = {release.commit: release.tag for release in reversed(released)}
    found, tag = [], None
    for commit in reversed(target.own.mainline):
        tag = tags.get(commit.sha, tag)
        found.append(Picked(commit, tag))
    return found
