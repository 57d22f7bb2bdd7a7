"""Clocks that measure something besides time: instructions, peak memory, or where the time goes."""

import ctypes
import dis
import inspect
import os
import re
import sys
import tracemalloc
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean, median
from time import perf_counter_ns
from types import FrameType
from typing import Any

from .clock import Clock

DUMP_FUNCTION = "ctermid"
"""A function of the C library that nothing else calls. Callgrind is told to write its counts at each call."""
DUMP_FILE = "callgrind"
_MOST_STRETCHES = 2000
_NOBODY = "", ""
_YIELD = dis.opmap["YIELD_VALUE"]
__tracebackhide__ = True


def meter(name: str, folder: str) -> Callable[[], Clock]:
    meters: dict[str, Callable[[], Clock]] = {
        "time": Clock,
        "instructions": partial(InstructionCounter, folder),
        "memory": MemoryGauge,
        "profile": partial(Profiler, folder),
    }
    return meters[name]


class InstructionCounter(Clock):
    """Under Callgrind, it reports each instruction as a nanosecond."""

    def __init__(self, folder: str) -> None:
        super().__init__()
        self._folder = Path(folder)

    def start(self) -> None:
        os.ctermid()

    def stop(self) -> float:
        os.ctermid()
        dumps = list(self._folder.glob(f"{DUMP_FILE}.{os.getpid()}.*"))
        newest = max(dumps, key=lambda dump: int(dump.suffix[1:]))
        with newest.open("rb") as lines:
            summary = next(line for line in lines if line.startswith(b"summary:"))
        for dump in dumps:
            dump.unlink()
        return int(summary.split()[1]) / 1e9


class MemoryGauge(Clock):
    """The most that a stretch adds, both to what Python has allocated and to the resident pages.

    The first is exact, but misses what libraries such as torch allocate for themselves. The second is coarse.
    """

    includes_freeing = False

    def __init__(self) -> None:
        super().__init__()
        self._peaks = {"allocated": 0, "resident": 0}
        self._trim = getattr(ctypes.CDLL(None), "malloc_trim", None)

    def start(self) -> None:
        if self._trim:
            self._trim(0)  # Freed pages that stayed resident would be used again unseen.
        Path("/proc/self/clear_refs").write_text("5")
        self._resident = _peak_resident_bytes()
        tracemalloc.start()
        super().start()

    def stop(self) -> float:
        seconds = super().stop()
        _, allocated = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        self._peaks["allocated"] = max(self._peaks["allocated"], allocated)
        self._peaks["resident"] = max(self._peaks["resident"], _peak_resident_bytes() - self._resident)
        return seconds

    def findings(self) -> object:
        return self._peaks


def _peak_resident_bytes() -> int:
    (kibibytes,) = re.findall(rb"VmHWM:\s*(\d+)", Path("/proc/self/status").read_bytes())
    return 1024 * int(kibibytes)


class Profiler(Clock):
    """Charges each moment to the innermost of the side's own functions. So a library's time goes to its caller."""

    def __init__(self, folder: str) -> None:
        super().__init__()
        self._prefix = folder + os.sep
        self._stretches: list[Counter[tuple[str, str]]] = []
        self._lines: dict[tuple[str, str], int] = {}

    def start(self) -> None:
        self._spent: Counter[tuple[str, str]] = Counter()
        self._stack = [_NOBODY]
        super().start()
        self._since = perf_counter_ns()
        sys.settrace(self._enter)

    def stop(self) -> float:
        sys.settrace(None)
        seconds = super().stop()
        if len(self._stretches) < _MOST_STRETCHES:
            self._stretches.append(self._spent)
        return seconds

    def close(self) -> None:
        sys.settrace(None)
        super().close()

    def findings(self) -> object:
        """For each function, its nanoseconds in the median stretch and in the mean one."""
        found = []
        for (file, name), line in self._lines.items():
            times = [stretch[file, name] for stretch in self._stretches]
            found.append({"file": file, "name": name, "line": line, "typical": median(times), "total": fmean(times)})
        return found

    def _enter(self, frame: FrameType, event: str, argument: object) -> Any:
        code = frame.f_code
        if not code.co_filename.startswith(self._prefix):
            return None
        self._spent[self._stack[-1]] += perf_counter_ns() - self._since
        self._stack[0] = _NOBODY
        # Comprehensions and lambdas count as the function that they are in.
        name = re.sub(r"(\.<locals>\.<\w+>)+$", "", getattr(code, "co_qualname", code.co_name))
        self._stack.append((code.co_filename, name))
        self._lines.setdefault(self._stack[-1], code.co_firstlineno)
        frame.f_trace_lines = False
        self._since = perf_counter_ns()
        return self._leave

    def _leave(self, frame: FrameType, event: str, argument: object) -> Any:
        if event == "return":
            function = self._stack.pop()
            self._spent[function] += perf_counter_ns() - self._since
            code = frame.f_code
            awaits = code.co_flags & inspect.CO_COROUTINE and code.co_code[frame.f_lasti] == _YIELD
            if awaits and self._stack[0] == _NOBODY:
                self._stack[0] = function  # The event loop's time goes to the innermost coroutine that waits.
            self._since = perf_counter_ns()
        return self._leave
