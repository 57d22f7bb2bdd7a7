"""Ending whatever a worker has started, such as a simulator, however the worker itself ends.

A worker leads a process group, which its descendants are in unless they leave it. On Linux, those that leave it and
lose their parent are handed to the worker, and then to the server, so none can get away.
"""

import contextlib
import ctypes
import os
import signal
import sys
from collections.abc import Container

import psutil

_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Become the parent of each descendant whose own parent ends. Only Linux offers this."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def kill_descendants(pid: int) -> None:
    with contextlib.suppress(psutil.Error):
        for descendant in psutil.Process(pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                descendant.kill()


def kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def kill_adopted(workers: Container[int]) -> None:
    """End each child of this process that is not a worker, and then the children that those leave behind."""
    spared: set[int] = set()
    while orphans := {child.pid for child in psutil.Process().children() if child.pid not in workers} - spared:
        for pid in orphans:
            try:
                os.kill(pid, signal.SIGKILL)
            except PermissionError:  # It runs as another user, as under sudo.
                spared.add(pid)
            else:
                os.waitpid(pid, 0)
