"""`stack land --wait`: trying again for as long as only unfinished CI is in the way."""

import time
from dataclasses import replace

from ..git import state
from ..stacks.landing.plan import Landing
from ..stacks.remote import RemoteMoved, StackRemote
from ..text import plural
from . import land

_SHORTEST_PAUSE = 30
_PAUSE_PER_PULL = 10
"""An attempt makes about six calls for each pull request, so this keeps to half of GitHub's hourly limit."""
_CI_STARTS_WITHIN = 120
"""Until then, a pull request with no checks is taken to be about to get some."""
_MOST_RACES = 3


def land_when_ready(
    remote: StackRemote, number: int, base: str | None, *, override: str | None, timeout: int
) -> Landing:
    """Only the versions that were there at the start can land. The clone is free for other commands meanwhile."""
    start, races = time.monotonic(), 0
    heads: dict[int, str] | None = None
    while True:
        expects_checks = time.monotonic() - start < _CI_STARTS_WITHIN
        try:
            with state.repo_lock(remote.repo, remote.tell):
                remote.forget()
                landing = land.land(
                    remote, number, base, override=override, heads=heads, expects_checks=expects_checks, dry_run=False
                )
        except RemoteMoved:
            races += 1
            if heads is None or races >= _MOST_RACES:
                raise
            continue
        if not landing.is_pending:
            return landing
        heads = heads or {step.pr: step.head for step in landing.pulls}
        left = timeout - (time.monotonic() - start)
        if left <= 0:
            return replace(landing, notes=(*landing.notes, f"Gave up waiting after {plural(timeout, 'second')}."))
        remote.tell(f"Waiting: {landing.blockers[0].reason}")
        time.sleep(min(left, max(_SHORTEST_PAUSE, _PAUSE_PER_PULL * len(landing.to_land))))
