"""The part of a submit that only GitHub holds: reviewers, labels, titles and descriptions.

Each write is made only where something differs.
"""

from collections.abc import Mapping, Sequence

from ...git.objects import Commit
from ...github import pulls, reviews
from ...github.errors import GitHubError
from ...github.pulls import Changes, Pull
from ...text import comma_separated
from .. import descriptions
from ..remote import StackRemote
from . import neighbours
from .neighbours import Neighbour
from .reading import Request


def update(remote: StackRemote, opened: Mapping[Commit, Pull], around: Sequence[Neighbour], request: Request) -> None:
    stack = neighbours.listing([pull.number for pull in opened.values()], around)
    refused: set[str] = set()
    for commit, pull in opened.items():
        # The description comes last, so that a pull request counts as new until it has had everything else.
        defaults = remote.rc if descriptions.is_unfilled(pull.body) else {}
        reviewers = [
            name.removeprefix("@") for name in comma_separated(request.reviewers or [defaults.get("reviewer", "")])
        ]
        refused |= _ask(remote, pull, [name for name in reviewers if name not in refused])
        _label(remote, pull, comma_separated(request.labels or [defaults.get("label", "")]))
        if changes := _changes(remote, commit, pull, stack, request.update_fields):
            pulls.edit(remote.github, pull.number, **changes)


def _changes(remote: StackRemote, commit: Commit, pull: Pull, stack: Sequence[int], update_fields: bool) -> Changes:
    changes, body = Changes(), pull.body or ""
    if update_fields:
        if (title := descriptions.title(commit)) != pull.title:
            changes["title"] = title
        if (text := descriptions.text(commit, remote.forge)) != descriptions.text_of(body):
            body = descriptions.unfilled(text)
    if (body := descriptions.with_list(body, stack, pull.number)) != pull.body:
        changes["body"] = body
    return changes


def _ask(remote: StackRemote, pull: Pull, names: Sequence[str]) -> set[str]:
    """Returns those whom GitHub will not ask."""
    people = [*(pull.requested_reviewers or ()), *([pull.user] if pull.user else [])]
    teams = (f"{remote.forge.owner}/{team.slug}" for team in pull.requested_teams or ())
    asked = {name.lower() for name in (*(person.login for person in people), *teams)}
    if missing := [name for name in names if name.lower() not in asked]:
        try:
            reviews.request(remote.github, pull.number, missing)
        except GitHubError as error:
            if error.status != 422:
                raise
            # One wrong name fails the whole request, and the answer does not say which.
            if len(missing) > 1:
                return {name for each in missing for name in _ask(remote, pull, [each])}
            remote.tell(f"warning: {missing[0]} could not be asked to review. {error}")
            return set(missing)
    return set()


def _label(remote: StackRemote, pull: Pull, names: Sequence[str]) -> None:
    present = {label.name.lower() for label in pull.labels}
    if missing := [name for name in names if name.lower() not in present]:
        pulls.add_labels(remote.github, pull.number, missing)
