"""What the last release commits changed that the settings would not, found by making those commits again."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from ... import changelog
from ...errors import ReleaseError
from ...git import diffs
from ...history.generalizing import Sample, candidates, holds_version
from ...history.past_releases import PastRelease
from ...project import Project
from ...templates import Values
from ...text import decode
from ...versioning import bump

_RELEASES_REPLAYED = 3


@dataclass(frozen=True)
class Gap:
    path: str
    """With `{version}` where a file is named after its release."""
    releases: tuple[str, ...]


def find_gaps(project: Project, past: Mapping[PastRelease, Values]) -> tuple[Gap, ...]:
    """Those that the most releases have come first."""
    found = defaultdict(list)
    for release in [release for release in past if release.commit][:_RELEASES_REPLAYED]:
        values = past[release]
        for path in _not_reproduced(project, release, values):
            named = candidates(Sample(path, Values(values.version)))
            found[named[0] if named else path].append(str(release.version))
    gaps = (Gap(path, tuple(versions)) for path, versions in found.items())
    return tuple(sorted(gaps, key=lambda gap: (-len(gap.releases), gap.path)))


def _not_reproduced(project: Project, release: PastRelease, values: Values) -> set[str]:
    assert release.commit
    changed = {change.new or change.old or "" for change in diffs.changed_files(project.repo, release.commit)}
    with suppress(ReleaseError):
        changed -= changelog.explains(project, release, values)
    with suppress(ReleaseError):
        changed -= _bumped_alike(project, release, values)
    return changed


def _bumped_alike(project: Project, release: PastRelease, values: Values) -> set[str]:
    """The files in which a bump writes every line with the version that the release commit wrote."""
    assert release.commit
    parent, version = release.commit.parents[0], str(release.version)
    plan = bump.plan_commit(project, parent, version, also=values.groups, date=values.date, force=True, search=False)
    added = diffs.added_lines(project.repo, parent, release.commit.sha)
    alike = set()
    for edit in plan.edits:
        ours = {line.strip() for line in decode(edit.new).splitlines()}
        theirs = {line.strip() for line in added.get(edit.path, []) if holds_version(line, version)}
        if theirs <= ours:
            alike.add(edit.path)
    return alike
