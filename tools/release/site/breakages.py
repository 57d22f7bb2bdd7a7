"""What is failing on the trunk now, by the commit that began it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ..triage.hindsight import Ruling
from ..triage.reading import Kind
from .trunk import Entry, Trunk


@dataclass(frozen=True)
class Breakage:
    first_bad: str
    failures: Sequence[tuple[Entry, Ruling]]
    is_exact: bool
    """Whether one of them passed at the very commit before."""
    commits_since: int
    """How many commits have landed since it was last seen."""

    @property
    def jobs(self) -> int:
        return len({entry.column for entry, _ in self.failures})

    @property
    def unjudged(self) -> int:
        return sum({entry.column: entry.unjudged for entry, _ in self.failures}.values())

    @property
    def has_a_cause(self) -> bool:
        return any(ruling.result.kind is not Kind.GENERIC for _, ruling in self.failures)


def current(trunk: Trunk) -> list[Breakage]:
    """Those seen most recently come first, and then those that began most recently."""
    ages = {row.commit.sha: age for age, row in enumerate(trunk.rows)}
    groups: dict[str, list[tuple[Entry, Ruling]]] = defaultdict(list)
    for entry, ruling in trunk.unmended:
        if ruling.first_bad in ages and not _has_started_since(trunk, entry, ages[ruling.run.commit]):
            groups[ruling.first_bad].append((entry, ruling))
    found = []
    for first_bad, failures in groups.items():
        parents = trunk.rows[ages[first_bad]].commit.parents[:1]
        is_exact = any(ruling.last_good in parents for _, ruling in failures)
        found.append(Breakage(first_bad, failures, is_exact, min(ages[ruling.run.commit] for _, ruling in failures)))
    return sorted(found, key=lambda each: (each.commits_since, ages[each.first_bad]))


def _has_started_since(trunk: Trunk, entry: Entry, age: int) -> bool:
    """A workflow that could not start has a column under its own name, which no later run fills."""
    own = [column for column, job in enumerate(trunk.jobs) if job.name.startswith(f"{entry.job} / ")]
    return any(column in row.entries for column in own for row in trunk.rows[:age])
