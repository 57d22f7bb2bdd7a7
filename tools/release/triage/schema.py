"""The tables of the history's file, and how an older file is brought up to them."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ..errors import ReleaseError
from .reading import ids, signature

FORMAT = 3
_APPLICATION = int.from_bytes(b"rlrt")
# A skipped test has neither passes nor failures.
_RESULTS_SCHEMA = """
CREATE TABLE results (
    run INTEGER NOT NULL REFERENCES runs, test INTEGER NOT NULL REFERENCES tests, passes INTEGER NOT NULL,
    failures INTEGER NOT NULL, signature TEXT NOT NULL, message TEXT NOT NULL, kind TEXT NOT NULL,
    symptoms TEXT NOT NULL, PRIMARY KEY (run, test, signature, symptoms)
) WITHOUT ROWID;
CREATE INDEX failed ON results (run, test) WHERE failures > 0
"""
_DETAILS_SCHEMA = """
CREATE TABLE details (run INTEGER PRIMARY KEY REFERENCES runs, seconds REAL, signal_seconds REAL, excerpt TEXT);
CREATE TABLE slow (
    run INTEGER NOT NULL REFERENCES runs, test INTEGER NOT NULL REFERENCES tests, seconds REAL NOT NULL,
    PRIMARY KEY (run, test)
) WITHOUT ROWID
"""
_SCHEMA = f"""
CREATE TABLE runs (
    id INTEGER PRIMARY KEY, sha TEXT NOT NULL, job TEXT NOT NULL, conclusion TEXT NOT NULL, attempt INTEGER NOT NULL,
    series TEXT NOT NULL, pr INTEGER, url TEXT NOT NULL, note TEXT NOT NULL, lists_passes INTEGER NOT NULL,
    stopped_early INTEGER NOT NULL, UNIQUE (sha, job, series, attempt)
);
CREATE TABLE tests (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
{_RESULTS_SCHEMA};
{_DETAILS_SCHEMA};
CREATE TABLE fetched (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT}
"""
# Format 1 kept the first line of one message for a failed test, and its signature left measured values out. So the
# count of an error outside tests may be of several errors. What GitHub still has is downloaded again.
_FROM_FORMAT_1 = f"""
DROP INDEX failed;
ALTER TABLE results RENAME TO old_results;
{_RESULTS_SCHEMA};
INSERT OR IGNORE INTO tests (name) SELECT without_group(name) FROM tests WHERE name LIKE '%.py::%@%';
INSERT OR IGNORE INTO results
    SELECT run, iif(name LIKE '%.py::%@%', (SELECT id FROM tests WHERE name = without_group(named.name)), test), passes,
        iif(name = '' AND signature LIKE '%<measured>%', 1, failures), iif(failures > 0, signature_of(message), ''),
        message, kind, ''
    FROM old_results JOIN tests AS named ON named.id = test ORDER BY failures = 0;
DROP TABLE old_results;
DELETE FROM fetched;
PRAGMA user_version = 2
"""
_UPGRADES = {1: _FROM_FORMAT_1, 2: f"{_DETAILS_SCHEMA}; PRAGMA user_version = 3"}


def prepare(connection: sqlite3.Connection, path: Path | None) -> None:
    def is_blank() -> bool:
        return connection.execute("SELECT 1 FROM sqlite_master").fetchone() is None

    if is_blank():
        with transaction(connection, "IMMEDIATE"):
            # Another process may have been quicker.
            for statement in _SCHEMA.split(";") if is_blank() else ():
                connection.execute(statement)
    if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
        raise ReleaseError(f"{path} is another program's database. Name another file with --db.")
    if (found := _version(connection)) not in (*_UPGRADES, FORMAT):
        raise ReleaseError(f"{path} has format {found}, and this version reads format {FORMAT}. Upgrade rlrelease.")


@contextmanager
def upgraded(connection: sqlite3.Connection) -> Iterator[sqlite3.Connection]:
    """A file that may only be read is upgraded in memory."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as copy:
        try:
            _upgrade(connection)
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_READONLY"):
                raise
            connection.backup(copy)
            _upgrade(connection := copy)
            copy.execute("PRAGMA query_only = ON")
        yield connection


def _upgrade(connection: sqlite3.Connection) -> None:
    if _version(connection) == FORMAT:
        return
    connection.create_function("signature_of", 1, signature)
    connection.create_function("without_group", 1, ids.without_group)
    with transaction(connection, "IMMEDIATE"):
        # Another process may have been quicker.
        for version in range(_version(connection), FORMAT):
            for statement in _UPGRADES[version].split(";"):
                connection.execute(statement)


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


@contextmanager
def transaction(connection: sqlite3.Connection, mode: str) -> Iterator[None]:
    connection.execute(f"BEGIN {mode}")
    with connection:
        yield
