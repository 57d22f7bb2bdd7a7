"""The commands of `stack` that rewrite its commits. Each imports its code when it runs, to start quickly."""

import click

from ..errors import ReleaseError
from ..git.head import Head
from ..stacks import local
from . import stack_text
from .common import Invocation, dry_run_option, invocation
from .stack_common import base_option, open_remote

_continue_option = click.option(
    "--continue", "resume", is_flag=True, help="Go on, once any conflict is resolved and added."
)
_abort_option = click.option("--abort", is_flag=True, help="Give up, and leave the commits as they were.")


@click.command()
@_continue_option
@_abort_option
@base_option
@dry_run_option
@invocation
def pull(run: Invocation, resume: bool, abort: bool, base: str | None, dry_run: bool) -> None:
    """Merge other people's updates to the pull requests into your commits. Exits 1 at a conflict."""
    from ..stacks import pulling
    from ..stacks.resolving import Resolutions

    if resume and abort:
        raise ReleaseError("Give --continue or --abort, not both.")
    remote = open_remote(run, writes=not dry_run)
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


@click.command()
@click.argument("pull", metavar="[PR]", required=False)
@click.option("--onto", metavar="BRANCH", help="Rebase onto this branch. Default: the one that the stack lands on.")
@_continue_option
@_abort_option
@base_option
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
    remote = open_remote(run, writes=not dry_run)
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


@click.command()
@click.argument("commit", required=False)
@_continue_option
@_abort_option
@base_option
@dry_run_option
@invocation
def edit(run: Invocation, commit: str | None, resume: bool, abort: bool, base: str | None, dry_run: bool) -> None:
    """Check out a commit of the stack to amend it. With --continue, those above follow. Exits 1 at a conflict."""
    from ..stacks import editing
    from ..stacks.resolving import Resolutions

    if sum([resume, abort, commit is not None]) != 1:
        raise ReleaseError("Give one of COMMIT, --continue and --abort.")
    remote = open_remote(run, writes=not dry_run, fetches=False)
    resolutions = Resolutions(remote.repo, "edit")
    if commit is not None:
        planned = editing.plan_start(remote, resolutions, commit, base)
        if not dry_run:
            editing.start(remote.repo, planned, resolutions)
        run.show(planned, stack_text.edit_start_lines(planned, dry_run))
    elif abort:
        planned = editing.plan_abort(remote.repo, resolutions)
        # Said first, since a hook or a signal can end the command after HEAD has moved.
        for note in planned.notes:
            run.tell(f"warning: {note}")
        if not dry_run:
            editing.abort(remote.repo, planned, resolutions)
        run.show(planned, ["Your commits are as they were before the edit."])
    else:
        planned = editing.plan_finish(remote, resolutions)
        if not dry_run:
            planned = editing.finish(remote.repo, planned, resolutions)
        run.show(planned, stack_text.edit_lines(planned, dry_run))
    if planned.conflict:
        run.answer_no()


@click.command()
@click.option("--into", metavar="COMMIT", help="Put all that is staged into this commit, or this pull request's.")
@base_option
@dry_run_option
@invocation
def absorb(run: Invocation, into: str | None, base: str | None, dry_run: bool) -> None:
    """Amend each staged change into the commit that wrote its lines. Exits 1 if none could be."""
    from ..stacks import absorbing

    remote = open_remote(run, writes=not dry_run, fetches=False)
    head = Head.read(remote.repo)
    planned = absorbing.plan(remote, head, into, base)
    if not dry_run:
        head.relabel(planned.tip, "stack absorb")
    run.show(planned, stack_text.absorbed_lines(planned, dry_run))
    if not planned.changed:
        run.answer_no()


@click.command()
@base_option
@dry_run_option
@invocation
def sync(run: Invocation, base: str | None, dry_run: bool) -> None:
    """Copy the pull requests' titles and descriptions into your commits' messages."""
    from ..stacks import rewording

    remote = open_remote(run, writes=not dry_run)
    found = local.read(remote, base)
    planned = rewording.plan_sync(remote, found)
    if not dry_run:
        found.head.relabel(planned.tip, "stack sync")
    run.show(planned, stack_text.rewording_lines(planned, "Would reword" if dry_run else "Reworded"))


@click.command()
@click.argument("revisions", nargs=-1, metavar="[COMMIT]...")
@dry_run_option
@invocation
def unlink(run: Invocation, revisions: tuple[str, ...], dry_run: bool) -> None:
    """Part commits from their pull requests, so that submit opens new ones. Default: the whole stack."""
    from ..stacks import rewording

    remote = open_remote(run, writes=not dry_run)
    head = Head.read(remote.repo)
    planned = rewording.plan_unlink(remote, head, revisions)
    if not dry_run:
        rewording.apply_unlink(remote, head, planned)
    run.show(planned, stack_text.rewording_lines(planned, "Would unlink" if dry_run else "Unlinked"))


@click.command()
@click.argument("pull", metavar="PR")
@click.argument("revision", metavar="[COMMIT]", default="HEAD")
@dry_run_option
@invocation
def link(run: Invocation, pull: str, revision: str, dry_run: bool) -> None:
    """Tie a commit that has lost its trailers to its pull request again. Default: HEAD."""
    from ..stacks import rewording

    remote = open_remote(run, writes=not dry_run)
    head = Head.read(remote.repo)
    planned = rewording.plan_link(remote, head, remote.forge.pull_number(pull), revision)
    if not dry_run:
        head.relabel(planned.tip, "stack link")
    run.show(planned, stack_text.rewording_lines(planned, "Would link" if dry_run else "Linked"))


COMMANDS = (pull, restack, edit, absorb, sync, unlink, link)
