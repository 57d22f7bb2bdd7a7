"""`init`: writing what was found into the settings, and keeping whatever is already there."""

import os
import posixpath
from collections.abc import Iterable, MutableMapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import tomlkit
from tomlkit.items import AoT, InlineTable

from .. import settings
from ..git.drafts import replace_file
from ..history.packages import find_packages
from ..project import Project
from ..text import byte_order_mark, decode
from . import drift
from .discovery import Suggestion, discover
from .sites import Site, VersionSettings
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


@dataclass(frozen=True)
class SetupPlan:
    setup: Setup
    content: bytes


def plan(project: Project) -> SetupPlan:
    checkout = Checkout(project.repo)
    # A new rlrelease.toml would hide the settings in pyproject.toml, so those are extended where they are.
    name = settings.FILE_NAME if project.settings.source == settings.FILE_NAME else "pyproject.toml"
    file = project.repo.root / name
    old = file.read_bytes() if file.exists() else b""
    text = decode(old)

    existing = project.settings.table("version", VersionSettings)
    found = discover(project, checkout, existing)
    kept = drift.read_sites(project, checkout, existing)
    covered = {(mention.document.path, mention.line) for listed in kept.sites.values() for mention in listed}
    added = tuple(
        site
        for site in found.settings.sites or ()
        if not _is_commented_out(site, text) and not _lines(checkout, site) & covered
    )
    from_tags = existing.from_tags or (existing.sites is None and found.settings.from_tags)
    merged = VersionSettings((*(existing.sites or ()), *added), from_tags, existing.locks, existing.groups)
    reading = drift.read_sites(project, checkout, merged)

    document: Any = tomlkit.parse(text.replace("\r\n", "\n"))
    keys = document if name == settings.FILE_NAME else document["tool"]["rlrelease"]
    if not text.strip():
        keys["format"] = settings.FORMAT
    _add_version(keys, added, from_tags and not existing.from_tags)
    folders = tuple(find_packages(project.repo, checkout.head)) if checkout.head else ()
    packages = _add_packages(keys, project, folders)
    unlisted = tuple(folder for folder in folders if folder not in map(posixpath.normpath, packages))
    content = _encoded_like(old, tomlkit.dumps(document))
    stale = reading.drift().stale if reading.version else ()
    suggestions = tuple(found for found in found.suggestions if (found.path, found.line) not in covered)
    setup = Setup(
        name,
        content != old,
        reading.version,
        from_tags,
        reading.listed,
        added,
        stale,
        packages,
        unlisted,
        suggestions,
    )
    return SetupPlan(setup, content)


def apply(project: Project, plan: SetupPlan) -> None:
    if plan.setup.changed:
        replace_file(Path(os.path.realpath(project.repo.root / plan.setup.file)), plan.content)


def _keys(site: Site) -> dict[str, str]:
    """The keys that a site needs in the settings: its path, and what is not a default."""
    defaults = msgspec.structs.asdict(Site(""))
    return {key: value for key, value in msgspec.structs.asdict(site).items() if value != defaults[key]}


def _inline(site: Site) -> InlineTable:
    table = tomlkit.inline_table()
    for key, value in _keys(site).items():
        table[key] = tomlkit.string(value, literal='"' in value and "'" not in value and value.isprintable())
    return table


def _lines(checkout: Checkout, site: Site) -> set[tuple[str, int]]:
    return {(mention.document.path, mention.line) for mention in site.find(checkout.read([site.path])[site.path])}


def _is_commented_out(site: Site, text: str) -> bool:
    comments = "\n".join(line for line in text.splitlines() if line.lstrip().startswith("#"))
    return all(value.as_string() in comments for value in _inline(site).values())


def _add_version(keys: MutableMapping[str, Any], sites: Iterable[Site], from_tags: bool) -> None:
    if from_tags:
        _table(keys, "version")["from-tags"] = True
    for site in sites:
        table = _table(keys, "version")
        if "sites" not in table:
            table["sites"] = tomlkit.array().multiline(not isinstance(table, InlineTable))
            if not isinstance(table, InlineTable):
                table["sites"].add_line(comment=_ADVICE)
        table["sites"].append(_keys(site) if isinstance(table["sites"], AoT) else _inline(site))


def _add_packages(keys: MutableMapping[str, Any], project: Project, folders: tuple[str, ...]) -> tuple[str, ...]:
    """A list of packages that is already there is the user's choice, and stays as it is."""
    build = project.settings.tables.get("build", {})
    if not isinstance(build, dict) or "packages" in build:
        listed = build["packages"] if isinstance(build, dict) else None
        return tuple(map(str, listed)) if isinstance(listed, list) else ()
    if folders:
        _table(keys, "build")["packages"] = list(folders)
    return folders


def _table(keys: MutableMapping[str, Any], name: str) -> Any:
    if name not in keys:
        keys[name] = tomlkit.inline_table() if isinstance(keys, InlineTable) else tomlkit.table()
    return keys[name]


def _encoded_like(old: bytes, text: str) -> bytes:
    if text == decode(old).replace("\r\n", "\n"):
        return old
    mark, encoding = byte_order_mark(old)
    return mark + text.replace("\n", "\r\n" if "\r\n" in decode(old) else "\n").encode(encoding)
