"""The checks that the settings turn on. Each says what is wrong, and how to put it right."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..git.objects import Commit
from ..github import issues, pull_details
from ..github.client import GitHub
from ..github.errors import NotFound
from ..github.pulls import Pull, User
from ..project import Project
from ..text import decode, without_html_comments
from . import agreement
from .options import PullSettings, settings_of

_SIGN_OFF = re.compile(r"^Signed-off-by: [^<\n]+<([^>\n]+)>\s*$", re.MULTILINE | re.IGNORECASE)
_MOST_NAMED = 10


STATUS_PREFIX = "rlbot / "
"""With a check's name, the context of its commit status."""


@dataclass(frozen=True)
class Check:
    name: str
    problem: str | None


def are_on(project: Project) -> bool:
    settings = settings_of(project)
    return bool(settings.linked_issue or settings.agreement or settings.dco)


def run(project: Project, github: GitHub, pull: Pull, commits: Sequence[Commit]) -> list[Check]:
    """`commits` are those that would land."""
    settings, found = settings_of(project), []
    is_exempt = pull.user is not None and settings.exempts(pull.user.login)
    if settings.linked_issue:
        found.append(Check("linked issue", None if is_exempt else _unlinked(github, settings, pull)))
    if settings.agreement:
        found.append(Check("agreement", _unsigned(project, github, pull)))
    if settings.dco:
        found.append(Check("sign-off", None if is_exempt else _not_signed_off(commits)))
    return found


def _unlinked(github: GitHub, settings: PullSettings, pull: Pull) -> str | None:
    if settings.no_issue_label.lower() in (label.name.lower() for label in pull.labels):
        return None
    # GitHub links an issue only from a pull request into the default branch, which a stacked one is not.
    place = rf"(?:{re.escape(github.forge.slug)})?#|{re.escape(github.forge.web_url)}/issues/"
    closing = rf"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +(?:{place})(\d{{1,9}})\b"
    numbers = re.findall(closing, without_html_comments(pull.body or ""), re.IGNORECASE)[:_MOST_NAMED]
    if any(_is_issue(github, int(number)) for number in numbers):
        return None
    by_hand = [each.event for each in pull_details.events(github, pull.number, "connected", "disconnected")]
    if by_hand.count("connected") > by_hand.count("disconnected"):
        return None
    label = settings.no_issue_label
    return f"It links no issue. Write `Fixes #NUMBER` in its description, or ask a maintainer for the label `{label}`."


def _is_issue(github: GitHub, number: int) -> bool:
    try:
        return issues.get(github, number).pull_request is None
    except NotFound:
        return False


def _unsigned(project: Project, github: GitHub, pull: Pull) -> str | None:
    authors = pull_details.commit_authors(github, pull.number)
    if lacking := yet_to_sign(project, pull, authors.values()):
        return f"The contributor agreement is not signed by {', '.join(each.login for each in lacking)}."
    if len(authors) >= pull_details.MOST_LISTED_COMMITS:
        return f"GitHub lists the authors of only {pull_details.MOST_LISTED_COMMITS} commits. Squash some of them."
    if unknown := [sha[:9] for sha, account in authors.items() if account is None]:
        named = ", ".join(unknown[:_MOST_NAMED])
        return f"No GitHub account has the author's address of {named}. Add it to yours, and comment `recheck`."
    return None


def yet_to_sign(project: Project, pull: Pull, authors: Iterable[User | None]) -> list[User]:
    """Of the one who opened the pull request and the authors of its commits."""
    settings = settings_of(project)
    assert settings.agreement
    known = agreement.record(project).read()
    people = {each.login: each for each in (pull.user, *authors) if each and not settings.exempts(each.login)}
    return [each for each in people.values() if not known.has(each, settings.agreement)]


def _not_signed_off(commits: Sequence[Commit]) -> str | None:
    def is_signed_off(commit: Commit) -> bool:
        address = decode(commit.author.partition(b"<")[2].partition(b">")[0], commit.encoding)
        return address.lower() in map(str.lower, _SIGN_OFF.findall(commit.message))

    lacking = [commit.sha[:9] for commit in commits if len(commit.parents) < 2 and not is_signed_off(commit)]
    if not lacking:
        return None
    named = ", ".join(lacking[:_MOST_NAMED])
    return f"The author has not signed off {named}. Run `git rebase --signoff` on the branch, and push again."
