"""A collector that fills a buffer from a thread, while the caller does something else."""

import threading

import pytest

from rlcore.collectors import AsyncCollector, Collector, MultiSyncCollector
from rlcore.data import LazyTensorStorage, ReplayBuffer

from ..support import Counter
from .support import actions, constant_policy, set_weights

KINDS = [
    Collector,
    pytest.param(AsyncCollector, marks=pytest.mark.slow),
    pytest.param(lambda make, *given, **options: MultiSyncCollector([make], *given, **options), marks=pytest.mark.slow),
]


class Watched(ReplayBuffer):
    def __init__(self):
        super().__init__(storage=LazyTensorStorage(4))
        self.changed = threading.Condition()

    def extend(self, data):
        with self.changed:
            self.changed.notify_all()
            return super().extend(data)

    def wait_for(self, condition):
        with self.changed:
            assert self.changed.wait_for(condition, timeout=60)


@pytest.mark.parametrize("kind", KINDS)
def test_it_collects_with_new_weights_until_it_is_shut_down(kind):
    buffer, before = Watched(), set(threading.enumerate())
    collector = kind(Counter, constant_policy(0), frames_per_batch=4, replay_buffer=buffer)
    collector.start()
    buffer.wait_for(lambda: len(buffer))
    collector.update_policy_weights_(set_weights(constant_policy(), 1))
    buffer.wait_for(lambda: actions(buffer[:]) == [1])
    collector.set_seed(1)
    with collector.pause():
        assert collector.state_dict()["frames"] == buffer.write_count
    collector.async_shutdown()
    assert collector.closed
    assert not [thread for thread in set(threading.enumerate()) - before if thread.name == "rlcore collector"]


def test_it_stops_at_total_frames():
    buffer = Watched()
    collector = Collector(Counter(), frames_per_batch=2, total_frames=6, replay_buffer=buffer)
    collector.start()
    buffer.wait_for(lambda: buffer.write_count >= 6)
    collector.async_shutdown()
    assert (buffer.write_count, collector.is_running()) == (6, False)


def test_iterating_at_the_same_time_is_refused():
    with Collector(Counter(), frames_per_batch=2, replay_buffer=Watched()) as collector:
        collector.start()
        with pytest.raises(RuntimeError, match="runs in the background"):
            collector.next()


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_an_error_reaches_the_caller():
    failing = threading.Event()
    collector = Collector(Counter(), frames_per_batch=2, replay_buffer=Watched(), postproc=lambda _: failing.set() + 1)
    collector.start()
    assert failing.wait(60)
    with pytest.raises(RuntimeError, match="in the background failed: TypeError"):
        collector.async_shutdown()
    assert collector.closed


def test_it_needs_a_buffer():
    with pytest.raises(RuntimeError, match="Give the collector a replay_buffer"):
        Collector(Counter(), frames_per_batch=2).start()
