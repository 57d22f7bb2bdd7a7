"""When to try again, and for how long to keep trying."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from .errors import RateLimited

ATTEMPTS = 4
LONGEST_WAIT = 300
"""The most seconds that one call waits for rate limits, in all."""
WRITES_A_MINUTE = 80
"""GitHub's limit on requests that make content. Its answers do not say how near to it a client is."""

_WORTH_TELLING = 3
_log = logging.getLogger(__name__)


class Pacer:
    """A pause that all threads share, since GitHub bans clients that keep calling while they are limited."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._resume_at = 0.0

    def wait(self) -> None:
        while (left := self._resume_at - time.monotonic()) > 0:
            time.sleep(left)

    def hold(self, seconds: float) -> None:
        with self._lock:
            now = time.monotonic()
            if self._resume_at <= now:
                _log.warning("GitHub asks for a pause. Waiting %d s.", math.ceil(seconds))
            self._resume_at = max(self._resume_at, now + seconds)


class WritePacer:
    """Lets writes go at once, until one more would be too many for the last minute."""

    def __init__(self) -> None:
        self._ended_at: deque[float] = deque(maxlen=WRITES_A_MINUTE)
        self._writes = 0

    def wait(self) -> None:
        if len(self._ended_at) < WRITES_A_MINUTE:
            return
        oldest_expires_in = self._ended_at[0] + 61 - time.monotonic()
        if oldest_expires_in >= _WORTH_TELLING:
            message = "Made %d writes so far. GitHub allows %d a minute, so the next waits %d s."
            _log.warning(message, self._writes, WRITES_A_MINUTE, oldest_expires_in)
        if oldest_expires_in > 0:
            time.sleep(oldest_expires_in)

    def count(self) -> None:
        self._writes += 1
        self._ended_at.append(time.monotonic())


def back_off(attempt: int) -> None:
    """Wait after the `attempt`th failure in a row, counting from 1."""
    time.sleep(0.25 * 2**attempt)


def requested_wait(status: int, headers: Mapping[str, str], message: str, attempt: int) -> float | None:
    """The seconds for which a refusal asks us to stay away, or None if it is not about a limit."""
    if status not in (403, 429) and status < 500:
        return None
    now = _timestamp(headers.get("date", "")) or time.time()
    after = headers.get("retry-after", "")
    if after.isdecimal():
        return int(after)
    if until := _timestamp(after):
        return max(until - now, 0)
    if status >= 500:
        return None
    exhausted, reset = headers.get("x-ratelimit-remaining") == "0", headers.get("x-ratelimit-reset", "")
    if exhausted and reset.isdecimal():
        return max(int(reset) - now, 0) + 1
    if exhausted or status == 429 or "rate limit" in message.lower() or "abuse" in message.lower():
        return 30.0 * (1 << attempt)
    return None


def give_up(host: str, seconds: float, advice: str) -> RateLimited:
    minutes = max(math.ceil(seconds / 60), 1)
    return RateLimited(f"The rate limit of {host} is used up. Run the command again in {minutes} min. {advice}".strip())


def _timestamp(http_date: str) -> float | None:
    try:
        return parsedate_to_datetime(http_date).timestamp()
    except ValueError:
        return None
