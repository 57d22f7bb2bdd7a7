"""The last step of a merge, once nothing stands in its way."""

from msgspec.structs import replace

from ...errors import Refusal
from ...git.remote_files import Contended
from ...github import merge_queue, protection, pulls
from ...github.errors import GitHubError
from ...github.protection import BranchRules
from ...merging import options
from ...merging.state import Request
from ...picking.delivery import BACKPORT_PREFIX
from ...stacks.landing import apply
from ..hub import Hub
from .proposals import Proposal, Stacked


def land(
    hub: Hub, request: Request, proposal: Proposal, rules: BranchRules, notes: tuple[str, ...], now: int
) -> Request:
    """The request as it then stands. It still waits if its stack must go through a pull request of its own.

    The branch is read again after a merge, since the next one builds on it.
    """
    if proposal.stack:
        return _land_stack(hub, request, proposal.stack, notes, now)
    pull = proposal.pull
    if not rules.has_merge_queue:
        _merge(hub, pull, rules)
        hub.branch(request.branch)
        return request.at("merged", *notes, now=now)
    if merge_queue.enqueue(hub.github, pull.number, pull.head.sha):
        return request.at("handed over", *notes, now=now)
    return request.at(request.stage, "GitHub has been asked to put it in its merge queue.", now=now)


def _merge(hub: Hub, pull: pulls.Pull, rules: BranchRules) -> None:
    # Each commit of a backport says where it came from, so they are kept apart.
    wanted = "rebase" if pull.head.ref.startswith(BACKPORT_PREFIX) else options.settings_of(hub.project).method
    methods = sorted(protection.merge_methods(hub.github, rules, signed=True), key=lambda method: method != wanted)
    refusal = "No merge method meets both the repository's settings and the branch's rules. Have an admin allow one."
    for method in methods:
        try:
            pulls.merge(hub.github, pull.number, pull.head.sha, method)
            return
        except GitHubError as error:
            if error.status not in (403, 405, 409, 422):
                raise
            if error.status == 409 or any(words in str(error) for words in ("was modified", "already in progress")):
                raise Contended(str(error)) from error
            refusal = f"GitHub did not merge #{pull.number}. {error}"
            if not protection.blames_method(str(error)):
                break
    raise Refusal(refusal)


def _land_stack(hub: Hub, request: Request, stack: Stacked, notes: tuple[str, ...], now: int) -> Request:
    landing = apply.apply(stack.remote, stack.facts, stack.landing)
    if not landing.blockers:
        hub.branch(request.branch)
        return request.at("merged", *notes, now=now)
    assert landing.landing_pr
    if not stack.facts.rules.has_merge_queue:
        return request.at(request.stage, *(blocker.reason for blocker in landing.blockers), now=now)
    waits = f"The stack lands through #{landing.landing_pr}, by GitHub's merge queue."
    if request.enqueued:
        return request.at(request.stage, waits, now=now)
    try:
        enqueued = merge_queue.enqueue(
            hub.github, landing.landing_pr, pulls.get(hub.github, landing.landing_pr).head.sha
        )
    except Refusal as refusal:
        # The queue takes it only once its own checks have passed.
        return request.at(request.stage, waits, str(refusal), now=now)
    return replace(request.at(request.stage, waits, now=now), enqueued=enqueued)
