"""The stack that is checked out: the commits between its branch and HEAD, each with its pull request."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import Refusal, ReleaseError
from ..git import objects
from ..git.head import Head
from ..git.objects import Commit
from ..github.errors import NotFound
from ..github.pulls import Pull
from ..project import Branch
from . import slots, targets, trailers
from .remote import StackRemote
from .slots import Slot
from .targets import Origin

TALLEST = 500


@dataclass(frozen=True)
class Entry:
    commit: Commit
    parent: Commit
    pull: Pull | None = None
    slot: Slot | None = None

    @property
    def pr(self) -> int | None:
        return self.pull.number if self.pull else None

    @property
    def is_empty(self) -> bool:
        return self.commit.tree == self.parent.tree


@dataclass(frozen=True)
class Stack:
    head: Head
    target: Branch
    entries: tuple[Entry, ...]
    """Bottom first."""
    origin: Origin | None
    """Of its top pull request, as last submitted."""
    above: tuple[Commit, ...] = ()
    """The commits from there up to HEAD, if the stack was asked to end lower. Parents come first."""

    @property
    def root(self) -> Commit:
        return self.entries[0].parent


def read(remote: StackRemote, base: str | None = None, users: Sequence[str] = (), top: str | None = None) -> Stack:
    """`base` is the branch that the user named. Without it, the stack stays on the one it was submitted against.

    With the revision `top`, the stack ends there.
    """
    head, base = Head.read(remote.repo), remote.named_base(base)
    tip = head.sha if top is None else remote.repo.resolve(top)
    if tip != head.sha and not remote.repo.is_ancestor(tip, head.sha):
        raise ReleaseError(f"{top} is not in the stack that is checked out. Check it out, or name a commit below HEAD.")
    above = objects.log(remote.repo, head.sha, exclude=[tip]) if tip != head.sha else []
    remote.fetch(users=users, branches=[base] if base else [])
    shared = {remote.trunk.tip, *(each.tip for each in remote.releases), *([remote.branch(base).tip] if base else [])}
    own = objects.log(remote.repo, tip, exclude=shared)
    linked = _read_links(remote, own)
    slot = next((slot for number in reversed(linked) if (slot := remote.slot_of(remote.pulls[number]))), None)
    origin = targets.origin_of(remote, slot) if slot else None
    target = remote.branch(base) if base else origin.candidates[0] if origin and origin.candidates else remote.trunk
    commits = own if shared == {target.tip} else objects.log(remote.repo, tip, exclude=[target.tip])
    if len(commits) > len(own):
        _refuse_other_branch(remote, commits[0], target, named=base is not None)
    return Stack(head, target, entries_of(remote, commits, target), origin, tuple(above))


def entries_of(remote: StackRemote, commits: Sequence[Commit], target: Branch) -> tuple[Entry, ...]:
    """A line of commits, bottom first, with the pull requests that their trailers name."""
    require_a_line(commits, target.name)
    for number, count in Counter(_read_links(remote, commits)).items():
        if count > 1:
            raise Refusal(f"{count} commits claim #{number}. Run `stack unlink COMMIT` on all but one.")
    parents = [*objects.read_commits(remote.repo, commits[0].parents), *commits] if commits else []
    entries = []
    for commit, parent in zip(commits, parents, strict=False):
        pull = remote.pulls.get(trailers.number(commit, remote.forge) or 0)
        if pull and pull.state == "open":
            slots.require_stacked(pull)
        entries.append(Entry(commit, parent, pull, remote.slot_of(pull) if pull else None))
    return tuple(entries)


def require_a_line(commits: Sequence[Commit], branch: str) -> None:
    for commit in commits:
        if not commit.parents:
            raise ReleaseError(f"The stack shares no history with {branch}. Name its branch with --base.")
        if len(commit.parents) > 1:
            raise ReleaseError(f"{commit.sha:.9} is a merge, which a stack cannot hold. Rebase onto {branch}.")
    _require_not_too_tall(commits)


def _require_not_too_tall(commits: Sequence[Commit]) -> None:
    if len(commits) > TALLEST:
        raise ReleaseError(f"The stack has {len(commits):,} commits, and the limit is {TALLEST}. Is --base right?")


def _read_links(remote: StackRemote, commits: Sequence[Commit]) -> list[int]:
    _require_not_too_tall(commits)
    linked = [number for commit in commits if (number := trailers.number(commit, remote.forge))]
    try:
        remote.read_pulls(linked)
    except NotFound as error:
        raise ReleaseError(f"{error}\nIf a commit names it by mistake, run `stack unlink` on that commit.") from error
    return linked


def _refuse_other_branch(remote: StackRemote, bottom: Commit, target: Branch, named: bool) -> None:
    """Another branch's commits would each become a pull request."""
    for other in [remote.trunk] if named else [remote.trunk, *remote.releases]:
        if remote.repo.is_ancestor(bottom.sha, other.tip):
            raise ReleaseError(
                f"HEAD is built on {other.name}, which has commits that {target.name} lacks. "
                f"Pass `--base {other.name}`, or rebase onto {target.name}."
            )
