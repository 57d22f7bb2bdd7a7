"""Failures that look like the trunk's or the infrastructure's, with what real pytest and real scripts write."""

import pytest

from .stories import verdicts
from .test_run_identity import EVERY_OTHER_TIME, _environment, judged  # noqa: F401
from .test_same_failure import PYTEST, run_and_ingest

pytestmark = pytest.mark.slow


def reported(repo, base, head, command=PYTEST, files=("report.xml",)):
    for change in (base, head):
        for path in [path for path, text in change.items() if text is None]:
            repo.git("rm", "-q", path)
        repo.commit("Change", {path: text for path, text in change.items() if text is not None})
        run_and_ingest(repo, command, files)
    return repo.release("triage", "report", "--head", "HEAD", "--json", code=None)


FULL_DISK = """
import os, kite
from unittest.mock import Mock

def test_mock():
    kite.save(Mock(side_effect=OSError(28, "No space left on device")))

def test_fake():
    def write():
        raise OSError(28, "No space left on device")
    kite.save(write)

def test_real():
    kite.save(lambda: os.write(os.open("/dev/full", os.O_WRONLY), b"x"))
"""


@pytest.mark.skipif("sys.platform != 'linux'", reason="needs /dev/full")
@pytest.mark.parametrize(("style", "file"), [("auto", "report.xml"), ("short", "job.log"), ("native", "job.log")])
def test_a_fault_that_the_test_stages_is_not_the_infrastructure(repo, style, file):
    base = {"test_a.py": FULL_DISK, "kite.py": "def save(write):\n    pass\n"}
    head = {"kite.py": "def save(write):\n    write()\n"}
    outcome = reported(repo, base, head, f"{PYTEST} --tb={style}", [file])
    assert verdicts(outcome) == {"test_mock": "new", "test_fake": "new", "test_real": "flaky"}


@pytest.mark.parametrize(
    "script",
    [
        "assert kite.FIRST\nassert kite.SECOND\n",
        "def check():\n    assert ok\nok = kite.FIRST\ncheck()\nok = kite.SECOND\ncheck()\n",
        "{True: 1}[kite.FIRST]\n{True: 1}[kite.SECOND]\n",
    ],
)
@pytest.mark.parametrize(("first", "expected"), [(False, "new"), (True, "broken-trunk")])
def test_an_error_of_a_script_is_the_same_only_at_the_same_statement(repo, script, first, expected):
    base = {"train.py": f"import kite\n{script}", "kite.py": "FIRST, SECOND = True, False"}
    head = {"train.py": f"# Moved down.\nimport kite\n{script}", "kite.py": f"FIRST, SECOND = {first}, False"}
    assert verdicts(reported(repo, base, head, "train", ["job.log"])) == {"test": expected}


COMPARED = """
import unittest, kite

def test_clock():
    assert kite.CLOCK == "09:00:00"

def test_date():
    assert f"{kite.DAY}T00:00:01" == "2024-03-01T00:00:00"

def test_explained():
    assert kite.CLOCK == "09:00:00", "the clock is off"

def test_expected():
    raise ValueError(f"expected 09:00:00, got {kite.CLOCK}")

def test_rank():
    raise ValueError(f"matrix has rank {kite.N}, need 4")

def test_column():
    raise ValueError(f"NaN in column {kite.N}")

def test_same_process():
    raise RuntimeError(f"No answer from rank {kite.N} at {kite.CLOCK}")

class Cases(unittest.TestCase):
    def test_order(self):
        self.assertLess(kite.CLOCK, "09:00:00")
"""


def test_a_value_that_looks_like_noise_is_still_compared(repo):
    base = {"test_a.py": COMPARED, "kite.py": "CLOCK, DAY, N = '09:00:01', '2024-03-01', 3"}
    found = verdicts(reported(repo, base, {"kite.py": "CLOCK, DAY, N = '23:59:59', '1970-01-01', 0"}))
    assert len(found) == 8
    assert found == {test: "broken-trunk" if "same" in test else "new" for test in found}


def test_a_compared_time_may_differ_once_it_is_seen_to_vary(repo):
    tests = "import datetime\ndef test_now():\n    assert datetime.datetime.now().isoformat() < '2020'\n"
    assert verdicts(judged(repo, {"test_a.py": tests}, {"README": ""})) == {"test_now": "broken-trunk"}


HANGS = """
import time

def prepare():
    time.sleep({})

def tick():
    time.sleep(0.001)

def tock():
    time.sleep(0.001)

def wait():
    while True:
        tick()
        tock()

def fly():
    prepare()
    wait()
"""


@pytest.mark.parametrize(("delay", "expected"), [(600, "new"), (0.01, "broken-trunk")])
def test_a_hang_is_the_same_only_at_the_same_call_or_in_the_same_loop(repo, delay, expected):
    base = {"test_a.py": "import kite\ndef test_hang():\n    kite.fly()\n", "kite.py": HANGS.format(0)}
    outcome = judged(repo, base, {"kite.py": HANGS.format(delay)}, "--timeout", 5, reruns=0)
    assert verdicts(outcome) == {"test_hang": expected}


CHILDREN = """
import subprocess, sys, kite

def test_child():
    subprocess.run([sys.executable, "-"], input=kite.CODE, text=True, check=True)

def test_same_child():
    subprocess.run([sys.executable, "-"], input="raise KeyError(1)", text=True, check=True)

def test_silenced_child():
    subprocess.run([sys.executable, "-"], input=kite.CODE, text=True, check=True, capture_output=True)
"""


@pytest.mark.parametrize("files", [None, ["job.log"], ["job.log", "report.xml"]])
def test_a_childs_exit_status_is_matched_by_what_it_printed(repo, files):
    base, head = {"test_a.py": CHILDREN, "kite.py": "CODE = 'raise KeyError(1)'"}, {"kite.py": "CODE = '1 / 0'"}
    outcome = reported(repo, base, head, files=files) if files else judged(repo, base, head, reruns=0)
    assert verdicts(outcome) == {"test_child": "new", "test_same_child": "broken-trunk", "test_silenced_child": "new"}


LISTS = """
import kite

def test_short():
    assert [1, *[0] * 50, kite.LAST] == [0] * 52

def test_long():
    assert [1, *range(300), kite.LAST] == [0, *range(300), 0]

def test_same_list():
    assert [1, *[0] * 50] == [0] * 51

def test_same_set():
    assert {"obs", "reward", "done", "info"} == {"obs"}
"""


def test_a_run_sees_the_elements_that_pytest_would_abbreviate(repo, monkeypatch):
    for name in ("CI", "BUILD_NUMBER"):
        monkeypatch.delenv(name, raising=False)
    found = verdicts(judged(repo, {"test_a.py": LISTS, "kite.py": "LAST = 0"}, {"kite.py": "LAST = 9"}))
    assert len(found) == 4
    assert found == {test: "broken-trunk" if "same" in test else "new" for test in found}


def test_a_long_list_of_random_values_is_still_the_trunks_failure(repo):
    tests = f"""{EVERY_OTHER_TIME}
import random, kite

def noise(name):
    generator = random.Random(count(name))
    return [generator.gauss(0, 1) for _ in range(80)]

def test_same():
    assert noise("same") == [0.0] * 80

def test_worse():
    assert [*noise("worse"), kite.LAST] == [0.0] * 81
"""
    outcome = judged(repo, {"test_a.py": tests, "kite.py": "LAST = 0.25"}, {"kite.py": "LAST = 0.75"}, reruns=3)
    assert verdicts(outcome) == {"test_same": "broken-trunk", "test_worse": "new"}
