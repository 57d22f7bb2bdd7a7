"""Which tests a change adds, renames, moves and removes, read from its files."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Self, TypeVar

from ..git import files
from ..git.repo import Repo
from .definitions import Definition
from .reading import ids
from .sources import Node, Sources

T = TypeVar("T")

_TEST_FILE = re.compile(r"(?:^|/)(?:test\w*|\w+_tests?)\.py$")
_EXAMPLE = re.compile(r">>> .*")
_NUMBERED = re.compile(r"(?<=[\[-])[^\W\d]\w*\d(?=[\]-])")
_MOST_SEARCHED = 2000


class Change:
    """The difference between the head and the commit at which it leaves the base."""

    def __init__(self, before: Sources, after: Sources) -> None:
        self.before, self.after = before, after

    @classmethod
    def between(cls, repo: Repo, base: str | None, head: str, *, uncommitted: bool = False) -> Self | None:
        """None if the clone does not show it."""
        if base is None or not (repo.find(base) and repo.find(head)):
            return None
        fork = repo.merge_base(base, head) or base
        return cls(Sources(repo, fork), Sources(repo, None if uncommitted else head))

    @cached_property
    def paths(self) -> list[str]:
        """The files that may differ."""
        old, new = self.before.blobs, self.after.blobs
        if self.after.commit is None:
            edited = files.edited_in_checkout(self.after.repo, str(self.before.commit))
            return sorted(edited | (old.keys() ^ new.keys()))
        return sorted({path for path, _ in old.items() ^ new.items()})

    @cached_property
    def vanished(self) -> list[Node]:
        """The test functions that are gone under any name or gain a reason to be skipped, and the values dropped."""
        old, new = self._functions
        found = []
        for node, was in old.items():
            now = new.get(self.new_names.get(node, node))
            if now is None or now.skips > was.skips:
                found.append(node)
            else:
                values = (value.strip("'") for value in was.values_missing_from(now))
                found += [replace(node, parameters=f"[{value}]") for value in values]
        return found

    @cached_property
    def hidden(self) -> dict[Node, Node]:
        """The test functions that pytest no longer finds by default, each with its place now."""
        old, new = self._functions
        places = {node: self.new_names.get(node, node) for node, was in old.items() if was.collected}
        return {node: now for node, now in places.items() if now in new and not new[now].collected}

    @cached_property
    def new_names(self) -> dict[Node, Node]:
        """Where each renamed or moved test function is now."""
        return {former: node for node, former in self._renames.items()}

    def former(self, node: Node) -> Node:
        """What a test was called before. A test that is inherited or generated goes with the others in its file."""
        if renamed := self._renames.get(node.function):
            return replace(renamed, parameters=self._former_parameters(node, renamed))
        if node.path not in self.before.blobs and not self.after.definition(node):
            if doctest := self._former_doctest(node):
                return doctest
            moved = (old.path for new, old in self._renames.items() if new.path == node.path)
            return replace(node, path=next(moved, node.path))
        if node.parameters and node.function in self._functions[1]:
            return replace(node, parameters=self._former_parameters(node, node.function))
        return node

    def _former_parameters(self, node: Node, former: Node) -> str:
        old, new = self._functions
        if former not in old or not _NUMBERED.search(node.parameters):
            return node.parameters
        numbering = new[node.function].numbering_in(old[former])
        return _NUMBERED.sub(lambda found: numbering.get(found[0], found[0]), node.parameters)

    def _former_doctest(self, node: Node) -> Node | None:
        """A doctest's name starts with that of its module, which is given from some folder of its path."""
        ours = _module(node.path)
        for start in range(len(ours)):
            module = ".".join(ours[start:])
            if f"{node.name}.".startswith(f"{module}.") and (path := self._moved_modules.get(node.path)):
                return Node(path, ".".join(_module(path)[start:]) + node.name.removeprefix(module))
        return None

    @cached_property
    def _moved_modules(self) -> dict[str, str]:
        """The former path of each module that kept its doctests."""
        modules = [path for path in self.paths if path.endswith(".py")]
        self.before.read(modules)
        self.after.read(modules)
        gone = {path: self.before.text(path) for path in modules if not self.after.text(path)}
        arrived = {path: self.after.text(path) for path in modules if path not in self.before.blobs}
        texts = {**gone, **arrived}
        return dict(pairs(gone, arrived, [texts.get, lambda path: tuple(_EXAMPLE.findall(texts[path])) or path]))

    def adds(self, test: str) -> bool | None:
        """Whether the test is a new one. None if its source does not tell, as for one of a function's parameters."""
        node = self.after.node(test)
        if node is None:
            return self._introduces_name(test) or None
        if node.path not in self.paths:
            return False if self.after.mentions(node) and not node.parameters else None
        if self.before.definition(self.former(node)):
            return None if node.parameters else False
        if self.after.definition(node) and self.before.tests_in(node.path) is not None:
            # A function that overrides an inherited test is no new test.
            return None if self.before.mentions(node) and self._may_inherit(node) else True
        return None

    def _may_inherit(self, node: Node) -> bool:
        holder = node.name.rpartition("::")[0].rpartition("::")[2]
        return bool(
            holder and re.search(rf"class {re.escape(holder)}\((?![\w.]*TestCase\))", self.before.text(node.path))
        )

    def _introduces_name(self, test: str) -> bool:
        """For other languages: a changed file has the test's name, no file had it, and no test made way for it."""
        name = re.split(r"[(\[/]", re.split(r"::| [\u203a>] ", test)[-1])[0].strip()
        if len(name) < 4 or "\n" in name or len(self.paths) > _MOST_SEARCHED:
            return False
        self.after.read(self.paths)
        if not any(name in self.after.text(path) for path in self.paths):
            return False
        return not files.containing(self.before.repo, str(self.before.commit), [name], self.before.blobs)

    @cached_property
    def _functions(self) -> tuple[dict[Node, Definition], dict[Node, Definition]]:
        """The tests of the changed files, before and after. A file that cannot be parsed says nothing."""
        paths = [path for path in self.paths if _TEST_FILE.search(path)]
        old: dict[Node, Definition] = {}
        new: dict[Node, Definition] = {}
        self.before.read(paths)
        self.after.read(paths)
        for path in paths:
            was, now = self.before.tests_in(path), self.after.tests_in(path)
            if was is not None and now is not None:
                old.update((Node(path, name), each) for name, each in was.items())
                new.update((Node(path, name), each) for name, each in now.items())
        return old, new

    @cached_property
    def _renames(self) -> dict[Node, Node]:
        old, new = self._functions
        gone = {node: each for node, each in old.items() if node not in new}
        return renames(gone, {node: each for node, each in new.items() if node not in old})


