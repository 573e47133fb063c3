"""One connection to a broker, driven by the thread that owns it. A new connection is a new `Link`."""

import select
import socket
import ssl
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from paho.mqtt.client import ConnectFlags, WebsocketConnectionError
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from reknitd.errors import Failure
from reknitd.mqtt.options import BrokerOptions
from reknitd.mqtt.packets import DISCONNECT, PING, PINGRESP, OnMessage, Unpacker, ignore, publish_packet
from reknitd.mqtt.wire import BufferedClient

ANSWER_SECONDS = 5.0
SESSION_SECONDS = 30 * 86400  # how long the broker is asked to queue for us while we are away
PING_EARLY = 0.6  # of the keepalive time, which leaves room for a slow turn
FILTERS_AT_ONCE = 8  # the most that AWS IoT Core takes in one SUBSCRIBE
BAD_LOGIN = ("Bad user name or password", "Not authorized")
BAD_VERSION = ("Unsupported protocol version", "Malformed packet", "Protocol error", "Unspecified error")


class LinkError(Failure):
    """The connection cannot be made, or has ended. The text names the cause."""


class Unreachable(LinkError):
    """No MQTT was spoken, so another version would fare no better."""


class Rejected(LinkError):
    """The broker understood, and said no."""


class BadLogin(Rejected):
    pass


class Silent(LinkError):
    """The connection stands, and the broker does not answer."""


class Terms(NamedTuple):
    """How a broker lets us publish."""

    qos: int
    retain: bool


FULL_TERMS = Terms(1, True)


@dataclass(frozen=True)
class Role:
    """Who connects."""

    client_id: str
    persistent: bool = False
    session_seconds: int = SESSION_SECONDS  # if persistent
    will: tuple[str, bytes] | None = None
    credential: str = "password"  # the systemd credential that holds its password
    terms: Terms = FULL_TERMS  # the most that it asks for, in its will too


