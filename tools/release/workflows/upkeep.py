"""Keeping a pull request's labels, and the statuses of its agreement, sign-off and linked issue, up to date."""

from datetime import datetime

from ..git import diffs, objects
from ..git.objects import Commit
from ..github import comments, labels, markdown, pull_details, pulls, signals
from ..github.pulls import Pull, User
from ..hygiene import agreement, checks, labelling
from ..hygiene.checks import Check
from ..hygiene.options import settings_of
from ..stacks import slots
from .hub import Hub
from .merges import proposals

_KEY = "requirements"


def label(hub: Hub, pull: Pull) -> list[str]:
    """Add the labels that its title and paths call for, but none that someone has taken off."""
    settings, paths = settings_of(hub.project), []
    if settings.path_labels:
        part = proposals.own_part(hub, pull, hub.recent(pull.base.ref))
        paths = list(diffs.changed_entries(hub.repo, part.base, pull.head.sha))
    if not (wanted := labelling.missing(settings, pull, paths, labels.existing(hub.github) or [])):
        return []
    removed = {
        each.label.name.lower() for each in pull_details.events(hub.github, pull.number, "unlabeled") if each.label
    }
    if wanted := [name for name in wanted if name.lower() not in removed]:
        pulls.add_labels(hub.github, pull.number, wanted)
    return wanted


def check(hub: Hub, pull: Pull) -> list[Check]:
    """Post a status for each check that is on, and keep one comment while any fails."""
    if not checks.are_on(hub.project):
        return []
    results = checks.run(hub.project, hub.github, pull, _commits(hub, pull))
    for result in results:
        context = checks.STATUS_PREFIX + result.name
        if result.problem:
            signals.set_status(hub.github, pull.head.sha, context, "failure", result.problem)
        else:
            signals.set_status(hub.github, pull.head.sha, context, "success", "Nothing is missing.")
    if any(result.problem for result in results) or comments.current(hub.github, pull.number, _KEY) is not None:
        comments.keep(hub.github, pull.number, _KEY, _comment(hub, results))
    return results


def sign(hub: Hub, pull: Pull, signer: User, comment: int, at: datetime) -> bool:
    """Record a signature, if the pull request waits for it. Returns whether the signer is one of its contributors."""
    address = settings_of(hub.project).agreement
    assert address
    authors = [pull.user, *pull_details.commit_authors(hub.github, pull.number).values()]
    if signer.login not in (author.login for author in authors if author):
        return False
    url = f"{hub.forge.pull_url(pull.number)}#issuecomment-{comment}"
    agreement.sign(hub.project, agreement.Signature(signer.login, signer.id, address, url, at.isoformat()))
    return True


def _commits(hub: Hub, pull: Pull) -> tuple[Commit, ...]:
    if not settings_of(hub.project).dco:
        return ()
    if hub.is_stacked(pull):
        return (objects.read_commit(hub.repo, hub.branch(f"{slots.name_of(pull)}/orig").tip),)
    return proposals.own_part(hub, pull, hub.recent(pull.base.ref)).commits


def _comment(hub: Hub, results: list[Check]) -> str:
    if not (failing := [result for result in results if result.problem]):
        return "✅ This pull request has all that it needs besides review and CI."
    lines = ["❌ This pull request needs more before it can be merged:", ""]
    lines += [f"- {markdown.prose(result.problem or '')}" for result in failing]
    if any(result.name == "agreement" for result in failing):
        lines += ["", f"To sign, read <{settings_of(hub.project).agreement}>, and post this as a new comment:", ""]
        lines.append(markdown.code_block(agreement.SENTENCE))
    return "\n".join(lines)
