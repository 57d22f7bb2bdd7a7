"""The quarantine that a change is judged by. It is the trunk's, so a change cannot excuse its own break."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from functools import cached_property

import msgspec

from ...errors import ReleaseError
from ...git import objects
from ...github import issues
from ...github.errors import GitHubError
from ...github.pulls import Pull
from ...project import Project
from ..evidence import Result
from ..jobs import matches
from ..options import settings_of
from ..reading import ids
from ..sameness import same_failure
from . import disabled, file
from .disabled import Disabled
from .file import Entry
from .known_ways import is_known

_MOST_NAMED = 5
_CLOSES = re.compile(r"\b(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?):?\s+\S*?(?:#|/issues/)(\d{1,9})\b", re.IGNORECASE)


@dataclass(frozen=True)
class Quarantine:
    today: date
    entries: Sequence[Entry] = ()
    issues: Sequence[Disabled] = ()
    notes: Sequence[str] = ()
    """What the change does to the quarantine, for its reviewers."""
    proposed: Sequence[Entry] = ()
    """The entries that the change adds or edits. They excuse nothing."""

    def lists(self, job: str, test: str | None) -> bool:
        return bool(self._entries_for(job, test) or self._issues_for(job, test))

    def excuse(self, job: str, result: Result, on_trunk: Sequence[Result]) -> str | None:
        """Why this failure does not block, if it does not. `on_trunk` holds the test's failures there."""
        for entry in self._entries_for(job, result.test):
            if self.today <= entry.expires and is_known(result, entry.fails_with, entry.fails_at):
                return f"Quarantined by {entry.owner} until {entry.expires} ({entry.reference}): {entry.reason}"
        for issue in self._issues_for(job, result.test):
            if is_known(result, issue.messages) or same_failure(result, on_trunk):
                return f"Quarantined by issue #{issue.issue}, and fails in its known way."
        return None

    def why_not(self, job: str, test: str | None) -> str:
        """Why the quarantine did not excuse a failure of a test that it lists."""
        if entries := self._entries_for(job, test):
            last_day = max(entry.expires for entry in entries)
            if last_day < self.today:
                return f"Its quarantine expired on {last_day}."
            return "It is quarantined, but not for this failure."
        number = self._issues_for(job, test)[0].issue
        return f"Issue #{number} disables it, but neither that nor the trunk shows this failure."

    def about_renames(self, former: Mapping[str, str]) -> Iterator[str]:
        """An entry follows its test through the change that renames it, and no further."""
        updated = {recorded_id(entry.test).partition("[")[0] for entry in self.proposed}
        listed = {test.partition("[")[0] for test in self._by_test}
        functions = {new.partition("[")[0]: old.partition("[")[0] for new, old in former.items()}
        for new, old in functions.items():
            if new != old and old in listed and new not in updated:
                yield f"The quarantined {old} is now {new}. Rename its entry in {file.NAME}, or it will stop applying."

    def _entries_for(self, job: str, test: str | None) -> list[Entry]:
        return [entry for entry in self._by_test.get(test or "", ()) if matches(job, entry.jobs or ["*"])]

    def _issues_for(self, job: str, test: str | None) -> list[Disabled]:
        return [issue for issue in self.issues if test and issue.names(test) and issue.covers(job)]

    @cached_property
    def _by_test(self) -> dict[str, list[Entry]]:
        found: dict[str, list[Entry]] = {}
        for entry in self.entries:
            found.setdefault(recorded_id(entry.test), []).append(entry)
        return found


def today() -> date:
    return datetime.now(UTC).date()


def recorded_id(name: str) -> str:
    """The id that the history has for a test that someone named."""
    return ids.from_node(name) if ".py::" in name else name


