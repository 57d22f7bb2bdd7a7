"""Changes that drop, silence, rename or renumber tests, with real pytest."""

import pytest

from .stories import verdicts
from .test_lookalikes import reported
from .test_run_identity import _environment, judged  # noqa: F401

pytestmark = pytest.mark.slow

GUARDS = """
import pytest
SIZES = [3, 4]

@pytest.mark.parametrize("x", [1, -1])
def test_sign(x):
    assert x

@pytest.mark.parametrize("size", SIZES)
def test_size(size):
    assert size

@pytest.mark.parametrize("y", [5, 6])
def test_reordered(y):
    assert y

class TestLost:
    def test_lost(self):
        assert "lost"

class TestMuted:
    def test_muted(self):
        assert "muted"

class TestShared:
    def test_shared(self):
        assert "shared"

class TestCustom:
    def test_custom(self):
        assert "custom"
"""


def test_tests_that_vanish_are_listed_with_no_history(repo):
    edits = {
        "[1, -1]": "[1]",
        "[3, 4]": "[4]",
        "[5, 6]": "[7, 6, pytest.param(5)]",
        "TestLost": "LostTests",
        "class TestMuted": "@pytest.mark.xfail\nclass TestMuted",
        "TestShared": "Shared",
        "TestCustom": "CheckCustom",
    }
    edited = GUARDS + "class TestHeir(Shared):\n    pass\n"
    for old, new in edits.items():
        edited = edited.replace(old, new)
    other = "import pytest\ndef test_other():\n    pass\n"
    base = {"pytest.ini": "[pytest]\npython_classes = Test Check\n", "test_a.py": GUARDS, "test_b.py": other}

    outcome = judged(repo, base, {"test_a.py": edited, "test_b.py": other + "pytestmark = pytest.mark.skip\n"})

    assert sorted(outcome.json["vanished"]) == [
        "test_a.py::TestLost::test_lost",
        "test_a.py::TestMuted::test_muted",
        "test_a.py::test_sign[-1]",
        "test_a.py::test_size[3]",
        "test_b.py::test_other",
    ]


METHODS = """
import unittest

class TestOld:
    def get(self):
        return 3

    def test_plain(self):
        assert self.get() == 4

class TestOldCase(unittest.TestCase):
    size = 5

    def test_old_case(self):
        assert self.size == 6
"""


@pytest.mark.parametrize("judge", [judged, reported])
def test_a_renamed_class_keeps_a_failure_that_quotes_its_name(repo, judge):
    renamed = METHODS.replace("Old", "New").replace("old", "new")
    outcome = judge(repo, {"test_a.py": METHODS}, {"test_a.py": "", "test_b.py": renamed})
    assert verdicts(outcome) == {"test_plain": "broken-trunk", "test_new_case": "broken-trunk"}


def test_a_difference_below_the_first_line_is_shown(repo):
    tests = "import kite\ndef test_a():\n    assert len(kite.NAME) == 4\n"
    outcome = reported(repo, {"test_a.py": tests, "kite.py": "NAME = 'one'"}, {"kite.py": "NAME = 'two'"})
    assert outcome.json["failures"][0]["evidence"].endswith("len('one'), against + where 3 = len('two') here")


QUARANTINE = """
[[tests]]
test = "test_a.py::{}"
owner = "@rl-team"
reason = "A race"
issue = 7
expires = 2999-01-01
fails-with = ["assert 0.94 > 0.95"]
"""


@pytest.mark.parametrize("entry", ["test_old", "test_new"])
@pytest.mark.parametrize(("reward", "expected"), [(0.94, ["flaky"]), (0.1, ["new"]), (0.96, [])])
def test_a_renamed_test_keeps_its_quarantine(repo, entry, reward, expected):
    tests = "from kite import REWARD\ndef test_old():\n    assert REWARD > 0.95\n"
    base = {"test_a.py": tests, "kite.py": "REWARD = 0.96", "quarantine.toml": QUARANTINE.format("test_old")}
    head = {"test_a.py": tests.replace("old", "new"), "kite.py": f"REWARD = {reward}"}

    outcome = reported(repo, base, {**head, "quarantine.toml": QUARANTINE.format(entry)})

    assert list(verdicts(outcome).values()) == expected
    assert any("Rename its entry" in note for note in outcome.json["notes"]) == (entry == "test_old")


@pytest.mark.parametrize("local", [False, True])
def test_a_doctest_keeps_its_failure_when_its_module_is_renamed(repo, local):
    source = 'def add():\n    """\n    >>> 1 + 1\n    3\n    """\n'
    base = {"pytest.ini": "[pytest]\naddopts = --doctest-modules\n", "kite/__init__.py": "", "kite/old.py": source}
    head = {"kite/old.py": None, "kite/new.py": f"# Renamed.\n{source}"}
    outcome = judged(repo, base, head) if local else reported(repo, base, head)
    assert verdicts(outcome) == {"kite.new.add": "broken-trunk"}
    assert outcome.json["vanished"] == []


@pytest.mark.parametrize("judge", [judged, reported])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("[0], [1], [2], [3]", {"test_a[c2]": "broken-trunk"}),
        ("[2], [3]", {"test_a[c0]": "broken-trunk"}),
        ("[1], [2, 0], [2], [3]", {"test_a[c1]": "new", "test_a[c2]": "broken-trunk"}),
    ],
)
def test_a_numbered_parameter_is_followed_by_its_value(repo, judge, values, expected):
    tests = "import pytest\n@pytest.mark.parametrize('c', [{}])\ndef test_a(c):\n    assert c[0] != 2\n"
    outcome = judge(repo, {"test_a.py": tests.format("[1], [2], [3]")}, {"test_a.py": tests.format(values)})
    assert verdicts(outcome) == expected
