"""Both sides add lines at one place, such as entries in a list, or tests at the end of a file."""

from ..edits import Lines
from ..regions import Region, substance


def both_add(region: Region) -> Lines | None:
    if substance(region.base):
        return None
    if region.base:
        return None
    return region.branch + region.fix
