"""What is checked out here, and moving it without touching anyone's uncommitted work."""

from dataclasses import dataclass
from typing import Self

from ..errors import ReleaseError
from . import checkouts, hooks, operations, refs
from .refs import RefUpdate
from .repo import GitError, Repo, call


@dataclass(frozen=True)
class Head:
    repo: Repo
    ref: str
    """The branch's full name, or `HEAD` where it is detached."""
    sha: str

    @classmethod
    def read(cls, repo: Repo) -> Self:
        ref = refs.current_branch(repo) or "HEAD"
        return cls(repo, ref, repo.resolve(ref))

    @property
    def detached(self) -> bool:
        return self.ref == "HEAD"

    def relabel(self, commit: str, reason: str) -> None:
        """Move as `git reset --soft` does. The index and the files are not even read."""
        if commit != self.sha:
            refs.update(self.repo, [RefUpdate(self.ref, self.sha, commit)], reason)

    def move(self, commit: str, reason: str) -> None:
        """Move to a commit with other files. Local edits come along, or else nothing moves."""
        if commit == self.sha:
            return
        if Head.read(self.repo) != self:
            raise ReleaseError("HEAD has moved since the command started. Run it again.")
        if self.detached:
            detach(self.repo, commit)
        else:
            operations.require_none(self.repo)
            checkouts.move_branch(self.repo, RefUpdate(self.ref, self.sha, commit), reason)


def detach(repo: Repo, commit: str) -> None:
    operations.require_none(repo)

    def move_head() -> None:
        # The files are in place by now. This runs the post-checkout hook, and lets `git checkout -` find the way back.
        try:
            env, supervised = {"GIT_LITERAL_PATHSPECS": "0"}, hooks.is_installed(repo, "post-checkout")
            call(repo.root, "checkout", "--quiet", "--detach", commit, env=env, supervised=supervised)
        except GitError as error:
            raise ReleaseError(f"Cannot check out {commit:.9}. git says: {error.detail}") from error

    checkouts.switch(repo, repo.find("HEAD") or repo.empty_tree, commit, move_head)


def attach(repo: Repo, branch: str, reason: str) -> None:
    """Put HEAD on the full ref `branch`, which is at the commit that is checked out."""
    repo.run("symbolic-ref", "-m", f"rlrelease: {reason}", "HEAD", branch)


def left_behind(repo: Repo, commit: str) -> list[str]:
    """The commits, newest first, that only a detached HEAD holds, and that checking out `commit` would leave."""
    if refs.current_branch(repo):
        return []
    return repo.text(
        "rev-list", "--topo-order", "HEAD", "--not", commit, "--branches", "--tags", "--remotes", "--"
    ).split()


def once_held(repo: Repo, ref: str, commit: str) -> bool:
    """Whether `ref` has `commit` in its history, or had at any time that its reflog remembers."""
    past = refs.logged_values(repo, ref)
    request = "".join(f"{line}\n" for line in (commit, *(f"^{sha}" for sha in {ref, *past})))
    return not repo.run("rev-list", "--max-count=1", "--stdin", stdin=request.encode())
