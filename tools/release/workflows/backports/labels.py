"""The labels that ask for a backport, such as `backport release/0.6` or `needs backport to 0.6`."""

import re
from contextlib import suppress

from ...errors import ReleaseError
from ...history.release_branches import own_branch
from ...history.releases import parse_version
from ..hub import Hub

_LABEL = re.compile(r"(?:needs[ -])?backport(?:[ -]to)?(?:: *|[ /]|-(?=v?\d))(?P<name>\S+)", re.IGNORECASE)


def is_backport_label(label: str) -> bool:
    return _LABEL.fullmatch(label) is not None


def branch_of(hub: Hub, label: str) -> str | None:
    """The branch that a label asks for. It may not exist, but a plain word such as `done` is no request."""
    if not (found := _LABEL.fullmatch(label)):
        return None
    name, project = found["name"], hub.project
    guesses = [name, project.settings.general.branch_prefix + name]
    with suppress(ReleaseError):
        guesses.append(own_branch(project, parse_version(name), {}))
    if existing := next(filter(hub.find_branch, dict.fromkeys(guesses)), None):
        return existing
    return name if re.search(r"[\d/]", name) else None
