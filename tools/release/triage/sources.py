"""A commit's files, or the checkout's, as far as triage needs them: where a test is, and what a line says."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from ..git import files, objects
from ..git.repo import Repo
from ..text import decode
from .definitions import Definition, definitions_in
from .reading import Frame, ids

_LARGEST_FILE = 10 << 20
_FUNCTION = re.compile(r"(?:async )?def |.*\b(?:func|fn|fun|void|function) |(?:it|test|TEST\w*)[.(]")


@dataclass(frozen=True)
class Node:
    """A test, by the path of its file in the repository."""

    path: str
    name: str
    """With its classes, as in `TestEnv::test_reset`. It is empty for the file itself."""
    parameters: str = ""

    def __str__(self) -> str:
        return f"{self.path}::{self.name}{self.parameters}" if self.name else self.path

    @property
    def function(self) -> "Node":
        return Node(self.path, self.name)

    @property
    def own_name(self) -> str:
        return self.name.rpartition("::")[2]


class Sources:
    def __init__(self, repo: Repo, commit: str | None) -> None:
        """With no `commit`, these are the files in the checkout. A commit that the clone lacks has none."""
        self.repo, self.commit = repo, commit
        self._texts: dict[str, str] = {}
        self._words: dict[str, set[str]] = {}
        self._definitions: dict[str, dict[str, Definition] | None] = {}

    @cached_property
    def blobs(self) -> dict[str, str]:
        """Each file's hash, which is not known in the checkout."""
        if self.commit is None:
            return dict.fromkeys(files.in_checkout(self.repo), "")
        if self.repo.find(self.commit) is None:
            return {}
        return {path: entry.sha for path, entry in objects.list_tree(self.repo, self.commit).items()}

    def read(self, paths: Iterable[str]) -> None:
        """Read many files at once, for `text`."""
        unread = [path for path in dict.fromkeys(paths) if path not in self._texts and path in self.blobs]
        if self.commit is None:
            contents = [self._read_from_checkout(path) for path in unread]
        else:
            contents = objects.read_objects(self.repo, [self.blobs[path] for path in unread])
        self._texts.update((path, decode(data or b"")) for path, data in zip(unread, contents, strict=True))

    def text(self, path: str) -> str:
        self.read([path])
        return self._texts.get(path, "")

    def file_at(self, path: str) -> str | None:
        """The file that a traceback means, which may give an absolute path, a relative one or only the file's name."""
        parts = ids.module_parts(path)
        return self._file([part for part in parts if part], PurePosixPath(path).suffix)

    def node(self, test: str) -> Node | None:
        """Where a pytest test is. A report's id may start from another folder, and may take a class for a file."""
        holder, name, parameters = ids.split(test)
        if not test.partition("::")[0].endswith(".py"):
            return None
        for count in range(len(holder), 0, -1):
            if path := self._file(list(holder[:count]), ".py"):
                return Node(path, "::".join(filter(None, (*holder[count:], name))), parameters)
        return None

    def tests_in(self, path: str) -> dict[str, Definition] | None:
        """The test functions that a Python file defines, or None if it cannot be parsed."""
        if path not in self._definitions:
            try:
                with warnings.catch_warnings(action="ignore"):
                    self._definitions[path] = definitions_in(ast.parse(self.text(path)))
            except (SyntaxError, ValueError, RecursionError):
                self._definitions[path] = None
        return self._definitions[path]

    def definition(self, node: Node) -> Definition | None:
        return (self.tests_in(node.path) or {}).get(node.name)

    def mentions(self, node: Node) -> bool:
        """A quick test, without parsing, of whether the file may define it."""
        if node.path not in self._words:
            self._words[node.path] = set(re.findall(r"\w+", self.text(node.path)))
        return self._words[node.path].issuperset(re.findall(r"\w+", node.name))

    def _file(self, parts: list[str], suffix: str) -> str | None:
        """The one file whose path ends in these parts, or with which they end."""
        matches = [
            (min(len(parts), len(own)), own == parts, path)
            for path, own in self._by_stem.get(parts[-1] if parts else "", ())
            if path.endswith(suffix) and ids.one_ends_the_other(own, parts)
        ]
        matches.sort(reverse=True)
        if not matches or (len(matches) > 1 and matches[0][:2] == matches[1][:2]):
            return None
        return matches[0][2]

    @cached_property
    def _by_stem(self) -> dict[str, list[tuple[str, list[str]]]]:
        found = defaultdict(list)
        for path in self.blobs:
            parts = ids.module_parts(path)
            found[parts[-1]].append((path, parts))
        return found

    def _read_from_checkout(self, path: str) -> bytes | None:
        file = self.repo.root / path
        return file.read_bytes() if file.is_file() and file.stat().st_size <= _LARGEST_FILE else None


def located(frame: Frame, text: str) -> Frame:
    """The frame with its statement, and with which of its function's repeats of that statement it is."""
    lines = text.split("\n")
    statement = lines[frame.line - 1].strip() if 0 < frame.line <= len(lines) else ""
    if not statement or frame.statement not in ("", statement):
        # This is not quite the file that ran, as when a trial merge was tested.
        is_unique = bool(frame.statement) and [line.strip() for line in lines].count(frame.statement) == 1
        return frame._replace(repeat=0) if is_unique else frame
    repeat, depth = 0, _indent(lines[frame.line - 1])
    for line in filter(str.strip, reversed(lines[: frame.line - 1])):
        repeat += line.strip() == statement
        if _indent(line) < depth and not line.lstrip().startswith((")", "#")):
            depth = _indent(line)
            if _FUNCTION.match(line.strip()):
                break
    return frame._replace(statement=statement, repeat=repeat)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
