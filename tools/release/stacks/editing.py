"""`stack edit`: checking out a commit in the middle, and afterwards putting those above it on what it has become.

The branch stays where it is until the end, so giving up loses nothing.
"""

import os
from dataclasses import dataclass, replace
from typing import Literal

from ..errors import Refusal, ReleaseError
from ..git import checkouts, index, objects, operations, refs
from ..git import head as heads
from ..git.batches import Batch
from ..git.head import Head
from ..git.objects import Commit
from ..git.refs import RefUpdate
from ..git.repo import Repo
from . import offline, resolving, trailers
from .remote import StackRemote
from .resolving import Conflict, Resolutions, Stopped


@dataclass(frozen=True)
class EditStep:
    pr: int | None
    title: str
    action: Literal["edit", "rebase", "keep"]
    commit: str


@dataclass(frozen=True)
class Edit:
    previous: str
    """The top of the stack before the edit."""
    tip: str
    """Where HEAD goes."""
    commits: tuple[EditStep, ...] = ()
    """Bottom first, from the edited one on."""
    notes: tuple[str, ...] = ()
    conflict: Conflict | None = None
    worktree: str | None = None
    """Where the conflict waits to be edited and added."""


def plan_start(remote: StackRemote, resolutions: Resolutions, name: str, base: str | None) -> Edit:
    operations.require_none(remote.repo)
    head = Head.read(remote.repo)
    began = resolutions.arguments
    # If HEAD never left, the start was cut short.
    if resolutions.is_waiting or (began and (head.ref, head.sha) != (began["head"], began["tip"])):
        raise Refusal("An edit is unfinished. Run `stack edit --continue` or `--abort`.")
    commits = [entry.commit for entry in offline.entries(remote, offline.own_commits(remote, head.sha, base))]
    chosen = offline.choose(remote, commits, name)
    return Edit(head.sha, chosen.sha, (_step(remote, chosen, "edit"),))


def start(repo: Repo, edit: Edit, resolutions: Resolutions) -> None:
    head = Head.read(repo)
    resolutions.arguments = {"head": head.ref, "tip": head.sha, "commit": edit.tip, "checkout": _checkout_name(repo)}
    resolutions.save()
    try:
        heads.detach(repo, edit.tip)
    except BaseException:
        if Head.read(repo) == head:
            resolutions.forget()
        raise


def plan_finish(remote: StackRemote, resolutions: Resolutions) -> Edit:
    """The new commits are stored, but nothing points at them yet."""
    repo, began = remote.repo, _require_under_way(remote.repo, resolutions)
    head = Head.read(repo)
    if head.sha == began.get("result"):
        return Edit(began["tip"], head.sha)
    if not head.detached:
        raise Refusal(f"HEAD is on {_short(head.ref)}. Check out your edit again, or run `stack edit --abort`.")
    if index.tree(repo) != objects.read_commit(repo, head.sha).tree:
        raise Refusal("Some changes are staged, but not committed. Run `git commit --amend` or `git commit` first.")
    edited, previous = objects.read_commit(repo, began["commit"]), _top(repo, began)
    if not repo.is_ancestor(edited.sha, previous):
        raise Refusal(f"{_short(began['head'])} was rewritten during the edit. Run `stack edit --abort`.")
    if resolutions.is_waiting:
        resolutions.accept()
    try:
        return _with_those_above(remote, resolutions, edited, head.sha, previous)
    except Stopped as stopped:
        return Edit(previous, head.sha, conflict=stopped.conflict)


def finish(repo: Repo, edit: Edit, resolutions: Resolutions) -> Edit:
    """Return to the stack's new top, or else lay out the conflict."""
    if edit.conflict:
        resolutions.lay(edit.conflict)
        return replace(edit, worktree=str(resolutions.worktree.folder))
    # A run that is cut short after HEAD has moved must not put the commits above on top a second time.
    resolutions.arguments |= {"tip": edit.previous, "result": edit.tip}
    resolutions.save()
    _return(repo, edit, resolutions)
    return edit


def plan_abort(repo: Repo, resolutions: Resolutions) -> Edit:
    began, head = resolutions.arguments, Head.read(repo)
    if not began or not head.detached or began["checkout"] != _checkout_name(repo):
        return Edit(head.sha, head.sha)
    top = _top(repo, began)
    if heads.left_behind(repo, top):
        note = f"Your edit is in {head.sha:.9}. To get it back, run `git switch -c NAME {head.sha:.9}`."
        return Edit(top, top, notes=(note,))
    return Edit(top, top)


