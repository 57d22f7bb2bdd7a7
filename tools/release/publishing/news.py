"""Which of a release's changes are news to those who upgrade to it."""

from collections import defaultdict
from collections.abc import Sequence

from ..errors import ReleaseError
from ..git import diffs
from ..git.objects import Commit
from ..history import overlap, reverts
from ..history.equivalence import BackportIndex
from ..history.housekeeping import is_housekeeping, project_names
from ..history.span import Span
from ..project import Project
from .credits import Credit, Credits


def find_news(project: Project, new: Span, shipped: Sequence[str], tip: str) -> list[Credit]:
    """The news among the commits of `new`, which ends at `tip`, for users who have the `shipped` commits."""
    repository = project.forge.name if project.forge else None
    names = project_names(project, tip)
    copies = BackportIndex(new.beside(shipped, tip), new, repository)
    credits_for = Credits(new, lambda: new.beside([_trunk_tip(project, tip)], tip), repository)

    listed = _effective_changes(new)
    copies.prepare(listed)
    unshipped = [commit for commit in listed if not copies.find(commit)]
    found = [credit for commit in unshipped for credit in credits_for.of(commit)]
    copies.prepare(credit.original for credit in found)
    # Two series often have each their own backport of one original.
    found = [credit for credit in found if credit.original == credit.commit or not copies.find(credit.original)]
    once: dict[tuple[Commit, int | None], Credit] = {}
    for credit in _without_reverted(new, listed, found):
        if not is_housekeeping(credit.titled, names):
            once.setdefault((credit.original, credit.pr), credit)
    return list(once.values())


def _effective_changes(new: Span) -> list[Commit]:
    """The changes, without what changed nothing: empty commits, and all that a merge such as `-s ours` brought."""
    empty = diffs.empty_commits(new.repo, new.commits)
    idle = empty | {change for merge in empty for change in new.merged_changes(merge)}
    # A pull request that merges a released branch forward brings only commits that have shipped.
    idle |= {commit for commit in new.commits if len(commit.parents) > 1 and not new.merged_commits(commit)}
    return [commit for commit in new.changes() if commit not in idle]


def _without_reverted(new: Span, listed: Sequence[Commit], found: Sequence[Credit]) -> list[Credit]:
    """Leave out each change that was reverted, and its revert too, unless that does more."""
    change_of = {inner: change for change in listed for inner in (change, *new.merged_commits(change))}
    undone_by: dict[Commit, list[Commit]] = defaultdict(list)
    for sha, revert in new.reverts.items():
        if revert in change_of and change_of.get(new[sha]) != change_of[revert]:
            undone_by[change_of[revert]].append(new[sha])

    standing = list(found)
    # Newest first, so that a revert of a revert leaves the original.
    for revert in reversed(listed):
        undone = undone_by.get(revert)
        if not undone or not any(credit.commit == revert for credit in standing):
            continue
        gone = _whole_changes(new, undone, change_of)
        taken_back = _taken_back(new, revert, [credit for credit in standing if credit.commit in gone])
        if taken_back and gone <= {credit.commit for credit in standing} and _only_reverts(new, revert):
            taken_back += [credit for credit in standing if credit.commit == revert]
        standing = [credit for credit in standing if credit not in taken_back]
    return standing


def _whole_changes(new: Span, undone: Sequence[Commit], change_of: dict[Commit, Commit]) -> set[Commit]:
    """The changes that these commits make up. A merged pull request stands while any of its commits does."""
    changes = {change_of[commit] for commit in undone if commit in change_of}
    return {change for change in changes if change in undone or set(new.merged_commits(change)) <= set(undone)}


def _taken_back(new: Span, revert: Commit, credited: list[Credit]) -> list[Credit]:
    """A revert may take back only one of the fixes that were backported together."""
    if len({credit.commit for credit in credited}) == len(credited):
        return credited
    undone = [credit for credit in credited if overlap.undone(new.repo, credit.original, by=revert) > 0]
    return undone or credited


def _only_reverts(new: Span, change: Commit) -> bool:
    merged = new.merged_commits(change)
    return reverts.is_revert(change) or (bool(merged) and all(map(reverts.is_revert, merged)))


def _trunk_tip(project: Project, fallback: str) -> str:
    """A clone of one tag has no trunk, and can still have notes."""
    try:
        return project.trunk.tip
    except ReleaseError:
        return fallback
