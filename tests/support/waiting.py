"""Waiting for another process, without waiting for ever."""

import time


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"It did not happen within {seconds} seconds."
        time.sleep(0.02)
