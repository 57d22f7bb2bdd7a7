"""What the history alone says of where a test broke."""

from collections.abc import Sequence
from itertools import starmap

from ...errors import ReleaseError
from ...project import Project
from .. import trunk
from ..evidence import Result, TrunkCommit
from ..jobs import shard_group
from ..observations import Observation, Timeline
from ..sameness import alike
from ..store import History
from ..trunk import TrunkRecord
from .probing import named
from .search import Boundary

_BY_CHANCE = 0.05
_MOST_WITNESSES = 20


def timelines_of(
    project: Project, history: History, commits: Sequence[TrunkCommit], test: str, jobs: Sequence[str]
) -> list[Timeline]:
    """One for each job. A file that cannot be imported fails its tests, and one whose tests ran was imported."""
    file = test.partition("::")[0]
    if test == file:
        related = [each for each in history.tests_with(f"{file}::") if each.startswith(file)][:_MOST_WITNESSES]
    else:
        related = [file]
    record = trunk.read(project, history, commits, [test, *related])
    others = [record.timelines(each, jobs) for each in related]

    def inferred(job: str, at: int) -> Observation:
        seen = [timelines[job][at][1] for timelines in others if job in timelines]
        failed = [failure for each in seen for failure in each.failed]
        if test != file:
            return Observation(failed)
        ran = [*(run for each in seen for run in each.passed), *(run for run, _ in failed)]
        return Observation(passed=ran[:1])

    return [
        [(commit, seen or inferred(job, at)) for at, (commit, seen) in enumerate(timeline)]
        for job, timeline in record.timelines(test, jobs).items()
    ]


def is_bad(seen: Observation) -> bool:
    return bool(seen.failed and not seen.passed)


def broken_test(record: TrunkRecord, jobs: Sequence[str]) -> str:
    """The one test that failed the last time that its job ran. An older failure's test may be gone."""
    finished = {(shard_group(run.job), run.commit) for run in record.runs if run.conclusion in ("success", "failure")}

    def is_broken(job: str, timeline: Timeline) -> bool:
        ran = (seen for commit, seen in reversed(timeline) if (job, commit.sha) in finished)
        return is_bad(next(ran, Observation()))

    failed = {result.test for run in record.runs for result in run.results if result.test and result.failures}
    broken = sorted(test for test in failed if any(starmap(is_broken, record.timelines(test, jobs).items())))
    if not broken:
        raise ReleaseError(
            "The history shows no test that is failing on the trunk. Name the test, or run `triage fetch`."
        )
    if len(broken) > 1:
        raise ReleaseError(f"{len(broken)} tests fail on the trunk. Name one: {named(broken)}")
    return broken[0]


def last_break(timeline: Timeline) -> tuple[Boundary, Result | None]:
    """Where one job's latest failure began, and that failure."""
    tested = [at for at, (_, seen) in enumerate(timeline) if seen]
    if not tested:
        return Boundary("not-run"), None
    latest = timeline[tested[-1]][1]
    if latest.passed:
        return Boundary("flaky" if latest.failed else "passes", tested[-1]), None
    failure = latest.failed[-1][1]

    def failures(at: int) -> int:
        return sum(result.failures for _, result in timeline[at][1].failed if alike(failure, result))

    good = max((at for at in tested if timeline[at][1].passed), default=None)
    since = [at for at in tested if good is None or at > good]
    bad = next((at for at in since if failures(at)), tested[-1])
    if good is None:
        return Boundary("older", None, bad), failure
    before = [at for at in tested if at <= good]
    flakes, passes = sum(map(failures, before)), sum(len(timeline[at][1].passed) for at in before)
    rate = flakes / (flakes + passes)
    # The whole streak may be bad luck. So may its first failure, which would put the break at a later commit.
    streak = sum(map(failures, since))
    if streak < 2 or rate**streak > _BY_CHANCE:
        return Boundary("unconfirmed", good, bad), failure
    sure = next((at for at in since if rate ** sum(failures(each) for each in since if each <= at) <= _BY_CHANCE), bad)
    return Boundary("found" if sure == good + 1 else "range", good, sure), failure
