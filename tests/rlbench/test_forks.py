"""Workers that are forked from a server, where that is safe."""

import json
import sys

import pytest

from rlbench.measuring.forks import MOST_PAIRS_TO_A_SERVER, PAIRS_TO_A_SERVER

from .samples import QUICK, compare, project, verdicts

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Workers are forked only on Linux")

SUITE = """
import json, os, sys, dependency, lib

def test_work(benchmark):
    facts = {
        "side": os.environ["RLBENCH_SIDE"],
        "lib": lib.SIDE,
        "forked": b".server" in open("/proc/self/cmdline", "rb").read(),
        "preloaded": dependency.PID != os.getpid(),
        "importer": dependency.PID,
        "seen": getattr(dependency, "SEEN", None),
        "set": os.environ.get("SET_BY_DEPENDENCY"),
        "hash": hash("text"),
        "place": [os.getcwd(), sys.path],
    }
    with open(os.environ["LOG"], "a") as log:
        print(json.dumps(facts), file=log)
    benchmark(lib.work)
"""
DEPENDENCY = "import os\nPID = os.getpid()\n"


@pytest.fixture
def workers(repo, tmp_path, monkeypatch):
    """Runs so many pairs on a project with a third-party dependency, and returns what each worker saw."""

    def run(*flags, dependency="", before=("", ""), pairs=2):
        (tmp_path / "site").mkdir()
        (tmp_path / "site/dependency.py").write_text(DEPENDENCY + dependency)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
        monkeypatch.setenv("LOG", str(tmp_path / "log"))
        monkeypatch.setattr("rlbench.rule.decide", lambda scores, *_: "same" if len(scores) == pairs else None)
        for side, first in zip(("base", "head"), before, strict=True):
            files = project(f"{first}\nimport dependency\nSIDE = {side!r}\n{QUICK}", SUITE)
            repo.commit(side, files | {"benchmarks/conftest.py": "import lib"})
        assert verdicts(compare(repo, *flags)) == {"test_work": "same"}
        found = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
        assert [facts["side"] for facts in found] == [facts["lib"] for facts in found]
        return found

    return run


def test_after_the_first_pair_both_sides_come_from_a_server_that_is_soon_replaced(workers):
    found = workers(dependency="os.environ['SET_BY_DEPENDENCY'] = 'yes'", pairs=2 + MOST_PAIRS_TO_A_SERVER)
    first, served, last = found[:2], found[2 : 2 + 2 * PAIRS_TO_A_SERVER], found[-2:]

    assert [facts["preloaded"] for facts in found] == [False] * 2 + [True] * (len(found) - 2)
    for key in ("importer", "hash"):
        assert len({facts[key] for facts in served}) == 1
        assert last[0][key] == last[1][key] != served[0][key]
    for new in first:
        alike = [facts for facts in found if facts["side"] == new["side"]]
        assert all((facts["place"], facts["set"]) == (new["place"], "yes") for facts in alike)


def test_forking_can_be_switched_off(workers):
    assert not any(facts["forked"] for facts in workers("--no-fork"))


@pytest.mark.parametrize(
    "dependency",
    [
        "import threading, time\nthreading.Thread(target=time.sleep, args=(600,), daemon=True).start()",
        "try:\n    import lib\nexcept ImportError:\n    pass",
    ],
    ids=["starts a thread", "imports the project"],
)
def test_a_library_that_is_unsafe_to_fork_is_left_to_each_worker(workers, dependency):
    found = workers(dependency=dependency)

    assert [(facts["forked"], facts["preloaded"]) for facts in found[2:]] == [(True, False)] * 2


@pytest.mark.parametrize(("values", "preloaded"), [("aa", True), ("ab", False)])
def test_a_library_loads_in_the_environment_that_the_project_set_for_it(workers, values, preloaded):
    before = [f"import os\nos.environ['BACKEND'] = {value!r}" for value in values]

    found = workers(dependency="SEEN = os.environ.get('BACKEND')", before=before)

    assert {(facts["side"], facts["seen"]) for facts in found} == {("base", values[0]), ("head", values[1])}
    assert found[-1]["preloaded"] == preloaded


def test_a_benchmark_that_fails_only_in_a_fork_is_measured_without(workers):
    fussy = "import dependency, os\nassert dependency.PID == os.getpid()"

    found = workers(before=(fussy, fussy), pairs=3)

    assert [facts["forked"] for facts in found] == [False] * 6


def test_a_library_that_reads_a_sides_file_as_it_loads_is_left_to_each_worker(workers):
    found = workers(
        dependency="SEEN = os.path.exists('src') and open('src/lib.py').read().split('SIDE = ')[1][1:5]", pairs=6
    )

    assert [facts["seen"] for facts in found] == [facts["side"] for facts in found]
    assert (found[-1]["forked"], found[-1]["preloaded"]) == (True, False)
