"""`triage fetch`: reading the trunk's runs ahead of time, so that `triage pr` finds them in the history."""

from dataclasses import dataclass
from itertools import islice

from ..git import first_parent
from ..github import actions
from ..project import Project
from .fetching import Fetcher
from .options import settings_of
from .pulls import github_of
from .store import History
from .trunk_reading import TrunkReader


@dataclass(frozen=True)
class Prefetch:
    branch: str
    runs: int
    """The finished runs of the trunk's newest commits."""
    unread: int
    """Those of them that the history still lacks, wholly or in part."""
    notes: tuple[str, ...]


def prefetch(project: Project, history: History, *, test_times: bool = False) -> Prefetch:
    """The newest come first, and it stops at the same limit on requests as `triage pr`."""
    github, settings, trunk = github_of(project), settings_of(project), project.trunk
    fetcher = Fetcher(github, settings, history)
    reader = TrunkReader(github, fetcher, history, trunk.name, settings.requests)
    commits = set(first_parent.ending_at(project.repo, trunk.tip, settings.history))
    runs = []
    for workflow in actions.workflow_names(github):
        pushes = islice(actions.pushes(github, workflow, trunk.name), 2 * len(commits))
        runs += [run for run in pushes if run.head_sha in commits]
    runs.sort(key=lambda run: run.id, reverse=True)
    finished = [run for run in runs if run.status == "completed"]
    running = [run for run in runs if run.status != "completed"]
    if test_times:
        newest = {run.workflow_id: run.id for run in reversed(finished)}
        fetcher.in_full.update(newest.values(), (run.id for run in running))
    reader.read_in_order(runs)
    unread = sum(not fetcher.has_read(run, None) for run in finished)
    return Prefetch(trunk.name, len(finished), unread, (*reader.notes, *fetcher.gaps))
