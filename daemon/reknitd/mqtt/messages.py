"""What the journal and the outbox hold. The order of the fields is part of the state format."""

import time

from msgspec import Struct

from reknit.stream.records import Delivery


class Message(Struct, array_like=True, gc=False):
    """As received."""

    topic: str
    payload: bytes
    arrival: int  # microseconds since 1970
    delivery: Delivery = Delivery.LIVE
    resumed: bool = False  # we were cut off until it came, so the silence before it is not the sensors'
    number: int = 0  # its packet identifier, which it keeps if it is delivered again; 0 at QoS 0


class Outgoing(Struct, array_like=True, gc=False):
    topic: str
    payload: bytes
    retain: bool = False


def wall_clock() -> int:
    return time.time_ns() // 1000
