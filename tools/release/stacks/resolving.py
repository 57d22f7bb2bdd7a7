"""The conflicts of a pull, a restack or an edit.

Each waits in a worktree of its own, and its resolution is kept until the command is through. The checkout is not
touched before then, so there is never a half-rebased stack.
"""

from dataclasses import dataclass

from msgspec import field
from msgspec.structs import replace

from ..errors import Refusal, ReleaseError
from ..git import objects, state
from ..git.conflicts import ConflictTree, count_markers
from ..git.merge import merge_trees, stand_ins
from ..git.repo import Repo
from .local import Entry


@dataclass(frozen=True)
class Conflict:
    pr: int | None
    title: str
    paths: tuple[str, ...]
    base: str
    ours: str
    theirs: str
    """These three are trees."""


class Stopped(Exception):
    """A merge met a conflict that nobody has resolved yet."""

    def __init__(self, conflict: Conflict) -> None:
        self.conflict = conflict


class _Record(state.Record, frozen=True):
    waiting: Conflict | None = None
    resolved: dict[str, str] = field(default_factory=dict)
    command: str = "pull"
    arguments: dict[str, str] = field(default_factory=dict)


class Resolutions:
    """Those of one command. Only one at a time can be unfinished in a clone."""

    def __init__(self, repo: Repo, command: str = "pull") -> None:
        self._repo, self._file, self._command = repo, repo.state_dir / "stack-pull.json", command
        self._record = state.load(self._file, _Record) or _Record(command=command)
        self.worktree = ConflictTree(repo, repo.state_dir / "stack-pull")
        if repo.root == self.worktree.folder.resolve():
            raise ReleaseError(f"This worktree only holds the conflict. Run `stack {command}` from your own checkout.")
        if (other := self._record.command) != command:
            if self.is_waiting or other == "edit":
                raise Refusal(f"A `stack {other}` is unfinished. Run `stack {other} --continue` or `--abort`.")
            self._record = _Record(command=command)
        self.arguments = dict(self._record.arguments)
        """What the command needs in order to go on as it began. It is saved with each conflict."""

    @property
    def is_waiting(self) -> bool:
        return self._record.waiting is not None and self.worktree.reopen()

    def find(self, base: str, ours: str, theirs: str) -> str | None:
        return self._record.resolved.get(f"{base} {ours} {theirs}")

    def require_none_waiting(self) -> None:
        if self.is_waiting:
            advice = f"Run `stack {self._command} --continue` or `--abort`."
            raise Refusal(f"A conflict waits in {self.worktree.folder}. {advice}")

    def save(self) -> None:
        self._record = replace(self._record, arguments=self.arguments)
        state.save(self._file, self._record)

    def lay(self, conflict: Conflict) -> None:
        self._record = replace(self._record, waiting=None)
        self.save()
        theirs = stand_ins(self._repo, conflict.base, conflict.theirs)[-1]
        ours = stand_ins(self._repo, conflict.base, conflict.ours)[-1]
        self.worktree.lay(objects.read_commit(self._repo, theirs), ours)
        self._record = replace(self._record, waiting=conflict)
        self.save()

    def accept(self) -> None:
        """Take what is staged in the worktree as the answer to the conflict that waits there."""
        if (conflict := self._record.waiting) is None or not self.worktree.reopen():
            raise ReleaseError(f"No conflict is waiting. Run `stack {self._command}`.")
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


def merge(repo: Repo, entry: Entry, trees: tuple[str, str, str], resolutions: Resolutions | None) -> str:
    """Merge the base, ours and theirs, for the sake of this commit. Raises `Stopped` at a new conflict."""
    if resolutions and (resolved := resolutions.find(*trees)):
        return resolved
    merged = merge_trees(repo, *trees)
    if not merged.clean:
        raise Stopped(Conflict(entry.pr, entry.commit.subject, merged.conflicts, *trees))
    return merged.tree
