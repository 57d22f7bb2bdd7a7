"""The process between rlrelease and a program that it runs. It is started as a script, and imports nothing of ours.

Its standard input is a socket, over which it is told what to run, and answers with the exit status. The system closes
that socket however rlrelease ends. Then, or when the program ends, it stops every process below it.
"""

import ctypes
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from queue import SimpleQueue

_PR_SET_CHILD_SUBREAPER = 36
_GRACE_SECONDS = 2
_POLL_SECONDS = 0.05


def main() -> None:
    lifeline = socket.socket(fileno=0)
    # It is closed early if rlrelease ends before it has asked, or without waiting for the answer.
    with suppress(EOFError, pickle.UnpicklingError, ConnectionError), lifeline.makefile("rb") as requests:
        sys.path[:], spare_daemons, options = pickle.load(requests)
        lifeline.sendall(pickle.dumps(_supervise(options, lifeline, spare_daemons)))


def _supervise(options: dict[str, object], lifeline: socket.socket, spare_daemons: bool) -> int | Exception:
    """The program's exit status, or the reason why it could not start."""
    events: SimpleQueue[int | None] = SimpleQueue()
    _pass_signals_up()
    _adopt_orphans()
    try:
        program = subprocess.Popen(stdin=subprocess.DEVNULL, **options)  # type: ignore[call-overload]
    except (OSError, ValueError) as error:
        return error

    def watch() -> None:
        with suppress(ConnectionError):
            lifeline.recv(1)
        events.put(None)

    def reap() -> None:
        with suppress(ChildProcessError):
            while True:
                pid, status = os.wait()
                if pid == program.pid:
                    events.put(os.waitstatus_to_exitcode(status))

    threading.Thread(target=watch, daemon=True).start()
    reaper = threading.Thread(target=reap, daemon=True)
    reaper.start()
    status = events.get()
    if status is None or not spare_daemons:
        _stop_descendants(reaper)
    return -signal.SIGTERM if status is None else status


def _pass_signals_up() -> None:
    """A signal to the program's parent is meant for rlrelease, which then closes the socket."""
    rlrelease = os.getppid()

    def pass_up(number: int, frame: object) -> None:
        if os.getppid() == rlrelease:
            os.kill(rlrelease, number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, pass_up)


def _adopt_orphans() -> None:
    """Have Linux make us the parent of each descendant that loses its own, so that not even a daemon gets away."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _stop_descendants(reaper: threading.Thread) -> None:
    """Ask each to stop, and kill those that take too long. `reaper` ends when the last has gone."""
    reaper.join(_POLL_SECONDS)
    if not reaper.is_alive():
        return
    import psutil

    started = time.monotonic()
    asked: set[psutil.Process] = set()
    # One that runs as another user, as under sudo, cannot be stopped, and is not waited for without end.
    while reaper.is_alive() and (waited := time.monotonic() - started) < 2 * _GRACE_SECONDS:
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if waited > _GRACE_SECONDS:
                    process.kill()
                elif process not in asked:
                    asked.add(process)
                    process.terminate()
        reaper.join(_POLL_SECONDS)


if __name__ == "__main__":
    main()
