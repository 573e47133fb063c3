"""A small simulated site: rooms whose temperatures move together, a reading a minute."""

from datetime import UTC, datetime

import numpy as np

from reknitd.mqtt.acks import HOLD_SECONDS
from tests.support import until

START = 1_600_000_020
STEP = 60


def truth(room, step):
    return 20 + 0.3 * room + 3 * np.sin(step / 15 + room / 20) + np.sin(step / 4.1)


def reading(room, step):
    return round(float(truth(room, step) + np.random.default_rng([room, step]).normal(0, 0.05)), 3)


def stamp(step):
    return datetime.fromtimestamp(START + STEP * step, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def messages(steps, rooms=range(6), offset=None):
    """`offset` gives some rooms an error."""
    return [
        (
            f"site/room{room}/temperature",
            {"value": reading(room, step) + (offset or {}).get(room, 0), "time": stamp(step)},
        )
        for step in steps
        for room in rooms
    ]


def unanswered(sent, results):
    """The readings that have not come out."""
    answered = {(it["device"], it["time"], it["raw"]) for it in results}
    return [it for topic, it in sent if (topic.split("/")[1], it["time"], it["value"]) not in answered]


def contradictions(results):
    """Pairs of results for one reading, or for one missing reading, that are not the same message."""
    first = {}
    keyed = (((it["device"], it["quantity"], it["time"], it["raw"]), it) for it in results)
    return [(first[key], it) for key, it in keyed if first.setdefault(key, it) != it]


def one_by_one(broker, daemon, rooms):
    """A reading with no time from each. It must come before the next is sent, and long before held acks are due."""
    for count, room in enumerate(rooms, int(daemon.metric("reknit_messages_total")) + 1):
        broker.publish(f"site/room{room}/level", room)
        until(lambda count=count: daemon.metric("reknit_messages_total") == count, HOLD_SECONDS / 2)


def train(broker, daemon, out, rooms=range(6), steps=150):
    """Send readings until the daemon has a model of all of them. Gives the next step."""
    broker.publish_all(messages(range(steps), rooms))
    until(lambda: daemon.metric("reknit_trainings_total", outcome="adopted"))
    while not all(it["status"] == "ok" for it in out.clean()[-len(rooms) :]):
        assert steps < 1000, "the sensors are never learned"
        broker.publish_all(sent := messages(range(steps, steps := steps + 10), rooms))
        until(lambda sent=sent: not unanswered(sent, out.clean()))
    return steps
