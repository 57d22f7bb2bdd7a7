"""The only code that runs git. It reads the user's repository, and writes only to scratch folders.

GitPython starts each command. Its object layer is not used, since that fails on SHA-256 and on index version 4.
"""

import os
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from .errors import BenchError

if TYPE_CHECKING:
    from git import Git

# A git hook sets these, and they would point every command at the user's index.
LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


class GitError(BenchError):
    """git ran, and failed."""


def is_installed() -> bool:
    return shutil.which("git") is not None


@dataclass(frozen=True)
class Repository:
    top: Path

    @classmethod
    def around(cls, folder: Path) -> "Repository | None":
        top = cls(folder).ask("rev-parse", "--show-toplevel") if is_installed() else None
        return cls(Path(top).resolve()) if top else None

    def run(self, *args: str) -> str:
        command = ["git", "--no-optional-locks", "-c", f"core.hooksPath={os.devnull}", "-C", str(self.top), *args]
        # GitPython can add to the environment, but cannot take from it.
        if unset := [f"-u{name}" for name in LOCATION_VARIABLES if name in os.environ]:
            command = ["env", *unset, *command]
        started = _gitpython().execute(command, as_process=True)
        assert started.proc is not None
        with started.proc as process:
            try:
                stdout, stderr = process.communicate()
            finally:
                process.terminate()  # If we were interrupted, git must not go on writing to a scratch folder.
        if process.returncode != 0:
            raise GitError(f"`git {args[0]}` failed in {self.top}: {os.fsdecode(stderr).strip()}")
        return os.fsdecode(stdout).removesuffix("\n")

    def ask(self, *args: str) -> str | None:
        try:
            return self.run(*args)
        except GitError:
            return None

    def commit(self, revision: str) -> str | None:
        found = self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", revision)
        return found and self.ask("rev-parse", "--verify", "--quiet", f"{found}^{{commit}}")

    def describe(self, commit: str, placeholder: str) -> str:
        return self.run("show", "--no-patch", "--no-show-signature", f"--format={placeholder}", commit)

    def paths(self, *args: str) -> list[str]:
        return [path for path in self.run("ls-files", "-z", *args).split("\0") if path]

    def lend_history(self, commit: str, folder: Path) -> "Repository":
        """Make `folder` a repository at `commit` with our objects and tags, for builds that ask git for a version."""
        folder.mkdir(parents=True, exist_ok=True)
        copy = Repository(folder)
        copy.run("init", "--quiet", "--template=", f"--object-format={'sha1' if len(commit) == 40 else 'sha256'}")
        common = self.top / self.run("rev-parse", "--git-common-dir")
        (folder / ".git/objects/info/alternates").write_bytes(os.fsencode(common / "objects"))
        if (common / "shallow").exists():
            shutil.copy(common / "shallow", folder / ".git")
        if (common / "lfs").exists():
            copy.run("config", "lfs.storage", str(common / "lfs"))
        # Filters such as LFS's may be set up for this clone alone, and without them a file is only a pointer.
        for setting in (self.ask("config", "--null", "--get-regexp", r"^(filter|lfs)\.") or "").split("\0")[:-1]:
            key, has_value, value = setting.partition("\n")
            if key != "lfs.storage":
                copy.run("config", "--", key, value if has_value else "true")
        if tags := self.run("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"):
            (folder / ".git/packed-refs").write_bytes(os.fsencode(f"{tags}\n"))
        (folder / ".git/HEAD").write_text(f"{commit}\n")
        copy.run("read-tree", commit)
        return copy

    def export(self, commit: str, folder: Path) -> None:
        """Check `commit` out in a new folder, with those of its submodules that this clone has."""
        if self.ask("config", "--get-regexp", r"^remote\..*\.promisor$"):
            # A partial clone fetches the files that it lacks only when it is asked for them itself.
            self.run("diff", "--shortstat", self.run("hash-object", "-t", "tree", "--stdin"), commit)
        copy = self.lend_history(commit, folder)
        copy.run("checkout-index", "--all", "--index")
        for entry in copy.paths("--stage"):
            details, _, path = entry.partition("\t")
            mode, pinned, _ = details.split()
            inner = Repository(self.top / path)
            if mode == "160000" and (inner.top / ".git").exists() and inner.commit(pinned):
                inner.export(pinned, folder / path)


@cache
def _gitpython() -> "Git":
    """Imported on first use, because the import is slow, and fails where there is no git."""
    # `python -m` and `PYTHONPATH=.` put the user's project first, and it may have a module named git.
    with suppress(FileNotFoundError):  # The current folder may have been deleted.
        here = os.path.realpath(os.curdir)
        sys.path[:] = sorted(sys.path, key=lambda entry: os.path.realpath(entry) == here)
    try:
        from git import Git
    except ImportError as error:
        raise BenchError(f"GitPython, which runs git, could not be imported: {error}") from error
    return Git()
