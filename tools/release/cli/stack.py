"""`stack` and its commands. All but `submit` import their own code when they run, so that it starts quickly."""

import sys
from dataclasses import replace
from typing import Any

import click

from ..errors import ReleaseError
from ..git.head import Head
from ..stacks import ci_filters, local
from ..stacks.remote import StackRemote
from ..stacks.submitting import apply, plan, reading
from ..text import for_display
from . import stack_text
from .common import Invocation, dry_run_option, invocation

_base_option = click.option(
    "-B", "--base", metavar="BRANCH", help="The branch to land on. Default: as last submitted, else the trunk."
)
_continue_option = click.option(
    "--continue", "resume", is_flag=True, help="Go on, once any conflict is resolved and added."
)
_abort_option = click.option("--abort", is_flag=True, help="Give up, and leave the commits as they were.")


@click.group()
def stack() -> None:
    """Turn each commit into a pull request, as ghstack does, and land them."""


@stack.command()
@click.argument("top", metavar="[REV]", required=False)
@_base_option
@click.option("-m", "--message", "note", default="Update", metavar="TEXT", help="What this update is, for reviewers.")
@click.option("-u", "--update-fields", is_flag=True, help="Replace titles and descriptions with the commits' messages.")
@click.option("--draft", is_flag=True, help="Open new pull requests as drafts.")
@click.option("--reviewer", "reviewers", multiple=True, metavar="NAMES", help="People or ORG/TEAMs, with commas.")
@click.option("--label", "labels", multiple=True, metavar="NAMES", help="Labels to add, with commas.")
@click.option("--close-dropped", is_flag=True, help="Close the pull requests whose commits have left the stack.")
@click.option("--force", is_flag=True, help="Overwrite updates that were made elsewhere.")
@dry_run_option
@invocation
def submit(run: Invocation, dry_run: bool, **options: Any) -> None:
    """Open or update a pull request for each commit up to REV, which is HEAD by default."""
    remote, request = _remote(run, writes=not dry_run), reading.Request(**options)
    facts = reading.read(remote, request)
    submission = plan.plan(facts, request)
    top = next((step for step in reversed(submission.commits) if step.slot), None)
    if top and top.slot and (advice := ci_filters.advice(remote.repo, top.commit, submission.base, top.slot)):
        run.tell(f"warning: {advice}")
    if not dry_run:
        if sys.stdin.isatty() and not run.as_json:
            submission = replace(submission, dropped=tuple(map(_offered, submission.dropped)))
        submission = apply.apply(remote, facts, submission, request)
    run.show(_submission_document(submission), stack_text.submission_lines(submission, dry_run))


@stack.command()
@click.argument("pull", metavar="PR")
@click.option("-B", "--base", metavar="BRANCH", help="Its branch, where ghstack submitted it and several would fit.")
@click.option("--override", metavar="REASON", help="Land without the branch's approvals, or though no CI can run.")
@click.option("--force", metavar="REASON", help="Land whatever CI says. Approvals are still needed.")
@click.option("--wait", is_flag=True, help="Wait for unfinished CI, and then land.")
@click.option(
    "--timeout", type=click.IntRange(1, 86400), default=7200, metavar="SECONDS", help="How long --wait waits at most."
)
@dry_run_option
@invocation
def land(
    run: Invocation,
    pull: str,
    base: str | None,
    override: str | None,
    force: str | None,
    wait: bool,
    timeout: int,
    dry_run: bool,
) -> None:
    """Land a pull request and those below it. Exits 1 if any may not land."""
    from ..workflows import land as workflow
    from ..workflows import land_waiting

    if wait and force is not None:
        raise ReleaseError("--force does not wait for CI. Give --wait or --force, not both.")
    remote = _remote(run, writes=not (dry_run or wait))
    number = remote.forge.pull_number(pull)
    if wait and not dry_run:
        landing = land_waiting.land_when_ready(remote, number, base, override=override, timeout=timeout)
    else:
        landing = workflow.land(remote, number, base, override=override, force=force, dry_run=dry_run)
    run.show(landing, stack_text.landing_lines(landing))
    if landing.blockers:
        run.answer_no()


@stack.command()
@click.argument("pull", metavar="PR")
@dry_run_option
@invocation
def checkout(run: Invocation, pull: str, dry_run: bool) -> None:
    """Detach HEAD at a pull request's commit."""
    from ..stacks import checkout as checking_out

    remote = _remote(run, writes=not dry_run)
    planned = checking_out.plan(remote, remote.forge.pull_number(pull))
    # Said first, since a hook or a signal can end the command after HEAD has moved.
    if planned.left_behind:
        run.tell(stack_text.left_behind_warning(planned.left_behind))
    if not dry_run:
        checking_out.apply(remote, planned)
    run.show(planned, stack_text.checkout_lines(planned, dry_run))


@stack.command()
@_continue_option
@_abort_option
@_base_option
@dry_run_option
@invocation
def pull(run: Invocation, resume: bool, abort: bool, base: str | None, dry_run: bool) -> None:
    """Merge other people's updates to the pull requests into your commits. Exits 1 at a conflict."""
    from ..stacks import pulling
    from ..stacks.resolving import Resolutions

    if resume and abort:
        raise ReleaseError("Give --continue or --abort, not both.")
    remote = _remote(run, writes=not dry_run)
    resolutions = Resolutions(remote.repo)
    if abort:
        if not dry_run:
            resolutions.forget()
        run.show(pulling.Pulled(Head.read(remote.repo).sha), ["Your commits are as they were before the pull."])
        return
    if resume:
        resolutions.accept()
    else:
        resolutions.require_none_waiting()
    found = local.read(remote, base)
    pulled = pulling.plan(remote, found, resolutions)
    if not dry_run:
        pulled = pulling.apply(remote, found, pulled, resolutions)
    run.show(pulled, stack_text.pulled_lines(pulled, dry_run))
    if pulled.conflict:
        run.answer_no()


