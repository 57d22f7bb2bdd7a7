"""Objects that live in processes of their own, for `ParallelEnv` and the collectors.

    workers = Workers([lambda: Counter(), lambda: Counter()])   # each object is built in its worker
    memory = SharedTensors({"total": ((2,), torch.int64)})
    workers.call("attach", memory)                              # every worker; returns their results
    workers.call_each("add", [(1,), (2,)])                      # each with its own arguments
    workers[0].send("add", 3)                                   # without waiting...
    workers[0].receive()                                        # ...for replies, which come in order
    workers.close()                                             # calls each object's `close`, if it has one

A method is a name, or a function that takes the object first. If a worker raises, dies or hangs, its group is closed
and the parent gets a `WorkerError`; so return, rather than raise, an error that the worker should outlive.
"""

from .channel import SharedTensors, pack
from .group import Worker, WorkerError, Workers, answer_timeout, timed_out

__all__ = ["SharedTensors", "Worker", "WorkerError", "Workers", "answer_timeout", "pack", "timed_out"]
