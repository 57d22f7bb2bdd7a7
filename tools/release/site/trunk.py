"""The trunk as a grid of commits by jobs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ..git import first_parent, objects
from ..git.objects import Commit
from ..history.reverts import is_revert
from ..project import Project
from ..triage import hindsight
from ..triage.evidence import Run, TrunkCommit
from ..triage.hindsight import Cell, JobRecord, Ruling
from ..triage.options import settings_of
from ..triage.reading import Kind
from ..triage.store import History
from ..triage.verdicts import standing

State = Literal["new", "broken-trunk", "cancelled", "pending", "flaky", "partial", "success", "skipped"]
STATES: dict[State, tuple[str, str]] = {
    "new": ("X", "New failure"),
    "broken-trunk": ("B", "Broken trunk"),
    "cancelled": ("C", "Cancelled"),
    "pending": ("…", "Pending"),
    "flaky": ("F", "Flaky"),
    "partial": ("?", "A shard did not run"),
    "success": ("✓", "Passed"),
    "skipped": ("S", "Skipped"),
}
"""Each with its mark and its name. A cell has the first that applies."""

_MOST_ROWS, _FEWEST_ROWS = 50, 5
_CELLS_ON_A_PAGE = 6000


@dataclass(frozen=True, slots=True)
class Entry:
    """One job at one commit."""

    job: str
    column: int
    state: State
    runs: Sequence[Run]
    rulings: Sequence[Ruling]
    unjudged: int


@dataclass(frozen=True)
class Row:
    commit: Commit
    entries: dict[int, Entry]
    """By column."""


@dataclass(frozen=True)
class Trunk:
    name: str
    jobs: Sequence[JobRecord]
    rows: Sequence[Row]
    """Newest first."""
    unmended: Sequence[tuple[Entry, Ruling]]
    """The failures in each shard's newest finished run."""
    viable_branch: str
    viable: str | None

    @property
    def pages(self) -> list[Sequence[Row]]:
        size = max(_FEWEST_ROWS, min(_MOST_ROWS, _CELLS_ON_A_PAGE // max(1, len(self.jobs))))
        return [self.rows[start : start + size] for start in range(0, len(self.rows), size)]


def read(project: Project, history: History, count: int) -> Trunk:
    """The newest `count` commits, without those from before the history begins."""
    settings, repo, trunk = settings_of(project), project.repo, project.trunk
    commits = objects.read_commits(repo, first_parent.ending_at(repo, trunk.tip, count))
    line = [TrunkCommit(commit.sha, is_revert(commit)) for commit in commits]
    jobs = hindsight.jobs_of(history, line, settings.ignored)
    rows = [Row(commit, {}) for commit in commits]
    unmended = []
    for column, job in enumerate(jobs):
        reader = _Column(job.name, column)
        for position, cell in job.cells.items():
            if entry := reader.read(cell):
                rows[position].entries[column] = entry
        unmended += reader.unmended()
    oldest = next((position for position, row in enumerate(rows) if row.entries), max(0, len(rows) - _FEWEST_ROWS))
    local, remote = project.tips(settings.viable_branch)
    return Trunk(trunk.name, jobs, rows[oldest:][::-1], unmended, settings.viable_branch, remote or local)


class _Column:
    """Reads one job's cells, oldest first."""

    def __init__(self, job: str, column: int) -> None:
        self._job, self._column = job, column
        self._red: dict[str, Entry] = {}
        """For each shard whose newest finished run failed, where that was."""
        self._unjudged = 0

    def read(self, cell: Cell) -> Entry | None:
        if not (runs := cell.current_runs):
            return None
        finished = _finished(runs, cell.rulings)
        # A shard is also gone once as many others have run, as after a change in their number.
        self._red = {
            shard: entry
            for shard, entry in self._red.items()
            if shard not in finished and len(finished) < len({run.job for run in entry.runs})
        }
        entry = Entry(self._job, self._column, self._state(cell, runs), runs, cell.rulings, cell.unjudged)
        self._red |= {ruling.run.job: entry for ruling in cell.rulings if ruling.verdict != "flaky"}
        if finished:
            self._unjudged = cell.unjudged
        return entry

    def unmended(self) -> list[tuple[Entry, Ruling]]:
        return [
            (entry, ruling)
            for shard, entry in self._red.items()
            for ruling in entry.rulings
            if ruling.run.job == shard and ruling.is_current
        ]

    def _state(self, cell: Cell, runs: Sequence[Run]) -> State:
        found: set[str] = {run.conclusion for run in standing(runs)}
        found.update(ruling.verdict for ruling in cell.rulings)
        # Failures that were not judged pass for the trunk's only if there are no more of them than before.
        is_explained = cell.rulings and cell.unjudged <= (self._unjudged if "broken-trunk" in found else 0)
        if "failure" in found and not is_explained:
            return "new"
        if "success" in found and ("skipped" in found or self._red):
            found.add("partial")
        return next(state for state in STATES if state in found)


def _finished(runs: Sequence[Run], rulings: Sequence[Ruling]) -> set[str]:
    """The shards that gave an answer. One that the infrastructure stopped says nothing of an earlier failure."""
    stopped = {each.run.key for each in rulings if each.result.test is None and each.result.kind is Kind.INFRASTRUCTURE}
    return {run.job for run in runs if run.conclusion in ("success", "failure") and run.key not in stopped}
