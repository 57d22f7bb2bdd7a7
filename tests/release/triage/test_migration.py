"""A history in the first format, which kept one line of one message for each failed test."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tools.release.triage import schema

from .stories import EXIT_CODE, junit, verdicts

SAMPLE = Path(__file__).parents[2] / "formats/samples/triage_history/1/triage.sqlite"
TEST = "tests/test_x.py::test_a"


@pytest.fixture
def old_history(repo, tmp_path):
    """Makes a history in which the base has one failure."""
    base = repo.commit("Base")
    repo.commit("Head")

    def make(message, signature=None, test=TEST, failures=1):
        shutil.copyfile(SAMPLE, db := tmp_path / "old.sqlite")
        with closing(sqlite3.connect(db)) as connection, connection:
            connection.executescript("DELETE FROM results; DELETE FROM runs; DELETE FROM tests")
            connection.execute("INSERT INTO runs VALUES (1, ?, 'test', 'failure', 1, '', NULL, '', '', 1, 0)", (base,))
            connection.execute("INSERT INTO tests VALUES (1, ?)", (test,))
            row = failures, signature or message, message
            connection.execute("INSERT INTO results VALUES (1, 1, 0, ?, ?, ?, 'specific')", row)
        return db

    return make


def judged(repo, db, text):
    repo.write({"head.txt": text})
    repo.release("triage", "ingest", "head.txt", "--commit", "HEAD", "--job", "test", "--db", db)
    return list(verdicts(repo.release("triage", "report", "--head", "HEAD", "--db", db, "--json", code=None)).values())


def version(db):
    with closing(sqlite3.connect(db)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


@pytest.mark.parametrize(("value", "expected"), [("0.0000002", "broken-trunk"), ("812.4412345", "new")])
def test_a_masked_number_is_taken_from_the_message(repo, old_history, value, expected):
    db = old_history("ValueError: max error 0.0000002", "ValueError: max error <measured>")
    assert judged(repo, db, junit(test_a=f"ValueError: max error {value}")) == [expected]
    assert version(db) == schema.FORMAT


@pytest.mark.parametrize(
    ("kept", "whole"),
    [
        ("AssertionError: False is not true", "AssertionError: False is not true"),
        ("ValueError: They differ", "ValueError: They differ\nLargest difference: 90"),
    ],
)
def test_a_line_that_does_not_tell_which_failure_it_was_excuses_nothing(repo, old_history, kept, whole):
    assert judged(repo, old_history(kept), junit(test_a=whole)) == ["new"]


def test_one_message_does_not_excuse_two_failures_of_a_test(repo, old_history):
    twice = junit(test_a="KeyError: 1").replace("</failure>", '</failure><failure message="KeyError: 1"/>')
    assert judged(repo, old_history("KeyError: 1"), twice) == ["new"]


@pytest.mark.parametrize(("times", "expected"), [(1, "broken-trunk"), (2, "new")])
def test_errors_that_were_counted_together_may_have_differed(repo, old_history, times, expected):
    error = "a.py:{}:1: E999 drift of {} found"
    db = old_history(error.format(1, "0.1234567"), error.format("<line>", "<measured>"), test="", failures=2)
    log = "".join(error.format(line + 1, "0.1234567") + "\n" for line in range(times))
    assert judged(repo, db, log + EXIT_CODE) == [expected]


def test_a_test_loses_its_xdist_group(repo, old_history):
    db = old_history("KeyError: 1", test=f"{TEST}@gpu")
    assert judged(repo, db, junit(test_a="KeyError: 1")) == ["broken-trunk"]


def test_a_migration_that_fails_leaves_the_file_as_it_was(repo, old_history):
    db = old_history("KeyError: 1")
    with closing(sqlite3.connect(db)) as connection:
        connection.execute("DROP TABLE fetched")
    before = db.read_bytes()
    repo.release("triage", "report", "--head", "HEAD", "--db", db, code=2)
    assert db.read_bytes() == before
