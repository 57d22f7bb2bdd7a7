"""The `[changelog]` settings that a project's last releases support. Nothing from the repository is run."""

import posixpath
import re
from collections.abc import Callable, Sequence

from ...git import diffs, objects
from ...history.past_releases import Learned, PastRelease
from ...project import Project
from ...templates import Values
from .. import documents, fragments, headings, options, sections
from ..options import Towncrier

_CHANGELOG = re.compile(r"(?i)(change|history|news)[^/]*")


def learn(
    project: Project,
    past: Sequence[PastRelease],
    head: str,
    *,
    values_of: Callable[[PastRelease], Values] = lambda release: release.values,
) -> list[Learned]:
    repo = project.repo
    paths = objects.list_tree(repo, head)
    for path in ("towncrier.toml", "pyproject.toml"):
        setup = fragments.read(repo, head, Towncrier(path))
        if setup and any(setup.section(repo, release.tagged.sha, values_of(release)) for release in past):
            return [Learned(("changelog", "towncrier"), [{"config": path}], "The last releases used towncrier.")]
    for path in paths:
        document = documents.read(repo, head, path) if _CHANGELOG.fullmatch(posixpath.normpath(path)) else None
        if document and any(section.is_open for section in sections.read(document)[:1]):
            return [Learned(("changelog", "files"), [{"path": path}], f"{path} has an open section.")]
    return []


def explains(project: Project, release: PastRelease, values: Values) -> set[str]:
    """Those of the release commit's changed paths that the settings reproduce."""
    if release.commit is None:
        return set()
    repo = project.repo
    settings = options.read(project)
    parent = release.commit.parents[0]
    changed = {change.old or change.new or "" for change in diffs.changed_files(repo, release.commit)}
    found = set()
    for run in settings.towncrier:
        if setup := fragments.read(repo, parent, run):
            found |= {*setup.fragments(changed), setup.changelog(values)}
    for file in settings.files:
        document = documents.read(repo, parent, file.path)
        if document and headings.closed_by(document, sections.read(document), str(release.version), None):
            found.add(file.path)
    return found & changed
