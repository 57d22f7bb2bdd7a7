"""What can go wrong with a request. Each fault takes the server, and returns what to answer in the route's place."""

import re
import time
from dataclasses import dataclass

from .server import Response


def answer(response):
    return lambda server: response


def status(code, message="Injected fault", headers=None):
    return answer(Response(code, {"message": message}, headers or {}))


def primary_limit(reset_in=1, code=403):
    def fault(server):
        headers = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + reset_in}
        return Response(code, {"message": "API rate limit exceeded"}, headers)

    return fault


def secondary_limit(retry_after=None, code=403):
    headers = {} if retry_after is None else {"retry-after": retry_after}
    return status(code, "You have exceeded a secondary rate limit", {"x-ratelimit-remaining": 4000, **headers})


def drop():
    """Close the connection without a word."""
    return answer(None)


def hang(reached=None):
    """Say nothing until the test ends. `reached` is an Event to set, for a test that kills the client there."""

    def fault(server):
        if reached is not None:
            reached.set()
        server.stopping.wait()

    return fault


@dataclass
class Injection:
    fault: object
    on: str
    nth: int
    times: float
    after: bool
    seen: int = 0
    fired: int = 0

    def counts(self, request):
        """Count the request if it matches, and say whether it is one of those to fail."""
        if not re.search(self.on, str(request)):
            return False
        self.seen += 1
        return self.nth <= self.seen < self.nth + self.times


class Sweep:
    """Goes down at the first call that it has not yet gone down at, and stays so until `recover`.

    A read is known by its path, and a write also by how many like it came before. With `after`, only writes count, and
    the one at which it goes down takes effect.
    """

    def __init__(self, fault, after=False):
        self.fault, self._writes_only = fault, after
        self.failed, self.fired = [], 0
        self.recover()

    def recover(self):
        self.is_down, self.after, self._seen = False, False, []

    def counts(self, request):
        self.after = False
        is_read = request.method == "GET"
        key = str(request), 0 if is_read else self._seen.count(str(request))
        self._seen.append(str(request))
        if not (self.is_down or key in self.failed or (is_read and self._writes_only)):
            self.failed.append(key)
            self.is_down, self.after = True, self._writes_only
        return self.is_down
