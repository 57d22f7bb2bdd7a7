"""`stack`, and its commands for pull requests. All but `submit` import their code when they run, to start quickly."""

import sys
from dataclasses import replace
from typing import Any

import click
from click.core import ParameterSource

from .. import processes
from ..errors import ReleaseError
from ..stacks import ci_filters
from ..stacks.submitting import apply, plan, reading
from ..text import for_display
from . import stack_commits, stack_text
from .common import Invocation, dry_run_option, invocation
from .stack_common import base_option, open_remote


@click.group(commands=stack_commits.COMMANDS)
def stack() -> None:
    """Turn each commit into a pull request, as ghstack does, and land them."""


@stack.command()
@click.argument("top", metavar="[REV]", required=False)
@base_option
@click.option("-m", "--message", "note", default="Update", metavar="TEXT", help="What this update is, for reviewers.")
@click.option("-u", "--update-fields", is_flag=True, help="Replace titles and descriptions with the commits' messages.")
@click.option("--draft", is_flag=True, help="Open new pull requests as drafts.")
@click.option("--reviewer", "reviewers", multiple=True, metavar="NAMES", help="People or ORG/TEAMs, with commas.")
@click.option("--label", "labels", multiple=True, metavar="NAMES", help="Labels to add, with commas.")
@click.option("--close-dropped", is_flag=True, help="Close the pull requests whose commits have left the stack.")
@click.option("--force", is_flag=True, help="Overwrite updates that were made elsewhere.")
@click.option("--allow-duplicates", is_flag=True, help="Open a pull request even if an open one looks the same.")
@dry_run_option
@invocation
def submit(run: Invocation, dry_run: bool, **options: Any) -> None:
    """Open or update a pull request for each commit up to REV, which is HEAD by default."""
    remote, request = open_remote(run, writes=not dry_run), reading.Request(**options)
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
    # A fetch and two pushes.
    click.get_current_context().with_resource(processes.expecting(1 if dry_run else 3))
    from ..workflows import land as workflow
    from ..workflows import land_waiting

    if not wait and click.get_current_context().get_parameter_source("timeout") is not ParameterSource.DEFAULT:
        raise ReleaseError("--timeout says how long --wait waits. Add --wait, or leave out --timeout.")
    if wait and force is not None:
        raise ReleaseError("--force does not wait for CI. Give --wait or --force, not both.")
    remote = open_remote(run, writes=not (dry_run or wait))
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

    remote = open_remote(run, writes=not dry_run)
    planned = checking_out.plan(remote, remote.forge.pull_number(pull))
    # Said first, since a hook or a signal can end the command after HEAD has moved.
    if planned.left_behind:
        run.tell(stack_text.left_behind_warning(planned.left_behind))
    if not dry_run:
        checking_out.apply(remote, planned)
    run.show(planned, stack_text.checkout_lines(planned, dry_run))


@stack.command()
@click.argument("pull", metavar="[PR]", required=False)
@base_option
@invocation
def log(run: Invocation, pull: str | None, base: str | None) -> None:
    """Show the stack at HEAD, or under a pull request, with states, reviews and checks."""
    from ..stacks import overview

    remote = open_remote(run, writes=False)
    shown = overview.of_pull(remote, remote.forge.pull_number(pull)) if pull else overview.of_head(remote, base)
    run.show(shown, stack_text.overview_lines(shown, remote.forge.pull_number(pull) if pull else None))


@stack.command("list")
@click.option("--user", metavar="LOGIN", help="Whose stacks. Default: yours.")
@invocation
def list_stacks(run: Invocation, user: str | None) -> None:
    """Show every stack of yours that has an open pull request."""
    from ..stacks import listing

    found = listing.read(open_remote(run, writes=False), user)
    run.show(found, stack_text.listing_lines(found))


@stack.command()
@click.argument("pulls", nargs=-1, metavar="[PR]...")
@click.option("--undo", is_flag=True, help="Make them drafts again.")
@base_option
@dry_run_option
@invocation
def ready(run: Invocation, pulls: tuple[str, ...], undo: bool, base: str | None, dry_run: bool) -> None:
    """Mark draft pull requests as ready for review. Default: the whole stack."""
    from ..stacks import drafts

    remote = open_remote(run, writes=False)
    marking = drafts.plan(remote, [remote.forge.pull_number(pull) for pull in pulls], base, draft=undo)
    if not dry_run:
        drafts.apply(remote, marking)
    run.show(marking, stack_text.marking_lines(marking, dry_run))


@stack.command()
@dry_run_option
@invocation
def prune(run: Invocation, dry_run: bool) -> None:
    """Delete the branches of your closed pull requests."""
    from ..stacks import pruning

    remote = open_remote(run, writes=not dry_run)
    planned = pruning.plan(remote)
    if not dry_run:
        pruning.apply(remote, planned)
    run.show(planned, stack_text.pruning_lines(planned, dry_run))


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
