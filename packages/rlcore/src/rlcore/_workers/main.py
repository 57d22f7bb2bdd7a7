"""What runs inside a worker: take on the parent's settings, build one object, and answer calls on it."""

import contextlib
import os
import pickle
import random
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import cloudpickle  # type: ignore[import-untyped]
import gymnasium
import numpy as np
import torch

from . import client, descendants
from .channel import Channel, Packet, pack


@dataclass(frozen=True)
class ProcessSettings:
    """What a script may have changed in its own process, and expects its workers to share."""

    path: list[str]
    arguments: list[str]
    folder: str
    environment: dict[str, str]
    dtype: torch.dtype
    gym_envs: dict[str, bytes]

    @classmethod
    def here(cls) -> "ProcessSettings":
        gym_envs = {}
        for name, spec in gymnasium.registry.items():
            if not str(spec.entry_point).startswith(("gymnasium.", "ale_py.")):
                with contextlib.suppress(Exception):  # An env that no worker uses must not stop them all.
                    gym_envs[name] = cloudpickle.dumps(spec)
        return cls(sys.path, sys.argv, os.getcwd(), dict(os.environ), torch.get_default_dtype(), gym_envs)  # noqa: PTH109

    def adopt(self) -> None:
        sys.path[:], sys.argv[:] = self.path, self.arguments
        os.chdir(self.folder)
        os.environ.clear()
        os.environ.update(self.environment)
        torch.set_default_dtype(self.dtype)
        for name, spec in self.gym_envs.items():
            with contextlib.suppress(Exception):
                gymnasium.registry.setdefault(name, pickle.loads(spec))


@dataclass(frozen=True)
class Failure:
    """An exception, in a form that reaches the parent even if the exception itself cannot be pickled."""

    summary: str
    trace: str
    pickled: bytes

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        try:
            pickled = cloudpickle.dumps(error)
        except Exception:
            pickled = b""
        return cls(f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error)), pickled)

    def cause(self) -> BaseException:
        error: BaseException
        try:
            error = pickle.loads(self.pickled)
        except Exception:
            error = RuntimeError(self.summary)
        error.add_note(f"\nIn the worker:\n{self.trace}")
        return error


def become_worker(server: int, requests: int, connection: int, stdout: int, stderr: int) -> NoReturn:
    """The whole life of a worker. `server` is a pid, and the others are file descriptors."""
    code = 1
    try:
        os.setpgid(0, 0)
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # Outside the terminal's own group, printing could stop it.
        descendants.adopt_orphans()
        client.use_server(requests)
        os.set_inheritable(connection, False)
        for source, target in ((stdout, 1), (stderr, 2)):
            os.dup2(source, target)
            os.close(source)
        sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
        threading.Thread(target=_end_with, args=(server,), daemon=True).start()
        _answer(socket.socket(fileno=connection))
        sys.stdout.flush()
        code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        try:
            descendants.kill_descendants(os.getpid())
        finally:
            os._exit(code)


def _end_with(server: int) -> None:
    while os.getppid() == server:
        time.sleep(5 * client.TICK_SECONDS)
    descendants.kill_descendants(os.getpid())
    descendants.kill_group(os.getpid())


def _answer(connection: socket.socket) -> None:
    """Answer each message until the parent hangs up, then call the object's `close`, if it has one."""
    torch.set_num_threads(1)
    # Forked workers would otherwise all draw the same numbers.
    random.seed()
    np.random.seed()
    torch.seed()
    channel = Channel(connection)
    target = None

    def build() -> None:
        nonlocal target
        target = channel.take()()

    def call() -> Any:
        method, args = channel.take()
        return getattr(target, method)(*args) if isinstance(method, str) else method(target, *args)

    with contextlib.suppress(EOFError, ConnectionError):
        _wait(channel)
        channel.take().adopt()
        action: Callable[[], Any] = build
        while True:
            _wait(channel)
            channel.write(_outcome(action))
            action = call
    if target is not None and hasattr(target, "close"):
        target.close()


def _wait(channel: Channel) -> None:
    while not channel.has_message():
        channel.fill()


_NOTHING = pack(None)


def _outcome(action: Callable[[], Any]) -> Packet:
    try:
        result = action()
        return _NOTHING if result is None else pack(result)
    except BaseException as error:
        return pack(Failure.of(error))