def _module(path: str) -> list[str]:
    return ids.module_parts(path.removesuffix("/__init__.py"))


def renames(gone: Mapping[Node, Definition], arrived: Mapping[Node, Definition]) -> dict[Node, Node]:
    """The former name of each function that kept its body, or that kept its name and most of its body."""
    both = {**gone, **arrived}
    keys: list[Callable[[Node], Hashable]] = [
        lambda node: (node.name, both[node]),
        lambda node: (node.own_name, both[node].body),
        lambda node: both[node],
        lambda node: both[node].body,
        lambda node: node.name,
        lambda node: node.own_name,
    ]
    return {new: old for new, old in pairs(gone, arrived, keys) if both[new].resembles(both[old])}


def pairs(gone: Iterable[T], arrived: Iterable[T], keys: Iterable[Callable[[T], Hashable]]) -> Iterator[tuple[T, T]]:
    """Each arrival with the one gone that shares a key with it and with no other. The first key is the surest."""
    left, right = dict.fromkeys(gone), dict.fromkeys(arrived)
    for key in keys:
        groups: dict[Hashable, tuple[list[T], list[T]]] = defaultdict(lambda: ([], []))
        for side, items in enumerate((left, right) if left and right else ()):
            for item in items:
                groups[key(item)][side].append(item)
        for old, new in groups.values():
            if len(old) == len(new) == 1:
                del left[old[0]], right[new[0]]
                yield new[0], old[0]
