"""This repository's own packages in the lock files of uv, Poetry, PDM and Cargo.

A lock file only repeats what the manifests say. So an entry follows whichever version its manifest follows, and no
resolver has to run.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from msgspec import UNSET

from . import lines, numbers
from .declarations import Role, declarations, package_name
from .documents import Document
from .placeholders import WHOLE, Target
from .sites import Field, Mention, When
from .trees import Tree

NAMES = ("uv.lock", "poetry.lock", "pdm.lock", "Cargo.lock")
_START = re.compile(r"^\[\[package\]\]|^\[metadata\]|^\[\[patch", re.MULTILINE)
_NAME = re.compile(r'^name = "([^"]+)"', re.MULTILINE)
_VERSION = re.compile(r'^version = "([^"]+)"', re.MULTILINE)
_FOLDER = {
    "uv.lock": re.compile(r'^source = \{ (?:editable|virtual|directory) = "([^"]+)"', re.MULTILINE),
    "poetry.lock": re.compile(r'^type = "directory"\s+url = "([^"]+)"', re.MULTILINE),
    "pdm.lock": re.compile(r'^(?:path = "|url = "file:///\$\{PROJECT_ROOT\}/)([^"]+)"', re.MULTILINE),
}
_REQUIREMENT = {
    "uv.lock": re.compile(r'\{ name = "([^"]+)"[^{}\n]*?specifier = "([^"]+)"'),
    "poetry.lock": re.compile(r'^"?([\w.-]+)"? = (?:\{version = )?"([^"]+)"', re.MULTILINE),
    "pdm.lock": re.compile(r'^ +"([\w.-]+)(?:\[[^\]]*\])?([<>=~!][^";]+)', re.MULTILINE),
}
_BOUND = re.compile(rf"([<>=~!^]*) ?({numbers.PEP440})")
_INHERITS = re.compile(r"^version(\.workspace| *= *\{ *workspace) *= *true", re.MULTILINE)


@dataclass(frozen=True)
class Package:
    """A `[[package]]` that is built from this repository. Cargo does not say in which folder."""

    name: str
    folder: str | None
    start: int
    end: int


@dataclass(frozen=True)
class _Entry:
    """Stands in for a site, in a file that needs no pattern."""

    path: str
    package: str

    @property
    def when(self) -> When:
        return UNSET

    @property
    def pattern(self) -> str:
        return self.package

    def takes(self, target: Target) -> bool:
        return True


@dataclass(frozen=True)
class LockedVersion(_Entry):
    """The version that a lock file records for one of our packages."""

    def find(self, document: Document) -> list[Mention]:
        is_cargo = document.name == "Cargo.lock"
        matches = []
        for package in own_packages(document):
            if package.name == self.package and (match := _VERSION.search(document.text, package.start, package.end)):
                matches.append(match)
        if is_cargo and matches:
            # Where two crates share a name, those that depend on one give its version too.
            reference = rf'^ "{re.escape(self.package)} ({re.escape(matches[0][1])})",'
            matches += re.finditer(reference, document.text, re.MULTILINE)
        kind = "semver" if is_cargo else "normalized"
        return [Mention(document, (Field(kind, *match.span(1), match[1]),)) for match in matches]


@dataclass(frozen=True)
class LockedPin(_Entry):
    """A bound on `package`, as the lock file copies it from the manifest of `dependent`."""

    dependent: str
    operator: str
    kind: str
    unmoved: frozenset[str]
    """The versions in that manifest's other pins on the package, which are not sites."""

    def find(self, document: Document) -> list[Mention]:
        found = []
        for bound in self._bounds(document):
            if bound[1] == self.operator and not any(numbers.same(bound[2], other) for other in self.unmoved):
                found.append(Mention(document, (Field(self.kind, *bound.span(2), bound[2]),)))
        return found

    def _bounds(self, document: Document) -> Iterator[re.Match[str]]:
        for package in own_packages(document):
            if package.name != self.dependent:
                continue
            for requirement in _REQUIREMENT[document.name].finditer(document.text, package.start, package.end):
                if lines.canonical(requirement[1]) == self.package:
                    yield from _BOUND.finditer(document.text, *requirement.span(2))


Entry = LockedVersion | LockedPin


def is_supported(path: str) -> bool:
    return posixpath.basename(path) in NAMES


