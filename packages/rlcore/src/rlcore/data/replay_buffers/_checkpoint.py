"""Checkpoints: one uncompressed ZIP file, streamed in pieces and put in place by a rename.

ZIP gives every member a checksum. A state has the same members, as the entries of a dict.
A load fills new columns, and changes the buffer only when all has been read.
"""

import contextlib
import json
import math
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch

from ..._files import atomic_write
from . import _arguments, _encoding, _layout
from ._columns import Column
from ._generations import Generations
from ._layout import Node, Shape
from ._ring import Ring

FILE = "buffer.zip"
VERSION = 1
PIECE_BYTES = 4 << 20
ARRAY_DTYPES = {"priorities": np.float64, "order": np.int64}


class CheckpointError(ValueError):
    """A checkpoint is damaged, too new, or of another kind of buffer."""


class Storage(Protocol):
    max_size: int
    ndim: int
    _ring: Ring

    def __len__(self) -> int: ...
    def _allocate(self, layout: Node, lanes: Shape, rows: int) -> list[Column]: ...
    def _adopt(self, layout: Node | None, lanes: Shape, columns: list[Column]) -> None: ...


class Sampler(Protocol):
    _rng: torch.Generator | None

    def _state(self, storage: Any) -> dict[str, Any]: ...
    def _restorer(self, state: dict[str, Any], length: int) -> Callable[[Ring], None]: ...


class NoSampler:
    """Stands in for the sampler when a storage is saved or loaded alone."""

    _rng: torch.Generator | None = None

    def _state(self, storage: Any) -> dict[str, Any]:
        return {}

    def _restorer(self, state: dict[str, Any], length: int) -> Callable[[Ring], None]:
        return lambda ring: None


class Loaded(NamedTuple):
    """What a checkpoint holds for the buffer itself, besides its storage and its sampler."""

    write_count: int
    batch_size: int | None
    generator: torch.Generator | None


def ring_of(storage: Storage) -> Ring:
    """A storage's rows, for the buffers, samplers, writers and checkpoints that work on them."""
    return storage._ring


def save(folder: Path, storage: Storage, sampler: Sampler, write_count: int, batch_size: int | None) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with atomic_write(folder / FILE) as file, zipfile.ZipFile(file, "w") as archive:
            for name, content in _small_members(storage, sampler, write_count, batch_size).items():
                archive.writestr(name, content if isinstance(content, str) else _encoding.as_bytes(content))
            _write_columns(archive, ring_of(storage))
    except OSError as error:
        reason = f"The buffer was not saved in {folder}: {error.strerror}. Any earlier checkpoint there is whole."
        raise OSError(error.errno, reason) from error


def as_state(storage: Storage, sampler: Sampler, write_count: int, batch_size: int | None) -> dict[str, Any]:
    """Copies of all that `save` would write."""
    ring, state = ring_of(storage), _small_members(storage, sampler, write_count, batch_size)
    for number, column in enumerate(ring.columns):
        state[f"columns/{number}"] = column.copy(ring.length)
    return state


def _small_members(storage: Storage, sampler: Sampler, write_count: int, batch_size: int | None) -> dict[str, Any]:
    ring, generator = ring_of(storage), sampler._rng
    state = sampler._state(storage)
    manifest = {
        "version": VERSION,
        "ndim": storage.ndim,
        "lanes": ring.lanes,
        "capacity": ring.capacity,
        "written": ring.written,
        "write_count": write_count,
        "batch_size": batch_size,
        "layout": ring.layout and ring.layout_codec.encode(ring.layout),
        "sampler": {name: None if name in ARRAY_DTYPES else value for name, value in state.items()},
        "generator": generator and generator.device.type,
    }
    members: dict[str, Any] = {"manifest.json": json.dumps(manifest)}
    if generator:
        members["generator"] = generator.get_state()
    if ring.generations is not None:
        members["generations"] = torch.from_numpy(ring.generations.counts.copy())
    for name in sorted(state.keys() & ARRAY_DTYPES.keys()):
        members[f"sampler/{name}"] = torch.from_numpy(state[name].copy())
    return members


def _write_columns(archive: zipfile.ZipFile, ring: Ring) -> None:
    for number, column in enumerate(ring.columns):
        with archive.open(f"columns/{number}", "w", force_zip64=True) as member:
            for start, stop in _pieces(column, ring.length):
                piece = column.view(start, stop)
                if column.node.dtype is None:
                    member.write(f"{json.dumps(_encoding.encode(list(piece.flat)))}\n".encode())
                else:
                    member.write(_encoding.as_bytes(piece))
                column.release()


def _pieces(column: Column, length: int) -> Iterator[tuple[int, int]]:
    dtype, shape = column.node.dtype, column.node.shape
    step = max(PIECE_BYTES // max(math.prod(shape) * dtype.itemsize, 1), 1) if dtype else 1
    return ((start, min(start + step, length)) for start in range(0, length, step))


def load(folder: Path, storage: Storage, sampler: Sampler, batch_size: int | None) -> Loaded:
    """Fill the storage and the sampler. A `batch_size` that the buffer has already wins over the saved one."""
    path = folder / FILE
    if not path.is_file():
        raise FileNotFoundError(f"There is no {FILE} in {folder}. Give a folder that rlcore's dumps() wrote.")
    with _damage_explained(path), zipfile.ZipFile(path) as archive:
        finish = _read(_Archive(archive), path, storage, sampler, batch_size)
    return finish()


def load_state(state: Mapping[str, Any], storage: Storage, sampler: Sampler, batch_size: int | None) -> Loaded:
    """As `load`, from what `as_state` gave."""
    if "manifest.json" not in state:
        raise ValueError("This is not the state of one of rlcore's buffers. Load it with the library that saved it.")
    with _damage_explained("The state"):
        finish = _read(_State(state), "The state", storage, sampler, batch_size)
    return finish()


@contextlib.contextmanager
def _damage_explained(path: object) -> Iterator[None]:
    try:
        yield
    except CheckpointError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, ValueError, TypeError, AttributeError) as error:
        reason = f"{path} is damaged ({error}). The buffer is unchanged; load another checkpoint."
        raise CheckpointError(reason) from error


