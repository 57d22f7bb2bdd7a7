"""What `benchmark(...)` and `benchmark.pedantic(...)` do in a worker: make calls when it is this side's turn."""

import gc
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from typing import Any

from .calls import Calls, Function
from .channel import Channel
from .clock import Clock, Helpers
from .garbage import collect_or_hide

Observer = Callable[[], AbstractContextManager[None]]
"""Gives a context that is open during the timed calls."""
__tracebackhide__ = True


class Turns:
    """One benchmark's measurement.

    `fixture` is pytest-benchmark's, whose `stats` a test may read afterwards. A test that is only marked has none.
    """

    def __init__(
        self, channel: Channel, meter: Callable[[], Clock], observers: Sequence[Observer], watch: bool
    ) -> None:
        self._channel, self._meter, self._observers, self._watch = channel, meter, observers, watch
        self._order: dict[str, Any] = {}
        self._stats: Any = None
        self.hid_fixtures = False
        self.helpers = Helpers()
        self.taken = False
        self.findings: object = None

    def plain(self, fixture: Any, function: Function, /, *args: object, **kwargs: object) -> object:
        calls = Calls(function)
        with closing(Clock()) as untimed:
            calls.time(untimed, 1, args, kwargs)
        with self._serving(fixture) as clock:
            while count := self._next_turn(clock):
                self._report(calls.time(clock, count, args, kwargs))
        return calls.finish()

    async def awaited(self, function: Function, /, *args: object, **kwargs: object) -> None:
        """As `plain`, in the event loop that is running."""
        calls = Calls(function)
        await function(*args, **kwargs)
        with self._serving(None) as clock:
            while count := self._next_turn(clock):
                self._report(await calls.time_awaited(clock, count, args, kwargs))

    def pedantic(
        self,
        fixture: Any,
        target: Function,
        args: Sequence[object] = (),
        kwargs: Mapping[str, object] | None = None,
        setup: Function | None = None,
        teardown: Function | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> object:
        """Makes exactly the calls that pytest-benchmark would, since the test's state may allow no others."""
        if rounds < 1 or iterations < 1 or (setup and iterations > 1):
            raise ValueError("`rounds` and `iterations` must be positive, and `setup` allows one iteration only.")
        calls = Calls(target)

        def one_round(clock: Clock, count: int = iterations) -> float:
            made = setup() if setup else None
            if made and (args or kwargs):
                raise TypeError("`setup` returned arguments, so `args` and `kwargs` cannot be given too.")
            positional, named = made or (args, kwargs or {})
            seconds = calls.time(clock, count, positional, named)
            if teardown:
                teardown(*positional, **named)
            return seconds

        with closing(Clock()) as untimed:
            for _ in range(warmup_rounds):
                one_round(untimed)
            with self._serving(fixture, rounds, iterations) as clock:
                while count := self._next_turn(clock):
                    self._report(sum(one_round(clock) for _ in range(count)))
            if iterations > 1:
                one_round(untimed, 1)
        return calls.finish()

    @contextmanager
    def _serving(self, fixture: Any, rounds: int | None = None, iterations: int = 1) -> Iterator[Clock]:
        self.taken = True
        with ExitStack() as stack:
            self.hid_fixtures = collect_or_hide()
            if self.hid_fixtures:
                stack.callback(gc.unfreeze)  # The rest of the test may count on its objects being collected.
            if fixture is not None:
                fixture._add_stats = lambda stats: None
                self._stats = fixture._make_stats(iterations)
                if fixture._disable_gc and gc.isenabled():
                    gc.disable()
                    stack.callback(gc.enable)
            clock = stack.enter_context(closing(self._meter()))
            for observer in self._observers:
                stack.enter_context(observer())
            if self._watch:
                stack.enter_context(self.helpers.watching())
            self._order = self._channel.answer("ready", rounds=rounds, iterations=iterations)
            yield clock
            self.findings = clock.findings()

    def _next_turn(self, clock: Clock) -> int:
        """How many calls or rounds to make. It is 0 when there are no more turns."""
        if self._order["order"] != "time":
            return 0
        clock.pin(self._order["core"])
        return int(self._order["count"])

    def _report(self, seconds: float) -> None:
        if self._stats is not None:
            self._stats.update(seconds / self._order["count"])
        self._order = self._channel.answer("timed", seconds=seconds)
