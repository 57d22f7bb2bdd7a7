"""Whose a name is: one of this repository's packages, or something that it depends on."""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from . import layout
from .declarations import package_name
from .documents import Document
from .lines import canonical, words

_IN_TOP_PACKAGE = re.compile(r"(?:(?:src|lib|python)/)?(\w+)(?:/[^/]+|\.py)")
_QUOTED_REQUIREMENT = re.compile(r"""["']([A-Za-z][\w.-]+)(?:\[[\w, -]*\])?(?: ?[<>=~!]=| ?[<>@]|": ?"[~^\d])""")
_REQUIREMENT_LIST = re.compile(r"(?i:dependencies|require\w{0,20}) ?= ?\[([^\]]{0,5000})")
_FIRST_WORD = re.compile(r"^[ \t]*([A-Za-z][\w.-]+)", re.MULTILINE)
_LISTS_NAMES = r"dependencies$|^options$"
_NEUTRAL = frozenset(
    words(
        "version ver v build package pkg release app project current default wheel dist fallback "
        "string str number env setuptools scm pretend for"
    )
)


@dataclass(frozen=True)
class Names:
    packages: dict[str, str]
    """The name of each package that shares our version, by the path of its manifest."""
    modules: frozenset[str]
    """What the top-level project is imported as."""
    required: frozenset[str]
    """Whatever a manifest names as a dependency."""
    version_sources: frozenset[str]
    """The files that a top-level manifest reads its version from."""

    @classmethod
    def of(cls, documents: list[Document]) -> Self:
        manifests = [document for document in documents if layout.is_manifest(document.path)]
        released = [document for document in manifests if not layout.is_aside(document.path)]
        packages = {document.path: canonical(name) for document in released if (name := package_name(document))}
        top_level = {
            canonical(match[1])
            for document in documents
            if document.name == "__init__.py" and not layout.is_aside(document.path)
            if (match := _IN_TOP_PACKAGE.fullmatch(document.path))
        }
        own = {name for path, name in packages.items() if "/" not in path}
        modules = own | top_level if not own & top_level and len(top_level) == 1 else own
        required = {_joined(name) for document in manifests for name in _required(document)} - {""}
        sources = {path for document in manifests if "/" not in document.path for path in _version_sources(document)}
        return cls(packages, frozenset(modules), frozenset(required), frozenset(sources))

    def without(self, paths: Collection[str]) -> Self:
        """Forget the packages whose manifests, at `paths`, have a version of their own."""
        return replace(self, packages={path: name for path, name in self.packages.items() if path not in paths})

    def is_ours(self, package: str) -> bool:
        return package in self.modules or package in self.packages.values()

    def is_main(self, path: str) -> bool:
        """Whether the file speaks for the top-level project: it is at the top, or in that project's package."""
        if path in self.version_sources or path.partition("/")[2] in self.version_sources:
            return True
        if not posixpath.dirname(path) and (not path.endswith(".py") or re.search("setup|version|about", path)):
            return True
        match = _IN_TOP_PACKAGE.fullmatch(path)
        if match is None or canonical(match[1]) not in self.modules:
            return False
        return bool(re.search(r"(?i)__init__|version|about|meta|info|release|^(src/)?\w+\.py$", path))

    def owner(self, identifier: str) -> str:
        """What is left of an identifier without the words that any version's name has: `cuda` of `CUDA_VERSION`."""
        return "".join(word for word in words(identifier) if word not in _NEUTRAL)

    def owns(self, identifier: str) -> bool:
        return self.owner(identifier) in self._owners

    @cached_property
    def _owners(self) -> set[str]:
        return {self.owner(name) for name in (*self.modules, *self.packages.values())} - {""}

    def points_at_dependency(self, identifiers: Sequence[str]) -> bool:
        """Whether the last of these to name any project names one that is not ours."""
        named = [name for name in identifiers if self.owns(name) or self.owner(name) in self.required]
        return bool(named) and not self.owns(named[-1])


def _required(manifest: Document) -> Iterator[str]:
    yield from _QUOTED_REQUIREMENT.findall(manifest.text)
    for listed in _REQUIREMENT_LIST.findall(manifest.text):
        # What is quoted after a comparison is the value in an environment marker.
        yield from re.findall(r"""(?<![=<>] )(?<![=<>])["']([A-Za-z][\w.-]*)["']""", listed)
    for match in _FIRST_WORD.finditer(manifest.text):
        if manifest.name.endswith((".txt", ".in")) or re.search(_LISTS_NAMES, manifest.section(match.start()) or ""):
            yield match[1]


def _version_sources(manifest: Document) -> Iterator[str]:
    for module in re.findall(r"""attr ?[=:] ?["']?([\w.]+)\.\w+""", manifest.text):
        yield from (module.replace(".", "/") + ending for ending in (".py", "/__init__.py"))
    for match in re.finditer(r"""\b(?:path|file) ?[=:] ?\[?["']?([\w.-]+/[\w./-]+)""", manifest.text):
        key = manifest.text[manifest.line_start(match.start()) : match.start()]
        if key.startswith("version") or (manifest.section(match.start()) or "").endswith("version"):
            yield match[1]


def _joined(name: str) -> str:
    return "".join(words(name))
