"""Running some tests in a clean checkout of a commit."""

import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ...errors import ReleaseError
from ...git.export import export
from ...project import Project
from ...publishing.verifying import overlay_for
from ...triage.commands import JUNIT, TESTS, Checkout, Ending, execute, source_folders
from ...triage.options import settings_of
from ...triage.reading import Outcome

_ENDS_IN_PYTEST = re.compile(r"(?:^|[\s/])py\.?test(?:\s[^;&|<>#\n]*)?$")
_CANNOT_START = (126, 127)
_NO_TESTS_COLLECTED = 5
_WHOLE_RUN = "the command"


@dataclass(frozen=True)
class TestRun:
    failures: Mapping[str, str] = field(default_factory=dict)
    """The message of each test that failed."""
    passed: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    """Expected failures are among them."""

    def mends(self, failure: str) -> bool:
        """Whether what failed in another run passed in this one. In a file or a whole run, no test may be skipped."""
        if failure in self.failures:
            return False
        if failure == _WHOLE_RUN or self.passed == (_WHOLE_RUN,):
            return bool(self.passed) and not self.skipped
        return _includes(failure, self.passed) and not _includes(failure, self.skipped)


def _includes(part: str, tests: Sequence[str]) -> bool:
    return any(test == part or test.startswith(f"{part}::") for test in tests)


class TestRunner:
    def __init__(self, project: Project, command: str, log: Path) -> None:
        """An empty `command` means the one that triage uses."""
        self._project, self._settings, self.log = project, settings_of(project), log
        self._command = _with_placeholders(command or self._settings.rerun or self._settings.command)
        self._runs: dict[tuple[str, tuple[str, ...]], TestRun] = {}

    @property
    def selects_tests(self) -> bool:
        return TESTS in self._command

    def run(self, commit: str, tests: Sequence[str], code: Sequence[str]) -> TestRun:
        """`code` has the files of the fix, which must be imported from the checkout and from nowhere else."""
        key = (commit, tuple(tests) if self.selects_tests else ())
        if key not in self._runs:
            self._runs[key] = self._read(self._execute(commit, tests, code))
        return self._runs[key]

    def _execute(self, commit: str, tests: Sequence[str], code: Sequence[str]) -> Ending:
        with (
            overlay_for(self._project, ()) as environment,
            tempfile.TemporaryDirectory(prefix="rlrelease-", ignore_cleanup_errors=True) as scratch,
        ):
            folder = Path(scratch, self._project.repo.root.name)
            export(self._project.repo, commit, folder, whole=False)
            roots = [_import_root(folder, path) for path in code if path.endswith(".py")]
            path = dict.fromkeys([*source_folders(folder), *filter(None, roots), folder])
            variables = {"PYTHONPATH": os.pathsep.join(map(str, path))}
            checkout = Checkout(folder, partial(environment.run, what="The test command", cwd=folder, env=variables))
            settings = self._settings
            return execute(self._command, tests, checkout, self.log, settings.rules, timeout=settings.timeout)

    def _read(self, ending: Ending) -> TestRun:
        cause = ending.output.cause.text if ending.output.cause else ending.problem
        if ending.status in _CANNOT_START or b"No module named pytest\n" in self.log.read_bytes()[-100:]:
            last_line = self.log.read_bytes().decode(errors="replace").strip().rpartition("\n")[2]
            raise ReleaseError(
                f"The test command cannot start ({last_line:.200}). Nothing was changed. Correct the command after "
                "--test, or name an interpreter that has your test tools as `python` under [build]."
            )
        cases = ending.report.tests
        failures = {case.test: case.message for case in cases if case.failed}
        passed = tuple(case.test for case in cases if case.outcome is Outcome.PASSED)
        skipped = tuple(case.test for case in cases if case.outcome is Outcome.SKIPPED)
        found_none = ending.status == _NO_TESTS_COLLECTED and ending.reported
        if ending.timed_out:
            failures[_WHOLE_RUN] = "it did not finish in time"
        elif ending.status and not failures and not found_none:
            failures[_WHOLE_RUN] = cause or f"exit status {ending.status}"
        elif JUNIT not in self._command and not ending.status:
            passed = (_WHOLE_RUN,)
        return TestRun(failures, passed, skipped)


def _with_placeholders(command: str) -> str:
    """A plain pytest command is told what to run, and where to report it."""
    if not _ENDS_IN_PYTEST.search(command.strip()):
        return command
    words = [command.strip()]
    if JUNIT not in command:
        words.append(f"--junitxml={JUNIT}")
    if TESTS not in command:
        words.append(TESTS)
    return " ".join(words)


def _import_root(folder: Path, path: str) -> Path | None:
    """The folder that holds the outermost package of a module. None for a module in no package."""
    packages = [parent for parent in Path(path).parents[:-1] if (folder / parent / "__init__.py").is_file()]
    return folder / packages[-1].parent if packages else None
