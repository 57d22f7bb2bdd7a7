"""Evidence in, verdicts out, and nothing else: no file, no network, no clock. Nothing is excused without a reason."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from ..text import plural
from .evidence import Evidence, Result, Run
from .jobs import matches, may_be_shards, possible_shard_group, shard_group
from .observations import Observation, Observations, Subject, Timeline, flakiness, subject_of, tries_failed
from .reading import Kind
from .renaming import renamed
from .report import Citation, Judged, Report, Verdict
from .sameness import contrast, difference, same_failure

_TOO_UNLIKELY = 0.05
"""A flaky test is called new once chance would fail all of its reruns less often than this."""
_TOO_MANY_FAULTS = 3
"""On this many attempts, the same network error may as well be a wrong address, and needs the trunk's evidence."""
_MOST_CITED = 5
_MOST_NAMED = 3
_MOST_NEARBY = 20
_ORDER: Sequence[Verdict] = ("new", "flaky", "broken-trunk")


def judge(evidence: Evidence, *others: Evidence) -> Report:
    """`others` hold any runs of the same head that were tested against other bases."""
    failures = [failure for part in (evidence, *others) for failure in _failures(part)]
    failures.sort(key=lambda failure: (_ORDER.index(failure.verdict), failure.job, failure.test or ""))
    head_runs = _in_order(run for part in (evidence, *others) for run in part.head_runs)
    latest = standing(head_runs)
    ran = [run for run in latest if run.conclusion != "skipped"]
    pending, cancelled = (_names(run for run in ran if run.conclusion == word) for word in ("pending", "cancelled"))
    missing = missing_jobs(latest, evidence.required)
    blocked = pending or cancelled or missing or any(failure.verdict == "new" for failure in failures)
    notes = [f"{run.job}: {run.note}" for run in head_runs if run.note]
    notes += [f"{run.job} stopped early, so some of its tests may not have run." for run in ran if run.stopped_early]
    if not blocked:
        notes += [f"{run.job} was skipped, perhaps because of an excused failure." for run in _held_back(latest, ran)]
    if evidence.quarantine:
        notes += [*evidence.quarantine.notes, *evidence.quarantine.about_renames(evidence.changes.former)]
    vanished = tuple(dict.fromkeys(test for part in (evidence, *others) for test in part.changes.vanished))
    if vanished:
        notes.append(_about_vanished(vanished))
    return Report(
        mergeable=bool(ran) and not blocked,
        head=evidence.head,
        base=evidence.base,
        pr=evidence.pr,
        jobs=len(ran),
        failures=tuple(failures),
        pending=pending,
        cancelled=cancelled,
        missing=missing,
        notes=tuple(dict.fromkeys(notes)),
        vanished=vanished,
    )


def _about_vanished(tests: Sequence[str]) -> str:
    named = ", ".join(tests[:_MOST_NAMED])
    if len(tests) > _MOST_NAMED:
        named += f" and {len(tests) - _MOST_NAMED:,} more"
    return f"The head lacks or skips {plural(len(tests), 'test')} of the base: {named}"


def standing(runs: Iterable[Run]) -> list[Run]:
    """Each job's latest attempt. One that skipped the job leaves the one before it standing."""
    ordered = sorted(runs, key=lambda run: (run.job, run.conclusion != "skipped", run.attempt))
    return list({(run.job, run.series): run for run in ordered}.values())


def missing_jobs(latest: Sequence[Run], required: Sequence[str]) -> tuple[str, ...]:
    """A skipped job meets a requirement, as on GitHub, unless another job's trouble may be why it was skipped.

    With none required, that goes for any job, where the trouble was more than a failed test.
    """
    absent = [name for name in required if not any(matches(run.job, [name]) for run in latest)]
    if required:
        return (*absent, *_names(run for run in _held_back(latest, latest) if matches(run.job, required)))
    broke = [run for run in latest if any(result.test is None for result in run.results)]
    return _names(_held_back(latest, broke))


