"""The change between two sides, from before they are built to the benchmarks that it cannot reach."""

import ast
import re
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from ..measuring.jobs import Job
from ..request import Request
from ..sides.side import Side
from .mapping import map_side
from .maps import Cache
from .outlines import parse
from .selection import affected, require_traceable
from .snapshots import Snapshot, path_from, snapshot

_NOT_RUN = re.compile(r"(.*/)?(setup|noxfile)\.py")


class Change:
    def __init__(self, request: Request, base_folder: Path, head_folder: Path) -> None:
        """The folders hold the sides' files, to which no build has yet added any."""
        self._request, self._cache = request, Cache(request)
        self._base, self._head = (snapshot(folder, [folder / "tree"]) for folder in (base_folder, head_folder))
        self._paths = self._base.differences(self._head)

    def is_only_prose(self) -> bool:
        both = self._base | self._head
        return all(map(both.is_prose, self._paths))

    def known_unreached(self) -> list[str] | None:
        """For a change to prose: every benchmark, if the cached map shows that none reads it."""
        if (cached := self._cache.load()) is None:
            return None
        both = cached.snapshot | self._head
        since = [path for path in cached.snapshot.differences(self._head) if not path.startswith("site/")]
        reaches = [cached.collection, *cached.benchmarks.values()]
        read = {path for reach in reaches for path in reach.opened} | cached.loaded()
        places = {str(place) for path in since + self._paths for place in (path, *PurePosixPath(path).parents)}
        all_is_seen = not any(reach.opaque for reach in cached.benchmarks.values())
        if all(map(both.is_prose, since)) and read.isdisjoint(places) and all_is_seen:
            return list(cached.benchmarks) or None
        return None

    def is_named(self, job: Job, head: Side) -> bool:
        """For a change to prose: whether the suite or the code holds a string that could lead to a changed file."""
        suite = snapshot(head.folder, job.suite.places(head), "*.py")
        code = snapshot(head.folder, head.paths, "*.py")
        kept = [path for path in code.digests if not self._head.is_prose(path) and not _NOT_RUN.fullmatch(path)]
        parts = {part for path in self._paths for part in PurePosixPath(path).parts[1:]}
        parts -= {part for path in kept for part in PurePosixPath(path).parts}
        sources = (suite | code.only(kept)).sources
        return not sources.keys().isdisjoint(self._paths) or any(_names(source, parts) for source in sources.values())

    def unreached(self, job: Job, base: Side, head: Side) -> set[str]:
        """Raises `ReachesAll` if there can be none. By now the sides are built, and both have the head's suite."""
        require_traceable(self._base, self._head)
        old, new = self._base | _built(base), self._head | _built(head)
        suite = snapshot(base.folder, job.suite.places(base), "*.py")
        gone = {path for path in old.sources if not (base.folder / path).exists()}
        traced = old.only(old.digests.keys() - gone) | suite
        found = map_side(job, base, traced, self._cache.load(), self._request.progress)
        self._cache.save(found)
        return found.benchmarks.keys() - affected(found, old, new)


def _built(side: Side) -> Snapshot:
    """Two builds of the same native code may differ, so only the presence of such files is noted."""
    site = side.folder / "site"
    native = {path_from(side.folder, file): "" for file in site.rglob("*.so")}
    return snapshot(side.folder, [site], "*.py") | Snapshot(native)


def _names(source: bytes, parts: set[str]) -> bool:
    nodes = ast.walk(parse(source) or ast.Module([], []))
    texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    patterns = {piece for text in texts if not re.search(r"\s|://", text) for piece in text.split("/")}
    patterns = {pattern for pattern in patterns if re.search(r"\w", pattern)}
    globs = [pattern for pattern in patterns if "*" in pattern]
    return not parts.isdisjoint(patterns) or any(fnmatch(part, glob) for part in parts for glob in globs)
