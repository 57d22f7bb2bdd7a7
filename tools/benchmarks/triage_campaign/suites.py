"""A copy of a real test suite in a git repository, run in forks of a process that has already imported it."""

import gc
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import traceback
from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

import pytest

from .edits import Files

FLAKY_FILE = "tests/test_by_chance.py"
FLAKY_TESTS = """
import random
import unittest

from level import LEVEL


def test_measurement():
    reward = random.gauss(1, 0.04)
    assert reward > 0.95


def test_server():
    if random.random() < 0.06:
        raise TimeoutError(f"No answer from localhost:{random.randint(30000, 60000)}")


class TestRace(unittest.TestCase):
    def test_order(self):
        self.assertTrue(random.random() > 0.06)


def test_learning():
    reward = random.gauss(LEVEL, 0.02)
    assert reward > 0.8
"""
_LONG_AGO = 1_000_000_000
_PATIENCE = 20
_ADDRESS = re.compile(r"0x[0-9a-f]+|(?<=\.\.\.)[0-9a-fx]+(?=>)")

Failures = dict[str, list[str]]
"""For each test, what it raised and on which lines. Taken from the exception itself, and not from any report."""


@dataclass(frozen=True)
class Suite:
    name: str
    copies: dict[str, Path]
    """What to put at each path of the repository."""
    tests: Sequence[str]
    mutated: Sequence[str]
    reloaded: str
    """Matches the modules that each run imports afresh."""
    left_out: str = ""
    """Matches the tests that are too slow."""


def rlcore(root: Path) -> Suite:
    tests, source = "tests/value", "src/rlcore/objectives/value"
    return Suite(
        "rlcore",
        {"src/rlcore": root / "packages/rlcore/src/rlcore", tests: root / "tests/rlcore/objectives/value"},
        [f"{tests}/test_functional.py", f"{tests}/test_advantages.py"],
        [f"{source}/{name}.py" for name in ("_base", "_inputs", "_scan", "advantages", "functional")],
        reloaded=r"rlcore\.objectives(?!\.value\._kernels)",
        left_out="are_the_papers|compiles|on_the_device",
    )


def flask(root: Path) -> Suite:
    tests = ("config", "helpers", "json", "json_tag", "templating", "user_error_handler", "views")
    modules = ("config", "helpers", "json/provider", "json/tag", "templating", "views", "app")
    return Suite(
        "flask",
        {"src/flask": root / "src/flask", "tests": root / "tests"},
        [f"tests/test_{name}.py" for name in tests],
        [f"src/flask/{name}.py" for name in modules],
        reloaded="flask",
    )


@dataclass
class _Observer:
    """A pytest plugin that keeps to some tests, and notes what they raise."""

    is_wanted: Callable[[str], bool]
    folder: Path
    failures: Failures = field(default_factory=dict)
    running: str = ""

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if self.is_wanted(item.nodeid)]

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.running = nodeid
        if torch := sys.modules.get("torch"):
            torch.random.default_generator.manual_seed(0)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        report = yield
        raised = self.failures.setdefault(self.running, [])
        if report.failed:
            error = call.excinfo.value if call.excinfo else None
            while error is not None:
                steps = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
                ours = [step for step in steps if step[0].startswith(str(self.folder))]
                raised.append(_ADDRESS.sub("", f"{call.when} {ours} {type(error).__name__} {error}"))
                error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
        return report


