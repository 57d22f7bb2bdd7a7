"""The `[version]` settings, and the small pattern language in which they point at a version."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal

import msgspec
from msgspec import UNSET, UnsetType

from ..errors import ReleaseError
from ..settings import Table
from . import numbers, placeholders
from .documents import Document
from .placeholders import PLACEHOLDER, WHOLE, Target

When = Literal["release", "final"] | UnsetType


class Site(Table, frozen=True):
    """Every match of `pattern` in the file, or in one TOML or INI `section` of it, carries the version."""

    path: str
    pattern: str = "^{version}$"
    section: str | None = None
    when: When = UNSET
    """Set for a site that holds the last release, or the last final one, and not every version."""

    def takes(self, target: Target) -> bool:
        if self.when is UNSET:
            return True
        if target.development:
            return False
        return self.when == "release" or not numbers.order(target.version).is_prerelease

    def find(self, document: Document) -> list["Mention"]:
        return list(scan(self, document))


class Group(Table, frozen=True):
    """Packages that share a version of their own, which the first site states."""

    sites: tuple[Site, ...]
    tag: str | None = None
    packages: tuple[str, ...] = ()


class VersionSettings(Table, frozen=True):
    """The first site states the version; with `from_tags`, the newest tag does. None means "find the sites"."""

    sites: tuple[Site, ...] | None = None
    from_tags: bool = False
    locks: tuple[str, ...] | None = None
    groups: dict[str, Group] = msgspec.field(default_factory=dict)

    @property
    def lists_sites(self) -> bool:
        return self.sites is not None or self.from_tags


@dataclass(frozen=True)
class Field:
    """The text that one placeholder stands for. `form` is what the placeholder has after its colon."""

    kind: str
    start: int
    end: int
    found: str
    form: str = ""

    @property
    def placeholder(self) -> str:
        return f"{{{self.kind}:{self.form}}}" if self.form else f"{{{self.kind}}}"

    def spelled(self, target: Target) -> str:
        return placeholders.spell(self.kind, self.form, target, self.found)

    def holds(self, target: Target) -> bool:
        return numbers.same(self.found, self.spelled(target))

    def agrees_with(self, version: str) -> bool:
        return self.holds(Target.of(version))


@dataclass(frozen=True)
class Mention:
    """One place in a file that holds a version, whole or in parts."""

    document: Document
    fields: tuple[Field, ...]

    @property
    def start(self) -> int:
        return self.fields[0].start

    @property
    def place(self) -> tuple[str, int]:
        return self.document.path, self.start

    @property
    def line(self) -> int:
        return self.document.line_number(self.start)

    @property
    def before(self) -> str:
        """What precedes it on its line."""
        return self.document.text[self.document.line_start(self.start) : self.start]

    @property
    def kinds(self) -> set[str]:
        return {field.kind for field in self.fields}

    @property
    def version(self) -> str:
        parts = {field.kind: field.found for field in self.fields}
        for kind in WHOLE:
            if kind in parts:
                return parts[kind]
        joined = ".".join(parts[kind] for kind in ("series", *numbers.PARTS) if kind in parts)
        if not joined:
            return self.fields[0].found
        for field in self.fields:
            if field.kind == "phase":
                return joined + placeholders.suffix_of_phase(field.found, field.form, parts.get("serial", "0"))
        return joined + parts.get("suffix", "")

    def agrees_with(self, version: str) -> bool:
        return self.holds(Target.of(version))

    def holds(self, target: Target) -> bool:
        return all(field.holds(target) for field in self.fields)


def scan(site: Site, document: Document) -> Iterator[Mention]:
    listed = PLACEHOLDER.findall(site.pattern)
    if not listed:
        raise ReleaseError(
            f"The pattern {site.pattern!r} for {site.path} has no placeholder. Write {{version}} where the version is."
        )
    for kind, form in listed:
        if problem := placeholders.problem(kind, form):
            raise ReleaseError(f"The pattern {site.pattern!r} for {site.path} has a bad {{{kind}}}: {problem}.")
    for match in _compile(site.pattern).finditer(document.text):
        if site.section in (None, document.section(match.start(1))):
            fields = (Field(kind, *match.span(n), match[n], form) for n, (kind, form) in enumerate(listed, 1))
            yield Mention(document, tuple(fields))


def kinds_of(site: Site) -> set[str]:
    return {kind for kind, _ in PLACEHOLDER.findall(site.pattern)}


def states_whole_version(site: Site) -> bool:
    kinds = kinds_of(site)
    return bool(kinds.intersection(WHOLE)) or kinds >= {"major", "minor"}


@cache
def _compile(pattern: str) -> re.Pattern[str]:
    pieces = PLACEHOLDER.split(pattern.strip().removeprefix("^").removesuffix("$"))
    expression = ""
    if pattern.startswith("^"):
        expression = r"^[ \t]*"
    elif re.match(r"\w", pieces[0]):
        expression = r"(?<![\w-])"
    for literal, kind, form in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=False):
        expression += _literal(literal) + placeholders.expression(kind, form or "", literal)
    expression += _literal(pieces[-1]) + (r"[ \t]*$" if pattern.endswith("$") else "")
    return re.compile(expression, re.MULTILINE | re.ASCII)


def _literal(text: str) -> str:
    """Formatters change spacing and quotes, so neither has to match exactly."""
    words = [re.sub("['\"]", "['\"]", re.escape(word)) for word in re.split(r"\s+", text)]
    return r"\s*".join(words)
