"""The parent's side: a group of worker processes, and calls to them."""

import contextlib
import math
import os
import select
import signal
import socket
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NoReturn

from .channel import Channel, Packet, pack
from .client import GRACE_SECONDS, read_number, start_worker
from .main import Failure, ProcessSettings

Method = str | Callable[..., Any]

_TIMEOUT_VARIABLE = "BATCHED_PIPE_TIMEOUT"
_DEFAULT_TIMEOUT = "10000"
#: `poll` cannot wait for much longer than three weeks at once.
_LONGEST_POLL_SECONDS = 3600


class WorkerError(RuntimeError):
    """A worker raised, and its exception is the `__cause__`; or it died, or hung."""


def answer_timeout() -> float:
    """The seconds that a worker may take over one call. The variable and its default are TorchRL's."""
    text = os.environ.get(_TIMEOUT_VARIABLE) or _DEFAULT_TIMEOUT
    with contextlib.suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise ValueError(f"{_TIMEOUT_VARIABLE} is {text!r}. Give a number of seconds above 0, or inf for no limit.")


def timed_out(name: str, seconds: float) -> WorkerError:
    return WorkerError(
        f"{name} did not answer within {seconds:g} seconds, so all the workers were ended. "
        f"If it needs longer, set the environment variable {_TIMEOUT_VARIABLE} to more seconds."
    )


class Worker:
    """One process of a `Workers`. `pending` counts the calls whose replies have not been received."""

    def __init__(self, name: str, group: list["Worker"], timeout: float) -> None:
        self.name, self.timeout = name, timeout
        #: When a pending call counts as hung. Whatever the worker sends puts it off.
        self.deadline = math.inf
        self.pid, self.connection, self.lifeline = start_worker()
        self.pending = 0
        self.closed = False
        self.connection.setblocking(False)
        self._channel = Channel(self.connection)
        self.group = group
        self._owner = os.getpid()

    def send(self, method: Method, *args: object) -> None:
        """Start a call."""
        self.send_packet(pack((method, args)))

    def receive(self) -> Any:
        """Wait for the result of the oldest pending call."""
        _wait([self], None)
        self.pending -= 1
        reply = self._channel.take()
        if type(reply) is Failure:
            _close(self.group, GRACE_SECONDS)
            raise WorkerError(f"{self.name} raised {reply.summary}") from reply.cause()
        return reply

    def send_packet(self, packet: Packet, replies: int = 1) -> None:
        self.require_open()
        if not self.pending:
            self.deadline = time.monotonic() + self.timeout
        self.pending += replies
        try:
            sent = self._channel.write(packet)
            while not sent:
                # The worker may itself be stuck on sending a long reply, so keep reading.
                _poll([self], math.inf, select.POLLIN | select.POLLOUT)
                sent = self._channel.flush()
        except ConnectionError:
            self._report_death()

    def has_reply(self) -> bool:
        return self._channel.has_message()

    def handle(self, happened: dict[int, int]) -> None:
        """Buffer what the worker sent, given a poll's events by descriptor. Raises if the process has died."""
        if self.lifeline.fileno() in happened:
            self._report_death()
        if happened.get(self.connection.fileno(), 0) & ~select.POLLOUT:
            try:
                self._channel.fill()
            except (EOFError, ConnectionError):
                self._report_death()
            self.deadline = time.monotonic() + self.timeout

    def is_awaited(self) -> bool:
        return self.pending > 0 and not self.has_reply()

    def report_hang(self) -> NoReturn:
        self.end(0)
        _close(self.group, GRACE_SECONDS)
        raise timed_out(f"{self.name} (pid {self.pid})", self.timeout)

    def is_ours_to_close(self) -> bool:
        """A forked copy of the parent shares its sockets, and must leave the parent's workers alone."""
        return not self.closed and self._owner == os.getpid()

    def hang_up(self) -> None:
        """Tell the worker to close its object and exit."""
        with contextlib.suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)

    def require_open(self) -> None:
        if self.closed:
            raise WorkerError(f"{self.name} has been shut down. Create a new one.")

    def _report_death(self) -> NoReturn:
        code = self.end(GRACE_SECONDS / 2)
        _close(self.group, GRACE_SECONDS)
        if code is None:
            how = "was lost with the process that started it"
        elif code < 0:
            how = f"was killed by signal {-code} ({signal.strsignal(-code)})"
        else:
            how = f"exited with code {code}"
        raise WorkerError(
            f"{self.name} (pid {self.pid}) {how}. Check that it did not crash or run out of memory, and start again."
        ) from None

    def end(self, timeout: float) -> int | None:
        """Wait for the process to end, kill it if it does not, and return its exit code."""
        self.closed = True
        self._channel.close()
        with self.lifeline as lifeline:
            poller = select.poll()
            poller.register(lifeline, select.POLLIN)
            if not poller.poll(max(timeout, 0) * 1000):
                with contextlib.suppress(ConnectionError):
                    lifeline.send(b"k")
            return read_number(lifeline)


