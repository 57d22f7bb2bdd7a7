"""Release notes: what a version has that its users did not have before."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from packaging.version import Version

from ..errors import ReleaseError
from ..git import objects
from ..github import markdown
from ..history import branch_names, messages
from ..history.kinds import classify
from ..history.release_branches import existing_branch, later_series_on, trunk_if_it_releases
from ..history.releases import Release, releases, releases_before
from ..history.span import Span
from ..project import Project
from .credits import Credit
from .news import find_news

_HEADINGS = {
    "breaking": "Breaking changes",
    "feature": "Features",
    "bugfix": "Bug fixes",
    "performance": "Performance",
    "deprecation": "Deprecations",
    "revert": "Reverts",
    "docs": "Documentation",
    "refactor": "Refactoring",
    "tests": "Tests and benchmarks",
    "build": "Build and CI",
    "other": "Other changes",
}


@dataclass(frozen=True)
class Entry:
    commit: str
    kind: str
    summary: str
    pr: int | None
    url: str | None
    authors: tuple[str, ...]


@dataclass(frozen=True)
class Notes:
    version: str
    commit: str
    previous: str | None
    """The tag of the release that these notes follow."""
    entries: tuple[Entry, ...]
    markdown: str


def write_notes(project: Project, version: Version, revision: str | None = None) -> Notes:
    """The notes for `revision`, else the version's tag, else its release branch, else the trunk."""
    repo = project.repo
    repo.require_full_history()
    tagged = next((release.commit for release in releases(project) if release.version == version), None)
    if revision is None:
        tip = tagged or _branch_tip(project, version) or _trunk_for(project, version)
    else:
        tip = repo.resolve(revision)
    shipped = _shipped_before(project, version, tagged)
    had = [release.commit for release in shipped]
    new = Span.between(repo, [*had, *_long_released(project, shipped)], tip)
    entries = tuple(_entry(project, credit) for credit in find_news(project, new, had, tip))
    previous = shipped[-1].tag if shipped else None
    return Notes(str(version), tip, previous, entries, "\n".join(_markdown(version, previous, entries)))


def _branch_tip(project: Project, version: Version) -> str | None:
    """A branch such as `stable` is only the version's while it is on the same series."""
    branch = existing_branch(project, version)
    tip = project.release_tip(branch) if branch else None
    if tip is None or trunk_if_it_releases(project, version):
        return None
    is_shared = not branch_names.names_series(project.branch_template)
    return None if is_shared and later_series_on(project, tip, version) else tip


def _trunk_for(project: Project, version: Version) -> str:
    """The trunk, unless it has gone on to a later version, whose changes it would pass off as this one's."""
    if later := [release for release in releases(project) if release.version > version]:
        raise ReleaseError(
            f"{version} has no tag or branch, and the trunk cannot stand for it, since {later[0].tag} is out. "
            f"Run `cut {version}` first, or name a commit with --rev."
        )
    return project.trunk.tip


def _shipped_before(project: Project, version: Version, tagged: str | None) -> list[Release]:
    """The series that users upgrade from, and this version's own pre-releases. Their tags need not be ancestors."""
    earlier = releases_before(project, version)
    if tagged:
        # A patch to the old series that came out later changes nothing about what was new here.
        ours, *theirs = objects.read_commits(project.repo, [tagged, *(release.commit for release in earlier)])
        earlier = [r for r, c in zip(earlier, theirs, strict=True) if c.committed_at <= ours.committed_at] or earlier
    series = [release.version.release[:2] for release in earlier if not release.version.is_prerelease][-1:]
    return [release for release in earlier if release.version.is_prerelease or release.version.release[:2] in series]


def _long_released(project: Project, shipped: Sequence[Release]) -> list[str]:
    """The releases of older series that were out before the series that users upgrade from. They may be merged late."""
    if not shipped:
        return []
    older = [release.commit for release in releases_before(project, shipped[0].version)]
    first, *others = objects.read_commits(project.repo, [shipped[0].commit, *older])
    return [commit.sha for commit in others if commit.committed_at <= first.committed_at]


def _entry(project: Project, credit: Credit) -> Entry:
    classified = classify(credit.titled)
    return Entry(
        credit.commit.sha, classified.kind, classified.summary, credit.pr, _url(project, credit), credit.authors
    )


def _url(project: Project, credit: Credit) -> str | None:
    if credit.pr and project.forge:
        return project.forge.pull_url(credit.pr)
    for commit in (credit.original, credit.commit):
        if messages.pull_request(commit) == credit.pr:
            return messages.pull_request_url(commit)
    return None


def _markdown(version: Version, previous: str | None, entries: Sequence[Entry]) -> Iterator[str]:
    yield f"# {version}\n"
    if previous:
        yield f"{'Changes' if entries else 'No changes'} since {markdown.escape(previous)}.\n"
    for kind, heading in _HEADINGS.items():
        if group := [entry for entry in entries if entry.kind == kind]:
            yield "\n".join([f"## {heading}\n", *map(_bullet, group), ""])


def _bullet(entry: Entry) -> str:
    link = f"[#{entry.pr}]({entry.url})" if entry.url else f"#{entry.pr}" if entry.pr else entry.commit[:9]
    authors = f" by {markdown.escape(', '.join(entry.authors))}" if entry.authors else ""
    return f"- {_with_code(entry.summary)} ({link}){authors}"


def _with_code(summary: str) -> str:
    """A title as plain text, except that words in backticks stay code."""
    parts = re.split(r"(?<!\S)`([^`]+)`(?!\S)", summary)
    shown = (markdown.code(part) if index % 2 else markdown.escape(part) for index, part in enumerate(parts))
    return " ".join(part for part in shown if part)
