"""Whether two failures of a test are the same, with what real pytest and unittest write."""

import os
import subprocess
import sys
from textwrap import dedent

import pytest

from .stories import verdicts

pytestmark = pytest.mark.slow

LIBRARY = '''
BROKEN = {broken}

def pick(before, after):
    return after if BROKEN else before

def both_hold(one, other):
    assert one
    assert other

def documented():
    """
    >>> pick(True, False)
    True
    >>> pick(False, True)
    True
    """

def same_documented():
    """
    >>> 1 + 1
    3
    """
'''
TESTS = """
import unittest
import numpy as np
import pytest
from kite import both_hold, pick

def test_error():
    raise ValueError(f"max error {pick('0.0000002', '812.4412345')}")

def test_reward():
    reward = pick(0.9487123456, 0.0100000012)
    assert reward > 0.95

def test_array():
    np.testing.assert_allclose([1.0, pick(2.1, 90.0)], [1.0, 2.0])

def test_helper():
    both_hold(pick(True, False), False)

def test_cause():
    try:
        {}[pick("a", "b")]
    except KeyError as error:
        raise ValueError("no such key") from error

def test_group():
    raise ExceptionGroup("two", [KeyError(1), KeyError(pick(2, 3))])

@pytest.fixture
def leaky():
    yield
    assert pick(True, False), "leaked"

def test_teardown(leaky):
    raise ValueError("long broken")

def test_subtests(subtests):
    for size in (0, pick(1, 0)):
        with subtests.test(size=size):
            assert size > 0

def test_same_array():
    np.testing.assert_allclose([1.0, 2.1], [1.0, 2.0])

def test_same_object(tmp_path):
    assert [object(), tmp_path / "a.txt"] is None

def test_same_subtests(subtests):
    for name in "abc":
        with subtests.test(name=name):
            assert name == "b"

def test_same_bare():
    both_hold(True, False)

class Cases(unittest.TestCase):
    def test_second_assertion(self):
        self.assertTrue(pick(True, False))
        self.assertTrue(False)

    def test_repeated_assertion(self):
        ok = pick(True, False)
        self.assertTrue(ok)
        ok = False
        self.assertTrue(ok)

    def test_sub_test(self):
        for name, size in zip("ab", (0, pick(1, 0))):
            with self.subTest(name=name):
                self.assertTrue(size)

    def test_same_assertion(self):
        ok = True
        self.assertTrue(ok)
        ok = False
        self.assertTrue(ok)
"""
PYTEST = "pytest -p no:cacheprovider --doctest-modules --junitxml=../report.xml"


def run_and_ingest(repo, command, files, attempt=1):
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    with (repo.path.parent / "job.log").open("wb") as log:
        subprocess.run([sys.executable, "-m", *command.split()], cwd=repo.path, env=environment, stdout=log, stderr=log)
    paths = (repo.path.parent / name for name in files)
    repo.release("triage", "ingest", *paths, "--commit", "HEAD", "--job", "test", "--attempt", attempt)


@pytest.mark.parametrize(
    ("command", "files", "count"),
    [
        (PYTEST, ["report.xml"], 18),
        (PYTEST, ["job.log"], 18),
        (f"{PYTEST} -v --tb=short", ["job.log", "report.xml"], 18),
        (f"{PYTEST} -q --tb=native", ["job.log"], 18),
        ("unittest test_kite", ["job.log"], 4),
    ],
)
def test_only_the_failures_that_the_change_left_alone_are_excused(repo, command, files, count):
    repo.commit("Start", {"kite.py": LIBRARY.format(broken=False), "test_kite.py": TESTS})
    run_and_ingest(repo, command, files)
    moved = "# Every line moves down.\n"
    repo.commit("Break it", {"kite.py": moved + LIBRARY.format(broken=True), "test_kite.py": moved * 2 + TESTS})
    run_and_ingest(repo, command, files)

    found = verdicts(repo.release("triage", "report", "--head", "HEAD", "--json", code=1))

    assert len(found) == count
    assert found == {test: "broken-trunk" if "same" in test else "new" for test in found}


def test_a_log_tells_which_subtest_failed(repo):
    source = dedent("""
        def test_sizes(subtests):
            for name in "ab":
                with subtests.test(name=name):
                    assert bool(name != {!r})
        """)
    for name in "ab":
        repo.commit("Change", {"test_kite.py": source.replace("{!r}", "BAD") + f"BAD = {name!r}\n"})
        run_and_ingest(repo, PYTEST, ["job.log", "report.xml"])
    assert verdicts(repo.release("triage", "report", "--head", "HEAD", "--json", code=1)) == {"test_sizes": "new"}


def test_a_flaky_test_that_the_change_adds_blocks_and_one_that_it_deletes_is_listed(repo):
    steady = "import kite\ndef test_steady():\n    pass\n"
    guard = "def test_guard():\n    assert kite.WORKS\n"
    added = "import os\ndef test_added():\n    assert os.path.exists('../tried') or os.mkdir('../tried')\n"
    repo.commit("Start", {"kite.py": "WORKS = True", "test_kite.py": steady + guard})
    run_and_ingest(repo, PYTEST, ["report.xml"])
    repo.commit("Break it", {"kite.py": "WORKS = False", "test_kite.py": steady + added})
    for attempt in (1, 2):
        run_and_ingest(repo, PYTEST, ["report.xml"], attempt)

    report = repo.release("triage", "report", "--head", "HEAD", "--json", code=1)

    assert verdicts(report) == {"test_added": "new"}
    assert "passed on another try" in report.json["failures"][0]["evidence"]
    assert report.json["vanished"] == ["test_kite.py::test_guard"]
    assert "test_kite.py::test_guard" in repo.release("triage", "report", "--head", "HEAD", code=1).out


@pytest.mark.parametrize(
    ("body", "expected"),
    [("raise ValueError('no wind')", "broken-trunk"), ("fail(ValueError('no wind'))", "new")],
)
def test_a_statement_is_the_same_on_one_line_as_on_several(repo, body, expected):
    library = "def fail(error):\n    raise error\ndef land():\n    raise ValueError(\n    )\ndef fly():\n    {}\n"
    tests = "import kite\ndef test_fly():\n    kite.fly()\n"
    for text in ("raise ValueError(\n        'no wind'\n    )", body):
        repo.commit("Change", {"kite.py": library.format(text), "test_kite.py": tests})
        run_and_ingest(repo, PYTEST, ["report.xml"])
    report = repo.release("triage", "report", "--head", "HEAD", "--json", code=None)
    assert verdicts(report) == {"test_fly": expected}
