"""Where finished picks go: the local branch, the remote's too, or a backport pull request."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from ..adapting.report import rules_by_file
from ..errors import Refusal, ReleaseError
from ..git import checkouts, journal, objects, refs, remotes
from ..git.refs import RefUpdate
from ..github import markdown, pulls
from ..project import Project
from .outcomes import Pick, PickPlan

Delivery = Literal["local", "push", "pr"]
BACKPORT_PREFIX = "backport/"
_MOST_LISTED = 200


def starting_point(project: Project, branch: str, delivery: Delivery) -> str | None:
    """Check that `delivery` can work. A pull request starts from the remote's tip, whatever the local branch has."""
    if delivery == "local":
        return None
    remote = _remote(project)
    local, pushed = project.tips(branch)
    if delivery == "push":
        if local and pushed and project.repo.merge_base(local, pushed) not in (local, pushed):
            raise _diverged(project, branch)
        return None
    if project.github is None:
        raise ReleaseError("--pr needs GitHub, and this clone has no GitHub remote. Use --push instead.")
    project.github.require_token()
    if pushed is None:
        raise ReleaseError(f"{remote} has no branch {branch} for a pull request to go into. Push or fetch it first.")
    return pushed


def deliver(project: Project, plans: Sequence[PickPlan], delivery: Delivery) -> list[PickPlan]:
    """Move every plan's branch, or none."""
    if any(plan.blocked for plan in plans):
        return list(plans)
    if delivery == "pr":
        return _open_pull_requests(project, plans)
    moves = [
        journal.Entry(f"pick onto {plan.branch}", RefUpdate(_ref(plan.branch), plan.previous, plan.tip), plan.base)
        for plan in plans
        if plan.tip != plan.previous
    ]
    if delivery == "push":
        for plan in plans:
            if plan.remote_tip and not project.repo.is_ancestor(plan.remote_tip, plan.tip):
                raise _diverged(project, plan.branch)
        for entry in moves:
            checkouts.require_movable(project.repo, entry.move)
        # The remote first: if it says no, nothing has changed anywhere.
        _push(project, [RefUpdate(_ref(plan.branch), plan.remote_tip, plan.tip) for plan in plans])
        plans = [replace(plan, pushed=plan.branch) for plan in plans]
    if moves:
        journal.move_together(project.repo, moves)
    return list(plans)


def _ref(branch: str) -> str:
    return f"refs/heads/{branch}"


def _remote(project: Project) -> str:
    if project.remote is None:
        raise ReleaseError("This clone has no remote to push to. Add one, or name one with the `remote` setting.")
    return project.remote


def _diverged(project: Project, branch: str) -> Refusal:
    return Refusal(f"{branch} and {project.remote}/{branch} have diverged. Rebase yours onto the remote's first.")


def _push(project: Project, changes: Sequence[RefUpdate]) -> None:
    try:
        remotes.push(project.repo, _remote(project), changes)
    except remotes.PushRejected as error:
        raise Refusal(f"{error}\nIf someone else has pushed, fetch and run the command again.") from error
    # In a single-branch clone git does not note the push, and the next lease and `undo` both rely on that.
    for change in changes:
        tracking = change.name.replace("refs/heads/", f"refs/remotes/{project.remote}/", 1)
        with suppress(ReleaseError):  # It has moved already, by the push or by a fetch.
            refs.update(project.repo, [RefUpdate(tracking, change.old, change.new)], "push")


def _open_pull_requests(project: Project, plans: Sequence[PickPlan]) -> list[PickPlan]:
    heads = {plan.branch: _head(project, plan) for plan in plans if any(pick.is_new for pick in plan.picks)}
    unpushed = [plan for plan in plans if plan.branch in heads and not _was_pushed(project, plan, heads[plan.branch])]
    if unpushed:
        _push(project, [RefUpdate(_ref(heads[plan.branch]), None, plan.tip) for plan in unpushed])
    if pushed := [_pull_request_entry(project, plan, heads[plan.branch]) for plan in plans if plan.branch in heads]:
        journal.note_push(project.repo, replace(pushed[0], others=tuple(pushed[1:])))
    return [_open_pull_request(project, plan, heads[plan.branch]) if plan.branch in heads else plan for plan in plans]


def _pull_request_entry(project: Project, plan: PickPlan, head: str) -> journal.Entry:
    move = RefUpdate(f"refs/remotes/{project.remote}/{head}", None, plan.tip)
    return journal.Entry(f"pick onto {plan.branch} --pr", move, plan.base)


def _head(project: Project, plan: PickPlan) -> str:
    """The name follows from the picks, so a second run finds the first one's branch and pull request."""
    last = [pick for pick in plan.picks if pick.is_new][-1]
    return backport_branch(project, plan.branch, last.pr or last.source[:9])


def backport_branch(project: Project, onto: str, source: int | str) -> str:
    return f"{BACKPORT_PREFIX}{onto.removeprefix(project.settings.general.branch_prefix)}/{source}"


def _was_pushed(project: Project, plan: PickPlan, head: str) -> bool:
    repo, remote = project.repo, _remote(project)
    earlier = remotes.listing(repo, remote, _ref(head)).get(_ref(head))
    if earlier is None:
        return False
    remotes.fetch(repo, remote, _ref(head))
    if objects.read_commit(repo, earlier).tree != plan.tree:
        raise Refusal(f"{remote} has a branch {head} with other changes. Merge or delete it, and try again.")
    return True


def _open_pull_request(project: Project, plan: PickPlan, head: str) -> PickPlan:
    assert project.github
    picks = [pick for pick in plan.picks if pick.is_new]
    title = picks[0].subject if len(picks) == 1 else f"Backport {len(picks)} changes"
    pull = pulls.create(
        project.github, head=head, base=plan.branch, title=f"[{plan.branch}] {title}"[:256], body=description(picks)
    )
    unchanged = objects.read_commit(project.repo, plan.base)
    url = project.github.forge.pull_url(pull.number)
    return replace(plan, tip=unchanged.sha, tree=unchanged.tree, pushed=head, pull_request=url)


def _summary(pick: Pick) -> str:
    subject = markdown.escape(pick.subject[:200])
    if pick.tested:
        subject += f" (tested: {pick.tested})"
    if pick.status != "adapted":
        return subject
    files = [f"{path} ({', '.join(rules)})" for path, rules in rules_by_file(pick.adaptations).items()]
    return f"{subject}. **It conflicted, and was {pick.evidence}.** Review {markdown.escape('; '.join(files)[:2000])}"


def description(picks: list[Pick]) -> str:
    lines = [f"- {f'#{p.pr}' if p.pr else p.source}: {_summary(p)}" for p in picks[:_MOST_LISTED]]
    more = [f"- and {len(picks) - _MOST_LISTED} more"] if len(picks) > _MOST_LISTED else []
    advice = "Merge it by rebasing, so that each change stays a commit of its own."
    return markdown.fit("\n".join([advice, "", *lines, *more]), 60_000)
