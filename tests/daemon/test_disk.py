"""A disk that is full, slow or damaged, and a state folder that is not ours to use."""

import json
import resource
import signal

import h5py
import pytest

from reknitd.store import StateFolder
from tests.support import site, until
from tests.support.brokers import ROOMY
from tests.support.daemons import reknit


def limit_files(daemon, size):
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
@pytest.mark.parametrize("killed", [False, True])
def test_a_full_disk_stops_the_acks_until_it_clears(broker, start_daemon, killed):
    out = broker.subscribe()
    daemon = start_daemon(broker, "snapshot_interval = 0.5")
    broker.publish_all(first := site.messages(range(10)))
    until(lambda: daemon.metric("reknit_messages_total") == len(first))
    limit_files(daemon, 0)
    broker.publish_all(second := site.messages(range(10, 20)))
    until(lambda: "cannot write the journal" in daemon.get("/readyz")[1])
    assert "none is acknowledged" in daemon.log
    assert daemon.get("/healthz")[0] == 200
    assert len(site.unanswered(second, out.clean())) == len(second)

    if killed:  # only the broker has them now
        daemon.kill()
        daemon.start()
    else:
        limit_files(daemon, resource.RLIM_INFINITY)
    until(lambda: not site.unanswered(first + second, out.clean()))
    daemon.wait_ready()
    assert not site.contradictions(out.clean())


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_slow_disk_takes_a_window_of_messages_a_commit(start_mosquitto, start_daemon, protocol):
    broker = start_mosquitto()
    out = broker.subscribe()
    daemon = start_daemon(broker, f'protocol = "{protocol}"', faulty=True)
    daemon.fault("trainer", "hang")
    daemon.fault("slow disk", 0.05)
    broker.publish_all(sent := site.messages(range(100)))
    until(lambda: not site.unanswered(sent, out.clean()))
    assert daemon.stop() == 0
    assert StateFolder(daemon.state).load().journal <= len(sent) / 10


def test_past_the_disk_limit_acks_stop_and_nothing_is_lost(start_mosquitto, start_daemon):
    source, sink = start_mosquitto(), start_mosquitto(ROOMY + "persistence true")
    out = sink.subscribe(session="subscriber")
    daemon = start_daemon(source, f'max_disk_bytes = 100_000\n[output]\nbroker = "{sink.url}"')
    until(lambda: out.payloads("reknit/status"))
    sent = site.messages(range(step := site.train(source, daemon, out)))
    sink.stop()
    while daemon.ready:  # with one room silent at times, so that there are fills
        source.publish_all(fresh := site.messages(range(step, step := step + 5), rooms=range(step // 10 % 2, 6)))
        sent += fresh
        until(lambda: daemon.metric("reknit_backlog_messages") == 0 or not daemon.ready)
    assert "max_disk_bytes" in daemon.get("/readyz")[1]
    assert daemon.metric("reknit_dropped_total", reason="disk_limit")
    source.publish_all(fresh := site.messages(range(step, step + 100)))

    sink.start()
    until(lambda: not site.unanswered(sent + fresh, out.clean()))
    daemon.wait_ready()


def test_a_damaged_snapshot_falls_back_to_the_previous_one(broker, start_daemon):
    out = broker.subscribe()
    daemon = start_daemon(broker)
    step = site.train(broker, daemon, out)
    daemon.stop()
    daemon.start()
    broker.publish_all(sent := site.messages(range(step, step + 5)))
    until(lambda: not site.unanswered(sent, out.clean()))
    daemon.stop()
    published, snapshot = len(out.clean()), daemon.state / "snapshot.h5"
    snapshot.write_bytes(damaged := snapshot.read_bytes()[:-1000])

    daemon.start()
    broker.publish_all(sent := site.messages([step + 5]))
    until(lambda: not site.unanswered(sent, out.clean()))
    assert [it["status"] for it in out.clean()[published:]] == ["ok"] * 6
    assert (daemon.state / "snapshot.h5.damaged").read_bytes() == damaged
    assert "snapshot.h5 is damaged" in daemon.log


def test_a_folder_in_use_or_from_a_newer_version_is_refused(broker, start_daemon):
    daemon = start_daemon(broker)
    second = reknit("run", *daemon.flags, "--http", "127.0.0.1:0")
    assert second.returncode == 1
    assert "in use by a running reknit daemon" in second.stderr
    assert daemon.ready
    daemon.process.send_signal(signal.SIGINT)
    assert daemon.process.wait() == 0

    with h5py.File(daemon.state / "snapshot.h5", "r+") as snapshot:
        snapshot.attrs["format"] += 1
    for _ in ("the snapshot is newer", "the whole folder is"):
        before = contents(daemon.state)
        refused = reknit("run", *daemon.flags)
        assert refused.returncode == 1
        assert "newer reknit" in refused.stderr
        assert contents(daemon.state) == before
        (daemon.state / "snapshot.h5").unlink(missing_ok=True)
        (daemon.state / "reknit.json").write_text(json.dumps({"format": 999, "something": "else"}))
