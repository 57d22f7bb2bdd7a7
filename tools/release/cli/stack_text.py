"""The results of `stack`'s commands, for a terminal. A stack is shown top first, as on GitHub."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ..text import plural
from .tables import table

if TYPE_CHECKING:
    from ..stacks.absorbing import Absorbed
    from ..stacks.checkout import Checkout
    from ..stacks.drafts import Marking
    from ..stacks.editing import Edit
    from ..stacks.landing.plan import Landing
    from ..stacks.listing import Listed, Listing
    from ..stacks.overview import Overview, Row
    from ..stacks.pruning import Pruning
    from ..stacks.pulling import Pulled
    from ..stacks.resolving import Conflict
    from ..stacks.restacking import Restacked
    from ..stacks.rewording import Rewording
    from ..stacks.submitting.plan import Submission

_SUBMITTED = {"create": "created", "update": "updated", "reword": "reworded", "keep": "unchanged", "skip": "empty"}
_PULLED = {"keep": "unchanged", "rebase": "rebased", "merge": "merged", "add": "added"}
_EDITED = {"keep": "unchanged", "rebase": "rebased", "edit": "edited"}
_RESTACKED = {"keep": "unchanged", "rebase": "rebased", "landed": "landed", "drop": "redundant", "unlink": "unlinked"}


def submission_lines(submission: Submission, dry_run: bool) -> Iterator[str]:
    yield f"{'Would submit' if dry_run else 'Submitted'} against {submission.base}:"
    yield from _stack([(_SUBMITTED[step.action], step.url or "", step.title) for step in submission.commits])
    for each in submission.dropped:
        if each.close:
            yield f"{'Would close' if dry_run else 'Closed'} #{each.pr} ({each.title}), which has left the stack."
        else:
            yield f"#{each.pr} ({each.title}) has left the stack. To close it, submit with --close-dropped."


def landing_lines(landing: Landing) -> Iterator[str]:
    landed = [step for step in landing.pulls if step.status == "landed"]
    if landing.blockers:
        yield f"#{landing.pr} cannot land on {landing.branch} yet:"
        yield from (f"  {blocker.reason}" for blocker in landing.blockers)
    elif steps := landed or landing.to_land:
        through = f"#{landing.landing_pr}" if landing.landing_pr else "an ordinary pull request"
        route = f", through {through}" if landing.through_pull else ""
        yield f"{'Landed' if landed else 'Would land'} {plural(len(steps), 'pull request')} on {landing.branch}{route}:"
        yield from _stack([(f"{step.commit or '':.9}", f"#{step.pr}", step.title) for step in steps])
    else:
        yield f"#{landing.pr} has already landed."
    yield from (f"overridden: {each.reason}" for each in landing.overridden)
    yield from (f"note: {note}" for note in landing.notes)


def checkout_lines(checkout: Checkout, dry_run: bool) -> Iterator[str]:
    yield f"{'Would check' if dry_run else 'Checked'} out #{checkout.pr} at {checkout.commit:.9}: {checkout.title}"
    if checkout.behind:
        yield "note: The pull request shows other code than this commit. Take it in with `stack pull`."


def left_behind_warning(commits: Sequence[str]) -> str:
    named = f"{commits[0]:.9}"
    if len(commits) > 1:
        named += f" and {len(commits) - 1} below it"
    return (
        f"warning: This checkout leaves behind {named}, which no branch holds. "
        f"To get that work back, run `git switch -c NAME {commits[0]:.9}`."
    )


def pulled_lines(pulled: Pulled, dry_run: bool) -> Iterator[str]:
    if conflict := pulled.conflict:
        yield from _conflict_lines(conflict, "what was pushed", pulled.worktree, "pull")
    elif all(step.action == "keep" for step in pulled.commits):
        yield "There is nothing to pull."
    else:
        yield "Would pull:" if dry_run else "Pulled:"
        yield from _stack([(_PULLED[step.action], _name(step.pr), step.title) for step in pulled.commits])
    yield from (f"note: {note}" for note in pulled.notes)


def restacked_lines(restacked: Restacked, dry_run: bool, onto: str, *, on_github: bool) -> Iterator[str]:
    if restacked.conflict:
        yield from _conflict_lines(restacked.conflict, onto, restacked.worktree, "restack")
        if on_github:
            yield "Nothing was pushed. Run `stack checkout` and `stack restack` to resolve it."
    elif restacked.tip == restacked.previous:
        yield "There is nothing to restack."
    else:
        yield f"{'Would restack' if dry_run else 'Restacked'} onto {onto}:"
        yield from _restack_rows(restacked)
        if not (dry_run or on_github) and any(step.commit for step in restacked.commits):
            option = "" if onto == restacked.base else f" --base {onto}"
            yield f"Run `stack submit{option}` to update the pull requests."
    yield from (f"note: {note}" for note in restacked.notes)


def edit_start_lines(edit: Edit, dry_run: bool) -> Iterator[str]:
    yield f"{'Would check' if dry_run else 'Checked'} out {edit.tip:.9}: {edit.commits[0].title}"
    if not dry_run:
        yield "Amend it or add commits, and then run `stack edit --continue`."


def edit_lines(edit: Edit, dry_run: bool) -> Iterator[str]:
    if edit.conflict:
        yield from _conflict_lines(edit.conflict, "your edit", edit.worktree, "edit")
    elif edit.tip == edit.previous:
        yield "The edit changed nothing."
    else:
        yield f"{'Would finish' if dry_run else 'Finished'} the edit{':' if edit.commits else '.'}"
        yield from _stack([(_EDITED[step.action], _name(step.pr), step.title) for step in edit.commits])
    yield from (f"note: {note}" for note in edit.notes)


def absorbed_lines(absorbed: Absorbed, dry_run: bool) -> Iterator[str]:
    if absorbed.changed:
        yield f"{'Would amend' if dry_run else 'Amended'} {plural(len(absorbed.changed), 'commit')}:"
        yield from _stack(
            [(f"{each.commit:.9}", _name(each.pr), each.title, ", ".join(each.paths)) for each in absorbed.changed]
        )
    if absorbed.left:
        yield "These changes stay staged. Commit them, or name their commit with --into:"
    for each in absorbed.left:
        place = f"{each.path}:{each.line}" if each.line else each.path
        yield f"  {place}: {each.reason}"
    yield from (f"note: {note}" for note in absorbed.notes)


def overview_lines(overview: Overview, pr: int | None) -> Iterator[str]:
    """`pr` is given if the stack is that pull request's, and not the one that is checked out."""
    yield f"{plural(len(overview.commits), 'commit')} on {overview.base}"
    yield from _overview_rows(overview, pr)


