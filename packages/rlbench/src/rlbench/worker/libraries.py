"""Noting which third-party modules a worker imports, so that a server can import them once for many workers."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import dropwhile

from .frames import loading_library, own_file
from .imports import attributes, within

Import = tuple[str, dict[str, str]]
"""A module's name, and the environment variables that had been set by then. A library may read them as it loads."""


class ImportLog:
    """An import hook that finds nothing. `places` hold the modules that are not third-party."""

    def __init__(self, places: Sequence[str]) -> None:
        self._places = places
        self._at_start = dict(os.environ)
        self._imports: list[Import] = []
        self._paused = False
        self._bound_to_side: dict[str, str] = {}

    def watch_reads(self) -> None:
        """A library may read one of the side's files as it loads, as Matplotlib does. No server can load that one."""
        sys.addaudithook(self._audit)

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if self._paused:
            return
        changed = dict(os.environ.items() - self._at_start.items())
        changed.pop("PYTEST_CURRENT_TEST", None)
        self._imports.append((name, changed | self._bound_to_side))

    @contextmanager
    def paused(self) -> Iterator[None]:
        """What a timed call imports is part of its time, so no server may import that beforehand."""
        self._paused = True
        try:
            yield
        finally:
            self._paused = False

    def take(self) -> list[Import]:
        """Those since it was last asked, in order."""
        imports, self._imports = self._imports, []
        return [(name, variables) for name, variables in imports if self._is_third_party(name)]

    def _audit(self, event: str, arguments: tuple[object, ...]) -> None:
        if event != "open" or self._paused or self._bound_to_side:
            return
        reader = sys._getframe().f_back
        if own_file(arguments[0], self._places, reader) and (library := loading_library(reader, self._places)):
            # The sides now seem to import it, and all that follows, in different environments.
            self._bound_to_side = {"RLBENCH_SIDE": os.environ["RLBENCH_SIDE"]}
            for _, variables in dropwhile(lambda logged: logged[0] != library, self._imports):
                variables.update(self._bound_to_side)

    def _is_third_party(self, name: str) -> bool:
        module = attributes(sys.modules.get(name))
        file = module.get("__file__")
        return module.get("__name__") == name and isinstance(file, str) and not within(file, self._places)
