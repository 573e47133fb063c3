import errno
import os
import random
import resource
from contextlib import closing

import pytest

from reknitd.store.spool import DiskError, Spool

ROWS = [[random.Random(number).randbytes(50).hex()] for number in range(3000)]


def read_all(spool, position=0):
    rows = {}
    while position < spool.last:
        position, batch = spool.after(position)
        rows[position] = batch
    return {number: batch for number, batch in rows.items() if batch}


@pytest.fixture
def filled(tmp_path):
    with closing(Spool(tmp_path / "queue", list[str])) as spool:
        for row in ROWS:
            spool.append(row, 1)
    [path] = tmp_path.glob("*.rows")
    return path


def test_it_keeps_its_order_and_numbers_and_gives_back_its_space(tmp_path):
    batches = [[random.Random(n).randbytes(500_000)] for n in range(20)]
    with closing(Spool(tmp_path / "queue", list[bytes])) as spool:
        for batch in batches:
            spool.append(batch, 2)
        assert list(read_all(spool).values()) == batches  # the older from disk, the newer from memory
        spool.trim(10)
        assert spool.messages_after(10) == 20
        assert list(spool.batches(10)) == batches[10:]
        spool.trim(20)
        assert spool.bytes == 0
        assert sum(it.stat().st_size for it in tmp_path.iterdir()) < 100
    with closing(Spool(tmp_path / "queue", list[bytes])) as spool:
        spool.append([b"next"], 1)
        assert spool.after(20) == (21, [b"next"])


def test_a_zeroed_page_costs_only_the_rows_near_it_and_is_noticed(filled):
    whole = filled.read_bytes()
    for page in range(0, len(whole), 4096):
        filled.write_bytes(whole[:page] + bytes(4096) + whole[page + 4096 :])
        with closing(Spool(filled.with_name("queue"), list[str])) as spool:
            losses, rows = spool.marks.get("losses", 0), read_all(spool)
            assert spool.marks["losses"] == losses + 1
        assert rows.items() <= dict(enumerate(ROWS, 1)).items()
        assert 0 < len(ROWS) - len(rows) < 400


def test_a_page_that_cannot_be_read_counts_as_damaged(filled, monkeypatch):
    def pread(file, size, start, real=os.pread):
        if start <= 50_000 < start + size:
            raise OSError(errno.EIO, "Input/output error")
        return real(file, size, start)

    monkeypatch.setattr(os, "pread", pread)
    with closing(Spool(filled.with_name("queue"), list[str])) as spool:
        assert 0 < len(ROWS) - len(read_all(spool)) < 400


def test_a_row_that_the_disk_cuts_short_can_be_appended_again(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with closing(Spool(tmp_path / "queue", list[str])) as spool:
        for row in ROWS[:3]:
            resource.setrlimit(resource.RLIMIT_FSIZE, (spool.bytes + 30, limits[1]))
            try:
                with pytest.raises(DiskError, match="cannot write the queue"):
                    spool.append(row, 1)
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            spool.append(row, 1)
        assert list(spool.batches(0)) == ROWS[:3]


def test_a_sync_covers_what_an_earlier_process_left_and_what_failed_before(filled, monkeypatch):
    outcomes, synced = [OSError(errno.EIO, "Input/output error")], []

    def fdatasync(file):
        if outcomes:
            raise outcomes.pop()
        synced.append(os.path.basename(file.name))  # noqa: PTH119

    monkeypatch.setattr(os, "fdatasync", fdatasync)
    with closing(Spool(filled.with_name("queue"), list[str])) as spool:
        spool.append(["more"], 1)
        with pytest.raises(DiskError):
            spool.sync()
        spool.sync()
        spool.sync()
    assert synced == sorted(path.name for path in filled.parent.glob("*.rows"))
