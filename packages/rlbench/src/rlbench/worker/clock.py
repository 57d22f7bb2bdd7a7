"""Timing a stretch of calls so that added waiting counts and other people's processes do not."""

import os
import resource
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import perf_counter_ns, process_time_ns, thread_time_ns

_SCHEDSTAT = Path("/proc/thread-self/schedstat")
_THREADED_SHARE = 0.1
__tracebackhide__ = True


class Clock:
    """On one core, a stretch costs its CPU time plus the time that it chose to wait. Otherwise, its wall time."""

    includes_freeing = True
    """Whether a stretch begins by freeing the last result of the one before."""

    def __init__(self) -> None:
        self._pinned = False
        self._cores = os.sched_getaffinity(0) if sys.platform == "linux" else set()
        self._schedstat = None
        with suppress(OSError):
            if _SCHEDSTAT.read_bytes().split() != [b"0"] * 3:
                self._schedstat = os.open(_SCHEDSTAT, os.O_RDONLY)

    def pin(self, core: int | None) -> None:
        if sys.platform == "linux" and self._pinned != (core is not None):
            os.sched_setaffinity(0, self._cores if core is None else {core})
            self._pinned = core is not None

    def close(self) -> None:
        self.pin(None)
        if self._schedstat is not None:
            os.close(self._schedstat)

    def time(self, stretch: Callable[[], None]) -> float:
        self.start()
        stretch()
        return self.stop()

    def start(self) -> None:
        self._synchronize = _cuda_synchronizer()
        if self._synchronize:
            self._synchronize()
        self._queued, self._blocked = self._scheduling()
        self._cpu, self._wall = thread_time_ns(), perf_counter_ns()

    def stop(self) -> float:
        """The seconds since `start`."""
        if self._synchronize:
            # The device keeps working while this thread is off the core, so only the wall clock is true.
            self._synchronize()
            return (perf_counter_ns() - self._wall) / 1e9
        wall, cpu = perf_counter_ns() - self._wall, thread_time_ns() - self._cpu
        if not self._pinned or self._schedstat is None:
            return wall / 1e9
        queued, blocked = self._scheduling()
        # If it never blocked, the rest of the wall time went to other processes or to the hypervisor.
        own = cpu if blocked == self._blocked else max(cpu, wall - (queued - self._queued))
        return min(own, wall) / 1e9

    def findings(self) -> object:
        """What it has learned besides the times, as JSON."""
        return None

    def _scheduling(self) -> tuple[int, int]:
        """How long this thread has queued for a core, and how often it has blocked."""
        if sys.platform != "linux" or self._schedstat is None:
            return 0, 0
        return int(os.pread(self._schedstat, 128, 0).split()[1]), resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw


class Helpers:
    """Notices when other threads or processes do some of the work."""

    def __init__(self) -> None:
        self.worked = self.children_worked = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        # This thread's span encloses the process's, so a pause between two readings never looks like help.
        children, own, everyone = _children_cpu(), thread_time_ns(), process_time_ns()
        yield
        everyone, own = process_time_ns() - everyone, thread_time_ns() - own
        self.children_worked = _children_cpu() != children
        self.worked = self.children_worked or everyone - own > max(_THREADED_SHARE * everyone, 100_000)


def _children_cpu() -> tuple[float, int]:
    """The CPU time of the descendants that have ended, and of those that are alive."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    family, alive = [str(os.getpid())], 0
    for pid in family:
        for thread in _threads(pid):
            with suppress(OSError):
                family += (thread / "children").read_text().split()
                alive += 0 if pid == family[0] else int((thread / "schedstat").read_bytes().split()[0])
    return ended.ru_utime + ended.ru_stime, alive


def _threads(pid: str) -> list[Path]:
    try:
        return list(Path("/proc", pid, "task").iterdir())
    except OSError:
        return []


def _cuda_synchronizer() -> Callable[[], None] | None:
    cuda = sys.modules.get("torch.cuda")
    return cuda.synchronize if cuda is not None and cuda.is_initialized() else None
