"""Breaking a suite's trunk, making changes on top of it, and keeping what pytest wrote about each."""

import itertools
import os
import random
from collections.abc import Iterator
from pathlib import Path

import msgspec

from . import edits
from .edits import Files, Mutation
from .records import Change, Job, Recording, Trunk
from .suites import FLAKY_FILE, Failures, Sandbox, Suite

CHANGES_PER_TRUNK = 14
EARLIER_COMMITS, BROKEN_COMMITS = 100, 5
NEAR = 10
"""A second mutation is at most this many lines from the first."""
_REACHING, _OTHERS = 8, 4
_INPUTS = (["junit.xml"], ["job.log"], ["job.log", "junit.xml"])
_HARMLESS = ("comments", "test comments", "reformat", "rename local", "rename test", "move tests", "add test")


def record(suite: Suite, scratch: Path, seed: int, changes: int) -> None:
    """It imports the suite, so give each suite a process of its own."""
    os.environ.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", OMP_NUM_THREADS="1")
    recorder = _Recorder(Sandbox(suite, scratch), seed)
    earlier = list(recorder.earlier_jobs())
    trunks: list[Trunk] = []
    while sum(len(trunk.changes) for trunk in trunks) < changes:
        if trunk := recorder.trunk(len(trunks), earlier[-1].commit):
            trunks.append(trunk)
    (scratch / "recording.json").write_bytes(msgspec.json.encode(Recording(earlier, trunks)))


class _Recorder:
    def __init__(self, sandbox: Sandbox, seed: int) -> None:
        self._sandbox = sandbox
        self._chance = random.Random(f"{sandbox.suite.name} {seed}")
        self._outputs = (sandbox.scratch / f"runs-{seed}" / str(number) for number in itertools.count())

    def earlier_jobs(self) -> Iterator[Job]:
        """The trunk before it broke. Only the flaky tests are run, and a failed job is run again."""
        commit = None
        for number in range(EARLIER_COMMITS):
            commit = self._sandbox.commit(commit, f"Earlier {number}")
            for attempt in (1, 2):
                failures = self._sandbox.run([], output := next(self._outputs))
                yield Job(commit, attempt, [str(output / "junit.xml")])
                if not any((failures or {}).values()):
                    break

    def trunk(self, number: int, start: str) -> Trunk | None:
        """None if the mutation fails in another way on each run, since the truth is then not known."""
        path, first, tests, failures = self._break_it()
        broken: Files = {path: first.apply(self._sandbox.original(path))}
        if number % 2:
            broken["src/level.py"] = "LEVEL = 0.5\n"
        inputs, jobs = _INPUTS[number % len(_INPUTS)], list[Job]()
        for _ in range(BROKEN_COMMITS):
            ran = self._job(jobs[-1].commit if jobs else start, broken, tests, inputs)
            if ran is None or _steady(ran[1]) != _steady(failures):
                return None
            jobs.append(ran[0])
        self._sandbox.git("branch", branch := f"trunk-{number}", base := jobs[-1].commit)

        changes: list[Change] = []
        nearby = self._mutations_near(path, str(broken[path]), first)
        while len(changes) < CHANGES_PER_TRUNK // 2 and nearby:
            source = (second := nearby.pop()).apply(str(broken[path]))
            if ran := self._job(base, broken | {path: source}, tests, inputs):
                about = f"{path}:{second.line} {second.code}"
                changes.append(Change("mutation", about, ran[0], *_breaks(_steady(failures), _steady(ran[1]))))
        for kind in _HARMLESS:
            files, renamed = self._harmless(kind, path, str(broken[path]), first.line, tests, failures)
            ran = self._job(base, broken | files, renamed, inputs)
            # A test may depend on its own module's name.
            if ran and sum(map(bool, _steady(ran[1]).values())) == sum(map(bool, _steady(failures).values())):
                changes.append(Change(kind, "", ran[0], breaks=False, hidden=False))
        return Trunk(branch, f"{path}:{first.line} {first.code}", jobs, changes)

    def _job(self, parent: str, files: Files, tests: list[str], inputs: list[str]) -> tuple[Job, Failures] | None:
        self._sandbox.lay_out(files)
        failures = self._sandbox.run(tests, output := next(self._outputs))
        if failures is None:
            return None
        commit = self._sandbox.commit(parent, f"Change {output.name}")
        return Job(commit, 1, [str(output / name) for name in inputs]), failures

    def _break_it(self) -> tuple[str, Mutation, list[str], Failures]:
        """A mutation that fails a test, with some of the tests that reach it and some others."""
        sandbox, chance = self._sandbox, self._chance
        while True:
            source = sandbox.original(path := chance.choice(sandbox.suite.mutated))
            mutation = chance.choice(edits.mutations(source))
            reaching = sandbox.reaching(path, mutation.line)
            if (
                not reaching
                or len(self._mutations_near(path, mutation.apply(source), mutation)) < CHANGES_PER_TRUNK // 2
            ):
                continue
            tests = [*chance.sample(reaching, min(_REACHING, len(reaching))), *chance.sample(sandbox.passing, _OTHERS)]
            sandbox.lay_out({path: mutation.apply(source)})
            failures = sandbox.run(tests, next(self._outputs))
            if failures and any(_steady(failures).values()):
                return path, mutation, tests, failures

    def _mutations_near(self, path: str, source: str, first: Mutation) -> list[Mutation]:
        near = [each for each in edits.mutations(source) if abs(each.line - first.line) <= NEAR]
        reached = [each for each in near if self._sandbox.reaching(path, each.line)]
        return self._chance.sample(reached, len(reached))

    def _harmless(
        self, kind: str, path: str, source: str, line: int, tests: list[str], failures: Failures
    ) -> tuple[Files, list[str]]:
        """An edit of the broken function or of a failing test, and the tests' ids after it."""
        failing = self._chance.choice([test for test, raised in _steady(failures).items() if raised])
        file, function = failing.partition("::")[0], failing.partition("[")[0]
        text, name = self._sandbox.original(file), function.rpartition("::")[2]
        match kind:
            case "comments":
                return {path: edits.with_comments(source, self._chance)}, tests
            case "test comments":
                return {file: edits.with_comments(text, self._chance)}, tests
            case "reformat":
                return {path: edits.reformatted(source, line)}, tests
            case "rename local":
                return {path: edits.with_a_local_renamed(source, line, self._chance)}, tests
            case "rename test":
                renamed = [
                    test.replace(f"::{name}", f"::{name}_again")
                    if test.partition("[")[0].endswith(f"::{name}") and test.startswith(file)
                    else test
                    for test in tests
                ]
                return {file: text.replace(f"def {name}(", f"def {name}_again(")}, renamed
            case "move tests":
                moved = file.replace(".py", "_moved.py")
                return {file: None, moved: text}, [test.replace(file, moved) for test in tests]
            case _:
                return {file: f"{text}\n\ndef test_added():\n    assert 1 + 1 == 2\n"}, [*tests, f"{file}::test_added"]


def _steady(failures: Failures) -> Failures:
    return {test: raised for test, raised in failures.items() if not test.startswith(FLAKY_FILE)}


def _breaks(base: Failures, head: Failures) -> tuple[bool, bool]:
    """Whether any test fails anew or in another way, and whether all of those were failing already."""
    altered = [test for test, raised in head.items() if raised and raised != base.get(test)]
    return bool(altered), bool(altered) and all(base.get(test) for test in altered)
