"""Planning picks, and letting their tests judge the plan."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from ...git import diffs, objects
from ...git.objects import Commit
from ...history import messages
from ...picking.adapt import adaptations
from ...picking.fix_tests import FixTests, still_there, tests_of
from ...picking.outcomes import Pick, PickPlan, prerequisite
from ...picking.plan import PickOptions, plan_onto
from ...picking.target import Target
from ...text import plural
from ...triage.reading import ids
from .missing_commits import MissingCommits
from .results import TestRun
from .running import TestRunner

_MOST_ADAPTATIONS = 4
_MOST_SHOWN = 5


def plan_tested(command: str, target: Target, names: Sequence[str], options: PickOptions) -> PickPlan:
    """As `plan_onto`, with each pick tested. A failure blocks the plan, and the tests' output is then kept."""
    plan = plan_onto(target, names, options)
    if plan.blocked:
        return plan
    log = _new_log(target)
    try:
        plan = _Tester(target, TestRunner(target.project, command, log)).best_plan(plan, names, options)
    finally:
        if not plan.blocked:
            log.unlink()
    return plan


def _new_log(target: Target) -> Path:
    folder = target.repo.state_dir / "pick-tests"
    folder.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(".log", f"{target.tip.sha:.9}-", folder)
    os.close(descriptor)
    return Path(name)


