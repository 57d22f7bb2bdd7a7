"""What to do about each kind of event."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from ..errors import ReleaseError
from ..github import actions, comments, markdown, pulls, signals
from ..hygiene import agreement
from ..hygiene import options as hygiene_options
from ..triage import comment as triage_comment
from ..workflows import upkeep
from ..workflows.hub import Hub
from ..workflows.merges import asking
from ..workflows.merges.advancing import Focus
from . import backports, commands, grammar, lines, merges
from .events import Account, Comment, Event, Issue
from .options import settings_of
from .replies import Reply

_PULL_EVENTS = ("pull_request_target", "pull_request")
_CHECK_EVENTS = ("workflow_run", "check_suite", "check_run", "status")
_OTHER_EVENTS = ("pull_request_review", "issues", "push", "schedule", "workflow_dispatch", "repository_dispatch")
_RELABELLING = ("opened", "reopened", "edited", "synchronize", "ready_for_review")


@dataclass(frozen=True)
class Handled:
    event: str
    replies: tuple[Reply, ...]
    refused: bool = False
    """Whether what this very event asked for was not done."""


def handle(
    name: str, event: Event, folder: Path, trunk: str | None, tell: Callable[[str], None], *, dry_run: bool
) -> Handled:
    if reason := _why_ignored(name, event):
        return Handled(name, (Reply("ignored", reason),))
    hub = Hub.open(folder, trunk, event.repository.default_branch, tell)
    if event.repository.full_name.lower() not in ("", hub.forge.slug.lower()):
        raise ReleaseError(f"The event is from {event.repository.full_name}, not {hub.forge.slug}. Check the clone.")
    hub.github.require_token()
    if name == "issue_comment":
        assert event.comment
        assert event.issue
        reply = _on_comment(hub, event.comment, event.issue, dry_run)
        return Handled(name, (reply,), reply.outcome == "refused")
    if dry_run:
        return Handled(name, (Reply("planned", "Would bring the pull requests and the merges up to date."),))
    own = _on_pull(hub, event) if name in _PULL_EVENTS else []
    about = [event.pull_request.number] if event.pull_request else []
    told = merges.advance(hub, Focus(about, event.commit, everything=not about and name not in _CHECK_EVENTS))
    if event.workflow_run and settings_of(hub.project).triage_comments:
        for number in actions.pulls_of(hub.github, event.workflow_run.id):
            comments.keep(hub.github, number, triage_comment.KEY, commands.triage_report(hub, number))
    return Handled(name, (*own, *told.values()), any(reply.outcome == "refused" for reply in own))


def _why_ignored(name: str, event: Event) -> str | None:
    if name in _PULL_EVENTS and event.pull_request is None:
        raise ReleaseError(f"The event has no pull request, as a {name} event must. Check GITHUB_EVENT_NAME.")
    if name != "issue_comment":
        return (
            None if name in (*_PULL_EVENTS, *_CHECK_EVENTS, *_OTHER_EVENTS) else "The bot does nothing on this event."
        )
    if event.comment is None or event.issue is None:
        raise ReleaseError("The event has no comment, as an issue_comment event must. Check GITHUB_EVENT_NAME.")
    if event.action != "created":
        return "Only a new comment counts."
    if event.comment.user is None or event.comment.user.is_bot or comments.is_ours(event.comment.body):
        return "The comment is from a bot."
    return None


def _on_comment(hub: Hub, comment: Comment, issue: Issue, dry_run: bool) -> Reply:
    assert comment.user
    number, is_on_pull = issue.number, issue.pull_request is not None
    mention = settings_of(hub.project).mention
    done = _on_contributors_word(hub, comment, comment.user, number, dry_run) if is_on_pull else None
    if line := lines.first_spoken(comment.body, lambda line: grammar.addresses(line, mention)):
        said = commands.Said(line, comment, comment.user.login, number, is_on_pull)
        return commands.answer(hub, said, dry_run=dry_run)
    return done or Reply("ignored", "The comment gives no command.", number)


def _on_contributors_word(hub: Hub, comment: Comment, user: Account, number: int, dry_run: bool) -> Reply | None:
    """A signature of the agreement, or `recheck`."""
    if not hygiene_options.settings_of(hub.project).agreement:
        return None
    signs = lines.first_spoken(comment.body, agreement.is_sentence) is not None
    if not signs and comment.body.strip().lower() != "recheck":
        return None
    if dry_run:
        return Reply("planned", "Would check the contributor agreement.", number)
    pull = pulls.get(hub.github, number)
    signed_at = comment.created_at or datetime.now(UTC)
    if signs and not upkeep.sign(hub, pull, pulls.User(user.login, user.id), comment.id, signed_at):
        return Reply("ignored", "The signature is from someone who has no part in this pull request.", number)
    signals.react(hub.github, comment.id, "+1")
    upkeep.check(hub, pull)
    return Reply("done", "Recorded the signature." if signs else "Checked the agreement again.", number)


def _on_pull(hub: Hub, event: Event) -> list[Reply]:
    assert event.pull_request
    number, done = event.pull_request.number, []
    if event.action == "synchronize":
        asking.notice_push(hub, number, event.before)
    pull = pulls.get(hub.github, number)
    label = event.label.name if event.label else ""
    if pull.state == "open":
        if event.action in _RELABELLING and (added := upkeep.label(hub, pull)):
            done.append(Reply("done", f"Labelled {', '.join(map(markdown.code, added))}.", number))
        upkeep.check(hub, pull)
    if event.action == "labeled" and label in (each.name for each in pull.labels):
        done += filter(None, [backports.by_label(hub, pull, label, event.sender.login if event.sender else None)])
    elif event.action == "unlabeled":
        backports.withdraw(hub, pull, label)
    elif event.action == "closed":
        done += backports.after_closing(hub, pull)
    elif event.action in ("reopened", "ready_for_review", "converted_to_draft"):
        backports.track(hub, pull)
    return done
