"""The members of a `ParallelEnv`, in a worker process each."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from tensordict import TensorDictBase

from ..._tensordicts import Path
from ..._workers import SharedTensors, Workers, pack
from ...data import Composite
from .._fast.step_arrays import ArraySpecs
from .mailbox import Mailbox, Note
from .member import Member, Memory
from .pool import Calls, MemberPool, Requests


class WorkerPool(MemberPool):
    """`members` has the arguments of each `Member`."""

    def __init__(self, members: Sequence[tuple[Any, ...]], threads: int, shutdown_timeout: float) -> None:
        super().__init__(len(members))
        self._workers = Workers([partial(_RemoteMember, threads, *args) for args in members], "ParallelEnv's worker")
        self._shutdown_timeout = shutdown_timeout
        self._mailbox: Mailbox | None = None

    def call(self, method: str, calls: Calls) -> list[Any]:
        for index, args in calls.items():
            self._workers[index].send(method, *args)
        results = self._workers.gather()
        return [results[index] for index in calls]

    def call_all(self, method: str, *args: Any) -> list[Any]:
        return self._workers.call(method, *args)

    def allocate(self, array_specs: ArraySpecs) -> Memory:
        return SharedTensors(array_specs)

    def seed(self, index: int, seed: int | None, static_seed: bool) -> int | None:
        if seed is not None:
            self.call("seed_process", {index: (seed,)})
        return super().seed(index, seed, static_seed)

    def step(self, data: TensorDictBase, specs: Composite) -> TensorDictBase:
        mailbox = self._open_mailbox(specs)
        note = mailbox.put(data)
        if note.others is None:
            return mailbox.take_rows(self.call_all("step_by_mail", note))
        calls = {index: (Note(note.paths, row),) for index, row in enumerate(note.others.unbind(0))}
        return mailbox.take_rows(self.call("step_by_mail", calls))

    def reset(self, requests: Requests, kwargs: dict[str, Any], specs: Composite) -> list[Any]:
        mailbox = self._open_mailbox(specs)
        rows = {index: mailbox.row(index) for index in requests}
        calls = {index: (None if each is None else rows[index].put(each), kwargs) for index, each in requests.items()}
        return [row.take(note) for row, note in zip(rows.values(), self.call("reset_by_mail", calls), strict=True)]

    def can_run_ahead(self) -> bool:
        return True

    def close(self) -> None:
        self._workers.close(self._shutdown_timeout)
        self._mailbox = None

    def _open_mailbox(self, specs: Composite) -> Mailbox:
        if self._mailbox is None:
            self._mailbox = Mailbox.for_specs(specs)
            self.call_all("use_mailbox", self._mailbox.memory, specs.shape)
        return self._mailbox


class _RemoteMember(Member):
    def __init__(self, threads: int, *args: Any) -> None:
        torch.set_num_threads(threads)
        super().__init__(*args)

    def look_up(self, name: str) -> tuple[str, Any]:
        found = super().look_up(name)
        try:
            pack(found)
        except Exception:  # Left to the reply, this would end every worker.
            return "unpicklable", None
        return found

    def use_mailbox(self, memory: SharedTensors[Path], batch_size: torch.Size) -> None:
        self._mailbox = Mailbox(memory, batch_size, self.index)

    def _take(self, note: Note) -> TensorDictBase:
        data = self._mailbox.take(note)
        return data if self.env.device is None else data.to(self.env.device)

    def step_by_mail(self, note: Note) -> Note:
        return self._mailbox.put(self.step(self._take(note)))

    def reset_by_mail(self, note: Note | None, kwargs: dict[str, Any]) -> Note:
        return self._mailbox.put(self.reset(None if note is None else self._take(note), kwargs))
