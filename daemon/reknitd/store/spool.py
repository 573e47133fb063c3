"""A durable queue of batches, in SQLite. The journal is one, and the outbox another.

One thread appends and another reads. Rows are numbered without gaps, and stay after they are read, until `trim`.
A reader that keeps up is served from memory.
"""

import os
import sqlite3
import zlib
from collections import deque
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Generic, TypeVar

from msgspec import DecodeError, msgpack

from reknitd.errors import Failure
from reknitd.logs import log
from reknitd.store.files import open_private, set_aside

Batch = TypeVar("Batch")

FRESH_BYTES = 4 << 20  # of the newest unread rows, kept in memory
FRESH_ROWS = 4096
ROW_BYTES = 32  # what SQLite adds to a row
SPARE_BYTES = 16 << 20  # free space that a file may keep for reuse
SCHEMA = """
    PRAGMA locking_mode = EXCLUSIVE;  -- needs no shared memory, so it suits a network file system
    PRAGMA auto_vacuum = INCREMENTAL;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA journal_size_limit = 8388608;
    PRAGMA cache_size = -512;
    CREATE TABLE IF NOT EXISTS batches (number INTEGER PRIMARY KEY, messages INTEGER, checksum INTEGER, body BLOB);
    CREATE TABLE IF NOT EXISTS marks (name TEXT PRIMARY KEY, value INTEGER);
"""
WEIGH = f"SELECT total(messages), total(length(body) + {ROW_BYTES}) FROM batches WHERE number > ? AND number <= ?"
DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class DiskError(Exception):
    """The disk is full or failing. Nothing was written, and the call may be repeated."""


class Spool(Generic[Batch]):
    def __init__(self, path: Path, kind: type[Batch], floor: int = 0) -> None:
        """New rows are numbered above `floor`, even if the file was lost."""
        self._path = path
        self._decode = msgpack.Decoder(kind).decode
        self._lock = Lock()
        self._fresh: deque[tuple[int, Batch, int]] = deque()
        self._fresh_bytes = 0
        self._fresh_lock = Lock()  # never held while the disk is busy
        try:
            try:
                self._open(floor)
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorcode not in DAMAGE:
                    raise
                self._db.close()
                log.error("starting anew, without a damaged file", cause=str(error), kept=str(set_aside(path)))
                path.with_name(path.name + "-wal").unlink(missing_ok=True)
                self._open(floor)
        except (OSError, sqlite3.Error) as error:
            raise Failure(f"cannot open {path}: {error}") from error

    def _open(self, floor: int) -> None:
        os.close(open_private(self._path, os.O_RDWR))
        self._db = sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)
        self._db.executescript(SCHEMA)
        self.marks: dict[str, int] = dict(self._db.execute("SELECT name, value FROM marks"))
        newest = self._db.execute("SELECT max(number) FROM batches").fetchone()[0]
        self.last: int = max(floor, newest or 0, self.marks.get("trimmed", 0))
        self.bytes = int(self._db.execute(WEIGH, (0, self.last)).fetchone()[1])

    def append(self, batch: Batch, messages: int) -> None:
        """The row can be read at once, and survives a kill. It survives a power cut after `sync`."""
        body = msgpack.encode(batch)
        with self._lock:
            number = self.last + 1
            self._run("INSERT OR REPLACE INTO batches VALUES (?, ?, ?, ?)", number, messages, zlib.crc32(body), body)
            self.bytes += len(body) + ROW_BYTES
        with self._fresh_lock:
            self._fresh.append((number, batch, len(body)))
            self._fresh_bytes += len(body)
            while self._fresh_bytes > FRESH_BYTES or len(self._fresh) > FRESH_ROWS:
                self._fresh_bytes -= self._fresh.popleft()[2]
            self.last = number

    def sync(self) -> None:
        """Make every row that has been appended safe against a power cut."""
        try:
            with suppress(FileNotFoundError), open(f"{self._path}-wal", "rb") as log_file:
                os.fdatasync(log_file)
        except OSError as error:
            raise DiskError(f"cannot write {self._path.name}: {error.strerror}") from error

    def after(self, position: int) -> tuple[int, Batch | None]:
        """The next row, for a position below `last`. A damaged row has no batch."""
        with self._fresh_lock:
            while self._fresh and self._fresh[0][0] <= position + 1:
                number, batch, size = self._fresh.popleft()
                self._fresh_bytes -= size
                if number > position:
                    return number, batch
            last = self.last
        number = position + 1
        try:
            with self._lock:
                query = "SELECT number, checksum, body FROM batches WHERE number > ? AND number <= ? LIMIT 1"
                row = self._db.execute(query, (position, last)).fetchone()
            if row is None:
                return last, None
            number, checksum, body = row
            if zlib.crc32(body) != checksum:
                raise DecodeError("wrong checksum")
            return number, self._decode(body)
        except (DecodeError, TypeError, sqlite3.DatabaseError) as error:
            if isinstance(error, sqlite3.OperationalError):
                raise DiskError(f"cannot read {self._path.name}: {error}") from error
            log.error("passing over a damaged batch", file=str(self._path), row=number, cause=str(error))
            return number, None

    def messages_after(self, position: int) -> int:
        with self._lock:
            return self._weigh(position, self.last)[0]

    def mark(self, name: str, value: int) -> None:
        """Store a number beside the rows. It survives a kill at once, and a power cut after the next `sync`."""
        if self.marks.get(name, 0) != value:
            with self._lock:
                self._run("INSERT OR REPLACE INTO marks VALUES (?, ?)", name, value)
            self.marks[name] = value

    def trim(self, position: int) -> None:
        """Delete the rows up to and including `position`, and hand back the space of a long backlog."""
        self.mark("trimmed", max(position, self.marks.get("trimmed", 0)))
        with self._lock:
            freed = self._weigh(0, position)[1]
            self._run("DELETE FROM batches WHERE number <= ?", position)
            self.bytes -= freed
            if self._path.stat().st_size > 4 * self.bytes + SPARE_BYTES:
                try:
                    self._db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")
                except sqlite3.Error as error:
                    raise DiskError(f"cannot shrink {self._path.name}: {error}") from error

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def _weigh(self, after: int, through: int) -> tuple[int, int]:
        [(messages, size)] = self._run(WEIGH, after, through)
        return int(messages), int(size)

    def _run(self, statement: str, *values: object) -> list[tuple[float, ...]]:
        try:
            return self._db.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise DiskError(f"cannot write {self._path.name}: {error}") from error
