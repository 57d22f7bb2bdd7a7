"""The changelogs' part in a release commit, and in the commit after it."""

from packaging.version import Version

from .. import templates
from ..errors import ReleaseError
from ..git import objects
from ..project import Project
from ..templates import Values
from . import building, documents, fragments, headings, options
from .options import File, Towncrier

Edits = dict[str, bytes | None]
"""New contents by path. None deletes the file."""


def release_edits(project: Project, commit: str, values: Values) -> Edits:
    """What a release changes in `commit`. A changelog that has the release's section already is left alone."""
    repo = project.repo
    settings = options.read(project)
    edits: Edits = {}
    for run in settings.towncrier:
        if not _takes_part(run, values.version):
            continue
        setup = fragments.require(repo, commit, run)
        if setup.section(repo, commit, values) is None:
            tree = objects.edit_tree(repo, commit, edits) if edits else commit
            for path, data in building.build(repo, tree, setup, values).items():
                if data is not None or _uses_up_fragments(run, values.version):
                    edits[path] = data
    for file in settings.files:
        own = file.own(values)
        if own.version is None or not _takes_part(file, own.version):
            continue
        path = templates.fill(file.path, own)
        document = documents.read(repo, commit, path)
        if document is None:
            if file.required:
                raise ReleaseError(
                    f"Commit {commit[:12]} has no changelog {path}. Add it, or correct `path` in [[changelog.files]]."
                )
            continue
        document = documents.Document(document.path, edits.get(document.path) or document.data)
        released = headings.release(document, file, own)
        if released != document:
            edits[document.path] = released.data
    return edits


def pending_fragments(project: Project, commit: str, version: str | None = None) -> list[str]:
    """The fragments that `commit` still holds. With `version`, not those that such a release keeps on purpose."""
    runs = [run for run in options.read(project).towncrier if _uses_up_fragments(run, version)]
    paths = objects.list_tree(project.repo, commit) if runs else {}
    found = set()
    for run in runs:
        found.update(fragments.require(project.repo, commit, run).fragments(paths))
    return sorted(found)


def reopen_edits(project: Project, commit: str, released: Values, next_version: str | None) -> Edits:
    """The new "Unreleased" headings after a release. Nothing for a changelog that has one already."""
    edits: Edits = {}
    for file in options.read(project).files:
        own = file.own(released)
        if own.version is None:
            continue
        document = documents.read(project.repo, commit, templates.fill(file.path, own))
        if document is None:
            continue
        reopened = headings.reopen(document, file, own, next_version if file.group is None else None)
        if reopened != document:
            edits[document.path] = reopened.data
    return edits


def _takes_part(changelog: File | Towncrier, version: str | None) -> bool:
    return bool(changelog.pre_releases) or _is_final(version)


def _uses_up_fragments(run: Towncrier, version: str | None) -> bool:
    return run.pre_releases is True or _is_final(version)


def _is_final(version: str | None) -> bool:
    return version is None or not Version(version).is_prerelease
