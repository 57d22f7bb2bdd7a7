"""Collecting in a thread, which the caller can hold between two batches."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_END = object()


class Background:
    """Runs an iterator to its end, or until `stop`. An error is printed at once, and raised again to the caller."""

    def __init__(self, batches: Iterator[object]) -> None:
        self._turn = threading.Condition()
        self._holds, self._is_busy, self._is_stopped = 0, False, False
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._run, args=(batches,), name="rlcore collector", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def is_running(self) -> bool:
        return self._thread.is_alive()

    def is_current(self) -> bool:
        return threading.current_thread() is self._thread

    def _run(self, batches: Iterator[object]) -> None:
        while self._take_turn():
            try:
                if next(batches, _END) is _END:
                    return
            except BaseException as error:
                self._error = error
                raise
            finally:
                with self._turn:
                    self._is_busy = False
                    self._turn.notify_all()

    def _take_turn(self) -> bool:
        with self._turn:
            self._turn.wait_for(lambda: self._is_stopped or not self._holds)
            self._is_busy = not self._is_stopped
            return self._is_busy

    @contextmanager
    def held(self) -> Iterator[None]:
        """Wait for the batch under way, and start no other until the block ends."""
        with self._turn:
            self._holds += 1
        try:
            with self._turn:
                self._turn.wait_for(lambda: not self._is_busy or self.is_current())
            self.raise_error()
            yield
        finally:
            with self._turn:
                self._holds -= 1
                self._turn.notify_all()

    def stop(self, timeout: float | None) -> None:
        """Start no other batch, and wait so long for the one under way."""
        with self._turn:
            self._is_stopped = True
            self._turn.notify_all()
        if not self.is_current():
            self._thread.join(timeout)

    def raise_error(self) -> None:
        if self._error is not None:
            raise RuntimeError(f"Collecting in the background failed: {self._error!r}") from self._error
