"""Picks and candidates as a person reads them."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ..adapting.report import RULES, Adaptation
from ..picking.candidates import Candidate, Candidates, MissingRevert
from ..picking.outcomes import Pick, PickPlan, Related
from ..text import plural

_INDENT = " " * 10
_SAME_LINES, _OTHER_LINES = 6, 60
"""How much of a patch is shown where it is the original's, and where it is not."""
_SOURCES = {"forge": "GitHub", "history": "the history"}


def series_lines(plans: Sequence[PickPlan], *, dry_run: bool, stack: bool) -> Iterator[str]:
    for plan in plans:
        if len(plans) > 1:
            yield f"Onto {plan.branch}:" if plan is plans[0] else f"\nOnto {plan.branch}:"
        yield from pick_rows(plan.picks, applied=not (plan.blocked or dry_run), stack=stack)
        yield from _conclusion(plan, dry_run)


def pick_rows(picks: Sequence[Pick], *, applied: bool, stack: bool = False) -> Iterator[str]:
    for pick in picks:
        yield _row("clean" if pick.status == "picked" and not applied else pick.status, pick)
        yield from (_INDENT + line for line in _details(pick, stack))


def _details(pick: Pick, stack: bool) -> Iterator[str]:
    if pick.evidence != "applies cleanly":
        yield pick.evidence
    for adaptation in pick.adaptations:
        yield from _adaptation_lines(adaptation)
    for declined in pick.declined:
        yield f"not adapted: {declined.path}: {declined.reason}"
    if pick.adaptable:
        yield "--adapt can fit it to the branch's code"
    if pick.tested:
        yield f"tested, {pick.tested}: {pick.test_evidence}"
    if pick.test_log:
        yield f"the tests' output is in {pick.test_log}"
    if pick.prerequisites:
        verb = "its tests pass" if pick.tested == "failed" else "applies"
        yield from _listed(f"{verb} after {plural(len(pick.prerequisites), 'earlier commit')}:", pick.prerequisites)
    elif pick.search_stopped:
        yield "no plan yet: a quick search found no earlier commits that make it apply; --with-deps searches longer"
    elif pick.status == "conflict":
        yield "no plan: no set of earlier trunk commits was found that makes it apply"
    if pick.stack and pick.stack.left_out:
        heading = f"left out, below it in its stack (from {_SOURCES[pick.stack.known_from]}; --stack brings them):"
        yield from _listed(heading, pick.stack.left_out)
    elif pick.stack and stack:
        yield f"with all that is below it in its stack (from {_SOURCES[pick.stack.known_from]})"
    if pick.follow_ups:
        yield from _listed("later fixes on the trunk cite it:", pick.follow_ups)


def _adaptation_lines(adaptation: Adaptation) -> Iterator[str]:
    yield f"{adaptation.path}:{adaptation.line} [{adaptation.rule}] {RULES[adaptation.rule]}"
    if adaptation.patch == adaptation.original:
        yield from _patch_lines("as on the trunk:", adaptation.patch, _SAME_LINES)
        return
    yield from _patch_lines("on the trunk:", adaptation.original, _OTHER_LINES)
    yield from _patch_lines("here:", adaptation.patch, _OTHER_LINES)


def _patch_lines(heading: str, patch: Sequence[str], most: int) -> Iterator[str]:
    yield f"  {heading}{'' if patch else ' no change'}"
    yield from (f"    {line}" for line in patch[:most])
    if len(patch) > most:
        yield f"    and {plural(len(patch) - most, 'more line')}, which --json lists"


def _listed(heading: str, commits: Sequence[Related]) -> Iterator[str]:
    yield heading
    for commit in commits:
        yield f"  {_named(commit)}{'  <- ' if commit.marks else ''}{', '.join(commit.marks)}"


def _conclusion(plan: PickPlan, dry_run: bool) -> Iterator[str]:
    count = plural(sum(pick.is_new for pick in plan.picks), "commit")
    if plan.worktree:
        yield f"\nThe conflict waits in {plan.worktree}, with {len(plan.queued)} more queued behind it."
        yield "Edit the files there and `git add` them, then run `pick --continue`; or `--skip` it, or `--abort`."
    elif plan.blocked:
        yield f"\n{plan.branch} is unchanged. {' '.join(_ways_on(plan.picks)) or 'Another branch is blocked.'}"
    elif plan.pull_request:
        yield f"\nProposed {count} for {plan.branch}: {plan.pull_request}"
    elif plan.tip == plan.base:
        yield f"\nNothing to pick: {plan.branch} is at {plan.tip[:9]}{', and pushed' if plan.pushed else ''}."
    elif dry_run:
        yield f"\nWould pick {count} onto {plan.branch}."
    else:
        yield f"\nPicked {count} onto {plan.branch}, now at {plan.tip[:9]}{' and pushed' if plan.pushed else ''}."


def _ways_on(picks: Sequence[Pick]) -> Iterator[str]:
    conflicts = [pick for pick in picks if pick.status == "conflict"]
    if any(pick.adaptable for pick in conflicts):
        yield "Add --adapt to pick the fix alone, fitted to the branch's code."
    if any(pick.tested == "failed" for pick in picks):
        needs = dict.fromkeys(sha[:9] for pick in picks for sha in pick.needs or ())
        yield f"Tests failed. They pass if you also pick {' '.join(needs)}." if needs else "Tests failed."
    if conflicts and all(pick.needs for pick in conflicts):
        yield "Add --with-deps to pick what is needed too, or --resolve to settle conflicts by hand."
    elif conflicts:
        yield "Add --resolve to settle conflicts by hand."
    if any(pick.status == "reverted" or any("reverted" in n.marks for n in pick.prerequisites) for pick in picks):
        yield "A reverted commit is picked only with --allow-reverted."


def candidate_lines(found: Candidates, *, filtered: bool) -> Iterator[str]:
    for candidate in found.candidates:
        yield _row(f"needs {len(candidate.needs)}" if candidate.needs else candidate.status, candidate)
        if candidate.status == "reverted":
            yield _INDENT + candidate.evidence
    counts = Counter(candidate.status for candidate in found.candidates)
    totals = ", ".join(f"{count} {status}" for status, count in counts.most_common())
    listed = plural(len(found.candidates), "matching commit" if filtered else "commit")
    yield f"\n{listed} since {found.branch} left the trunk{totals and ': '}{totals}."
    if counts["conflict"] and not found.planned:
        yield "Add --plans to learn what each conflict needs."
    if found.missing_reverts:
        yield f"\nReverts that {found.branch} lacks:"
    for revert in found.missing_reverts:
        yield _row("", revert)
        yield _INDENT + revert.evidence


def _row(status: str, commit: Pick | Candidate | MissingRevert) -> str:
    return f"{status:{len(_INDENT)}}{_named(commit)}"


def _named(commit: Pick | Related | Candidate | MissingRevert) -> str:
    number = f" (#{commit.pr})" if commit.pr and f"#{commit.pr}" not in commit.subject else ""
    return f"{commit.source[:9]} {commit.subject}{number}"
