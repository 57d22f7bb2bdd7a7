"""The trunk as a grid of commits by jobs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ..git import first_parent, objects
from ..git.objects import Commit
from ..history.reverts import is_revert
from ..project import Project
from ..triage import hindsight
from ..triage.evidence import Run, TrunkCommit
from ..triage.hindsight import Cell, JobRecord, Ruling
from ..triage.options import settings_of
from ..triage.store import History
from ..triage.verdicts import standing

State = Literal["new", "broken-trunk", "cancelled", "pending", "flaky", "success", "skipped"]
STATES: dict[State, tuple[str, str]] = {
    "new": ("X", "New failure"),
    "broken-trunk": ("B", "Broken trunk"),
    "cancelled": ("C", "Cancelled"),
    "pending": ("…", "Pending"),
    "flaky": ("F", "Flaky"),
    "success": ("✓", "Passed"),
    "skipped": ("S", "Skipped"),
}
"""Each with its mark and its name. A cell, and a row, has the first that applies."""

_MOST_ROWS, _FEWEST_ROWS = 50, 5
_CELLS_ON_A_PAGE = 6000
_RECENT = 100
"""A test that has not run for so many of the newest commits is no longer said to be failing."""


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

    @cached_property
    def state(self) -> State | None:
        found = {entry.state for entry in self.entries.values()}
        return next((state for state in STATES if state in found), None)


@dataclass(frozen=True)
class Trunk:
    name: str
    jobs: Sequence[JobRecord]
    rows: Sequence[Row]
    """Newest first."""
    viable_branch: str
    viable: str | None

    @property
    def pages(self) -> list[Sequence[Row]]:
        size = max(_FEWEST_ROWS, min(_MOST_ROWS, _CELLS_ON_A_PAGE // max(1, len(self.jobs))))
        return [self.rows[start : start + size] for start in range(0, len(self.rows), size)]

    @property
    def failing_now(self) -> list[tuple[Entry, Ruling]]:
        """The breakages that have not ended, unless their job has passed since."""
        found, green = [], set()
        for row in [row for row in self.rows if row.entries][:_RECENT]:
            for entry in row.entries.values():
                if entry.state == "success":
                    green.add(entry.column)
                elif entry.column not in green:
                    found += [(entry, ruling) for ruling in entry.rulings if ruling.is_current]
        return found


def read(project: Project, history: History, count: int) -> Trunk:
    """The newest `count` commits, without those from before the history begins."""
    settings, repo, trunk = settings_of(project), project.repo, project.trunk
    commits = objects.read_commits(repo, first_parent.ending_at(repo, trunk.tip, count))
    line = [TrunkCommit(commit.sha, is_revert(commit)) for commit in commits]
    jobs = hindsight.jobs_of(history, line, settings.ignored)
    rows = [Row(commit, {}) for commit in commits]
    for column, job in enumerate(jobs):
        for position, cell in job.cells.items():
            if runs := cell.current_runs:
                entry = Entry(job.name, column, _state(cell, runs), runs, cell.rulings, cell.unjudged)
                rows[position].entries[column] = entry
    oldest = next((position for position, row in enumerate(rows) if row.entries), max(0, len(rows) - _FEWEST_ROWS))
    local, remote = project.tips(settings.viable_branch)
    return Trunk(trunk.name, jobs, rows[oldest:][::-1], settings.viable_branch, remote or local)


def _state(cell: Cell, runs: Sequence[Run]) -> State:
    found: set[str] = {run.conclusion for run in standing(runs)}
    found.update(ruling.verdict for ruling in cell.rulings)
    # Nothing excuses a failure that was not judged.
    if "failure" in found and (cell.unjudged or not cell.rulings) and "broken-trunk" not in found:
        return "new"
    return next(state for state in STATES if state in found)
