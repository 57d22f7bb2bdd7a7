"""Running a command with something going wrong at a chosen moment: just before or after a step that writes."""

import errno
import os
import signal
import subprocess
import threading
import warnings
from contextlib import contextmanager
from unittest.mock import patch

from tools.release import processes

_WRITING = {"merge-tree", "read-tree", "update-index", "update-ref", "tag", "push", "fetch", "ls-remote", "checkout"}
_CRASHED, _REACHED = 3, 4


def _writes(command):
    words = [os.path.basename(str(word)) for word in command]  # noqa: PTH119
    return "supervisor.py" in words or not _WRITING.isdisjoint(words)


class Moments:
    """Counts the moments of one command, and calls `happen` at the one numbered `chosen`."""

    def __init__(self, chosen, happen, *, only_before=False):
        self.count, self.reached = 0, False
        self._chosen, self._happen, self._only_before = chosen, happen, only_before
        self._thread = threading.current_thread()

    def _tick(self, *, before):
        if self.reached or threading.current_thread() is not self._thread:
            return
        self.count += 1
        if self.count > self._chosen and (before or not self._only_before):
            self.reached = True
            self._happen()

    @contextmanager
    def watching(self):
        start, communicate, rename = subprocess.Popen.__init__, subprocess.Popen.communicate, os.replace

        def starting(process, args, *more, **options):
            process._child_created = False  # Its finalizer reads this, even if it never starts.
            if _writes(args) and processes._SUPERVISOR not in args:
                self._tick(before=True)
            start(process, args, *more, **options)

        def supervising(stderr, take=processes._take_supervisor):
            """The supervisor itself may have been started long before."""
            self._tick(before=True)
            return take(stderr)

        def communicating(process, *args, **options):
            answer = communicate(process, *args, **options)
            if _writes(process.args):
                self._tick(before=False)
            return answer

        def renaming(*args, **options):
            self._tick(before=True)
            rename(*args, **options)
            self._tick(before=False)

        with (
            patch.object(subprocess.Popen, "__init__", starting),
            patch.object(subprocess.Popen, "communicate", communicating),
            patch.object(processes, "_take_supervisor", supervising),
            patch.object(os, "replace", renaming),
        ):
            yield


def disk_full():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def signalled(command, number, moment):
    """Run `command` in a fork of this process, which gets a real signal. Returns whether it did, and its status."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        pid = os.fork()
    if pid == 0:
        moments, status = Moments(moment, lambda: signal.raise_signal(number)), _CRASHED
        try:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            signal.signal(signal.SIGHUP, signal.SIG_DFL)
            with moments.watching():
                status = command().code
        finally:
            os._exit(status + _REACHED * moments.reached)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    if status < 0:
        return True, status
    assert status % _REACHED != _CRASHED
    return status >= _REACHED, status % _REACHED
