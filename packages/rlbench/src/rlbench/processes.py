"""Processes and scratch folders that cannot outlive the command."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

_GUARDIAN = Path(__file__).with_name("worker") / "guardian.py"
_KEPT_OUTPUT = 20_000


class Guarded:
    """A running command, whose descendants all end with it or with us."""

    def __init__(self, command: Sequence[str | Path], cwd: Path, env: Mapping[str, str], keep: Sequence[int] = ()):
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", _GUARDIAN, *command],
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=self._log,
            pass_fds=keep,
            start_new_session=True,
        )
        self.output = ""
        """The end of what it printed, once it has stopped."""

    def stop(self, patience: float | None = 0) -> int:
        """Give it `patience` seconds to end by itself, then end it. Returns its exit status."""
        try:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(patience)
        finally:
            assert self._process.stdin
            self._process.stdin.close()
            self._process.wait()
            if not self._log.closed:
                self.output = close_log(self._log)
        return self._process.returncode


def close_log(log: IO[bytes]) -> str:
    """Returns the end of what was written to it."""
    with log:
        log.seek(max(0, log.seek(0, 2) - _KEPT_OUTPUT))
        return log.read().decode(errors="replace")


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="rlbench-", ignore_cleanup_errors=True) as name:
        # `read` returns when our end of the pipe closes, so the folder goes even if we are killed.
        sweep = ["sh", "-c", 'read _; rm -rf -- "$0" || rm -rf -- "$0"', name]
        quiet = subprocess.DEVNULL
        with subprocess.Popen(sweep, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True):
            yield Path(name).resolve()
