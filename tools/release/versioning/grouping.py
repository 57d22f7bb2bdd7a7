"""Finding the groups of a repository: the packages whose version is not the main one."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from .. import templates
from ..git import refs
from ..project import Project
from . import layout, lines, numbers, packages, past, patterns
from .declarations import Declaration
from .discovery import Survey
from .judging import is_locked
from .precedents import Archive, Precedent
from .sites import Mention, Site

_COMPARED_RELEASES = 3


@dataclass(frozen=True)
class Member:
    folder: str
    name: str
    source: Site
    declared: list[Declaration]
    """The declarations in its folder that hold its version. The first states it."""

    @property
    def version(self) -> str:
        return self.declared[0].mention.version


def find(
    survey: Survey,
    folders: Collection[str],
    taken: Collection[tuple[str, int]],
    archive: Archive,
    precedents: Sequence[Precedent],
) -> dict[str, list[Member]]:
    """By a name for each group, the packages in `folders` whose version is stated in no place that is `taken`."""
    groups: list[list[Member]] = []
    for member in _members(survey, folders, taken):
        same = (group for group in groups if _move_together(group[0], member, archive, precedents))
        if (group := next(same, None)) is None:
            groups.append([member])
        else:
            group.append(member)
    named: dict[str, list[Member]] = {}
    for group in groups:
        name = next(name for name in _names(group, survey) if name not in named)
        named[name] = group
    return named


def mentions(group: Sequence[Member], survey: Survey) -> list[Mention]:
    """The lines that look like the group's sites: its declarations, the pins on it, and variables named after it."""
    found = [declared.mention for member in group for declared in member.declared]
    version, names = group[0].version, {member.name for member in group}
    declared_at = {declared.mention.place for declared in survey.declared}
    for document in survey.documents:
        if past.stem(version) not in document.text or is_locked(document) or layout.is_prose(document.path):
            continue
        for token in lines.tokens(document, [version]):
            is_free = token.place not in declared_at and not layout.is_test(document.path)
            if is_free and past.is_version(token.version, version) and _refers_to(token, names):
                found.append(lines.with_upper_bound(token))
    return found


def tag(project: Project, versions: Collection[str], main_versions: Collection[str]) -> tuple[str, str] | None:
    """The template of the group's own tags, and the newest that it was learned from."""
    tags = [name.removeprefix("refs/tags/") for name in refs.listing(project.repo, "refs/tags")]
    for version in sorted(versions, key=numbers.order, reverse=True):
        for name in tags:
            prefix = name.removesuffix(version)
            template = templates.escape(prefix) + "{version}"
            is_own = prefix != name and re.search(r"[A-Za-z]{2}.*[^\d.]$", prefix) and template != project.tag_template
            if is_own and version not in main_versions:
                return template, name
    return None


def _members(survey: Survey, folders: Collection[str], taken: Collection[tuple[str, int]]) -> Iterator[Member]:
    by_folder = packages.declared_in(survey.names.packages, survey.declared)
    seen = set()
    # A Cargo.toml or a package.json beside a Python manifest names something else.
    for manifest in sorted(survey.names.packages, key=lambda path: (packages.folder_of(path), path.lower()[-10:])):
        folder = packages.folder_of(manifest)
        if folder not in folders or folder in seen or not manifest.endswith(("pyproject.toml", ".py", ".cfg")):
            continue
        seen.add(folder)
        stating = packages.stating(manifest, by_folder)
        if stating is None or stating.mention.place in taken or numbers.is_placeholder(stating.mention.version):
            continue
        version = stating.mention.version
        copies = [one for one in by_folder[folder] if one.mention.agrees_with(version) and one is not stating]
        declared = [stating, *(one for one in copies if one.mention.place not in taken)]
        source = patterns.describe(stating.mention, stating.mention.fields)
        if source is not None and folder != ".":
            yield Member(folder, survey.names.packages[manifest], source, declared)


def _move_together(one: Member, other: Member, archive: Archive, precedents: Sequence[Precedent]) -> bool:
    """Whether two packages have the same version, and not just for today."""
    if not numbers.same(one.version, other.version):
        return False
    for precedent in precedents[:_COMPARED_RELEASES]:
        first, second = (archive.version(precedent.tagged, member.source) for member in (one, other))
        if first and second and not numbers.same(first, second):
            return False
    return True


def _names(group: Sequence[Member], survey: Survey) -> Iterator[str]:
    """Names for a group, the best first: `core` for demo-core, beside demo."""
    if len(group) > 1 and numbers.order(group[0].version).pre:
        yield "prerelease"
    first_words = {name.partition("-")[0] for name in survey.names.packages.values()}
    full = min((member.name for member in group), key=len)
    prefixes = [*sorted(survey.names.modules), *(first_words if len(first_words) == 1 else ())]
    for name in (*(full.removeprefix(f"{prefix}-") for prefix in prefixes if full.startswith(f"{prefix}-")), full):
        if re.fullmatch(r"[a-z][a-z\d-]*", name):
            yield name
    yield from (f"group{number}" for number in range(1, len(survey.names.packages) + 2))


def _refers_to(token: Mention, names: Collection[str]) -> bool:
    if lines.is_commentary(token):
        return False
    pin = lines.pin(token)
    if pin is not None and "version" not in pin.package:
        return pin.package in names and pin.operator not in ("<", ">", "!=") and layout.is_manifest(token.document.path)
    words = lines.words(lines.variable(token) or "")
    is_bound = bool({"min", "minimum", "max", "maximum", "oldest"} & set(words))
    return "version" in words and not is_bound and any(f"-{name}-" in f"-{'-'.join(words)}-" for name in names)
