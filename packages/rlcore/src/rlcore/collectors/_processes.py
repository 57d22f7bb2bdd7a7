"""Runners in worker processes. Tensors travel through shared memory, and only their arrangement in a message."""

from collections import deque
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from tensordict import TensorDict

from .._tensordicts import build, entries
from .._workers import SharedTensors, Workers
from ._runner import Batch, Runner, RunnerConfig
from ._weights import Weights


class _Message(NamedTuple):
    """A value with its tensors taken out, and the block that they are in, unless the receiver has it already."""

    structure: Any
    block: SharedTensors[int] | None


class _SharedBatches:
    """Two blocks of shared memory, used in turn, so that one is filled while the other is read. Each end has one."""

    def __init__(self) -> None:
        self._blocks: deque[SharedTensors[int] | None] = deque([None, None])

    def put(self, value: object) -> _Message:
        tensors: list[torch.Tensor] = []
        structure = _flatten(value, tensors)
        layout = {index: (tensor.shape, tensor.dtype) for index, tensor in enumerate(tensors)}
        self._blocks.rotate()
        block, new = self._blocks[0], None
        if block is None or block.layout != layout:
            block = new = self._blocks[0] = SharedTensors(layout)
        for slot, tensor in zip(block.tensors.values(), tensors, strict=True):
            slot.copy_(tensor)
        return _Message(structure, new)

    def get(self, message: _Message) -> Any:
        """The value that was put. Its tensors are overwritten by the second `put` after that one."""
        self._blocks.rotate()
        block = self._blocks[0] = message.block or self._blocks[0]
        assert block is not None
        return _unflatten(message.structure, block.tensors)


def _flatten(value: object, tensors: list[torch.Tensor]) -> Any:
    """A structure in built-in types, which pickle quickly: an index into `tensors`, a tuple, or a value in a list."""
    if type(value) is torch.Tensor and value.is_cpu and value.layout == torch.strided and not value.is_nested:
        tensors.append(value.detach() if value.requires_grad else value)
        return len(tensors) - 1
    if type(value) is dict:
        return {name: _flatten(entry, tensors) for name, entry in value.items()}
    if type(value) is TensorDict and not any(value.names):
        return _flatten(entries(value), tensors), tuple(value.batch_size), value.device and str(value.device)
    return [value]


def _unflatten(structure: Any, tensors: Mapping[int, torch.Tensor]) -> Any:
    if type(structure) is int:
        return tensors[structure]
    if type(structure) is dict:
        return {name: _unflatten(entry, tensors) for name, entry in structure.items()}
    if type(structure) is tuple:
        contents, batch_size, device = structure
        return build(_unflatten(contents, tensors), torch.Size(batch_size), device and torch.device(device))
    return structure[0]


class _ProcessRunner(Runner):
    def __init__(self, config: RunnerConfig, threads: int) -> None:
        torch.set_num_threads(threads)
        super().__init__(config)
        self._inbound, self._outbound = _SharedBatches(), _SharedBatches()

    def serve(self, weights: _Message | None, at_random: bool, restart: bool) -> tuple[Any, ...]:
        data, *rest = self.collect(at_random, restart, weights and self._inbound.get(weights))
        return self._outbound.put(data), *rest


class ProcessPool:
    """A `Pool` of local processes."""

    def __init__(self, configs: list[RunnerConfig], threads: int) -> None:
        self.workers = Workers([partial(_ProcessRunner, config, threads) for config in configs], "Collector worker")
        self._inbound = [_SharedBatches() for _ in configs]
        self._outbound = [_SharedBatches() for _ in configs]
        self._arrived: dict[int, tuple[Any, ...]] = {}

    def call(self, worker: int, method: str, *args: object) -> Any:
        process = self.workers[worker]
        if process.pending:
            self._arrived[worker] = process.receive()
        process.send(method, *args)
        try:
            return process.receive()
        except KeyboardInterrupt:
            self.close(0)  # The reply would be mistaken for a batch.
            raise

    def request(self, worker: int, weights: Weights, at_random: bool, restart: bool) -> None:
        self.workers[worker].send("serve", self._outbound[worker].put(weights) if weights else None, at_random, restart)

    def finished(self, workers: Sequence[int]) -> int:
        ready = self.workers.ready(0 if self._arrived else None)
        return next(worker for worker in workers if worker in self._arrived or self.workers[worker] in ready)

    def receive(self, worker: int) -> Batch:
        message, *rest = self._arrived.pop(worker, None) or self.workers[worker].receive()
        return Batch(self._inbound[worker].get(message), *rest)

    def close(self, timeout: float | None) -> None:
        self.workers.close(timeout)
        self._inbound, self._outbound = ([_SharedBatches() for _ in self.workers] for _ in range(2))
        self._arrived.clear()
