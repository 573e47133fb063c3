"""One file of a queue: rows that are only ever added at its end, so that each byte is written to the disk once.

A row is a header and a piece of a deflate stream. Neighbouring rows share a stream, since one small message hardly
compresses by itself. A new stream begins every few kilobytes, so damage costs the pages it hit and about one more.
"""

import errno
import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from reknitd.store.files import open_private

MAGIC = b"\xd2k"  # where a reader picks up again after damage
LEAD = struct.Struct("<2sI")  # the magic, and a CRC-32 of the rest of the row
FIELDS = struct.Struct("<HII?")  # its place in the file, its messages, its bytes, and whether a stream begins with it
SEGMENT_BYTES = 1 << 20  # a file is read whole; and the place of its last row must fit in 16 bits
STREAM_BYTES = 32 << 10  # before compression: as far as deflate can look back
LEVEL, RAW_DEFLATE = 1, -15
FLUSH = b"\0\0\xff\xff"  # ends every flushed piece, so it is not stored
PAGE_BYTES = 4096


class Frame(NamedTuple):
    number: int
    messages: int
    begins: bool
    piece: bytes
    end: int  # where the next one starts in the file


@dataclass(eq=False)
class Segment:
    path: Path
    first: int  # the number of its first row
    before: int  # messages in all earlier rows of the queue
    size: int = 0
    synced: int = 0  # bytes

    @classmethod
    def new(cls, queue: Path, first: int, before: int) -> "Segment":
        return cls(queue.with_name(f"{queue.name}.{first:012}.{before}.rows"), first, before)

    @classmethod
    def all_of(cls, queue: Path) -> list["Segment"]:
        """Oldest first."""
        found = []
        for path in queue.parent.glob(f"{queue.name}.*.rows"):
            with suppress(ValueError):  # not one of ours
                first, before = map(int, path.name.split(".")[-3:-1])
                found.append(cls(path, first, before, path.stat().st_size))
        return sorted(found, key=lambda segment: segment.first)

    def frames(self) -> Iterator[Frame]:
        """Those whose checksum is right."""
        content, start = self._read(), 0
        while 0 <= (start := content.find(MAGIC, start)) <= len(content) - LEAD.size - FIELDS.size:
            place, messages, size, begins = FIELDS.unpack_from(content, checked := start + LEAD.size)
            end = checked + FIELDS.size + size
            if end <= len(content) and lead(content[checked:end], self.first) == content[start:checked]:
                yield Frame(self.first + place, messages, begins, content[end - size : end], end)
                start = end
            else:
                start += 1

    def rows(self) -> Iterator[tuple[int, bytes]]:
        """The number and the body of each row that can be read."""
        stream, expected = zlib.decompressobj(RAW_DEFLATE), None
        for frame in self.frames():
            if frame.begins:
                stream, expected = zlib.decompressobj(RAW_DEFLATE), frame.number
            if frame.number == expected:
                expected = frame.number + 1
                yield frame.number, stream.decompress(frame.piece + FLUSH)

    def sync(self) -> None:
        size = self.size
        with self.path.open("r+b", buffering=0) as file:
            try:
                os.fdatasync(file)
            except OSError:
                # Linux now takes these pages for clean, and a second sync would succeed without writing them.
                os.pwrite(file.fileno(), os.pread(file.fileno(), size - self.synced, self.synced), self.synced)
                raise
        self.synced = size

    def _read(self) -> bytes:
        """A file that is gone is empty, and a page that the disk cannot read is zeros."""

        def read(start: int, size: int) -> bytes:
            try:
                return os.pread(file.fileno(), size, start)
            except OSError as error:
                if error.errno != errno.EIO:
                    raise
            if size <= PAGE_BYTES:
                return bytes(size)
            return b"".join(read(page, PAGE_BYTES) for page in range(0, size, PAGE_BYTES))

        with suppress(FileNotFoundError), self.path.open("rb", buffering=0) as file:
            return read(0, self.size)
        return b""


class Appender:
    """Writes a new segment. One that was closed is never written to again."""

    def __init__(self, segment: Segment) -> None:
        self.segment, self.rows = segment, 0
        self._file = open_private(segment.path, os.O_WRONLY | os.O_TRUNC)
        self._room = 0  # in the stream

    def append(self, body: bytes, messages: int) -> None:
        """After an `OSError` the file is as it was."""
        segment, room, self._room = self.segment, self._room, 0
        if begins := room <= 0:
            self._stream, room = zlib.compressobj(LEVEL, wbits=RAW_DEFLATE), STREAM_BYTES
        piece = (self._stream.compress(body) + self._stream.flush(zlib.Z_SYNC_FLUSH)).removesuffix(FLUSH)
        checked = FIELDS.pack(self.rows, messages, len(piece), begins) + piece
        rest, end = lead(checked, segment.first) + checked, segment.size
        try:
            while rest:
                written = os.pwrite(self._file, rest, end)
                rest, end = rest[written:], end + written
        except OSError:
            os.ftruncate(self._file, segment.size)
            raise
        segment.size, self.rows, self._room = end, self.rows + 1, room - len(body)

    def close(self) -> None:
        with suppress(OSError):  # a sync reports what was not written
            os.close(self._file)


def lead(checked: bytes, first: int) -> bytes:
    """The checksum starts from the file's first row, so that a stale page of another file does not pass."""
    return LEAD.pack(MAGIC, zlib.crc32(checked, first & 0xFFFFFFFF))
