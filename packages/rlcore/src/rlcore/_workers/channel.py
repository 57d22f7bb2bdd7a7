"""How a parent and a worker exchange data: messages over a socket, and memory that both map.

Shared memory has no name. It travels as a file descriptor inside a message, so the kernel frees it with the last
process that holds it, however that process ends.
"""

import io
import math
import mmap
import os
import pickle
import socket
import struct
import tempfile
import weakref
from collections import deque
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

import cloudpickle  # type: ignore[import-untyped]
import numpy as np
import torch

K = TypeVar("K", bound=Hashable)

_HEADER = struct.Struct("!QH")
_CHUNK = 1 << 16
_MOST_DESCRIPTORS = 250
_ALIGNMENT = 64
_NUMPY_DTYPES = frozenset(
    {torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64}
    | {torch.float16, torch.float32, torch.float64}
)


class SharedTensors(Generic[K]):
    """Zeroed CPU tensors, one for each `key: (shape, dtype)`. Sent to or from a worker, they are the same memory."""

    def __init__(self, layout: Mapping[K, tuple[Sequence[int], torch.dtype]], descriptor: int | None = None) -> None:
        self.layout = {key: (tuple(shape), dtype) for key, (shape, dtype) in layout.items()}
        self.descriptor = _anonymous_file() if descriptor is None else descriptor
        weakref.finalize(self, os.close, self.descriptor)
        spans, size = {}, 0
        for key, (shape, dtype) in self.layout.items():
            length = math.prod(shape) * dtype.itemsize
            spans[key] = slice(size, size + length)
            size += length + -length % _ALIGNMENT
        size = max(size, _ALIGNMENT)
        if descriptor is None:
            os.ftruncate(self.descriptor, size)
        with torch.inference_mode(False):
            memory = torch.frombuffer(mmap.mmap(self.descriptor, size), dtype=torch.uint8)
            self.tensors = {
                key: memory[spans[key]].view(dtype).view(shape) for key, (shape, dtype) in self.layout.items()
            }

    def __reduce__(self) -> tuple[Any, ...]:
        """Anywhere but through a channel, a copy gets memory of its own."""
        return _copied, ({key: tensor.clone() for key, tensor in self.tensors.items()},)

    @cached_property
    def arrays(self) -> dict[K, np.ndarray[Any, Any]]:
        """The same memory as NumPy arrays, for the dtypes that NumPy has."""
        return {key: tensor.numpy() for key, tensor in self.tensors.items() if tensor.dtype in _NUMPY_DTYPES}


def _copied(tensors: Mapping[K, torch.Tensor]) -> SharedTensors[K]:
    memory = SharedTensors({key: (tensor.shape, tensor.dtype) for key, tensor in tensors.items()})
    for key, tensor in tensors.items():
        memory.tensors[key].copy_(tensor)
    return memory


def _anonymous_file() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("rlcore")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


class Packet(NamedTuple):
    """A pickled message, and the shared memory that it refers to."""

    body: bytes
    shared: Sequence[SharedTensors[Any]] = ()


def _attach(layout: Any, index: int) -> SharedTensors[Any]:
    raise pickle.UnpicklingError("Shared tensors can only be read from a channel.")


def _tensor(data: bytearray, shape: tuple[int, ...], dtype: str) -> torch.Tensor:
    return torch.from_numpy(np.frombuffer(data, dtype).reshape(shape).copy())


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, keep_views: bool) -> None:
        super().__init__(file)
        self.shared: list[SharedTensors[Any]] = []
        self.keep_views = keep_views

    def reducer_override(self, value: Any) -> Any:
        if type(value) is SharedTensors:
            self.shared.append(value)
            return _attach, (value.layout, len(self.shared) - 1)
        if type(value) is torch.Tensor and not self.keep_views and _fits_numpy(value):
            array = value.numpy(force=True)
            return _tensor, (array.tobytes(), array.shape, array.dtype.str)
        return super().reducer_override(value)


def _fits_numpy(tensor: torch.Tensor) -> bool:
    return (
        tensor.is_cpu and tensor.dtype in _NUMPY_DTYPES and tensor.layout == torch.strided and not tensor.requires_grad
    )


class _Unpickler(pickle.Unpickler):
    def __init__(self, body: bytes, descriptors: list[int]) -> None:
        super().__init__(io.BytesIO(body))
        self.descriptors = descriptors

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, _attach.__name__):
            descriptors = self.descriptors
            return lambda layout, index: SharedTensors(layout, os.dup(descriptors[index]))
        return super().find_class(module, name)


def pack(message: object, *, keep_views: bool = False) -> Packet:
    """Pickle a message, lambdas included. With `keep_views`, which is slower, tensors that overlap still do after."""
    file = io.BytesIO()
    pickler = _Pickler(file, keep_views)
    pickler.dump(message)
    return Packet(file.getvalue(), pickler.shared)


class Channel:
    """One end of a stream of messages. An interrupted wait loses nothing: what has arrived stays buffered."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._incoming = bytearray()
        self._descriptors: deque[int] = deque()
        self._outgoing: deque[tuple[memoryview, Sequence[SharedTensors[Any]]]] = deque()

    def write(self, packet: Packet) -> bool:
        """Queue a packet and `flush`."""
        self._outgoing.append(
            (memoryview(_HEADER.pack(len(packet.body), len(packet.shared)) + packet.body), packet.shared)
        )
        return self.flush()

    def flush(self) -> bool:
        """Send what is queued. False if the socket does not block and is full."""
        while self._outgoing:
            data, shared = self._outgoing[0]
            try:
                if shared:
                    sent = socket.send_fds(self.connection, [data], [memory.descriptor for memory in shared])
                else:
                    sent = self.connection.send(data)
            except BlockingIOError:
                return False
            if sent == len(data):
                self._outgoing.popleft()
            else:
                self._outgoing[0] = (data[sent:], ())
        return True

    def fill(self) -> None:
        """Take in what has arrived. Raises EOFError once the other end has closed."""
        data, descriptors, _, _ = socket.recv_fds(self.connection, _CHUNK, _MOST_DESCRIPTORS)
        if not data:
            raise EOFError
        self._incoming += data
        self._descriptors += descriptors

    def has_message(self) -> bool:
        size = len(self._incoming) - _HEADER.size
        return size >= 0 and size >= _HEADER.unpack_from(self._incoming)[0]

    def take(self) -> Any:
        """The next message, once `has_message`. One that cannot be unpickled is dropped, and raises."""
        length, count = _HEADER.unpack_from(self._incoming)
        body = bytes(self._incoming[_HEADER.size : _HEADER.size + length])
        del self._incoming[: _HEADER.size + length]
        if not count:
            return pickle.loads(body)
        descriptors = [self._descriptors.popleft() for _ in range(count)]
        try:
            return _Unpickler(body, descriptors).load()
        finally:
            for descriptor in descriptors:
                os.close(descriptor)

    def close(self) -> None:
        self.connection.close()
        self._outgoing.clear()
        while self._descriptors:
            os.close(self._descriptors.pop())
