"""`stack prune`: deleting the user's branches that no open pull request needs."""

import time
from collections import defaultdict
from dataclasses import dataclass

from ..git import objects
from ..git.refs import RefUpdate
from ..github import pulls
from . import memory, slots
from .remote import StackRemote

_ABANDONED_AFTER = 24 * 3600
"""Until then, branches with no pull request may belong to a submit that is running elsewhere."""


@dataclass(frozen=True)
class Spent:
    pr: int | None
    """None if a submit was cut short before it opened one."""
    branches: dict[str, str]
    """Each with its tip, from which it can be restored."""


@dataclass(frozen=True)
class Pruning:
    pruned: tuple[Spent, ...]


def plan(remote: StackRemote) -> Pruning:
    remote.github.require_token()
    remote.fetch(users=[remote.user])
    by_head: dict[str, dict[str, str]] = defaultdict(dict)
    for name, sha in remote.branches.items():
        if (found := slots.BRANCH.fullmatch(name)) and found["user"] == remote.user:
            by_head[f"{found['slot']}/head"][name] = sha
        elif name.startswith(slots.LANDING_PREFIX):
            by_head[name][name] = sha
    attempts = {f"{slot}/head" for slot in memory.recall(remote.repo).in_flight}

    def judge(head: str) -> Spent | None:
        branches, pull = by_head[head], pulls.find(remote.github, head, "all")
        if pull and pull.state == "open":
            return None
        # With another head than the closed pull request's, ghstack has given its number to new work.
        if pull and branches.get(head, pull.head.sha) == pull.head.sha:
            return None if pulls.find(remote.github, head) else Spent(pull.number, branches)
        newest = max(tip.committed_at for tip in objects.read_commits(remote.repo, list(branches.values())))
        abandoned = head in attempts or time.time() - newest > _ABANDONED_AFTER
        return Spent(None, branches) if pull is None and abandoned else None

    return Pruning(tuple(filter(None, remote.github.concurrently(judge, by_head))))


def apply(remote: StackRemote, pruning: Pruning) -> None:
    remote.push(
        [RefUpdate(f"refs/heads/{name}", sha, None) for each in pruning.pruned for name, sha in each.branches.items()]
    )
