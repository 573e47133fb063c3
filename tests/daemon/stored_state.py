"""Write a state folder that every later version must open: python -m tests.daemon.stored_state

It is that of a daemon killed while its output broker was away, so it has a model, a journal tail and unsent results.
Run it once for each new state format. The archives of earlier formats stay as they are.
"""

import tempfile
import zipfile
from pathlib import Path

from reknitd.store import FORMAT, StateFolder
from tests.support import site, until
from tests.support.brokers import Mosquitto
from tests.support.daemons import Daemon

ARCHIVES = Path(__file__).with_name("states")
TRAINED = 200  # steps that were published
UNSENT = range(TRAINED, TRAINED + 5)  # steps that were not; room 0 is silent in them


def write(folder):
    source, sink = Mosquitto(folder / "source").start(), Mosquitto(folder / "sink").start()
    daemon = Daemon(folder, source, f'[output]\nbroker = "{sink.url}"')
    try:
        out = sink.subscribe()
        step = site.train(source, daemon.start(), out)
        assert step <= TRAINED
        source.publish_all(sent := site.messages(range(step, TRAINED)))
        until(lambda: not site.unanswered(sent, out.clean()))
        daemon.stop()
        sink.stop()
        daemon.start()
        StateFolder(daemon.state).current()
        source.publish_all(sent := site.messages(UNSENT, rooms=range(1, 6)))
        until(lambda: daemon.metric("reknit_outbox_messages") > len(sent))
    finally:
        daemon.kill()
        source.close()
        sink.close()
    ARCHIVES.mkdir(exist_ok=True)
    with zipfile.ZipFile(ARCHIVES / f"format{FORMAT}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for pattern in ("*.json", "snapshot.h5", "*.rows", "*.marks"):
            for path in sorted(daemon.state.glob(pattern)):
                archive.write(path, path.name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        write(Path(temporary))
