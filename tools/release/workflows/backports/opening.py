"""A pull request that carries a landed one to a release branch. What cannot be adapted goes into a draft."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ...errors import Refusal
from ...git import diffs, objects, remotes
from ...git.objects import Commit
from ...git.refs import RefUpdate
from ...git.remote_files import is_lost_race
from ...github import markdown, pulls
from ...github.pulls import Pull
from ...history import messages
from ...picking import adapt, delivery
from ...picking.outcomes import PickPlan
from ...picking.plan import PickOptions, plan_sources, settled
from ...picking.target import Target
from ...project import Branch
from ...shared_records import until_uncontended
from ...stacks import slots
from .. import landed
from ..hub import Hub

_OPTIONS = PickOptions(adapt=True)
_MOST_LISTED = 50


@dataclass(frozen=True)
class Backport:
    state: Literal["open", "draft", "present"]
    """A `draft` holds conflicts."""
    pr: int | None = None


def open_backport(hub: Hub, pull: Pull, onto: str, fixes: str | None = None) -> Backport:
    """Its branch is named after the two, so asking again finds the same pull request."""
    return until_uncontended(lambda: _open(hub, pull, onto, fixes))


def _open(hub: Hub, pull: Pull, onto: str, fixes: str | None) -> Backport:
    branch = hub.branch(onto)
    if slots.BRANCH.fullmatch(onto):
        raise Refusal(f"{onto} belongs to a stack. Name a release branch.")
    if (found := landed.find(hub, pull)) is None:
        raise Refusal(f"#{pull.number} has not landed. To backport it once it has, label it `backport {onto}`.")
    head = delivery.backport_branch(hub.project, onto, pull.number)
    if (earlier := pulls.find(hub.github, head)) and earlier.base.ref == onto:
        return Backport("draft" if earlier.draft else "open", earlier.number)
    hub.branch(hub.trunk_name)
    target = Target(hub.project, onto, branch.tip, hub.tell)
    plan = plan_sources(target, found.commits, _OPTIONS)
    if reverted := next((pick for pick in plan.picks if pick.status == "reverted"), None):
        raise Refusal(f"#{pull.number} was {reverted.evidence}. Backport the pull request that landed it again.")
    if not plan.blocked and not any(pick.is_new for pick in plan.picks):
        return Backport("present")
    if plan.blocked:
        tip, conflicts = _with_conflicts(target, found.commits)
        body = _how_to_finish(head, plan, conflicts)
    else:
        tip, body = plan.tip, delivery.description([pick for pick in plan.picks if pick.is_new])
    _push(hub, branch, head, tip)
    about = f"Backport of #{pull.number}." + (f" It is for {fixes}." if fixes else "")
    title = f"[{onto}] {pull.title} (#{pull.number})"[:256]
    opened = pulls.create(hub.github, head=head, base=onto, title=title, body=f"{about}\n\n{body}", draft=plan.blocked)
    return Backport("draft" if plan.blocked else "open", opened.number)


def _push(hub: Hub, onto: Branch, head: str, tip: str) -> None:
    """A branch of that name is an earlier attempt's, if it has the same files. Otherwise it is someone's work."""
    if (earlier := hub.find_branch(head)) is not None:
        theirs, ours = objects.read_commits(hub.repo, [earlier.tip, tip])
        if theirs.tree != ours.tree:
            raise Refusal(f"The branch {head} exists, with other changes. Delete it, and ask again.")
        return
    try:
        remotes.push(hub.repo, hub.remote, [RefUpdate(f"refs/heads/{head}", None, tip)])
    except remotes.PushRejected as error:
        if is_lost_race(error):
            raise
        raise Refusal(f"{error} Run `rlrelease pick` with `--onto {onto.name} --pr` by hand.") from error


def _with_conflicts(target: Target, sources: Sequence[Commit]) -> tuple[str, list[str]]:
    """The picks, with whatever could be adapted settled, and git's markers for the rest. Also the files with any."""
    skipped = settled(target, sources, _OPTIONS)
    tip, conflicts = target.tip, list[str]()
    for source in sources:
        if source in skipped:
            continue
        tree, left = _as_far_as_it_goes(target, source, tip.tree)
        conflicts += left
        message = messages.picked_message(source)
        tip = objects.write_commit(
            target.repo, tree, [tip.sha], message, author=source.author, encoding=source.encoding
        )
    return tip.sha, list(dict.fromkeys(conflicts))


def _as_far_as_it_goes(target: Target, source: Commit, tree: str) -> tuple[str, Sequence[str]]:
    merged = target.replay(source, tree)
    if merged.clean:
        return merged.tree, ()
    attempt = next(adapt.attempts(target, source, tree))
    if not attempt.declined:
        return attempt.tree, ()
    if not (left := [each.path for each in attempt.declined if each.path in merged.conflicts]):
        return merged.tree, merged.conflicts
    # An attempt may have settled a file, and then found the result wrong.
    marked = diffs.changed_entries(target.repo, attempt.tree, merged.tree)
    return objects.replace_entries(
        target.repo, attempt.tree, {path: marked[path] for path in left if path in marked}
    ), left


def _how_to_finish(head: str, plan: PickPlan, conflicts: Sequence[str]) -> str:
    reasons = {each.path: each.reason for pick in plan.picks for each in pick.declined}
    lines = ["**It conflicts, and could not be adapted.** These files are left for you to settle:", ""]
    for path in conflicts[:_MOST_LISTED]:
        reason = f": {markdown.escape(reasons[path])}" if path in reasons else ""
        lines.append(f"- {markdown.code(path)}{reason}")
    steps = [
        f"git fetch origin {shlex.quote(head)}",
        f"git switch {shlex.quote(head)}",
        "# Edit those files, and take out the conflict markers.",
        "git commit --all --amend --no-edit",
        "git push --force-with-lease",
    ]
    lines += ["", "To finish, run this, and then mark the pull request ready for review:", ""]
    lines.append(markdown.code_block("\n".join(steps)))
    if needs := [need for pick in plan.picks for need in pick.prerequisites]:
        named = ", ".join(f"#{need.pr}" if need.pr else need.source for need in needs[:_MOST_LISTED])
        lines += ["", f"It would apply after {named}. You could backport those first, and then ask again."]
    return markdown.fit("\n".join(lines), 60_000)
