"""python -m tools.benchmarks.triage_campaign FOLDER --flask CHECKOUT [--seed N] [--against CHECKOUT]

docs/explanation/triage-method.md describes the campaign. The runs are kept in FOLDER, and are not made again.
"""

import json
import multiprocessing
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import msgspec

from . import suites
from .recording import record
from .records import Change, Recording, Trunk

_ROOT = Path(__file__).parents[3]
_FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)


@click.command()
@click.argument("folder", type=_FOLDER)
@click.option("--flask", type=_FOLDER, required=True, help="A checkout of pallets/flask.")
@click.option("--seed", default=0, show_default=True)
@click.option("--changes", default=250, show_default=True, help="At least this many for each suite.")
@click.option("--against", type=_FOLDER, multiple=True, help="Also score the triage in this checkout.")
def main(folder: Path, flask: Path, seed: int, changes: int, against: tuple[Path, ...]) -> None:
    chosen = (suites.rlcore(_ROOT), suites.flask(flask))
    for suite in chosen:
        if not (folder / suite.name / "recording.json").exists():
            process = multiprocessing.get_context("fork").Process(
                target=record, args=(suite, folder / suite.name, seed, changes)
            )
            process.start()
            process.join()
            if process.exitcode:
                raise click.ClickException(
                    f"The runs of {suite.name} failed. Delete {folder / suite.name} to try again."
                )
    for checkout in (_ROOT, *against):
        wrong, out_of = Counter[str](), Counter[str]()
        for suite in chosen:
            for trunk, change, report in _judged(folder / suite.name, checkout):
                mistaken = _is_mistaken(change, report)
                for measure in _measures(change):
                    wrong.update({measure: mistaken, f"{measure} in {suite.name}": mistaken})
                    out_of.update([measure, f"{measure} in {suite.name}"])
                if mistaken and checkout == _ROOT:
                    print(_describe(trunk, change, report))
        print(checkout)
        for measure, count in sorted(out_of.items()):
            print(f"  {measure:50}{wrong[measure] / count:7.1%}  {wrong[measure]} of {count}")


def _judged(scratch: Path, checkout: Path) -> Iterator[tuple[Trunk, Change, dict[str, Any]]]:
    recording = msgspec.json.decode((scratch / "recording.json").read_bytes(), type=Recording)
    replayed = subprocess.check_output([sys.executable, Path(__file__).with_name("replay.py"), scratch], cwd=checkout)
    made = [(trunk, change) for trunk in recording.trunks for change in trunk.changes]
    return ((trunk, change, report) for (trunk, change), report in zip(made, json.loads(replayed), strict=True))


def _is_mistaken(change: Change, report: dict[str, Any]) -> bool:
    """A break counts as excused even if a flaky test happens to block it."""
    if not change.breaks:
        return not report["mergeable"]
    new = [each["test"] or "" for each in report["failures"] if each["verdict"] == "new"]
    return all(test.startswith(suites.FLAKY_FILE) for test in new)


def _measures(change: Change) -> list[str]:
    if change.breaks:
        return ["breaks excused", *["breaks of failing tests only excused"] * change.hidden]
    return ["harmless changes blocked"]


def _describe(trunk: Trunk, change: Change, report: dict[str, Any]) -> str:
    new = [f"{each['test']}: {each['evidence']}" for each in report["failures"] if each["verdict"] == "new"]
    mistake = "Excused" if change.breaks else "Blocked"
    return "\n    ".join([f"{mistake} {change.kind} {change.about} on {trunk.about}", change.job.files[0], *new[:2]])


if __name__ == "__main__":
    main()