@stack.command()
@click.argument("pull", metavar="[PR]", required=False)
@click.option("--onto", metavar="BRANCH", help="Rebase onto this branch. Default: the one that the stack lands on.")
@_continue_option
@_abort_option
@_base_option
@dry_run_option
@invocation
def restack(
    run: Invocation, pull: str | None, onto: str | None, resume: bool, abort: bool, base: str | None, dry_run: bool
) -> None:
    """Rebase the stack onto its branch, and drop what has landed. With PR, do it on GitHub. Exits 1 at a conflict."""
    from ..stacks import remote_restacking, restacking
    from ..stacks.resolving import Resolutions

    if sum([resume, abort, bool(pull or onto or base)]) > 1:
        raise ReleaseError("Give --continue or --abort alone. The restack goes on as it began.")
    remote = _remote(run, writes=not dry_run)
    if pull:
        planned = remote_restacking.plan(remote, remote.forge.pull_number(pull), base, onto)
        restacked = planned.restacked if dry_run else remote_restacking.apply(remote, planned)
    else:
        resolutions = Resolutions(remote.repo, "restack")
        if abort:
            if not dry_run:
                resolutions.forget()
            run.show({"tip": Head.read(remote.repo).sha}, ["Your commits are as they were before the restack."])
            return
        found = restacking.resume(remote, resolutions) if resume else restacking.begin(remote, resolutions, base, onto)
        restacked = restacking.plan(remote, found, resolutions.arguments["onto"], resolutions)
        if not dry_run:
            restacked = restacking.apply(found, restacked, resolutions)
    run.show(restacked, stack_text.restacked_lines(restacked, dry_run, onto or restacked.base, on_github=bool(pull)))
    if restacked.conflict:
        run.answer_no()


@stack.command()
@click.argument("pull", metavar="[PR]", required=False)
@_base_option
@invocation
def log(run: Invocation, pull: str | None, base: str | None) -> None:
    """Show the stack at HEAD, or under a pull request, with states, reviews and checks."""
    from ..stacks import overview

    remote = _remote(run, writes=False)
    shown = overview.of_pull(remote, remote.forge.pull_number(pull)) if pull else overview.of_head(remote, base)
    run.show(shown, stack_text.overview_lines(shown))


@stack.command()
@_base_option
@dry_run_option
@invocation
def sync(run: Invocation, base: str | None, dry_run: bool) -> None:
    """Copy the pull requests' titles and descriptions into your commits' messages."""
    from ..stacks import rewording

    remote = _remote(run, writes=not dry_run)
    found = local.read(remote, base)
    planned = rewording.plan_sync(remote, found)
    if not dry_run:
        found.head.relabel(planned.tip, "stack sync")
    run.show(planned, stack_text.rewording_lines(planned, "Would reword" if dry_run else "Reworded"))


@stack.command()
@click.argument("revisions", nargs=-1, metavar="[COMMIT]...")
@dry_run_option
@invocation
def unlink(run: Invocation, revisions: tuple[str, ...], dry_run: bool) -> None:
    """Part commits from their pull requests, so that submit opens new ones. Default: the whole stack."""
    from ..stacks import rewording

    remote = _remote(run, writes=not dry_run)
    head = Head.read(remote.repo)
    planned = rewording.plan_unlink(remote, head, revisions)
    if not dry_run:
        rewording.apply_unlink(remote, head, planned)
    run.show(planned, stack_text.rewording_lines(planned, "Would unlink" if dry_run else "Unlinked"))


@stack.command()
@dry_run_option
@invocation
def prune(run: Invocation, dry_run: bool) -> None:
    """Delete the branches of your closed pull requests."""
    from ..stacks import pruning

    remote = _remote(run, writes=not dry_run)
    planned = pruning.plan(remote)
    if not dry_run:
        pruning.apply(remote, planned)
    run.show(planned, stack_text.pruning_lines(planned, dry_run))


def _remote(run: Invocation, *, writes: bool) -> StackRemote:
    remote = StackRemote(run.project(writes=writes), run.tell)
    run.progress.announce(f"Reading the stack from {remote.name}")
    return remote


def _submission_document(submission: plan.Submission) -> dict[str, object]:
    """What becomes of each commit, without the plan's instructions for getting there."""
    commits = [
        {
            "commit": step.commit,
            "title": step.title,
            "action": step.action,
            "pr": step.pr,
            "url": step.url,
            "branch": f"{step.slot}/head" if step.slot else None,
        }
        for step in submission.commits
    ]
    return {"base": submission.base, "tip": submission.tip, "commits": commits, "dropped": submission.dropped}


def _offered(dropped: plan.Dropped) -> plan.Dropped:
    question = for_display(f"#{dropped.pr} ({dropped.title}) has left the stack. Close it?")
    return replace(dropped, close=dropped.close or click.confirm(question, err=True))
