"""Writing down what a worker runs and opens, for `--affected`.

Each fact is a JSON line, appended at once, so that the worker's children can add theirs and may then be killed:

    benchmark                 Collection is over, and what follows is the benchmark's
    ran FILE FUNCTION
    timing, timed             The timed calls begin, and end
    opened PATH
    opaque                    Some of the work could not be seen
    python ARGUMENTS          It started another Python, which should say `child` with the same arguments
    child ARGUMENTS, fork     A new Python, or a fork, is being traced too
    children worked           Other processes did some of the timed work
"""

import inspect
import json
import os
import shutil
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from .frames import loading_library, own_file
from .imports import within

IMPORTED = "<module>"
"""Stands for the top level of a file, and the bodies of its classes."""
_STARTS_A_PROGRAM = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn")
_READS = ("open", "os.listdir", "os.scandir")
# These read a function and run something else in its place.
_COMPILERS = ("/torch/_dynamo/output_graph.py", "/torch/jit/_recursive.py")
_VARIABLE = "RLBENCH_TRACE"


class Tracer:
    """`places` hold the code of the side and of the suite."""

    def __init__(self, file: str, places: Sequence[str]) -> None:
        self._file, self._places = file, places
        self._descriptor = os.open(file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        self._seen: dict[int, CodeType] = {}
        self._written: set[tuple[str, ...]] = set()
        threading.settrace(self._call)  # A thread that is already running cannot be traced.

    def include_children(self) -> None:
        os.environ[_VARIABLE] = json.dumps([self._file, self._places])
        os.environ["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).with_name("startup")), os.environ["PYTHONPATH"]])

    def start(self) -> None:
        os.register_at_fork(after_in_child=lambda: self.write("fork"))
        sys.addaudithook(self._audit)
        sys.settrace(self._call)

    def begin_benchmark(self) -> None:
        self._seen.clear()
        self._written.clear()
        self.write("benchmark")
        self.start()

    @contextmanager
    def timing(self) -> Iterator[None]:
        self._written.clear()
        self.write("timing")
        yield
        self.write("timed")

    def end_benchmark(self, children_worked: bool) -> None:
        if sys.gettrace() != self._call:
            self.write("opaque")
        if children_worked:
            self.write("children worked")

    def write(self, *fact: str) -> None:
        if fact not in self._written:
            self._written.add(fact)
            os.write(self._descriptor, f"{json.dumps(fact)}\n".encode())

    def _call(self, frame: FrameType, event: str, argument: object) -> None:
        code = frame.f_code
        if id(code) in self._seen:
            return
        self._seen[id(code)] = code
        if within(code.co_filename, self._places):
            is_function = code.co_flags & inspect.CO_OPTIMIZED
            self.write("ran", code.co_filename, code.co_qualname.partition(".<")[0] if is_function else IMPORTED)
        elif code.co_filename.endswith(_COMPILERS) and not loading_library(frame, self._places):
            self.write("opaque")

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _STARTS_A_PROGRAM and not loading_library(sys._getframe(), self._places):
            if event == "subprocess.Popen" and _is_this_python(arguments[0]):
                self.write("python", *map(os.fsdecode, list(arguments[1])[1:]))
            elif event == "subprocess.Popen" or sys._getframe(1).f_globals["__name__"] != "subprocess":
                self.write("opaque")
        elif event in _READS and (path := own_file(arguments[0], self._places, sys._getframe().f_back)):
            self.write("opened", path)


def trace_child() -> None:
    if _VARIABLE in os.environ:
        tracer = Tracer(*json.loads(os.environ[_VARIABLE]))
        tracer.write("child", *sys.orig_argv[1:])
        tracer.start()


def _is_this_python(program: str | bytes) -> bool:
    found = shutil.which(os.fsdecode(program))
    return found is not None and Path(found).samefile(sys.executable)
