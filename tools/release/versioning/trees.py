"""The files to search and edit: a checkout's, or a commit's. Both follow links, and neither leaves the repository."""

import os
import posixpath
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PureWindowsPath

from ..errors import ReleaseError
from ..git import files, index, objects
from ..git.repo import Repo
from .documents import Document

MAX_SEARCHED_BYTES = 2**20
_LINK = "120000"
_MAX_LINKS = 40


@dataclass(frozen=True)
class Checkout:
    repo: Repo

    @cached_property
    def head(self) -> str | None:
        return self.repo.find("HEAD")

    def paths(self) -> list[str]:
        return self._paths

    def searchable(self) -> list[str]:
        found = ((path, self.repo.root / path) for path in self._paths)
        present = [
            path
            for path, file in found
            if not file.is_symlink() and file.is_file() and file.stat().st_size <= MAX_SEARCHED_BYTES
        ]
        if not self._left_out:
            return present
        return sorted([*present, *(path for path in self._staged.searchable() if path in self._left_out)])

    @cached_property
    def _left_out(self) -> dict[str, objects.TreeEntry]:
        """What a sparse checkout lacks is part of the project all the same, and is read from the index."""
        return index.left_out(self.repo)

    @cached_property
    def _staged(self) -> "Snapshot":
        return Snapshot(
            self.repo, objects.replace_entries(self.repo, self.head or self.repo.empty_tree, self._left_out)
        )

    @cached_property
    def _paths(self) -> list[str]:
        if files.is_bare(self.repo):
            raise ReleaseError(f"{self.repo.root} has no checked-out files. Run the command in a checkout.")
        return files.in_checkout(self.repo)

    def read(self, paths: Iterable[str]) -> dict[str, Document]:
        """The files that exist, by the name asked for. A document's own path is the one that links lead to."""
        found, absent = {}, {}
        for path in paths:
            file = Path(os.path.realpath(self.repo.root / _inside(path)))
            real = _inside(Path(os.path.relpath(file, self.repo.root)).as_posix(), path)
            if file.is_file():
                found[path] = Document(real, file.read_bytes())
            elif self._left_out:
                absent[path] = real
        staged = self._staged.read(absent.values()) if absent else {}
        for path, real in absent.items():
            if real in staged and staged[real].path in self._left_out:
                found[path] = staged[real]
            elif real in staged and (file := self.repo.root / staged[real].path).is_file():
                found[path] = Document(staged[real].path, file.read_bytes())  # Only the link was left out.
        return found


@dataclass(frozen=True)
class Snapshot:
    repo: Repo
    head: str

    def paths(self) -> list[str]:
        return list(self._entries)

    def searchable(self) -> list[str]:
        sizes = files.blob_sizes(self.repo, self.head)
        return [path for path in sizes if sizes[path] <= MAX_SEARCHED_BYTES and self._entries[path].mode != _LINK]

    def read(self, paths: Iterable[str]) -> dict[str, Document]:
        real = {path: target for path in paths if (target := self._follow(path)) in self._entries}
        contents = objects.read_objects(self.repo, [self._entries[target].sha for target in real.values()])
        return {path: Document(real[path], data) for path, data in zip(real, contents, strict=True) if data is not None}

    @cached_property
    def _entries(self) -> dict[str, objects.TreeEntry]:
        return objects.list_tree(self.repo, self.head)

    def _follow(self, path: str) -> str:
        real = _inside(path)
        for _ in range(_MAX_LINKS):
            parts = real.split("/")
            steps = ("/".join(parts[:count]) for count in range(1, len(parts) + 1))
            link = next((step for step in steps if step in self._entries and self._entries[step].mode == _LINK), None)
            if link is None:
                break
            target = os.fsdecode(objects.read_file(self.repo, self.head, link) or b"")
            real = _inside(posixpath.join(posixpath.dirname(link), target) + real.removeprefix(link), path)
        return real


Tree = Checkout | Snapshot


def _inside(path: str, named: str | None = None) -> str:
    plain = posixpath.normpath(path)
    parts = plain.lower().split("/")
    if PureWindowsPath(plain).anchor or parts[0] == ".." or ".git" in parts or "\0" in plain:
        raise ReleaseError(
            f"The version site {named or path} is outside the repository's files. "
            "Give its path from the top of the repository, or remove it from the settings."
        )
    return plain
