"""The history: every run and result in one SQLite file. Each write is one transaction, and a repeat changes nothing."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from ..errors import ReleaseError
from ..project import Project
from .evidence import Conclusion, Details, Result, Run
from .reading import Excerpt, Frame, Kind, Symptom
from .schema import prepare, transaction, upgraded

_PATIENCE = 120.0
_OUTSIDE_TESTS = ""
_ADD_RUN = """
INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (sha, job, series, attempt) DO UPDATE SET
    conclusion = iif(? OR gravity(excluded.conclusion) > gravity(conclusion), excluded.conclusion, conclusion),
    pr = coalesce(excluded.pr, pr), url = iif(excluded.url = '', url, excluded.url), note = excluded.note,
    lists_passes = max(lists_passes, excluded.lists_passes), stopped_early = max(stopped_early, excluded.stopped_early)
RETURNING id
"""
_ADD_TESTS = "INSERT OR IGNORE INTO tests (name) SELECT value FROM json_each(?)"
# Two files of one attempt tell of the same tries, so counts do not add up, and one's pass is no retry of a failure.
_ADD_PASSES = """
INSERT INTO results SELECT ?, tests.id, ?, 0, '', '', 'specific', ''
FROM json_each(?) CROSS JOIN tests WHERE name = value
ON CONFLICT (run, test, signature, symptoms) DO UPDATE SET passes = max(passes, excluded.passes) WHERE failures = 0
"""
_ADD_FAILURE = """
INSERT INTO results VALUES (?, (SELECT id FROM tests WHERE name = ?), ?, ?, ?, ?, ?, ?)
ON CONFLICT (run, test, signature, symptoms) DO UPDATE SET
    passes = max(passes, excluded.passes), failures = max(failures, excluded.failures)
"""
_ADD_DETAILS = """
INSERT INTO details VALUES (?, ?, ?, ?) ON CONFLICT (run) DO UPDATE SET seconds = coalesce(excluded.seconds, seconds),
    signal_seconds = coalesce(excluded.signal_seconds, signal_seconds), excerpt = coalesce(excluded.excerpt, excerpt)
