"""The entry point of a worker that is a new process."""

import sys

from .session import run

if __name__ == "__main__":
    channel = int(sys.argv.pop())
    run(sys.argv.pop(), channel)
