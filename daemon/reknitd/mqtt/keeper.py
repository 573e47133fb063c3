"""Keeping a connection up: what the intake and the publisher have in common."""

import time
from abc import ABC, abstractmethod
from threading import Event

from reknitd.errors import Failure
from reknitd.logs import log
from reknitd.mqtt.link import Link, Rejected

FIRST_RETRY, LONGEST_RETRY = 0.1, 2.0  # short: a broker that lost our session queues nothing until we are back
REJECTED_RETRY = 5.0
BRIEF_SECONDS, FLAPS = 10.0, 3  # so many connections in a row, each this brief, are flapping


class Keeper(ABC):
    name: str

    def __init__(self) -> None:
        self.stopping = Event()
        self.turned = time.monotonic()
        self.connected = False
        self.connections = 0
        self.searching = False  # for a message that makes the broker hang up, so that lost connections are expected
        self.trouble: str | None = f"connecting to the {self.name} broker"

    @abstractmethod
    def connect(self) -> Link: ...

    @abstractmethod
    def serve(self, link: Link) -> None:
        """Use the connection until asked to stop or the settings change. Raises `Failure` when it is lost."""

    @abstractmethod
    def offline(self) -> None:
        """Called after each connection or attempt has ended."""

    def run(self) -> None:
        retry, brief = FIRST_RETRY, 0
        while not self.stopping.is_set():
            self.turned = time.monotonic()
            link, failure = None, None
            try:
                link = self.connect()
                self.connected, self.trouble = True, None
                self.connections += 1
                log.info("connected", side=self.name, broker=str(link.address), mqtt="5" if link.modern else "3.1.1")
                self.serve(link)
            except Failure as error:
                failure = error
            finally:
                self.connected = False
                if link:
                    link.close(goodbye=failure is None)
                self.offline()
            if failure is None:
                continue
            trouble = f"lost the {self.name} broker: {failure}" if link else str(failure)
            if trouble != self.trouble:
                log.warning("no connection; retrying", side=self.name, cause=trouble)
            self.trouble = trouble
            if link:
                brief = brief + 1 if time.monotonic() - link.opened < BRIEF_SECONDS and not self.searching else 0
                retry = FIRST_RETRY if brief < FLAPS else retry
                if brief == FLAPS:
                    log.error("the connection keeps dropping: does another client use our client id?", side=self.name)
            self.stopping.wait(REJECTED_RETRY if isinstance(failure, Rejected) else retry)
            retry = min(2 * retry, LONGEST_RETRY)
