"""The publisher thread: outbox to broker. No one message may keep the others from going out.

A broker that hangs up does not say on what. So each connection begins with one message in flight, and allows one more
with each ack. A message that is alone in flight at several hang-ups in a row is the cause of them.
"""

import socket
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import cycle
from pathlib import Path

from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.reasoncodes import ReasonCode

from reknitd.logs import log
from reknitd.mqtt.echo import WAIT_SECONDS, Echo
from reknitd.mqtt.keeper import Keeper
from reknitd.mqtt.link import Link, Role, Silent
from reknitd.mqtt.messages import Outgoing
from reknitd.mqtt.outbox import MARK_SECONDS, Outbox, Queued
from reknitd.mqtt.pacing import Throttle
from reknitd.mqtt.packets import FAILURE, RETAIN, TOO_LARGE
from reknitd.mqtt.refusals import HELD, NO_LIMIT, Refusals
from reknitd.mqtt.spelling import Spelling
from reknitd.mqtt.status import OFFLINE, ONLINE, Status
from reknitd.mqtt.terms import open_with_will, output_shortfalls
from reknitd.output import result_topics, status_topic
from reknitd.settings import Settings
from reknitd.store.spool import Spool
from reknitd.web.observed import Observed

WINDOW = 1000  # most messages awaiting an ack, unless the broker allows fewer
STATUS_NUMBER = 4096  # the packet identifier of the status; results use those below
IDLE_SECONDS, PACE_SECONDS = 0.25, 0.01
BUSY, NAP_SECONDS = 100, 0.001  # while the broker has this many in hand, its acks gather instead of each waking us
DRAIN_SECONDS = 10.0
ACK_SECONDS = 30.0  # a broker that acknowledges nothing for this long has as good as hung up
TRIES = 3  # so many failures of one message are no accident
MISHAPS = (0x80, 0x83, 0x97)  # reason codes that say nothing of the message: an error, or a quota
SEARCHED = 3  # with this many results held, the broker is likely to hang up on all, and we reconnect at leisure
STATUS_RETRY = 10.0  # while it has not come back
LISTENING = "#"  # stands for our subscription among the topics on which the broker hangs up


