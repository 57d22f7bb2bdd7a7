"""Release notes: what a version has that its users did not have before."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from packaging.version import Version

from ..errors import ReleaseError
from ..git import diffs, objects
from ..git.objects import Commit
from ..git.repo import Repo
from ..github import markdown
from ..history import branch_names, messages
from ..history.kinds import classify
from ..history.release_branches import existing_branch, later_series_on, trunk_if_it_releases
from ..history.releases import Release, releases, releases_before
from ..history.sameness import Copies
from ..history.span import Span
from ..project import Project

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
_VERSION = r"v?\d+(?:\.\d+)+\S*"
_BUMP = re.compile(
    rf"(?:(?:bump|prepare|release|version|to|for|from|main|master):? )*{_VERSION}(?: (?:to|→|->) {_VERSION})?",
    re.IGNORECASE,
)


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
    new = Span.between(repo, [release.commit for release in shipped], tip)
    elsewhere = new.beside([release.commit for release in shipped], tip)
    entries = tuple(_entry(project, commit) for commit in _news(new, elsewhere))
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


def _news(new: Span, elsewhere: Span) -> list[Commit]:
    listed = new.changes()
    copies = Copies(elsewhere, new)
    copies.prepare(listed)
    changes = [commit for commit in listed if not copies.find(commit)]
    # Newest first, so that a revert of a revert leaves the original.
    standing = {commit.sha for commit in changes}
    reverts = set(new.reverts.values())
    for revert in (commit for commit in reversed(changes) if commit in reverts):
        undone = {c.sha for c in listed if new.reverts.get(c.sha) == revert}
        if revert.sha in standing and undone & standing:
            standing -= {*undone, *([revert.sha] if undone <= standing else [])}
    changes = [commit for commit in changes if commit.sha in standing and not _is_bump(commit)]
    empty = diffs.empty_commits(new.repo, changes)
    return [commit for commit in changes if commit not in empty]


def _is_bump(commit: Commit) -> bool:
    return _BUMP.fullmatch(classify(commit).summary) is not None


def _entry(project: Project, commit: Commit) -> Entry:
    classified, number = classify(commit), messages.pull_request(commit)
    written = _written(project.repo, commit)
    authors = dict.fromkeys(name for part in written for name in (part.author_name, *messages.co_authors(part)))
    return Entry(commit.sha, classified.kind, classified.summary, number, _url(project, commit, number), tuple(authors))


def _written(repo: Repo, commit: Commit) -> list[Commit]:
    """The commits whose authors wrote this change. A merge's author, which its pick keeps, only pressed the button."""
    sources = messages.picked_from(commit)[:1]
    original = objects.read_commit(repo, sources[0]) if sources and repo.find(sources[0]) else commit
    return [inner for inner in objects.merged_by(repo, original) if len(inner.parents) < 2] or [commit]


def _url(project: Project, commit: Commit, number: int | None) -> str | None:
    if number and project.forge:
        return project.forge.pull_url(number)
    return messages.pull_request_url(commit)


def _markdown(version: Version, previous: str | None, entries: Sequence[Entry]) -> Iterator[str]:
    yield f"# {version}\n"
    if previous:
        yield f"{'Changes' if entries else 'No changes'} since {markdown.escape(previous)}.\n"
    for kind, heading in _HEADINGS.items():
        if group := [entry for entry in entries if entry.kind == kind]:
            yield "\n".join([f"## {heading}\n", *map(_bullet, group), ""])


def _bullet(entry: Entry) -> str:
    link = f"[#{entry.pr}]({entry.url})" if entry.url else f"#{entry.pr}" if entry.pr else entry.commit[:9]
    return f"- {_with_code(entry.summary)} ({link}) by {markdown.escape(', '.join(entry.authors))}"


def _with_code(summary: str) -> str:
    """A title as plain text, except that words in backticks stay code."""
    parts = re.split(r"(?<!\S)`([^`]+)`(?!\S)", summary)
    shown = (markdown.code(part) if index % 2 else markdown.escape(part) for index, part in enumerate(parts))
    return " ".join(part for part in shown if part)
