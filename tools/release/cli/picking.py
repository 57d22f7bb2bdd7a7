"""`cut`, `pick` and `candidates`."""

import sys
from functools import partial

import click

from ..errors import ReleaseError
from ..history.releases import parse_version
from ..picking import by_hand
from ..picking.candidates import FEW_CONFLICTS, list_candidates
from ..picking.cut import apply_cut, from_latest_trunk, plan_cut, series_tip
from ..picking.delivery import Delivery, deliver
from ..picking.plan import PickOptions, plan_onto
from ..picking.series import Planner, SeriesPlan, plan_series
from ..picking.undefined import name_warnings
from ..text import decode
from ..versioning import groups
from .common import Invocation, dry_run_option, invocation, only_one
from .pick_text import candidate_lines, series_lines


@click.command()
@click.argument("version")
@click.option("--from", "start", metavar="REV", help="Start here instead.")
@click.option(
    "--also", multiple=True, metavar="[NAME=]VERSION", help="A group's version, if the branch is named by it."
)
@dry_run_option
@invocation
def cut(run: Invocation, version: str, start: str | None, also: tuple[str, ...], dry_run: bool) -> None:
    """Create the branch for a release.

    X.Y.0 starts from the trunk, and X.Y.Z from the last tag of its series.
    """
    project = run.project(writes=not dry_run)
    wanted = parse_version(version)
    others = groups.resolve(project, series_tip(project, wanted), also) if also else {}
    plan = plan_cut(project, wanted, start, others)
    if start is None:
        plan = from_latest_trunk(project, plan, run.tell)
    if not dry_run:
        apply_cut(project, plan)
    if plan.exists:
        run.show(plan, [f"{plan.branch} exists already, at {plan.tip[:9]}."])
    else:
        run.show(plan, [f"{'Would cut' if dry_run else 'Cut'} {plan.branch} from {plan.start} ({plan.tip[:9]})."])


@click.command()
@click.argument("refs", nargs=-1, metavar="REF...")
@click.option("--onto", metavar="BRANCH", multiple=True, help="The branch that receives the picks. Repeat for more.")
@click.option("--stack", is_flag=True, help="Also pick what is below each pull request in its stack.")
@click.option("--adapt", is_flag=True, help="Adapt a conflicting pick to the branch's code, where that is safe.")
@click.option("--with-deps", is_flag=True, help="Also pick the earlier commits that a conflicting pick needs.")
@click.option(
    "--test",
    is_flag=False,
    flag_value="",
    metavar="[COMMAND]",
    help="Run each fix's own tests without it and with it. A failure moves nothing.",
)
@click.option("--keep-order", is_flag=True, help="Pick in the order given, not the trunk's.")
@click.option("--allow-reverted", is_flag=True, help="Pick a commit even if the trunk has reverted it.")
@click.option("--resolve", is_flag=True, help="Stop at each conflict, in a separate worktree.")
@click.option("--continue", "resume", is_flag=True, help="Go on, once the conflict is edited and added.")
@click.option("--skip", is_flag=True, help="Leave the conflicting commit out, and go on.")
@click.option("--abort", is_flag=True, help="Drop the waiting picks. The branch never moved.")
@click.option("--push", is_flag=True, help="Push the branch, unless someone else has since the last fetch.")
@click.option("--pr", is_flag=True, help="Open a backport pull request, and leave the branch as it is.")
@click.option(
    "--name-check/--no-name-check", default=None, help="Warn of new undefined names. On, except in a dry run."
)
@dry_run_option
@invocation
def pick(
    run: Invocation,
    refs: tuple[str, ...],
    onto: tuple[str, ...],
    test: str | None,
    resolve: bool,
    resume: bool,
    skip: bool,
    abort: bool,
    push: bool,
    pr: bool,
    name_check: bool | None,
    dry_run: bool,
    **flags: bool,
) -> None:
    """Copy changes onto release branches, all of them or none.

    A REF is a pull request's number or URL, a commit, or a range A..B. A - reads them from standard input.
    """
    names = [name for ref in refs for name in (_piped_names() if ref == "-" else [ref])]
    project = by_hand.outside_worktree(run.project(writes=not dry_run))
    if resume or skip or abort:
        if resume + skip + abort > 1 or any(
            (refs, onto, resolve, push, pr, dry_run, test is not None, *flags.values())
        ):
            raise ReleaseError("--continue, --skip and --abort each stand alone.")
        if abort:
            dropped = by_hand.abort(project)
            run.show(dropped, [f"Dropped the picks onto {dropped.branch}."])
            return
        plans = [by_hand.resume(project) if resume else by_hand.skip(project)]
    else:
        _require_sense(refs, onto, test, resolve=resolve)
        options, delivery = PickOptions(**flags), _delivery(push=push, pr=pr)
        run.progress.announce(f"Trying the picks on {', '.join(onto)}")
        if resolve and not dry_run:
            plans = [by_hand.start(project, names, onto[0], options, delivery)]
        else:
            plans = list(plan_series(project, names, onto, options, delivery, run.tell, _planner(test)).branches)
            if not dry_run:
                plans = deliver(project, plans, delivery)

    blocked = any(plan.blocked for plan in plans)
    result = SeriesPlan(blocked, tuple(plans)) if len(set(onto)) > 1 else plans[0]
    run.show(result, series_lines(plans, dry_run=dry_run, stack=flags["stack"]))
    if blocked:
        run.answer_no()
    if name_check is None:
        name_check = not dry_run
    for plan in plans if name_check else ():
        where = f"On {plan.branch}, " if len(plans) > 1 else ""
        for warning in name_warnings(project, plan):
            run.tell(f"warning: {where}{warning}")


