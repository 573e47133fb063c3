"""Our PUBLISH and PUBACK against paho's."""

import itertools
import tracemalloc

from hypothesis import given, settings
from hypothesis import strategies as st
from paho.mqtt.client import CallbackAPIVersion, MQTTv5, MQTTv311
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from reknitd.mqtt.packets import Unpacker, publish_packet
from reknitd.mqtt.wire import BufferedClient

quick = settings(max_examples=100, deadline=None, derandomize=True, database=None)
topics = st.text(st.characters(exclude_characters="+#", codec="utf-8"), min_size=1)
payloads = st.sampled_from([0, 1, 100, 127, 128, 16_370, 20_000]).map(lambda size: bytes(n % 251 for n in range(size)))


def by_paho(modern, topic, payload, qos, retain, note=None):
    """The packet, and its identifier."""
    client = BufferedClient(CallbackAPIVersion.VERSION2, protocol=MQTTv5 if modern else MQTTv311)
    client._sock = True  # so that it writes, to its buffer
    properties = Properties(PacketTypes.PUBLISH)
    if note:
        properties.UserProperty = ("note", note)
    number = client.publish(topic, payload, qos, retain, properties if modern else None).mid
    client._sock = None
    return bytes(client.unsent), number


@quick
@given(st.booleans(), topics, payloads, st.integers(0, 1), st.booleans())
def test_we_write_what_paho_writes(modern, topic, payload, qos, retain):
    packet, number = by_paho(modern, topic, payload, qos, retain)
    assert publish_packet(topic, payload, number * qos, retain, modern) == packet


@quick
@given(
    st.booleans(),
    st.lists(
        st.tuples(topics, payloads, st.integers(0, 1), st.booleans(), st.sampled_from(["", "x" * 200])), max_size=5
    ),
    st.lists(st.integers(0, 300)),
)
def test_we_read_what_paho_writes_however_it_is_cut(modern, messages, cuts):
    stream = b"".join(by_paho(modern, *it)[0] for it in messages) + b"\x40\x03\x01\x02\x87\xd0\x00\x40\x02\x00\x07"
    seen = []
    unpacker = Unpacker(modern, seen.append, lambda *it: seen.append(it), lambda *it: seen.append(it))
    for start, end in itertools.pairwise([0, *itertools.accumulate(cuts), None]):
        unpacker.feed(stream[start:end])
    expected = [(topic.encode(), body, b"\x40\x02\x00\x01" * qos, retain) for topic, body, qos, retain, _ in messages]
    assert seen == [*expected, (258, 0x87), b"\xd0\x00", (7, 0)]


def test_a_huge_payload_is_acknowledged_without_being_held():
    stream = publish_packet("big", bytes(20_000_000), 1, False, True) + publish_packet("next", b"1", 2, False, True)
    seen = []
    unpacker = Unpacker(True, seen.append, lambda *it: seen.append(it), largest=1000)
    tracemalloc.start()
    for start in range(0, len(stream), 100_000):
        unpacker.feed(stream[start : start + 100_000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert seen == [(b"big", None, b"\x40\x02\x00\x01", False), (b"next", b"1", b"\x40\x02\x00\x02", False)]
    assert peak < 1_000_000
