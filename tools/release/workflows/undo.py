"""Taking back the last `cut`, `pick` or `bump --commit`, as long as nobody else can have seen it."""

from dataclasses import dataclass, replace
from itertools import takewhile

from ..errors import Refusal
from ..git import checkouts, journal, objects, refs
from ..git.head import Head
from ..git.refs import RefUpdate
from ..project import Project


@dataclass(frozen=True)
class Undo:
    action: str
    branch: str
    previous: str | None
    """The branch's tip before the undo, which still names the commits taken off it."""
    tip: str | None
    """Its tip afterwards; None if the branch is deleted."""
    others: tuple["Undo", ...] = ()
    """The other branches that moved in the same step."""


def plan_undo(project: Project) -> Undo:
    recorded = list(journal.entries(project.repo))
    del recorded[len(recorded) - _count_unmade(project) :]
    if not recorded:
        raise Refusal("There is nothing to undo.")
    entry = recorded[-1]
    return replace(_undo_of(project, entry), others=tuple(_undo_of(project, other) for other in entry.others))


def _undo_of(project: Project, entry: journal.Entry) -> Undo:
    repo = project.repo
    move, branch = entry.move, entry.move.name.removeprefix("refs/heads/")
    if move.name == "HEAD" and (entry.worktree != str(repo.root) or refs.current_branch(repo)):
        raise Refusal(
            f"Cannot undo `{entry.action}`: it was made on a detached HEAD in {entry.worktree}. "
            f"Run `git switch --detach {move.new:.9}` there first."
        )
    now, cannot = repo.find(move.name), f"Cannot undo `{entry.action}`:"
    if now and move.name.startswith("refs/remotes/"):
        raise Refusal(
            f"{cannot} it was pushed to {move.name.removeprefix('refs/remotes/')}. "
            "Close its pull request, delete that branch, and run `git fetch --prune`."
        )
    if now is None and (renamed := refs.renamed_from(repo, move.name)):
        raise Refusal(f"{cannot} {branch} is now {renamed[0].removeprefix('refs/heads/')}. Rename it back first.")
    if now not in (None, move.old, move.new):
        raise Refusal(f"{cannot} {branch} has moved since. Use `git revert` or `git reset` instead.")
    holders = _holders(project, entry)
    if pushed := [name.removeprefix("refs/remotes/") for name in holders if name.startswith("refs/remotes/")]:
        raise Refusal(f"{cannot} it was pushed to {pushed[0]}. Others may have it, so use `git revert` instead.")
    if holders:
        raise Refusal(f"{cannot} {holders[0].split('/', 2)[2]} is built on it. Delete that first.")
    if now in (None, move.old):
        return Undo(entry.action, branch.removeprefix("refs/remotes/"), now, now)
    if move.old is None and (folder := refs.checkouts(repo).get(move.name)):
        raise Refusal(f"{cannot} {branch} is checked out in {folder}. Switch to another branch first.")
    return Undo(entry.action, branch, now, move.old)


def _holders(project: Project, entry: journal.Entry) -> list[str]:
    """The other refs that have what the step made."""
    repo, move = project.repo, entry.move
    if move.new is None or repo.find(move.new) is None:
        return []
    if made := objects.log(repo, move.new, exclude=[entry.base]):
        return [name for name in refs.containing(repo, made[0].sha) if name != move.name]
    branch = move.name.removeprefix("refs/heads/")
    if move.old is None and project.tips(branch)[1]:
        return [f"refs/remotes/{project.remote}/{branch}"]
    return []


def _count_unmade(project: Project) -> int:
    """How many of the last steps were recorded, but killed before they moved anything."""
    latest_first = reversed(journal.entries(project.repo))
    return len(list(takewhile(lambda entry: _was_never_made(project, entry), latest_first)))


def _was_never_made(project: Project, entry: journal.Entry) -> bool:
    move = entry.move
    if move.name == "HEAD" or project.repo.find(move.name) != move.old:
        return False
    logged = refs.logged_values(project.repo, move.name)
    return bool(logged) and move.new not in logged and not _holders(project, entry)


def apply_undo(project: Project, undo: Undo) -> None:
    reason, unmade = f"undo {undo.action}", _count_unmade(project)
    if undo.branch == "HEAD" and undo.previous and undo.tip:
        Head(project.repo, "HEAD", undo.previous).move(undo.tip, reason)
    else:
        moved = [each for each in (undo, *undo.others) if each.previous != each.tip]
        changes = [RefUpdate(f"refs/heads/{each.branch}", each.previous, each.tip) for each in moved]
        checkouts.move_branches(project.repo, changes, reason)
    journal.drop_last(project.repo, unmade + 1)
