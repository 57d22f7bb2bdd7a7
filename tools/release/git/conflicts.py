"""A worktree in which one conflict waits for a person, apart from the user's own checkout."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .attributes import NO_USER_ATTRIBUTES
from .merge import MERGE_SETTINGS
from .objects import Commit
from .repo import GitError, Repo, call

# Recursing into submodules that a worktree never checked out fails, and leaves them broken.
_PLAINLY = ("-c", f"core.hooksPath={os.devnull}", "-c", "submodule.recurse=false", "-c", "core.sparseCheckout=false")
_MARKER = re.compile(rb"^(?:<{7}|>{7})(?: |\r?$)", re.MULTILINE)


@dataclass(frozen=True)
class ConflictTree:
    repo: Repo
    folder: Path

    def exists(self) -> bool:
        """Whether git still knows it. Without its `.git` file, commands there would reach the main repository."""
        return (self.folder / ".git").is_file() and call(self.folder, "rev-parse", ok=(0, 128)).returncode == 0

    def lay(self, source: Commit, onto: str) -> None:
        """Check out `onto` and pick `source` there, up to its conflict. Whatever the folder held is discarded."""
        if not self._reset(onto):
            self.remove()
            self.repo.run(*_PLAINLY, "worktree", "add", "--detach", str(self.folder), onto)
        flags = ("--no-commit", "--no-rerere-autoupdate", "--mainline=1")
        settings = (*_PLAINLY, *NO_USER_ATTRIBUTES, *MERGE_SETTINGS)
        done = call(self.folder, *settings, "cherry-pick", *flags, source.sha, ok=(0, 1))
        if done.returncode and not self.differs_from(onto):
            raise GitError("cherry-pick", done.stderr)

    def settle(self, tree: str, paths: Sequence[str], *, add: bool) -> None:
        """Give these files their contents in `tree`, or delete any that it lacks. Unless `add`, they stay unmerged."""
        if not paths:
            return
        places = ("--worktree", "--staged") if add else ("--worktree",)
        listing = b"".join(os.fsencode(path) + b"\0" for path in paths)
        flags = (f"--source={tree}", "--pathspec-from-file=-", "--pathspec-file-nul")
        call(self.folder, *_PLAINLY, "restore", *places, *flags, stdin=listing)

    def unmerged(self) -> list[str]:
        return self._paths("diff-files", "--name-only", "--diff-filter=U")

    def unstaged(self) -> list[str]:
        """The edits and new files that were not added."""
        # With a stale lock this fails without a word. Whatever next writes the index names the lock.
        call(self.folder, "update-index", "-q", "--unmerged", "--refresh", ok=(0, 128))
        return self._paths("diff-files", "--name-only") + self._paths("ls-files", "--others", "--exclude-standard")

    def differs_from(self, commit: str) -> bool:
        return bool(self.unstaged() or self._paths("diff-index", "--cached", "--name-only", commit))

    def staged_tree(self) -> str:
        return self._git("write-tree").decode().strip()

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.repo.run("worktree", "remove", "--force", "--force", str(self.folder), ok=(0, 128))

    def _reset(self, onto: str) -> bool:
        """Reuse the folder, since a shell or an editor is probably in it, unless a kill has left it locked."""
        if not self.exists():
            return False
        try:
            self._git("checkout", "--quiet", "--force", "--detach", onto)
            self._git("clean", "--quiet", "-d", "--force")
        except GitError:
            return False
        return True

    def _git(self, *args: str) -> bytes:
        return call(self.folder, *_PLAINLY, *args).stdout

    def _paths(self, *args: str) -> list[str]:
        return list(dict.fromkeys(os.fsdecode(self._git(*args, "-z")).split("\0")[:-1]))


def count_markers(content: bytes | None) -> int:
    return len(_MARKER.findall(content or b""))
