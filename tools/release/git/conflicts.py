"""A worktree in which one conflict waits for a person, apart from the user's own checkout."""

import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import Refusal
from . import keeping
from .atomic_write import replace_file
from .attributes import NO_USER_ATTRIBUTES
from .merge import MERGE_SETTINGS
from .objects import Commit
from .repo import GitError, Repo, call

# Recursing into submodules that a worktree never checked out fails, and leaves them broken.
_PLAINLY = ("-c", f"core.hooksPath={os.devnull}", "-c", "submodule.recurse=false", "-c", "core.sparseCheckout=false")
_MARKER = re.compile(rb"^(?:<{7}|>{7})(?: |\r?$)", re.MULTILINE)
_CACHE = re.compile(r"(?:^|/)(?:__pycache__/[^/]+\.pyc$|\.(?:pytest|mypy|ruff)_cache/)")


@dataclass(frozen=True)
class ConflictTree:
    repo: Repo
    folder: Path

    def reopen(self) -> bool:
        """Whether it is still there. If only its files are, they may hold a resolution, so that is refused."""
        if self._reconnect():
            return True
        if self._contents():
            raise Refusal(
                f"git no longer knows the worktree in {self.folder}, so what was staged there cannot be read. "
                "Move that folder away, run the command again, and copy your files into the new worktree."
            )
        return False

    def lay(self, source: Commit, onto: str) -> None:
        """Check out `onto` and pick `source` there, up to its conflict. Edits to tracked files are discarded."""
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
        return self._paths("diff-files", "--name-only") + self._untracked("--exclude-standard")

    def differs_from(self, commit: str) -> bool:
        return bool(self.unstaged() or self._paths("diff-index", "--cached", "--name-only", commit))

    def staged_tree(self) -> str:
        return self._git("write-tree").decode().strip()

    def remove(self) -> None:
        self._keep_untracked()
        shutil.rmtree(self.folder, ignore_errors=True)
        self.repo.run("worktree", "remove", "--force", "--force", str(self.folder), ok=(0, 128))

    def _reset(self, onto: str) -> bool:
        """Reuse the folder, since a shell or an editor is probably in it, unless a kill has left it locked."""
        if not self._reconnect():
            return False
        self._keep_untracked()
        try:
            self._git("checkout", "--quiet", "--force", "--detach", onto)
            self._git("clean", "--quiet", "-d", "--force")
        except GitError:
            return False
        return True

    def _reconnect(self) -> bool:
        """Link the folder and git's record of it again, as after the clone was moved or copied. False without one.

        `git worktree repair` would also take over the worktrees of the clone that this one was copied from.
        """
        link, name = self.folder / ".git", self.folder.name
        if link.is_file():
            name = Path(os.fsdecode(link.read_bytes()).strip()).name
        record = self.repo.common_dir / "worktrees" / name
        back_link = record / "gitdir"
        if not self.folder.is_dir() or link.is_dir() or not back_link.is_file():
            return False
        if Path(os.fsdecode(back_link.read_bytes()).strip()).parts[-3:] != link.parts[-3:]:
            return False
        for file, line in ((link, f"gitdir: {record}\n"), (back_link, f"{link}\n")):
            if not file.exists() or file.read_bytes() != os.fsencode(line):
                replace_file(file, os.fsencode(line))
        return call(self.folder, "rev-parse", ok=(0, 128)).returncode == 0

    def _keep_untracked(self) -> None:
        """Ignored files too. Where git cannot tell which files it tracks, all are kept."""
        paths = self._contents()
        if self._reconnect():
            with suppress(GitError):
                paths = self._untracked()
        keeping.set_aside(self.repo, self.folder, paths)

    def _untracked(self, *flags: str) -> list[str]:
        return [path for path in self._paths("ls-files", "--others", *flags) if not _CACHE.search(path)]

    def _contents(self) -> list[str]:
        return sorted(path.name for path in self.folder.glob("*") if path.name != ".git")

    def _git(self, *args: str) -> bytes:
        return call(self.folder, *_PLAINLY, *args).stdout

    def _paths(self, *args: str) -> list[str]:
        return list(dict.fromkeys(os.fsdecode(self._git(*args, "-z")).split("\0")[:-1]))


def count_markers(content: bytes | None) -> int:
    return len(_MARKER.findall(content or b""))