class _Tester:
    def __init__(self, target: Target, runner: TestRunner) -> None:
        self._target, self._repo, self._runner = target, target.repo, runner

    def best_plan(self, plan: PickPlan, names: Sequence[str], options: PickOptions) -> PickPlan:
        """Where a pick has several adaptations, take the first that passes."""
        best = self._tested(plan)
        for pick in best.picks:
            if pick.status != "adapted" or pick.source not in _failed(best):
                continue
            for choice in range(1, self._count_adaptations(pick)):
                self._target.adaptation_choices[pick.source] = choice
                self._target.adapted.clear()
                other = plan_onto(self._target, names, options)
                if not other.blocked and _failed(other := self._tested(other)) <= _failed(best) - {pick.source}:
                    best = other
                    break
            else:
                self._target.adaptation_choices.pop(pick.source, None)
        return self._blocked(best) if _failed(best) else best

    def _count_adaptations(self, pick: Pick) -> int:
        assert pick.commit
        parent = self._parent(self._target.commit(pick.commit))
        found = adaptations(self._target, self._target.commit(pick.source), parent.tree)
        return len(list(islice(found, _MOST_ADAPTATIONS)))

    def _tested(self, plan: PickPlan) -> PickPlan:
        return replace(plan, picks=tuple(self._test(pick, plan.tip) for pick in plan.picks))

    def _test(self, pick: Pick, tip: str) -> Pick:
        """The tests have to pass with all of the picks, since that is what the branch becomes."""
        copy = self._target.commit(pick.commit) if pick.commit else None
        if copy is None or not copy.parents:
            return replace(pick, tested="none", test_evidence="it adds nothing to test")
        tests = tests_of(self._repo, copy)
        selected = still_there(self._repo, tip, tests.selected)
        if not (selected if self._runner.selects_tests else tests.files):
            return replace(pick, tested="none", test_evidence=self._why_none(pick, tests))

        self._target.tell(f"Testing {messages.label(self._target.commit(pick.source))} on {self._target.branch}")
        code = self._code(copy, tests)
        after = self._runner.run(tip, selected, code)
        failures = self._new_failures(after, copy, selected, code)
        if failures:
            return replace(pick, tested="failed", test_evidence=_listed(failures), test_log=str(self._runner.log))
        if not after.passed:
            return replace(pick, tested="none", test_evidence=f"none of its tests ran here{self._aside(after, tests)}")

        return self._compared(pick, copy, tests, after)

    def _compared(self, pick: Pick, copy: Commit, tests: FixTests, at_tip: TestRun) -> Pick:
        """Only two runs that differ by this pick alone can prove it."""
        code = self._code(copy, tests)
        aside = self._aside(at_tip, tests)
        after = self._runner.run(copy.sha, tests.selected, code)
        if self._new_failures(after, copy, tests.selected, code):
            return replace(pick, tested="passed", test_evidence=f"its tests pass only with later commits{aside}")

        before = self._runner.run(self._without_fix(copy, tests), tests.selected, code)
        if any(after.mends(failure) and at_tip.mends(failure) for failure in before.failures):
            return replace(pick, tested="proved", test_evidence=f"its tests fail without it, and pass with it{aside}")
        if set(before.failures) - set(after.failures):
            evidence = "some tests pass with it, but what fails without it did not all run"
            return replace(pick, tested="passed", test_evidence=evidence + aside)
        return replace(pick, tested="passed", test_evidence=f"its tests pass with it, but also without it{aside}")

    def _aside(self, after: TestRun, tests: FixTests) -> str:
        """What the result does not cover."""
        aside = ""
        if after.failures:
            aside += f"; {plural(len(after.failures), 'test')} failed before it too"
        if after.skipped:
            aside += f"; skipped: {_first_few(after.skipped, ', ')}"
        if tests.support and self._runner.selects_tests:
            aside += f"; other tests that use {_first_few(tests.support, ', ')} were not run"
        return aside

    def _why_none(self, pick: Pick, tests: FixTests) -> str:
        if not tests.files and tests_of(self._repo, self._target.commit(pick.source)).selected:
            return "its tests are not among what it changes on this branch"
        if tests.files:
            return "it changes the tests' files, but no test that can be named; give a command without {tests}"
        return "it adds or changes no test"

    def _new_failures(self, after: TestRun, copy: Commit, selected: Sequence[str], code: list[str]) -> dict[str, str]:
        """Where a whole file is run, an unchanged test that was failing in the same way already is not the fix's."""
        files = still_there(self._repo, copy.parents[0], [test for test in selected if "::" not in test])
        if not after.failures or not after.passed or not files or not self._runner.selects_tests:
            return dict(after.failures)
        earlier = self._runner.run(copy.parents[0], files, code).failures
        changed = tests_of(self._repo, copy).changed
        return {
            test: message
            for test, message in after.failures.items()
            if earlier.get(test) != message or _is_among(test, changed)
        }

    def _without_fix(self, copy: Commit, tests: FixTests) -> str:
        """The commit before the fix, with the fix's tests."""
        entries = objects.list_tree(self._repo, copy.sha)
        tree = objects.replace_entries(self._repo, copy.parents[0], {path: entries.get(path) for path in tests.files})
        return objects.write_draft(self._repo, tree, copy.parents[0])

    def _blocked(self, plan: PickPlan) -> PickPlan:
        picks = []
        for pick in plan.picks:
            if pick.tested == "failed" and pick.is_new:
                pick = self._with_missing_commits(pick, plan)
            picks.append(replace(pick, commit=None) if pick.is_new else pick)
        return replace(plan, blocked=True, tip=self._target.tip.sha, tree=self._target.tip.tree, picks=tuple(picks))

    def _with_missing_commits(self, pick: Pick, plan: PickPlan) -> Pick:
        assert pick.commit
        copy = self._target.commit(pick.commit)
        tests = tests_of(self._repo, copy)
        selected, code = still_there(self._repo, plan.tip, tests.selected), self._code(copy, tests)
        failures = self._new_failures(self._runner.run(plan.tip, selected, code), copy, selected, code)

        def passes(commit: str) -> bool:
            run = self._runner.run(commit, selected, code)
            return bool(run.passed) and not self._new_failures(run, copy, selected, code)

        self._target.tell("Its tests fail. Looking for an earlier commit that they need")
        needs = MissingCommits(self._target, plan, self._target.commit(pick.source), passes).find(failures.values())
        if not needs:
            return pick
        described = tuple(prerequisite(self._repo, need, self._target.revert_of(need) is not None) for need in needs)
        return replace(pick, needs=tuple(need.sha for need in needs), prerequisites=described)

    def _code(self, copy: Commit, tests: FixTests) -> list[str]:
        changed = (change.new for change in diffs.changed_files(self._repo, copy))
        return [path for path in changed if path and path not in tests.files]

    def _parent(self, commit: Commit) -> Commit:
        return self._target.commit(commit.parents[0])


def _failed(plan: PickPlan) -> set[str]:
    return {pick.source for pick in plan.picks if pick.tested == "failed"}


def _is_among(case: str, tests: Sequence[str]) -> bool:
    """A report adds a test's parameters, and may name its file from another folder."""
    function = ids.flat(case.partition("[")[0])
    return any(ids.one_ends_the_other(function, ids.flat(test)) for test in tests)


def _listed(failures: dict[str, str]) -> str:
    first_lines = {test: message.strip().partition("\n")[0] for test, message in failures.items()}
    return _first_few([f"{test}: {line:.200}" for test, line in first_lines.items()], "; ")


def _first_few(items: Sequence[str], separator: str) -> str:
    shown = list(items[:_MOST_SHOWN])
    if len(items) > _MOST_SHOWN:
        shown.append(f"and {len(items) - _MOST_SHOWN} more")
    return separator.join(shown)
