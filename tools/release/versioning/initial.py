"""`init`: writing what was found into the settings, and keeping whatever is already there."""

import os
import posixpath
from collections.abc import Mapping, MutableMapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import tomlkit
from tomlkit.items import AoT, InlineTable, Table

from .. import settings
from ..git.atomic_write import replace_file
from ..history.packages import find_packages
from ..project import Project
from ..text import decode, encode_like
from . import drift
from .discovery import Suggestion, places
from .proposal import ProposedGroup, propose
from .sites import Group, Site, VersionSettings
from .trees import Checkout

_ADVICE = "The first site states the version. To drop a site for good, comment it out: `init` adds missing ones."


@dataclass(frozen=True)
class Setup:
    """What `init` does, as it is shown."""

    file: str
    changed: bool
    version: str | None
    from_tags: bool
    sites: tuple[Site, ...]
    added: tuple[Site, ...]
    stale: tuple[drift.Stale, ...]
    packages: tuple[str, ...]
    unlisted_packages: tuple[str, ...]
    """Those that were found, and that the user's own list leaves out."""
    suggestions: tuple[Suggestion, ...]
    groups: Mapping[str, Group] = field(default_factory=dict)
    group_versions: Mapping[str, str] = field(default_factory=dict)
    locks: tuple[str, ...] = ()


@dataclass(frozen=True)
class SetupPlan:
    setup: Setup
    content: bytes


@dataclass(frozen=True)
class _Additions:
    """What the settings lack. A group that they have already gets only sites."""

    sites: dict[Site, str]
    from_tags: bool
    locks: dict[str, str]
    groups: dict[str, ProposedGroup]


def plan(project: Project) -> SetupPlan:
    checkout = Checkout(project.repo)
    # A new rlrelease.toml would hide the settings in pyproject.toml, so those are extended where they are.
    name = settings.FILE_NAME if project.settings.source == settings.FILE_NAME else "pyproject.toml"
    file = project.repo.root / name
    old = file.read_bytes() if file.exists() else b""
    text = decode(old)

    existing = project.settings.table("version", VersionSettings)
    folders = tuple(find_packages(project.repo, checkout.head)) if checkout.head else ()
    additions, suggestions = _find_additions(project, checkout, existing, folders, text)
    merged = _merged(existing, additions)
    reading = drift.read_sites(project, checkout, merged)

    document: Any = tomlkit.parse(text.replace("\r\n", "\n"))
    keys = document if name == settings.FILE_NAME else document["tool"]["rlrelease"]
    if not text.strip():
        keys["format"] = settings.FORMAT
    _add_version(keys, additions)
    packages = _add_packages(keys, project, folders)
    content = encoded_like(old, tomlkit.dumps(document))
    covered = _lines(reading)
    setup = Setup(
        file=name,
        changed=content != old,
        version=reading.version,
        from_tags=merged.from_tags,
        sites=reading.listed,
        added=(*additions.sites, *(site for group in additions.groups.values() for site in group.sites)),
        stale=reading.drift().stale if reading.version else (),
        packages=packages,
        unlisted_packages=tuple(folder for folder in folders if folder not in map(posixpath.normpath, packages)),
        suggestions=tuple(found for place, found in suggestions.items() if place not in covered),
        groups=merged.groups,
        group_versions=reading.group_versions,
        locks=merged.locks or (),
    )
    return SetupPlan(setup, content)


def apply(project: Project, plan: SetupPlan) -> None:
    if plan.setup.changed:
        replace_file(Path(os.path.realpath(project.repo.root / plan.setup.file)), plan.content)


def _find_additions(
    project: Project, checkout: Checkout, existing: VersionSettings, folders: tuple[str, ...], text: str
) -> tuple[_Additions, dict[tuple[str, int], Suggestion]]:
    covered = _lines(drift.read_sites(project, checkout, existing))
    found = propose(project, checkout, existing, folders)

    def missing(sites: Mapping[Site, str]) -> dict[Site, str]:
        documents = checkout.read(site.path for site in sites)
        lacking = {}
        for site, evidence in sites.items():
            lines = {(mention.document.path, mention.line) for mention in site.find(documents[site.path])}
            if not lines & covered and not _is_commented_out(site, text):
                lacking[site] = evidence
        return lacking

    groups = {}
    for name, group in found.groups.items():
        at = places(tuple(group.sites), checkout)
        known = next((key for key, one in existing.groups.items() if places(one.sites, checkout) & at), None)
        sites = missing(group.sites)
        if known is not None:
            groups[known] = replace(group, sites=sites)
        elif name not in existing.groups and next(iter(group.sites)) in sites:
            groups[name] = replace(group, sites=sites)
    from_tags = found.from_tags and not existing.lists_sites
    is_dropped = any(line.lstrip("# ").startswith("locks") for line in _comments(text))
    locks = found.locks if existing.locks is None and not is_dropped else {}
    suggestions: dict[tuple[str, int], Suggestion] = {}
    for one in found.suggestions:
        suggestions.setdefault((one.path, one.line), one)
    return _Additions(missing(found.sites), from_tags, locks, groups), suggestions


