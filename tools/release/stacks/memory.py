"""What this clone knows of its stacks that neither the commits nor GitHub can say. Losing it loses no work."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path

from msgspec import field

from ..git import state
from ..git.objects import Commit
from ..git.repo import Repo
from ..github.forge import Forge
from . import trailers


class Memory(state.Record, frozen=True):
    wordings: dict[int, str] = field(default_factory=dict)
    """For each pull request, a digest of its message as last submitted or pulled here: the base of a reword."""
    in_flight: dict[str, list[str]] = field(default_factory=dict)
    """For each slot, the commits that an unfinished submit may have pushed as its `orig`."""
    unlinked: set[int] = field(default_factory=set)
    dropped: dict[int, list[int]] = field(default_factory=dict)
    """For each pull request that was dropped and left open, those of its stack, which no longer list it."""


def recall(repo: Repo) -> Memory:
    return state.load(_file(repo), Memory) or Memory()


@contextmanager
def revising(repo: Repo) -> Iterator[Memory]:
    """The memory, whose collections the block may change."""
    before = recall(repo)
    yield (memory := deepcopy(before))
    if memory != before:
        state.save(_file(repo), memory)


def digest(commit: Commit, forge: Forge) -> str:
    return hashlib.sha256(trailers.wording(commit, forge)).hexdigest()[:20]


def _file(repo: Repo) -> Path:
    return repo.state_dir / "stacks.json"
