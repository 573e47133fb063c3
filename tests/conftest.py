import itertools
import os

import pytest

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from tests.support.brokers import MOSQUITTO, ROOMY, Embedded, Mosquitto
from tests.support.daemons import Daemon
from tests.support.relay import Relay


@pytest.fixture
def start_mosquitto(tmp_path):
    """`start_mosquitto(config)` gives a Mosquitto of the test's own; `start=False` only sets it up."""
    if not MOSQUITTO:
        pytest.skip("needs Mosquitto, which is not installed")
    made = []

    def make(config=ROOMY, start=True):
        made.append(Mosquitto(tmp_path / f"mosquitto{len(made)}", config))
        return made[-1].start() if start else made[-1]

    yield make
    for broker in made:
        broker.close()


@pytest.fixture
def broker(tmp_path):
    """Mosquitto where it is installed, else the embedded broker."""
    broker = (Mosquitto(tmp_path / "broker") if MOSQUITTO else Embedded()).start()
    yield broker
    broker.close()


@pytest.fixture
def start_relay():
    made = []
    yield lambda broker, **rules: made.append(Relay(broker, **rules)) or made[-1]
    for relay in made:
        relay.close()


@pytest.fixture
def start_daemon(tmp_path):
    """`start_daemon(broker, settings="TOML")` gives a running `Daemon`, ready unless `ready=False`."""
    made, numbers = [], itertools.count()

    def make(broker, settings="", ready=True, start=True, **options):
        made.append(Daemon(tmp_path / f"daemon{next(numbers)}", broker, settings, **options))
        return made[-1].start(ready) if start else made[-1]

    yield make
    for daemon in made:
        daemon.kill()
        print(daemon.log)
