"""Reviewing the quarantine, and adding and releasing tests. Only the checkout's file is edited, for you to commit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import chain
from typing import Literal

from ...errors import ReleaseError
from ...git.atomic_write import replace_file
from ...project import Project
from .. import trunk
from ..evidence import Result, Run
from ..options import settings_of
from ..reading import Frame
from ..reading.signatures import is_vague
from ..sameness import symptoms_of
from ..sources import Sources, located
from ..store import History
from ..trunk import TrunkRecord
from . import file
from .disabled import Disabled
from .excusing import disabled_issues, in_checkout, recorded_id, today
from .file import Entry
from .known_ways import describe
from .recovery import Recovery, recovery_of

_MOST_FAILURES = 10

State = Literal["active", "expired", "recovered", "untrusted"]


@dataclass(frozen=True)
class Standing:
    test: str
    state: State
    source: Literal["file", "issue"]
    owner: str
    reason: str
    issue: int | str
    expires: date | None
    jobs: tuple[str, ...]
    passes: int
    needed: int


@dataclass(frozen=True)
class Review:
    tests: tuple[Standing, ...]

    @property
    def overdue(self) -> bool:
        return any(each.expires is not None and each.expires < today() for each in self.tests)


@dataclass(frozen=True)
class Edit:
    added: tuple[Entry, ...]
    removed: tuple[Entry, ...]
    path: str = file.NAME
    notes: tuple[str, ...] = ()


def review(project: Project, history: History) -> Review:
    entries, listed = file.parse(in_checkout(project)), disabled_issues(project)
    commits, least = trunk.recent_commits(project, project.trunk.tip), settings_of(project).release_after
    named = {issue: list(filter(issue.names, history.tests_with(issue.name))) for issue in listed}
    tests = [*(recorded_id(entry.test) for entry in entries), *chain.from_iterable(named.values())]
    record = trunk.read(project, history, commits, tests)
    standings = [_of_entry(entry, _recovery(record, entry, least)) for entry in entries]
    for issue, variants in named.items():
        covered = [line for test in variants for job, line in record.timelines(test).items() if issue.covers(job)]
        standings.append(_of_issue(issue, recovery_of(covered, least)))
    return Review(tuple(standings))


def plan_addition(
    project: Project,
    history: History,
    test: str,
    *,
    owner: str,
    reason: str,
    issue: int | str,
    expires: date,
    messages: Sequence[str] = (),
    jobs: Sequence[str] = (),
) -> Edit:
    """Without `messages`, its known failures are the trunk's latest. An entry for the same jobs is renewed."""
    if expires < today():
        raise ReleaseError(f"The expiry {expires} has passed. Give a later date.")
    trunk.require_whole_id(history, recorded_id(test))
    replaced = tuple(
        entry for entry in file.parse(in_checkout(project)) if (entry.test, entry.jobs) == (test, tuple(jobs))
    )
    if vague := next(filter(is_vague, messages), None):
        raise ReleaseError(
            f"{vague!r} could be any failure's message, so it would excuse nothing. "
            "Leave out --fails-with, and the statement is learned from the trunk's failures too."
        )
    places: Sequence[str] = ()
    if not messages:
        commits = trunk.recent_commits(project, project.trunk.tip)
        timelines = (
            trunk.read(project, history, commits, [recorded_id(test)]).timelines(recorded_id(test), jobs).values()
        )
        by_commit = zip(*timelines, strict=True)
        failures = [failure for row in by_commit for _, seen in row for failure in seen.failed]
        messages, places = describe(_located(project, *failure) for failure in failures[-_MOST_FAILURES:])
    if not messages and replaced:
        messages, places = replaced[0].fails_with, replaced[0].fails_at
    if not messages:
        raise ReleaseError(
            f"The history has no failure of {test} on the trunk that says enough to be recognised. "
            "Check the test's id, or give its message with --fails-with."
        )
    keys = {"test": test, "owner": owner, "reason": reason, "issue": issue, "expires": expires}
    entry = file.entry({**keys, "fails-with": messages, "fails-at": places, "jobs": jobs})
    is_known = recorded_id(test) in history.tests_with(recorded_id(test))
    return Edit((entry,), replaced, notes=() if is_known else (f"The history has no run of {test}. Check its id.",))


def plan_release(project: Project, history: History, tests: Sequence[str]) -> Edit:
    """Release these tests, or with none, every test that has recovered."""
    entries = file.parse(in_checkout(project))
    if unknown := set(tests) - {entry.test for entry in entries}:
        raise ReleaseError(
            f"{file.NAME} does not list {min(unknown)}. `triage quarantine` shows the tests that it does."
        )
    if tests:
        return Edit((), tuple(entry for entry in entries if entry.test in tests))
    commits, least = trunk.recent_commits(project, project.trunk.tip), settings_of(project).release_after
    record = trunk.read(project, history, commits, [recorded_id(entry.test) for entry in entries])
    return Edit((), tuple(entry for entry in entries if _recovery(record, entry, least).complete))


def apply(project: Project, edit: Edit) -> None:
    if edit.added or edit.removed:
        contents = file.edited(in_checkout(project), add=edit.added, remove=edit.removed)
        replace_file(project.repo.root / file.NAME, contents)


def _located(project: Project, run: Run, result: Result) -> Result:
    """With its statements, where the report gave only their line numbers."""
    sources = Sources(project.repo, run.commit)

    def completed(frame: Frame) -> Frame:
        path = sources.file_at(frame.path)
        return located(frame, sources.text(path)) if path and frame.repeat is None else frame

    symptoms = (each._replace(frames=tuple(map(completed, each.frames))) for each in symptoms_of(result))
    return replace(result, symptoms=tuple(symptoms))


def _recovery(record: TrunkRecord, entry: Entry, least: int) -> Recovery:
    return recovery_of(record.timelines(recorded_id(entry.test), entry.jobs).values(), least)


def _of_entry(entry: Entry, recovery: Recovery) -> Standing:
    state: State = "active"
    if recovery.complete:
        state = "recovered"
    elif entry.expires < today():
        state = "expired"
    about = (entry.owner, entry.reason, entry.issue, entry.expires, entry.jobs)
    return Standing(entry.test, state, "file", *about, recovery.passes, recovery.needed)


def _of_issue(issue: Disabled, recovery: Recovery) -> Standing:
    state: State = "active"
    if not issue.trusted:
        state = "untrusted"
    elif recovery.complete:
        state = "recovered"
    about = (issue.author, "Disabled by its issue", issue.issue, None, issue.platforms)
    return Standing(issue.test, state, "issue", *about, recovery.passes, recovery.needed)
