import gc
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch

from rlcore._workers import SharedTensors, WorkerError, Workers, client

from .support import Toy


class Box:
    def __init__(self, value=None):
        self.value = value

    def put(self, value):
        self.value = value

    def get(self):
        return self.value


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def all_end(pids):
    deadline = time.monotonic() + 10
    while any(map(is_running, pids)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return not any(map(is_running, pids))


@pytest.fixture
def pair():
    workers = Workers([Box, lambda: Box("second")])
    yield workers
    workers.close()


def test_objects_are_built_in_their_own_processes_from_closures(pair):
    assert pair.call("get") == [None, "second"]
    pair.call_each("put", [(1,), (2,)])
    offset = 10
    assert pair.call(lambda box: box.value + offset) == [11, 12]
    assert pair.call(lambda _: os.getpid()) == [worker.pid for worker in pair]


def test_workers_draw_different_numbers(pair):
    first, second = pair.call(lambda _: (torch.rand(()).item(), np.random.rand()))
    assert first[0] != second[0]
    assert first[1] != second[1]


def test_workers_share_the_parents_settings(monkeypatch, tmp_path):
    monkeypatch.setenv("RLCORE_COLOUR", "green")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(gymnasium.registry, "Local-v0", gymnasium.envs.registration.EnvSpec("Local-v0", Toy))
    workers = Workers(
        [lambda: Box((os.environ["RLCORE_COLOUR"], Path.cwd(), gymnasium.make("Local-v0").action_space.n))]
    )
    assert workers.call("get") == [("green", tmp_path.resolve(), 3)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bool, torch.bfloat16, torch.int64])
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 2)])
def test_tensors_arrive_as_they_were(pair, dtype, shape):
    value = torch.randn(shape).to(dtype).t()
    pair.call("put", value)
    torch.testing.assert_close(pair.call("get")[1], value, rtol=0, atol=0)


def test_shared_tensors_are_the_same_memory_in_both_directions(pair):
    memory = SharedTensors({"flag": ((), torch.bool), "totals": ((2,), torch.float64)})
    pair.call("put", memory)
    pair.call_each(lambda box, index: box.value.arrays["totals"].put(index, index + 5), [(0,), (1,)])
    assert memory.tensors["totals"].tolist() == [5, 6]
    pair.call("get")[0].tensors["flag"].fill_(True)
    assert memory.tensors["flag"]


def test_long_messages_can_cross(pair):
    for index in range(3):
        pair[0].send(lambda _, data: data, bytes([index]) * 2_000_000)
    assert [set(pair[0].receive()) for _ in range(3)] == [{0}, {1}, {2}]


def test_ready_names_the_workers_that_have_replied(pair):
    assert pair.ready(timeout=0.01) == []
    pair[1].send("get")
    assert pair.ready() == [pair[1]]


def test_an_exception_arrives_with_its_cause_and_ends_the_group(pair):
    def divide(box):
        return 1 / 0

    pair[1].send(divide)
    with pytest.raises(WorkerError, match="Worker 1 raised ZeroDivisionError") as caught:
        pair.gather()
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert "in divide" in caught.value.__cause__.__notes__[-1]
    assert not any(is_running(worker.pid) for worker in pair)
    with pytest.raises(WorkerError, match="shut down"):
        pair.call("get")


def test_what_cannot_be_pickled_is_named(pair):
    def fail(_):
        raise ValueError("held", threading.Lock())

    with pytest.raises(WorkerError, match=r"ValueError.*held"):
        pair.call(fail)
    lock = threading.Lock()
    with pytest.raises(TypeError, match=r"cannot be pickled.*lock.*inside the function"):
        Workers([lambda: Box(lock)])


def test_a_failing_factory_raises():
    with pytest.raises(WorkerError, match="Worker 1 raised KeyError"):
        Workers([Box, lambda: {}["missing"]])


def test_a_killed_worker_raises_while_the_parent_waits_for_another(pair):
    pair[0].send(lambda _: time.sleep(600))
    os.kill(pair[1].pid, signal.SIGKILL)
    with pytest.raises(WorkerError, match=r"Worker 1 .* killed by signal 9"):
        pair[0].receive()
    assert not is_running(pair[0].pid)


def test_a_worker_that_exits_raises(pair):
    with pytest.raises(WorkerError, match="exited with code 3"):
        pair.call(lambda _: os._exit(3))


