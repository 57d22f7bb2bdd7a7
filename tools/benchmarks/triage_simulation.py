"""How often triage's verdicts are wrong, on simulated pull requests whose truth is known.

    python -m tools.benchmarks.triage_simulation [SEED]...

The real `judge` and a job-level rule see the same runs. docs/explanation/triage-method.md describes the simulation.
"""

import random
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ..release.triage.evidence import Evidence, Result, Run, TrunkCommit
from ..release.triage.options import TriageSettings
from ..release.triage.verdicts import judge

PULLS = 1000
TESTS = [f"test_{number:03}" for number in range(500)]
FLAKE_RATES = (0.01, 0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3)
MESSAGES = [f"Error{number}" for number in range(10)]
"""So few that unrelated failures of one test often read alike."""
SHARDS = 2
HISTORY = TriageSettings().history
TRUNK_BREAKS, LONGEST_BREAK, REVERTED, UNTESTED = 0.03, 12, 0.5, 0.1
REAL_BREAKS, RELANDS = 0.3, 0.1
RERUN_ON_TRUNK, RERUN_ON_PULL, MOST_ATTEMPTS = 0.3, 0.5, 4
OLDEST_BASE = 20
RECENT = 24

Faults = dict[str, str]
"""The message of each test that fails every time."""


@dataclass
class World:
    random: random.Random
    trunk: list[TrunkCommit] = field(default_factory=list)
    faults: list[Faults] = field(default_factory=list)
    runs: list[list[Run]] = field(default_factory=list)
    breaks: dict[int, Faults] = field(default_factory=dict)
    """Those that stand, by the position of the commit that will mend them."""
    reverted: list[Faults] = field(default_factory=list)

    def __post_init__(self) -> None:
        tests = self.random.sample(TESTS, len(FLAKE_RATES))
        self.flakes = {
            test: (rate, self.random.choice(MESSAGES)) for test, rate in zip(tests, FLAKE_RATES, strict=True)
        }

    def land(self) -> None:
        position = len(self.trunk)
        mended = self.breaks.pop(position, {})
        if is_revert := bool(mended) and self.random.random() < REVERTED:
            self.reverted.append(mended)
        if self.random.random() < TRUNK_BREAKS:
            self.breaks.setdefault(position + self.random.randint(1, LONGEST_BREAK), {}).update(self.new_break())
        faults = {test: message for each in self.breaks.values() for test, message in each.items()}
        self.trunk.append(TrunkCommit(sha := f"c{position}", is_revert))
        self.faults.append(faults)
        self.runs.append([] if self.random.random() < UNTESTED else list(self.test(sha, faults, RERUN_ON_TRUNK)))

    def new_break(self) -> Faults:
        return {test: self.random.choice(MESSAGES) for test in self.random.sample(TESTS, self.random.randint(1, 3))}

    def test(self, commit: str, faults: Faults, rerun: float) -> Iterator[Run]:
        """As logs tell it: a run names its failures and no passes. Tests change shard every 100 commits."""
        for shard in range(SHARDS):
            for attempt in range(1, MOST_ATTEMPTS + 1):
                flaked = {test: text for test, (rate, text) in self.flakes.items() if self.random.random() < rate}
                results = tuple(
                    Result(test, 0, 1, text, text)
                    for test, text in sorted((flaked | faults).items())
                    if (int(test[-3:]) + len(self.trunk) // 100) % SHARDS == shard
                )
                job = f"test (shard {shard + 1}/{SHARDS})"
                yield Run(commit, job, "failure" if results else "success", attempt, results=results)
                if not results or self.random.random() >= rerun:
                    break

    def pull(self) -> tuple[Evidence, set[str]]:
        """The evidence about a new pull request, and the tests that it really breaks."""
        base = len(self.trunk) - self.random.randint(1, OLDEST_BASE)
        own: Faults = {}
        if self.random.random() < REAL_BREAKS:
            own = self.reverted[-1] if self.reverted and self.random.random() < RELANDS else self.new_break()
        start = base + 1 - HISTORY
        head_runs = list(self.test("head", self.faults[base] | own, RERUN_ON_PULL))
        trunk_runs = [run for runs in self.runs[start:] for run in runs]
        evidence = Evidence("head", head_runs, self.trunk[base].sha, self.trunk[start:], trunk_runs)
        return evidence, {test for test, message in own.items() if self.faults[base].get(test) != message}


def by_test(evidence: Evidence) -> set[str | None]:
    return {failure.test for failure in judge(evidence).having("new")}


def by_job(evidence: Evidence) -> set[str | None]:
    """A job's latest attempt is excused if its last failing test also ended a job at the base, or lately on trunk."""
    commits = {evidence.base, *(commit.sha for commit in evidence.trunk[-RECENT:])}
    known = {run.results[-1].test for run in evidence.trunk_runs if run.commit in commits and run.results}
    latest = {run.job: run for run in evidence.head_runs}.values()
    return {each.test for run in latest if run.results and run.results[-1].test not in known for each in run.results}


RULES: dict[str, Callable[[Evidence], set[str | None]]] = {"triage": by_test, "job-level rule": by_job}


@dataclass
class Score:
    wrong: Counter[str] = field(default_factory=Counter)
    out_of: Counter[str] = field(default_factory=Counter)

    def count(self, measure: str, wrong: int, out_of: int) -> None:
        self.wrong[measure] += wrong
        self.out_of[measure] += out_of

    def share(self, measure: str) -> float:
        return self.wrong[measure] / self.out_of[measure]


def simulate(seed: int) -> dict[str, Score]:
    world, scores = World(random.Random(seed)), {name: Score() for name in RULES}
    for _ in range(HISTORY + OLDEST_BASE):
        world.land()
    for _ in range(PULLS):
        world.land()
        evidence, real = world.pull()
        unrelated = {result.test for run in evidence.head_runs for result in run.results} - real
        for name, rule in RULES.items():
            new, score = rule(evidence), scores[name]
            score.count("real breaks excused", len(real - new), len(real))
            score.count("unrelated failures called new", len(unrelated & new), len(unrelated))
            score.count("breaking pull requests let through", bool(real and not new), bool(real))
            score.count("sound pull requests blocked", bool(new and not real), not real)
    return scores


def main() -> None:
    for seed in map(int, sys.argv[1:] or ["0"]):
        for name, score in simulate(seed).items():
            for measure, out_of in score.out_of.items():
                print(f"seed {seed}  {name:16}{measure:36}{score.share(measure):7.2%}  {score.wrong[measure]}/{out_of}")


if __name__ == "__main__":
    main()
