"""Several files of one job as one set of findings."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from .children import is_bare_exit
from .findings import Case, Failure, Findings, Kind, Outcome, Symptom


def merge(reports: Sequence[Findings], logs: Sequence[Findings]) -> Findings:
    """A log and a report tell of the same run, so what both say counts once."""
    parts = [*logs, *reports]
    if len(parts) == 1:
        return parts[0]
    accounts: dict[str, list[Case]] = defaultdict(list)
    for part in (*reports, *logs):
        for case in part.tests:
            accounts[case.test].append(case)
    retried = {case.test for log in logs for case in log.tests if case.flaky}
    retried -= {case.test for log in logs for case in log.tests if case.failed}
    reported, logged = _symptoms(reports), _symptoms(logs)
    tests = tuple(
        _one(cases, _fullest(reported.get(test, ()), logged.get(test, ())), retried=test in retried)
        for test, cases in accounts.items()
    )

    failures: Counter[Failure] = Counter()
    explained = any(case.failed for case in tests)
    for part in parts:
        # A log's bare `exit code 1` needs no verdict of its own when a report names the tests behind it.
        bare = explained and not part.stopped_early and not any(case.failed for case in part.tests)
        failures |= Counter(each for each in part.failures if not (bare and each.kind is Kind.GENERIC))
    cause = next((part.cause for part in parts if part.cause), None)
    unfinished = tuple(test for part in parts for test in part.unfinished)
    stopped = any(part.stopped_early for part in parts)
    slow = tuple(timed for part in reports for timed in part.slow)
    excerpt = next((part.excerpt for part in logs if part.excerpt), None)
    return Findings(tests, tuple(failures.elements()), cause, stopped, unfinished, slow, excerpt)


def _symptoms(parts: Sequence[Findings]) -> dict[str, tuple[Symptom, ...]]:
    """Two files may be of two configurations, in which a test fails in two ways."""
    found: dict[str, Counter[Symptom]] = defaultdict(Counter)
    for part in parts:
        for case in part.tests:
            if case.symptoms:
                found[case.test] |= Counter(case.symptoms)
    return {test: tuple(symptoms.elements()) for test, symptoms in found.items()}


def _fullest(reported: tuple[Symptom, ...], logged: tuple[Symptom, ...]) -> tuple[Symptom, ...]:
    """A report's text is the cleaner, but only a log says which subtest failed, or what a child printed."""
    if len(logged) != len(reported):
        return max(reported, logged, key=len)
    if any(each.frames for each in logged) and not any(each.frames for each in reported):
        return logged
    if any(is_bare_exit(each.message) for each in reported):
        return logged
    return tuple(ours._replace(subtest=theirs.subtest) for ours, theirs in zip(reported, logged, strict=True))


def _one(cases: list[Case], symptoms: tuple[Symptom, ...], *, retried: bool) -> Case:
    """A pass in one file undoes a failure in another only where a log shows that it was a retry."""
    if len(cases) == 1:
        return cases[0]
    candidates = [case for case in cases if case.flaky] if retried else cases
    chosen = max(
        candidates, key=lambda case: (case.failed, case.flaky, case.outcome is Outcome.PASSED, len(case.tries))
    )
    told = next((case for case in cases if case.message and (case.failed or not chosen.failed)), chosen)
    return replace(chosen, message=told.message, kind=told.kind, symptoms=symptoms)
