import os
import signal

import pytest

from tests.support.waiting import eventually

from .samples import is_alive, project, spawn

STUBBORN = """
import os, signal, subprocess, time

def work():
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    daemon = subprocess.Popen(["sleep", "600"], start_new_session=True)
    with open(os.environ["PIDS"], "w") as file:
        print(os.getppid(), os.getpid(), daemon.pid, file=file)
    time.sleep(600)
"""


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_worker_or_scratch_folder_outlives_the_command(repo, tmp_path, how):
    repo.commit("Only", project(STUBBORN))
    pids, scratch = tmp_path / "pids", tmp_path / "scratch"
    pids.touch()
    scratch.mkdir()
    env = os.environ | {"PIDS": str(pids), "TMPDIR": str(scratch)}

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
