"""Taking back the last `cut`, `pick` or `bump --commit`, as long as nobody else can have seen it."""

from dataclasses import dataclass, replace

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
    if not (recorded := journal.entries(project.repo)):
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
    now = repo.find(move.name)
    if now is None or now == move.old:
        return Undo(entry.action, branch, now, now)
    cannot = f"Cannot undo `{entry.action}`:"
    if now != move.new:
        raise Refusal(f"{cannot} {branch} has moved since. Use `git revert` or `git reset` instead.")
    if made := objects.log(repo, now, exclude=[entry.base]):
        holders = [name for name in refs.containing(repo, made[0].sha) if name != move.name]
    else:
        holders = [f"refs/remotes/{project.remote}/{branch}"] if move.old is None and project.tips(branch)[1] else []
    if pushed := [name.removeprefix("refs/remotes/") for name in holders if name.startswith("refs/remotes/")]:
        raise Refusal(f"{cannot} it was pushed to {pushed[0]}. Others may have it, so use `git revert` instead.")
    if holders:
        raise Refusal(f"{cannot} {holders[0].split('/', 2)[2]} is built on it. Delete that first.")
    if move.old is None and (folder := refs.checkouts(repo).get(move.name)):
        raise Refusal(f"{cannot} {branch} is checked out in {folder}. Switch to another branch first.")
    return Undo(entry.action, branch, now, move.old)


def apply_undo(project: Project, undo: Undo) -> None:
    reason = f"undo {undo.action}"
    if undo.branch == "HEAD" and undo.previous and undo.tip:
        Head(project.repo, "HEAD", undo.previous).move(undo.tip, reason)
    else:
        moved = [each for each in (undo, *undo.others) if each.previous != each.tip]
        changes = [RefUpdate(f"refs/heads/{each.branch}", each.previous, each.tip) for each in moved]
        checkouts.move_branches(project.repo, changes, reason)
    journal.drop_last(project.repo)
