"""Which of a past release's changes the `[changelog]` settings account for."""

from ... import templates
from ...git import diffs
from ...history.past_releases import PastRelease
from ...project import Project
from ...templates import Values
from .. import documents, fragments, options
from . import past_edits


def explains(project: Project, release: PastRelease, values: Values) -> set[str]:
    """Those of the release commit's changed paths that the settings reproduce. towncrier is not run.

    A changelog counts if its heading and links come out the same, whatever was done to its entries by hand.
    """
    if release.commit is None or not release.commit.parents:
        return set()
    repo = project.repo
    settings = options.read(project)
    parent, commit = release.commit.parents[0], release.commit.sha
    changes = diffs.changed_files(repo, release.commit)
    deleted = [change.old for change in changes if change.old and change.old != change.new]
    found: set[str] = set()
    for run in settings.towncrier:
        setup = fragments.read(repo, parent, run)
        written = setup.section(repo, commit, values) if setup else None
        if setup and written and setup.section(repo, parent, values) is None:
            found.update(setup.fragments(deleted), [written[0].path])
    for file in settings.files:
        own = file.own(values)
        if own.version is None:
            continue
        path = templates.fill(file.path, own)
        before, after = documents.read(repo, parent, path), documents.read(repo, commit, path)
        edit = past_edits.between(release, own, before, after) if before and after else None
        if edit is not None and edit.is_reproduced(file):
            found.add(edit.after.path)
    return found
