"""Choosing what fork servers import, and replacing them as they are used.

Forks of one server share its hash seed and the addresses of its libraries. So each serves only a few pairs.
"""

import sys
from collections.abc import Sequence
from typing import Protocol

from ..sides.side import Side
from ..worker.libraries import Import
from .jobs import Job
from .servers import Server

PAIRS_TO_A_SERVER = 3
MOST_PAIRS_TO_A_SERVER = 8
"""While the next one is still loading."""
_IMPORTS_WORTH_A_SERVER = 100


class Importer(Protocol):
    imports: list[Import]


class Forks:
    """For the workers of sides that have the interpreter of `side`.

    If `rotating`, the next server loads while this one is in use. Workers that time nothing need no rotation.
    """

    def __init__(self, job: Job, side: Side, rotating: bool = True) -> None:
        self._job, self._side, self._rotating = job, side, rotating
        self._imports: list[Import] = []
        self._unsafe: set[str] = set()
        self._current: Server | None = None
        self._next: Server | None = None
        self._uses = 0
        self._allowed = job.settings.fork and job.meter != "instructions" and sys.platform == "linux"

    @property
    def has_yet_to_learn(self) -> bool:
        return self._allowed and not self._imports

    def learn(self, workers: Sequence[Importer]) -> None:
        """Later servers will import what all of these did, in the same environment."""
        first, *others = (worker.imports for worker in workers)
        theirs = [dict(imports) for imports in others]
        known = {name for name, _ in self._imports} | self._unsafe
        for name, variables in first:
            if name in known:
                continue
            known.add(name)
            if "RLBENCH_SIDE" not in variables and all(imports.get(name) == variables for imports in theirs):
                self._imports.append((name, variables))
            else:
                self._unsafe.add(name)
        if self._current and len(self._imports) - len(self._current.imports) >= _IMPORTS_WORTH_A_SERVER:
            self.close()

    def server(self) -> Server | None:
        """The one for the next pair. None means that its workers must be new processes."""
        while self._allowed and self._imports and self._needs_another():
            self._rotate()
        self._uses += 1
        return self._current if self._allowed else None

    def await_quiet(self) -> None:
        """A server that is loading would disturb a benchmark that is timed by the wall clock."""
        if self._next:
            self._next.await_imports()

    def forbid(self) -> None:
        self._allowed = False

    def close(self) -> None:
        for server in (self._current, self._next):
            if server:
                server.stop()
        self._current = self._next = None

    def _needs_another(self) -> bool:
        if self._next is None:
            return self._current is None
        return self._uses >= MOST_PAIRS_TO_A_SERVER or (self._uses >= PAIRS_TO_A_SERVER and self._next.has_loaded())

    def _rotate(self) -> None:
        if self._current:
            self._current.stop()
        self._current = self._next or Server(self._job, self._side, self._imports)
        if self._rotating:
            self._next = Server(self._job, self._side, self._imports)
        imports, safe = self._current.imports, self._current.await_imports()
        if safe == len(imports):
            self._uses = 0
            return
        # Any later one may import the one that is unsafe.
        self._unsafe |= {name for name, _ in self._imports[safe:]}
        self._imports = imports[:safe]
        self.close()