def abort(repo: Repo, edit: Edit, resolutions: Resolutions) -> None:
    began = resolutions.arguments
    if began and Head.read(repo).detached and began["checkout"] == _checkout_name(repo):
        _return(repo, edit, resolutions)
    else:
        resolutions.forget()


def _with_those_above(remote: StackRemote, resolutions: Resolutions, edited: Commit, onto: str, previous: str) -> Edit:
    repo = remote.repo
    made = _replacements(repo, edited, onto)
    steps = [_step(remote, commit, "keep" if commit == edited else "edit") for commit in made]
    notes = []
    if not any(commit.author == edited.author for commit in made):
        notes.append(f"{edited.sha:.9} ({edited.subject}) has left the stack, whose top was {previous:.9}.")
    above = offline.entries(remote, objects.log(repo, previous, exclude=[edited.sha]))
    batch, parent = Batch(repo, [entry.commit for entry in above]), objects.read_commit(repo, onto)
    for entry in above:
        tree = resolving.merge(repo, entry, (entry.parent.tree, parent.tree, entry.commit.tree), resolutions)
        if tree == parent.tree and not entry.is_empty:
            notes.append(f"{entry.commit.subject!r} no longer changes anything.")
        parent = batch.commit(tree, [parent.sha], entry.commit.raw_message, like=entry.commit)
        steps.append(_step(remote, parent, "keep" if parent == entry.commit else "rebase"))
    batch.store()
    return Edit(previous, parent.sha, tuple(steps), tuple(notes))


def _replacements(repo: Repo, edited: Commit, tip: str) -> list[Commit]:
    """What now stands in the place of the edited commit."""
    below = objects.read_commit(repo, edited.parents[0])
    made = objects.log(repo, tip, exclude=[below.sha])
    if repo.is_ancestor(below.sha, tip):
        return made
    # A submit during the edit gives the commits below new hashes, and an absorb new trees too.
    for position, commit in enumerate(made):
        if commit.tree == below.tree or (commit.author, commit.subject) == (below.author, below.subject):
            return made[position + 1 :]
    raise Refusal(
        f"HEAD is no longer built on {below.sha:.9} ({below.subject}), as the edited commit was. "
        "Check out your edit again, or run `stack edit --abort`."
    )


def _return(repo: Repo, edit: Edit, resolutions: Resolutions) -> None:
    branch, head = resolutions.arguments["head"], Head.read(repo)
    if (folder := refs.checkouts(repo).get(branch, repo.root)) != repo.root:
        raise ReleaseError(f"{_short(branch)} is now checked out in {folder}. Switch that worktree to another branch.")
    head.move(edit.tip, "stack edit")
    if branch != "HEAD":
        if (now := repo.find(branch)) != edit.tip:
            checkouts.move_branch(repo, RefUpdate(branch, now and edit.previous, edit.tip), "stack edit")
        heads.attach(repo, branch, "stack edit")
    resolutions.forget()


def _require_under_way(repo: Repo, resolutions: Resolutions) -> dict[str, str]:
    if not (began := resolutions.arguments):
        raise ReleaseError("No edit is under way. Start one with `stack edit COMMIT`.")
    if began["checkout"] != _checkout_name(repo):
        raise Refusal("The edit began in another worktree. Finish it there, or run `stack edit --abort`.")
    operations.require_none(repo)
    return began


def _top(repo: Repo, began: dict[str, str]) -> str:
    """The branch may have gained commits during the edit, or have been deleted."""
    if began["head"] == "HEAD":
        return began["tip"]
    return repo.find(began["head"]) or began["tip"]


def _checkout_name(repo: Repo) -> str:
    """Which of the clone's worktrees this is, in a form that outlasts moving the clone."""
    return os.path.relpath(repo.git_dir, repo.common_dir)


def _step(remote: StackRemote, commit: Commit, action: Literal["edit", "rebase", "keep"]) -> EditStep:
    return EditStep(trailers.number(commit, remote.forge), commit.subject, action, commit.sha)


def _short(ref: str) -> str:
    return ref.removeprefix("refs/heads/")
