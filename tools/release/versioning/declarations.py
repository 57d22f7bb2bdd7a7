"""The places where packaging tools and conventions expect a project to state its version and its name."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from . import numbers, parts
from .documents import Document
from .sites import Field, Mention


class Role(IntEnum):
    """What a declaration is, the most authoritative first."""

    VERSION_FILE = 0
    PYTHON_MANIFEST = 1
    MODULE = 2
    MANIFEST = 3
    COPY = 4


@dataclass(frozen=True)
class Declaration:
    mention: Mention
    role: Role


@dataclass(frozen=True)
class _Rule:
    role: Role
    name: str
    expression: str
    sections: tuple[str, ...] = ()


_V = rf"v?(?P<version>{numbers.WORD})"
_QUOTED = rf"""[ \t]*=[ \t]*\(?\s{{0,12}}u?["']{_V}["']"""
_BARE = rf"""[ \t]*[=:][ \t]*["']?{_V}["']?[ \t]*(?:#.*)?$"""
_KEY = r"""^[ \t]*["']?version["']?"""
_ANNOTATION = r"(?:[ \t]*:[^=\n]{1,40})?"
_MODULES = r"(__init__|_*version_*|_*about_*|_*meta(data)?_*|_*(pkg|package)_?info_*|release)\.pyi?"
_TUPLE = rf"^_*(?i:version(?:_info|_tuple)?)_*{_ANNOTATION}[ \t]*=[ \t]*{parts.TUPLE}"
_JSON = r"(package|composer|lerna|deno|jsr|vcpkg|manifest|codemeta|\.zenodo|tauri\.conf)\.json"
_RULES = (
    _Rule(Role.VERSION_FILE, r"(?i:\.?version(\.txt|\.in)?)", rf"\A(?:[ \t]*(?:#.*)?\n)*[ \t]*{_V}[ \t]*$"),
    _Rule(Role.PYTHON_MANIFEST, r"pyproject\.toml", _KEY + _QUOTED, ("project", "tool.poetry")),
    _Rule(Role.PYTHON_MANIFEST, r"setup\.cfg", f"(?i:{_KEY}){_BARE}", ("metadata",)),
    _Rule(Role.PYTHON_MANIFEST, r"setup\.py", rf"""^[^#\n]{{0,200}}?(?<![\w.])_*(?i:version)_*{_QUOTED}"""),
    _Rule(Role.PYTHON_MANIFEST, r"setup\.py", rf"""^[ \t]*["']version["']:[ \t]*["']{_V}["']"""),
    _Rule(Role.MODULE, r".*\.pyi?", rf"^(?:\w+ = )?__version__{_ANNOTATION}(?: = \w+)?{_QUOTED}"),
    _Rule(Role.MODULE, _MODULES, rf"^_?(?:VERSION|version){_ANNOTATION}{_QUOTED}"),
    _Rule(Role.MODULE, rf"{_MODULES}|setup\.py", _TUPLE),
    _Rule(
        Role.MODULE, rf"{_MODULES}|setup\.py|(?i:.*version\.(h|hpp|cmake))|CMakeLists\.txt", rf"^[ \t]*{parts.LINES}"
    ),
    _Rule(Role.MANIFEST, r"Cargo\.toml", _KEY + _QUOTED, ("package", "workspace.package")),
    _Rule(Role.MANIFEST, _JSON, rf'"version"\s*:\s*"{_V}"'),
    _Rule(Role.MANIFEST, r"CMakeLists\.txt", rf"""^[ \t]*(?i:project)\s*\([^)]{{0,200}}?\bVERSION\s+"?{_V}"""),
    _Rule(Role.MANIFEST, r"meson\.build", rf"^project\s*\([^)]{{0,200}}?\bversion\s*:\s*'{_V}'"),
    _Rule(Role.MANIFEST, r"configure\.ac", rf"^AC_INIT\([^,]+,\s*\[?{_V}"),
    _Rule(Role.MANIFEST, r"DESCRIPTION|pubspec\.yaml|Project\.toml|.*gradle(\.\w+)?", rf"^[vV]ersion{_BARE}"),
    _Rule(Role.MANIFEST, r".*\.csproj|Directory\.Build\.props", rf"<Version(?:Prefix)?>{_V}<"),
    _Rule(Role.MANIFEST, r"version\.(go|rb|rs|[jt]s)", rf"\b(?:VERSION|[vV]ersion){_ANNOTATION}{_QUOTED}"),
    _Rule(Role.COPY, r"CITATION\.cff", rf"^version{_BARE}"),
    _Rule(Role.COPY, r"conf\.py", rf"^(?:version = )?release{_QUOTED}"),
    _Rule(Role.COPY, r"conf\.py", rf"^(?:release = )?version{_QUOTED}"),
    _Rule(Role.COPY, r"pyproject\.toml", rf"^[ \t]*fallback[-_]version{_QUOTED}"),
    _Rule(
        Role.COPY, r"(pyproject|\.cz|pixi)\.toml", _KEY + _QUOTED, ("tool.commitizen", "tool.briefcase", "workspace")
    ),
    _Rule(Role.COPY, r"pyproject\.toml|setup\.cfg|\.bumpversion\.(cfg|toml)", rf"^current_version{_BARE}"),
    _Rule(Role.COPY, r"meta\.yaml", rf"set version{_QUOTED}"),
    _Rule(Role.COPY, r"meta\.yaml|recipe\.yaml", rf"^(?:package|context):\s+(?:name:.*\s+)?version{_BARE}"),
    _Rule(Role.COPY, r"Chart\.yaml", rf"^appVersion{_BARE}"),
    _Rule(Role.COPY, r"Doxyfile(\.in)?", rf"^PROJECT_NUMBER{_BARE}"),
)
_ANY_NAME = re.compile("|".join(f"(?:{rule.name})" for rule in _RULES))
_NAME = re.compile(r"""(?<![\w.-])(?i:(?:package_|project_|dist_)?name)"?[ \t]*[=:][ \t]*(["']?)(@?[\w./-]+)\1""")
_JSON_NAME = re.compile(r'"name"\s*:\s*"([^"]+)"')
_JSON_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*+"')
_NAMED_IN = (None, "project", "tool.poetry", "metadata", "package")


def may_declare(name: str) -> bool:
    return bool(_ANY_NAME.fullmatch(name))


def declarations(document: Document) -> list[Declaration]:
    found: dict[int, Declaration] = {}
    for rule in _RULES:
        if re.fullmatch(rule.name, document.name) and (match := next(_matches(rule, document), None)):
            fields = (
                Field(whole_kind(document) if kind == "version" else kind, *match.span(kind), match[kind])
                for kind in match.re.groupindex
            )
            mention = parts.with_stage(Mention(document, tuple(fields)))
            found.setdefault(mention.start, Declaration(mention, rule.role))
    return list(found.values())


def whole_kind(document: Document) -> str:
    """The placeholder for a whole version in this file."""
    return "semver" if document.name in ("package.json", "lerna.json", "Cargo.toml", "pubspec.yaml") else "version"


def package_name(document: Document) -> str | None:
    """The name that a manifest gives its package."""
    if document.name not in ("pyproject.toml", "setup.cfg", "setup.py", "Cargo.toml", "package.json"):
        return None
    if document.name == "package.json":
        return next((match[1] for match in _JSON_NAME.finditer(document.text) if _at_top_level(match)), None)
    for match in _NAME.finditer(document.text):
        literal = match[1] or document.name == "setup.cfg"
        in_inline_table = "{" in document.text[document.line_start(match.start()) : match.start()]
        if literal and not in_inline_table and document.section(match.start()) in _NAMED_IN:
            return match[2]
    return None


def _matches(rule: _Rule, document: Document) -> Iterator[re.Match[str]]:
    for match in re.finditer(rule.expression, document.text, re.MULTILINE | re.ASCII):
        if document.name.endswith(".json") and not _at_top_level(match):
            continue
        if not rule.sections or document.section(match.start()) in rule.sections:
            yield match


def _at_top_level(key: re.Match[str]) -> bool:
    """Whether a JSON key belongs to the outermost object. A parser would not say where it is."""
    structure = _JSON_STRING.sub("", key.string[: key.start()])
    return structure.count("{") - structure.count("}") == 1
