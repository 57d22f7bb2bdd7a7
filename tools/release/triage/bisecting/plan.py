"""Which commit broke a test: first as far as the history tells, and then by running the test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ...errors import ReleaseError
from ...git import first_parent, objects
from ...project import Project
from .. import trunk
from ..evidence import Result, TrunkCommit
from ..quarantine.excusing import recorded_id
from ..store import History
from .probing import Prober
from .recorded import broken_test, is_bad, last_break, timelines_of
from .search import Boundary, Search, Status, Try


@dataclass(frozen=True)
class Tried:
    commit: str
    passed: int
    failed: int
    other: int
    """The tries that failed in another way, or did not run the test."""


@dataclass(frozen=True)
class Bisection:
    test: str
    status: Status
    basis: Literal["history", "runs"]
    culprit: str | None
    subject: str | None
    good: str | None
    bad: str | None
    suspects: tuple[str, ...]
    message: str
    tried: tuple[Tried, ...] = ()


def bisect(
    project: Project,
    history: History,
    prober: Prober | None,
    *,
    test: str | None = None,
    jobs: Sequence[str] = (),
    good: str | None = None,
    bad: str | None = None,
) -> Bisection:
    """Without `prober`, only the history is read. Without `test`, it is the one that the trunk now fails."""
    commits = _line(project, good, bad)
    shas = [commit.sha for commit in commits]
    test = test or broken_test(trunk.read(project, history, commits), jobs)
    trunk.require_whole_id(history, recorded_id(test))
    timelines = timelines_of(project, history, commits, recorded_id(test), jobs)
    recorded, failure = min(map(last_break, timelines), key=_promise, default=(Boundary("not-run"), None))

    def answer(boundary: Boundary, basis: Literal["history", "runs"], seen: Result | None) -> Bisection:
        last_good = None if boundary.good is None else shas[boundary.good]
        first_bad = None if boundary.bad is None else shas[boundary.bad]
        suspects: Sequence[str] = ()
        if boundary.good is not None and boundary.bad is not None:
            suspects = shas[boundary.good + 1 : boundary.bad + 1]
        culprit = first_bad if boundary.status == "found" else None
        subject = culprit and objects.read_commit(project.repo, culprit).subject
        message = seen.message if seen else ""
        return Bisection(test, boundary.status, basis, culprit, subject, last_good, first_bad, tuple(suspects), message)

    if prober is None:
        return answer(recorded, "history", failure)
    first_tries = prober.start(recorded_id(test), shas[-1])
    hints = [each for each in (recorded.bad, recorded.good, 0 if good else None) if each is not None]
    search = Search(len(shas), lambda at: prober.attempt(shas[at]), hints)
    found = answer(search.run(first_tries), "runs", prober.failure)
    # Some failures need CI's machine. A newer commit than CI has seen fail may as well have been fixed.
    if found.status in ("passes", "not-run") and any(is_bad(timeline[-1][1]) for timeline in timelines):
        found = answer(recorded, "history", failure)
    tried = [
        Tried(shas[at], seen[Try.PASSED], seen[Try.FAILED], seen.total() - seen[Try.PASSED] - seen[Try.FAILED])
        for at, seen in sorted(search.tries.items())
    ]
    return replace(found, tried=tuple(tried))


def _line(project: Project, good: str | None, bad: str | None) -> list[TrunkCommit]:
    repo = project.repo
    tip = repo.resolve(bad) if bad else project.trunk.tip
    if good is None:
        return trunk.recent_commits(project, tip)
    start = repo.resolve(good)
    later = first_parent.after(repo, start, tip)
    if not later or repo.find(f"{later[0]}^") != start:
        raise ReleaseError(f"{good} is not among the first parents of {tip:.9}. Give an earlier commit of the trunk.")
    return [TrunkCommit(sha) for sha in (start, *later)]


def _promise(found: tuple[Boundary, Result | None]) -> tuple[int, int]:
    """Of several jobs' answers, the best comes first."""
    boundary, _ = found
    order = ("found", "range", "unconfirmed", "older", "flaky", "passes", "not-run")
    return order.index(boundary.status), (boundary.bad or 0) - (boundary.good or 0)