def _require_sense(refs: tuple[str, ...], onto: tuple[str, ...], test: str | None, *, resolve: bool) -> None:
    if not refs and test:
        raise ReleaseError(f"Name what to pick. {test!r} was taken for the command of --test, so put REFs before that.")
    if not refs or not onto:
        raise ReleaseError("Name what to pick, and where: `pick REF... --onto BRANCH`.")
    if resolve and len(set(onto)) > 1:
        raise ReleaseError(
            "--resolve takes one --onto. Resolve the newest branch, and --adapt reuses that for the rest."
        )
    if resolve and test is not None:
        raise ReleaseError("--resolve does not take --test. Resolve first, and then run the pick again with --test.")


def _delivery(*, push: bool, pr: bool) -> Delivery:
    if push and pr:
        raise ReleaseError("Choose one of --push and --pr.")
    if push:
        return "push"
    return "pr" if pr else "local"


def _planner(test: str | None) -> Planner:
    if test is None:
        return plan_onto
    from ..workflows.tested_picks.plan import plan_tested

    return partial(plan_tested, test)


def _piped_names() -> list[str]:
    """None at all is an error, since that is also what a command that failed earlier in the pipe leaves."""
    if names := decode(sys.stdin.buffer.read()).split() if sys.stdin else []:
        return names
    raise ReleaseError("Standard input names nothing to pick. Check what the command before the pipe prints.")


@click.command()
@click.option("--onto", metavar="BRANCH", multiple=True, callback=only_one, required=True, help="The release branch.")
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="Only titles with this tag or type, such as BugFix.")
@click.option("--label", "labels", multiple=True, metavar="NAMES", help="Only these GitHub labels, with commas.")
@click.option(
    "--plans/--no-plans", default=None, help=f"Find what each conflict needs. On for up to {FEW_CONFLICTS} conflicts."
)
@click.option("--adapt", is_flag=True, help="Try to adapt each conflict, as `pick --adapt` would.")
@click.option("-q", "--quiet", is_flag=True, help="Print only the hashes that can be picked, for `pick -`.")
@invocation
def candidates(
    run: Invocation,
    onto: str,
    tags: tuple[str, ...],
    labels: tuple[str, ...],
    plans: bool | None,
    adapt: bool,
    quiet: bool,
) -> None:
    """List the trunk's commits since the branch point, and what picking each would take."""
    project = run.project()
    with run.progress.spinner("Trying each commit") as count:
        found = list_candidates(project, onto, tags=tags, labels=labels, plans=plans, adapt=adapt, progress=count)
    pickable = (entry.source for entry in found.candidates if entry.status in ("clean", "adapted") or entry.needs)
    run.show(found, pickable if quiet else candidate_lines(found, filtered=bool(tags or labels)))
