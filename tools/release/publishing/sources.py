"""Comparing the source files inside a wheel or an sdist with those of the commit that it is said to be built from.

A build may generate or patch a file, so a difference alone proves little. A file that git knows from another commit
does: the archive was built from that one.
"""

import hashlib
import tarfile
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from ..git import objects
from ..git.repo import Repo
from . import checks
from .distributions import Distribution

_MAX_SOURCE_BYTES = 2**24


@dataclass(frozen=True)
class Differences:
    outdated: tuple[str, ...] = ()
    """The files that are as some other commit has them."""
    patched: tuple[str, ...] = ()
    """The Python files that are as no commit has them."""


class Sources:
    """The files of one commit."""

    def __init__(self, repo: Repo, commit: str) -> None:
        self._repo = repo
        self._algorithm = "sha1" if len(commit) == 40 else "sha256"
        self._paths_by_name: defaultdict[str, list[str]] = defaultdict(list)
        tree = objects.list_tree(repo, commit)
        self._blobs = {entry.sha for entry in tree.values()}
        for path in tree:
            self._paths_by_name[path.rpartition("/")[2]].append(f"/{path}")

    def compare(self, file: Distribution) -> Differences:
        """A damaged archive has no differences. Verification says what is wrong with it."""
        try:
            changed = dict(self._changed(file))
        except checks.DAMAGE:
            return Differences()
        candidates = sorted({blob for blobs in changed.values() for blob in blobs})
        contents = objects.read_objects(self._repo, candidates)
        known = {blob for blob, content in zip(candidates, contents, strict=True) if content}
        outdated = tuple(name for name, blobs in changed.items() if blobs & known)
        patched = tuple(name for name in changed if name.endswith(".py") and name not in outdated)
        return Differences(outdated, patched)

    def _changed(self, file: Distribution) -> Iterator[tuple[str, set[str]]]:
        """Each file that the commit has with other contents, and the hashes that git could know it by."""
        for name, stream in _members(file):
            if not self._is_tracked(name):
                continue
            data = stream.read(_MAX_SOURCE_BYTES)
            # A checkout on Windows has other line endings than the repository.
            blobs = {self._blob(data), self._blob(data.replace(b"\r\n", b"\n"))}
            if not blobs & self._blobs:
                yield name, blobs

    def _is_tracked(self, name: str) -> bool:
        """An archive leaves out the folders above its package, such as `src`."""
        namesakes = self._paths_by_name.get(name.rpartition("/")[2], [])
        return any(path.endswith(f"/{name}") for path in namesakes)

    def _blob(self, data: bytes) -> str:
        return hashlib.new(self._algorithm, b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()


def _members(file: Distribution) -> Iterator[tuple[str, IO[bytes]]]:
    if file.is_wheel:
        with zipfile.ZipFile(file.path) as wheel:
            for name in wheel.namelist():
                with wheel.open(name) as stream:
                    yield name, stream
        return
    with tarfile.open(file.path) as sdist:
        for member in sdist:
            content = sdist.extractfile(member) if member.isfile() else None
            if content:
                yield member.name.partition("/")[2], content
