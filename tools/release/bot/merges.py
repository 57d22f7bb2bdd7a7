"""Keeping the comment of each `merge` up to date, and doing what follows a merge."""

from functools import partial

from msgspec.structs import replace

from ..errors import ReleaseError
from ..github import markdown, pulls
from ..merging.state import Request, State
from ..workflows.hub import Hub
from ..workflows.merges import advancing, batches
from ..workflows.merges.advancing import Focus
from . import backports, replies
from .replies import Outcome, Reply

_MOST_ROUNDS = 5
_OUTCOMES: dict[str, Outcome] = {"merged": "done", "handed over": "done", "refused": "refused", "cancelled": "refused"}


def advance(hub: Hub, focus: Focus) -> dict[int, Reply]:
    """Returns what it has told, by request."""
    errors = advancing.advance(hub, focus)
    told = {}
    failed: set[int] = set()
    tested: set[str] = set()
    state = hub.merges.read()
    # Another job may move a request on while this one writes. Whoever writes last then finds its comment behind.
    for _ in range(_MOST_ROUNDS):
        behind = [each for each in state.requests if each.told != each.digest and each.id not in failed]
        if not behind:
            break
        for request in behind:
            try:
                told[request.id] = _tell(hub, request, tested)
            except ReleaseError as error:
                errors.append(error)
                failed.add(request.id)
        digests = {request.id: request.digest for request in behind if request.id not in failed}
        state = hub.merges.update(partial(_as_told, digests), "Note what the comments say")
    if errors:
        raise errors[0]
    return told


def _as_told(digests: dict[int, str], state: State) -> State:
    return state.having(*(replace(each, told=digests[each.id]) for each in state.requests if each.id in digests))


def _tell(hub: Hub, request: Request, tested: set[str]) -> Reply:
    """`tested` holds the branches whose tests have been started."""
    text = replies.with_reasons(_headline(request), request.notes)
    replies.post(hub, request.pr, replies.key_of(request.id), text)
    if request.stage == "merged" and request.versions:
        # What a workflow's own token does starts no workflow, so no event would tell of this merge.
        if request.branch not in tested:
            batches.test_landed(hub, request.branch)
            tested.add(request.branch)
        for version in request.versions:
            backports.after_closing(hub, pulls.get(hub.github, version.pr))
    return Reply(_OUTCOMES.get(request.stage, "waiting"), text, request.pr)


def _headline(request: Request) -> str:
    branch = markdown.code(request.branch)
    what = ", ".join(f"#{version.pr}" for version in request.versions)
    if request.stage == "merged" and not request.versions:
        return "✅ This has already been merged."
    headlines = {
        "rebasing": f"⏳ Rebasing {what}, to merge into {branch}.",
        "waiting": f"⏳ Waiting to merge {what} into {branch}. A push cancels this.",
        "queued": f"⏳ In the merge queue of {branch}: {what}. A push cancels this.",
        "merged": f"✅ Merged {what} into {branch}.",
        "handed over": f"✅ Added {what} to GitHub's merge queue for {branch}.",
        "refused": "❌ Not merged.",
        "cancelled": "🚫 The merge was cancelled.",
    }
    return headlines[request.stage]
