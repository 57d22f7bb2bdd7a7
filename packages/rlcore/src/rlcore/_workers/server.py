"""The server: the process that starts workers, watches them, and ends them with all that they have started.

Forking the user's process is unsafe once torch has started threads or CUDA, and a fresh interpreter spends seconds on
importing torch. So one clean process imports it and does nothing but fork. Unlike multiprocessing's fork server it
never runs the user's script, which therefore needs no `__main__` guard.

Each worker has a *lifeline*, a socket between its owner and the server. The server writes the worker's pid to it, and
later its exit code. A byte from the owner has the worker killed at once. If the owner dies, the worker first gets some
time to close its object. The server ends with its own parent, or shortly after its last worker.
"""

import contextlib
import math
import os
import select
import signal
import socket
import sys
import time
from dataclasses import dataclass

from . import descendants, main
from .client import GRACE_SECONDS, NUMBER, REQUEST, TICK_SECONDS, boot_command


@dataclass
class _Child:
    lifeline: socket.socket
    #: When it is killed, once it has lost its owner.
    deadline: float = math.inf

    def orphan(self) -> None:
        self.deadline = min(self.deadline, time.monotonic() + GRACE_SECONDS)

    def tell(self, number: int) -> None:
        with contextlib.suppress(OSError):
            self.lifeline.sendall(NUMBER.pack(number))

    def listen(self) -> None:
        """Read what the owner has done, once the lifeline is readable."""
        self.orphan()
        with contextlib.suppress(ConnectionError):
            if self.lifeline.recv(1):
                self.deadline = 0


class Server:
    """`requests` is the far end of `inbox`. Workers get it, to ask this same server for workers of their own."""

    def __init__(self, parent: int, inbox: int, requests: int) -> None:
        self._parent, self._requests = parent, requests
        self._inbox = socket.socket(fileno=inbox)
        self._inbox.set_inheritable(False)
        self._exits, self._exit_signal = socket.socketpair()
        self._exit_signal.setblocking(False)
        self._children: dict[int, _Child] = {}
        self._linger = GRACE_SECONDS

    def run(self) -> None:
        descendants.adopt_orphans()
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(self._exit_signal.fileno())
        last_needed = time.monotonic()
        while self._children or (self._has_parent() and time.monotonic() - last_needed < self._linger):
            ready = self._wait()
            if self._children:
                last_needed = time.monotonic()
            if self._exits.fileno() in ready:
                self._exits.recv(4096)
            for pid, child in list(self._children.items()):
                self._watch(pid, child, child.lifeline.fileno() in ready)
            if self._inbox.fileno() in ready:
                self._start_worker()

    def _has_parent(self) -> bool:
        return os.getppid() == self._parent

    def _wait(self) -> dict[int, int]:
        lifelines = [child.lifeline for child in self._children.values() if child.deadline == math.inf]
        poller = select.poll()
        for each in (self._inbox, self._exits, *lifelines):
            poller.register(each, select.POLLIN)
        return dict(poller.poll(TICK_SECONDS * 1000))

    def _watch(self, pid: int, child: _Child, has_news: bool) -> None:
        if has_news:
            child.listen()
        if not self._has_parent():
            child.orphan()
        if time.monotonic() >= child.deadline:
            descendants.kill_descendants(pid)
            os.kill(pid, signal.SIGKILL)
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            del self._children[pid]
            descendants.kill_group(pid)
            descendants.kill_adopted(self._children)
            child.tell(os.waitstatus_to_exitcode(status))
            child.lifeline.close()

    def _start_worker(self) -> None:
        request, (connection, held, stdout, stderr), _, _ = socket.recv_fds(self._inbox, REQUEST.size, 4)
        self._linger, spawns = REQUEST.unpack(request)
        child = _Child(socket.socket(fileno=held))
        child.lifeline.set_inheritable(False)
        arguments = (os.getpid(), self._requests, connection, stdout, stderr)
        if spawns:
            for descriptor in arguments[1:]:
                os.set_inheritable(descriptor, True)
            pid = os.posix_spawn(sys.executable, boot_command("main", "become_worker", *arguments), os.environ)
        elif (pid := os.fork()) == 0:
            self._leave(child)
            main.become_worker(*arguments)
        for descriptor in (connection, stdout, stderr):
            os.close(descriptor)
        self._children[pid] = child
        child.tell(pid)

    def _leave(self, new: _Child) -> None:
        """In a forked worker, let go of what is the server's."""
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for each in (self._inbox, self._exits, self._exit_signal):
            each.close()
        for child in (new, *self._children.values()):
            child.lifeline.close()


def serve(parent: int, inbox: int, requests: int) -> None:
    Server(parent, inbox, requests).run()
    os._exit(0)
