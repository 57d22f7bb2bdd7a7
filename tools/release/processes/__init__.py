"""Running a program that cannot outlive this one, and ending tidily when we are told to stop."""

import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

_SUPERVISOR = Path(__file__).with_name("supervisor.py")
_TERMINATIONS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]

_Supervisor = tuple[subprocess.Popen[bytes], socket.socket]
_waiting: list[_Supervisor] = []


def run(
    command: str | Sequence[str | bytes | Path],
    *,
    cwd: str | Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    stderr: int = subprocess.PIPE,
    umask: int = -1,
    spare_daemons: bool = False,
) -> subprocess.CompletedProcess[bytes]:
    """As `subprocess.run` with no input and the output captured. A string goes to the shell.

    The program and all that it has started are stopped when it ends, when `timeout` passes, and when we end in any
    way, even by SIGKILL. So they are gone by the time that this returns or raises. With `spare_daemons`, a program
    that ends by itself may leave others running, as git does with a credential cache or a shared ssh connection.
    """
    variables = dict(os.environ if env is None else env)
    options = {"args": command, "shell": isinstance(command, str), "cwd": cwd, "env": variables, "umask": umask}
    if sys.platform == "win32":  # The supervisor relies on signals and process groups.
        return subprocess.run(
            **options, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=stderr, timeout=timeout
        )
    supervisor, lifeline = _take_supervisor(stderr)
    with lifeline:
        try:
            # The program itself joins our group, so that it can ask for a password, and Ctrl-Z pauses it.
            lifeline.sendall(pickle.dumps((sys.path, spare_daemons, {**options, "process_group": os.getpgrp()})))
            output, errors = supervisor.communicate(timeout=timeout)
        except BaseException as error:
            lifeline.shutdown(socket.SHUT_WR)
            output, errors = supervisor.communicate()
            if isinstance(error, subprocess.TimeoutExpired):
                raise subprocess.TimeoutExpired(command, error.timeout, output, errors) from None
            raise
        with lifeline.makefile("rb") as answers:
            answer = answers.read()
    if supervisor.returncode == -signal.SIGKILL:
        # Like any signal to the program's parent, it was meant for us. It must not pass for the program's verdict.
        signal.raise_signal(signal.SIGKILL)
    ending = pickle.loads(answer) if answer else supervisor.returncode
    if isinstance(ending, Exception):
        raise ending
    return subprocess.CompletedProcess(command, ending, output, errors)


@contextmanager
def expecting(runs: int) -> Iterator[None]:
    """Start the supervisors for so many calls of `run` now. Each is a Python, and gets ready while we do other work."""
    try:
        for _ in range(0 if sys.platform == "win32" else runs):
            _waiting.append(_start_supervisor(subprocess.PIPE))
        yield
    finally:
        while _waiting:
            supervisor, lifeline = _waiting.pop()
            lifeline.close()
            supervisor.communicate()


def _take_supervisor(stderr: int) -> _Supervisor:
    if stderr == subprocess.PIPE:
        with suppress(IndexError):
            return _waiting.pop(0)
    return _start_supervisor(stderr)


def _start_supervisor(stderr: int) -> _Supervisor:
    lifeline, far_end = socket.socketpair()
    with far_end:
        supervisor = subprocess.Popen(
            [sys.executable, "-I", "-S", _SUPERVISOR],
            stdin=far_end.fileno(),
            stdout=subprocess.PIPE,
            stderr=stderr,
            process_group=0,  # A signal to our whole group must leave it alive, to clean up.
        )
    return supervisor, lifeline


@contextmanager
def termination_as_interrupt() -> Iterator[None]:
    """Let a cancelled job or a closed terminal end a command as Ctrl-C does, with everything cleaned up."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    # A signal that is ignored, as under nohup, stays so.
    numbers = [number for number in _TERMINATIONS if signal.getsignal(number) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
