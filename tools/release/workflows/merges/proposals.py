"""What merging a pull request would bring: the pull request itself, or its stack up to it."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from ...errors import Refusal
from ...git import diffs, objects
from ...git.merge import Merged, merge, merge_trees
from ...git.objects import Commit
from ...github import pulls
from ...github.pulls import Pull
from ...picking.delivery import BACKPORT_PREFIX
from ...project import Branch
from ...stacks import slots
from ...stacks.landing import plan, reading
from ...stacks.landing.plan import Landing
from ...stacks.landing.reading import Facts
from ...stacks.remote import StackRemote
from ..hub import Hub

_MOST_PATHS = 5
_MARKER = "<<<<<<< "


@dataclass(frozen=True)
class Part:
    """One pull request, whose change goes from the commit `base` to its head."""

    pull: Pull
    base: str
    commits: tuple[Commit, ...]
    """Those whose messages and authors land."""


@dataclass(frozen=True)
class Stacked:
    remote: StackRemote
    facts: Facts
    landing: Landing


@dataclass(frozen=True)
class Proposal:
    pull: Pull
    branch: Branch | None
    parts: tuple[Part, ...]
    """Bottom first, without those that have landed."""
    obstacles: tuple[str, ...] = ()
    """What keeps it from landing, whoever approves it and whatever CI says."""
    stack: Stacked | None = None

    @property
    def has_landed(self) -> bool:
        return not self.parts and not self.obstacles


def read(hub: Hub, number: int, base: str | None = None) -> Proposal:
    """`base` is the branch that a stack was submitted against, where that is known."""
    pull = pulls.get(hub.github, number)
    if hub.is_stacked(pull):
        # A stack takes several reads. If another job lands it between two of them, it seems to have obstacles.
        with suppress(Refusal):
            if not (proposal := _stacked(hub, pull, base)).obstacles:
                return proposal
        return _stacked(hub, pull, base)
    if pull.merged:
        return Proposal(pull, None, ())
    if pull.state == "closed":
        raise Refusal(f"#{number} is closed. Reopen it first.")
    if slots.BRANCH.fullmatch(pull.base.ref):
        raise Refusal(f"#{number} goes into {pull.base.ref}, which belongs to a stack. Give it another base.")
    branch = hub.recent(pull.base.ref)
    part = own_part(hub, pull, branch)
    obstacles = [f"#{number} is a draft. Mark it ready for review."] if pull.draft else []
    if not (merged := _merged(hub, part, tree_of(hub, branch.tip))).clean:
        paths = ", ".join(merged.conflicts[:_MOST_PATHS])
        obstacles.append(f"#{number} conflicts with {branch.name} in {paths}. Rebase it, and settle the conflicts.")
    if pull.head.ref.startswith(BACKPORT_PREFIX) and (marked := _with_markers(hub, part)):
        obstacles.append(f"#{number} still has conflict markers in {', '.join(marked[:_MOST_PATHS])}. Settle them.")
    return Proposal(pull, branch, (part,), tuple(obstacles))


def own_part(hub: Hub, pull: Pull, base: Branch) -> Part:
    """The pull request as its page shows it, against its base branch."""
    hub.fetch_head(pull)
    if (fork := hub.repo.merge_base(pull.head.sha, base.tip)) is None:
        raise Refusal(f"#{pull.number} shares no history with {base.name}. Give it another base.")
    return Part(pull, fork, tuple(objects.log(hub.repo, pull.head.sha, exclude=[base.tip])))


def applied(hub: Hub, proposal: Proposal, tree: str, without: Collection[int]) -> str | None:
    """`tree` with the proposal's changes, but for some pull requests that it holds already. None at a conflict."""
    for part in proposal.parts:
        if part.pull.number in without:
            continue
        merged = _with_part(hub, proposal, part, tree)
        if not merged.clean:
            return None
        tree = merged.tree
    return tree


def changed_paths(hub: Hub, proposal: Proposal) -> dict[int, list[str]]:
    """For each pull request, the files that it shows, and any to which the branch has since moved them."""
    assert proposal.branch
    paths, tree = {}, tree_of(hub, proposal.branch.tip)
    for part in proposal.parts:
        before, tree = tree, _with_part(hub, proposal, part, tree).tree
        shown = diffs.changed_entries(hub.repo, part.base, part.pull.head.sha)
        paths[part.pull.number] = list(shown | diffs.changed_entries(hub.repo, before, tree))
    return paths


def tree_of(hub: Hub, commit: str) -> str:
    return objects.read_commits(hub.repo, [commit])[0].tree


def _with_markers(hub: Hub, part: Part) -> list[str]:
    added = diffs.added_lines(hub.repo, part.base, part.pull.head.sha, containing=_MARKER)
    return [path for path, lines in added.items() if any(line.startswith(_MARKER) for line in lines)]


def _with_part(hub: Hub, proposal: Proposal, part: Part, tree: str) -> Merged:
    if proposal.stack:
        return merge_trees(hub.repo, tree_of(hub, part.base), tree, part.commits[-1].tree)
    return _merged(hub, part, tree)


def _merged(hub: Hub, part: Part, tree: str) -> Merged:
    return merge(hub.repo, base=part.base, ours=tree, theirs=part.pull.head.sha)


def _stacked(hub: Hub, pull: Pull, base: str | None) -> Proposal:
    remote = hub.stacks()
    facts = reading.read(remote, pull.number, base)
    landing = plan.plan(facts)
    parts = []
    for candidate in facts.candidates:
        entry = candidate.entry
        if entry.pull and entry.slot and entry.pull.state == "open" and not candidate.landed:
            hub.fetch_head(entry.pull)
            parts.append(Part(entry.pull, entry.slot.base.sha, (entry.slot.orig,)))
    obstacles = tuple(blocker.reason for blocker in landing.blockers)
    return Proposal(pull, facts.target, tuple(parts), obstacles, Stacked(remote, facts, landing))
