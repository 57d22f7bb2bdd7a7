"""A process that imports third-party libraries once, and then forks workers. It never holds a side's code.

It answers its brief with `safe`: how many of the imports can be forked. If that is all of them, it serves orders. Each
is the name of a file that describes a worker, and comes with four descriptors: the worker's channel, its guardian's
standard input, its log, and a pipe for its exit status.
"""

import gc
import importlib
import json
import os
import random
import signal
import socket
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from . import session
from .garbage import postpone_collection
from .guardian import guard
from .libraries import Import

_LONGEST_ORDER = 4096
_padding: list[bytes] = []


class _Watch:
    """An import hook that notices a library asking for one of the project's modules, even if it can do without."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = set(names)
        self.asked = not self._names.isdisjoint([*sys.modules, "sitecustomize"])

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        self.asked |= name in self._names


def serve(brief: dict[str, Any], line: socket.socket) -> None:
    postpone_collection()
    safe, set_by_libraries = _preload(brief["imports"], brief["names"])
    gc.freeze()
    sys.stdout.flush()
    line.send(json.dumps({"safe": safe}).encode())
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        file, descriptors, _, _ = socket.recv_fds(line, _LONGEST_ORDER, 4)
        if not file:
            os._exit(0)
        if os.fork() == 0:
            line.close()
            _guard_worker(json.loads(Path(os.fsdecode(file)).read_bytes()), set_by_libraries, *descriptors)
        for descriptor in descriptors:
            os.close(descriptor)


def _preload(imports: Sequence[Import], names: Sequence[str]) -> tuple[int, dict[str, str]]:
    """Returns how many were imported before forking became unsafe, and the environment variables that they set."""
    watch = _Watch(names)
    sys.meta_path.insert(0, watch)
    set_by_libraries: dict[str, str] = {}
    for count, (name, variables) in enumerate(imports):
        if name in sys.modules:
            continue
        os.environ.update(variables)
        before = dict(os.environ)
        with suppress(ImportError):  # A conftest may have put its folder on the path.
            importlib.import_module(name)
        set_by_libraries.update(os.environ.items() - before.items())
        if watch.asked or _has_threads() or _uses_cuda():
            return count, {}
    sys.meta_path.remove(watch)
    return len(imports), set_by_libraries


def _has_threads() -> bool:
    return len(list(Path("/proc/self/task").iterdir())) > 1


def _uses_cuda() -> bool:
    cuda = sys.modules.get("torch.cuda")
    return cuda is not None and bool(cuda.is_initialized())


def _guard_worker(
    order: dict[str, Any], set_by_libraries: dict[str, str], channel: int, lifeline: int, log: int, status: int
) -> NoReturn:
    def start() -> int:
        pid = os.fork()
        if pid == 0:
            work()
        os.close(channel)
        return pid

    def work() -> NoReturn:
        os.close(status)
        os.setpgid(0, 0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        _join_side(order, set_by_libraries)
        _shuffle_heap()
        session.run(order["brief"], channel)

    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for source, standard in ((lifeline, 0), (log, 1), (log, 2)):
            os.dup2(source, standard)
        os.write(status, bytes([guard(start)]))
    except BaseException:
        traceback.print_exc()
    os._exit(1)


def _join_side(order: dict[str, Any], set_by_libraries: dict[str, str]) -> None:
    """Take the folder, environment and path that a new process would have been started with."""
    os.chdir(order["cwd"])
    os.environ.clear()
    os.environ.update(order["shared"] | set_by_libraries | order["own"])
    first = os.environ["PYTHONPATH"].split(os.pathsep)
    if not getattr(sys.flags, "safe_path", False):
        first.insert(0, order["cwd"])
    sys.path[:] = dict.fromkeys([*(str(Path(entry).absolute()) for entry in first), *sys.path])


def _shuffle_heap() -> None:
    """Forks of one server would otherwise place every object alike, and so repeat one another's luck."""
    rng = random.Random()
    small = [bytes(rng.randrange(1, 480)) for _ in range(rng.randrange(2000, 4000))]
    large = [bytes(rng.randrange(512, 60_000)) for _ in range(rng.randrange(8, 40))]
    _padding.extend(block for block in small + large if rng.random() < 0.5)


if __name__ == "__main__":
    descriptor = int(sys.argv.pop())
    serve(json.loads(Path(sys.argv.pop()).read_bytes()), socket.socket(fileno=descriptor))