def _merged(existing: VersionSettings, additions: _Additions) -> VersionSettings:
    groups = dict(existing.groups)
    for name, added in additions.groups.items():
        known = groups.get(name)
        groups[name] = msgspec.structs.replace(known, sites=(*known.sites, *added.sites)) if known else added.settings
    sites = (*(existing.sites or ()), *additions.sites)
    return VersionSettings(
        sites, existing.from_tags or additions.from_tags, existing.locks or tuple(additions.locks), groups
    )


def _lines(reading: drift.Reading) -> set[tuple[str, int]]:
    found = [listed for one in (reading, *reading.groups.values()) for listed in one.sites.values()]
    return {(mention.document.path, mention.line) for listed in found for mention in listed}


def _keys(site: Site) -> dict[str, str]:
    """The keys that a site needs in the settings: its path, and what is not a default."""
    defaults = msgspec.structs.asdict(Site(""))
    return {key: value for key, value in msgspec.structs.asdict(site).items() if value != defaults[key]}


def _inline(site: Site) -> InlineTable:
    table = tomlkit.inline_table()
    for key, value in _keys(site).items():
        table[key] = tomlkit.string(value, literal='"' in value and "'" not in value and value.isprintable())
    return table


def _comments(text: str) -> list[str]:
    return [line for line in text.splitlines() if line.lstrip().startswith("#")]


def _is_commented_out(site: Site, text: str) -> bool:
    comments = "\n".join(_comments(text))
    return all(value.as_string() in comments for key, value in _inline(site).items() if key != "when")


def _add_version(keys: MutableMapping[str, Any], additions: _Additions) -> None:
    if additions.from_tags:
        _set(_table(keys, "version"), "from-tags", True, "No file states the version, so the newest tag does")
    if additions.sites:
        _add_sites(_table(keys, "version"), additions.sites, _ADVICE)
    if additions.locks:
        _set(_table(keys, "version"), "locks", list(additions.locks), "; ".join(additions.locks.values()))
    for name, group in additions.groups.items():
        groups = _table(_table(keys, "version"), "groups", is_heading=False)
        is_new = name not in groups
        table = _table(groups, name)
        if is_new:
            folders = tomlkit.item(list(group.packages)).multiline(len(group.packages) > 2 and isinstance(table, Table))
            _set(table, "packages", folders, group.evidence)
        if is_new and group.tag:
            _set(table, "tag", group.tag, group.tag_evidence)
        _add_sites(table, group.sites)


def _add_sites(table: Any, sites: Mapping[Site, str], advice: str | None = None) -> None:
    if "sites" not in table:
        table["sites"] = tomlkit.array().multiline(not isinstance(table, InlineTable))
        if advice and not isinstance(table, InlineTable):
            table["sites"].add_line(comment=advice)
    listed = table["sites"]
    takes_comments = not isinstance(listed, AoT) and "\n" in listed.as_string()
    said = None
    for site, evidence in sites.items():
        if evidence != said and (takes_comments or (not listed and not isinstance(table, InlineTable))):
            listed.add_line(comment=f"{evidence}.")
            takes_comments, said = True, evidence
        listed.append(_keys(site) if isinstance(listed, AoT) else _inline(site))


def _set(table: Any, key: str, value: object, evidence: str) -> None:
    """Set a key, below a comment where the table can hold one."""
    if isinstance(table, Table) and not table.is_super_table() and not any(map(_is_table, table.values())):
        table.add(tomlkit.comment(f"{evidence}."))
    table[key] = value


def _is_table(value: object) -> bool:
    return isinstance(value, Table | AoT)


def _add_packages(keys: MutableMapping[str, Any], project: Project, folders: tuple[str, ...]) -> tuple[str, ...]:
    """A list of packages that is already there is the user's choice, and stays as it is."""
    build = project.settings.tables.get("build", {})
    if not isinstance(build, dict) or "packages" in build:
        listed = build["packages"] if isinstance(build, dict) else None
        return tuple(map(str, listed)) if isinstance(listed, list) else ()
    if folders:
        table = _table(keys, "build")
        value = tomlkit.item(list(folders)).multiline(len(folders) > 3 and isinstance(table, Table))
        _set(table, "packages", value, "The folders whose manifest names a package")
    return folders


def _table(keys: MutableMapping[str, Any], name: str, *, is_heading: bool = True) -> Any:
    if name not in keys:
        keys[name] = (
            tomlkit.inline_table() if isinstance(keys, InlineTable) else tomlkit.table(None if is_heading else True)
        )
    return keys[name]


def encoded_like(old: bytes, text: str) -> bytes:
    if text == decode(old).replace("\r\n", "\n"):
        return old
    if "\r\n" in decode(old):
        text = text.replace("\n", "\r\n")
    return encode_like(old, text) or text.encode()
