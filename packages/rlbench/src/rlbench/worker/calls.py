"""Making a stretch of calls to a benchmark's function, and awaiting them if it turns out to be asynchronous."""

import asyncio
import inspect
from collections.abc import Callable, Coroutine, Mapping, Sequence
from itertools import repeat, starmap
from typing import Any

from .clock import Clock

Function = Callable[..., Any]
__tracebackhide__ = True


class NothingTimed(Exception):
    """The calls leave the work to be done later, so their time says nothing of it."""


class Calls:
    def __init__(self, function: Function) -> None:
        self._function = function
        self._loop: asyncio.AbstractEventLoop | None = None
        self._result: object = None

    def time(self, clock: Clock, count: int, args: Sequence[object], kwargs: Mapping[str, object]) -> float:
        function = self._function

        def stretch() -> None:
            self._result = None
            for _ in repeat(None, count - 1):
                function(*args, **kwargs)
            self._result = function(*args, **kwargs)

        if not clock.includes_freeing:
            self._result = None
        if self._loop is None:
            seconds = clock.time(stretch)
            if inspect.iscoroutine(self._result):
                self._result.close()
            elif asyncio.isfuture(self._result) and not self._result.done():
                self._result.cancel()
            else:
                _require_work(self._result)
                return seconds
            self._loop = asyncio.new_event_loop()
        return _run(self._loop, self.time_awaited(clock, count, args, kwargs))

    async def time_awaited(
        self, clock: Clock, count: int, args: Sequence[object], kwargs: Mapping[str, object]
    ) -> float:
        function = self._function
        clock.start()
        for _ in repeat(None, count):
            self._result = await function(*args, **kwargs)
        return clock.stop()

    def finish(self) -> object:
        """The last call's result. It is a coroutine again if it was one, as the test may await it."""
        result, self._result = self._result, None
        if self._loop is None:
            return result
        self._loop.close()
        return asyncio.sleep(0, result)


def _require_work(result: object) -> None:
    unstarted = inspect.isgenerator(result) and inspect.getgeneratorstate(result) == inspect.GEN_CREATED
    if unstarted or inspect.isasyncgen(result) or isinstance(result, (map, filter, starmap)):
        raise NothingTimed(
            "It only creates a generator or the like. Consume that in the timed function, as with list()."
        )


def _run(loop: asyncio.AbstractEventLoop, turn: Coroutine[None, None, float]) -> float:
    """An asynchronous test calls `benchmark` from a loop of its own, which stands still meanwhile."""
    outer = asyncio._get_running_loop()
    asyncio._set_running_loop(None)
    try:
        return loop.run_until_complete(turn)
    finally:
        asyncio._set_running_loop(outer)
