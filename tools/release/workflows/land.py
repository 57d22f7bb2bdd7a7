"""Landing a stack, once triage has found that CI lets each of its pull requests in."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ..stacks.landing import apply, plan, reading
from ..stacks.landing.plan import Blocker, Landing
from ..stacks.remote import StackRemote
from ..text import plural
from ..triage.pulls import judge_heads
from ..triage.report import Report

_MOST_NAMED = 3


def land(remote: StackRemote, number: int, base: str | None, *, dry_run: bool) -> Landing:
    """Nothing is written if the result has blockers, unless it waits for a landing pull request."""
    facts = reading.read(remote, number, base)
    landing = plan.plan(facts)
    if landing.branch and landing.to_land and not landing.blockers:
        heads = {step.pr: step.head for step in landing.to_land}
        landing = _gated(landing, judge_heads(remote.project, heads, landing.branch, remote.tell))
    return landing if dry_run or landing.blockers else apply.apply(remote, facts, landing)


def _gated(landing: Landing, reports: Sequence[Report]) -> Landing:
    blockers, notes, unchecked = [], [], []
    excused: dict[int, list[str]] = defaultdict(list)
    for step, report in zip(landing.to_land, reports, strict=True):
        if report.head != step.head:
            blockers.append(Blocker(step.pr, f"#{step.pr} was pushed to a moment ago. Run the command again."))
        elif report.unchecked:
            unchecked.append(f"#{step.pr}")
        elif not report.mergeable:
            blockers.append(Blocker(step.pr, f"#{step.pr} has {_troubles(report)}. See `triage pr {step.pr}`."))
        elif report.excused:
            excused[len(report.excused)].append(f"#{step.pr}")
    for count, names in excused.items():
        subject = f"Each of {', '.join(names)}" if len(names) > 1 else names[0]
        notes.append(f"{subject} has {plural(count, 'failure')} that it did not cause.")
    if unchecked:
        notes.append(f"No checks ran on {', '.join(unchecked)}, and none is required.")
    return replace(landing, blockers=tuple(blockers), notes=(*landing.notes, *notes))


def _troubles(report: Report) -> str:
    kinds = {
        "new failure": [failure.test or failure.job for failure in report.having("new")],
        "running job": report.pending,
        "cancelled job": report.cancelled,
        "missing required job": report.missing,
    }
    return " and ".join(
        f"{plural(len(names), noun)} ({', '.join(names[:_MOST_NAMED])}{', …' * (len(names) > _MOST_NAMED)})"
        for noun, names in kinds.items()
        if names
    )
