import pytest

from tests.peers.servers import NATS, RABBITMQ, Nats, RabbitMQ
from tests.support.brokers import MOSQUITTO, ROOMY, Mosquitto

NEEDS = {
    "rabbitmq": "needs RabbitMQ 4: `micromamba create -p DIR -c conda-forge rabbitmq-server`, "
    "and then RABBITMQ=DIR/bin/rabbitmq-server",
    "nats": "needs NATS: `apt-get install nats-server`",
    "mosquitto": "needs Mosquitto: `apt-get install mosquitto`",
}


@pytest.fixture
def start_peer(tmp_path):
    """`start_peer(name)` gives a running broker. One that is not installed fails the test."""
    made = []

    def make(name, config=""):
        if not {"rabbitmq": RABBITMQ, "nats": NATS, "mosquitto": MOSQUITTO}[name]:
            pytest.fail(NEEDS[name], pytrace=False)
        kind = {"rabbitmq": RabbitMQ, "nats": Nats, "mosquitto": Mosquitto}[name]
        made.append(kind(tmp_path / name, ROOMY + config if kind is Mosquitto else config))
        return made[-1].start()

    yield make
    for broker in made:
        broker.close()
