"""The queues of state format 1, which were SQLite files, as segments.

They are copied, then the folder is marked as format 2, and then they are deleted. So until the mark the folder is whole
in format 1, and a copy that was cut short is made anew. Snapshots of format 1 are read as they are.
"""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from msgspec import Raw

from reknitd.errors import Failure
from reknitd.store.segment import Segment
from reknitd.store.spool import DiskError, Spool

QUEUES = "journal", "outbox"
MOST_UNREADABLE = 100_000  # rows in a row, after which the rest of a damaged file is given up


def copy_queues(folder: Path) -> None:
    for name in QUEUES:
        if (old := folder / f"{name}.db").exists():
            for path in (folder / f"{name}.marks", *(segment.path for segment in Segment.all_of(folder / name))):
                path.unlink(missing_ok=True)
            try:
                with closing(sqlite3.connect(old)) as database, closing(Spool(folder / name, Raw)) as spool:
                    copy(database, spool)
            except (DiskError, sqlite3.Error) as error:
                raise Failure(f"cannot upgrade {old}, which is left as it was: {error}") from error


def delete_old_queues(folder: Path) -> None:
    for name in QUEUES:
        for ending in ("db", "db-wal"):
            (folder / f"{name}.{ending}").unlink(missing_ok=True)


def copy(database: sqlite3.Connection, spool: Spool[Raw]) -> None:
    """Rows keep their numbers, so one that is damaged leaves a gap, which its reader reports."""
    select(database, "PRAGMA locking_mode = EXCLUSIVE")
    marks = dict(select(database, "SELECT name, value FROM marks") or ())
    spool.skip_to(marks.get("trimmed", 0))
    for number, messages, checksum, body in rows(database, spool.last):
        if isinstance(body, bytes) and zlib.crc32(body) == checksum:
            spool.skip_to(number - 1)
            spool.append(Raw(body), messages)
        spool.skip_to(number)
    for name, value in marks.items():
        spool.mark(name, value)
    spool.sync()


def rows(database: sqlite3.Connection, position: int) -> Iterator[Any]:
    """One query a row, since a scan would end at the first damaged page."""
    query, unreadable = "SELECT number, messages, checksum, body FROM batches WHERE number > ? LIMIT 1", 0
    while unreadable < MOST_UNREADABLE and (found := select(database, query, position)) != []:
        if found and found[0][0] > position:
            position, unreadable = found[0][0], 0
            yield found[0]
        else:
            position, unreadable = position + 1, unreadable + 1


def select(database: sqlite3.Connection, query: str, *values: int) -> list[Any] | None:
    """None where the file is damaged."""
    try:
        return database.execute(query, values).fetchall()
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            raise
        return None
