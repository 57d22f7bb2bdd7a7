"""Getting the evidence by running the tests: all of them at the head, then only the failures, there and at the base."""

import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import msgspec

from ..errors import ReleaseError
from ..git.export import has_local_changes
from ..project import Project
from ..text import plural
from .changes import Change
from .commands import Checkout, exported, in_place
from .evidence import BASE_RERUN, TIMED_OUT, Evidence, Result, Run, run_of
from .gathering import base_of, trunk_around, with_history
from .options import TriageSettings, settings_of
from .quarantine.excusing import Quarantine, for_change
from .reading import Findings, Kind, ids
from .report import Report
from .runner import Execution, Runner
from .sameness import alike, same_failure
from .sources import Sources
from .store import History
from .verdicts import judge

_MOST_BASE_RUNS = 16
_FEWEST_SAMPLES, _MOST_SAMPLES = 6, 16
"""How many times a test is run at the base, to learn the range of a value that is random."""
_NOT_ITS_OWN = 126
"""From this exit status on, the shell could not start the command, or a signal ended it."""
_NOTHING_TO_RUN = 5
"""pytest's exit status when the tests that crashed were the only ones."""

CheckOut = Callable[[str], AbstractContextManager[Checkout]]


def try_checkout(
    project: Project,
    history: History,
    base: str | None,
    job: str,
    progress: Callable[[str], None],
    timeout: float | None = None,
) -> Report:
    """Judge the user's checkout as it stands, with its uncommitted changes."""
    repo, settings = project.repo, settings_of(project)
    head = repo.resolve("HEAD")
    if base is not None:
        base = repo.resolve(base)
    elif has_local_changes(repo):
        base = repo.merge_base(head, project.trunk.tip)
    else:
        base = base_of(repo, head, project.trunk.tip)
    settings = msgspec.structs.replace(settings, timeout=timeout or settings.timeout)
    quarantine = for_change(project, head, base, project.trunk.tip, checkout=True)
    with _held(repo.git_dir / "rlrelease/triage.log", progress) as log:
        progress(f"Running the tests, with their output in {log}")
        local_run = LocalRun(project, settings, history, job, log, progress, quarantine)
        return local_run.judge(head, in_place(repo.root), base, partial(exported, project), uncommitted=True)


@contextmanager
def _held(log: Path, progress: Callable[[str], None]) -> Iterator[Path]:
    """A run reads its output back from the log, so two runs in one worktree take turns."""
    import filelock

    log.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(log.with_suffix(".lock"))
    try:
        held = lock.acquire(blocking=False)
    except filelock.Timeout:
        progress("Waiting for another `triage run` in this worktree")
        held = lock.acquire()
    with held:
        yield log


@dataclass(frozen=True)
class LocalRun:
    project: Project
    settings: TriageSettings
    history: History
    job: str
    log: Path
    progress: Callable[[str], None]
    quarantine: Quarantine | None = None

    def judge(
        self, head: str, here: Checkout, base: str | None, check_out: CheckOut, *, uncommitted: bool = False
    ) -> Report:
        """The base is only checked out if the history and the reruns leave a failed test unexplained."""
        repo = self.project.repo
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self.log.write_bytes(b"")
        change = Change.between(repo, base, head, uncommitted=uncommitted)
        sources = change.after if change else Sources(repo, None if uncommitted else head)
        trunk = trunk_around(repo, base, base or head, self.settings.history)
        evidence = Evidence(head, [], base, trunk, quarantine=self.quarantine)
        reruns = _Reruns(self, evidence, change, self.runner(here, sources))
        reruns.run_at_the_head()
        if base and (tests := reruns.unexplained()):
            self.progress(f"Running {plural(len(tests), 'failed test')} at the base {base:.9}")
            with ExitStack() as stack:
                try:
                    there = stack.enter_context(check_out(base))
                except ReleaseError as error:
                    reruns.notes.append(f"The base {base:.9} could not be tested. {error}")
                    reruns.obstacles = dict.fromkeys(tests, str(error))
                else:
                    reruns.run_at_the_base(base, self.runner(there, Sources(repo, base)), tests)
        return reruns.report()

    def runner(self, checkout: Checkout, sources: Sources) -> Runner:
        return Runner(self.settings, checkout, sources, self.log, self.progress)


