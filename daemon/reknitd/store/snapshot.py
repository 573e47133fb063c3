"""A snapshot as an HDF5 file.

Each array under `engine/facts`, and each large one elsewhere, is a compressed dataset that is named by its keys. The
dataset `tree` is all the rest in MessagePack, since a site may have thousands of networks and a dataset takes far
longer to make than a small array to pack. The attribute `format` is the version of the whole state folder, and
`checksum` is a CRC-32 of every dataset.
"""

import io
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote

import h5py
import numpy as np
from msgspec import msgpack

from reknitd.errors import Failure

FORMAT = 2
FACTS = "/engine/facts/"
LARGE_BYTES = 32_768
CHUNK_BYTES = 1 << 20  # what HDF5 caches of a dataset
LAYOUT = "v110", "v110"  # that of HDF5 1.10: checksums on the metadata, and no index for a dataset of one chunk
INLINE, NUMBERED, NAMED = 1, 2, 3  # MessagePack extension codes for an array; format 1 numbered its datasets


class Damaged(Exception):
    """A file is not what was written."""


@dataclass(frozen=True)
class Snapshot:
    engine: Any  # dicts and lists of arrays and plain values
    decoder: bytes = b""
    journal: int = 0  # the last journal row that the engine has been fed
    outbox: int = 0  # the last outbox row that it has given
    readings: int = 0  # how many it has been fed in all
    delivered: int = 0  # the output broker had the results of all outbox rows up to this one
    client_id: str = ""  # of its folder, so that a restored backup finds the broker's session


def require_known(version: int, path: Path) -> None:
    if version > FORMAT:
        raise Failure(
            f"{path} was written by a newer reknit (state format {version}; this one reads up to {FORMAT}). "
            "It is left untouched: upgrade reknit, or use another state folder."
        )


class Unfailing(io.FileIO):
    """HDF5 does not survive a full disk. So it is told that all went well, and the first error is kept for later."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        try:
            while rest and not self.error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error
            return 0


def write(snapshot: Snapshot, target: BinaryIO) -> None:
    """Into an empty file that can also be read."""
    datasets: dict[str, np.ndarray] = {}

    def pack(value: Any, name: str) -> Any:
        if isinstance(value, dict):
            return {key: pack(part, f"{name}/{link_name(key)}") for key, part in value.items()}
        if isinstance(value, list | tuple):
            return [pack(part, f"{name}/{place}") for place, part in enumerate(value)]
        if not isinstance(value, np.ndarray):
            return value.item() if isinstance(value, np.generic) else value
        if value.dtype.hasobject or value.dtype.names:
            raise TypeError(f"a snapshot cannot hold an array of {value.dtype}")
        wanted = value.nbytes >= LARGE_BYTES or name.startswith(FACTS)
        if not (wanted and value.ndim and value.dtype.kind in "biuf"):
            return msgpack.Ext(INLINE, msgpack.encode((value.dtype.str, value.shape, value.tobytes())))
        datasets[name] = np.ascontiguousarray(value)
        return msgpack.Ext(NAMED, name.encode())

    tree = np.frombuffer(msgpack.encode(pack(vars(snapshot), "")), np.uint8)
    datasets = {"/tree": tree} | datasets
    with Unfailing(target.fileno(), "r+", closefd=False) as stream, h5py.File(stream, "w", libver=LAYOUT) as file:
        add_datasets(file, datasets)
        file.attrs.update(format=FORMAT, checksum=checksum(datasets.values()))
    if stream.error:
        raise stream.error


@lru_cache(1024)
def link_name(key: object) -> str:
    """A key as one level of a dataset's name."""
    return {"": "%", ".": "%2E"}.get(text := str(key)) or quote(text, safe=" ")


def add_datasets(file: h5py.File, datasets: dict[str, np.ndarray]) -> None:
    """Through h5py's low-level interface, which makes a small dataset in under half the time."""
    links, layout = h5py.h5p.create(h5py.h5p.LINK_CREATE), h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    links.set_create_intermediate_group(True)
    layout.set_deflate(1)  # no shuffle: readings have few digits, so whole values recur
    for name, array in datasets.items():
        if not array.size:
            file[name] = array
            continue
        chunks = -(-array.nbytes // CHUNK_BYTES)
        layout.set_chunk((-(-len(array) // chunks), *array.shape[1:]))
        kind, space = h5py.h5t.py_create(array.dtype, logical=True), h5py.h5s.create_simple(array.shape)
        dataset = h5py.h5d.create(file.id, name.encode(), kind, space, layout, links)
        dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, array)


def decode(path: Path) -> Snapshot:
    """Raises `Damaged` for bad content, and `OSError` only when the file cannot be opened."""
    datasets: list[np.ndarray] = []

    def read(name: bytes) -> np.ndarray:
        dataset = h5py.h5d.open(file.id, name)
        datasets.append(array := np.empty(dataset.shape, dataset.dtype))
        dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, array)
        return array

    def unpack(code: int, data: memoryview) -> np.ndarray:
        if code != INLINE:
            return read(b"arrays/" + data if code == NUMBERED else bytes(data))
        dtype, shape, content = msgpack.decode(data)
        return np.frombuffer(content, dtype).reshape(shape).copy()

    with path.open("rb") as stream:
        try:
            with h5py.File(stream, "r") as file:
                require_known(int(file.attrs["format"]), path)
                fields = msgpack.decode(read(b"tree").data, ext_hook=unpack)
                if file.attrs["checksum"] != checksum(datasets):
                    raise ValueError("its checksum is wrong")
            return Snapshot(**fields)
        except (Failure, MemoryError):
            raise
        except Exception as error:  # HDF5 reports damage under many types
            raise Damaged(f"{path.name} is damaged: {error}") from error


def checksum(arrays: Iterable[np.ndarray]) -> int:
    total = 0
    for array in arrays:
        total = zlib.crc32(array.data, zlib.crc32(f"{array.dtype.str}{array.shape}".encode(), total))
    return total
