"""Landing a stack, once triage has found that CI lets each of its pull requests in."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..errors import ReleaseError
from ..github.errors import GitHubError
from ..stacks import ci_filters, slots
from ..stacks.landing import apply, plan, reading
from ..stacks.landing.plan import Blocker, Landing
from ..stacks.landing.reading import Facts
from ..stacks.remote import StackRemote
from ..text import plural
from ..triage.pulls import STACK_ADVICE, judge_heads
from ..triage.report import Report

_MOST_NAMED = 3


def land(
    remote: StackRemote,
    number: int,
    base: str | None,
    *,
    override: str | None = None,
    force: str | None = None,
    heads: Mapping[int, str] | None = None,
    expects_checks: bool = False,
    dry_run: bool,
) -> Landing:
    """Nothing is written if the result has blockers, unless it waits for a landing pull request.

    `override` is a reason to do without approvals, and `force` one to do without CI. With `heads`, only those versions
    of those pull requests may land. With `expects_checks`, one that has no checks yet is pending.
    """
    for flag, reason in (("--override", override), ("--force", force)):
        if reason is not None and not reason.strip():
            raise ReleaseError(f"{flag} needs a reason, which is posted on the pull requests. Say why.")
    facts = replace(reading.read(remote, number, base, override), force=force)
    landing = plan.plan(facts)
    if heads is not None:
        landing = replace(landing, blockers=(*_updated(landing, heads), *landing.blockers))
    if landing.to_land and not landing.blockers:
        landing = _checked(remote, facts, landing, expects_checks)
    return landing if dry_run or landing.blockers else apply.apply(remote, facts, landing)


def _updated(landing: Landing, heads: Mapping[int, str]) -> list[Blocker]:
    return [
        Blocker(step.pr, f"#{step.pr} was updated after it was asked to land. Look at it, and ask again.")
        for step in landing.to_land
        if heads.get(step.pr) != step.head
    ]


def _checked(remote: StackRemote, facts: Facts, landing: Landing, expects_checks: bool) -> Landing:
    assert landing.branch
    heads = {step.pr: step.head for step in landing.to_land}
    try:
        reports = judge_heads(remote.project, heads, landing.branch, remote.tell)
    except GitHubError as error:
        if facts.force is None:
            raise
        unread = [Blocker(number, f"The checks of #{number} could not be read. {error}") for number in heads]
        return replace(landing, overridden=(*landing.overridden, *unread))
    landing = _with_filters(remote, facts, _gated(landing, reports), reports)
    if facts.force is not None:
        # The push itself makes sure that no head has moved since the plan.
        return replace(landing, blockers=(), overridden=(*landing.overridden, *landing.blockers))
    if expects_checks and not landing.blockers:
        unchecked = [report.pr for report in reports if report.unchecked]
        awaited = [Blocker(number, f"#{number} has no checks yet.", pending=True) for number in unchecked]
        return replace(landing, blockers=tuple(awaited))
    return landing


def _gated(landing: Landing, reports: Sequence[Report]) -> Landing:
    blockers, notes, unchecked = [], [], []
    excused: dict[int, list[str]] = defaultdict(list)
    for step, report in zip(landing.to_land, reports, strict=True):
        if report.head != step.head:
            blockers.append(Blocker(step.pr, f"#{step.pr} was pushed to a moment ago. Run the command again."))
        elif report.unchecked:
            unchecked.append(f"#{step.pr}")
        elif not report.mergeable:
            reason = f"#{step.pr} has {_troubles(report)}. See `triage pr {step.pr}`."
            is_unfinished = bool(report.pending) or not report.cancelled
            blockers.append(Blocker(step.pr, reason, pending=is_unfinished and not report.having("new")))
        else:
            if report.excused:
                excused[len(report.excused)].append(f"#{step.pr}")
            if unfinished := [*report.pending, *report.cancelled]:
                notes.append(f"#{step.pr} has {_listed(unfinished, 'unfinished job')}, which no rule requires.")
    for count, names in excused.items():
        subject = f"Each of {', '.join(names)}" if len(names) > 1 else names[0]
        notes.append(f"{subject} has {plural(count, 'failure')} that it did not cause.")
    if unchecked:
        notes.append(f"No checks ran on {', '.join(unchecked)}, and none is required.")
    return replace(landing, blockers=tuple(blockers), notes=(*landing.notes, *notes))


def _with_filters(remote: StackRemote, facts: Facts, landing: Landing, reports: Sequence[Report]) -> Landing:
    """Say why CI did not run. A pull request that nothing has tested for that reason may not land."""
    assert landing.branch
    lacking = [report for report in reports if report.unchecked or report.missing]
    sample = (lacking or reports)[0]
    assert sample.pr
    slot = slots.name_of(remote.pulls[sample.pr])
    advice = slot and ci_filters.advice(remote.repo, sample.head, landing.branch, slot)
    if advice:
        untested = [Blocker(each.pr, f"CI has not tested #{each.pr}.") for each in lacking if each.unchecked]
        landing = replace(landing, notes=(*landing.notes, advice))
        if facts.force is not None:
            return replace(landing, overridden=(*landing.overridden, *untested))
        return plan.unless_overridden(landing, facts, untested)
    if any(report.missing for report in reports):
        return replace(landing, notes=(*landing.notes, STACK_ADVICE))
    return landing


def _troubles(report: Report) -> str:
    kinds = {
        "new failure": [failure.test or failure.job for failure in report.having("new")],
        "running job": report.pending,
        "cancelled job": report.cancelled,
        "missing required job": report.missing,
    }
    return " and ".join(_listed(names, noun) for noun, names in kinds.items() if names)


def _listed(names: Sequence[str], noun: str) -> str:
    return f"{plural(len(names), noun)} ({', '.join(names[:_MOST_NAMED])}{', …' * (len(names) > _MOST_NAMED)})"
