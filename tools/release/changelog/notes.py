"""A release's section of the changelog, as its release notes."""

import textwrap
from collections.abc import Iterator

from .. import templates
from ..github import markdown
from ..project import Project
from ..templates import Values
from . import documents, fragments, markup, options, sections
from .documents import Document
from .sections import Section


def release_notes(project: Project, commit: str, version: str) -> str | None:
    """The entries for `version` as Markdown. None if no changelog has a finished section with any.

    Where several changelogs have some, each comes under its path.
    """
    by_text: dict[str, str] = {}
    for document, section in _sections(project, commit, version):
        text = _as_markdown(document, section)
        if text:
            by_text.setdefault(text, document.path)
    if len(by_text) > 1:
        return "\n".join(f"# {markdown.code(path)}\n\n{text}\n" for text, path in by_text.items())
    return next((f"{text}\n" for text in by_text), None)


def _sections(project: Project, commit: str, version: str) -> Iterator[tuple[Document, Section]]:
    repo = project.repo
    settings = options.read(project)
    values = Values(version)
    files = settings.files if settings.notes is None else (options.File(settings.notes),)
    for run in settings.towncrier if settings.notes is None else ():
        setup = fragments.read(repo, commit, run)
        if setup is not None and setup.group is None:
            written = setup.section(repo, commit, values)
            if written is not None:
                yield written
    for file in files:
        document = documents.read(repo, commit, templates.fill(file.path, values)) if file.group is None else None
        if document is None:
            continue
        section = sections.naming(sections.read(document, file.unreleased), version)
        if section is not None and not section.is_open:
            yield document, section


def _as_markdown(document: Document, section: Section) -> str:
    entries = list(section.entries(document))
    if not document.is_markdown and not any(line.startswith("## ") for line in document.lines):
        from .restructured import to_markdown

        return to_markdown(textwrap.dedent("\n".join(entries)), "\n".join(document.lines))
    comments = markup.comment_lines(entries, is_markdown=True)
    entries = markup.trimmed([line for index, line in enumerate(entries) if index not in comments])
    if entries and markup.RULE.fullmatch(entries[-1]) and entries[-1][0] in "-*_":
        entries = markup.trimmed(entries[:-1])
    text = "\n".join(entries)
    definitions = _definitions_used(document, text)
    return "\n".join([text, "", *definitions]) if definitions else text


def _definitions_used(document: Document, text: str) -> list[str]:
    """The definitions of links such as `[#12]`, which are at the bottom of the file."""
    lowered = text.lower()
    used = []
    for line in document.lines:
        definition = markup.LINK_DEFINITION.match(line)
        if definition and f"[{definition['markdown']}]".lower() in lowered and line not in text:
            used.append(line)
    return used
