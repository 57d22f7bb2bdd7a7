"""Which tests a commit adds or changes."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeGuard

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
    changed: tuple[str, ...]
    """The tests whose own code is new or changed, even where their whole file is selected."""
    support: tuple[str, ...]
    """The changed fixtures, helpers and data that are in files of their own."""


def tests_of(repo: Repo, commit: Commit) -> FixTests:
    changes = diffs.changed_files(repo, commit)
    paths = dict.fromkeys(path for change in changes for path in (change.old, change.new) if path)
    files = tuple(path for path in paths if _TEST_FILE.search(path) or _SUPPORT_FILE.search(path))
    selected: list[str] = []
    changed: list[str] = []
    support: list[str] = []
    for change in changes:
        if change.new in files and change.new and not change.new.startswith("-"):
            before, after = objects.read_objects(repo, [f"{commit.sha}^:{change.old}", f"{commit.sha}:{change.new}"])
            named, has_more = _changes_in(change.new, before if change.old else None, after)
            changed += named
            if not has_more:
                selected += named
            elif named or _TEST_FILE.search(change.new):
                selected.append(change.new)
            else:
                support.append(change.new)
    if support:
        selected = [test.partition("::")[0] for test in selected]
    return FixTests(files, tuple(dict.fromkeys(selected)), tuple(changed), tuple(support))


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


def _changes_in(path: str, before: bytes | None, after: bytes | None) -> tuple[list[str], bool]:
    """The tests that changed, and whether the change may reach other tests."""
    if not path.endswith(".py") or (new := _parse(after)) is None:
        return [], before != after
    old = _parse(before) or ast.Module([], [])
    if ast.dump(old) == ast.dump(new):
        return [], False
    known = {name: ast.dump(function) for name, function in _tests(old.body)}
    changed = [name for name, function in _tests(new.body) if known.get(name) != ast.dump(function)]
    if not changed or Path(path).name == "conftest.py":
        return [], True
    words = set(re.findall(r"\w+", ast.unparse(old)))
    has_more = list(_shared(old.body, words)) != list(_shared(new.body, words))
    return [f"{path}::{name}" for name in dict.fromkeys(changed)], has_more


def _shared(body: Sequence[ast.stmt], old_words: set[str], prefix: str = "") -> Iterator[str]:
    """The code outside the tests, without the imports that only new code can use."""
    for node in body:
        if isinstance(node, ast.ClassDef) and _is_collected(node):
            bases = [base for base in node.bases if ast.unparse(base) not in ("TestCase", "unittest.TestCase")]
            yield from (f"{prefix}{node.name}: {ast.dump(part)}" for part in [*node.decorator_list, *bases])
            yield from _shared(node.body, old_words, f"{prefix}{node.name}::")
        elif isinstance(node, ast.Import | ast.ImportFrom):
            origin = (node.level, node.module) if isinstance(node, ast.ImportFrom) else ()
            yield from (f"{prefix}{origin} {ast.dump(alias)}" for alias in node.names if _is_shared(alias, old_words))
        elif not _is_test(node):
            yield prefix + ast.dump(node)


def _is_shared(imported: ast.alias, old_words: set[str]) -> bool:
    name = imported.asname or imported.name.partition(".")[0]
    return name in old_words or name.startswith(("*", "test", "Test"))


def _tests(body: Sequence[ast.stmt], prefix: str = "") -> Iterator[tuple[str, _Function]]:
    """Those that pytest or unittest would collect under these names. A mixin's tests run under other names."""
    for node in body:
        if _is_test(node):
            yield prefix + node.name, node
        elif isinstance(node, ast.ClassDef) and _is_collected(node):
            yield from _tests(node.body, f"{prefix}{node.name}::")


def _is_test(node: ast.stmt) -> TypeGuard[_Function]:
    return isinstance(node, _Function) and node.name.startswith("test") and not _is_fixture(node)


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
