"""Files that are whole or absent, whatever is killed when."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


def open_private(path: Path, flags: int) -> int:
    """Open or create a file that only the owner of its folder can read, even when root runs the command."""
    descriptor = os.open(path, flags | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    if os.geteuid() == 0:
        folder = path.parent.stat()
        with suppress(PermissionError):  # a network file system may not trust root
            os.fchown(descriptor, folder.st_uid, folder.st_gid)
    return descriptor


@contextmanager
def replacement(path: Path, previous: Path | None = None) -> Iterator[BinaryIO]:
    """A private file that replaces `path` once it is whole; what that held is kept as `previous`."""
    temporary = path.with_name(path.name + ".tmp")
    try:
        temporary.unlink(missing_ok=True)
        with open(open_private(temporary, os.O_RDWR | os.O_EXCL), "w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if previous and path.exists():
            path.replace(previous)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    """Make the names of its files safe against a power cut."""
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def write_atomically(path: Path, content: bytes, mode: int | None = None) -> None:
    """The file is private unless given a `mode`."""
    with replacement(path) as file:
        if mode is not None:
            os.fchmod(file.fileno(), mode)
        file.write(content)


def set_aside(path: Path) -> Path:
    """Keep a damaged file for inspection. It replaces an earlier one, so that a failing disk does not fill up."""
    return path.replace(path.with_name(path.name + ".damaged"))
