"""Starting git, through GitPython.

Only its runner is used. Its object layer fails on SHA-256 repositories and on index version 4, and changes commits
that are not in UTF-8.
"""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from subprocess import PIPE, CompletedProcess
from typing import TYPE_CHECKING

from .. import processes
from ..errors import ReleaseError

if TYPE_CHECKING:
    from git import Git

# A hook or an alias exports these, and they would point every command at the caller's repository.
_LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_NOT_INSTALLED = "git is not installed, or not on PATH."


def run_supervised(args: Sequence[str], env: Mapping[str, str]) -> CompletedProcess[bytes]:
    """For a command that reaches a remote or runs the user's hooks or filters, and must not go on after us."""
    inherited = {name: value for name, value in os.environ.items() if name not in _LOCATION_VARIABLES}
    return processes.run(["git", *args], env={**inherited, **env}, spare_daemons=True)


def run(args: Sequence[str], stdin: bytes, env: Mapping[str, str]) -> CompletedProcess[bytes]:
    """Run git with `env` added to our environment. It keeps our terminal, so it can ask for a password there."""
    gitpython = _gitpython()
    from git import GitCommandNotFound

    command = ["git", *args]
    # GitPython can add to the environment, but cannot take from it.
    if unset := [f"-u{name}" for name in _LOCATION_VARIABLES if name in os.environ and name not in env]:
        command = ["env", *unset, *command]
    try:
        started = gitpython.execute(command, istream=PIPE, env=env, as_process=True)
    except GitCommandNotFound as error:
        raise ReleaseError(_NOT_INSTALLED) from error
    assert started.proc is not None
    with started.proc as process:
        try:
            stdout, stderr = process.communicate(stdin)
        finally:
            process.terminate()  # If we were interrupted, git removes its lock files and stops too.
    return CompletedProcess(command, process.returncode, stdout, stderr)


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
        if shutil.which("git") is None:
            raise ReleaseError(_NOT_INSTALLED) from error
        raise ReleaseError(f"GitPython, which runs git, could not be imported: {error}") from error
    return Git()
