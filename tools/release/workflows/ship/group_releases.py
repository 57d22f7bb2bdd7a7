"""Which other groups of packages a release takes along, and so which tags it makes and which packages it builds."""

import posixpath
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from ... import templates
from ...errors import ReleaseError
from ...history.releases import Release, parse_version
from ...project import Project
from ...templates import Values
from ...versioning import groups


@dataclass(frozen=True)
class GroupRelease:
    name: str
    version: str
    tag: str | None
    folders: tuple[str, ...]
    released: bool
    """False if this version of the group is out already, so that its packages are not built again."""


def plan_groups(project: Project, commit: str, also: Mapping[str, str], previous: Release | None) -> list[GroupRelease]:
    """A group is released if its version is new since `previous`, whether `--also` or an earlier commit set it."""
    settings = groups.settings_of(project, commit)
    before: Mapping[str, str] = {}
    if settings and previous:
        with suppress(ReleaseError):
            before = groups.versions_at(project, previous.commit)
    found = []
    for name, version in {**groups.versions_at(project, commit), **also}.items():
        template = settings[name].tag
        tag = templates.fill(template, Values(version)) if template else None
        tagged = project.repo.find(f"refs/tags/{tag}") if tag else None
        released = before.get(name) != version and tagged in (None, commit)
        if name in also and not released:
            where = tag if tagged else previous and previous.tag
            raise ReleaseError(f"{name} {version} is released already, in {where}. Give --also a higher version.")
        if released and name not in also and parse_version(version).is_devrelease:
            raise ReleaseError(f"The group {name} is still at {version}. Name its release: --also {name}=VERSION.")
        folders = tuple(map(posixpath.normpath, settings[name].packages))
        found.append(GroupRelease(name, version, tag, folders, released))
    return found
