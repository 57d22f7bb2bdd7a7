"""Other copies of the repository: what they hold, fetching from them, and pushing to them.

git can wait on a network or a password for long, so it is supervised, and ends with us. It keeps our terminal.
"""

import os
from collections.abc import Sequence

from ..errors import ReleaseError
from .refs import RefUpdate
from .repo import GitError, Repo, call


class PushRejected(ReleaseError):
    """The remote answered, and moved no ref."""


def names(repo: Repo) -> list[str]:
    return repo.text("remote").split()


def url(repo: Repo, remote: str) -> str:
    return repo.text("remote", "get-url", "--", remote)


def default_branch(repo: Repo, remote: str) -> str | None:
    """The remote's default branch as this clone last saw it."""
    prefix = f"refs/remotes/{remote}/"
    return repo.text("symbolic-ref", "--quiet", f"{prefix}HEAD", ok=(0, 1)).removeprefix(prefix) or None


def listing(repo: Repo, remote: str, *patterns: str) -> dict[str, str]:
    """The remote's refs right now, by full name. An annotated tag's commit is under `NAME^{}`."""
    rows = os.fsdecode(call(repo.root, "ls-remote", "--", remote, *patterns, supervised=True).stdout)
    return {name: sha for sha, _, name in (row.partition("\t") for row in rows.split("\n") if row)}


def fetch(repo: Repo, remote: str, *refspecs: str, prune: bool = False) -> None:
    flags = ["--prune"] if prune else []
    words = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", *flags, "--", remote, *refspecs)
    call(repo.root, *words, supervised=True)


def push(repo: Repo, remote: str, updates: Sequence[RefUpdate]) -> None:
    """Move all of these refs on the remote or none, and only from the old values given."""
    if not updates:
        return
    leases = [f"--force-with-lease={change.name}:{change.old or ''}" for change in updates]
    refspecs = [f"{change.new or ''}:{change.name}" for change in updates]
    flags = ("--atomic", "--porcelain", "--no-follow-tags")
    # A pre-push hook inherits the environment, and its `git ls-files '*.py'` must not come back empty.
    env = {"GIT_LITERAL_PATHSPECS": "0"}
    words = ("push", *flags, *leases, "--", remote, *refspecs)
    done = call(repo.root, *words, env=env, ok=(0, 1), supervised=True)
    if done.returncode == 0:
        return
    failure = GitError("push", done.stderr)
    rows = [row.split("\t") for row in done.stdout.decode(errors="replace").split("\n") if row.startswith("!")]
    if not rows:
        raise GitError("push", done.stdout + done.stderr)  # A hook may give its reason on either.
    causes = [row for row in rows if "atomic" not in row[2]] or rows
    reasons = "; ".join(f"{refspec.partition(':')[2]} {summary}" for _, refspec, summary in causes)
    said = [line.strip() for line in failure.detail.split("\n") if line.startswith("remote:")]
    raise PushRejected("\n".join([f"The push was rejected, and no ref moved: {reasons}.", *said]))


def deepen(repo: Repo, remote: str) -> None:
    """Give a shallow clone its whole history."""
    call(repo.root, "fetch", "--quiet", "--unshallow", "--", remote, supervised=True)
