"""Getting the evidence by running the tests: all of them at the head, then only the failures, there and at the base."""

import os
import uuid
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ..errors import ReleaseError
from ..git.export import has_local_changes
from ..project import Project
from ..text import plural
from .commands import TESTS, Checkout, execute, exported, in_place
from .evidence import BASE_RERUN, Evidence, Result, Run, run_of
from .gathering import base_of, trunk_around, with_history
from .options import TriageSettings, settings_of
from .reading import Findings, Kind
from .report import Report
from .store import History
from .verdicts import judge

_MOST_BASE_RUNS = 16
_NOT_ITS_OWN = 126
"""From this exit status on, the shell could not start the command, or a signal ended it."""


def try_checkout(
    project: Project, history: History, base: str | None, job: str, progress: Callable[[str], None]
) -> Report:
    """Judge the user's checkout as it stands, with its uncommitted changes."""
    repo = project.repo
    head = repo.resolve("HEAD")
    if base is not None:
        base = repo.resolve(base)
    elif has_local_changes(repo):
        base = repo.merge_base(head, project.trunk.tip)
    else:
        base = base_of(repo, head, project.trunk.tip)
    local_run = LocalRun(project, settings_of(project), history, job, repo.state_dir / "triage.log", progress)
    progress(f"Running the tests, with their output in {local_run.log}")
    return local_run.judge(head, in_place(repo.root), base, partial(exported, project))


@dataclass(frozen=True)
class LocalRun:
    project: Project
    settings: TriageSettings
    history: History
    job: str
    log: Path
    progress: Callable[[str], None]

    def judge(
        self, head: str, here: Checkout, base: str | None, check_out: Callable[[str], AbstractContextManager[Checkout]]
    ) -> Report:
        """The base is only checked out if the history and the reruns leave a failed test unexplained."""
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self.log.write_bytes(b"")
        runs = [self._first_run(head, here)]
        trunk = trunk_around(self.project.repo, base, base or head, self.settings.history)

        def verdicts() -> Report:
            return judge(with_history(Evidence(head, runs, base, trunk), self.history))

        def rerun(wanted: Callable[[], list[str]], *, whole: bool) -> None:
            for _ in range(self.settings.reruns):
                passed = _passed(runs) | (set() if whole else passed_alone)
                if not (tests := [test for test in wanted() if test not in passed]):
                    return
                count = plural(len(tests), "failed test")
                self.progress(
                    f"Running every test again, for {count} that passed alone" if whole else f"Running {count} again"
                )
                run = self._rerun(head, here, tests, whole=whole)
                if not whole and self._leaves_tests_out(runs[0], tests):
                    passed_alone.update(_passed([run]))
                    run = replace(run, results=tuple(result for result in run.results if not result.passes))
                runs.append(replace(run, attempt=len(runs) + 1))

        # A test that another one spoils passes by itself, so only a pass among the others shows a flake.
        passed_alone: set[str] = set()
        rerun(lambda: [f.test for f in verdicts().failures if f.test and f.verdict != "broken-trunk"], whole=False)
        rerun(lambda: sorted(passed_alone), whole=True)
        spoiled = passed_alone - _passed(runs)
        notes = [f"{test} passes by itself, and fails among the other tests." for test in sorted(spoiled)]
        if base and (tests := [each.test for each in verdicts().having("new") if each.test]):
            self.progress(f"Running {plural(len(tests), 'failed test')} at the base {base:.9}")
            with ExitStack() as stack:
                try:
                    there = stack.enter_context(check_out(base))
                except ReleaseError as error:
                    notes.append(f"The base {base:.9} could not be tested. {error}")
                else:
                    older = [test for test in tests if _has_file(there, test) or not _has_file(here, test)]
                    self.history.add(self._base_runs(base, there, older, whole=not spoiled.isdisjoint(older)))
        report = verdicts()
        return replace(report, notes=(*report.notes, *notes))

    def _leaves_tests_out(self, first: Run, tests: Sequence[str]) -> bool:
        return TESTS in self._rerun_command and len(tests) < len(first.results)

    def _first_run(self, head: str, here: Checkout) -> Run:
        """Excusing every failed test must not excuse a command that broke off, or that failed for another reason."""
        ending = execute(self.settings.command, [], here, self.log, self.settings.rules)
        status, failed = ending.status, any(case.failed for case in ending.report.tests)
        if ending.problem:
            trouble = ending.problem
        elif status and not (failed and 0 < status < _NOT_ITS_OWN):
            cause = ending.output.cause
            trouble = f"The command ended with status {status}. {cause.text if cause else ''}".strip()
        elif status and (ending.output.stopped_early or ending.report.stopped_early):
            trouble = "The command stopped before it had run every test."
        else:
            trouble = ""
        run = run_of(Findings(ending.report.tests), head, self.job, "failure" if failed or trouble else "success")
        return replace(run, results=(*run.results, Result(None, 0, 1, "", trouble, Kind.GENERIC))) if trouble else run

    def _rerun(self, commit: str, checkout: Checkout, tests: Sequence[str], *, whole: bool) -> Run:
        """Only what its report says of these tests counts, and never its exit status."""
        command, selection = (self.settings.command, ()) if whole else (self._rerun_command, tests)
        ending = execute(command, selection, checkout, self.log, self.settings.rules)
        wanted = set(tests)
        cases = tuple(case for case in ending.report.tests if case.test in wanted)
        # A part of a job is not a job that passed, and must not stand for what it left out.
        return run_of(Findings(cases), commit, self.job, "failure" if any(c.failed for c in cases) else "skipped")

    def _base_runs(self, base: str, there: Checkout, tests: Sequence[str], *, whole: bool) -> list[Run]:
        """A runner may refuse a whole selection for one test that the base lacks, so such a selection is halved."""
        runs: list[Run] = []
        selections = [tests]
        for chosen in selections:
            if chosen and len(runs) < _MOST_BASE_RUNS:
                runs.append(
                    replace(self._rerun(base, there, chosen, whole=whole), series=f"{BASE_RERUN}{uuid.uuid4()}")
                )
                if not runs[-1].results and len(chosen) > 1 and TESTS in self._rerun_command and not whole:
                    selections += [chosen[: len(chosen) // 2], chosen[len(chosen) // 2 :]]
        return [run for run in runs if run.results]

    @property
    def _rerun_command(self) -> str:
        return self.settings.rerun or self.settings.command


def _passed(runs: Sequence[Run]) -> set[str]:
    return {result.test for run in runs for result in run.results if result.test and result.passes}


def _has_file(checkout: Checkout, test: str) -> bool:
    """For ids that start with their file, as pytest's do."""
    return os.path.lexists(checkout.folder / test.partition("::")[0])
