"""What history knows: the versions that the project has had, and the lines that kept step with them."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from ..git import files, objects, refs
from ..git.repo import Repo
from ..history.releases import releases, tag_version
from ..project import Project
from . import lines, numbers
from .declarations import declarations
from .documents import Document
from .sites import Mention

_MAX_COMMITS = 400
_MAX_BUMPS = 8


@dataclass(frozen=True)
class Moment:
    """A commit, and the project's version in it."""

    commit: str
    version: str


@dataclass(frozen=True)
class Evidence:
    held: dict[tuple[str, str], set[str]]
    """For each shape of line, the versions that it held while they were the project's."""
    early: set[tuple[str, str]]
    """The shapes that held today's version before the project reached it."""
    lists: set[tuple[str, str]]
    """The shapes that held a version beside an older one, as in a list that every release adds a line to."""

    def followed(self, mention: Mention) -> bool:
        """Whether the line has changed along with the version."""
        shape = lines.shape(mention)
        return len(self.held.get(shape, ())) > 1 and shape not in self.lists

    def held_version(self, mention: Mention, version: str) -> bool:
        return version in self.held.get(lines.shape(mention), ())

    def coincides(self, mention: Mention) -> bool:
        return lines.shape(mention) in self.early


def tagged(project: Project, head: str | None) -> list[Moment]:
    """The releases that `head` descends from, newest first."""
    behind = files.tags_behind(project.repo, head) if head else set()
    return [
        Moment(release.commit, str(release.version)) for release in releases(project)[::-1] if release.tag in behind
    ]


def tagged_as(repo: Repo, template: str) -> list[str]:
    """The versions of the tags that are named by `template`."""
    names = [name.removeprefix("refs/tags/") for name in refs.listing(repo, "refs/tags")]
    return [str(version) for name in names if (version := tag_version(template, name))]


def around_bumps(repo: Repo, head: str | None, path: str) -> list[Moment]:
    """`head`, then the commits on either side of each recent change of the version in `path`, newest first."""
    if head is None:
        return []
    commits = files.commits_changing(repo, head, path, _MAX_COMMITS)
    revisions = [head, *(revision for commit in commits for revision in (commit, f"{commit}^"))]
    contents = objects.read_objects(repo, [f"{revision}:{path}" for revision in revisions])
    stated = {data: _stated(Document(path, data)) for data in set(contents) if data}
    now, *versions = (stated.get(data or b"") for data in contents)
    moments = [Moment(head, now)] if now else []
    for commit, after, before in zip(commits, versions[::2], versions[1::2], strict=True):
        if after and after != before:
            moments += [Moment(commit, after), *([Moment(f"{commit}^", before)] if before else [])]
    return moments


def evidence(repo: Repo, moments: list[Moment], paths: Collection[str], current: str) -> Evidence:
    held, early, lists = defaultdict(set), set(), set()
    known = {current, *(moment.version for moment in moments)}
    found: dict[Document, list[Mention]] = {}
    for moment in list(dict.fromkeys(moments))[: 2 * _MAX_BUMPS + 1]:
        needles = {stem(moment.version), stem(current)}
        names = sorted(files.containing(repo, moment.commit, needles, paths))
        contents = objects.read_objects(repo, [f"{moment.commit}:{name}" for name in names])
        older = {version for version in known if numbers.order(version) < numbers.order(moment.version)}
        is_older = numbers.numbers(moment.version) < numbers.numbers(current)
        for name, data in zip(names, contents, strict=True):
            document = Document(name, data or b"")
            if document not in found:
                found[document] = list(lines.tokens(document, known))
            in_step = {lines.shape(one) for one in found[document] if is_version(one.version, moment.version)}
            for shape in in_step:
                held[shape].add(moment.version)
            lists |= in_step & {lines.shape(one) for one in found[document] if one.version in older}
            if is_older:
                early |= {lines.shape(one) for one in found[document] if one.version == current}
    return Evidence(dict(held), early, lists)


def is_version(found: str, version: str) -> bool:
    """Whether `found` spells `version` in full: `1.0` is too common a number to stand for 1.0.0."""
    return numbers.same(found, version) and len(numbers.order(found).release) >= len(numbers.order(version).release)


def stem(version: str) -> str:
    """Text that any spelling of `version` contains."""
    return re.split(r"[^\d.!]", version)[0].rstrip(".")


def _stated(document: Document) -> str | None:
    return next((declaration.mention.version for declaration in declarations(document)), None)
