"""Finding a repository, running git in it, and asking how its commits are related."""

import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from ..errors import ReleaseError, without_credentials
from . import runner

OLDEST_GIT = (2, 39)


class GitError(ReleaseError):
    """git failed. `detail` is what it said, without any credentials in a URL."""

    def __init__(self, command: str, stderr: bytes) -> None:
        self.detail = without_credentials(stderr.decode(errors="replace").strip())
        super().__init__(f"git {command} failed: {self.detail}")


def call(
    folder: Path,
    *args: str,
    stdin: bytes = b"",
    env: Mapping[str, str] = {},
    ok: tuple[int, ...] = (0,),
    supervised: bool = False,
) -> subprocess.CompletedProcess[bytes]:
    """Run git in `folder`. Any exit status outside `ok` is a `GitError`. A `supervised` git takes no input."""
    words, variables = ["-C", str(folder), *args], {"LC_ALL": "C", "GIT_LITERAL_PATHSPECS": "1", **env}
    done = runner.run_supervised(words, variables) if supervised else runner.run(words, stdin, variables)
    if done.returncode not in ok:
        raise GitError(next(arg for arg in args if not arg.startswith("-") and "=" not in arg), done.stderr)
    return done


@dataclass(frozen=True)
class Repo:
    root: Path
    """The top of the checkout, or of the repository if it is bare."""
    common_dir: Path
    """The `.git` folder that all worktrees share."""
    git_dir: Path
    """This worktree's own part of it."""
    shallow: bool

    @classmethod
    def open(cls, folder: Path) -> Self:
        if not folder.is_dir():
            raise ReleaseError(f"{folder} is not a folder.")
        questions = (
            "--is-shallow-repository",
            "--path-format=absolute",
            "--git-common-dir",
            "--git-dir",
            "--show-cdup",
        )
        try:
            shallow, common, own, *up = os.fsdecode(call(folder, "rev-parse", *questions).stdout).split("\n")
        except GitError as error:
            if "not a git repository" not in error.detail:
                raise
            raise ReleaseError(f"{folder.resolve()} is not in a git repository. Name one with -C.") from error
        return cls((folder.resolve() / up[0]).resolve(), Path(common), Path(own), shallow == "true")

    def run(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] = {}, ok: tuple[int, ...] = (0,)) -> bytes:
        return call(self.root, *args, stdin=stdin, env=env, ok=ok).stdout

    def text(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] = {}, ok: tuple[int, ...] = (0,)) -> str:
        return os.fsdecode(self.run(*args, stdin=stdin, env=env, ok=ok)).strip()

    @property
    def state_dir(self) -> Path:
        """Where this tool keeps what it remembers about the clone."""
        return self.common_dir / "rlrelease"

    @property
    def may_be_sparse(self) -> bool:
        return (self.git_dir / "info/sparse-checkout").exists()

    @cached_property
    def empty_tree(self) -> str:
        return self.text("hash-object", "-t", "tree", "--stdin")

    @cached_property
    def committer(self) -> bytes:
        """The user's name and address with the time, as a commit header holds them."""
        try:
            return self.run("var", "GIT_COMMITTER_IDENT").strip()
        except GitError as error:
            raise ReleaseError(
                "git does not know who you are. Set user.name and user.email with git config."
            ) from error

    @cached_property
    def signs_commits(self) -> bool:
        return self.text("config", "--type=bool", "commit.gpgSign", ok=(0, 1)) == "true"

    def find(self, revision: str) -> str | None:
        """The full hash of the commit that `revision` names, if it names one."""
        if "\0" in revision:
            return None
        if revision in self._commits_found:
            return revision
        spec = f"{revision}^{{commit}}"
        found = self.text("rev-parse", "--verify", "--quiet", "--end-of-options", spec, ok=(0, 1, 128))
        if found:
            self._commits_found.add(found)
        return found or None

    @cached_property
    def _commits_found(self) -> set[str]:
        return set()

    def resolve(self, revision: str) -> str:
        if (found := self.find(revision)) is None:
            raise ReleaseError(f"{revision!r} is not a commit in this clone. Check the spelling, or fetch it.")
        return found

    def is_ancestor(self, older: str, newer: str) -> bool:
        return call(self.root, "merge-base", "--is-ancestor", older, newer, ok=(0, 1)).returncode == 0

    def merge_base(self, one: str, other: str) -> str | None:
        return self.text("merge-base", one, other, ok=(0, 1)) or None

    def require_full_history(self) -> None:
        if self.shallow:
            raise ReleaseError(
                "This is a shallow clone, and the command needs the whole history. "
                "Run `git fetch --unshallow --tags` (in GitHub Actions, check out with `fetch-depth: 0`)."
            )

    def require_recent_git(self) -> None:
        found = self.text("version")
        if tuple(map(int, re.findall(r"\d+", found)[:2])) < OLDEST_GIT:
            raise ReleaseError(f"This needs git {OLDEST_GIT[0]}.{OLDEST_GIT[1]} or later, and found {found}.")
