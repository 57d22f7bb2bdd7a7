"""Finding the user's hooks, and running one that git itself never calls, such as `pre-ghstack`."""

import os
from dataclasses import dataclass

from .repo import Repo, call

_ALLOW_UNKNOWN_NAME = "--allow-unknown-hook-name"
_ANY_STATUS = tuple(range(256))


@dataclass(frozen=True)
class Outcome:
    passed: bool
    output: str


def run(repo: Repo, name: str, *arguments: str) -> Outcome:
    """Run the hook from wherever git's settings say it is. A repository without it passes."""
    options = ["--ignore-missing"]
    if _checks_hook_names(repo):
        options.append(_ALLOW_UNKNOWN_NAME)
    # The hook is the user's script, and expects the patterns in its own git commands to work.
    env = {"GIT_LITERAL_PATHSPECS": "0"}
    words = ("hook", "run", *options, name, "--", *arguments)
    done = call(repo.root, *words, env=env, ok=_ANY_STATUS, supervised=is_installed(repo, name))
    return Outcome(passed=done.returncode == 0, output=os.fsdecode(done.stdout + done.stderr).strip())


def is_installed(repo: Repo, name: str) -> bool:
    """As a file, or in the settings, where git 2.54 and later also look."""
    if (repo.root / repo.text("rev-parse", "--git-path", f"hooks/{name}")).exists():
        return True
    return bool(repo.run("config", "--fixed-value", "--get-regexp", r"^hook\..*\.event$", name, ok=(0, 1)))


def _checks_hook_names(repo: Repo) -> bool:
    """Since 2.54, git refuses a name that it does not know unless given a flag, which earlier versions refuse."""
    usage = call(repo.root, "hook", "run", "-h", ok=_ANY_STATUS)
    return _ALLOW_UNKNOWN_NAME.encode() in usage.stdout + usage.stderr
