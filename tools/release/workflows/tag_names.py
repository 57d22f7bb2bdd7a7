"""How a project names its release tags, where that is not `v1.2` or `1.2`: `networkx-3.6`, or `rel_2_0_1`."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from .. import templates
from ..errors import ReleaseError
from ..git import objects, refs
from ..history.releases import Release, releases, tag_version
from ..project import Project
from ..versioning import bump

_NAMED = re.compile(r"(?P<prefix>.*?[A-Za-z].*?)(?<![\d.])\d+(?P<dot>[._-])\d+.*")
_MAX_FORMS = 4


@dataclass(frozen=True)
class TagForm:
    template: str
    releases: tuple[Release, ...]
    """Newest first."""
    confirmed: bool
    """Whether the project's files state the newest tag's version in its commit."""


def named_form(project: Project) -> TagForm | None:
    """The form that has taken the place of plain tags, if any has. Tags of a part of the project have not."""
    plain = [release for release in releases(project) if not release.version.is_devrelease]
    dated = _dated(project, plain)
    last_plain = max(dated.values(), default=0)
    highest_plain = max((release.version for release in plain), default=None)
    forms = []
    for template, found in _by_template(project).items():
        moments = _dated(project, found)
        newest_first = sorted(found, key=lambda release: (moments[release], release.version), reverse=True)
        newest = newest_first[0]
        if moments[newest] >= last_plain and (highest_plain is None or newest.version > highest_plain):
            forms.append((moments[newest], template, tuple(newest_first)))
    recent = sorted(forms, key=lambda form: form[0], reverse=True)[:_MAX_FORMS]
    for _, template, found_tags in sorted(recent, key=lambda form: -len(form[2])):
        if _is_stated(project, found_tags[0]):
            return TagForm(template, found_tags, confirmed=True)
    if plain or not recent:
        return None
    _, template, found_tags = max(recent, key=lambda form: len(form[2]))
    return TagForm(template, found_tags, confirmed=False)


def _by_template(project: Project) -> dict[str, list[Release]]:
    found = defaultdict(list)
    for name, commit in refs.listing(project.repo, "refs/tags", peel=True).items():
        tag = name.removeprefix("refs/tags/")
        match = _NAMED.fullmatch(tag)
        if match is None or tag_version(project.tag_template, tag):
            continue
        placeholder = "{version}" if match["dot"] == "." else f"{{version:{match['dot']}}}"
        template = templates.escape(match["prefix"]) + placeholder
        if version := tag_version(template, tag):
            found[template].append(Release(version, tag, commit))
    return found


def _dated(project: Project, found: list[Release]) -> dict[Release, int]:
    commits = objects.read_commits(project.repo, [release.commit for release in found])
    return {release: commit.committed_at for release, commit in zip(found, commits, strict=True)}


def _is_stated(project: Project, release: Release) -> bool:
    with suppress(ReleaseError):
        stated = bump.version_at(project, release.commit)
        return stated is not None and tag_version("{version}", stated) == release.version
    return False
