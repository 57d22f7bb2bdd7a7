"""Running a test command in a checkout, and reading what it leaves."""

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import TimeoutExpired
from typing import Protocol

from .. import processes
from ..errors import ReleaseError
from ..git.export import export
from ..project import Project
from .reading import Findings, Rule
from .reading.files import read_paths

JUNIT = "{junit}"
TESTS = "{tests}"
_LONGEST_SELECTION = 100_000
"""Linux takes 128 kB in one argument. With more to select than this, every test is run."""
_LOGGED = """
export PYTEST_ADDOPTS="$PYTEST_ADDOPTS $3"
sh -ec "$2" >>"$1" 2>&1 </dev/null; echo $?
"""
_SAY_EVERYTHING = (
    "--override-ini=verbosity_assertions=1",
    "--override-ini=truncation_limit_lines=0",
    "--override-ini=truncation_limit_chars=0",
    "--override-ini=junit_logging=system-err",
    "--override-ini=junit_log_passing_tests=false",
)
"""Two failures can differ in what pytest leaves out by default: the rest of a diff, and what a child printed."""
_TIMED_OUT = 124
_REFUSED = 4
_NO_SUCH_TEST = re.compile(rb"ERROR: (?:file or directory )?not found: ")


class Launcher(Protocol):
    def __call__(self, command: Sequence[str | Path], *, timeout: float | None = None) -> str:
        """What the program printed. If it takes too long, a `ReleaseError` is raised from `TimeoutExpired`."""


@dataclass(frozen=True)
class Checkout:
    folder: Path
    launch: Launcher
    """Runs a program there, in the environment that the tests need."""


@dataclass(frozen=True)
class Ending:
    status: int
    report: Findings
    output: Findings
    problem: str = ""
    """Why the report could not be read."""
    reported: bool = True
    """Whether it wrote a report at all."""
    timed_out: bool = False
    lacks_a_test: bool = False
    """Whether pytest refused the selection because it has no such test."""


def execute(
    template: str,
    tests: Sequence[str],
    checkout: Checkout,
    log: Path,
    rules: Sequence[Rule],
    *,
    timeout: float | None = None,
    pytest_options: Sequence[str] = (),
) -> Ending:
    """Run the command with its placeholders filled, and add its output to `log` as it comes."""
    selection = shlex.join(test for test in tests if not test.startswith(("-", "@")) and "\0" not in test)
    with tempfile.TemporaryDirectory(prefix="rlrelease-") as scratch, log.open("ab+") as file:
        (reports := Path(scratch, "reports")).mkdir()
        values = {
            JUNIT: shlex.quote(str(reports / "junit.xml")),
            TESTS: selection if len(os.fsencode(selection)) < _LONGEST_SELECTION else "",
        }
        command = re.sub("|".join(map(re.escape, values)), lambda found: values[found[0]], template)
        start = file.tell()
        options = shlex.join([*_SAY_EVERYTHING, *pytest_options])
        try:
            printed = checkout.launch(["sh", "-c", _LOGGED, "tests", log, command, options], timeout=timeout)
            status, timed_out = int(printed.split()[-1]), False
        except ReleaseError as error:
            if not isinstance(error.__cause__, TimeoutExpired):
                raise
            status, timed_out = _TIMED_OUT, True
        file.seek(start)
        with (output := Path(scratch, "output")).open("wb") as copy:
            shutil.copyfileobj(file, copy)
        reported = any(reports.iterdir())
        try:
            report = read_paths([reports], rules) if reported else Findings()
            matters = (status or (pytest_options and not reported)) and output.stat().st_size
            told = read_paths([output], rules) if matters else Findings()
        except ReleaseError as error:
            return Ending(status, Findings(), Findings(), str(error), reported, timed_out)
        lacks_a_test = status == _REFUSED and bool(_NO_SUCH_TEST.search(output.read_bytes()))
        return Ending(status, report, told, "", reported, timed_out, lacks_a_test)


def in_place(folder: Path, variables: Mapping[str, str] = {}) -> Checkout:
    """A folder, with the user's own environment."""

    def launch(command: Sequence[str | Path], *, timeout: float | None = None) -> str:
        try:
            done = processes.run(command, cwd=folder, env={**os.environ, **variables}, timeout=timeout)
        except TimeoutExpired as error:
            raise ReleaseError(f"The test command did not finish in {timeout:g} seconds.") from error
        if done.returncode != 0:
            raise ReleaseError("The test command was killed. Run it again.")
        return done.stdout.decode(errors="replace")

    return Checkout(folder, launch)


@contextmanager
def exported(project: Project, commit: str) -> Iterator[Checkout]:
    """A commit's files in a throwaway folder. Python finds them ahead of an editable install of the user's checkout."""
    root = project.repo.root
    with tempfile.TemporaryDirectory(prefix="rlrelease-", ignore_cleanup_errors=True) as scratch:
        export(project.repo, commit, folder := Path(scratch, root.name))
        given = [Path(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
        moved = [folder / path.relative_to(root) if path.is_relative_to(root) else path for path in given]
        path = [_write_import_hook(root, folder), *moved, *source_folders(folder)]
        yield in_place(folder, {"PYTHONPATH": os.pathsep.join(map(str, path))})


def _write_import_hook(root: Path, folder: Path) -> Path:
    """A folder beside the export `folder`. Put first on `PYTHONPATH`, it keeps Python from importing out of `root`."""
    source = Path(__file__).with_name("import_hook.py").read_text(encoding="utf-8")
    hook = Path(tempfile.mkdtemp(dir=folder.parent))
    (hook / "sitecustomize.py").write_text(f"{source}\ninstall({str(root)!a}, {str(folder)!a})\n", encoding="utf-8")
    return hook


def source_folders(checkout: Path) -> list[Path]:
    """Where a checkout's Python packages are imported from."""
    markers = (f"{'*/' * depth}{name}" for depth in range(3) for name in ("pyproject.toml", "setup.py"))
    packages = dict.fromkeys(file.parent for marker in markers for file in sorted(checkout.glob(marker)))
    return [package / "src" if (package / "src").is_dir() else package for package in packages]
