"""`undo`."""

import click

from ..workflows.undo import Undo, apply_undo, plan_undo
from .common import Invocation, dry_run_option, invocation


@click.command()
@dry_run_option
@invocation
def undo(run: Invocation, dry_run: bool) -> None:
    """Take back the last cut, pick or bump --commit.

    It refuses if that was pushed or built on. Run it again to take back the one before.
    """
    project = run.project(writes=not dry_run)
    plan = plan_undo(project)
    if not dry_run:
        apply_undo(project, plan)
    run.show(plan, [_described(each, dry_run) for each in (plan, *plan.others)])


def _described(plan: Undo, dry_run: bool) -> str:
    if plan.previous is None:
        return f"{plan.branch} is gone, so nothing of `{plan.action}` is left to take back."
    if plan.previous == plan.tip:
        return f"`{plan.action}` was taken back already."
    outcome = f"back at {plan.tip[:9]}" if plan.tip else "deleted"
    verb = "Would undo" if dry_run else "Undid"
    return f"{verb} `{plan.action}`: {plan.branch} {outcome} (it was at {plan.previous[:9]})."
