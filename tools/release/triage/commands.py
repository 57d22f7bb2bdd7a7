"""Running a test command in a checkout, and reading what it leaves."""

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .. import processes
from ..errors import ReleaseError
from ..git.export import export
from ..project import Project
from .reading import Findings, Rule, read_paths

JUNIT = "{junit}"
TESTS = "{tests}"
_LONGEST_SELECTION = 100_000
"""Linux takes 128 kB in one argument. With more to select than this, every test is run."""
_LOGGED = 'sh -ec "$2" >>"$1" 2>&1 </dev/null; echo $?'


@dataclass(frozen=True)
class Checkout:
    folder: Path
    launch: Callable[[Sequence[str | Path]], str]
    """Runs a program there, in the environment that the tests need, and returns what it printed."""


@dataclass(frozen=True)
class Ending:
    status: int
    report: Findings
    output: Findings
    problem: str = ""
    """Why the report could not be read."""


def execute(template: str, tests: Sequence[str], checkout: Checkout, log: Path, rules: Sequence[Rule]) -> Ending:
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
        status = int(checkout.launch(["sh", "-c", _LOGGED, "tests", log, command]).split()[-1])
        file.seek(start)
        with (output := Path(scratch, "output")).open("wb") as copy:
            shutil.copyfileobj(file, copy)
        try:
            report = read_paths([reports], rules) if any(reports.iterdir()) else Findings()
            return Ending(
                status, report, read_paths([output], rules) if status and output.stat().st_size else Findings()
            )
        except ReleaseError as error:
            return Ending(status, Findings(), Findings(), str(error))


def in_place(folder: Path, variables: Mapping[str, str] = {}) -> Checkout:
    """A folder, with the user's own environment."""

    def launch(command: Sequence[str | Path]) -> str:
        done = processes.run(command, cwd=folder, env={**os.environ, **variables})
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
        markers = (f"{'*/' * depth}{name}" for depth in range(3) for name in ("pyproject.toml", "setup.py"))
        packages = dict.fromkeys(file.parent for marker in markers for file in sorted(folder.glob(marker)))
        sources = [package / "src" if (package / "src").is_dir() else package for package in packages]
        yield in_place(folder, {"PYTHONPATH": os.pathsep.join(map(str, [*moved, *sources]))})
