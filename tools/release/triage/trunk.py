"""What the trunk's recent runs saw of some tests."""

from collections.abc import Collection, Sequence

from ..errors import ReleaseError
from ..project import Project
from .evidence import Run, TrunkCommit
from .gathering import trunk_around
from .jobs import matches, shard_group
from .observations import Observations, Timeline
from .options import settings_of
from .store import History


class TrunkRecord:
    def __init__(self, commits: Sequence[TrunkCommit], runs: Sequence[Run]) -> None:
        self.commits, self.runs = commits, runs
        self._observations = Observations(runs)

    def timelines(self, test: str, jobs: Sequence[str] = ()) -> dict[str, Timeline]:
        """For each job that names the test, what it saw at every commit, oldest first. `jobs` are patterns."""
        subject = (test, "")
        groups = {group for commit in self.commits for group in self._observations.shard_groups(subject, commit.sha)}
        if jobs:
            groups &= {shard_group(run.job) for run in self.runs if matches(run.job, jobs)} | set(jobs)
        return {
            group: [(commit, self._observations.at(commit.sha, group, subject)) for commit in self.commits]
            for group in sorted(groups)
        }


def require_whole_id(history: History, test: str) -> None:
    """People type a test's name alone, which would match nothing."""
    found = history.tests_with(test)
    if test not in found and (whole := sorted(each for each in found if each.endswith(f"::{test}"))):
        raise ReleaseError(f"{test} is only the end of a test's id. Give all of it, as in {whole[0]}")


def recent_commits(project: Project, tip: str) -> list[TrunkCommit]:
    return trunk_around(project.repo, tip, tip, settings_of(project).history)


def read(
    project: Project, history: History, commits: Sequence[TrunkCommit], tests: Collection[str] | None = None
) -> TrunkRecord:
    """With every result of `tests`, or by default of each test that failed at any of the commits."""
    ignored = settings_of(project).ignored

    def wanted(job: str) -> bool:
        return not matches(job, ignored)

    shas = [commit.sha for commit in commits]
    if tests is None:
        return TrunkRecord(commits, history.runs(shas, wanted))
    return TrunkRecord(commits, [run for sha in shas for run in history.runs([sha], wanted, tests, sha)])
