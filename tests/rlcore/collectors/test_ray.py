import os
import signal
import sys
import time
from functools import partial
from importlib.util import find_spec
from tempfile import TemporaryDirectory

import pytest
import torch

from rlcore.collectors.distributed import RayCollector

from ..support import Counter
from ..test_workers import all_end
from .support import actions, column, constant_policy, ids, set_weights

pytestmark = pytest.mark.slow

TWO = [partial(Counter, 2), partial(Counter, 3)]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Settings for a cluster that listens on loopback and contacts no other host. The first collector starts it."""
    if find_spec("ray") is None:
        pytest.skip("needs rlcore[ray]")
    home = tmp_path_factory.mktemp("home")
    # Without this file Ray asks the clouds' metadata services where it runs, even with usage statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    with pytest.MonkeyPatch.context() as patch, TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        patch.setenv("HOME", str(home))
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Loopback only, on every system.
        import ray

        assert not ray._private.ray_constants.ENABLE_RAY_CLUSTER, "Ray was imported before these settings"
        yield {"address": "local", "num_cpus": 2, "object_store_memory": 80 * 2**20, "_temp_dir": folder}
        ray.shutdown()


def actor_pids(collector):
    import ray

    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
    return ray.get([actor.__ray_call__.remote(lambda _: os.getpid()) for actor in collector._pool._actors])


def test_sync_collection_seeding_weights_and_an_exception(cluster):
    policy = constant_policy(5)

    def guarded(td):
        if policy(td)["action"].isnan().any():
            raise ArithmeticError("diverged")
        return td

    collector = RayCollector(
        TWO, guarded, frames_per_batch=8, init_random_frames=16, sync=True, ray_init_config=cluster
    )
    pids = actor_pids(collector)
    data = collector.next()
    assert (column(data, "count"), ids(data)) == ([0, 1, 0, 1, 0, 1, 2, 0], [0, 0, 2, 2, 1, 1, 1, 4])

    assert len(set(collector.set_seed(3))) == 2
    assert collector.next()["action"][0].equal(torch.rand(2, generator=torch.Generator().manual_seed(3)) * 2 - 1)

    set_weights(policy, 6)
    assert actions(collector.next()) == [5]
    collector.update_policy_weights_()
    assert actions(collector.next()) == [6]

    collector.update_policy_weights_(constant_policy("nan"), worker_ids=1)
    with pytest.raises(RuntimeError, match="actor 1 raised ArithmeticError: diverged") as caught:
        collector.next()
    assert isinstance(caught.value.__cause__, ArithmeticError)
    assert all_end(pids)


def test_async_collection_and_a_lost_actor(cluster):
    policy = constant_policy(0)
    collector = RayCollector(TWO, policy, frames_per_batch=6, update_after_each_batch=True, ray_init_config=cluster)
    pids = actor_pids(collector)
    assert actions(collector.next()) == [0]
    set_weights(policy, 1)
    batches = [collector.next() for _ in range(20)]
    assert {data.shape for data in batches} == {(6,)}
    assert sum(actions(data) == [1] for data in batches) >= 18

    pool = collector._pool
    for _ in range(10):
        pool._ray.wait(list(pool._pending.values()), num_returns=2)
        assert [pool.finished(order) for order in ([0, 1], [1, 0])] == [0, 1]
        collector.next()

    os.kill(pids[1], signal.SIGKILL)
    with pytest.raises(RuntimeError, match="actor 1 was lost"):
        list(collector)
    assert all_end(pids)
    collector.shutdown()


def test_an_actor_that_hangs_times_out(cluster, monkeypatch):
    def stall_later(td):
        time.sleep(60 * td["count"].item())
        return td.set("action", torch.zeros(2))

    monkeypatch.setenv("BATCHED_PIPE_TIMEOUT", "2")
    collector = RayCollector(TWO[:1], stall_later, frames_per_batch=2, ray_init_config=cluster)
    pids = actor_pids(collector)
    with pytest.raises(RuntimeError, match="actor 0 did not answer within 2 seconds"):
        collector.next()
    assert all_end(pids)


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install 'rlcore\[ray\]'"):
        RayCollector(TWO, frames_per_batch=2)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"num_workers_per_collector": 2}, NotImplementedError, "num_workers_per_collector"),
        ({"collector_kwargs": {"compile_policy": True}}, NotImplementedError, "compile_policy in collector_kwargs"),
        ({"remote_configs": [{}]}, ValueError, "remote_configs has 1 entries for 2"),
        ({"update_after_each_batch": True, "max_weight_update_interval": 2}, ValueError, "Choose one"),
    ],
)
def test_bad_arguments_are_refused_before_ray_is_needed(monkeypatch, options, error, message):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(error, match=message):
        RayCollector(TWO, frames_per_batch=2, **options)
