"""The time that `triage ingest` and `triage report` take for 50,000 cases, against another revision's.

python -m tools.benchmarks.triage_speed REVISION

Each time is a whole process's CPU time, with its children's. The two sides take turns.
"""

import json
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import click

from .picks import Clone

FILES, TESTS_PER_FILE, ROUNDS = 500, 100, 5
FAILURES = (50, 1000)
"""How many tests fail at the head. Half of them fail at the base too."""
_COMMANDS = ("ingest", "report", "both")
_ROOT = Path(__file__).parents[2]
_TEST = "def test_{0}():\n    result = measure({0})\n    assert result == {0}\n"
_TRACEBACK = (
    "def test_{0}():\n        result = measure({0})\n>       assert result == {0}\nE       assert -1 == {0}\n\n"
)


def junit(failing: Collection[int]) -> str:
    cases = []
    for number in range(FILES * TESTS_PER_FILE):
        file, position = divmod(number, TESTS_PER_FILE)
        failure = ""
        if number in failing:
            text = f"{_TRACEBACK.format(number)}tests/test_{file}.py:{3 * position + 3}: AssertionError"
            failure = f"<failure message={quoteattr(f'assert -1 == {number}')}>{escape(text)}</failure>"
        cases.append(f'<testcase classname="tests.test_{file}" name="test_{number}" time="0.001">{failure}</testcase>')
    return f'<testsuites><testsuite name="pytest">{"".join(cases)}</testsuite></testsuites>'


def make_project(folder: Path) -> None:
    """The tests' source, and a change on top of it."""
    (folder / "tests").mkdir(parents=True)
    for file in range(FILES):
        numbers = range(file * TESTS_PER_FILE, (file + 1) * TESTS_PER_FILE)
        (folder / f"tests/test_{file}.py").write_text("".join(map(_TEST.format, numbers)))
    clone = Clone(folder)
    clone.git("init", "--quiet", "--initial-branch=main")
    for subject in ("Base", "Head"):
        (folder / "measuring.py").write_text(f"# {subject}\n")
        clone.git("add", "--all")
        clone.git("-c", "user.name=A", "-c", "user.email=a@example.invalid", "commit", "--quiet", "-m", subject)


def triage(checkout: Path, project: Path, *arguments: str | Path) -> tuple[float, str]:
    """The seconds that it took, and what it printed."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "tools.release", "-C", project, "triage", *arguments, "--json"]
    done = subprocess.run(command, cwd=checkout, capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode > 1:
        raise click.ClickException(done.stderr)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout


def measure(sides: Mapping[str, Path], scratch: Path, failures: int) -> dict[str, dict[str, list[float]]]:
    """Each command's times on each side."""
    failing = random.Random(0).sample(range(FILES * TESTS_PER_FILE), failures)
    project, base, head, db = (scratch / name for name in ("project", "base.xml", "head.xml", "history.sqlite"))
    base.write_text(junit(set(failing[::2])))
    head.write_text(junit(set(failing)))
    histories = {side: scratch / f"{failures}-{position}.sqlite" for position, side in enumerate(sides)}
    for side, checkout in sides.items():
        triage(checkout, project, "ingest", base, "--commit", "HEAD^", "--job", "test", "--db", histories[side])
    times: dict[str, dict[str, list[float]]] = {name: {side: [] for side in sides} for name in _COMMANDS}
    for _ in range(ROUNDS):
        for side, checkout in sides.items():
            shutil.copyfile(histories[side], db)
            seconds, _ = triage(checkout, project, "ingest", head, "--commit", "HEAD", "--job", "test", "--db", db)
            times["ingest"][side].append(seconds)
            seconds, printed = triage(checkout, project, "report", "--head", "HEAD", "--db", db)
            times["report"][side].append(seconds)
            times["both"][side].append(times["ingest"][side][-1] + seconds)
            verdicts = sorted(failure["verdict"] for failure in json.loads(printed)["failures"])
            if verdicts != ["broken-trunk"] * (failures // 2) + ["new"] * (failures // 2):
                raise click.ClickException(f"The verdicts of {side} are wrong.")
    return times


@click.command()
@click.argument("revision")
def main(revision: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        make_project(scratch / "project")
        subprocess.run(["git", "archive", "--output", scratch / "other.tar", revision, "tools"], cwd=_ROOT, check=True)
        shutil.unpack_archive(scratch / "other.tar", scratch / "other", filter="data")
        for failures in FAILURES:
            for command, times in measure({"ours": _ROOT, revision: scratch / "other"}, scratch, failures).items():
                ours, theirs = map(statistics.median, times.values())
                print(f"{command}, {failures} failures: {ours:.2f} s against {theirs:.2f} s, {ours / theirs:.2f} times")


if __name__ == "__main__":
    main()