"""
_ADD_SLOW = """
INSERT INTO slow SELECT ?, id, ? FROM tests WHERE name = ?
ON CONFLICT (run, test) DO UPDATE SET seconds = max(seconds, excluded.seconds)
"""
_AMONG = "IN (SELECT value FROM json_each(?))"
_RESULTS = """
SELECT run, name, passes, failures, signature, message, kind, symptoms FROM results JOIN tests ON tests.id = test
"""
_FAILURES = f"""
SELECT name, sha FROM runs CROSS JOIN results INDEXED BY failed ON run = runs.id CROSS JOIN tests ON tests.id = test
WHERE sha {_AMONG} AND failures > 0 AND name != '' ORDER BY run
"""
_FAILED_IN_RUN = """
SELECT name, passes, failures, signature, message, kind, symptoms
FROM results INDEXED BY failed CROSS JOIN tests ON tests.id = test
WHERE run = ? AND failures > 0
ORDER BY passes > 0, row_number() OVER (PARTITION BY signature ORDER BY passes > 0, test), test LIMIT ?
"""
_FAILURE_COUNTS = (
    f"SELECT run, count(*) FROM results INDEXED BY failed WHERE run {_AMONG} AND failures > 0 GROUP BY run"
)
_SLOW = f"SELECT run, name, seconds FROM slow CROSS JOIN tests ON tests.id = test WHERE run {_AMONG}"
_TESTS_RUN = f"SELECT group_concat(test) FROM results WHERE run {_AMONG} AND passes + failures > 0"


class History:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def add(self, runs: Iterable[Run], *, conclusive: bool = False) -> None:
        """Store runs, all or none, beside what is known of them. The graver conclusion stands, unless `conclusive`."""
        with transaction(self._db, "IMMEDIATE"):
            for run in runs:
                key = self._add_run(run, conclusive)
                if conclusive and run.conclusion != "failure":
                    outside = "(SELECT id FROM tests WHERE name = ?)"
                    self._db.execute(f"DELETE FROM results WHERE run = ? AND test = {outside}", (key, _OUTSIDE_TESTS))
                self._add_results(key, run)

    def replace(self, runs: Iterable[Run], fetched: Mapping[str, str]) -> None:
        """Store runs that were read whole. `fetched` names what need not be downloaded again, with a word on each."""
        with transaction(self._db, "IMMEDIATE"):
            for run in runs:
                key = self._add_run(run, conclusive=True)
                # A slower reader may still have seen the job running.
                if run.conclusion != "pending" and not (run.note and self._is_from_format_1(key)):
                    self._db.execute("DELETE FROM results WHERE run = ?", (key,))
                    self._add_results(key, run)
            self._db.executemany("INSERT OR IGNORE INTO fetched VALUES (?, ?)", fetched.items())

    def fetched(self, key: str) -> str | None:
        rows = self._db.execute("SELECT value FROM fetched WHERE key = ?", (key,)).fetchall()
        return str(rows[0][0]) if rows else None

    def runs(
        self,
        commits: Iterable[str],
        wanted: Callable[[str], bool] = lambda job: True,
        tests: Collection[str | None] | None = None,
        in_full: str | None = None,
    ) -> list[Run]:
        """The runs of the `wanted` jobs at these commits, oldest first, with the results of what failed in any.

        `tests` narrows that down. At the commit `in_full`, those tests have their results even if they never failed.
        """
        with transaction(self._db, "DEFERRED"):
            listed = self._db.execute(f"SELECT * FROM runs WHERE sha {_AMONG} ORDER BY id", (_list(commits),))
            rows = [row for row in listed if wanted(row[2])]
            every = _list(row[0] for row in rows)
            query = f"SELECT DISTINCT test FROM results INDEXED BY failed WHERE run {_AMONG} AND failures > 0"
            failed = {test for (test,) in self._db.execute(query, (every,))}
            results: dict[int, list[Result]] = defaultdict(list)
            if tests is not None:
                names = _list(_text(test or _OUTSIDE_TESTS) for test in tests)
                named = {test for (test,) in self._db.execute(f"SELECT id FROM tests WHERE name {_AMONG}", (names,))}
                failed &= named
                self._collect(results, _list(row[0] for row in rows if row[1] == in_full), named - failed)
            self._collect(results, every, failed)
        return [_run(row, results[row[0]]) for row in rows]

    def differences(self, runs: Iterable[Run], others: Iterable[Run]) -> tuple[list[str], list[str]]:
        """The tests that only these stored runs ran, and those that only the others did."""
        listings = [self._db.execute(_TESTS_RUN, (self._keys(side),)).fetchone()[0] or "" for side in (runs, others)]
        if listings[0] == listings[1]:
            return [], []
        ours, theirs = (set(json.loads(f"[{listing}]")) for listing in listings)
        return self._names(ours - theirs), self._names(theirs - ours)

    def holds(self, runs: Iterable[Run]) -> bool:
        return self._keys(runs) != _list(())

    def last_failures(self, commits: Iterable[str]) -> dict[str, str]:
        """Each test that failed at any of these commits, with the commit of its latest stored failure."""
        return dict(self._db.execute(_FAILURES, (_list(commits),)))

    def tests_with(self, text: str) -> list[str]:
        """The tests whose ids hold this text."""
        return [name for (name,) in self._db.execute("SELECT name FROM tests WHERE instr(name, ?)", (_text(text),))]

    def failure_counts(self, runs: Iterable[Run]) -> dict[int, int]:
        """By the key of each run that has any."""
        return dict(self._db.execute(_FAILURE_COUNTS, (_list(run.key for run in runs),)))

    def failures(self, run: Run, limit: int) -> list[Result]:
        """Those that never passed come first, and among them, one of each signature."""
        return [_result(*row) for row in self._db.execute(_FAILED_IN_RUN, (run.key, limit))]

    def narrowed(self, runs: Sequence[Run], test: str | None) -> list[Run]:
        """The same runs, with the results of this test alone."""
        results: dict[int, list[Result]] = defaultdict(list)
        asked = _list(run.key for run in runs), _text(test or _OUTSIDE_TESTS)
        for run, *row in self._db.execute(f"{_RESULTS} WHERE run {_AMONG} AND name = ?", asked):
            results[run].append(_result(*row))
        return [_having(run, results[run.key]) for run in runs]

    def details(self, runs: Iterable[Run]) -> dict[int, Details]:
        """By the key of each run that has any. They lack the slow tests."""
        rows = self._db.execute(f"SELECT * FROM details WHERE run {_AMONG}", (_list(run.key for run in runs),))
        return {run: Details(seconds, signal, _excerpt(excerpt)) for run, seconds, signal, excerpt in rows}

    def slow_tests(self, runs: Iterable[Run]) -> Iterator[tuple[int, str, float]]:
        """Each with its run's key, and its seconds there."""
        return self._db.execute(_SLOW, (_list(run.key for run in runs),))

    def pull_heads(self) -> dict[int, str]:
        """The newest commit that was tested for each pull request. The latest to be tested comes first."""
        query = "SELECT pr, sha, max(id) FROM runs WHERE pr IS NOT NULL GROUP BY pr ORDER BY 3 DESC"
        return {pr: sha for pr, sha, _ in self._db.execute(query)}

    def _names(self, tests: Iterable[int]) -> list[str]:
        query = f"SELECT name FROM tests WHERE id {_AMONG} AND name != '' ORDER BY name"
        return [name for (name,) in self._db.execute(query, (_list(tests),))]

    def _keys(self, runs: Iterable[Run]) -> str:
        query = "SELECT id FROM runs WHERE sha = ? AND job = ? AND series = ? AND attempt = ?"
        found = (self._db.execute(query, (run.commit, _text(run.job), run.series, run.attempt)) for run in runs)
        return _list(key for rows in found for (key,) in rows)

    def _is_from_format_1(self, run: int) -> bool:
        """Such a run is worth more than a second reading of it, once its log has expired."""
        query = "SELECT 1 FROM results WHERE run = ? AND failures > 0 AND symptoms = '' AND kind != 'generic'"
        return self._db.execute(query, (run,)).fetchone() is not None

    def _add_run(self, run: Run, conclusive: bool) -> int:
        fields = (run.commit, _text(run.job), run.conclusion, run.attempt, run.series, run.pr, _text(run.url))
        flags = (run.lists_passes, run.stopped_early, conclusive and run.conclusion != "pending")
        [(key,)] = self._db.execute(_ADD_RUN, (*fields, _text(run.note), *flags)).fetchall()
        return int(key)

    def _add_results(self, key: int, run: Run) -> None:
        passed: dict[int, list[str]] = defaultdict(list, {0: list(map(_text, run.skipped))})
        failed = []
        for result in run.results:
            if result.failures:
                failed.append(_row(key, result))
            else:
                passed[result.passes].append(_text(result.test or _OUTSIDE_TESTS))
        for passes, tests in passed.items():
            self._db.execute(_ADD_TESTS, (names := _list(tests),))
            self._db.execute(_ADD_PASSES, (key, passes, names))
        self._db.execute(_ADD_TESTS, (_list(row[1] for row in failed),))
        self._db.executemany(_ADD_FAILURE, failed)
        seconds, signal_seconds, excerpt, slow = run.details
        if seconds is not None or excerpt:
            self._db.execute(_ADD_DETAILS, (key, seconds, signal_seconds, excerpt and json.dumps(excerpt)))
        self._db.executemany(_ADD_SLOW, ((key, took, _text(test)) for test, took in slow))

    def _collect(self, into: dict[int, list[Result]], runs: str, tests: Iterable[int]) -> None:
        rows = self._db.execute(f"{_RESULTS} WHERE run {_AMONG} AND test {_AMONG}", (runs, _list(tests)))
        for run, *row in rows:
            into[run].append(_result(*row))


