import os
import signal

import pytest

from rlbench.measuring import pairs
from tests.support.waiting import eventually

from .samples import is_alive, project, rlbench, spawn

STUBBORN = """
import os, signal, subprocess, time

def work():
    if os.environ["FORKED"] and b".server" not in open("/proc/self/cmdline", "rb").read():
        return
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    daemon = subprocess.Popen(["sleep", "600"], start_new_session=True)
    with open(os.environ["PIDS"], "w") as file:
        print(os.getppid(), os.getpid(), daemon.pid, file=file)
    time.sleep(600)
"""


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("forked", ["", "yes"])
def test_no_worker_or_scratch_folder_outlives_the_command(repo, tmp_path, how, forked):
    repo.commit("Only", project(STUBBORN))
    pids, scratch = tmp_path / "pids", tmp_path / "scratch"
    pids.touch()
    scratch.mkdir()
    env = os.environ | {"PIDS": str(pids), "TMPDIR": str(scratch), "FORKED": forked}

    def hear_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with spawn(repo.path, "compare", "HEAD", "HEAD", env=env, preexec_fn=hear_interrupts) as command:
        eventually(pids.read_text)
        command.send_signal(how)
        _, err = command.communicate()

    if how != signal.SIGKILL:
        assert (command.returncode, err.splitlines()[-1]) == (2, "error: Interrupted. Every worker has been stopped.")
        assert not any(map(is_alive, pids.read_text().split()))
    eventually(lambda: not any(map(is_alive, pids.read_text().split()[1:])) and not any(scratch.iterdir()))


def test_an_interrupted_run_reports_the_verdicts_that_it_has(repo, monkeypatch, one_pair):
    suite = "import lib\n" + "".join(f"def test_{name}(benchmark): benchmark(lib.work)\n" for name in "ab")
    repo.commit("Only", project(suite=suite))
    measure = pairs.measure

    def interrupted(workers, benchmark, *rest):
        if benchmark.id.endswith("test_b"):
            raise KeyboardInterrupt
        return measure(workers, benchmark, *rest)

    monkeypatch.setattr(pairs, "measure", interrupted)

    result = rlbench(repo.path, "compare", "HEAD", "HEAD", "--json", "--markdown=comment.md", code=2).json

    assert {row["name"]: row["verdict"] for row in result["benchmarks"]} == {"test_a": "same", "test_b": "inconclusive"}
    assert (result["passed"], result["error"]) == (False, "Interrupted. Every worker has been stopped.")
    assert "test_a" in (repo.path / "comment.md").read_text()
