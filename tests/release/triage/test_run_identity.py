"""`triage run` with real pytest, on tests that are added, renamed, removed, random, crashing or hanging."""

import json
import shlex
import sys

import pytest

from .stories import verdicts

pytestmark = pytest.mark.slow

PYTEST = f"{shlex.quote(sys.executable)} -m pytest -q -p no:cacheprovider --junitxml={{junit}}"
EVERY_OTHER_TIME = """
import os, pathlib, pytest

def count(name):
    file = pathlib.Path(os.environ["COUNTS"], name)
    file.write_text(text := (file.read_text() if file.exists() else "") + ".")
    return len(text)
"""


@pytest.fixture(autouse=True)
def _environment(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("COUNTS", str(tmp_path))


def judged(repo, base, head, *flags, command=f"{PYTEST} {{tests}}", rerun=None, reruns=1):
    settings = f"[triage]\ncommand = {json.dumps(command)}\nrerun = {json.dumps(rerun or command)}\nreruns = {reruns}\n"
    repo.commit("Start", {**base, "rlrelease.toml": settings})
    repo.git("switch", "-qc", "topic")
    for path in [path for path, text in head.items() if text is None]:
        repo.git("rm", "-q", path)
    repo.commit("Change", {path: text for path, text in head.items() if text is not None})
    return repo.release("triage", "run", "--json", *flags, code=None)


def test_a_flaky_test_or_parameter_that_the_change_adds_is_new(repo):
    shaky = "@pytest.mark.parametrize('name', {})\ndef test_shaky(name):\n    assert count(name) > 1\n"
    added = "def test_added():\n    assert count('added') > 1\n"
    before, after = EVERY_OTHER_TIME + shaky.format(["old"]), EVERY_OTHER_TIME + shaky.format(["old", "more"]) + added
    outcome = judged(repo, {"test_a.py": before}, {"test_a.py": after})
    assert verdicts(outcome) == {"test_shaky[old]": "flaky", "test_shaky[more]": "new", "test_added": "new"}


def test_renamed_and_moved_tests_keep_their_failures_and_lost_ones_are_listed(repo):
    old = "def test_old():\n    assert 1 == 2\ndef test_guard():\n    assert 'guard'\ndef test_muted():\n    pass\n"
    kept = "import pytest\n@pytest.mark.skip\ndef test_muted():\n    pass\n"
    moved = "class TestNew:\n    def test_renamed(self):\n        assert 1 == 2\n"
    outcome = judged(repo, {"test_a.py": old}, {"test_a.py": kept, "unit/test_b.py": moved})
    assert verdicts(outcome) == {"test_renamed": "broken-trunk"}
    assert outcome.json["vanished"] == ["test_a.py::test_guard", "test_a.py::test_muted"]


@pytest.mark.parametrize(
    ("command", "rerun"),
    [(f"{PYTEST} pkg", f"{PYTEST} {{tests}}"), (f"cd pkg; {PYTEST} {{tests}}", None)],
)
def test_a_test_is_found_under_any_rootdir_class_name_and_group(repo, command, rerun):
    tests = "import unittest\nclass sampler_cases(unittest.TestCase):\n    def test_a(self):\n        assert 1 == 2\n"
    grouped = (
        "import pytest\n@pytest.hookimpl(wrapper=True)\ndef pytest_runtest_makereport():\n"
        "    report = yield\n    report.nodeid += '@gpu'\n    return report\n"
    )
    base = {"pkg/pytest.ini": "", "pkg/conftest.py": grouped, "pkg/v1.2/DQN_test.py": tests}
    outcome = judged(repo, base, {"README": ""}, command=command, rerun=rerun, reruns=0)
    assert verdicts(outcome) == {"test_a": "broken-trunk"}


def test_a_test_that_the_base_cannot_run_says_so(repo):
    tests = {"test_a.py": "import kite\ndef test_a():\n    assert 1 == 2\n"}
    [failure] = judged(repo, tests, {"kite.py": ""}, reruns=0).json["failures"]
    assert failure["verdict"] == "new"
    assert failure["evidence"].startswith("Could not be run at the base")
    assert "No module named 'kite'" in failure["evidence"]


def test_the_base_is_rerun_to_learn_what_varies(repo):
    test = "def test_{0}():\n    reward = {1} + random.Random(count('{0}')).random() / 50\n    assert reward > 0.95\n"
    source = f"{EVERY_OTHER_TIME}import random, kite\n{test.format('same', 0.9)}{test.format('worse', 'kite.MEAN')}"
    outcome = judged(repo, {"test_a.py": source, "kite.py": "MEAN = 0.9"}, {"kite.py": "MEAN = 0.8"})
    assert verdicts(outcome) == {"test_same": "broken-trunk", "test_worse": "new"}


CRASHES = """
import os, resource, signal, kite
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

class TestNative:
    def test_crash(self):
        os.kill(os.getpid(), signal.SIGSEGV)

    def test_crash_later(self):
        assert kite.WORKS

def test_exit():
    kite.WORKS or os._exit(0)
"""


@pytest.mark.parametrize(("works", "others"), [(True, {}), (False, {"test_crash_later": "new", "test_exit": "new"})])
def test_a_crash_names_its_test_and_hides_no_other(repo, works, others):
    base, head = {"test_a.py": CRASHES, "kite.py": "WORKS = True"}, {"kite.py": f"WORKS = {works}  # Changed"}
    outcome = judged(repo, base, head, reruns=0)
    assert verdicts(outcome) == {"test_crash": "broken-trunk", **others}
    assert outcome.json["mergeable"] == works


@pytest.mark.parametrize(("at_base", "expected"), [(0, "new"), (600, "broken-trunk")])
def test_a_hang_names_its_test(repo, at_base, expected):
    tests = "import time, kite\ndef test_hang():\n    time.sleep(kite.WAIT)\ndef test_after():\n    pass\n"
    base, head = {"test_a.py": tests, "kite.py": f"WAIT = {at_base}"}, {"kite.py": "WAIT = 601"}
    assert verdicts(judged(repo, base, head, "--timeout", 5, reruns=0)) == {"test_hang": expected}