def _held_back(latest: Sequence[Run], by: Iterable[Run]) -> list[Run]:
    """The skipped jobs in the workflow runs of those that failed or were cancelled."""
    troubled = {run.series for run in by if run.conclusion in ("failure", "cancelled")}
    return [run for run in latest if run.conclusion == "skipped" and run.series in troubled]


def _failures(evidence: Evidence) -> list[Judged]:
    runs = [with_a_failure(run) for run in _in_order(evidence.head_runs)]
    head, trunk = Observations(runs), Observations(run for run in evidence.trunk_runs if not _is_own(run, evidence))
    failing = [(shard_group(run.job), subject_of(result)) for run in runs for result in run.results if result.failures]
    return [_FailureJudge(evidence, head, trunk, job, subject).verdict() for job, subject in dict.fromkeys(failing)]


def _in_order(runs: Iterable[Run]) -> list[Run]:
    return sorted(runs, key=lambda run: (run.job, run.attempt))


def with_a_failure(run: Run) -> Run:
    """A failed job always has a failure to judge, even if nothing that it left says why."""
    if run.conclusion != "failure" or any(result.failures and not result.passes for result in run.results):
        return run
    unexplained = Result(None, 0, 1, "", run.note or "The job failed, and no cause was found.", Kind.GENERIC)
    return replace(run, results=(*run.results, unexplained))


def _is_own(run: Run, evidence: Evidence) -> bool:
    """A head that is its own base has uncommitted changes, so the commit's runs are of other code."""
    return run.commit == evidence.head != evidence.base or (run.pr is not None and run.pr == evidence.pr)


def _names(runs: Iterable[Run]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(run.job for run in runs))


