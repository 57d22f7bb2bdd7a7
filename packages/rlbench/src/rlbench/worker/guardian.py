"""A script that runs a command, and ends all of its descendants once it exits or standard input closes.

Standard input is a pipe from rlbench, which the kernel closes however rlbench dies, so this works after SIGKILL too.
"""

import ctypes
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36


def guard(start: Callable[[], int]) -> int:
    """`start` makes a child that leads a process group, and returns its id. Returns the child's exit status."""
    if sys.platform == "linux":
        # Orphans become our children, even those that start a session of their own.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    child = start()
    threading.Thread(target=_kill_when_abandoned, args=(child,), daemon=True).start()
    while (ended := os.wait())[0] != child:
        pass
    _kill_group(child)
    while orphans := _children():
        for orphan in orphans:
            os.kill(orphan, signal.SIGKILL)
            os.waitpid(orphan, 0)
    code = os.waitstatus_to_exitcode(ended[1])
    return code if code >= 0 else 128 - code


def _spawn() -> int:
    command = sys.argv[1:]
    no_input = (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)
    return os.posix_spawnp(command[0], command, os.environ, file_actions=[no_input], setpgroup=0)


def _kill_when_abandoned(child: int) -> None:
    os.read(0, 1)
    with suppress(ProcessLookupError):
        os.kill(child, signal.SIGKILL)


def _kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _children() -> list[int]:
    try:
        with open(f"/proc/self/task/{os.getpid()}/children", "rb") as file:  # noqa: PTH123
            return [int(pid) for pid in file.read().split()]
    except OSError:
        return []


if __name__ == "__main__":
    sys.exit(guard(_spawn))
