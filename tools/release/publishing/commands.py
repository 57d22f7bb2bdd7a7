"""Running a build or install command without the user's tokens, and saying how it failed."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from .. import processes
from ..errors import ReleaseError, without_credentials

_WITHHELD = re.compile(
    r"PYTHON(PATH|HOME|STARTUP|INSPECT)|__PYVENV_LAUNCHER__|GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR)"
    r"|PIP_(TARGET|PREFIX|ROOT|USER|PYTHON)|TWINE_.*|(GH|GITHUB)_(ENTERPRISE_)?TOKEN|ACTIONS_ID_TOKEN_.*"
)
_SHOWN_LINES = 30


class CommandFailed(ReleaseError):
    """A command failed in an environment. The message ends with the last of what it printed."""


def inherited_variables() -> dict[str, str]:
    """The user's variables, less the tokens and whatever would lead Python, pip or git somewhere else."""
    return {name: value for name, value in os.environ.items() if not _WITHHELD.fullmatch(name)}


def run(
    command: str | Sequence[str | Path],
    what: str,
    cwd: str | Path,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> str:
    try:
        variables = env or inherited_variables()
        done = processes.run(command, cwd=cwd, env=variables, timeout=timeout, stderr=subprocess.STDOUT, umask=0o022)
    except subprocess.TimeoutExpired as error:
        raise CommandFailed(f"{what} did not finish in {timeout:g} seconds.") from error
    except OSError as error:
        raise CommandFailed(f"{what} could not start: {error.strerror}.") from error
    output = done.stdout.decode(errors="replace")
    if done.returncode != 0:
        last = "".join(f"\n  {line}" for line in output.rstrip().splitlines()[-_SHOWN_LINES:])
        raise CommandFailed(without_credentials(f"{what} failed with exit status {done.returncode}.{last}"))
    return output
