"""Files of the state folder that are damaged, deleted, cut short by a power cut, or restored from a backup."""

import os
import shutil

import pytest

from reknitd.store import StateFolder
from tests.support import site, until
from tests.support.brokers import ROOMY


def zero_a_page(paths):
    with max(paths, key=lambda path: path.stat().st_size).open("r+b") as file:
        file.seek(4096)
        file.write(bytes(4096))


def delete(paths):
    for path in paths:
        path.unlink()


def cut_short(paths):
    os.truncate(paths[-1], paths[-1].stat().st_size // 2)


@pytest.fixture
def outage(start_mosquitto, start_daemon):
    """A daemon that has taken readings, and several snapshots, while its output broker was away."""
    source, sink = start_mosquitto(), start_mosquitto(ROOMY + "persistence true")
    out = sink.subscribe(session="subscriber")
    daemon = start_daemon(source, f'[output]\nbroker = "{sink.url}"', faulty=True, start=False)
    daemon.fault("trainer", "hang")
    daemon.start()
    source.publish_all(site.messages(range(10)))
    until(lambda: len(out.clean()) == 60 and daemon.metric("reknit_outbox_messages") == 0)
    StateFolder(daemon.state).current()
    sink.stop()
    for first in range(10, 310, 100):
        source.publish_all(site.messages(range(first, first + 100)))
        until(lambda first=first: daemon.metric("reknit_outbox_messages") >= 6 * (first + 89))
        StateFolder(daemon.state).current()
    return source, sink, daemon, out


@pytest.mark.parametrize(
    ("harm", "files", "warning"),
    [
        (zero_a_page, "outbox.*.rows", "rebuilding the outbox"),
        (cut_short, "outbox.*.rows", "rebuilding the outbox"),
        (delete, "outbox.*", "rebuilding the outbox"),
        (delete, "journal.*", "the journal is gone"),
        (cut_short, "snapshot.h5", "snapshot.h5 is damaged"),
    ],
)
def test_no_one_file_loses_a_result_that_is_owed(outage, harm, files, warning):
    source, sink, daemon, out = outage
    daemon.stop()
    harm(sorted(daemon.state.glob(files)))
    sink.start()
    daemon.start()

    until(lambda: not site.unanswered(site.messages(range(310)), out.clean()))
    until(lambda: {it["device"]: it["time"] for it in out.clean()} == {f"room{n}": site.stamp(309) for n in range(6)})
    source.publish_all(sent := site.messages([310]))
    until(lambda: not site.unanswered(sent, out.clean()) and daemon.metric("reknit_outbox_messages") == 0)
    assert warning in daemon.log
    assert not site.contradictions(out.clean())


def test_an_outbox_that_is_deleted_under_a_running_daemon_is_rebuilt(outage):
    _, sink, daemon, out = outage
    daemon.kill()
    daemon.start()  # so that no result is in memory
    delete(sorted(daemon.state.glob("outbox.*.rows")))
    sink.start()
    until(lambda: not site.unanswered(site.messages(range(310)), out.clean()))
    daemon.wait_log("rebuilt the outbox")


@pytest.mark.parametrize("queue", ["journal", "outbox"])
def test_rows_after_a_power_cut_are_not_taken_for_ones_already_done(broker, start_daemon, queue):
    """The rows since the snapshot are gone, while the marks and the other queue have reached the disk."""
    out = broker.subscribe()
    daemon = start_daemon(broker)
    broker.publish_all(sent := site.messages(range(5)))
    until(lambda: not site.unanswered(sent, out.clean()))
    StateFolder(daemon.state).current()
    synced = {path: path.stat().st_size for path in daemon.state.glob(f"{queue}.*.rows")}
    for step in range(5, 10):
        broker.publish_all(sent := site.messages([step]))
        until(lambda sent=sent: not site.unanswered(sent, out.clean()))
    daemon.kill()
    for path in daemon.state.glob(f"{queue}.*.rows"):
        os.truncate(path, synced.get(path, 0))

    daemon.start()
    broker.publish_all(site.messages(range(10, 12)))
    until(lambda: not site.unanswered(site.messages(range(12)), out.clean()))


def test_a_restored_backup_finds_the_brokers_queue(broker, start_daemon, tmp_path):
    out = broker.subscribe()
    daemon = start_daemon(broker)
    broker.publish_all(sent := site.messages(range(5)))
    until(lambda: not site.unanswered(sent, out.clean()))
    daemon.stop()
    backup = shutil.copy(daemon.state / "snapshot.h5", tmp_path / "backup.h5")
    shutil.rmtree(daemon.state)
    broker.publish_all(queued := site.messages(range(5, 10)))

    daemon.state.mkdir()
    shutil.copy(backup, daemon.state / "snapshot.h5")
    daemon.start()
    until(lambda: not site.unanswered(queued, out.clean()))
