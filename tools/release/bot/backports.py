"""Backports, from a command or a label: the reply on the pull request, and the entry in the release tracker."""

import re

from ..errors import Refusal
from ..github import access, comments, markdown, pull_details
from ..github.pulls import Pull
from ..picking.delivery import backport_branch
from ..workflows import landed
from ..workflows.backports import labels, opening, tracker
from ..workflows.hub import Hub, NoSuchBranch
from . import replies
from .grammar import CherryPick
from .replies import Reply

_WANT_AN_ISSUE = ("regression", "critical", "fixnewfeature")
_DRAFT = "conflicts, which wait in the draft #{}"


def by_command(hub: Hub, pull: Pull, command: CherryPick, user: str) -> Reply:
    fixes = _issue(hub, command.fixes) if command.fixes else None
    request = f"Asked for by {markdown.escape(user)}, as `{command.classification}`"
    reply = _backport(hub, pull, command.onto, f"{request}, for {fixes}" if fixes else request, fixes)
    if reply.outcome == "done" and command.classification in _WANT_AN_ISSUE and not fixes:
        advice = f"A backport of the class `{command.classification}` should name its issue, with `--fixes`."
        return Reply(reply.outcome, f"{reply.text}\n\n{advice}", pull.number)
    return reply


def by_label(hub: Hub, pull: Pull, label: str, user: str | None = None) -> Reply | None:
    """`user` put the label on. Before the merge, the request is only listed."""
    if (onto := labels.branch_of(hub, label)) is None:
        return None
    key = f"backport {onto}"[: comments.LONGEST_KEY]
    if replies.is_answered(hub, pull.number, key):
        return None
    user = user or _labeller(hub, pull, label)
    request = f"Asked for with the label {markdown.code(label)}"
    try:
        # Triage access is enough to put a label on, and an app's labels come from whoever set it up.
        if user and not user.endswith("[bot]") and not access.can_write(hub.github, user):
            raise Refusal(f"{user} put the label on, and does not have write access. Someone who has must ask.")
        if pull.state == "open":
            tracker.record(hub, hub.branch(onto).name, pull.number, "waits for the merge", request)
            return Reply("waiting", f"The backport to {markdown.code(onto)} waits for the merge.", pull.number)
        reply = _backport(hub, pull, onto, request, None)
    except Refusal as refusal:
        text = replies.with_reasons(f"❌ Not backported to {markdown.code(onto)}.", [str(refusal)])
        replies.post_unfinished(hub, pull.number, key, text)
        return Reply("refused", text, pull.number)
    replies.post(hub, pull.number, key, reply.text)
    return reply


def withdraw(hub: Hub, pull: Pull, label: str) -> None:
    """The label was taken off. A backport that has been opened stays."""
    is_back = label in (each.name for each in pull.labels)
    if not is_back and pull.state == "open" and (onto := labels.branch_of(hub, label)):
        tracker.record(hub, onto, pull.number, "withdrawn")


def after_closing(hub: Hub, pull: Pull) -> list[Reply]:
    track(hub, pull)
    names = [label.name for label in pull.labels if labels.is_backport_label(label.name)]
    if not names or pull.state == "open":
        return []
    if landed.find(hub, pull) is None:
        for onto in filter(None, (labels.branch_of(hub, name) for name in names)):
            tracker.record(hub, onto, pull.number, "withdrawn, since the pull request was closed")
        return []
    return [reply for name in names if (reply := by_label(hub, pull, name))]


def track(hub: Hub, pull: Pull) -> None:
    """If this is a backport, bring its entry up to date."""
    source = pull.head.ref.rpartition("/")[2]
    if pull.is_from_fork(hub.forge.slug) or not re.fullmatch(r"[0-9]{1,9}", source):
        return
    if pull.head.ref != backport_branch(hub.project, pull.base.ref, source):
        return
    if pull.merged:
        state = "merged in #{}"
    elif pull.state == "closed":
        state = "closed unmerged, in #{}"
    else:
        state = _DRAFT if pull.draft else "open in #{}"
    tracker.record(hub, pull.base.ref, int(source), state.format(pull.number))


def _backport(hub: Hub, pull: Pull, onto: str, request: str, fixes: str | None) -> Reply:
    branch = markdown.code(onto)
    try:
        backport = opening.open_backport(hub, pull, onto, fixes)
    except Refusal as refusal:
        if not isinstance(refusal, NoSuchBranch) and pull.state == "closed":
            tracker.record(hub, onto, pull.number, f"refused. {markdown.prose(str(refusal))}", request)
        raise
    if backport.state == "present":
        tracker.record(hub, onto, pull.number, "already on the branch", request)
        return Reply("done", f"✅ {branch} already has this change.", pull.number)
    if backport.state == "draft":
        tracker.record(hub, onto, pull.number, _DRAFT.format(backport.pr), request)
        text = f"⚠️ The backport to {branch} has conflicts. The draft #{backport.pr} holds them, and says how to finish."
        return Reply("refused", text, pull.number)
    tracker.record(hub, onto, pull.number, f"open in #{backport.pr}", request)
    return Reply("done", f"✅ Opened #{backport.pr}, the backport to {branch}.", pull.number)


def _labeller(hub: Hub, pull: Pull, label: str) -> str | None:
    labellings = reversed(pull_details.events(hub.github, pull.number, "labeled"))
    return next(
        (each.actor.login for each in labellings if each.actor and each.label and each.label.name == label), None
    )


def _issue(hub: Hub, given: str) -> str:
    """A link to an issue of this repository. Anything else stays text."""
    found = re.fullmatch(rf"(?:#?|{re.escape(hub.forge.web_url)}/issues/)([0-9]{{1,9}})", given)
    return f"#{found[1]}" if found else markdown.code(given[:200])
