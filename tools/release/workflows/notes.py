"""A release's notes: its section of the changelog where the project keeps one, and otherwise its commits."""

import datetime
from contextlib import suppress
from dataclasses import replace

from packaging.version import Version

from .. import changelog
from ..errors import ReleaseError
from ..git import objects
from ..project import Project
from ..publishing.notes import Notes, write_notes
from ..templates import Values
from ..versioning import groups


def release_notes(project: Project, version: Version, revision: str | None = None) -> tuple[Notes, bool]:
    """The notes, and whether their text is the changelog's. Their `entries` are the commits in either case."""
    notes = write_notes(project, version, revision)
    section = changelog.release_notes(project, notes.commit, str(version)) or _coming_section(project, version, notes)
    if section is None:
        return notes, False
    return replace(notes, markdown=f"# {version}\n\n{section}"), True


def _coming_section(project: Project, version: Version, notes: Notes) -> str | None:
    """The section that the release commit will write, before it has been made."""
    if "changelog" not in project.settings.tables:
        return None
    repo = project.repo
    with suppress(ReleaseError):
        values = Values(str(version), groups.versions_at(project, notes.commit), notes.previous, datetime.date.today())
        if edits := changelog.release_edits(project, notes.commit, values):
            draft = objects.write_draft(repo, objects.edit_tree(repo, notes.commit, edits), notes.commit)
            return changelog.release_notes(project, draft, str(version))
    return None
