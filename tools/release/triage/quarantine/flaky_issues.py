"""One issue on GitHub for each flaky test: opened when it flakes, and closed once it has recovered.

A hidden first line says which test an issue is for, so people can retitle it. These issues excuse nothing.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal
from urllib.parse import quote, unquote

from ...errors import ReleaseError
from ...git import objects
from ...github import comments, issues
from ...github.issues import Issue
from ...github.markdown import code, code_block
from ...project import Project
from ...text import plural, printable
from .. import ranking, trunk
from ..options import settings_of
from ..pulls import github_of
from ..ranking import FlakyTest
from ..store import History
from . import file
from .excusing import disabled_issues, in_checkout, recorded_id
from .recovery import Recovery, recovery_of

FORMAT = 1
_MARKER = re.compile(r"<!-- rlrelease flaky-test v(?P<format>\d{1,9}) test=(?P<test>\S+) -->")
_LONGEST_ID = 4000
_MOST_JOBS = 20
_ALL = 1_000_000


@dataclass(frozen=True)
class IssueChange:
    test: str
    action: Literal["open", "reopen", "close"]
    issue: int | None
    url: str | None
    title: str
    text: str
    """The new issue's body, or the comment on an old one."""


@dataclass(frozen=True)
class IssuePlan:
    changes: tuple[IssueChange, ...]
    deferred: tuple[str, ...]
    """The flaky tests that get no issue this time, because of the limit."""


def plan(project: Project, history: History, limit: int) -> IssuePlan:
    settings = settings_of(project)
    existing = _by_test(issues.labelled(github_of(project), settings.flaky_label, "all"))
    quarantined = {recorded_id(entry.test) for entry in file.parse(in_checkout(project))}
    disabled = [issue for issue in disabled_issues(project) if issue.trusted]
    flakes: dict[str, list[FlakyTest]] = defaultdict(list)
    for flake in ranking.rank(project, history, _ALL).tests:
        flakes[flake.test].append(flake)
    tests = list(dict.fromkeys([*flakes, *(test for test, issue in existing.items() if issue.state == "open")]))
    record = trunk.read(project, history, trunk.recent_commits(project, project.trunk.tip), tests)

    changes: list[IssueChange] = []
    openings = []
    for test in tests:
        recovery = recovery_of(record.timelines(test).values(), settings.release_after)
        if issue := existing.get(test):
            changes += _follow_up(project, test, issue, flakes[test], recovery, quarantined=test in quarantined)
        elif not (recovery.complete or test in quarantined or any(each.names(test) for each in disabled)):
            openings.append(_opening(test, flakes[test]))
    openings = [each for each in openings if len(each.test) <= _LONGEST_ID]
    return IssuePlan((*changes, *openings[:limit]), tuple(each.test for each in openings[limit:]))


def apply(project: Project, planned: IssuePlan) -> IssuePlan:
    github, done = github_of(project), []
    for change in planned.changes:
        if change.issue is None:
            made = issues.create(github, change.title, change.text, settings_of(project).flaky_label)
            done.append(replace(change, issue=made.number, url=made.html_url))
            continue
        comments.apply(github, comments.plan(github, change.issue, f"flaky-test {change.action}", change.text))
        if change.action == "close":
            issues.close(github, change.issue)
        else:
            issues.reopen(github, change.issue)
        done.append(change)
    return replace(planned, changes=tuple(done))


def _by_test(listed: Sequence[Issue]) -> dict[str, Issue]:
    """An open issue outranks a closed one, and an older one a newer."""
    found: dict[str, Issue] = {}
    for issue in sorted(listed, key=lambda issue: issue.state != "open"):
        if marker := _MARKER.match(issue.body or ""):
            if int(marker["format"]) > FORMAT:
                raise ReleaseError(f"A newer version wrote {issue.html_url}. Upgrade rlrelease.")
            found.setdefault(unquote(marker["test"]), issue)
    return found


def _follow_up(
    project: Project, test: str, issue: Issue, flakes: Sequence[FlakyTest], recovery: Recovery, *, quarantined: bool
) -> Iterator[IssueChange]:
    if issue.state == "open":
        if recovery.complete and not quarantined:
            text = f"The test has passed at the last {plural(recovery.passes, 'trunk commit')} that ran it."
            yield IssueChange(test, "close", issue.number, issue.html_url, issue.title, text)
    elif not recovery.complete and issue.state_reason in ("completed", None) and issue.closed_at:
        # Whoever closed it may have fixed the test, so only a flake on a later commit counts.
        commits = objects.read_commits(project.repo, [flake.last_commit for flake in flakes])
        if any(commit.committed_at > issue.closed_at.timestamp() for commit in commits):
            text = f"The test has failed by chance again.\n\n{_evidence(flakes)}"
            yield IssueChange(test, "reopen", issue.number, issue.html_url, issue.title, text)


def _opening(test: str, flakes: Sequence[FlakyTest]) -> IssueChange:
    title = " ".join(printable(test).split())
    room = issues.LONGEST_TITLE - len("Flaky test: ")
    if len(title) > room:
        title = f"{title[: room // 2 - 1]}…{title[-room // 2 :]}"
    body = (
        f"<!-- rlrelease flaky-test v{FORMAT} test={quote(test, errors='backslashreplace').replace('-', '%2D')} -->\n"
        f"{code(test)} fails by chance on the trunk.\n\n{_evidence(flakes)}\n\n"
        "This issue will be closed once the test has passed for long enough."
    )
    return IssueChange(test, "open", None, None, f"Flaky test: {title}", body)


def _evidence(flakes: Sequence[FlakyTest]) -> str:
    rows = [
        f"| {code(each.job[:200], in_table=True)} | {each.failures} of {each.tries} | {each.last_commit} |"
        for each in flakes[:_MOST_JOBS]
    ]
    return "\n".join(["| Job | Failed tries | Last at |", "|---|---|---|", *rows, "", code_block(flakes[0].message)])
