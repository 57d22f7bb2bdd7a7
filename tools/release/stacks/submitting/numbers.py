"""Numbers for new slots. ghstack reuses a number once its branches are gone; here a number is used only once."""

from bisect import bisect_left
from functools import cache
from itertools import count

from ...github import pulls
from .. import slots
from ..remote import StackRemote


def unused(remote: StackRemote, wanted: int) -> list[str]:
    """Names for new slots, above the user's branches, that no pull request has ever had."""
    if not wanted:
        return []

    @cache
    def is_free(number: int) -> bool:
        return pulls.find(remote.github, f"gh/{remote.user}/{number}/head", "all") is None

    branches = filter(None, map(slots.BRANCH.fullmatch, remote.branches))
    highest = max((int(found["number"]) for found in branches if found["user"] == remote.user), default=0)
    # Thousands may have landed, so stride past them, and then come back to where they end.
    reach = next(1 << power for power in count() if is_free(highest + (1 << power)))
    start = bisect_left(range(highest + reach), True, lo=highest + reach // 2 + 1, key=is_free)
    free: list[int] = []
    while missing := wanted - len(free):
        tried = range(start, start := start + missing)
        free += [number for number, ok in zip(tried, remote.github.concurrently(is_free, tried), strict=True) if ok]
    return [f"gh/{remote.user}/{number}" for number in free]