@lru_cache(maxsize=16)
def own_packages(lock: Document) -> list[Package]:
    starts = [match.start() for match in _START.finditer(lock.text)]
    found = []
    for start, end in zip(starts, [*starts[1:], len(lock.text)], strict=False):
        block = lock.text[start:end]
        name = _NAME.search(block)
        if name is None or not block.startswith("[[package]]"):
            continue
        if lock.name == "Cargo.lock":
            if "\nsource = " not in block:
                found.append(Package(name[1], None, start, end))
        elif relative := _FOLDER[lock.name].search(block):
            folder = posixpath.normpath(posixpath.join(posixpath.dirname(lock.path), relative[1]))
            if not re.match(r"\.\.(/|$)|/|\w:", folder):
                found.append(Package(lines.canonical(name[1]), folder, start, end))
    return found


def entries(
    tree: Tree, lock: Document, mentions: Sequence[Mention], folders: Mapping[str, bool]
) -> dict[Entry, list[Mention]]:
    """The entries of a lock file that follow one version, whose sites hold `mentions`.

    `folders` says, of the packages for which the settings say so, whether they have that version.
    """
    packages = own_packages(lock)
    if lock.name == "Cargo.lock":
        crates = _crates(tree, mentions)
        wanted: list[Entry] = [LockedVersion(lock.path, p.name) for p in packages if p.name in crates]
    else:
        manifests = tree.read(_manifest(package) for package in packages)
        wanted = []
        for package in packages:
            manifest = manifests.get(_manifest(package))
            if _follows(package, manifest, mentions, folders):
                wanted.append(LockedVersion(lock.path, package.name))
            if manifest is not None:
                wanted += _pins(lock, package, manifest, mentions)
    found = {entry: entry.find(lock) for entry in wanted}
    return {entry: listed for entry, listed in found.items() if listed}


def _manifest(package: Package) -> str:
    return posixpath.normpath(f"{package.folder}/pyproject.toml")


def _follows(
    package: Package, manifest: Document | None, mentions: Sequence[Mention], folders: Mapping[str, bool]
) -> bool:
    stated = (
        [found.mention for found in declarations(manifest) if found.role is Role.PYTHON_MANIFEST] if manifest else []
    )
    if stated:
        return any(mention.place == stated[0].place for mention in mentions)
    if package.folder and package.folder in folders:
        return folders[package.folder]
    inside = [mention for mention in mentions if mention.document.path.startswith(f"{package.folder}/")]
    return any(lines.pin(mention) is None for mention in inside)


def _pins(lock: Document, dependent: Package, manifest: Document, mentions: Sequence[Mention]) -> Iterator[LockedPin]:
    ours = {package.name for package in own_packages(lock)}
    moved = [mention for mention in mentions if mention.document.path == manifest.path]
    starts = {field.start for mention in moved for field in mention.fields}
    unmoved = [token for token in lines.tokens(manifest, ()) if token.start not in starts]
    for field in (field for mention in moved for field in mention.fields):
        pin = lines.pin(Mention(manifest, (field,)))
        if pin and pin.package in ours:
            others = frozenset(token.version for token in unmoved if lines.pin(token) == pin)
            for operator, kind in _as_locked(lock, pin.operator, field):
                yield LockedPin(lock.path, pin.package, dependent.name, operator, kind, others)


def _as_locked(lock: Document, operator: str, field: Field) -> list[tuple[str, str]]:
    """The operators with which a lock file records a bound, and what follows each. Poetry rewrites two of them."""
    kind = "normalized" if field.kind in WHOLE else field.kind
    if lock.name == "poetry.lock" and operator == "==":
        return [("==", kind), ("", kind)]
    if lock.name == "poetry.lock" and operator == "~=":
        has_patch = len(numbers.order(field.found).release) > 2
        return [(">=", kind), ("<", "next-minor" if has_patch else "next-major")]
    return [(operator, kind)]


def _crates(tree: Tree, mentions: Sequence[Mention]) -> set[str | None]:
    """The names of the crates whose version is among `mentions`, or is that of a workspace which is."""
    names = set()
    for mention in mentions:
        manifest = mention.document
        section = manifest.section(mention.start) if manifest.name == "Cargo.toml" else None
        if section == "package":
            names.add(package_name(manifest))
        elif section == "workspace.package":
            top = manifest.path.removesuffix(manifest.name)
            members = tree.read(path for path in tree.paths() if path.startswith(top) and path.endswith("Cargo.toml"))
            names.update(package_name(member) for member in members.values() if _INHERITS.search(member.text))
    return names