def for_change(
    project: Project, head: str, base: str | None, tip: str, *, pull: Pull | None = None, checkout: bool = False
) -> Quarantine:
    """The quarantine for `head`, or with `checkout`, for the files in the user's folder. `tip` is its target's."""
    quarantine = _from_the_file(project, head, base, tip, checkout=checkout)
    try:
        listed = [issue for issue in disabled_issues(project) if issue.trusted]
    except GitHubError as error:
        note = f"The DISABLED issues could not be read, so they excuse nothing. {error}"
        quarantine = replace(quarantine, notes=[*quarantine.notes, note])
    else:
        quarantine = replace(quarantine, issues=listed)
    return _without_claims(quarantine, pull) if pull else quarantine


def _from_the_file(project: Project, head: str, base: str | None, tip: str, *, checkout: bool) -> Quarantine:
    """The entries that apply, and notes on what the change does to the file."""
    repo = project.repo
    at_tip, at_base, at_head = objects.read_objects(repo, [f"{each}:{file.NAME}" for each in (tip, base or tip, head)])
    if checkout:
        at_head = in_checkout(project)
    if at_tip is None and at_base is None and at_head is None:
        return Quarantine(today())

    fork = repo.merge_base(head, tip) if repo.find(head) and repo.find(tip) else None
    trusted, source = at_tip, tip
    if fork == head and base != head:
        # The trunk already holds this change, and with it any entry that the change added.
        fork, source = base, base or head
        trusted = at_base if base else None
    before = objects.read_file(repo, fork, file.NAME) if fork else trusted
    if at_head == before or not repo.find(head):
        return Quarantine(today(), _parse_at(source, trusted))

    proposed = file.parse(at_head)
    earlier = _if_sound(before)
    edited = [entry for entry in proposed if entry not in earlier]
    released = {entry.test for entry in earlier if not _is_renamed(entry, edited)} - {entry.test for entry in proposed}
    entries = [entry for entry in _if_sound(trusted) if entry.test not in released]
    notes = list(_about_edits([entry.test for entry in edited], sorted(released)))
    return Quarantine(today(), entries, notes=notes, proposed=edited)


def _is_renamed(entry: Entry, edited: Sequence[Entry]) -> bool:
    return any(msgspec.structs.replace(entry, test=other.test) == other for other in edited)


def in_checkout(project: Project) -> bytes | None:
    try:
        return (project.repo.root / file.NAME).read_bytes()
    except FileNotFoundError:
        return None


def disabled_issues(project: Project) -> list[Disabled]:
    label = settings_of(project).disabled_label
    if label is None or project.github is None:
        return []
    return disabled.among(issues.labelled(project.github, label, "open"))


def _parse_at(commit: str, data: bytes | None) -> tuple[Entry, ...]:
    return file.parse(data, f"{file.NAME} at {commit:.9}")


def _if_sound(data: bytes | None) -> tuple[Entry, ...]:
    """A change that repairs the file must be able to land."""
    try:
        return file.parse(data)
    except ReleaseError:
        return ()


def _about_edits(added: Sequence[str], released: Sequence[str]) -> Iterator[str]:
    if added:
        yield f"The change edits {file.NAME} for {_named(added)}. That excuses nothing until it is merged."
    if released:
        yield f"The change releases {_named(released)} from quarantine."


def _named(tests: Sequence[str]) -> str:
    more = f" and {len(tests) - _MOST_NAMED:,} more" if len(tests) > _MOST_NAMED else ""
    return ", ".join(tests[:_MOST_NAMED]) + more


def _without_claims(quarantine: Quarantine, pull: Pull) -> Quarantine:
    """A pull request that says it fixes a test must pass it. An issue by its own author proves no failure."""
    fixed = set(map(int, _CLOSES.findall(pull.body or "")))
    author = pull.user.login if pull.user else None
    entries = [entry for entry in quarantine.entries if entry.issue_number not in fixed]
    kept = [issue for issue in quarantine.issues if issue.issue not in fixed]
    return replace(quarantine, entries=entries, issues=list(_unquoted(kept, author)))


def _unquoted(listed: Iterable[Disabled], author: str | None) -> Iterator[Disabled]:
    for issue in listed:
        yield replace(issue, messages=()) if issue.author == author else issue
