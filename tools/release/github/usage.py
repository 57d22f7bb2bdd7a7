"""How many requests a client has made, and how many more GitHub will take."""

import threading
from collections.abc import Mapping


class Usage:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.requests = 0
        self.remaining: int | None = None
        """Of the token's hourly allowance, which other jobs may share. None until an answer states it."""
        self.is_limited = True
        """An Enterprise Server has no rate limits, unless its administrator turns them on."""

    def count(self, headers: Mapping[str, str]) -> None:
        """Take in one answer of the API."""
        remaining = headers.get("x-ratelimit-remaining", "")
        with self._lock:
            self.requests += 1
            self.is_limited = bool(remaining) or "x-github-enterprise-version" not in headers
            if remaining.isdecimal():
                self.remaining = int(remaining)
