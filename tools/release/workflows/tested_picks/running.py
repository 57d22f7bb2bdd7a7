"""Running some tests in a clean checkout of a commit."""

import os
import re
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ...errors import ReleaseError
from ...git.export import export
from ...project import Project
from ...publishing.verifying import overlay_for
from ...triage.commands import JUNIT, TESTS, Checkout, Ending, execute, source_folders
from ...triage.options import settings_of
from .results import TestRun, read_run

_ENDS_IN_PYTEST = re.compile(r"(?:^|[\s/])py\.?test(?:\s[^;&|<>#\n]*)?$")
_CANNOT_START = (126, 127)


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
            start = self.log.stat().st_size
            ending = self._execute(commit, tests, code)
            self._runs[key] = self._read(ending, self._output_from(start))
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

    def _output_from(self, start: int) -> str:
        with self.log.open("rb") as log:
            log.seek(start)
            return log.read().decode(errors="replace")

    def _read(self, ending: Ending, output: str) -> TestRun:
        if ending.status in _CANNOT_START or "No module named pytest\n" in output[-100:]:
            last_line = output.strip().rpartition("\n")[2]
            raise ReleaseError(
                f"The test command cannot start ({last_line:.200}). Nothing was changed. Correct the command after "
                "--test, or name an interpreter that has your test tools as `python` under [build]."
            )
        return read_run(ending, output, self._settings.rules, expects_report=JUNIT in self._command)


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
