"""The versions that a repository has released, as its tags tell."""

import re
from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

from .. import templates
from ..errors import ReleaseError
from ..git import refs
from ..project import Project

_NUMBERS = re.compile(r"(?:\d+!)?\d+(?:\.\d+)*")


class _Written(Version):
    """A version that keeps the zeros of 2025.01.0 in branches, tags and files. The rest is normalised."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._numbers = next(_NUMBERS.finditer(text))[0]

    def __str__(self) -> str:
        return _NUMBERS.sub(self._numbers, super().__str__(), count=1)


@dataclass(frozen=True)
class Release:
    version: Version
    tag: str
    commit: str


def parse_version(text: str) -> Version:
    try:
        return _Written(text)
    except InvalidVersion as error:
        raise ReleaseError(f"{text!r} is not a version. Write it as in PEP 440: 0.6.1, 0.7.0rc1.") from error


def series_of(version: Version) -> tuple[int, int, int]:
    """What 1.2.0rc1, 1.2.0 and 1.2.3 have in common, as a key that sorts."""
    return version.epoch, version.major, version.minor


def releases(project: Project) -> list[Release]:
    """Every tag that is a version, oldest version first."""
    found: dict[Version, Release] = {}
    for name, commit in refs.listing(project.repo, "refs/tags", peel=True).items():
        tag = name.removeprefix("refs/tags/")
        version = tag_version(project.tag_template, tag)
        if version is not None and (version not in found or tag == project.release_tag(version)):
            found[version] = Release(version, tag, commit)
    return [found[version] for version in sorted(found)]


def tag_version(template: str, tag: str) -> Version | None:
    """The version that a tag names. Projects drift, so a `v` may come and go. Any other prefix has to be there."""
    is_plain = template in ("{version}", "v{version}")
    text = tag if is_plain else templates.read_version(template, tag)
    try:
        return _Written(text) if text else None
    except InvalidVersion:
        return None


def releases_before(project: Project, version: Version) -> list[Release]:
    """The releases below `version`. A pre-release counts only towards a later one of the same version."""

    def counts(earlier: Version) -> bool:
        if earlier.is_devrelease and not version.is_devrelease:
            return False
        same = Version(earlier.base_version) == Version(version.base_version)
        return not earlier.is_prerelease or (version.is_prerelease and same)

    return [release for release in releases(project) if release.version < version and counts(release.version)]


def previous_release(project: Project, version: Version) -> Release | None:
    return next(reversed(releases_before(project, version)), None)
