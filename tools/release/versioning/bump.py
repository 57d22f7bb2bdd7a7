"""Planning a bump, of the checkout or of any commit, and making a commit's bump in the object store."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from msgspec import UNSET
from packaging.version import Version

from ..errors import ReleaseError
from ..git import index, objects, operations, refs
from ..git.repo import Repo
from ..history.generalizing import holds_version
from ..project import Project
from ..templates import Values
from . import commits, drift, edits, groups, numbers
from .discovery import Suggestion
from .documents import Document
from .drift import Reading
from .edits import Assignment, Change
from .edits import Edit as Edit
from .placeholders import Target
from .sites import Site, kinds_of
from .trees import Checkout, Snapshot


@dataclass(frozen=True)
class Bump:
    """What a bump does, as it is shown."""

    version: str
    previous: str | None
    from_tags: bool
    changes: tuple[Change, ...]
    suggestions: tuple[Suggestion, ...]
    message: str | None = None
    commit: str | None = None
    groups: Mapping[str, str] = field(default_factory=dict)
    """Every group's version afterwards."""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class CommitPlan:
    """A bump on top of `parent`. No edits means that it already has the version, or takes it from tags alone."""

    bump: Bump
    parent: str
    edits: tuple[Edit, ...]


@dataclass(frozen=True)
class CheckoutPlan:
    """A bump of the working files and, when it is committed, of the index and of `ref`.

    Each of the three is edited from its own contents, so the user's other changes to a file stay where they were.
    """

    bump: Bump
    edits: tuple[Edit, ...]
    staged: tuple[Edit, ...] = ()
    commit: CommitPlan | None = None
    ref: str = "HEAD"


def version_at(project: Project, revision: str) -> str | None:
    """The version that a commit has."""
    return commits.read(project, revision, search=False).version


def plan_commit(
    project: Project,
    revision: str,
    version: Version | str,
    *,
    also: Mapping[str, str] = {},
    date: datetime.date | None = None,
    force: bool = False,
    development: bool = False,
    search: bool = True,
) -> CommitPlan:
    """Plan to bump any commit, and the groups in `also` with it. The date is today's unless one is given.

    `development` is for the version that follows a release. It leaves the sites that hold the last release.
    `search` is as in `commits.read`.
    """
    parent = project.repo.resolve(revision)
    reading = commits.read(project, parent, search=search)
    wanted = numbers.requested(str(version), reading.version, force=force)
    date = date or datetime.date.today()
    assignments = []
    for name, one, new in _requests(reading, wanted, also):
        if not force:
            _require_ahead_of_releases(name, one, new)
        target = _target(one, new, date, development)
        # Where only tags state the version, nothing but its title tells that a commit is the release commit already.
        only_dates = one.from_tags and target.date and not _changes_version(one, target)
        if only_dates and holds_version(objects.read_commit(project.repo, parent).subject, new):
            target = replace(target, date=None)
        assignments.append((one.sites, target))
    bump, made = _plan(reading, wanted, also, assignments)
    return CommitPlan(replace(bump, message=_message(reading, bump, date)), parent, made)


def write_commit(repo: Repo, plan: CommitPlan) -> str:
    """Store the bump and return its hash, or the parent's if there is nothing to change. No ref moves."""
    if not plan.edits:
        return plan.parent
    tree = objects.edit_tree(repo, plan.parent, {edit.path: edit.new for edit in plan.edits})
    return objects.write_commit(repo, tree, [plan.parent], f"{plan.bump.message}\n".encode()).sha


def plan_checkout(
    project: Project, version: str, *, also: Sequence[str] = (), force: bool = False, commit: bool = False
) -> CheckoutPlan:
    """Plan to bump the working files. `also` has the words of each `--also`."""
    checkout = Checkout(project.repo)
    reading = drift.read(project, checkout)
    if reading.version is None and not reading.from_tags:
        raise drift.no_version(from_tags=False)
    wanted = numbers.requested(version, reading.version, force=force, offer_force=True)
    others = groups.assign(reading.group_versions, also)
    today = datetime.date.today()
    assignments = []
    for name, one, new in _requests(reading, wanted, others):
        if not force and _is_lower(one, new):
            raise ReleaseError(f"{_lower_than(name, one, new)}. Use `bump --force` to go back.")
        assignments.append((one.sites, _target(one, new, today, development=False)))
    plan = CheckoutPlan(*_plan(reading, wanted, others, assignments))
    if commit and any(sites for sites, _ in assignments):
        plan = _with_commit(checkout, reading, assignments, plan, _message(reading, plan.bump, today))
    unchanged = not plan.edits and plan.commit is None
    if unchanged and not force and numbers.same(plan.bump.version, reading.version or ""):
        raise ReleaseError(f"The version is already {reading.version}. Name a higher one, or major, minor or patch.")
    return plan


