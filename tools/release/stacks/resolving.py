"""A pull's conflicts. Each waits in a worktree of its own, and its resolution is kept until the pull is through.

The checkout is not touched before then, so there is never a half-pulled stack.
"""

from dataclasses import dataclass

from msgspec import field

from ..errors import Refusal, ReleaseError
from ..git import objects, state
from ..git.conflicts import ConflictTree, count_markers
from ..git.merge import stand_ins
from ..git.repo import Repo


@dataclass(frozen=True)
class Conflict:
    pr: int | None
    title: str
    paths: tuple[str, ...]
    base: str
    ours: str
    theirs: str
    """These three are trees."""


class _Record(state.Record, frozen=True):
    waiting: Conflict | None = None
    resolved: dict[str, str] = field(default_factory=dict)


class Resolutions:
    def __init__(self, repo: Repo) -> None:
        self._repo, self._file = repo, repo.state_dir / "stack-pull.json"
        self._record = state.load(self._file, _Record) or _Record()
        self.worktree = ConflictTree(repo, repo.state_dir / "stack-pull")
        if repo.root == self.worktree.folder.resolve():
            raise ReleaseError("This worktree only holds the conflict. Run `stack pull` from your own checkout.")

    def find(self, base: str, ours: str, theirs: str) -> str | None:
        return self._record.resolved.get(f"{base} {ours} {theirs}")

    def require_none_waiting(self) -> None:
        if self._record.waiting and self.worktree.reopen():
            raise Refusal(f"A conflict waits in {self.worktree.folder}. Run `stack pull --continue` or `--abort`.")

    def lay(self, conflict: Conflict) -> None:
        state.save(self._file, _Record(None, self._record.resolved))
        theirs = stand_ins(self._repo, conflict.base, conflict.theirs)[-1]
        ours = stand_ins(self._repo, conflict.base, conflict.ours)[-1]
        self.worktree.lay(objects.read_commit(self._repo, theirs), ours)
        state.save(self._file, _Record(conflict, self._record.resolved))

    def accept(self) -> None:
        """Take what is staged in the worktree as the answer to the conflict that waits there."""
        if (conflict := self._record.waiting) is None or not self.worktree.reopen():
            raise ReleaseError("No conflict is waiting. Run `stack pull`.")
        if unfinished := [*self.worktree.unmerged(), *self.worktree.unstaged()]:
            raise Refusal(f"{unfinished[0]} is not added yet. Resolve it in {self.worktree.folder}, and `git add` it.")
        tree = self.worktree.staged_tree()
        for path in conflict.paths:
            versions = objects.read_objects(self._repo, [f"{t}:{path}" for t in (tree, conflict.ours, conflict.theirs)])
            if count_markers(versions[0]) > sum(map(count_markers, versions[1:])):
                raise Refusal(
                    f"{path} still has conflict markers. Edit it in {self.worktree.folder}, and `git add` it."
                )
        self._record.resolved[f"{conflict.base} {conflict.ours} {conflict.theirs}"] = tree

    def forget(self) -> None:
        if self._file.exists():
            self.worktree.remove()
            self._file.unlink()
