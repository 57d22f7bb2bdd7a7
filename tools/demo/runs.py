"""The made-up project's CI. Some tests are flaky, and now and then a commit breaks others for a while."""

import random
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice, product

from ..release.triage.evidence import Details, Result, Run
from ..release.triage.reading import Excerpt, Frame, Symptom, signature
from .repository import AREAS

_FLAKE = "TimeoutError: the worker did not answer"
_BREAKS = ("KeyError: 'done'", "RuntimeError: expected float32, and found float64", "AssertionError: shapes differ")
_ACTIONS = ("reset", "seed", "device", "state_dict", "batch")
_SYSTEMS = ("linux", "macos", "windows", "cuda", "rocm")
_PYTHONS = ("3.11", "3.12", "3.13", "3.14", "3.15")
_TESTS_PER_FLAKY_ONE = 150
_COMMITS_PER_BREAK = 12
STILL_BROKEN = 6
"""The newest so many commits share a breakage that has no fix yet."""


class CI:
    """Each test runs in one shard of one job."""

    def __init__(self, commits: int, jobs: int, shards: int, tests: int) -> None:
        self._chance = chance = random.Random(0)
        names = [f"CI / {system}, Python {python}" for python, system in islice(product(_PYTHONS, _SYSTEMS), jobs)]
        every = [_test(number) for number in range(tests)]
        sharded = [f"{name} (shard {shard + 1}/{shards})" for name in sorted(names) for shard in range(shards)]
        self._passes = {
            job: tuple(Result(test, 1) for test in every[index :: len(sharded)]) for index, job in enumerate(sharded)
        }
        self._job_of = {test: sharded[index % len(sharded)] for index, test in enumerate(every)}
        self._minutes = {job: chance.uniform(4, 25) for job in sharded}
        self.flaky = {test: chance.uniform(0.01, 0.06) for test in chance.sample(every, tests // _TESTS_PER_FLAKY_ONE)}
        self.broken: list[dict[str, str]] = [{} for _ in range(commits)]
        """At each commit, each broken test's message."""
        steady = [test for test in every if test not in self.flaky]
        for start in chance.sample(range(1, commits - 2 * STILL_BROKEN - 8), commits // _COMMITS_PER_BREAK):
            failures = dict.fromkeys(chance.sample(steady, chance.choice((1, 1, 2, 10))), chance.choice(_BREAKS))
            for broken in self.broken[start : start + chance.randint(1, 8)]:
                broken.update(failures)
        self.breaking = {chance.choice(steady): _BREAKS[0]}
        for broken in self.broken[-STILL_BROKEN:]:
            broken.update(self.breaking)
        self.new_failure = {chance.choice(steady): _BREAKS[1]}
        """For a pull request to bring."""

    def runs(self, commit: str, broken: Mapping[str, str], pr: int | None = None) -> Iterator[Run]:
        """A job with only a flaky failure is run again half of the time."""
        flakes = {test: _FLAKE for test, rate in self.flaky.items() if self._chance.random() < rate}
        failing: dict[str, dict[str, str]] = {}
        for test, message in {**flakes, **broken}.items():
            failing.setdefault(self._job_of[test], {})[test] = message
        for job in self._passes:
            failures = failing.get(job, {})
            yield self._run(commit, job, failures, pr)
            if failures and failures.keys() <= flakes.keys() and self._chance.random() < 0.5:
                yield replace(self._run(commit, job, {}, pr), attempt=2, details=Details())

    def _run(self, commit: str, job: str, failures: Mapping[str, str], pr: int | None) -> Run:
        passes, chance = self._passes[job], self._chance
        seconds = 60 * self._minutes[job] * chance.uniform(0.9, 1.1)
        slow = tuple((str(each.test), seconds / (20 + 30 * rank)) for rank, each in enumerate(passes[:3]))
        details = Details(seconds, seconds + chance.expovariate(1 / 120), slow=slow)
        if not failures:
            return Run(commit, job, "success", pr=pr, lists_passes=True, results=passes, details=details)
        results = (*(each for each in passes if each.test not in failures), *map(_failure, failures, failures.values()))
        details = details._replace(excerpt=_log(failures, len(passes)))
        return Run(commit, job, "failure", pr=pr, lists_passes=True, results=results, details=details)


def _test(number: int) -> str:
    return f"tests/test_{AREAS[number % len(AREAS)]}.py::test_{_ACTIONS[number % len(_ACTIONS)]}[{number}]"


def _failure(test: str, message: str) -> Result:
    frame = Frame(test.partition("::")[0], 42, "check(rollout)")
    return Result(test, 0, 1, signature(message), message, symptoms=(Symptom(message, (frame,)),))


def _log(failures: Mapping[str, str], tests: int) -> Excerpt:
    opening = ("    rollout = env.rollout(10)", ">   check(rollout)", "", "===== short test summary info =====")
    listed = (f"FAILED {test} - {message}" for test, message in failures.items())
    ending = f"===== {len(failures)} failed, {tests - len(failures)} passed ====="
    return Excerpt(811, 811 + len(opening), (*opening, *listed, ending))
