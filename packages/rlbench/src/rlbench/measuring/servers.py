"""The command's end of a fork server, and of a worker that it has forked."""

import json
import os
import random
import select
import socket
import tempfile
from collections.abc import Sequence
from contextlib import suppress

from ..processes import Guarded, close_log
from ..sides.side import Side
from ..worker.libraries import Import
from .jobs import PACKAGE, Job, own_environment, shared_environment

_LONGEST_ANSWER = 100


class Forked:
    """A worker and its descendants, which all end with it or with us. It is used as a `Guarded` is."""

    def __init__(self, line: socket.socket, order_file: str, channel: int) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        their_lifeline, self._lifeline = os.pipe()
        self._ending, their_ending = os.pipe()
        with suppress(ConnectionError):  # The worker's channel then closes, which is a death like any other.
            socket.send_fds(
                line, [os.fsencode(order_file)], [channel, their_lifeline, self._log.fileno(), their_ending]
            )
        os.close(their_lifeline)
        os.close(their_ending)
        self._status = 1
        self.output = ""

    def stop(self, patience: float = 0) -> int:
        if self._log.closed:
            return self._status
        try:
            select.select([self._ending], [], [], patience)
        finally:
            self.output = close_log(self._log)
            os.close(self._lifeline)
            with os.fdopen(self._ending, "rb") as ending:
                self._status = int.from_bytes(ending.read(1) or b"\1")
        return self._status


class Server:
    """It starts importing at once. All of its workers have its hash seed."""

    def __init__(self, job: Job, side: Side, imports: Sequence[Import]) -> None:
        self.imports, self._timeout = list(imports), job.settings.timeout
        scratch = side.folder.parent
        self._environment = shared_environment(scratch, hash_seed=random.randrange(1, 2**32))
        self._safe: int | None = None
        self._line, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs, tempfile.NamedTemporaryFile("w", dir=scratch, delete=False) as brief:
            json.dump({"imports": self.imports, "names": sorted({*job.modules, *side.modules()})}, brief)
            brief.flush()
            command = [side.python, "-m", f"{PACKAGE}.server", brief.name, str(theirs.fileno())]
            self._process = Guarded(command, scratch / "tools", self._environment, keep=[theirs.fileno()])

    def has_loaded(self) -> bool:
        readable, _, _ = select.select([self._line], [], [], 0)
        return self._safe is not None or bool(readable)

    def await_imports(self) -> int:
        """How many of them are safe to fork. It can serve only if they all are. None are, if it died or hung."""
        if self._safe is None:
            self._line.settimeout(self._timeout)
            try:
                self._safe = json.loads(self._line.recv(_LONGEST_ANSWER))["safe"]
            except (OSError, ValueError):
                self._safe = 0
        return self._safe

    def fork(self, side: Side, role: str, brief: str, channel: int) -> Forked:
        own = own_environment(side, role, self._environment)
        order = side.folder / "fork.json"
        order.write_text(json.dumps({"brief": brief, "cwd": str(side.root), "shared": self._environment, "own": own}))
        return Forked(self._line, str(order), channel)

    def stop(self) -> None:
        self._line.close()
        self._process.stop()
