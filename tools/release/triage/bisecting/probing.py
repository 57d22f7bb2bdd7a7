"""Running one test at one commit after another, each in a clean checkout."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from ...errors import ReleaseError
from ...project import Project
from ..changes import Change
from ..commands import exported
from ..evidence import Result, run_of
from ..options import TriageSettings
from ..reading import Case, Findings, ids
from ..runner import Runner
from ..sameness import alike
from ..sources import Sources
from .search import Try

LOG = "bisect.log"
_MOST_NAMED = 10
_FIRST_LOOKS = 3
_CHECKOUTS_KEPT = 2


class Prober:
    def __init__(self, project: Project, settings: TriageSettings, log: Path, progress: Callable[[str], None]) -> None:
        self._project, self._settings, self._log, self._progress = project, settings, log, progress
        self._checkouts: dict[str, tuple[Runner, ExitStack]] = {}
        self._test = self._newest = ""
        self._names: dict[str, str] = {}
        self.failure: Result | None = None
        """How the test fails at the newest commit."""

    def start(self, test: str, newest: str) -> list[Try]:
        """Try the newest commit a few times. The test may be flaky too, so its commonest failure is sought."""
        self._test, self._newest = test, newest
        outcomes: list[Result | Try] = []
        while len(outcomes) < _FIRST_LOOKS and all(isinstance(each, Result) for each in outcomes):
            outcomes.append(self._run(newest))
        failures = [each for each in outcomes if isinstance(each, Result)]
        self.failure = max(failures, key=lambda one: sum(_are_alike(one, other) for other in failures), default=None)
        return list(map(self._judged, outcomes))

    def attempt(self, commit: str) -> Try:
        return self._judged(self._run(commit))

    def close(self) -> None:
        while self._checkouts:
            self._checkouts.popitem()[1][1].close()

    def _judged(self, outcome: Result | Try) -> Try:
        if isinstance(outcome, Try):
            return outcome
        return Try.FAILED if self.failure and _are_alike(self.failure, outcome) else Try.FAILED_OTHERWISE

    def _run(self, commit: str) -> Result | Try:
        """The test's failure there, or what happened instead. A file that cannot be imported fails all its tests."""
        runner, test = self._runner(commit), self._name_at(commit)
        self._progress(f"Running the test at {commit:.9}")
        execution = runner.run_some([test])
        file = runner.identity(test.partition("::")[0])
        cases = [case for case in execution.cases if runner.identity(case.test) in (runner.identity(test), file)]
        if not cases and (inside := [case for case in execution.cases if _holds(runner, test, case)]):
            if commit == self._newest and (failing := [case.test for case in inside if case.failed]):
                raise ReleaseError(f"{test} is not one test. Name one of those that fail: {named(failing)}")
            return Try.PASSED
        if not cases:
            return Try.ABSENT if execution.ending.lacks_a_test or self._lacks(runner, test) else Try.NOT_RUN
        results = run_of(Findings(tuple(cases)), commit, "", "failure").results
        if failed := [result for result in results if not result.passes]:
            return replace(failed[0], test=self._test)
        return Try.PASSED if results else Try.NOT_RUN

    def _lacks(self, runner: Runner, test: str) -> bool:
        """Whether the newest commit's source has the test, and this one's does not."""
        newest = Sources(self._project.repo, self._newest)
        known, node = newest.node(self._test), runner.sources.node(test)
        return bool(known and newest.mentions(known)) and not (node and runner.sources.mentions(node))

    def _name_at(self, commit: str) -> str:
        """The test may have been renamed or moved since."""
        if commit not in self._names:
            repo = self._project.repo
            change = Change(Sources(repo, commit), Sources(repo, self._newest))
            node = change.after.node(self._test)
            former = node and change.former(node)
            self._names[commit] = self._test if former == node else ids.from_node(str(former))
        return self._names[commit]

    def _runner(self, commit: str) -> Runner:
        """The last two checkouts are kept, since the search ends by going back and forth between two commits."""
        if commit not in self._checkouts:
            if len(self._checkouts) == _CHECKOUTS_KEPT:
                self._checkouts.pop(next(iter(self._checkouts)))[1].close()
            stack = ExitStack()
            checkout = stack.enter_context(exported(self._project, commit))
            sources = Sources(self._project.repo, commit)
            self._checkouts[commit] = Runner(self._settings, checkout, sources, self._log, self._progress), stack
        return self._checkouts[commit][0]


@contextmanager
def opened(project: Project, settings: TriageSettings, progress: Callable[[str], None]) -> Iterator[Prober]:
    """The tests' output is read back from the log, so each bisection has its own, and leaves it under one name."""
    (folder := project.repo.state_dir).mkdir(parents=True, exist_ok=True)
    log = folder / f"bisect-{os.getpid()}.log"
    log.write_bytes(b"")
    prober = Prober(project, settings, log, progress)
    try:
        yield prober
    finally:
        prober.close()
        log.replace(folder / LOG)


def _holds(runner: Runner, group: str, case: Case) -> bool:
    """Whether `group` is the folder, the file, the class or the parametrised function of that case."""
    whole, part = str(runner.identity(group)), str(runner.identity(case.test))
    return "::" not in group or part.startswith((f"{whole}::", f"{whole}["))


def named(tests: Sequence[str]) -> str:
    return ", ".join(tests[:_MOST_NAMED]) + (", …" if len(tests) > _MOST_NAMED else "")


def _are_alike(one: Result, other: Result) -> bool:
    """Two failures that say nothing cannot be told apart."""
    return one.signature == other.signature == "" or alike(one, other)