def default_path(project: Project) -> Path:
    return project.repo.state_dir / "triage.sqlite"


@contextmanager
def opened(path: Path | None, *, read_only: bool = False) -> Iterator[History]:
    """The history in this file, which is made if there is none; with None, one that is kept in memory."""
    address = ":memory:"
    if path is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        address = f"{path.absolute().as_uri()}?mode={'ro' if read_only else 'rwc'}"
    try:
        with closing(sqlite3.connect(address, timeout=_PATIENCE, isolation_level=None, uri=True)) as connection:
            connection.create_function("gravity", 1, get_args(Conclusion).index, deterministic=True)
            prepare(connection, path)
            with upgraded(connection) as current:
                yield History(current)
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
            advice = "Name another file with --db, or delete this one to start afresh."
        elif code.startswith("SQLITE_BUSY"):
            advice = "Run the command again once the other writer has finished."
        else:
            advice = "Check that it is a file that you may write to, on a disk with room."
        raise ReleaseError(f"Cannot use the history in {path}: {error}. {advice}") from error


def _row(run: int, result: Result) -> tuple[str | int, ...]:
    test = _text(result.test or _OUTSIDE_TESTS)
    texts = map(_text, (result.signature, result.message, result.kind.value))
    return run, test, result.passes, result.failures, *texts, json.dumps(result.symptoms)


def _symptoms(stored: str) -> tuple[Symptom, ...]:
    rows = json.loads(stored) if stored else ()
    return tuple(Symptom(message, tuple(Frame(*each) for each in frames), *rest) for message, frames, *rest in rows)


def _result(name: str, passes: int, failures: int, signature: str, message: str, kind: str, symptoms: str) -> Result:
    return Result(name or None, passes, failures, signature, message, Kind(kind), _symptoms(symptoms))


def _excerpt(stored: str | None) -> Excerpt | None:
    if stored is None:
        return None
    first, cause, lines = json.loads(stored)
    return Excerpt(first, cause, tuple(lines))


def _run(row: tuple[Any, ...], listed: Sequence[Result]) -> Run:
    key, commit, job, conclusion, attempt, series, pr, url, note, lists_passes, stopped_early = row
    flags = bool(lists_passes), bool(stopped_early)
    return _having(Run(commit, job, conclusion, attempt, series, pr, url, note, *flags, key=key), listed)


def _having(run: Run, listed: Sequence[Result]) -> Run:
    if not listed:
        return run
    results = tuple(result for result in listed if result.passes or result.failures)
    skipped = tuple(result.test for result in listed if result.test and not (result.passes or result.failures))
    return replace(run, results=results, skipped=skipped)


def _list(values: Iterable[str | int]) -> str:
    return json.dumps(list(values))


def _text(text: str) -> str:
    """SQLite takes no lone surrogate, and its JSON ends a string at a NUL."""
    if text.isprintable():
        return text
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\0")