class Sandbox:
    def __init__(self, suite: Suite, scratch: Path) -> None:
        self.suite, self.scratch, self.folder = suite, scratch, scratch / "repo"
        self._originals: Files = {}
        self._reaching: dict[tuple[str, int], set[str]] = defaultdict(set)
        for path, source in suite.copies.items():
            shutil.copytree(source, self.folder / path, ignore=shutil.ignore_patterns("__pycache__"))
        extras = {FLAKY_FILE: FLAKY_TESTS, "src/level.py": "LEVEL = 1\n", "pytest.ini": "", ".gitignore": "__pycache__"}
        if (conftest := self.folder / "tests/conftest.py").exists() and not hasattr(
            sys.modules["_pytest.monkeypatch"], "notset"
        ):
            extras["tests/conftest.py"] = conftest.read_text().replace("monkeypatch.notset", "monkeypatch.NOTSET")
        for path, text in extras.items():
            (self.folder / path).write_text(text)
        for file in self.folder.rglob("*.py"):
            os.utime(file, (_LONG_AGO, _LONG_AGO))
        self.git("init", "--quiet", "--initial-branch=main")
        self.passing = self._warm_up()

    def git(self, *arguments: str) -> str:
        identity = ("-c", "user.name=Campaign", "-c", "user.email=campaign@example.invalid", "-c", "gc.auto=0")
        return subprocess.check_output(["git", *identity, *arguments], cwd=self.folder, text=True).strip()

    def original(self, path: str) -> str:
        return self._originals.get(path) or (self.folder / path).read_text()

    def reaching(self, path: str, line: int) -> list[str]:
        """The tests that run this line."""
        return sorted(self._reaching[str(self.folder / path), line].intersection(self.passing))

    def lay_out(self, files: Files) -> None:
        """Leave the original files with only these changes. Originals get their old times, so their caches hold."""
        for path in files.keys() - self._originals.keys():
            self._originals[path] = self.original(path) if (self.folder / path).exists() else None
        for path, text in (self._originals | files).items():
            if text is None:
                (self.folder / path).unlink(missing_ok=True)
            else:
                (self.folder / path).write_text(text)
                if path not in files:
                    os.utime(self.folder / path, (_LONG_AGO, _LONG_AGO))

    def commit(self, parent: str | None, subject: str) -> str:
        self.git("add", "--all")
        return self.git("commit-tree", self.git("write-tree"), *(("-p", parent) if parent else ()), "-m", subject)

    def run(self, tests: Collection[str], output: Path) -> Failures | None:
        """Run these tests and the flaky ones, leaving a log and a report in `output`. None if it crashed or hung."""
        output.mkdir(parents=True)
        sys.stdout.flush()
        if (child := os.fork()) == 0:
            try:
                signal.alarm(_PATIENCE)
                self._run_here(tests, output)
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        truth = output / "truth.json"
        return json.loads(truth.read_text()) if truth.exists() else None

    def _run_here(self, tests: Collection[str], output: Path) -> None:
        random.seed(str(output.relative_to(self.scratch.parent)))
        os.dup2(os.open(output / "job.log", os.O_WRONLY | os.O_CREAT), 1)
        for name in [
            name for name in sys.modules if re.match(rf"{self.suite.reloaded}|level$|test_|value\b|conftest", name)
        ]:
            del sys.modules[name]
        observer = _Observer(lambda test: test in tests or test.startswith(FLAKY_FILE), self.folder)
        files = sorted({test.partition("::")[0] for test in tests})
        status = pytest.main([*self._options, f"--junitxml={output / 'junit.xml'}", *files, FLAKY_FILE], [observer])
        sys.stdout.flush()
        if status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            (output / "truth.json").write_text(json.dumps(observer.failures))

    @property
    def _options(self) -> list[str]:
        return ["-p", "no:cacheprovider", f"--basetemp={self.scratch / 'tmp'}", "--disable-warnings"]

    def _warm_up(self) -> list[str]:
        """Run the whole suite in this process, noting the lines that each test reaches."""
        os.chdir(self.folder)
        sys.path.insert(0, str(self.folder / "src"))
        slow = self.suite.left_out
        observer = _Observer(lambda test: not (slow and re.search(slow, test)), self.folder)
        watched = {str(self.folder / path) for path in self.suite.mutated}

        def trace(frame: FrameType, event: str, argument: object) -> Any:
            if frame.f_code.co_filename not in watched:
                return None
            self._reaching[frame.f_code.co_filename, frame.f_lineno].add(observer.running)
            return trace

        sys.dont_write_bytecode = False
        sys.settrace(trace)
        pytest.main([*self._options, "-qq", "--tb=no", *self.suite.tests, FLAKY_FILE], [observer])
        sys.settrace(None)
        sys.dont_write_bytecode = True
        gc.freeze()
        return [test for test, raised in observer.failures.items() if not raised and not test.startswith(FLAKY_FILE)]