def listing_lines(listing: Listing) -> Iterator[str]:
    if not listing.stacks:
        yield f"{listing.user} has no open stacks."
    for position, each in enumerate(listing.stacks):
        if position:
            yield ""
        here = f", here as {', '.join(each.branches)}" if each.branches else ""
        yield f"#{each.pr}: {plural(len(each.commits), 'commit')} on {each.base}{here}"
        yield from _overview_rows(each, each.pr)


def marking_lines(marking: Marking, dry_run: bool) -> Iterator[str]:
    state = "draft" if marking.draft else "ready for review"
    if marking.changed:
        yield f"{'Would mark' if dry_run else 'Marked'} as {state}:"
        yield from _stack([(each.url, each.title) for each in marking.changed])
    else:
        yield f"Each is already marked as {state}."


def rewording_lines(rewording: Rewording, verb: str) -> Iterator[str]:
    yield f"{verb} {plural(len(rewording.changed), 'commit')}{':' if rewording.changed else '.'}"
    yield from _stack([(f"{change.commit:.9}", _name(change.pr), change.title) for change in rewording.changed])


def pruning_lines(pruning: Pruning, dry_run: bool) -> Iterator[str]:
    if not pruning.pruned:
        yield "There is nothing to prune."
    for each in pruning.pruned:
        tips = ", ".join(f"{name} ({sha:.9})" for name, sha in each.branches.items())
        yield f"{'Would delete' if dry_run else 'Deleted'} {tips}, of {_name(each.pr) or 'no pull request'}."


def _overview_rows(stack: Overview | Listed, pr: int | None) -> Iterator[str]:
    yield from _stack(
        [(f"{row.commit:.9}", _name(row.pr), row.state, row.title, _standing(row)) for row in stack.commits]
    )
    if stack.restack is None:
        return
    reasons = {
        "landed": "Part of the stack has landed",
        "conflict": f"The stack conflicts with {stack.base}",
        "behind": f"{stack.base} has {plural(stack.behind, 'newer commit')}",
    }
    command = "`stack restack`"
    if pr:
        command = f"`stack checkout {pr}` and {command}" if stack.restack == "conflict" else f"`stack restack {pr}`"
    yield f"{reasons[stack.restack]}. Run {command}."


def _restack_rows(restacked: Restacked) -> Iterator[str]:
    return _stack([(_RESTACKED[step.action], _name(step.pr), step.title) for step in restacked.commits])


def _conflict_lines(conflict: Conflict, other: str, worktree: str | None, command: str) -> Iterator[str]:
    yield f"{_name(conflict.pr) or 'The commit'} ({conflict.title}) conflicts with {other}, in:"
    yield from (f"  {path}" for path in conflict.paths)
    if worktree:
        yield f"Resolve and `git add` in {worktree}, then run `stack {command} --continue` from here."


def _standing(row: Row) -> str:
    parts = []
    if row.needs:
        parts.append(f"needs {row.needs}")
    if row.approved:
        parts.append(f"approved by {', '.join(row.approved)}")
    if row.changes_requested:
        parts.append(f"changes requested by {', '.join(row.changes_requested)}")
    if row.checks:
        counts = (f"{count} {word}" for word, count in sorted(row.checks.items()))
        parts.append(f"checks: {', '.join(counts)}")
    return "; ".join(parts)


def _name(pr: int | None) -> str:
    return f"#{pr}" if pr else ""


def _stack(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    return (f"  {line}" for line in table(rows[::-1]))
