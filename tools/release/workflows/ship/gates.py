"""Running a gate on the release commit, and remembering that it passed."""

import hashlib
import json
import shutil
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import msgspec

from ...git import objects, state
from ...git.export import export
from ...publishing import building
from ...publishing.commands import CommandFailed
from ...publishing.distributions import Distribution
from ...publishing.environments import Environment
from ...publishing.packages import packages_of
from ...publishing.verifying import installable, overlay_for
from ...triage import store
from ...triage.commands import JUNIT, Checkout
from ...triage.local_runs import LocalRun
from ...triage.options import settings_of
from ...triage.report import Judged, Report
from .options import Gate
from .plan import Plan, with_packages_of

_FORMAT = 2
_OURS_ALONE = "release"
_TAIL_LINES = 40
_TAIL_BYTES = 16_000
_INSIDE_A_CHARACTER = bytes(range(0x80, 0xC0))


@dataclass(frozen=True)
class GateResult:
    name: str
    command: str
    status: Literal["planned", "passed", "remembered", "skipped", "failed"]
    seconds: float | None = None
    log: Path | None = None
    output: str | None = None
    """How the log ends, if the gate failed."""
    failures: tuple[Judged, ...] = ()
    """For a gate that writes JUnit: each failure, with its verdict."""


class _Pass(state.Record, frozen=True):
    excused: tuple[Judged, ...]


def outlook(plan: Plan, gate: Gate) -> GateResult:
    """A gate before this run: planned, or remembered with what it excused."""
    if gate.needs_previous and plan.previous_tag is None:
        return GateResult(gate.name, gate.run, "skipped")
    if (earlier := state.load(_marker(plan, gate), _Pass)) is None:
        return GateResult(gate.name, gate.run, "planned")
    return GateResult(gate.name, gate.run, "remembered", failures=earlier.excused)


@contextmanager
def environment_with(
    plan: Plan, files: Sequence[Distribution], unreleased: Collection[str] = ()
) -> Iterator[Environment]:
    """The release's own wheels over the shared dependencies, where the user's checkout may be installed as editable."""
    with overlay_for(plan.project, files, unreleased) as environment:
        if wheels := installable(plan.project, files):
            environment.install_wheels(wheel.path for wheel in wheels)
            shutil.copytree(next(environment.folder.glob("[Ll]ib/**/site-packages")), environment.folder / _OURS_ALONE)
            environment.complete(wheel.name for wheel in wheels)
        yield environment


def run_gate(
    plan: Plan, gate: Gate, environment: Environment, log: Path, *, rehearsal: bool, progress: Callable[[str], None]
) -> GateResult:
    variables = {
        "RLRELEASE_VERSION": str(plan.version),
        "RLRELEASE_COMMIT": plan.commit,
        "RLRELEASE_PREVIOUS_TAG": plan.previous_tag or "",
        "RLRELEASE_REHEARSAL": "1" if rehearsal else "",
    }
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_bytes(b"")
    started = time.monotonic()
    with _checkout(plan, plan.commit, plan.tag, environment, variables) as checkout:
        if JUNIT in gate.run:
            report = _triage(plan, gate, checkout, variables, log, progress)
            for test in report.vanished:
                progress(f"warning: {test} was in {plan.previous_tag}, and is now gone or skipped.")
            failures, complaint = report.failures, None if report.mergeable else "\n".join(report.notes)
        else:
            failures, complaint = (), _run_plainly(gate, checkout, log)
    if complaint is not None:
        output = f"{_tail(log)}\n{complaint}".strip("\n")
        return GateResult(gate.name, gate.run, "failed", _since(started), log, output, failures)
    state.save(_marker(plan, gate), _Pass(failures))
    return GateResult(gate.name, gate.run, "passed", _since(started), log, failures=failures)


def _run_plainly(gate: Gate, checkout: Checkout, log: Path) -> str | None:
    """How the gate failed, if it did."""
    try:
        checkout.launch(["sh", "-ec", 'exec >"$1" 2>&1; exec sh -ec "$2"', "gate", log, gate.run])
    except CommandFailed as error:
        return str(error)
    return None


def _triage(
    plan: Plan, gate: Gate, checkout: Checkout, variables: Mapping[str, str], log: Path, progress: Callable[[str], None]
) -> Report:
    """As `triage run`, with the previous release as the base. Only what is seen now is evidence."""
    base = plan.project.repo.resolve(f"refs/tags/{plan.previous_tag}") if plan.previous_tag else None
    settings = msgspec.structs.replace(settings_of(plan.project), command=gate.run, rerun=gate.rerun)
    with store.opened(None) as history:
        local_run = LocalRun(plan.project, settings, history, gate.name, log, progress)
        return local_run.judge(plan.commit, checkout, base, partial(_previous_release, plan, variables))


@contextmanager
def _previous_release(plan: Plan, variables: Mapping[str, str], commit: str) -> Iterator[Checkout]:
    """With wheels of its own: tested against the new ones, it would share every fault of theirs."""
    project = with_packages_of(plan.project, commit)
    its_own = {**variables, "RLRELEASE_COMMIT": commit}
    with tempfile.TemporaryDirectory(prefix="rlrelease-", ignore_cleanup_errors=True) as scratch:
        files = building.build(project, commit, Path(scratch, "dist")).files if packages_of(project, commit) else ()
        with environment_with(plan, files) as environment, _checkout(plan, commit, None, environment, its_own) as made:
            yield made


@contextmanager
def _checkout(
    plan: Plan, commit: str, tag: str | None, environment: Environment, variables: Mapping[str, str]
) -> Iterator[Checkout]:
    # `pytest` or `nox` starts another interpreter. It must see the release, but keep its own dependencies.
    variables = {**variables, "PYTHONPATH": str(environment.folder / _OURS_ALONE)}
    with tempfile.TemporaryDirectory(prefix="rlrelease-", ignore_cleanup_errors=True) as scratch:
        export(plan.project.repo, commit, folder := Path(scratch, "checkout"), tag)
        yield Checkout(folder, partial(environment.run, what="It", cwd=folder, env=variables))


def _marker(plan: Plan, gate: Gate) -> Path:
    repo = plan.project.repo
    tree = objects.read_commit(repo, plan.commit).tree
    key = json.dumps([_FORMAT, tree, gate.run, str(plan.version), plan.previous_tag])
    return repo.state_dir / "gates" / hashlib.sha256(key.encode()).hexdigest()


def _since(started: float) -> float:
    return round(time.monotonic() - started, 1)


def _tail(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _TAIL_BYTES))
        tail = file.read().lstrip(_INSIDE_A_CHARACTER)
    return "\n".join(tail.decode(errors="replace").splitlines()[-_TAIL_LINES:])
