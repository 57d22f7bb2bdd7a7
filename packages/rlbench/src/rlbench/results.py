"""A comparison's result, which is also its JSON."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, get_args

import msgspec

from .settings import MAX_UNDECIDED

FORMAT = 1
Verdict = Literal["failed", "slower", "inconclusive", "faster", "added", "removed", "same", "unreached"]
"""In the order that reports show them."""


class Cause(msgspec.Struct, frozen=True):
    """A function whose own time grew. That includes the libraries that it calls, but not the project's other code."""

    function: str
    file: str
    line: int
    share_pct: float
    """Of all the growth that the profile showed."""


class Memory(msgspec.Struct, frozen=True):
    """The most memory that a call adds."""

    base_bytes: int
    head_bytes: int
    larger: bool
    accepted: bool = False


class Row(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    id: str
    verdict: Verdict
    change_pct: float | None = None
    """In time per call, head against base. Positive is slower."""
    low_pct: float | None = None
    high_pct: float | None = None
    base_seconds: float | None = None
    head_seconds: float | None = None
    head_max_seconds: float | None = None
    pairs: int = 0
    accepted: bool = False
    note: str = ""
    unanswered: bool = False
    """It is inconclusive, and may be hiding a slowdown. The gate cannot pass."""
    causes: list[Cause] = []
    memory: Memory | None = None
    base_instructions: int | None = None
    head_instructions: int | None = None

    @property
    def blocks(self) -> bool:
        return (self.verdict in ("failed", "slower") and not self.accepted) or self.takes_too_much_memory

    @property
    def takes_too_much_memory(self) -> bool:
        return self.memory is not None and self.memory.larger and not self.memory.accepted


class Label(msgspec.Struct, frozen=True):
    name: str
    commit: str | None = None


class Shard(msgspec.Struct, frozen=True):
    index: int
    count: int
    suite: str = ""
    """A digest of the whole suite's ids, which shows that shards split the same list."""

    def part(self, ids: list[str]) -> list[str]:
        return ids[self.index - 1 :: self.count]


class Comparison(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    passed: bool
    rule: Literal["paired", "plain", "instructions"] = "paired"
    base: Label
    head: Label
    benchmarks: list[Row]
    shard: Shard | None = None
    seconds: float = 0
    notes: list[str] = []
    max_undecided_pct: float = MAX_UNDECIDED
    error: str | msgspec.UnsetType = msgspec.UNSET
    """Why there is no answer, if there is none."""

    def count(self, verdict: Verdict) -> int:
        return sum(row.verdict == verdict for row in self.benchmarks)


def by_importance(rows: Iterable[Row]) -> list[Row]:
    order = get_args(Verdict)

    def rank(row: Row) -> tuple[int, bool, bool, float, str]:
        verdict = order.index(row.verdict)
        if row.takes_too_much_memory:
            verdict = min(verdict, order.index("slower"))
        return verdict, row.accepted, not row.unanswered, -abs(row.change_pct or 0), row.id

    return sorted(rows, key=rank)


def short_names(ids: Iterable[str]) -> dict[str, str]:
    """Each test's own name, or its whole id where two share a name."""
    names = {}
    for test_id in ids:
        path, bracket, parameters = test_id.partition("[")
        names[test_id] = path.rpartition("::")[2] + bracket + parameters
    uses = Counter(names.values())
    return {test_id: name if uses[name] == 1 else test_id for test_id, name in names.items()}
