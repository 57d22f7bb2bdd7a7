"""The stack that is checked out, going by what this clone last fetched. Neither the remote nor GitHub is asked."""

from collections.abc import Sequence
from contextlib import suppress

from ..errors import ReleaseError
from ..git import objects, refs
from ..git.objects import Commit
from . import local, slots, trailers
from .local import Entry
from .remote import StackRemote


def branches(remote: StackRemote) -> dict[str, str]:
    tracking = f"refs/remotes/{remote.name}/"
    return {name.removeprefix(tracking): sha for name, sha in refs.listing(remote.repo, tracking).items()}


def own_commits(remote: StackRemote, tip: str, base: str | None = None) -> list[Commit]:
    """Those up to `tip` that are on no branch which the stack could be built on. Parents come first."""
    known, trunk, base = branches(remote), remote.project.trunk.name, remote.named_base(base)
    shared = [sha for name, sha in known.items() if name in (trunk, base) or remote.is_release(name)]
    if not shared or (base and base not in known):
        raise ReleaseError(f"This clone has not fetched {base or trunk}. Run `git fetch {remote.name}`.")
    commits = objects.log(remote.repo, tip, exclude=shared)
    numbers = {trailers.number(commit, remote.forge) for commit in commits} - {None}
    if not numbers:
        return commits
    for slot in slots.read(remote.repo, known).values():
        if trailers.number(slot.orig, remote.forge) in numbers:
            # A base branch has merged what the stack was built on, and never any of the stack's own commits.
            shared += [slot.base.sha, known.get(slots.noted_target(slot.head) or "", slot.base.sha)]
    return objects.log(remote.repo, tip, exclude=shared)


def entries(remote: StackRemote, commits: Sequence[Commit]) -> list[Entry]:
    """A line of commits, bottom first, each with its parent."""
    local.require_a_line(commits, "its branch")
    parents = [*objects.read_commits(remote.repo, commits[0].parents), *commits] if commits else []
    return [Entry(commit, parent) for commit, parent in zip(commits, parents, strict=False)]


def choose(remote: StackRemote, commits: Sequence[Commit], name: str) -> Commit:
    """The one that `name` means, as its pull request or else as a revision."""
    with suppress(ReleaseError):
        number = remote.forge.pull_number(name)
        for commit in commits:
            if trailers.number(commit, remote.forge) == number:
                return commit
    sha = remote.repo.find(name)
    for commit in commits:
        if commit.sha == sha:
            return commit
    raise ReleaseError(f"{name} is not in the stack that is checked out. Name a commit or a pull request that is.")