class _Archive:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive, self.names = archive, archive.namelist()

    def read(self, name: str) -> Any:
        return _open(self._archive, name).read()

    def fill(self, column: Column, name: str, length: int) -> None:
        _fill(column, self._archive, name, length)


class _State:
    def __init__(self, state: Mapping[str, Any]) -> None:
        self._state, self.names = state, list(state)

    def read(self, name: str) -> Any:
        member = self._state[name]
        return member if isinstance(member, str) else member.numpy(force=True).tobytes()

    def fill(self, column: Column, name: str, length: int) -> None:
        rows, node = self._state[name], column.node
        if node.dtype is None:
            rows = _layout.objects(rows).reshape(length, *node.shape)
        elif rows.dtype != node.dtype or rows.shape != (length, *node.shape):
            raise ValueError(f"{name} does not fit the rows' layout")
        column.write(slice(length), column.placed(rows, length))


def _open(archive: zipfile.ZipFile, name: str, size: int | None = None) -> Any:
    entry = archive.getinfo(name)
    if size is not None and entry.file_size != size:
        raise ValueError(f"{name} has {entry.file_size} bytes instead of {size}")
    try:
        return archive.open(entry)
    except (RuntimeError, OSError) as error:  # A damaged header names a cipher, a compression or an offset.
        raise ValueError(error) from error


def _read(
    archive: _Archive | _State, path: object, storage: Storage, sampler: Sampler, batch_size: int | None
) -> Callable[[], Loaded]:
    """Read and check everything, and return the step that puts it in place, which cannot fail."""
    ring, own_generator = ring_of(storage), sampler._rng
    manifest = json.loads(archive.read("manifest.json"))
    if manifest["version"] > VERSION:
        raise CheckpointError(
            f"{path} has format {manifest['version']}, which is newer than {VERSION}. Upgrade rlcore."
        )
    lanes = tuple(_arguments.count("a lane's size", size) for size in manifest["lanes"])
    written, write_count, capacity = (int(manifest[name]) for name in ("written", "write_count", "capacity"))
    if min(written, write_count) < 0:
        raise ValueError("its write position is negative")
    if manifest["ndim"] != storage.ndim or capacity != ring.steps_for(lanes):
        raise CheckpointError(
            f"{path} is of a storage with max_size={capacity * math.prod(lanes)} and ndim={manifest['ndim']}, but this "
            f"one has {storage.max_size} and {storage.ndim}. Load it into a storage like the saved one."
        )
    length = min(written, capacity) * math.prod(lanes)
    batch_size = batch_size or (manifest["batch_size"] and _arguments.count("batch_size", manifest["batch_size"]))

    state = dict(manifest["sampler"])
    for name in state.keys() & ARRAY_DTYPES.keys():
        state[name] = np.frombuffer(archive.read(f"sampler/{name}"), ARRAY_DTYPES[name]).copy()
    restore_sampler = sampler._restorer(state, length)
    generator = manifest["generator"] and _read_generator(archive, manifest["generator"], own_generator, path)
    layout = manifest["layout"] and ring.layout_codec.decode(manifest["layout"])
    if length and not layout:
        raise ValueError("it has rows, but no layout")
    columns = storage._allocate(layout, lanes, length) if layout else []
    for number, column in enumerate(columns):
        archive.fill(column, f"columns/{number}", length)
    counts = np.zeros(min(written, capacity), np.int64)
    has_generations = "generations" in archive.names
    if has_generations:
        counts = np.frombuffer(archive.read("generations"), np.int64).copy()

    def finish() -> Loaded:
        storage._adopt(layout, lanes, columns)
        ring.restart(written)
        if has_generations or ring.generations is not None:
            ring.generations = Generations(counts)
        restore_sampler(ring)
        if generator and own_generator is not None:
            return Loaded(write_count, batch_size, own_generator.set_state(generator.get_state()))
        return Loaded(write_count, batch_size, generator)

    return finish


def _read_generator(
    archive: _Archive | _State, device: str, own: torch.Generator | None, path: object
) -> torch.Generator:
    content = archive.read("generator")
    try:
        generator = torch.Generator(own.device if own else device)
        generator.set_state(_encoding.from_bytes(content, torch.uint8, (-1,)))
    except RuntimeError as error:
        reason = f"The generator in {path} cannot be restored ({error}). Give the buffer a generator on {device}."
        raise CheckpointError(reason) from error
    return generator


def _fill(column: Column, archive: zipfile.ZipFile, name: str, length: int) -> None:
    dtype, shape = column.node.dtype, column.node.shape
    row_bytes = math.prod(shape) * dtype.itemsize if dtype else 0
    with _open(archive, name, length * row_bytes if dtype else None) as member:
        for start, stop in _pieces(column, length):
            if dtype is None:
                piece = _layout.objects(_encoding.decode(json.loads(member.readline()))).reshape(1, *shape)
            else:
                piece = _encoding.from_bytes(member.read((stop - start) * row_bytes), dtype, (stop - start, *shape))
            column.write(slice(start, stop), column.placed(piece, stop - start))
            column.release()
        if member.read(1):  # Reading to the end is also what verifies the checksum.
            raise ValueError(f"{name} is longer than its rows")
