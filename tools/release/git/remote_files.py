"""A small file that is kept under a ref of the remote. A lease on that ref lets only one of two writers win."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import ReleaseError
from . import objects, remotes
from .refs import RefUpdate
from .repo import Repo

_LOST_THE_RACE = re.compile(
    "stale info|but expected|reference already exists|cannot lock ref|failed to update ref|incorrect old value"
    "|atomic transaction failed"
)


class Contended(ReleaseError):
    """Someone else moved a ref first. Read again, and decide again."""


@dataclass
class RemoteFile:
    repo: Repo
    remote: str
    ref: str
    path: str
    commit: str | None = None
    """As last read or written."""

    def read(self) -> bytes | None:
        # With a pattern, a ref that does not exist yet is no error.
        copy = local_copy(self.ref)
        remotes.fetch(self.repo, self.remote, f"+{self.ref}*:{copy}*", prune=True)
        self.commit = self.repo.find(copy)
        return objects.read_file(self.repo, self.commit, self.path) if self.commit else None

    def write(self, data: bytes, message: str, *, keep_history: bool, also: Sequence[RefUpdate] = ()) -> None:
        """Replace what was read, and move the refs in `also`, all or none."""
        blob = self.repo.text("hash-object", "-w", "--stdin", stdin=data)
        parents = [self.commit] if self.commit and keep_history else []
        if parents:
            tree = objects.replace_entries(self.repo, parents[0], {self.path: objects.TreeEntry("100644", blob)})
        else:
            tree = self.repo.text("mktree", stdin=f"100644 blob {blob}\t{self.path}\n".encode())
        # Two writers that made the very same commit would both be told that they had won.
        text = f"{message}\n\nNonce: {secrets.token_hex(8)}\n"
        commit = objects.write_commit(self.repo, tree, parents, text.encode()).sha
        push_or_contend(self.repo, self.remote, [RefUpdate(self.ref, self.commit, commit), *also])
        self.commit = commit


def local_copy(ref: str) -> str:
    """Where the clone keeps what it last read of the remote's `ref`."""
    return f"refs/rlrelease/remote/{ref.removeprefix('refs/')}"


def push_or_contend(repo: Repo, remote: str, updates: Sequence[RefUpdate]) -> None:
    try:
        remotes.push(repo, remote, updates)
    except remotes.PushRejected as error:
        if is_lost_race(error):
            raise Contended(f"{error}\nSomeone pushed in the meantime. Run the command again.") from error
        raise


def is_lost_race(error: BaseException | None) -> bool:
    return isinstance(error, remotes.PushRejected) and _LOST_THE_RACE.search(str(error)) is not None
