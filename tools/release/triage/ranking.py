"""The trunk's flakiest tests, by the same measure that excuses them."""

from dataclasses import dataclass

from ..project import Project
from .gathering import trunk_around
from .jobs import matches, shard_group
from .observations import Observations, flakiness
from .options import settings_of
from .store import History


@dataclass(frozen=True)
class FlakyTest:
    job: str
    test: str
    failures: int
    tries: int
    rate: float
    last_commit: str
    message: str


@dataclass(frozen=True)
class Ranking:
    commits: int
    """How many of the trunk's commits have runs in the history."""
    tests: tuple[FlakyTest, ...]


def rank(project: Project, history: History, limit: int) -> Ranking:
    settings, tip = settings_of(project), project.trunk.tip
    trunk = trunk_around(project.repo, tip, tip, settings.history)
    runs = history.runs((commit.sha for commit in trunk), lambda job: not matches(job, settings.ignored))
    observations = Observations(runs)
    failed = {
        (shard_group(run.job), each.test): each for run in runs for each in run.results if each.test and each.failures
    }
    found = []
    for (job, test), example in failed.items():
        if flaky := flakiness([(commit, observations.at(commit.sha, job, (test, ""))) for commit in trunk]):
            last = flaky.runs[-1].commit
            found.append(FlakyTest(job, test, flaky.failures, flaky.tries, flaky.rate, last, example.message))
    found.sort(key=lambda each: (-each.rate, -each.failures, each.test, each.job))
    return Ranking(len({run.commit for run in runs}), tuple(found[:limit]))
