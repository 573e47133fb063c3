import json
import re
import resource
from datetime import UTC, datetime, timedelta
from urllib.parse import unquote

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reknit.stream.records import Result, Status
from reknitd import output
from reknitd.errors import Failure
from reknitd.store import Snapshot, StateFolder

quick = settings(max_examples=100, deadline=None, derandomize=True, database=None)


@quick
@given(st.text(), st.text(), st.floats(allow_nan=False, allow_infinity=False), st.integers(0, 4 * 10**15))
def test_any_name_is_one_level_and_raw_and_time_are_exact(device, quantity, raw, time):
    result = Result(time, device, quantity, raw, raw, float("nan"), None, None, Status.OK, None)
    [message] = output.clean_messages("out", [output.as_clean(result)])
    assert [unquote(level) for level in message.topic.split("/")] == ["out", "clean", device, quantity]
    assert not re.search("[+#\x00-\x1f\x7f-\x9f]", message.topic)
    payload = json.loads(message.payload, parse_constant=pytest.fail)
    assert (payload["raw"], payload["device"], payload["code"], payload["time"][-1]) == (raw, device, 0, "Z")
    assert datetime.fromisoformat(payload["time"]) == datetime(1970, 1, 1, tzinfo=UTC) + timedelta(0, 0, time)


def sample_state():
    large = np.random.default_rng(0).normal(size=(100, 100)).astype(np.float32)
    return {"large": large.T, "parts": [{"mask": np.eye(2, dtype=bool), "none": np.zeros((0, 3))}], "n": np.int64(3)}


def test_a_snapshot_comes_back_as_it_was(tmp_path):
    with StateFolder(tmp_path).locked() as folder:
        folder.save(Snapshot(sample_state(), b"names", 1, 2, 3))
        loaded, client_id = folder.load(), folder.identity().client_id
    np.testing.assert_equal(vars(loaded), vars(Snapshot(sample_state(), b"names", 1, 2, 3, 0, client_id)))
    assert loaded.engine["large"].dtype == np.float32
    assert loaded.engine["parts"][0]["mask"].flags.writeable


def test_a_flipped_byte_never_gives_wrong_state(tmp_path):
    folder = StateFolder(tmp_path)
    folder.save(Snapshot(sample_state(), journal=1))
    folder.save(Snapshot(sample_state(), journal=2))
    whole, seen = (tmp_path / "snapshot.h5").read_bytes(), set()
    for place in range(0, len(whole), 101):
        (tmp_path / "snapshot.h5").write_bytes(whole[:place] + bytes([whole[place] ^ 0x10]) + whole[place + 1 :])
        loaded = folder.load()
        np.testing.assert_equal(loaded.engine, sample_state())
        seen.add(loaded.journal)
    assert 1 in seen


@pytest.mark.parametrize("room", [0, 100, 3000, 30_000])
def test_a_disk_that_fills_during_a_snapshot_keeps_the_last_one(tmp_path, room):
    folder, limits = StateFolder(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    folder.save(Snapshot(sample_state(), journal=1))
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(Failure, match="too large"):
            folder.save(Snapshot(sample_state(), journal=2))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert folder.load().journal == 1
    assert [path.name for path in tmp_path.iterdir()] == ["snapshot.h5"]


def test_facts_are_named_compressed_datasets(tmp_path):
    window = np.round(np.random.default_rng(0).normal(20, 1, (3000, 50)), 1)
    odd = {name: np.arange(3) == len(name) for name in ("", ".", "a/b", "a")} | {"none": np.zeros((0, 3)), "n": b"1"}
    state = {"facts": {"rooms": {"readings": window}, "odd": odd}, "models": {"atoms": np.eye(3)}}
    size = StateFolder(tmp_path).save(Snapshot(state))
    np.testing.assert_equal(StateFolder(tmp_path).load().engine, state)
    assert size < window.nbytes / 3
    with h5py.File(tmp_path / "snapshot.h5") as file:
        assert file["engine/facts/rooms/readings"].compression == "gzip"
        np.testing.assert_equal(file["engine/facts/rooms/readings"][()], window)


def test_the_previous_snapshot_is_one_whose_results_were_delivered(tmp_path):
    folder = StateFolder(tmp_path)
    for outbox in (10, 20, 30, 40):
        folder.save(Snapshot({}, outbox=outbox, delivered=15))
    assert [folder.load_delivered(row).outbox for row in (15, 39, 40)] == [10, 10, 40]


def test_a_snapshot_from_another_folder_names_no_rows_of_ours(tmp_path):
    with StateFolder(tmp_path / "one").locked() as one, StateFolder(tmp_path / "two").locked() as two:
        one.save(Snapshot({"n": 1}, journal=7, outbox=8))
        (one.path / "snapshot.h5").rename(two.path / "snapshot.h5")
        assert (two.load().engine, two.load().journal, two.load().outbox) == ({"n": 1}, 0, 0)
