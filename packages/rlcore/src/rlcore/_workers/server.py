"""The process that workers are forked from.

Forking the user's process is unsafe once torch has started threads or CUDA, and a fresh interpreter spends seconds on
importing torch. So one clean process imports it and does nothing but fork. Unlike multiprocessing's fork server it
never runs the user's script, which therefore needs no `__main__` guard.

Each worker has a *lifeline*, a socket between its owner and the server. The server writes the worker's pid to it, and
later its exit code, and kills the worker when the owner closes it or dies. The server ends with its own parent, or
shortly after its last worker.
"""

import atexit
import contextlib
import os
import select
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import NoReturn

_NUMBER = struct.Struct("!i")
_TICK_SECONDS = 0.1
#: A request says how long the server is to wait for another once it has no worker.
_REQUEST = struct.Struct("!d")
_LINGER_SECONDS = 2.0
_BOOT = """\
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
sys.path[:] = sys.argv[4:]
import rlcore.envs, rlcore._workers.main, rlcore._workers.server
rlcore._workers.server.serve(rlcore._workers.main.main, *map(int, sys.argv[1:4]))
"""

_lock = threading.Lock()
_requests: socket.socket | None = None


def fork_worker() -> tuple[int, socket.socket, socket.socket]:
    """A new worker's pid, a connection to it, and its lifeline."""
    global _requests
    if not hasattr(os, "fork"):
        raise NotImplementedError("rlcore's worker processes need Linux or macOS. Use SerialEnv or Collector here.")
    with _lock:
        if _requests is not None:
            with contextlib.suppress(ConnectionError):
                return _request(_requests)
            _requests.close()
        _requests = None
        _requests = _start_server()
        try:
            return _request(_requests)
        except ConnectionError:
            raise RuntimeError("rlcore could not start a worker process. The cause is on stderr, above.") from None


def read_number(lifeline: socket.socket) -> int | None:
    """Wait for the server's next word on a worker; None if the server has gone."""
    with contextlib.suppress(ConnectionError):
        if data := lifeline.recv(_NUMBER.size, socket.MSG_WAITALL):
            return int(_NUMBER.unpack(data)[0])
    return None


def _socket_pair() -> tuple[socket.socket, socket.socket]:
    pair = socket.socketpair()
    for end in pair:
        end.settimeout(None)  # Whatever `socket.setdefaulttimeout` was given.
    return pair


def _request(requests: socket.socket) -> tuple[int, socket.socket, socket.socket]:
    (connection, far_connection), (lifeline, far_lifeline) = _socket_pair(), _socket_pair()
    try:
        with far_connection, far_lifeline:
            descriptors = [far_connection.fileno(), far_lifeline.fileno(), 1, 2]
            socket.send_fds(requests, [_REQUEST.pack(_LINGER_SECONDS)], descriptors)
        if (pid := read_number(lifeline)) is None:
            raise ConnectionError
    except BaseException:
        connection.close()
        lifeline.close()
        raise
    return pid, connection, lifeline


def _start_server() -> socket.socket:
    ours, theirs = _socket_pair()
    with theirs:
        descriptors = [theirs.fileno(), ours.fileno()]
        process = subprocess.Popen(
            [sys.executable, "-c", _BOOT, *map(str, [os.getpid(), *descriptors, *sys.path])],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=descriptors,
            # Asking whether CUDA is available must not initialise it, or no forked worker could use it.
            env={**os.environ, "PYTORCH_NVML_BASED_CUDA_CHECK": "1"},
        )
    threading.Thread(target=process.wait, name="rlcore-reaper", daemon=True).start()
    atexit.register(ours.close)
    return ours


def serve(main: Callable[[socket.socket], None], parent: int, inbox_descriptor: int, requests_descriptor: int) -> None:
    """Fork a worker that runs `main` for each request. Workers ask this same server for workers of their own."""
    global _requests
    _requests = socket.socket(fileno=requests_descriptor)
    _requests.set_inheritable(False)
    inbox = socket.socket(fileno=inbox_descriptor)
    exits, exit_signal = _socket_pair()
    exit_signal.setblocking(False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(exit_signal.fileno())
    lifelines: dict[int, socket.socket] = {}
    last_needed, linger = time.monotonic(), _LINGER_SECONDS
    while os.getppid() == parent and (lifelines or time.monotonic() - last_needed < linger):
        ready = _readable([inbox, exits, *lifelines.values()])
        if lifelines:
            last_needed = time.monotonic()
        if exits in ready:
            exits.recv(4096)
        for pid, lifeline in list(lifelines.items()):
            if lifeline in ready:
                os.kill(pid, signal.SIGKILL)
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                _tell(lifeline, os.waitstatus_to_exitcode(status))
                lifelines.pop(pid).close()
        if inbox in ready:
            request, (connection, held, stdout, stderr), _, _ = socket.recv_fds(inbox, _REQUEST.size, 4)
            (linger,) = _REQUEST.unpack(request)
            lifeline = socket.socket(fileno=held)
            server = os.getpid()
            if (pid := os.fork()) == 0:
                signal.set_wakeup_fd(-1)
                for unwanted in (inbox, exits, exit_signal, lifeline, *lifelines.values()):
                    unwanted.close()
                _become_worker(main, server, connection, stdout, stderr)
            for descriptor in (connection, stdout, stderr):
                os.close(descriptor)
            lifelines[pid] = lifeline
            _tell(lifeline, pid)
    for pid in lifelines:
        os.kill(pid, signal.SIGKILL)
    for pid in lifelines:
        os.waitpid(pid, 0)
    os._exit(0)


def _readable(sockets: list[socket.socket]) -> list[socket.socket]:
    poller = select.poll()
    for each in sockets:
        poller.register(each, select.POLLIN)
    ready = dict(poller.poll(_TICK_SECONDS * 1000))
    return [each for each in sockets if each.fileno() in ready]


def _tell(lifeline: socket.socket, number: int) -> None:
    with contextlib.suppress(ConnectionError):
        lifeline.sendall(_NUMBER.pack(number))


def _become_worker(
    main: Callable[[socket.socket], None], server: int, connection: int, stdout: int, stderr: int
) -> NoReturn:
    code = 1
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.set_inheritable(connection, False)
        for source, target in ((stdout, 1), (stderr, 2)):
            os.dup2(source, target)
            os.close(source)
        sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
        threading.Thread(target=_end_with, args=(server,), daemon=True).start()
        main(socket.socket(fileno=connection))
        sys.stdout.flush()
        code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


def _end_with(server: int) -> None:
    while os.getppid() == server:
        time.sleep(5 * _TICK_SECONDS)
    os._exit(1)
