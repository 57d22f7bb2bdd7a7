"""Which tests a commit adds or changes."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..git import diffs, objects
from ..git.objects import Commit
from ..git.repo import Repo

_TEST_FILE = re.compile(
    r"(^|/)(test_[^/]*\.py|[^/]*_tests?\.(py|go)|tests\.py|[^/]*\.(test|spec)\.[cm]?[jt]sx?)$"
    r"|(^|/)tests?/(.*/)?test[^/]*\.\w+$|(^|/)tests/[^/]*\.rs$|(^|/)src/test/.*Tests?\.(java|kt)$"
)
_SUPPORT_FILE = re.compile(r"(^|/)(tests?|testdata|test[-_]data|__tests__|__snapshots__)/|^testing/|(^|/)conftest\.py$")
_Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class FixTests:
    files: tuple[str, ...]
    """The changed files that are tests, or their fixtures and data. The rest of the commit is the fix."""
    selected: tuple[str, ...]
    """Each is `path::Class::test`, or a whole file whose change belongs to no single test."""


def tests_of(repo: Repo, commit: Commit) -> FixTests:
    changes = diffs.changed_files(repo, commit)
    paths = dict.fromkeys(path for change in changes for path in (change.old, change.new) if path)
    files = tuple(path for path in paths if _TEST_FILE.search(path) or _SUPPORT_FILE.search(path))
    selected: list[str] = []
    for change in changes:
        if change.new in files and change.new and not change.new.startswith("-"):
            before, after = objects.read_objects(repo, [f"{commit.sha}^:{change.old}", f"{commit.sha}:{change.new}"])
            selected += _selected_in(change.new, before if change.old else None, after)
    return FixTests(files, tuple(selected))


def still_there(repo: Repo, revision: str, selected: Sequence[str]) -> tuple[str, ...]:
    """Those that a later commit has not renamed or deleted."""
    paths = list(dict.fromkeys(test.partition("::")[0] for test in selected))
    present = set()
    for path, content in zip(paths, objects.read_objects(repo, [f"{revision}:{path}" for path in paths]), strict=True):
        if content is None:
            continue
        present.add(path)
        if (module := _parse(content)) is None:
            present.update(test for test in selected if test.startswith(f"{path}::"))
        else:
            present.update(f"{path}::{name}" for name, _ in _tests(module.body))
    return tuple(test for test in selected if test in present)


def _selected_in(path: str, before: bytes | None, after: bytes | None) -> list[str]:
    whole_file = [path] if _TEST_FILE.search(path) and before != after else []
    if not path.endswith(".py") or (new := _parse(after)) is None:
        return whole_file
    old = _parse(before) or ast.Module([], [])
    if ast.dump(old) == ast.dump(new):
        return []
    known = {name: ast.dump(function) for name, function in _tests(old.body)}
    changed = [name for name, function in _tests(new.body) if known.get(name) != ast.dump(function)]
    if whole_file or not path.endswith("conftest.py"):
        return [f"{path}::{name}" for name in dict.fromkeys(changed)] or whole_file
    return []


def _tests(body: Sequence[ast.stmt], prefix: str = "") -> Iterator[tuple[str, _Function]]:
    """Those that pytest or unittest would collect under these names. A mixin's tests run under other names."""
    for node in body:
        if isinstance(node, _Function) and node.name.startswith("test") and not _is_fixture(node):
            yield prefix + node.name, node
        elif isinstance(node, ast.ClassDef) and _is_collected(node):
            yield from _tests(node.body, f"{prefix}{node.name}::")


def _is_fixture(function: _Function) -> bool:
    return any(re.match(r"(\w+\.)*fixture\b", ast.unparse(decorator)) for decorator in function.decorator_list)


def _is_collected(cls: ast.ClassDef) -> bool:
    return cls.name.startswith("Test") or any("TestCase" in ast.unparse(base) for base in cls.bases)


def _parse(content: bytes | None) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(content or b"")
    except (SyntaxError, ValueError, RecursionError):
        return None