@dataclass
class _FailureJudge:
    """Gives the verdict on one subject that failed at the head, in one shard group."""

    evidence: Evidence
    head: Observations
    trunk: Observations
    job: str
    subject: Subject

    def verdict(self) -> Judged:
        """A test can fail in another way on each attempt, and then every way needs its excuse."""
        passed = {run.series: run for run in self._at_head.retries_that_passed}
        ways = {(run.series, result.signature, result.symptoms): (run, result) for run, result in self._at_head.failed}
        found = [self._judge(run, result, passed.get(run.series)) for run, result in ways.values()]
        found = [self._quarantined(judged, result) for judged, (_, result) in zip(found, ways.values(), strict=True)]
        return min(found, key=lambda judged: _ORDER.index(judged.verdict))

    def _quarantined(self, judged: Judged, result: Result) -> Judged:
        """The quarantine has the last word on a failure that nothing else excuses."""
        quarantine = self.evidence.quarantine
        if judged.verdict != "new" or quarantine is None:
            return judged
        former = self.evidence.changes.former.get(result.test or "")
        if former and quarantine.lists(judged.job, former):
            result = renamed(result, former)
        if not quarantine.lists(judged.job, result.test) or self._brought_by_the_change():
            return judged
        on_trunk = [failure for _, seen in self._timeline for _, failure in seen.failed]
        if excuse := quarantine.excuse(judged.job, result, on_trunk):
            return replace(judged, verdict="flaky", evidence=excuse, quarantined=True)
        return replace(judged, evidence=f"{quarantine.why_not(judged.job, result.test)} {judged.evidence}")

    def _judge(self, run: Run, result: Result, passed: Run | None) -> Judged:
        def ruling(verdict: Verdict, reason: str, *cited: Citation) -> Judged:
            test = result.test and self.evidence.changes.names.get(result.test, result.test)
            return Judged(run.job, test, verdict, reason, result.message, (*_cite([run]), *cited))

        if origin := self._brought_by_the_change():
            if passed is not None:
                return ruling(
                    "new", f"{origin} It passed on another try, so it is flaky.", *_cite([passed], passed=True)
                )
            return ruling("new", origin)
        if passed is not None:
            when = "a retry" if passed is run else f"attempt {passed.attempt}"
            reason = f"Failed on attempt {run.attempt} and passed on {when}, with the same code."
            return ruling("flaky", reason, *_cite([passed], passed=True))
        attempts = {other.attempt for other, _ in self._at_head.failed_like(result) if other.series == run.series}
        if result.kind is Kind.INFRASTRUCTURE and len(attempts) < _TOO_MANY_FAULTS:
            return ruling("flaky", f"Attempt {run.attempt} met a known fault of the infrastructure.")
        if result.kind is Kind.GENERIC:
            return ruling("new", "Nothing names the cause, so it cannot be matched with another failure.")
        if self.subject in self.trunk.failing:
            if shared := self._shared_with_base(result):
                return self._with_its_course(ruling("broken-trunk", "", *_cite(shared)), result, shared)
            if flaky := flakiness(self._timeline, result):
                record = f"{flaky.failures} of {flaky.tries} tries on the trunk"
                if not same_failure(result, flaky.results):
                    how = "with other values" if result.test else "in other places"
                    reason = f"Fails {record}, but {how}: {flaky.results[-1].message:.200}"
                    return ruling("new", reason, *_cite(flaky.runs))
                by_run = {
                    other: tries_failed(seen) for other, seen in self._at_head.failed if other.series == run.series
                }
                tries = sum(by_run.values())
                if flaky.rate ** (tries - 1) < _TOO_UNLIKELY:
                    reason = f"Failed all {tries} tries, which is too many for a flake that fails {record}."
                    return ruling("new", reason, *_cite(flaky.runs))
                reason = f"Fails this way by chance: {record}, last at {flaky.runs[-1].commit:.9}."
                return ruling("flaky", reason, *_cite(flaky.runs))
        base = self._at_base
        return ruling("new", self._why_new(result), *_cite(base.passed, passed=True), *_cite(r for r, _ in base.failed))

    def _brought_by_the_change(self) -> str:
        """Why the test is the change's own, if it is. Then no failure of it is unrelated."""
        test, base = self.subject[0], self.evidence.base
        if test is None or self._at_base.failed or self.trunk.shard_groups(self.subject, base or ""):
            return ""
        if test in self.evidence.changes.added:
            return "The change adds this test."
        if any(test in run.skipped for run in self._base_runs):
            return f"Skipped at the base {base:.9}."
        return ""

    def _shared_with_base(self, result: Result) -> list[Run]:
        """The runs which show that the base has this failure: its own, or those on both sides of an untested base."""
        nearby = self._same_breakage(result)
        if self._at_base:
            return [] if self._at_base.retries_that_passed else self._at_base.failed_as(result, nearby)
        before, after = self._around_base
        earlier, later = (next((seen for _, seen in side if seen), Observation()) for side in (before, after))
        if all(seen.failed_as(result, nearby) and not seen.passed for seen in (earlier, later)):
            return [*earlier.failed_as(result, nearby), *later.failed_as(result, nearby)]
        return []

    def _same_breakage(self, result: Result) -> list[Result]:
        """A failure like this one from each commit of the unbroken stretch around the base, oldest first."""

        def stretch(side: Timeline) -> Iterator[Result]:
            for seen in islice((seen for _, seen in side if seen), _MOST_NEARBY):
                if seen.passed or not (failures := seen.failed_like(result)):
                    return
                yield failures[-1][1]

        before, after = self._around_base
        return [*reversed(list(stretch(before))), *stretch(after)]

    def _with_its_course(self, judged: Judged, result: Result, shared: Sequence[Run]) -> Judged:
        """Add when the breakage began, and whether it is over."""
        before, after = self._around_base
        first_bad, start, untested = shared[0].commit, " or earlier", 0
        nearby = self._same_breakage(result)
        for commit, seen in before:
            if not seen:
                untested += 1
            elif seen.failed_as(result, nearby) and not seen.passed:
                first_bad, untested = commit.sha, 0
            else:
                start = f" or the {plural(untested, 'untested commit')} before it" if untested else ""
                break
        fixed_in = None
        for commit, seen in after:
            if seen:
                fixed_in = (fixed_in or commit.sha) if seen.passed else None
        if fixed_in:
            outlook = f"Fixed in {fixed_in:.9}, so a rebase would help."
        else:
            outlook = "No fix is known, so a rebase would not help."
        place = "at" if self._at_base else "on both sides of"
        reason = f"Fails the same way {place} the base {self.evidence.base:.9}, since {first_bad:.9}{start}. {outlook}"
        return replace(judged, evidence=reason, first_bad=first_bad, fixed_in=fixed_in)

    def _why_new(self, result: Result) -> str:
        base, seen = self.evidence.base, self._at_base
        if base is None:
            return "There is no base to compare with."
        if seen.passed:
            return f"Passed at the base {base:.9}."
        if not seen.failed:
            return self._why_unseen(result)
        other = seen.failed[-1][1]
        if result.test is None and result.failures > other.failures:
            return f"Occurs {result.failures} times, against {other.failures} at the base {base:.9}."
        return f"Fails {difference(result, other)} at the base {base:.9}: {contrast(result, other)}"

    def _why_unseen(self, result: Result) -> str:
        base = f"the base {self.evidence.base:.9}"
        if result.test is None:
            return f"Not seen at {base}."
        if result.test in self.evidence.obstacles:
            return f"Could not be run at {base}: {self.evidence.obstacles[result.test]:.200}"
        failed = [each for run in self._base_runs for each in run.results if each.failures]
        file = result.test.partition("::")[0]
        if obstacle := next((each for each in failed if each.test == file), None):
            return f"Could not be run at {base}: {obstacle.message:.200}"
        if any(run.stopped_early or run.conclusion == "cancelled" for run in self._base_runs):
            return f"May not have been run at {base}, where the job stopped early."
        broke = [run for run in self._base_runs if run.conclusion == "failure" and not run.lists_passes]
        if broke and failed and all(each.test is None for each in failed):
            return f"Could not be run at {base}: {failed[0].message:.200}"
        return f"Not seen at {base}."

    @cached_property
    def _base_runs(self) -> Sequence[Run]:
        return self.trunk.runs(self.evidence.base or "", self.job)

    @cached_property
    def _at_head(self) -> Observation:
        return self.head.at(self.evidence.head, self.job, self.subject)

    @cached_property
    def _at_base(self) -> Observation:
        return self._on_trunk(self.evidence.base) if self.evidence.base else Observation()

    @cached_property
    def _timeline(self) -> Timeline:
        return [(commit, self._on_trunk(commit.sha)) for commit in self.evidence.trunk]

    @cached_property
    def _around_base(self) -> tuple[Timeline, Timeline]:
        """The base and what came before, and what came after. Both lead away from it."""
        shas = [commit.sha for commit in self.evidence.trunk]
        if self.evidence.base not in shas:
            return [], []
        at = shas.index(self.evidence.base)
        return self._timeline[at::-1], self._timeline[at + 1 :]

    @cached_property
    def _may_change_shard(self) -> bool:
        """Numbered jobs are taken for shards if a test runs in just one of them."""
        return self.subject[0] is not None and len(self._possible_shards(self.head, self.evidence.head)) == 1

    def _on_trunk(self, commit: str) -> Observation:
        elsewhere = self._possible_shards(self.trunk, commit) if self._may_change_shard else []
        moved = len(elsewhere) == 1 and may_be_shards(self.job, elsewhere[0], self._numbered_jobs)
        return self.trunk.at(commit, elsewhere[0] if moved else self.job, self.subject)

    @cached_property
    def _numbered_jobs(self) -> int:
        return len(
            {
                run.job
                for run in self.evidence.head_runs
                if possible_shard_group(run.job) == possible_shard_group(self.job)
            }
        )

    def _possible_shards(self, observations: Observations, commit: str) -> list[str]:
        return [
            job
            for job in observations.shard_groups(self.subject, commit)
            if possible_shard_group(job) == possible_shard_group(self.job)
        ]


def _cite(runs: Iterable[Run], *, passed: bool = False) -> Iterator[Citation]:
    for run in list(runs)[-_MOST_CITED:]:
        yield Citation(run.commit, run.job, run.attempt, "passed" if passed else "failed", run.url)
