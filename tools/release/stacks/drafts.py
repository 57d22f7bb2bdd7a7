"""`stack ready`: marking draft pull requests as ready for review, or the other way round."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import Refusal
from ..github import pulls
from . import local
from .remote import StackRemote


@dataclass(frozen=True)
class Marked:
    pr: int
    title: str
    url: str


@dataclass(frozen=True)
class Marking:
    draft: bool
    """What they become."""
    changed: tuple[Marked, ...]


def plan(remote: StackRemote, numbers: Sequence[int], base: str | None, *, draft: bool) -> Marking:
    """With no `numbers`, for the open pull requests of the stack at HEAD."""
    remote.github.require_token()
    if numbers:
        remote.read_pulls(numbers)
        chosen = [remote.pulls[number] for number in dict.fromkeys(numbers)]
    else:
        entries = local.read(remote, base).entries
        chosen = [entry.pull for entry in entries if entry.pull and entry.pull.state == "open"]
    if not chosen:
        raise Refusal("No commit here has an open pull request. Run `stack submit`, or name one.")
    for pull in chosen:
        if pull.state != "open":
            raise Refusal(f"#{pull.number} is {'merged' if pull.merged else 'closed'}. Name only open pull requests.")
    changed = [pull for pull in chosen if pull.draft != draft]
    return Marking(
        draft, tuple(Marked(pull.number, pull.title, remote.forge.pull_url(pull.number)) for pull in changed)
    )


def apply(remote: StackRemote, marking: Marking) -> None:
    for each in marking.changed:
        pulls.set_draft(remote.github, remote.pulls[each.pr], marking.draft)
