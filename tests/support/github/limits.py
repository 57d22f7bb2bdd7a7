"""GitHub's rate limits. Writes are timed by the client's own clock, which the `clock` fixture replaces."""

import time

from tools.release.github import pacing

from .server import Response


class Limits:
    def __init__(self):
        self.remaining = 10**9
        """Requests left for this hour, for a test to lower. None turns rate limits off, as Enterprise Servers can."""
        self.writes_a_minute = None
        """GitHub allows 80. A test that sets this must run the client in its own process."""
        self.refusals = 0
        self._written_at = []

    @property
    def headers(self):
        if self.remaining is None:
            return {"x-github-enterprise-version": "3.18.0"}
        return {"x-ratelimit-remaining": self.remaining, "x-ratelimit-reset": int(time.time()) + 2400}

    def refusal(self, request):
        """Count the request, or return the answer that turns it away."""
        if self.remaining is None:
            return None
        if self.remaining == 0:
            return self._refuse("API rate limit exceeded")
        if self.writes_a_minute and request.method != "GET":
            now = pacing.time.monotonic()
            if sum(now - then < 60 for then in self._written_at) >= self.writes_a_minute:
                return self._refuse("You have exceeded a secondary rate limit")
            self._written_at.append(now)
        self.remaining -= 1
        return None

    def _refuse(self, message):
        self.refusals += 1
        return Response(403, {"message": message})
