"""`stack log`: each commit of a stack, with its pull request's state, reviews and checks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from ..git import objects
from ..git.merge import merge_trees
from ..github import actions, checks, reviews
from ..github.pulls import Pull
from ..project import Branch
from . import checkout, freshness, local, targets, trailers
from .local import Entry
from .memory import recall
from .remote import StackRemote

Reason = Literal["landed", "conflict", "behind"]

_OUTCOMES = {
    **dict.fromkeys(("success", "neutral", "skipped"), "passed"),
    **dict.fromkeys(("pending", "queued", "in_progress", "waiting", "requested", "action_required"), "pending"),
}


@dataclass(frozen=True)
class Row:
    commit: str
    title: str
    state: Literal["unsubmitted", "empty", "open", "draft", "merged", "closed"]
    pr: int | None = None
    url: str | None = None
    needs: Literal["pull", "submit"] | None = None
    approved: tuple[str, ...] = ()
    changes_requested: tuple[str, ...] = ()
    checks: dict[str, int] = field(default_factory=dict)
    """How many workflows and other checks have `passed`, `failed`, or are `pending`."""


@dataclass(frozen=True)
class Overview:
    base: str
    commits: tuple[Row, ...]
    """Bottom first."""
    behind: int = 0
    """How many commits the branch has that the stack lacks."""
    restack: Reason | None = None
    """The most pressing reason to restack, if there is one."""


def of_head(remote: StackRemote, base: str | None) -> Overview:
    stack, memory = local.read(remote, base), recall(remote.repo)
    rows = remote.github.concurrently(lambda entry: _row(remote, entry), stack.entries)
    for position, entry in enumerate(stack.entries):
        if entry.slot and freshness.remote_change(remote, stack.head, memory, entry.commit, entry.slot):
            rows[position] = replace(rows[position], needs="pull")
    return _overview(remote, stack.target, stack.entries, rows)


def of_pull(remote: StackRemote, number: int) -> Overview:
    slot = checkout.find(remote, number)
    target = next(iter(targets.origin_of(remote, slot).candidates), remote.trunk)
    entries = local.entries_of(remote, objects.log(remote.repo, slot.orig.sha, exclude=[target.tip]), target)
    rows = remote.github.concurrently(lambda entry: _row(remote, entry), entries)
    return _overview(remote, target, entries, [replace(row, needs=row.needs and "pull") for row in rows])


def _overview(remote: StackRemote, target: Branch, entries: Sequence[Entry], rows: Sequence[Row]) -> Overview:
    newer = objects.log(remote.repo, target.tip, exclude=[entries[0].parent.sha]) if entries else []
    overview = Overview(target.name, tuple(rows), len(newer))
    if not newer:
        return overview
    landed = {number for commit in newer for number in trailers.numbers(commit, remote.forge)}
    if any(entry.pr in landed for entry in entries):
        return replace(overview, restack="landed")
    if not merge_trees(remote.repo, entries[0].parent.tree, newer[-1].tree, entries[-1].commit.tree).clean:
        return replace(overview, restack="conflict")
    return replace(overview, restack="behind")


def _row(remote: StackRemote, entry: Entry) -> Row:
    commit, pull, slot = entry.commit, entry.pull, entry.slot
    if pull is None:
        return Row(commit.sha, commit.subject, "empty" if entry.is_empty else "unsubmitted")
    row = Row(
        commit.sha,
        commit.subject,
        "merged" if pull.merged else "closed",
        pull.number,
        remote.forge.pull_url(pull.number),
    )
    if pull.state == "closed":
        return row
    local_version = (entry.parent.tree, commit.tree, commit.tree, trailers.wording(commit, remote.forge))
    sent = slot and (slot.base.tree, slot.head.tree, slot.orig.tree, trailers.wording(slot.orig, remote.forge))
    standing = reviews.standing(remote.github, pull)
    return replace(
        row,
        state="draft" if pull.draft else "open",
        needs=None if local_version == sent else "submit",
        approved=standing.approved,
        changes_requested=standing.changes_requested,
        checks=_checks(remote, pull),
    )


def _checks(remote: StackRemote, pull: Pull) -> dict[str, int]:
    states = [run.conclusion or "pending" for run in actions.current(actions.runs_at(remote.github, pull.head.sha))]
    states += [check.state for check in checks.outside_actions(remote.github, pull.head.sha, set())]
    return dict(Counter(_OUTCOMES.get(state, "failed") for state in states))
