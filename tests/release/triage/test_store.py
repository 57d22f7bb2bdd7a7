"""The history's file: repeats, rivals, kills and bad input."""

import signal
import sqlite3
from contextlib import closing

import pytest

from tests.support.waiting import eventually

from .stories import junit, verdicts


@pytest.fixture
def db(repo, tmp_path):
    repo.commit("First")
    repo.commit("Second", {"junit.xml": junit(test_a="ValueError: boom", test_b=None)})
    return tmp_path / "cache" / "history.sqlite"


def ingesting(db, file="junit.xml", job="test"):
    return "triage", "ingest", file, "--commit", "HEAD", "--job", job, "--db", db


def query(db, statement):
    with closing(sqlite3.connect(db)) as connection:
        return connection.execute(statement).fetchall()


def dump(db):
    with closing(sqlite3.connect(db)) as connection:
        return list(connection.iterdump())


def test_ingesting_twice_changes_nothing(repo, db):
    repo.release(*ingesting(db), "--dry-run")
    assert not db.exists()
    assert "1 passed, 1 failed" in repo.release(*ingesting(db)).out
    once = dump(db)
    repo.release(*ingesting(db))
    assert dump(db) == once


def test_writers_that_start_together_all_get_in(repo, db):
    writers = [repo.spawn(*ingesting(db, job=f"job {number}")) for number in range(4)]
    assert [(writer.communicate()[1], writer.returncode) for writer in writers] == [(b"", 0)] * 4
    assert query(db, "SELECT count(*) FROM results") == [(8,)]


def test_a_writer_killed_in_its_transaction_leaves_the_history_whole(repo, db):
    repo.release(*ingesting(db))
    before, journal = dump(db), db.with_name(f"{db.name}-journal")
    with closing(sqlite3.connect(db)) as reader:
        # An open read keeps the writer from committing, so the kill cannot come too late.
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM runs").fetchall()
        writer = repo.spawn(*ingesting(db, job="killed"))
        try:
            eventually(lambda: journal.exists() or writer.poll() is not None)
        finally:
            writer.kill()
            writer.communicate()
    assert writer.returncode == -signal.SIGKILL
    assert dump(db) == before
    repo.release(*ingesting(db, job="killed"))


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(junit(test_c=None)[:-20], id="truncated"),
        pytest.param("<testsuite>" * 100_000, id="deep"),
        pytest.param('<!DOCTYPE t [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><testsuite name="&b;"/>', id="entities"),
        pytest.param("PK\x03\x04 cut short", id="zip"),
    ],
)
def test_one_refused_file_stores_none(repo, db, content):
    repo.release(*ingesting(db))
    before = dump(db)
    repo.write({"bad.xml": content})
    assert "bad.xml" in repo.release(*ingesting(db, job="other"), "bad.xml", code=2).err
    assert dump(db) == before


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda db: query(db, "PRAGMA user_version = 99"), "Upgrade rlrelease"),
        (lambda db: query(db, "PRAGMA application_id = 0"), "another program's database"),
        (lambda db: db.write_text("Some notes. " * 100), "delete this one"),
        (lambda db: db.write_bytes(db.read_bytes()[:5000]), "delete this one"),
    ],
)
def test_a_file_that_is_not_our_history_is_left_alone(repo, db, spoil, message):
    repo.release(*ingesting(db))
    spoil(db)
    before = db.read_bytes()
    assert message in repo.release(*ingesting(db), code=2).err
    assert db.read_bytes() == before


def test_odd_names_and_commits_that_the_clone_lacks_are_kept(repo, db):
    job, base, head = "'); DROP TABLE runs; -- \udcff ✅", "a" * 40, "b" * 40
    for commit in (base, head):
        repo.release(*ingesting(db, job=job), "--commit", commit)
    report = repo.release("triage", "report", "--head", head, "--base", base, "--db", db, "--json")
    assert verdicts(report) == {"test_a": "broken-trunk"}
