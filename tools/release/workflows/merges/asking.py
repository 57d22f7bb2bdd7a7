"""Recording that a merge is asked for, or is no longer wanted."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from ...errors import Refusal
from ...github import pull_details
from ...github.pulls import Pull
from ...merging.state import Request, State, Version
from ...triage.pulls import judge_heads
from .. import rebasing
from ..hub import Hub
from . import proposals
from .proposals import Proposal
from .verdicts import failed_jobs

_REPLACED = "A later `merge` has taken its place."


@dataclass(frozen=True)
class Ask:
    id: int
    pr: int
    user: str
    at: datetime | None
    """By GitHub's clock."""
    force: str | None = None
    ignore_current: bool = False
    rebase: str | None = None
    """The branch to rebase onto first. Empty for the usual one."""
    base: str | None = None
    by_author: bool = False


def ask(hub: Hub, wanted: Ask) -> None:
    """Record the request, in place of any earlier one for the pull request. Asking twice records it once."""
    if hub.merges.read().find(wanted.id):
        return
    try:
        request = _request(hub, wanted)
    except Refusal as refusal:
        # It is recorded even so: another job may have the same event, and the two must give one answer.
        request = Request(wanted.id, wanted.pr, wanted.user, "", (), int(time.time()), "refused", (str(refusal),))

    def with_request(state: State) -> State:
        if state.find(request.id):
            return state
        if not request.is_open:
            return state.having(request)
        if reason := _overtaken(state, request):
            return state.having(request.at("cancelled", reason, now=request.since))
        return _cancelled(state, lambda each: each.pr == request.pr, _REPLACED).having(request)

    hub.merges.update(with_request, f"Ask for the merge of #{wanted.pr}")


def cancel(hub: Hub, number: int, user: str, comment: int) -> None:
    """Withdraw every request from before this comment that would land the pull request, even one not yet recorded."""

    def would_land(request: Request) -> bool:
        return request.id < comment and request.lands(number)

    change = f"{user} cancelled the merge of #{number}."
    notice = Request(comment, number, user, "", (), int(time.time()), "cancelled", (change,))
    notice = replace(notice, told=notice.digest)  # The command posts its own reply.
    hub.merges.update(lambda state: _cancelled(state, would_land, change).having(notice), "Cancel a merge")


def is_in_githubs_queue(hub: Hub, number: int) -> bool:
    """Whether the latest request that lands the pull request was passed on to GitHub."""
    requests = [request for request in hub.merges.read().requests if request.lands(number)]
    latest = max(requests, key=lambda request: request.id, default=None)
    return latest is not None and (latest.stage == "handed over" or latest.enqueued)


def notice_push(hub: Hub, number: int, before: str) -> None:
    """A push cancels a merge, even if another has since put the old head back."""

    def is_outdated(request: Request) -> bool:
        heads = [version.head for version in request.versions if version.pr == number]
        return before in heads and request.stage != "rebasing"

    change = pushed_to(number)
    hub.merges.update(lambda state: _cancelled(state, is_outdated, change), "Cancel a merge")


def pushed_to(number: int) -> str:
    return f"#{number} was pushed to after the merge was asked for. Look at what has changed, and ask again."


def _overtaken(state: State, request: Request) -> str | None:
    """Jobs start in any order, so a later comment may have been dealt with first."""
    for later in (each for each in state.requests if each.id > request.id):
        if later.is_cancellation and request.lands(later.pr):
            return later.notes[0]
        if later.pr == request.pr and later.versions:
            return _REPLACED
    return None


def _cancelled(state: State, chosen: Callable[[Request], bool], reason: str) -> State:
    now = int(time.time())
    return state.having(
        *(each.at("cancelled", reason, now=now) for each in state.requests if each.is_open and chosen(each))
    )


def _request(hub: Hub, wanted: Ask) -> Request:
    proposal = proposals.read(hub, wanted.pr, wanted.base)
    branch = proposal.branch.name if proposal.branch else proposal.pull.base.ref
    if wanted.base not in (None, branch):
        raise Refusal(f"#{wanted.pr} goes into {branch}, not {wanted.base}. Change its base, or leave out `--base`.")
    for part in proposal.parts:
        _require_unchanged_since(hub, part.pull, wanted.at)
    onto = None
    if wanted.rebase is not None and proposal.branch:
        onto = rebasing.destination(hub, proposal.branch, wanted.rebase or None).name
    return Request(
        wanted.id,
        wanted.pr,
        wanted.user,
        branch,
        _versions(hub, wanted, proposal, branch),
        since=int(time.time()),
        stage="rebasing" if onto else "waiting",
        force=wanted.force,
        rebase_onto=onto,
        by_author=wanted.by_author,
    )


def _require_unchanged_since(hub: Hub, pull: Pull, asked_at: datetime | None) -> None:
    """A comment names no commit, and its job starts a while after it is written."""
    if asked_at is None:
        return
    if (pushed := pull_details.last_push(hub.github, pull)) and pushed > asked_at:
        raise Refusal(pushed_to(pull.number))
    if (retargeted := pull_details.last_retargeting(hub.github, pull.number)) and retargeted > asked_at:
        raise Refusal(f"#{pull.number} was given another base after the merge was asked for. Ask again.")


def _versions(hub: Hub, wanted: Ask, proposal: Proposal, branch: str) -> tuple[Version, ...]:
    heads = {part.pull.number: part.pull.head.sha for part in proposal.parts}
    if not heads or (not wanted.ignore_current and wanted.rebase is None):
        return tuple(Version(number, head) for number, head in heads.items())
    versions = []
    for number, report in zip(heads, judge_heads(hub.project, heads, branch, hub.tell), strict=True):
        failed = (*failed_jobs(report), *(failure.job for failure in report.excused))
        ignored = tuple(dict.fromkeys(failed)) if wanted.ignore_current else ()
        versions.append(Version(number, heads[number], ignored, had_checks=report.jobs > 0))
    return tuple(versions)