def _requests(reading: Reading, version: str, also: Mapping[str, str]) -> list[tuple[str | None, Reading, str]]:
    """For the main version and each group that is to change: the group's name, what it holds, and its new version."""
    for name, new in also.items():
        groups.require_known(reading.group_versions, name, f"--also {name}={new}")
    return [(None, reading, version), *((name, reading.groups[name], new) for name, new in also.items())]


def _is_lower(reading: Reading, version: str) -> bool:
    return reading.version is not None and numbers.order(version) < numbers.order(reading.version)


def _lower_than(group: str | None, reading: Reading, version: str) -> str:
    whose = f"the version of the group {group}" if group else "the current version"
    return f"{version} is lower than {whose}, {reading.version}"


def _require_ahead_of_releases(group: str | None, reading: Reading, version: str) -> None:
    """A development version only says what is expected next, so any version above the last release may follow it."""
    if not _is_lower(reading, version):
        return
    current = numbers.order(reading.version or "")
    is_first_preview = current.pre is not None and current.pre[1] == 0
    advice = "Name a higher version, or release from an older branch."
    if not (reading.in_development or is_first_preview) or reading.is_released(str(current)):
        raise ReleaseError(f"{_lower_than(group, reading, version)}. {advice}")
    earlier = [released for released in reading.released if numbers.order(released) < current]
    last = max(earlier, key=numbers.order, default=None)
    if last is not None and numbers.order(version) <= numbers.order(last):
        raise ReleaseError(f"{_lower_than(group, reading, version)}, and not above the last release, {last}. {advice}")


def _target(reading: Reading, version: str, date: datetime.date, development: bool) -> Target:
    """What to write. Dates are set by the bump that makes a release, and not by one that mends its sites."""
    target = Target(version, development or numbers.is_development(version))
    if target.development or not any("date" in kinds_of(site) for site in reading.listed):
        return target
    if not numbers.same(version, reading.version or ""):
        return replace(target, date=date)
    waiting = {site: found for site, found in reading.sites.items() if site.when is not UNSET or reading.in_development}
    is_new = bool(edits.changes([(waiting, target)])) and not reading.is_released(version)
    return replace(target, date=date) if is_new else target


def _changes_version(reading: Reading, target: Target) -> bool:
    return bool(edits.changes([(reading.sites, replace(target, date=None))]))


def _plan(
    reading: Reading, version: str, also: Mapping[str, str], assignments: Sequence[Assignment]
) -> tuple[Bump, tuple[Edit, ...]]:
    made = edits.edits(assignments, reading.locks)
    bump = Bump(
        version,
        reading.version,
        reading.from_tags,
        edits.changes(assignments),
        reading.suggestions,
        groups={**reading.group_versions, **also},
        warnings=(*reading.warnings, *edits.outdated_locks(reading.locks, made)),
    )
    return bump, made


def _with_commit(
    checkout: Checkout, reading: Reading, assignments: Sequence[Assignment], plan: CheckoutPlan, message: str
) -> CheckoutPlan:
    repo = checkout.repo
    if checkout.head is None:
        raise ReleaseError("This repository has no commits to add a bump to. Commit first, or leave out --commit.")
    if operation := operations.awaiting_commit(repo):
        raise ReleaseError(f"A {operation} is in progress. Finish or abort it, or leave out --commit.")
    real = {site: found[0].document.path for sites, _ in assignments for site, found in sites.items()}
    lock_paths = [lock.path for lock in reading.locks]
    paths = {*real.values(), *lock_paths}

    def edits_of(documents: Mapping[str, Document]) -> tuple[Edit, ...]:
        there = []
        for sites, target in assignments:
            present = {site: site.find(documents[real[site]]) for site in sites if real[site] in documents}
            there.append((present, target))
        return edits.edits(there, [documents[path] for path in lock_paths if path in documents])

    committed = Snapshot(repo, checkout.head).read(paths)
    listed = {site: path for site, path in real.items() if isinstance(site, Site)}
    missing = [site.path for site, path in listed.items() if path not in committed or not site.find(committed[path])]
    if missing:
        raise ReleaseError(
            f"The version's line in {', '.join(dict.fromkeys(missing))} is not committed yet. "
            "Commit it first, or leave out --commit."
        )
    commit_edits = edits_of(committed)
    if not commit_edits:
        return plan
    entries = index.entries(repo, paths)
    contents = objects.read_objects(repo, [staged.entry.sha for staged in entries.values()])
    in_index = {path: Document(path, data or b"") for path, data in zip(entries, contents, strict=True)}
    bump = replace(plan.bump, message=message)
    commit = CommitPlan(bump, checkout.head, commit_edits)
    return CheckoutPlan(bump, plan.edits, edits_of(in_index), commit, refs.current_branch(repo) or "HEAD")


def _message(reading: Reading, bump: Bump, date: datetime.date) -> str:
    project = reading.project
    previous = None
    if "{previous" in project.settings.general.commit_message:
        earlier = [released for released in reading.released if numbers.order(released) < numbers.order(bump.version)]
        previous = max(earlier, key=numbers.order, default=bump.previous)
    return project.release_message(Values(bump.version, bump.groups, previous, date))
