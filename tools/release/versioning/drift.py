"""Reading every site of a checkout or a commit, and comparing each with the version."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from msgspec import UNSET, UnsetType

from .. import templates
from ..errors import ReleaseError
from ..history.releases import releases
from ..project import Project
from . import locks, numbers, past
from .discovery import Suggestion, discover
from .documents import Document
from .locks import Entry
from .placeholders import STAGE, WHOLE, Target
from .sites import Group, Mention, Site, VersionSettings, states_whole_version
from .trees import Tree

Sites = dict[Site | Entry, list[Mention]]
_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "Cargo.toml", "package.json")
_GROUP_NAME = re.compile(r"[A-Za-z][\w-]*", re.ASCII)


@dataclass(frozen=True)
class Stale:
    path: str
    line: int
    found: str
    group: str | UnsetType = UNSET


@dataclass(frozen=True)
class Drift:
    version: str
    stale: tuple[Stale, ...]
    groups: Mapping[str, str] | UnsetType = UNSET


@dataclass(frozen=True)
class Reading:
    """What the sites hold now. `version` is None for a project that has no tag and no site."""

    project: Project
    settings: VersionSettings
    version: str | None
    from_tags: bool
    sites: Sites
    groups: Mapping[str, "Reading"] = field(default_factory=dict)
    group: Group | None = None
    """Set if this is the reading of a group."""
    locks: tuple[Document, ...] = ()
    suggestions: tuple[Suggestion, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def group_versions(self) -> dict[str, str]:
        return {name: group.version or "" for name, group in self.groups.items()}

    @property
    def listed(self) -> tuple[Site, ...]:
        return self.settings.sites or ()

    @property
    def in_development(self) -> bool:
        return numbers.is_development(self.version or "") or _is_flagged_unreleased(self.sites)

    @cached_property
    def released(self) -> list[str]:
        """The versions that have a tag."""
        if self.group is None:
            return [str(release.version) for release in releases(self.project)]
        return past.tagged_as(self.project.repo, self.group.tag) if self.group.tag else []

    def is_released(self, version: str) -> bool:
        return any(numbers.same(version, released) for released in self.released)

    def drift(self) -> Drift:
        if self.version is None:
            raise no_version(self.from_tags)
        stale = set(self._stale())
        for name, group in self.groups.items():
            stale.update(replace(found, group=name) for found in group._stale())
        in_order = sorted(stale, key=lambda site: (site.path, site.line, site.found))
        return Drift(self.version, tuple(in_order), self.group_versions or UNSET)

    def _stale(self) -> Iterator[Stale]:
        target = Target(self.version or "", self.in_development)
        for site, found in self.sites.items():
            for mention in found:
                if site.takes(target) and not mention.holds(target) and not self._awaits_release(site, mention):
                    yield Stale(mention.document.path, mention.line, mention.version)

    def _awaits_release(self, site: Site | Entry, mention: Mention) -> bool:
        """Whether the site rightly holds an earlier release, as the version has been set but not yet released."""
        if site.when is UNSET or self.is_released(self.version or ""):
            return False
        return any(map(mention.agrees_with, self.released))


def read(project: Project, tree: Tree) -> Reading:
    """Read the sites that the settings list, or else those that can be found."""
    return read_as(project, tree, project.settings.table("version", VersionSettings))


def read_as(project: Project, tree: Tree, settings: VersionSettings) -> Reading:
    if settings.lists_sites:
        return read_sites(project, tree, settings)
    found = discover(project, tree, settings)
    return replace(read_sites(project, tree, found.settings), suggestions=found.suggestions)


def read_sites(project: Project, tree: Tree, settings: VersionSettings) -> Reading:
    reading = _read_listed(project, tree, settings)
    documents = _read_locks(project, tree, settings.locks or ())
    in_groups = {
        posixpath.normpath(folder): name for name, group in settings.groups.items() for folder in group.packages
    }

    def with_locks(one: Reading, name: str | None) -> Reading:
        mentions = [mention for site, found in one.sites.items() if site.when is UNSET for mention in found]
        folders = {".": name is None and not one.from_tags} | {key: group == name for key, group in in_groups.items()}
        sites = dict(one.sites)
        for lock in documents:
            sites.update(locks.entries(tree, lock, mentions, folders).items())
        return replace(one, sites=sites, locks=documents)

    groups = {name: with_locks(group, name) for name, group in reading.groups.items()}
    return replace(with_locks(reading, None), groups=groups)


def _read_locks(project: Project, tree: Tree, paths: Sequence[str]) -> tuple[Document, ...]:
    documents = tree.read(paths)
    advice = f"Correct or remove it in `locks`, in {project.settings.source}."
    for path in paths:
        if path not in documents:
            raise ReleaseError(f"The lock file {path} does not exist. {advice}")
        if not locks.is_supported(documents[path].path):
            raise ReleaseError(f"{path} is not a lock file that can be bumped: {', '.join(locks.NAMES)}. {advice}")
    return tuple(documents.values())


def _read_listed(project: Project, tree: Tree, settings: VersionSettings) -> Reading:
    listed = settings.sites or ()
    sites = _find(project, tree, listed)
    groups = {name: _read_group(project, tree, name, group) for name, group in settings.groups.items()}
    _require_one_version_a_place(project, sites, groups)
    if listed and not settings.from_tags:
        return Reading(project, settings, _stated(project, listed[0], sites), False, sites, groups)
    # Between a bump and its tag, the files are ahead.
    stated = [sites[site][0].version for site in listed if states_whole_version(site)][:1]
    newest = [moment.version for moment in past.tagged(project, tree.head)[:1]]
    if settings.from_tags and not newest:
        project.repo.require_full_history()
    version = max(stated + newest, key=numbers.order, default=None)
    return Reading(project, settings, version, settings.from_tags or bool(newest), sites, groups)


def holds_package(tree: Tree, folder: str) -> bool:
    return bool(tree.read(posixpath.join(folder, manifest) for manifest in _MANIFESTS))


def no_version(from_tags: bool) -> ReleaseError:
    if from_tags:
        return ReleaseError("The version comes from tags, and there is none yet. Make the first: `git tag v0.1.0`.")
    return ReleaseError(
        "Found no version in this repository's files or tags. "
        "Write one in version.txt, or list the lines that hold it as [version] sites in rlrelease.toml."
    )


def _read_group(project: Project, tree: Tree, name: str, group: Group) -> Reading:
    source = project.settings.source
    if not _GROUP_NAME.fullmatch(name):
        raise ReleaseError(f"{name!r} cannot name a group in {source}. Start with a letter, and use no dot or space.")
    if not group.sites:
        raise ReleaseError(f"The group {name} has no sites. In {source}, list the lines that hold its version.")
    if group.tag is not None:
        setting = f"version.groups.{name}.tag"
        templates.check(group.tag, setting, allowed=templates.VERSION_PARTS)
        if not templates.placeholders(group.tag):
            raise ReleaseError(
                f"Bad setting `{setting}`: {group.tag!r} is the same for every version. Add {{version}}."
            )
    for folder in group.packages:
        if not holds_package(tree, folder):
            raise ReleaseError(f"The group {name} lists {folder}, which holds no package. Correct it in {source}.")
    sites = _find(project, tree, group.sites)
    version = _stated(project, group.sites[0], sites)
    return Reading(project, VersionSettings(group.sites), version, False, sites, group=group)


def _find(project: Project, tree: Tree, listed: Sequence[Site]) -> Sites:
    documents = tree.read(site.path for site in listed)
    sites: Sites = {site: site.find(documents[site.path]) if site.path in documents else [] for site in listed}
    if problems := [_problem(site, documents.get(site.path)) for site in listed if not sites[site]]:
        raise ReleaseError(
            f"{'; '.join(problems)}. Nothing was changed. "
            f"Restore the line, or correct or remove its site in {project.settings.source}."
        )
    return sites


def _stated(project: Project, first: Site, sites: Sites) -> str:
    if not states_whole_version(first) or first.when is not UNSET:
        holds = "a part of the version" if first.when is UNSET else "releases"
        raise ReleaseError(
            f"The first site, {first.path}, holds only {holds}. "
            f"In {project.settings.source}, put a site with {{version}} first."
        )
    return stated_by(sites)


def stated_by(sites: Sites) -> str:
    """The version by the first site. If that has only numbers, its neighbours may say the rest."""
    always = [found[0] for site, found in sites.items() if site.when is UNSET and found]
    first = always[0]
    if first.kinds.intersection(WHOLE):
        return first.version
    neighbours = [mention for mention in always if mention.document == first.document]
    stage = [field for mention in neighbours for field in mention.fields if field.kind in STAGE]
    version = replace(first, fields=(*first.fields, *stage)).version
    has_whole = any(mention.kinds.intersection(WHOLE) for mention in always)
    if _is_flagged_unreleased(sites) and not has_whole and not numbers.is_development(version):
        return f"{version}.dev0"
    return version


def _is_flagged_unreleased(sites: Sites) -> bool:
    for mention in (mention for found in sites.values() for mention in found):
        if "phase" in mention.kinds and numbers.is_development(mention.version):
            return True
        if any(field.kind == "released" and field.found == field.form.split("|")[1] for field in mention.fields):
            return True
    return False


def _require_one_version_a_place(project: Project, sites: Sites, groups: Mapping[str, Reading]) -> None:
    owners = {"the main version": sites} | {f"the group {name}": group.sites for name, group in groups.items()}
    taken: dict[tuple[str, int], str] = {}
    for owner, listed in owners.items():
        for mention in (mention for found in listed.values() for mention in found):
            other = taken.setdefault((mention.document.path, mention.start), owner)
            if other != owner:
                raise ReleaseError(
                    f"{mention.document.path}:{mention.line} is a site of both {other} and {owner}. "
                    f"In {project.settings.source}, remove one, or make its pattern more exact."
                )


def _problem(site: Site, document: Document | None) -> str:
    if document is None:
        return f"The version site {site.path} does not exist"
    where = f"{site.path}, section [{site.section}]," if site.section else site.path
    return f"Nothing in {where} matches `{site.pattern}`"
