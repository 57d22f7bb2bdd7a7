"""Earlier releases, as examples of what a release changes: the files just before each, and at its tag."""

import datetime
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from packaging.version import Version

from ..git import files, objects
from ..git.repo import Repo
from ..history.past_releases import PastRelease, past_releases
from ..history.releases import Release, releases
from ..project import Project
from . import numbers
from .documents import Document
from .sites import Site

_MAX_COMMITS_IN_RELEASE = 5
_MAX_NAMED = 3


@dataclass(frozen=True)
class Precedent:
    """One release of one version. For a group, `name` is the main version that it was released with."""

    name: str
    version: str
    date: datetime.date
    tagged: str
    before: str | None
    """The commit just before the release's own commits."""
    earlier: str | None
    """The commit of the release before it."""
    earlier_version: str | None
    stated: str | None = None
    """What the first site held at the tag."""
    unreleased: str | None = None
    """What the first site held at `before`, if that was no released version."""

    @property
    def is_preview(self) -> bool:
        return numbers.order(self.version).is_prerelease


@dataclass(frozen=True)
class Archive:
    """Files of earlier commits, each read once."""

    repo: Repo
    _read: dict[tuple[str, str], Document | None] = field(default_factory=dict)
    _changed: dict[tuple[str, str], set[str]] = field(default_factory=dict)

    def load(self, precedents: Sequence[Precedent], paths: Collection[str]) -> None:
        """Read these files around each release in one go."""
        commits = {commit for one in precedents for commit in (one.tagged, one.before, one.earlier) if commit}
        self._load([(commit, path) for commit in commits for path in paths])

    def document(self, commit: str | None, path: str) -> Document | None:
        if commit is None:
            return None
        self._load([(commit, path)])
        return self._read[commit, path]

    def version(self, commit: str | None, site: Site) -> str | None:
        document = self.document(commit, site.path)
        found = site.find(document) if document else []
        return found[0].version if found else None

    def changed(self, precedent: Precedent) -> set[str]:
        """The files that the release's own commits edited."""
        return self.edited(precedent.before, precedent.tagged)

    def edited(self, old: str | None, new: str) -> set[str]:
        if old is None:
            return set()
        if (old, new) not in self._changed:
            self._changed[old, new] = files.edited_between(self.repo, old, new)
        return self._changed[old, new]

    def lost_and_gained(self, precedent: Precedent, path: str) -> tuple[list[str], list[str]]:
        """The lines that the release's own commits took out of a file, and those that they put in."""
        old, new = self.document(precedent.before, path), self.document(precedent.tagged, path)
        if old is None or new is None:
            return [], []
        old_lines, new_lines = Counter(old.stripped_lines), Counter(new.stripped_lines)
        return list(old_lines - new_lines), list(new_lines - old_lines)

    def _load(self, wanted: Sequence[tuple[str, str]]) -> None:
        missing = [key for key in wanted if key not in self._read]
        contents = objects.read_objects(self.repo, [f"{commit}:{path}" for commit, path in missing])
        distinct: dict[Document, Document] = {}
        for (commit, path), data in zip(missing, contents, strict=True):
            document = None if data is None else Document(path, data)
            self._read[commit, path] = distinct.setdefault(document, document) if document else None


def of_project(project: Project, archive: Archive, source: Site | None) -> list[Precedent]:
    """The last releases, newest first, with the last of each kind: habits differ for patches and previews."""
    chosen = {release.tag: release for release in past_releases(project)}
    for count, is_of_kind in ((3, _opens_series), (2, _is_patch), (1, _is_preview)):
        chosen |= {release.tag: release for release in past_releases(project, count, keep=is_of_kind)}
    known = [release for release in releases(project) if not release.version.is_devrelease]
    newest_first = sorted(chosen.values(), key=lambda one: (one.tagged.committed_at, one.version), reverse=True)
    return [_precedent(archive, release, known, source) for release in newest_first]


def of_group(precedents: Sequence[Precedent], archive: Archive, source: Site) -> list[Precedent]:
    """Those of the project's releases that gave a new version to the group whose first site is `source`."""
    found = []
    for precedent in precedents:
        version = archive.version(precedent.tagged, source)
        before = archive.version(precedent.before, source)
        earlier = archive.version(precedent.earlier, source)
        if version is not None and version != (earlier or before):
            unreleased = before if before and numbers.is_development(before) else None
            found.append(
                replace(precedent, version=version, stated=version, earlier_version=earlier, unreleased=unreleased)
            )
    return found


def named(precedents: Sequence[Precedent]) -> str:
    """The newest of them, for a sentence: `1.2, 1.1 and 1.0`."""
    *others, last = (precedent.name for precedent in precedents[:_MAX_NAMED])
    return f"{', '.join(others)} and {last}" if others else last


def changed_by(precedents: Sequence[Precedent]) -> str:
    commits = "commits" if len(precedents) > 1 else "commit"
    return f"Changed by the release {commits} of {named(precedents)}"


def _opens_series(version: Version) -> bool:
    return not version.is_prerelease and not version.is_postrelease and version.micro == 0


def _is_patch(version: Version) -> bool:
    return not version.is_prerelease and version.micro > 0


def _is_preview(version: Version) -> bool:
    return version.is_prerelease


def _precedent(archive: Archive, release: PastRelease, known: Sequence[Release], source: Site | None) -> Precedent:
    version = str(release.version)
    lower = [other for other in known if other.version < release.version]
    comparable = [other for other in lower if release.version.is_prerelease or not other.version.is_prerelease]
    earlier = comparable[-1] if comparable else None
    last = release.commit or release.tagged
    before = last.parents[0] if last.parents else None
    precedent = Precedent(
        name=version,
        version=version,
        date=release.values.date or datetime.date.today(),
        tagged=release.tagged.sha,
        before=before,
        earlier=earlier.commit if earlier else None,
        earlier_version=str(earlier.version) if earlier else None,
    )
    if source is None:
        return precedent
    if before is not None:
        before = _before_version_was_set(archive, before, source, version, precedent.earlier)
    was = archive.version(before, source)
    was_released = was is None or any(numbers.same(was, str(other.version)) for other in lower)
    stated = archive.version(precedent.tagged, source)
    return replace(precedent, before=before, stated=stated, unreleased=None if was_released else was)


def _before_version_was_set(archive: Archive, start: str, source: Site, version: str, earlier: str | None) -> str:
    """A release may take a few commits: one for the version, say, and then one for the changelog."""
    if not numbers.same(archive.version(start, source) or "", version):
        return start
    commits = objects.log(archive.repo, start, first_parent=True, limit=_MAX_COMMITS_IN_RELEASE)
    for commit in reversed(commits):
        held = archive.version(commit.sha, source)
        if not numbers.same(held or "", version):
            # Straight after the release before, the version was set for development and not for this release.
            return start if commit.sha == earlier or held is None else commit.sha
    return start
