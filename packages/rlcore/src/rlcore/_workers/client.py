"""Asking the server for a worker, and starting the server if there is none."""

import atexit
import contextlib
import os
import select
import socket
import struct
import subprocess
import sys
import threading

NUMBER = struct.Struct("!i")
#: How long the server is to wait for another request once it has no worker, and whether to spawn instead of forking.
REQUEST = struct.Struct("!d?")
GRACE_SECONDS = 2.0
TICK_SECONDS = 0.1

_LINGER_SECONDS = 2.0
#: macOS's own libraries are not safe in a forked process, so there each worker is a new interpreter, as in CPython.
_SPAWNS = sys.platform == "darwin"
_lock = threading.Lock()
_requests: socket.socket | None = None


def boot_command(module: str, function: str, *numbers: int) -> list[str]:
    """A new interpreter that ignores Ctrl-C, has this one's `sys.path`, and calls a function of this package."""
    code = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); sys.path[:] = sys.argv[1:]; "
        f"import rlcore.envs; from {__package__}.{module} import {function}; {function}(*{numbers})"
    )
    return [sys.executable, "-c", code, *map(str, sys.path)]


def start_worker() -> tuple[int, socket.socket, socket.socket]:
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


def use_server(requests: int) -> None:
    """In a worker, ask the server that started it for any workers of its own."""
    global _requests
    _requests = socket.socket(fileno=requests)
    _requests.set_inheritable(False)


def read_number(lifeline: socket.socket) -> int | None:
    """Wait for the server's next word on a worker; None if the server has gone."""
    with contextlib.suppress(ConnectionError):
        if data := lifeline.recv(NUMBER.size, socket.MSG_WAITALL):
            return int(NUMBER.unpack(data)[0])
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
            socket.send_fds(requests, [REQUEST.pack(_LINGER_SECONDS, _SPAWNS)], descriptors)
            # macOS may lose a socket that is closed on its way, so wait until the server has answered, or has gone.
            poller = select.poll()
            poller.register(lifeline, select.POLLIN)
            poller.register(requests, select.POLLIN)
            if lifeline.fileno() not in dict(poller.poll()):
                raise ConnectionError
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
            boot_command("server", "serve", os.getpid(), *descriptors),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=descriptors,
            process_group=0,  # A signal to the script's whole group must leave it alive, to clean up.
            # Asking whether CUDA is available must not initialise it, or no forked worker could use it.
            env={**os.environ, "PYTORCH_NVML_BASED_CUDA_CHECK": "1"},
        )
    threading.Thread(target=process.wait, name="rlcore-reaper", daemon=True).start()
    atexit.register(ours.close)
    return ours