@dataclass
class _Reruns:
    """The runs of one head, and what they have shown so far. Tests go by their ids in its first run."""

    local: LocalRun
    evidence: Evidence
    change: Change | None
    here: Runner
    runs: list[Run] = field(default_factory=list)
    passed_alone: set[str] = field(default_factory=set)
    absent: set[str] = field(default_factory=set)
    """The tests that the base turned out not to have."""
    obstacles: dict[str, str] = field(default_factory=dict)
    """Why each of these could not be run at the base."""
    notes: list[str] = field(default_factory=list)

    def report(self) -> Report:
        report = judge(self._gathered())
        return replace(report, notes=(*report.notes, *self.notes))

    def run_at_the_head(self) -> None:
        """A test that another one spoils passes by itself, so only a pass among the others shows a flake."""
        self.runs.append(self._first_run())
        self._rerun(lambda: set(self._with_verdict("new", "flaky")) - self.passed_alone, whole=False)
        self._rerun(lambda: self.passed_alone, whole=True)
        self.notes += [f"{test} passes by itself, and fails among the other tests." for test in sorted(self._spoiled)]

    def unexplained(self) -> list[str]:
        """The failures that the base may excuse, and the flaky tests that it may not have."""
        gathered = self._gathered()
        seen = {result.test for run in gathered.trunk_runs for result in run.results}
        flaky = [test for test in self._with_verdict("flaky") if test not in seen]
        doubtful = [test for test in flaky if self.change is None or self.change.adds(test) is None]
        return [test for test in self._with_verdict("new") if test not in gathered.changes.added] + doubtful

    def run_at_the_base(self, base: str, there: Runner, tests: Sequence[str]) -> None:
        """A test that fails there with other values is run until it is known whether they are random."""
        former = {test: self._former_id(test) for test in tests}
        samples: dict[str, list[Result]] = {test: [] for test in tests}
        for count in range(_MOST_SAMPLES):
            if count == 1:
                self.local.progress(f"Running {plural(len(tests), 'test')} at the base again, to see what varies")
            runs = self._base_runs(base, there, {test: former[test] for test in tests})
            self.local.history.add(runs)
            for test in tests:
                samples[test] += [each for run in runs for each in run.results if each.test == former[test]]
            if not (tests := [test for test in tests if self._needs_more(test, samples[test], count + 1)]):
                return

    def _needs_more(self, test: str, at_base: Sequence[Result], tries: int) -> bool:
        ours = [result for run in self.runs for result in run.results if result.test == test and result.failures]
        theirs = [each for each in at_base if each.failures and any(alike(result, each) for result in ours)]
        if not theirs or all(any(same_failure(result, [each]) for each in theirs) for result in ours):
            return False
        if tries > 1 and not (_differ(theirs) or _differ(ours)):
            return False
        return tries < _FEWEST_SAMPLES or not all(same_failure(result, theirs) for result in ours)

    def _gathered(self) -> Evidence:
        evidence = with_history(replace(self.evidence, head_runs=self.runs), self.local.history, self.change)
        changes = replace(evidence.changes, added=evidence.changes.added | self.absent)
        return replace(evidence, changes=changes, obstacles=self.obstacles)

    def _with_verdict(self, *verdicts: str) -> list[str]:
        evidence = self._gathered()
        own_ids = {name: test for test, name in evidence.changes.names.items()}
        tests = (each.test for each in judge(evidence).failures if each.verdict in verdicts)
        return [own_ids.get(test, test) for test in tests if test]

    @property
    def _spoiled(self) -> set[str]:
        return self.passed_alone - _passed(self.runs)

    def _first_run(self) -> Run:
        """Excusing every failed test must not excuse a command that broke off, or that failed for another reason."""
        execution = self.here.run_all()
        trouble = _trouble(execution, self.local.settings.timeout)
        failed = trouble or any(case.failed for case in execution.cases)
        run = run_of(Findings(execution.cases), self.evidence.head, self.local.job, "failure" if failed else "success")
        return replace(run, results=(*run.results, Result(None, 0, 1, "", trouble, Kind.GENERIC))) if trouble else run

    def _rerun(self, wanted: Callable[[], set[str]], *, whole: bool) -> None:
        for _ in range(self.local.settings.reruns):
            hangs = [result.test for run in self.runs for result in run.results if result.message == TIMED_OUT]
            # Each try of a test that hangs takes the whole time limit, so it gets one more only.
            if not (tests := sorted(test for test in wanted() - _passed(self.runs) if hangs.count(test) < 2)):
                return
            count = plural(len(tests), "failed test")
            if whole:
                self.local.progress(f"Running every test again, for {count} that passed alone")
                execution = self.here.run_all()
            else:
                self.local.progress(f"Running {count} again")
                execution = self.here.run_some(tests)
            run = self._as_run(self.evidence.head, self.here, execution, tests)
            if not whole and self.here.can_select and len(tests) < len(self.runs[0].results):
                self.passed_alone |= _passed([run])
                run = replace(run, results=tuple(result for result in run.results if not result.passes))
            self.runs.append(replace(run, attempt=len(self.runs) + 1))

    def _as_run(self, commit: str, runner: Runner, execution: Execution, tests: Sequence[str]) -> Run:
        """Only what its report says of these tests counts, and never its exit status."""
        wanted = {runner.identity(test): test for test in tests}
        names = {ids.flat(test)[-1] for test in tests}
        named = ((wanted.get(runner.identity(c.test)), c) for c in execution.cases if ids.flat(c.test)[-1] in names)
        cases = tuple(replace(case, test=test) for test, case in named if test)
        # A part of a job is not a job that passed, and must not stand for what it left out.
        failed = any(case.failed for case in cases)
        return run_of(Findings(cases), commit, self.local.job, "failure" if failed else "skipped")

    def _former_id(self, test: str) -> str:
        node = self.here.sources.node(test)
        if node is None or self.change is None or (former := self.change.former(node)) == node:
            return test
        return ids.from_node(str(former))

    def _base_runs(self, base: str, there: Runner, former: Mapping[str, str]) -> list[Run]:
        """A runner may refuse a whole selection for one test that the base lacks, so such a selection is halved."""
        whole = not self._spoiled.isdisjoint(former)
        runs: list[Run] = []
        selections = [list(former)]
        self.obstacles |= dict.fromkeys(former, "Too many of the other failed tests could not be run there.")
        for position, chosen in enumerate(selections):
            if position == _MOST_BASE_RUNS:
                break
            tests = [former[test] for test in chosen]
            execution = there.run_all() if whole else there.run_some(tests)
            run = replace(self._as_run(base, there, execution, tests), series=f"{BASE_RERUN}{uuid.uuid4()}")
            listed = {result.test for result in run.results}.union(run.skipped)
            runs += [run] if listed else []
            left = [test for test in chosen if former[test] not in listed]
            if whole or not there.can_select or len(chosen) == 1:
                self._account_for(left, execution)
            elif listed and left:
                selections.append(left)
            elif left:
                selections += [left[: len(left) // 2], left[len(left) // 2 :]]
        return runs

    def _account_for(self, tests: Sequence[str], execution: Execution) -> None:
        """Say why a run at the base left these tests out."""
        ending = execution.ending
        uncollected = [
            case for case in execution.cases if case.failed and "::" not in case.test and ending.report.stopped_early
        ]
        went_through = bool(execution.cases) and not _trouble(execution, None)
        if not uncollected and (went_through or ending.lacks_a_test):
            self.absent.update(tests)
        else:
            obstacle = uncollected[0].message if uncollected else _trouble(execution, self.local.settings.timeout)
            self.obstacles |= dict.fromkeys(tests, obstacle or "The command reported no test.")


def _trouble(execution: Execution, timeout: float | None) -> str:
    """What went wrong with the command, apart from its failed tests."""
    ending = execution.ending
    status, failed = ending.status, any(case.failed for case in ending.report.tests)
    if ending.problem or execution.crash:
        return ending.problem or execution.crash
    if ending.timed_out:
        return f"The command did not finish in {timeout or 0:g} seconds."
    if ending.output.unfinished and not ending.reported:
        return f"The command died with status {status}, before it had run every test."
    if status == _NOTHING_TO_RUN and execution.cases and not ending.report.tests:
        return ""
    if status and not (failed and 0 < status < _NOT_ITS_OWN):
        cause = ending.output.cause
        return f"The command ended with status {status}. {cause.text if cause else ''}".strip()
    if status and (ending.output.stopped_early or ending.report.stopped_early):
        return "The command stopped before it had run every test."
    return ""


def _passed(runs: Sequence[Run]) -> set[str]:
    return {result.test for run in runs for result in run.results if result.test and result.passes}


def _differ(failures: Sequence[Result]) -> bool:
    return not all(same_failure(each, failures[:1]) for each in failures)
