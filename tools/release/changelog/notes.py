"""A release's section of the changelog, as its release notes."""

from collections.abc import Iterator

from .. import templates
from ..project import Project
from ..templates import Values
from . import documents, fragments, markup, options, sections
from .documents import Document
from .sections import Section


def release_notes(project: Project, commit: str, version: str) -> str | None:
    """The entries for `version` as Markdown. None if no changelog has a finished section with any."""
    for document, section in _sections(project, commit, Values(version)):
        entries = markup.trimmed(section.entries(document))
        if entries:
            return "\n".join(entries) + "\n"
    return None


def _sections(project: Project, commit: str, values: Values) -> Iterator[tuple[Document, Section]]:
    repo = project.repo
    settings = options.read(project)
    paths = [file.path for file in settings.files]
    if settings.notes is not None:
        paths = [settings.notes]
    else:
        for run in settings.towncrier:
            setup = fragments.read(repo, commit, run)
            written = setup.section(repo, commit, values) if setup else None
            if written is not None:
                yield written
    for path in paths:
        document = documents.read(repo, commit, templates.fill(path, values))
        section = sections.naming(sections.read(document), values.version or "") if document else None
        if document and section and not section.is_open:
            yield document, section
