"""The real clock. Only lower bounds are checked, which a busy machine cannot break."""

import os
import sys
import time
from contextlib import closing

import pytest

from rlbench.worker.clock import Clock


def wait():
    time.sleep(0.02)


def work():
    end = time.thread_time() + 0.02
    while time.thread_time() < end:
        pass


@pytest.mark.parametrize("pinned", [False, True])
@pytest.mark.parametrize("stretch", [wait, work])
def test_both_waiting_and_working_count(stretch, pinned):
    with closing(Clock()) as clock:
        if pinned and sys.platform == "linux":
            clock.pin(min(os.sched_getaffinity(0)))

        assert clock.time(stretch) > 0.015