def test_idle_workers_outlast_the_servers_patience_and_an_interrupt(pair, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(client, "_LINGER_SECONDS", 0.0)
        Workers([Box]).close()
    os.kill(pair[0].pid, signal.SIGINT)
    time.sleep(3 * client.TICK_SECONDS)
    assert pair.call("get") == [None, "second"]
    Workers([Box]).close()  # Gives the server its usual patience back, so that the next test finds it running.


def test_dropping_workers_closes_their_objects(tmp_path):
    class Closing:
        def close(self):
            (tmp_path / "closed").touch()

    pid = Workers([Closing])[0].pid
    gc.collect()
    assert (tmp_path / "closed").exists()
    assert not is_running(pid)


def test_a_workers_own_workers_end_with_it(pair):
    pair[0].send(lambda box: box.put(Workers([Box])) or box.value[0].pid)
    inner = pair[0].receive()
    assert is_running(inner)
    os.kill(pair[0].pid, signal.SIGKILL)
    assert all_end([inner])


UNGUARDED_SCRIPT = """
import os, time, torch
from rlcore._workers import SharedTensors, Workers

class Local:
    def pids(self, memory):
        self.memory = memory
        return os.getpid(), os.getppid()

workers = Workers([Local, Local])
pids = workers.call("pids", SharedTensors({"data": ((1000,), torch.uint8)}))
workers[0].send(lambda _: sum(range(10**12)))
print(*sum(pids, ()), flush=True)
time.sleep(600)
"""


@pytest.mark.slow
def test_a_script_needs_no_main_guard_and_leaves_nothing_when_killed(tmp_path):
    (tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    with subprocess.Popen([sys.executable, tmp_path / "script.py"], stdout=subprocess.PIPE, text=True) as parent:
        try:
            pids = parent.stdout.readline().split()
            assert len(pids) == 4
            if sys.platform == "linux":
                assert "/memfd:rlcore (deleted)" in Path(f"/proc/{pids[0]}/maps").read_text()
        finally:
            parent.kill()
        assert all_end(pids)
        assert parent.stdout.read() == ""


def start_simulators(_):
    """One child, one in a session of its own, and one there whose parent has ended, as a daemon's has."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    pids = [subprocess.Popen(["sleep", "60"], **quiet).pid]
    if sys.platform == "linux":
        pids.append(subprocess.Popen(["sleep", "60"], start_new_session=True, **quiet).pid)
        pids.append(int(subprocess.check_output("sleep 60 >&- 2>&- & echo $!", shell=True, start_new_session=True)))
    return pids


@pytest.mark.parametrize("ending", ["closed", "busy", "crashed"])
def test_what_a_worker_started_ends_with_it_and_no_sooner(pair, ending):
    others = pair.call(start_simulators)[0]
    workers = Workers([Box])
    (pids,) = workers.call(start_simulators)
    if ending == "busy":
        workers[0].send(lambda _: time.sleep(60))
    if ending == "crashed":
        os.kill(workers[0].pid, signal.SIGKILL)
    workers.close(0.2)
    assert all_end(pids)
    assert all(map(is_running, others))


SIMULATING_SCRIPT = """
import os, pathlib, sys, time
from rlcore._workers import Workers
from tests.rlcore.test_workers import start_simulators

class Closing:
    def close(self):
        pathlib.Path(sys.argv[1]).touch()

workers = Workers([Closing, Closing])
pids = workers.call(start_simulators)
workers[0].send(lambda _: sum(range(10**12)))
print(*sum(pids, [worker.pid for worker in workers]), flush=True)
time.sleep(60)
"""


@pytest.mark.slow
def test_when_a_scripts_whole_group_is_killed_idle_workers_close_and_nothing_is_left(tmp_path):
    command = [sys.executable, "-c", SIMULATING_SCRIPT, tmp_path / "closed"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2], process_group=0) as script:
        pids = script.stdout.readline().decode().split()
        os.killpg(script.pid, signal.SIGKILL)
    assert len(pids) >= 4
    assert all_end(pids)
    assert (tmp_path / "closed").exists()


def test_a_worker_that_hangs_times_out_while_another_keeps_answering(pair, monkeypatch):
    monkeypatch.setenv("BATCHED_PIPE_TIMEOUT", "1")
    workers = Workers([Box, Box])
    workers[0].send(lambda _: time.sleep(60))

    def keep_asking():
        while True:
            workers[1].send(lambda _: time.sleep(0.05))
            workers.ready()[0].receive()

    with pytest.raises(WorkerError, match=r"Worker 0 .* within 1 seconds.*BATCHED_PIPE_TIMEOUT"):
        keep_asking()
    assert not any(is_running(worker.pid) for worker in workers)


def test_a_parent_that_pauses_is_no_hang(pair, monkeypatch):
    monkeypatch.setenv("BATCHED_PIPE_TIMEOUT", "1")
    workers = Workers([Box])
    workers[0].send(lambda _: bytes(2_000_000))
    time.sleep(1.1)
    assert len(workers[0].receive()) == 2_000_000


@pytest.mark.parametrize("text", ["soon", "0", "-1", "nan"])
def test_a_timeout_must_be_a_positive_number(monkeypatch, text):
    monkeypatch.setenv("BATCHED_PIPE_TIMEOUT", text)
    with pytest.raises(ValueError, match="BATCHED_PIPE_TIMEOUT is"):
        Workers([Box])


@pytest.mark.slow
def test_spawned_workers_as_on_macos_share_memory_and_start_workers(monkeypatch):
    monkeypatch.setattr(client, "_SPAWNS", True)
    workers, memory = Workers([Box]), SharedTensors({"count": ((), torch.int64)})
    assert "become_worker" in workers.call(lambda _: sys.orig_argv[2])[0]
    workers.call(lambda _, shared: shared.tensors["count"].fill_(Workers([lambda: Box(3)]).call("get")[0]), memory)
    (pids,) = workers.call(start_simulators)
    workers.close()
    assert memory.tensors["count"] == 3
    assert all_end(pids)