class Link:
    def __init__(self, options: BrokerOptions, role: Role, modern: bool) -> None:
        self.options, self.modern = options, modern
        self.address = options.address
        self.session_present = False
        self.limits = Properties(PacketTypes.CONNACK)  # type: ignore[no-untyped-call]
        self.heard = self.opened = self.pinged = time.monotonic()
        self.terms = role.terms
        self.waited = 0.0  # seconds spent waiting for the broker
        self._pings: deque[list[int]] = deque()  # unanswered, each with the messages that it confirms
        self._unconfirmed: list[int] = []
        self.unpacker = Unpacker(modern, self._on_other)
        self._keepalive = options.keepalive
        self.granted: dict[str, ReasonCode] = {}
        self._subscribing: dict[int | None, Sequence[str]] = {}
        self.role = role
        self._verdict: ReasonCode | None = None
        self._farewell = "the broker closed the connection"
        self.client = client = BufferedClient(
            CallbackAPIVersion.VERSION2,
            role.client_id,
            clean_session=None if modern else not role.persistent,
            protocol=MQTTProtocolVersion.MQTTv5 if modern else MQTTProtocolVersion.MQTTv311,
            transport="websockets" if self.address.scheme.startswith("ws") else "tcp",
            reconnect_on_failure=False,
        )
        client.connect_timeout = ANSWER_SECONDS
        client.ws_set_options(self.address.path)
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_subscribe = self._on_subscribe
        client.username, client.password = options.login(role.credential)
        if self.address.secure:
            client.tls_set_context(options.tls())
        if role.will:
            client.will_set(*role.will, *role.terms)

    @classmethod
    def open(
        cls,
        options: BrokerOptions,
        role: Role,
        on_message: OnMessage = ignore,
        largest: int = 1 << 28,
        modern: bool = True,
    ) -> Self:
        """Connect with MQTT 5, or else with 3.1.1. The first queued messages may come before this returns."""
        link = cls(options, role, modern and options.protocol == "5")
        link.unpacker.on_message, link.unpacker.largest = on_message, largest
        try:
            link._connect()
        except LinkError as error:
            link.close()
            if not link.modern or isinstance(error, Unreachable | Rejected):
                raise
            return cls.open(options, role, on_message, largest, modern=False)
        return link

    def subscribe(self, filters: Sequence[str], stale: Sequence[str] = (), qos: int = 1) -> None:
        """At QoS 1 at most: QoS 2 would add round trips and nothing else, since repeats are dropped anyway."""
        for name in stale:  # first, so that the answer to the subscription vouches for it: not every broker answers
            if self._lacks(name) is None:
                self.client.unsubscribe(name)
        self.granted |= {name: code for name in filters if (code := self._lacks(name)) is not None}
        filters = [name for name in filters if self._lacks(name) is None]
        for start in range(0, len(filters), FILTERS_AT_ONCE):
            some = filters[start : start + FILTERS_AT_ONCE]
            self._subscribing[self.client.subscribe([(name, qos) for name in some])[1]] = some

    @property
    def subscribing(self) -> bool:
        return bool(self._subscribing)

    @property
    def denied(self) -> list[str]:
        return [name for name, code in self.granted.items() if code.is_failure]

    @property
    def denial(self) -> str:
        filters = ", ".join(f"{name} ({str(self.granted[name]).lower()})" for name in self.denied)
        return f"denied the subscription to {filters}"

    @property
    def reports_denials(self) -> bool:
        """Otherwise a message that the broker denies is acknowledged like any other."""
        return self.modern and self.terms.qos > 0

    @property
    def pings(self) -> int:
        """Sent and not yet answered."""
        return len(self._pings)

    def publish(self, topic: str, payload: bytes, number: int, retain: bool) -> None:
        """At QoS 0 the answer to the next ping stands for the ack: the broker has then read the message."""
        qos, retains = self.terms
        self.client.unsent += publish_packet(topic, payload, number * qos, retain and retains, self.modern)
        if not qos:
            self._unconfirmed.append(number)

    def ping(self) -> None:
        self.pinged = time.monotonic()
        self._pings.append(self._unconfirmed)
        self._unconfirmed = []
        self.client.unsent += PING

    def send(self, packets: bytes = b"") -> None:
        self.client.unsent += packets
        try:
            self.client.transmit()
        except OSError as error:
            raise self._explain(error) from error

    def exchange(self, timeout: float, wake: socket.socket | None = None, read: bool = True) -> bool:
        """Send what is queued, wait up to `timeout` for the broker or `wake`, and run the callbacks for what came."""
        client = self.client
        if time.monotonic() - self.pinged > self._keepalive * PING_EARLY:
            if self.pings > 1 and read and time.monotonic() - self.heard > self._keepalive:
                raise Silent("the broker has stopped answering")
            self.ping()
        elif self._unconfirmed:
            self.ping()
        self.send()
        if not (stream := client.socket()):
            raise LinkError(self._farewell)
        poll = select.poll()
        poll.register(stream.fileno(), select.POLLIN * read | select.POLLOUT * bool(client.unsent))
        if wake:
            poll.register(wake, select.POLLIN)
        if not client.has_decrypted():
            began = time.monotonic()
            ready = dict(poll.poll(timeout * 1000))
            self.waited += time.monotonic() - began
            if stream.fileno() not in ready:
                return False
        try:
            received = client.receive()
        except OSError as error:
            raise self._explain(error) from error
        try:
            self.unpacker.feed(received)
        except Exception as error:  # paho's parsers raise whatever they happen to
            raise LinkError(f"a packet could not be read: {error!r}") from error
        if not client.socket():
            raise LinkError(self._farewell)
        if received:
            self.heard = time.monotonic()
        return bool(received)

    def wait(self, done: Callable[[], object], seconds: float = ANSWER_SECONDS) -> None:
        deadline = time.monotonic() + seconds
        while not done():
            if time.monotonic() > deadline:
                raise Silent(f"the broker at {self.address} did not answer: is that an MQTT port?")
            self.exchange(0.25)

    def close(self, goodbye: bool = False) -> None:
        """After a goodbye the broker has read all that we sent, and does not publish the will."""
        self.client.unsent += DISCONNECT
        self.client.hang_up(gently=goodbye)

    def _connect(self) -> None:
        extras: dict[str, Any] = {}
        if self.modern:
            asked = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            asked.ReceiveMaximum = 65535
            asked.SessionExpiryInterval = self.role.session_seconds * self.role.persistent
            extras = {"clean_start": not self.role.persistent, "properties": asked}
        try:
            self.client.connect(self.address.host, self.address.port, self.options.keepalive, **extras)
        except (OSError, UnicodeError) as error:
            raise Unreachable(f"cannot connect to the broker at {self.address}: {self._explain(error)}") from error
        try:
            self.wait(lambda: self._verdict is not None)
        except LinkError as error:
            if self._verdict is None:
                hint = "it may want a client certificate" if self.address.secure else "it may want TLS (mqtts://)"
                raise LinkError(f"cannot connect to the broker at {self.address}: {error}; {hint}") from error
            if not self._verdict.is_failure:
                raise
        if self._verdict is not None and self._verdict.is_failure:
            cause = str(self._verdict)
            what = "the username or password" if cause in BAD_LOGIN else "the connection"
            kind = LinkError if cause in BAD_VERSION else BadLogin if cause in BAD_LOGIN else Rejected
            raise kind(f"the broker at {self.address} refused {what} ({cause.lower()})")

    def _lacks(self, name: str) -> ReasonCode | None:
        """What the filter needs and the broker has said that it has not. Asking all the same ends the connection."""
        if ("+" in name or "#" in name) and not getattr(self.limits, "WildcardSubscriptionAvailable", 1):
            return ReasonCode(PacketTypes.SUBACK, "Wildcard subscription not supported")
        if name.startswith("$share/") and not getattr(self.limits, "SharedSubscriptionAvailable", 1):
            return ReasonCode(PacketTypes.SUBACK, "Shared subscription not supported")
        return None

    def _explain(self, error: Exception) -> LinkError:
        match error:
            case socket.gaierror() | UnicodeError():
                cause = f"the host name {self.address.host} is not known"
            case ssl.SSLCertVerificationError():
                cause = f"its certificate is not trusted ({error.verify_message}); check the host name and ca_file"
            case ssl.SSLError():
                cause = f"TLS failed ({(error.reason or str(error)).lower().replace('_', ' ')})"
            case WebsocketConnectionError():
                cause = "it does not speak WebSocket on that port and path"
            case ConnectionRefusedError():
                cause = "connection refused: nothing listens on that host and port"
            case ConnectionResetError() if self.address.secure and self._verdict is None:
                cause = "it closed the connection during the TLS handshake"
            case _:
                cause = getattr(error, "strerror", None) or str(error)
        return LinkError(cause)

    def _on_other(self, packet: bytes) -> None:
        if packet[0] >> 4 != PINGRESP:
            self.client.handle(packet)
        elif self._pings:
            for number in self._pings.popleft():
                self.unpacker.on_ack(number, 0)

    def _on_connect(self, client: Any, userdata: Any, flags: ConnectFlags, code: ReasonCode, limits: Any) -> None:
        self._verdict, self.session_present, self.limits = code, flags.session_present, limits
        self._keepalive = min(self._keepalive, getattr(limits, "ServerKeepAlive", 0) or self._keepalive)
        qos, retain = self.terms
        retain = retain and bool(getattr(limits, "RetainAvailable", True))
        self.terms = Terms(min(qos, getattr(limits, "MaximumQoS", 1)), retain)

    def _on_disconnect(self, client: Any, userdata: Any, flags: Any, code: ReasonCode, properties: Any) -> None:
        self._farewell = str(code).lower()

    def _on_subscribe(self, client: Any, userdata: Any, mid: int, codes: list[ReasonCode], properties: Any) -> None:
        self.granted.update(zip(self._subscribing.pop(mid, ()), codes, strict=False))
