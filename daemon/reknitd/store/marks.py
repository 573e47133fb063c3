"""A few named numbers in a small file, as one line: a CRC-32, and JSON.

The line is rewritten in place and lies within one sector, so any number of changes between two write-backs cost the
disk one page, and none needs free space.
"""

import os
import zlib
from pathlib import Path
from threading import Lock

from msgspec import json

from reknitd.logs import log
from reknitd.store.files import open_private

SECTOR_BYTES = 512


class Marks:
    def __init__(self, path: Path) -> None:
        self.values: dict[str, int] = {}
        self._file = open_private(path, os.O_RDWR)
        self._lock = Lock()
        try:
            line = os.pread(self._file, SECTOR_BYTES, 0).partition(b"\n")[0]
            checksum, _, content = line.partition(b" ")
            if line and checksum != b"%08x" % zlib.crc32(content):
                raise ValueError("its checksum is wrong")
            self.values = json.decode(content or b"{}")
        except (OSError, ValueError) as error:
            log.warning("passing over a damaged file; some results may be repeated", file=str(path), cause=str(error))

    def set(self, name: str, value: int) -> None:
        """The value holds in memory even if it cannot be written, and is then written with the next."""
        with self._lock:
            if self.values.get(name, 0) != value:
                self.values[name] = value
                content = json.encode(self.values)
                os.pwrite(self._file, b"%08x %b\n" % (zlib.crc32(content), content), 0)

    def sync(self) -> None:
        os.fdatasync(self._file)

    def close(self) -> None:
        os.close(self._file)
