"""Reading everything that the dashboard shows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from ..errors import ReleaseError
from ..git import first_parent
from ..history import messages
from ..project import Project
from ..triage import options as triage_options
from ..triage.store import History
from . import benchmarks, releases, trunk
from .artifacts import OpenPulls
from .options import settings_of
from .pulls import PullPage, Pulls
from .suites import Flaky, Quarantined, Signal, Slow, Suites

T = TypeVar("T")
_FURTHEST_BENCHMARK = 100_000


@dataclass(frozen=True)
class Dashboard:
    name: str
    web_url: str | None
    trunk: trunk.Trunk
    reach: int
    """Over how many commits the tests and jobs are measured."""
    flaky: list[Flaky]
    quarantined: list[Quarantined]
    slow: list[Slow]
    signals: list[Signal]
    pulls: list[PullPage]
    is_live: bool
    """Whether the pull requests were read from GitHub."""
    benchmarks: dict[str, list[benchmarks.Series]]
    releases: list[releases.Series]
    backport_tags: tuple[str, ...]
    gaps: dict[str, str]
    """Why a part could not be read, by its name above."""


def read(
    project: Project,
    history: History,
    records: Sequence[benchmarks.Record],
    commits: int,
    open_pulls: OpenPulls | None,
    tell: Callable[[str], None],
) -> Dashboard:
    """Without `open_pulls`, nothing is asked of GitHub or of the remote."""
    gaps: dict[str, str] = {}

    def part(name: str, reader: Callable[[], list[T]]) -> list[T]:
        """A damaged file or a shallow clone costs one part of one page."""
        try:
            return reader()
        except ReleaseError as error:
            tell(f"warning: {error}")
            gaps[name] = str(error)
            return []

    settings, reach = settings_of(project), triage_options.settings_of(project).history
    pulls = Pulls(project, history, records, tell)
    # Judging these adds the trunk's runs to the history, so they come before the grid.
    live = pulls.from_github(open_pulls) if open_pulls else None
    grid = trunk.read(project, history, commits)
    landed = {messages.pull_request(row.commit) for row in grid.rows}
    suites = Suites(project, history, grid.jobs, reach)
    line = first_parent.ending_at(project.repo, project.trunk.tip, _FURTHEST_BENCHMARK) if records else []
    return Dashboard(
        name=project.forge.slug if project.forge else project.repo.root.name,
        web_url=project.forge.web_url if project.forge else None,
        trunk=grid,
        reach=min(reach, len(grid.rows)),
        flaky=suites.flaky(),
        quarantined=part("quarantined", suites.quarantined),
        slow=suites.slow(),
        signals=suites.signals(),
        pulls=part("pulls", lambda: pulls.from_history(landed)) if live is None else live,
        is_live=live is not None,
        benchmarks=benchmarks.by_machine(records, line),
        releases=part("releases", lambda: releases.read(project)),
        backport_tags=settings.backport_tags,
        gaps=gaps,
    )
