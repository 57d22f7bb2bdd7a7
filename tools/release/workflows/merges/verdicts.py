"""What CI says of a merge, with triage's excuses."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from ...github import dispatches
from ...merging import options
from ...merging.rules import Rule
from ...merging.state import Request, Version
from ...triage import options as triage_options
from ...triage.jobs import matches
from ...triage.pulls import job_names, judge_heads, required_jobs
from ...triage.report import Report
from ..hub import Hub, workflows_at
from .proposals import Part, Proposal
from .review import Review

_MOST_NAMED = 10
_BEST_FIRST = ("passed", "pending", "failed")


@dataclass(frozen=True)
class Verdict:
    state: Literal["passed", "pending", "failed"]
    notes: tuple[str, ...] = ()


def of_proposal(hub: Hub, request: Request, proposal: Proposal, review: Review) -> Verdict:
    heads = {part.pull.number: part.pull.head.sha for part in proposal.parts}
    versions = {version.pr: version for version in request.versions}
    verdicts = []
    for part, report in zip(proposal.parts, judge_heads(hub.project, heads, request.branch, hub.tell), strict=True):
        number = part.pull.number
        verdict = _of_head(hub, request, versions[number], report)
        if verdict.state == "passed" and (absent := _not_run(hub, request.branch, part)):
            advice = "Push to start it, with no `[skip ci]`, or ask with `merge -f`."
            verdict = Verdict("pending", (f"#{number} has no run of {listed(absent)}. {advice}",))
        if verdict.state == "passed" and (rules := review.rules.get(number)):
            by_rule = [_by_rule(hub, rule, versions[number], report) for rule in rules]
            best = min(by_rule, key=lambda each: _BEST_FIRST.index(each.state))
            verdict = verdict if best.state == "passed" else best
        verdicts.append(verdict)
    worst = max((each.state for each in verdicts), key=_BEST_FIRST.index)
    return Verdict(worst, tuple(note for each in verdicts if each.state == worst for note in each.notes))


def failed_jobs(report: Report) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*(failure.job for failure in report.having("new")), *report.cancelled]))


def listed(names: Iterable[object]) -> str:
    distinct = list(dict.fromkeys(map(str, names)))
    more = f" and {len(distinct) - _MOST_NAMED} more" if len(distinct) > _MOST_NAMED else ""
    return ", ".join(name[:200] for name in distinct[:_MOST_NAMED]) + more


def _of_head(hub: Hub, request: Request, version: Version, report: Report) -> Verdict:
    name = f"#{version.pr}"
    if report.head != version.head:
        return Verdict("pending", (f"{name} was pushed to a moment ago.",))
    if new := [failure for failure in report.having("new") if failure.job not in version.ignored]:
        shown = listed(f"{each.test} in {each.job}" if each.test else each.job for each in new)
        return Verdict("failed", (f"{name} has new failures: {shown}. If they are unrelated, ask with `merge -i`.",))
    excused = {failure.job for failure in report.excused} - set(version.ignored)
    if len(excused) > (limit := options.settings_of(hub.project).max_excused):
        reason = f"{name} has {len(excused)} failed jobs that triage would excuse, and the limit is {limit}."
        return Verdict("failed", (f"{reason} Rebase it, or ask with `merge -i`.",))
    if report.unchecked:
        if version.had_checks or any(workflow.always_tests(request.branch) for workflow in hub.workflows):
            return Verdict("pending", (f"{name} has no checks yet.",))
        return Verdict("passed", (f"No checks ran on {name}, and none is required.",))
    if not report.mergeable:
        if report.pending:
            return Verdict("pending", (f"{name} waits for {listed(report.pending)}.",))
        if cancelled := [job for job in report.cancelled if job not in version.ignored]:
            return Verdict("failed", (f"{name} has cancelled jobs: {listed(cancelled)}. Run them again with `rerun`.",))
        if report.missing:
            return Verdict("pending", (f"{name} waits for required jobs to start: {listed(report.missing)}.",))
    notes = [f"{name} has failures that it did not cause, in {listed(sorted(excused))}."] if excused else []
    if version.ignored:
        notes.append(f"As asked, these jobs of {name} were ignored: {listed(version.ignored)}.")
    return Verdict("passed", tuple(notes))


def _not_run(hub: Hub, branch: str, part: Part) -> list[str]:
    """The workflows that should have tested the head. GitHub starts none at a conflict, or after `[skip ci]`."""
    pull, ignored = part.pull, triage_options.settings_of(hub.project).ignored

    def expected_at(commit: str) -> set[str]:
        testing = [each for each in workflows_at(hub.repo, commit) if each.always_tests(pull.base.ref)]
        return {each.path for each in testing if not matches(f"{each.name} / ", ignored)}

    expected = expected_at(pull.head.sha) & expected_at(hub.recent(branch).tip)
    absent = dispatches.not_started(hub.github, expected, pull.head.sha)
    if not absent or required_jobs(hub.project, branch):
        return []
    return sorted(absent.values())


def _by_rule(hub: Hub, rule: Rule, version: Version, report: Report) -> Verdict:
    name = f"#{version.pr}"
    flaky = [failure.job for failure in report.having("flaky") if failure.job not in version.ignored]
    if flaky and not rule.ignore_flaky_failures:
        return Verdict("failed", (f"The rule {rule.name} excuses no flaky failure, and {name} has: {listed(flaky)}.",))
    if not rule.mandatory_checks_name:
        return Verdict("passed")
    present = job_names(hub.project, version.head)
    cancelled = [job for job in report.cancelled if job not in version.ignored]
    if stopped := _named(cancelled, rule.mandatory_checks_name):
        return Verdict(
            "failed", (f"The rule {rule.name} needs jobs of {name} that were cancelled: {listed(stopped)}.",)
        )
    awaited = [check for check in rule.mandatory_checks_name if not _named(present, [check])]
    if awaited := awaited + _named(report.pending, rule.mandatory_checks_name):
        return Verdict("pending", (f"{name} waits for {listed(awaited)}, which the rule {rule.name} needs.",))
    return Verdict("passed")


def _named(jobs: Collection[str], checks: Sequence[str]) -> list[str]:
    """A rule may name a job, a whole workflow, or all the cells of a matrix."""
    patterns = [pattern for check in checks for pattern in (check, f"{check} / *", f"{check} (*")]
    return [job for job in jobs if matches(job, patterns)]