class Workers:
    """One process for each factory, closed at the latest when this object is collected or Python exits."""

    def __init__(self, factories: Iterable[Callable[[], object]], name: str = "Worker") -> None:
        try:
            packets = [pack(factory, keep_views=True) for factory in factories]
        except Exception as error:
            raise TypeError(
                f"What a worker process needs cannot be pickled: {error}. "
                "Create such objects inside the function that the worker calls, not outside it."
            ) from error
        timeout = answer_timeout()
        self._workers: list[Worker] = []
        weakref.finalize(self, _close, self._workers, GRACE_SECONDS)
        settings = pack(ProcessSettings.here())
        try:
            for index, packet in enumerate(packets):
                worker = Worker(f"{name} {index}", self._workers, timeout)
                self._workers.append(worker)
                worker.send_packet(settings, replies=0)
                worker.send_packet(packet)
            self.gather()
        except BaseException:
            self.close()
            raise

    def __len__(self) -> int:
        return len(self._workers)

    def __getitem__(self, index: int) -> Worker:
        return self._workers[index]

    def __iter__(self) -> Iterator[Worker]:
        return iter(self._workers)

    @property
    def closed(self) -> bool:
        return all(worker.closed for worker in self._workers)

    def call(self, method: Method, *args: object) -> list[Any]:
        """Make the same call on every worker at once, and `gather`."""
        packet = pack((method, args))
        for worker in self._workers:
            worker.send_packet(packet)
        return self.gather()

    def call_each(self, method: Method, args: Sequence[Sequence[object]]) -> list[Any]:
        """As `call`, with one tuple of arguments for each worker."""
        for worker, own in zip(self._workers, args, strict=True):
            worker.send(method, *own)
        return self.gather()

    def gather(self) -> list[Any]:
        """Wait for every pending call. Returns the last result of each worker, or None if it had none pending."""
        results = dict.fromkeys(self._workers)
        while any(worker.pending for worker in self._workers):
            for worker in self.ready():
                results[worker] = worker.receive()
        return list(results.values())

    def ready(self, timeout: float | None = None) -> list[Worker]:
        """The workers whose `receive` would not wait, as soon as there is one; none after `timeout` seconds."""
        return _wait(self._workers, timeout)

    def close(self, timeout: float | None = None) -> None:
        """Let each worker finish its call and close its object; kill those that take over `timeout` seconds."""
        _close(self._workers, GRACE_SECONDS if timeout is None else timeout)


def _wait(workers: list[Worker], timeout: float | None) -> list[Worker]:
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    for worker in workers:
        worker.require_open()
    while not (ready := [worker for worker in workers if worker.has_reply()]):
        if not _poll(workers, deadline) and time.monotonic() >= deadline:
            break
    return ready


def _poll(workers: list[Worker], deadline: float, events: int = select.POLLIN) -> bool:
    """Wait for any of `workers` and buffer what they sent. Raises if one hangs, or if any of their group has died."""
    group, now = workers[0].group, time.monotonic()
    poller = select.poll()
    for worker in group:
        poller.register(worker.lifeline, select.POLLIN)
    for worker in workers:
        poller.register(worker.connection, events)
        if worker.deadline < deadline and worker.is_awaited():
            deadline = worker.deadline
    happened = dict(poller.poll(min(max(deadline - now, 0), _LONGEST_POLL_SECONDS) * 1000))
    for worker in group:
        worker.handle(happened)
    for worker in workers:
        if worker.deadline < now and worker.is_awaited():
            worker.report_hang()
    return bool(happened)


def _close(workers: list[Worker], timeout: float) -> None:
    running = [worker for worker in workers if worker.is_ours_to_close()]
    for worker in running:
        worker.hang_up()
    deadline = time.monotonic() + timeout
    for worker in running:
        worker.end(deadline - time.monotonic())
