"""From a map and two snapshots to the benchmarks that may run differently. It is pure."""

import sys
from collections.abc import Iterable
from functools import cached_property
from pathlib import PurePosixPath

from ..worker.tracing import IMPORTED
from .maps import Map, Reach
from .outlines import Mention, Outline, Statement, module_name, outline
from .snapshots import Snapshot

_STEERS_EVERYTHING = ("setup.py", "hatch_build.py", "pdm_build.py", "build.py", "sitecustomize.py")


class ReachesAll(Exception):
    """No benchmark can be ruled out. The message says why."""


def require_traceable(old: Snapshot, new: Snapshot) -> None:
    """Data, native code, dependencies and build scripts act in ways that no map shows."""
    both = old | new
    for path in old.differences(new):
        file = PurePosixPath(path)
        if not both.is_prose(path) and (file.suffix != ".py" or file.name in _STEERS_EVERYTHING):
            raise ReachesAll(f"{_shown(path)} changed")


def affected(found: Map, old: Snapshot, new: Snapshot) -> set[str]:
    """Those of the map's benchmarks that the change from `old` to `new` can reach."""
    require_traceable(old, new)
    changed = old.differences(new)
    impact = _Impact(found)
    tests = [path for path in impact.loaded if not path.startswith("site/")]
    for path in changed:
        if path.endswith("/conftest.py") and any(name.startswith(path.removesuffix("conftest.py")) for name in tests):
            raise ReachesAll(f"{_shown(path)} changed")
        if path in impact.loaded:
            impact.add_edit(_outline(old, path), _outline(new, path))
        elif path.endswith(".py") and not (old | new).is_prose(path):
            _require_out_of_reach(path, impact.loaded, old, new)
    impact.spread()
    if shared := sorted(impact.functions & found.collection.functions):
        raise ReachesAll(f"{shared[0][1]} in {_shown(shared[0][0])} runs while the suite is imported")
    if read := _read(found.collection, changed, old, new):
        raise ReachesAll(f"{_shown(read[0])} is read while the suite is imported")

    def is_reached(reach: Reach) -> bool:
        return (
            reach.opaque
            or not impact.functions.isdisjoint(reach.functions)
            or any(path in impact.files and name != IMPORTED for path, name in reach.functions)
            or bool(_read(reach, changed, old, new))
        )

    return {test for test, reach in found.benchmarks.items() if changed and is_reached(reach)}


def _read(reach: Reach, changed: Iterable[str], old: Snapshot, new: Snapshot) -> list[str]:
    """The changed files that it opened, and those that came to or went from a folder that it listed."""
    found = []
    for path in changed:
        came_or_went = (path in old.digests) != (path in new.digests)
        was_listed = not reach.opened.isdisjoint(map(str, PurePosixPath(path).parents))
        if path in reach.opened or (came_or_went and was_listed):
            found.append(path)
    return found


def _require_out_of_reach(path: str, loaded: set[str], old: Snapshot, new: Snapshot) -> None:
    """A file that the base never imports can be reached only through an edit to one that it does. Except for these."""
    if any(name.startswith("site/") and name.endswith(".so") for name in old.digests):
        raise ReachesAll(f"{_shown(path)} changed, and the build may compile it")
    beside_loaded = PurePosixPath(path).parent in {PurePosixPath(name).parent for name in loaded}
    acts = any(statement.kind == "effect" for statement in _outline(new, path).statements)
    if path not in old.digests and beside_loaded and acts:
        raise ReachesAll(f"{_shown(path)} is new, and acts when it is imported")


class _Impact:
    """What a change touches, directly or through the names that it redefines."""

    def __init__(self, found: Map) -> None:
        self._map = found
        self.loaded = found.loaded()
        self.functions: set[tuple[str, str]] = set()
        self.files: set[str] = set()
        """Each function in these counts as changed."""
        self._redefined: set[Mention] = set()

    @cached_property
    def _outlines(self) -> list[Outline]:
        return [_outline(self._map.snapshot, path) for path in sorted(self.loaded)]

    @cached_property
    def _ran(self) -> set[tuple[str, str]]:
        return self._map.collection.functions.union(*(reach.functions for reach in self._map.benchmarks.values()))

    def add_edit(self, old: Outline, new: Outline) -> None:
        for name in old.functions.keys() | new.functions.keys():
            codes = [side.functions[name].code for side in (old, new) if name in side.functions]
            if len(codes) == 1 or codes[0] != codes[1]:
                self._add_function(old if name in old.functions else new, name)
        defined = [{name for statement in side.statements for name in statement.defines} for side in (old, new)]
        for statement in set(old.statements) ^ set(new.statements):
            if statement.unused and not self._is_re_export(statement):
                raise ReachesAll(f"it alters what {_shown(old.path)} imports without using")
            # Nothing can have reached an import through this module if only one side has it.
            is_attribute = statement.kind != "import" or statement.defines <= defined[0] & defined[1]
            self._add_statement(old.path, statement, is_attribute)
            if statement.kind == "value":
                self.files.add(old.path)

    def spread(self) -> None:
        """Follow each redefined name to whatever mentions it, until nothing is added."""
        followed: set[Mention] = set()
        while fresh := self._redefined - followed:
            followed |= fresh
            for file in self._outlines:
                for statement in file.statements:
                    if not fresh.isdisjoint(statement.mentions):
                        self._add_statement(file.path, statement)
                for name, function in file.functions.items():
                    if not fresh.isdisjoint(function.mentions):
                        self._add_function(file, name)
                for mention in fresh:
                    if mention.scope in file.star_imports:
                        self._redefine(file.path, mention.name)

    def _is_re_export(self, statement: Statement) -> bool:
        """Whether an import takes something other than a module from a module that is loaded anyway."""
        loaded = {*map(module_name, self.loaded), *sys.stdlib_module_names}
        modules = set(map(module_name, self._map.snapshot.digests))
        return any(scope in loaded and name not in modules and name != "*" for scope, name in statement.mentions)

    def _add_statement(self, path: str, statement: Statement, is_attribute: bool = True) -> None:
        if statement.kind == "effect" or self._calls_own_code(statement):
            raise ReachesAll(f"it alters what {_shown(path)} does when it is imported")
        for name in statement.defines:
            self._redefine(path, name, is_attribute)

    def _calls_own_code(self, statement: Statement) -> bool:
        """That code may keep what it is given, for any benchmark to use."""
        return any(callee in name.split(".") for callee in statement.callees for _, name in self._ran)

    def _add_function(self, file: Outline, name: str) -> None:
        """A function that is compiled, as by numba, never runs as Python. Its callers stand in for it."""
        self.functions.add((file.path, name))
        last = name.rpartition(".")[2]
        is_wrapped = file.functions[name].decorated or any(last in other.passed for other in self._outlines)
        is_unseen = (file.path, name) not in self._ran
        if (is_wrapped and is_unseen) or any(last in other.compiled for other in self._outlines):
            self._redefine(file.path, last)

    def _redefine(self, path: str, name: str, is_attribute: bool = True) -> None:
        self._redefined |= {Mention(path, name), Mention(module_name(path), name)}
        if is_attribute:
            self._redefined.add(Mention(".", name))


def _outline(snapshot: Snapshot, path: str) -> Outline:
    return outline(path, snapshot.sources.get(path, b""))


def _shown(path: str) -> str:
    return path.removeprefix("tree/").removeprefix("site/")
