"""What a commit changes that a patch release should not, going by its files and not by its title."""

import configparser
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from ..git import diffs, objects
from ..git.objects import Commit
from ..git.repo import Repo
from ..text import decode

_NOT_SHIPPED = re.compile(
    r"(^|/)(tests?|testing|docs?|examples?|benchmarks?|scripts?|tools|tutorials|ci|\.[^/]+)/"
    r"|(^|/)(test_[^/]*|[^/]*_test|conftest|setup|noxfile)\.py$"
)
_PRIVATE = re.compile(r"(^|/)_(?!_init__\.py$)")
_REQUIREMENTS_FILE = re.compile(r"(^|/)requirements([^/]*|/[^/]*)\.(txt|in)$")
_FOR_DEVELOPERS = re.compile(r"(?<![a-z])(dev(elopment)?|test(s|ing)?|docs?|lint|ci|typing|constraints)(?![a-z])")
_PYTHON_BOUND = re.compile(
    r"""(?m)(?:requires-python|python_requires|^python)["']? *= *["']?[^"'\n]*?[>^~]=? *(\d+)\.(\d+)"""
)
_PYTHON_CLASSIFIER = re.compile(r"Programming Language :: Python :: (\d+\.\d+)")
_SETUP_REQUIRES = re.compile(r"(?is)\w*(?:requires?|requirements|deps)\w*[\"']?\s*[=:]\s*[\[({].*?[\])}],?$", re.M)
_STRINGS = re.compile(r'""".*?"""|\'\'\'.*?\'\'\'', re.DOTALL)
_DEFINITION = re.compile(r"^( {4}|\t)?(?:(class|def|async def) +(\w+)|(\w+) *(?::[^=\n]+)?=(?!=))", re.MULTILINE)
_ALL = re.compile(r"^__all__\b[^=\n]*= *[\[(]([^\])]*)", re.MULTILINE)
_IMPORTED = re.compile(r"^from [\w.]+ import +(\([^)]*\)|.*)", re.MULTILINE)
_MAX_FILES = 500


@dataclass(frozen=True)
class _Edit:
    path: PurePosixPath
    before: str
    after: str


def risks(repo: Repo, commit: Commit) -> list[str]:
    """Any of `drops-python`, `dependencies` and `public-names`."""
    edits = _edits(repo, commit)
    manifests = [edit for edit in edits if _is_manifest(edit.path)]
    modules = [edit for edit in edits if not _is_manifest(edit.path)]
    found = {
        "drops-python": any(_drops_python(edit.before, edit.after) for edit in manifests),
        "dependencies": any(
            _required(edit.path, edit.before) != _required(edit.path, edit.after) for edit in manifests
        ),
        "public-names": any(_names(edit.path, edit.before) != _names(edit.path, edit.after) for edit in modules),
    }
    return [risk for risk, is_there in found.items() if is_there]


def _edits(repo: Repo, commit: Commit) -> list[_Edit]:
    """A file that moves is a deletion and an addition, since its names move with it."""
    changed = {path for change in diffs.changed_files(repo, commit) for path in (change.old, change.new) if path}
    wanted = [path for path in map(PurePosixPath, sorted(changed)) if _is_manifest(path) or _is_public_module(path)]
    wanted = sorted(wanted, key=_is_public_module)[:_MAX_FILES]
    before = objects.read_objects(repo, [f"{commit.sha}^:{path}" for path in wanted])
    after = objects.read_objects(repo, [f"{commit.sha}:{path}" for path in wanted])
    return [_Edit(path, _text(old), _text(new)) for path, old, new in zip(wanted, before, after, strict=True)]


def _text(content: bytes | None) -> str:
    return decode(content or b"").replace("\r\n", "\n")


def _is_manifest(path: PurePosixPath) -> bool:
    if _NOT_SHIPPED.search(f"{path.parent}/"):
        return False
    if _REQUIREMENTS_FILE.search(str(path)):
        return not _FOR_DEVELOPERS.search(path.name)
    return path.name in ("pyproject.toml", "setup.cfg", "setup.py", "Cargo.toml")


def _is_public_module(path: PurePosixPath) -> bool:
    return path.suffix in (".py", ".pyi") and not _NOT_SHIPPED.search(str(path)) and not _PRIVATE.search(str(path))


def _drops_python(before: str, after: str) -> bool:
    if not before or not after:
        return False
    if _oldest_python(after) > _oldest_python(before):
        return True
    return bool(set(_PYTHON_CLASSIFIER.findall(before)) - set(_PYTHON_CLASSIFIER.findall(after)))


def _oldest_python(manifest: str) -> tuple[int, ...]:
    bound = _PYTHON_BOUND.search(manifest)
    return tuple(map(int, bound.groups())) if bound else ()


def _required(path: PurePosixPath, text: str) -> set[str]:
    """What installing the package needs, in any order. A file that cannot be read stands for itself."""
    with suppress(tomllib.TOMLDecodeError, configparser.Error, AttributeError):
        if path.suffix == ".toml":
            return set(_in_toml(tomllib.loads(text)))
        if path.suffix == ".cfg":
            return _lines(_in_setup_cfg(text))
        if path.suffix == ".py":
            lists = (found for found in _SETUP_REQUIRES.findall(text) if not found.startswith(("python_", "tests_")))
            return set(re.findall(r"""["']([^"'\n]+)["']""", "\n".join(lists)))
    return _lines(text)


def _in_toml(keys: dict[str, Any]) -> Iterator[str]:
    project, poetry = keys.get("project", {}), keys.get("tool", {}).get("poetry", {})
    yield from map(str, project.get("dependencies", ()))
    yield from map(str, keys.get("build-system", {}).get("requires", ()))
    for extra, requirements in project.get("optional-dependencies", {}).items():
        if not _FOR_DEVELOPERS.fullmatch(extra):
            yield from (f"{extra}: {requirement}" for requirement in requirements)
    for table in (poetry, keys, keys.get("workspace", {})):
        yield from (f"{name} {wanted}" for name, wanted in table.get("dependencies", {}).items() if name != "python")


def _in_setup_cfg(text: str) -> str:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text)
    extras = parser["options.extras_require"] if parser.has_section("options.extras_require") else {}
    lists = [value for extra, value in extras.items() if not _FOR_DEVELOPERS.fullmatch(extra)]
    return "\n".join([parser.get("options", "install_requires", fallback=""), *lists])


def _lines(text: str) -> set[str]:
    return {line.partition("#")[0].strip() for line in text.split("\n")} - {""}


def _names(path: PurePosixPath, text: str) -> set[str]:
    """A module's public names, and its classes' methods. Patterns find them many times faster than parsing would."""
    code = _STRINGS.sub("", text)
    names, owner = set(), None
    for indent, keyword, defined, assigned in _DEFINITION.findall(code):
        if not indent:
            owner = defined if keyword == "class" else None
            names.add(defined or assigned)
        elif owner and keyword:
            names.add(f"{owner}.{defined}")
    if listed := _ALL.findall(code):
        exported = set(re.findall(r"\w+", " ".join(listed)))
        names = exported | {name for name in names if name.partition(".")[0] in exported}
    elif path.stem == "__init__":
        names.update(re.findall(r"\w+", " ".join(_IMPORTED.findall(code))))
    return {name for name in names if not name.startswith("_") and "._" not in name}
