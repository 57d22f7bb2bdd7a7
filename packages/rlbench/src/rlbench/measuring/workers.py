"""The command's end of a worker: starting it, giving it orders, and noticing that it has died or hung."""

import json
import signal
import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from ..errors import BenchError
from ..processes import Guarded
from ..sides.side import Side
from ..text import ending
from ..worker.libraries import Import
from .jobs import Job, own_environment, shared_environment
from .servers import Forked, Server

_SHUTDOWN_SECONDS = 10


@dataclass(frozen=True)
class Problem:
    kind: Literal["skipped", "failed", "hung", "idle"]
    """It is `idle` if its calls leave the work undone."""
    message: str


class Worker:
    def __init__(self, job: Job, side: Side, role: str, hash_seed: int, server: Server | None) -> None:
        self.side, self._timeout = side, job.settings.timeout
        self.benchmarks: dict[str, bool] = {}
        """Each test's id, and whether it is marked `multiprocess`."""
        self.errors: dict[str, str] = {}
        """The files that could not be collected."""
        self.death: Problem | None = None
        self.used_own_code = False
        """Also true once a child process has done some of the work, since its imports cannot be seen."""
        self.imports: list[Import] = []
        """The third-party modules that it has imported."""
        self.forked = server is not None
        self._process: Guarded | Forked
        brief = job.write_brief(side)
        self._socket, theirs = socket.socketpair()
        self._lines = self._socket.makefile("rb")
        with theirs:
            if server:
                self._process = server.fork(side, role, brief, theirs.fileno())
            else:
                env = shared_environment(side.folder.parent, hash_seed)
                env |= own_environment(side, role, env)
                command = [*job.command(side), brief, str(theirs.fileno())]
                self._process = Guarded(command, side.root, env, keep=[theirs.fileno()])

    def await_collection(self) -> None:
        if event := self._receive():
            self.benchmarks, self.errors = event["benchmarks"], event["errors"]

    def absence(self, test_id: str) -> Problem:
        """Why it did not collect this test."""
        for path, message in self.errors.items():
            if path in ("", ".", test_id) or test_id.startswith((f"{path}::", f"{path}/")):
                return Problem("failed", message)
        return self.death or Problem("skipped", "Not collected")

    def order(self, order: str, **details: object) -> dict[str, Any] | None:
        """Returns the event that answers it, or None if the worker is dead."""
        if self.death:
            return None
        event = self._receive(after=json.dumps({"order": order, **details}).encode() + b"\n")
        if event and event["event"] == "finished":
            self.used_own_code |= event["own_code"]
            if event["foreign"]:
                raise BenchError(
                    f"{self.side.origin.label} imported {event['foreign']}, which is not its own copy, so the sides "
                    "cannot be told apart. Name the folder that holds that module with --source."
                )
        return event

    def dismiss(self) -> None:
        """Let it tear its fixtures down and exit."""
        self._lines.close()
        self._socket.close()

    def stop(self, patience: float = 0) -> None:
        self._process.stop(patience)
        self.dismiss()

    def _receive(self, after: bytes = b"") -> dict[str, Any] | None:
        self._socket.settimeout(self._timeout)
        try:
            if after:
                self._socket.sendall(after)
            line = self._lines.readline()
        except TimeoutError:
            self.stop()
            self.death = Problem("hung", f"No answer in {self._timeout:g} s. If it is only slow, raise --timeout.")
            return None
        except ConnectionError:
            line = b""
        if line.endswith(b"\n"):
            event: dict[str, Any] = json.loads(line)
            self.imports += event.get("imports", [])
            return event
        status = self._process.stop(_SHUTDOWN_SECONDS)
        how = signal.strsignal(status - 128) if 128 < status < 128 + signal.NSIG else f"exit status {status}"
        output = self._process.output.replace(f"{self.side.root}/", "")
        self.death = Problem("failed", f"{_last_words(output)}\nThe process ended: {how}")
        return None


@contextmanager
def started(
    job: Job, sides: Sequence[tuple[str, Side]], hash_seed: int = 0, server: Server | None = None
) -> Iterator[list[Worker]]:
    """A fresh worker for each role and side. They start together, and have collected the suite.

    Those that are forked from `server` have its hash seed.
    """
    with ExitStack() as stack:
        workers = []
        for role, side in sides:
            workers.append(Worker(job, side, role, hash_seed, server))
            stack.callback(workers[-1].stop)
        for worker in workers:
            worker.await_collection()
        yield workers
        for worker in workers:
            worker.dismiss()
        for worker in workers:
            worker.stop(_SHUTDOWN_SECONDS)


def _last_words(output: str) -> str:
    """What it printed last; of a crash's traceback, the innermost frames, which come first."""
    _, crashed, frames = output.rpartition("Fatal Python error")
    return ending("\n".join((crashed + frames).splitlines()[:8]) if crashed else output)


def require_benchmarks(worker: Worker, job: Job) -> None:
    if worker.death or (worker.errors and not worker.benchmarks):
        message = worker.death.message if worker.death else next(iter(worker.errors.values()))
        advice = "Check -k and --pytest-arg, and make" if job.keyword or job.settings.pytest_args else "Make"
        raise BenchError(f"pytest cannot collect the suite. {advice} it run under plain pytest.\n{ending(message)}")
    if not worker.benchmarks:
        lacking = f"that matches -k {job.keyword!r} and " if job.keyword else "that "
        raise BenchError(
            f"{job.suite.path} has no test {lacking}uses the `benchmark` fixture or mark. Check --suite and -k."
        )