class Publisher(Keeper):
    name = "output"

    def __init__(
        self,
        settings: Settings,
        role: Role,
        outbox: Spool[list[Outgoing]],
        observed: Observed,
        set_aside: Path,
        subscribed: Callable[[], bool],
        produced: Callable[[], int],
    ) -> None:
        super().__init__()
        self.settings = self._applied = settings
        self._role, self._observed, self._subscribed = role, observed, subscribed
        self._status_topic, self._results = status_topic(settings.prefix), result_topics(settings.prefix)
        self._outbox = Outbox(outbox)
        self._refusals = Refusals(settings.prefix, self._outbox, observed, set_aside)
        self._throttle, self._echo = Throttle(produced), Echo()
        self._spelling = Spelling(settings, self._turn)
        self._status = Status(settings.prefix, retained=True)
        self._flying: dict[int, Queued] = {}
        self._numbers = cycle(range(1, STATUS_NUMBER))
        self._failures: Counter[tuple[int, int]] = Counter()  # by row and place
        self._window = 1
        self._verifying = self._announcing = self._status_denied = False
        self._announced = self._acked = self._first_sent = 0.0
        self._bell, self._ear = socket.socketpair()
        self._bell.setblocking(False)
        self._ear.setblocking(False)
        self._rung = False

    @property
    def delivered(self) -> int:
        return self._outbox.delivered

    @property
    def settled(self) -> int:
        """Messages taken by the broker or set aside, since the start."""
        return self._outbox.settled

    @property
    def problem(self) -> str | None:
        """Why results may not be reaching their subscribers."""
        if self._echo.doubt:
            return f"our output does not come back: the broker must let us write and read {self.settings.prefix}/#"
        return self._refusals.problem or self._status.conflict

    def wake(self) -> None:
        if not self._rung:
            self._rung = True
            with suppress(OSError):
                self._bell.send(b"!")

    def run(self) -> None:
        with self._bell, self._ear:
            super().run()

    def connect(self) -> Link:
        return open_with_will(self.settings.sink, self._role)

    def serve(self, link: Link) -> None:
        for shortfall in output_shortfalls(link):
            log.warning("the output broker offers less than asked", cause=shortfall)
        link.unpacker.on_ack, link.unpacker.on_message = self._on_ack, self._on_message
        self._refusals.connect(getattr(link.limits, "MaximumPacketSize", NO_LIMIT))
        self._status, self._window = Status(self.settings.prefix, link.terms.retain), 1
        self._spelling.connect()
        self._listen(link)
        most, deadline = min(WINDOW, getattr(link.limits, "ReceiveMaximum", WINDOW)), None
        while self.settings.sink is link.options or self.settings.sink == link.options:
            now = self._turn()
            self._review(link, now)
            if self.stopping.is_set():
                deadline = deadline or now + DRAIN_SECONDS
            elif self._status.due(online := self._subscribed()) and not self._announcing and len(self._flying) < most:
                self._announce(link, online)
            paced = not self._announcing and self._fill(link, min(self._window, most), now)
            if deadline and (now > deadline or not (paced or self._on_its_way())):
                break
            self._outbox.mark()
            timeout = PACE_SECONDS if paced else MARK_SECONDS if self._outbox.unmarked else IDLE_SECONDS
            if link.exchange(timeout, self._ear) and (paced or not self._outbox.queue):
                link.client.hurry()  # with a queue, our next packet does that
            if len(self._flying) > BUSY:
                time.sleep(NAP_SECONDS)
        if not self._status.offline and len(self._flying) + self._announcing < most:
            self._announce(link, False)
        self._announcing = False

    def offline(self) -> None:
        flying, self._flying = list(self._flying.values()), {}
        self.searching = (bool(flying) or self._announcing) and self._refusals.held < SEARCHED
        if self._announcing and not flying:
            self._refusals.blame(self._status_topic)
        elif len(flying) == 1:  # a status that is unacknowledged too was sent after it
            self._failures[place := flying[0][:2]] += 1
            if self._failures[place] >= TRIES:
                self._refusals.hung_up(flying.pop())
        self._announcing, self._status.conflict = False, None
        self._outbox.put_back(flying + self._echo.disconnect())
        self._outbox.mark(at_once=True)

    def _turn(self) -> float:
        self.turned = time.monotonic()
        if self._rung:
            with suppress(OSError):
                self._ear.recv(4096)
            self._rung = False
        return self.turned

    def _on_its_way(self) -> bool:
        return bool(self._flying) or self._announcing or self._echo.awaited

    def _listen(self, link: Link) -> None:
        """Subscribe to our status, and to our results unless the broker will say when it denies one."""
        filters = [self._status_topic, *(() if link.reports_denials else (f"{start}#" for start in self._results))]
        self._verifying, self._first_sent = False, 0.0
        if not self._refusals.bars(LISTENING):
            self._refusals.blame(LISTENING)  # in advance: some brokers hang up rather than deny, and some do both
            link.subscribe(filters, qos=0)
            link.wait(lambda: not link.subscribing)
            link.ping()
            link.wait(lambda: not link.pings)
            self._refusals.absolve(LISTENING)
            if not link.denied:
                self._verifying = not link.reports_denials
                return
        log.warning("the broker does not let us read our own output, so we cannot check it", topics=filters)

    def _review(self, link: Link, now: float) -> None:
        """Deal with what has gone unanswered or was refused."""
        if self._applied is not self.settings:
            self._applied, self._spelling = self.settings, Spelling(self.settings, self._turn)
            self._refusals.forget()
        if not self._flying and not self._announcing:
            self._acked = now
        elif link.heard - self._acked > ACK_SECONDS:
            raise Silent("the broker has stopped acknowledging")
        self._review_echo(link, now)
        denied = self._refusals.problem
        if not self._on_its_way() and self._refusals.retry(now):
            self._window = 1
        mended = denied and not self._refusals.problem  # the status may have been denied along with the results
        if mended or (self._status_denied and not denied and now - self._announced > STATUS_RETRY):
            self._status.repeat()

    def _review_echo(self, link: Link, now: float) -> None:
        """Silence counts only up to when the broker was last heard, and so was able to send."""
        echo = self._echo
        if echo.doubt and (echo.hears or not self._verifying):
            echo.doubt = False
            self._outbox.put_back(echo.take_all())
            self._status.repeat()
        elif echo.doubt:
            for entry in echo.take_excess():
                self._observed.dropped["output_unheard"] += 1
                self._outbox.settle(entry)
            if now - self._announced > STATUS_RETRY:
                self._status.repeat()
        elif echo.hears:
            for entry in echo.take_overdue(link.heard):
                self._refusals.refused(entry, "they are acknowledged, and do not come back")
            if echo.overdue(now) and not link.pings:
                link.ping()
        elif self._verifying and self._first_sent and now - self._first_sent > WAIT_SECONDS:
            if link.heard - self._first_sent > WAIT_SECONDS:
                echo.doubt = True
                log.error("the broker may be dropping our results", cause=self.problem)
            elif not link.pings:
                link.ping()

    def _announce(self, link: Link, online: bool) -> None:
        payload, self._announced = self._status.say(online), time.monotonic()
        if self._refusals.bars(self._status_topic):
            if not self._status_denied:
                log.error("the broker hangs up on the status message", topic=self._status_topic)
            self._status_denied = True
        else:
            link.publish(self._status_topic, payload, STATUS_NUMBER, True)
            self._announcing, self._first_sent = True, self._first_sent or self._announced

    def _fill(self, link: Link, window: int, now: float) -> bool:
        """True if more would have gone but for the pace."""
        outbox, flying, refusals = self._outbox, self._flying, self._refusals
        allowance, before = self._throttle.allowance(now), len(flying)
        window = min(window, before + allowance)
        for _ in range(2 * WINDOW):  # what is held or set aside takes time too
            if len(flying) >= window or not (outbox.queue or (refusals.held < HELD and outbox.load())):
                break
            message = self._spelling.adapt(outbox.queue[0][2])
            if not refusals.admits(entry := outbox.queue.popleft(), message):
                continue
            while (number := next(self._numbers)) in flying:
                pass
            try:
                link.publish(message.topic, message.payload, number, message.retain)
            except OverflowError:
                refusals.set_aside(entry, "output_too_large", "its topic is longer than MQTT allows")
                continue
            flying[number] = entry
            if self._verifying and message.topic.startswith(self._results):
                self._echo.expect(entry)
                self._first_sent = self._first_sent or now
        else:
            self.wake()
        self._throttle.spend(len(flying) - before)
        return len(flying) - before >= allowance and outbox.waiting

    def _on_ack(self, number: int, code: int) -> None:
        self._acked = self.turned
        if number == STATUS_NUMBER:
            if code >= FAILURE and not self._status_denied:
                log.error("the broker denied the status message", topic=self._status_topic)
            self._announcing, self._status_denied = False, code >= FAILURE
            self._refusals.absolve(self._status_topic)
        elif entry := self._flying.pop(number, None):
            self._window += 1
            failures = self._failures.pop(entry[:2], 0) if self._failures else 0
            if code in MISHAPS and failures < TRIES and not entry[2].topic.startswith(self._results):
                self._failures[entry[:2]] = failures + 1  # a result is tried again in any case
                self._outbox.put_back([entry])
            elif code == TOO_LARGE:
                self._refusals.too_large(entry)
            elif code >= FAILURE:
                self._refusals.refused(entry, name_of(code))
            elif not (self._verifying and self._echo.keeps(entry)):
                self._refusals.taken(entry)

    def _on_message(self, topic: bytes, payload: bytes | None, ack: bytes, flags: int) -> None:
        if entry := self._echo.hear(payload or b""):
            self._refusals.taken(entry)
        elif payload in (ONLINE, OFFLINE):
            self._status.hear(payload, bool(flags & RETAIN))


def name_of(code: int) -> str:
    try:
        return str(ReasonCode(PacketTypes.PUBACK, identifier=code)).lower()
    except (KeyError, ValueError):
        return f"reason code {code}"
